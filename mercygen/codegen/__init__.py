"""Print a typed tree as C, SIMD lanes and Numba, and fill the templates."""
