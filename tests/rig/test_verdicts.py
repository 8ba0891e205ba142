"""Each finding, planted on a scripted wire, on a fake clock."""

import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mercygen import classify
from mercygen.hil_harness import report
from mercygen.hil_harness.timing import Histogram
from mercygen.wire import protocol


def at(steps, change):
    return lambda step, frame: change(frame) if step in steps else [(1, frame)]


def dropping(steps):
    return lambda step, frame: [] if step in steps else [frame]


def test_a_clean_run_finds_nothing(bench):
    result = bench()
    assert (result.passed, result.steps, result.compared, +result.counts) == (True, 200, 200, {})
    assert result.lateness.spread().max_ms <= 0.25
    assert result.round_trip.spread().max_ms == 1.0
    assert result.seconds == pytest.approx(199 / 25, abs=0.01)


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda frame: [], {"missing": 2}),
        (lambda frame: [(70, frame)], {"late": 2, "deadline_misses": 2}),
        (lambda frame: [(1, frame), (2, frame)], {"duplicate": 2}),
        (lambda frame: [(1, frame), (900, frame)], {"duplicate": 2}),
        (lambda frame: [(1, frame[:-1] + bytes([frame[-1] ^ 1]))], {"corrupt": 2}),
        (lambda frame: [(1, b"rubbish")], {"corrupt": 2}),
        (lambda frame: [(1, protocol.encode(*protocol.header(frame)[1:], b"short"))], {"corrupt": 2}),
    ],
)
def test_each_trouble_with_an_answer_is_counted_apart(bench, change, found):
    result = bench(answers=at({20, 90}, change))
    assert +result.counts == found
    assert not result.passed
    assert bench(answers=at({20, 90}, change), budgets=found).passed


def test_one_wrong_bit_is_named(bench, code):
    def flip(frame):
        offset = (
            protocol.STATUS.size + protocol.wire_dtype(code.model.unit.output.fields).fields["threshold"][1]
        )
        return [(1, bench.rewritten(frame, offset, bytes([protocol.payload(frame)[offset] ^ 1])))]

    result = bench(answers=at({33}, flip))
    assert +result.counts == {"mismatches": 1}
    assert (result.first_mismatch.step, result.first_mismatch.field) == (33, "threshold")
    assert "first at step 33" in result.failures[0]


@pytest.mark.parametrize("speed", [0, 1, 10])
def test_a_step_over_its_period_fails_at_any_speed(bench, speed):
    def taking(ms):
        return at({50}, lambda frame: [(1, bench.rewritten(frame, 12, struct.pack("<I", ms * 10**6)))])

    assert bench(answers=taking(39), speed=speed).passed
    assert not bench(answers=taking(3), speed=speed, budgets={"step_ms": 2}).passed
    result = bench(answers=taking(41), speed=speed, budgets={"step_ms": 100})
    assert (result.passed, +result.counts) == (False, {"overruns": 1, "deadline_misses": 1})


def test_a_short_stall_is_reported_and_fails_only_a_budget(bench):
    stalls = {60: 101}  # steps 60 and 61 end after their deadlines, and 62 catches up
    result = bench(stalls=stalls)
    assert (result.passed, +result.counts) == (True, {"deadline_misses": 2})
    assert result.lateness.spread().max_ms == pytest.approx(100.5)
    assert result.drift_ms == 0
    assert bench(stalls=stalls, budgets={"deadline_misses": 2, "lateness_ms": 101}).passed
    for budget in ({"deadline_misses": 1}, {"lateness_ms": 100}, {"lateness_p99_ms": 10}):
        assert len(bench(stalls=stalls, budgets=budget).failures) == 1


def test_a_stall_longer_than_the_timeout_is_not_blamed_on_the_device(bench):
    result = bench(stalls={60: 5000})
    assert (result.error, result.slow_by_device, result.slow_by_rig) == (None, 0, 5000 // 40)
    assert "This computer was slow" in result.failures[0]


@pytest.mark.parametrize("speed", [0.5, 1, 10])
@pytest.mark.parametrize("delay", [45, 2000])
def test_a_slow_device_fails_by_default_on_this_computer_too(bench, speed, delay):
    (failure,) = bench(answers=lambda step, frame: [(delay, frame)], local=True, speed=speed).failures
    assert "200 of 200, with 10 allowed" in failure and "The device was slow" in failure


def test_five_percent_of_the_steps_may_be_slow(bench):
    def passes(count, **budgets):
        late = at(range(10, 10 + 10 * count, 10), lambda frame: [(50, frame)])
        return bench(answers=late, local=True, budgets=budgets).passed

    assert passes(10) and not passes(11)
    assert passes(11, slow_percent=5.5) and passes(11, late=11) and not passes(1, slow_percent=0)


def test_only_budgets_that_are_in_force_are_shown(bench):
    def shown(result):
        tables = [
            block
            for part in report.sections(result, False)
            for block in part.blocks
            if hasattr(block, "rows")
        ]
        return {row[0]: row[-1] for table in tables for row in table.rows}

    paced, unpaced = bench(local=True), bench(local=True, speed=0)
    assert (shown(paced)["Late or missed steps"], shown(paced)["Round trip"]) == ("10", "40 ms")
    assert shown(paced)["Wake-up lateness"] == shown(unpaced)["Round trip"] == ""
    assert not {"Late or missed steps", "Late answers", "Deadline misses"} & set(shown(unpaced))
    assert "It checked no timing but the step time." in report.verdict(unpaced)
    assert (paced.as_json()["timing_checked"], unpaced.as_json()["timing_checked"]) == (True, False)


def test_inputs_that_the_rig_sent_too_late_are_its_own_deadline_misses(bench):
    """The node has run those steps without them, as it does at its deadlines."""
    result = bench(stalls={60: 150}, inputs=dropping({60, 61}))
    assert (result.passed, +result.counts, result.slow_by_rig) == (True, {"deadline_misses": 3}, 3)


def test_drift_is_measured(bench):
    result = bench(slip=0.1, budgets={"drift_ms": 5})
    assert result.drift_ms == pytest.approx(10, abs=0.1)  # between the middles of the two halves
    assert "drift" in result.failures[0]


def test_deadlines_come_from_whole_ticks(bench):
    result = bench(speed=0.7)
    assert result.seconds == pytest.approx(199 / 25 / 0.7, abs=0.01)
    assert result.lateness.spread().max_ms <= 0.25


def test_one_late_answer_from_this_computer_fails_only_a_budget(bench):
    late = at({20}, lambda frame: [(70, frame)])
    assert bench(answers=late, local=True).passed
    assert not bench(answers=late, local=True, budgets={"round_trip_ms": 60}).passed
    assert bench(answers=late, budgets={"round_trip_ms": 80}).passed


def test_speed_does_not_tighten_the_round_trip(bench):
    result = bench(answers=lambda step, frame: [(30, frame)], speed=100)
    assert +result.counts == {"deadline_misses": 200}
    assert "The device was slow" in result.failures[0]  # too slow for that speed
    assert bench(answers=at(range(0, 200, 5), lambda frame: [(10, frame)]), speed=10).passed


@pytest.mark.parametrize("lost", [range(20, 21), range(20, 30), range(20, 80)])
def test_one_loss_is_one_finding(bench, lost):
    assert +bench(inputs=dropping(lost)).counts == {"lost_inputs": len(lost)}
    assert +bench(answers=at(lost, lambda frame: [])).counts == {"missing": len(lost)}


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sets(st.integers(1, 48), max_size=20), st.sets(st.integers(0, 48), max_size=20))
def test_the_reference_follows_any_losses(bench, inputs, answers):
    result = bench(inputs=dropping(inputs), answers=at(answers, lambda frame: []), duration=2)
    assert (result.counts["lost_inputs"], result.counts["missing"]) == (len(inputs), len(answers - inputs))
    assert (result.mismatches, result.compared) == (0, 50 - len(answers))


def test_an_outage_too_long_to_follow_restarts_the_device(bench):
    result = bench(inputs=dropping(range(25, 90)), answers=at(range(20, 90), lambda frame: []))
    assert result.counts["missing"] + result.counts["lost_inputs"] == 70
    assert (result.mismatches, result.counts["resets"], result.compared) == (0, 0, 129)


def test_a_reset_that_nobody_asked_for_fails(bench):
    result = bench(inputs=lambda step, frame: [protocol.encode(protocol.RESET, 0)] * (step == 70) + [frame])
    assert (result.passed, +result.counts) == (False, {"resets": 1})


def test_a_device_that_falls_silent_ends_the_run_with_its_report(bench):
    result = bench(answers=at(range(50, 200), lambda frame: []))
    assert "stopped answering after 50 steps" in result.error
    assert result.compared == 50
    assert result.seconds < 2 + 3.2


def test_the_table_of_steps_holds_what_the_device_ran_on_and_said(bench, drive):
    result = bench([drive, drive], duration=10, inputs=dropping({5}), answers=at({9}, lambda frame: []))
    first, second = result.observed
    assert [(each.first, len(each.answered)) for each in result.observed] == [(0, 200), (200, 50)]
    assert np.flatnonzero(~first.answered).tolist() == [9]
    assert (first.inputs["x"][5], first.inputs["valid"][5]) == (np.float32(drive.x[4]), False)
    assert second.outputs["threshold"].tolist() == classify(drive.x, drive.y).threshold[:50].tolist()


def test_each_recording_starts_cold(bench, drive):
    result = bench([drive, drive], duration=10)
    assert (result.passed, result.compared, +result.counts) == (True, 250, {})


def test_quantiles_are_within_one_percent_and_never_low():
    times = np.random.default_rng(0).lognormal(11, 2, 10_000).astype(np.int64)
    histogram = Histogram()
    for part in np.split(times, 10):
        histogram.add(part)
    spread = histogram.spread()
    ratios = [spread.median_ms, spread.p99_ms] / np.percentile(times / 1e6, [50, 99], method="inverted_cdf")
    assert ((ratios >= 1) & (ratios < 1.0101)).all()
    assert spread.max_ms == times.max() / 1e6
