"""The systems of uniform magnetic fields, and of magnetised soft matter."""

from functools import partial

import numpy as np

from mime_warp.arrays import starts_of
from mime_warp.backend.memory import make, records
from mime_warp.core.limits import HALVINGS
from mime_warp.graph.ports import FLUX_DENSITY, GRADIENT, MOMENT, NODAL_FORCE, POSITIONS
from mime_warp.kernels.base.algebra import vec3
from mime_warp.kernels.fields import linear, magnetization, rotating
from mime_warp.kinds.systems.meshes import linked_cells, worlds_of
from mime_warp.runtime.points import Points
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem


class UniformSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        self._fields = make(
            linear.LinearFields,
            origins=group.memory.constant(np.zeros((group.rows, 3)), vec3),
            vectors=group.command("flux_density"),
            gradients=group.command("gradient"),
        )

    def evaluate(self, points: Points) -> None:
        values = points.values[FLUX_DENSITY.name], points.values[GRADIENT.name]
        self.group.launcher(
            linear.evaluate, points.count, self._fields, points.positions, points.rows, *values
        )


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
