"""The files that a scene's nodes read, found without building it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from mime_warp.core.errors import SceneError
from mime_warp.core.files import paths_in, tracking_reads
from mime_warp.geometry.files import read_contents
from mime_warp.geometry.polylines import PolylineFile, read_polyline
from mime_warp.geometry.shapes import MeshFile
from mime_warp.kinds.base import Kind

PLAIN = (float, int, str, type(None), np.ndarray)


def named_files(value: Any) -> Iterator[Path]:
    """The paths among settings. A user's own kind may read these in any way, and at any time."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, BaseModel | Mapping):
        yield from named_files(list((vars(value) if isinstance(value, BaseModel) else value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            if not isinstance(item, PLAIN):
                yield from named_files(item)


def read_files(node: Kind) -> None:
    """Read a node's mesh or robot, with all that these refer to. Errors are left for the build to report."""
    with suppress(SceneError):
        node.mw_tree()
        if isinstance(shape := getattr(node, "shape", None), MeshFile):
            read_contents(shape.file)
        if isinstance(points := getattr(node, "points", None), PolylineFile):
            read_polyline(points)


def files_of(nodes: Iterable[Kind]) -> set[Path]:
    files: set[Path] = set()
    for node in nodes:
        with tracking_reads() as cache:
            read_files(node)
        files.update(named_files(node), paths_in(cache))
    return files
