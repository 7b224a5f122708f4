"""The system of MuJoCo's drag on boxes."""

import numpy as np

from mime_warp.backend.memory import make
from mime_warp.geometry.poses import pose_of
from mime_warp.graph.ports import FRAME_POSES, FRAME_SPINS, FRAME_VELOCITIES, LINK_WRENCH
from mime_warp.kernels.fluids.boxes import Boxes, drag_boxes
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem


class BoxDragSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        nodes, gravity = group.nodes, group.port_table.plan.conditions.gravity
        self._boxes = make(
            Boxes,
            worlds=group.row_worlds(),
            placements=group.values(
                lambda name: pose_of(nodes[name].position, nodes[name].orientation), (7,)
            ),
            sizes=group.values("size", (3,)),
            masses=group.values("mass"),
            densities=group.values("density"),
            viscosities=group.values("viscosity"),
            winds=group.values("wind", (3,)),
            lifts=group.values(
                lambda name: -nodes[name].buoyancy * nodes[name].mass * np.array(gravity), (3,)
            ),
        )

    def deliver(self) -> None:
        group = self.group
        state = (group.read(port.name) for port in (FRAME_POSES, FRAME_VELOCITIES, FRAME_SPINS))
        group.launcher(
            drag_boxes, group.rows, group.clock, self._boxes, *state, group.outbox(LINK_WRENCH.name)
        )
