"""Wavefront OBJ."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.formats.contents import Contents
from mime_warp.geometry.formats.stream import text_of
from mime_warp.geometry.polygons import cut_polygons

# Exporters write comments and names in their own country's code page. Nothing is taken from those lines.
UNREAD = re.compile(rb"^(?:#|g |o |usemtl |mtllib )[^\0\r\n]*+(?!\0)", re.MULTILINE)


def read_obj(data: bytes) -> Contents:
    text = text_of(UNREAD.sub(b"", data))
    points: list[tuple[float, float, float]] = []
    faces: list[tuple[int, list[int]]] = []
    curves = 0
    for number, words in _statements(text):
        try:
            if words[0] == "v":
                points.append((float(words[1]), float(words[2]), float(words[3])))
            elif words[0] == "f":
                indices = [int(word.split("/")[0]) for word in words[1:]]
                faces.append((number, [i - 1 if i >= 0 else len(points) + i for i in indices]))
            elif words[0] in ("l", "curv", "surf"):
                curves += 1
        except (ValueError, IndexError):
            line = " ".join(words)[:60]
            cause = "a decimal comma where a point belongs" if "," in line else "bad or missing numbers"
            raise ValueError(f"line {number} has {cause}: '{line}'") from None
    vertices = np.array(points, dtype=np.float64).reshape(-1, 3)
    for number, face in faces:
        if len(face) < 3 or min(face) < 0 or max(face) >= len(points):
            raise ValueError(f"the face on line {number} does not name three of the {len(points)} vertices")
    corners = np.array([corner for _, face in faces for corner in face], np.int64)
    triangles = cut_polygons(vertices, corners, np.array([len(face) for _, face in faces], np.int64))
    notes = [f"Passed over {curves} lines or curves, which are not triangles."] if curves else []
    return Contents(vertices, triangles, notes=notes)


def read_lines(data: bytes) -> tuple[Floats, list[tuple[int, int]]]:
    """Its vertices, and the segments of its polylines."""
    vertices = read_obj(data).vertices
    segments: list[tuple[int, int]] = []
    count = 0
    for number, words in _statements(text_of(UNREAD.sub(b"", data))):
        count += words[0] == "v"
        if words[0] == "l":
            given = [int(k) if re.fullmatch(r"-?\d+", k) else 0 for k in (w.split("/")[0] for w in words[1:])]
            indices = [i - 1 if i >= 0 else count + i for i in given]
            if len(indices) < 2 or min(indices) < 0 or max(indices) >= len(vertices):
                raise ValueError(f"line {number} does not name two or more of the {len(vertices)} vertices")
            segments += pairwise(indices)
    return vertices, segments


def _statements(text: str) -> Iterator[tuple[int, list[str]]]:
    carried = ""
    for number, line in enumerate(text.split("\n"), start=1):
        line = carried + line.split("#")[0].rstrip()
        carried = line[:-1] + " " if line.endswith("\\") and line[:2] in ("v ", "f ", "l ") else ""
        if not carried and (words := line.split()):
            yield number, words
