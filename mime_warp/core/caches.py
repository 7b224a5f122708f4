"""Keeps the results of slow computations on disk, so that a second run does not repeat them."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]


def remembered(topic: str, inputs: bytes, compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` gives, or gave for the same `inputs`. A damaged or unwritable cache only costs time."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "mime_warp" / topic
    key = hashlib.sha256(inputs).hexdigest()
    with (
        contextlib.suppress(OSError, ValueError, EOFError, BadZipFile),
        np.load(folder / f"{key}.npz") as kept,
    ):
        return dict(kept)
    arrays = compute()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(partial := folder / f"{key}.{os.getpid()}.npz", allow_pickle=False, **arrays)
        partial.replace(folder / f"{key}.npz")
    return arrays
