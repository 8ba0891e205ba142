import gzip
import io
import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logs.gaze_logs import COUNT, SEEN_X, SEEN_Y, TRACKERS, as_bytes, assert_is_the_drive, lines, plain

from mercygen.errors import InputError
from mercygen.logs import options, read_log, resample

CLEAN = plain()
HEADER, _, BODY = CLEAN.partition("\n")
COLUMNS = {"t": np.arange(COUNT) / 25, "x": SEEN_X, "y": SEEN_Y}


def timed(header, time):
    return lines([header], lambda i, t, x, y, ok: f"{time(t)},{x},{y}" if ok else f"{time(t)},NA,NA", 25)


def lost_as(word):
    return CLEAN.replace(",,", f",{word},{word}")


def saved(save, *arguments, **named):
    stream = io.BytesIO()
    save(stream, *arguments, **named)
    return stream.getvalue()


TWINS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "# " + CLEAN.replace(",,", ",nan,nan").replace(",", "   ").replace("\n", " \n  "),
    "German": CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "titles": f"Drive 12, the x and y of gaze\n\n2024;1;2\nsep=,\n{CLEAN}",
    "a title like a header": f"Gaze x and y over time\nx, y, time\n{CLEAN}",
    "units row": f"{HEADER}\ns,px,px\n{BODY}",
    "empty rows and a footer": CLEAN.replace("\n", "\n\n,,\n") + "Total,120,120\n",
    "case and units": f"Time (s),GAZE_X [px],Gaze Y [px]\n{BODY}",
    "an index column": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "padded with zeros": CLEAN + "\0" * 999,
    "Windows-1252": f"Fahrt über die Brücke, Größe\n{CLEAN}".encode("cp1252"),
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "named milliseconds": timed("time_ms,x,y", lambda t: round(t * 1e3)),
    "unnamed microseconds": timed("timestamp,x,y", lambda t: 1_700_000_000_000_000 + round(t * 1e6)),
    "thousands": timed("t [ms],x,y", lambda t: f'"{round(t * 1e3):,}"'),
    "past midnight": timed(
        "time,x,y", lambda t: f"{datetime(2024, 1, 1, 23, 59, 58) + timedelta(seconds=t):%X.%f}"
    ),
    "dates": timed("time,x,y", lambda t: f"{datetime(2024, 1, 1) + timedelta(seconds=t):%FT%X.%f}Z"),
    "a flag": lines(["t,x,y,Valid"], lambda i, t, x, y, ok: f"{t},{x},{y},{str(ok).upper()}", 25),
    "newest first": "\n".join([HEADER, *reversed(BODY.splitlines()), ""]),
    "sorted by x": "\n".join([HEADER, *sorted(BODY.splitlines(), key=lambda line: line[-3:]), ""]),
    "every row twice": re.sub(r"(?m)^\d.*\n", r"\g<0>\g<0>", CLEAN),
    "full-width digits": CLEAN.replace("400.0,", "\uff14\uff10\uff10,"),
    "Excel's errors": lost_as("#DIV/0!"),
    "Microsoft's NaN": lost_as("-nan(ind)"),
    "lost at zero": lost_as("0.0"),
    "lost at -9999": lost_as(-9999),
    "a blink flag": lines(["t,x,y,Blink"], lambda i, t, x, y, ok: f"{t},{x},{y},{int(not ok)}", 25),
    "the car's x and y too": re.sub(r"(?m)^(?=\d)", "1,2,", CLEAN).replace(HEADER, "x,y,t,gaze_x,gaze_y"),
    "eight summary rows": CLEAN + "Mean,480.1,280.2\n" * 8,
    "minutes": timed("time [min],x,y", lambda t: t / 60),
    "Windows ticks": timed("timestamp,x,y", lambda t: 638_000_000_000_000_000 + round(t * 1e7)),
    "past the hour": timed("time,x,y", lambda t: f"{int(3598 + t) // 60 % 60}:{(58 + t) % 60:06.3f}"),
    "past one o'clock": timed(
        "time,x,y", lambda t: f"{datetime(2024, 1, 1, 12, 59, 58) + timedelta(seconds=t):%I:%M:%S.%f} PM"
    ),
    "a JSON list": pl.DataFrame(COLUMNS).write_json(),
    "JSON lines with NaN": pl.DataFrame(COLUMNS).write_ndjson().replace("null", "NaN"),
    "JSON lines": pl.DataFrame(COLUMNS).write_ndjson(),
    "Parquet": saved(lambda stream: pl.DataFrame(COLUMNS).write_parquet(stream)),
    "npy": saved(np.save, np.column_stack(list(COLUMNS.values()))),
    "npz": saved(np.savez_compressed, **COLUMNS),
}


@pytest.mark.parametrize("name", TWINS)
def test_an_ordinary_file_reads_as_its_clean_twin(read, name):
    assert_is_the_drive(read(TWINS[name]))


def test_frames_and_arrays():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(COLUMNS)
    by_date = frame[["x", "y"]].set_index(
        pandas.date_range("2024-01-01", periods=COUNT, freq="40ms", tz="CET")
    )
    table = pl.DataFrame(COLUMNS)
    for source in (
        COLUMNS,
        table,
        table.lazy(),
        table.to_numpy(structured=True),
        frame,
        frame.set_index("t"),
    ):
        assert_is_the_drive(read_log(source))
    assert_is_the_drive(read_log(frame.convert_dtypes()))
    assert_is_the_drive(read_log(by_date))
    assert_is_the_drive(read_log(np.column_stack([SEEN_X, SEEN_Y]), log_rate=25))


@pytest.mark.parametrize(
    ("content", "message", "remedy"),
    [
        (f"t,a,b\n{BODY}", "--x and --y. It has: 't', 'a', 'b'", {"x": "a", "y": "b"}),
        (f"t,gaze index,gaze velocity\n{BODY}", "no gaze columns", None),
        (f"t,gaze_origin_x,gaze_origin_y\n{BODY}", "no gaze", {"x": "gaze_origin_x", "y": "gaze_origin_y"}),
        (timed("t,x,y", lambda t: f"9:00:0{int(t)}:{round(t * 25) % 25:02}"), "not a time", {"log_rate": 25}),
        (f"when,x,y\n{BODY}", "--time, or give --log-rate", {"time": "when"}),
        (BODY, "--time 1 --x 2 --y 3", {"time": "1", "x": "2", "y": "3"}),
        (timed("t,x,y", lambda t: round(t * 25)), "--time-unit, or --log-rate", {"log_rate": 25}),
        (timed("t [s],x,y", lambda t: round(t * 1e3)), "--time-unit", {"time_unit": "ms"}),
        (timed("t [s],x,y", int), "as if they were rounded", {"log_rate": 25}),
        (f"t,x [px],y [px],x [deg],y [deg]\n{BODY}", "could be the gaze", {"x": "x [px]", "y": "y [px]"}),
        (f"t,x,y,X\n{BODY}".replace("X", "x"), "two columns named 'x'", None),
        (CLEAN.replace(".", ","), "more cells than", None),
        (re.sub(r"\d+\.\d+\n", "up\n", CLEAN), "not a number, such as 'up'", None),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_ambiguous_file_names_the_cause_and_the_option(read, content, message, remedy):
    with pytest.raises(InputError, match=message):
        read(content)
    if remedy:
        assert_is_the_drive(read(content, **remedy))


def test_a_point_that_groups_thousands_is_no_restart_of_the_clock(read):
    text = timed("t [ms],x,y", lambda t: f"{round(t * 1e3):_}").replace(",", ";").replace(".", ",")
    with pytest.raises(InputError, match=r"goes from 960 to 1\.000.*--decimal"):
        read(re.sub(r",\d+", "", text).replace("_", "."))
    assert_is_the_drive(read(text.replace("_", "."), decimal=","))


def test_a_comma_before_three_digits_is_not_guessed(read):
    text = "t;x;y\n0;512,250;1\n40;513,125;1\n"
    with pytest.raises(InputError, match="--decimal"):
        read(text)
    assert read(text, decimal=",").x.tolist() == [512.25, 513.125]
    assert read(text, decimal=".").x.tolist() == [512250, 513125]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (HEADER, "no samples"),
        ("t,x,y\n0,1,2\n", "only one sample"),
        ("t,x,y\n0,,\n0.04,,\n", "All of its 2 samples are lost"),
        (np.random.default_rng(0).bytes(5000), "not text"),
        (gzip.compress(CLEAN.encode())[:-40], "cut off"),
        (TWINS["Parquet"][:-40], "cut off"),
        (TWINS["npy"][:-40], "NumPy"),
        (saved(np.save, np.array([print])), "NumPy"),
        ("t,x,y\n" + "1" * 3_000_000, "line of over 1 MiB"),
        (gzip.compress(b"0,1,2\n" * 200_000) * 4000, "unpacks to over"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_useless_file_is_one_clear_error(read, content, message):
    with pytest.raises(InputError, match=rf"drive\.log: .*{message}"):
        read(content)


def test_limits_refuse_before_the_work(read, monkeypatch):
    monkeypatch.setattr(options, "MAX_ROWS", 100)
    with pytest.raises(InputError, match="120 rows, and the limit is 100"):
        read(TWINS["Parquet"])
    monkeypatch.setattr("mercygen.logs.content.MAX_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        read(CLEAN)


def test_damaged_rows_are_dropped_and_counted(read):
    rows = CLEAN.splitlines()
    rows[10], rows[20] = "0.36,4#1,300", rows[20] + rows[20]
    trace = read("\n".join(rows)[:-9])
    assert trace.dropped == {"cut off": 1, "with too many cells": 1, "unreadable": 1}
    assert np.isnan(resample(trace, 25)[0].x).sum() == trace.lost + 2


def test_a_stray_comma_does_not_shift_the_gaze(read):
    text = lines(["t,note,x,y,pupil"], lambda i, t, x, y, ok: f"{t},{'lane,2' * (i == 5)},{x},{y},3", 25)
    trace = read(text)
    assert trace.dropped == {"with too many cells": 1} and trace.x.min() > 300


def test_zero_is_gaze_where_the_gaze_drifts_through_it_or_the_user_says_so(read):
    assert "8 samples at 0,0 taken as lost" in read(lost_as(0)).describe()
    assert read(lost_as(0), lost_at=float("nan")).lost == 0
    for x in (np.arange(COUNT) % 9 - 4, np.arange(COUNT) // 30 * 100):
        assert read_log({"t": COLUMNS["t"], "x": x, "y": x}).lost == 0


def test_two_eyes_in_alternate_rows_are_not_mixed(read):
    text = lines(["t,eye,x,y"], lambda i, t, x, y, ok: f"{t},L,{x},{y}\n{t},R,{x + 30},{y}", 25)
    with pytest.raises(InputError, match=r"several rows for each time.*--recording"):
        read(text)
    assert list(read(text, recording="eye").recordings) == ["L", "R"]


def test_thousands_of_possible_gaze_columns_are_one_error(read):
    with pytest.raises(InputError, match="Several columns could be the gaze"):
        read("t," + ",".join(f"gaze{i}_x,gaze{i}_y" for i in range(3000)) + "\n1,2\n")


def test_labels_in_words_or_codes(read):
    labels = ["Fixation", "pursuit", " SACCADE", "", "blink", "1", "2", "0"]
    trace = read("t,x,y,label\n" + "".join(f"{i / 25},1,2,{label}\n" for i, label in enumerate(labels)))
    assert trace.label.dtype == np.uint8
    assert trace.label.tolist() == [1, 1, 2, 0, 0, 1, 2, 0]
    assert trace.notes == ("labels that count as none: blink",)
    assert read(CLEAN).label is None


SEEDS = [as_bytes(content) for content in (*(tracker[0] for tracker in TRACKERS.values()), *TWINS.values())]
PIECES = [
    b"",
    b"\n",
    b"\r",
    b'"',
    b",",
    b"\t",
    b";",
    b" ",
    b"\0",
    b"\xff",
    b"-",
    b":",
    b"1e308",
    b"9" * 19,
    b"nan",
    b"{",
]
EDITS = st.tuples(
    st.integers(0, 400) | st.integers(0, 20_000),
    st.integers(0, 9) | st.just(10**6),
    st.sampled_from(PIECES) | st.binary(max_size=4),
)


def check_damaged(read, seed, edits):
    data = SEEDS[seed]
    for place, length, piece in edits:
        place %= len(data) + 1
        data = data[:place] + piece + data[place + length :]
    try:
        trace = read(data)
    except InputError as error:
        assert "\n" not in str(error)
        return
    assert np.isfinite(trace.t).all() and (np.isnan(trace.x) == np.isnan(trace.y)).all()
    assert all((np.diff(trace.t[rows]) > 0).all() for rows in trace.recordings.values())
    assert sum(len(recording.t) for recording in resample(trace, 25)) < 100 * COUNT


DAMAGE = given(seed=st.integers(0, len(SEEDS) - 1), edits=st.lists(EDITS, min_size=1, max_size=5))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=200)
@DAMAGE
def test_fuzzed_files_give_a_sound_trace_or_one_error(read, seed, edits):
    check_damaged(read, seed, edits)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=5000)
@DAMAGE
def test_fuzzed_files_at_length(read, seed, edits):
    check_damaged(read, seed, edits)
