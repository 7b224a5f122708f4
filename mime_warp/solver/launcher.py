"""The one way in which the step reaches the device, so that one captured graph serves the CPU and CUDA."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import warp as wp
from numpy.typing import ArrayLike

from mime_warp.kernels.lanes import Lanes

Array = Any  # a Warp array; its stubs do not describe views, structs or generic element types
MOST_THREADS = 1 << 20


class Used(NamedTuple):
    """The part of a buffer that is in use."""

    limit: int
    size: Array  # (1,) on the device


def make(struct: Any, **fields: Any) -> Any:
    """An instance of a Warp struct."""
    instance = struct()
    for name, value in fields.items():
        setattr(instance, name, value)
    return instance


def blank_records(struct: Any, count: int) -> Any:
    """A NumPy array laid out as an array of a Warp struct."""
    return np.zeros(count, struct.numpy_dtype())


class Launcher:
    cpu_threads = 1  # Warp runs a CPU launch's threads one after another, so more would only cost time
    reverse = False

    def __init__(self, device: str) -> None:
        self.device = wp.get_device(device)
        self._modules: set[Any] | None = None  # while rehearsing: those of the kernels met
        self._capturing = False

    def _may_allocate(self) -> None:
        if self._capturing:
            raise RuntimeError("A step cannot allocate. Make this array in the system's __init__.")

    def zeros(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        self._may_allocate()
        return wp.zeros(shape, dtype=dtype, device=self.device)

    def by_world(self, worlds: int, count: int, dtype: Any, is_scratch: bool = False) -> Array:
        """Zeros (worlds, count), for kernels with a thread to a world. On CUDA, worlds lie side by side.

        Scratch does not outlast a thread's work on a world. A lone thread so keeps one row in its cache.
        """
        if self.device.is_cuda and count:
            return self.zeros((count, worlds), dtype).transpose()
        if is_scratch and count and self.cpu_threads == 1:
            row = self.zeros(count, dtype)
            shared = wp.array(
                ptr=row.ptr, dtype=dtype, shape=(worlds, count), strides=(0, *row.strides), device=self.device
            )
            shared.memory = row  # keeps it alive
            return shared
        return self.zeros((worlds, count), dtype)

    def upload(self, values: ArrayLike, dtype: Any) -> Array:
        self._may_allocate()
        scalar = wp.int32 if dtype is int else getattr(dtype, "_wp_scalar_type_", dtype)
        return wp.array(np.asarray(values, wp.dtype_to_numpy(scalar)), dtype=dtype, device=self.device)

    def records(self, struct: Any, count: int, /, **columns: ArrayLike) -> Array:
        """An array of structs, from an array for each field. Other fields are zero."""
        table = blank_records(struct, count)
        for name, values in columns.items():
            table[name] = values
        return wp.array(table, dtype=struct, device=self.device)

    def __call__(self, kernel: Any, extent: int | Used, *arguments: Any) -> None:
        """Launch a kernel that takes `Lanes` first, over the indices of `extent`."""
        lanes = (
            make(Lanes, limit=extent)
            if isinstance(extent, int)
            else make(Lanes, limit=extent[0], count=extent[1])
        )
        if lanes.limit == 0:
            return
        if self._modules is not None:
            self._modules.add(kernel.module)
            return
        lanes.width = min(lanes.limit, MOST_THREADS if self.device.is_cuda else self.cpu_threads)
        lanes.reverse = int(self.reverse)
        wp.launch(kernel, lanes.width, [lanes, *arguments], device=self.device)

    def plain(self, kernel: Any, threads: int, *arguments: Any) -> None:
        """Launch an ordinary kernel, with a thread for each index."""
        if self._modules is not None:
            self._modules.add(kernel.module)
        elif threads:
            wp.launch(kernel, threads, arguments, device=self.device)

    def repeat(self, condition: Array, body: Callable[[], None]) -> None:
        """Run `body` while `condition` (1,) is not zero on the device. `body` must not allocate."""
        if self._modules is not None:
            return body()
        with wp.ScopedDevice(self.device):
            wp.capture_while(condition, body)

    def when(self, condition: Array, body: Callable[[], None]) -> None:
        if self._modules is not None:
            return body()
        with wp.ScopedDevice(self.device):
            wp.capture_if(condition, body)

    def clear(self, array: Array) -> None:
        if self._modules is None:
            array.zero_()

    def copy(self, source: Array, target: Array) -> None:
        if self._modules is None:
            wp.copy(target, source)

    def sort(self, keys: Array, values: Array, count: int, largest_key: int) -> None:
        """Stable. Both arrays hold twice `count`."""
        if self._modules is None and count > 1:
            wp.utils.radix_sort_pairs(keys, values, count, end_bit=max(1, largest_key.bit_length()))

    def scan(self, counts: Array, starts: Array, scratch: Array) -> None:
        if self._modules is None:
            wp.utils.array_scan(counts, starts, inclusive=False, temp_storage=scratch)

    def scan_scratch(self, count: int) -> Array:
        return self.zeros(
            max(1, wp.utils.array_scan_temp_storage_size(count, wp.int32, self.device)), wp.uint8
        )

    def compile(self, work: Callable[[], None]) -> None:
        """Load the kernels that `work` launches, side by side, without running any of it."""
        self._modules = set()
        try:
            work()
            work()  # a system may ask for an array in its first stage, which adds launches before that
            modules = sorted(self._modules, key=lambda module: module.name)
        finally:
            self._modules = None
        if modules:
            wp.force_load(self.device, modules, max_workers=min(os.cpu_count() or 1, 8))

    def capture(self, work: Callable[[], None]) -> Any:
        self._capturing = True
        try:
            with wp.ScopedCapture(self.device, force_module_load=False) as capture:
                work()
        finally:
            self._capturing = False
        return capture.graph
