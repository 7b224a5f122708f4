"""Mesh files."""

import contextlib
import io
import json
import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mime_warp.arrays import Floats, Ints
from mime_warp.errors import SceneError, refuse
from mime_warp.geometry.collada import Piece, parse_collada, placed
from mime_warp.geometry.meshes import TetMesh, TriMesh
from mime_warp.geometry.obj import parse_obj, triangulate
from mime_warp.reading import decode, read_bytes, unreadable
from mime_warp.settings import SettingsError, invalid, numbers

MESHIO_FORMATS = {
    ".msh": "gmsh", ".vtk": "vtk", ".vtu": "vtu", ".mesh": "medit", ".node": "tetgen", ".ele": "tetgen"
}  # fmt: skip
SUFFIXES = (".obj", ".stl", ".ply", ".dae", ".glb", *MESHIO_FORMATS)


@dataclass
class Contents:
    """A file's mesh as it stands, unchecked and unrepaired."""

    vertices: Floats
    triangles: Ints
    tets: Ints = field(default_factory=lambda: np.empty((0, 4), np.int64))
    notes: list[str] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)  # the same triangles by colour, where a file has any


def load_mesh(path: str | os.PathLike[str], scale: ArrayLike = 1) -> TriMesh | TetMesh:
    """The mesh in an OBJ, STL, PLY, COLLADA, GLB, Gmsh, VTK, Medit or TetGen file.

    It is a `TetMesh` if the file holds tets. `scale`, a number or three, turns its lengths into metres.
    """
    try:
        scale = checked_scale(scale)
    except SettingsError as error:
        raise SettingsError(error.problems, "scale") from None
    return read_mesh(Path(path), scale, None)


def checked_scale(value: Any) -> Any:
    scale = numbers(value, "a number or three", (), (3,))
    if not scale.all():
        raise invalid("a scale of zero leaves nothing.", "Give a number that is not zero.")
    return tuple(scale.tolist()) if scale.ndim else float(scale)


def read_mesh(path: Path, scale: ArrayLike, orient: ArrayLike | None) -> TriMesh | TetMesh:
    return build_mesh(path, read_contents(path), scale, orient)


def build_mesh(
    path: Path, contents: Contents, scale: ArrayLike, orient: ArrayLike | None
) -> TriMesh | TetMesh:
    if not len(contents.triangles) and not len(contents.tets):
        message = f"'{path}' holds no triangles and no tets; points and lines have no surface."
        raise refuse("mesh.degenerate", message, "Export the model with its faces.")
    vertices = contents.vertices * np.asarray(scale)
    mirrored = np.broadcast_to(scale, 3).prod() < 0.0
    try:
        mesh: TriMesh | TetMesh
        if not len(contents.tets):
            mesh = TriMesh(vertices, contents.triangles[:, :: -1 if mirrored else 1], orient)
        else:
            mesh = TetMesh(vertices, contents.tets)
            if orient is not None:
                _check_tets_as_oriented(mesh, contents.tets, orient, mirrored)
    except SceneError as error:
        [refusal] = error.refusals
        raise refuse(refusal.code, f"In '{path}': {refusal.message}", refusal.fix) from None
    mesh.notes = (*contents.notes, *mesh.notes)
    return mesh


def _check_tets_as_oriented(mesh: TetMesh, given: Ints, orient: ArrayLike, mirrored: np.bool_) -> None:
    if np.shape(orient) != () or orient not in (1, -1):
        raise refuse("setting.invalid", "`orient` is 1 or -1 for a tet mesh.", "Mend it, or leave it out.")
    negative = ((mesh.tets != given).any(axis=1) ^ mirrored) ^ (orient == -1)
    if negative.any():
        message = f"With `orient` = {np.asarray(orient):g}, {negative.sum()} tets have a negative volume."
        raise refuse("mesh.degenerate", message, "Leave `orient` out to have them put right.")


def read_contents(path: Path) -> Contents:
    suffix = path.suffix.lower()
    data = read_bytes(path)
    if suffix not in SUFFIXES:
        raise unreadable(path, f"'{suffix}' is not a mesh format known here", f"Use {', '.join(SUFFIXES)}.")
    try:
        # Libraries print their complaints, and raise whatever their parsing runs into.
        with contextlib.redirect_stderr(io.StringIO()), np.errstate(all="ignore"):
            if suffix in MESHIO_FORMATS:
                return _read_with_meshio(path, data)
            readers = {
                ".obj": _read_obj,
                ".stl": _read_stl,
                ".ply": _read_ply,
                ".dae": _read_dae,
                ".glb": _read_glb,
            }
            return readers[suffix](data)
    except SceneError:
        raise
    except (Exception, SystemExit) as error:
        detail = str(error).strip().rstrip(".")[:200] or "it ends early or is laid out wrongly"
        if suffix != ".obj" and re.search(r"\s-?\d+,\d+\s+-?\d+,\d+\s", decode(data) or ""):
            detail = "it has decimal commas where points belong"
        fix = "Mend that, or export the file again."
        raise unreadable(path, f"it is not a sound {suffix} file: {detail}", fix) from None


def _read_obj(data: bytes) -> Contents:
    text = decode(data)
    vertices, triangles, curves = parse_obj(data.decode("latin-1") if text is None else text)
    notes = [f"Passed over {curves} lines or curves, which are not triangles."] if curves else []
    return Contents(vertices, triangles, notes=notes)


def _read_stl(data: bytes) -> Contents:
    count = int.from_bytes(data[80:84], "little")
    # A binary file may begin with "solid" too; its length tells.
    text = None if len(data) == 84 + 50 * count else decode(data)
    if text is None:
        if len(data) < 84 + 50 * count:
            raise ValueError(f"its header promises {count:,} triangles, but it ends before them")
        facet = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
        corners = np.frombuffer(data, facet, count, 84)["corners"].astype(np.float64).reshape(-1, 3)
    else:
        text = text.lower()
        found = re.findall(r"(?:loop|^)\s*vertex\s+(\S+)\s+(\S+)\s+(\S+)", text, re.MULTILINE)
        corners = np.array(found, np.float64).reshape(-1, 3)
        if len(corners) != 3 * text.count("endfacet") or "endsolid" not in text[text.rfind("endfacet") :]:
            raise ValueError("a facet is cut short, or 'endsolid' is missing")
    return Contents(corners, np.arange(len(corners)).reshape(-1, 3))


def _read_ply(data: bytes) -> Contents:
    from trimesh.exchange.ply import load_ply

    loaded = load_ply(io.BytesIO(_plain(data)), fix_texture=False, skip_materials=True)
    vertices = np.asarray(loaded.get("vertices", np.empty((0, 3))), np.float64)
    faces = np.asarray(loaded.get("faces", np.empty((0, 3))), np.int64)
    elements = loaded["metadata"]["_ply_raw"]
    promised = [elements.get(name, {}).get("length", 0) for name in ("vertex", "face")]
    if len(vertices) < promised[0] or len(faces) < promised[1]:
        raise ValueError("it ends before the vertices and faces that its header promises")
    return Contents(vertices, faces if faces.shape[1] == 3 else _triangulated(vertices, faces))


def _read_dae(data: bytes) -> Contents:
    text = decode(data)
    if text is None:
        raise ValueError("it is not text")
    return _of_pieces(*parse_collada(text))


def _read_glb(data: bytes) -> Contents:
    import trimesh

    if not data.startswith(b"glTF"):
        raise ValueError("it does not begin with 'glTF'")
    header = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])
    if any("uri" in buffer for buffer in header.get("buffers", ())):
        raise ValueError("it is not self-contained")
    if any("compression" in name for name in header.get("extensionsRequired", ())):
        raise ValueError("its meshes are compressed")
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
    return _of_pieces(pieces, [f"Passed over {others} sets of points or lines."] if others else [])


def _of_pieces(pieces: list[Piece], notes: list[str]) -> Contents:
    by_color: dict[Any, list[Piece]] = {}
    for piece in pieces:
        by_color.setdefault(piece.color, []).append(piece)
    colored = [Piece(*_joined(alike), color) for color, alike in by_color.items()]
    return Contents(*_joined(colored), notes=notes, pieces=colored)


def _joined(pieces: list[Piece]) -> tuple[Floats, Ints]:
    starts = np.cumsum([0, *(len(piece.vertices) for piece in pieces)])
    triangles = [piece.triangles + start for piece, start in zip(pieces, starts[:-1], strict=True)]
    vertices = [piece.vertices for piece in pieces]
    return np.concatenate([np.empty((0, 3)), *vertices]), np.concatenate(
        [np.empty((0, 3), np.int64), *triangles]
    )


def _triangulated(vertices: Floats, polygons: Ints) -> Ints:
    pieces = [triangle for polygon in polygons.tolist() for triangle in triangulate(vertices, polygon)]
    return np.array(pieces, np.int64).reshape(-1, 3)


def _read_with_meshio(path: Path, data: bytes) -> Contents:
    import meshio

    name = MESHIO_FORMATS[path.suffix.lower()]
    files = {path.suffix.lower(): data}
    if name == "tetgen":
        files = {suffix: read_bytes(path.with_suffix(suffix)) for suffix in (".node", ".ele")}
    with tempfile.TemporaryDirectory() as folder:
        for suffix, content in files.items():
            copy = Path(folder) / f"mesh{suffix}"
            # Gmsh 4.0 calls itself "4", which meshio takes for 4.1.
            copy.write_bytes(re.sub(rb"\A(\$MeshFormat\s+4)(?=\s)", rb"\1.0", _plain(content)))
        mesh = getattr(meshio, name).read(str(copy))
    points = np.asarray(mesh.points, np.float64)
    return _sort_cells(path, np.pad(points, ((0, 0), (0, 3 - points.shape[1]))), mesh.cells)


def _plain(data: bytes) -> bytes:
    """Text as the libraries expect it: UTF-8, with no byte-order mark and with plain line ends."""
    text = decode(data)
    is_binary = text is None or re.search(r"^(format )?binary", text[:400], re.IGNORECASE | re.MULTILINE)
    return data if text is None or is_binary else text.strip().encode() + b"\n"


def _sort_cells(path: Path, vertices: Floats, blocks: Any) -> Contents:
    contents = Contents(vertices, np.empty((0, 3), np.int64))
    for block in blocks:
        family = block.type.rstrip("0123456789")
        cells = np.asarray(block.data, np.int64)
        if family == "tetra":
            contents.tets = np.concatenate([contents.tets, cells[:, :4]])
            if cells.shape[1] > 4:
                contents.notes.append(
                    f"Kept only the corners of {len(cells)} tets of {cells.shape[1]} nodes."
                )
        elif family == "triangle":
            contents.triangles = np.concatenate([contents.triangles, cells[:, :3]])
        elif family in ("quad", "polygon"):
            pieces = _triangulated(vertices, cells[:, : 4 if family == "quad" else None])
            contents.triangles = np.concatenate([contents.triangles, pieces])
        elif family not in ("vertex", "line"):
            problem = f"it holds {len(cells)} cells of type {block.type}, and only tets can be simulated"
            raise unreadable(path, problem, "Mesh the whole solid with tets.")
    return contents
