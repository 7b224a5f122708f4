"""Solves for the flows and the films between swimmers, and between the parts of one that deforms."""

from typing import Any

import numpy as np

from mime_warp.backend.kd_trees import KdForest
from mime_warp.backend.memory import make, records
from mime_warp.backend.reductions import fold
from mime_warp.kernels.base import kd_trees
from mime_warp.kernels.base.algebra import HUGE, f64, vec3, vec6
from mime_warp.kernels.base.reductions import Runs
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.fluids import coupled_solve, far_flows, impedances, pair_films
from mime_warp.kernels.fluids import coupled_types as types
from mime_warp.kernels.fluids.thresholds import FILM_SLOTS
from mime_warp.kernels.types.summaries import WRENCH_SUM
from mime_warp.kinds.systems.hydrodynamics.layout import FluidLayout
from mime_warp.kinds.systems.hydrodynamics.shapes import spans
from mime_warp.kinds.systems.hydrodynamics.walls import SUM_COST

LEAF_SIZE = 4
STRETCH = 1.5  # a body that deforms counts as this much larger than at rest


class Neighbours:
    least_for_tree = 64  # swimmers in a world. Fewer are all near one another
    opening = 0.26  # see `FarFlows`. It keeps the error of a sum under 1e-3

    def __init__(self, layout: FluidLayout, clock: Any, flows: Any, anchors: Any) -> None:
        self._layout, self._clock, self._flows, self._anchors = layout, clock, flows, anchors
        self._launch = layout.table.launch
        memory, count, points = self._launch.memory, layout.count, len(layout.owners)
        self._slots = FILM_SLOTS * count * layout.has_pairs
        self._entries, blobs = points + self._slots, points * layout.has_soft
        vectors = "solution", "residual", "direction", "product", "trial", "flows"
        self.coupling: Any = make(
            types.Coupling,
            impedances=memory.scratch(count, types.Impedance),
            screenings=memory.scratch(count, f64),
            sums=memory.scratch(count, vec6),
            sources=memory.scratch(points, types.Source),
            blobs=memory.scratch(blobs, types.Blob),
            histories=memory.warm_start("histories of blobs", blobs, types.BlobHistory),
            next_histories=memory.scratch(blobs, types.BlobHistory),
            pulls=memory.scratch(blobs, vec3),
            films=memory.scratch(self._slots, types.PairFilm),
            last_others=memory.warm_start("neighbours in the fluid", self._slots, int),
            last_solution=memory.warm_start("flows of neighbours", self._entries, vec3),
            **{name: memory.scratch(self._entries, vec3) for name in vectors},
            descents=memory.scratch(layout.worlds, types.Descent),
            has_plane=memory.scratch(layout.worlds, int),
        )
        self._worlds = make(
            Runs,
            of=memory.constant(layout.items["world"], int),
            spans=memory.constant(spans([layout.each] * layout.worlds), Span),
        )
        memory.leave_untraced(self.coupling.last_solution, self.coupling.direction, self.coupling.product)
        self._any_solving = memory.scratch(1, int)
        is_large = layout.each >= self.least_for_tree
        self._tree = KdForest(self._launch, layout.worlds, layout.each, LEAF_SIZE) if is_large else None
        forest = self._tree.forest if self._tree else self._single_leaves()
        firsts = layout.items["points"]["first"][layout.owners]
        self.far = make(
            far_flows.FarFlows,
            opening=self.opening * (is_large and layout.all_meet),
            largest=float(layout.shape_rows["radius"].max()) * (STRETCH if layout.has_soft else 1.0),
            forest=forest,
            batches=memory.constant(np.flatnonzero((np.arange(points) - firsts) % 8 == 0), int),
            stencil=memory.constant(
                np.vstack([np.zeros(3), np.kron(np.eye(3), [[1], [-1]]), 1 - np.eye(3)]), vec3
            ),
            centers=memory.scratch(count, vec3),
            cells=memory.scratch(len(forest.cells), far_flows.FarCell),
        )

    def _single_leaves(self) -> Any:
        layout, memory = self._layout, self._launch.memory
        return make(
            kd_trees.Forest,
            size=layout.each,
            spans=memory.constant(spans([0, layout.each]), Span),
            order=memory.constant(np.arange(layout.count), int),
            cells=memory.constant(
                records(kd_trees.Cell, 2 * layout.worlds, radius=float(HUGE)), kd_trees.Cell
            ),
        )

    def find_planes(self) -> None:
        layout = self._layout
        self._launch(impedances.suppose_planes, layout.worlds, self.coupling)
        given = layout.solids, layout.swimmers, self._anchors, self.coupling
        self._launch(impedances.compare_planes, layout.count, *given)

    def prepare(self) -> None:
        """Once each swimmer's own loads are known. A trace keeps the neighbours that the step found."""
        launch, layout, clock, own = self._launch, self._layout, self._clock, self.coupling
        given, points = (layout.shapes, layout.solids, layout.swimmers), len(layout.owners)
        launch(far_flows.place_centers, layout.count, layout.solids, layout.swimmers, self.far)
        if self._tree and not launch.is_tracing:
            self._tree.build(self.far.centers)
        launch(impedances.prepare_points, points, clock, *given, layout.skin, self._flows, own)
        launch(
            impedances.prepare_swimmers, layout.count, clock, layout.ports, *given, self._anchors, own, cost=8
        )
        if self._slots and not launch.is_tracing:
            launch(
                pair_films.list_neighbours,
                layout.count,
                layout.shapes,
                layout.swimmers,
                self.far,
                own,
                cost=8,
            )
        if self._slots:
            launch(
                pair_films.measure_films,
                self._slots,
                *given,
                layout.skin,
                self.far,
                own,
                cost=4,
                uneven=True,
            )

    def solve(self) -> None:
        own = self._clock, self._layout.swimmers, self.coupling
        self._launch(coupled_solve.choose_worlds, self._layout.worlds, self._clock, self.coupling)
        self._launch(coupled_solve.recall_solution, self._entries, *own)
        self.answer(is_whole=1)
        self.converge()
        self.answer(is_whole=1)

    def converge(self) -> None:
        """From the `solution`, whose forces are in `trial`."""
        self._try(is_whole=1)
        self._launch.repeat(self._any_solving, self._iterate)
        self._launch(coupled_solve.choose_worlds, self._layout.worlds, self._clock, self.coupling)

    def conclude(self) -> None:
        """It changes the swimmers' backgrounds."""
        layout = self._layout
        given = layout.shapes, layout.solids, layout.swimmers, self.coupling
        self._launch(impedances.conclude_swimmers, layout.count, *given, cost=8)

    def answer(self, is_whole: int) -> None:
        launch, layout, own = self._launch, self._layout, self.coupling
        given = is_whole, layout.shapes, layout.solids, layout.swimmers, self._flows, own
        if self._slots:
            launch(coupled_solve.move_alone, layout.count, *given, cost=8)
            launch(coupled_solve.answer_films, self._slots, is_whole, layout.swimmers, own)
            launch(coupled_solve.push_rigid, layout.count, layout.swimmers, own, cost=4)
        elif not all(each.on.is_mesh for each in layout.given):
            launch(coupled_solve.move_alone, layout.count, *given, cost=8)
        launch(coupled_solve.answer_points, len(layout.owners), *given, cost=8)
        if layout.has_soft:
            launch(coupled_solve.push_soft, layout.count, layout.solids, layout.swimmers, own, cost=8)

    def _try(self, is_whole: int) -> None:
        launch, layout, own = self._launch, self._layout, self.coupling
        if self._tree:
            for level in reversed(range(self._tree.depth + 1)):
                launch(
                    far_flows.gather_level,
                    self._tree.cells_at(level),
                    level,
                    layout.swimmers,
                    own,
                    self.far,
                    cost=16,
                )
        launch(
            far_flows.sum_flows,
            len(self.far.batches),
            layout.swimmers,
            own,
            self.far,
            cost=SUM_COST,
            uneven=True,
        )
        launch(coupled_solve.sum_products, layout.count, is_whole, layout.swimmers, own, cost=8)
        fold(launch, WRENCH_SUM, layout.count, self._worlds, own.sums, layout.worlds)
        launch.clear(self._any_solving)
        launch(coupled_solve.choose_steps, layout.worlds, is_whole, self._worlds, own, self._any_solving)

    def _iterate(self) -> None:
        self.answer(is_whole=0)
        self._try(is_whole=0)
        self._launch(coupled_solve.take_steps, self._entries, self._layout.swimmers, self.coupling)

    def commit(self) -> None:
        self._launch(
            impedances.keep_entries, self._entries, self._clock, self._layout.swimmers, self.coupling
        )
