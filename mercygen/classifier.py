"""Classify samples from Python: whole recordings, or one sample at a time."""

from collections import namedtuple
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mercygen.backends import make_backend, resolve_backend
from mercygen.backends.base import Array
from mercygen.errors import InputError
from mercygen.language.model import Model
from mercygen.language.tree import Field
from mercygen.models.labels import NO_DECISION
from mercygen.project.models import HOST_ONLY, load_events, load_model
from mercygen.project.settings import Settings, load_settings

_BRIEF = ("label", "threshold", "status")


@dataclass(frozen=True)
class Result:
    """One value for each sample in every column. Sample `i` is labelled by the move from `i - 1` to `i`."""

    columns: dict[str, Array]

    @property
    def label(self) -> NDArray[np.uint8]:
        """0 no decision, 1 fixation, 2 saccade."""
        return self.columns["label"]

    @property
    def threshold(self) -> NDArray[np.floating[Any]]:
        """What the sample's speed was compared with, in input units per sample."""
        return self.columns["threshold"]

    @property
    def status(self) -> NDArray[np.uint8] | None:
        """0 ok, 1 warming up, 2 signal lost, 3 signal frozen; None if the model has no status."""
        return self.columns.get("status")


class Classifier:
    """One configured algorithm. Each recording gets a cold start."""

    def __init__(self, settings: Settings, backend: str = "auto") -> None:
        self.settings = settings
        self.backend = resolve_backend(backend)
        self._host_only = settings.model is None and settings.algorithm in HOST_ONLY
        if not self._host_only:
            _ = self.model  # bad settings are reported now

    @cached_property
    def model(self) -> Model:
        return load_model(self.settings)

    def classify(self, x: ArrayLike, y: ArrayLike, details: bool = False) -> Result:
        """With `details`, the columns are all of the model's outputs and estimates."""
        return self.classify_many([(x, y)], details=details)[0]

    def classify_many(
        self, recordings: Iterable[tuple[ArrayLike, ArrayLike]], workers: int = 1, details: bool = False
    ) -> list[Result]:
        if workers < 1:
            raise InputError(f"workers must be at least 1, not {workers}.")
        pairs = [_coordinates(x, y) for x, y in recordings]
        if self._host_only:
            from mercygen.analysis.bmm.online import classify_bmm

            return [Result(classify_bmm(x, y, self.settings, details)) for x, y in pairs]
        columns = self._columns(details)
        if self.backend == "c":
            from mercygen.backends import lanes

            if lanes.suits(self.model, sum(len(x) for x, _ in pairs)):
                return list(map(Result, lanes.run_many(self.model, pairs, columns, workers)))
        return [Result(make_backend(self.model, self.backend).run(pair, columns)) for pair in pairs]

    def events(self, x: ArrayLike, y: ArrayLike, label: ArrayLike) -> dict[str, Array]:
        """Fixation clusters and saccades, the last open one included. `onset` is a sample's index."""
        labels = np.asarray(label, np.uint8)
        coordinates = _coordinates(x, y)
        if labels.shape != coordinates[0].shape:
            raise InputError(f"There are {len(coordinates[0])} samples but {labels.size} labels.")
        detector = make_backend(load_events(self.settings), self.backend)
        fields = detector.unit.output.fields
        closing = [np.zeros(1, values.dtype) for values in (*coordinates, labels)]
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
        brief = [field for name in _BRIEF if (field := unit.output.get(name))]
        return brief + [
            field for field in (*unit.output.fields, *unit.estimates) if details and field not in brief
        ]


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
        self._output: Any = namedtuple("Output", [field.name for field in model.unit.output.fields])  # type: ignore[misc]

    def step(self, x: float, y: float, valid: bool = True) -> Any:
        """The model's outputs as a named tuple, with `label` and `threshold` among them."""
        largest = self._largest
        return self._output._make(
            self._backend.step(x, y, bool(valid and abs(x) <= largest and abs(y) <= largest))
        )

    def reset(self) -> None:
        """Start cold, as for a new driver."""
        self._backend.reset()

    def tune(self, **parameters: float) -> None:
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
    x: ArrayLike,
    y: ArrayLike,
    rate: float | None = None,
    algorithm: str | None = None,
    dtype: str | None = None,
    backend: str = "auto",
    *,
    details: bool = False,
    **settings: Any,
) -> Result:
    """Label evenly spaced gaze samples, with NaN where one was lost. There is no look-ahead.

    The defaults are 25 Hz, `mercy` and float32. The other settings are `config` (a file), `model`
    (a file), `parameters` and `options`. With `details`, every output and estimate is returned.
    """
    return Classifier(_settings(rate, algorithm, dtype, **settings), backend).classify(x, y, details)


def classify_many(
    recordings: Iterable[tuple[ArrayLike, ArrayLike]],
    rate: float | None = None,
    algorithm: str | None = None,
    dtype: str | None = None,
    backend: str = "auto",
    *,
    workers: int = 1,
    details: bool = False,
    **settings: Any,
) -> list[Result]:
    """`classify` for each (x, y), with the same bits, side by side in SIMD lanes on `workers` threads."""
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


def _coordinates(x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    """Both as contiguous float32, or both as float64, copied only if they are not that already."""
    try:
        xs, ys = _reals(x), _reals(y)
    except (TypeError, ValueError) as error:
        raise InputError(f"x and y must be real numbers: {error}") from None
    if xs.ndim != 1 or xs.shape != ys.shape:
        raise InputError(f"x and y must be one-dimensional and equally long, not {xs.shape} and {ys.shape}.")
    return (xs, ys) if xs.dtype == ys.dtype else (xs.astype(float), ys.astype(float))


def _reals(values: ArrayLike) -> Array:
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        values = np.ma.filled(values.astype(float), np.nan)
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise TypeError("they are complex")
    return np.asarray(array, np.float32 if array.dtype == np.float32 else np.float64, order="C")
