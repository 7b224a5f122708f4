from typing import ClassVar

from mime_warp.graph.ports import APPLIED_WRENCH, Link, Ports
from mime_warp.graph.references import Reference
from mime_warp.kinds.base import Kind
from mime_warp.settings import constant
from mime_warp.solver.commands import VectorCommand
from mime_warp.solver.systems import Group, System


class Wrench(Kind):
    """A force and a torque on a rigid body."""

    kind = "wrench"
    _commands: ClassVar[dict[str, tuple[int, ...]]] = {"force": (3,), "torque": (3,)}

    on: Reference
    """The body, or `{ node, copy }` for one copy."""
    force: VectorCommand = constant(0, 0, 0)
    """In N, in the world's axes, at the centre of mass."""
    torque: VectorCommand = constant(0, 0, 0)
    """In N m, in the world's axes."""

    def _ports(self) -> Ports:
        return Ports(delivers=(Link(APPLIED_WRENCH, self.on, "on"),))

    @classmethod
    def _system(cls, group: Group) -> System:
        from mime_warp.kinds.systems.wrench import WrenchSystem

        return WrenchSystem(group)
