"""The system of commanded wrenches."""

from mime_warp.graph.ports import APPLIED_WRENCH
from mime_warp.kernels.algebra import vec3, vec6
from mime_warp.kernels.step.ports import join_wrenches
from mime_warp.solver.systems import System


class WrenchSystem(System):
    def deliver(self) -> None:
        forces, torques = (self.group.blocks[name].typed(vec3) for name in ("force", "torque"))
        outbox = self.group.outboxes[APPLIED_WRENCH.name].view(vec6)
        self.group.launch(join_wrenches, len(forces), forces, torques, outbox)
