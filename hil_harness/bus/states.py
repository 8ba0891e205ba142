"""The states that a running unit may have had at a log's first step."""

from itertools import product

import numpy as np

from mercygen.backends.base import Array, Records
from mercygen.hil_harness.bus.expectation import Predictor
from mercygen.hil_harness.bus.schedule import Plan
from mercygen.language.tree import Unit
from mercygen.logs.trace import Reals

_HISTORY = 30.0  # seconds
_SCALES, _PACES = (1.0, 0.1, 0.3, 0.6, 0.85, 1.2, 1.7, 3.0, 10.0), (1.0, 0.7, 1.0, 4.0)
_LEAD_IN = 4  # steps
# A fit takes in more and more steps, and forgives less and less of a value.
_STAGES = ((60, 0.03), (150, 0.03), (400, 0.02), (None, 0.01), (None, 0.005))
_NUDGE, _STEEPEST, _PULL = 1e-3, 5.0, 0.003
_MOST_FITTED = 64  # fields


def after_pasts(predictor: Predictor, unit: Unit, plan: Plan) -> list[Records]:
    """Each past is a part of the log, quicker or slower, with its reals made larger or smaller.

    Half of them end with the log's first steps backwards, and so run into it with no jump.
    """
    random, steps, states = np.random.default_rng(0), np.arange(round(_HISTORY * unit.rate)), []
    for number, (scale, pace) in enumerate(product(_SCALES, _PACES)):
        rows = (random.integers(len(plan.t)) + (steps * pace).astype(np.intp)) % len(plan.t)
        lead_in = np.arange(0 if number % 2 else _LEAD_IN, 0, -1)
        past = {
            name: np.append(_scaled(values[rows], scale), values[lead_in])
            for name, values in plan.inputs.items()
        }
        states.append(predictor.state_after(past))
    return states


def _scaled(values: Array, scale: float) -> Array:
    return values * values.dtype.type(scale) if values.dtype.kind == "f" else values


class StateFit:
    """Moves the reals of a state until the model's real outputs are the unit's."""

    def __init__(self, predictor: Predictor, unit: Unit, plan: Plan, pasts: list[Records]) -> None:
        self._predictor, self._plan = predictor, plan
        self._fields = [each for each in unit.state.fields if each.type.is_real and not each.length][
            :_MOST_FITTED
        ]
        values = np.array([self._reals(state) for state in pasts]).reshape(len(pasts), -1)
        self._is_size, self._spread = (values > 0).all(axis=0), values.std(axis=0)
        ranges = np.array([each.range or (-np.inf, np.inf) for each in self._fields], np.float64)
        self._ranges = ranges.reshape(-1, 2).T

    def misses(self, state: Records, said: Reals) -> Reals:
        """For each step and real output, as a share of the value. `said` is NaN where it is unknown."""
        value = self._predictor.run(self._plan.first(len(said)), state)
        with np.errstate(all="ignore"):
            misses = (value - said) / self._predictor.size_of(said)
        return np.nan_to_num(misses[:, self._predictor.is_real]).clip(-1e3, 1e3)

    def fitted(self, state: Records, said: Reals, is_near: bool = False) -> Records:
        from scipy.optimize import least_squares

        moves = np.zeros(len(self._fields))
        if not (len(moves) and self._predictor.is_real.any()):
            return state

        def residuals(moves: Reals, steps: int | None) -> Reals:
            return np.append(self.misses(self.moved(state, moves), said[:steps]), _PULL * moves)

        def slopes(moves: Reals, steps: int | None) -> Reals:
            """A nudge that tips a decision shows as a cliff, which must not steer the fit."""
            nudged = np.array([residuals(moves + nudge, steps) for nudge in _NUDGE * np.eye(len(moves))])
            return np.clip((nudged - residuals(moves, steps)).T / _NUDGE, -_STEEPEST, _STEEPEST)

        for steps, scale in _STAGES[-1:] if is_near else _STAGES[:-1]:
            moves = least_squares(
                residuals, moves, slopes, loss="cauchy", f_scale=scale, max_nfev=10, args=(steps,)
            ).x
        return self.moved(state, moves)

    def shaken(self, state: Records, size: float, random: np.random.Generator) -> Records:
        return self.moved(state, random.normal(0, size, len(self._fields)))

    def moved(self, state: Records, moves: Reals) -> Records:
        """A size moves by a factor, and any other real by its spread."""
        reals = self._reals(state)
        shifted = reals + moves * (self._spread + 0.3 * np.abs(reals) + 1e-3)
        values = np.where(self._is_size, reals * np.exp(moves.clip(-20, 20)), shifted).clip(*self._ranges)
        return self._with(state, values)

    def with_rest_of(self, state: Records, other: Records) -> Records:
        """The fitted reals of `state`, and the counters, flags and arrays of `other`."""
        return self._with(other, self._reals(state))

    def _reals(self, state: Records) -> Reals:
        return np.array([state[each.name][0] for each in self._fields], np.float64)

    def _with(self, state: Records, reals: Reals) -> Records:
        state = state.copy()
        for each, value in zip(self._fields, reals, strict=True):
            state[each.name] = value
        return state
