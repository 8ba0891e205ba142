"""From files to named signals, their steps, and result files."""

from mercygen.logs.finding import find_logs
from mercygen.logs.reading import read_log
from mercygen.logs.resampling import resample
from mercygen.logs.steps import load_recordings
from mercygen.logs.trace import Recording, Signal, Trace

__all__ = ["Recording", "Signal", "Trace", "find_logs", "load_recordings", "read_log", "resample"]
