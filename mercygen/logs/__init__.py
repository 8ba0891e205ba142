"""Tracker formats, resampling and result files."""
