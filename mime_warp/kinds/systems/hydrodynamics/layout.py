"""Lays out the swimmers of all worlds, with their points and their wetted vertices."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from mime_warp.arrays import Ints, starts_of
from mime_warp.backend.memory import Effect, make, records
from mime_warp.graph import ports
from mime_warp.kernels.base.algebra import vec3
from mime_warp.kernels.fluids import types
from mime_warp.kinds.systems.hydrodynamics.shapes import ShapeTable, level_for, spans
from mime_warp.kinds.systems.hydrodynamics.solids import SolidTable, rows_of
from mime_warp.kinds.systems.hydrodynamics.surroundings import Swimmer, class_of, meet
from mime_warp.model.bodies import RigidModel
from mime_warp.model.scales import default_tolerance
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.storage import typed

PORTS = {
    "poses": ports.POSE, "twists": ports.TWIST, "wrenches": ports.APPLIED_WRENCH,
    "backgrounds": ports.BACKGROUND_LOAD, "resistances": ports.RESISTANCE,
    "frame_poses": ports.FRAME_POSES, "frame_wrenches": ports.LINK_WRENCH,
    "positions": ports.POSITIONS, "velocities": ports.VELOCITIES,
    "nodal_forces": ports.NODAL_FORCE, "nodal_resistances": ports.NODAL_RESISTANCE,
}  # fmt: skip


class FluidLayout:
    def __init__(
        self, group: RuntimeGroup, swimmers: Sequence[Swimmer], groups: Mapping[str, RuntimeGroup]
    ) -> None:
        """`groups` has that of each drag, and `group` is any of them."""
        self.table, self.given, memory = group.port_table, swimmers, group.memory
        self._plan, self._solver = self.table.plan, group.solver
        self.worlds, self.each = self.table.worlds, len(swimmers)
        self.count, self.level = self.worlds * self.each, level_for(self.each)
        self.has_walls = any(each.walls for each in swimmers)
        self.has_soft = any(each.on.is_mesh for each in swimmers)
        self.has_fields = any(not groups[each.law].first.commands for each in swimmers)
        classes = [class_of(each.model) for each in swimmers]
        kinds = list(dict.fromkeys(classes))
        self._classes = np.array([kinds.index(each) for each in classes])
        meets = np.array([[meet(self._plan, a, b) for b in kinds] for a in kinds])
        self.has_pairs = bool(
            (meets[self._classes] @ np.bincount(self._classes) > meets.diagonal()[self._classes]).any()
        )
        self.all_meet = bool(meets.all())
        has_points = self.has_walls or self.has_soft or self.has_fields or self.has_pairs
        self._shapes = ShapeTable([each.shape for each in swimmers], self.level, has_points)
        self._solids = SolidTable(self.table, swimmers)
        self.carriers = self._solids.carriers
        self.shape_rows = self._shapes.items[self._shapes.numbers]
        self.items = items = self._swimmers()
        self.owners = np.arange(self.count).repeat(lengths(items["points"]))
        self.shapes, self.solids = self._shapes.upload(memory), self._solids.upload()
        self.swimmers: Any = make(
            types.Swimmers,
            each=self.each,
            gravity=vec3(*self._plan.conditions.gravity),
            items=memory.parameter(
                "swimmers", items, types.Swimmer, effects={"is_free": Effect.SWITCHES}, affects_contact=False
            ),
            meets=memory.constant(meets, int),
            owners=memory.constant(self.owners, int),
            positions=memory.scratch(len(self.owners), vec3),
            surveys=memory.scratch(self.count, types.Survey),
            loads=memory.scratch(self.count, types.Loads),
            histories=memory.warm_start("histories in the fluid", self.count, types.History),
            next_histories=memory.scratch(self.count, types.History),
        )
        buffers = self.table.ports
        arrays = {
            name: typed(buffers[port.name].array, port.shape)
            for name, port in PORTS.items()
            if port.name in buffers
        }
        self.ports: Any = make(types.FluidPorts, **arrays, **self.table.fluid_arrays)
        self.skin = self._skin()

    def _swimmers(self) -> NDArray[Any]:
        items = records(types.Swimmer, self.count).reshape(self.worlds, -1)
        items["shape"], items["group"] = self._shapes.numbers, self._classes
        items["world"] = np.arange(self.worlds)[:, None]
        items["solid"] = np.arange(self.each) + self._solids.items.shape[1] * items["world"]
        for column, each in enumerate(self.given):
            self._describe(items[:, column], each)
        wetted = [
            len(self._shapes.blobs[n].vertices) if n in self._shapes.blobs else 0
            for n in self._shapes.numbers
        ]
        items["points"] = spans(np.tile(lengths(self.shape_rows["points"]), self.worlds)).reshape(items.shape)
        items["vertices"] = spans(np.tile(wetted, self.worlds)).reshape(items.shape)
        return items.ravel()

    def _describe(self, rows: NDArray[Any], swimmer: Swimmer) -> None:
        node, on, table = self._plan.nodes[swimmer.law], swimmer.on, self.table
        rows["viscosity"], rows["density"] = node.settings.viscosity, node.prepared.density
        rows["roughness"] = node.settings.roughness or swimmer.shape.roughness
        rows["walls"], rows["is_free"] = self._solids.wall_spans[id(swimmer.walls)], swimmer.is_free
        rows["half_thickness"], rows["mass"] = swimmer.model.shape.radius, swimmer.model.masses.sum()
        rows["volume"], conditions = swimmer.shape.volume, self._plan.conditions
        usual = default_tolerance(swimmer.model, conditions)
        rows["fineness"] = min((conditions.tolerance or usual) / usual, 1.0)
        if on.is_mesh:
            own = ports.NODAL_RESISTANCE, ports.NODAL_FORCE, ports.NODAL_FORCE
            rows["position_row"] = rows_of(table, ports.POSITIONS, on)
            rows["velocity_row"] = rows_of(table, ports.VELOCITIES, on)
        elif on.frame:
            own = ports.LINK_WRENCH, ports.LINK_WRENCH, ports.LINK_WRENCH
        else:
            own = ports.RESISTANCE, ports.BACKGROUND_LOAD, ports.APPLIED_WRENCH
        for name, port in zip(("resistance_row", "background_row", "applied_row"), own, strict=True):
            rows[name] = rows_of(table, port, on)
        if isinstance(model := self._plan.models.get(on.node), RigidModel):
            rows["mass"], rows["inertia"] = model.masses[0], model.inertia
        placements = self._solver.layout.placements if self._solver else {}
        placed = (placements[name].bodies[:, copy] for name, copy in swimmer.bodies if name in placements)
        rows["body"] = next(placed, -1)

    def _skin(self) -> Any:
        """Of the swimmers that deform."""
        memory, tables, sides = (
            self.table.launch.memory,
            [records(types.SkinVertex, 0)],
            [np.empty((0, 2), int)],
        )
        known: dict[int, tuple[NDArray[Any], Ints]] = {}
        for index in np.flatnonzero(lengths(self.items["vertices"])).tolist():
            number, swimmer = self.items["shape"][index], self.given[index % self.each]
            blobs = self._shapes.blobs[number]
            if number not in known:
                known[number] = _fans(swimmer.shape.pieces[0].triangles, blobs.vertices, sum(map(len, sides)))
                sides.append(known[number][1])
            points = self.items["points"]["first"][index] + np.arange(len(blobs.points))
            columns = {
                "vertex": blobs.vertices,
                "area": blobs.areas,
                "point": points.repeat(np.diff(blobs.starts)),
            }
            tables.append(records(types.SkinVertex, len(blobs.vertices), **columns))
            tables[-1]["sides"] = known[number][0]
        items = np.concatenate(tables, dtype=tables[0].dtype)
        return make(
            types.Skin,
            items=memory.constant(items, types.SkinVertex),
            sides=memory.constant(np.concatenate(sides), wp.vec2i),
            samples=memory.scratch(len(items), types.Sample),
            velocities=memory.scratch(len(self.owners) * self.has_soft, vec3),
        )


def lengths(of: NDArray[Any]) -> Ints:
    """Of `Span` records."""
    return np.asarray(of["end"] - of["first"])


def _fans(triangles: Ints, vertices: Ints, first: int) -> tuple[NDArray[Any], Ints]:
    """The span of each of `vertices` in a list of the two other corners of its triangles, and that list."""
    corners = np.concatenate([np.roll(triangles, -k, axis=1) for k in range(3)])
    starts = first + starts_of(corners[:, 0], int(triangles.max()) + 1)
    own = records(types.Span, len(vertices), first=starts[vertices], end=starts[vertices + 1])
    return own, corners[np.argsort(corners[:, 0], kind="stable"), 1:]
