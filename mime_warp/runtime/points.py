"""The points at which fields are read and registrations are made."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from mime_warp.arrays import Ints
from mime_warp.backend.memory import Array
from mime_warp.core.errors import refuse
from mime_warp.graph.ports import Link, Port
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.base.algebra import f64
from mime_warp.runtime.port_table import GroupKey, LinkGroup, PortTable
from mime_warp.runtime.storage import typed, width_of
from mime_warp.runtime.wires import Sum, gather

# What the host knows of a point: the port that holds its position, by its place in `PortTable.ports`; the row
# of that; and its entries in `Points`.
POINT = np.dtype([("port", np.int64), ("holder", np.int64), ("rows", np.int64, 2), ("own", np.int64)])


@dataclass(frozen=True)
class Points:
    """Points that concern a group. Each array has an entry for each point."""

    count: int
    positions: Array  # vec3d, in m in the world frame
    rows: Array  # vec2i: the group's rows that it concerns, from the first to the one after the last
    own: Array  # int: the one of those that rides on the point's own body, and does not count; or -1
    values: Mapping[str, Array]  # by port name: a field's, to fill in; or what was registered


@dataclass(frozen=True)
class Members(Points):
    spans: Array  # vec2i for each row of the group: its points, from the first to the one after the last


def source_rows(port_table: PortTable, of: NodeReference) -> Ints:
    """(worlds, 2): a node's rows in its group, or one copy's, from the first to the one after the last."""
    rows = port_table.own_rows(of.node)[:, of.rows]
    return np.stack([rows[:, 0], rows[:, -1] + 1], axis=1)


def body_copies(port_table: PortTable, name: str, link: Link) -> Ints:
    """Shaped as the link's rows: the copy of the body that each point is on."""
    assert link.at
    copies = np.arange(port_table.plan.nodes[link.at.node].copies)[link.at.other.rows]
    return np.broadcast_to(copies[:, None], port_table.linked_rows(name, link).shape)


def _describe(port_table: PortTable, name: str, link: Link) -> NDArray[Any]:
    """A `POINT` record for each point of the link."""
    assert link.at
    places = port_table.linked_rows(name, link)
    table = np.full(places.shape, -1, POINT)
    table["holder"], table["rows"] = places, source_rows(port_table, link.other)[:, None, None]
    table["port"] = list(port_table.ports).index(link.at.port.name)
    mount = port_table.plan.nodes[link.node].ports.mount
    if mount and mount.node == link.at.node:
        copies, firsts = body_copies(port_table, name, link), port_table.own_rows(link.node)[:, :1, None]
        table["own"] = firsts + copies if mount.copy is None else np.where(copies == mount.copy, firsts, -1)
    return table.ravel()


def _check_one_holder(links: list[Link]) -> None:
    holders = {link.at.port.name for link in links if link.at}
    if len(holders) > 1:
        message = f"'{links[0].node}' is given the points of {' and '.join(sorted(holders))} together."
        raise refuse("port.shape", message, "Use a setting, or a kind, for each.", links[0].node)


def _arrays(port_table: PortTable, table: NDArray[Any], sums: list[Sum]) -> tuple[int, Array, Array, Array]:
    """The first four fields of `Points`."""
    launch, buffers = port_table.launch, list(port_table.ports.values())
    holders = {port: buffers[port].array[:, :3] for port in np.unique(table["port"]).tolist()}
    if len(holders) == 1:
        rows = gather(launch, next(iter(holders.values())), table["holder"], sums)
    else:
        rows = launch.memory.scratch((len(table), 3), f64)
        for port, holder in holders.items():
            held = np.flatnonzero(table["port"] == port)
            sums.append(Sum(launch, holder, table["holder"][held], rows, held))
    positions = typed(rows, (3,))
    return (
        len(table),
        positions,
        port_table.launch.memory.constant(table["rows"], wp.vec2i),
        port_table.launch.memory.constant(table["own"], int),
    )


def field_ports(port_table: PortTable, key: GroupKey) -> list[Port]:
    return [port for port in port_table.plan.nodes[key[0]].ports.publishes if port.kind == "field"]


class FieldReading:
    """What a group reads of fields under one setting. The fields that a node names there add up."""

    def __init__(self, port_table: PortTable, link_groups: list[LinkGroup]) -> None:
        self.before: list[Sum] = []  # these fetch the points
        self.after: list[Sum] = []  # and these add up the fields
        self.probes: list[tuple[GroupKey, Points]] = []
        self.inboxes: dict[LinkGroup, Array] = {}
        asked: dict[GroupKey, dict[tuple[str, NodeReference], Link]] = defaultdict(dict)
        for link_group in link_groups:
            for name, links in port_table.reads[link_group].items():
                for link in links:
                    asked[port_table.group_key_of[link.node]][name, link.other] = link
        tables = {
            key: _describe(port_table, key[0], k) for links in asked.values() for key, k in links.items()
        }
        ends = np.cumsum([0, *map(len, tables.values())]).tolist()
        spans = {key: slice(*span) for key, *span in zip(tables, ends, ends[1:], strict=False)}
        ports = dict.fromkeys(port for key in asked for port in field_ports(port_table, key))
        self._values = {
            port: port_table.launch.memory.scratch((ends[-1], width_of(port.shape)), f64) for port in ports
        }
        for key, uses in asked.items():
            whole = slice(spans[next(iter(uses))].start, spans[next(reversed(uses))].stop)
            values = {p.name: typed(self._values[p][whole], p.shape) for p in field_ports(port_table, key)}
            table = np.concatenate([tables[key] for key in uses])
            _check_one_holder(list(uses.values()))
            self.probes.append((key, Points(*_arrays(port_table, table, self.before), values)))
        for link_group in link_groups:
            self.inboxes[link_group] = self._inbox(port_table, link_group, spans)

    def _inbox(
        self, port_table: PortTable, link_group: LinkGroup, spans: Mapping[tuple[str, NodeReference], slice]
    ) -> Array:
        sources, targets, count = [], [], 0
        for name, rows in zip(
            link_group.key,
            port_table.target_rows(link_group, port_table.reads[link_group]),
            strict=True,
        ):
            for link in port_table.reads[link_group].get(name, ()):
                sources.append(spans[name, link.other].start + np.arange(len(rows)))
                targets.append(count + np.arange(len(rows)))
            count += len(rows)
        wires = np.concatenate(sources), self.after, np.concatenate(targets)
        return gather(port_table.launch, self._values[link_group.port], *wires, count)


class Registry:
    """Who is registered at one port of a group. Members are in the order of the rows that they concern."""

    def __init__(self, port_table: PortTable, key: GroupKey, port: Port) -> None:
        self.sums: list[Sum] = []
        senders = list(port_table.senders(key, port.name))
        firsts = {}  # of each sender's rows in the pool
        for link_group in dict.fromkeys(link_group for link_group, _, _ in senders):
            sizes = map(len, port_table.target_rows(link_group, port_table.deliveries[link_group]))
            firsts[link_group] = dict(
                zip(
                    link_group.key,
                    np.cumsum([port_table.pooled[link_group].start, *sizes]),
                    strict=False,
                )
            )
        tables, sources = [np.empty(0, POINT)], [np.empty(0, np.int64)]
        for link_group, name, link in senders:
            tables.append(_describe(port_table, name, link))
            sources.append(firsts[link_group][name] + np.arange(len(tables[-1])))
        table = np.concatenate(tables)
        ends = np.cumsum(list(map(len, tables)))
        # Members are sorted by the first row of the node that they concern, so all its copies get one span.
        node_firsts = np.concatenate(
            [port_table.own_rows(name)[:, :1].repeat(port_table.plan.nodes[name].copies) for name in key]
        )
        keys = node_firsts[table["rows"][:, 0]]
        self.order = np.argsort(keys, kind="stable")  # from that of `PortTable.senders`
        places = np.split(np.argsort(self.order), ends[1:-1])
        # For each sender and source: its members, by world and copy.
        self.places = {
            (name, link.other): each for (_, name, link), each in zip(senders, places, strict=False)
        }
        self.table = table = table[self.order]
        spans = [np.searchsorted(keys[self.order], node_firsts, side) for side in ("left", "right")]
        self.spans = np.stack(spans, axis=1)
        pool = (
            port_table.pools[port]
            if senders
            else port_table.launch.memory.scratch((0, width_of(port.shape)), f64)
        )
        values = typed(
            gather(port_table.launch, pool, np.concatenate(sources)[self.order], self.sums), port.shape
        )
        self.members = Members(
            *_arrays(port_table, table, self.sums),
            {port.name: values},
            port_table.launch.memory.constant(self.spans, wp.vec2i),
        )
