from mime_warp.graph.ports import APPLIED_WRENCH, Link, Ports
from mime_warp.graph.references import Reference
from mime_warp.kinds.base import Kind
from mime_warp.settings import constant
from mime_warp.solver.commands import VectorCommand


class Wrench(Kind):
    """A force and a torque on a rigid body."""

    kind = "wrench"
    system = "mime_warp.kinds.systems.wrench:WrenchSystem"

    on: Reference
    """The body, or `{ node, copy }` for one copy."""
    force: VectorCommand = constant(0, 0, 0)
    """In N, in the world's axes, at the centre of mass."""
    torque: VectorCommand = constant(0, 0, 0)
    """In N m, in the world's axes."""

    def ports(self) -> Ports:
        return Ports(delivers=(Link(APPLIED_WRENCH, self.on, "on"),))
