"""The energy of stretching shells, with the barrier of their strain limits."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.memory import Array, Effect, records
from mime_warp.geometry.bending import plane_gradients
from mime_warp.geometry.topology import area_vectors
from mime_warp.kernels.adjoint.shells import load_triangles
from mime_warp.kernels.base.algebra import vec3
from mime_warp.kernels.elastic import triangles
from mime_warp.model.bodies import ShellModel
from mime_warp.solver.layout.placement import Placement
from mime_warp.solver.terms.term import SolverContext, Term


class MembraneElasticity(Term):
    def __init__(self, context: SolverContext, shells: Sequence[Placement[ShellModel]]) -> None:
        super().__init__(context)
        table = np.concatenate([self._table(each) for each in shells])
        self._is_limited = any(each.model.strain_limit for each in shells)
        table["element"] = self.assembly.add_elements(table["particles"], self._is_limited) + np.arange(
            len(table)
        )
        firsts, memory = table["particles"][:, 0].copy(), self.launch.memory
        self._active = self.island_set.active_list_at(firsts)
        self._normals = memory.scratch(len(table), vec3)
        self._triangles = memory.parameter(
            "triangles",
            table,
            triangles.Triangle,
            worlds=lambda: self.layout.particle_worlds()[firsts],
            effects={"material.limit": Effect.SHAPES},
        )

    def _table(self, placement: Placement[ShellModel]) -> NDArray[Any]:
        model, surface = placement.model, placement.model.surface
        table = records(triangles.Triangle, len(surface.triangles))
        table["gradients"] = plane_gradients(surface.vertices, surface.triangles)[1].reshape(-1, 4)
        table["volume"] = model.thickness * np.linalg.norm(
            area_vectors(surface.vertices, surface.triangles), axis=1
        )
        table["material"]["moduli"]["mu"], table["material"]["moduli"]["lam"] = model.lame
        table["material"]["moduli"]["further"][:, :2] = model.plasticity or (0.0, 0.0)
        table["material"]["damping"] = model.damping
        table["material"]["limit"] = model.strain_limit or 1e100
        if model.strain_limit:
            # The barrier must bear the shell's weight and stop its fall, however soft the material is.
            density = model.masses.sum() / table["volume"].sum()
            gravity = float(np.linalg.norm(self.layout.conditions.gravity))
            weight = density * surface.size * (gravity + 0.1 * surface.edge_length / self.clock.dt**2)
            table["material"]["strength"] = model.lame[0] * (model.strain_limit - 1.0) + weight
        table = np.tile(table, placement.particles.size)
        table["particles"] = placement.stencils(surface.triangles)
        return table

    def active_lists(self) -> Iterable[ActiveList]:
        return [self._active]

    def linearise(self) -> None:
        given = self.particles, self.islands, self._triangles, self._normals, self.assembly.elements
        self.launch(triangles.linearise_triangles, self._active.extent, *given)

    def balance(self) -> None:
        given = self.particles, self.islands, self.assembly.ends, self._triangles, self.assembly.elements
        self.launch(load_triangles, self._active.extent, *given)

    def evaluate(self, step: Array) -> None:
        given = self.particles, self.islands, step, self._triangles, self.assembly.elements
        self.launch(triangles.evaluate_triangles, self._active.extent, *given)

    def limit(self, step: Array | None) -> None:
        if self._is_limited:
            given = self.particles, self.islands, step, self._triangles, self.assembly.elements
            self.launch(
                triangles.limit_triangles, self._active.whole if step is None else self._active.extent, *given
            )


class StrainLimits(MembraneElasticity):
    """The barrier alone, for shells whose stretching is another term's."""

    def _table(self, placement: Placement[ShellModel]) -> NDArray[Any]:
        table = super()._table(placement)
        table["material"]["moduli"] = 0
        return table
