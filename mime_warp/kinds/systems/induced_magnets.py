"""The system of soft magnetic bodies."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mime_warp.backend.memory import Array, make
from mime_warp.graph.ports import APPLIED_WRENCH, FLUX_DENSITY, GRADIENT, INDUCED_MOMENT, MOMENT, POSE
from mime_warp.kernels.base.algebra import HUGE, mat33, vec3, vec6
from mime_warp.kernels.fields import dipole_sums, induced
from mime_warp.kernels.fields.dipoles import Dipole
from mime_warp.kernels.fields.loads import load8
from mime_warp.kinds.induced_magnet import Magnetisable
from mime_warp.kinds.systems.balance import Balance
from mime_warp.kinds.systems.dipole_sums import DipoleSums, needs_tree
from mime_warp.kinds.systems.reactions import Reactions, reacting_nodes
from mime_warp.kinds.systems.sources import DIPOLES_PER_JOB, evaluate_dipoles
from mime_warp.runtime.points import Points
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem

if TYPE_CHECKING:
    from mime_warp.kinds.systems.induced_adjoint import InducedAdjoint

# Of a moment. A tree's own error would keep the iteration from meeting the first.
TOLERANCE, TREE_TOLERANCE = 1e-6, 1e-4


class InducedSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        scratch, rows, nodes = group.memory.scratch, group.rows, group.nodes

        def derived(value: Callable[[Magnetisable], Any], shape: tuple[int, ...] = ()) -> Array:
            return group.values(lambda name: value(group.prepared[name]), shape)

        own = {name: group.port_table.own_rows(name) for name in nodes}
        mutual = [name for name, each in own.items() if nodes[name].mutual and each.shape[1] > 1]
        many = [name for name in mutual if needs_tree(own[name].shape[1], own[name].shape[1])]
        positions, dipoles = scratch(rows, vec3), scratch(rows, Dipole)
        self._sums = None
        if mutual:
            spans = np.zeros((rows, 2), int)
            for name in mutual:
                spans[own[name]] = (own[name][:, [0, -1]] + (0, 1))[:, None]
            arrays = {
                "own": group.memory.constant(np.arange(rows), int),
                "cores": derived(lambda each: each.core),
            }
            self._sums = DipoleSums(group, dipoles, spans, positions=positions, **arrays)
            for name in many:
                self._sums.use_tree(name, own[name].ravel())
        self._bodies = make(
            induced.Induced,
            world=group.row_worlds(),
            pose=group.read(POSE.name),
            volume=derived(lambda each: each.volume),
            axes=derived(lambda each: each.axes, (3, 3)),
            factors=derived(lambda each: each.factors, (3,)),
            susceptibility=group.values("susceptibility"),
            saturation=group.values(lambda name: nodes[name].saturation or float(HUGE)),
            carrier=derived(lambda each: each.carrier, (3,)),
            # In a dense cluster, a whole step of Jacobi's method overshoots by up to half the polarisability.
            relaxation=derived(lambda each: 1.0 / (1.0 + min(each.polarisability, 3.0) / 6.0)),
            tolerance=group.values(lambda name: TREE_TOLERANCE if name in many else TOLERANCE),
            flux=group.read(FLUX_DENSITY.name),
            gradient=group.read(GRADIENT.name),
            mutual_flux=self._sums.probes.fluxes if self._sums else scratch(rows, vec3),
            mutual_gradient=self._sums.probes.gradients if self._sums else scratch(rows, mat33),
            last_flux=group.memory.warm_start(f"mutual fields of {group.key[0]}", rows, vec3),
            position=positions,
            dipole=dipoles,
            moment=group.outbox(MOMENT.name),
            mutual_load=scratch(rows, load8),
        )
        self._unsettled, self._count, self._going = (scratch(n, int) for n in (group.port_table.worlds, 1, 1))
        families = {name: number for number, name in enumerate(nodes)}
        self._balance = (
            Balance(group, families, self._bodies.moment, self._bodies.mutual_load) if many else None
        )
        sources = {name: each.source for name, each in group.prepared.items()}
        self._reactions, self._reaction_wrenches = None, None
        if reacting_nodes(group, sources):
            self._reaction_wrenches = scratch(rows, vec6)
            self._reactions = Reactions(group, sources, positions, self._reaction_wrenches, DIPOLES_PER_JOB)

    def deliver(self) -> None:
        group, launch = self.group, self.group.launcher
        if self._sums and launch.is_tracing:
            self._adjoint.trace()
        else:
            launch(induced.begin, group.rows, group.clock, self._bodies, cost=2)
            if self._sums:
                self._sums.sort()
                launch(induced.count_iteration, 1, 1, self._count, self._going)
                launch.repeat(self._going, self._iterate)
        launch(induced.take_moments, group.rows, self._bodies)

    @cached_property
    def _adjoint(self) -> "InducedAdjoint":
        from mime_warp.kinds.systems.induced_adjoint import InducedAdjoint

        assert self._sums
        return InducedAdjoint(self.group.launcher, self._bodies, self._sums)

    def _iterate(self) -> None:
        assert self._sums
        launch, rows = self.group.launcher, self.group.rows
        self._sums.add_up()
        launch.clear(self._unsettled)
        launch(induced.count_iteration, 1, 0, self._count, self._going)
        launch(induced.judge, rows, self._bodies, self._unsettled, cost=2)
        launch(induced.relax, rows, self._bodies, self._unsettled, self._count, self._going)

    def evaluate(self, points: Points) -> None:
        evaluate_dipoles(self.group, self._bodies.dipole, points)

    def react(self) -> None:
        group = self.group
        if self._balance:
            self._balance.correct()
        if self._reactions:
            self._reactions.add_up(dipole_sums.react, self._bodies.dipole)
        given = group.clock, self._bodies, self._reaction_wrenches, group.outbox(APPLIED_WRENCH.name)
        group.launcher(induced.load_bodies, group.rows, *given)

    def commit(self) -> None:
        group = self.group
        group.launcher(induced.commit, group.rows, group.clock, self._bodies, group.port(INDUCED_MOMENT.name))
