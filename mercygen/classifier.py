"""Classify samples from Python: whole recordings, or one sample at a time."""

from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mercygen.backends import make_backend, resolve_backend
from mercygen.backends.base import Array
from mercygen.errors import InputError, unknown
from mercygen.language import gaze
from mercygen.language.inputs import Feed, arrays_of, check_shapes, reals
from mercygen.language.model import Model
from mercygen.language.scalars import convert
from mercygen.language.tree import Field, Part, Struct
from mercygen.models.labels import NO_DECISION
from mercygen.project.models import is_host_only, load_events, load_model
from mercygen.project.settings import Settings, load_settings

_GAZE_ALONE = [gaze.X, gaze.Y, gaze.VALID]

Inputs = Mapping[str, ArrayLike]  # by the names of the model's inputs


@dataclass(frozen=True)
class Result:
    """One value for each sample in every column. Sample `i` is labelled by the move from `i - 1` to `i`."""

    columns: dict[str, Array]
    label_part: str = ""  # what the label's name starts with, if it is that of a part

    @property
    def label(self) -> NDArray[np.uint8]:
        """0 no decision, 1 fixation, 2 saccade."""
        return self._needed(gaze.LABEL)

    @property
    def threshold(self) -> NDArray[np.floating[Any]]:
        """What the sample's speed was compared with, in input units per sample."""
        return self._needed(gaze.THRESHOLD)

    @property
    def status(self) -> NDArray[np.uint8] | None:
        """Whether the label can be trusted: 0 is ok. None if the model has no status."""
        return self.columns.get(self.label_part + gaze.STATUS)

    def _needed(self, name: str) -> Array:
        if (values := self.columns.get(self.label_part + name)) is None:
            raise InputError(
                f"The model has no output `{name}`. Its results are in `columns`: {', '.join(self.columns)}."
            )
        return values


class Classifier:
    """One configured algorithm. Each recording gets a cold start."""

    def __init__(self, settings: Settings, backend: str = "auto") -> None:
        self.settings = settings
        self.backend = resolve_backend(backend)
        # None for an algorithm that is no model. It takes gaze and gives labels.
        self.unit = None if is_host_only(settings) else self.model.unit

    @cached_property
    def model(self) -> Model:
        return load_model(self.settings)

    def classify(self, x: ArrayLike, y: ArrayLike, details: bool = False) -> Result:
        """With `details`, the columns are all of the model's outputs and estimates."""
        return self.run({gaze.X: x, gaze.Y: y}, details)

    def classify_many(
        self,
        recordings: Iterable[tuple[ArrayLike, ArrayLike] | Inputs],
        workers: int = 1,
        details: bool = False,
    ) -> list[Result]:
        named = (each if isinstance(each, Mapping) else _named(*each) for each in recordings)
        return self.run_many(named, workers, details)

    def run(self, inputs: Inputs, details: bool = False) -> Result:
        """Any model, on the values of its inputs. Where it has gaze, `valid` may be left out."""
        return self.run_many([inputs], details=details)[0]

    def run_many(self, recordings: Iterable[Inputs], workers: int = 1, details: bool = False) -> list[Result]:
        if workers < 1:
            raise InputError(f"workers must be at least 1, not {workers}.")
        if self.unit is None:
            from mercygen.analysis.bmm.online import classify_bmm

            return [Result(classify_bmm(*_seen(inputs), self.settings, details)) for inputs in recordings]
        feeds = [gaze.feeds(self.unit, inputs) for inputs in recordings]
        part = gaze.label_part(self.unit)
        return [Result(columns, part) for columns in self._run(feeds, self._columns(details), workers)]

    def _run(self, feeds: list[list[Feed]], columns: list[Field], workers: int) -> list[dict[str, Array]]:
        if self.backend == "c":
            from mercygen.backends import lanes

            if lanes.suits(self.model, sum(len(arrays_of(each)[0]) for each in feeds)):
                return lanes.run_many(self.model, feeds, columns, workers)
        return [make_backend(self.model, self.backend).run(each, columns) for each in feeds]

    def events(self, x: ArrayLike, y: ArrayLike, label: ArrayLike) -> dict[str, Array]:
        """Fixation clusters and saccades, the last open one included. `onset` is a sample's index."""
        labels = np.asarray(label, np.uint8)
        coordinates = _coordinates(x, y)
        if labels.shape != coordinates[0].shape:
            raise InputError(f"There are {len(coordinates[0])} samples but {labels.size} labels.")
        detector = make_backend(load_events(self.settings), self.backend)
        fields = detector.unit.output.fields
        # Two events can be left: the open one, and the one that is held to be merged with it.
        closing = [np.zeros(2, values.dtype) for values in (*coordinates, labels)]
        chunks = [
            [values[start : start + 65536] for values in (*coordinates, labels)]
            for start in range(0, len(labels), 65536)
        ]
        found = []
        for inputs in (*chunks, closing):
            steps = detector.run(inputs, fields)
            ended = np.flatnonzero(steps["kind"] != NO_DECISION)
            found.append({name: values[ended] for name, values in steps.items()})
        return {field.name: np.concatenate([part[field.name] for part in found]) for field in fields}

    def _columns(self, details: bool) -> list[Field]:
        unit = self.model.unit
        brief = [field for name in gaze.OUTPUTS if (field := unit.output.get(name))]
        is_classifier = [field.name for field in unit.inputs] == _GAZE_ALONE and len(brief) >= 2
        first = brief if is_classifier else list(unit.output.fields)
        if not details:
            return first
        return first + [field for field in (*unit.output.fields, *unit.estimates) if field not in first]


class Stream:
    """Classify one sample at a time, as the vehicle does. It takes the settings of `classify`."""

    def __init__(
        self,
        rate: float | None = None,
        algorithm: str | None = None,
        dtype: str | None = None,
        backend: str = "auto",
        **settings: Any,
    ) -> None:
        model = load_model(_settings(rate, algorithm, dtype, **settings))
        self._backend = make_backend(model, backend)
        self._model = model
        self._largest = float(np.finfo(model.unit.real.dtype).max)
        self._names = [field.name for field in model.unit.inputs]
        self._has_gaze = gaze.has_gaze(model.unit)
        self._is_gaze_alone = self._has_gaze and self._names == _GAZE_ALONE
        self._output = _maker(model.unit.output)

    def step(self, *values: Any, **named: Any) -> Any:
        """One step, with the model's inputs in order or by name. Gives its outputs as a named tuple.

        Where the model has gaze, `valid` is true unless it is given, or a coordinate is not finite.
        """
        if self._is_gaze_alone and not named and 2 <= len(values) <= 3:
            x, y, largest = values[0], values[1], self._largest
            valid = bool(abs(x) <= largest and abs(y) <= largest and (len(values) == 2 or values[2]))
            return self._output(self._backend.step(x, y, valid))
        return self._output(self._backend.step(*self._in_order(values, named)))

    def _in_order(self, values: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        given = dict(zip(self._names, values, strict=False)) | named
        for name in named.keys() - self._names:
            raise unknown("input", name, self._names)
        is_surplus = len(given) < len(values) + len(named)
        if self._has_gaze:
            is_finite = all(abs(given.get(name, 0)) <= self._largest for name in (gaze.X, gaze.Y))
            given[gaze.VALID] = is_finite and given.get(gaze.VALID, True)
        if is_surplus or len(given) < len(self._names):
            raise InputError(f"A step takes one value for each of: {', '.join(self._names)}.")
        return [_typed(field, given[field.name]) for field in self._model.unit.inputs]

    def reset(self) -> None:
        """Start cold, as for a new driver."""
        self._backend.reset()

    def tune(self, **parameters: Any) -> None:
        """Change parameters between steps. If one is bad, none changes."""
        self._model = self._model.with_parameters(parameters)
        self._backend.params[:] = self._model.params_record()

    @property
    def state(self) -> dict[str, Any]:
        """A copy of the model's state, the mixture's parameters included."""
        return {
            field.name: self._backend.state[field.name][0].tolist() for field in self._model.unit.state.fields
        }


def classify(
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    rate: float | None = None,
    algorithm: str | None = None,
    dtype: str | None = None,
    backend: str = "auto",
    *,
    inputs: Inputs | None = None,
    details: bool = False,
    **settings: Any,
) -> Result:
    """Label evenly spaced gaze samples, with NaN where one was lost. There is no look-ahead.

    The defaults are 25 Hz, `mercy` and float32. The other settings are `config` (a file), `model`
    (a file), `parameters` and `options`. With `details`, every output and estimate is returned.
    `inputs` has the values of a model's other inputs, by name.
    """
    given = {name: values for name, values in ((gaze.X, x), (gaze.Y, y)) if values is not None}
    return Classifier(_settings(rate, algorithm, dtype, **settings), backend).run(
        {**given, **(inputs or {})}, details
    )


def classify_many(
    recordings: Iterable[tuple[ArrayLike, ArrayLike] | Inputs],
    rate: float | None = None,
    algorithm: str | None = None,
    dtype: str | None = None,
    backend: str = "auto",
    *,
    workers: int = 1,
    details: bool = False,
    **settings: Any,
) -> list[Result]:
    """`classify` for each (x, y) or mapping of inputs, side by side in SIMD lanes on `workers` threads."""
    return Classifier(_settings(rate, algorithm, dtype, **settings), backend).classify_many(
        recordings, workers, details
    )


def _settings(
    rate: float | None,
    algorithm: str | None,
    dtype: Any,
    config: Path | str | None = None,
    model: Path | str | None = None,
    parameters: Mapping[str, object] | None = None,
    options: Mapping[str, bool] | None = None,
) -> Settings:
    return load_settings(
        config,
        rate=rate.item() if isinstance(rate, np.generic) else rate,
        algorithm=algorithm,
        dtype=dtype if dtype is None or isinstance(dtype, str) else np.dtype(dtype).name,
        model=model,
        parameters=parameters and dict(parameters),
        options=options and dict(options),
    )


def _named(x: ArrayLike, y: ArrayLike) -> Inputs:
    return {gaze.X: x, gaze.Y: y}


def _coordinates(x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    arrays = {name: reals(name, values) for name, values in _named(x, y).items()}
    check_shapes(arrays)
    return arrays[gaze.X], arrays[gaze.Y]


def _seen(inputs: Inputs) -> tuple[Array, Array]:
    """The coordinates, with NaN where they are not valid."""
    if not {gaze.X, gaze.Y} <= inputs.keys() <= {*_GAZE_ALONE}:
        raise InputError(f"The inputs of bmm are: {', '.join(_GAZE_ALONE)}.")
    x, y = _coordinates(inputs[gaze.X], inputs[gaze.Y])
    return (np.where(inputs[gaze.VALID], x, np.nan), y) if gaze.VALID in inputs else (x, y)


def _typed(field: Field, value: Any) -> Any:
    if not field.type.is_integer:
        return value if field.type.is_real else bool(value)
    try:
        return int(convert(value, field.type))
    except ValueError as error:
        raise InputError(f"Bad input {field.name}: {error}.") from None


def _maker(struct: Struct) -> Callable[[Iterable[Any]], Any]:
    """From the values of a struct's fields to a named tuple, with one inside it for each part."""
    kind: Any = namedtuple("Output", [each.name for each in struct.members])  # type: ignore[misc]
    make: Callable[[Iterable[Any]], Any] = kind._make
    parts = {
        each.name: (_maker(each.type), len(each.type.fields))
        for each in struct.members
        if isinstance(each, Part)
    }

    def make_nested(values: Iterable[Any]) -> Any:
        rest, members = iter(values), []
        for member in struct.members:
            inner, size = parts.get(member.name, (next, 1))
            members.append(inner(islice(rest, size)))
        return make(members)

    return make_nested if parts else make
