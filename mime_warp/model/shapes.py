"""The collision shapes, as the host sees them. The device's side is `kernels/collision/shapes/table.py`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar
from weakref import WeakValueDictionary

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.geometry.bvh import Bvh, build_bvh, triangle_bvh
from mime_warp.geometry.poses import place, pose_of, rotations
from mime_warp.geometry.primitives import Capsule, Cylinder, Primitive, Sphere, Torus
from mime_warp.geometry.shapes import AnyShape, mesh_of
from mime_warp.geometry.topology import area_vectors, compact, representatives

FAR = 1e100  # m: stands for infinity, in arithmetic that must stay finite

RoundPrimitive = Sphere | Capsule | Cylinder | Torus


@dataclass(frozen=True, eq=False)
class Surface:
    """Triangles in a body's own frame. A rigid body's are centred on its centre of mass.

    A row (a, b, b) of `triangles` is a segment, and a row (a, a, a) is a point.
    """

    vertices: Floats = field(default_factory=lambda: np.empty((0, 3)))  # (n, 3) m
    triangles: Ints = field(default_factory=lambda: np.empty((0, 3), np.int64))
    volume: float = 0.0  # m^3; zero unless it bounds a solid

    @cached_property
    def bvh(self) -> Bvh:
        return triangle_bvh(self.vertices, self.triangles)

    @cached_property
    def representatives(self) -> Bools:
        """(m, 6): the corners and sides that each triangle stands for, so that each is tested once."""
        features = representatives(self.triangles)
        features[:, 3:] &= self.triangles != np.roll(self.triangles, -1, axis=1)  # no side of zero length
        return features

    @cached_property
    def used(self) -> Ints:
        """The vertices that lie on it."""
        return np.unique(self.triangles)

    @cached_property
    def area(self) -> float:
        return float(np.linalg.norm(area_vectors(self.vertices, self.triangles), axis=1).sum())

    @cached_property
    def size(self) -> float:
        """The diagonal of its box, in m."""
        return float(np.linalg.norm(np.ptp(self.vertices[self.used], axis=0)))

    @property
    def edge_length(self) -> float:
        """The typical size of its triangles, in m. It is zero if there are only points and segments."""
        return float(np.sqrt(2.0 * self.area / len(self.triangles)))

    @property
    def thickness(self) -> float:
        """In m: that of a plate with its volume and area."""
        return 2.0 * self.volume / self.area if self.volume else 0.0


_SHARED_SURFACES: WeakValueDictionary[tuple[str, bytes, float], Surface] = WeakValueDictionary()


def surface_of(shape: AnyShape, center: Floats, volume: float = 0.0) -> Surface:
    """About that `center`. Equal primitives share one, and so all that is derived from it."""
    key = (repr(shape), center.tobytes(), volume) if isinstance(shape, Primitive) else None
    if key is None or (surface := _SHARED_SURFACES.get(key)) is None:
        mesh = mesh_of(shape)
        surface = Surface(*compact(mesh.vertices - center, mesh.triangles), volume)
        if key is not None:
            _SHARED_SURFACES[key] = surface
    return surface


class CollisionShape(ABC):
    """What a body collides with, in its own frame. `start/proximity.py` has a test for each pair of them."""

    name: ClassVar[str]  # its key in the kernels' `SHAPES`, and in the tables of pairs and of exporters
    is_bounded: ClassVar[bool]
    has_signed_distance: ClassVar[bool]  # if so, its tests of proximity give a negative distance inside it

    surface: Surface  # its triangles, segments and points, if it has any
    radius: float  # m: how far its matter reaches beyond those

    @property
    @abstractmethod
    def is_empty(self) -> bool:
        """Whether there is nothing to collide with."""

    @property
    @abstractmethod
    def points(self) -> Floats:
        """(n, 3) m: the vertices that its contacts refer to on the device."""

    @property
    @abstractmethod
    def bvh(self) -> Bvh:
        """Of the primitives that a moving body's queries find, without the radius."""

    @property
    @abstractmethod
    def size(self) -> float:
        """The diagonal of its box, in m."""

    def boxes(self, poses: Floats) -> tuple[Floats, Floats]:
        """The low and high corners (k, 3) of its world box at each of `poses` (k, 7), without the radius."""
        return _world_boxes(self.bvh.lows[0], self.bvh.highs[0], poses)

    def reaches(self, poses: Floats, lows: Floats, highs: Floats) -> Bools:
        """(boxes, k): whether it may overlap each world box, at each of `poses` (k, 7)."""
        own_lows, own_highs = self.boxes(poses)
        return np.asarray(((lows[:, None] <= own_highs) & (highs[:, None] >= own_lows)).all(axis=2))

    def mount_frame(self, pose: Floats) -> Floats:
        """(7,): the frame in which users place what is mounted on it, when the shape is at `pose`."""
        return pose


@dataclass(frozen=True, eq=False)
class MeshShape(CollisionShape):
    """All within `radius` of a surface. So a point with a radius is a sphere, and a segment a capsule."""

    name = "mesh"
    is_bounded = True
    has_signed_distance = False

    surface: Surface = field(default_factory=Surface)
    radius: float = 0.0

    @property
    def is_empty(self) -> bool:
        return not len(self.surface.triangles)

    @property
    def points(self) -> Floats:
        return self.surface.vertices

    @property
    def bvh(self) -> Bvh:
        return self.surface.bvh

    @cached_property
    def size(self) -> float:
        extent = np.ptp(self.surface.vertices[self.surface.used], axis=0)
        return float(np.linalg.norm(extent + 2.0 * self.radius))

    def boxes(self, poses: Floats) -> tuple[Floats, Floats]:
        # From the vertices, so that a mesh that is near nothing never needs a BVH.
        points = self.surface.vertices[self.surface.used]
        return _world_boxes(points.min(axis=0), points.max(axis=0), poses)


@dataclass(frozen=True, eq=False)
class RoundShape(CollisionShape):
    """An exact sphere, capsule, cylinder or torus, of a rigid or a fixed body.

    It is all within `rounding` of a point, a segment, a solid cylinder or a circle about the z axis of
    `pose`. Its `surface` is only drawn and measured, and touches nothing.
    """

    name = "round"
    is_bounded = True
    has_signed_distance = True
    radius = 0.0

    primitive: RoundPrimitive
    surface: Surface = field(default_factory=Surface)  # in the body's frame
    pose: Floats = field(default_factory=lambda: pose_of(np.zeros(3)))  # (7,) of the primitive, in that frame

    @property
    def rounding(self) -> float:
        """In m."""
        if isinstance(self.primitive, Torus):
            return self.primitive.minor_radius
        return 0.0 if isinstance(self.primitive, Cylinder) else self.primitive.radius

    @property
    def rim_radius(self) -> float:
        """In m: of a cylinder, or of the circle within a torus; otherwise zero."""
        if isinstance(self.primitive, Torus):
            return self.primitive.major_radius
        return self.primitive.radius if isinstance(self.primitive, Cylinder) else 0.0

    @property
    def half_length(self) -> float:
        """In m: of a cylinder, or of the segment within a capsule; otherwise zero."""
        if isinstance(self.primitive, Capsule | Cylinder):
            return 0.5 * self.primitive.height - self.rounding
        return 0.0

    @property
    def axis(self) -> Floats:
        """(3,), in the body's frame."""
        return np.asarray(rotations(self.pose[None])[0, :, 2])

    def signed_distance(self, points: Floats) -> Floats:
        """In m, negative inside, of `points` (..., 3) in the body's frame."""
        local = (points - self.pose[:3]) @ rotations(self.pose[None])[0]
        out = np.hypot(local[..., 0], local[..., 1]) - self.rim_radius
        up = np.abs(local[..., 2]) - self.half_length
        if isinstance(self.primitive, Torus):
            out = np.abs(out)
        inside = np.minimum(np.maximum(out, up), 0.0)
        return np.asarray(np.hypot(np.maximum(out, 0.0), np.maximum(up, 0.0)) + inside - self.rounding)

    def extents(self, cosines: Floats) -> Floats:
        """In m: how far it reaches from its centre, in directions that have these `cosines` with its axis."""
        sines = np.sqrt(np.maximum(1.0 - cosines**2, 0.0))
        return np.asarray(self.half_length * np.abs(cosines) + self.rim_radius * sines + self.rounding)

    @property
    def is_empty(self) -> bool:
        return False

    @property
    def points(self) -> Floats:
        return self.surface.vertices

    @property
    def bvh(self) -> Bvh:
        return self.surface.bvh

    @property
    def size(self) -> float:
        return self.surface.size

    def boxes(self, poses: Floats) -> tuple[Floats, Floats]:
        centers, extents = place(self.pose[None, :3], poses)[:, 0], self.extents(rotations(poses) @ self.axis)
        return centers - extents, centers + extents


class PlaneShape(CollisionShape):
    """The half-space z <= 0."""

    name = "plane"
    is_bounded = False
    has_signed_distance = True

    surface = Surface()
    radius = 0.0

    @property
    def is_empty(self) -> bool:
        return False

    @property
    def points(self) -> Floats:
        return np.zeros((1, 3))

    @property
    def bvh(self) -> Bvh:
        return build_bvh(np.full((1, 3), -FAR), np.array([[FAR, FAR, 0.0]]))

    @property
    def size(self) -> float:
        return 2.0 * FAR

    def reaches(self, poses: Floats, lows: Floats, highs: Floats) -> Bools:
        normals = rotations(poses)[:, :, 2]
        lowest = 0.5 * ((lows + highs) @ normals.T - (highs - lows) @ np.abs(normals).T)
        return np.asarray(lowest <= np.vecdot(poses[:, :3], normals))

    def mount_frame(self, pose: Floats) -> Floats:
        """It has the world's axes, since a normal alone does not fix the other two."""
        return pose_of(pose[:3])


def _world_boxes(low: Floats, high: Floats, poses: Floats) -> tuple[Floats, Floats]:
    axes = rotations(poses)
    centers, extents = poses[:, :3] + axes @ (0.5 * (low + high)), np.abs(axes) @ (0.5 * (high - low))
    return centers - extents, centers + extents
