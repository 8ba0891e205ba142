"""Ways to run a model on samples."""
