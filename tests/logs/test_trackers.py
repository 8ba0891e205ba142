import gzip

import numpy as np
import pytest
from logs import gaze_logs
from logs.gaze_logs import COUNT, TRACKERS, as_bytes, assert_is_the_drive, lines, tabs

from mercygen.errors import InputError
from mercygen.logs import find_logs, read_log
from mercygen.project.settings import load_settings

# samples, seconds, rate, lost, rows dropped
REAL = {
    "eyelink_binocular.asc": (368, 0.367, 1000, 80, 0),
    "pupil_cloud_gaze.csv": (3000, 15.028, 200, 1148, 0),
    "pupil_core_gaze_positions.csv": (3000, 12.655, 238, 190, 0),
    "smi_begaze.txt": (3000, 49.82, 60, 66, 0),
    "tobii_glasses2_livedata.json.gz": (244, 5.14, 50, 3, 2756),
    "tobii_glasses3_gazedata.gz": (3000, 30.05, 100, 147, 0),
    "tobii_pro_lab.tsv": (2899, 9.661, 300, 33, 101),
}


@pytest.mark.parametrize("name", REAL)
def test_real_exports_need_no_options(shared, name):
    samples, seconds, rate, lost, dropped = REAL[name]
    trace = read_log(shared / "logs" / name)
    assert (len(trace.t), trace.lost, sum(trace.dropped.values())) == (samples, lost, dropped)
    assert trace.duration == pytest.approx(seconds, abs=0.01)
    assert trace.rate == pytest.approx(rate, rel=0.01)
    assert (np.diff(trace.t) > 0).all()


def test_a_folder_yields_its_logs_and_not_its_licences(shared):
    assert [path.name for path in find_logs([shared / "logs", shared / "logs/smi_begaze.txt"])] == list(REAL)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", TRACKERS)
def test_each_layout_gives_the_same_drive(read, name, pack):
    content, rate, title = TRACKERS[name]
    trace = read(pack(as_bytes(content)))
    assert title in trace.format
    assert_is_the_drive(trace, rate)


def test_the_description_names_what_was_read_and_dropped(read):
    first, second = read(gaze_logs.d_lab()).describe().splitlines()
    assert "Ergoneers D-Lab" in first and "Original_Gaze_Gaze X" in first
    assert "120 samples at 60.01 Hz, 1.98 s, 8 lost" in second
    assert "120 of other streams, 6 stray among good samples" in second


def test_named_columns_keep_the_trackers_rules(read):
    trace = read(gaze_logs.dikablis(), x="EYE_X", y="eye_y")
    np.testing.assert_array_equal(trace.x, gaze_logs.SEEN_X / 4)


def test_nanosecond_clocks_keep_every_digit(read):
    trace = read(gaze_logs.pupil_surface())
    np.testing.assert_array_equal(trace.t, np.arange(COUNT) * 5_000_000 / 1e9)
    assert trace.origin == pytest.approx(1700000000.123, abs=0.001)


def test_recordings_days_apart_are_told_apart(read):
    trace = read(gaze_logs.pupil_surface() + gaze_logs.pupil_surface("b2", day=3).partition("\n")[2])
    assert trace.recordings == {"a1": slice(0, COUNT), "b2": slice(COUNT, 2 * COUNT)}
    assert trace.duration == pytest.approx(2 * (COUNT - 1) / 200)


def test_eyelink_blocks_are_recordings_and_may_change_eye(read):
    trace = read(gaze_logs.eyelink() + gaze_logs.eyelink(start=2000).replace("RIGHT", "LEFT"))
    assert len(trace.recordings) == 2
    np.testing.assert_array_equal(trace.x, np.tile(gaze_logs.SEEN_X, 2))


def test_a_gaze_vector_becomes_angles_that_do_not_wrap(read):
    def row(i, t, x, y, ok):
        heading = (x - 490) / 1000
        return tabs(round(t * 1e7), np.sin(heading), 0, -np.cos(heading), int(ok))

    names = tabs("RealTimeClock", *(f"GazeDirection.{axis}" for axis in "xyz"), "GazeDirectionQ")
    np.testing.assert_allclose(read(lines([names], row, 60)).x, (gaze_logs.SEEN_X - 490) / 1000)


def test_a_heading_around_half_a_turn_does_not_jump(read):
    def row(i, t, x, y, ok):
        return tabs(round(t * 1e7), np.angle(-np.exp(1j * (x - 490) / 1000)), 0, int(ok))

    trace = read(lines([tabs("RealTimeClock", "GazeHeading", "GazePitch", "GazeDirectionQ")], row, 60))
    np.testing.assert_allclose(np.diff(trace.x), np.diff(gaze_logs.SEEN_X) / 1000, atol=1e-12)


@pytest.mark.parametrize("other", ["GazeDirectionQ", "LeftGazeDirectionQ"])
def test_filtered_gaze_goes_by_its_own_quality(read, other):
    names = tabs("RealTimeClock", other, "FilteredGazeHeading", "FilteredGazePitch", "FilteredGazeDirectionQ")
    text = lines([names], lambda i, t, x, y, ok: tabs(round(t * 1e7), i % 2, x, y, int(ok)), 60)
    assert_is_the_drive(read(text), 60)


@pytest.mark.parametrize(
    ("header", "ticks"),
    [("timestamp,BPOGX,BPOGY,BPOGV", 1e3), ("TimeStamp,GazeHeading,GazePitch,GazeDirectionQ", 1e7)],
)
def test_a_trackers_rules_hold_with_another_clock(read, header, ticks):
    text = lines([header], lambda i, t, x, y, ok: f"{round(t * ticks)},{x},{y},{int(ok)}", 125)
    assert_is_the_drive(read(text), 125)


@pytest.mark.parametrize("missing", ["NaN", "1e+08"])
def test_eyelink_samples_with_another_missing_value_are_lost(read, missing):
    assert_is_the_drive(read(gaze_logs.eyelink().replace("      .", missing)), 500)


def test_a_user_adds_a_tracker_in_the_configuration(read):
    text = lines(["tick;h;v;state"], lambda i, t, x, y, ok: f"{i * 40};{x};{y};{'on' if ok else 'Off'}", 25)
    own = {"time": "tick", "time_unit": "ms", "x": "h", "y": "v", "lost_when": {"state": "off"}}
    trace = read(text, load_settings(formats={"cabin": own}))
    assert trace.format == "cabin"
    assert_is_the_drive(trace)
    with pytest.raises(InputError, match=r"unknown field `lost`.*formats"):
        read(text, load_settings(formats={"cabin": own | {"lost": 0}}))
    with pytest.raises(InputError, match="Did you mean 'dikablis'"):
        read(text, format="dikabilis")
