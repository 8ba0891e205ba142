"""Models with inputs of their own: which column feeds each, and how it is held."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from logs import gaze_logs
from logs.gaze_logs import COUNT, SEEN_X, assert_is_the_drive, lines

from mercygen.errors import InputError
from mercygen.logs import load_recordings
from mercygen.project.models import load_model
from mercygen.project.settings import load_settings

MODEL = '''"""Echoes its inputs."""

from typing import Annotated

from mercygen.subset import Real, UInt8, field, struct

PARK, DRIVE = 0, 1
GEARS = ("PARK", "DRIVE")


@struct
class Params:
    """Settings."""

    gain: Real = field("Factor.", default=2.0, range=(0.0, 9.0))


@struct
class State:
    """State."""

    braked: bool = field("Whether the last step braked.")


@struct
class Output:
    """Outputs."""

    doubled: Real = field("The speed times the gain.")
    moving: bool = field("In gear and not braking.")


def init(state: State, params: Params) -> None:
    """Start."""
    state.braked = False


def step(
    state: State,
    params: Params,
    {gaze}
    vehicle_speed: Annotated[Real, field("Speed.", unit="km/h", range=(5.0, 250.0))],
    brake: bool,
    gear: Annotated[UInt8, field("Gear.", choices=GEARS)],
    out: Output,
) -> None:
    """One step."""
    state.braked = brake
    out.doubled = vehicle_speed * params.gain
    out.moving = gear == DRIVE and not brake{seen}
'''


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "blind.py").write_text(MODEL.format(gaze="", seen=""))
    gaze = {"gaze": "x: Real, y: Real, valid: bool,", "seen": " and valid and x > y"}
    (folder / "seeing.py").write_text(MODEL.format(**gaze))
    return folder


@pytest.fixture
def load(models, tmp_path):
    def run(text, model="blind.py", **logs):
        (tmp_path / "drive.csv").write_text(text)
        settings = load_settings(model=models / model, logs=logs)
        trace, recordings = load_recordings(tmp_path / "drive.csv", settings)
        unit = load_model(settings).unit
        names = [each.name for each in unit.inputs]
        return trace, [dict(zip(names, each.inputs_for(unit), strict=True)) for each in recordings]

    return run


SLOW = "time,VehicleSpeed,Brake,gear\n0,,off,park\n0.1,50,,\n0.2,60,TRUE,Drive\n0.3,n/a,0,1\n0.4,70,0,1\n"


def test_a_slower_signal_is_held_and_never_taken_from_the_future(load):
    trace, (inputs,) = load(SLOW)
    assert inputs["vehicle_speed"].tolist() == [5, 5, 5, 50, 50, 60, 60, 60, 60, 60, 70]
    assert inputs["brake"].tolist() == [False] * 5 + [True] * 3 + [False] * 3
    assert inputs["gear"].tolist() == [0] * 5 + [1] * 6
    assert [values.dtype for values in inputs.values()] == [np.float32, np.bool_, np.uint8]
    assert trace.notes == ("vehicle_speed is 5 for 3 steps before its first value",)
    assert trace.signals["drive"]["vehicle_speed"].t.tolist() == [0.1, 0.2, 0.4]
    assert not trace.has_gaze and "lost" not in trace.describe()


def test_a_faster_signal_gives_its_last_value_at_each_step(load):
    _, (inputs,) = load(
        "t,vehicle_speed,brake,gear\n" + "".join(f"{i / 100},{10 + i},0,1\n" for i in range(13))
    )
    assert inputs["vehicle_speed"].tolist() == [10, 14, 18, 22]


@pytest.mark.parametrize("model", ["blind.py", "seeing.py"])
def test_rows_at_the_models_rate_are_its_steps_whatever_their_jitter(load, model):
    def row(i, t, x, y, ok):
        return f"{t + 0.004 * np.sin(i):.4f},{x},{y},{ok},{10 + i},0,1"

    _, (inputs,) = load(lines(["t,x,y,valid,vehicle_speed,brake,gear"], row, 25), model)
    assert inputs["vehicle_speed"].tolist() == list(range(10, 10 + COUNT))


def test_inputs_in_rows_of_their_own_are_no_lost_gaze(load):
    def row(i, t, x, y, ok):
        gaze = f"{t},{x},{y},,," if ok else f"{t},,,,,"
        return gaze + (f"\n{t + 0.01},,,{10 + i},0,1" if i % 10 == 0 else "")

    trace, (inputs,) = load(lines(["t,x,y,vehicle_speed,brake,gear"], row, 25), "seeing.py")
    assert_is_the_drive(trace)
    assert inputs["vehicle_speed"].tolist() == [5, *(10 + (i - 1) // 10 * 10 for i in range(1, COUNT))]
    np.testing.assert_array_equal(inputs["valid"], ~np.isnan(SEEN_X))
    np.testing.assert_array_equal(inputs["x"], np.nan_to_num(SEEN_X).astype("f4"))


def test_a_trackers_other_streams_feed_inputs(load):
    names = {"vehicle_speed": "CAN_Speed", "brake": "CAN_Speed", "gear": "CAN_Speed"}
    trace, (inputs,) = load(gaze_logs.d_lab().replace("\t13.9\t", "\t1\t"), "seeing.py", inputs=names)
    assert_is_the_drive(trace, 60)
    assert inputs["gear"][:3].tolist() == [0, 1, 1]
    assert "vehicle_speed is outside the model's range in 49 steps" in trace.notes


def test_no_value_crosses_from_one_recording_to_another(load):
    rows = (
        f"{i / 25},{who},{speed if i else ''},0,1\n"
        for i in range(3)
        for who, speed in (("a", 10), ("b", 20))
    )
    _, recordings = load("t,participant,vehicle_speed,brake,gear\n" + "".join(rows))
    assert [inputs["vehicle_speed"].tolist() for inputs in recordings] == [[5, 10, 10], [5, 20, 20]]


def test_a_silence_and_another_unit_are_named(load):
    rows = (f"{i / 25},{50 if i < 10 else ''},0,1\n" for i in range(60))
    trace, _ = load("t,vehicle speed [m/s],brake,gear\n" + "".join(rows))
    assert "held through a silence for 25 steps" in trace.describe()
    assert "vehicle_speed is in m/s, but the model takes km/h" in trace.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SLOW.replace("VehicleSpeed", "v"), r"no column or signal 'vehicle_speed'.*\[logs.inputs\].*'v'"),
        (SLOW.replace("Drive", "reverse"), "'reverse', which is not a number, nor one of PARK, DRIVE"),
        (SLOW.replace("Drive", "1.5"), r"gear is 1.5 at 0.200 s, which does not fit"),
        (SLOW.replace("Drive", "256"), r"gear is 256"),
        (SLOW.replace("TRUE", "2"), r"brake is 2"),
        ("t,vehicle_speed,brake,gear\n0,,0,1\n0.04,,0,1\n", "no value for the input vehicle_speed"),
    ],
)
def test_an_input_that_cannot_be_fed_is_an_error(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_can_log_with_no_gaze(models, tmp_path):
    pytest.importorskip("cantools")
    (tmp_path / "car.dbc").write_text(
        'VERSION ""\nBS_:\nBU_: A\nBO_ 1 Wheels: 1 A\n SG_ Spd : 0|8@1+ (1,0) [0|254] "m/s" A\n'
        'BO_ 2 Body: 1 A\n SG_ Brake : 0|1@1+ (1,0) [0|1] "" A\n SG_ Gear : 1|2@1+ (1,0) [0|3] "" A\n'
    )
    frames = [(i * 0.02, 1, 255 if i == 4 else 10 + i) for i in range(9)] + [(0.05, 2, 2), (0.15, 2, 3)]
    (tmp_path / "car.log").write_text(
        "".join(f"({t:.6f}) can0 {n:03}#{v:02X}\n" for t, n, v in sorted(frames))
    )
    speed = {"signal": "Wheels.Spd", "factor": 2.0}
    bus = {"dbc": str(tmp_path / "car.dbc"), "inputs": {"vehicle_speed": speed}}
    _, (recording,) = load_recordings(tmp_path / "car.log", load_settings(model=models / "blind.py", bus=bus))
    assert {name: values.tolist() for name, values in recording.signals.items()} == {
        "vehicle_speed": [20, 24, 26, 32, 36],
        "brake": [0, 0, 0, 0, 1],
        "gear": [0, 0, 1, 1, 1],
    }
    bus["inputs"]["gear"] = {"signal": "Body.Gear", "timeout_ms": 50, "fallback": 0}
    _, (recording,) = load_recordings(tmp_path / "car.log", load_settings(model=models / "blind.py", bus=bus))
    assert recording.signals["gear"].tolist() == [0, 0, 1, 0, 1]


def test_an_input_from_the_bus_times_out_as_on_the_unit(models, tmp_path):
    pytest.importorskip("cantools")
    (tmp_path / "car.dbc").write_text(
        'VERSION ""\nBS_:\nBU_: A\nBO_ 1 Wheels: 1 A\n SG_ VehicleSpeed : 0|8@1+ (1,0) [0|254] "" A\n'
        'BO_ 2 Body: 1 A\n SG_ Brake : 0|1@1+ (1,0) [0|1] "" A\n SG_ Gear : 1|2@1+ (1,0) [0|3] "" A\n'
        'BA_DEF_ BO_ "GenMsgCycleTime" INT 0 1000;\nBA_ "GenMsgCycleTime" BO_ 1 100;\n'
    )
    frames = ["(0.0) can0 001#50\n", *(f"({i / 25:.2f}) can0 002#00\n" for i in range(12))]
    (tmp_path / "car.log").write_text("".join(frames))
    rows = [f"{i / 25},{'' if i else 80},0,0\n" for i in range(12)]
    (tmp_path / "car.csv").write_text("".join(["t,vehicle_speed,brake,gear\n", *rows]))
    bus = {"dbc": str(tmp_path / "car.dbc"), "inputs": {"vehicle_speed": "VehicleSpeed"}}
    for name, speeds in (("car.log", [80] * 8 + [5] * 4), ("car.csv", [80] * 12)):
        _, (recording,) = load_recordings(tmp_path / name, load_settings(model=models / "blind.py", bus=bus))
        assert recording.signals["vehicle_speed"].tolist() == speeds


def test_classify_writes_a_column_for_each_input_and_output(cli, models):
    Path("a.csv").write_text(SLOW.replace("VehicleSpeed", "v"))
    command = ("classify", "a.csv", "-o", "out.csv", "--model", models / "blind.py")
    assert "vehicle_speed" in cli(*command).err
    outcome = cli(*command, "--input", "vehicle_speed=v", "--json", "out.json", "--html", "out.html")
    assert (outcome.status, outcome.out.splitlines()[2]) == (0, "  11 steps")
    table = pl.read_csv("out.csv")
    assert table.columns == [
        "t",
        "vehicle_speed",
        "brake",
        "gear",
        "doubled",
        "moving",
        "mercygen",
        "recording",
    ]
    assert table["doubled"].to_list() == (2 * table["vehicle_speed"]).to_list()
    assert table["moving"].to_list() == [False] * 8 + [True] * 3
    result = json.loads(Path("out.json").read_text())
    assert (result["passed"], result["logs"][0]["steps"], result["logs"][0]["labels"]) == (True, 11, {})
    assert "has no events" in cli(*command, "--events", "events.csv").err
    assert "takes NAME=COLUMN" in cli(*command, "--input", "v").err
