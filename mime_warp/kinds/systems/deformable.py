"""The systems of bodies whose vertices move one by one: soft bodies and shells."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.backend.memory import make, records_from
from mime_warp.backend.reductions import fold
from mime_warp.graph.ports import CONTACT_WRENCH, NODAL_FORCE, NODAL_RESISTANCE, POSITIONS, VELOCITIES
from mime_warp.kernels.base.algebra import f64, vec3
from mime_warp.kernels.base.reductions import Runs
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.elastic import vertices
from mime_warp.kernels.types.summaries import MASS_MOMENTS, MassMoment
from mime_warp.kinds.systems.pins import pin_springs
from mime_warp.model.bodies import ElasticModel, ShellModel, SoftModel
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem
from mime_warp.solver.terms.bending import ShellBending, bendings_of
from mime_warp.solver.terms.membranes import MembraneElasticity, StrainLimits
from mime_warp.solver.terms.plastic_shells import BendingPlasticity, MembranePlasticity
from mime_warp.solver.terms.plastic_solids import SolidPlasticity
from mime_warp.solver.terms.solids import SolidElasticity
from mime_warp.solver.terms.yielding import FallingGuess


class DeformableSystem(BuiltinSystem):
    """Hands the vertices to the coupled solve, and takes them back. A subclass adds the elastic terms."""

    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        assert group.solver
        self._solver = group.solver
        memory, row_count, models = group.memory, group.port_table.row_count, group.models(ElasticModel)

        def start_velocities(name: str) -> Floats:
            pinned = models[name].pinned[..., None]
            return np.where(pinned, 0.0, group.nodes[name].velocity.reshape(-1, 1, 3))

        def by_vertex(values: Callable[[ElasticModel], Any]) -> Floats:
            return np.concatenate([np.tile(values(model), row_count(name)) for name, model in models.items()])

        sizes = np.repeat([len(model.masses) for model in models.values()], list(map(row_count, group.nodes)))
        firsts = np.cumsum(sizes) - sizes
        self._count = int(sizes.sum())
        worlds = memory.constant(group.buffers[POSITIONS.name].worlds(group.nodes), int)
        self._vertices = make(
            vertices.Vertices,
            gravity=vec3(*group.port_table.plan.conditions.gravity),
            world=worlds,
            particle=memory.constant(
                np.arange(self._count) + (group.first_particles() - firsts).repeat(sizes), int
            ),
            position=group.port(POSITIONS.name, lambda name: models[name].start_positions()),
            velocity=group.port(VELOCITIES.name, start_velocities),
            applied=group.port(NODAL_FORCE.name),
            corrections=group.held_corrections(NODAL_FORCE),
            copy=memory.constant(np.arange(len(sizes)).repeat(sizes), int),
            history=memory.warm_start(f"history of {group.key[0]}", self._count, vertices.VertexHistory),
            imbalances=memory.warm_start(f"imbalances of {group.key[0]}", len(sizes), vec3),
            mass=memory.parameter("mass", by_vertex(lambda model: model.masses), f64, worlds=worlds.numpy),
        )
        if any(group.port_table.senders(group.key, NODAL_RESISTANCE.name)):
            group.solver.layout.allow_resistance()
            self._vertices.resistance = group.port(NODAL_RESISTANCE.name)
            if (added := group.port_table.fluid_arrays.get("nodal_added_masses")) is not None:
                self._vertices.added_mass = added[group.buffers[NODAL_RESISTANCE.name].span(group.key)]
            owners = by_vertex(lambda model: np.arange(len(model.masses)) == model.surface.triangles[0, 0])
            self._vertices.is_owner = memory.constant(owners, int)
        self._runs = make(
            Runs,
            of=self._vertices.copy,
            spans=memory.constant(records_from(Span, np.stack([firsts, firsts + sizes], axis=1)), Span),
        )
        self._moments = memory.scratch(self._count, MassMoment)
        self.bodies, self.imbalances = memory.constant(group.bodies(), int), self._vertices.imbalances
        self._wrenches = group.port(CONTACT_WRENCH.name)
        if group.first.settings.yield_stress:
            self._solver.terms.append(FallingGuess(self._solver.context, self._vertices.particle))
        self._pins = pin_springs(group)
        if self._pins:
            self._solver.terms.append(self._pins)

    def advance(self) -> None:
        group, layout = self.group, self._solver.layout
        group.launcher(
            vertices.predict, self._count, group.clock, self._vertices, layout.bodies, layout.particles
        )

    def commit(self) -> None:
        group, solver, assembly = self.group, self._solver, self._solver.context.assembly
        solved = make(
            vertices.Solved,
            workspace=solver.contacts.workspace,
            cache=solver.contacts.cache,
            hessian=assembly.hessian,
            step=assembly.system.solution,
            sleep=solver.island_set.islands.sleep,
        )
        given = group.clock, solver.layout.particles, solved, self._vertices, self._moments
        group.launcher(vertices.commit, self._count, *given)
        if self._pins:
            self._pins.commit_with(solved)

    def sense(self) -> None:
        fold(
            self.group.launcher,
            MASS_MOMENTS,
            self._count,
            self._runs,
            self._moments,
            self._solver.layout.worlds,
        )
        solver = self._solver
        given = self.bodies, solver.layout.bodies, solver.outcome, self._vertices, self._runs, self._moments
        self.group.launcher(vertices.publish_wrenches, len(self.bodies), *given, self._wrenches)


class SoftBodySystem(DeformableSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        bodies, by_material = group.placements(SoftModel), defaultdict(list)
        if group.first.settings.yield_stress:
            self._solver.terms.append(SolidPlasticity(self._solver.context, bodies, group.element_state))
            return
        for name, each in bodies.items():
            by_material[group.nodes[name].material].append(each)
        self._solver.terms += [SolidElasticity(self._solver.context, *each) for each in by_material.items()]


class ShellSystem(DeformableSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        shells, context, terms = group.placements(ShellModel), self._solver.context, self._solver.terms
        bendings = bendings_of(shells.values())
        if not group.first.settings.yield_stress:
            terms.append(MembraneElasticity(context, list(shells.values())))
            if bendings:
                terms.append(ShellBending(context, bendings))
            return
        terms.append(MembranePlasticity(context, shells, group.element_state))
        if limited := [each for each in shells.values() if each.model.strain_limit]:
            terms.append(StrainLimits(context, limited))
        if bendings:
            terms.append(BendingPlasticity(context, bendings, shells, group.element_state))
