"""Where the float64 numbers of arrays lie, whatever their type and layout."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import warp as wp

from mime_warp.arrays import Ints
from mime_warp.backend.memory import Array
from mime_warp.kernels.base.warp_internals import record_dtype, scalar_type


@cache
def number_offsets(dtype: Any) -> Ints:
    """In bytes, within an item of that Warp type."""
    if wp.types.type_is_struct(dtype):
        return _offsets_in(np.dtype(record_dtype(dtype)))
    count = wp.types.type_size_in_bytes(dtype) // 8 if scalar_type(dtype) is wp.float64 else 0
    return 8 * np.arange(count)


def _offsets_in(dtype: np.dtype[Any]) -> Ints:
    if dtype.fields:
        return np.concatenate([offset + _offsets_in(own) for own, offset, *_ in dtype.fields.values()])
    return 8 * np.arange(dtype.itemsize // 8 if dtype.base == np.float64 else 0)


def addresses_of(array: Array) -> Ints:
    """(*array.shape, the numbers in an item)."""
    indices = np.indices(array.shape, np.int64, sparse=True)
    items = sum((each * stride for each, stride in zip(indices, array.strides, strict=True)), array.ptr or 0)
    return np.asarray(np.asarray(items)[..., None] + number_offsets(array.dtype))


def field_addresses(array: Array, name: str) -> Ints:
    """(*array.shape): of one field of its struct."""
    offset = (np.dtype(record_dtype(array.dtype)).fields or {})[name][1]
    return np.asarray(addresses_of(array)[..., 0] - number_offsets(array.dtype)[0] + offset)


def all_addresses(arrays: Iterable[Array]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *(addresses_of(each).ravel() for each in arrays)])
