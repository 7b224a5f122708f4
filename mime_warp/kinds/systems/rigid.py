"""The system of rigid bodies."""

import numpy as np

from mime_warp.backend.memory import Array, make, records
from mime_warp.graph.ports import APPLIED_WRENCH, BACKGROUND_LOAD, CONFINEMENT, POSE, RESISTANCE, TWIST
from mime_warp.kernels.base.algebra import mat66, vec3, vec6
from mime_warp.kernels.rigid import coupling, free_motion
from mime_warp.kernels.types import confinements
from mime_warp.kinds.systems.borne_forces import BorneForces, has_borne_forces
from mime_warp.kinds.systems.contact_wrenches import BodyWrenches
from mime_warp.model.bodies import RigidModel
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.solver.terms.confinement import ConfinementConstraint

CONFINEMENT_SHAPES = {"plane": confinements.FLAT, "tube": confinements.TUBE, "sphere": confinements.SPHERE}


class RigidSystem(BodyWrenches):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        memory, models, solver = group.memory, group.models(RigidModel), group.solver
        links = (link for node in group.port_table.plan.nodes.values() for link in node.ports.delivers)
        is_resisted = any(link.port == RESISTANCE and link.node in group.nodes for link in links)
        worlds = group.row_worlds()
        self.bodies = make(
            free_motion.RigidBodies,
            gravity=vec3(*group.port_table.plan.conditions.gravity),
            world=worlds,
            particle=memory.constant(group.first_particles(), int),
            jointed=self._jointed(),
            mass=group.values(lambda name: models[name].masses[0]),
            inertia=group.values(lambda name: models[name].inertia, (3, 3)),
            pose=group.port(POSE.name, lambda name: models[name].poses),
            twist=group.port(TWIST.name, lambda name: group.nodes[name].mw_start_twists()),
            applied=group.port(APPLIED_WRENCH.name),
            background=group.port(BACKGROUND_LOAD.name),
            resistance=group.port(RESISTANCE.name) if is_resisted else memory.scratch(0, mat66),
            confinements=self._confinements(worlds),
            margin=group.port(CONFINEMENT.name),
            applied_corrections=group.held_corrections(APPLIED_WRENCH),
            background_corrections=group.held_corrections(BACKGROUND_LOAD),
            kicks=memory.warm_start(f"kicks of {group.key[0]}", group.rows, vec6),
            strides=memory.scratch(group.rows, free_motion.Stride),
            coasting=memory.scratch(group.rows * bool(solver), free_motion.Coasting),
        )
        if (added := group.port_table.fluid_arrays.get("added_masses")) is not None:
            self.bodies.added_mass = added[group.buffers[RESISTANCE.name].span(group.key)]
        self._borne = BorneForces(group) if has_borne_forces(group) else None
        if self._borne:
            self.bodies.applied_corrections = self._borne.bearing.corrections
        if solver and is_resisted:
            solver.layout.allow_resistance()
        if solver and len(self.bodies.confinements) and not len(solver.layout.particles.confinements):
            solver.terms.append(ConfinementConstraint(solver.context))  # one serves all groups

    @property
    def weights(self) -> tuple[Array, Array]:
        """Each row's mass and inertia."""
        return self.bodies.mass, self.bodies.inertia

    def _jointed(self) -> Array:
        group, port_table = self.group, self.group.port_table
        solids = [s for each in port_table.plan.mechanisms for s in each.bodies if s.node in group.nodes]
        marks = np.zeros(group.rows if solids else 0, int)
        for solid in solids:
            marks[port_table.own_rows(solid.node)[:, solid.copy]] = 1
        return group.memory.constant(marks, int)

    def _confinements(self, worlds: Array) -> Array:
        group, struct = self.group, confinements.Confinement
        terms = [link.terms for _, _, link in group.port_table.senders(group.key, CONFINEMENT.name)]
        if not terms:
            return group.memory.scratch(0, struct)
        places = group.sender_places(CONFINEMENT.name)
        columns = {
            "origin": [each.surface.position for each in terms],
            "axis": [each.surface.unit_axis() for each in terms],
            "radius": [getattr(each.surface, "radius", 0.0) for each in terms],
            "restitution": [each.restitution for each in terms],
            # An unconfined body has the index -1, and so takes this last entry.
            "shape": [*(CONFINEMENT_SHAPES[each.surface.type] for each in terms), confinements.UNCONFINED],
        }
        table = records(
            struct, group.rows, **{name: np.array(column)[places] for name, column in columns.items()}
        )
        return group.memory.parameter("confinements", table, struct, worlds=worlds.numpy)

    def advance(self) -> None:
        launch, rows, clock = self.group.launcher, self.group.rows, self.group.clock
        if self._borne:
            self._borne.extrapolate()
        launch(free_motion.predict, rows, clock, self.bodies)
        if solver := self.group.solver:
            given = solver.outcome.supported, solver.layout.bodies, solver.layout.particles
            launch(coupling.enter, rows, clock, self.bodies, *given)

    def commit(self) -> None:
        launch, rows = self.group.launcher, self.group.rows
        if solver := self.group.solver:
            launch(coupling.leave, rows, solver.layout.particles, solver.outcome, self.bodies)
        launch(free_motion.commit, rows, self.group.clock, self.bodies)
        if self._borne:
            self._borne.commit()
