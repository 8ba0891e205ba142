"""The function behind `mercygen refit`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np
from numpy.random import Generator

from mercygen.analysis.fitting import probe
from mercygen.analysis.fitting.network import IN_USE, STEPS, Examples, Network, Values, train
from mercygen.analysis.fitting.sets import GazeSet, at_other_rates, real_sets, simulated_set
from mercygen.analysis.fitting.trackers import other_trackers
from mercygen.analysis.scoring import Score, compare, score_fixed
from mercygen.classifier import Classifier
from mercygen.errors import ToolError, install_hint
from mercygen.logs.trace import Labels
from mercygen.models.labels import FIXATION, NO_DECISION, SACCADE
from mercygen.models.mercy_network import Cues, fast_share
from mercygen.project.settings import Settings

FOLDS = 5
EXAMPLES = 400_000
# These cues tell the sets apart. Blurred by this share of their spread, they carry over to other trackers.
TRACKER_CUES, BLUR = ("settled", "high", "saccades", "persistence", "repeats", "dropouts"), 0.2
_SIMULATED_SEED = 1000  # far from the drives of the demo and the tests


@dataclass(frozen=True)
class CueRecord:
    """What `mercy` made of one recording. None of it depends on the weights."""

    gaze: GazeSet
    fold: int
    cues: Values
    ratio: Values  # speed / boundary, which is 0 for a repeat or with no decision
    truth: Labels

    def score(self, network: Network) -> Score:
        return compare(self.truth, np.where(self.ratio >= network.factor(self.cues), SACCADE, FIXATION))


@dataclass(frozen=True)
class SetScores:
    best_fixed: Score
    fitted: Score
    people_left_out: Score
    set_left_out: Score

    def as_dict(self) -> dict[str, dict[str, float]]:
        return {
            name: {"f1": each.f1, "event_f1": each.event_f1, **asdict(each)}
            for name, each in vars(self).items()
        }


@dataclass(frozen=True)
class Refit:
    network: Network
    scores: dict[str, SetScores]


def refit(
    gaze: Path, seed: int = 0, progress: Callable[[str, float, float], None] = lambda doing, done, total: None
) -> Refit:
    """Fit on all the sets in `gaze`. Then fit without each fifth of the people, and without each set."""
    try:
        from threadpoolctl import threadpool_limits
    except ImportError:
        raise ToolError(f"A refit needs threadpoolctl. {install_hint('fit')}") from None
    with threadpool_limits(1):  # more threads would sum in another order, and so give other weights
        return _refit(gaze, seed, progress)


def _refit(gaze: Path, seed: int, progress: Callable[[str, float, float], None]) -> Refit:
    real = real_sets(gaze)
    scored = [*real, *at_other_rates(gaze)]
    random = np.random.default_rng(seed)
    made = [each for source in scored for each in other_trackers(source, random)]
    made += [simulated_set(rate, _SIMULATED_SEED) for rate in (25.0, 60.0)]
    observed = list(observe([*scored, *made]))

    without: list[int | str | None] = [None, *range(FOLDS), *(each.source for each in real)]
    networks: dict[int | str | None, Network] = {}
    for left_out in without:
        progress("Fitting", len(networks), len(without))
        kept = [each for each in observed if left_out not in (each.fold, each.gaze.source)]
        networks[left_out] = fit(kept, np.random.default_rng([seed, len(networks)]))

    def scores(gaze: GazeSet) -> SetScores:
        own = [each for each in observed if each.gaze is gaze]
        return SetScores(
            score_fixed(gaze.recordings, gaze.fixed[1]),
            sum((each.score(networks[None]) for each in own), Score()),
            sum((each.score(networks[each.fold]) for each in own), Score()),
            sum((each.score(networks[gaze.source]) for each in own), Score()),
        )

    return Refit(networks[None], {each.name: scores(each) for each in scored})


def observe(sets: Sequence[GazeSet]) -> Iterator[CueRecord]:
    """Run the real model. A person has one fold, in every set that was made from their recordings."""
    people = sorted({(gaze.source, person) for gaze in sets for person in gaze.people})
    folds = {person: number % FOLDS for number, person in enumerate(people)}
    for gaze in sets:
        model = Classifier(Settings(model=probe.__file__, rate=gaze.rate))
        for person, (x, y, truth) in zip(gaze.people, gaze.recordings, strict=True):
            found = model.classify(x, y)
            cues = np.column_stack(
                [
                    np.full(len(x), fast_share(gaze.rate), np.float32),
                    *(found.columns[f"cues.{cue.name}"] for cue in fields(Cues)),
                ]
            )
            boundary = found.threshold / IN_USE.factor(cues)
            yield CueRecord(
                gaze, folds[gaze.source, person], cues, found.columns["gaze.speed"] / boundary, truth
            )


def fit(observed: Sequence[CueRecord], random: Generator, steps: int = STEPS) -> Network:
    by_set: dict[str, list[CueRecord]] = {}
    for each in observed:
        by_set.setdefault(each.gaze.name, []).append(each)
    total = sum(own[0].gaze.weight for own in by_set.values())

    parts = []
    for number, own in enumerate(by_set.values()):
        cues, ratio, truth = (
            np.concatenate(column) for column in zip(*((o.cues, o.ratio, o.truth) for o in own), strict=True)
        )
        moves = np.flatnonzero((ratio > 0) & (truth != NO_DECISION))
        drawn = np.resize(random.permutation(moves), round(EXAMPLES * own[0].gaze.weight / total))
        saccade = (truth[drawn] == SACCADE).astype(np.float32)
        parts.append(
            (cues[drawn], np.log(ratio[drawn], dtype=np.float32), saccade, np.full(len(drawn), number))
        )
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    blur = [0.0, *(BLUR if cue.name in TRACKER_CUES else 0.0 for cue in fields(Cues))] * columns[0].std(
        axis=0
    )
    columns[0] += blur * random.standard_normal(columns[0].shape, np.float32)
    order = random.permutation(len(columns[0]))
    return train(Examples(*(column[order] for column in columns)), random, steps)
