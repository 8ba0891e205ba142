"""A camera on the bus: what it sends for a log, and the steps that a unit makes of that."""

from fractions import Fraction
from typing import NamedTuple

import msgspec
import numpy as np

from mercygen.backends.base import Array
from mercygen.errors import InputError
from mercygen.language.gaze import VALID, X, Y
from mercygen.logs.resampling import camera_rate, run_stage
from mercygen.logs.timeline import period
from mercygen.logs.trace import Reals, Recording, Signal, Trace
from mercygen.models.camera import DRIFT
from mercygen.project.settings import Settings
from mercygen.wire.bus_gaze import CONFIDENCE, Camera, Z
from mercygen.wire.bus_messages import Traffic

_MOST_PHASES = 24  # those of 120 Hz at 25 steps a second


class GazeSteps(NamedTuple):
    t: Reals
    ready: Reals  # when the newest frame that it needs had come
    released: Reals  # when the stage gives it at the latest, but for a wait of one frame at a late one
    inputs: dict[str, Array]


class OtherRate(NamedTuple):
    """Frames a second, of a camera that does not have the rate at which the unit counts."""

    sent: float
    counted: float


def signals(camera: Camera, trace: Trace, recording: str) -> dict[str, Signal]:
    rows = trace.recordings[recording]
    t, x, y = trace.t[rows], trace.x[rows], trace.y[rows]
    seen = ~np.isnan(x)
    values = {X: x, Y: y, VALID: seen.astype(np.float64)}
    if Z in camera.parts:
        yaw, pitch = (x, y) if trace.radians else (np.radians(x), np.radians(y))
        unit = np.c_[np.sin(yaw) * np.cos(pitch), np.sin(pitch), np.cos(yaw) * np.cos(pitch)]
        direction = (
            unit if trace.direction is None else np.where(seen[:, None], trace.direction[rows], np.nan)
        )
        values |= dict(zip((X, Y, Z), direction.T, strict=True))
    if part := camera.parts.get(CONFIDENCE):
        meaning, ends = part.signal.meaning, np.array([part.available[0].low, part.available[-1].high])
        least, most = sorted((ends * meaning.scale + meaning.offset) * part.factor)
        enough = max(1.0, 2 * float(camera.stage.parameters["min_confidence"]))
        values[CONFIDENCE] = np.where(seen, min(most, enough), max(least, 0.0))
    return {name: Signal(t, values[name]) for name in camera.parts}


def as_trace(recording: Recording, rate: float) -> Trace:
    """Its steps stand for the camera's frames."""
    name, t = recording.name, recording.t
    others = {key: Signal(t, values.astype(np.float64)) for key, values in recording.signals.items()}
    return Trace(
        name, t, recording.x, recording.y, rate, recordings={name: slice(None)}, signals={name: others}
    )


def can_say_lost(camera: Camera) -> bool:
    return bool({VALID, CONFIDENCE} & camera.parts.keys()) or any(
        each.no_value is not None for each in camera.coordinates
    )


class CameraStream:
    """The samples that a unit received."""

    def __init__(self, camera: Camera, traffic: Traffic, settings: Settings) -> None:
        self._camera, self._samples = camera, camera.samples(traffic)
        self._settings = msgspec.structs.replace(settings, camera=camera.stage.plain_parameters)
        self._seen = self._samples.confidence >= camera.stage.parameters["min_confidence"]
        if self._seen.sum() < 2:
            raise InputError(
                f"{camera.closing.message.name} has no valid gaze in {len(self._seen):,} samples. "
                "Check [bus.inputs], and min_confidence in [camera]."
            )
        measured = float(np.clip(1 / period(np.diff(self._samples.t)), 1, 20_000))
        # A stated rate within a tenth would be taken at its word, and hide a camera that leaves it.
        self.own_rate = camera_rate(measured, len(self._seen), msgspec.structs.replace(settings, camera={}))
        if self.keeps_to(camera.rate):
            self.own_rate = camera.rate

    @property
    def rates(self) -> list[float]:
        """The exported C's first. With none configured, another unit may count at the camera's own."""
        return list(
            dict.fromkeys([self._camera.rate, *([self.own_rate] if self._camera.has_default_rate else [])])
        )

    def keeps_to(self, rate: float) -> bool:
        """As far as the stage can follow, and as so many stamps can tell."""
        return abs(self.own_rate / rate - 1) <= float(DRIFT) + 2 / len(self)

    def other_rate(self, counted: float) -> OtherRate | None:
        if self.keeps_to(counted) or self._camera.stage.parameters["exact_stamps"]:
            return None
        return OtherRate(self.own_rate, counted)

    def phases(self, rate: float) -> range:
        """A unit that was running has its next step at one of this many frames."""
        return range(
            min(
                Fraction(rate / self._settings.rate).limit_denominator(_MOST_PHASES).numerator,
                _MOST_PHASES,
                len(self._seen) - 1,
            )
        )

    def steps(self, rate: float, skipped: int, noise: Reals | float = 0.0) -> GazeSteps:
        """With each stamp off by its `noise`, and without the first `skipped` samples."""
        samples, parameters = self._samples, self._camera.stage.parameters
        t, stamps = samples.t[skipped:], np.maximum.accumulate(samples.t + noise)[skipped:]
        x, y, z = (np.where(self._seen, each, np.nan)[skipped:].astype(np.float64) for each in samples[1:4])
        steps = run_stage(stamps, x, y, self._settings, rate, z if Z in self._camera.parts else None)

        step, came, valid = 1 / self._settings.rate, t[steps.source], ~np.isnan(steps.x)
        silence = max(float(parameters["silence"]), float(parameters["bridge"]), 1.5 / rate)
        before_silence = np.diff(t, append=t[-1])[steps.source] > silence
        in_silence = before_silence & ~valid
        ready = np.where(
            valid, came, np.where(in_silence, steps.t - step, np.minimum(came, steps.t - step / 2))
        )
        after_hole = np.diff(t, prepend=t[0])[steps.source] > 1.5 / self.own_rate
        released = np.where(
            in_silence, np.maximum(came + silence, steps.t + step), came + after_hole / self.own_rate
        )
        real = self._camera.stage.unit.real.dtype
        inputs = {
            X: np.nan_to_num(steps.x).astype(real),
            Y: np.nan_to_num(steps.y).astype(real),
            VALID: valid,
        }
        return GazeSteps(steps.t, np.maximum.accumulate(ready), np.maximum.accumulate(released), inputs)

    def __len__(self) -> int:
        return len(self._seen)
