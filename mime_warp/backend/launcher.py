"""The one way in which the step reaches the device, so that one captured graph serves the CPU and CUDA."""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import warp as wp

from mime_warp.backend.batches import Batch
from mime_warp.backend.fusing import FusedKernel
from mime_warp.backend.memory import Array, Memory, Role, make, repeated, words_of
from mime_warp.backend.programs import (
    MOST_THREADS,
    Branch,
    Call,
    Fused,
    Operation,
    Outline,
    by_itself,
)
from mime_warp.backend.stopwatch import Stopwatch
from mime_warp.backend.thread_pool import ThreadPool
from mime_warp.kernels.base import blocks
from mime_warp.kernels.base.launching import LaunchRange
from mime_warp.kernels.base.stopwatch import add_launches, enter_stage
from mime_warp.kernels.base.thread_barrier import spin_barrier
from mime_warp.kernels.base.warp_internals import (
    IS_CHECKED,
    launches_of,
    leaves_of,
    name_of,
)

PLAIN_BLOCK = 256  # Warp's default
# On the CPU, in indices of a cheap kernel.
LEAST_SHARED = 256  # a launch of fewer is not shared among workers
WORKLOAD = 2048  # the largest launch must have this many for each worker
RUNS_PER_WORKER = 24  # in an uneven launch; it may steal as many again from the others


class Used(NamedTuple):
    """The part of a buffer that is in use."""

    limit: int
    size: Array | None  # (1,) on the device; None if all of it
    items: Array | None = None  # if it is a list of indices


class Launch(NamedTuple):
    """A launch as `Launcher.rehearse` records it."""

    kernel: Any
    arguments: Sequence[Any]
    cost: int = 0  # zero if it would not run
    threads: Any = None  # of an ordinary kernel; None for one that takes a `LaunchRange`
    block: int = PLAIN_BLOCK


class Launcher:
    """On the CPU the step is captured once for each worker of a thread pool, with that worker's part."""

    as_on_cuda = 0  # if not 0, the CPU takes indices as a GPU would with this many threads
    shuffled = 0.0  # if not 0, they then run in another order: about this fraction of them apart
    fuses = False  # it then also runs the kernels that a GPU fuses, in blocks that Warp emulates
    least_shared, workload = LEAST_SHARED, WORKLOAD
    is_tracing = False  # see `TracingLauncher`

    def __init__(self, device: str, timed: bool = False) -> None:
        self.device = wp.get_device(device)
        self.memory = Memory(self.device)
        self._seen: list[Launch] | None = None  # while rehearsing
        self._program: list[Operation | Branch] | None = None  # while outlining
        self._launches: Iterator[int] | None = None  # while in `counted`
        self._thread_scratch: list[tuple[Any, str, list[Array]]] = []
        self._pool: ThreadPool | None = None  # while capturing for one of its workers
        self._batch: Batch | None = None  # while capturing in batches
        self._worker = 0
        self._since_barrier = ""  # "shared" or "alone": the work that has been done since the last one
        self.stopwatch = Stopwatch(self.memory) if timed else None

    @property
    def is_for_gpu(self) -> bool:
        return bool(self.device.is_cuda or self.as_on_cuda)

    @property
    def is_fusing(self) -> bool:
        return bool(self.device.is_cuda or self.fuses)

    @property
    def may_batch(self) -> bool:
        return not (self.is_for_gpu or self.is_fusing)

    def by_world(self, role: Role, worlds: int, count: int, dtype: Any, name: str = "") -> Array:
        """Zeros (worlds, count), for kernels with a thread to a world. On CUDA, worlds lie side by side."""
        if (self.device.is_cuda or (self.as_on_cuda and IS_CHECKED)) and count:
            columns = wp.zeros((count, worlds), dtype=dtype, device=self.device)
            return self.memory.declare(role, columns.transpose(), name)
        return self.memory.zeros(role, (worlds, count), dtype, name)

    def add_thread_scratch(self, struct: Any, name: str, worlds: int, count: int, dtype: Any) -> None:
        """Give a field of `struct` an array `by_world` that does not outlast a thread's work on a world.

        On the CPU, each worker uses a single row for all its worlds, and that row stays in its cache.
        """
        if self.is_for_gpu or not count:
            return setattr(struct, name, self.by_world(Role.SCRATCH, worlds, count, dtype))
        # The padding keeps workers off each other's cache lines.
        rows = [self.memory.scratch(count + 16, dtype)]
        setattr(struct, name, repeated(rows[0], worlds, count))
        self._thread_scratch.append((struct, name, rows))

    def keep_thread_scratch(self, struct: Any, name: str) -> None:
        """Give such a field a row for each world after all, since a later launch is to read it."""
        for entry in [each for each in self._thread_scratch if each[0] is struct and each[1] == name]:
            self._thread_scratch = [each for each in self._thread_scratch if each is not entry]
            shared = getattr(struct, name)
            setattr(struct, name, self.by_world(Role.SCRATCH, shared.shape[0], shared.shape[1], shared.dtype))

    def __call__(
        self, kernel: Any, extent: int | Used, *arguments: Any, cost: int = 1, uneven: bool = False
    ) -> None:
        """Launch a kernel that takes a `LaunchRange` first, over the indices of `extent`.

        `cost` is that of an index, as a multiple of a cheap kernel's. It is `uneven` if that varies much.
        """
        limit, count, items = extent if isinstance(extent, Used) else (extent, None, None)
        call = Call(kernel, Used(limit, count, items), arguments, cost)
        if self._seen is not None:
            # A buffer of contacts may be nearly empty, so its capacity says nothing of the work.
            whole = limit * (cost if count is None else items is not None)
            return self._seen.append(Launch(kernel, arguments, limit and max(whole, 1), block=call.block))
        if limit == 0:
            return
        run = partial(self, kernel, extent, *arguments, cost=cost, uneven=uneven)
        operation = Operation(run, [call], is_heavy=uneven and cost > 2)
        if self._program is not None:
            return self._program.append(operation)
        if self.is_fusing and isinstance(alone := by_itself(operation), Fused):
            return FusedKernel(self.memory, alone).launch()
        indices = make(LaunchRange, limit=limit, count=count, items=items, width=1, workers=1)
        if self.is_for_gpu:
            indices.width, indices.workers = min(limit, self.as_on_cuda or MOST_THREADS), 0
            indices.shuffle = _coprime(indices.width, self.shuffled)
        elif self._pool and limit * cost >= self.least_shared:
            self._wait()
            self._since_barrier = "shared"
            indices.workers, indices.worker, indices.least_shared = (
                self._pool.size,
                self._worker,
                self.least_shared // cost,
            )
            if uneven:
                indices.width, indices.queues = 2 * RUNS_PER_WORKER, self._pool.queues
        elif not self._leads():
            return
        self._launch(kernel, indices.width, [indices, *arguments], call.block)

    def _launch(self, kernel: Any, threads: int, arguments: Sequence[Any], block: int = PLAIN_BLOCK) -> None:
        if self._batch:
            return self._batch.launch(kernel, threads, arguments)
        wp.launch(kernel, threads, arguments, device=self.device, block_dim=self.block_of(block))

    def _flush(self) -> None:
        """Before anything is captured that is no part of a batch."""
        if self._batch:
            self._batch.flush()

    def block_of(self, block: int) -> int:
        return block if self.device.is_cuda else 1

    def _note(self, run: Callable[[], None], calls: Sequence[Call] = (), launches: int = 1) -> None:
        assert self._program is not None
        self._program.append(Operation(run, calls, launches))

    def _leads(self) -> bool:
        """Call this before work that only the first worker does. Returns whether to launch it now."""
        if self._seen is not None:
            return False
        if self._since_barrier == "shared":
            self._wait()
        self._since_barrier = "alone"
        return self._worker == 0

    def _wait(self, condition: Array | None = None) -> Array:
        """A barrier among the workers. Returns where this one may read the `condition`."""
        if not self._pool or not (self._since_barrier or condition is not None):
            return condition
        arguments, verdict = self._pool.barrier(self._worker, condition)
        self._launch(spin_barrier, 1, arguments)
        self._since_barrier = ""
        return verdict

    def alone(self, work: Callable[[], None]) -> None:
        """Run `work` on the first worker only, since it may call Warp directly, as an extension does."""
        if self._seen is not None:
            direct = launches_of(work)
            self._seen += [Launch(kernel, arguments, 1, size) for kernel, size, arguments in direct]
        elif self._program is not None:
            self._note(partial(self.alone, work), launches=len(self._rehearsed(partial(self.alone, work))))
        elif self._leads():
            self._flush()
            outer, self._pool, self._batch = (self._pool, self._batch), None, None
            try:
                work()
            finally:
                self._pool, self._batch = outer

    def plain(self, kernel: Any, threads: int, *arguments: Any) -> None:
        """Launch an ordinary kernel, with a thread for each index."""
        if self._seen is not None:
            self._seen.append(Launch(kernel, arguments, 1, threads))
        elif self._program is not None:
            self._note(partial(self.plain, kernel, threads, *arguments), launches=min(threads, 1))
        elif threads and self._leads():
            self._launch(kernel, threads, arguments)

    def stage(self, name: str) -> None:
        """What follows belongs to this stage of the step."""
        if self.stopwatch:
            self(enter_stage, 1, *self.stopwatch.arguments(name))

    def repeat(self, condition: Array, body: Callable[[], None]) -> None:
        """Run `body` while `condition` (1,) is not zero on the device. `body` must not allocate."""
        self._branch(condition, body, repeats=True)

    def when(self, condition: Array, body: Callable[[], None]) -> None:
        self._branch(condition, body, repeats=False)

    def _branch(self, condition: Array, body: Callable[[], None], repeats: bool) -> None:
        if self._seen is not None:
            return body()
        launches = next(self._launches) if self._launches else 0

        def counted() -> None:
            self._count(launches)
            body()

        if self._program is not None:
            return self._program.append(Branch(condition, self.outline(counted), repeats))

        def once() -> None:
            counted()
            self._wait(condition if repeats else None)
            self._flush()

        verdict = self._wait(condition)
        self._flush()
        with wp.ScopedDevice(self.device):
            (wp.capture_while if repeats else wp.capture_if)(verdict, once)

    def _count(self, launches: int) -> None:
        if self.stopwatch and launches:
            self(add_launches, 1, launches, self.stopwatch.launches)

    def clear(self, array: Array) -> None:
        if self._program is not None:
            self._note(array.zero_, self._by_words(blocks.clear_words, array))
        elif self._leads():
            self._batch.clear(array) if self._batch else array.zero_()

    def copy(self, source: Array, target: Array) -> None:
        if self._program is not None:
            self._note(partial(wp.copy, target, source), self._by_words(blocks.copy_words, source, target))
        elif self._leads():
            self._batch.copy(source, target) if self._batch else wp.copy(target, source)

    def _by_words(self, kernel: Any, *arrays: Array) -> list[Call]:
        if not all(each.size and each.is_contiguous and self.memory.holds(each) for each in arrays):
            return []
        words = [words_of(each) for each in arrays]
        return [Call(kernel, Used(len(words[0]), None), words)]

    def sort(self, keys: Array, values: Array, count: int, largest_key: int) -> None:
        """Stable. Both arrays hold twice `count`."""
        if count > 1 and self._program is not None:
            self._note(partial(self.sort, keys, values, count, largest_key))
        elif count > 1 and self._leads():
            self._flush()
            wp.utils.radix_sort_pairs(keys, values, count, end_bit=max(1, largest_key.bit_length()))

    def scan(self, counts: Array, starts: Array, scratch: Array) -> None:
        if self._program is not None:
            sums, chunks = words_of(scratch), len(counts) // blocks.SCAN_CHUNK
            calls = [
                Call(blocks.sum_chunks, Used(chunks, None), (counts, sums)),
                Call(blocks.sum_earlier, Used(len(counts), None), (counts, sums, starts), cost=2),
            ]
            self._note(partial(self.scan, counts, starts, scratch), calls)
        elif self._leads():
            self._flush()
            wp.utils.array_scan(counts, starts, inclusive=False, temp_storage=scratch)

    def scan_scratch(self, count: int) -> Array:
        size = wp.utils.array_scan_temp_storage_size(count, wp.int32, self.device)
        return self.memory.scratch(max(size, 4 + 4 * count // blocks.SCAN_CHUNK), wp.uint8)

    def outline(self, work: Callable[[], None]) -> Outline:
        """The operations of `work`, without running them."""
        outer, self._program = self._program, []
        try:
            work()
            return self._program
        finally:
            self._program = outer

    def _rehearsed(self, work: Callable[[], None]) -> list[Launch]:
        outer, self._program, self._seen = self._program, None, []
        try:
            work()
            return self._seen
        finally:
            self._program, self._seen = outer, None

    def rehearse(self, work: Callable[[], None]) -> list[Launch]:
        """The launches of `work`, each loop and branch taken once, without running them.

        An extension makes its own arrays with no role. Each that it launches with becomes a warm start.
        """
        self._rehearsed(work)  # a system may ask for an array in its first stage, which adds launches
        launches = self._rehearsed(work)
        for launch in launches:
            for array in _arrays_of(launch):
                if launch.threads is None:
                    self._require_dense(launch.kernel, array)
                elif not self.memory.holds(array):
                    self.memory.declare(Role.WARM_START, array, f"extension {len(self.memory.warm_starts)}")
        return launches

    def counted(self, work: Callable[[], None], launches: Sequence[int]) -> None:
        """Run `work`, and add up the `launches` of the branches that it takes. See `launches_in`."""
        self._launches = iter(launches)
        self._count(next(self._launches))
        work()
        self._launches = None

    def capture(
        self, work: Callable[[], None], pool: ThreadPool | None = None, worker: int = 0, batched: bool = False
    ) -> Any:
        batch = self._batch = Batch(self.device) if batched else None
        self._use_scratch_of(worker)
        self.memory.is_locked, self._pool, self._worker, self._since_barrier = True, pool, worker, ""
        try:
            with wp.ScopedCapture(self.device, force_module_load=False) as capture:
                work()
                self._flush()
        finally:
            self.memory.is_locked, self._pool, self._worker, self._batch = False, None, 0, None
            self._use_scratch_of(0)
        if batch:
            weakref.finalize(capture.graph, batch.kept.clear).atexit = False
        return capture.graph

    def _use_scratch_of(self, worker: int) -> None:
        for struct, name, rows in self._thread_scratch:
            while len(rows) <= worker:
                rows.append(self.memory.scratch(rows[0].shape, rows[0].dtype))
            setattr(struct, name, repeated(rows[worker], *getattr(struct, name).shape))

    def _require_dense(self, kernel: Any, array: Array) -> None:
        """On the CPU our kernels take an array's last stride to be the size of its items."""
        has_gaps = array.shape[-1] > 1 and array.strides[-1] != wp.types.type_size_in_bytes(array.dtype)
        if has_gaps and self.device.is_cpu and not IS_CHECKED:
            raise RuntimeError(
                f"The kernel '{name_of(kernel)}' was given an array with gaps between its items."
            )


def _arrays_of(launch: Launch) -> list[Array]:
    leaves = (leaf for argument in launch.arguments for leaf in leaves_of(argument))
    return [leaf for leaf in leaves if isinstance(leaf, wp.array) and leaf.size]


def _coprime(width: int, fraction: float) -> int:
    """The greatest number up to that `fraction` of `width` that has no factor in common with it, or 0."""
    return next((each for each in range(int(fraction * width), 0, -1) if math.gcd(each, width) == 1), 0)
