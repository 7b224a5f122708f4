"""Captures the step as a graph, and launches that on as many threads as make it quicker."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import warp as wp

from mime_warp.backend.compiling import compile_work
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.thread_pool import ThreadPool, usable_cores


class CapturedGraph:
    """The result does not depend on the number of threads, so that may change from one run to the next."""

    def __init__(self, launch: Launcher, work: Callable[[], None], threads: int | None) -> None:
        self._launch = launch
        self._work, useful_workers = compile_work(launch, work)
        self.threads = min(threads or usable_cores(), useful_workers)
        self._pool = ThreadPool(self.threads) if self.threads > 1 else None
        self._alone: Any = None
        self._by_worker: list[Any] = []

    def capture(self) -> None:
        capture = partial(self._launch.capture, self._work, batched=self._launch.may_batch)
        if self._pool and not self._pool.is_backing_off:
            self._by_worker = self._by_worker or [
                capture(self._pool, worker) for worker in range(self.threads)
            ]
        else:
            self._alone = self._alone or capture()

    def run(self) -> None:
        if self._pool:
            return self._run_with(self._pool)
        wp.capture_launch(self._alone)
        if self._launch.device.is_cuda:
            wp.synchronize_device(self._launch.device)

    def _run_with(self, pool: ThreadPool) -> None:
        self.capture()
        if not pool.is_backing_off:
            return pool.run(self._by_worker)
        started = time.perf_counter()
        wp.capture_launch(self._alone)
        pool.wait_out(time.perf_counter() - started)
