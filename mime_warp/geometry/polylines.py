"""A rod's `points` setting: the points themselves, or the polyline in an OBJ file."""

import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from mime_warp.arrays import Floats
from mime_warp.core.files import read_bytes, unreadable
from mime_warp.core.settings import FilePath, Settings, numbers
from mime_warp.geometry.files import checked_scale
from mime_warp.geometry.formats.obj import read_lines


class PolylineFile(Settings):
    file: FilePath
    scale: Annotated[Any, PlainValidator(checked_scale)] = 1.0


def _parse(value: Any) -> Floats | PolylineFile:
    if isinstance(value, PolylineFile):
        return value
    if isinstance(value, str | os.PathLike):
        return PolylineFile(file=Path(value))
    if isinstance(value, Mapping):
        return PolylineFile(**{str(key): setting for key, setting in value.items()})
    return numbers(value, "a row of 3 numbers for each point, or an OBJ file", (-1, 3))


Polyline = Annotated[Floats | PolylineFile, PlainValidator(_parse)]


def read_polyline(given: PolylineFile) -> tuple[Floats, bool]:
    """Its points (n, 3) in m and in order along it, and whether it is a loop."""
    path = given.file
    data = read_bytes(path)
    if path.suffix.lower() != ".obj":
        raise unreadable(path, "polylines are read only from OBJ files", "Export it as OBJ.")
    try:
        vertices, segments = read_lines(data)
    except ValueError as error:
        raise unreadable(path, str(error), "Mend that, or export the file again.") from None
    if not segments:
        fix = "Export the curve as `l` statements: convert it to a mesh of edges first."
        raise unreadable(path, "it holds no polyline", fix)
    # Exporters repeat a vertex for each segment that has it, or to close a loop.
    _, firsts, places = np.unique(vertices + 0.0, axis=0, return_index=True, return_inverse=True)
    neighbours: dict[int, list[int]] = defaultdict(list)
    for a, b in firsts[places][np.array(segments)].tolist():
        if a != b and b not in neighbours[a]:
            neighbours[a].append(b)
            neighbours[b].append(a)
    if not neighbours:
        raise unreadable(path, "its polyline has no length", "Export the curve again.")
    fix = "Give each piece a file and a rod of its own. A `stitch` can join them."
    for vertex in (each for each, others in neighbours.items() if len(others) > 2):
        raise unreadable(path, f"its polyline branches at vertex {vertex + 1}", fix)
    ends = [each for each, others in neighbours.items() if len(others) == 1]
    order = {(last := ends[0] if ends else next(iter(neighbours))): None}
    while onward := [each for each in neighbours[last] if each not in order]:
        order[last := onward[0]] = None
    if len(order) < len(neighbours):
        raise unreadable(path, "it holds several polylines", fix)
    along = list(order)
    if ends and along == sorted(along, reverse=True) and all(a < b for a, b in segments):
        along.reverse()  # only the statements are out of order
    return vertices[along] * given.scale, not ends
