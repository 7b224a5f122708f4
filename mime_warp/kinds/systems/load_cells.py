"""The system of force-torque sensors."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import warp as wp

from mime_warp.backend.memory import Array, make, records
from mime_warp.graph.ports import SENSED_WRENCH
from mime_warp.kernels.base.algebra import vec3
from mime_warp.kernels.chains.model import WorldIndex
from mime_warp.kernels.elastic.vertices import Solved
from mime_warp.kernels.sensors import load_cells, pins
from mime_warp.kernels.sensors.motions import Mass
from mime_warp.kinds.free_bodies import FreeBody
from mime_warp.kinds.systems.mounts import lay_out_mounts, pose_ports
from mime_warp.runtime.mechanism_tables import strided
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import SensorSystem
from mime_warp.solver.layout.articulated import pinned_particles
from mime_warp.solver.layout.pieces import piece_names
from mime_warp.solver.terms.articulations import MECHANISM_COST

Strided = tuple[int, int]  # a `WorldIndex`


class LoadCellSystem(SensorSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        memory, solver, worlds = group.memory, group.solver, group.port_table.worlds
        self._sides: list[FreeBody] = list(group.prepared.values())
        self._placements = solver.layout.placements if solver else {}
        lists: dict[str, list[Any]] = defaultdict(list)
        spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for side in self._sides:
            for name, entries in self._entries(side).items():
                spans[name].append((len(lists[name]), len(lists[name]) + len(entries)))
                lists[name] += entries
        free_bodies = records(
            load_cells.FreeBody,
            len(self._sides),
            mechanism=[side.mechanism for side in self._sides],
            sign=[side.sign for side in self._sides],
            shared_link=[side.share.link for side in self._sides],
            **spans,
        )
        self.mounts = lay_out_mounts(group, {name: side.mounting for name, side in group.prepared.items()})
        self._cells = cells = make(
            load_cells.LoadCells,
            poses=pose_ports(group.port_table),
            mounts=self.mounts,
            shares=self._shares(),
            wrenches=group.port(SENSED_WRENCH.name),
            free_bodies=memory.constant(free_bodies, load_cells.FreeBody),
            links=memory.constant(lists["links"], int),
            sites=memory.constant(lists["sites"], int),
            loops=memory.constant(np.reshape(lists["loops"], (-1, 3)), wp.vec3i),
            bodies=self._table(load_cells.SolvedBody, lists["bodies"]),
            pins=self._table(WorldIndex, lists["pins"]),
            pin_forces=memory.scratch((worlds, len(lists["pins"])), vec3),
        )
        if solver:
            cells.contact_wrenches = solver.outcome.wrench
            cells.positions, cells.velocities = solver.layout.particles.position, solver.layout.particles.safe

    def _entries(self, side: FreeBody) -> dict[str, list[Any]]:
        mechanism, solids = self.group.port_table.plan.mechanisms[side.mechanism], set(side.solids)
        return {
            "links": side.links,
            "sites": [k for k, solid in enumerate([*mechanism.frames, *mechanism.bodies]) if solid in solids],
            "loops": side.loops,
            "bodies": list(self._solved_bodies(side)),
            "pins": [
                strided(particles)
                for body, vertices in side.pins
                for _, particles in pinned_particles(self._placements, body.node, body.copy, vertices)
            ],
        }

    def _solved_bodies(self, side: FreeBody) -> Iterator[tuple[Strided, Strided]]:
        surfaces = self.group.port_table.plan.mechanisms[side.mechanism].surfaces
        for name, copy in (surfaces[solid] for solid in side.solids if solid in surfaces):
            for piece in piece_names(name, self._placements[name].model) if name in self._placements else ():
                placement = self._placements[piece]
                yield strided(placement.bodies[:, copy]), strided(placement.particles[:, copy])

    def _table(self, struct: Any, rows: list[Any]) -> Array:
        return self.group.memory.constant(np.array(rows, records(struct, 0).dtype), struct)

    def _shares(self) -> Array:
        group, names = self.group, ("mass", "center", "inertia")
        columns = {name: [getattr(side.share, name) for side in self._sides] for name in names}
        table = records(Mass, len(self._sides), **columns).repeat(group.port_table.worlds)
        return group.memory.parameter("shares", table, Mass, worlds=group.row_worlds().numpy)

    def sensed_mechanisms(self) -> Collection[int]:
        return [side.mechanism for side in self._sides]

    def sense(self) -> None:
        if (solver := self.group.solver) and (forces := self._cells.pin_forces).size:
            assembly, contacts = solver.context.assembly, solver.contacts
            solved = make(Solved, workspace=contacts.workspace, cache=contacts.cache)
            solved.hessian, solved.step = assembly.hessian, assembly.system.solution
            given = self.group.clock, solver.layout.particles, solved, self._cells.pins, forces
            self.group.launcher(pins.find_pin_forces, forces.size, *given)

    def measure(self, chosen: Any, chains: Any, motions: Any) -> None:
        given = self.group.clock, chosen, chains, self._cells, motions
        self.group.launcher(load_cells.measure, self.group.rows, *given, cost=MECHANISM_COST)
