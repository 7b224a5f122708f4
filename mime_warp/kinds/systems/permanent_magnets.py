"""The system of permanent magnets."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from mime_warp.backend.memory import Array
from mime_warp.core.disjoint_sets import DisjointSets
from mime_warp.graph.ports import APPLIED_WRENCH, FLUX_DENSITY, GRADIENT, MOMENT, POSE
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.fields import magnets, source_loads
from mime_warp.kernels.fields.loads import load8
from mime_warp.kinds.sources import MagnetField
from mime_warp.kinds.systems.balance import Balance
from mime_warp.kinds.systems.sources import Feeling, LoadingSystem, MemberLoads
from mime_warp.runtime.port_table import GroupKey
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.storage import as_rows
from mime_warp.runtime.systems import BuiltinSystem, System
from mime_warp.runtime.wires import Sum

Share = tuple[MemberLoads, list[Feeling]]


class MagnetSystem(BuiltinSystem):
    """A magnet's load follows from the field at its centre, unless a source works it out.

    Sources do so if they are finite, or many. Those loads are approximate, so they are then balanced.
    """

    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        self._carriers = group.row_worlds(), group.values(lambda name: group.prepared[name].carrier, (3,))
        self._sums: list[Sum] = []
        self._balance: Balance | None = None
        self._loads: Array = None

    def connect(self, systems: Mapping[GroupKey, System]) -> None:
        group = self.group
        sources = {key: each for key, each in systems.items() if isinstance(each, LoadingSystem)}
        feelings: dict[GroupKey, list[Feeling]] = defaultdict(list)
        for name, node in group.nodes.items():
            for field in node.field:
                if (key := group.port_table.group_key_of[field.node]) in sources:
                    feelings[key].append((name, field))
        pairs = _closed_feelings(group)
        inexact = [key for key, each in feelings.items() if not sources[key].is_exact(each, pairs)]
        if not any(each in pairs for key in inexact for each in feelings[key]):
            pairs = {}
        closed: list[Share] = []
        others: list[Share] = []
        for key, own in feelings.items():
            if key in inexact or pairs.keys() & own:
                for reading in group.field_readings:  # their fields then stay at zero
                    reading.probes = [probe for probe in reading.probes if probe[0] != key]
                loads = sources[key].loads_for(own, pairs)
                for shares, is_closed in ((closed, True), (others, False)):
                    if chosen := [each for each in own if (each in pairs) == is_closed]:
                        shares.append((loads, chosen))
        if closed or others:
            self._collect(closed, others)
        if closed:
            given = group.outbox(MOMENT.name), self._loads[-group.rows :]
            self._balance = Balance(group, _families(group, pairs.values()), *given)

    def _collect(self, closed: list[Share], others: list[Share]) -> None:
        """`_loads` gets a part for each of `others`, and a last one for all that are `closed`."""
        group, rows = self.group, self.group.rows
        self._loads = group.memory.scratch((len(others) + bool(closed)) * rows, load8)
        self._gather(others + closed * (len(closed) == 1), self._loads)
        if len(closed) > 1:
            self._pool = group.memory.scratch(len(closed) * rows, load8)
            self._gather(closed, self._pool)
            places = np.arange(len(self._pool))
            target = as_rows(self._loads), len(others) * rows + places % rows
            self._sums.append(Sum(group.launcher, as_rows(self._pool), places, *target))

    def _gather(self, shares: list[Share], parts: Array) -> None:
        group = self.group
        for part, (source, feelings) in enumerate(shares):
            members = np.concatenate([source.places[each] for each in feelings])
            rows = np.concatenate([group.port_table.own_rows(name).ravel() for name, _ in feelings])
            self._sums.append(
                Sum(group.launcher, as_rows(source.loads), members, as_rows(parts), part * group.rows + rows)
            )

    def deliver(self) -> None:
        group = self.group
        given = group.clock, *self._carriers, group.read(POSE.name), group.command("moment")
        field = group.read(FLUX_DENSITY.name), group.read(GRADIENT.name)
        outboxes = group.outbox(MOMENT.name), group.outbox(APPLIED_WRENCH.name)
        group.launcher(magnets.load_magnets, group.rows, *given, *field, *outboxes)

    def react(self) -> None:
        if not self._sums:
            return
        group = self.group
        for each in self._sums:
            each.carry()
        if self._balance:
            self._balance.correct()
        given = group.outbox(MOMENT.name), group.read(FLUX_DENSITY.name), group.read(GRADIENT.name)
        loads = self._loads.reshape((-1, group.rows)), group.outbox(APPLIED_WRENCH.name)
        group.launcher(source_loads.add_loads, group.rows, group.clock, *self._carriers, *given, *loads)


def _closed_feelings(group: RuntimeGroup) -> dict[Feeling, tuple[NodeReference, NodeReference]]:
    """Those that another returns exactly, so that their loads should cancel; each with its two bodies."""
    nodes = group.port_table.plan.nodes

    def plainly(node: str, copy: int | None) -> NodeReference:
        return NodeReference(node, copy if nodes[node].copies > 1 else None)

    pairs = {}
    for name, magnet in group.nodes.items():
        for field in magnet.field:
            source = nodes[field.node].settings
            if isinstance(source, MagnetField) and source.mount and not source.mount.frame:
                copy = field.copy if source.mount.copy is None else source.mount.copy
                pairs[name, field] = plainly(magnet.on.node, magnet.on.copy), plainly(source.mount.node, copy)
    known = set(pairs.values())
    return {feeling: pair for feeling, pair in pairs.items() if pair[::-1] in known}


def _families(group: RuntimeGroup, pairs: Iterable[tuple[NodeReference, NodeReference]]) -> dict[str, int]:
    """A number for each magnet, which it shares with those on the bodies that the `pairs` link it to."""
    bodies = DisjointSets()
    for body, mount in pairs:
        bodies.join(body.node, mount.node)
    roots = {name: bodies.find(node.on.node) for name, node in group.nodes.items()}
    numbers = {root: number for number, root in enumerate(roots.values())}
    return {name: numbers[root] for name, root in roots.items()}
