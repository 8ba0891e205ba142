"""Injected faults and records, on a fake clock."""

import numpy as np
import polars as pl
import pytest

import mercygen
from mercygen.errors import InputError
from mercygen.hil_harness import replay
from mercygen.wire import protocol

EVERY_KIND = [
    {"kind": kind, "count": 2} for kind in ("dropout", "freeze", "outlier", "delay", "duplicate", "reset")
] + [
    {"kind": kind, "frames": frames, "count": 2}
    for kind in ("loss", "corruption")
    for frames in ("input", "answer")
]


@pytest.mark.parametrize(
    ("fault", "detected"),
    [
        ({"kind": "dropout"}, "lost_samples"),
        ({"kind": "freeze"}, "frozen_samples"),
        ({"kind": "outlier"}, "outliers"),
        ({"kind": "delay"}, "late"),
        ({"kind": "duplicate"}, "duplicate"),
        ({"kind": "loss"}, "missing"),
        ({"kind": "loss", "frames": "input"}, "lost_inputs"),
        ({"kind": "corruption"}, "corrupt"),
        ({"kind": "corruption", "frames": "input"}, "lost_inputs"),
    ],
)
@pytest.mark.parametrize("speed", [0, 1])
def test_each_fault_is_detected_and_counted_exactly(bench, fault, detected, speed):
    result = bench(faults=[fault | {"at": 1.0, "duration": 0.28}], speed=speed)
    (outcome,) = result.faults
    assert (outcome.step, outcome.steps, outcome.detected) == (25, 7, {detected: 7})
    assert result.passed
    assert +result.counts == +result.injected
    assert set(+result.counts) <= {detected, "deadline_misses"}


def test_the_reference_follows_a_reset(bench):
    result = bench(faults=[{"kind": "reset", "at": 4.0}])
    assert (result.passed, +result.counts, result.compared) == (True, {"resets": 1}, 200)
    assert result.faults[0].changed_labels >= 1


def test_a_reset_that_the_device_ignores_fails(bench, monkeypatch):
    monkeypatch.setattr(protocol, "RESET", 0x7F)
    assert bench(faults=[{"kind": "reset", "at": 4.0}]).failures == [
        "The device ignored the reset at step 100."
    ]


def test_recovery_ends_when_the_labels_are_those_of_a_clean_run(bench, drive):
    x = drive.x.copy()
    x[25:35] = np.nan
    changed = np.flatnonzero(mercygen.classify(x, drive.y).label != mercygen.classify(drive.x, drive.y).label)
    end = next(step for step in range(35, 200) if not ((changed >= step) & (changed < step + 25)).any())
    faults = [{"kind": "dropout", "at": 1.0, "duration": 0.4}]

    (outcome,) = bench(faults=faults).faults
    assert (outcome.recovery_ms, outcome.changed_labels) == (40 * (end - 35), len(changed))
    assert outcome.recovery_ms >= 40
    assert bench(faults=faults, budgets={"recovery_ms": outcome.recovery_ms}).passed
    assert not bench(faults=faults, budgets={"recovery_ms": outcome.recovery_ms - 1}).passed


def test_an_injected_fault_does_not_excuse_a_real_one(bench):
    result = bench(
        faults=[{"kind": "loss", "at": 1.0}], answers=lambda step, frame: [(1, frame)] * (step != 26)
    )
    assert (result.counts["missing"], result.injected["missing"], result.passed) == (2, 1, False)


def test_an_injected_outage_may_outlast_the_timeout(bench):
    result = bench(faults=[{"kind": "loss", "at": 1.0, "duration": 5.0}])
    assert (result.passed, result.counts["missing"]) == (True, 125)


def test_the_seed_decides_where_faults_fall(bench):
    first, again, other = (bench(faults=EVERY_KIND, seed=seed) for seed in (1, 1, 2))
    assert first.faults == again.faults != other.faults
    assert first.passed and other.passed
    assert [sum(fault.detected.values()) for fault in first.faults] == [1] * 20


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ([{"kind": "flood"}], "flood"),
        ([{"kind": "loss", "at": 9.0}], "after the replay's end"),
        ([{"kind": "loss", "at": 1.0, "duration": 1.0}, {"kind": "reset", "at": 1.5}], "overlaps"),
        ([{"kind": "reset", "at": 1.5}, {"kind": "loss", "at": 1.0, "duration": 1.0}], "overlaps"),
        ([{"kind": "loss", "count": 9, "duration": 1.0}], "no room"),
        ([{"kind": "loss", "count": 2, "at": 1.0}], "`count`"),
        ([{"kind": "freeze", "size": 3.0}], "belongs to outlier"),
        ([{"kind": "delay", "delay_ms": 2000}], "timeout"),
    ],
)
def test_a_bad_fault_is_refused(bench, faults, message):
    with pytest.raises(InputError, match=message):
        bench(faults=faults)


def test_a_record_replays_to_the_same_bits(bench, code, drive, tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    assert bench([drive, drive], faults=EVERY_KIND, record=first).passed
    result = replay(first, code, speed=0, record=second)
    assert (result.passed, result.compared) == (True, 400)

    before, after = (pl.read_csv(path, skip_lines=1, infer_schema=False) for path in (first, second))
    answered = before["compared"] == "true"
    assert answered.sum() == 396
    assert before.filter(answered).select("^out.*$").equals(after.filter(answered).select("^out.*$"))


def test_a_record_with_other_answers_fails(bench, code, tmp_path):
    def relabel(step, frame):
        return [(1, bench.rewritten(frame, protocol.STATUS.size, b"\x07") if step == 30 else frame)]

    bench(answers=relabel, record=tmp_path / "record.csv")
    result = replay(tmp_path / "record.csv", code, speed=0)
    assert (result.passed, +result.counts) == (False, {"record_mismatches": 1})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("version 1", "version 2"), "version 2"),
        (lambda text: text.replace("model ", "model 0"), "record of model"),
        (lambda text: text[: text.rindex(",true,")], "cut off"),
        (lambda text: text.replace("\n7,", "\n8,"), "steps are missing"),
        (lambda text: text.replace(",x,", ",z,"), "changed"),
    ],
)
def test_a_changed_record_is_refused(bench, code, tmp_path, change, message):
    path = tmp_path / "record.csv"
    bench(record=path, duration=1)
    path.write_text(change(path.read_text("utf-8")), "utf-8")
    with pytest.raises(InputError, match=message):
        replay(path, code, speed=0)


def test_a_record_may_be_saved_again_in_another_form(bench, code, tmp_path):
    path = tmp_path / "record.csv"
    bench(record=path, duration=1)
    text = path.read_text("utf-8").replace(",", ";").replace("true", "TRUE")
    path.write_text(f"sep=;\n{text};;;\n\n", "utf-8-sig", newline="\r\n")
    result = replay(path, code, speed=0)
    assert (result.passed, result.steps) == (True, 25)
    assert "This is a record" in result.notes[0]
