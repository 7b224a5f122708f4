"""Chooses what a rigid or a fixed body collides as: the exact shape of a round primitive, or a mesh."""

import math
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.poses import ORIGIN, compose, pose_of
from mime_warp.geometry.primitives import POLYGON, RESOLUTION, Cylinder, RoundSolid, Torus, Tube
from mime_warp.geometry.shapes import AnyShape
from mime_warp.geometry.topology import area_vectors, compact
from mime_warp.model.shapes import CollisionShape, MeshShape, RoundPrimitive, RoundShape, Surface

# A wall that is round on its inside stays a mesh, with this many times the default resolution. That of a
# tube is then within 1.3e-4 of its radius. One that is curved both ways needs the square in triangles.
SINGLY_CURVED, DOUBLY_CURVED = 8, 4
MOST_FINE_TRIANGLES = 2_000_000  # in all copies of such a wall; past this it is refined less


class Facets(NamedTuple):
    """The mesh of a primitive's `resolution`, where the body collides as something rounder."""

    surface: Surface
    sagitta: float  # m: how far the rounder shape may stand out from it


def shape_and_facets(
    given: AnyShape | None, surface: Surface, origin: Floats = ORIGIN[:3], copies: int = 1
) -> tuple[CollisionShape, Facets | None]:
    """For a `given` shape, whose mesh is `surface` and whose own `origin` is there in the body's frame."""
    if isinstance(given, RoundPrimitive) and given.resolution > POLYGON:
        shape = RoundShape(given, surface, compose(pose_of(origin), given.pose))
        return shape, Facets(surface, _sagitta(shape))
    if isinstance(given, Tube) and given.resolution == RESOLUTION:
        wall = fine_wall(given, surface, origin, copies)
        return wall, Facets(surface, given.radius * _sagitta_of_unit_circle(given.resolution))
    return MeshShape(surface), None


def fine_wall(primitive: RoundSolid | Tube, surface: Surface, origin: Floats, copies: int) -> MeshShape:
    """`surface`, which is the primitive's mesh, or a finer one if its `resolution` was left to us."""
    if primitive.resolution != RESOLUTION:
        return MeshShape(surface)
    factor, power = (SINGLY_CURVED, 1) if isinstance(primitive, Tube | Cylinder) else (DOUBLY_CURVED, 2)
    while factor > 1 and copies * len(surface.triangles) * factor**power > MOST_FINE_TRIANGLES:
        factor //= 2
    mesh = primitive.model_copy(update={"resolution": factor * RESOLUTION}).to_mesh(False)
    return MeshShape(Surface(*compact(mesh.vertices + origin, mesh.triangles)))


def _sagitta_of_unit_circle(segments: int) -> float:
    return 1.0 - math.cos(math.pi / segments)


def _sagitta(shape: RoundShape) -> float:
    primitive, (vertices, triangles) = shape.primitive, (shape.surface.vertices, shape.surface.triangles)
    if isinstance(primitive, Torus):
        radii = primitive.major_radius + 2.0 * primitive.minor_radius  # of its outer rim, and of its section
        return radii * _sagitta_of_unit_circle(primitive.resolution)
    areas = area_vectors(vertices, triangles)
    normals = areas / np.linalg.norm(areas, axis=1, keepdims=True)
    planes = np.vecdot(normals, vertices[triangles[:, 0]] - shape.pose[:3])
    return float((shape.extents(normals @ shape.axis) - planes).max())
