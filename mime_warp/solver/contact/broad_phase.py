"""The broad phase: moves the surfaces, refits their BVHs, and lists the pairs of bodies that may meet."""

from itertools import zip_longest
from typing import Any

import numpy as np

from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Role, make, records, records_from
from mime_warp.geometry.bvh import build_bvh
from mime_warp.kernels.collision import neighbours, pairs, placement
from mime_warp.kernels.types.particles import DEFORMABLE, RIGID
from mime_warp.kernels.types.surfaces import BvhNode, Move, Neighbours
from mime_warp.solver.islands import IslandSet
from mime_warp.solver.layout.layout import SolverLayout

FEW_BODIES = 16  # in a world: not worth sorting
KEY_BITS = 30


class BroadPhase:
    first_capacity = 16  # neighbours for each body

    def __init__(self, launch: Launcher, layout: SolverLayout, island_set: IslandSet) -> None:
        self._launch, self._layout, self._island_set = launch, layout, island_set
        self._islands = island_set.islands
        memory, count = launch.memory, layout.body_count
        self.moves = memory.scratch(count, Move)
        self._keys = memory.scratch(2 * count, int)
        self._order = memory.upload(Role.SCRATCH, np.arange(2 * count), int)
        self._scratch = launch.scan_scratch(count + 1)
        self.neighbours: Any = make(
            Neighbours, starts=memory.scratch(count + 1, int), ends=memory.scratch(count, int)
        )
        self.needed = self.neighbours.starts[count:]
        self.reserve(self.first_capacity * count)
        self._lay_out_body_bvhs()
        self._lay_out_deformable_bvhs()

    def reserve(self, capacity: int, keep: bool = True) -> None:
        """Nothing in it outlasts a pass."""
        self.capacity = max(1, capacity)
        self.neighbours.bodies = self._launch.memory.scratch(self.capacity, int)

    def _lay_out_body_bvhs(self) -> None:
        """A BVH for each world, of fixed form, whose leaves take the bodies in their Morton order."""
        memory, layout = self._launch.memory, self._layout
        bvh = build_bvh(*np.zeros((2, layout.bodies_per_world, 3)))
        size, count = len(bvh.skips), layout.body_count
        roots = size * np.arange(layout.worlds)[:, None]
        lengths = {
            "leaf_of": count,
            "counts": count + 1,
            "stash": neighbours.STASH * count,
            "disturbed": count,
        }
        bvh_nodes = records(BvhNode, roots.size * size, skip=(roots + bvh.skips).ravel(), item=-1)
        self._body_bvh: Any = make(
            neighbours.BodyBvh,
            bvh_nodes=memory.upload(Role.SCRATCH, bvh_nodes, BvhNode),
            size=size,
            any_disturbed=memory.scratch(1, int),
            **{name: memory.scratch(length, int) for name, length in lengths.items()},
        )
        self._body_leaves = memory.constant((roots + np.flatnonzero(bvh.items >= 0)).ravel(), int)
        self._body_levels = [memory.constant((roots + level).ravel(), int) for level in reversed(bvh.levels)]
        moving = [p.model for p in layout.placements.values() if p.model.moves]
        self._cell = float(np.median(np.repeat([p.size for p in moving], [len(p.poses) for p in moving])))
        self._bits = min(
            (KEY_BITS - (layout.worlds - 1).bit_length()) // 3, layout.bodies_per_world.bit_length() // 2 + 1
        )

    def _lay_out_deformable_bvhs(self) -> None:
        leaves, levels = [np.empty((0, 2))], []
        for p in self._layout.placements.values():
            if p.model.motion == "deformable" and (bvh := p.hull.bvh):
                roots = p.roots.reshape(-1, 1)
                columns = np.broadcast_arrays(roots + np.flatnonzero(bvh.items >= 0), p.bodies.reshape(-1, 1))
                leaves.append(np.stack(columns, axis=2).reshape(-1, 2))
                levels.append([(roots + level).ravel() for level in bvh.levels])
        constant = self._launch.memory.constant
        self._deformable_leaves = constant(
            records_from(placement.DeformableLeaf, np.concatenate(leaves)), placement.DeformableLeaf
        )
        merged = [np.concatenate(level) for level in zip_longest(*levels, fillvalue=np.empty(0))]
        self._deformable_levels = [constant(level, int) for level in reversed(merged)]

    def sort_bodies(self) -> None:
        """Once a step is enough: the order only makes the BVH tighter."""
        layout = self._layout
        if layout.bodies_per_world > FEW_BODIES:
            given = layout.surfaces, layout.particles, self._cell, self._bits
            self._launch(neighbours.morton_keys, layout.body_count, *given, self._keys, self._order)
            self._launch.sort(
                self._keys, self._order, layout.body_count, (layout.worlds << 3 * self._bits) - 1
            )

    def sweep(self) -> None:
        """Put the bodies' frames and the deformable vertices on their paths, as far as `moves` says."""
        layout = self._layout
        self._launch(
            placement.sweep_bodies,
            layout.body_count,
            layout.particles,
            self.moves,
            layout.surfaces,
        )
        if layout.has_deformable:
            self._place(DEFORMABLE)

    def place_rigid_vertices(self) -> None:
        self._place(RIGID)

    def _place(self, motion: int) -> None:
        layout = self._layout
        given = motion, self._islands, layout.vertex_owners, layout.particles, self.moves
        self._launch(placement.place_vertices, len(layout.vertex_owners), *given, layout.surfaces)

    def count_neighbours(self) -> None:
        launch, layout, bvh = self._launch, self._layout, self._body_bvh
        launch(
            placement.box_triangles, len(self._deformable_leaves), self._deformable_leaves, layout.surfaces
        )
        for level in self._deformable_levels:
            launch(placement.box_children, len(level), level, layout.surfaces.bvh_nodes)
        given = layout.surfaces, self._order, self._body_leaves
        launch(placement.box_bodies, layout.body_count, *given, bvh.bvh_nodes, bvh.leaf_of)
        for level in self._body_levels:
            launch(placement.box_children, len(level), level, bvh.bvh_nodes)
        self._list(filling=0)
        launch.repeat(bvh.any_disturbed, self._wake_disturbed)
        launch.scan(bvh.counts, self.neighbours.starts, self._scratch)

    def _wake_disturbed(self) -> None:
        """Wake the archived islands that a body has come near, and list their neighbours too."""
        self._launch(
            neighbours.wake_disturbed, self._layout.body_count, self._body_bvh.disturbed, self._islands
        )
        self._launch.clear(self._body_bvh.disturbed)
        self._launch.clear(self._body_bvh.any_disturbed)
        self._list(filling=0)

    def fill_neighbours(self) -> None:
        self._list(filling=1)

    def choose_pairs(self) -> None:
        given = self._layout.surfaces, self._islands, self.neighbours
        self._launch(pairs.choose_pairs, self._layout.body_count, *given, cost=4, uneven=True)

    def _list(self, filling: int) -> None:
        layout = self._layout
        given = filling, layout.surfaces, layout.tables, self._islands, self._island_set.busy, self._body_bvh
        self._launch(
            neighbours.list_neighbours, layout.body_count, *given, self.neighbours, cost=4, uneven=True
        )
