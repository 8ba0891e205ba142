"""The pace, target and budgets of one replay."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path, PurePath

import msgspec

from mercygen.errors import InputError
from mercygen.project.manifest import GeneratedCode
from mercygen.project.settings import Settings
from mercygen.project.tables.base import changed, read_table, set_keys
from mercygen.project.tables.replay import Budgets, ReplayOptions

SECOND, MILLISECOND = 10**9, 10**6
SLOWEST = 0.01
BLACK_BOXES = ("loopback-bus", "recorded")  # and, where there is a [bus] table, can://
_NEED_A_SCHEDULE = ("lateness_ms", "lateness_p99_ms", "drift_ms", "slow_percent")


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


def replay_options(settings: Settings, log: Path | None = None, **overrides: object) -> ReplayOptions:
    """The checked table, with the budgets of this log."""
    options = changed(settings.replay, "Bad replay setting", **overrides)
    if 0 < options.speed < SLOWEST:
        raise InputError(f"The speed must be at least {SLOWEST}, or 0 for unpaced.")
    budgets = set_keys(options.budgets)
    for pattern, own in options.per_log.items():
        read_table(own, Budgets, f"Bad budget for {pattern!r}")
        if not PurePath(pattern).parts:
            raise InputError("A pattern of [replay.per_log] is empty.")
        if log is not None and log.absolute().match(pattern):
            budgets = budgets | own
    if not options.speed and (unchecked := [name for name in _NEED_A_SCHEDULE if name in budgets]):
        raise InputError(
            f"At speed 0 nothing is due, so {unchecked[0]} would go unchecked. Set a speed, or drop it."
        )
    return msgspec.structs.replace(options, budgets=read_table(budgets, Budgets, "Bad budget"))


def require_matches(options: ReplayOptions, logs: Sequence[Path]) -> None:
    for pattern in options.per_log:
        if not any(log.absolute().match(pattern) for log in logs):
            raise InputError(
                f"No log matches {pattern!r} of [replay.per_log], so its budgets would go unchecked."
            )


def target_for(options: ReplayOptions, code: GeneratedCode, settings: Settings) -> str:
    if options.target is not None:
        return options.target
    if settings.bus:
        return "loopback-bus"
    # Edited C can crash or hang, which in this process would take the report and Ctrl-C with it.
    return "loopback-udp" if any(name.endswith((".c", ".h")) for name in code.edited()) else "in-process"


def is_black_box(target: str, settings: Settings) -> bool:
    """Whether the device speaks the user's DBC, and not the node's protocol."""
    if target in BLACK_BOXES and not settings.bus:
        raise InputError(f"The target {target} needs a [bus] table in the configuration.")
    return settings.bus is not None and (target in BLACK_BOXES or target.lower().startswith("can://"))


def round_trip_budget(budgets: Budgets, pace: Pace) -> int:
    return pace.period if budgets.round_trip_ms is None else round(budgets.round_trip_ms * MILLISECOND)


def step_budget(budgets: Budgets, pace: Pace) -> int:
    return pace.period if budgets.step_ms is None else min(pace.period, round(budgets.step_ms * MILLISECOND))
