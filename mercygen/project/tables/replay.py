"""The `[replay]` and `[[faults]]` tables."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from mercygen.project.tables.base import Table

Count = Annotated[int, Meta(ge=0)]
Milliseconds = Annotated[float, Meta(ge=0.0, le=3.6e6)]
Moment = Annotated[float, Meta(ge=0.0, le=1e9)]  # seconds into the replay
Seconds = Annotated[float, Meta(gt=0.0, le=1e9)]


class Budgets(Table, frozen=True, kw_only=True):
    """What a run may not exceed. What an injected fault causes is not held against a count."""

    step_ms: Milliseconds | None = None  # never more than the model's period
    round_trip_ms: Milliseconds | None = None  # the model's period, unless set
    lateness_ms: Milliseconds | None = None
    lateness_p99_ms: Milliseconds | None = None
    drift_ms: Milliseconds | None = None
    recovery_ms: Milliseconds | None = None
    slow_percent: Annotated[float, Meta(ge=0.0, le=100.0)] = 5.0  # of the steps, late or missed
    deadline_misses: Count | None = None
    late: Count | None = None  # 0, unless the device shares this computer and round_trip_ms is not set
    missing: Count = 0
    lost_inputs: Count = 0
    lost_parameters: Count = 0
    duplicate: Count = 0
    corrupt: Count = 0
    resets: Count = 0


class TimedChange(Table, frozen=True, kw_only=True):
    at: Moment
    set: Annotated[dict[str, Any], Meta(min_length=1)]  # new values, by parameter


class ReplayOptions(Table, frozen=True, kw_only=True):
    target: str | None = None  # see `target_for`
    speed: Annotated[float, Meta(ge=0.0, le=1e6)] = 1.0  # 0 is unpaced
    duration: Seconds | None = None  # of the log
    timeout: Annotated[float, Meta(ge=0.05, le=600.0)] = 3.0  # seconds of silence that end the run
    grace_ms: Milliseconds | None = None  # how long the device waits for an input that is due
    seed: Count = 0
    as_tuned: bool = False  # whether parameters from elsewhere, such as a calibration tool, are welcome
    changes: Annotated[tuple[TimedChange, ...], Meta(max_length=10_000)] = ()
    budgets: Budgets = Budgets()
    per_log: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)  # budgets by a path's pattern


class Fault(Table, frozen=True, kw_only=True):
    kind: Literal["dropout", "freeze", "outlier", "delay", "loss", "corruption", "duplicate", "reset"]
    at: Moment | None = None  # else at random
    count: Annotated[int, Meta(ge=1, le=1000)] = 1
    duration: Seconds | None = None  # one step, unless set
    frames: Literal["answer", "input", "parameters"] = "answer"  # which are lost or corrupted
    delay_ms: Milliseconds | None = None  # the round-trip budget and half a period, unless set
    size: Annotated[float, Meta(gt=0.0, le=1e30)] | None = None  # of an outlier, in its inputs' unit
    inputs: tuple[str, ...] = ()  # that a dropout, freeze or outlier hits; see `Sensor`
