"""Wrappers around the generated C for FMI, Simulink, calibration tools and CAN."""
