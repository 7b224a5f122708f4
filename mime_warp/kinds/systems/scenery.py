"""Lays out on the device all that rays can meet, and keeps it where the ports say."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from mime_warp.arrays import Ints
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Role, make, records
from mime_warp.chains.mechanism import Solid
from mime_warp.geometry.poses import compose
from mime_warp.graph.ports import FRAME_POSES, POSE, POSITIONS, Port
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.base.algebra import f64, vec3
from mime_warp.kernels.sensors import scenery
from mime_warp.kinds.sensors import Mounting
from mime_warp.kinds.systems.mounts import POSE_PORTS, as_transforms, pose_ports, whole_port
from mime_warp.kinds.systems.ray_meshes import RayMesh
from mime_warp.kinds.systems.sights import Sight
from mime_warp.runtime.port_table import PortTable


class Scenery:
    """For some `worlds`. It has a piece for each copy of each of the `sights`, in their order."""

    def __init__(
        self,
        launch: Launcher,
        table: PortTable,
        sights: Sequence[Sight],
        mountings: Iterable[Mounting],
        worlds: range,
    ) -> None:
        self._launch, self._table, self._sights, self.worlds = launch, table, sights, worlds
        carriers = dict.fromkeys(each for mounting in mountings for each in mounting.carriers)
        self._welds = {solid: number for number, solids in enumerate(carriers) for solid in solids}
        self._triangles, self._vertices = [np.empty((0, 4), np.int64)], [np.empty((0, 3))]
        self._radii = [np.empty(0)]
        self._nodes = [records(scenery.RayNode, 0)]
        self._laid_out: dict[RayMesh, dict[str, int]] = {}
        self._levels: dict[int, list[Ints]] = defaultdict(list)
        self._count = 0  # of the pieces so far
        none = records(scenery.Piece, 0)
        pieces = np.concatenate([none, *map(self._pieces, sights)], dtype=none.dtype)  # with its padding
        memory = launch.memory
        self.struct: Any = make(
            scenery.Scenery,
            first_world=worlds.start,
            poses=pose_ports(table),
            positions=whole_port(table, POSITIONS),
            pieces=memory.constant(pieces, scenery.Piece),
            placed=memory.scratch((len(worlds), len(pieces)), scenery.PlacedPiece),
            nodes=memory.upload(Role.PARAMETER, np.concatenate(self._nodes), scenery.RayNode),
            vertices=memory.constant(np.concatenate(self._vertices), vec3),
            triangles=memory.constant(np.concatenate(self._triangles), wp.vec4i),
            radii=memory.constant(np.concatenate(self._radii), f64),
        )
        self._refits = [memory.constant(np.concatenate(each), wp.vec2i) for each in self._levels.values()]
        del self._nodes, self._vertices, self._triangles, self._radii

    def welds(self, mounting: Mounting) -> list[int]:
        """For each copy of a sensor: the `weld` of the pieces that carry it."""
        return [self._welds[solid] for solid in mounting.solids] or [-1]

    def _pieces(self, sight: Sight) -> NDArray[Any]:
        (name, frame, form), node = sight, self._table.plan.nodes[sight.node]
        pieces = records(scenery.Piece, node.copies, shape=form.shape, half_size=form.half_size)
        pieces["weld"] = [self._welds.get(Solid(name, copy, frame), -1) for copy in range(node.copies)]
        pieces["offset"] = as_transforms(form.pose)
        if form.mesh and form.shape == scenery.DEFORMING:
            self._add_deforming(pieces, name, form.mesh)
        elif node.model and not node.model.moves and POSE not in node.ports.own:
            pieces["offset"] = as_transforms(compose(node.model.poses, form.pose))
        else:
            port = POSE if frame is None else FRAME_POSES
            pieces["port"] = POSE_PORTS[port]
            pieces["row"], pieces["row_stride"] = self._rows(port, NodeReference(name, item=frame))
        if form.mesh and form.shape == scenery.MESH:
            for column, first in self._lay_out(form.mesh).items():
                pieces[column] = first
        self._count += len(pieces)
        return pieces

    def _rows(self, port: Port, of: NodeReference) -> tuple[Ints, int]:
        """Each copy's first row in the first world, and the stride between worlds."""
        buffer = self._table.ports[port.name]
        span = buffer.rows[of.node]
        stride, copies = (span.stop - span.start) // self._table.worlds, buffer.shapes[of.node][1]
        return span.start + (of.item or 0) + stride // copies * np.arange(copies), stride

    def _lay_out(self, mesh: RayMesh) -> dict[str, int]:
        if mesh not in self._laid_out:
            self._laid_out[mesh] = {
                "root": _append(self._nodes, mesh.nodes),
                "first_vertex": _append(self._vertices, mesh.vertices),
                "first_triangle": self._add_triangles(mesh),
            }
        return self._laid_out[mesh]

    def _add_triangles(self, mesh: RayMesh) -> int:
        self._radii.append(mesh.radii)
        return _append(self._triangles, mesh.triangles)

    def _add_deforming(self, pieces: NDArray[Any], node: str, mesh: RayMesh) -> None:
        """Each copy in each world has its own boxes."""
        copies = np.arange(len(pieces))
        first = _append(self._nodes, np.tile(mesh.nodes, len(self.worlds) * len(copies)))
        pieces["root"], pieces["root_stride"] = (
            first + len(mesh.nodes) * copies,
            len(mesh.nodes) * len(copies),
        )
        pieces["first_triangle"] = self._add_triangles(mesh)
        pieces["first_vertex"], pieces["vertex_stride"] = self._rows(POSITIONS, NodeReference(node))
        for depth, nodes in enumerate(mesh.levels):
            entries = np.broadcast_arrays(self._count + copies[:, None], nodes)
            self._levels[depth].append(np.stack(entries, axis=-1).reshape(-1, 2))

    def place(self) -> None:
        """Launch what brings it up to date."""
        for level in reversed(self._refits):
            self._launch(scenery.refit, len(self.worlds) * len(level), self.struct, level, cost=2)
        self._launch(scenery.place_pieces, self.struct.placed.size, self.struct)


def _append(arrays: list[Any], more: Any) -> int:
    """Returns where it will begin, once they are joined."""
    arrays.append(more)
    return sum(map(len, arrays)) - len(more)
