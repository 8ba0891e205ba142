"""The classifiers and their maths, written in the model subset."""
