"""The shapes of magnets and coils, and how finely each must be taken at a given distance."""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Literal, NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.geometry import cubature
from mime_warp.geometry.mass import MassProperties
from mime_warp.geometry.poses import ORIGIN, pose_of, unit
from mime_warp.geometry.primitives import Box, Cylinder, Primitive, Sphere
from mime_warp.geometry.shapes import AnyShape, mass_of, mesh_of
from mime_warp.geometry.topology import area_vectors, compact

MU0 = 1.25663706127e-6  # T m/A, by CODATA 2022
DIPOLE_ERROR = 5e-4  # of a force: a magnet is taken for a dipole where that errs by no more
SURFACE_POINTS = 96, 384, 1536  # about so many in each rule on a surface
Type = Literal["sphere", "cylinder", "box", "mesh", "loop"]


class Edges(NamedTuple):
    """Those at which a polyhedron's surface bends."""

    ends: Floats  # (e, 2, 3)
    flanks: Floats  # (e, 3, 3): the sum over its faces of m n^T, where m lies in the face and points out
    jumps: Floats  # (e, 3, 3): n n^T of the face on its left, less that of the face on its right


@dataclass(frozen=True, eq=False)
class Form:
    """A shape about its centroid, scaled to just fit the unit ball. A cylinder's or a loop's axis is z."""

    type: Type
    volume: float  # or a loop's area
    covariance: Floats  # (3, 3): the mean of x x^T
    low: Floats  # (3,) of its box
    high: Floats
    vertices: Floats = field(default_factory=lambda: np.empty((0, 3)))
    triangles: Ints = field(default_factory=lambda: np.empty((0, 3), np.int64))

    @property
    def reach(self) -> float:
        """Beyond this distance it acts as a dipole."""
        if self.type == "sphere":
            return 1.0
        spread = np.ptp(np.linalg.eigvalsh(self.covariance))
        return max(math.sqrt(10.0 * spread / DIPOLE_ERROR), self._compact_reach)

    @property
    def _compact_reach(self) -> float:
        """Beyond this, moments past the second do not matter. Only a mesh may have third ones."""
        return 9.0 if self.type == "mesh" else 6.0

    @property
    def far(self) -> float:
        """Beyond this distance its closed form loses more to rounding than eight dipoles err by."""
        if self.type in ("sphere", "loop"):
            return 1e100
        return max((1e14 * self.volume) ** (1 / 6 if self.type == "mesh" else 1 / 7), 10.0)

    @cached_property
    def rules(self) -> list[tuple[float, cubature.Rule]]:
        """From coarse to fine, each with the least gap to a source at which it gives the force well."""
        if self.type == "sphere":  # a harmonic function's mean over a ball is its value at the centre
            return [(-1e100, cubature.centroid_rule())]
        if self.type == "loop":
            return [(2.0 * h, cubature.circle_rule(h)) for h in (0.5, 0.1, 0.02)]
        corners = self.vertices[self.triangles]
        area = np.linalg.norm(area_vectors(self.vertices, self.triangles), axis=1).sum()
        # Gauss's rules converge much faster than one of patches.
        make, spacings = partial(cubature.mesh_rule, corners), 12.0
        if self.type == "box":
            make, spacings = partial(cubature.box_rule, self.high), 2.0
        elif self.type == "cylinder":
            make, spacings = partial(cubature.cylinder_rule, self.high[0], self.high[2]), 2.0
            area = math.tau * self.high[0] * (self.high[0] + 2.0 * self.high[2])
        return [
            (self.reach, cubature.centroid_rule()),
            (self._compact_reach, cubature.eight_point_rule(self.covariance)),
            *((spacings * (h := math.sqrt(area / count)), make(h)) for count in SURFACE_POINTS),
        ]

    @cached_property
    def normals(self) -> Floats:
        return unit(area_vectors(self.vertices, self.triangles))

    @cached_property
    def edges(self) -> Edges:
        sides = np.stack([self.triangles, np.roll(self.triangles, -1, axis=1)], axis=2).reshape(-1, 2)
        normals = self.normals.repeat(3, axis=0)
        outward = np.cross(unit(self.vertices[sides[:, 1]] - self.vertices[sides[:, 0]]), normals)
        ends, places = np.unique(np.sort(sides, axis=1), axis=0, return_inverse=True)
        flanks, jumps = np.zeros((2, len(ends), 3, 3))
        np.add.at(flanks, places, outward[:, :, None] * normals[:, None])
        np.add.at(jumps, places, (np.sign(np.diff(sides)) * normals)[:, :, None] * normals[:, None])
        bends = np.abs(flanks).max(axis=(1, 2)) > 1e-13
        return Edges(self.vertices[ends[bends]], flanks[bends], jumps[bends])


SPHERE = Form("sphere", 4.0 / 3.0 * math.pi, 0.2 * np.eye(3), -np.ones(3), np.ones(3))
LOOP = Form(
    "loop", math.pi, np.diag([0.25, 0.25, 0.0]), np.array([-1.0, -1.0, 0.0]), np.array([1.0, 1.0, 0.0])
)


class Extent(NamedTuple):
    """A form, scaled and placed."""

    form: Form = SPHERE
    radius: float = 0.0  # m; zero for a point
    poses: Floats = ORIGIN  # (7,), or a row for each copy

    @property
    def volume(self) -> float:
        """In m^3."""
        return self.form.volume * self.radius**3


def extent_of(shape: AnyShape) -> Extent:
    """In the shape's own frame. Refused unless it is a solid."""
    return _shared_extent(_ByValue(repr(shape), shape)) if isinstance(shape, Primitive) else _extent(shape)


@dataclass(frozen=True)
class _ByValue:
    text: str
    shape: Primitive = field(compare=False)


@lru_cache(64)
def _shared_extent(key: _ByValue) -> Extent:
    return _extent(key.shape)


def _extent(shape: AnyShape) -> Extent:
    if isinstance(shape, Sphere):
        return Extent(SPHERE, shape.radius, pose_of(shape.center))
    if isinstance(shape, Cylinder):
        radius = math.hypot(shape.radius, 0.5 * shape.height)
        scaled = Cylinder(radius=shape.radius / radius, height=shape.height / radius)
        high, solid = np.array([scaled.radius, scaled.radius, 0.5 * scaled.height]), scaled.mass_properties()
        return Extent(Form("cylinder", solid.volume, covariance_of(solid), -high, high), radius, shape.pose)
    is_box = isinstance(shape, Box)
    mesh = mesh_of(Box(size=shape.size) if isinstance(shape, Box) else shape)
    mass_of(shape, mesh)  # its refusal names the file
    solid = shape.mass_properties() if isinstance(shape, Box) else mesh.mass_properties
    vertices, triangles = compact(mesh.vertices - solid.center, mesh.triangles)
    radius = float(np.linalg.norm(vertices, axis=1).max())
    vertices = vertices / radius
    moments = solid.volume / radius**3, covariance_of(solid) / radius**2
    form = Form("box" if is_box else "mesh", *moments, vertices.min(0), vertices.max(0), vertices, triangles)
    return Extent(form, radius, pose_of(solid.center))


def covariance_of(solid: MassProperties) -> Floats:
    """(3, 3) m^2: the mean of x x^T about its centroid."""
    return np.asarray((0.5 * np.trace(solid.inertia) * np.eye(3) - solid.inertia) / solid.volume)
