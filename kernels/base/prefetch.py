"""Asks the CPU for what a kernel will soon read. A GPU hides that wait by itself."""

from typing import Any

import warp as wp

# Past the first 2 kB, the CPU has seen the pattern by itself.
FETCH = """
#ifndef __CUDA_ARCH__
    const char* first = (const char*)(values.data + index);
    const char* last = (const char*)(values.data + index + count) - 1;
    if (last > first + 2047) last = first + 2047;
    for (; first < last; first += 64) __builtin_prefetch(first);
    __builtin_prefetch(last);
#endif
"""


@wp.func_native(FETCH)
def fetch(values: wp.array[Any], index: int, count: int) -> None:
    """So many entries, from that `index` on."""


@wp.func
def ahead(entries: wp.array[Any], place: int):  # type: ignore[no-untyped-def]
    """The entry of a list that a gather reaches in about the time of one miss of the cache.

    A mesher numbers its vertices in no useful order, so most of a gather's reads would miss it.
    """
    return entries[wp.min(place + 16, entries.shape[0] - 1)]
