"""`reproduce`, `study`, `calibrate` and `bmm`: times, accuracy and the study's false positives."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.stats import binomtest

from mercygen import Classifier, simulate_drive
from mercygen.analysis import study_table
from mercygen.analysis.calibration import calibrate
from mercygen.analysis.scoring import load_labelled, score
from mercygen.analysis.statistics import compare_groups
from mercygen.analysis.study import study
from mercygen.logs import Recording
from mercygen.project.settings import Settings
from mercygen.simulate import Drive

GAZE = Path(__file__).resolve().parents[2] / "shared" / "gaze"
SETS = ("lund", "lund_coarse", "hmr", "irf")
SUBJECTS, CONTROLS, MINUTES = 74, 11, 35  # the 2016 study
PLANTED = 1.3  # times the controls' eye movements
NULL_STUDIES = 150


def timed(*arguments: object) -> float:
    """Seconds for a command in a new process, once a first run has filled the cache."""
    for _ in range(2):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "mercygen", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL
        )
    return time.perf_counter() - start


def driver(seed: int, seconds: float, factor: float = 1.0) -> Drive:
    """Drivers differ in scale by about 20%, as they would by their distance from the camera."""
    scale = 10.0 * factor * np.random.default_rng([seed, 1]).lognormal(0.0, 0.2)
    return simulate_drive(seconds, seed=seed, scale=scale, task_seconds=min(seconds, 300.0))


def planted_study(folder: Path) -> None:
    rows = ["log,subject,group,task,start,end"]
    for number in range(SUBJECTS):
        group, factor = ("idle", 1.0) if number < CONTROLS else ("busy", PLANTED)
        drive = driver(number, 60 * MINUTES, factor)
        pl.DataFrame({"t": drive.t, "x": drive.x, "y": drive.y}).write_csv(
            folder / f"{number}.csv", float_precision=3
        )
        rows += [f"{number}.csv,{number},{group},{task},{start},{end}" for task, start, end in drive.tasks]
    (folder / "study.csv").write_text("\n".join(rows), encoding="utf-8")
    seconds = timed(
        "study",
        folder / "study.csv",
        "--algorithm=mercy",
        "--html",
        folder / "a.html",
        "--json",
        folder / "a.json",
    )
    (pair,) = json.loads((folder / "a.json").read_bytes())["comparisons"]
    print(f"study, {SUBJECTS} drives of {MINUTES} min, with HTML: {seconds:.1f} s")
    print(f"  planted factor of {PLANTED}: p = {pair['p']:.2g}, g = {-pair['hedges_g']:.2f}")


def false_positives() -> None:
    """Whole studies of equal groups, each on new drives of 30 s; then their subjects regrouped at random."""

    def load(entry: study_table.Drive) -> list[Recording]:
        drive = driver(int(entry.subject), 30.0)
        return [Recording(entry.subject, drive.t, drive.x, drive.y)]

    random, fresh, regrouped = np.random.default_rng(0), [], []
    for first in range(SUBJECTS, (NULL_STUDIES + 1) * SUBJECTS, SUBJECTS):
        entries = [study_table.Drive(Path(), str(first + n), "ab"[n < CONTROLS]) for n in range(SUBJECTS)]
        found = study(entries, Settings(algorithm="mercy"), load=load)
        fresh += found.comparisons
        for _ in range(20):
            values = random.permutation([subject.threshold for subject in found.subjects])
            regrouped += compare_groups({"a": values[:CONTROLS], "b": values[CONTROLS:]})
    for name, pairs in (("new drives", fresh), ("regrouped", regrouped)):
        hits = sum(pair.adjusted_p < 0.05 for pair in pairs)
        low, high = binomtest(hits, len(pairs)).proportion_ci()
        share = f"{hits / len(pairs):.1%} of {len(pairs):,} (95% interval {low:.1%} to {high:.1%})"
        print(f"  p < 0.05 between equal groups, {name}: {share}")


def accuracy() -> None:
    print(f"{'F1':<12} {'bmm, over 40 s':>15} {'calibrated':>11} {'over 10 seeds':>15}")
    for name in SETS:
        recordings = load_labelled(sorted((GAZE / name).iterdir()), Settings())
        long = [each for each in recordings if len(each[0]) > 40 * 25]
        bmm = score(long, Classifier(Settings(algorithm="bmm"))).f1
        fits = (calibrate([each[:2] for each in recordings], seed=seed) for seed in range(10))
        f1 = [score(recordings, Classifier(fit.applied_to(Settings()))).f1 for fit in fits]
        print(f"{name:<12} {bmm:15.3f} {f1[0]:11.3f} {min(f1):6.3f} to {max(f1):.3f}")


def main() -> None:
    sets = [GAZE / name for name in SETS if (GAZE / name).is_dir()]
    with TemporaryDirectory() as scratch:
        print(f"reproduce, with {len(sets)} labelled sets: {timed('reproduce', *sets, '-o', scratch):.1f} s")
        planted_study(Path(scratch))
    false_positives()
    if sets:
        accuracy()


if __name__ == "__main__":
    main()
