import hashlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from logs import gaze_logs
from logs.gaze_logs import COUNT, SEEN_X, SEEN_Y, assert_is_the_drive, plain
from polars.testing import assert_frame_equal

import mercygen
from mercygen.batch import classify_logs
from mercygen.logs import find_logs
from mercygen.logs.writing import join_parts, write_table

MIXTURE = [f"{kind}_{part}" for kind in ("fixation", "saccade") for part in ("mean", "variance", "weight")]


@pytest.fixture
def fleet(tmp_path):
    for name, content in {
        "a.csv": plain(),
        "car 2/a.csv": plain(50),
        "car 2/j.txt": gaze_logs.dikablis(),
    }.items():
        path = tmp_path / "fleet" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
    return tmp_path / "fleet"


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_one_row_for_each_step_with_the_librarys_labels(cli, fleet):
    outcome = cli("classify", fleet / "a.csv", "-o", "out.csv", "--json", "out.json")
    assert outcome.status == 0
    assert "120 samples at 25 Hz, 4.76 s, 8 lost" in outcome.out
    table, expected = pl.read_csv("out.csv"), mercygen.classify(SEEN_X, SEEN_Y)
    assert table.columns[:5] == ["t", "x", "y", "label", "threshold"]
    assert set(table.columns) >= {*MIXTURE, "recording"}
    assert table["label"].to_list() == [("none", "fixation", "saccade")[code] for code in expected.label]
    np.testing.assert_array_equal(table["threshold"].cast(pl.Float32), expected.threshold)
    np.testing.assert_array_equal(table["x"], SEEN_X)
    result = json.loads(Path("out.json").read_text())
    assert (result["version"], result["passed"], result["logs"][0]["steps"]) == (1, True, COUNT)
    assert result["logs"][0]["labels"]["saccade"] == (expected.label == 2).sum()


@pytest.mark.parametrize("kind", ["csv", "parquet", "mf4"])
@pytest.mark.parametrize("logs", [["a.csv"], ["a.csv", "car 2/j.txt"]])
def test_results_read_back(cli, fleet, kind, logs):
    if kind == "mf4":
        pytest.importorskip("asammdf")
    assert (
        cli("classify", *(fleet / log for log in logs), "-o", f"out.{kind}", "--events", f"e.{kind}").status
        == 0
    )
    trace = mercygen.read_log(f"out.{kind}")
    assert trace.label is None and "not taken as the truth" in trace.describe()
    if len(logs) == 1:
        assert_is_the_drive(trace)
    else:
        assert list(trace.recordings) == ["a", "car 2/j"]


def test_events_are_on_the_logs_clock(cli):
    x = [0] * 20 + [500] * 30
    Path("a.csv").write_text("t,x,y\n" + "".join(f"{100 + i / 25},{x[i] + i % 2 / 4},0\n" for i in range(50)))
    cli("classify", "a.csv", "-o", "out.csv", "--events", "events.csv", "--algorithm", "mercy-2016")
    assert pl.read_csv("events.csv").select("kind", "onset", pl.col("duration").round(3)).rows() == [
        ("fixation", 100, 0.76),
        ("saccade", 100.76, 0.04),
        ("fixation", 100.8, 1.16),
    ]


def test_each_recording_starts_cold_and_its_name_stays_text(cli):
    second = gaze_logs.pupil_surface("<b>\x1b[2J", day=3).partition("\n")[2]
    Path("gaze.csv").write_text(gaze_logs.pupil_surface("=cmd()") + second)
    assert cli("classify", "gaze.csv", "-o", "out.csv", "--html", "out.html").status == 0
    assert "&lt;b&gt;?[2J" in Path("out.html").read_text(encoding="utf-8")
    first, second = pl.read_csv("out.csv").partition_by("recording")
    assert (first["recording"][0], second["recording"][0]) == ("'=cmd()", "<b>?[2J")
    assert first["label"].to_list() == second["label"].to_list()


def test_bmm_says_when_it_cannot_finish_training(cli, fleet):
    command = ("classify", fleet / "a.csv", "-o", "out.csv", "--algorithm", "bmm")
    assert "bmm has too few moves to finish training" in cli(*command).out
    assert "too few" not in cli(*command, "--set", "training_samples=50").out


def test_a_bad_log_spoils_no_other(cli, fleet):
    (fleet / "b.csv").write_bytes(b"\0\1\2")
    outcome = cli("classify", fleet, "-o", "out", "--to", "parquet", "--json", "out.json", "--workers", 2)
    assert outcome.status == 2
    assert "b.csv: It is not text" in outcome.err and "1 of 4 logs" in outcome.err
    assert files_in("out") == ["a.parquet", "car 2/a.parquet", "car 2/j.parquet"]
    assert [bool(log["error"]) for log in json.loads(Path("out.json").read_text())["logs"]] == [0, 1, 0, 0]
    assert cli("classify", fleet, "-o", "all [1]/all.csv").status == 2
    assert pl.read_csv("all [1]/all.csv", glob=False)["recording"].unique(maintain_order=True).to_list() == [
        "a",
        "car 2/a",
        "car 2/j",
    ]


def test_an_earlier_result_survives_a_failed_run(cli):
    Path("out.csv").write_text("earlier")
    assert cli("classify", "absent.csv", "gone.csv", "-o", "out.csv").status == 2
    assert files_in(".") == ["out.csv"] and Path("out.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o fleet/a.csv", "is an input"),
        ("-o fleet", "is an input"),
        ("-o o.csv --events fleet/../fleet/a.csv", "is an input"),
        ("-o o.csv --json mercy.toml", "is an input"),
        ("-o o.csv --json o.csv", "Two results"),
        ("-o o.xlsx", "Unknown kind of result file"),
        ("-o o.csv --to parquet", "for folders"),
        ("-o o.csv --time-unit weeks", "time_unit"),
        ("-o o.csv --x a", "both --x and --y"),
        ("-o o.csv --set nonsense=1", "Unknown parameter"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(cli, fleet, arguments, message):
    Path("mercy.toml").write_text("")
    before = files_in(".")
    outcome = cli("classify", "fleet", *arguments.split())
    assert (outcome.status, files_in(".")) == (2, before)
    assert message in outcome.err
    assert (fleet / "a.csv").read_text() == plain()


def test_results_among_the_logs_are_not_logs_next_time(cli, fleet):
    (fleet / "a.tsv").write_text(plain())
    for _ in range(2):
        assert cli("classify", fleet, "-o", fleet / "out").status == 0
    assert files_in(fleet / "out") == [
        ".mercygen-results",
        "a.csv.csv",
        "a.tsv.csv",
        "car 2/a.csv",
        "car 2/j.csv",
    ]


def test_options_override_the_configuration(cli):
    Path("a.csv").write_text(plain().replace("t,x,y", "when,h,v"))
    Path("mercy.toml").write_text('[logs]\nx = "h"\ny = "v"\ntime = "other"\n')
    assert cli("classify", "a.csv", "-o", "out.csv", "--time", "when", "--rate", 12.5).status == 0
    np.testing.assert_array_equal(pl.read_csv("out.csv")["x"], SEEN_X[::2])


def test_a_damaged_mdf_file_prints_no_traceback(tmp_path):
    pytest.importorskip("asammdf")
    (tmp_path / "a.mf4").write_bytes(b"MDF     4.10    " + bytes(200))
    command = [sys.executable, "-m", "mercygen", "classify", "a.mf4", "-o", "out.csv"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, len(run.stderr.splitlines())) == (2, 1)


def check_executor(executor, fleet):
    (fleet / "empty.csv").touch()
    spread = classify_logs([fleet], fleet.parent / "spread.parquet", executor=executor)
    assert spread == classify_logs([fleet], fleet.parent / "alone.parquet")
    assert [summary.error is None for summary in spread] == [True, True, True, False]
    assert_frame_equal(
        *(pl.read_parquet(fleet.parent / f"{name}.parquet") for name in ("spread", "alone")), check_exact=True
    )


def test_threads_give_the_same_table(fleet):
    with ThreadPoolExecutor(3) as executor:
        check_executor(executor, fleet)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_table(fleet):
    distributed = pytest.importorskip("distributed")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        cluster.get_client() as client,
    ):
        check_executor(client.get_executor(pure=False), fleet)


def test_events_are_counted(cli):
    x = [0] * 20 + [500] * 30
    Path("a.csv").write_text("t,x,y\n" + "".join(f"{i / 25},{x[i] + i % 2 / 4},0\n" for i in range(50)))
    outcome = cli("classify", "a.csv", "-o", "out.csv", "--json", "out.json", "--algorithm", "mercy-2016")
    assert "2 fixations of 960 ms on average, 1 saccade of 40 ms on average" in outcome.out
    events = json.loads(Path("out.json").read_text())["logs"][0]["events"]
    assert events["fixation"] == {"count": 2, "mean_duration": pytest.approx(0.96)}


def test_a_run_with_mostly_no_decision_is_no_success(cli, fleet):
    Path("blind.csv").write_text("t,x,y\n" + "".join(f"{i / 25},{i if i % 3 else ''},1\n" for i in range(90)))
    outcome = cli("classify", "blind.csv", "-o", "out.csv", "--json", "out.json")
    assert (outcome.status, json.loads(Path("out.json").read_text())["passed"]) == (1, False)
    assert "Most steps got no decision" in outcome.err and pl.read_csv("out.csv").height == 90
    outcome = cli("classify", "blind.csv", fleet, "-o", "out.csv", "--json", "out.json")
    assert outcome.status == 0 and "most steps of blind.csv got no decision" in outcome.err
    assert [log["passed"] for log in json.loads(Path("out.json").read_text())["logs"]] == [False, *[True] * 3]


@pytest.mark.parametrize("kind", ["csv", "parquet", "mf4"])
@pytest.mark.parametrize("algorithm", ["mercy", "ivt"])
def test_our_labels_are_never_the_truth(cli, kind, algorithm):
    if kind == "mf4":
        pytest.importorskip("asammdf")
    truth = Path("logs/a.csv")
    truth.parent.mkdir()
    truth.write_text("t,x,y,label,recording\n" + plain().partition("\n")[2].replace("\n", ",fixation,a\n"))
    results = ("-o", f"logs/out.{kind}", "--events", f"logs/events.{kind}")
    assert cli("classify", truth, *results, "--algorithm", algorithm).status == 0
    assert find_logs(["logs"]) == [truth] and mercygen.read_log(truth).label.all()
    assert mercygen.read_log(f"logs/out.{kind}").label is None
    with pytest.raises(mercygen.InputError, match="mercygen's own answer"):
        mercygen.read_log(f"logs/out.{kind}", label="label")


def test_a_result_is_known_after_a_spreadsheet_and_takes_a_users_labels(cli, fleet):
    cli("classify", fleet / "a.csv", "-o", "out.csv")
    edited = pl.read_csv("out.csv").with_columns(truth=pl.lit("saccade"))
    edited.rename(str.title).write_csv(fleet / "edited.csv", separator=";", decimal_comma=True)
    assert fleet / "edited.csv" in find_logs([fleet])
    assert mercygen.read_log(fleet / "edited.csv").label is None
    assert set(mercygen.read_log(fleet / "edited.csv", label="truth").label) == {2}


def test_the_labels_in_a_released_record_are_not_the_truth(shared):
    record = shared / "released/0.1.0/record.csv"
    assert mercygen.read_log(record).label is None
    with pytest.raises(mercygen.InputError, match="mercygen's own answer"):
        mercygen.read_log(record, label="out.label")


@pytest.mark.parametrize("kind", ["parquet", "mf4"])
@pytest.mark.parametrize("logs", [["a.csv"], ["a.csv", "car 2/j.txt"]])
def test_results_say_how_they_were_made(cli, fleet, kind, logs):
    asammdf = pytest.importorskip("asammdf")
    opening, closing = "[]" if sys.platform == "win32" else "<>"  # which no file's name may have there
    paths = [(fleet / log).rename(f"{opening}{i}{closing} & ü.txt") for i, log in enumerate(logs)]
    reports = ("--json", "out.json", "--events", f"events.{kind}", "--set", "window=7.5")
    assert cli("classify", *paths, "-o", f"out.{kind}", *reports).status == 0
    made = json.loads(Path("out.json").read_text(encoding="utf-8"))["provenance"]
    assert made["logs"] == {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
    assert made["settings"]["parameters"]["window"] == 7.5 and made["model_hash"]
    for name in (f"out.{kind}", f"events.{kind}"):
        if kind == "parquet":
            assert json.loads(pl.read_parquet_metadata(name)["mercygen"]) == made
        else:
            with asammdf.MDF(name) as mdf:
                assert json.loads(mdf.header.description)["mercygen"] == made


def test_a_failed_run_leaves_no_passing_report(cli, fleet):
    command = ("classify", fleet / "a.csv", "-o", "out.csv", "--json", "out.json", "--html", "out.html")
    assert cli(*command).status == 0
    assert hashlib.sha256(plain().encode()).hexdigest() in Path("out.html").read_text(encoding="utf-8")
    (fleet / "a.csv").write_text("t,a,b\n1,2,3\n")
    for more, cause in [((), "could not be read"), (("--set", "nonsense=1"), "Unknown parameter")]:
        assert cli(*command, *more).status == 2
        result = json.loads(Path("out.json").read_text())
        assert not result["passed"] and cause in result["error"]
        assert cause in Path("out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["csv", "parquet", "mf4"])
@pytest.mark.parametrize("joined", [False, True])
def test_a_full_disk_is_one_clear_error(tmp_path, kind, joined):
    resource = pytest.importorskip("resource")
    pytest.importorskip("asammdf")
    table = pl.DataFrame({"t": np.random.default_rng(0).random(9999), "x": 1.0, "recording": "a"})
    path, part = tmp_path / f"out.{kind}", tmp_path / "0.arrow"
    write_table(table, part)
    path.write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(mercygen.InputError, match=rf"Cannot write .*out\.{kind}: .*too large"):
            join_parts([part], path) if joined else write_table(table, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "earlier" and files_in(tmp_path) == ["0.arrow", path.name]
