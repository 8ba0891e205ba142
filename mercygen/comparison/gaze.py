"""What a diff knows about classifiers: their labels, their events, and the folders of release 0.1.0."""

import re
from collections.abc import Mapping

import numpy as np

from mercygen.backends.base import Array, Records
from mercygen.comparison.program import CProgram
from mercygen.errors import InputError
from mercygen.language.gaze import LABEL, THRESHOLD, VALID, X, Y
from mercygen.logs.resampling import unit_calls
from mercygen.logs.trace import CameraSamples
from mercygen.models.labels import LABELS, NO_DECISION
from mercygen.project.manifest import BuiltModel, GeneratedCode, Port

EVENTS, CAMERA = "events", "camera"

_CLOSING = (NO_DECISION, NO_DECISION)  # a detector can hold two events back
_FIRST_TYPES = {"bool": "bool", "u8": "uint8", "u32": "uint32", "u64": "uint64"}


def first_format_models(code: GeneratedCode) -> list[BuiltModel]:
    """Version 1 of the manifest has no interface. The inputs were fixed, and the headers have the outputs."""
    real, prefix = code.settings.dtype, code.settings.prefix
    gaze = [Port(name=name, dtype=real, unit="gaze") for name in (X, Y)]

    def built(name: str, prefix: str, last: Port) -> BuiltModel:
        model = BuiltModel(name=name, prefix=prefix, hash="", inputs=[*gaze, last], outputs=[], parts={})
        header = code.sources(model)[f"{prefix}.h"].decode(errors="replace")
        struct = re.search(
            rf"struct\s*\{{([^{{}}]*)\}}\s*{prefix}_output;", re.sub(r"(?s)/\*.*?\*/", "", header)
        )
        if struct is None:
            raise InputError(f"{code.folder / prefix}.h does not declare {prefix}_output.")
        for kind, member in re.findall(rf"{prefix}_(\w+)\s+(\w+);", struct[1]):
            choices = LABELS if member == LABEL else ()
            model.outputs.append(Port(name=member, dtype=_FIRST_TYPES.get(kind, real), choices=choices))
        return model

    return [
        built(code.name, prefix, Port(name=VALID, dtype="bool")),
        built(EVENTS, f"{prefix}_{EVENTS}", Port(name=LABEL, dtype="uint8", choices=LABELS)),
    ]


def part_of(label: str | None) -> str:
    """What the names of a classifier's outputs start with, such as `classifier.`."""
    return (label or "").removesuffix(LABEL)


def behind_the_label(label: str) -> set[str]:
    """What nearly any change of a classifier moves, so that a budget for its labels does not judge it."""
    part = part_of(label)
    return {f"{part}{THRESHOLD}", f"{part}speed", EVENTS}


def events_of(detector: CProgram, inputs: Mapping[str, Array], labels: Array) -> Records:
    """The events that a folder's own detector finds, the last open ones included."""
    steps = detector.run([np.append(values, _CLOSING) for values in (inputs[X], inputs[Y], labels)])
    ended = steps["kind"] != NO_DECISION
    layout = np.dtype([(name, values.dtype) for name, values in steps.items()])
    return np.rec.fromarrays([values[ended] for values in steps.values()], layout)


def shared_events(old: Records, new: Records, old_rate: float, new_rate: float) -> int:
    """Those that are the same in every field. Across rates or precisions, in kind, onset and duration."""

    def keys(events: Records, rate: float) -> Array:
        if old.dtype == new.dtype and old_rate == new_rate:
            return np.asarray(events).view(f"S{events.itemsize}")
        times = [np.rint(seconds * old_rate) for seconds in (events["onset"] / rate, events["duration"])]
        return np.column_stack([events["kind"], *times]).astype(np.int64).view("S24").ravel()

    return len(np.intersect1d(keys(old, old_rate), keys(new, new_rate)))


def steps_of(stage: CProgram, samples: CameraSamples, settings: Mapping[str, object]) -> Array:
    """A row of x and y for each step that a folder's camera stage gives, with NaN where lost."""
    calls = stage.run(unit_calls(samples, stage.unit, bool(settings.get("direction"))))
    points = np.column_stack([calls["gaze_x"], calls["gaze_y"]])
    points[~calls[VALID]] = np.nan
    steps: Array = points[calls["ready"]]
    return steps


def changed_steps(old: Array, new: Array) -> int:
    """A step that only one stage gives counts if it has gaze. Across precisions, rounding is no change."""
    count = max(len(old), len(new))
    old, new = (np.pad(each, ((0, count - len(each)), (0, 0)), constant_values=np.nan) for each in (old, new))
    rounding = 0 if old.dtype == new.dtype else 1e-5 * np.nanmax(np.abs(old), initial=0)
    return int(np.count_nonzero(~np.isclose(old, new, 0, rounding, equal_nan=True).all(axis=1)))


def decided(labels: Array) -> bool:
    return bool((labels != NO_DECISION).any())


def plotted_inputs(inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Gaze, with holes where it was lost. Without gaze, the first two inputs."""
    if {X, Y, VALID} <= inputs.keys():
        return {name: np.where(inputs[VALID], inputs[name], np.nan) for name in (X, Y)}
    return {name: inputs[name].copy() for name in list(inputs)[:2]}
