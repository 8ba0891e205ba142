"""From a model in the subset to a typed tree, and from there to C and Numba."""
