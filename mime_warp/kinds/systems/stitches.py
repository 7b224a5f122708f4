"""The system of stitches."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mime_warp.backend.memory import records
from mime_warp.kernels.base.algebra import f64, vec3
from mime_warp.kernels.elastic import stitches
from mime_warp.kernels.elastic.springs import Spring
from mime_warp.kinds.stitch import Seam, Stitch
from mime_warp.kinds.systems.deformable import DeformableSystem
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem, System
from mime_warp.solver.terms.springs import Threads

# A thread with no `stiffness` is this many times as stiff as what holds its two ends within a step. It then
# gives by about a tenth of what the elements beside it do. A stiffer one slows the linear solve.
FIRMNESS = 10.0


class StitchSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        assert group.solver
        self._layout, memory = group.solver.layout, group.memory
        tables = [
            self._threads(node, seam) for name, node in group.nodes.items() for seam in group.prepared[name]
        ]
        table = np.concatenate(tables, dtype=tables[0].dtype)
        group.solver.terms.append(Threads(group.solver.context, table, memory.scratch(len(table), vec3)))
        masses = np.zeros(self._layout.body_count)
        for each in self._layout.placements.values():
            masses[each.bodies] = each.model.masses.sum()
        self._masses = memory.parameter("masses of stitched bodies", masses, f64, affects_contact=False)
        self._imbalances = memory.scratch(len(masses), vec3)

    def _threads(self, node: Stitch, seam: Seam) -> NDArray[Any]:
        """For every world."""
        names, scales = (node.a.node, node.b.node), self.group.port_table.plan.scales
        table = records(Spring, len(seam.corners), weights=seam.weights, length=seam.lengths)
        firm = FIRMNESS / sum(scales[name].compliance for name in names)
        table["stiffness"] = node.stiffness / len(table) if node.stiffness else firm
        own, other = (
            self._layout.placements[name].particles[:, copy]
            for name, copy in zip(names, seam.copies, strict=True)
        )
        firsts = np.column_stack([own, other, other, other])
        table = np.tile(table, len(firsts))
        table["particles"] = (firsts[:, None] + seam.corners).reshape(-1, 4)
        return table

    def connect(self, systems: Mapping[tuple[str, ...], System]) -> None:
        names = {end.node for node in self.group.nodes.values() for end in (node.a, node.b)}
        self._joined = [
            (each.bodies, each.imbalances)
            for key, each in systems.items()
            if isinstance(each, DeformableSystem) and names & {*key}
        ]

    def couple(self) -> None:
        launch = self.group.launcher
        for bodies, imbalances in self._joined:
            launch(stitches.collect_imbalances, len(bodies), bodies, imbalances, self._imbalances)
        for bodies, imbalances in self._joined:
            given = self._layout.bodies, self._masses, bodies, self._imbalances, imbalances
            launch(stitches.share_imbalances, len(bodies), *given)
