"""Compilers, processors, the build cache and the emulator."""
