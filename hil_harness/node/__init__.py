"""The device that runs our node: every step is sent, answered and compared bit for bit."""

from mercygen.hil_harness.node.playback import Playback
from mercygen.hil_harness.node.tuning import parameters_to_set

__all__ = ["Playback", "parameters_to_set"]
