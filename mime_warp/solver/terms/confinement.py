"""Confinement: a unilateral constraint on where a rigid body's centre may be."""

from functools import cached_property

from mime_warp.backend.memory import Array, Role
from mime_warp.kernels.adjoint.confinement import constrain
from mime_warp.kernels.step import confinement
from mime_warp.kernels.types.confinements import Confinement
from mime_warp.solver.terms.term import SolverContext, Term


class ConfinementConstraint(Term):
    """It has no energy within its region, and every iterate is there."""

    def __init__(self, context: SolverContext) -> None:
        super().__init__(context)
        self.particles.confinements = self.launch.memory.scratch(self.layout.particle_count, Confinement)

    def begin_solve(self) -> None:
        self._project(after_step=0)

    def judge_step(self, summaries: Array) -> None:
        given = self.layout.bodies, self.islands, self.assembly.system, self.particles
        self.launch(confinement.estimate_multipliers, self.island_set.active_places.extent, *given, summaries)

    def accept_step(self) -> None:
        self._project(after_step=1)

    @cached_property
    def _solved(self) -> Array:
        return self.launch.memory.zeros(Role.GRADIENT, self.layout.particle_count, Confinement)

    def reopen(self) -> None:
        self.launch.copy(self.particles.confinements, self._solved)

    def balance(self) -> None:
        """It has no energy."""

    def reduce_balance(self) -> None:
        given = self._solved, self.particles, self.assembly.system
        self.launch(constrain, self.layout.particle_count, *given)

    def _project(self, after_step: int) -> None:
        given = after_step, self.layout.bodies, self.islands, self.particles
        self.launch(confinement.project_trials, self.layout.particle_count, *given)
