"""Arithmetic for what a build works out from one number, and `sim.set` from an array with one for each world.

Each world of an array gets the very bits that it would get alone.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

Batched = Any  # a number, or (worlds,) of them; likewise a vector or a matrix, with the worlds first


def total(terms: Iterable[Batched]) -> Batched:
    """By Python's `sum`, which rounds less than NumPy's."""
    listed = list(terms)
    if not any(isinstance(each, np.ndarray) for each in listed):
        return sum(map(float, listed))
    return np.array([sum(row) for row in np.transpose(np.broadcast_arrays(*listed)).tolist()])


def choose(condition: Batched, first: Batched, second: Batched) -> Batched:
    """As `np.where`, but numbers stay numbers."""
    return np.asarray(np.where(condition, first, second))[()]


def unless_zero(value: Batched, default: Batched) -> Batched:
    return choose(value != 0.0, value, default)


def length(vectors: Batched) -> Batched:
    return np.sqrt(np.vecdot(vectors, vectors))


def times(matrices: Batched, vectors: Batched) -> Batched:
    """(..., n, m) times (..., m)."""
    return (matrices @ vectors[..., None])[..., 0]
