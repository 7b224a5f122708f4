"""Makes a list of native calls on the CPU. See `mime_warp/backend/batches.py`."""

import warp as wp

wp.set_module_options({"enable_backward": False})

CALL = """
#ifndef __CUDA_ARCH__
    typedef unsigned long long word;
    const word* row = (const word*)rows;
    for (const word* end = row + 4 * count; row < end; row += 4) {
        ((void (*)(word, word, word))row[0])(row[1], row[2], row[3]);
    }
#endif
"""


@wp.func_native(CALL)
def call(rows: wp.uint64, count: int) -> None:
    """Each row has the address of a function, and its three arguments. It may ignore the last."""


@wp.kernel
def call_in_turn(rows: wp.uint64, count: int) -> None:
    call(rows, count)
