"""The system of IMUs."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from mime_warp.arrays import Ints
from mime_warp.backend.memory import Array, make, records_from
from mime_warp.chains.mechanism import GROUND, Solid
from mime_warp.graph.ports import ACCELERATION, ANGULAR_VELOCITY
from mime_warp.kernels.base.algebra import vec3, vec6
from mime_warp.kernels.sensors import imus
from mime_warp.kinds.systems.mounts import lay_out_mounts, pose_ports
from mime_warp.kinds.systems.rigid import RigidSystem
from mime_warp.runtime.port_table import GroupKey
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import SensorSystem, System


class ImuSystem(SensorSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        table = group.port_table
        self.mounts = lay_out_mounts(group, group.prepared)
        self._imus = make(
            imus.Imus,
            gravity=vec3(*table.plan.conditions.gravity),
            poses=pose_ports(table),
            mounts=self.mounts,
            accelerations=group.port(ACCELERATION.name),
            angular_velocities=group.port(ANGULAR_VELOCITY.name),
        )
        self._supported = group.solver.outcome.supported if group.solver else group.memory.scratch(0, int)
        self._sensed: set[int] = set()
        self._on_bodies: list[tuple[Array, Any, Array]] = []  # the arguments for each system of rigid bodies

    def connect(self, systems: Mapping[tuple[str, ...], System]) -> None:
        group, table = self.group, self.group.port_table
        links = self._links()
        on_links: list[Ints] = [np.empty((0, 3), np.int64)]
        on_bodies: dict[GroupKey, list[Ints]] = defaultdict(list)
        placements = group.solver.layout.placements if group.solver else {}
        for name, mounting in group.prepared.items():
            for rows, solid in zip(table.own_rows(name).T, mounting.solids or [None], strict=True):
                if mounting.port and solid not in links:
                    own = table.own_rows(solid.node)[:, solid.copy]
                    solved = placements[solid.node].bodies[:, solid.copy] if solid.node in placements else -1
                    on_bodies[table.group_key_of[solid.node]].append(_columns(rows, own, solved))
                else:
                    mechanism, link = links.get(solid, (0, GROUND))
                    on_links.append(_columns(rows, mechanism, link))
                    self._sensed |= {mechanism} if link != GROUND else set()
        self._on_links = self._places(imus.OnLink, on_links)
        for key, each in on_bodies.items():
            system = systems[key]
            assert isinstance(system, RigidSystem)
            places = self._places(imus.OnBody, each)
            self._on_bodies.append((places, system.bodies, group.memory.scratch(len(places), vec6)))

    def _links(self) -> dict[Solid | None, tuple[int, int]]:
        """For each solid of a mechanism: that mechanism, and its link among those of all."""
        mechanisms = self.group.port_table.plan.mechanisms
        firsts = list(accumulate((len(each.links) for each in mechanisms), initial=0))
        return {
            solid: (number, GROUND if site.link == GROUND else firsts[number] + site.link)
            for number, mechanism in enumerate(mechanisms)
            for solid, site in mechanism.sites.items()
        }

    def _places(self, struct: Any, rows: list[Ints]) -> Array:
        return self.group.memory.constant(records_from(struct, np.concatenate(rows)), struct)

    def sensed_mechanisms(self) -> Collection[int]:
        return self._sensed

    def advance(self) -> None:
        for each in self._on_bodies:
            self.group.launcher(imus.note_momenta, len(each[0]), self.group.clock, *each)

    def measure(self, chosen: Any, chains: Any, motions: Any) -> None:
        launch, given = self.group.launcher, (self.group.clock, chosen, self._imus)
        launch(imus.measure_on_links, len(self._on_links), *given, self._on_links, motions)
        for each in self._on_bodies:
            launch(imus.measure_on_bodies, len(each[0]), *given, *each, self._supported)


def _columns(*columns: Ints | int) -> Ints:
    return np.column_stack(np.broadcast_arrays(*columns))
