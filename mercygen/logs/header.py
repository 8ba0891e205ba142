"""A log's column names, looked up by pattern, whatever their case, punctuation and unit."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import takewhile
from operator import eq

from mercygen.errors import InputError
from mercygen.project.tables.logs import Names, TimeUnit, several

_LONGEST_NAME = 200
_TIME_UNITS: dict[str, TimeUnit] = {
    **dict.fromkeys(["s", "sec", "secs", "seconds"], "s"),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], "ms"),
    **dict.fromkeys(["us", "μs", "usec", "microseconds"], "us"),
    **dict.fromkeys(["ns", "nanoseconds"], "ns"),
    "100ns": "100ns",
}
_UNITS = "|".join([*_TIME_UNITS, "px", "pix", "pixels?", "deg", "degrees", "rad", "norm", "mm"])
_TIME_UNITS |= dict.fromkeys(["min", "minutes"], "min")  # not in _UNITS, since `x_min` is not x


class Header:
    """`aliases` are other spellings that a user may give, such as `Message.Signal` for `Signal`."""

    def __init__(self, names: Sequence[str], aliases: Mapping[str, str]) -> None:
        self.names, self._aliases = names, aliases
        self._keys = [_key(name[:_LONGEST_NAME]) for name in names]
        self._letters = "|".join(self._keys).replace(" ", "")
        self.search = cache(self._search)

    def matches(self, pattern: str) -> dict[tuple[str, ...], str]:
        """What the pattern's stars and the unit stood for -> the column. A match in full stands alone."""
        found = self.search(pattern)
        return {parts: name for parts, name in found.items() if not any(parts)} or found

    def _search(self, pattern: str) -> dict[tuple[str, ...], str]:
        pattern = self._aliases.get(pattern.casefold(), pattern)
        if not pattern:
            return {}
        if pattern in self.names:
            return {("",): pattern}
        if not all(word in self._letters for word in _words(pattern) if word not in "*["):
            return {}  # compiling every format's patterns would take longer than a short log does
        pairs = zip(map(_expression(pattern).fullmatch, self._keys), self.names, strict=True)
        return {match.groups(): name for match, name in pairs if match}

    def first(self, patterns: Names) -> list[str]:
        """The columns of the first pattern that has any."""
        return next((list(found.values()) for found in map(self.matches, several(patterns)) if found), [])

    def all(self, patterns: Names) -> set[str]:
        """The columns of every pattern."""
        return {name for pattern in several(patterns) for name in self.search(pattern).values()}

    def nearest(self, pattern: str, beside: str = "") -> str | None:
        """Of several columns, the one that starts most like `beside`: filtered gaze has its own quality."""

        def distance(name: str) -> tuple[int, int]:
            return -sum(takewhile(bool, map(eq, name, beside))), len(name)

        return min(self.search(pattern).values(), key=distance, default=None)

    def check_unique(self, columns: list[str], named: Sequence[object]) -> None:
        """Names that differ only in case or punctuation are told apart only by an option's exact spelling."""
        for name in columns:
            if self.names.count(name) > 1 or (self._keys.count(_key(name)) > 1 and name not in named):
                raise InputError(f"It has two columns named {name!r}. Rename one of them.")


def time_unit_in(name: str) -> TimeUnit | None:
    """`Time [ms]` -> `ms`."""
    words = _key(name).replace("100 ns", "100ns").split()
    return _TIME_UNITS.get(words[-1]) if words else None


def listed(names: Sequence[str], most: int = 20) -> str:
    """Column names for a message."""
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _key(name: str) -> str:
    """`Gaze_X (px)` -> `gaze x [ px `."""
    return "".join(f"{word} " for word in re.findall(r"[^\W_]+|[\[*]", name.casefold().replace("(", "[")))


@lru_cache(maxsize=1024)
def _words(pattern: str) -> list[str]:
    return _key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", pattern)).split()


@lru_cache(maxsize=1024)
def _expression(pattern: str) -> re.Pattern[str]:
    special = {"*": "(.*?)", "[": r"(?:\[ )?"}
    body = "".join(special.get(word, f"{word} ?") for word in _words(pattern))
    return re.compile(rf"{body}(?<= )(\[.*|(?:{_UNITS}) |)")
