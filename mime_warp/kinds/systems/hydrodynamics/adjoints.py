"""Stands in for the two solves of hydrodynamics on a trace. See docs/fluids.md#gradients."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import warp as wp

from mime_warp.backend.addresses import addresses_of
from mime_warp.backend.memory import Array, Role, make, remade, viewed
from mime_warp.backend.trace import Numbers, TracingLauncher
from mime_warp.kernels.base.algebra import f64, vec3
from mime_warp.kernels.fluids import coupled_adjoint, coupled_solve, wall_slopes
from mime_warp.kernels.fluids.lanes import Triple
from mime_warp.kinds.systems.hydrodynamics.layout import FluidLayout
from mime_warp.kinds.systems.hydrodynamics.neighbours import Neighbours
from mime_warp.kinds.systems.hydrodynamics.walls import SUM_COST, Walls


def _launcher_of(layout: FluidLayout) -> TracingLauncher:
    assert isinstance(layout.table.launch, TracingLauncher)
    return layout.table.launch


class WallSlopes:
    def __init__(
        self,
        layout: FluidLayout,
        walls: Walls,
        survey: Callable[[Any, Any], None],
        flows: Any,
        has_plane: Array,
    ) -> None:
        """`survey` takes `Solids` and `Swimmers`."""
        self._layout, self._walls, self._survey, self._flows = layout, walls, survey, flows
        self._launch = launch = _launcher_of(layout)
        zeros, cavities, solution = (
            partial(launch.memory.zeros, Role.GRADIENT),
            walls.cavities,
            walls.system.solution,
        )

        def like(array: Array, role: Role = Role.GRADIENT) -> Array:
            return launch.memory.zeros(role, len(array), array.dtype)

        # Warm starts are loaded as at a substep's start, and scratch as at its solve.
        self._kept = [
            (each, like(each, Role.SCRATCH)) for each in (cavities.anchors, cavities.nodes, solution)
        ]
        self._solids = remade(layout.solids, frames=like(layout.solids.frames))
        self._swimmers = remade(layout.swimmers, surveys=like(layout.swimmers.surveys))
        self._cavities = remade(
            cavities, **{name: like(getattr(cavities, name)) for name in ("anchors", "nodes", "is_solving")}
        )
        self._system = remade(walls.system, solution=like(solution))
        self._slopes: Any = make(
            wall_slopes.Slopes,
            has_fields=int(layout.has_fields),
            anchors=like(cavities.anchors),
            is_screened=int(layout.has_pairs),
            has_plane=has_plane,
            is_due=zeros(layout.count, int),
            is_mirrored=zeros(layout.count, int),
            centers=like(cavities.anchors),
            items=zeros((layout.count, wall_slopes.MOVES), wall_slopes.Slope),
            solution=like(solution),
            forces=zeros((len(solution), wall_slopes.MOVES), Triple),
        )
        self._any_due, self._any_solving = zeros(1, int), zeros(1, int)
        self._withheld = launch.memory.scratch(layout.count, f64)
        launch.preparations.append(self._prepare)

    def keep(self) -> None:
        """After the walls' update, in a step that is being recorded."""
        for own, kept in self._kept:
            self._launch.copy(own, kept)

    def _prepare(self) -> None:
        launch, layout = self._launch, self._layout
        for own, kept in self._kept:
            launch.copy(kept, own)
        given = layout.solids, layout.swimmers, self._walls.cavities
        launch.clear(self._any_due)
        launch(wall_slopes.choose_swimmers, layout.count, *given, self._slopes, self._any_due)
        launch.when(self._any_due, self._difference)
        if layout.has_fields:
            moves = self._slopes.items.size
            launch(wall_slopes.find_loads, moves, layout.shapes, *given, self._flows, self._slopes, cost=8)

    def _difference(self) -> None:
        launch, layout = self._launch, self._layout
        own = self._cavities, self._system.solution, self._slopes
        launch.copy(layout.solids.frames, self._solids.frames)
        launch.copy(self._walls.system.solution, self._system.solution)
        self._solve(-1, 0)
        given = layout.shapes, self._swimmers, self._cavities, self._system, self._slopes
        launch(wall_slopes.plan_moves, layout.count, *given, cost=SUM_COST)
        launch(wall_slopes.move_images, self._slopes.forces.size, *given, cost=SUM_COST, uneven=True)
        launch(wall_slopes.sum_images, self._slopes.items.size, *given, cost=8)
        for move in range(3 if layout.shape_rows["is_round"].all() else wall_slopes.MOVES):
            for side in (1, -1):
                self._solve(move, side)
                launch(wall_slopes.end_move, layout.count, move, side, *own, cost=8)

    def _solve(self, move: int, side: int) -> None:
        launch, count, given = self._launch, self._layout.count, (self._solids, self._swimmers)
        launch(wall_slopes.displace, count, move, side, *given, self._slopes)
        self._survey(*given)
        own = self._cavities, self._system.solution, self._slopes, self._any_solving
        launch(wall_slopes.begin_move, count, move, side, *given, *own, cost=8)
        solve = partial(self._walls.solve, *given, self._cavities, self._system, self._any_solving)
        launch.when(self._any_solving, solve)

    def trace(self) -> None:
        launch, layout = self._launch, self._layout
        addresses, laws = (
            addresses_of(self._withheld).reshape(layout.worlds, -1),
            [k.law for k in layout.given],
        )
        for law in dict.fromkeys(laws):
            what = f"the drag of '{law}' by the motion or the size of its walls"
            fix = "A wall may move only if it is one plane or encloses the body, in a uniform flow. "
            fix += "Every body that collides is a wall, so give `collide = false` to those that stay far off."
            launch.withhold(addresses[:, np.array(laws) == law], what, fix, law)
        given = layout.solids, layout.swimmers, self._walls.cavities, self._slopes, self._withheld
        launch(wall_slopes.follow_poses, layout.count, *given)


class NeighbourAdjoint:
    def __init__(self, layout: FluidLayout, neighbours: Neighbours, flows: Any) -> None:
        self._layout, self._neighbours, self._flows = layout, neighbours, flows
        self._launch = launch = _launcher_of(layout)
        self._coupling, zeros = neighbours.coupling, partial(launch.memory.zeros, Role.GRADIENT)
        self._stokeslets = zeros(len(layout.owners), coupled_adjoint.Stokeslet)
        self._forces = zeros(len(self._coupling.solution), vec3)
        self._solution = Numbers(launch, addresses_of(self._coupling.solution).ravel())
        self._residuals = launch.memory.upload(
            Role.GRADIENT, addresses_of(self._coupling.residual).ravel(), wp.int64
        )
        self._summed = Numbers(launch, addresses_of(self._stokeslets).ravel())

    def trace(self) -> None:
        launch, layout, own, points = self._launch, self._layout, self._coupling, len(self._stokeslets)
        given = layout.solids, layout.swimmers
        with launch.inner_solve(self._transpose):
            self._solution.make_inputs()
            launch(coupled_adjoint.hold_slips, points, layout.shapes, *given, self._flows, own)
            self._neighbours.answer(is_whole=1)
            launch(coupled_adjoint.stand_in, points, *given, own, self._neighbours.far, self._stokeslets)
            launch(coupled_solve.sum_products, layout.count, 1, layout.swimmers, own)
            self._solution.note_outputs(self._residuals)
            self._summed.note_outputs()

    def _transpose(self, sweep: Callable[[], None]) -> None:
        launch, layout, own, neighbours = self._launch, self._layout, self._coupling, self._neighbours
        entries, multipliers = len(self._forces), viewed(self._solution.adjoints, vec3)
        sweep()
        self._solution.collect()
        launch(coupled_adjoint.begin, entries, multipliers, self._forces, own)
        launch(coupled_solve.push_rigid, layout.count, layout.swimmers, own, cost=4)
        launch(coupled_solve.push_soft, layout.count, layout.solids, layout.swimmers, own, cost=8)
        neighbours.converge()
        launch.copy(own.solution, own.residual)
        neighbours.answer(is_whole=0)
        launch(coupled_adjoint.end, entries, own, multipliers)
        given = layout.swimmers, own, neighbours.far, self._forces, multipliers
        adjoints = viewed(self._summed.adjoints, coupled_adjoint.Stokeslet)
        launch(coupled_adjoint.pull_back, len(neighbours.far.batches), *given, adjoints, cost=4 * SUM_COST)
        self._solution.seed()
        self._summed.seed()
