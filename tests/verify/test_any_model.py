"""Models with their own inputs, parts and large arrays."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import mercygen
from mercygen.backends.native import NativeBackend
from mercygen.backends.reference import ReferenceBackend
from mercygen.logs import Recording
from mercygen.project.settings import Settings
from mercygen.verify import recordings
from mercygen.verify.verification import verify

RING = """
from mercygen.subset import Int8, Int16, UInt32, field, struct

LENGTH = {length}


@struct
class Params:
    pass


@struct
class State:
    ring: list[Int8] = field("The inputs.", length=LENGTH, range=(-100, 100))
    head: UInt32 = field("The next slot.", range=(0, LENGTH - 1))


@struct
class Output:
    change: Int16 = field("Since one round ago.")


def init(state: State, params: Params) -> None:
    for slot in range(LENGTH):
        state.ring[slot] = Int8(0)
    state.head = UInt32(0)


def step(state: State, params: Params, level: Int8, out: Output) -> None:
    slot = state.head % LENGTH
    out.change = Int16(level) - Int16(state.ring[slot])
    state.ring[slot] = min(max(level, Int8(-100)), Int8(100))
    state.head = (slot + 1) % LENGTH
"""


def ring(folder, length, source=RING):
    (folder / "ring.py").write_text(source.format(length=length))
    return mercygen.generate(folder / "gen", Settings(model=str(folder / "ring.py")))


def log(steps):
    levels = np.random.default_rng(0).integers(-128, 128, steps)
    return Recording.of("levels", np.arange(steps) / 25, {"level": levels})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "fault", "field"),
    [
        # One bit, far from the head, and for one step only.
        (
            r"(state->head = \(slot)",
            r"if (slot == 9u || slot == 10u) state->ring[50000] ^= 4; \1",
            "ring[50000]",
        ),
        (r"slot < \w+;", "slot < 65535u;", "ring[65535]"),
    ],
    ids=["flipped bit", "short init"],
)
def test_every_element_of_a_large_ring_counts_after_every_call(edit, tmp_path, pattern, fault, field):
    code = ring(tmp_path, 65_536)
    edit(code.folder / "mercy.c", pattern, fault)
    numba, host = verify(code).results
    assert not numba.failure and f"state.{field} is" in host.failure


@pytest.mark.slow
def test_an_element_that_leaves_its_range_fails(tmp_path):
    code = ring(tmp_path, 5, RING.replace("Int8(100))", "Int8(101))"))
    assert "state.ring is 101, outside its range" in verify(code).breaches["ring"]


def test_the_reference_runs_again_only_for_what_has_changed(edit, tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "BATCH_STEPS", 400)
    code, drive = ring(tmp_path, 750), log(1000)
    assert verify(code, [drive]).passed
    traced, trace = [], ReferenceBackend.trace

    def counted(backend, inputs, *more):
        traced.append(len(inputs[0]))
        return trace(backend, inputs, *more)

    monkeypatch.setattr(ReferenceBackend, "trace", counted)
    monkeypatch.setattr("mercygen.verify.verification.check_exports", lambda *_: [])
    assert verify(code, [drive], cflags=["-O1"]).passed and not traced

    edit(
        code.folder / "mercy.c",
        r"(state->head = \(slot)",
        r"if (slot == 200u && state->ring[200] == 7) out->change++; \1",
    )
    drive.signals["level"][950] = 7
    check = verify(code, [drive]).results[1].checks["mercy", "log levels"]
    assert (check.steps, check.mismatches, check.first.step) == (1000, 1, 950)


def test_parts_of_a_log_that_do_not_meet_fail(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "BATCH_STEPS", 400)
    monkeypatch.setattr(NativeBackend, "run", lambda *_: {})
    (failure,) = verify(ring(tmp_path, 750), [log(1000)]).failures
    assert "log levels, step 399: state.ring[0] is 0" in failure


@pytest.mark.slow
def test_processes_give_the_same_result(edit, tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "BATCH_STEPS", 400)
    code, drive = mercygen.generate(tmp_path, Settings(algorithm="ivt")), mercygen.simulate_drive(60)
    edit(
        code.folder / "mercy.c", r"state->last_y = new_y;", "state->last_y = (new_y > 20.0f) ? 20.0f : new_y;"
    )
    logs = [Recording("drive", drive.t, drive.x, drive.y)]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        shared, alone = verify(code, logs, executor=pool), verify(code, logs)
    assert not shared.passed and shared.lanes == alone.lanes
    assert [each.checks for each in shared.results] == [each.checks for each in alone.results]


def test_a_model_without_gaze_is_exact_on_stimuli_from_its_fields(tmp_path):
    model = Path(__file__).parents[1] / "sample_models/controller.py"
    result = verify(mercygen.generate(tmp_path, Settings(model=str(model))))
    stimuli = {check.stimulus for check in result.results[1].checks.values()}
    assert result.passed and "ties at every comparison" in stimuli and "simulated drive" not in stimuli
