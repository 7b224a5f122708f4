"""Binary glTF, through trimesh. No other file is ever opened."""

import io
import json
from typing import Any

import numpy as np

from mime_warp.geometry.formats.contents import Contents, Piece, of_pieces, placed
from mime_warp.geometry.formats.stream import check_promise
from mime_warp.limits import ELEMENTS, INSTANCES, check_limit, most_unpacked

WIDEST = 4  # bytes of a component
COMPONENTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
FAN = 6  # a primitive's mode


def read_glb(data: bytes) -> Contents:
    import trimesh

    if not data.startswith(b"glTF"):
        raise ValueError("it does not begin with 'glTF'")
    _check_header(json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")]), len(data))
    scene: Any = trimesh.load(io.BytesIO(data), file_type="glb", force="scene", process=False)
    pieces, others = [], 0
    for node in scene.graph.nodes_geometry:
        matrix, name = scene.graph[node]
        mesh = scene.geometry[name]
        if not isinstance(mesh, trimesh.Trimesh):
            others += 1
            continue
        levels = getattr(getattr(mesh.visual, "material", None), "baseColorFactor", None)
        color = None if levels is None else tuple((levels[:3] / 255.0).tolist())
        pieces.append(placed(Piece(np.asarray(mesh.vertices), np.asarray(mesh.faces), color), matrix))
    return of_pieces(pieces, [f"Passed over {others} sets of points or lines."] if others else [])


def _check_header(header: dict[str, Any], size: int) -> None:
    """Refuses what trimesh would allocate unseen, or would leave out without a word."""
    if any("uri" in buffer for buffer in header.get("buffers", ())):
        raise ValueError("it is not self-contained")
    if any("compression" in name for name in header.get("extensionsRequired", ())):
        raise ValueError("its meshes are compressed")
    accessors, nodes = header.get("accessors", []), header.get("nodes", [])
    for accessor in accessors:
        check_promise(accessor["count"], size, "values", size)
    unpacked = sum(WIDEST * COMPONENTS.get(each["type"], 16) * each["count"] for each in accessors)
    check_limit("The bytes that it would expand to", unpacked, most_unpacked(size))
    totals = []  # of each mesh: its primitives, vertices and triangles
    for mesh in header.get("meshes", ()):
        vertices = triangles = 0
        for primitive in mesh["primitives"]:
            points = accessors[primitive["attributes"]["POSITION"]]
            if primitive.get("mode") == FAN or "sparse" in points:
                raise ValueError("it holds fans of triangles or sparse positions, which are not read")
            vertices += points["count"]
            triangles += (accessors[primitive["indices"]] if "indices" in primitive else points)["count"] // 3
        totals.append((len(mesh["primitives"]), vertices, triangles))
    shown = [totals[node["mesh"]] for node in nodes if "mesh" in node]
    for k, (what, limit) in enumerate(
        (("nodes", INSTANCES), ("vertices", ELEMENTS), ("triangles", ELEMENTS))
    ):
        check_limit(f"Its {what}", max(sum(each[k] for each in group) for group in (totals, shown)), limit)
