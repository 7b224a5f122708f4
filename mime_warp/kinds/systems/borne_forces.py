"""Launches `kernels.rigid.borne_forces` for a group of rigid bodies."""

from typing import Any

import warp as wp

from mime_warp.backend.memory import make
from mime_warp.backend.reductions import fold, runs_of
from mime_warp.graph.ports import APPLIED_WRENCH, CONTACT_WRENCH
from mime_warp.kernels.base.algebra import vec3, vec6
from mime_warp.kernels.rigid import borne_forces
from mime_warp.runtime.runtime_group import RuntimeGroup


def has_borne_forces(group: RuntimeGroup) -> bool:
    """Whether its bodies may touch, and take a load that follows from the state."""
    table = group.port_table
    senders = table.senders(group.key, APPLIED_WRENCH.name)
    return bool(group.solver) and any(table.plan.nodes[name].ports.reads for _, name, _ in senders)


class BorneForces:
    def __init__(self, group: RuntimeGroup) -> None:
        self._group, memory, worlds = group, group.memory, group.row_worlds()
        self._runs, places = runs_of(memory, worlds.numpy())
        self.bearing: Any = make(
            borne_forces.Bearing,
            world=worlds,
            applied=group.port(APPLIED_WRENCH.name),
            held=group.held_loads(APPLIED_WRENCH),
            held_corrections=group.held_corrections(APPLIED_WRENCH),
            contact=group.port(CONTACT_WRENCH.name),
            last_forces=memory.warm_start(f"forces on {group.key[0]}", group.rows, vec3),
            shares=memory.scratch(group.rows, wp.vec2d),
            places=memory.constant(places, int),
            corrections=memory.scratch(group.rows, vec6),
        )

    def extrapolate(self) -> None:
        group = self._group
        group.launcher(borne_forces.measure_shares, group.rows, self.bearing)
        fold(
            group.launcher,
            borne_forces.SHARES,
            group.rows,
            self._runs,
            self.bearing.shares,
            group.port_table.worlds,
        )
        group.launcher(borne_forces.extrapolate, group.rows, group.clock, self._runs, self.bearing)

    def commit(self) -> None:
        self._group.launcher(borne_forces.commit, self._group.rows, self._group.clock, self.bearing)
