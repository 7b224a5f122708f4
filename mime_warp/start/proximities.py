"""What the narrow phase on the host finds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints


class Proximities(NamedTuple):
    """A row for each near pair of features, such as a vertex and a triangle, in the world frame."""

    pairs: Ints  # the row of the pair of bodies
    distances: Floats  # m, between what was measured; zero or less where that intersects
    points: Floats  # (k, 3) m
    normals: Floats  # (k, 3) toward the first body; of no use where they intersect
    depths: Floats  # m: how far the true surfaces stand out from what was measured

    @property
    def clearances(self) -> Floats:
        """In m, between the true surfaces."""
        return self.distances - self.depths

    def only(self, rows: Ints | Bools) -> "Proximities":
        return Proximities(*(column[rows] for column in self))  # type: ignore[arg-type]


def joined(found: Iterable[Proximities]) -> Proximities:
    none = Proximities(np.empty(0, np.int64), np.empty(0), np.empty((0, 3)), np.empty((0, 3)), np.empty(0))
    return Proximities(*map(np.concatenate, zip(none, *found, strict=True)))
