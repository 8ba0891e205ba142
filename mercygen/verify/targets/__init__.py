"""What plays scripts: Numba, the C on this computer, emulated processors, and the SIMD lanes."""
