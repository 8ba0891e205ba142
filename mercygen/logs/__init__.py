"""Tracker formats, resampling and result files."""

from mercygen.logs.reading import find_logs, load_recordings, read_log
from mercygen.logs.resampling import resample
from mercygen.logs.trace import Recording, Trace

__all__ = ["Recording", "Trace", "find_logs", "load_recordings", "read_log", "resample"]
