"""The system of bodies whose vertices move one by one."""

import numpy as np
import warp as wp

from mime_warp.graph.ports import CONTACT_WRENCH, NODAL_FORCE, POSITIONS, VELOCITIES
from mime_warp.kernels.algebra import vec3, vec6
from mime_warp.kernels.elastic import vertices
from mime_warp.kernels.linear.segments import Segments, Tally, fold_tallies
from mime_warp.solver.launcher import make
from mime_warp.solver.systems import Group, System


class DeformableSystem(System):
    def __init__(self, group: Group) -> None:
        super().__init__(group)
        assert group.coupled
        self._coupled = group.coupled
        launch, blocks, parts = group.launch, group.blocks, group.parts.values()
        for name, part in group.parts.items():
            velocity = group.settings[name].velocity.reshape(-1, 1, 3)
            blocks[POSITIONS.name].write(name, part.start_positions())
            blocks[VELOCITIES.name].write(name, np.where(np.array(part.pinned)[..., None], 0.0, velocity))
        sizes = np.repeat(
            [len(part.masses) for part in parts], [group.worlds * len(part.poses) for part in parts]
        )
        firsts = np.cumsum(sizes) - sizes
        self._count = int(sizes.sum())
        self._vertices = make(
            vertices.Vertices,
            gravity=vec3(*group.conditions.gravity),
            world=launch.upload(blocks[POSITIONS.name].worlds(), int),
            node=launch.upload(np.arange(self._count) + (group.numbers("nodes") - firsts).repeat(sizes), int),
            position=blocks[POSITIONS.name].typed(vec3),
            velocity=blocks[VELOCITIES.name].typed(vec3),
            applied=blocks[NODAL_FORCE.name].typed(vec3),
        )
        self._runs = make(
            Segments,
            of=launch.upload(np.arange(len(sizes)).repeat(sizes), int),
            spans=launch.upload(np.stack([firsts, firsts + sizes], axis=1), wp.vec2i),
        )
        self._moments = launch.zeros(self._count, Tally)
        self._bodies = launch.upload(group.numbers("bodies"), int)
        self._wrenches = blocks[CONTACT_WRENCH.name].typed(vec6)

    def predict(self) -> None:
        self.group.launch(
            vertices.predict, self._count, self.group.clock, self._vertices, self._coupled.model.nodes
        )

    def commit(self) -> None:
        launch, coupled = self.group.launch, self._coupled
        launch(
            vertices.commit, self._count, self.group.clock, coupled.model.nodes, self._vertices, self._moments
        )
        launch(fold_tallies, self._count, self._runs, self._moments)
        given = self._bodies, coupled.outcome, self._vertices.position, self._runs, self._moments
        launch(vertices.publish_wrenches, len(self._bodies), *given, self._wrenches)
