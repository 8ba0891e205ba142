"""A unit that was already running: its state is unknown, so the model is run after many pasts.

A wrong unit must not pass for a running one. Most of this file tells the two apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mercygen.hil_harness.bus.expectation import Predictor
from mercygen.hil_harness.bus.schedule import TRIAL_STEPS, Guess, Schedule
from mercygen.hil_harness.bus.streams import Answers, Fit, resolution
from mercygen.logs.trace import Reals
from mercygen.wire.bus import BusLayout

_SHORTEST_LOG, _FIRST_SECONDS = 6.0, 2.0  # in those first seconds, even wide bounds may miss
_TELLING_STEPS, _OPENING_STEPS, _STRAY_FRAMES = 10, 25, 50
_UNFORESEEN = 2  # first steps, at which a real still shows the very last inputs of the past
_UNLIKE, _LEAST_GAIN = 0.2, 0.02  # one less a correlation
_FEW = 0.1  # of the steps


@dataclass(frozen=True)
class Running:
    fit: Fit
    guess: Guess
    first: int  # the step from which it was compared
    unsettled: list[str]  # the outputs that had not forgotten the past by the end


class PastSearch:
    def __init__(self, layout: BusLayout, schedule: Schedule, predictor: Predictor, answers: Answers) -> None:
        self._outputs, self._rate = layout.outputs, layout.model.unit.rate
        self._schedule, self._predictor, self._answers = schedule, predictor, answers
        self.is_too_short = False  # whether a longer log might have shown that it was running

    def explain(self, cold: Fit, cold_guess: Guess) -> Running | None:
        """None if the unit shows that it started cold, or if no past explains its answers better."""
        predictor, answers = self._predictor, self._answers
        if len(cold.bounds.value) < _SHORTEST_LOG * self._rate:
            self.is_too_short = cold.errors > _FEW * len(cold.bounds.value)
            return None
        runs = predictor.after_other_pasts(cold.bounds)
        if self._started_cold(cold, runs):
            return None
        guess = min(self._schedule.guesses_if_running(), key=self._misfit)
        exact = predictor.exact(guess)
        runs = runs if guess == cold_guess else predictor.after_other_pasts(exact)
        firsts, bounds = predictor.settled(exact, runs), predictor.widened(exact, runs)
        unsettled = [
            each.field.name for each, first in zip(self._outputs, firsts, strict=True) if first is None
        ]
        first = round(_FIRST_SECONDS * self._rate) if unsettled else max(filter(None, firsts))
        if unsettled and not self._resembles(guess, [exact.value, *runs]):
            self.is_too_short = True
            return None
        found = answers.fit_however_late(bounds.from_step(first))
        if found.errors:
            bounds = predictor.widened(predictor.with_doubt(guess, exact), runs)
            found = answers.fit_however_late(bounds.from_step(first))
        if found.errors >= cold.errors or _strays(answers.fit(bounds), first):
            return None
        return Running(found, guess, first, unsettled)

    def _misfit(self, guess: Guess) -> float:
        fit, total = self._answers.fit(self._predictor.roughly(guess, TRIAL_STEPS)), 0.0
        for column, said, own in fit.said():
            steps = np.flatnonzero(own)[_UNFORESEEN:]
            total += _unlikeness(said[steps], fit.bounds.value[None, steps, column])[0]
        return total

    def _started_cold(self, cold: Fit, runs: Sequence[Reals]) -> bool:
        """Whether an output is the cold model's where a past would show, or no past does better than none."""
        values, misses = np.array([cold.bounds.value, *runs]), np.zeros(1 + len(runs), np.intp)
        for column, said, own in cold.said():
            models, margin = values[:, own, column], resolution(self._outputs[column])
            wrong = np.abs(models - said[own]) > margin
            telling = (np.abs(models[1:] - models[0]) > 2 * margin).mean(axis=0) > 0.7
            if telling.sum() >= _TELLING_STEPS and wrong[0, telling][:_TELLING_STEPS].sum() <= 1:
                return True
            misses += wrong.sum(axis=1)
        return bool(misses[0] < _FEW * values.shape[1] and misses[0] <= misses[1:].min())

    def _resembles(self, guess: Guess, runs: Sequence[Reals]) -> bool:
        """Whether it begins more like the model after some past than like the cold one, and moves with it.

        The cold run is the first. Only the shape counts, so that a wrong scale or offset
        does not pass for a past.
        """
        distances, values = np.zeros(len(runs)), np.array(runs)
        for column, held, own in self._answers.fit(self._predictor.roughly(guess, TRIAL_STEPS)).said():
            is_real = self._outputs[column].field.type.is_real
            steps = np.flatnonzero(own)[_UNFORESEEN if is_real else 0 :]
            said, models = held[steps], values[:, steps, column]
            if is_real and _unlikeness(said, models).min() > _UNLIKE:
                return False
            distances += _unlikeness(said[:_OPENING_STEPS], models[:, :_OPENING_STEPS])
        return bool(2 * distances[1:].min() + _LEAST_GAIN < distances[0])


def _strays(fit: Fit, first: int) -> bool:
    """Before it is compared, a running unit is still mostly among the model's runs."""
    for _, alignment in fit.pairs:
        so_far = np.cumsum(alignment.wrong[alignment.shown < first], axis=0)
        if np.any(so_far[_STRAY_FRAMES:] - so_far[:-_STRAY_FRAMES] > _STRAY_FRAMES / 2):
            return True
    return False


def _unlikeness(said: Reals, models: Reals) -> Reals:
    """For each run, 0 if the output rises and falls with it or both stand still, and 1 if unrelated."""
    if len(said) < _TELLING_STEPS:
        return np.ones(len(models))
    with np.errstate(all="ignore"):
        unlike = 1 - np.nan_to_num(np.corrcoef(said, models)[0, 1:])
        return np.where((np.ptp(said) == 0) & (np.ptp(models, axis=1) < 1), 0.0, unlike)
