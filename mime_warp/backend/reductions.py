"""Prepares an array for totals over its runs, as `kernels.base.reductions` describes."""

from typing import Any

from mime_warp.backend.launcher import Launcher, Used
from mime_warp.backend.memory import Array
from mime_warp.kernels.base.reductions import RADIX, Reduction


def fold(
    launch: Launcher, reduction: Reduction, places: int | Used, runs: Any, values: Array, worlds: int = 1
) -> None:
    """No run may be longer than the places of one of the `worlds`."""
    limit, count, items = places if isinstance(places, Used) else (places, None, None)
    size = RADIX
    while size < limit // worlds:
        launch(reduction.fold, Used(-(-limit // size), None, items), size, count, runs, values, cost=2)
        size *= RADIX
