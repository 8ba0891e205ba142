"""The `[[requirements]]` tables."""

from typing import Annotated

from msgspec import Meta

from mercygen.project.tables.base import Table

MAX_SECONDS = 86_400.0

Text = Annotated[str, Meta(pattern=r"\S", max_length=2000)]


class Requirement(Table, frozen=True, kw_only=True):
    """At each step at which `when` holds, `then` follows within so many seconds, or `never` is false."""

    name: Text
    when: Text | None = None
    then: Text | None = None
    within: Annotated[float, Meta(ge=0.0, le=MAX_SECONDS)] = 0.0
    never: Text | None = None
    logs: Text | None = None  # the pattern of the paths that it applies to
    unknown_steps: Annotated[int, Meta(ge=0)] = 0  # of a log, that may go unjudged for want of a value

    def __post_init__(self) -> None:
        if (self.then is None) == (self.never is None):
            raise ValueError("A requirement needs either `then` or `never`")
        if self.then and not self.when:
            raise ValueError("`then` needs a `when`")
        if self.never and self.within:
            raise ValueError("`within` goes with `then`, and not with `never`")

    def __str__(self) -> str:
        delay = f" within {self.within:g} s" if self.within else ""
        demand = f"then {self.then}{delay}" if self.then else f"never {self.never}"
        return " ".join((f"When {self.when}, {demand}." if self.when else f"Never {self.never}.").split())
