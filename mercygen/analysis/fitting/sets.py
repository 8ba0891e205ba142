"""The labelled sets that the defaults are fitted on."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mercygen.analysis.scoring import Labelled, best_fixed_threshold, load_labelled
from mercygen.errors import InputError
from mercygen.project.settings import Settings
from mercygen.simulate import simulate_drive

# For each folder: the rate that it is scored at, and its weight in the fit. Driving is what mercy is for.
SETS = {
    "driving": (25.0, 1.4),
    "ibdt": (30.0, 0.9),
    "giw": (25.0, 1.0),
    "lund": (25.0, 1.0),
    "hmr": (25.0, 0.8),
    "irf": (25.0, 1.0),
}
# The same eyes at other rates: the folder, the set whose people they are, and the rate.
OTHER_RATES = (
    ("ibdt", "ibdt", 25.0),
    ("driving", "driving", 60.0),
    ("lund_native", "lund", 30.0),
    ("lund_native", "lund", 50.0),
    ("lund_native", "lund", 60.0),
)
OTHER_RATE_SHARE = 0.12  # of the set's weight
SIMULATED_WEIGHT = 0.04

_PERSON = re.compile(r"\D*\d+")  # a file's name up to the end of its first number


@dataclass(frozen=True)
class GazeSet:
    name: str
    source: str  # sets with one source hold the same eyes, so they are left out together
    rate: float
    weight: float
    people: list[str]  # for each recording
    recordings: list[Labelled]

    @cached_property
    def fixed(self) -> tuple[float, float]:
        """The F1 of the best fixed threshold, and that threshold."""
        return best_fixed_threshold(self.recordings)


def load_set(folder: Path, rate: float, weight: float = 1.0) -> GazeSet:
    files = _recordings(folder)
    parts = [(_person(file), part) for file in files for part in load_labelled([file], Settings(rate=rate))]
    return GazeSet(
        folder.name, folder.name, rate, weight, [person for person, _ in parts], [part for _, part in parts]
    )


def files_of(gaze: Path) -> list[Path]:
    """All that a refit reads."""
    folders = dict.fromkeys([*SETS, *(folder for folder, _, _ in OTHER_RATES)])
    return [file for folder in folders for file in _recordings(gaze / folder)]


def real_sets(gaze: Path) -> list[GazeSet]:
    return [load_set(gaze / name, rate, weight) for name, (rate, weight) in SETS.items()]


def at_other_rates(gaze: Path) -> list[GazeSet]:
    return [
        replace(
            load_set(gaze / folder, rate, OTHER_RATE_SHARE * SETS[source][1]),
            name=f"{folder}, {rate:g} Hz",
            source=source,
        )
        for folder, source, rate in OTHER_RATES
    ]


def simulated_set(rate: float, seed: int) -> GazeSet:
    """A tracker with white noise and nothing else wrong, which no real set is."""
    drives = [simulate_drive(120, rate, seed + number) for number in range(4)]
    recordings: list[Labelled] = [(drive.x, drive.y, drive.label) for drive in drives]
    return GazeSet(f"simulated, {rate:g} Hz", "simulated", rate, SIMULATED_WEIGHT, list("abcd"), recordings)


def _person(file: Path) -> str:
    return found.group() if (found := _PERSON.match(file.stem)) else file.stem


def _recordings(folder: Path) -> list[Path]:
    if not (files := sorted(folder.glob("*.csv"))):
        raise InputError(f"There are no recordings in {folder}. docs/mercy.md lists the sets to fit on.")
    return files
