"""The time that a step spends in each of its stages, and the launches that a GPU would make."""

import ctypes
import time
from typing import Any

import warp as wp

from mime_warp.backend.memory import Memory, Role

MOST_STAGES = 256
IDLE = ""  # between launches of the graph
HOST_CLOCK = ctypes.CFUNCTYPE(ctypes.c_int64)(time.perf_counter_ns)


class Stopwatch:
    def __init__(self, memory: Memory) -> None:
        self._numbers = {IDLE: 0}
        self._last, self._spent = (memory.zeros(Role.STATE, size, wp.uint64) for size in (2, MOST_STAGES))
        self.launches = memory.zeros(Role.STATE, 1, wp.int64)
        self.arrays = self._last, self._spent, self.launches

    def arguments(self, stage: str) -> tuple[Any, ...]:
        """Those of the kernel `enter_stage`."""
        number = self._numbers.setdefault(stage, len(self._numbers))
        return number, ctypes.cast(HOST_CLOCK, ctypes.c_void_p).value, self._last, self._spent

    def seconds(self) -> dict[str, float]:
        """The costliest first."""
        spent = self._spent.numpy()
        seconds = {stage: 1e-9 * float(spent[number]) for stage, number in self._numbers.items() if number}
        return dict(sorted(seconds.items(), key=lambda item: -item[1]))
