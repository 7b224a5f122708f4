"""Geometric prims as shapes, in m."""

from typing import Any, NamedTuple

import numpy as np
from pxr import Usd

from mime_warp.arrays import Floats
from mime_warp.core.errors import SceneError
from mime_warp.geometry import meshing
from mime_warp.geometry.mass import MassProperties, mapped
from mime_warp.geometry.meshes import TriMesh, hull
from mime_warp.geometry.polygons import cut_polygons
from mime_warp.geometry.primitives import RESOLUTION, Box, Capsule, Cylinder, SolidPrimitive, Sphere
from mime_warp.geometry.topology import compact
from mime_warp.importers.rig.shapes import Shape, still_round
from mime_warp.importers.usd.stage import Stage

ROUNDING = 1e-6  # of a stretch's size: transforms are often float32
TYPES = ("Cube", "Sphere", "Cylinder", "Capsule", "Cone", "Cylinder_1", "Capsule_1", "Mesh")


class Form(NamedTuple):
    """A shape in the stage's units, and the map x -> `linear` x + `shift` that takes it to m."""

    source: SolidPrimitive | TriMesh
    linear: Floats
    shift: Floats
    solid: MassProperties | None = None  # of the round shape that a mesh stands for

    def moved(self, linear: Floats, shift: Floats) -> "Form":
        return self._replace(linear=linear @ self.linear, shift=linear @ self.shift + shift)

    def mesh(self) -> TriMesh:
        own = self.source.to_mesh(False) if isinstance(self.source, SolidPrimitive) else self.source
        triangles = own.triangles[:, ::-1] if np.linalg.det(self.linear) < 0.0 else own.triangles
        return TriMesh(own.vertices @ self.linear.T + self.shift, triangles, orient=1)

    def mass(self) -> MassProperties | None:
        """None if it encloses nothing."""
        try:
            own = (
                self.source.mass_properties()
                if isinstance(self.source, SolidPrimitive)
                else self.source.mass_properties
            )
        except SceneError:
            return None
        return mapped(self.solid or own, self.linear, self.shift)

    def shape(self) -> Shape:
        """A form stays a primitive if its stretch keeps its form, and a box only if it is centred too.

        Otherwise it is meshed.
        """
        if isinstance(self.source, SolidPrimitive) and (sizes := self._sizes(self.source)):
            return Shape({"type": self.source.type, **sizes}, self.mass(), True)
        if placed := self.as_round():
            return Shape(placed, self.mass(), False)
        return Shape(self.mesh(), self.mass(), isinstance(self.source, TriMesh) and self.solid is None)

    def as_round(self) -> dict[str, Any] | None:
        """Its `shape`, if it is a sphere, a capsule or a cylinder."""
        if isinstance(self.source, TriMesh):
            return None
        return still_round(self.source, self.linear, self.shift, ROUNDING)

    def _sizes(self, source: SolidPrimitive) -> dict[str, Any] | None:
        scales, slack = np.linalg.norm(self.linear, axis=0), ROUNDING * np.abs(self.linear).max()
        is_square = np.abs(self.linear.T @ self.linear - np.diag(scales**2)).max() <= slack * scales.max()
        if np.abs(self.shift).max() > slack * np.cbrt(source.mass_properties().volume) or not is_square:
            return None
        if isinstance(source, Sphere):
            return {"radius": source.radius * scales[0]} if np.ptp(scales) <= slack else None
        if isinstance(source, Box):
            is_aligned = (np.abs(self.linear) > slack).sum() == 3
            return {"size": (np.abs(self.linear) @ source.size).tolist()} if is_aligned else None
        assert isinstance(source, Cylinder | Capsule)
        even = scales[:2] if isinstance(source, Cylinder) else scales
        if np.ptp(even) > slack or np.abs(self.linear[:2, 2]).max() > slack:
            return None
        along = scales[2] if isinstance(source, Cylinder) else scales[0]
        return {"radius": source.radius * scales[0], "height": source.height * along}


def read_form(stage: Stage, prim: Usd.Prim, approximation: str = "none") -> Form:
    """In the prim's own coordinates, before its transform."""
    kind = prim.GetTypeName()
    if kind not in TYPES:
        fix = f"Use a Plane or one of {', '.join(TYPES)}, or remove its PhysicsCollisionAPI."
        raise stage.refusal(prim, f"a {kind} cannot be a collider.", fix)
    if kind == "Mesh":
        return _approximated(stage, prim, _mesh(stage, prim), approximation)
    if kind == "Cube":
        return _unmoved(Box(size=(_length(stage, prim, "size"),) * 3))
    if kind == "Sphere":
        return _unmoved(Sphere(radius=_length(stage, prim, "radius")))
    z_to_axis = np.roll(np.eye(3), stage.axis(prim, "axis") + 1, axis=0)
    return _round(stage, prim, kind).moved(z_to_axis, np.zeros(3))


def _unmoved(source: SolidPrimitive | TriMesh, solid: MassProperties | None = None) -> Form:
    return Form(source, np.eye(3), np.zeros(3), solid)


def _length(stage: Stage, prim: Usd.Prim, name: str) -> float:
    if (length := stage.amount(prim, name)) < 1e-20:
        raise stage.refusal(prim, f"`{name}` is {length:g}.", "Give a length above zero.", "mesh.degenerate")
    return length


def _round(stage: Stage, prim: Usd.Prim, kind: str) -> Form:
    """With its axis along z. A capsule's `height` leaves out its caps."""
    is_capsule = kind.startswith("Capsule")
    height = stage.amount(prim, "height") if is_capsule else _length(stage, prim, "height")
    if kind.endswith("_1"):
        bottom, top = stage.amount(prim, "radiusBottom"), stage.amount(prim, "radiusTop")
        _length(stage, prim, "radiusTop" if top > bottom else "radiusBottom")
    else:
        bottom = _length(stage, prim, "radius")
        top = 0.0 if kind == "Cone" else bottom
    if bottom == top and is_capsule:
        return _unmoved(Capsule(radius=top, height=height + 2.0 * top))
    if bottom == top:
        return _unmoved(Cylinder(radius=top, height=height))
    ring = np.pad(meshing.circle(RESOLUTION), ((0, 0), (0, 1)))
    end = Sphere(radius=1.0).to_mesh(False).vertices if is_capsule else ring
    half = np.array([0.0, 0.0, 0.5 * height])
    mesh = hull(np.concatenate([bottom * end - half, top * end + half]))
    if mesh is None:
        raise stage.refusal(prim, "it is too thin to be a solid.", "Mend its sizes.", "mesh.degenerate")
    return _unmoved(mesh, None if is_capsule else _frustum(bottom, top, height))


def _frustum(bottom: float, top: float, height: float) -> MassProperties:
    """The mass properties of a stack of discs. Three Gauss points integrate its quartics exactly."""
    places, weights = np.polynomial.legendre.leggauss(3)
    radii, heights = 0.5 * (bottom + top + (top - bottom) * places), 0.5 * height * places
    volumes = 0.5 * height * weights * np.pi * radii**2
    center = volumes @ heights / volumes.sum()
    axial = 0.5 * volumes @ radii**2
    across = 0.5 * axial + volumes @ (heights - center) ** 2
    return MassProperties(float(volumes.sum()), np.array([0, 0, center]), np.diag([across, across, axial]))


def _mesh(stage: Stage, prim: Usd.Prim) -> TriMesh:
    try:
        points = np.array(stage.get(prim, "points", ()), float).reshape(-1, 3)
        counts, corners, holes = (
            np.array(stage.get(prim, name, ()), np.int64)
            for name in ("faceVertexCounts", "faceVertexIndices", "holeIndices")
        )
        kept = (counts >= 3) & ~np.isin(np.arange(len(counts)), holes)
        if (counts < 3).any():
            stage.note("Faces with fewer than three corners are left out", prim)
        if (counts < 0).any() or counts.sum() != len(corners):
            raise ValueError("`faceVertexCounts` do not add up to the number of `faceVertexIndices`")
        if not kept.any():
            raise ValueError("it has no faces")
        triangles = cut_polygons(points, corners[np.repeat(kept, counts)], counts[kept])
        is_left = stage.get(prim, "orientation") == "leftHanded"
        mesh = TriMesh(*compact(points, triangles[:, ::-1] if is_left else triangles))
    except SceneError as error:
        fault = error.refusals[0]
        raise stage.refusal(prim, fault.message, fault.fix, fault.code) from None
    except (ValueError, TypeError, OverflowError) as error:
        fix = "Export it again, or give it active = false."
        raise stage.refusal(prim, f"its mesh is unusable: {error}.", fix, "mesh.degenerate") from None
    for note in mesh.notes:
        stage.note("Meshes were put right", prim, note[0].lower() + note[1:-1])
    return mesh


def _approximated(stage: Stage, prim: Usd.Prim, mesh: TriMesh, approximation: str) -> Form:
    sizes = np.ptp(mesh.vertices, axis=0)
    middle = mesh.vertices.min(axis=0) + 0.5 * sizes
    if approximation == "boundingSphere":
        radius = float(np.linalg.norm(mesh.vertices - middle, axis=1).max())
        return Form(Sphere(radius=radius), np.eye(3), middle)
    if approximation == "boundingCube" and sizes.min() > ROUNDING * sizes.max():
        return Form(Box(size=sizes.tolist()), np.eye(3), middle)
    if approximation == "convexHull" and (convex := hull(mesh.vertices)):
        return _unmoved(convex)
    if approximation != "none":
        stage.note(f"The mesh itself collides, in place of its {approximation}", prim)
    return _unmoved(mesh)
