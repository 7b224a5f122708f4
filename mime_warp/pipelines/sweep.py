"""Runs every point of a grid: it forms batches, hands them out, and splits those that go wrong."""

import hashlib
import json
import math
from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from mime_warp.core.errors import SceneError
from mime_warp.core.files import caching_reads
from mime_warp.exporters.files.paths import protect_inputs
from mime_warp.pipelines.batches import Batch, Result, RunOptions, result_of
from mime_warp.pipelines.grid import Grid, Point
from mime_warp.pipelines.jobs import run_batch, settable
from mime_warp.pipelines.measures import Measures
from mime_warp.pipelines.pools import Lost, Pool
from mime_warp.pipelines.results_log import ResultsLog
from mime_warp.pipelines.sources import SceneSource, SceneSources
from mime_warp.pipelines.table import write_table

SAMPLES = 16  # of the points, or of an axis's values, that are tried before all are taken to be refused
ATTEMPTS = 3  # of a lone point whose process dies


class Ticket(NamedTuple):
    points: Sequence[Point]
    attempt: int = 1


class Sweep:
    """`results` starts with what earlier runs toward the same `table` finished."""

    def __init__(
        self, scene: Path, fixed: Sequence[str], grid: Grid, run_options: RunOptions, table: Path
    ) -> None:
        self._grid, self._run_options = grid, run_options
        self._sources, self._results_log = SceneSources(scene, fixed), ResultsLog(table)
        self._fingerprint = [metadata.version("mime-warp"), scene.name, fixed, run_options]
        self.parallel_work = 0  # of a point; see `Plan`
        self._sound = self._sound_point()
        if table.exists():
            self._read_each_value()
            protect_inputs([table], self._sources.inputs())
        known = self._results_log.results(self._sources.are_unchanged)
        self.results = {point: known[key] for point in grid.points if (key := self._key(point)) in known}

    def _key(self, point: Point) -> str:
        text = json.dumps([self._fingerprint, self._grid.assignments(point)])
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def _sound_point(self) -> Point:
        """Find a point that passes its checks, so that a mistake in all points is refused before any runs."""
        errors = []
        for point in _sample(self._grid.points):
            try:
                scene, files, _ = self._source(point)
                with caching_reads(files):
                    plan = scene.plan()
                    Measures(self._run_options.measures, plan, scene.settings)
                self.parallel_work = plan.parallel_work
                return point
            except SceneError as error:
                errors.append(error)
        raise errors[0]

    def _read_each_value(self) -> None:
        """Load the scene with each value that is not a number, to learn the files that it may name."""
        for place, axis in enumerate(self._grid.axes):
            for index, value in enumerate(axis.values):
                if not isinstance(value, int | float):
                    with suppress(SceneError):
                        self._source((*self._sound[:place], index, *self._sound[place + 1 :]))

    def write(self, table: Path) -> None:
        """Write the table.

        The inputs are checked again, since a combination of values may have read a new file.
        """
        protect_inputs([table], self._sources.inputs())
        write_table(table, self._grid, self.results)

    def run(
        self,
        pool: Pool,
        worlds: int,
        device: str,
        threads: Callable[[int], int],
        advance: Callable[[int], None],
    ) -> None:
        """Run the remaining points, at most `worlds` to a batch.

        `threads(n)` is for each of n batches at once.
        """
        left = [point for point in self._grid.points if point not in self.results]
        size = min(worlds, math.ceil(len(left) / pool.capacity))
        batched = self._batched_paths(pool, device, threads(1)) if size > 1 else set()
        queue = deque(self._tickets(left, batched, size))
        batch_threads, busy = threads(min(len(queue), pool.capacity)), 0
        while queue or busy:
            done = len(self.results)
            if queue and busy < pool.capacity:
                ticket = queue.popleft()
                try:
                    scene, files, digests = self._source(ticket.points[0])
                    batch = Batch(
                        scene, files, self._changes(ticket.points), self._run_options, device, batch_threads
                    )
                    pool.submit((ticket, digests), run_batch, batch)
                    busy += 1
                except SceneError as error:
                    self.results[ticket.points[0]] = result_of(error)
                    queue.extendleft([Ticket(ticket.points[1:])] if ticket.points[1:] else [])
            else:
                (ticket, digests), outcome = pool.wait()
                busy -= 1
                queue.extend(self._settle(ticket, outcome, digests))
            advance(len(self.results) - done)

    def _source(self, point: Point) -> SceneSource:
        return self._sources.read(self._grid.assignments(point))

    def _changes(self, points: Sequence[Point]) -> list[dict[str, Any]]:
        """The settings in which each point differs from the first."""
        return [
            {
                axis.path: axis.values[index]
                for axis, index, first in zip(self._grid.axes, point, points[0], strict=True)
                if index != first
            }
            for point in points
        ]

    def _batched_paths(self, pool: Pool, device: str, threads: int) -> set[str]:
        """The paths in which the worlds of a batch may differ.

        That takes a simulation, so a worker is asked.
        """
        changes = [
            {axis.path: value}
            for axis, own in zip(self._grid.axes, self._sound, strict=True)
            for value in _sample(axis.values)
            if value != axis.values[own]
        ]
        scene, files, _ = self._source(self._sound)
        pool.submit(None, settable, Batch(scene, files, changes, self._run_options, device, threads))
        _, paths = pool.wait()
        return paths if isinstance(paths, set) else set()

    def _tickets(self, points: Sequence[Point], batched: Collection[str], size: int) -> list[Ticket]:
        alike: dict[Point, list[Point]] = {}
        for point in points:
            own = (i for axis, i in zip(self._grid.axes, point, strict=True) if axis.path not in batched)
            alike.setdefault(tuple(own), []).append(point)
        return [Ticket(each[i : i + size]) for each in alike.values() for i in range(0, len(each), size)]

    def _settle(self, ticket: Ticket, outcome: Any, digests: dict[str, str]) -> list[Ticket]:
        """Keep a batch's results, and return what has to be run again."""
        points = ticket.points
        if not isinstance(outcome, list):
            if half := len(points) // 2:
                return [Ticket(points[:half]), Ticket(points[half:])]
            if isinstance(outcome, Lost):
                if ticket.attempt < ATTEMPTS:
                    return [Ticket(points, ticket.attempt + 1)]
                outcome = Result("failed", f"Its process died {ATTEMPTS} times ({outcome.cause}).")
            outcome = [outcome]
        results = {point: result for point, result in zip(points, outcome, strict=True) if result}
        self.results |= results
        if good := {self._key(point): each for point, each in results.items() if each.status == "ok"}:
            self._results_log.add(good, digests)
        return [Ticket([point]) for point in points if point not in results]


def _sample(items: Sequence[Any]) -> list[Any]:
    """A few, from the first to the last."""
    indices = (round(i * (len(items) - 1) / (SAMPLES - 1)) for i in range(SAMPLES))
    return [items[index] for index in dict.fromkeys(indices)]
