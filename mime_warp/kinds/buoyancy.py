from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.settings import NonNegative
from mime_warp.graph.ports import (
    APPLIED_WRENCH,
    FRAME_POSES,
    LINK_WRENCH,
    NODAL_FORCE,
    POSE,
    Link,
    Port,
    Ports,
)
from mime_warp.graph.references import FrameReference
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import draft_of
from mime_warp.kinds.immersed import immersed_copies


class Lift(NamedTuple):
    force: Floats  # (copies, 3) N
    point: Floats  # (copies, 3) m from the centre of mass or the frame's origin, in its axes


class Buoyancy(Kind):
    """The lift on a body that is wholly under a fluid: at the centre of its volume, or on each vertex."""

    kind = "buoyancy"

    on: FrameReference
    """The body, `{ node, copy }` for one copy, or a frame. Its parts count too."""
    fluid_density: NonNegative = 1000.0
    """In kg/m^3."""

    def mw_system_name(self) -> str:
        return "mime_warp.kinds.systems.fluids:" + (
            "MeshBuoyancySystem" if self.on.is_mesh else "BuoyancySystem"
        )

    def mw_group_key(self) -> tuple[Port, ...]:
        """The ports that it delivers to and reads."""
        if self.on.is_mesh:
            return (NODAL_FORCE,)
        return (LINK_WRENCH, FRAME_POSES) if self.on.frame else (APPLIED_WRENCH, POSE)

    def ports(self) -> Ports:
        delivered, *read = (Link(port, self.on, "on") for port in self.mw_group_key())
        return Ports(reads=read, delivers=[delivered])

    def prepare(self, context: Context) -> Lift | Floats:
        """For a mesh, the force on each vertex: its share, by mass, of the whole lift."""
        copies = immersed_copies(draft_of(context), self.on)
        forces = np.outer([-self.fluid_density * each.volume for each in copies], context.gravity)
        if self.on.is_mesh:
            masses = copies[0].pieces[0].model.masses
            return np.outer(masses / masses.sum(), forces[0])
        return Lift(forces, np.array([each.centroid for each in copies]))
