"""The verdict on a capture: exact where it can be, and yielding only to what the bus cannot show."""

from dataclasses import dataclass

import numpy as np

from mercygen.hil_harness.bus.capture import Capture
from mercygen.hil_harness.bus.expectation import Predictor
from mercygen.hil_harness.bus.gaze import OtherRate
from mercygen.hil_harness.bus.running import PastSearch, Running
from mercygen.hil_harness.bus.schedule import TRIAL_STEPS, Guess, Schedule
from mercygen.hil_harness.bus.streams import Answers, Fit
from mercygen.project.settings import Settings
from mercygen.wire.bus import BusLayout

_MOST_BIAS = 0.02


@dataclass(frozen=True)
class Judgement:
    fit: Fit
    running: Running | None
    reference: str
    notes: list[str]
    other_rate: OtherRate | None = None


def judge(layout: BusLayout, capture: Capture, settings: Settings) -> Judgement:
    schedule, answers = Schedule(layout, capture, settings), Answers(layout, capture)
    predictor, running, notes = Predictor(layout, schedule), None, list[str]()
    guess, fit = _likeliest(schedule, predictor, answers)
    if fit.errors or not fit.bounds.plan.is_whole:
        fit = answers.fit_however_late(predictor.exact(guess))
    if not any(len(stream.t) for stream, _ in fit.pairs):
        return Judgement(fit, None, predictor.reference, notes)
    if fit.errors:
        wider = answers.fit_however_late(predictor.with_doubt(guess, fit.bounds))
        fit = fit if schedule.camera and _is_biased(wider, predictor) else wider
    if capture.may_be_running and any(len(each.wrong_steps) for _, each in fit.pairs):
        search = PastSearch(layout, schedule, predictor, answers)
        if running := search.explain(fit):
            fit, guess = running.fit, running.guess
        if search.may_have_run:
            notes.append("A unit that was already running can be misjudged. Restart it, and try again.")
    other_rate = schedule.camera.other_rate(guess.camera_rate) if schedule.camera else None
    return Judgement(fit, running, predictor.reference, notes, other_rate)


def _is_biased(fit: Fit, predictor: Predictor) -> bool:
    """Noise in the stamps scatters a real to both sides, so wide bounds must not excuse a wrong scale."""
    value = fit.bounds.value
    with np.errstate(all="ignore"):
        return any(
            abs(np.median((said - value[:, column])[own] / predictor.size_of(value)[own, column]))
            > _MOST_BIAS
            for column, said, own in fit.said()
            if predictor.is_real[column] and own.any() and fit.bounds.is_tight[:, column].mean() < 0.5
        )


def _likeliest(schedule: Schedule, predictor: Predictor, answers: Answers) -> tuple[Guess, Fit]:
    """With how the first steps fit it."""
    fits = {}
    for guess in schedule.guesses():
        fits[guess] = fit = answers.fit(predictor.exact(guess, TRIAL_STEPS))
        if not (fit.errors or fit.late):
            break
    return min(fits.items(), key=lambda each: (each[1].errors, each[1].late))
