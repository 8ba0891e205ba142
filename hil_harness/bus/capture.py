"""What crossed the bus in one run, live or in a vehicle."""

from dataclasses import dataclass

from mercygen.wire.bus_messages import Traffic


@dataclass(frozen=True)
class Capture:
    """Times are seconds on one clock, at the model's pace."""

    traffic: Traffic  # of every message that the unit takes or gives
    end: float  # when the listening stopped
    may_be_running: bool = True  # the unit may have had inputs before these
    may_have_idled: bool = True  # it may have taken steps with no inputs
    is_exact: bool = False  # it is the exported C, and it had these very times
