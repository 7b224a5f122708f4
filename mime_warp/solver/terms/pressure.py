"""The work of a pressure on the closed walls of soft bodies and shells."""

from collections.abc import Callable, Iterable
from typing import Any

import warp as wp

from mime_warp.arrays import Ints
from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.memory import Array, make
from mime_warp.kernels.base.algebra import f64
from mime_warp.kernels.elastic import pressure
from mime_warp.solver.terms.term import SolverContext, Term


class PressureWork(Term):
    """Its arguments are the arrays of those names in `Chambers`."""

    def __init__(self, context: SolverContext, pressures: Array, particles: Ints, walls: Ints) -> None:
        super().__init__(context)
        memory, self._count = self.launch.memory, len(particles)
        self._active = self.island_set.active_list_at(walls[:, 0])
        self._disturbed = memory.scratch(self._count, int)
        self._chambers = make(
            pressure.Chambers,
            pressures=pressures,
            borne=memory.warm_start("pressures borne", self._count, f64),
            modelled=memory.scratch(self._count, f64),
            particles=memory.constant(particles, int),
            walls=memory.constant(walls, wp.vec4i),
            first_element=self.assembly.add_elements(walls[:, :3], has_limits=False),
        )

    def active_lists(self) -> Iterable[ActiveList]:
        return [self._active]

    def prepare(self, wake: Callable[[Array], None]) -> None:
        self.launch(pressure.begin_chambers, self._count, self.particles, self._chambers, self._disturbed)
        wake(self._disturbed)

    def linearise(self) -> None:
        given = self.particles, self.islands, self._chambers, self.assembly.elements
        self.launch(pressure.linearise_walls, self._active.extent, *given)

    def balance(self) -> None:
        self.linearise()

    def judge_step(self, summaries: Array) -> None:
        given = self.particles, self.islands, self._chambers, summaries
        self.launch(pressure.judge_chambers, self._count, *given)

    def evaluate(self, step: Array) -> None:
        given = self.particles, self.islands, step, self._chambers, self.assembly.elements
        self.launch(pressure.evaluate_walls, self._active.extent, *given)

    def commit(self, outcome: Any) -> None:
        given = self.clock, self.layout.bodies, self.particles, self._chambers
        self.launch(pressure.commit_chambers, self._count, *given)
