"""The system of affine bodies."""

import numpy as np

from mime_warp.backend.memory import make
from mime_warp.graph.ports import APPLIED_WRENCH, CONTACT_WRENCH, POSE, POSITIONS, TWIST
from mime_warp.kernels.affine import motion
from mime_warp.kernels.base.algebra import vec3, vec4, vec6
from mime_warp.model.bodies import AffineModel
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem
from mime_warp.solver.terms.affine import AffineCoordinates
from mime_warp.solver.terms.tets import TetElasticity, TetMeshAtRest


class AffineSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        assert group.solver
        self._solver = solver = group.solver
        starts, models = {}, group.models(AffineModel)
        for name, model in models.items():
            node = group.nodes[name]
            twists = np.hstack(
                [
                    np.broadcast_to(each, (len(model.poses), 3))
                    for each in (node.velocity, node.angular_velocity)
                ]
            )
            given = {POSE.name: model.poses, TWIST.name: twists}
            starts[name] = given | node.mw_dependent_state(model, given, given.__getitem__)
        counts = [group.port_table.row_count(name) for name in models]
        sizes, firsts = (
            np.repeat([len(model.weights) for model in models.values()], counts),
            group.first_particles(),
        )
        self._bodies = make(
            motion.AffineBodies,
            gravity=vec3(*group.port_table.plan.conditions.gravity),
            world=group.row_worlds(),
            body=group.memory.constant(group.bodies(), int),
            first_particle=group.memory.constant(firsts, int),
            corner=group.memory.constant(firsts + sizes, int),
            gradients=group.values(lambda name: np.linalg.pinv(models[name].corners).T, (4, 3)),
            places=group.state("corners", lambda name: starts[name]["corners"], (4, 3)),
            velocities=group.state(
                "corner velocities", lambda name: starts[name]["corner velocities"], (4, 3)
            ),
            applied=group.port(APPLIED_WRENCH.name),
            corrections=group.held_corrections(APPLIED_WRENCH),
            kicks=group.memory.warm_start(f"kicks of {group.key[0]}", group.rows, vec6),
            pose=group.port(POSE.name, lambda name: starts[name][POSE.name]),
            twist=group.port(TWIST.name, lambda name: starts[name][TWIST.name]),
            wrench=group.port(CONTACT_WRENCH.name),
        )
        self._count = int(sizes.sum())
        weights = [
            np.tile(model.weights, (count, 1)) for model, count in zip(models.values(), counts, strict=True)
        ]
        self._vertices = make(
            motion.AffineVertices,
            owner=group.memory.constant(np.arange(group.rows).repeat(sizes), int),
            particle=group.memory.constant(
                np.arange(self._count) + (firsts + sizes - np.cumsum(sizes)).repeat(sizes), int
            ),
            weights=group.memory.constant(np.concatenate(weights), vec4),
            position=group.port(POSITIONS.name, lambda name: starts[name][POSITIONS.name]),
        )
        placements = group.placements(AffineModel)
        tets = [
            TetMeshAtRest(
                placements[name],
                len(model.weights) + np.arange(4)[None],
                model.corners[None],
                (model.shear_modulus, 0.0),
                model.surface.volume,
            )
            for name, model in models.items()
        ]
        solver.terms.append(TetElasticity(solver.context, "neo_hookean", tets, are_cages=True))
        solver.terms.append(AffineCoordinates(solver.context, list(placements.values())))

    def advance(self) -> None:
        group, particles = self.group, self._solver.layout.particles
        group.launcher(motion.predict, group.rows, group.clock, self._bodies, particles)
        group.launcher(motion.predict_vertices, self._count, self._bodies, self._vertices, particles)

    def commit(self) -> None:
        group, solver = self.group, self._solver
        group.launcher(
            motion.commit, group.rows, group.clock, solver.layout.particles, solver.outcome, self._bodies
        )
        group.launcher(motion.commit_vertices, self._count, self._bodies, self._vertices)
