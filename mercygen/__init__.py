"""Online classification of fixations and saccades, from one Python model to bit-exact C."""

__version__ = "0.1.0"
