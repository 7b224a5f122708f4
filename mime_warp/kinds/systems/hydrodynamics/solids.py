"""Lays out the solids of each world: its swimmers, its walls, and then the other carriers of those."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.memory import Effect, make, records
from mime_warp.geometry.boundaries import Sphere as Hollow
from mime_warp.geometry.boundaries import Tube
from mime_warp.geometry.bvh import triangle_bvh
from mime_warp.geometry.poses import pose_of, turn_from_z
from mime_warp.graph.ports import FRAME_POSES, POSE, TWIST, Port
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.base.algebra import mat33
from mime_warp.kernels.fluids import types
from mime_warp.kernels.types.surfaces import BvhNode
from mime_warp.kinds.systems.hydrodynamics.surroundings import (
    Swimmer,
    Wall,
    boundary_of,
    carrier_of,
    walls_of,
)
from mime_warp.model.shapes import PlaneShape
from mime_warp.runtime.port_table import PortTable


def rows_of(table: PortTable, port: Port, of: NodeReference) -> Ints:
    """(worlds,): the first row of one copy or frame, or -1 if its node lacks the port."""
    buffer = table.ports.get(port.name)
    if buffer is None or of.node not in buffer.rows:
        return np.full(table.worlds, -1)
    rows, shape = buffer.rows[of.node], buffer.shapes[of.node]
    each = (rows.stop - rows.start) // (shape[0] * shape[1])
    return np.asarray(rows.start + (shape[1] * np.arange(shape[0]) + (of.copy or 0)) * each + (of.item or 0))


class SolidTable:
    def __init__(self, table: PortTable, swimmers: Sequence[Swimmer]) -> None:
        self._table, self._plan = table, table.plan
        lists = {id(each.walls): each.walls for each in swimmers}
        walls = walls_of(swimmers)
        numbers = {wall: len(swimmers) + index for index, wall in enumerate(walls)}
        self._lists = [numbers[wall] for each in lists.values() for wall in each]
        ends = np.cumsum([0, *map(len, lists.values())]).tolist()
        self.wall_spans = dict(zip(lists, pairwise(ends), strict=True))  # by `id` of `walls`
        self._roots: dict[Any, tuple[int, int]] = {}
        self._nodes, self._corners = [records(BvhNode, 0)], [np.empty((0, 3, 3))]
        carriers = {wall: on for wall in walls if (on := carrier_of(self._plan, wall))}
        # By carrier, its column
        self.carriers = {on: numbers[wall] for wall, on in carriers.items() if wall == (on.node, on.copy)}
        others = [on for on in dict.fromkeys(carriers.values()) if on not in self.carriers]
        self.carriers |= {on: len(swimmers) + len(walls) + index for index, on in enumerate(others)}
        count = len(swimmers) + len(walls) + len(others)
        self.items = records(types.Solid, table.worlds * count).reshape(table.worlds, -1)
        self.items["world"], self.items["carrier"] = np.arange(table.worlds)[:, None], -1
        for on in others:
            self._follow(self.items[:, self.carriers[on]], on)
        columns = [(numbers[wall], self.carriers[on]) for wall, on in carriers.items()]
        for column, carrier in columns + [(each, each) for each in self.carriers.values()]:
            self.items["carrier"][:, column] = carrier + count * np.arange(table.worlds)
        for column, each in enumerate(swimmers):
            self._add_swimmer(self.items[:, column], each, is_met=len(swimmers) > 1)
        for wall, column in numbers.items():
            self._add_wall(self.items[:, column], wall)

    def upload(self) -> Any:
        memory, items = self._table.launch.memory, self.items.ravel()
        return make(
            types.Solids,
            each=self.items.shape[1],
            items=memory.parameter(
                "solids", items, types.Solid, effects={"form": Effect.SWITCHES}, affects_contact=False
            ),
            walls=memory.constant(self._lists, int),
            nodes=memory.constant(np.concatenate(self._nodes, dtype=self._nodes[0].dtype), BvhNode),
            corners=memory.constant(np.concatenate(self._corners), mat33),
            frames=memory.scratch(len(items), types.Frame),
            last_frames=memory.warm_start("frames in the fluid", len(items), types.Frame),
        )

    def _follow(self, rows: NDArray[Any], of: NodeReference) -> None:
        rows["motion"] = types.BODY if of.item is None else types.LINK
        rows["pose_row"] = rows_of(self._table, POSE if of.item is None else FRAME_POSES, of)
        rows["twist_row"] = rows_of(self._table, TWIST, of)

    def _add_swimmer(self, rows: NDArray[Any], swimmer: Swimmer, is_met: bool) -> None:
        shape = swimmer.shape
        if swimmer.on.is_mesh:
            rows["motion"] = types.SOFT
            return
        self._follow(rows, swimmer.on)
        rows["center"], rows["form"], rows["radius"] = shape.center, types.BALL, shape.sphere
        if is_met and not shape.sphere:
            self._add_mesh(rows, shape, lambda: shape.corners() - shape.center)

    def _add_wall(self, rows: NDArray[Any], wall: Wall) -> None:
        if isinstance(wall, str):
            surface = boundary_of(self._plan, wall)
            is_ball = isinstance(surface, Hollow) and not isinstance(surface, Tube)
            rows["form"] = (
                types.HOLLOW if is_ball else types.TUBE if isinstance(surface, Tube) else types.PLANE
            )
            rows["radius"] = getattr(surface, "radius", 0.0)
            rows["pose"] = pose_of(
                surface.position, (1, 0, 0, 0) if is_ball else turn_from_z(surface.unit_axis())
            )
            return
        name, copy = wall
        model = self._plan.models[name]
        if not model.moves:
            rows["pose"] = model.poses[copy]
        else:
            self._follow(
                rows,
                NodeReference(model.link.node, item=model.link.row)
                if model.link
                else NodeReference(name, copy),
            )
        if carrier_of(self._plan, wall):
            rows["inverse_mass"] = 1.0 / model.effective_mass
        if isinstance(model.shape, PlaneShape):
            rows["form"] = types.PLANE
        else:
            mesh = model.surface
            self._add_mesh(rows, mesh, lambda: mesh.vertices[mesh.triangles])

    def _add_mesh(self, rows: NDArray[Any], key: Any, corners_of: Any) -> None:
        if key not in self._roots:
            corners: Floats = corners_of()
            bvh = triangle_bvh(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3))
            root, first = sum(map(len, self._nodes)), sum(map(len, self._corners))
            columns = {"low": bvh.lows, "high": bvh.highs, "skip": root + bvh.skips, "item": bvh.items}
            self._nodes.append(records(BvhNode, len(bvh.skips), **columns))
            self._corners.append(corners)
            self._roots[key] = root, first
        rows["form"] = types.MESH
        rows["root"], rows["first_triangle"] = self._roots[key]
