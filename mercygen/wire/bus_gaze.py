"""The signals of a camera, which reach a model through the camera stage."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from mercygen.errors import InputError
from mercygen.language.gaze import VALID, X, Y
from mercygen.language.model import Model
from mercygen.language.tree import Field, Unit
from mercygen.models.camera import DRIFT
from mercygen.project.models import load_camera
from mercygen.project.settings import Settings
from mercygen.project.tables.bus import InputTable
from mercygen.wire.bus_fields import Array, BusInput
from mercygen.wire.bus_messages import Times, Traffic
from mercygen.wire.signals import CanSignal

Z, CONFIDENCE = "z", "confidence"
STEP_INPUTS, REQUIRED = (X, Y, VALID), (X, Y)
LOST = -1.0  # a confidence below any that can be asked for
# A DBC's cycle times are whole milliseconds.
_USUAL_RATES = {8: 120.0, 11: 90.0, 16: 60.0, 17: 60.0, 33: 30.0, 66: 15.0, 67: 15.0}


class Samples(NamedTuple):
    """The arguments of the camera stage."""

    t: Times
    x: Array
    y: Array
    z: Array
    confidence: Array


@dataclass(frozen=True)
class Camera:
    stage: Model  # with the parameters that the unit runs it with
    parts: Mapping[str, BusInput]  # by name

    @property
    def coordinates(self) -> list[BusInput]:
        """In the order in which their frames come: by identifier, and then by page."""
        found = [self.parts[name] for name in (X, Y, Z) if name in self.parts]
        return sorted(
            found, key=lambda each: (each.message.id, [values for _, values in each.signal.selectors])
        )

    @property
    def closing(self) -> BusInput:
        """Its frame completes a sample."""
        return self.coordinates[-1]

    @property
    def rate(self) -> float:
        return float(self.stage.parameters["rate"])

    @property
    def has_default_rate(self) -> bool:
        return math.isclose(self.rate, self.stage.unit.rate, rel_tol=1e-6)

    @property
    def cycle(self) -> float | None:
        """Seconds from sample to sample, if the DBC says. A multiplexed message's cycle is not that."""
        return None if self.closing.signal.selectors else self.closing.message.cycle

    def is_rate_assumed(self, settings: Settings) -> bool:
        """Whether it has the model's rate only because neither `[camera]` nor the DBC names one."""
        is_named = self.cycle or _names_a_rate(settings) or not self.has_default_rate
        return not (is_named or self.stage.parameters["exact_stamps"])

    def samples(self, traffic: Traffic) -> Samples:
        """A sample is lost unless each part has a value, and each coordinate a new one."""
        frames = traffic[self.closing.message.name]
        rows = np.flatnonzero(self.closing.signal.present(frames.payloads))
        t, real = frames.t[rows], self.stage.unit.real.dtype
        values = {
            Z: np.zeros(len(t), real),
            CONFIDENCE: np.ones(len(t), real),
            VALID: np.ones(len(t), np.bool_),
        }
        whole = np.ones(len(t), np.bool_)
        for name, part in self.parts.items():
            own = traffic[part.message.name]
            carrying = np.flatnonzero(part.signal.present(own.payloads))
            found, there = part.read(own.payloads[carrying])
            if part.message is self.closing.message:
                latest = np.searchsorted(carrying, rows, "right")
            else:
                latest = np.searchsorted(own.t[carrying], t, "right")
            whole &= np.r_[False, there][latest] & (
                t - np.r_[-np.inf, own.t[carrying]][latest] <= part.timeout
            )
            if part in self.coordinates:
                whole &= np.diff(latest, prepend=0) > 0
            values[name] = np.append(part.fallback, found)[latest]
        confidence = np.where(whole & values[VALID], values[CONFIDENCE], real.type(LOST))
        return Samples(t, values[X], values[Y], values[Z], confidence)


def camera_fields(unit: Unit) -> dict[str, Field]:
    """What `[bus.inputs]` may map for the camera. A model's own input of such a name stays its own."""
    own = {field.name: field for field in unit.inputs}
    further = (
        Field(Z, unit.real, "The forward part of a direction."),
        Field(CONFIDENCE, unit.real, "The camera's confidence."),
    )
    return {name: own[name] for name in STEP_INPUTS} | {
        each.name: each for each in further if each.name not in own
    }


def as_share(confidence: InputTable, signal: CanSignal) -> InputTable:
    """The camera stage takes a confidence from 0 to 1."""
    is_percent = signal.unit.strip() == "%" and confidence.factor == 1
    return msgspec.structs.replace(confidence, factor=0.01) if is_percent else confidence


def describe_camera(parts: Mapping[str, BusInput], settings: Settings) -> Camera:
    """A rate that `[camera]` leaves at its default, the model's, is taken from the DBC's cycle time."""
    camera = Camera(load_camera(settings), parts)
    if camera.stage.parameters["direction"] and Z not in parts:
        raise InputError("[camera] has direction = true, so [bus.inputs] needs a signal for z.")
    implied: dict[str, object] = {"direction": Z in parts}
    if (cycle := camera.cycle) and camera.has_default_rate:
        implied["rate"] = rate = _USUAL_RATES.get(round(cycle * 1000), 1 / cycle)
        # A manifest cannot tell this rate from the default, so the DBC would silently win.
        if _names_a_rate(settings) and abs(rate / camera.rate - 1) > DRIFT:
            raise InputError(
                f"[camera] has rate = {camera.rate:g}, but the DBC sends {camera.closing.message.name} "
                f"every {cycle * 1000:g} ms. Drop that rate, or mend the message's GenMsgCycleTime."
            )
    return Camera(camera.stage.with_parameters(implied), parts)


def _names_a_rate(settings: Settings) -> bool:
    """Whether the user did. The settings of a generated folder hold every default too."""
    origin = settings.origin
    return any("rate" in each.get("camera", {}) for each in (origin.configured, origin.options))
