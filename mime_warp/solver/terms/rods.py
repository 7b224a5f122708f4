"""The energy of stretching, bending and twisting rods, and the spins of their segments as unknowns."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.addresses import field_addresses
from mime_warp.backend.memory import Array, make, records
from mime_warp.kernels.adjoint import rods as rod_balance
from mime_warp.kernels.base.algebra import f64, mat33, vec4
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.elastic import rod_band, rod_forces, rod_steps, rod_types
from mime_warp.model.rods import FREE, WORLD, RodModel
from mime_warp.solver.layout.placement import Placement
from mime_warp.solver.terms.term import ReducedCoordinates, SolverContext, Unknowns

ROW_COST, YIELDING_COST = 8, 32  # see `Launcher`
# Of the factor, for each row: room for a few knots. A heap is quicker left to conjugate gradients.
SPARE_BLOCKS = 6


class RodElasticity(ReducedCoordinates):
    """It must come before the mechanisms among the terms, since it adds to the products that they take."""

    def __init__(
        self, context: SolverContext, rods: Sequence[Placement[RodModel]], workspace: Any, **state: Array
    ) -> None:
        """`state` has the ports and the fibres of `Rods`. Its rows are those of the `rods`, in order."""
        super().__init__(context)
        self.assembly.add_products()
        self._limits, self._workspace, memory = self.assembly.add_limits(), workspace, self.launch.memory
        sizes = np.repeat([len(each.model.radii) for each in rods], [each.bodies.size for each in rods])
        rows, pieces = (np.concatenate(list(map(table, rods))) for table in (_rows_of, _pieces_of))
        rows["rod"], firsts = np.arange(len(sizes)).repeat(sizes), np.cumsum(sizes) - sizes
        for name in ("before", "after", "first_column"):
            rows[name] = np.where(rows[name] < 0, -1, rows[name] + firsts.repeat(sizes))
        rooms = np.add.reduceat(np.arange(len(rows)) - rows["first_column"] + 1 + SPARE_BLOCKS, firsts)
        self._count, self._rod_cost = len(rows), ROW_COST * int(sizes.mean())
        self._yields, particles = "fibres" in state, rows["particle"].copy()
        self._active = self.island_set.active_list_at(particles)
        self._disturbed = memory.scratch(len(rows), int)
        scratch = {
            "iterates": rod_types.RodIterate,
            "segments": rod_types.PlacedSegment,
            "hinges": rod_types.Hinge,
            "skylines": rod_types.Skyline,
            "solves": rod_types.SpinSolve,
            **dict.fromkeys(("forces", "products", "work"), vec4),
            **dict.fromkeys(("blocks", "reliefs"), rod_types.SegmentBlocks),
            **dict.fromkeys(("band", "band_reliefs"), rod_types.BandRow),
        }
        name = f"rods from particle {particles[0]}"
        self.rods: Any = make(
            rod_types.Rods,
            spans=memory.constant(records(Span, len(sizes), first=firsts, end=firsts + sizes), Span),
            rooms=memory.constant(
                records(Span, len(sizes), first=np.cumsum(rooms) - rooms, end=np.cumsum(rooms)), Span
            ),
            relief_weights=memory.scratch(len(sizes), f64),
            rows=memory.constant(rows, rod_types.RodRow),
            pieces=memory.parameter(
                "rods", pieces, rod_types.RodPiece, worlds=lambda: self.layout.particle_worlds()[particles]
            ),
            history=memory.warm_start(f"history of {name}", len(rows), rod_types.RodHistory),
            last_couplings=memory.warm_start(f"fields of {name}", len(rows) * ("couplings" in state), mat33),
            factors=memory.scratch(int(rooms.sum()), rod_types.mat44),
            **{name: memory.scratch(len(rows), dtype) for name, dtype in scratch.items()},
            **state,
        )
        memory.leave_untraced(self.rods.band, self.rods.band_reliefs, self.rods.factors)

    def active_lists(self) -> Iterable[ActiveList]:
        return [self._active]

    def _by_row(self, kernel: Any, *arguments: Any, cost: int = ROW_COST) -> None:
        self.launch(kernel, self._active.extent, *arguments, cost=cost)

    def _by_rod(self, kernel: Any, *more: Any) -> None:
        given = self.layout.bodies, self.particles, self.islands, self.assembly.system, self.rods
        self.launch(kernel, len(self.rods.spans), *given, *more, cost=self._rod_cost, uneven=True)

    def predict(self) -> None:
        """Once the vertices have their positions, and before mechanisms move the handles."""
        given = self.clock, self.layout.bodies, self.particles, self.rods, self._disturbed
        self.launch(rod_steps.predict, self._count, *given, cost=2)

    def prepare(self, wake: Callable[[Array], None]) -> None:
        wake(self._disturbed)

    def begin_substep(self) -> None:
        self.launch(rod_steps.begin, self._count, self.particles, self.islands, self.rods)

    def linearise(self) -> None:
        given = self.particles, self.islands, self.rods
        self._by_row(rod_forces.place_segments, *given, cost=2)
        self._by_row(rod_forces.linearise_hinges, *given, cost=YIELDING_COST if self._yields else ROW_COST)
        self._by_row(rod_forces.linearise_segments, *given)
        self._by_row(rod_forces.gather_forces, *given, self.assembly.sums, cost=1)

    def reduce_rows(self) -> None:
        given = self.particles, self.islands, self._workspace, self.assembly.system, self.rods
        self._by_row(rod_band.assemble_band, *given)
        self._by_rod(rod_band.factorise, self._workspace)

    def multiply(self, direction: Array) -> None:
        self._by_row(rod_band.multiply_segments, self.islands, direction, self.rods, cost=2)

    def reduce_product(self) -> None:
        given = self.layout.bodies, self.particles, self.islands, self.assembly.system, self.rods
        self._by_row(rod_band.gather_products, *given, cost=1)

    def update_solution(self) -> None:
        self._by_rod(rod_band.update_solution)

    def limit(self, step: Array | None) -> None:
        extent = self._active.whole if step is None else self._active.extent
        self.launch(
            rod_steps.limit_segments, extent, self.particles, self.islands, step, self.rods, self._limits
        )

    def judge_step(self, summaries: Array) -> None:
        bodies, step = self.layout.bodies, self.assembly.system.solution
        self._by_row(rod_steps.aim, bodies, self.particles, self.islands, step, self.rods, summaries, cost=2)
        if self._yields:
            self._by_row(
                rod_steps.judge_yielding, bodies, self.islands, self.rods, summaries, cost=YIELDING_COST
            )

    def evaluate(self, step: Array) -> None:
        """Only yielding counts. The step's rotations are limited, and taken as exact."""
        if self._yields:
            given = self.particles, self.islands, self.rods, self.assembly.sums
            self._by_row(rod_steps.evaluate_yielding, *given, cost=YIELDING_COST)

    def accept_step(self) -> None:
        self._by_row(rod_steps.take_steps, self.particles, self.islands, self.rods, cost=1)

    def advance(self) -> None:
        self.launch(rod_steps.advance, self._count, self.islands, self.rods)

    def commit(self, outcome: Any) -> None:
        given, step = (self.clock, self.layout.bodies), self.assembly.system.solution
        self.launch(
            rod_steps.commit, self._count, *given, self.particles, self.islands, step, self.rods, cost=2
        )
        if self._yields:
            self.launch(
                rod_steps.commit_fibres, 2 * self._count, *given, self.islands, self.rods, cost=ROW_COST
            )

    def unknowns(self) -> Iterable[Unknowns]:
        rods, rows = self.rods, self.rods.rows.numpy()
        columns = (
            rows["particle"],
            field_addresses(rods.iterates, "safe_spin"),
            field_addresses(rods.solves, "residual"),
            field_addresses(rods.solves, "solution"),
            field_addresses(rods.pieces, "inertia"),
        )
        return [Unknowns(*(each[rows["spins"] == 1] for each in columns))]

    def reopen(self) -> None:
        self.launch(rod_balance.reopen, self._count, self.rods)

    def balance(self) -> None:
        given = self.particles, self.islands, self.rods
        for kernel in (rod_balance.place_segments, rod_balance.load_hinges, rod_balance.load_segments):
            self._by_row(kernel, *given)
        self._by_row(rod_forces.gather_forces, *given, self.assembly.sums)


def neighbours_of(model: RodModel) -> tuple[NDArray[Any], NDArray[Any]]:
    """The vertex before each, and the one after it; -1 at an end."""
    before, after = np.full((2, len(model.radii)), -1)
    first, second = model.segments.T
    before[second], after[first] = first, second
    return before, after


def _rows_of(placement: Placement[RodModel]) -> NDArray[Any]:
    """With the numbers of rows counted within each rod."""
    model, firsts = placement.model, placement.particles[..., None]
    count, segments = len(model.radii), len(model.segments)
    rows = records(rod_types.RodRow, firsts.size * count, handle=-1).reshape(*firsts.shape[:2], count)
    rows["particle"], rows["body"] = firsts + np.arange(count), placement.bodies[..., None]
    rows["before"], rows["after"] = neighbours_of(model)
    rows["first_column"] = np.maximum(np.arange(count) - 2, 0)
    rows["first_column"][..., -2:] *= not model.closed
    rows["spins"][..., :segments] = model.clamps == FREE
    handles = firsts + count + 2 * (np.cumsum(model.has_handle) - 1)
    rows["handle"][..., :segments] = np.where(model.clamps > WORLD, handles, -1)
    return rows.ravel()


def _pieces_of(placement: Placement[RodModel]) -> NDArray[Any]:
    model, count = placement.model, len(placement.model.radii)
    pieces = records(rod_types.RodPiece, placement.bodies.size * count).reshape(
        *placement.bodies.shape, count
    )
    own, density = pieces[..., : len(model.segments)], model.masses.sum() / model.volumes.sum()
    own["length"], own["radii"] = model.lengths, model.half_radii
    own["inertia"] = 0.5 * np.pi * density * model.lengths * np.mean(model.half_radii**4, axis=1)
    own["span"], own["turn"] = model.spans, model.rest_turns()
    material = own["material"]
    material["young"], material["shear"], material["damping"] = model.young, model.lame[0], model.damping
    material["yield_stress"], material["hardening"] = model.plasticity or (0.0, 0.0)
    return pieces.ravel()
