"""The linear system of a Newton iteration: where terms leave their parts, and how those are gathered."""

from functools import cached_property
from typing import Any

import numpy as np

from mime_warp.arrays import Ints, starts_of
from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Array, Role, make
from mime_warp.kernels.base.algebra import f64, mat33, mat66, vec3, vec6
from mime_warp.kernels.linear import assembly, elements
from mime_warp.kernels.types.linear_system import (
    ELEMENT_BLOCKS,
    ElasticHessian,
    Elements,
    LinearSystem,
    TermSums,
)
from mime_warp.kernels.types.particles import DEPENDENT, IMMOVABLE
from mime_warp.kernels.types.summaries import ResidualNorms
from mime_warp.solver.islands import IslandSet
from mime_warp.solver.layout.layout import SolverLayout


class SystemAssembly:
    """Terms first say what they will give, by `add_elements` or `add_products`. Then `finish` lays it out."""

    def __init__(self, launch: Launcher, layout: SolverLayout, island_set: IslandSet, workspace: Any) -> None:
        self._launch, self._layout, self._island_set, self._workspace = launch, layout, island_set, workspace
        memory = launch.memory
        types = {"grounded": int, "norms": ResidualNorms}
        types |= dict.fromkeys(("sliding", "error_by_force", "error_by_torque", "errors", "curvatures"), f64)
        types |= dict.fromkeys(("turning", "sliding_inverse", "transfer", "turning_inverse"), mat33)
        types |= dict.fromkeys(("solution", "residual", "preconditioned", "direction", "product"), vec6)
        roles = layout.particles.role.numpy()
        dependents = layout.particle_count * bool((roles >= DEPENDENT).any())
        self.system: Any = make(
            LinearSystem,
            idle=memory.upload(Role.SCRATCH, roles == IMMOVABLE, int),
            blocks=memory.scratch(dependents, mat66),
            last_force=memory.scratch(dependents, vec3),
            **{name: memory.scratch(layout.particle_count, dtype) for name, dtype in types.items()},
        )
        self.elements: Any = Elements()
        self.hessian: Any = ElasticHessian()
        self.sums: Any = TermSums()
        self._corners = np.empty((0, 4), np.int64)
        self._has_products = self.has_limits = False
        self._particle_limits: Array | None = None

    @cached_property
    def active_particles(self) -> ActiveList:
        return self._island_set.active_list(self._layout.particles.body, are_bodies=True)

    @property
    def active_lists(self) -> list[ActiveList]:
        return [self.active_particles] if self.has_elements or self._has_products else []

    def add_elements(self, corners: Ints, has_limits: bool) -> int:
        """Add stencils of up to four particles, (count, k), to `elements`. Returns the first's number."""
        first = len(self._corners)
        padded = np.pad(corners, ((0, 0), (0, 4 - corners.shape[1])), constant_values=-1)
        self._corners = np.concatenate([self._corners, padded])
        self.has_limits |= has_limits
        return first

    def add_products(self) -> None:
        """Make room in `sums` for a term that gives its Hessian as a product."""
        self._has_products = True

    def add_limits(self) -> Array:
        """For a term with no elements: where it gives each of its particles' safe fraction of a move."""
        if self._particle_limits is None:
            ones = np.ones(self._layout.particle_count)
            self._particle_limits, self.has_limits = self._launch.memory.upload(Role.SCRATCH, ones, f64), True
        return self._particle_limits

    def finish(self) -> None:
        memory, count = self._launch.memory, self._layout.particle_count
        self.sums.force = memory.scratch(count * len(self.active_lists), vec3)
        self.sums.diagonal = memory.scratch(count * self._has_products, mat33)
        self.sums.product = memory.scratch(count * self._has_products, vec3)
        self.sums.slope_error = memory.scratch(count * self._has_products, f64)
        corners = self._corners
        a, b = np.indices((4, 4)).reshape(2, -1)
        pair = np.maximum(a, b) * (np.maximum(a, b) + 1) // 2 + np.minimum(a, b)
        is_pair = np.minimum(corners[:, a], corners[:, b]) >= 0
        sources = (2 * (ELEMENT_BLOCKS * np.arange(len(corners))[:, None] + pair) + (a < b))[is_pair]
        keys, block_of = np.unique((corners[:, a] * count + corners[:, b])[is_pair], return_inverse=True)
        self.hessian.starts = memory.constant(starts_of(keys // count, count), int)
        self.hessian.columns = memory.constant(keys % count, int)
        self.hessian.blocks = memory.scratch(len(keys), mat33)
        used, own = np.flatnonzero(corners >= 0), self.elements
        own.forces = memory.scratch(4 * len(corners), vec3)
        own.blocks = memory.scratch(ELEMENT_BLOCKS * len(corners), mat33)
        own.slopes = memory.scratch(len(corners), f64)
        own.limits = memory.upload(Role.SCRATCH, np.ones(len(corners)), f64)
        own.corner_starts = memory.constant(starts_of(corners.flat[used], count), int)
        own.corners = memory.constant(used[np.argsort(corners.flat[used], kind="stable")], int)
        own.source_starts = memory.constant(starts_of(block_of, len(keys)), int)
        own.sources = memory.constant(sources[np.argsort(block_of, kind="stable")], int)
        memory.leave_untraced(self.hessian.blocks, own.forces, own.blocks, own.slopes, own.limits)

    @cached_property
    def ends(self) -> Array:
        """For the terms' `balance`: where each particle ends the substep, in m."""
        return self._launch.memory.zeros(Role.GRADIENT, self._layout.particle_count, vec3)

    @property
    def has_elements(self) -> bool:
        return len(self._corners) > 0

    def gather_elements(self) -> None:
        if self.has_elements:
            given = self._layout.particles, self._island_set.islands, self.elements, self.sums, self.hessian
            self._launch(elements.gather_elements, self.active_particles.extent, *given)

    def assemble(self) -> None:
        """Once the terms have been linearised."""
        launch, layout = self._launch, self._layout
        self.gather_elements()
        launch(
            assembly.assemble,
            self._island_set.active_places.extent,
            layout.bodies,
            *self._rows(),
            cost=8,
            uneven=True,
        )

    def multiply(self) -> None:
        """Once the terms have left their products."""
        self._launch(assembly.multiply_rows, self._island_set.active_places.extent, *self._rows())

    def gather_limits(self, only_iterating: bool) -> None:
        """Once the terms have left their limits: give each particle the least of its elements'."""
        if self.has_limits:
            extent = self.active_particles.extent if only_iterating else self.active_particles.whole
            given = self.elements, self._particle_limits, self._layout.particles
            self._launch(elements.gather_limits, extent, *given)

    def _rows(self) -> tuple[Any, ...]:
        islands = self._island_set.islands
        return self._layout.particles, self.hessian, self.sums, islands, self._workspace, self.system
