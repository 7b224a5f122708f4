"""COLLADA files. `up_axis` is ignored, as it is in ROS, and no other file is ever opened."""

import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.geometry.obj import triangulate
from mime_warp.geometry.topology import area_vectors, compact
from mime_warp.limits import ELEMENTS, check_limit

Color = tuple[float, float, float]

MOST_NODES = 100_000  # counting each instance, since instances of instances multiply
SHAPELESS = {
    "library_animations", "library_cameras", "library_lights", "instance_camera", "instance_light", "extra"
}  # fmt: skip
MATERIALS = {"library_effects", "library_images", "library_materials", "bind_material"}


class Piece(NamedTuple):
    """Triangles of one colour."""

    vertices: Floats  # (n, 3)
    triangles: Ints  # (m, 3)
    color: Color | None = None


def placed(piece: Piece, matrix: Floats) -> Piece:
    """`piece` moved by `matrix` (4, 4), and still facing outward if that mirrors it."""
    mirrored = np.linalg.det(matrix[:3, :3]) < 0.0
    vertices = piece.vertices @ matrix[:3, :3].T + matrix[:3, 3]
    return Piece(vertices, piece.triangles[:, ::-1].copy() if mirrored else piece.triangles, piece.color)


def parse_collada(text: str) -> tuple[list[Piece], list[str]]:
    """The triangles of the file's scene, in m, and notes."""
    from collada import DaeError

    if "<!ENTITY" in text:
        raise ValueError("it declares XML entities, and none is expanded")
    root = ElementTree.fromstring(text.lstrip())
    notes = []
    # pycollada stops at a fault in any library; told to go on, it would drop shapes without a word.
    try:
        document = _without(root, SHAPELESS)
    except (DaeError, AttributeError, IndexError, TypeError, ValueError):
        document = _without(root, MATERIALS)
        notes.append("Passed over its materials, which cannot be read.")
    pieces, triangle_count, line_count = [], 0, 0
    for instance, matrix in _instances(document, _meters(root)):
        materials = {binding.symbol: binding.target for binding in instance.materials}
        for primitive in filter(len, instance.geometry.primitives):
            if hasattr(primitive, "nlines"):
                line_count += len(primitive)
                continue
            piece = Piece(*compact(*_triangles(primitive)), _color(materials.get(primitive.material)))
            triangle_count += len(piece.triangles)
            check_limit("The COLLADA file's triangles", triangle_count, ELEMENTS)
            pieces.append(placed(piece, matrix))
    if line_count:
        notes.append(f"Passed over {line_count} lines, which are not triangles.")
    return pieces, notes


def _without(root: ElementTree.Element, tags: set[str]) -> Any:
    from collada import Collada

    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag.rpartition("}")[2] not in tags]
    return Collada(io.BytesIO(ElementTree.tostring(root)))


def _meters(root: ElementTree.Element) -> float:
    unit = root.find("{*}asset/{*}unit")
    text = "1" if unit is None else unit.get("meter", "1")
    if "," in text:
        raise ValueError(f'<unit meter="{text}"> has a decimal comma')
    if not 0.0 < float(text) < np.inf:
        raise ValueError(f'<unit meter="{text}"> is not a length')
    return float(text)


def _instances(document: Any, meters: float) -> Iterator[tuple[Any, Floats]]:
    """Each placing of a geometry, with its matrix."""
    from collada import scene

    shown = document.scene or next(iter(document.scenes), None)
    if shown is None:
        raise ValueError("it has no <visual_scene>")
    waiting = [(node, np.diag([meters, meters, meters, 1.0])) for node in reversed(shown.nodes)]
    visited = 0
    while waiting:
        node, matrix = waiting.pop()
        visited += 1
        check_limit("The COLLADA file's nodes", visited, MOST_NODES)
        if isinstance(node, scene.GeometryNode):
            yield node, matrix
        elif isinstance(node, scene.ControllerNode):
            raise ValueError("it holds a skinned or morphing mesh, and only plain ones are read")
        elif isinstance(node, scene.NodeNode):
            waiting.append((node.node, matrix))
        elif isinstance(node, scene.Node):
            waiting += [(child, matrix @ node.matrix) for child in reversed(node.children)]


def _triangles(primitive: Any) -> tuple[Floats, Ints]:
    positions = primitive.sources["VERTEX"][0][4].xmlnode
    if re.search("nan", positions.findtext("{*}float_array", ""), re.IGNORECASE):  # pycollada makes it zero
        raise ValueError("a vertex is at NaN")
    vertices = np.asarray(primitive.vertex, np.float64)
    corners = np.asarray(primitive.vertex_index, np.int64).ravel()
    if corners.min() < 0:
        raise ValueError("a face has a negative index")
    if not hasattr(primitive, "vcounts"):
        return vertices, corners.reshape(-1, 3)
    sizes = np.asarray(primitive.vcounts, np.int64)
    starts = np.cumsum(sizes) - sizes
    cut = [
        _cut(vertices, corners[starts[sizes == size, None] + np.arange(size)]) for size in np.unique(sizes)
    ]
    return vertices, np.concatenate(cut)


def _cut(vertices: Floats, polygons: Ints) -> Ints:
    """Fans, all at once, except for the few polygons whose fan would fold over."""
    if polygons.shape[1] < 3:
        raise ValueError("a polygon has fewer than three corners")
    fans = polygons[:, [(0, k, k + 1) for k in range(1, polygons.shape[1] - 1)]]
    areas = area_vectors(vertices, fans.reshape(-1, 3)).reshape(fans.shape)
    for folded in np.flatnonzero((np.vecdot(areas, areas.sum(axis=1, keepdims=True)) < 0.0).any(axis=1)):
        fans[folded] = triangulate(vertices, polygons[folded].tolist())
    return fans.reshape(-1, 3)


def _color(material: Any) -> Color | None:
    diffuse = material.effect.diffuse if material else None  # or a texture
    if not isinstance(diffuse, tuple) or not all(0.0 <= level <= 1.0 for level in diffuse[:3]):
        return None
    return diffuse[0], diffuse[1], diffuse[2]
