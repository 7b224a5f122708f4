"""The systems of rods, and of the magnetisation and the drag on them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import warp as wp

from mime_warp.backend.memory import records
from mime_warp.graph import ports
from mime_warp.kernels.base.algebra import vec3
from mime_warp.kernels.elastic.rod_sections import FIBRES
from mime_warp.kernels.fields.rod_magnetization import load_rods
from mime_warp.kernels.fluids import slender
from mime_warp.kinds.systems.deformable import DeformableSystem
from mime_warp.kinds.systems.meshes import linked_cells, worlds_of
from mime_warp.model.rods import RodModel
from mime_warp.runtime.port_table import GroupKey
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem, System
from mime_warp.solver.terms.rods import RodElasticity, neighbours_of


class RodSystem(DeformableSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        models = group.models(RodModel)
        state = {
            "orientations": group.port(
                ports.ORIENTATIONS.name, lambda name: models[name].start_orientations()
            ),
            "spins": group.port(ports.SPINS.name),
        }
        if any(group.port_table.senders(group.key, ports.FIELD_COUPLING.name)):
            state["couplings"] = group.port(ports.FIELD_COUPLING.name)
        if group.first.settings.yield_stress:
            rows = group.state("plastic strains", lambda _: 0.0, (-1, 2 * FIBRES * 3))
            state["fibres"] = wp.array(
                ptr=rows.ptr, dtype=vec3, shape=2 * FIBRES * len(rows), device=rows.device
            )
        solver, rods = self._solver, list(group.placements(RodModel).values())
        self._elasticity = RodElasticity(solver.context, rods, solver.contacts.workspace, **state)
        solver.terms.append(self._elasticity)
        # Of drags. They run this late since `Hydrodynamics` clears the added masses that they fill.
        self.added_masses: list[Callable[[], None]] = []

    def advance(self) -> None:
        for fill in self.added_masses:
            fill()
        super().advance()
        self._elasticity.predict()


def _linked_neighbours(group: RuntimeGroup) -> Any:
    """(rows, 2) for the vertices of the rods that the laws are `on`."""

    def of_rod(_: str, model: Any) -> Any:
        return np.column_stack(neighbours_of(model))

    return linked_cells(group, of_rod)[0]


def _by_vertex(group: RuntimeGroup, name: str, table: Any, dtype: Any) -> Any:
    """A parameter with a row for each vertex of the rods that the laws are `on`."""
    models = group.port_table.plan.models
    worlds = partial(worlds_of, group, lambda law: len(models[group.nodes[law].on.node].masses))
    return group.memory.parameter(name, table, dtype, worlds=worlds, affects_contact=False)


class RodMagnetizationSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        moments = [
            np.tile(group.prepared[name], (group.port_table.row_count(name), 1)) for name in group.nodes
        ]
        self._moments = _by_vertex(group, "moments of segments", np.concatenate(moments), vec3)
        self._neighbours = group.memory.constant(_linked_neighbours(group), wp.vec2i)

    def deliver(self) -> None:
        group = self.group
        given = (group.read(port.name) for port in (ports.ORIENTATIONS, ports.FLUX_DENSITY, ports.GRADIENT))
        outboxes = (
            group.outbox(port.name) for port in (ports.MOMENT, ports.NODAL_FORCE, ports.FIELD_COUPLING)
        )
        group.launcher(load_rods, len(self._moments), self._neighbours, self._moments, *given, *outboxes)


class RodDragSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        table, tables = group.port_table, []
        for name, node in group.nodes.items():
            rows = table.ports[ports.NODAL_RESISTANCE.name].indices(node.on)
            own = records(slender.WettedVertex, rows.size, nodal_row=rows.ravel()).reshape(rows.shape)
            own["owner"] = table.own_rows(name)[..., None]
            own["radius"], own["coefficients"], own["density"] = group.prepared[name]
            tables.append(own.ravel())
        vertices = np.concatenate(tables, dtype=tables[0].dtype)
        vertices["neighbours"] = _linked_neighbours(group)
        self._vertices = _by_vertex(group, "wetted vertices", vertices, slender.WettedVertex)

    def connect(self, systems: Mapping[GroupKey, System]) -> None:
        group, table = self.group, self.group.port_table
        if (masses := table.fluid_arrays.get("nodal_added_masses")) is None:
            return
        keys = {table.group_key_of[node.on.node] for node in group.nodes.values()}
        first = next(each for key, each in systems.items() if key in keys and isinstance(each, RodSystem))
        given = self._vertices, group.read(ports.POSITIONS.name), masses
        first.added_masses.append(partial(group.launcher, slender.add_masses, len(self._vertices), *given))

    def deliver(self) -> None:
        group, is_uniform = self.group, bool(self.group.first.commands)
        state = (group.read(port.name) for port in (ports.POSITIONS, ports.VELOCITIES))
        flows = group.command("flow") if is_uniform else group.read(ports.FLOW_VELOCITY.name)
        outboxes = (group.outbox(port.name) for port in (ports.NODAL_RESISTANCE, ports.NODAL_FORCE))
        given = self._vertices, *state, int(is_uniform), flows
        group.launcher(slender.resist_rods, len(self._vertices), *given, *outboxes)
