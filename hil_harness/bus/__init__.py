"""Replay to a unit that speaks only the user's DBC, or check one from a vehicle's log."""

from mercygen.hil_harness.bus.playing import play

__all__ = ["play"]
