"""The camera stage on imperfect clocks: the unit against `classify`, accuracy, delay and the desk's speed."""

import itertools
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import mercygen
from mercygen.analysis.scoring import Score, compare
from mercygen.logs import Trace, read_log, resample
from mercygen.logs.resampling import label_steps, run_stage
from mercygen.logs.trace import Labels
from mercygen.models.labels import NO_DECISION, STATUS_LOST
from mercygen.project.settings import Settings

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

from cameras import Unit, arrive, film, log_of  # type: ignore[import-not-found]  # noqa: E402

SHARED = ROOT.parent / "shared"
RATES = (20, 25, 30, 50, 60, 120)
DRIFTS = (-200, 0, 200)
JITTERS = ("perfect", "half a period", "half a period each way")
PHASES = np.linspace(0, 0.04, 8, endpoint=False)


def truth(native: Trace, steps: int, ppm: float) -> Labels:
    """The native labels on the steps of a camera with this drift."""
    assert native.label is not None and native.oscillation is not None
    grid = np.arange(steps) / 25
    return label_steps(
        native.t / (1 + ppm * 1e-6), native.label, native.oscillation, grid, 1 / native.rate, 25
    )


def sweep(unit: Unit, natives: list[Trace]) -> None:
    print("Camera  Runs  Differing  No decision  F1, perfect  F1, worst  Added delay  Lost after")
    for rate in RATES:
        runs = differing = 0
        scores, undecided, delay, lost_after = [], [], 0.0, 0.0
        for seed, (link, ppm) in enumerate([("perfect", 0), *itertools.product(JITTERS, DRIFTS)]):
            score, labels = Score(), []
            for native in natives:
                taken, x, y = film(native, rate, ppm)
                t = arrive(link, taken, rate, seed)
                (steps,) = resample(log_of(t, x, y), 25)
                desk = mercygen.classify(steps.x, steps.y)
                count = len(desk.label)
                score += compare(truth(native, count, ppm), desk.label)
                labels.append(desk.label)
                source = run_stage(t, x, y, Settings(), rate).source
                for phase in PHASES:
                    got = unit.run(t, x, y, rate, phase, timer=2**32 - 10**7)
                    same = np.array_equal(got.label[:count], desk.label)
                    runs += 1
                    differing += not (same and got.threshold[:count].tobytes() == desk.threshold.tobytes())
                    # From when the eye was there, less the own delay of the frame that completed the step.
                    seen = np.arange(count) / 25 * (1 + ppm * 1e-6)
                    added = got.t[:count] - seen - (t - taken)[source]
                    whole = ~np.isnan(x[source]) & ~np.isnan(x[source - 1])
                    delay = max(delay, added[whole].max())
                    first_lost = count + np.argmax(got.status[count:] == STATUS_LOST)
                    lost_after = max(lost_after, got.t[first_lost] - t[-1])
            scores.append(score.f1)
            undecided.append(np.mean(np.concatenate(labels) == NO_DECISION))
        print(
            f"{rate:3} Hz {runs:5} {differing:10} {max(undecided):12.2%} {scores[0]:12.3f}"
            f" {min(scores):10.3f} {delay * 1e3:9.1f} ms {lost_after * 1e3:8.0f} ms"
        )


def other_links(natives: list[Trace]) -> None:
    links = ("perfect", "long tail", "gateway", "bursts", "stalls")
    print("\nNo decision " + "".join(f"{link:>11}" for link in links))
    for rate in RATES:
        shares = []
        for link in links:
            labels = []
            for seed, native in enumerate(natives):
                taken, x, y = film(native, rate, 200)
                (steps,) = resample(log_of(arrive(link, taken, rate, seed), x, y), 25)
                labels.append(mercygen.classify(steps.x, steps.y).label)
            shares.append(np.mean(np.concatenate(labels) == NO_DECISION))
        print(f"{rate:3} Hz      " + "".join(f"{share:11.2%}" for share in shares))


def speed() -> None:
    print("\nResampling five minutes")
    for rate in (25, 60, 500, 2000):
        t = arrive("half a period", np.arange(300 * rate) / rate, rate)
        trace, times = log_of(t, np.sin(t)), []
        for _ in range(9):
            start = time.process_time()
            resample(trace, 25)
            times.append(time.process_time() - start)
        print(f"{rate:5} Hz {min(times) * 1e3:6.1f} ms")


if __name__ == "__main__":
    recordings = [read_log(path) for path in sorted((SHARED / "gaze/lund_native").glob("*.csv"))]
    with TemporaryDirectory() as folder:
        sweep(Unit(Path(folder)), recordings)
    other_links(recordings)
    speed()
