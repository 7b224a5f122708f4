"""Sums the fields of a group's dipoles at a set of points: pair by pair, or by a tree where they are many."""

import math
from typing import Any

import numpy as np
import warp as wp

from mime_warp.arrays import Ints
from mime_warp.backend.kd_trees import KdForest
from mime_warp.backend.memory import Array, make
from mime_warp.core.errors import not_differentiated
from mime_warp.kernels.base.algebra import f64, mat33, vec2, vec3
from mime_warp.kernels.fields import dipole_sums, multipoles
from mime_warp.kernels.fields.dipoles import Dipole
from mime_warp.kernels.fields.quartets import Quartet
from mime_warp.runtime.runtime_group import RuntimeGroup

# A tree pays from about so many dipoles in a world, at so many points.
LEAST_DIPOLES, LEAST_POINTS = 500, 200
LEAF_SIZE = 96


def needs_tree(dipoles: int, points: int) -> bool:
    return dipoles >= LEAST_DIPOLES and points >= LEAST_POINTS


class DipoleTree:
    """Over the copies of one node, in each world."""

    def __init__(self, group: RuntimeGroup, node: str, dipoles: Array) -> None:
        rows, scratch = group.port_table.own_rows(node), group.memory.scratch
        self._launch, self._dipoles, self._first = group.launcher, dipoles, int(rows[0, 0])
        self._trees = KdForest(group.launcher, rows.shape[0], rows.shape[1], LEAF_SIZE)
        self._positions, count = scratch(rows.size, vec3), len(self._trees.forest.cells)
        leaves = self._trees.cells_at(self._trees.depth)
        self._cells = make(
            multipoles.Expansions,
            first=self._first,
            dipoles=scratch(rows.size, Dipole),
            quartets=scratch((leaves, math.ceil(rows.size / leaves / 4)), Quartet),
            terms=scratch((count, multipoles.COLUMNS), multipoles.Term),
            **{name: scratch((count, multipoles.COLUMNS), vec2) for name in ("harmonics", "moments")},
            **{name: scratch(count, f64) for name in ("powers", "errors")},
        )

    def sort(self) -> None:
        """After the dipoles have moved."""
        self._launch(
            multipoles.take_positions, self._trees.points, self._first, self._dipoles, self._positions
        )
        self._trees.build(self._positions)

    def expand(self) -> None:
        """After their moments have changed."""
        launch, trees, forest, cells = self._launch, self._trees, self._trees.forest, self._cells
        launch(multipoles.expand_leaves, trees.cells_at(trees.depth), forest, self._dipoles, cells, cost=256)
        launch(multipoles.prepare_shifts, len(forest.cells), forest, cells, cost=8)
        for level in reversed(range(trees.depth)):
            moments = trees.cells_at(level) * multipoles.COLUMNS
            launch(multipoles.expand_parents, moments, forest, level, cells, cost=8)
        launch(multipoles.differentiate, cells.terms.size, forest, cells, cost=4)

    def sum_at(self, probes: Any, points: Array) -> None:
        given = self._trees.forest, self._trees.slots, self._cells, probes, points
        self._launch(multipoles.sum_cells, len(points), *given, cost=256, uneven=True)


class DipoleSums:
    """`rows` (points, 2) is the span of `dipoles` that each point feels. `arrays` are more of `Probes`."""

    def __init__(self, group: RuntimeGroup, dipoles: Array, rows: Ints, **arrays: Array) -> None:
        self._group, self._dipoles, self._rows = group, dipoles, np.array(rows)
        for name, dtype in (("fluxes", vec3), ("gradients", mat33)):
            if name not in arrays:
                arrays[name] = group.memory.scratch(len(rows), dtype)
        self.probes = make(dipole_sums.Probes, rows=group.memory.constant(rows, wp.vec2i), **arrays)
        self._direct = make(dipole_sums.Probes, rows=group.memory.constant(rows, wp.vec2i), **arrays)
        self._trees: dict[str, DipoleTree] = {}
        self._walks: list[tuple[DipoleTree, Array]] = []

    def use_tree(self, node: str, points: Ints) -> None:
        """For these `points`, each of which feels all copies of `node` in its world."""
        if node not in self._trees:
            self._trees[node] = DipoleTree(self._group, node, self._dipoles)
        self._walks.append((self._trees[node], self._group.memory.constant(points, int)))
        self._rows[points] = 0
        self._direct.rows.assign(self._rows.astype(np.int32))

    def sort(self) -> None:
        """After the dipoles have moved."""
        for node, tree in self._trees.items():
            if self._group.launcher.is_tracing:
                what = f"the tree that sums the fields of the copies of '{node}'"
                raise not_differentiated(what, f"Give it fewer than {LEAST_DIPOLES} copies.", node)
            tree.sort()

    def add_up(self) -> None:
        """Fill the fields of `probes`."""
        sum_pairs(self._group, self._dipoles, self._direct, int(np.diff(self._rows).max()))
        for tree in self._trees.values():
            tree.expand()
        for tree, points in self._walks:
            tree.sum_at(self.probes, points)


def sum_pairs(group: RuntimeGroup, dipoles: Array, probes: Any, most: int) -> None:
    """No probe feels more than `most` dipoles."""
    group.launcher(dipole_sums.sum_pairs, len(probes.positions), dipoles, probes, cost=1 + most // 4)
