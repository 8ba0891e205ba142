import json

import can
import cantools
import numpy as np
import pytest
import tomli_w
from bus_vehicles import (
    CONTROLLER,
    FLEET,
    GLANCES,
    MODELS,
    PLAIN,
    PLAIN_DBC,
    SimulatedBus,
    Unit,
    camera_frames,
    drive,
    gaze,
    plain_settings,
    write_log,
    write_signals,
    write_table,
)

from mercygen.backends import make_backend
from mercygen.errors import InputError
from mercygen.generation import generate
from mercygen.hil_harness import host, replay, report
from mercygen.hil_harness.bus import live
from mercygen.hil_harness.targets import Targets
from mercygen.logs import Recording
from mercygen.project.models import load_model
from mercygen.project.settings import load_settings

LABEL_ONLY = {"outputs": {"label": "Answer.Label"}}
UNMAPPED = "Outputs that are not on the bus"


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("code"))


@pytest.fixture
def settings(tmp_path):
    return plain_settings(tmp_path)


def connect(monkeypatch, unit):
    """Put the unit on every `can://` bus, and the rig on its clock."""
    bus = SimulatedBus(unit)
    monkeypatch.setattr(Targets, "can_bus", lambda *_: bus)
    monkeypatch.setattr(live, "time", bus)
    # On Windows the rig would nap and poll, and this clock would stand still.
    monkeypatch.setattr(host, "blocking_time", lambda seconds: max(seconds, 0.0))
    return bus


@pytest.fixture(params=["live", "recorded"])
def run(request, tmp_path, monkeypatch, code):
    def run(unit, settings, samples=None):
        t, x, y = samples or gaze(8)
        if request.param == "recorded":
            log = write_log(tmp_path / "drive.blf", drive(unit, camera_frames(t, x, y)))
            return replay(log, code, settings, target="recorded")
        connect(monkeypatch, unit)
        return replay(
            write_table(tmp_path / "gaze.csv", t, x=x, y=y), code, settings, target="can://virtual/a"
        )

    return run


@pytest.fixture
def recorded(tmp_path, code):
    return lambda frames, settings: replay(
        write_log(tmp_path / "drive.blf", frames), code, settings, target="recorded"
    )


def at(step, **changes):
    return lambda number, values: (
        values | {key: change(values.get(key)) for key, change in changes.items()}
        if number == step
        else values
    )


def other_label(label):
    return 1 if label == 2 else 2


@pytest.mark.parametrize(
    ("options", "latency"),
    [({}, 1), ({"delay": 0.085}, 85), ({"phase": 0.013}, 14), ({"phase": 0.039, "delay": 0.05}, 89)],
)
def test_a_right_unit_passes_and_its_latency_is_found(run, settings, options, latency):
    result = run(Unit(settings, **options), settings)
    assert result.failures == []
    assert (result.steps, result.compared) == (200, 200)
    assert result.details["latency_ms"] == pytest.approx(latency, abs=0.1)
    assert result.details["outputs"]["threshold"] == {"exact": 200, "bounded": 0, "not_compared": 0}


FAULTS = {
    "one label": (
        {"fault": at(120, Label=other_label)},
        "Wrong answers: 1, with 0 allowed, first at step 120",
    ),
    "the first label": ({"fault": at(0, Label=other_label)}, "at step 0"),
    "the last label": ({"fault": at(139, Label=other_label), "phase": 0.01}, "at step 139"),
    "one threshold": ({"fault": at(77, Threshold=lambda value: value + 0.02)}, "Its threshold is"),
    "each threshold": (
        {"fault": lambda _, values: values | {"Threshold": values["Threshold"] * 1.05}},
        "Wrong",
    ),
    "constant": ({"fault": lambda *_: {"Label": 1, "Threshold": 0.5}}, "Wrong answers"),
    "late": ({"delay": 0.11}, "The latency is 110 ms"),
    "very late": ({"delay": 0.3}, "The latency is 300 ms"),
    "late once": ({"fault": at(50, delay=lambda _: 0.12)}, "Late answers: 1,"),
    "silent": ({"fault": lambda *_: None}, "never sent Answer.Label"),
    "silent once": ({"fault": lambda step, values: None if step == 90 else values}, "Missing answers: 1,"),
    "silent at the end": (
        {"fault": lambda step, values: None if step > 136 else values},
        "Missing answers: 3,",
    ),
    "half as often": ({"phase": 0.01, "cycle": 0.08}, "Missing answers"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_unit_fails(run, settings, fault):
    options, said = FAULTS[fault]
    assert said in " ".join(run(Unit(settings, **options), settings, gaze(5.6)).failures)


@pytest.mark.slow
def test_a_unit_with_another_parameter_is_not_taken_for_a_running_one(recorded, settings):
    unit = Unit(load_settings(parameters={"spread_factor": 1.4}))
    assert recorded(drive(unit, camera_frames(*gaze(60))), settings).mismatches > 200


@pytest.mark.slow
@pytest.mark.parametrize("table", [{}, LABEL_ONLY])
@pytest.mark.parametrize("phase", [None, 0.03])
def test_no_single_wrong_label_hides_in_the_latency(recorded, tmp_path, table, phase):
    settings = plain_settings(tmp_path, table | {"cold_start": True})
    frames = drive(Unit(settings, phase), camera_frames(*gaze(2.4)))
    assert recorded(frames, settings).passed
    for answer in [frame for frame in frames if frame.arbitration_id == 784][20:45]:
        right, answer.data[0] = answer.data[0], other_label(answer.data[0])
        assert not recorded(frames, settings).passed, answer.timestamp
        answer.data[0] = right


@pytest.mark.parametrize("drift", [-0.004, 0.004])
@pytest.mark.parametrize("table", [{}, LABEL_ONLY])
def test_a_task_on_its_own_clock_passes(recorded, tmp_path, table, drift):
    settings = plain_settings(tmp_path, table)
    assert (
        recorded(drive(Unit(settings, 0.02, 0.04 * (1 + drift)), camera_frames(*gaze(16))), settings).failures
        == []
    )


def test_a_task_in_phase_with_a_jittering_camera_passes(recorded, settings):
    result = recorded(drive(Unit(settings, 0.002), camera_frames(*gaze(16, jitter=0.1))), settings)
    assert result.failures == []
    assert result.compared < result.steps


@pytest.mark.parametrize("rate", [20, 24, 30, 60, 120])
def test_a_unit_with_the_camera_stage_passes_though_its_stamps_differ(run, settings, rate):
    unit = Unit(load_settings(camera={"rate": rate}), 0.011, staged=True, noise=0.001)
    assert run(unit, settings, gaze(8, rate, jitter=0.3)).failures == []


def test_one_answer_to_each_frame_of_a_slow_camera_passes(recorded, settings):
    unit = Unit(load_settings(camera={"rate": 20}), staged=True)
    assert recorded(drive(unit, camera_frames(*gaze(8, 20, jitter=0.3))), settings).failures == []


def test_a_unit_that_steps_at_the_cameras_rate_fails(run, settings):
    # In the first seconds, most of its answers equal some earlier right one, and count as late.
    assert run(Unit(settings), settings, gaze(10, 60)).mismatches > 10


@pytest.mark.slow
def test_a_slow_message_may_leave_steps_out_but_not_stand_still(recorded, tmp_path):
    dbc = PLAIN_DBC + 'BA_DEF_ BO_ "GenMsgCycleTime" INT 0 1000;\nBA_ "GenMsgCycleTime" BO_ 784 100;\n'
    settings = plain_settings(tmp_path, LABEL_ONLY | {"cold_start": True}, dbc)
    frames = list(camera_frames(*gaze(30)))
    assert recorded(drive(Unit(settings, 0.03, 0.1), frames), settings).failures == []
    blind = Unit(settings, 0.03, 0.1, fault=lambda _, values: values | {"Label": min(values["Label"], 1)})
    assert not recorded(drive(blind, frames), settings).passed


@pytest.mark.slow
@pytest.mark.parametrize("rate", [25, 60])
def test_a_unit_that_was_already_running(recorded, tmp_path, settings, rate):
    def cut(fault=None, seconds=75):
        unit = Unit(load_settings(camera={"rate": rate}), 0.011, staged=True, fault=fault)
        return [
            frame for frame in drive(unit, camera_frames(*gaze(seconds, rate))) if frame.timestamp > 15.11
        ]

    frames = cut()
    result = recorded(frames, settings)
    assert result.failures == []
    assert result.details["already_running"]
    assert "Small errors of a running unit" in report.page([result, result], pictures=False).verdict
    assert 0 < result.compared < result.steps
    assert f"in the {result.compared:,} steps that could be compared" in result.comparison
    assert not recorded(frames, plain_settings(tmp_path, {"cold_start": True})).passed
    assert recorded(cut(at(1800, Label=other_label)), settings).mismatches == 1
    assert recorded(cut(seconds=27), settings).failures == []
    assert not recorded(cut(lambda _, values: values | {"Threshold": 1.0}, 27), settings).passed
    assert not recorded(
        cut(lambda _, values: values | {"Threshold": 1.2 * values["Threshold"]}), settings
    ).passed


@pytest.mark.slow
def test_a_wrong_start_is_not_taken_for_a_running_unit(recorded, settings):
    for fault in (
        at(3, Label=other_label),
        lambda step, values: values if step > 100 else {"Label": 1, "Threshold": 9},
    ):
        assert not recorded(drive(Unit(settings, fault=fault), camera_frames(*gaze(60))), settings).passed


def test_the_table_of_steps_has_what_the_unit_said(recorded, settings):
    t, x, y = gaze(4)
    unit = Unit(settings, delay=0.07, fault=at(60, Threshold=lambda _: 77))
    (observed,) = recorded(drive(unit, camera_frames(t, x, y)), settings).observed
    assert observed.inputs["x"] == pytest.approx(np.nan_to_num(x), abs=0.0051)
    assert observed.outputs["label"].tolist() == [frame.data[0] for frame in unit.sent]
    assert observed.outputs["threshold"][60] == 77
    assert observed.answered.all()


@pytest.mark.parametrize("suffix", ["asc", "log", "mf4"])
def test_other_can_logs(tmp_path, code, settings, suffix):
    log = write_log(tmp_path / f"drive.{suffix}", drive(Unit(settings), camera_frames(*gaze(4))))
    result = replay(log, code, settings, target="recorded", duration=2)
    assert (result.failures, result.steps) == ([], 50)


@pytest.mark.parametrize("fault", [None, at(60, Label=other_label)])
def test_an_mdf_of_decoded_signals(tmp_path, code, settings, fault):
    frames = drive(Unit(settings, 0.02, fault=fault), camera_frames(*gaze(4)))
    result = replay(write_signals(tmp_path / "drive.mf4", frames), code, settings, target="recorded")
    assert (result.passed, result.mismatches, result.compared) == (not fault, int(bool(fault)), 100)


def test_decoded_signals_leave_the_counter_not_checked(tmp_path, code):
    dbc = PLAIN_DBC.replace("VAL_ 768 State", ' SG_ Alive : 24|4@1+ (1,0) [0|15] "" CAM\nVAL_ 768 State')
    settings = plain_settings(tmp_path, {"protection": {"Answer": {"counter": "Alive"}}}, dbc)
    log = write_signals(tmp_path / "drive.mf4", drive(Unit(settings), camera_frames(*gaze(2))))
    result = replay(log, code, settings, target="recorded")
    assert (result.failures, list(result.not_checked)) == ([], ["Counters and checksums", UNMAPPED])


def test_logs_that_cannot_be_judged_are_refused(recorded, tmp_path, code, settings):
    frames = drive(Unit(settings), camera_frames(*gaze(2)))
    with pytest.raises(InputError, match="no frame of Eyes"):
        recorded([frame for frame in frames if frame.arbitration_id != 768], settings)
    t, x, y = gaze(2)
    with pytest.raises(InputError, match=r"does not fit Eyes\.Yaw"):
        replay(write_table(tmp_path / "pixels.csv", t, x=960 + x, y=540 + y), code, settings, speed=0)
    with pytest.raises(InputError, match="cannot run unpaced"):
        replay(tmp_path / "pixels.csv", code, settings, target="can://virtual/a", speed=0)


@pytest.mark.parametrize(("rate", "stated"), [(25, 25), (30, 30), (120, 120), (60, 25)])
def test_the_exported_c_passes_with_gaps_in_the_camera(tmp_path, rate, stated):
    t, x, y = gaze(12, rate, jitter=0.5)
    kept = ~((t > 3) & (t < 3.1) | (t > 6) & (t < 7.5) | (np.arange(len(t)) % 97 == 96))
    log = write_table(tmp_path / "gaze.csv", t[kept], x=x[kept], y=y[kept])
    result = replay(log, settings=load_settings(bus=FLEET, camera={"rate": stated}), speed=0)
    assert (result.target, result.failures) == ("loopback-bus", [])
    assert result.details["outputs"]["speed"]["exact"] == result.steps > 295
    assert ("set rate = 60" in result.not_checked.get("The camera's stated rate", "")) == (rate != stated)


@pytest.mark.parametrize("rate", [24, 60])
def test_the_exported_c_fails_if_nothing_names_the_cameras_rate(tmp_path, code, settings, rate):
    t, x, y = gaze(6, rate, jitter=0.3)
    result = replay(write_table(tmp_path / "gaze.csv", t, x=x, y=y), code, settings, speed=0)
    (failure,) = result.failures
    assert f"sends at {rate} Hz, but the unit expects 25 Hz" in failure and f"Set rate = {rate} " in failure


def test_a_recorded_unit_fails_if_it_counts_at_the_default_rate(recorded, tmp_path):
    settings = plain_settings(tmp_path, {"cold_start": True})
    frames = drive(Unit(settings, 0.011, staged=True), camera_frames(*gaze(4, 60)))
    (failure,) = recorded(frames, settings).failures
    assert "Set rate = 60 " in failure


def test_a_stage_that_goes_by_the_stamps_needs_no_rate(tmp_path):
    t, x, y = gaze(3, 60)
    settings = plain_settings(tmp_path, camera={"exact_stamps": True})
    result = replay(write_table(tmp_path / "gaze.csv", t, x=x, y=y), settings=settings, speed=0)
    assert (result.failures, list(result.not_checked)) == ([], [UNMAPPED])


@pytest.mark.parametrize(("rate", "is_right"), [(60.25, True), (57, False)])
def test_a_vehicle_fails_if_its_camera_leaves_the_stated_rate(tmp_path, rate, is_right):
    settings = plain_settings(tmp_path, {"cold_start": True}, camera={"rate": 60})
    frames = drive(Unit(settings, 0.011, staged=True), camera_frames(*gaze(5, rate)))
    result = replay(write_log(tmp_path / "drive.blf", frames), settings=settings, target="recorded")
    assert result.mismatches == 0 and result.passed == is_right
    assert is_right or "Set rate = 57 " in result.failures[0]


def test_the_exported_c_of_a_model_with_gaze_and_speed(tmp_path):
    t, x, y = gaze(12, 30)
    log = write_table(tmp_path / "drive.csv", t, x=x, y=y, vehicle_speed=40 + 40 * np.sin(t))
    settings = load_settings(model=MODELS / "glances.py", bus=GLANCES, camera={"rate": 30})
    result = replay(log, settings=settings, speed=0)
    assert result.failures == []
    assert len(np.unique(result.observed[0].inputs["vehicle_speed"])) == pytest.approx(120, abs=15)


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("", "", ""),
        ("data[0] = checksum_unit_result(data);", "", "Corrupt"),
        (".counter + 1u", ".counter + 2u", "Missing"),
        ("0.1, 0.0", "0.11, 0.0", "Wrong"),
    ],
)
def test_the_exported_c_of_a_model_without_gaze_as_it_stands(tmp_path, right, wrong, said):
    t, one = np.arange(400) / 50, np.ones(400)
    columns = {
        "wanted": 80 * one,
        "measured": 80 + 3 * np.sin(t),
        "slope": t,
        "braking": (t % 3 > 2.5) * one,
        "mode": 2 * one,
    }
    log = write_table(
        tmp_path / "drive.csv", t, **columns, gear=3 * one, engine_speed=2000 * one, stamp=1000 * t
    )
    settings = load_settings(model=MODELS / "controller.py", bus=CONTROLLER)
    code = generate(tmp_path / "code", settings, ["bus"])
    source = code.folder / "mercy_bus.c"
    source.write_text(source.read_text().replace(right, wrong))
    result = replay(log, code, settings, speed=0)
    assert said in " ".join(result.failures)
    assert result.passed == (not said)


@pytest.mark.parametrize(
    ("delay", "gain", "said"), [(0.003, 1, ""), (0.047, 1, ""), (0.15, 1, "Late"), (0.003, 1.02, "Wrong")]
)
def test_a_unit_without_gaze_on_its_own_clock(tmp_path, delay, gain, said):
    settings = load_settings(
        model=MODELS / "controller.py", bus=CONTROLLER | {"protection": {}, "cold_start": True}
    )
    database, model = (
        cantools.database.load_file(CONTROLLER["dbc"]),
        make_backend(load_model(settings), "python"),
    )
    random, frames, ticks = np.random.default_rng(0), [], list(np.arange(0.009, 6, 0.04 * 1.001))

    speed = 0.0

    def send(t, name, **values):
        message = database.get_message_by_name(name)
        data = message.encode(message.gather_signals({each.name: 0 for each in message.signals} | values))
        frames.append(
            can.Message(t, message.frame_id, message.is_extended_frame, is_fd=message.is_fd, data=data)
        )

    for t in np.arange(0, 6, 0.02) + random.uniform(0, 0.002, 300):
        while ticks and ticks[0] < t:
            torque, request, active, _ = model.step(80.0, speed, 1.0, False, 2, 3, 2000, 7)
            at = ticks.pop(0) + delay + random.uniform(0, 0.001)
            send(at, "UNIT_Result", UNIT_Label=active, UNIT_Threshold=min(max(request, 0), 81.9))
            send(at + 0.0002, "UNIT_Result", UNIT_Label=active, UNIT_Page=1, UNIT_Speed=torque * gain)
        speed = round(79 + 2 * np.sin(3 * t), 1)
        send(t, "GW_Motion", GW_Speed=speed, GW_Gear=3)
        send(t, "CAM_Data", CAM_Page=2, CAM_Yaw=40, CAM_State=2)
        send(t, "CAM_Data", CAM_Page=3, CAM_Eyelid=2.0, CAM_HeadRange=80.0)
        send(t, "CAM_Data", CAM_Page=4, CAM_Serial=7)
    log = write_log(tmp_path / "drive.blf", sorted(frames, key=lambda frame: frame.timestamp))
    result = replay(log, settings=settings, target="recorded")
    assert said in " ".join(result.failures)
    assert result.passed == (not said), result.failures


@pytest.mark.slow
def test_the_local_unit_in_real_time(tmp_path):
    t, x, y = gaze(3, 30)
    settings = load_settings(
        bus=FLEET | {"latency_ms": 5000},
        camera={"rate": 30, "silence": 2},
        replay={"budgets": {"slow_percent": 100}},
    )
    result = replay(write_table(tmp_path / "gaze.csv", t, x=x, y=y), settings=settings)
    assert result.failures == []
    assert result.compared >= 70


@pytest.mark.parametrize("idle", [3, 37])
def test_a_unit_that_ran_on_no_inputs_first_is_still_cold(run, tmp_path, idle):
    settings = plain_settings(tmp_path, {"cold_start": True})
    unit = Unit(settings, 0.02)
    for _ in range(idle):
        unit.model.step(0.0, 0.0, False)
    assert run(unit, settings, gaze(5)).failures == []


def test_a_unit_that_restarts_fails(recorded, settings):
    unit = Unit(settings, fault=lambda step, values: (step == 70 and unit.model.reset()) or values)
    assert recorded(drive(unit, camera_frames(*gaze(5))), settings).first_steps["mismatches"] == 71


def test_a_wrong_frame_between_right_ones_fails(recorded, settings):
    frames = drive(Unit(settings, 0.005, 0.01), camera_frames(*gaze(4)))
    assert recorded(frames, settings).failures == []
    [frame for frame in frames if frame.arbitration_id == 784][201].data[1] ^= 0x08
    assert recorded(frames, settings).mismatches == 1


def test_recordings_follow_each_other_on_a_real_bus(monkeypatch, code, settings):
    connect(monkeypatch, Unit(load_settings(), 0.01, staged=True))
    recordings = [Recording(str(seed), *gaze(2, seed=seed)) for seed in (1, 2)]
    result = replay(recordings, code, settings, target="can://virtual/a")
    assert (result.failures, result.steps) == ([], 124)


def test_a_silent_unit_ends_the_run_early(monkeypatch, code, settings):
    bus = connect(monkeypatch, Unit(settings, fault=lambda step, values: values if step < 25 else None))
    result = replay(Recording("long", *gaze(600)), code, settings, target="can://virtual/a")
    assert result.failures[0].startswith("The unit has sent no Answer for 3.")
    assert bus.now < 5


def test_a_direction_in_several_frames(tmp_path):
    dbc = PLAIN_DBC + "".join(
        f'BO_ {900 + index} Dir{axis}: 2 CAM\n SG_ {axis} : 7|16@0- (0.0001,0) [-1|1] "" UNIT\n'
        for index, axis in enumerate("ZXY")
    )
    settings = plain_settings(tmp_path, {"inputs": {axis: axis.upper() for axis in "xyz"}}, dbc)
    t, x, y = gaze(5)
    result = replay(write_table(tmp_path / "gaze.csv", t, x=x, y=y), settings=settings, speed=0)
    assert result.failures == []
    assert result.observed[0].inputs["y"] == pytest.approx(np.nan_to_num(y), abs=0.02)


@pytest.mark.slow
def test_edited_c_that_crashes_fails_with_its_report(cli, tmp_path):
    t, x, y = gaze(2)
    write_table(tmp_path / "gaze.csv", t, x=x, y=y)
    (tmp_path / "plain.dbc").write_text(PLAIN_DBC)
    (tmp_path / "mercy.toml").write_text(tomli_w.dumps({"bus": PLAIN | {"dbc": "plain.dbc"}}))
    assert cli("generate", "-o", "out", "--export", "bus").status == 0
    command = (
        "replay",
        "gaze.csv",
        "--code",
        "out",
        "--speed",
        0,
        "--json",
        "result.json",
        "--html",
        "result.html",
    )
    assert cli(*command).status == 0
    assert json.loads((tmp_path / "result.json").read_text())["logs"][0]["latency_ms"] == pytest.approx(17.2)
    source = tmp_path / "out/mercy_bus.c"
    source.write_text(source.read_text().replace("bus->waiting -= 1u;", "__builtin_trap();"))
    outcome = cli(*command)
    assert (outcome.status, "The unit ended with status" in outcome.out) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1, 1.05])
def test_wide_bounds_for_a_camera_off_its_rate_excuse_no_wrong_scale(tmp_path, scale):
    def scaled(_, values):
        return values | {"Threshold": scale * values["Threshold"]}

    unit = Unit(load_settings(camera={"rate": 50}), 0.011, staged=True, noise=0.0005, fault=scaled)
    settings = plain_settings(tmp_path, {"cold_start": True}, camera={"rate": 50})
    log = write_log(tmp_path / "drive.blf", drive(unit, camera_frames(*gaze(8, 60, jitter=0.2))))
    result = replay(log, settings=settings, target="recorded")
    assert (result.mismatches == 0) == (scale == 1) and "Set rate = 60 " in result.failures[-1]
    assert (result.details["outputs"]["threshold"]["bounded"] > 100) == (scale == 1)
