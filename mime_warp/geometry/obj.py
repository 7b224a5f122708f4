"""Wavefront OBJ. Libraries split vertices at texture seams and reorder them, so it is read here."""

from collections.abc import Iterator

import numpy as np

from mime_warp.arrays import Floats, Ints


def parse_obj(text: str) -> tuple[Floats, Ints, int]:
    """Vertices, triangles, and how many lines and curves were passed over. Raises ValueError."""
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
    triangles: list[list[int]] = []
    for number, face in faces:
        if len(face) < 3 or min(face) < 0 or max(face) >= len(points):
            raise ValueError(f"the face on line {number} does not name three of the {len(points)} vertices")
        triangles += [face] if len(face) == 3 else triangulate(vertices, face)
    return vertices, np.array(triangles, dtype=np.int64).reshape(-1, 3), curves


def _statements(text: str) -> Iterator[tuple[int, list[str]]]:
    carried = ""
    for number, line in enumerate(text.split("\n"), start=1):
        line = carried + line.split("#")[0].rstrip()
        carried = line[:-1] + " " if line.endswith("\\") and line[:2] in ("v ", "f ") else ""
        if not carried and (words := line.split()):
            yield number, words


def triangulate(vertices: Floats, polygon: list[int]) -> list[list[int]]:
    """Cut ears off a flat polygon, since a fan would cover the notch of a concave one."""
    points = vertices[polygon] - vertices[polygon[0]]
    ahead = np.roll(points, -1, axis=0)
    normal = np.cross(points, ahead).sum(axis=0)
    left = list(range(len(polygon)))
    ears = []
    convex = (np.cross(points - np.roll(points, 1, axis=0), ahead - points) @ normal > 0.0).all()
    while len(left) > 3 and not convex:
        for place in range(len(left)):
            ear = [left[place - 1], left[place], left[(place + 1) % len(left)]]
            a, b, c = points[ear]
            others = points[left]
            others = others[(others[:, None] != points[ear]).any(axis=2).all(axis=1)]
            within = [np.cross(q - p, others - p) @ normal >= 0.0 for p, q in ((a, b), (b, c), (c, a))]
            if np.cross(b - a, c - b) @ normal > 0.0 and not np.all(within, axis=0).any():
                ears.append(ear)
                del left[place]
                break
        else:
            break
    ears += [[left[0], left[k], left[k + 1]] for k in range(1, len(left) - 1)]
    return [[polygon[corner] for corner in ear] for ear in ears]
