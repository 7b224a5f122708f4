"""Launches kernels so that their arithmetic is recorded on a trace, and sweeps that for the adjoint."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np
import warp as wp

from mime_warp.arrays import Ints
from mime_warp.backend.addresses import number_offsets
from mime_warp.backend.launcher import Launcher, Used
from mime_warp.backend.memory import Array, Role, make
from mime_warp.core.errors import not_differentiated
from mime_warp.kernels.adjoint import trace
from mime_warp.kernels.base.launching import LaunchRange
from mime_warp.kernels.base.warp_internals import launches_of, leaves_of, name_of, traced

GPU_THREADS = 4096  # of a traced launch. Each takes at least a chunk of the trace
MOST_STAGES = 1 << 16
FIRST_CAPACITY = 1 << 10  # in chunks
CHUNK_BYTES = trace.CHUNK_ENTRIES * trace.ENTRY_BYTES


class Mark(IntEnum):
    """Places on the trace of a substep."""

    START = 0
    UNKNOWNS = 1  # where the solution is taken up
    BALANCE = 2  # where its forces have been found
    END = 3


class Numbers:
    """Some float64 numbers on the device, and their adjoints."""

    def __init__(self, launch: "TracingLauncher", addresses: Ints, is_chosen: bool = False) -> None:
        """With `is_chosen`, only those that `is_wanted` marks are traced."""
        self._launch, zeros, count = launch, partial(launch.memory.zeros, Role.GRADIENT), len(addresses)
        self.addresses = launch.memory.upload(Role.GRADIENT, addresses, wp.int64)
        self._order = np.argsort(addresses)
        self._sorted = addresses[self._order]
        self.inputs, self.outputs = zeros(count, wp.int64), zeros(count, wp.int64)
        self.is_wanted, self.adjoints = zeros(count * is_chosen, int), zeros(count, wp.float64)

    def places_of(self, addresses: Ints) -> Ints:
        return self._order[np.searchsorted(self._sorted, addresses)]

    def choose(self, places: Ints) -> None:
        self.is_wanted.assign(
            np.minimum(np.bincount(places, minlength=len(self.is_wanted)), 1).astype(np.int32)
        )

    def make_inputs(self) -> None:
        given = self._launch.words, self.addresses, self.is_wanted, self.inputs
        self._launch.append(trace.make_inputs, len(self.inputs), *given)

    def note_outputs(self, addresses: Array | None = None) -> None:
        """What they have become, or else what lies at other `addresses`."""
        where = self.addresses if addresses is None else addresses
        self._launch(trace.note_outputs, len(self.outputs), where, self.outputs)

    def seed(self) -> None:
        """Give the outputs the `adjoints`."""
        self._launch.by_one(trace.seed, len(self.outputs), self._launch.words, self.outputs, self.adjoints)

    def collect(self, adds: bool = False) -> None:
        """Once the trace is swept: take the inputs' adjoints."""
        given = self._launch.words, self.inputs, int(adds), self.adjoints
        self._launch(trace.collect, len(self.inputs), *given)


class TracingLauncher(Launcher):
    """Within `tracing`, each kernel that is given float64 numbers is replaced by its traced version."""

    def __init__(self, device: str) -> None:
        super().__init__(device)
        zeros = partial(self.memory.zeros, Role.GRADIENT)
        self.words = zeros(trace.STATE_SIZE, wp.int64)
        sizes = {"ends": MOST_STAGES if self.is_for_gpu else 2 * len(Mark), "marks": len(Mark)}
        sizes |= dict.fromkeys(("count", "sweeping", "going"), 1)
        self._stages: Any = make(trace.Stages, **{name: zeros(size, int) for name, size in sizes.items()})
        self._threads = (self.as_on_cuda or GPU_THREADS) if self.is_for_gpu else 1
        self._most_threads, self._capacity = self._threads, 0
        self._storage: list[Array] = []
        self._withheld: dict[tuple[int, ...], Array] = {}
        self._reasons: dict[tuple[str, str, str | None], int] = {}
        self._suspect = self._reason("a kernel that takes a float64 as a float32", "Leave its node out.")

    @contextmanager
    def tracing(self, is_on: bool = True) -> Iterator[None]:
        was_on, self.is_tracing = self.is_tracing, is_on
        try:
            yield
        finally:
            self.is_tracing = was_on

    def __call__(
        self, kernel: Any, extent: int | Used, *arguments: Any, cost: int = 1, uneven: bool = False
    ) -> None:
        if (
            self.is_tracing
            and _has_numbers(arguments)
            and (extent.limit if isinstance(extent, Used) else extent)
        ):
            return self.append(traced(kernel, True), extent, *arguments)
        with self.tracing(False):
            super().__call__(kernel, extent, *arguments, cost=cost, uneven=uneven)

    def by_one(self, kernel: Any, extent: int | Used, *arguments: Any) -> int:
        """Launch on one worker, since the CPU adds to the trace with no atomics. Returns the threads."""
        limit, count, items = extent if isinstance(extent, Used) else (extent, None, None)
        width = min(limit, self._threads)
        indices = make(LaunchRange, limit=limit, count=count, items=items, width=width)
        indices.workers = int(not self.is_for_gpu)
        with self.tracing(False):
            self.plain(kernel, width, indices, *arguments)
        return width

    def append(self, kernel: Any, extent: int | Used, *arguments: Any) -> None:
        """Launch a kernel that adds to the trace."""
        self._end_stage(self.by_one(kernel, extent, *arguments))

    def _end_stage(self, threads: int) -> None:
        if self.is_for_gpu and threads:
            self._most_threads = max(self._most_threads, threads)
            self.by_one(trace.end_stage, threads, -1, self.words, self._stages)

    def plain(self, kernel: Any, threads: int, *arguments: Any) -> None:
        if not self.is_tracing:
            return super().plain(kernel, threads, *arguments)
        what = f"the kernel '{name_of(kernel)}', which takes a float64 as a float32"
        what += ", or adds to one atomically" * self.device.is_cuda
        self.by_one(trace.suspect, 1, self._reason(what, "Keep its numbers in wp.float64."), self.words)
        with self.tracing(False):
            super().plain(traced(kernel, False), threads, *arguments)
        self._end_stage(threads)
        self.by_one(trace.suspect, 1, self._suspect, self.words)

    def alone(self, work: Callable[[], None]) -> None:
        if not self.is_tracing:
            return super().alone(work)
        if self._seen is not None and (direct := launches_of(work)):
            what = f"the kernel '{name_of(direct[0][0])}', which its system launches by `wp.launch`"
            raise not_differentiated(what, "Launch it by `group.launch`.")

        def traced_work() -> None:
            with self.tracing():
                work()

        with self.tracing(False):
            super().alone(traced_work)

    def withhold(self, addresses: Ints, what: str, fix: str, node: str | None = None) -> None:
        """For numbers that were worked out with no trace: a gradient that needs any of them is refused."""
        key = tuple(addresses.ravel()[[0, -1]].tolist()) + addresses.shape if addresses.size else ()
        if key not in self._withheld:
            self._withheld[key] = self.memory.upload(Role.GRADIENT, addresses.ravel(), wp.int64)
        self.append(
            trace.withhold, addresses.size, self.words, self._withheld[key], self._reason(what, fix, node)
        )

    def _reason(self, what: str, fix: str, node: str | None = None) -> int:
        return self._reasons.setdefault((what, fix, node), len(self._reasons) + 1)

    def begin(self) -> None:
        """Empty the trace."""
        self.by_one(trace.begin, 1, self.words, self._stages)

    def mark(self, mark: Mark) -> None:
        self.by_one(trace.end_stage, 1, int(mark), self.words, self._stages)

    def judge(self, fits: Array) -> None:
        self.by_one(trace.judge, 1, self.words, self._stages, fits)

    def sweep(self, last: Mark, first: Mark, adjoints: int = trace.TOTAL) -> None:
        def sweep_stage() -> None:
            self.by_one(trace.sweep, self._threads, self.words, adjoints, self._stages)
            self.by_one(trace.go_to_stage, 1, int(first), -1, self._stages)

        self.by_one(trace.go_to_stage, 1, int(first), int(last), self._stages)
        self.repeat(self._stages.going, sweep_stage)

    def reserve(self) -> None:
        """On the host: make room for the trace, or twice the room if it has overflowed, and clear it."""
        if int(self._stages.count.numpy()[0]) >= len(self._stages.ends):
            raise not_differentiated(f"a step of over {MOST_STAGES:,} launches", "Use a smaller scene.")
        if not self._capacity or self.entries > self._capacity * trace.CHUNK_ENTRIES:
            self._capacity, self._storage = max(2 * self._capacity, FIRST_CAPACITY), []
            empty = partial(wp.empty, dtype=wp.float64, device=self.device)
            entries = empty((self._capacity + 1, CHUNK_BYTES // 8))  # one to spare, since chunks are aligned
            adjoints = empty((2 * self._capacity, trace.CHUNK_ENTRIES))
            self._storage = [
                entries,
                adjoints,
                wp.zeros(self._most_threads, dtype=wp.int64, device=self.device),
            ]
        entries, adjoints, cursors = (each.ptr for each in self._storage)
        words = [entries + -entries % CHUNK_BYTES, adjoints, cursors, self._capacity, self.is_for_gpu]
        self.words.assign(np.array([*words, 0, self._suspect, 0], np.int64))

    @property
    def entries(self) -> int:
        """That the last trace has taken."""
        return int(self.words.numpy()[trace.USED]) * trace.CHUNK_ENTRIES

    @property
    def refusal(self) -> tuple[str, str, str | None] | None:
        """As given to `withhold`, if a sweep has met such a number."""
        reason = int(self.words.numpy()[trace.REFUSAL])
        return list(self._reasons)[reason - 1] if reason else None


def _has_numbers(arguments: Sequence[Any]) -> bool:
    leaves = (leaf for argument in arguments for leaf in leaves_of(argument))
    return any(
        isinstance(each, wp.array) and each.size and len(number_offsets(each.dtype)) for each in leaves
    )
