"""Builds the trees of `kernels.base.kd_trees` within a step."""

import math

import numpy as np
import warp as wp

from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Array, make, records
from mime_warp.kernels.base import kd_trees
from mime_warp.kernels.base.spans import Span


class KdForest:
    """`trees` trees of `size` points each, with at most `leaf_size` in a leaf."""

    def __init__(self, launch: Launcher, trees: int, size: int, leaf_size: int) -> None:
        self._launch, memory = launch, launch.memory
        self.trees, self.points = trees, trees * size
        self.depth = max(1, math.ceil(math.log2(size / leaf_size)))
        bounds = [np.arange(2**level + 1) * size >> level for level in range(self.depth + 1)]
        first, end = (np.concatenate([[0], *(each[part] for each in bounds)]) for part in np.s_[:-1, 1:])
        self._keys = memory.scratch(2 * self.points, wp.int64)
        self.slots = memory.scratch(self.points, int)  # of each point
        self.forest = make(
            kd_trees.Forest,
            size=size,
            depth=self.depth,
            spans=memory.constant(records(Span, len(first), first=first, end=end), Span),
            order=memory.scratch(2 * self.points, int),
            cells=memory.scratch(trees * len(first), kd_trees.Cell),
        )

    def cells_at(self, level: int) -> int:
        """How many all the trees have at that level."""
        return self.trees << level

    def build(self, positions: Array) -> None:
        """From `positions` (trees * size,) in m."""
        launch, forest = self._launch, self.forest
        for level in range(self.depth):
            launch(kd_trees.survey, self.cells_at(level), forest, level, positions, cost=16)
            launch(kd_trees.make_keys, self.points, forest, level, positions, self._keys)
            launch.sort(self._keys, forest.order, self.points, self.cells_at(level) * kd_trees.KEY_STEPS - 1)
        launch(kd_trees.bound_leaves, self.cells_at(self.depth), forest, positions, self.slots, cost=16)
        for level in reversed(range(self.depth)):
            launch(kd_trees.bound_parents, self.cells_at(level), forest, level)
