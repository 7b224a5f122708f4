"""Moves many arrays between the device and the host at once, since a call for each costs far more."""

import ctypes
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import warp as wp
from numpy.typing import NDArray

from mime_warp.backend.memory import Array, Memory, span_of

Words = NDArray[np.uint64]


class Mirror:
    """Lays the memory of `arrays` end to end, in words of 8 bytes. It does not keep them alive."""

    def __init__(self, device: Any, arrays: list[Array]) -> None:
        self._device = device
        self._spans = [span_of(each) if each.size else (0, 0) for each in arrays]
        ends = np.cumsum([0, *(-((first - end) // 8) for first, end in self._spans)]).tolist()
        self.parts = list(map(slice, ends, ends[1:]))
        self._host = wp.zeros(ends[-1] + 1, dtype=wp.uint64, device="cpu", pinned=device.is_cuda)
        self._words = np.frombuffer((ctypes.c_uint64 * ends[-1]).from_address(self._host.ptr), np.uint64)
        self._graphs: dict[bool, Any] = {}

    def __len__(self) -> int:
        return len(self._words)

    def read(self) -> Words:
        self._move(to_host=True)
        return self._words.copy()

    def write(self, words: Words) -> None:
        self._words[:] = words
        self._move(to_host=False)

    def _move(self, to_host: bool) -> None:
        if not len(self):
            return
        if to_host not in self._graphs:
            with wp.ScopedCapture(self._device, force_module_load=False) as capture:
                for (first, end), part in zip(self._spans, self.parts, strict=True):
                    if end > first:
                        own = wp.array(ptr=first, dtype=wp.uint8, shape=end - first, device=self._device)
                        where = {"ptr": self._host.ptr + 8 * part.start, "pinned": self._host.pinned}
                        host = wp.array(dtype=wp.uint8, shape=end - first, device="cpu", **where)
                        wp.copy(*((host, own) if to_host else (own, host)))
            self._graphs[to_host] = capture.graph
        wp.capture_launch(self._graphs[to_host])
        if self._device.is_cuda:
            wp.synchronize_device(self._device)


_MIRRORS: WeakKeyDictionary[Memory, dict[str, tuple[Any, Mirror]]] = WeakKeyDictionary()


def mirror_of(memory: Memory, name: str, arrays: Iterable[Array]) -> Mirror:
    """The one that was last made under that `name`, unless an array has since been replaced."""
    arrays, known = list(arrays), _MIRRORS.setdefault(memory, {})
    places = [(each.ptr, each.capacity) for each in arrays]
    if name not in known or known[name][0] != places:
        known[name] = places, Mirror(memory.device, arrays)
    return known[name][1]
