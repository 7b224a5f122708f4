from typing import NamedTuple

from mime_warp.arrays import Floats
from mime_warp.fluids.hull import wetted
from mime_warp.geometry.mass import enclosed_by
from mime_warp.graph.ports import APPLIED_WRENCH, POSE, Link, Ports
from mime_warp.graph.references import Reference
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.settings import NonNegative, invalid
from mime_warp.solver.parts import Part


class Lift(NamedTuple):
    force: Floats  # (3,) N
    point: Floats  # (3,) m from the centre of mass, in the body's axes


class Displacement(NamedTuple):
    volume: float  # m^3
    center: Floats  # as `Lift.point`


def displaced_by(part: Part) -> Displacement:
    """A sealed cavity displaces fluid too."""
    hull = wetted(part.surface.vertices, part.surface.triangles)
    if len(hull) == len(part.surface.triangles):
        return Displacement(part.surface.volume, part.centroid)  # exact for a primitive
    return Displacement(*enclosed_by(part.surface.vertices, hull)[:2])


class Buoyancy(Kind):
    """The lift on a rigid body that is wholly under a fluid, at the centre of its volume."""

    kind = "buoyancy"
    system = "mime_warp.kinds.systems.fluids:BuoyancySystem"

    on: Reference
    """The body, or `{ node, copy }` for one copy."""
    fluid_density: NonNegative = 1000.0
    """In kg/m^3."""

    def ports(self) -> Ports:
        return Ports(reads=(Link(POSE, self.on, "on"),), delivers=(Link(APPLIED_WRENCH, self.on, "on"),))

    def prepare(self, context: Context) -> Lift:
        part = context._draft.parts.get(self.on.node)
        if not (part and part.surface.volume):
            raise invalid(f"'{self.on.node}' has no shape, and so no volume.", "Give it a `shape`.", "on")
        fluid = displaced_by(part)
        return Lift(-self.fluid_density * fluid.volume * context.gravity, fluid.center)
