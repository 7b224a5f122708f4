"""The systems of magnetic fields, and of the magnets that feel them."""

from functools import partial
from typing import Any

import numpy as np

from mime_warp.arrays import Ints, starts_of
from mime_warp.backend.memory import make, records, records_from
from mime_warp.core.limits import HALVINGS
from mime_warp.graph.ports import (
    APPLIED_WRENCH,
    FLUX_DENSITY,
    FRAME_SPINS,
    GRADIENT,
    MOMENT,
    NODAL_FORCE,
    POSE,
    POSITIONS,
    TWIST,
)
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.base.algebra import pose7, vec3
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.fields import dipoles, magnetization, magnets, rotating
from mime_warp.kinds.systems.meshes import linked_cells, worlds_of
from mime_warp.runtime.points import Points, body_copies
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem


class RotatingSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        self._fields = make(
            rotating.Rotating,
            world=group.row_worlds(),
            heading=group.state("heading", group.prepared.__getitem__, (3,)),
            **{name: group.command(name) for name in ("magnitude", "frequency", "axis")},
        )

    def evaluate(self, points: Points) -> None:
        """The gradient stays at zero."""
        flux = points.values[FLUX_DENSITY.name]
        self.group.launcher(rotating.evaluate, points.count, self._fields, points.rows, flux)

    def advance(self) -> None:
        self.group.launcher(rotating.limit_rotation, self.group.rows, self.group.clock, self._fields)

    def commit(self) -> None:
        self.group.launcher(rotating.turn, self.group.rows, self.group.clock, self._fields)


class DipoleSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        any_mounted = any(node.mount for node in group.nodes.values())
        pose, self._load = group.first.settings.mw_group_key()
        self._poses = group.read(pose.name) if any_mounted else group.memory.scratch(0, pose7)
        self._mounted = group.values(lambda name: group.nodes[name].mount is not None)
        self._offsets = group.values(lambda name: group.prepared[name].offsets, (3,))
        self._dipoles = group.memory.scratch(group.rows, dipoles.Dipole)
        self._magnets = self._reacting() if any_mounted else None
        self._spins = group.port_table.ports.get((TWIST if pose is POSE else FRAME_SPINS).name)
        self._worlds, self._mounts = group.row_worlds(), group.memory.constant(self._mount_rows(), int)

    def _mount_rows(self) -> Ints:
        """Each dipole's row of `_spins`, or -1."""
        rows = []
        for name, node in self.group.nodes.items():
            shape = self.group.port_table.own_rows(name).shape
            turns = node.mount and self._spins and node.mount.node in self._spins.rows
            own = self._spins.indices(self._mount_of(name))[..., 0] if turns and self._spins else -1
            rows.append(np.broadcast_to(own, shape).ravel())
        return np.concatenate(rows)

    def _mount_of(self, name: str) -> NodeReference:
        """As the plan has resolved it, with the number of its frame."""
        return self.group.port_table.plan.nodes[name].ports.reads[0].other

    def advance(self) -> None:
        group = self.group
        if self._spins and len(self._poses):
            given = group.clock, self._worlds, self._mounts, self._spins.array, self._dipoles
            group.launcher(dipoles.limit_rotation, group.rows, *given)

    def _reacting(self) -> Any:
        """The magnets whose reactions act on a dipole's mount, or None if no mount needs them."""
        group, port_table = self.group, self.group.port_table
        senders = [(name, link) for _, name, link in port_table.senders(group.key, MOMENT.name)]
        if all(group.prepared[link.node].is_balanced(name) for name, link in senders):
            return None
        exemptions = []
        exempt: list[tuple[int, int]] = []
        for name, link in senders:
            mutual, copies = (
                group.prepared[link.node].mutual.get(name, []),
                body_copies(port_table, name, link).ravel(),
            )
            spans = np.zeros((len(copies), 2), np.int32)
            for copy in dict.fromkeys([None, *(own for own, _ in mutual)]):
                others = [other for own, other in mutual if own in (None, copy)]
                spans[slice(None) if copy is None else copies == copy] = (
                    len(exempt),
                    len(exempt) + len(others),
                )
                exempt += [(0, np.iinfo(np.int32).max) if j is None else (j, j + 1) for j in others]
            exemptions.append(spans)
        members, constant = group.members(MOMENT.name), group.memory.constant
        own_copies = [
            np.tile(np.arange(port_table.plan.nodes[name].copies), port_table.worlds)
            + ((node.mount and node.mount.copy) or 0)
            for name, node in group.nodes.items()
        ]
        return make(
            dipoles.Magnets,
            spans=members.spans,
            positions=members.positions,
            moments=members.values[MOMENT.name],
            rows=members.rows,
            own=members.own,
            exemptions=constant(
                records_from(Span, np.concatenate(exemptions)[group.registries[MOMENT.name].order]), Span
            ),
            exempt=constant(records_from(Span, np.reshape(exempt, (-1, 2))), Span),
            copies=constant(np.concatenate(own_copies), int),
        )

    def deliver(self) -> None:
        group = self.group
        given = self._mounted, self._poses, self._offsets, group.command("moment")
        group.launcher(dipoles.place, group.rows, *given, self._dipoles)

    def evaluate(self, points: Points) -> None:
        given = self._dipoles, points.positions, points.rows, points.own
        values = points.values[FLUX_DENSITY.name], points.values[GRADIENT.name]
        self.group.launcher(dipoles.evaluate, points.count, *given, *values)

    def react(self) -> None:
        if self._magnets:
            given = self._dipoles, self._poses, self._magnets
            self.group.launcher(dipoles.react, self.group.rows, *given, self.group.outbox(self._load.name))


class MagnetSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        self._carriers = group.row_worlds(), group.values(group.prepared.__getitem__, (3,))

    def deliver(self) -> None:
        group = self.group
        given = group.clock, *self._carriers, group.read(POSE.name), group.values("moment", (3,))
        field = group.read(FLUX_DENSITY.name), group.read(GRADIENT.name)
        outboxes = group.outbox(MOMENT.name), group.outbox(APPLIED_WRENCH.name)
        group.launcher(magnets.load_magnets, group.rows, *given, *field, *outboxes)


class MagnetizationSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        corners, self._count = linked_cells(group, lambda name, _: group.prepared[name].corners)
        rows = [group.prepared[name] for name in group.nodes for _ in range(group.port_table.row_count(name))]
        inverses = {id(each): np.linalg.inv(each.edges) for each in group.prepared.values()}
        columns = {
            "inverse": np.concatenate([inverses[id(each)] for each in rows]),
            "moment": np.concatenate([each.moments for each in rows]),
        }
        strongest = group.values(lambda name: group.prepared[name].strongest_fluxes, (HALVINGS + 1,))
        self._limits = group.row_worlds(), group.owners(POSITIONS.name), strongest
        used = np.flatnonzero(corners >= 0)
        self._matter = make(
            magnetization.Matter,
            elements=group.memory.parameter(
                "matter",
                records(magnetization.Magnetised, len(corners), corners=corners, **columns),
                magnetization.Magnetised,
                worlds=partial(worlds_of, group, lambda name: len(group.prepared[name].corners)),
                affects_contact=False,
            ),
            moments=group.memory.scratch(len(corners), vec3),
            couples=group.memory.scratch(corners.size, vec3),
            starts=group.memory.constant(starts_of(corners.flat[used], self._count), int),
            corners=group.memory.constant(used[np.argsort(corners.flat[used], kind="stable")], int),
        )

    def deliver(self) -> None:
        group, matter = self.group, self._matter
        given = group.read(POSITIONS.name), group.read(FLUX_DENSITY.name)
        group.launcher(magnetization.turn_elements, len(matter.elements), *given, matter)
        group.launcher(magnetization.limit_flux, self._count, group.clock, *self._limits, given[1])
        outboxes = group.outbox(MOMENT.name), group.outbox(NODAL_FORCE.name)
        group.launcher(magnetization.load_vertices, self._count, matter, group.read(GRADIENT.name), *outboxes)
