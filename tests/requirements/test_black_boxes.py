import pytest
from bus_vehicles import (
    Unit,
    camera_frames,
    drive,
    gaze,
    plain_settings,
    write_log,
    write_signals,
    write_table,
)

from mercygen.generation import generate
from mercygen.hil_harness import replay

BLINKS = [
    {"name": "In a blink", "when": "not valid", "then": "label == NO_DECISION", "within": 0.08},
    {"name": "Threshold", "never": "threshold > 600"},
]


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("code"))


@pytest.fixture
def recorded(tmp_path, code):
    def run(write=write_log, name="drive.blf", **behaviour):
        settings = plain_settings(tmp_path, requirements=BLINKS)
        frames = drive(Unit(settings, **behaviour), camera_frames(*gaze(10)))
        return replay(write(tmp_path / name, frames), code, settings, target="recorded")

    return run


def test_the_exported_unit_meets_them(tmp_path, code):
    t, x, y = gaze(10)
    log = write_table(tmp_path / "gaze.csv", t, x=x, y=y)
    result = replay(log, code, plain_settings(tmp_path, requirements=BLINKS), speed=0)
    assert result.target == "loopback-bus" and result.passed
    assert [each.met for each in result.requirements] == [2, 1]


@pytest.mark.parametrize("behaviour", [{}, {"phase": 0.03, "delay": 0.02}, {"phase": 0.01, "cycle": 0.04}])
def test_a_recorded_unit_meets_them(recorded, behaviour):
    result = recorded(**behaviour)
    assert result.failures == [] and [each.met for each in result.requirements] == [2, 1]


@pytest.mark.parametrize("write", [write_log, write_signals])
def test_a_unit_in_an_mdf_file_meets_them(recorded, write):
    result = recorded(write, "drive.mf4", phase=0.01)
    assert result.failures == [] and [each.met for each in result.requirements] == [2, 1]


@pytest.mark.parametrize(("write", "name"), [(write_log, "drive.blf"), (write_signals, "drive.mf4")])
def test_they_judge_what_the_unit_said_and_not_the_model(recorded, write, name):
    result = recorded(write, name, fault=lambda _, values: values | {"Label": values["Label"] or 1})
    assert [each.violations for each in result.requirements] == [2, 0]


def test_a_unit_that_falls_silent_meets_none(recorded):
    result = recorded(fault=lambda step, values: values if step < 150 else None)
    assert all(each.unknown_steps and each.failure for each in result.requirements)


def test_an_answer_past_the_latency_does_not_count_as_on_time(recorded):
    assert recorded(delay=0.5).requirements[0].failure
