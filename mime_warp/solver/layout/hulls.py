"""What the device collides in place of each shape: a mesh as it is, and the core of a round shape."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.geometry.bvh import Bvh, build_bvh
from mime_warp.geometry.gaps import GAP_OF_SIZE, GAP_OF_THICKNESS
from mime_warp.geometry.meshing import circle
from mime_warp.geometry.poses import ORIGIN
from mime_warp.geometry.primitives import Cylinder, Sphere, Torus
from mime_warp.model.shapes import CollisionShape, RoundShape, Surface

TORUS_ERROR = 0.03  # of its default gap: how far its hull may stand out from a torus
FIXED_TORUS_ERROR = 0.002  # less, since a fixed mesh costs only where it is touched
MOST_TORUS_SEGMENTS = 1024
HEXAGON = np.array([[0, 1, 2], [2, 3, 4], [4, 5, 0], [0, 2, 4]])


@dataclass(frozen=True)
class Hull:
    """All within `radius` of a surface, in the frame at `pose` within the body."""

    name: str  # its key in the kernels' `SHAPES`
    surface: Surface
    points: Floats  # (n, 3) m: the vertices that its contacts refer to
    radius: float  # m
    pose: Floats
    bvh: Bvh | None


def hull_of(shape: CollisionShape, moves: bool, collides: bool) -> Hull:
    if not isinstance(shape, RoundShape):
        bvh = shape.bvh if collides else None
        return Hull(shape.name, shape.surface, shape.points, shape.radius, ORIGIN, bvh)
    name, radius = "round", shape.rounding
    if isinstance(shape.primitive, Torus):
        points, triangles, radius = _polygon(shape, TORUS_ERROR if moves else FIXED_TORUS_ERROR)
    elif isinstance(shape.primitive, Cylinder):
        name, (points, triangles) = "cylinder", _axis_and_caps(shape)
    elif shape.half_length > 0.0:
        points, triangles = _ends(shape), np.array([[0, 1, 1]])
    else:
        points, triangles = np.zeros((1, 3)), np.array([[0, 0, 0]])
    lows, highs = points[triangles].min(axis=1), points[triangles].max(axis=1)
    if name == "cylinder":
        lows[0, :2], highs[0, :2] = -shape.rim_radius, shape.rim_radius
    bvh = build_bvh(lows, highs) if collides else None
    return Hull(name, Surface(points, triangles), points, radius, shape.pose, bvh)


def round_columns(shape: RoundShape, hull: Hull) -> dict[str, Any]:
    """Its fields of the kernels' `Round`."""
    is_torus = isinstance(shape.primitive, Torus)
    is_sphere = isinstance(shape.primitive, Sphere) or len(hull.points) == 1
    return {
        "centre": shape.pose[:3],
        "orientation": shape.pose[[4, 5, 6, 3]],
        "axis": np.zeros(3) if is_sphere else shape.axis,
        "rim_radius": shape.rim_radius,
        "half_length": shape.half_length,
        "segment_angle": 2.0 * np.pi / len(hull.points) if is_torus else 0.0,
    }


def _ends(shape: RoundShape) -> Floats:
    return np.outer([-1.0, 1.0], [0.0, 0.0, shape.half_length])


def _axis_and_caps(shape: RoundShape) -> tuple[Floats, Ints]:
    """The segment that stands for the solid, and then a hexagon within each rim."""
    ends, rim = _ends(shape), np.pad(shape.rim_radius * circle(6), ((0, 0), (0, 1)))
    return np.vstack([ends, ends[0] + rim, ends[1] + rim]), np.vstack([[0, 1, 1], HEXAGON + 2, HEXAGON + 8])


def _polygon(shape: RoundShape, error_of_gap: float) -> tuple[Floats, Ints, float]:
    """Segments about a torus's circle, and the radius with which they hold the torus."""
    major, minor = shape.rim_radius, shape.rounding
    error = error_of_gap * min(GAP_OF_SIZE * np.sqrt(8.0) * (major + minor), GAP_OF_THICKNESS * minor)
    count = min(4 * int(np.ceil(0.25 * np.pi * np.sqrt(0.5 * major / error))), MOST_TORUS_SEGMENTS)
    # Its corners are as far outside the circle as the middles of its sides are inside.
    excess = major * np.tan(0.5 * np.pi / count) ** 2
    starts = np.arange(count)
    ends = (starts + 1) % count
    points = np.pad((major + excess) * circle(count), ((0, 0), (0, 1)))
    return points, np.column_stack([starts, ends, ends]), minor + excess
