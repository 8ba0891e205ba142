"""Tuning the running unit."""

import json
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mercygen import classify, load_settings
from mercygen.errors import InputError
from mercygen.hil_harness import replay
from mercygen.project.settings import Settings
from mercygen.wire import protocol

CHANGES = [{"at": 2.0, "set": {"spread_factor": 4.0}}, {"at": 4.0, "set": {"window": 5.0}}]
QEMU = pytest.param("qemu-cortex-m4f", marks=pytest.mark.slow)


def tuned(result):
    return {each.step: each.values for each in result.tuning}


def tool_frames(code, **values):
    """What has the effect of a calibration tool that writes these values."""
    parameters = code.model.with_parameters(values).parameters
    whole = np.array(tuple(parameters.values()), protocol.wire_dtype(code.model.unit.params.fields)).tobytes()
    return [protocol.encode(protocol.TUNE, 0, whole), protocol.encode(protocol.APPLY, crc32(whole))]


def test_the_unit_runs_as_the_model_with_those_parameters_does(bench, drive):
    result = bench(parameters={"spread_factor": 4.0})
    assert (result.failures, tuned(result)) == ([], {0: {"spread_factor": 4.0}})
    said = result.observed[0].outputs["threshold"].tolist()
    assert said == classify(drive.x, drive.y, parameters={"spread_factor": 4.0}).threshold.tolist()
    assert said != classify(drive.x, drive.y).threshold.tolist()


def test_settings_that_were_made_by_hand_tune_too(code, drive):
    result = replay(drive, code, Settings(parameters={"window": 7.5}), speed=0, duration=0.2)
    assert (result.failures, tuned(result)) == ([], {0: {"window": 7.5}})


def test_a_timed_change_takes_effect_at_its_step(bench):
    plain, changed = (bench(changes=changes).observed[0].outputs["threshold"] for changes in ([], CHANGES))
    assert 50 <= np.flatnonzero(plain != changed)[0] <= 52  # a step in a blink decides nothing


@pytest.mark.parametrize(
    "target", ["in-process", "loopback-udp", "loopback-serial", "loopback-can", QEMU], indirect=True
)
def test_a_tuned_replay_is_exact_on_every_link_and_its_record_replays(code, drive, target, tmp_path):
    faults = [{"kind": "loss", "frames": "parameters", "at": 2.0}, {"kind": "reset", "at": 6.0}]
    asked = load_settings(parameters={"window": 7.5}, replay={"changes": CHANGES}, faults=faults)
    result = replay([drive, drive], code, asked, target=target, speed=0, record=tmp_path / "record.csv")
    assert (result.failures, result.counts["lost_parameters"], result.mismatches) == ([], 1, 0)
    (start, _), (late, second), (last, _) = list(tuned(result).items())[:3]
    assert (start, second, last) == (0, {"spread_factor": 4.0}, 100) and 50 < late < 100

    again = replay(tmp_path / "record.csv", code, target=target, speed=0)
    assert (again.failures, again.tuning) == ([], result.tuning)
    assert again.details["compared_with_record"] == result.compared > 350


@pytest.mark.parametrize("kind", [protocol.TUNE, protocol.APPLY])
@pytest.mark.parametrize("speed", [0, 1])
def test_a_lost_parameter_frame_is_one_finding(bench, kind, speed):
    def losing_one():
        fates = iter([False])
        return lambda sent, frame: [frame] if sent != kind or next(fates, True) else []

    result = bench(changes=CHANGES, others=losing_one(), speed=speed)
    assert (result.passed, +result.counts, result.compared) == (False, {"lost_parameters": 1}, 200)
    assert list(tuned(result)) == [51, 100]
    assert bench(changes=CHANGES, others=losing_one(), speed=speed, budgets={"lost_parameters": 1}).passed


def test_a_unit_that_takes_no_parameters_fails_whatever_the_budget(bench):
    deaf = {"others": lambda kind, frame: [] if kind == protocol.APPLY else [frame]}
    result = bench(changes=CHANGES, budgets={"lost_parameters": 9}, **deaf)
    assert (result.mismatches, result.tuning) == (0, []) and "took none of" in result.error


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    *[st.sets(st.integers(1, 48), max_size=12)] * 3, st.sets(st.integers(0, 12)), st.sampled_from([1, 100])
)
def test_no_losses_or_delays_make_a_tuned_answer_wrong(bench, moments, inputs, answers, lost, delay):
    sent = iter(range(1000))
    result = bench(
        duration=2,
        changes=[{"at": step / 25, "set": {"spread_factor": 1 + step % 3}} for step in moments],
        inputs=lambda step, frame: [] if step in inputs else [frame],
        answers=lambda step, frame: [] if step in answers else [(delay, frame)],
        others=lambda kind, frame: (
            [] if kind in (protocol.TUNE, protocol.APPLY) and next(sent) in lost else [frame]
        ),
    )
    assert (result.mismatches, result.counts["retuned"]) == (0, 0)
    assert result.compared > 0


def test_the_unit_is_left_as_it_was_found(bench, code):
    link = bench.link(code)
    assert bench(link=link, parameters={"window": 7.5}, changes=CHANGES).passed
    after = bench(link=link)
    assert (after.failures, after.tuning) == ([], [])


def test_a_unit_that_was_tuned_before_is_named_or_tested_as_it_is(bench, code):
    link = bench.link(code)
    for frame in tool_frames(code, window=7.5):
        link.send(frame)
    refused = bench(link=link)
    assert +refused.counts == {"retuned": 1} and "The unit has window = 7.5" in refused.failures[0]
    assert bench(link=link, parameters={"window": 9.0}).passed
    followed = bench(link=link, as_tuned=True, parameters={"spread_factor": 4.0})
    assert (followed.failures, tuned(followed)) == ([], {0: {"window": 7.5, "spread_factor": 4.0}})


@pytest.mark.parametrize("as_tuned", [False, True])
def test_the_reference_follows_a_tool_that_tunes_during_the_replay(bench, code, as_tuned):
    tool = tool_frames(code, spread_factor=4.0)
    result = bench(inputs=lambda step, frame: [*tool, frame] if step == 70 else [frame], as_tuned=as_tuned)
    assert (result.passed, result.compared, tuned(result)) == (as_tuned, 200, {70: {"spread_factor": 4.0}})
    assert +result.counts == ({} if as_tuned else {"retuned": 1})


def test_parameters_that_cannot_be_read_are_not_guessed(bench, code):
    tool = tool_frames(code, spread_factor=4.0)
    result = bench(
        inputs=lambda step, frame: [*tool, frame] if step == 70 else [frame],
        others=lambda kind, frame: [] if kind == protocol.TUNE else [frame],
        duration=3,
        speed=0,
    )
    assert (result.mismatches, result.compared) == (0, 70) and "could not be read" in result.failures[0]


def test_a_default_that_was_edited_in_the_c_fails(cli, log):
    assert cli("generate", "--export", "a2l", "--set", "window=7.5").status == 0
    source = Path("gen/mercy_calibration.c")
    source.write_text(source.read_text("utf-8").replace("7.5f", "8.5f"), "utf-8")
    outcome = cli("replay", log, "--code", "gen", "--speed", 0)
    assert outcome.status == 1 and "window = 8.5" in outcome.out


def test_the_command_tunes_from_options_and_from_the_configuration(cli, code, log):
    Path("mercy.toml").write_text("[[replay.changes]]\nat = 2.0\nset = { spread_factor = 4.0 }\n", "utf-8")
    outcome = cli(
        "replay", log, "--code", code.folder, "--speed", 0, "--set", "window=7.5", "--json", "r.json"
    )
    assert outcome.status == 0 and "window = 7.5" in outcome.out
    result = json.loads(Path("r.json").read_text("utf-8"))
    assert result["provenance"]["settings"]["tuned"] == {"window": 7.5}
    assert result["logs"][0]["tuning"] == [
        {"step": 0, "values": {"window": 7.5}},
        {"step": 50, "values": {"spread_factor": 4.0}},
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([{"at": 9.0, "set": {"window": 5.0}}], "after the replay's end"),
        ([{"at": 1.0, "set": {"window": 0.0}}], "outside"),
        ([{"at": 1.0, "set": {"widow": 5.0}}], "Did you mean 'window'"),
        ([{"at": 1.0, "set": {"window": 5.0}}, {"at": 1.01, "set": {"window": 6.0}}], "set twice"),
        ([{"at": 1.0, "set": {}}], "length"),
    ],
)
def test_a_bad_change_is_refused(bench, changes, message):
    with pytest.raises(InputError, match=message):
        bench(changes=changes)
