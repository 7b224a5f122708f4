"""Lays out the ports of all nodes, and wires each delivery to the rows that it is for."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mime_warp.arrays import Bools, Ints
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Array, Role
from mime_warp.graph.ports import APPLIED_WRENCH, BACKGROUND_LOAD, Link, Port
from mime_warp.graph.wiring import depths
from mime_warp.kernels.base.algebra import f64
from mime_warp.runtime.fluid_arrays import fluid_arrays
from mime_warp.runtime.plan import Plan
from mime_warp.runtime.storage import PortBuffer, width_of
from mime_warp.runtime.wires import Sum, as_span

GroupKey = tuple[str, ...]  # the nodes that share a system


@dataclass(frozen=True)
class LinkGroup:
    """The links of a group that use one port under one setting."""

    key: GroupKey
    port: Port
    setting: str


class PortTable:
    def __init__(self, launch: Launcher, plan: Plan, worlds: int) -> None:
        self.launch, self.plan, self.worlds = launch, plan, worlds
        self.group_keys = _group_keys(plan)
        self.group_key_of = {name: key for key in self.group_keys for name in key}
        self._first_rows = {
            name: int(first)
            for key in self.group_keys
            for name, first in zip(key, np.cumsum([0, *map(self.row_count, key)]), strict=False)
        }
        holders: dict[Port, list[str]] = defaultdict(list)
        self.reads: dict[LinkGroup, dict[str, list[Link]]] = defaultdict(dict)
        self.deliveries: dict[LinkGroup, dict[str, list[Link]]] = defaultdict(dict)
        for name, key in self.group_key_of.items():
            ports = plan.nodes[name].ports
            for port in ports.own:
                holders[port].append(name)
            for link_groups, links in ((self.reads, ports.reads), (self.deliveries, ports.delivers)):
                for link in (each for each in links if not each.direct):
                    link_groups[LinkGroup(key, link.port, link.setting)].setdefault(name, []).append(link)
        if APPLIED_WRENCH in holders:  # a mechanism finds both loads of a body by one row
            holders[APPLIED_WRENCH].sort(key=lambda name: BACKGROUND_LOAD not in plan.nodes[name].ports.own)
        self.ports = {port.name: self.buffer(names, port.shape, port.name) for port, names in holders.items()}
        self.fluid_arrays = fluid_arrays(launch.memory, plan, self.ports)
        self.outboxes: dict[LinkGroup, Array] = {}
        self.pools: dict[Port, Array] = {}  # behind those outboxes of a port that have memory of their own
        self.pooled: dict[LinkGroup, slice] = {}
        self.sums: list[Sum] = []
        # By port, where any load is held: their rows of the pool and of the port, or None if all are held.
        self.held: dict[Port, tuple[Ints, Ints] | None] = {}
        for port in dict.fromkeys(link_group.port for link_group in self.deliveries):
            self._wire(port)

    def buffer(
        self, names: GroupKey | list[str], shape: tuple[int, ...], of: str = "", role: Role = Role.STATE
    ) -> PortBuffer:
        """`of` names the port or command."""
        shapes = {}
        for name in names:
            node = self.plan.nodes[name]
            length = node.lengths.get(of, len(node.model.surface.vertices) if node.model else 1)
            shapes[name] = (self.worlds, node.copies, *(length if size == -1 else size for size in shape))
        return PortBuffer(self.launch.memory, role, shapes, shape)

    def row_count(self, name: str) -> int:
        return self.worlds * self.plan.nodes[name].copies

    def own_rows(self, name: str) -> Ints:
        """(worlds, copies), among those of its group."""
        return (self._first_rows[name] + np.arange(self.row_count(name))).reshape(self.worlds, -1)

    def linked_rows(self, name: str, link: Link | None) -> Ints:
        """(worlds, copies of `name`, rows of each): the port's rows at the other end, or -1 with no link.

        For a field or a registration, those of the port that holds its points.
        """
        shape = (self.worlds, self.plan.nodes[name].copies)
        if link is None:
            return np.full((*shape, 1), -1)
        link = link.at or link
        rows = self.ports[link.port.name].indices(link.other)
        return np.broadcast_to(rows, (*shape, rows.shape[2]))

    def target_rows(self, link_group: LinkGroup, links: dict[str, list[Link]]) -> list[Ints]:
        """`linked_rows` for each node of the group, flat."""
        return [
            self.linked_rows(name, links[name][0]).ravel()
            if name in links
            else self._unlinked(name, link_group)
            for name in link_group.key
        ]

    def _unlinked(self, name: str, link_group: LinkGroup) -> Ints:
        """A -1 for each row that a link would have, had it not been left out."""
        ports = self.plan.nodes[name].settings.ports()
        links = (
            k
            for k in (*ports.reads, *ports.delivers)
            if (k.port, k.setting) == (link_group.port, link_group.setting)
        )
        placed = next((link for link in links if link.at), None)
        return np.full(self.linked_rows(name, placed).size, -1)

    def senders(self, key: GroupKey, port: str) -> Iterator[tuple[LinkGroup, str, Link]]:
        """Every delivery to that port of the group."""
        for link_group, senders in self.deliveries.items():
            if link_group.port.name == port:
                for name, links in senders.items():
                    yield from (
                        (link_group, name, link) for link in links if self.group_key_of[link.node] is key
                    )

    def _wire(self, port: Port) -> None:
        """Give each delivery to a port its outbox.

        An outbox that is the only one to deliver to consecutive rows shares their memory. The others lie in a
        pool, which is summed into the port.
        """
        targets = {
            link_group: np.concatenate(self.target_rows(link_group, links))
            for link_group, links in self.deliveries.items()
            if link_group.port == port
        }
        whole, is_summed = self.ports[port.name].array, port.kind != "registration"
        counts = np.bincount(np.concatenate(list(targets.values())) + 1)[1:]
        held = {group: self._held_rows(group) for group in targets if port.kind == "load"}
        is_mixed = len({is_held for rows in held.values() for is_held in np.unique(rows)}) > 1
        pooled, size = {}, 0
        for link_group, rows in targets.items():
            if is_summed and not is_mixed and (span := as_span(rows)) and (counts[span] == 1).all():
                self.outboxes[link_group] = whole[span]
            else:
                pooled[link_group], size = slice(size, size + len(rows)), size + len(rows)
        if pooled:
            # An outbox keeps its values until its system sets them again.
            pool = self.launch.memory.warm_start(
                f"outboxes of {port.name}", (size, width_of(port.shape)), f64
            )
            self.pools[port] = pool
            self.pooled |= pooled
            self.outboxes |= {link_group: pool[span] for link_group, span in pooled.items()}
            if is_summed:
                rows = np.concatenate([targets[link_group] for link_group in pooled])
                self.sums.append(Sum(self.launch, pool, np.arange(size), whole, rows))
        if is_mixed:
            sources = np.flatnonzero(np.concatenate(list(held.values())))
            self.held[port] = sources, rows[sources]
        elif any(each.any() for each in held.values()):
            self.held[port] = None

    def _held_rows(self, link_group: LinkGroup) -> Bools:
        """The rows of an outbox whose nodes read nothing, so that their loads change only by command."""
        rows = self.target_rows(link_group, self.deliveries[link_group])
        is_held = [not self.plan.nodes[name].ports.reads for name in link_group.key]
        return np.repeat(is_held, list(map(len, rows)))


def _group_keys(plan: Plan) -> list[GroupKey]:
    """The nodes of a kind, in the order of the step. Only those that wait for one another are split."""
    depth = depths({name: node.ports for name, node in plan.nodes.items()})
    group_keys: dict[Any, list[str]] = defaultdict(list)
    for name in sorted(plan.nodes, key=depth.__getitem__):
        node = plan.nodes[name]
        own = node.ports.publishes, node.ports.accepts, node.ports.hidden
        group_keys[depth[name], type(node.settings), node.settings.mw_group_key(), own].append(name)
    return [tuple(names) for names in group_keys.values()]
