"""Groups the bodies into islands, and their particles into a run for each."""

from typing import Any

import numpy as np

from mime_warp.arrays import Ints
from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Array, Role, make
from mime_warp.backend.reductions import fold
from mime_warp.geometry.topology import components
from mime_warp.kernels.base.reductions import Reduction, Runs
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.step import islands
from mime_warp.kernels.step.active_lists import Listable
from mime_warp.kernels.types.islands import Island, Islands
from mime_warp.solver.layout.layout import SolverLayout


class IslandSet:
    def __init__(self, launch: Launcher, layout: SolverLayout) -> None:
        self._launch, self._layout = launch, layout
        memory, bodies, particles = launch.memory, layout.body_count, layout.particle_count
        self._moving_bodies = sum(each.bodies.size for each in layout.placements.values() if each.model.moves)
        self.islands: Any = make(
            Islands,
            sleep=memory.scratch(bodies, int),
            label=memory.scratch(bodies, int),
            states=memory.scratch(bodies, Island),
            particles=memory.scratch(particles, int),
            places=memory.scratch(bodies, int),
            runs=make(Runs, of=memory.scratch(particles, int), spans=memory.scratch(bodies, Span)),
        )
        self.busy = memory.scratch(layout.worlds, int)  # 1 for the worlds that have an active island
        self._committed_sleep = memory.warm_start("sleep", bodies, int)
        self._committed_labels = memory.upload(Role.WARM_START, layout.first_siblings, int, "islands")
        self._lowered = memory.scratch(bodies, int)
        self._keys, self._order = memory.scratch(2 * bodies, int), memory.scratch(2 * bodies, int)
        self._counts, self._starts = memory.scratch(bodies + 1, int), memory.scratch(bodies + 1, int)
        self._scratch = launch.scan_scratch(bodies + 1)
        self._changed = memory.scratch(1, int)
        self.active_islands = self.active_list(memory.constant(np.arange(bodies), int))
        self.active_places = self.active_list(self.islands.runs.of)

    def active_list(self, owners: Array, count: Array | None = None, are_bodies: bool = False) -> ActiveList:
        """`owners` gives each item's island or body, and `count` (1,) how many items are in use."""
        listable = make(
            Listable, owners=owners, labels=self.islands.label if are_bodies else None, count=count
        )
        return ActiveList(self._launch, listable, self.islands.states, self._moving_bodies)

    def active_list_at(self, particles: Ints) -> ActiveList:
        """Of items that each belong to the island of one of these `particles`."""
        bodies = self._launch.memory.constant(self._layout.particle_bodies()[particles], int)
        return self.active_list(bodies, are_bodies=True)

    def tie(self, stencils: Ints) -> None:
        """At build: keep the bodies of each row of particles in one island, as siblings. -1 is none."""
        layout = self._layout
        table, own = layout.bodies.numpy().copy(), np.arange(layout.body_count)
        bodies = layout.particle_bodies()[np.where(stencils < 0, stencils[:, :1], stencils)]
        links = [np.column_stack([bodies[:, 0], other]) for other in bodies.T]
        labels = components(
            len(own), np.concatenate([np.column_stack([own, table["first_sibling"]]), *links])
        )
        order = np.argsort(labels, kind="stable")
        table["first_sibling"] = order[np.searchsorted(labels[order], labels)]
        table["next_sibling"][order[:-1]] = np.where(np.diff(labels[order]) == 0, order[1:], -1)
        layout.bodies.assign(table)
        self._committed_labels.assign(np.ascontiguousarray(table["first_sibling"]))

    def by_place(self, reduction: Reduction) -> Array:
        """Scratch for a value of each particle, which `fold` can then take."""
        return self._launch.memory.scratch(self._layout.particle_count, reduction.dtype)

    def fold(self, reduction: Reduction, values: Array, only_iterating: bool = False) -> None:
        """Prepare `values` for totals by island."""
        places = self.active_places.extent if only_iterating else self._layout.particle_count
        fold(self._launch, reduction, places, self.islands.runs, values, self._layout.worlds)

    def total(self, reduction: Reduction, values: Array, kernel: Any, *outputs: Array) -> None:
        """Launch a kernel that takes the totals of `values` for each island that is iterating."""
        self.fold(reduction, values, only_iterating=True)
        self._launch(kernel, self.active_islands.extent, values, self.islands, *outputs, cost=4)

    def mark_busy(self) -> None:
        self._launch.clear(self.busy)
        self._launch(islands.mark_busy, self._layout.body_count, self._layout.bodies, self.islands, self.busy)

    def regroup(self, neighbours: Any) -> None:
        """A world that is done keeps its islands, so that the passes of others leave no trace in it."""
        launch, layout, labels = self._launch, self._layout, self.islands.label

        def spread() -> None:
            launch.clear(self._changed)
            given = self.busy, self.islands.sleep, layout.bodies, neighbours, labels
            launch(islands.spread_labels, layout.body_count, *given, self._lowered, self._changed)
            launch.copy(self._lowered, labels)

        launch(islands.dissolve, layout.body_count, layout.bodies, self.busy, self.islands)
        spread()
        launch.repeat(self._changed, spread)
        self._order_particles()

    def _order_particles(self) -> None:
        launch, layout, count = self._launch, self._layout, self._layout.body_count
        launch(islands.key_bodies, count, self.islands.label, self._keys, self._order)
        launch.sort(self._keys, self._order, count, count - 1)
        launch(islands.count_particles, count, layout.bodies, self._order, self._counts)
        launch.scan(self._counts, self._starts, self._scratch)
        launch(islands.span_islands, count, self._keys, self._order, self._starts, self.islands)
        launch(
            islands.order_particles, layout.particle_count, layout.bodies, layout.particles.body, self.islands
        )

    def commit(self) -> None:
        self._launch.copy(self.islands.label, self._committed_labels)
        self._launch.copy(self.islands.sleep, self._committed_sleep)

    def resume(self, forgotten: Array) -> None:
        """Go back to the islands of the last whole step, but for the worlds that `forgotten` marks."""
        given = self._layout.bodies, forgotten, self._committed_sleep, self._committed_labels
        self._launch(islands.forget, self._layout.body_count, *given)
        self.rewind()

    def rewind(self) -> None:
        self._launch.copy(self._committed_sleep, self.islands.sleep)
        self._launch.copy(self._committed_labels, self.islands.label)
        self._order_particles()
