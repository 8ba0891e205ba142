"""Signals for a model that takes gaze: a driver's, and what trackers do to it."""

from collections.abc import Iterator

import numpy as np

from mercygen.backends.base import Array
from mercygen.language.gaze import LABEL, VALID, X, Y
from mercygen.language.loader import MODELS
from mercygen.language.model import Model
from mercygen.simulate import simulate_drive
from mercygen.verify.stimuli import gaze_camera
from mercygen.verify.stimuli.signals import STRETCH, Inputs, Signal, in_turn, resized


def signals(model: Model, others: Inputs, random: np.random.Generator) -> Iterator[Signal]:
    """None for a model without gaze. The first is the ordinary one. Its further inputs are `others`."""
    if model.program.main.path == MODELS / "camera.py":
        yield from gaze_camera.signals(model)
    elif {X, Y} <= others.keys():
        yield from _tracker_signals(model, others, random)


def _tracker_signals(model: Model, others: Inputs, random: np.random.Generator) -> Iterator[Signal]:
    rate = model.unit.rate
    drive = simulate_drive(STRETCH / rate, rate, seed=1, task_seconds=8.0)
    x, y = drive.x, drive.y

    def gaze(x: Array, y: Array, seen: Array | bool = True) -> Inputs:
        label = np.resize(drive.label, len(x))
        given = {X: x, Y: y, VALID: np.ones(len(x), bool) & seen, LABEL: np.where(seen, label, 0)}
        return resized(others, len(x)) | {name: given[name] for name in given.keys() & others.keys()}

    def tracked(x: Array, y: Array) -> Inputs:
        return gaze(x, y, np.isfinite(x))

    def still(position: float, seen: bool = True) -> Inputs:
        inputs = gaze(np.full(STRETCH, position), np.full(STRETCH, position), seen)
        return {**inputs, LABEL: np.full(STRETCH, seen, np.uint8)} if LABEL in inputs else inputs

    yield Signal("simulated drive", tracked(x, y))
    yield Signal("other units", in_turn(tracked(x * 1e-4, y * 1e-4), tracked(x * 1e4, y * 1e4)))
    yield Signal("coarse coordinates", tracked(np.round(x / 4), np.round(y / 4)))
    yield Signal("frozen tracker", in_turn(still(1.0), tracked(x, y), still(7.0), tracked(x[:200], y[:200])))
    # Each way of being lost alone, then a long loss.
    x, y, gaps = np.nan_to_num(x[:300]), np.nan_to_num(y[:300]), random.random((3, 300)) < 0.1
    flickering = gaze(np.where(gaps[0], np.nan, x), np.where(gaps[1], np.nan, y), ~gaps[2])
    yield Signal("lost samples", in_turn(flickering, still(0.0, seen=False), gaze(x[:100], y[:100])))
