"""A group, with all that the stepper and the built-in systems need beyond its public interface."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import warp as wp

from mime_warp.arrays import Ints
from mime_warp.backend.memory import Array, Parameter, Role
from mime_warp.core.errors import refuse, suggest
from mime_warp.graph.ports import Port
from mime_warp.kernels.base.algebra import f64
from mime_warp.kernels.step import ports
from mime_warp.model.bodies import BodyModel
from mime_warp.runtime.group import Group, Source
from mime_warp.runtime.loads import HeldLoads
from mime_warp.runtime.playback import Playback
from mime_warp.runtime.points import FieldReading, Members, Registry
from mime_warp.runtime.port_table import GroupKey, LinkGroup, PortTable
from mime_warp.runtime.storage import PortBuffer, typed, width_of
from mime_warp.runtime.wires import Sum, gather
from mime_warp.solver.layout.placement import M, Placement
from mime_warp.solver.outer_loop import OuterLoop


class RuntimeGroup(Group):
    def __init__(
        self, port_table: PortTable, key: GroupKey, clock: Any, solver: OuterLoop | None, held: HeldLoads
    ) -> None:
        self._held = held
        planned = {name: port_table.plan.nodes[name] for name in key}
        self.nodes = {name: node.settings for name, node in planned.items()}
        self.prepared = {name: node.prepared for name, node in planned.items()}
        self.rows = sum(map(port_table.row_count, key))
        self.dt = port_table.plan.conditions.dt
        self.port_table, self.key, self.clock, self.solver = port_table, key, clock, solver
        self.launcher, self.first = port_table.launch, planned[key[0]]
        self.memory = self.launcher.memory
        self._models = {name: node.model for name, node in planned.items()}
        # Its ports, commands and states.
        self.buffers = {port.name: port_table.ports[port.name] for port in self.first.ports.own}
        self.playbacks = {}
        for name, command in self.first.commands.items():
            buffer = self.buffers[name] = port_table.buffer(key, command.shape, name)
            self.playbacks[name] = Playback(
                self.launcher, buffer, {n: self.nodes[n].mw_command_value(name) for n in key}
            )
        self._arrays: dict[
            Any, Any
        ] = {}  # so that asking again, as a stage does in capture, allocates nothing
        self._proposals: dict[str, tuple[Array, Array]] = {}  # each row's world, and its next value
        self.registries: dict[str, Registry] = {}
        self._fetches: list[Sum] = []
        self._inboxes: dict[LinkGroup, Array] = {}
        fields = defaultdict(list)
        for link_group, links in port_table.reads.items():
            if link_group.key is key and link_group.port.kind == "field":
                fields[link_group.setting].append(link_group)
            elif link_group.key is key:
                rows = np.concatenate(port_table.target_rows(link_group, links))
                self._inboxes[link_group] = gather(
                    self.launcher, port_table.ports[link_group.port.name].array, rows, self._fetches
                )
        self.field_readings = [FieldReading(port_table, link_groups) for link_groups in fields.values()]
        for reading in self.field_readings:
            self._inboxes |= reading.inboxes

    def launch(self, kernel: Any, threads: int, *arguments: Any) -> None:
        self.launcher.plain(kernel, threads, *arguments)

    def values(self, source: Source, shape: tuple[int, ...] = ()) -> Array:
        if ("values", source, shape) not in self._arrays:
            buffer = self._filled(self.port_table.buffer(self.key, shape, role=Role.PARAMETER), source)
            worlds = partial(buffer.worlds, self.key)
            self.memory.parameters.append(Parameter("values", buffer.array, worlds, affects_contact=False))
            self._arrays["values", source, shape] = buffer
        return typed(self._arrays["values", source, shape].array, shape)

    def command(self, name: str) -> Array:
        return self._own(self._known("command", name, self.first.commands))

    def port(self, name: str, start: Source | None = None) -> Array:
        own = (port.name for port in self.first.ports.own)
        buffer = self.buffers[self._known("port", name, own)]
        # Only once, or a captured step would set it each time.
        if start is not None and ("start", name) not in self._arrays:
            self._arrays["start", name] = self._filled(buffer, start)
        return self._own(name)

    def state(self, name: str, start: Source, shape: tuple[int, ...] = ()) -> Array:
        if name not in self.buffers:
            self.buffers[name] = self._filled(self.port_table.buffer(self.key, shape), start)
        return self._own(name)

    def element_state(self, name: str, counts: Mapping[str, int], dtype: Any) -> Array:
        """State that starts as zeros, with `counts` rows for each copy of each node. `dtype` has only f64."""
        width, table = wp.types.type_size_in_bytes(dtype) // 8, self.port_table
        shapes = {
            node: (table.worlds, table.plan.nodes[node].copies, counts[node], width) for node in self.key
        }
        self.buffers[name] = PortBuffer(self.memory, Role.STATE, shapes, (-1, width))
        rows = self.buffers[name].array
        return wp.array(ptr=rows.ptr, dtype=dtype, shape=len(rows), device=rows.device)

    def next(self, name: str) -> Array:
        buffer = self.buffers[self._known("port or state", name, self.buffers)]
        if name not in self._proposals:
            worlds = self.memory.constant(buffer.worlds(self.key), int)
            self._proposals[name] = worlds, self.memory.scratch((len(worlds), width_of(buffer.shape)), f64)
        return typed(self._proposals[name][1], buffer.shape)

    def times(self) -> Array:
        if "times" not in self._arrays:
            self._arrays["times"] = self.row_worlds(), self.memory.scratch(self.rows, f64)
        return self._arrays["times"][1]

    def read(self, port: str, setting: str | None = None) -> Array:
        return self._linked("read", self._inboxes, port, setting)

    def outbox(self, port: str, setting: str | None = None) -> Array:
        return self._linked("delivery", self.port_table.outboxes, port, setting)

    def owners(self, port: str, setting: str | None = None) -> Array:
        if ("owners", port, setting) not in self._arrays:
            port_table = self.port_table
            link_groups = {
                link_group: links
                for link_group, links in (port_table.reads | port_table.deliveries).items()
                if link_group.key is self.key and setting in (None, link_group.setting)
            }
            self._known("link", port, (link_group.port.name for link_group in link_groups))
            link_group = next(link_group for link_group in link_groups if link_group.port.name == port)
            rows = zip(self.key, port_table.target_rows(link_group, link_groups[link_group]), strict=True)
            owners = [
                port_table.own_rows(name).repeat(len(each) // port_table.row_count(name))
                for name, each in rows
            ]
            self._arrays["owners", port, setting] = self.memory.constant(np.concatenate(owners), int)
        return self._arrays["owners", port, setting]

    def delivered(self, port: str) -> Array:
        if ("delivered", port) not in self._arrays:
            self._arrays["delivered", port] = self.memory.constant(self.sender_places(port) >= 0, int)
        return self._arrays["delivered", port]

    def members(self, port: str) -> Members:
        accepted = {each.name: each for each in self.first.ports.accepts if each.kind == "registration"}
        if self._known("registration", port, accepted) not in self.registries:
            self.registries[port] = Registry(self.port_table, self.key, accepted[port])
        return self.registries[port].members

    def _known(self, what: str, name: str, names: Iterable[str]) -> str:
        if name not in (known := list(names)):
            message = f"The system of '{self.key[0]}' asks for the {what} '{name}', which its kind lacks."
            raise refuse("read.not-published", message, suggest(name, known), self.key[0])
        return name

    def _own(self, name: str) -> Array:
        buffer = self.buffers[name]
        return typed(buffer.array[buffer.span(self.key)], buffer.shape)

    def _filled(self, buffer: PortBuffer, source: Source) -> PortBuffer:
        given = {}
        for name, node in self.nodes.items():
            values, wanted = (
                np.asarray(getattr(node, source) if isinstance(source, str) else source(name)),
                buffer.shapes[name][1:],
            )
            if values.ndim > len(wanted) or any(
                a not in (1, b) for a, b in zip(values.shape[::-1], wanted[::-1], strict=False)
            ):
                message = (
                    f"The system of '{name}' gives values shaped {values.shape} where {wanted} is needed."
                )
                raise refuse("port.shape", message, "Pass the `shape` of one row, such as (3,).", name)
            given[name] = values
        buffer.write_all(given)
        return buffer

    def _linked(self, what: str, arrays: Mapping[LinkGroup, Array], name: str, setting: str | None) -> Array:
        declared: dict[tuple[str, str], Port] = {}
        for node in self.nodes.values():
            links = node.ports().reads if what == "read" else node.ports().delivers
            declared |= {(k.port.name, k.setting): k.port for k in links if setting in (None, k.setting)}
        self._known(what, name, (port for port, _ in declared))
        [(key, port), *others] = [item for item in declared.items() if item[0][0] == name]
        if others:
            message = f"'{self.key[0]}' has more than one {what} of {name}."
            raise refuse("port.kind", message, f"Name the setting too, such as '{key[1]}'.", self.key[0])
        link_group = LinkGroup(self.key, port, key[1])
        if link_group not in arrays and (what, link_group) not in self._arrays:
            # Its links were optional, and all dropped.
            self._arrays[what, link_group] = self.memory.scratch(
                (self._most_rows(), width_of(port.shape)), f64
            )
        return typed(
            arrays[link_group] if link_group in arrays else self._arrays[what, link_group], port.shape
        )

    def _most_rows(self) -> int:
        """Enough for any link of the group."""
        own = (
            array
            for link_group, array in (self._inboxes | self.port_table.outboxes).items()
            if link_group.key is self.key
        )
        return max([self.rows, *map(len, own)])

    def held_corrections(self, port: Port) -> Array | None:
        """For its rows of a port of loads; see `HeldLoads`."""
        return self._held.corrections(port, self.buffers[port.name].span(self.key))

    def held_loads(self, port: Port) -> Array | None:
        return self._held.loads(port, self.buffers[port.name].span(self.key))

    def row_worlds(self) -> Array:
        """The world of each row."""
        counts = (self.port_table.plan.nodes[name].copies for name in self.key)
        return self.memory.constant(
            np.concatenate([np.arange(self.port_table.worlds).repeat(n) for n in counts]), int
        )

    def sender_places(self, port: str) -> Ints:
        """For each row of an accepted port: the index in `PortTable.senders` of a delivery to it, or -1."""
        buffer = self.buffers[self._known("port", port, (each.name for each in self.first.ports.accepts))]
        places = np.full(len(buffer.array), -1)
        for place, (_, _, link) in enumerate(self.port_table.senders(self.key, port)):
            places[buffer.indices(link.other)] = place
        return places[buffer.span(self.key)]

    def models(self, model_class: type[M]) -> dict[str, M]:
        """The bodies of its nodes. They are all of one kind, and so of one class."""
        return {name: model for name, model in self._models.items() if isinstance(model, model_class)}

    def placements(self, model_class: type[M]) -> dict[str, Placement[M]]:
        """Of those of its nodes that are in the coupled solve."""
        placements = self.solver.layout.placements if self.solver else {}
        return {name: placements[name] for name in self.models(model_class) if name in placements}

    def bodies(self) -> Ints:
        """Each row's body in the coupled solve, or -1."""
        return self._by_row({name: each.bodies for name, each in self.placements(BodyModel).items()})

    def first_particles(self) -> Ints:
        """Each row's first particle in the coupled solve, or -1."""
        return self._by_row({name: each.particles for name, each in self.placements(BodyModel).items()})

    def _by_row(self, numbers: Mapping[str, Ints]) -> Ints:
        rows = (numbers.get(name, np.full(self.port_table.row_count(name), -1)) for name in self.key)
        return np.concatenate([each.ravel() for each in rows])

    def fetch(self) -> None:
        """Bring its commands, its time and the state that it reads up to the start of the step."""
        for playback in self.playbacks.values():
            playback.follow(self.clock)
        if "times" in self._arrays:
            self.launcher(ports.tell_times, self.rows, self.clock, *self._arrays["times"])
        self.fetch_state()

    def fetch_state(self) -> None:
        """Bring what it reads of other nodes' state up to date. A sensor does so again after the commit."""
        for fetch in self._fetches:
            fetch.carry()

    def judge_proposals(self) -> None:
        for worlds, proposed in self._proposals.values():
            self.launcher(ports.judge_rows, len(worlds), worlds, proposed, self.clock)

    def commit_proposals(self) -> None:
        for name, (worlds, proposed) in self._proposals.items():
            state = self.buffers[name].array[self.buffers[name].span(self.key)]
            self.launcher(ports.commit_rows, len(worlds), self.clock, worlds, proposed, state)
