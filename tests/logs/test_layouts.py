"""Flags, clocks, directions and containers, in layouts written from the trackers' own descriptions."""

import gzip
import json
import zipfile

import numpy as np
import polars as pl
import pytest
from logs.gaze_logs import COUNT, LOST, SEEN_X, SEEN_Y, X, Y, assert_is_the_drive, lines, plain, tabs

from mercygen.errors import InputError
from mercygen.logs import find_logs, read_log

YAW, PITCH = (SEEN_X - 490) / 5, (SEEN_Y - 280) / 5  # degrees


def vector(x, y):
    """Side, up and ahead."""
    yaw, pitch = np.radians([(x - 490) / 5, (y - 280) / 5])
    return np.array([np.sin(yaw) * np.cos(pitch), np.sin(pitch), np.cos(yaw) * np.cos(pitch)]).tolist()


def assert_is_the_drive_in_degrees(trace, rate, scale=1.0):
    np.testing.assert_allclose([trace.x * scale, trace.y * scale], [YAW, PITCH], atol=1e-4)
    assert trace.rate == pytest.approx(rate, rel=0.002)


def flagged(name, good, bad):
    return lines([f"t,x,y,{name}"], lambda i, t, x, y, ok: f"{t},{x},{y},{good if ok else bad}", 25)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("validity", 1, 0),
        ("Validity", "Valid", "Invalid"),
        ("validity", 0, 4),
        ("success", "True", "False"),
        ("gaze_invalid", 0, 1),
    ],
)
def test_a_flag_is_used(read, name, good, bad):
    trace = read(flagged(name, good, bad))
    assert_is_the_drive(trace)
    assert (trace.columns["valid"], trace.notes) == (name, ())


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("validity", 0, 1), ("validity", 0, 0), ("validity", 2, 0), ("confidence", 0.9, 0.2), ("GazeSts", 3, 1)],
)
def test_a_flag_whose_meaning_is_open_is_named_as_unused(read, name, good, bad):
    trace = read(flagged(name, good, bad))
    assert trace.lost == 0 and "valid" not in trace.columns
    assert f"not used: '{name}'" in trace.describe()


def test_a_confidence_is_used_with_a_minimum(read):
    trace = read(flagged("confidence", 0.9, 0.2), minimum={"confidence": 0.5})
    assert_is_the_drive(trace)
    assert trace.notes == ()
    with pytest.raises(InputError, match=r"samples are lost: 'confidence' is below 0.95 in 120"):
        read(flagged("confidence", 0.9, 0.2), minimum={"confidence": 0.95})
    with pytest.raises(InputError, match="no column 'quality' for --minimum"):
        read(plain(), minimum={"quality": 0.5})


@pytest.mark.parametrize(
    "clocks", ["log_time,frame_timestamp", "time,device_time_stamp", "Timestamp system,Timestamp device"]
)
def test_of_two_clocks_the_trackers_is_taken(read, clocks):
    def row(i, t, x, y, ok):
        return f"{i // 3 * 0.12:.2f},{t},{x},{y},{ok}"

    assert_is_the_drive(read(lines([f"{clocks},x,y,valid"], row, 25)))


def test_steps_of_one_are_milliseconds_only_late_on_a_clock(read):
    def counted(first):
        return lines(["time,x,y,valid"], lambda i, t, x, y, ok: f"{first + i},{x},{y},{ok}", 1000)

    assert_is_the_drive(read(counted(2_000_000)), 1000)
    for first in (9000, 1_700_000_000):
        with pytest.raises(InputError, match="--log-rate if it counts frames"):
            read(counted(first))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("ahead", "order"), [("x", [2, 0, 1]), ("y", [0, 2, 1]), ("z", [0, 1, 2])])
def test_a_direction_becomes_angles_whichever_axis_is_ahead(read, ahead, order, sign):
    def row(i, t, x, y, ok):
        return tabs(t, *(np.array(vector(x, y)) * [ok, ok, ok * sign])[order])

    trace = read(lines([tabs("t", "gaze_x", "gaze_y", "gaze_z")], row, 25))
    assert_is_the_drive_in_degrees(trace, 25)
    assert f"{'+' if sign > 0 else '-'}{ahead} ahead" in trace.describe()
    np.testing.assert_allclose(trace.direction[0], vector(X[0], Y[0]))


def test_a_point_in_space_is_no_direction_unless_the_user_says_so(read):
    def row(i, t, x, y, ok):
        return tabs(t, *(700 * np.array(vector(x, y))), ok)

    text = lines([tabs("t", "x", "y", "z", "valid")], row, 25)
    assert read(text).x[0] == 700 * vector(X[0], Y[0])[0] and "not used: 'z'" in read(text).describe()
    assert_is_the_drive_in_degrees(read(text, x="x", y="y", z="z"), 25)


def varjo_base(i, t, x, y, ok):
    return tabs(10**18 + round(t * 1e9), 638 * 10**11 + i // 3 * 30, 0.9, 2 if ok else i % 2, *vector(x, y))


def varjo_unity(i, t, x, y, ok):
    forward = "({:.7f}, {:.7f}, {:.7f})".format(*vector(x, y))
    return f"{i};{10**18 + round(t * 1e9)};{638 * 10**11 + i // 3};" + (
        f"VALID;{forward}" if ok else "INVALID;"
    )


def vive(i, t, x, y, ok):
    masks = (31 if ok and i != 9 else 8, 31 if ok else 29)
    return tabs(638 * 10**15 + i // 2 * 200_000, 5000 + 10 * i, *masks, *vector(x, y), *vector(x, y))


HEADSETS = {
    "Varjo": lines(
        [tabs("raw_timestamp", "log_time", "stability", "status", *(f"gaze_forward_{a}" for a in "xyz"))],
        varjo_base,
        100,
    ),
    "Unity": lines(["Frame;CaptureTime;LogTime;GazeStatus;CombinedGazeForward"], varjo_unity, 100),
    "Vive": lines(
        [
            tabs(
                *("time(100ns)", "time_stamp(ms)", "eye_valid_L", "eye_valid_R"),
                *(f"gaze_direct_{eye}.{axis}" for eye in "LR" for axis in "xyz"),
            )
        ],
        vive,
        100,
    ),
}


@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("name", HEADSETS)
def test_headsets(read, name, decimal):
    header, _, body = HEADSETS[name].partition("\n")
    trace = read(f"{header}\n{body.replace('.', decimal)}")
    assert name in trace.format
    assert_is_the_drive_in_degrees(trace, 100)


@pytest.mark.parametrize("sets", [["Left", "Right"], ["FilteredLeft", "FilteredRight"], ["Estimated"]])
def test_smart_eyes_other_directions_in_a_folder(tmp_path, sets):
    def row(i, t, x, y, ok):
        qualities = [0.3 if ok else 0.05, 0.3 if ok and i != 9 else 0.0]
        return tabs(round(t * 1e7), *(v for q in qualities[: len(sets)] for v in (*vector(x, y), q)))

    names = [f"{each}GazeDirection{end}" for each in sets for end in (".x", ".y", ".z", "Q")]
    (tmp_path / "drive.log").write_text(lines([tabs("RealTimeClock", *names)], row, 60), encoding="utf-16")
    (tmp_path / "program.log").write_text("2024-01-08 09:00:00 gaze tracking started\n")
    (path,) = find_logs([tmp_path])
    assert_is_the_drive_in_degrees(read_log(path), 60, scale=180 / np.pi)
    with pytest.raises(InputError, match=rf"lost: '{sets[0]}GazeDirectionQ' is below 0.5"):
        read_log(path, minimum={f"{sets[0]}GazeDirectionQ": 0.5})


def test_openface_tells_faces_apart(read):
    def row(i, t, x, y, ok):
        return "\n".join(f"{i}, {face}, {t:.3f}, 0.98, {int(ok)}, {x + face}, {y}" for face in (0, 1))

    trace = read(
        lines(["frame, face_id, timestamp, confidence, success, gaze_angle_x, gaze_angle_y"], row, 25)
    )
    np.testing.assert_array_equal(trace.x, np.r_[SEEN_X, SEEN_X + 1])


@pytest.mark.parametrize(("good", "bad"), [(0, 4), (1, 0)])
def test_tobii_studio_and_pygaze_share_columns_but_not_codes(read, good, bad):
    def row(i, t, x, y, ok):
        left, right = (good, bad if i == 9 else good) if ok else (bad, bad)
        message = f"\n{t * 1000 + 3:.1f}\tstimulus on" if i % 50 == 0 else ""
        return tabs(f"{t * 1000:.1f}", "", left, right, x, y) + message

    names = tabs("TimeStamp", "Event", "ValidityLeft", "ValidityRight", "GazePointX", "GazePointY")
    trace = read(lines(["Recording name:\tRec 1", "", names], row, 50))
    assert_is_the_drive(trace, 50)
    assert trace.dropped == {"of other streams": 3}


@pytest.mark.parametrize("cell", ["({}, {})", "[{} {}]", '"({},{})"'])
def test_tobii_sdk_points_in_one_cell(read, cell):
    def row(i, t, x, y, ok):
        return tabs(round(t * 1e6), i // 4, *[cell.format(*((x, y) if ok else ("nan", "nan"))), int(ok)] * 2)

    eyes = (f"{eye}_gaze_point_{end}" for eye in ("left", "right") for end in ("on_display_area", "validity"))
    text = lines([tabs("device_time_stamp", "system_time_stamp", *eyes)], row, 60)
    assert_is_the_drive(read(text), 60)


def test_points_in_a_data_frame():
    points = np.column_stack([SEEN_X, SEEN_Y])
    frame = pl.DataFrame({"t": np.arange(COUNT) / 25, "gaze": points})
    assert_is_the_drive(read_log(frame, x="gaze", y="gaze"))


@pytest.mark.parametrize("timed", [True, False])
def test_bids_takes_its_names_from_the_descriptions_above_it(tmp_path, timed):
    def row(i, t, x, y, ok):
        return tabs(*([i] if timed else []), *((x, y) if ok else ("n/a", "n/a")))

    folder = tmp_path / "sub-01" / "beh"
    folder.mkdir(parents=True)
    path = folder / "sub-01_task-drive_recording-eye1_physio.tsv.gz"
    path.write_bytes(gzip.compress(lines([], row, 1000).encode()))
    columns = ["timestamp", "x_coordinate", "y_coordinate"][not timed :]
    shared = {"Columns": columns, "SamplingFrequency": 250, "timestamp": {"Units": "ms"}}
    (tmp_path / "task-drive_physio.json").write_text(json.dumps(shared))
    (tmp_path / "task-other_physio.json").write_text('{"Columns": ["pulse"]}')
    (folder / path.name.replace(".tsv.gz", ".json")).write_text('{"SamplingFrequency": 1000}')
    for name in (
        "participants.tsv",
        "sub-01/beh/sub-01_task-drive_events.tsv",
        "sub-01_task-other_physio.tsv.gz",
    ):
        (tmp_path / name).write_text("1\t2\n")
    assert find_logs([tmp_path]) == [path]
    assert_is_the_drive(read_log(path), 1000)


def save_workbook(path, sheets):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return "<c/>" if np.isnan(value) else f"<c><v>{float(value)!r}</v></c>"

    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    listed = "".join(f'<sheet name="{name}" sheetId="{i}" r:id="s{i}"/>' for i, name in enumerate(sheets, 1))
    links = "".join(
        f'<Relationship Id="s{i}" Type="{kind}/worksheet" Target="worksheets/{i}.xml"/>'
        for i in range(1, len(sheets) + 1)
    )
    main = f'<Relationship Id="w" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", f"<Relationships>{main}</Relationships>")
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for i, rows in enumerate(sheets.values(), 1):
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(f"xl/worksheets/{i}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>")


def test_a_workbook_gives_its_first_sheet_that_is_a_log_with_every_digit(tmp_path):
    about = [["driver", "age"], ["a", 31]]
    gaze = [["Drive 12"], ["t", "x", "y"], *zip(np.arange(COUNT) / 25, SEEN_X / 7e5, SEEN_Y, strict=True)]
    save_workbook(tmp_path / "drive.xlsx", {"About": about, "Gaze": gaze})
    save_workbook(tmp_path / "drivers.xlsx", {"About": about})
    (path,) = find_logs([tmp_path])
    trace = read_log(path)
    np.testing.assert_array_equal(trace.x, SEEN_X / 7e5)
    assert trace.lost == len(LOST) and "read the sheet 'Gaze', and not 'About'" in trace.describe()
    with pytest.raises(InputError, match="Sheet 'About': Found no gaze columns"):
        read_log(tmp_path / "drivers.xlsx")


def test_spaces_in_names_do_not_split_them(read):
    def row(i, t, x, y, ok):
        return f"{x},{y},{x},{y},{t}" if ok else f",,,,{t}"

    assert_is_the_drive(
        read(lines(["Left Eye X,Left Eye Y,Right Eye X,Right Eye Y,Timestamp device"], row, 25))
    )


def test_the_rows_of_a_burst_count_when_the_unit_is_told(read):
    trace = read(lines(["time,x,y"], lambda i, t, x, y, ok: f"{round(i // 4 * 4000 / 30)},{x},{y}", 30))
    assert (len(trace.t), round(trace.rate)) == (COUNT, 30)


@pytest.mark.parametrize("about", [{}, {"Units": "s"}])
def test_the_rate_of_bids_settles_the_unit_of_its_times(tmp_path, about):
    path = tmp_path / "sub-01_physio.tsv"
    path.write_text(lines([], lambda i, t, x, y, ok: tabs(i, x, y, int(not ok)), 1000))
    columns = ["timestamp", "x_coordinate", "y_coordinate", "blink"]
    described = {"Columns": columns, "SamplingFrequency": 1000, "timestamp": about}
    path.with_suffix(".json").write_text(json.dumps(described))
    assert_is_the_drive(read_log(path), 1000)


def both_eyes(names, eyes):
    return [name.format(eye) for eye in eyes for name in names]


@pytest.mark.parametrize(
    ("time", "ticks", "names", "eyes", "good", "bad"),
    [
        ("Timestamp", 20, ["GazepointX ({})", "GazepointY ({})", "Validity ({})"], "LR", 0, 4),
        (
            "DeviceTimeStamp",
            20_000,
            [f"{{}}Eye_GazePoint_{end}" for end in ("OnDisplayArea_X", "OnDisplayArea_Y", "Validity")],
            ("Left", "Right"),
            "Valid",
            "Invalid",
        ),
        (
            "RealTimeClock",
            200_000,
            [f"Estimated{{}}Gaze{end}" for end in ("Heading", "Pitch", "DirectionQ")],
            ("Left", "Right"),
            0.9,
            0,
        ),
    ],
)
def test_each_eye_with_its_own_mark(read, time, ticks, names, eyes, good, bad):
    def row(i, t, x, y, ok):
        return tabs(i * ticks, *(x, y, good if ok else bad) * 2)

    assert_is_the_drive(read(lines([tabs(time, *both_eyes(names, eyes))], row, 50)), 50)


def test_the_dicts_of_tobiis_sdk_as_python_prints_them(read):
    def row(i, t, x, y, ok):
        point = (float(x), float(y)) if ok else (float("nan"),) * 2
        eye = {"left_gaze_point_on_display_area": point, "left_gaze_point_validity": ok}
        return repr({"device_time_stamp": i * 20_000} | eye)

    assert_is_the_drive(read(lines([], row, 50)), 50)


def test_openfaces_older_gaze_file(read):
    names = ["timestamp", "confidence", "success", *both_eyes(["x_{}", "y_{}", "z_{}"], ["0", "1", "h0"])]
    trace = read(lines([tabs(*names)], lambda i, t, x, y, ok: tabs(t, 0.9, int(ok), *vector(x, y) * 3), 30))
    assert_is_the_drive_in_degrees(trace, 30, 180 / np.pi)


def test_a_stand_in_among_unit_vectors_is_lost(read):
    def row(i, t, x, y, ok):
        return tabs(t, *(vector(x, y) if ok else (-1, -1, -1)))

    assert_is_the_drive_in_degrees(read(lines([tabs("t", "gaze_x", "gaze_y", "gaze_z")], row, 25)), 25)


@pytest.mark.parametrize("name", ["eyes_closed", "gaze_ok", "GazeOK", "BlinkFlag", "HeadTracking"])
def test_a_flag_of_unknown_sense_is_named(read, name):
    assert f"not used: {name!r}" in read(flagged(name, 1, 0)).describe()
