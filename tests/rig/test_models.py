"""Models with their own inputs, outputs and parameters, on every local target."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from mercygen import generate, load_settings
from mercygen.hil_harness import builds, replay
from mercygen.logs import Recording
from mercygen.toolchain.compiler import host_compiler
from mercygen.wire import protocol

SAMPLES = Path(__file__).parents[1] / "sample_models"
STEPS = 60
# Inputs far longer than an answer, with the names of our own columns and members, and a long table.
WIDE = f"""
from mercygen.subset import Int8, Int32, Real, UInt8, field, struct

@struct
class Params:
    weights: list[Real] = field("Of the sum.", default=[0.5] * 100, range=(-9.0, 9.0), length=100)
    used: list[bool] = field("Whether each is.", default=[True, False], length=2)
    shift: Int8 = field("Added.", default=-1)

@struct
class State:
    head: UInt8 = field("Counts.")

@struct
class Output:
    total: Real = field("The sum.")
    moved: Int32 = field("The counter, shifted.")

def init(state: State, params: Params) -> None:
    state.head = UInt8(0)

def step(state: State, params: Params, counter: Int32, restart: bool, cold: bool, findings: Int8,
         {", ".join(f"v{n}: Real" for n in range(60))}, out: Output) -> None:
    state.head = state.head + UInt8(1)
    out.total = params.weights[state.head % 100] * ({" + ".join(f"v{n}" for n in range(60))})
    out.moved = counter if restart or cold or params.used[1] else Int32(params.shift) + Int32(findings)
"""
TUNING = {
    "controller": {"trim": -40, "proportional": 3.0},
    "glances": {"limits": [0.0, 0.01, 0.0], "classifier.spread_factor": 3.0},
    "mercy-events": {"classifier.window": 5.0},
    "wide": {"weights": np.linspace(-9, 9, 100).tolist(), "used": [False, True], "shift": -128},
    "bare": {},
}
QUICK = {
    ("controller", "loopback-can"),
    ("glances", "loopback-can"),
    ("wide", "loopback-can"),
    ("bare", "in-process"),
}
TARGETS = ("in-process", "loopback-udp", "loopback-serial", "loopback-can", "qemu-cortex-m4f")


@pytest.fixture(scope="module")
def made(tmp_path_factory, code):
    folder = tmp_path_factory.mktemp("models")
    (folder / "wide.py").write_text(WIDE, "utf-8")
    choices = {
        "controller": {"model": SAMPLES / "controller.py"},
        "glances": {"model": SAMPLES / "glances.py"},
        "mercy-events": {"algorithm": "mercy-events"},
        "wide": {"model": folder / "wide.py", "dtype": "float64"},
        "bare": {"model": SAMPLES.parent / "exports/bare_model.py"},
    }
    return cache(lambda name: generate(folder / name, load_settings(**choices[name])))


def recording_for(unit, drive):
    random, signals = np.random.default_rng(0), {}
    for field in unit.inputs:
        low, high = map(float, field.range or (field.type.limits if field.type.is_integer else (0, 1)))
        values = random.uniform(low, high, STEPS)
        signals[field.name] = values if field.type.is_real else np.round(values)
    if "valid" not in signals:
        return Recording.of("random", drive.t[:STEPS], signals)
    others = {name: values for name, values in signals.items() if name not in ("x", "y", "valid")}
    return Recording("drive", drive.t[:STEPS], drive.x[:STEPS], drive.y[:STEPS], signals=others)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        pytest.param(name, target, marks=() if (name, target) in QUICK else pytest.mark.slow)
        for name in TUNING
        for target in TARGETS
    ],
    indirect=["target"],
)
def test_every_bit_agrees_through_faults_and_tuning_and_in_the_record(made, drive, name, target, tmp_path):
    code, record = made(name), tmp_path / "record.csv"
    faults = [
        {"kind": "loss", "frames": "input", "at": 0.2, "duration": 0.12},
        {"kind": "dropout", "at": 0.6},
        {"kind": "freeze", "at": 1.6, "duration": 0.08},
    ]
    changes = [{"at": 1.0, "set": TUNING[name]}] if TUNING[name] else []
    settings = load_settings(faults=faults, replay={"changes": changes})
    result = replay(
        recording_for(code.model.unit, drive), code, settings, target=target, speed=0, record=record
    )
    assert (result.failures, result.compared) == ([], STEPS)
    assert [each.detected for each in result.faults] == [
        {"lost_inputs": 3},
        {"lost_samples": 1},
        {"frozen_samples": 2},
    ]
    assert [(each.step, set(each.values)) for each in result.tuning] == [(25, set(TUNING[name]))] * len(
        changes
    )

    again = replay(record, code, target=target, speed=0)
    assert (again.failures, again.details["compared_with_record"], again.tuning) == ([], STEPS, result.tuning)


def test_a_fault_hits_only_the_inputs_that_it_names(made, bench, drive):
    code = made("glances")
    recording = recording_for(code.model.unit, drive)
    faults = [
        {"kind": "outlier", "at": 0.4, "inputs": ["vehicle_speed"], "size": 7.0},
        {"kind": "dropout", "at": 1.0},
    ]
    clean, hit = (bench(recording, each, code=code).observed[0].inputs for each in ([], faults))
    assert np.flatnonzero(clean["x"] != hit["x"]).tolist() == [25]
    assert np.flatnonzero(clean["vehicle_speed"] != hit["vehicle_speed"]).tolist() == [10]
    assert abs(clean["vehicle_speed"][10] - hit["vehicle_speed"][10]) == pytest.approx(7.0)


def test_a_table_that_loses_one_piece_does_not_change_in_part(made, bench, drive):
    code, pieces = made("wide"), iter(range(99))
    result = bench(
        recording_for(code.model.unit, drive),
        code=code,
        changes=[{"at": 1.0, "set": TUNING["wide"]}],
        others=lambda kind, frame: [] if kind == protocol.TUNE and next(pieces) == 5 else [frame],
        speed=0,
    )
    assert (+result.counts, [each.step for each in result.tuning]) == ({"lost_parameters": 1}, [26])


@pytest.mark.slow
def test_a_log_without_gaze_replays_from_the_command_line(cli, made, drive):
    code = made("controller")
    recording = recording_for(code.model.unit, drive)
    header = ",".join(["t", *recording.signals])
    np.savetxt(
        "cruise.csv",
        np.c_[recording.t, *recording.signals.values()],
        delimiter=",",
        header=header,
        comments="",
    )
    outcome = cli(
        "replay", "cruise.csv", "--code", code.folder, "--speed", 0, "--set", "trim=9", "--html", "r.html"
    )
    assert outcome.status == 0 and f"{STEPS} steps" in outcome.out
    assert "outputs in blue" in Path("r.html").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("name", TUNING)
def test_the_node_builds_without_a_warning(made, name):
    flags = ["-std=c99", "-O2", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-lm"]
    assert host_compiler().build(builds.sources(made(name), "posix"), flags, ".elf").is_file()
