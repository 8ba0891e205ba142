"""The tables of the configuration, as types."""
