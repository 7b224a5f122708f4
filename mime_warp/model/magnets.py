"""The shapes of magnets and coils, and how finely each must be taken at a given distance."""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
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
CONTOUR_POINTS, MOST_CONTOUR_EDGES = 288, 1500
Type = Literal["sphere", "cylinder", "box", "mesh", "loop"]


class Contour(NamedTuple):
    """The rule for a gap that is too narrow for any on the surface alone. See `kernels.fields.near_pairs`."""

    least_gap: float = 0.0
    edges: cubature.EdgeRule = cubature.EdgeRule()
    surface: cubature.Rule = cubature.Rule(np.empty((0, 3)), np.empty((0, 3)), np.empty(0))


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
        precision = 1e15 if self.type == "cylinder" else 1e16
        return max((precision * self.volume) ** (1 / 6 if self.type == "mesh" else 1 / 7), 10.0)

    @cached_property
    def rules(self) -> list[tuple[float, cubature.Rule]]:
        """From coarse to fine, each with the least gap to a source at which it gives the force well."""
        if self.type == "sphere":  # a harmonic function's mean over a ball is its value at the centre
            return [(-1e100, cubature.centroid_rule())]
        if self.type == "loop":
            return [(2.0 * h, cubature.circle_rule(h)) for h in (0.5, 0.1, 0.02)]
        return [
            (self.reach, cubature.centroid_rule()),
            (self._compact_reach, cubature.eight_point_rule(self.covariance)),
            *(self._surface_rule(count) for count in SURFACE_POINTS),
        ]

    def _surface_rule(self, count: int, is_flat: bool = False) -> tuple[float, cubature.Rule]:
        """Gauss's rules converge much faster than one of patches, and so do for a narrower gap."""
        spacing = math.sqrt(self._area / count)
        if self.type == "box":
            return 2.0 * spacing, cubature.box_rule(self.high, spacing)
        if self.type == "cylinder":
            return 2.0 * spacing, cubature.cylinder_rule(self.high[0], self.high[2], spacing)
        return 12.0 * spacing, cubature.mesh_rule(self.vertices[self.triangles], spacing, is_flat)

    @property
    def _area(self) -> float:
        if self.type == "cylinder":
            return float(math.tau * self.high[0] * (self.high[0] + 2.0 * self.high[2]))
        return float(np.linalg.norm(area_vectors(self.vertices, self.triangles), axis=1).sum())

    @cached_property
    def contour(self) -> Contour:
        """It is empty for a sphere, a loop, and a mesh of very many edges."""
        if self.type == "cylinder":
            spacing = math.sqrt(self._area / CONTOUR_POINTS)
            edges = cubature.cylinder_edge_rule(self.high[0], self.high[2], CONTOUR_POINTS // 3, spacing)
        elif 0 < len(self.edges.ends) <= MOST_CONTOUR_EDGES:
            edges = cubature.edge_rule(self.edges, CONTOUR_POINTS)
        else:
            return Contour()
        least_gap, surface = self._surface_rule(CONTOUR_POINTS, is_flat=True)
        return Contour(0.25 * least_gap, edges, surface)

    @cached_property
    def normals(self) -> Floats:
        return unit(area_vectors(self.vertices, self.triangles))

    @cached_property
    def edges(self) -> cubature.Edges:
        return cubature.edges_of(self.vertices, self.triangles)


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
