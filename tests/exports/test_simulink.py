import ctypes
import re

import numpy as np
import pytest

CONFIGURATIONS = ["default", "double", "user", "awkward", "awkward-double"]
TYPES = {"single": "f4", "double": "f8", "boolean": "u1", "uint8": "u1", "uint32": "u4"}
ARGUMENT = re.compile(r"(\w+) (u|y|p|work)(\d+)(?:\[(\d+)\])?")


def specs_in(script):
    texts = re.findall(r"FcnSpec = \[(.*?)\];\n", script, re.S)
    return ["".join(re.findall(r"'(.*?)'", text)) for text in texts]


class Block:
    """Calls the wrapper as the Legacy Code Tool would: from the script's specifications alone."""

    def __init__(self, code, load_c):
        self.model, prefix = code.model, code.model.prefix
        self.library = load_c(code, f"{prefix}_simulink.h", f"{prefix}_simulink.c")
        self.specs = specs_in((code.folder / f"{prefix}_make_block.m").read_text("utf-8"))
        self.memory = {
            kind + number: np.full(int(size or 1), 0x55, TYPES[name])
            for name, kind, number, size in ARGUMENT.findall(self.specs[1])
        }
        self.tune(self.model.parameters)

    def tune(self, parameters):
        for number, field in enumerate(self.model.unit.params.fields, 1):
            if field.name in parameters:
                self.memory[f"p{number}"].view(field.type.dtype)[0] = parameters[field.name]

    def call(self, spec):
        name, listed = re.fullmatch(r"void (\w+)\((.*)\)", spec).groups()
        arguments = []
        for text in listed.split(", "):
            type_name, kind, number, size = ARGUMENT.fullmatch(text).groups()
            array, c_type = self.memory[kind + number], np.ctypeslib.as_ctypes_type(TYPES[type_name])
            arguments.append(ctypes.c_void_p(array.ctypes.data) if size else c_type(array.item()))
        self.library[name](*arguments)

    def initialize(self):
        self.call(self.specs[0])
        return self

    def run(self, *inputs):
        fields = [(field.name, field.type.dtype) for field in self.model.unit.output.fields] + [
            ("CHECK", "u4")
        ]
        rows = []
        for self.memory["u1"][0], self.memory["u2"][0], self.memory["u3"][0] in zip(*inputs, strict=True):
            self.call(self.specs[1])
            rows.append(tuple(self.memory[f"y{n}"].view(dtype)[0] for n, (_, dtype) in enumerate(fields, 1)))
        return np.array(rows, fields)


def assert_outputs(rows, expected, part=slice(None)):
    for name in rows.dtype.names[:-1]:
        assert rows[name].tobytes() == expected[name][part].tobytes(), name


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_two_blocks_each_give_the_bits_of_python(generated, load_c, name, gaze, reference):
    code = generated(name, "simulink")
    block, other = Block(code, load_c).initialize(), Block(code, load_c).initialize()
    expected = reference(code.model, *gaze)
    for part in (slice(100), slice(100, None)):
        other.run(*(values[::-5] for values in gaze))
        rows = block.run(*(values[part] for values in gaze))
        assert_outputs(rows, expected, part)
        assert not rows["CHECK"].any()
    assert_outputs(block.initialize().run(*gaze), expected)


def test_tuning_and_bad_parameters(generated, load_c, gaze, reference):
    block = Block(generated("awkward-double", "simulink"), load_c)
    tuned = {"limit": 9.0, "mask": 2**63 + 5}
    expected = reference(block.model, *gaze, tune=(200, tuned))

    block.tune({"start": 0})
    waiting = block.initialize().run(*gaze)
    assert set(waiting["CHECK"]) == {2}
    assert not waiting["label"].any()

    for start, parameters, check in ((0, {"start": 3}, 0), (100, {"limit": np.nan}, 1), (200, tuned, 0)):
        block.tune(parameters)
        part = slice(start, start + 100)
        rows = block.run(*(values[part] for values in gaze))
        assert_outputs(rows, expected, part)
        assert set(rows["CHECK"]) == {check}


@pytest.mark.parametrize("name", ["bare", "tables", "tables-double"])
def test_the_c_of_any_model_is_strict_c89_with_the_arguments_of_the_script(generated, cc, name):
    code = generated(name, "simulink")
    c_types = {"single": "float", "double": "double", "boolean": "mercy_u8"}
    c_types |= {
        f"{sign}int{bits}": f"mercy_{sign or 'i'}{bits}" for sign in ("u", "") for bits in (8, 16, 32)
    }

    def in_c(match):
        return f"{'const ' if match[2] in 'up' else ''}{c_types[match[1]]} {match[0].split()[1]}"

    specs = specs_in((code.folder / "mercy_make_block.m").read_text("utf-8"))
    declarations = "".join(f"{ARGUMENT.sub(in_c, spec)};\n" for spec in specs)
    (code.folder / "both.c").write_text(f'#include "mercy_simulink.c"\n{declarations}', "utf-8")
    cc.run(
        ["-std=c89", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-c", "both.c"], code.folder
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", [*CONFIGURATIONS, "controller", "tables-double", "bare"])
def test_the_script_in_octave(generated, name, octave, tmp_path):
    code = generated(name, "simulink")
    model, prefix = code.model, code.model.prefix
    record = octave(f"addpath('{code.folder}'); {prefix}_make_block();")
    assert record["folder"] == str(tmp_path)

    def calls(wanted):
        return [arguments for action, *arguments in record["calls"] if action == wanted]

    actions = ["sfcn_cmex_generate", "compile", "sfcn_tlc_generate", "rtwmakecfg_generate"]
    assert [call[0] for call in record["calls"][:4]] == actions
    ((spec, folder),) = calls("sfcn_tlc_generate")
    assert [folder] == spec["SrcPaths"] == spec["IncPaths"] == [str(code.folder)]
    assert all((code.folder / file).is_file() for file in spec["SourceFiles"] + spec["HeaderFiles"])
    assert spec["SampleTime"] == pytest.approx(1 / model.unit.rate, rel=1e-12)
    script = (code.folder / f"{prefix}_make_block.m").read_text("utf-8")
    assert [spec["InitializeConditionsFcnSpec"], spec["OutputFcnSpec"]] == specs_in(script)

    # The tool wants each kind of argument numbered from 1, and every output as an array.
    found = ARGUMENT.findall(spec["OutputFcnSpec"])
    numbers = {kind: [int(each[2]) for each in found if each[1] == kind] for kind in ("u", "p", "y", "work")}
    assert all(each == list(range(1, len(each) + 1)) for each in numbers.values())
    assert all(size for _, kind, _, size in found if kind == "y")
    assert [label[0] for label in calls("port_label")] == ["input"] * len(model.unit.inputs) + [
        "output"
    ] * len(numbers["y"])

    masked = calls("addParameter")
    types = [name.replace("boolean", "logical") for name, kind, *_ in found if kind == "p"]
    assert [kind for _, kind, _ in masked] == types
    for (parameter, _, data), (field, value) in zip(masked, model.parameters.items(), strict=True):
        assert parameter["Prompt"].startswith(f"{field}: ")
        assert bytes(np.uint8(np.atleast_1d(data))) == value.tobytes()
    names = ", ".join(parameter["Name"] for parameter, *_ in masked)
    assert calls("set_param") == [
        [f"untitled/{prefix}", "FunctionName", f"{prefix}_sfun", "Parameters", names]
    ]
