"""Real-time replay: the loop, links to the device, faults and verdicts."""

from mercygen.hil_harness.links import DeviceError, Link
from mercygen.hil_harness.report import page, sections
from mercygen.hil_harness.result import Replay
from mercygen.hil_harness.run import replay

__all__ = ["DeviceError", "Link", "Replay", "page", "replay", "sections"]
