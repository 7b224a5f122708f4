"""Keeps images of many arrays on the device, in numbered slots."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Array, Role, records, span_of
from mime_warp.kernels.adjoint.images import Piece, Shelf, copy_image

LONGEST_PIECE, LONGEST_GPU_PIECE = 1 << 14, 128  # bytes that one thread copies


class Album:
    def __init__(self, launch: Launcher, arrays: Iterable[Array], slot: Array) -> None:
        """`slot` (1,) says which is saved or loaded. The arrays lie in an image in their order."""
        self._launch, self._slot, self._arrays = launch, slot, [each for each in arrays if each.size]
        longest = LONGEST_GPU_PIECE if launch.is_for_gpu else LONGEST_PIECE
        firsts, ends = np.array([span_of(each) for each in self._arrays], np.int64).reshape(-1, 2).T
        ends = firsts + (ends - firsts + 3) // 4 * 4  # allocations are padded to more than that
        counts = -((firsts - ends) // longest)
        within = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        addresses = firsts.repeat(counts) + longest * within
        lengths = np.minimum(ends.repeat(counts) - addresses, longest)
        pieces = records(
            Piece, len(lengths), address=addresses, offset=lengths.cumsum() - lengths, length=lengths
        )
        self._pieces = launch.memory.upload(Role.GRADIENT, pieces, Piece)
        self._shelf = launch.memory.zeros(Role.GRADIENT, 1, Shelf)
        self.image_length, self.slots = int(lengths.sum()), 0
        self._images: Array = None

    def reserve(self, slots: int) -> None:
        """Room for at least so many images. If it has to grow, those that it held are lost."""
        if slots > self.slots:
            self._images = None  # so that the old and the new are not held at once
            self._images = wp.empty((slots, self.image_length // 4), dtype=int, device=self._launch.device)
            where = {"address": self._images.ptr or 0, "image_length": self.image_length, "slots": slots}
            self._shelf.assign(records(Shelf, 1, **where))
            self.slots = slots

    def save(self) -> None:
        self._launch(copy_image, len(self._pieces), 1, self._pieces, self._shelf, self._slot)

    def load(self) -> None:
        self._launch(copy_image, len(self._pieces), 0, self._pieces, self._shelf, self._slot)

    def read(self, count: int, dtype: Any) -> NDArray[Any]:
        """(count, numbers): the first images, for arrays that hold only that NumPy type."""
        return (
            np.array(self._images.numpy()[:count]).view(dtype)
            if self.image_length
            else np.empty((count, 0), dtype)
        )
