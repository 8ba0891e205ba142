"""A unit that was already running. It is right if, from some state, the model gives its answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mercygen.backends.base import Records
from mercygen.hil_harness.bus.expectation import Bounds, Predictor
from mercygen.hil_harness.bus.schedule import TRIAL_STEPS, Guess, Plan, Schedule
from mercygen.hil_harness.bus.states import StateFit, after_pasts
from mercygen.hil_harness.bus.streams import Answers, Fit, resolution
from mercygen.logs.trace import Reals
from mercygen.wire.bus import BusLayout

_FIRST_SECONDS = 2.0  # which show more of the past than a fit can find
_AGREEMENT = 5.0  # seconds in which the possible states must give the same outputs
_CLOSE = 0.02  # of a real's value, or else its signal's resolution
_SLACK = 0.01  # of a real's value, for what a fit leaves over
_ROUGH, _FINE = 0.4, 0.05  # of a real's value, to match frames with steps before and after a fit
_OPENING_STEPS, _STRAY_FRAMES = 25, 50
_ALIKE = 0.01  # one less a correlation
_FEW = 0.1  # of the steps
_ATTEMPTS, _GOOD = 4, 0.005  # pasts that a fit starts from, and the share of steps that a good one misses
_SHAKES = (0.002, 0.005, 0.01, 0.02) * 12


@dataclass(frozen=True)
class Running:
    fit: Fit
    guess: Guess
    first: int  # the step from which it was compared


class PastSearch:
    def __init__(self, layout: BusLayout, schedule: Schedule, predictor: Predictor, answers: Answers) -> None:
        self._outputs, self._unit = layout.outputs, layout.model.unit
        self._schedule, self._predictor, self._answers = schedule, predictor, answers
        self._resolutions = np.array([resolution(each) for each in layout.outputs])
        self.may_have_run = False  # whether a restart or a longer log might change the verdict

    def explain(self, cold: Fit) -> Running | None:
        """None if the unit shows that it started cold, or if no state explains its answers better."""
        predictor, answers, rate = self._predictor, self._answers, self._unit.rate
        if self._begins_cold(cold):
            return None
        self.may_have_run = True
        if len(cold.bounds.value) < (_FIRST_SECONDS + _AGREEMENT) * rate:
            return None
        pasts = after_pasts(predictor, self._unit, cold.bounds.plan)
        guess = min(self._schedule.guesses_if_running(), key=lambda each: self._misfit(each, pasts[0]))
        plan = self._schedule.plan(guess)
        states = self._possible_states(plan.first(TRIAL_STEPS), pasts)
        runs = [predictor.run(plan, state) for state in states]
        if (first := self._settled(runs)) is None or self._is_no_better(cold, runs):
            return None
        first = max(first, round(_FIRST_SECONDS * rate))
        slack = predictor.size_of(runs[0]) * _SLACK * predictor.is_real
        bounds = Bounds(plan, runs[0], np.fmin.reduce(runs) - slack, np.fmax.reduce(runs) + slack)
        found = answers.fit_however_late(bounds.from_step(first))
        if found.errors:
            bounds = predictor.with_doubt(guess, bounds, states[0])
            found = answers.fit_however_late(bounds.from_step(first))
        if found.errors >= cold.errors or _strays(answers.fit(bounds), first):
            return None
        self.may_have_run = bool(found.errors)
        return Running(found, guess, first)

    def _begins_cold(self, cold: Fit) -> bool:
        """Only the shape counts, so that a wrong scale or offset does not pass for a past."""
        said, value = _said(cold)[:_OPENING_STEPS], cold.bounds.value[:_OPENING_STEPS]
        varying = np.flatnonzero(self._predictor.is_real & (np.ptp(value, axis=0) > 4 * self._resolutions))
        return any(_unlikeness(said[:, column], value[:, column]) < _ALIKE for column in varying)

    def _is_no_better(self, cold: Fit, runs: Sequence[Reals]) -> bool:
        """A unit that misses the cold model at a few steps needs a state that misses at fewer."""
        if any(len(run) != len(cold.bounds.value) for run in runs):
            return False
        said = _said(cold)
        own, *others = (np.sum(np.abs(run - said) > self._resolutions) for run in (cold.bounds.value, *runs))
        return bool(own < _FEW * len(said) and own <= min(others))

    def _misfit(self, guess: Guess, state: Records) -> float:
        fit = self._aligned(self._schedule.plan(guess).first(TRIAL_STEPS), state, _ROUGH)
        return sum(map(_unlikeness, _said(fit).T, fit.bounds.value.T))

    def _aligned(self, plan: Plan, state: Records, room: float) -> Fit:
        value = self._predictor.run(plan, state)
        margin = self._predictor.size_of(value) * room * self._predictor.is_real
        return self._answers.fit(Bounds(plan, value, value - margin, value + margin))

    def _possible_states(self, plan: Plan, pasts: list[Records]) -> list[Records]:
        """The best fit, those near it that the signals cannot tell from it, and it with each other past."""
        if not self._predictor.is_real.any():
            return pasts
        search, said = (
            StateFit(self._predictor, self._unit, plan, pasts),
            _said(self._aligned(plan, pasts[0], _ROUGH)),
        )
        fits = []
        for past in sorted(pasts, key=lambda state: np.abs(search.misses(state, said)).mean())[:_ATTEMPTS]:
            state = search.fitted(past, said)
            own = _said(self._aligned(plan, state, _FINE))
            state = search.fitted(state, own, is_near=True)
            fits.append((self._share_missed(plan, state, own), state, own))
            if fits[-1][0] <= _GOOD:
                break
        share, best, said = min(fits, key=lambda each: each[0])
        random = np.random.default_rng(0)
        near = (search.shaken(best, size, random) for size in _SHAKES)
        close = [state for state in near if self._share_missed(plan, state, said) <= share + 4 * _GOOD]
        return [best, *close, *(search.with_rest_of(best, past) for past in pasts)]

    def _share_missed(self, plan: Plan, state: Records, said: Reals) -> float:
        return float((np.abs(self._predictor.run(plan, state) - said) > self._resolutions).any(axis=1).mean())

    def _settled(self, runs: Sequence[Reals]) -> int | None:
        """The first step from which, for some seconds, each output hardly depends on the state."""
        is_real, window = self._predictor.is_real, round(_AGREEMENT * self._unit.rate)
        closeness = np.maximum(self._predictor.size_of(runs[0]) * _CLOSE, 2 * self._resolutions) * is_real
        so_far = np.cumsum(np.ptp(runs, axis=0) > closeness, axis=0)
        calm = (so_far[window:] - so_far[:-window] <= window * np.where(is_real, _FEW, _CLOSE)).all(axis=1)
        return int(calm.argmax()) if calm.any() else None


def _said(fit: Fit) -> Reals:
    """By step and output, with NaN where no frame was that step's own."""
    said = np.full(fit.bounds.value.shape, np.nan)
    for column, held, is_own in fit.said():
        said[is_own, column] = held[is_own]
    return said


def _strays(fit: Fit, first: int) -> bool:
    """Before it is compared, a running unit is still mostly among the model's runs."""
    for _, alignment in fit.pairs:
        so_far = np.cumsum(alignment.wrong[alignment.shown < first], axis=0)
        if np.any(so_far[_STRAY_FRAMES:] - so_far[:-_STRAY_FRAMES] > _STRAY_FRAMES / 2):
            return True
    return False


def _unlikeness(said: Reals, value: Reals) -> float:
    """0 if the two rise and fall together, and 1 if they are unrelated or too little was said."""
    known = ~np.isnan(said)
    if 2 * known.sum() < min(len(said), _OPENING_STEPS) + 4:
        return 1.0
    with np.errstate(all="ignore"):
        return float(1 - np.nan_to_num(np.corrcoef(said[known], value[known])[0, 1]))
