from typing import Self

import numpy as np
from pydantic import model_validator

from mime_warp.chains.specs import WeldedPart
from mime_warp.core.settings import NonNegative, Vector, constant, invalid
from mime_warp.geometry.mass import MassProperties
from mime_warp.geometry.poses import place, unit
from mime_warp.geometry.shapes import Shape, mass_of, mesh_of
from mime_warp.geometry.topology import compact
from mime_warp.graph.ports import CONTACT_WRENCH, POSE, Ports
from mime_warp.graph.references import FrameReference
from mime_warp.kinds.things import Quaternion, Touchable
from mime_warp.model.bodies import BodyModel, RigidModel
from mime_warp.model.roundness import shape_and_facets
from mime_warp.model.scales import Conditions
from mime_warp.model.shapes import Surface
from mime_warp.robots.trees import Tree


class Part(Touchable):
    """A shape welded to a frame or a rigid body."""

    kind = "part"
    system = "mime_warp.kinds.systems.contact_wrenches:BodyWrenches"

    mount: FrameReference | None = None
    """The frame or rigid body that carries it. By default, the world."""
    shape: Shape
    """A mesh file, a primitive or a mesh. It may be open if it has no mass."""
    position: Vector = (0.0, 0.0, 0.0)
    """Of the shape's origin, in m, in the mount's own coordinates."""
    orientation: Quaternion = constant(1, 0, 0, 0)
    """Likewise, as a quaternion (w, x, y, z)."""
    density: NonNegative | None = None
    """In kg/m^3. With neither this nor `mass`, it weighs nothing."""
    mass: NonNegative | None = None
    """In kg, in place of `density`."""

    @model_validator(mode="after")
    def _has_one_mass(self) -> Self:
        if self.density is not None and self.mass is not None:
            raise invalid("`density` is given too.", "Give one of the two.", "mass")
        return self

    def ports(self) -> Ports:
        return Ports(publishes=(CONTACT_WRENCH,), hidden=(POSE,))

    def copies(self) -> int:
        return 1

    def mw_body(self, conditions: Conditions) -> RigidModel:
        mesh = mesh_of(self.shape)
        solid = MassProperties(0.0, np.zeros(3), np.zeros((3, 3)))
        if mesh.closed or self.mass or self.density:
            solid = mass_of(self.shape, mesh)
        density = self.mass / solid.volume if self.mass else self.density or 0.0
        poses = np.array([[*self.position, *unit(self.orientation)]])
        poses[:, :3] = place(solid.center[None], poses)[:, 0]
        surface = Surface(*compact(mesh.vertices - solid.center, mesh.triangles), solid.volume)
        shape, facets = shape_and_facets(self.shape, surface, -solid.center)
        return self._model_of(
            RigidModel,
            shape,
            poses,
            facets=facets,
            solid=solid,
            masses=np.array([density * solid.volume]),
            inertia=density * solid.inertia,
            origin=-solid.center,
            notes=mesh.notes,
        )

    def mw_piece(self, tree: Tree | None, model: BodyModel | None) -> WeldedPart:
        return WeldedPart(self.mount)
