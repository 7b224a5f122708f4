"""Asks the CPU for what a gather will soon read. A GPU hides that wait by itself.

A mesher numbers its vertices in no useful order, so most of a gather's reads would else miss the cache.
"""

from typing import Any

import warp as wp

FETCH = """
#ifndef __CUDA_ARCH__
    const char* first = (const char*)(values.data + index);
    const char* last = (const char*)(values.data + index + count) - 1;
    for (; first < last; first += 64) __builtin_prefetch(first);
    __builtin_prefetch(last);
#endif
"""


@wp.func_native(FETCH)
def fetch(values: wp.array[Any], index: int, count: int) -> None:
    """So many entries, from that `index` on."""


@wp.func
def ahead(entries: wp.array[Any], place: int):  # type: ignore[no-untyped-def]
    """The entry of a list that the gather reaches in about the time of one miss."""
    return entries[wp.min(place + 16, entries.shape[0] - 1)]
