"""The systems of magnets and coils of finite size."""

import math
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from mime_warp.backend.memory import Array, make
from mime_warp.graph.ports import MOMENT, POSE
from mime_warp.kernels.base.algebra import HUGE, f64, pose7, vec3
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.fields import finite, near_pairs, source_loads
from mime_warp.kernels.fields.dipoles import Dipole
from mime_warp.kernels.fields.loads import load8
from mime_warp.kinds.permanent_magnet import Magnetic
from mime_warp.kinds.systems.forms import forms_of
from mime_warp.kinds.systems.sources import Feeling, LoadingSystem, MemberLoads, field_at, most_copies
from mime_warp.model.magnets import Extent
from mime_warp.runtime.points import Points
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.storage import typed

FIELD_COST = 64  # of one source at one point, as the launcher counts
MOST_LANES, LANES_PER_WORLD = 32, 4096  # threads that share the samples of one magnet, and of all in a world


class FiniteSystem(LoadingSystem):
    """A permanent magnet feels a far source as a dipole feels a dipole, and a near one by `near_pairs`."""

    def __init__(self, group: RuntimeGroup, **strengths: Array) -> None:
        moments = group.values(lambda name: group.prepared[name].moments, (3,))
        super().__init__(group, members_per_job=1, moments=moments, **strengths)
        port_table = group.port_table
        senders = {
            name: port_table.plan.nodes[name].prepared
            for _, name, _ in port_table.senders(group.key, MOMENT.name)
        }
        self._magnets = {name: each.extent for name, each in senders.items() if isinstance(each, Magnetic)}
        extents = [each.extent for each in group.prepared.values()]
        forms = dict.fromkeys(each.form for each in (Extent(), *extents, *self._magnets.values()))
        self._numbers = {form: number for number, form in enumerate(forms)}
        self._forms = forms_of(group.memory, list(forms))
        numbers = np.repeat(
            [self._numbers[each.form] for each in extents], list(map(port_table.row_count, group.key))
        )
        self._sources = make(
            finite.Magnets,
            dipoles=self.placed.dipoles,
            poses=self.placed.poses,
            radii=group.values(lambda name: group.prepared[name].extent.radius),
            forms=group.memory.constant(numbers, int),
        )
        if self._magnets or self.reactions:
            self.loads = self._make_loads()

    def is_exact(self, feelings: Collection[Feeling], closed: Collection[Feeling]) -> bool:
        return False

    def _make_loads(self) -> MemberLoads:
        group, memory = self.group, self.group.memory
        members, registry = group.members(MOMENT.name), group.registries[MOMENT.name]
        count, worlds = members.count, group.port_table.worlds
        # A member that is no permanent magnet is a point, and has the exact field at any distance.
        holders, forms, member_worlds = np.full(count, -1), np.zeros(count, int), np.zeros(count, int)
        offsets, radii, cutoffs = np.zeros((count, 7)), np.zeros(count), np.full(count, float(HUGE))
        for (name, field), flat in registry.places.items():
            places = flat.reshape(worlds, -1)
            member_worlds[places] = np.arange(worlds)[:, None]
            if extent := self._magnets.get(name):
                holders[places], forms[places] = registry.table["holder"][places], self._numbers[extent.form]
                offsets[places], radii[places] = extent.poses, extent.radius
                both = extent, group.prepared[field.node].extent
                cutoffs[places] = math.hypot(*(each.form.reach * each.radius for each in both))
        parameter = partial(memory.parameter, "magnets", worlds=lambda: member_worlds, affects_contact=False)
        magnets = make(
            finite.Magnets,
            dipoles=memory.scratch(count, Dipole),
            poses=memory.scratch(count, pose7),
            radii=parameter(radii, f64),
            forms=memory.constant(forms, int),
        )
        arrays = {"cutoffs": parameter(cutoffs, f64), "near": memory.scratch(count, Span)}
        centroids = memory.scratch(count, vec3)
        loads = MemberLoads(group, self.placed.dipoles, positions=centroids, **arrays)
        bodies = group.port_table.ports.get(POSE.name)
        self._placing: tuple[Any, ...] = (
            bodies and typed(bodies.array, POSE.shape),
            memory.constant(holders, int),
            parameter(offsets, pose7),
            members.positions,
            members.values[MOMENT.name],
            centroids,
            magnets.poses,
            magnets.dipoles,
        )
        self._pairs = make(
            near_pairs.Pairs,
            sources=self._sources,
            magnets=magnets,
            pivots=members.positions,
            rows=loads.sums.probes.rows,
            own=members.own,
            loads=loads.loads,
            **arrays,
        )
        self._lanes = int(np.clip(LANES_PER_WORLD * worlds // count, 1, MOST_LANES))
        self._parts = memory.scratch(count * self._lanes * bool(self._magnets), load8)
        return loads

    def evaluate(self, points: Points) -> None:
        given = self._forms, self._sources, *field_at(points)
        self.group.launcher(finite.evaluate, points.count, *given, cost=FIELD_COST * most_copies(self.group))

    def react(self) -> None:
        launch = self.group.launcher
        if self.loads:
            launch(source_loads.place_members, len(self.loads.loads), *self._placing)
        if self.loads and self._magnets:
            self.loads.add_up()
            launch.when(self.loads.any_near, partial(self._add_near_pairs, self.loads))
        if self.reactions:
            self.reactions.add_up(near_pairs.react, self._forms, self._pairs, cost=4)

    def _add_near_pairs(self, loads: MemberLoads) -> None:
        launch, given = self.group.launcher, (self._pairs, self._lanes, self._parts)
        launch.clear(loads.any_near)
        launch(near_pairs.sample_pairs, len(self._parts), self._forms, *given, cost=FIELD_COST, uneven=True)
        launch(near_pairs.add_samples, len(loads.loads), *given)


class CoilSystem(FiniteSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group, factors=group.command("current"))
