import ctypes
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from mercygen.verify.exports.trial import STEPS, in_python, sample_inputs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the addresses from an ELF file")

MODELS = ["default", "user", "awkward-double", "controller", "glances", "mercy-events", "tables", "bare"]
RESOLVE = ["--strict", "--update", "ADDRESSES", "--update-mode", "STRICT", "--elffile"]
TYPES = {"UBYTE": "u1", "UWORD": "u2", "ULONG": "u4", "A_UINT64": "u8", "FLOAT32_IEEE": "f4"}
TYPES |= {"SBYTE": "i1", "SWORD": "i2", "SLONG": "i4", "FLOAT64_IEEE": "f8"}


@pytest.fixture
def a2ltool(require):
    program = shutil.which("a2ltool", path=sysconfig.get_path("scripts")) or shutil.which("a2ltool")
    require(program, "a2ltool")
    return lambda *arguments: subprocess.run([program, *arguments], capture_output=True, text=True)


class Unit:
    """The calibratable instance, seen as a tool sees it: through the A2L's types and resolved addresses."""

    def __init__(self, code, load_c, a2ltool, folder):
        from elftools.elf.elffile import ELFFile

        self.model, prefix = code.model, code.model.prefix
        built = load_c(code, f"{prefix}_calibration.h", f"{prefix}_calibration.c")._name
        path = shutil.copy(built, folder)  # with globals of its own
        self.library = ctypes.CDLL(path)
        done = a2ltool(code.folder / f"{prefix}.a2l", *RESOLVE, path, "--output", folder / "resolved.a2l")
        assert done.returncode == 0, done.stdout + done.stderr

        anchor = f"{prefix}_measured"
        with Path(path).open("rb") as file:
            (symbol,) = ELFFile(file).get_section_by_name(".dynsym").get_symbol_by_name(anchor)
        base = ctypes.addressof(ctypes.c_char.in_dll(self.library, anchor)) - symbol["st_value"]
        text = re.sub(r'"(\\.|[^"\\])*"', '""', (folder / "resolved.a2l").read_text("utf-8-sig"))
        self.memory, self.kinds = {}, {}
        for kind, name, body in re.findall(
            r"/begin (CHARACTERISTIC|MEASUREMENT) \w+\.([\w.]+)(.*?)/end", text, re.S
        ):
            dtype = np.dtype(TYPES[re.search("|".join(TYPES), body)[0]])
            address = base + int(re.search(r"0x\w+", body)[0], 16)
            size = dtype.itemsize * int((re.findall(r"MATRIX_DIM (\d+)", body) or [1])[0])
            self.memory[name] = np.frombuffer((ctypes.c_char * size).from_address(address), dtype)
            self.kinds[name] = kind

    def initialize(self):
        return self.library[f"{self.model.prefix}_calibration_init"]()

    def check_run(self, arrays, expected, part=slice(None)):
        step = self.library[f"{self.model.prefix}_calibration_step"]
        inputs = {
            field.name: values.astype(self.memory[field.name].dtype)
            for field, values in zip(self.model.unit.inputs, arrays, strict=True)
        }
        for index in range(len(arrays[0]))[part]:
            step(*(np.ctypeslib.as_ctypes_type(each.dtype)(each[index].item()) for each in inputs.values()))
            for name, values in (inputs | expected).items():
                assert self.memory[name].tobytes() == values[index].tobytes(), (name, index)


@pytest.mark.parametrize("name", MODELS)
def test_it_is_valid_and_its_symbols_resolve(generated, load_c, a2ltool, tmp_path, name):
    code = generated(name, "a2l")
    done = a2ltool(code.folder / f"{code.model.prefix}.a2l", "--strict", "--check")
    assert done.returncode == 0
    assert "No problems found" in done.stdout

    unit = Unit(code, load_c, a2ltool, tmp_path)
    characteristics = [name for name, kind in unit.kinds.items() if kind == "CHARACTERISTIC"]
    assert characteristics == [*code.model.parameters, "RESTART"]
    for parameter, value in code.model.parameters.items():
        assert unit.memory[parameter].tobytes() == value.tobytes()
    assert unit.initialize() == 0
    inputs = sample_inputs(code.model)
    unit.check_run(list(inputs.values()), in_python(code.model, inputs, np.zeros(STEPS, bool)))


def test_the_checker_notices_a_symbol_that_is_gone(generated, load_c, a2ltool, tmp_path):
    code = generated("default", "a2l")
    text = (code.folder / "mercy.a2l").read_bytes().replace(b"out.label", b"out.gone")
    (tmp_path / "stale.a2l").write_bytes(text)
    built = load_c(code, "mercy_calibration.h", "mercy_calibration.c")._name
    assert a2ltool(tmp_path / "stale.a2l", *RESOLVE, built).returncode != 0


def test_calibration_while_it_runs(generated, load_c, a2ltool, tmp_path, gaze, reference):
    unit = Unit(generated("awkward", "a2l"), load_c, a2ltool, tmp_path)
    memory, tuned = unit.memory, {"limit": 9.0, "start": 8}
    expected = reference(unit.model, *gaze, tune=(200, tuned))
    memory["mode"][0] = 2
    assert unit.initialize() == memory["CHECK"][0] == 6
    memory["mode"][0] = 1
    unit.check_run(gaze, expected, slice(100))

    memory["limit"][0], memory["start"][0], memory["RESTART"][0] = np.nan, 8, 1
    unit.check_run(gaze, expected, slice(100, 200))
    assert memory["CHECK"][0] == 1

    memory["limit"][0], memory["enabled"][0], memory["RESTART"][0] = 9.0, 2, 0
    unit.check_run(gaze, expected, slice(200, None))
    assert memory["CHECK"][0] == 0

    memory["RESTART"][0] = 1
    unit.check_run(gaze, reference(unit.model.with_parameters(tuned), *gaze))
