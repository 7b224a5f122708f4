"""The contacts of sleeping bodies, kept apart from those that each pass goes over."""

from typing import Any

from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import make
from mime_warp.backend.reductions import fold
from mime_warp.kernels.base.algebra import vec6
from mime_warp.kernels.base.reductions import Runs
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.contact import archive
from mime_warp.kernels.step import sleep
from mime_warp.kernels.types.summaries import WRENCH_SUM
from mime_warp.solver.contact.cache import ContactBuffer
from mime_warp.solver.layout.layout import SolverLayout


class ContactArchive:
    def __init__(self, launch: Launcher, layout: SolverLayout, islands: Any, capacity: int) -> None:
        self._launch, self._layout, self._islands = launch, layout, islands
        memory, queries = launch.memory, layout.query_count
        self.archived = ContactBuffer(launch, layout, "archived contact", has_reactions=True)
        self._next = ContactBuffer(launch, layout, has_reactions=True)
        self._live_counts, self._counts = (memory.scratch(queries + 1, int) for _ in range(2))
        self._scratch = launch.scan_scratch(queries + 1)
        self.any_archiving, self._changed = memory.scratch(1, int), memory.scratch(1, int)
        self._runs = make(Runs, spans=memory.scratch(layout.body_count, Span))
        self.wrenches = memory.scratch(layout.body_count, vec6)  # of its contacts, on each fixed body
        self.needed = self._next.count
        self.reserve(capacity, keep=False)

    def reserve(self, capacity: int, keep: bool = True) -> None:
        scratch = self._launch.memory.scratch
        self.archived.resize(capacity, keep)
        self._next.resize(capacity)
        self._keys, self._order = scratch(2 * capacity, int), scratch(2 * capacity, int)
        self._runs.of, self._reactions = scratch(capacity, int), scratch(capacity, vec6)
        self.capacity = capacity

    def note_wakers(self) -> None:
        """Once a search has taken their contacts back."""
        self._launch(sleep.note_wakers, self._layout.body_count, self._islands, self._changed)

    def choose(self, clock: Any) -> None:
        """The bodies whose contacts are to be archived in this step."""
        layout = self._layout
        self._launch.clear(self.any_archiving)
        self._launch(
            sleep.begin_archiving, layout.body_count, clock, layout.bodies, self._islands, self.any_archiving
        )

    def count(self, live: ContactBuffer) -> None:
        """Count the contacts that the archive is to hold, into `needed`."""
        given = self._layout.queries.body, self._islands.sleep, live.cache, self.archived.cache
        self._launch(
            archive.count_archived, self._layout.query_count, *given, self._live_counts, self._counts
        )
        self._launch.scan(self._counts, self._next.cache.starts, self._scratch)

    def take_from(self, live: ContactBuffer, spare: ContactBuffer) -> None:
        launch, layout = self._launch, self._layout
        launch.scan(self._live_counts, spare.cache.starts, self._scratch)
        caches = (each.cache for each in (live, self.archived, spare, self._next))
        launch(archive.sort_out, layout.query_count, layout.queries.body, self._islands.sleep, *caches)
        spare.copy_to(live)
        self._next.copy_to(self.archived)
        launch(sleep.end_archiving, layout.body_count, self._islands, self._changed)

    def resume(self) -> None:
        self._changed.fill_(1)

    def sum_wrenches(self) -> None:
        self._launch.when(self._changed, self._sum)

    def _sum(self) -> None:
        launch, layout, cache = self._launch, self._layout, self.archived.cache
        keys, order, capacity = self._keys, self._order, self.capacity
        launch.clear(self._changed)
        launch(archive.key_reactions, capacity, layout.bodies, self._islands.sleep, cache, keys, order)
        launch.sort(keys, order, capacity, layout.body_count)
        launch(archive.span_reactions, layout.body_count, keys, self._runs)
        launch(archive.order_reactions, capacity, keys, order, cache, self._runs, self._reactions)
        fold(launch, WRENCH_SUM, capacity, self._runs, self._reactions)
        launch(archive.total_reactions, layout.body_count, self._runs, self._reactions, self.wrenches)
