"""The launches that say how far velocities may be carried on to the end of a substep."""

from typing import Any

from mime_warp.kernels.step import extrapolation
from mime_warp.kernels.types.particles import Extrapolation
from mime_warp.kernels.types.summaries import TRENDS
from mime_warp.solver.terms.term import SolverContext


class Extrapolator:
    def __init__(self, context: SolverContext) -> None:
        self._context, memory, layout = context, context.launch.memory, context.layout
        self._motions = memory.warm_start("motions", layout.particle_count, extrapolation.Motion)
        self._trends = context.island_set.by_place(TRENDS)
        self._by_island = memory.scratch(layout.body_count, Extrapolation)

    def judge(self, outcome: Any) -> None:
        """Fill in `Particles.extrapolations`."""
        launch, clock, layout, island_set, assembly = self._context
        particles, islands = layout.particles, island_set.islands
        given = clock, layout.bodies, particles, outcome, assembly.system.grounded, islands, self._motions
        launch(extrapolation.summarise_trends, layout.particle_count, *given, self._trends)
        island_set.fold(TRENDS, self._trends)
        launch(
            extrapolation.judge_trends, layout.body_count, particles, self._trends, islands, self._by_island
        )
        spread = clock, layout.bodies, islands, self._by_island, particles
        launch(extrapolation.spread_trends, layout.body_count, *spread)
