"""Bit-for-bit comparison of generated C with its model."""
