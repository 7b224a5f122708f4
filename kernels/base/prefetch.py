"""Asks the CPU for what a kernel will soon read. A GPU hides that wait by itself."""

from typing import Any

import warp as wp

# Past the first 2 kB, the CPU has seen the pattern by itself.
FETCH = """
#ifndef __CUDA_ARCH__
    const char* first = (const char*)(values.data + index);
    const long long size = count * (long long)sizeof(*values.data), bytes = size < 2048 ? size : 2048;
    for (long long at = 0; at < bytes; at += 64) __builtin_prefetch(first + at);
    if (bytes > 0) __builtin_prefetch(first + bytes - 1);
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
