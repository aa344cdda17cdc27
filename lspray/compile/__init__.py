"""All that touches numba's internals: the jit wrapper, its cache, and vector lanes."""
