"""The tables that `classify` writes: one of steps, and one of events."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mercygen.errors import InputError
from mercygen.logs.own_results import MARK, RECORDING, has_label_and_threshold
from mercygen.logs.trace import Recording
from mercygen.models.labels import LABELS

Columns = Mapping[str, NDArray[Any]]

LABEL_WORDS = ("none", *(name.lower() for name in LABELS[1:]))  # by code
TABLE_VERSION = 1

_WORDS = pl.Series(LABEL_WORDS, dtype=pl.Enum(LABEL_WORDS))


def steps_table(name: str, recording: Recording, outputs: Columns, label: str | None) -> pl.DataFrame:
    """The time, the inputs and the outputs. The output called `label` is written in words."""
    columns: dict[str, Any] = {"t": recording.t}
    if recording.has_gaze:
        columns["x"], columns["y"] = (
            pl.Series(axis, nan_to_null=True) for axis in (recording.x, recording.y)
        )

    def add(key: str, values: Any, prefix: str) -> None:
        columns[f"{prefix}_{key}" if key in (*columns, RECORDING, MARK) else key] = values

    for key, values in recording.signals.items():
        add(key, values, "input")
    for key, values in outputs.items():
        if values.ndim == 1:
            add(key, _words(values) if key == label else values, "model")
        else:
            for index, part in enumerate(values.T):
                add(f"{key}_{index}", part, "model")
    if not has_label_and_threshold(set(columns)):
        columns[MARK] = np.full(len(recording.t), TABLE_VERSION, np.uint8)
    return _table(columns, name)


def events_table(name: str, recording: Recording, events: Columns) -> pl.DataFrame:
    """With onsets on the log's clock."""
    first = {
        "onset": recording.t[events["onset"]],
        "duration": events["duration"],
        "kind": _words(events["kind"]),
    }
    return _table(first | {key: values for key, values in events.items() if key not in first}, name)


def _words(codes: NDArray[Any]) -> pl.Series:
    if codes.max(initial=0) >= len(LABEL_WORDS):
        raise InputError(f"The model gave the label {codes.max()}, but labels are 0, 1 and 2.")
    return _WORDS[pl.Series(codes).cast(pl.UInt32)]


def _table(columns: Mapping[str, Any], name: str) -> pl.DataFrame:
    table = [pl.Series(key, values) for key, values in columns.items()]
    return pl.DataFrame([*table, pl.Series(RECORDING, [name]).new_from_index(0, len(table[0]))])
