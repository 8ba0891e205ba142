"""Which of a log's columns hold what."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from mercygen.project.tables.logs import Format, TimeUnit

# The keys of a format that mark lost samples. `status` is a signal that its own description has decided.
Test = Literal["valid", "validity", "bits", "minimum", "above", "maximum", "lost_when", "status"]
LIMITS: tuple[Test, ...] = ("bits", "minimum", "above", "maximum")

# What in a column's name suggests that it says whether gaze is good.
QUALITY = re.compile(
    r"(?i:(?:in)?valid(?!at)(?:ity)?|vld|conf(?:idence|(?![a-z]))|qual(?:ity|ifier|(?![a-z]))|status|state|success"
    r"|tracked|detected|lost)|(?<![A-Z])(?:Sts|Stat|St|Qf|Q)(?![a-z])|(?i:(?<![a-z])(?:sts|stat|qf)(?![a-z]))"
)
# These are only named as not used, since the name does not say which value is good.
MAYBE_QUALITY = re.compile(
    r"(?i:blink|closed|tracking)|(?<![A-Za-z])(?i:ok)(?![a-z])|(?<=[a-z])O[kK](?![a-z])"
)


class Rule(NamedTuple):
    """One column that marks lost samples, and how."""

    column: str
    test: Test
    value: Any = None


@dataclass(frozen=True)
class Eye:
    """The columns of one gaze point. A name that repeats is one column whose cells are `(x, y)`."""

    axes: tuple[str, ...]
    rules: tuple[Rule, ...] = ()
    sides: tuple[tuple[Rule, ...], ...] = ()  # the rules of each eye, where the gaze is that of both
    depth: str | None = None  # a z that makes the axes a direction, if its values show that it is one

    @property
    def all_rules(self) -> tuple[Rule, ...]:
        return (*self.rules, *(rule for side in self.sides for rule in side))

    @property
    def flags(self) -> tuple[str, ...]:
        """Every column that says when it is lost."""
        return tuple(rule.column for rule in self.all_rules)


@dataclass(frozen=True)
class Layout:
    """A format, with its patterns replaced by the names of one log's columns."""

    format: Format
    time: str | None
    time_units: tuple[TimeUnit, ...]  # the possible ones; none if nothing says
    gaze: list[list[Eye]]  # alternatives in order of preference, each of one eye or two; none if not wanted
    samples: dict[str, tuple[str, ...]]
    label: str | None
    recording: tuple[str, ...]
    signals: dict[str, str]  # the column of each other input
    qualities: tuple[str, ...]  # the columns whose names suggest that they judge the gaze
    notes: tuple[str, ...]

    @property
    def eyes(self) -> list[Eye]:
        return [eye for choice in self.gaze for eye in choice]

    @property
    def depths(self) -> list[str]:
        return [eye.depth for eye in self.eyes if eye.depth]

    @property
    def numbers(self) -> list[str]:
        """The columns that usually hold numbers."""
        names = [name for eye in self.eyes for name in eye.axes]
        names += [rule.column for eye in self.eyes for rule in eye.all_rules if rule.test in LIMITS]
        time = [] if self.time is None else [self.time]
        return list(dict.fromkeys([*names, *self.depths, *time, *self.signals.values()]))

    @property
    def columns(self) -> list[str]:
        """Every column that is read."""
        flags = [name for eye in self.eyes for name in eye.flags]
        label = [] if self.label is None else [self.label]
        return list(dict.fromkeys([*self.numbers, *flags, *self.samples, *self.recording, *label]))
