"""What a Newton iteration launches over: only the items of the islands that are still iterating."""

from typing import Any

from mime_warp.backend.launcher import Launcher, Used
from mime_warp.backend.memory import Array
from mime_warp.kernels.step.active_lists import LIST_CHUNK, list_active


class ActiveList:
    few_bodies = 24  # that move: with no more than these, it is quicker to skip the idle items one by one

    def __init__(self, launch: Launcher, listable: Any, states: Array, moving_bodies: int) -> None:
        self._launch, self._listable, self._states = launch, listable, states
        size, count = len(listable.owners), listable.count
        self.whole: int | Used = size if count is None else Used(size, count)
        self.extent = self.whole
        self._chunks = -(-size // LIST_CHUNK) * (moving_bodies > self.few_bodies)
        if self._chunks:
            self._counts, self._starts = (launch.memory.scratch(self._chunks + 1, int) for _ in range(2))
            self._scratch, self._items = (
                launch.scan_scratch(self._chunks + 1),
                launch.memory.scratch(size, int),
            )
            self.extent = Used(size, self._starts[self._chunks :], self._items)

    def renew(self) -> None:
        if self._chunks:
            given = self._listable, self._states, self._counts, self._starts, self._items
            self._launch(list_active, self._chunks, 0, *given, cost=2, uneven=True)
            self._launch.scan(self._counts, self._starts, self._scratch)
            self._launch(list_active, self._chunks, 1, *given, cost=2, uneven=True)
