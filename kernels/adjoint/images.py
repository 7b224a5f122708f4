"""Copies many arrays to one slot of an album, or back, in a single launch."""

import warp as wp

from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS

wp.set_module_options(OPTIONS)

# Both addresses are multiples of 4, and so is the length.
COPY = """
#ifdef __CUDA_ARCH__
    for (int k = 0; k < length / 4; ++k) ((int*)target)[k] = ((const int*)source)[k];
#else
    __builtin_memcpy((void*)target, (const void*)source, length);
#endif
"""


@wp.struct
class Piece:
    """A part of an array. All are in bytes."""

    address: wp.int64
    offset: wp.int64  # within an image
    length: int


@wp.struct
class Shelf:
    """Where an album lies. The host can move it with no new capture."""

    address: wp.int64
    image_length: wp.int64  # in bytes
    slots: int


@wp.func_native(COPY)
def copy_bytes(source: wp.int64, target: wp.int64, length: int) -> None: ...


@wp.kernel
def copy_image(
    launch: LaunchRange, saves: int, pieces: wp.array[Piece], shelf: wp.array[Shelf], slot: wp.array[int]
) -> None:
    """It passes over a slot that the album lacks."""
    for k in grid_stride(launch, wp.tid()):
        if slot[0] < shelf[0].slots:
            own = pieces[k].address
            kept = shelf[0].address + wp.int64(slot[0]) * shelf[0].image_length + pieces[k].offset
            copy_bytes(wp.where(saves == 1, own, kept), wp.where(saves == 1, kept, own), pieces[k].length)
