"""The launches that put islands to sleep."""

from typing import Any

from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Array
from mime_warp.kernels.step import sleep, waking
from mime_warp.kernels.types.summaries import REST_SUMMARIES
from mime_warp.solver.islands import IslandSet
from mime_warp.solver.layout.layout import SolverLayout


class Sleep:
    allowed = True

    def __init__(self, launch: Launcher, layout: SolverLayout, island_set: IslandSet) -> None:
        self._launch, self._layout, self._island_set = launch, layout, island_set
        self._committed = launch.memory.warm_start("rest", layout.particle_count, sleep.RestState)
        launch.memory.leave_untraced(self._committed)
        self._current = launch.memory.scratch(layout.particle_count, sleep.RestState)
        self._summaries = island_set.by_place(REST_SUMMARIES)

    def judge(self, clock: Any, outcome: Any) -> None:
        """At the start of a step: the islands that are at rest are no longer active."""
        if not self.allowed:
            return
        launch, layout, islands = self._launch, self._layout, self._island_set.islands
        given = clock, layout.bodies, layout.particles, outcome, islands, self._committed
        launch(sleep.summarise_rest, layout.particle_count, *given, self._current, self._summaries)
        self._island_set.fold(REST_SUMMARIES, self._summaries)
        launch(sleep.fall_asleep, layout.body_count, self._summaries, islands)
        launch(sleep.note_sleepers, layout.body_count, layout.bodies, islands)

    def disturb(self, particles: Array) -> None:
        self._launch(waking.disturb, len(particles), particles, self._committed)

    def commit(self) -> None:
        self._launch.copy(self._current, self._committed)

    def wake(self, worlds: Array) -> None:
        layout = self._layout
        self._launch(
            sleep.wake, layout.particle_count, layout.bodies, layout.particles.body, worlds, self._committed
        )
