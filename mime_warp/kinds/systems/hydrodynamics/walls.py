"""Solves for what its walls add to each swimmer's resistance, and finds its films against them."""

from typing import Any

import numpy as np
import warp as wp

from mime_warp.backend.memory import Array, make
from mime_warp.geometry.geodesic import geodesic, rings_of
from mime_warp.kernels.base.algebra import f64, vec3
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.warp_internals import leaves_of
from mime_warp.kernels.fluids import cavities, films, lanes, wall_solve
from mime_warp.kernels.fluids.queries import Near
from mime_warp.kinds.systems.hydrodynamics.layout import FluidLayout, lengths
from mime_warp.kinds.systems.hydrodynamics.shapes import spans

RAY_DIVISIONS = 4, 3, 2  # by level of detail: 162, 92 and 42 rays
SUM_COST = 32  # see `Launcher`


class Walls:
    def __init__(self, layout: FluidLayout, clock: Any) -> None:
        self._layout, self._clock, self._launch = layout, clock, layout.table.launch
        memory, count, points = self._launch.memory, layout.count, len(layout.owners)
        directions, triangles = geodesic(RAY_DIVISIONS[layout.level])
        has_walls = [bool(each.walls) for each in layout.given]
        sizes = np.tile((lengths(layout.shape_rows["nodes"]) + len(directions)) * has_walls, layout.worlds)
        self._nodes = nodes = int(sizes.sum())
        self.cavities: Any = make(
            cavities.Cavities,
            directions=memory.constant(directions, vec3),
            rings=memory.constant(rings_of(triangles), cavities.Ring),
            spans=memory.constant(spans(sizes), Span),
            owners=memory.constant(np.arange(count).repeat(sizes), int),
            anchors=memory.warm_start("anchors of walls", count, cavities.Anchor),
            nodes=memory.warm_start("nodes of walls", nodes, cavities.Node),
            lengths=memory.scratch(nodes, f64),
            is_solving=memory.scratch(count, int),
        )
        self.system: Any = make(
            wall_solve.WallSystem,
            solution=memory.warm_start("forces of walls", nodes, lanes.Quad),
            **{
                name: memory.scratch(nodes, lanes.Quad)
                for name in ("residual", "direction", "product", "trial")
            },
            **{name: memory.scratch(nodes, lanes.Triple) for name in ("currents", "flows", "potentials")},
            stiffnesses=memory.scratch(nodes, wp.float32),
            progress=memory.scratch(count, wall_solve.Progress),
        )
        self.films: Any = make(
            films.Films,
            walls=memory.scratch(points, Near),
            clearances=memory.scratch(points, f64),
            items=memory.scratch(points, films.Film),
        )
        self._any_solving = memory.scratch(1, int)
        memory.leave_untraced(self.cavities.anchors, self.cavities.nodes, *leaves_of(self.system))

    def update(self) -> None:
        launch, layout = self._launch, self._layout
        given = layout.shapes, layout.solids, layout.swimmers
        launch(cavities.choose_swimmers, layout.count, self._clock, *given, self.cavities, self._any_solving)
        launch.when(self._any_solving, self._solve)

    def _solve(self) -> None:
        self.solve(self._layout.solids, self._layout.swimmers, self.cavities, self.system, self._any_solving)

    def find_films(self) -> None:
        layout = self._layout
        given = layout.shapes, layout.solids, layout.swimmers, layout.skin, self.cavities.anchors, self.films
        for kernel in (films.find_clearances, films.sum_films):
            self._launch(kernel, len(layout.owners), *given, cost=8)

    def solve(self, solids: Any, swimmers: Any, seen: Any, system: Any, any_solving: Array) -> None:
        """For the swimmers that the `Cavities` `seen` marks as solving."""
        launch, layout, nodes = self._launch, self._layout, self._nodes
        given, whole = (layout.shapes, swimmers, seen), (layout.shapes, solids, swimmers, seen)

        def iterate() -> None:
            launch.clear(any_solving)
            launch(wall_solve.find_currents, nodes, seen, system)
            launch(wall_solve.reach_swimmer, nodes, seen, system, cost=SUM_COST, uneven=True)
            for kernel in (wall_solve.respond, wall_solve.reach_unknowns):
                launch(kernel, nodes, *given, system, cost=SUM_COST, uneven=True)
            launch(wall_solve.descend, layout.count, seen, system, any_solving, cost=SUM_COST)

        launch(cavities.cast_rays, nodes, *whole, cost=8)
        launch(cavities.judge_walls, layout.count, *given, cost=SUM_COST)
        launch(cavities.place_nodes, nodes, *whole, cost=8)
        launch(cavities.measure_nodes, nodes, *whole)
        launch(wall_solve.begin_solving, nodes, seen, system, cost=4)
        launch.repeat(any_solving, iterate)
        launch(wall_solve.end_solving, layout.count, *given, system, cost=SUM_COST)
