"""C that is the same for every model."""
