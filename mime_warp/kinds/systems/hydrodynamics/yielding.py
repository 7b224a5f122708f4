"""Hands the swimmers' loads back to the walls that yield."""

from typing import Any

import numpy as np

from mime_warp.backend.memory import make, records
from mime_warp.graph.ports import APPLIED_WRENCH, BACKGROUND_LOAD, LINK_WRENCH, RESISTANCE
from mime_warp.kernels.base.algebra import vec6
from mime_warp.kernels.fluids import ties, yielding
from mime_warp.kinds.systems.hydrodynamics.layout import FluidLayout, lengths
from mime_warp.kinds.systems.hydrodynamics.solids import rows_of
from mime_warp.kinds.systems.hydrodynamics.surroundings import held_bodies
from mime_warp.kinds.systems.hydrodynamics.walls import SUM_COST, Walls
from mime_warp.model.bodies import PosedModel
from mime_warp.solver.outer_loop import OuterLoop


class YieldingWalls:
    def __init__(self, layout: FluidLayout, walls: Walls, clock: Any, solver: OuterLoop) -> None:
        self._layout, self._walls, self._clock, self._solver = layout, walls, clock, solver
        self._launch, self._count = layout.table.launch, layout.worlds * len(layout.carriers)
        memory = self._launch.memory
        # A swimmer meets at most two walls by each ray, and one by each point.
        most = 2 * len(walls.cavities.directions) + int(lengths(layout.items["points"]).max())
        slots = min(len(layout.carriers), most)
        self._ties = make(
            ties.Ties,
            each=slots,
            items=memory.scratch(slots * layout.count, ties.Tie),
            answers=memory.scratch(layout.count, ties.Answer),
            drags=memory.scratch(layout.count, ties.Drag),
            last_drags=memory.warm_start("drags of swimmers", layout.count, ties.Drag),
        )
        self._carriers = make(
            yielding.Carriers,
            items=memory.parameter("carriers", self._records(), yielding.Carrier, affects_contact=False),
            last_twists=memory.scratch(self._count, vec6),
            kept=memory.scratch(self._count, yielding.Burden),
            advances=memory.scratch(self._count, yielding.Burden),
            last_advances=memory.warm_start("advances of carriers", self._count, yielding.Burden),
        )

    def _records(self) -> Any:
        layout, table = self._layout, self._layout.table
        items, held = (
            records(yielding.Carrier, self._count).reshape(layout.worlds, -1),
            held_bodies(table.plan),
        )
        for rows, (on, column) in zip(items.T, layout.carriers.items(), strict=True):
            rows["solid"], rows["body"] = column + layout.solids.each * np.arange(layout.worlds), -1
            rows["resistance_row"] = rows_of(table, RESISTANCE, on)
            rows["background_row"] = rows_of(table, BACKGROUND_LOAD, on)
            rows["applied_row"] = rows_of(table, LINK_WRENCH if on.frame else APPLIED_WRENCH, on)
            if not on.frame and isinstance(model := table.plan.models[on.node], PosedModel):
                rows["mass"], rows["inertia"] = model.masses.sum(), model.inertia
                if (on.node, on.copy) not in held:
                    rows["body"] = self._solver.layout.placements[on.node].bodies[:, on.copy]
        return items.ravel()

    def move(self) -> None:
        """Once each swimmer's own loads are known. It changes their backgrounds."""
        launch, layout, walls = self._launch, self._layout, self._walls
        given = layout.ports, layout.shapes, layout.solids, layout.swimmers
        solved = walls.cavities, walls.system.solution, walls.films
        launch(ties.find_ties, layout.count, self._clock, *given, *solved, self._ties, cost=SUM_COST)
        launch(
            ties.answer_walls,
            layout.count,
            self._clock,
            0,
            layout.solids,
            layout.swimmers,
            self._ties,
            cost=4,
        )
        self._on_carriers(yielding.move_carriers)
        launch(
            ties.answer_walls,
            layout.count,
            self._clock,
            1,
            layout.solids,
            layout.swimmers,
            self._ties,
            cost=4,
        )

    def load(self) -> None:
        self._on_carriers(yielding.load_carriers)

    def finish(self) -> None:
        """Once every body has committed its substep."""
        layout = self._layout
        self._launch(ties.keep_drags, layout.count, self._clock, layout.swimmers, self._ties)
        given = self._clock, layout.ports, layout.solids, self._carriers
        self._launch(yielding.unload_carriers, self._count, *given)

    def _on_carriers(self, kernel: Any) -> None:
        layout = self._layout
        given = self._solver.outcome.supported, layout.ports, layout.solids, layout.swimmers, self._ties
        self._launch(kernel, self._count, self._clock, *given, self._carriers, cost=SUM_COST)
