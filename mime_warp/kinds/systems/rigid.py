"""The system of rigid bodies."""

import numpy as np

from mime_warp.graph.ports import APPLIED_WRENCH, POSE, TWIST
from mime_warp.kernels.algebra import f64, mat33, vec3, vec6
from mime_warp.kernels.rigid import free_motion
from mime_warp.kernels.step.model import Nodes
from mime_warp.kinds.systems.touched import Touched
from mime_warp.solver.launcher import make
from mime_warp.solver.systems import Group


class RigidSystem(Touched):
    def __init__(self, group: Group) -> None:
        super().__init__(group)
        launch, blocks, parts = group.launch, group.blocks, group.parts.values()
        for name, body in group.settings.items():
            blocks[POSE.name].write(name, group.parts[name].poses)
            blocks[TWIST.name].write(
                name, np.hstack(np.broadcast_arrays(body.velocity, body.angular_velocity))
            )
        rows = [group.worlds * len(part.poses) for part in parts]
        self._count = sum(rows)
        self._nodes = group.coupled.model.nodes if group.coupled else make(Nodes)
        self._rigid = make(
            free_motion.RigidBodies,
            gravity=vec3(*group.conditions.gravity),
            world=launch.upload(blocks[POSE.name].worlds(), int),
            node=launch.upload(group.numbers("nodes"), int),
            mass=launch.upload(np.repeat([part.masses[0] for part in parts], rows), f64),
            inertia=launch.upload(np.array([part.inertia for part in parts]).repeat(rows, axis=0), mat33),
            pose=blocks[POSE.name].typed(free_motion.pose7),
            twist=blocks[TWIST.name].typed(vec6),
            applied=blocks[APPLIED_WRENCH.name].typed(vec6),
            free=launch.zeros(self._count, vec6),
        )

    def predict(self) -> None:
        self.group.launch(free_motion.predict, self._count, self.group.clock, self._rigid, self._nodes)

    def commit(self) -> None:
        self.group.launch(free_motion.commit, self._count, self.group.clock, self._nodes, self._rigid)
        super().commit()
