"""The twelve unknowns of each affine body, which its vertices follow with constant weights."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mime_warp.backend.addresses import addresses_of
from mime_warp.backend.memory import Array, make
from mime_warp.kernels.adjoint.cages import follow_corners, gather_forces
from mime_warp.kernels.affine import cages
from mime_warp.kernels.base.algebra import mat33, vec4
from mime_warp.model.bodies import AffineModel
from mime_warp.solver.layout.placement import Placement
from mime_warp.solver.terms.term import ReducedCoordinates, SolverContext, Unknowns


class AffineCoordinates(ReducedCoordinates):
    def __init__(self, context: SolverContext, placements: Sequence[Placement[AffineModel]]) -> None:
        super().__init__(context)
        memory, weights = (
            self.launch.memory,
            [each.model.weights for each in placements],
        )
        counts = [each.bodies.size for each in placements]
        self._count = sum(counts)
        self._corners = np.concatenate(
            [each.stencils(len(each.model.weights) + np.arange(4)[None]) for each in placements]
        )
        self._cages = make(
            cages.Cages,
            bodies=memory.constant(np.concatenate([each.bodies.ravel() for each in placements]), int),
            first_weights=memory.constant(np.cumsum([0, *map(len, weights)])[:-1].repeat(counts), int),
            weights=memory.constant(np.concatenate(weights), vec4),
            residuals=memory.scratch(self._count, cages.corners3),
            factors=memory.scratch((self._count, 4, 4), mat33),
        )

    def _run(self, kernel: Any, *arguments: Any) -> None:
        self.launch(
            kernel, self._count, self._cages, self.layout.bodies, self.particles, self.islands, *arguments
        )

    def reduce_rows(self) -> None:
        self._run(cages.assemble, self.assembly.hessian, self.assembly.system)

    def update_solution(self) -> None:
        self._run(cages.update_residual, self.assembly.system)

    def judge_step(self, summaries: Array) -> None:
        self._run(cages.limit_rotations, self.assembly.system.solution, summaries)

    def retract_step(self) -> None:
        self._run(cages.retract_steps, self.assembly.system.solution)

    def unknowns(self) -> Iterable[Unknowns]:
        corners = self._corners.ravel()
        velocities, solutions = (
            addresses_of(each)[corners, :3] for each in (self.particles.safe, self.assembly.system.solution)
        )
        masses = addresses_of(self.particles.mass)[corners].repeat(3)
        return [
            Unknowns(corners.repeat(3), velocities, addresses_of(self._cages.residuals), solutions, masses)
        ]

    def follow(self) -> None:
        self.launch(follow_corners, self._count, self._cages, self.layout.bodies, self.particles)

    def balance(self) -> None:
        """The cages' elasticity is another term's."""

    def reduce_balance(self) -> None:
        self.launch(gather_forces, self._count, self._cages, self.layout.bodies, self.assembly.system)
