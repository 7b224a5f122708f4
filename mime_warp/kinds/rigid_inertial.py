from typing import Annotated, Any, Self

import numpy as np
from pydantic import PlainValidator, model_validator

from mime_warp.arrays import Floats
from mime_warp.core.errors import SceneError, refuse
from mime_warp.core.settings import Positive, Vector, Vectors, constant, invalid, numbers
from mime_warp.geometry.boundaries import Boundary
from mime_warp.geometry.mass import WATER, MassProperties, impossible_moments
from mime_warp.geometry.meshes import TetMesh, TriMesh
from mime_warp.geometry.poses import place
from mime_warp.geometry.primitives import SolidPrimitive
from mime_warp.geometry.shapes import Shape, mass_of, mesh_of
from mime_warp.graph.ports import (
    APPLIED_WRENCH,
    BACKGROUND_LOAD,
    CONFINEMENT,
    CONTACT_WRENCH,
    POSE,
    RESISTANCE,
    TWIST,
    Ports,
)
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import draft_of
from mime_warp.kinds.things import ShapedThing
from mime_warp.model.bodies import RigidModel
from mime_warp.model.roundness import shape_and_facets
from mime_warp.model.scales import Conditions
from mime_warp.model.shapes import Surface, surface_of


def tensor_of(inertia: Floats) -> Floats:
    return np.diag(inertia) if inertia.ndim == 1 else 0.5 * (inertia + inertia.T)


def _inertia(value: Any) -> Floats:
    inertia = numbers(value, "three moments or a 3x3 tensor", (3,), (3, 3))
    if np.abs(inertia - inertia.T).max() > 1e-6 * np.abs(inertia).max():
        raise invalid("the tensor is not symmetric.", "Give equal numbers on both sides of the diagonal.")
    if np.linalg.eigvalsh(tensor_of(inertia))[0] <= 0.0:
        raise invalid("a principal moment is not positive.", "Give moments above zero, in kg m^2.")
    return inertia


Inertia = Annotated[Floats, PlainValidator(_inertia)]


class RigidInertial(ShapedThing):
    """A rigid body. Without a shape it needs `mass` and `inertia`, and touches nothing."""

    kind = "rigid_inertial"
    system = "mime_warp.kinds.systems.rigid:RigidSystem"

    shape: Shape | None = None
    """A mesh file, a primitive or a mesh. An open one needs `mass`, `inertia` and `center_of_mass`."""
    density: Positive | None = None
    """In kg/m^3; 1000 unless it or `mass` is given."""
    mass: Positive | None = None
    """In kg, in place of `density`."""
    inertia: Inertia | None = None
    """Three moments or a 3x3 tensor in kg m^2, about the centre of mass, in the shape's axes."""
    center_of_mass: Vector | None = None
    """In m from the shape's origin, in its axes."""
    velocity: Vectors = constant(0, 0, 0)
    """Of the centre of mass at the start, in m/s."""
    angular_velocity: Vectors = constant(0, 0, 0)
    """At the start, in rad/s, in the world's axes."""

    @model_validator(mode="after")
    def _has_one_mass(self) -> Self:
        if self.density is not None and self.mass is not None:
            raise invalid("`density` is given too.", "Give one of the two.", "mass")
        if self.shape is None and (self.mass is None or self.inertia is None):
            raise invalid("it is missing.", "Add it, or give both `mass` and `inertia`.", "shape")
        return self

    def ports(self) -> Ports:
        return Ports(
            publishes=(POSE, TWIST, CONTACT_WRENCH),
            accepts=(APPLIED_WRENCH, BACKGROUND_LOAD, RESISTANCE, CONFINEMENT),
        )

    def prepare(self, context: Context) -> None:
        for sender, link in draft_of(context).senders(context.name, CONFINEMENT.name):
            if not isinstance(link.terms, Boundary):
                message = f"'{sender}' delivers {CONFINEMENT.name} to '{context.name}', but names no surface."
                raise refuse("port.kind", message, "Give its link terms=Boundary(...).")
            copies = range(self.copies())[link.other.rows]
            if any((context.name, copy) in draft_of(context).joined for copy in copies):
                message = f"'{sender}' confines it, but it has joints or carries something."
                raise refuse("target.not-accepted", message, "Use a static surface, or a joint's limits.")

    def mw_start_twists(self) -> Floats:
        return np.hstack(np.broadcast_arrays(*map(np.atleast_2d, (self.velocity, self.angular_velocity))))

    def _solid(self, mesh: TriMesh | TetMesh | None) -> MassProperties:
        """Its mass properties at unit density. The volume is zero if it has no shape, or only a surface."""
        if isinstance(self.shape, SolidPrimitive):
            return self.shape.mass_properties()
        if self.shape is not None and mesh is not None:
            try:
                return mass_of(self.shape, mesh)
            except SceneError as error:
                given = {"mass": self.mass, "inertia": self.inertia, "center_of_mass": self.center_of_mass}
                if lacking := [f"`{name}`" for name, value in given.items() if value is None]:
                    [refusal] = error.refusals
                    fix = f"{refusal.fix} Or give the body its {' and '.join(lacking)}."
                    raise refuse(refusal.code, refusal.message, fix) from None
        return MassProperties(0.0, np.zeros(3), np.zeros((3, 3)))

    def mw_body(self, conditions: Conditions) -> RigidModel:
        mesh = None if self.shape is None or isinstance(self.shape, SolidPrimitive) else mesh_of(self.shape)
        solid = self._solid(mesh)
        mass = self.mass or (self.density or WATER) * solid.volume
        inertia = mass / solid.volume * solid.inertia if self.inertia is None else tensor_of(self.inertia)
        center = solid.center if self.center_of_mass is None else np.array(self.center_of_mass)
        surface, notes = Surface(), mesh.notes if mesh else ()
        if self.shape is not None:
            surface = surface_of(mesh or self.shape, center, solid.volume)
            self._check_elements(self.collide * len(surface.triangles), "triangles")
        if impossible_moments(inertia):
            notes += ("One moment of inertia exceeds the other two together, as in no real body.",)
        poses = self._poses()
        poses[:, :3] = place(center[None], poses)[:, 0]
        shape, facets = shape_and_facets(self.shape, surface, -center, len(poses))
        return self._model_of(
            RigidModel,
            shape,
            poses,
            facets=facets,
            solid=solid,
            masses=np.array([mass]),
            inertia=inertia,
            origin=-center,
            centroid=solid.center - center,
            notes=notes,
        )
