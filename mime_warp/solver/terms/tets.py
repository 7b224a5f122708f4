"""The elastic energy of linear tetrahedra."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.memory import Array, Role, make, records
from mime_warp.core.errors import not_differentiated
from mime_warp.geometry.smoothing import shape_gradients
from mime_warp.kernels.adjoint import solids
from mime_warp.kernels.base.algebra import mat33
from mime_warp.kernels.elastic import tets
from mime_warp.model.materials import MODULES
from mime_warp.solver.layout.placement import Placement
from mime_warp.solver.terms.term import SolverContext, Term


class TetMeshAtRest(NamedTuple):
    """The tets of one copy of a body."""

    placement: Placement[Any]
    corners: Ints  # (tets, 4) among the copy's particles
    points: Floats  # (tets, 4, 3) m
    moduli: tuple[float, float]  # Pa: Lame's mu and lambda
    volume: float | None = None  # m^3 that each stands for, if not its own
    barrier: float | None = None  # Pa: the scale of the barrier on small volumes, if not mu + lambda
    damping: float = 0.0  # s
    further: tuple[float, float] = (0.0, 0.0)  # Pa: see `Moduli`

    def table(self) -> NDArray[Any]:
        """For every copy."""
        volumes, gradients = shape_gradients(self.points)
        one = records(tets.Tet, len(volumes), gradients=gradients[:, 1:], volume=self.volume or volumes)
        material = one["material"]
        material["moduli"]["mu"], material["moduli"]["lam"] = self.moduli
        material["moduli"]["further"][:, :2] = self.further
        material["barrier"], material["damping"] = self.barrier or sum(self.moduli), self.damping
        table = np.tile(one, self.placement.particles.size)
        table["particles"] = self.placement.stencils(self.corners)
        return table


class TetElasticity(Term):
    def __init__(
        self, context: SolverContext, material: str, meshes: Sequence[TetMeshAtRest], are_cages: bool = False
    ) -> None:
        super().__init__(context)
        self._name, self._material = material, import_module(MODULES[material]).MATERIAL
        table = np.concatenate([each.table() for each in meshes])
        firsts = table["particles"][:, 0].copy()
        self._active = self.island_set.active_list_at(firsts)
        self._tets = make(
            tets.Tets,
            items=self.launch.memory.parameter(
                "tets", table, tets.Tet, worlds=lambda: self.layout.particle_worlds()[firsts]
            ),
            first_element=self.assembly.add_elements(table["particles"], has_limits=True),
            linearised=self.launch.memory.scratch(len(table), mat33),
            are_cages=int(are_cages),
        )
        self.launch.memory.leave_untraced(self._tets.linearised)

    def begin_substep(self) -> None:
        self.launch.clear(self._tets.linearised)

    def active_lists(self) -> Iterable[ActiveList]:
        return [self._active]

    def linearise(self) -> None:
        given = self.particles, self.islands, self._tets, self.assembly.elements
        self.launch(self._material.linearise, self._active.extent, *given)

    def evaluate(self, step: Array) -> None:
        given = self.particles, self.islands, step, self._tets, self.assembly.elements
        self.launch(self._material.evaluate, self._active.extent, *given)

    def limit(self, step: Array | None) -> None:
        given = self.particles, self.islands, step, self._tets, self.assembly.elements
        self.launch(tets.limit_tets, self._active.whole if step is None else self._active.extent, *given)

    @cached_property
    def _traced(self) -> solids.SolidKernels:
        if self._material.dilation not in solids.DILATIONS:
            raise not_differentiated(f"the material '{self._name}'", "Use another.")
        return solids.solid_kernels(self._material)

    @cached_property
    def _solids(self) -> Any:
        zeros = partial(self.launch.memory.zeros, Role.GRADIENT, len(self._tets.items))
        own = {"strains": zeros(solids.Strained), "tet_starts": zeros(solids.Start), **self._patch_arrays()}
        return make(solids.SolidBalance, ends=self.assembly.ends, **own)

    def _patch_arrays(self) -> dict[str, Array]:
        """Those of `SolidBalance`."""
        return {}

    def reopen(self) -> None:
        self.launch.clear(self._tets.linearised)

    def _strain(self, is_end: int) -> None:
        given = self.particles, self.islands, self._tets, self._solids
        self.launch(self._traced.strain_tets, self._active.extent, is_end, *given)

    def begin_balance(self) -> None:
        self._strain(is_end=0)

    def balance(self) -> None:
        self._strain(is_end=1)
        given = self.particles, self.islands, self._tets, self._solids, self.assembly.elements
        self.launch(self._traced.load_tets, self._active.extent, *given)
