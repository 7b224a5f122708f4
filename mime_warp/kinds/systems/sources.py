"""The systems of sources that may ride on a mount, and that of point dipoles."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from mime_warp.arrays import Bools, Ints
from mime_warp.backend.memory import Array, make
from mime_warp.graph.ports import FLUX_DENSITY, FRAME_SPINS, GRADIENT, MOMENT, POSE, TWIST
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.base.algebra import pose7, vec3
from mime_warp.kernels.fields import dipole_sums, mounts, source_loads
from mime_warp.kernels.fields.dipoles import Dipole
from mime_warp.kernels.fields.loads import load8
from mime_warp.kinds.permanent_magnet import PermanentMagnet
from mime_warp.kinds.systems.dipole_sums import DipoleSums, needs_tree, sum_pairs
from mime_warp.kinds.systems.reactions import Reactions, reacting_nodes
from mime_warp.runtime.points import Points
from mime_warp.runtime.port_table import GroupKey
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem, System

Feeling = tuple[str, NodeReference]  # a permanent magnet's node, and a field that it names
DIPOLES_PER_JOB = 32


def field_at(points: Points) -> tuple[Array, ...]:
    """The last arguments of a kernel that evaluates a source."""
    values = points.values[FLUX_DENSITY.name], points.values[GRADIENT.name]
    return points.positions, points.rows, points.own, *values


def _probes_at(points: Points) -> dict[str, Array]:
    return dict(zip(("positions", "rows", "own", "fluxes", "gradients"), field_at(points), strict=True))


def evaluate_dipoles(group: RuntimeGroup, dipoles: Array, points: Points) -> None:
    sum_pairs(group, dipoles, make(dipole_sums.Probes, **_probes_at(points)), most_copies(group))


def most_copies(group: RuntimeGroup) -> int:
    return max(group.port_table.plan.nodes[name].copies for name in group.nodes)


class SourceSystem(BuiltinSystem):
    """Places its sources. `strengths` are the `moments` and `factors` of `mounts.Mounted`."""

    def __init__(self, group: RuntimeGroup, members_per_job: int, **strengths: Array) -> None:
        super().__init__(group)
        self._is_mounted, scratch = any(node.mount for node in group.nodes.values()), group.memory.scratch
        pose, load = group.first.settings.mw_group_key()
        self.placed = make(
            mounts.Mounted,
            is_mounted=group.values(lambda name: group.nodes[name].mount is not None),
            mounts=group.read(pose.name) if self._is_mounted else None,
            offsets=group.values(lambda name: group.prepared[name].extent.poses, (7,)),
            pivots=scratch(group.rows, vec3),
            poses=scratch(group.rows, pose7),
            dipoles=scratch(group.rows, Dipole),
            **strengths,
        )
        self.reactions = None
        if reacting_nodes(group, group.prepared):
            given = self.placed.pivots, group.outbox(load.name), members_per_job
            self.reactions = Reactions(group, group.prepared, *given)
        self._spins = group.port_table.ports.get((TWIST if pose is POSE else FRAME_SPINS).name)
        self._worlds, self._mounts = group.row_worlds(), group.memory.constant(self._mount_rows(), int)

    def _mount_rows(self) -> Ints:
        """Each source's row of `_spins`, or -1."""
        rows, port_table = [], self.group.port_table
        for name in self.group.nodes:
            mount = port_table.plan.nodes[name].ports.mount
            own: Any = -1
            if mount and self._spins and mount.node in self._spins.rows:
                own = self._spins.indices(mount)[..., 0]
            rows.append(np.broadcast_to(own, port_table.own_rows(name).shape).ravel())
        return np.concatenate(rows)

    def deliver(self) -> None:
        self.group.launcher(mounts.place, self.group.rows, self.placed)

    def advance(self) -> None:
        group = self.group
        if self._spins and self._is_mounted:
            given = group.clock, self._worlds, self._mounts, self._spins.array, self.placed
            group.launcher(mounts.limit_rotation, group.rows, *given)


class MemberLoads:
    """The load on each permanent magnet that feels a group's dipoles, for the magnets' system to collect.

    `arrays` are more of `Probes`. The other members' loads are zero.
    """

    def __init__(self, group: RuntimeGroup, dipoles: Array, **arrays: Array) -> None:
        self._group, self._members = group, group.members(MOMENT.name)
        registry = group.registries[MOMENT.name]
        self.places = registry.places
        self.is_magnet: Bools = np.zeros(self._members.count, bool)
        for (name, _), places in self.places.items():
            self.is_magnet[places] = isinstance(group.port_table.plan.nodes[name].settings, PermanentMagnet)
        arrays = {"positions": self._members.positions, "own": self._members.own} | arrays
        self.sums = DipoleSums(group, dipoles, registry.table["rows"] * self.is_magnet[:, None], **arrays)
        self.loads = group.memory.scratch(self._members.count, load8)
        self.any_near = group.memory.scratch(1, int)

    def add_up(self) -> None:
        members = self._members
        self.sums.sort()
        self.sums.add_up()
        given = self.sums.probes, members.positions, members.values[MOMENT.name], self.loads, self.any_near
        self._group.launcher(source_loads.load_members, members.count, *given)


class LoadingSystem(SourceSystem):
    """A source that can work out the loads on permanent magnets, in place of the field at their centres."""

    loads: MemberLoads | None = None

    def trees_for(self, feelings: Collection[Feeling], closed: Collection[Feeling]) -> list[Feeling]:
        """Those to sum by a tree. That keeps momentum only for a fixed source, or if they are `closed`."""
        nodes, prepared = self.group.port_table.plan.nodes, self.group.prepared
        return [
            (name, field)
            for name, field in feelings
            if field.copy is None
            and needs_tree(nodes[field.node].copies, nodes[name].copies)
            and (prepared[field.node].is_fixed or (name, field) in closed)
        ]

    def is_exact(self, feelings: Collection[Feeling], closed: Collection[Feeling]) -> bool:
        """Whether its field at the magnets' centres gives their loads to rounding, and quickly."""
        return not self.trees_for(feelings, closed)

    def loads_for(self, feelings: Collection[Feeling], closed: Collection[Feeling]) -> MemberLoads:
        self.loads = self.loads or self._make_loads()
        for name, field in self.trees_for(feelings, closed):
            self.loads.sums.use_tree(field.node, self.loads.places[name, field])
        return self.loads

    def _make_loads(self) -> MemberLoads:
        return MemberLoads(self.group, self.placed.dipoles)


class DipoleSystem(LoadingSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group, DIPOLES_PER_JOB, moments=group.command("moment"))
        self._sums: list[tuple[Points, DipoleSums]] = []

    def connect(self, systems: Mapping[GroupKey, System]) -> None:
        """Many fixed dipoles get a tree for any reader with many points. Permanent magnets ask for theirs."""
        readers = (each.group for each in systems.values() if isinstance(each.group, RuntimeGroup))
        for reader in readers:
            if not isinstance(reader.first.settings, PermanentMagnet):
                for key, points in (probe for each in reader.field_readings for probe in each.probes):
                    if key is self.group.key:
                        self._plant_trees(points)

    def _plant_trees(self, points: Points) -> None:
        group, arrays, trees = self.group, _probes_at(points), {}
        spans = arrays.pop("rows").numpy()
        for name in group.nodes:
            rows = group.port_table.own_rows(name)
            if group.prepared[name].is_fixed and needs_tree(rows.shape[1], points.count):
                whole = np.flatnonzero(np.isin(spans[:, 0], rows[:, 0]) & (np.diff(spans)[:, 0] > 1))
                if needs_tree(rows.shape[1], len(whole) // len(rows)):
                    trees[name] = whole
        if trees:
            self._sums.append((points, sums := DipoleSums(group, self.placed.dipoles, spans, **arrays)))
            for name, whole in trees.items():
                sums.use_tree(name, whole)

    def evaluate(self, points: Points) -> None:
        if sums := next((sums for known, sums in self._sums if known is points), None):
            sums.sort()
            sums.add_up()
        else:
            evaluate_dipoles(self.group, self.placed.dipoles, points)

    def react(self) -> None:
        if self.loads:
            self.loads.add_up()
        if self.reactions:
            self.reactions.add_up(dipole_sums.react, self.placed.dipoles)
