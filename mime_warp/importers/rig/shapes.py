"""Colliders as shapes, in the coordinates of their entities' nodes."""

from typing import Any, NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.errors import SceneError
from mime_warp.core.settings import Problem, SettingsError, invalid
from mime_warp.geometry.mass import MassProperties, mapped
from mime_warp.geometry.meshes import TriMesh
from mime_warp.geometry.polygons import triangulate
from mime_warp.geometry.primitives import Box, Capsule, Cylinder, SolidPrimitive, Sphere
from mime_warp.importers.rig.components import Mesh, Transform
from mime_warp.importers.rig.model import Rig
from mime_warp.importers.rig.physics import SIZES, Collider

Z_TO_Y = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -1.0, 0.0]])
ROUNDING = 1e-12  # of a stretch's size
EVEN = 1e-6  # likewise: editors often keep scales in float32, and a ball should stay round in spite of that


class Shape(NamedTuple):
    setting: Any  # a node's `shape`
    solid: MassProperties | None  # None for a surface that encloses nothing
    # Whether to let a node derive `solid` itself. A meshed primitive's is a little off, and checkpoints
    # expect that of a placed one among the node's settings.
    is_exact: bool


def read_shapes(rig: Rig) -> dict[str, Shape]:
    """By the id of the collider's entity."""
    shapes, used = {}, set()
    for id_, collider in rig.having(Collider):
        needed = SIZES[collider.kind] or ("mesh",)
        spare = [f for f in ("radius", "height", "halfExtents", "mesh") if getattr(collider, f)]
        rig.report.note_fields(
            f"A {collider.kind} collider has no {{}}", id_, [field for field in spare if field not in needed]
        )
        stretch = rig.placements[id_].stretch
        if np.linalg.matrix_rank(stretch) < 3:
            problem = Problem(("scale",), "it or a parent's flattens the collider.", "Give no scale of zero.")
            rig.report.refuse(id_, Transform.name, problem)
            continue
        offset = stretch @ rig.in_metres(collider.offset)
        try:
            if collider.kind == "mesh":
                used.add(collider.mesh or id_)
                shapes[id_] = _of_mesh(rig, collider.mesh or id_, stretch, offset)
            else:
                shapes[id_] = _of_primitive(rig, collider, stretch, offset)
        except SettingsError as error:
            for problem in error.problems:
                rig.report.refuse(id_, Collider.name, problem)
        except SceneError as error:
            for fault in error.refusals:
                rig.report.refuse(
                    id_, Collider.name, Problem(("mesh",), fault.message, fault.fix, fault.code)
                )
    for id_, _ in rig.having(Mesh):
        if id_ not in used:
            rig.report.note("Meshes that no collider uses are not shown", f"'{id_}'")
    return shapes


def still_round(
    primitive: SolidPrimitive, linear: Floats, shift: Floats, rounding: float
) -> dict[str, Any] | None:
    """The `shape` of a centred primitive after x -> `linear` x + `shift`, if that is a round primitive too.

    `rounding` is the error of `linear`, as a fraction of its size.
    """
    if not isinstance(primitive, Sphere | Capsule | Cylinder):
        return None
    across, _, along = np.linalg.norm(linear, axis=0).tolist()
    squares = np.array([across, across, along if isinstance(primitive, Cylinder) else across]) ** 2
    if (
        np.abs(linear.T @ linear - np.diag(squares)) > 2.0 * rounding * np.sqrt(np.outer(squares, squares))
    ).any():
        return None
    shape = {"type": primitive.type, "radius": across * primitive.radius, "center": (shift + 0.0).tolist()}
    if isinstance(primitive, Sphere):
        return shape
    height = primitive.height * (along if isinstance(primitive, Cylinder) else across)
    return shape | {"height": height, "axis": (linear[:, 2] / along + 0.0).tolist()}


def _of_primitive(rig: Rig, collider: Collider, stretch: Floats, offset: Floats) -> Shape:
    """A collider stays a primitive if its stretch keeps its form, and a box only if it is centred too.

    Otherwise it is meshed.
    """
    scales = np.abs(np.diag(stretch))
    slack = ROUNDING * np.abs(stretch).max()
    is_plain = not offset.any() and np.abs(np.abs(stretch) - np.diag(scales)).max() <= slack
    primitive: SolidPrimitive
    if collider.kind == "box":
        size = 2.0 * rig.in_metres(collider.halfExtents or ())
        if is_plain:
            size = size * scales
        primitive = Box(size=size.tolist())
    else:
        radius = float(rig.in_metres(collider.radius or 0.0))
        is_plain = is_plain and collider.kind == "sphere" and np.ptp(scales) <= slack
        if collider.kind == "sphere":
            primitive = Sphere(radius=radius * scales[0] if is_plain else radius)
        else:
            primitive = Capsule(radius=radius, height=float(rig.in_metres(collider.height or 0.0)))
            stretch = stretch @ Z_TO_Y
    if is_plain:
        return Shape({"type": primitive.type, **primitive.given()}, primitive.mass_properties(), True)
    solid = mapped(primitive.mass_properties(), stretch, offset)
    if placed := still_round(primitive, stretch, offset, EVEN):
        return Shape(placed, solid, False)
    mesh = primitive.to_mesh(filled=False)
    return Shape(_stretched(mesh.vertices, mesh.triangles, stretch, offset), solid, False)


def _of_mesh(rig: Rig, source: str, stretch: Floats, offset: Floats) -> Shape:
    given = rig.get(source, Mesh)
    if given is None:
        fix = "Add one, or name an entity that has one."
        raise invalid(f"it is missing, and the entity has no {Mesh.name} of its own.", fix, "mesh")
    if given.mode != "triangles":
        fix = 'Name a mesh whose `mode` is "triangles".'
        raise invalid(f"the mesh of '{source}' is made of lines, which have no surface.", fix, "mesh")
    vertices = rig.in_metres(given.positions).reshape(-1, 3)
    mesh = _stretched(vertices, _triangles(source, given, vertices), stretch, offset)
    try:
        return Shape(mesh, mesh.mass_properties, True)
    except SceneError:
        return Shape(mesh, None, True)


def _triangles(source: str, mesh: Mesh, vertices: Floats) -> Ints:
    has_indices = mesh.indices is not None and len(mesh.indices) > 0  # they are the loops, cut up already
    if not has_indices and mesh.loops is not None and mesh.loopSizes is not None and len(mesh.loops):
        polygons = np.split(mesh.loops, np.cumsum(mesh.loopSizes)[:-1])
        return np.array([ear for polygon in polygons for ear in triangulate(vertices, polygon.tolist())])
    corners = np.asarray(mesh.indices) if has_indices else np.arange(len(vertices))
    if len(corners) % 3 or not len(corners):
        fix = "Give three `indices` for each triangle, or else three vertices."
        raise invalid(f"the mesh of '{source}' has {len(corners)} corners.", fix, "mesh")
    return corners.reshape(-1, 3)


def _stretched(vertices: Floats, triangles: Ints, stretch: Floats, offset: Floats) -> TriMesh:
    is_mirrored = np.linalg.det(stretch) < 0.0
    return TriMesh(vertices @ stretch.T + offset, triangles[:, ::-1] if is_mirrored else triangles)
