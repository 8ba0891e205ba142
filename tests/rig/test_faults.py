"""Injected faults and records, on a fake clock."""

import re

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


def test_a_device_that_does_not_come_back_from_a_reset_fails(bench):
    result = bench(
        faults=[{"kind": "reset", "at": 7.0}], answers=lambda step, frame: [(1, frame)] * (step < 175)
    )
    assert result.failures == ["The device did not come back from the reset at step 175."]


def test_a_recovery_that_was_not_seen_does_not_meet_its_budget(bench):
    result = bench(faults=[{"kind": "dropout", "at": 7.0, "duration": 1.0}], budgets={"recovery_ms": 500})
    assert "recovery was not seen" in result.failures[0]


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


@pytest.mark.parametrize("speed", [1, 10])
def test_an_injected_outage_may_outlast_the_timeout(bench, speed):
    result = bench(faults=[{"kind": "loss", "at": 1.0, "duration": 5.0}], speed=speed)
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
        ([{"kind": "freeze", "inputs": ["z"]}], "Unknown input"),
        ([{"kind": "outlier", "inputs": ["valid"]}], "real number"),
        ([{"kind": "loss", "frames": "parameters", "at": 1.0}], "`at` of a change"),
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
        (lambda text: text.replace("version 2", "version 3"), "version 3"),
        (lambda text: text[: text.index("\n20,") + 1], "steps are missing"),
        (lambda text: text.partition("\n")[2], "first line is missing"),
        (lambda text: text.replace("out.speed", "out.pace"), "has no output pace"),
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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_may_be_saved_again_in_another_form(bench, code, tmp_path, encoding):
    path = tmp_path / "record.csv"
    bench(record=path, duration=1)
    text = re.sub(r"(?<=\d)\.", ",", path.read_text("utf-8").replace(",", ";")).replace("true", "TRUE")
    path.write_text(f"sep=;\n{text};;;\n\n", encoding, newline="\r\n")
    result = replay(path, code, speed=0)
    assert (result.passed, result.details["compared_with_record"]) == (True, 25)


def test_the_answers_of_a_record_decide_and_not_its_hash(bench, tmp_path):
    bench(record=tmp_path / "record.csv")
    same, other = (
        replay(tmp_path / "record.csv", settings=mercygen.load_settings(parameters=values), speed=0)
        for values in ({"coarse_allowance": 99.0}, {"spread_factor": 5.0})
    )
    assert same.passed and "It was made with model" in same.notes[1]
    assert set(+other.counts) == {"record_mismatches"} and "and the record has" in other.failures[0]


def test_a_record_without_answers_is_no_pass(bench, code, tmp_path):
    path = tmp_path / "record.csv"
    bench(record=path, answers=lambda step, frame: [], duration=1)
    assert replay(path, code, speed=0).failures == ["No answer could be compared with the record."]


def test_a_device_that_fails_leaves_its_record_so_far(bench, code, tmp_path):
    path = tmp_path / "record.csv"
    assert bench(record=path, answers=lambda step, frame: [(1, frame)] * (step < 50)).error
    result = replay(path, code, speed=0)
    assert (result.passed, result.details["compared_with_record"]) == (True, 50)


def test_the_records_of_the_first_release_open(shared, code):
    folder = shared / "released/0.1.0"
    result = replay(
        folder / "record-2016.csv", settings=mercygen.load_settings(algorithm="mercy-2016"), speed=0
    )
    assert (result.failures, result.details["compared_with_record"]) == ([], result.steps)
    assert result.steps == len((folder / "record-2016.csv").read_text("utf-8").splitlines()) - 2
    # mercy itself may have moved on, but every recorded answer is read and compared.
    result = replay(folder / "record.csv", code, speed=0)
    assert (result.mismatches, result.details["compared_with_record"]) == (0, result.steps)
