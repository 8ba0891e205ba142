"""The faults of a sensor, put into the inputs before they are sent."""

import numpy as np

from mercygen.backends.base import Records
from mercygen.errors import InputError, unknown
from mercygen.language import gaze
from mercygen.language.tree import Unit
from mercygen.project.tables.replay import Fault

SENSOR_FAULTS = ("dropout", "freeze", "outlier")


class Sensor:
    """The inputs that a fault hits: those it names, or else the gaze, or else all."""

    def __init__(self, fault: Fault, unit: Unit) -> None:
        kinds = {field.name: field.type for field in unit.inputs}
        own = (gaze.X, gaze.Y, gaze.VALID) if gaze.has_gaze(unit) else tuple(kinds)
        self.names = list(dict.fromkeys(fault.inputs or own))
        for name in self.names:
            if name not in kinds:
                raise unknown(f"input of the {fault.kind}:", name, kinds)
        self._reals = [name for name in self.names if kinds[name].is_real]
        self._flag = gaze.VALID if gaze.has_gaze(unit) and gaze.VALID in self.names else None
        self._fault = fault
        if fault.kind == "outlier" and not self._reals:
            raise InputError("Bad fault: an outlier needs an input that is a real number.")

    def disturb(self, inputs: Records, clean: Records, rows: slice, random: np.random.Generator) -> None:
        """Change these rows of `inputs`, which is a copy of `clean`."""
        is_seen = clean[self._flag] if self._flag else np.full(len(clean), True)
        hit, seen = inputs[rows], np.flatnonzero(is_seen)
        if self._fault.kind == "dropout" or not len(seen):
            hit[self.names] = 0
            return
        last = clean[seen[max(int(np.searchsorted(seen, rows.start)) - 1, 0)]]
        held = slice(None) if self._fault.kind == "freeze" else ~is_seen[rows]
        for name in self.names:
            hit[name][held] = last[name]
        if self._fault.kind == "outlier":
            extents = [np.ptp(np.nan_to_num(clean[name][seen]).astype(float)) for name in self._reals]
            size = self._fault.size or 3 * (float(np.linalg.norm(extents)) or 1.0)
            directions = random.normal(size=(len(self._reals), len(hit)))
            for name, part in zip(self._reals, directions / np.linalg.norm(directions, axis=0), strict=True):
                hit[name] += size * part
