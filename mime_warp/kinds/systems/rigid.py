"""The system of rigid bodies."""

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.graph.ports import APPLIED_WRENCH, BACKGROUND_LOAD, CONFINEMENT, POSE, RESISTANCE, TWIST
from mime_warp.kernels.algebra import mat66, vec3, vec6
from mime_warp.kernels.rigid import free_motion, walls
from mime_warp.kernels.step.model import Bias, Body, Nodes
from mime_warp.kinds.systems.touched import Touched
from mime_warp.solver.group import Group
from mime_warp.solver.launcher import Array, make

WALL_SHAPES = {"plane": walls.FLAT, "tube": walls.TUBE, "sphere": walls.SPHERE}


class RigidSystem(Touched):
    def __init__(self, group: Group) -> None:
        super().__init__(group)
        launch, parts = group._launch, group._parts

        def start_twists(name: str) -> Floats:
            return np.hstack(
                np.broadcast_arrays(group.nodes[name].velocity, group.nodes[name].angular_velocity)
            )

        is_resisted = any(group._board.senders(group._team, RESISTANCE.name))
        self._rigid = make(
            free_motion.RigidBodies,
            gravity=vec3(*group._board.plan.conditions.gravity),
            world=group._worlds(),
            node=launch.upload(group._numbers("nodes"), int),
            mass=group.values(lambda name: parts[name].masses[0]),
            inertia=group.values(lambda name: np.array(parts[name].inertia), (3, 3)),
            pose=group.port(POSE.name, lambda name: parts[name].poses),
            twist=group.port(TWIST.name, start_twists),
            applied=group.port(APPLIED_WRENCH.name),
            background=group.port(BACKGROUND_LOAD.name),
            resistance=group.port(RESISTANCE.name) if is_resisted else launch.zeros(0, mat66),
            walls=self._walls(),
            margin=group.port(CONFINEMENT.name),
            free=launch.zeros(group.rows, vec6),
        )
        self._nodes, self._solved = make(Nodes), launch.zeros(0, Body)
        if group._coupled:
            model = group._coupled.model
            self._nodes, self._solved = model.nodes, model.bodies
            if is_resisted:
                model.nodes.bias = launch.zeros(model.node_count, Bias)
            if len(self._rigid.walls):
                model.nodes.walls = launch.zeros(model.node_count, walls.Wall)

    def _walls(self) -> Array:
        group = self.group
        terms = [link.terms for _, _, link in group._board.senders(group._team, CONFINEMENT.name)]
        if not terms:
            return group._launch.zeros(0, walls.Wall)
        places = group._senders(CONFINEMENT.name)
        columns = {
            "origin": [each.surface.position for each in terms],
            "axis": [each.surface._axis() for each in terms],
            "radius": [getattr(each.surface, "radius", 0.0) for each in terms],
            "restitution": [each.restitution for each in terms],
            "shape": [*(WALL_SHAPES[each.surface.type] for each in terms), walls.NO_WALL],  # for the place -1
        }
        rows = {name: np.array(column)[places] for name, column in columns.items()}
        return group._launch.records(walls.Wall, group.rows, **rows)

    def advance(self) -> None:
        group = self.group
        group._launch(free_motion.predict, group.rows, group._clock, self._rigid, self._solved, self._nodes)

    def _commit(self) -> None:
        self.group._launch(free_motion.commit, self.group.rows, self.group._clock, self._nodes, self._rigid)
        super()._commit()
