import re
import subprocess
import sys
from pathlib import Path

import cantools
import numpy as np
import pytest
from bus_vehicles import CAR, CONTROLLER, FLEET, GLANCES, MODELS, PLAIN_DBC, plain_settings

from mercygen.backends import make_backend
from mercygen.errors import InputError
from mercygen.exports.bus import rate_notice
from mercygen.generation import generate
from mercygen.hil_harness.bus.local import build
from mercygen.project.manifest import open_code
from mercygen.project.models import load_model
from mercygen.project.settings import load_settings
from mercygen.toolchain.compiler import host_compiler
from mercygen.toolchain.flags import EXACT_FLAGS
from mercygen.toolchain.tools import locate_in_extra, run_tool
from mercygen.verify.evidence.misra import DEVIATIONS
from mercygen.verify.exports import bus
from mercygen.verify.exports.bench import Bench
from mercygen.wire.bus import describe_layout
from mercygen.wire.bus_messages import TimedFrame
from mercygen.wire.bus_program import EVENT, EventKind, events, with_ticks

DIRECTION = FLEET | {
    "inputs": {
        "x": "CAM_Yaw",
        "y": "CAM_Eyelid",
        "z": "GW_Speed",
        "valid": {"signal": "CAM_State", "valid": ["Tracked_BothEyes"]},
    }
}
VEHICLES = {
    "mercy": {"bus": FLEET},
    "direction": {"bus": DIRECTION, "dtype": "float64", "prefix": "eye"},
    "glances": {"bus": GLANCES, "model": MODELS / "glances.py", "camera": {"rate": 60}},
    "controller": {"bus": CONTROLLER, "model": MODELS / "controller.py"},
}


def exported(folder, **settings):
    return generate(folder, load_settings(**settings), ["bus"])


def checked(code, scratch):
    (result,) = bus.check(Bench(code, host_compiler(), ["-O2", *EXACT_FLAGS], scratch))
    return result


def steps_of(code, frames, ticks):
    """Each step's inputs, and the frames that followed it."""
    fields = code.model.unit.inputs
    given = np.concatenate([events(EventKind.WATCH, [0]), with_ticks(frames, ticks)])
    program = build(code, describe_layout(code.model, code.settings))
    answers = np.frombuffer(
        subprocess.run([program], input=given.tobytes(), capture_output=True, check=True).stdout, EVENT
    )
    inputs = answers[answers["kind"] == EventKind.INPUT].reshape(-1, len(fields))["data"]
    columns = {
        field.name: inputs[:, index].view(field.type.dtype)[:, 0] for index, field in enumerate(fields)
    }
    return columns, answers[answers["kind"] == EventKind.FRAME].reshape(len(inputs), -1)


@pytest.mark.parametrize("vehicle", ["car", "fleet"])
@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.slow)])
def test_it_unpacks_and_packs_what_cantools_does(tmp_path, request, vehicle, dtype):
    if vehicle == "car":
        table = CAR | {"dbc": str(request.getfixturevalue("shared") / "cases/logs/car.dbc")}
        taken, given, state, good = "DMS_Gaze", "ECU_GazeClass", "DMS_GazeSts", [0]
    else:
        table = FLEET | {
            "protection": {},
            "inputs": {name: FLEET["inputs"][name] for name in ("x", "y", "valid")},
        }
        taken, given, state, good = "CAM_Data", "UNIT_Result", "CAM_State", [2, 4]
    code, database = exported(tmp_path, bus=table, dtype=dtype), cantools.database.load_file(table["dbc"])
    taken, given = database.get_message_by_name(taken), database.get_message_by_name(given)
    x, y = (taken.get_signal_by_name(table["inputs"][name].rpartition(".")[2]) for name in "xy")
    payloads = np.random.default_rng(0).integers(0, 256, (1500, taken.length), np.uint8)
    if vehicle == "fleet":
        payloads[:, 1] = payloads[:, 1] & 0x0F | 0x20
    frames = [
        TimedFrame(step / 25, taken.frame_id, taken.is_extended_frame, row.tobytes())
        for step, row in enumerate(payloads)
    ]
    inputs, sent = steps_of(code, frames, np.arange(len(frames)) / 25 + 0.01)

    decoded = [taken.decode(frame.data, decode_choices=False) for frame in frames]
    valid = np.array(
        [
            each[state] in good and all(s.minimum <= each[s.name] <= s.maximum for s in (x, y))
            for each in decoded
        ]
    )
    assert inputs["valid"].tolist() == valid.tolist()
    assert valid.sum() > 40
    for name, signal in (("x", x), ("y", y)):
        assert (
            inputs[name][valid].tolist()
            == np.array([each[signal.name] for each in decoded], dtype)[valid].tolist()
        )
    outputs = make_backend(code.model, "python").run(list(inputs.values()), code.model.unit.output.fields)
    for step, pages in enumerate(sent):
        for page, frame in enumerate(pages):
            values = {signal.name: signal.raw_initial or 0 for signal in given.signals} | {"UNIT_Page": page}
            values |= {
                source.rpartition(".")[2]: outputs[name][step].item()
                for name, source in table["outputs"].items()
            }
            values["UNIT_Threshold"] = min(values.get("UNIT_Threshold", 0), 81.88)
            assert frame["data"][: frame["length"]].tobytes() == given.encode(given.gather_signals(values))
    assert set(sent["id"].ravel()) == {given.frame_id}
    assert set(sent["is_fd"].ravel()) == {int(vehicle == "fleet")}


def test_an_input_is_held_through_sna_until_it_times_out(tmp_path):
    table = CONTROLLER | {
        "protection": {},
        "inputs": CONTROLLER["inputs"] | {"measured": {"signal": "GW_Speed", "fallback": 7}},
    }
    code = exported(tmp_path, bus=table, model=MODELS / "controller.py")
    motion = cantools.database.load_file(table["dbc"]).get_message_by_name("GW_Motion")
    rest = {signal.name: 0 for signal in motion.signals}
    frames = [
        TimedFrame(t, 291, False, motion.encode(rest | {"GW_Speed": speed}))
        for t, speed in [(2.85, 50.5), (2.95, "Fehler")]
    ]
    inputs, _ = steps_of(code, frames, np.array([2.8, 2.9, 3.0, 3.14, 3.16, 2.85 + 2**32 / 1e6]))
    assert inputs["measured"].tolist() == [7, 50.5, 50.5, 50.5, 7, 7]


@pytest.mark.parametrize(
    "vehicle", ["mercy", *(pytest.param(each, marks=pytest.mark.slow) for each in list(VEHICLES)[1:])]
)
def test_it_is_clean_c89_and_passes_verify(tmp_path, vehicle):
    code = exported(tmp_path / "code", **VEHICLES[vehicle])
    strict = [
        "-pedantic",
        "-Wall",
        "-Wextra",
        "-Wconversion",
        "-Wshadow",
        "-Werror",
        "-c",
        "-o",
        tmp_path / "bus.o",
    ]
    for dialect in ("-std=c89", "-std=c99"):
        host_compiler().run([f"{code.model.prefix}_bus.c", dialect, *strict], code.folder)
    result = checked(code, tmp_path)
    assert (result.failure, result.not_checked) == (None, None)
    assert result.steps > 200


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("0.025", "0.026"),
        ("raw <= 4000.0", "raw <= 4001.0"),
        ("advance == 0u", "advance == 99u"),
        ("checksum_cam_data(data) != data[0]", "checksum_cam_data(data) > 255u"),
        ("frame->length < 16u", "frame->length < 15u"),
        ("300000u", "3000000u"),
        ("rest >= 0.5", "rest >= 0.4"),
        ("% 15u", "% 16u"),
        ("is_fd = MERCY_TRUE", "is_fd = MERCY_FALSE"),
    ],
)
@pytest.mark.slow
def test_verify_finds_an_edit(tmp_path, right, wrong):
    outputs = GLANCES["outputs"] | {"gaze.threshold": "UNIT_Threshold"}
    code = exported(tmp_path / "code", **VEHICLES["glances"] | {"bus": GLANCES | {"outputs": outputs}})
    source = code.folder / "mercy_bus.c"
    assert right in source.read_text()
    source.write_text(source.read_text().replace(right, wrong))
    assert "Python has" in checked(code, tmp_path).failure


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"inputs": {"x": "CAM_Yaw"}}, "needs a signal for y"),
        ({"inputs": FLEET["inputs"] | {"x": "CAM_Data.CAM_Jaw"}}, "CAM_Data.CAM_Yaw"),
        ({"inputs": FLEET["inputs"] | {"vaild": "CAM_State"}}, "Did you mean 'valid'"),
        (
            {"inputs": FLEET["inputs"] | {"valid": {"signal": "CAM_State", "valid": ["Fine"]}}},
            "value of CAM_State",
        ),
        ({"inputs": FLEET["inputs"] | {"x": "CAM_Alive"}}, "both mapped and in"),
        ({"outputs": {}}, "at least one"),
        ({"outputs": {"label": "CAM_Quality"}}, "one sender"),
        ({"outputs": {"label": "UNIT_Label", "speed": "UNIT_Label"}}, "two outputs"),
        ({"outputs": {"label": "UNIT_Page", "speed": "UNIT_Speed"}}, "multiplexer"),
        ({"outputs": {"status": "GW_Speed"}, "protection": {"GW": {}}}, "Unknown message"),
        ({"dbc": "absent.dbc"}, "Cannot read the DBC"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(change, said):
    settings = load_settings(bus=FLEET | change)
    with pytest.raises(InputError, match=said):
        describe_layout(load_model(settings), settings)


def test_a_signal_too_narrow_for_the_labels_is_refused(tmp_path):
    settings = plain_settings(tmp_path, dbc=PLAIN_DBC.replace("Label : 0|2", "Label : 0|1"))
    with pytest.raises(InputError, match="cannot hold each of its values"):
        generate(tmp_path / "code", settings, ["bus"])


def test_the_cameras_rate_comes_from_its_cycle_time(tmp_path):
    dbc = PLAIN_DBC + 'BA_DEF_ BO_ "GenMsgCycleTime" INT 0 1000;\nBA_ "GenMsgCycleTime" BO_ 768 17;\n'
    for camera, rate in (({}, 60), ({"rate": 58.8}, 58.8)):
        settings = plain_settings(tmp_path, dbc=dbc, camera=camera)
        assert describe_layout(load_model(settings), settings).camera.rate == pytest.approx(rate)
    settings = plain_settings(tmp_path, dbc=dbc, camera={"rate": 25})
    with pytest.raises(InputError, match="has rate = 25, but the DBC sends Eyes every 17 ms"):
        describe_layout(load_model(settings), settings)


def test_a_camera_of_unknown_rate_is_pointed_out(tmp_path):
    for camera, is_said in (({}, True), ({"rate": 25}, False)):
        settings = plain_settings(tmp_path, camera=camera)
        assert bool(rate_notice(load_model(settings), settings)) == is_said


@pytest.mark.slow
@pytest.mark.parametrize("vehicle", ["direction", "controller"])
def test_it_keeps_to_misra_as_the_model_does(tmp_path, vehicle):
    code = exported(tmp_path, **VEHICLES[vehicle])
    options = ["--addon=misra", "--enable=style", "--std=c99", "--platform=unix32", "-U__GNUC__", "--quiet"]
    macros = ["-D__STDC_VERSION__=199901L", "-DDBL_MANT_DIG=53"]
    command = [locate_in_extra("cppcheck", "cppcheck", "Cppcheck"), f"--addon-python={sys.executable}"]
    report = run_tool([*command, *options, *macros, f"{code.model.prefix}_bus.c"], tmp_path).stderr
    rules = set(re.findall(r"_bus\.[ch]:.*\[misra-c2012-(.*)\]", report))
    assert "15.5" in rules
    assert rules <= DEVIATIONS.keys()


def test_an_inputs_table_reads_back_from_the_manifest(tmp_path):
    example = Path(__file__).parents[2] / "examples/distraction/mercy.toml"
    signal = load_settings(example).bus.inputs["valid"]
    inputs = {"valid": {"signal": signal, "valid": [0, 1]}}
    generate(tmp_path, load_settings(example, bus={"inputs": inputs}), ["bus"])
    assert open_code(tmp_path).settings.bus.inputs["valid"].true_values == (0, 1)
