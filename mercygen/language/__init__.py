"""Load a model, check it against the subset, build its typed tree and hash it."""
