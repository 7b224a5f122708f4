"""The system of rangefinders."""

from functools import partial
from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.backend.addresses import addresses_of
from mime_warp.backend.memory import Array, make
from mime_warp.backend.trace import TracingLauncher
from mime_warp.geometry.poses import unit
from mime_warp.graph.ports import DISTANCES
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.base.algebra import f64, vec3
from mime_warp.kernels.sensors import rangefinders
from mime_warp.kinds.systems.mounts import lay_out_mounts
from mime_warp.kinds.systems.scenery import Scenery
from mime_warp.kinds.systems.sights import sights_of
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import SensorSystem

RAY_COST = 4  # see `Launcher`


class RangefinderSystem(SensorSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        table, nodes = group.port_table, group.nodes
        sights = sights_of(table.plan, group.first.settings.meshes)
        self._scenery = Scenery(group.launcher, table, sights, group.prepared.values(), range(table.worlds))
        directions = {name: unit(np.atleast_2d(node.directions)) for name, node in nodes.items()}
        owners = [table.own_rows(name).ravel().repeat(len(each)) for name, each in directions.items()]
        welds = [np.tile(self._scenery.welds(each), table.worlds) for each in group.prepared.values()]
        ranges = [np.full(len(directions[name]), node.max_range) for name, node in nodes.items()]
        self.mounts = lay_out_mounts(group, group.prepared)
        self._sensors = make(
            rangefinders.Rangefinders,
            mounts=self.mounts,
            welds=group.memory.constant(np.concatenate(welds), int),
            owners=group.memory.constant(np.concatenate(owners), int),
            directions=self._by_ray("directions", list(directions.values()), vec3),
            ranges=self._by_ray("ranges", ranges, f64),
            distances=group.port(DISTANCES.name),
        )

    def _by_ray(self, name: str, values: list[Any], dtype: Any) -> Array:
        """From the `values` of one copy of each node."""
        group = self.group
        counts = map(group.port_table.row_count, group.key)
        rows = [np.tile(each.T, count).T for each, count in zip(values, counts, strict=True)]
        worlds = partial(group.buffers[DISTANCES.name].worlds, group.key)
        return group.memory.parameter(name, np.concatenate(rows), dtype, worlds=worlds)

    def rays_of(self, node: str, world: int) -> tuple[Floats, float]:
        """Its unit directions (rays, 3) and its range, which `sim.set` may have changed."""
        buffer = self.group.buffers[DISTANCES.name]
        rows = buffer.indices(NodeReference(node))[world, 0] - buffer.span(self.group.key).start
        return self._sensors.directions.numpy()[rows], float(self._sensors.ranges.numpy()[rows[0]])

    def measure(self, chosen: Any, chains: Any, motions: Any) -> None:
        if isinstance(launch := self.group.launcher, TracingLauncher) and launch.is_tracing:
            for name in self.group.nodes:
                buffer = self.group.buffers[DISTANCES.name]
                what, fix = f"the reading '{name}/{DISTANCES.name}'", "Base the loss on poses instead."
                launch.withhold(addresses_of(buffer.array)[buffer.rows[name]], what, fix, name)
            return
        self._scenery.place()
        given = self.group.clock, chosen, self._scenery.struct, self._sensors
        self.group.launcher(
            rangefinders.measure, len(self._sensors.owners), *given, cost=RAY_COST, uneven=True
        )
