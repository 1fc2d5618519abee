"""Random arrays, which are the same whenever their shape is."""

import numpy as np


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def whole(*shape, limit=1000):
    return np.random.default_rng(shape).integers(limit, size=shape, dtype=np.int32)
