"""Scoring, calibration, study statistics and the papers' experiments."""
