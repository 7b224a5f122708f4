"""Shapes given by a few lengths, in m. By default each is centred on its origin, with its axis along z."""

import math
from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from mime_warp.arrays import Floats, Ints
from mime_warp.core.limits import ELEMENTS, check_limit
from mime_warp.core.settings import (
    Counts,
    Direction,
    Lengths,
    PlaneCounts,
    PlaneLengths,
    Positive,
    Runs,
    Settings,
    Vector,
    invalid,
)
from mime_warp.geometry import meshing
from mime_warp.geometry.mass import MassProperties, centered, mapped
from mime_warp.geometry.meshes import TetMesh, TriMesh
from mime_warp.geometry.poses import axes_of, place, pose_of, turn_from_z, unit
from mime_warp.geometry.topology import compact, tet_surface

RESOLUTION = 24
POLYGON = 8  # with this `resolution` or less, a round primitive is taken to be meant as a polyhedron
SOFT_BOX_CELLS = 200  # about this many, where `cells` is not given


class Primitive(Settings):
    type: ClassVar[str]

    @abstractmethod
    def to_mesh(self, filled: bool) -> TriMesh | TetMesh:
        """With tets if `filled` and it is a solid; otherwise the surface alone."""


class SolidPrimitive(Primitive):
    @abstractmethod
    def to_tets(self, fine: bool) -> tuple[Floats, Ints]:
        """Vertices and tets: of even size if `fine`, and otherwise as few as the surface needs."""

    @abstractmethod
    def mass_properties(self) -> MassProperties:
        """Of the exact shape, not of its mesh."""

    def to_mesh(self, filled: bool) -> TriMesh | TetMesh:
        vertices, tets = self.to_tets(filled)
        return TetMesh(vertices, tets) if filled else TriMesh(*compact(vertices, tet_surface(tets)), orient=1)


class Box(SolidPrimitive):
    type: ClassVar[str] = "box"
    size: Lengths
    cells: Counts | None = None

    def to_tets(self, fine: bool) -> tuple[Floats, Ints]:
        size = np.array(self.size)
        even = np.clip(np.round(size / np.cbrt(size.prod() / SOFT_BOX_CELLS)), 1, 40) if fine else (1, 1, 1)
        cells = np.array(self.cells or even, dtype=float)
        check_limit("The box's cells", cells.prod(), ELEMENTS)
        return meshing.block(size, cells.astype(np.int64))

    def mass_properties(self) -> MassProperties:
        x, y, z = self.size
        return centered(x * y * z, (x * x / 12.0, y * y / 12.0, z * z / 12.0))


class RoundSolid(SolidPrimitive):
    """A solid of revolution. Subclasses describe it about the origin, with its axis along z."""

    resolution: Runs = RESOLUTION
    center: Vector = (0.0, 0.0, 0.0)
    axis: Direction = (0.0, 0.0, 1.0)

    @abstractmethod
    def _centered_tets(self, fine: bool) -> tuple[Floats, Ints]: ...

    @abstractmethod
    def _centered_mass(self) -> MassProperties: ...

    @property
    def is_placed(self) -> bool:
        return bool(self.given().keys() & {"center", "axis"})

    @property
    def pose(self) -> Floats:
        """(7,): takes the origin to `center`, and z to `axis`."""
        return pose_of(self.center, turn_from_z(unit(np.array(self.axis))))

    def moved(self, rotation: Floats, shift: Floats) -> Self:
        """After x -> `rotation` x + `shift`."""
        center, axis = rotation @ self.center + shift, rotation @ self.axis
        return self.model_copy(update={"center": tuple(center.tolist()), "axis": tuple(axis.tolist())})

    def to_tets(self, fine: bool) -> tuple[Floats, Ints]:
        vertices, tets = self._centered_tets(fine)
        return place(vertices, self.pose[None])[0] if self.is_placed else vertices, tets

    def mass_properties(self) -> MassProperties:
        solid = self._centered_mass()
        return mapped(solid, axes_of(self.pose[3:]), self.pose[:3]) if self.is_placed else solid


class Cylinder(RoundSolid):
    type: ClassVar[str] = "cylinder"
    radius: Positive
    height: Positive

    def _centered_tets(self, fine: bool) -> tuple[Floats, Ints]:
        rings = max(1, round(self.resolution / 8)) if fine else 1
        layers = math.ceil(0.7 * rings * self.height / self.radius) if fine else 1
        section, triangles = meshing.disc(self.resolution, rings, layers)
        heights = self.height * np.linspace(-0.5, 0.5, layers + 1)[:, None]
        return meshing.sweep(meshing.stack(self.radius * section, heights), triangles)

    def _centered_mass(self) -> MassProperties:
        across = self.radius**2 / 4.0
        return centered(math.pi * self.radius**2 * self.height, (across, across, self.height**2 / 12.0))


class Capsule(RoundSolid):
    """`height` is from end to end."""

    type: ClassVar[str] = "capsule"
    radius: Positive
    height: Positive

    @model_validator(mode="after")
    def _holds_its_ends(self) -> Self:
        if self.height < 2.0 * self.radius:
            raise invalid("it is from end to end.", f"Give {2.0 * self.radius:g} or more.", "height")
        return self

    def _centered_tets(self, fine: bool) -> tuple[Floats, Ints]:
        rings = max(1, round(self.resolution / 4))
        half = max(0.5 * self.height - self.radius, 0.0)
        half = half if half > 1e-6 * self.radius else 0.0
        steps = max(1, rings // 2) if fine else 1
        layers = math.ceil(2.0 * steps * half / self.radius) if fine else int(half > 0.0)
        section, triangles = meshing.disc(self.resolution, rings, layers + 2 * steps, domed=True)
        dome = self.radius * np.sqrt(np.maximum(1.0 - np.vecdot(section, section), 0.0))
        dome[-self.resolution :] = 0.0  # exactly, so that the layers of a dome share their rim
        top = half + np.arange(1, steps + 1)[:, None] / steps * dome
        middle = np.linspace(-half, half, layers + 1)[:, None] + 0.0 * dome
        heights = np.concatenate([-top[::-1], middle, top])
        return meshing.sweep(meshing.stack(self.radius * section, heights), triangles)

    def _centered_mass(self) -> MassProperties:
        radius, half = self.radius, 0.5 * self.height - self.radius
        rod, ball = 2.0 * math.pi * radius**2 * half, 4.0 / 3.0 * math.pi * radius**3
        across = radius**2 * (rod / 4.0 + ball / 5.0) / (rod + ball)
        along = rod * half**2 / 3.0 + ball * (half**2 + 0.75 * half * radius + radius**2 / 5.0)
        return centered(rod + ball, (across, across, along / (rod + ball)))


class Sphere(RoundSolid):
    type: ClassVar[str] = "sphere"
    radius: Positive

    def _centered_tets(self, fine: bool) -> tuple[Floats, Ints]:
        return Capsule(radius=self.radius, height=2.0 * self.radius, resolution=self.resolution).to_tets(fine)

    def _centered_mass(self) -> MassProperties:
        square = self.radius**2 / 5.0
        return centered(4.0 / 3.0 * math.pi * self.radius**3, (square, square, square))


class Torus(RoundSolid):
    type: ClassVar[str] = "torus"
    major_radius: Positive
    minor_radius: Positive

    @model_validator(mode="after")
    def _has_a_hole(self) -> Self:
        if self.minor_radius >= self.major_radius:
            raise invalid("the torus would have no hole.", "Give less than `major_radius`.", "minor_radius")
        return self

    def _centered_tets(self, fine: bool) -> tuple[Floats, Ints]:
        rings = max(1, round(self.resolution / 12)) if fine else 1
        section, triangles = meshing.disc(self.resolution, rings, self.resolution)
        around = meshing.circle(self.resolution)[np.arange(self.resolution + 1) % self.resolution]
        layers = np.empty((len(around), len(section), 3))
        layers[..., :2] = around[:, None] * (self.major_radius + self.minor_radius * section[:, :1])
        layers[..., 2] = self.minor_radius * section[:, 1]
        return meshing.sweep(layers, triangles)

    def _centered_mass(self) -> MassProperties:
        major, minor = self.major_radius, self.minor_radius
        across = 0.5 * major**2 + 0.375 * minor**2
        return centered(2.0 * math.pi**2 * major * minor**2, (across, across, minor**2 / 4.0))


class Tube(Primitive):
    """An open wall."""

    type: ClassVar[str] = "tube"
    radius: Positive
    height: Positive
    resolution: Runs = RESOLUTION

    def to_mesh(self, filled: bool) -> TriMesh:
        around = meshing.circle(self.resolution)[np.arange(self.resolution + 1) % self.resolution]
        wall = meshing.stack(self.radius * around, self.height * np.array([[-0.5], [0.5]]))
        return TriMesh(*meshing.quilt(wall.transpose(1, 0, 2)), orient=1)


class Sheet(Primitive):
    """A rectangle in the xy plane, facing +z."""

    type: ClassVar[str] = "sheet"
    size: PlaneLengths
    cells: PlaneCounts = (1, 1)

    def to_mesh(self, filled: bool) -> TriMesh:
        check_limit("The sheet's triangles", 2 * math.prod(self.cells), ELEMENTS)
        points = np.zeros((self.cells[0] + 1, self.cells[1] + 1, 3))
        points[..., :2] = (np.indices(points.shape[:2]).transpose(1, 2, 0) / self.cells - 0.5) * self.size
        return TriMesh(*meshing.quilt(points), orient=1)
