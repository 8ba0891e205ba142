"""From the typed tree to C on SIMD vectors, by way of one graph of the step's operations."""
