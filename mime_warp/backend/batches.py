"""On the CPU, consecutive launches are captured as one, which calls their kernels in turn.

Warp packs a launch's arguments anew whenever it replays it. With our structs, that takes longer than most
kernels of a small scene do. Here they are packed once.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp

from mime_warp.backend.memory import Array
from mime_warp.kernels.base.call_lists import call_in_turn
from mime_warp.kernels.base.warp_internals import leaves_of, native_call

MEMSET, MEMMOVE = (ctypes.cast(each, ctypes.c_void_p).value or 0 for each in (ctypes.memset, ctypes.memmove))


class Batch:
    """It must be flushed before anything else is captured. The graph needs all that is `kept`."""

    def __init__(self, device: Any) -> None:
        self._device = device
        self._rows: list[tuple[int, int, int, int]] = []
        self.kept: list[Any] = []

    def launch(self, kernel: Any, threads: int, arguments: Sequence[Any]) -> None:
        recorded = wp.launch(kernel, threads, arguments, device=self._device, block_dim=1, record_cmd=True)
        function, bounds, packed = native_call(recorded)
        self._rows.append((function, ctypes.addressof(bounds), ctypes.addressof(packed), 0))
        # A struct may later be given other arrays.
        self.kept += [recorded, packed, *(leaf for each in arguments for leaf in leaves_of(each))]

    def clear(self, array: Array) -> None:
        if array.is_contiguous:
            self._rows += [(MEMSET, array.ptr, 0, _bytes_of(array))] * (array.size > 0)
            self.kept.append(array)
        else:
            self.flush()
            array.zero_()

    def copy(self, source: Array, target: Array) -> None:
        if source.is_contiguous and target.is_contiguous and 0 < _bytes_of(source) <= _bytes_of(target):
            self._rows.append((MEMMOVE, target.ptr, source.ptr, _bytes_of(source)))
            self.kept += [source, target]
        else:
            self.flush()
            wp.copy(target, source)

    def flush(self) -> None:
        if self._rows:
            rows, self._rows = np.array(self._rows, np.uint64), []
            self.kept.append(rows)
            wp.launch(call_in_turn, 1, [rows.ctypes.data, len(rows)], device=self._device, block_dim=1)


def _bytes_of(array: Array) -> int:
    return int(array.size * wp.types.type_size_in_bytes(array.dtype))
