"""The `[replay]` and `[[faults]]` tables of the configuration."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import PurePath
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from mercygen.errors import InputError
from mercygen.manifest import GeneratedCode
from mercygen.settings import Settings, Table, read_table

SECOND, MILLISECOND = 10**9, 10**6
SLOWEST = 0.01
_NEED_A_SCHEDULE = ("lateness_ms", "lateness_p99_ms", "drift_ms")

Count = Annotated[int, Meta(ge=0)]
Milliseconds = Annotated[float, Meta(ge=0.0, le=3.6e6)]
Seconds = Annotated[float, Meta(gt=0.0, le=1e9)]


class Budgets(Table, frozen=True, kw_only=True):
    """What a run may not exceed. What an injected fault causes is not held against a count."""

    step_ms: Milliseconds | None = None  # never more than the model's period
    round_trip_ms: Milliseconds | None = None  # the model's period, unless set
    lateness_ms: Milliseconds | None = None
    lateness_p99_ms: Milliseconds | None = None
    drift_ms: Milliseconds | None = None
    recovery_ms: Milliseconds | None = None
    deadline_misses: Count | None = None
    late: Count | None = None  # 0, unless the device shares this computer and round_trip_ms is not set
    missing: Count = 0
    lost_inputs: Count = 0
    duplicate: Count = 0
    corrupt: Count = 0
    resets: Count = 0


class ReplayOptions(Table, frozen=True, kw_only=True):
    target: str | None = None  # see `target_for`
    speed: Annotated[float, Meta(ge=0.0, le=1e6)] = 1.0  # 0 is unpaced
    duration: Seconds | None = None  # of the log
    timeout: Annotated[float, Meta(ge=0.05, le=600.0)] = 3.0  # seconds of silence that end the run
    grace_ms: Milliseconds | None = None  # how long the device waits for an input that is due
    seed: Count = 0
    budgets: Budgets = Budgets()
    per_log: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)  # budgets by a path's pattern

    def target_for(self, code: GeneratedCode) -> str:
        """Edited C can crash or hang, which in this process would take the report and Ctrl-C with it."""
        if self.target is not None:
            return self.target
        return "loopback-udp" if any(name.endswith((".c", ".h")) for name in code.edited()) else "in-process"


class Fault(Table, frozen=True, kw_only=True):
    kind: Literal["dropout", "freeze", "outlier", "delay", "loss", "corruption", "duplicate", "reset"]
    at: Annotated[float, Meta(ge=0.0, le=1e9)] | None = None  # seconds into the replay; else at random
    count: Annotated[int, Meta(ge=1, le=1000)] = 1
    duration: Seconds | None = None  # one step, unless set
    frames: Literal["answer", "input"] = "answer"  # which are lost or corrupted
    delay_ms: Milliseconds | None = None  # the round-trip budget and half a period, unless set
    size: Annotated[float, Meta(gt=0.0, le=1e30)] | None = None  # of an outlier, in the tracker's unit


@dataclass(frozen=True)
class Pace:
    """The model's rate, and how much faster it is played. Times are whole nanoseconds."""

    rate: float
    speed: float

    @property
    def period(self) -> int:
        return round(SECOND / self.rate)

    @property
    def tick(self) -> Fraction:
        """From one step to the next, exactly, so that no rounding adds up. 0 if unpaced."""
        return SECOND / (Fraction(self.rate) * Fraction(self.speed)) if self.speed else Fraction(0)

    @property
    def real_time(self) -> bool:
        """Any faster, and a step waits for the answer before it, since no link is sized for that."""
        return 0 < self.speed <= 1


def replay_options(settings: Settings, log: PurePath | None = None, **overrides: object) -> ReplayOptions:
    """The checked table, with the budgets of this log."""
    given = {key: value for key, value in overrides.items() if value is not None}
    options = read_table(settings.replay | given, ReplayOptions, "Bad replay setting")
    if 0 < options.speed < SLOWEST:
        raise InputError(f"The speed must be at least {SLOWEST}, or 0 for unpaced.")
    budgets = settings.replay.get("budgets", {})
    for pattern, own in options.per_log.items():
        read_table(own, Budgets, f"Bad budget for {pattern!r}")
        if not PurePath(pattern).parts:
            raise InputError("A pattern of [replay.per_log] is empty.")
        if log is not None and log.match(pattern):
            budgets = budgets | own
    if not options.speed and (unchecked := [name for name in _NEED_A_SCHEDULE if name in budgets]):
        raise InputError(
            f"At speed 0 nothing is due, so {unchecked[0]} would go unchecked. Set a speed, or drop it."
        )
    return msgspec.structs.replace(options, budgets=read_table(budgets, Budgets, "Bad budget"))


def round_trip_budget(budgets: Budgets, pace: Pace) -> int:
    return pace.period if budgets.round_trip_ms is None else round(budgets.round_trip_ms * MILLISECOND)


def step_budget(budgets: Budgets, pace: Pace) -> int:
    return pace.period if budgets.step_ms is None else min(pace.period, round(budgets.step_ms * MILLISECOND))
