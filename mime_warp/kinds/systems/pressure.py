"""The system of pressures."""

import numpy as np

from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem
from mime_warp.solver.terms.pressure import PressureWork


class PressureSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        assert group.solver
        particles, walls = [], []
        for name, node in group.nodes.items():
            placement, triangles = group.solver.layout.placements[node.on.node], group.prepared[name]
            firsts, model = placement.particles[:, node.on.rows], placement.model
            is_free = ~model.pinned[node.on.rows] & (model.masses > 0.0)
            particles.append((firsts + is_free.argmax(axis=1)).ravel())
            rows = group.port_table.own_rows(name).ravel().repeat(len(triangles))
            walls.append(np.column_stack([(firsts.reshape(-1, 1, 1) + triangles).reshape(-1, 3), rows]))
        given = group.command("pressure"), np.concatenate(particles), np.concatenate(walls)
        group.solver.terms.append(PressureWork(group.solver.context, *given))
