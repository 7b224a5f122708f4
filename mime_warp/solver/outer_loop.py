"""The outer loop of a step: Newton's method and collision passes in turn, until a safe state converges."""

from typing import Any, Protocol

import numpy as np
import warp as wp

from mime_warp.arrays import Bools
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Array, Role
from mime_warp.core.errors import SimulationError
from mime_warp.core.limits import CONTACTS
from mime_warp.kernels.base.algebra import vec6
from mime_warp.kernels.step import control, passes
from mime_warp.kernels.types.counters import COUNTER_COUNT, PASSES
from mime_warp.kernels.types.summaries import MINIMUM, PASS_SUMMARIES
from mime_warp.solver.assembly import SystemAssembly
from mime_warp.solver.contact.broad_phase import BroadPhase
from mime_warp.solver.contact.contact_set import AMPLE_CAPACITY, ContactSet
from mime_warp.solver.extrapolation import Extrapolator
from mime_warp.solver.islands import IslandSet
from mime_warp.solver.layout.layout import SolverLayout
from mime_warp.solver.newton import Newton
from mime_warp.solver.sleep import Sleep
from mime_warp.solver.terms.contact import ContactTerm
from mime_warp.solver.terms.term import ReducedCoordinates, SolverContext, Term

GROWTH = 1.25  # of a buffer, over what it was short of


class Buffer(Protocol):
    """Memory whose need is only known during a step."""

    capacity: int
    needed: Array  # (1,)

    def reserve(self, capacity: int, keep: bool = True) -> None:
        """With `keep`, what it held after the last whole step stays. `OuterLoop.resume` must follow."""


class OuterLoop:
    """Systems first add their terms. After `finish`, it can solve."""

    newton: Newton

    def __init__(self, launch: Launcher, layout: SolverLayout, clock: Any) -> None:
        self._launch, self.layout, self._clock = launch, layout, clock
        memory = launch.memory
        self._counters = memory.scratch(COUNTER_COUNT, wp.int64)  # of the step at hand
        self.totals = memory.zeros(Role.STATE, COUNTER_COUNT, wp.int64)
        self.island_set = IslandSet(launch, layout)
        self._islands = self.island_set.islands
        self._broad = BroadPhase(launch, layout, self.island_set)
        self.contacts = ContactSet(launch, layout, self.island_set)
        assembly = SystemAssembly(launch, layout, self.island_set, self.contacts.workspace)
        self.context = SolverContext(launch, clock, layout, self.island_set, assembly)
        self.terms: list[Term] = [ContactTerm(self.context, self.contacts)]
        self._sleep = Sleep(launch, layout, self.island_set)
        self._extrapolator = Extrapolator(self.context)
        self._rejected = memory.scratch(layout.worlds + 1, int)  # see `passes.find_active`
        self._progress = memory.scratch(layout.body_count, passes.Progress)
        self._summaries = self.island_set.by_place(PASS_SUMMARIES)
        self._fractions = self.island_set.by_place(MINIMUM)
        self._cleared = memory.scratch(layout.body_count, vec6)  # where each one's last move ended, if free
        self._going, self._fits, self._any_shortened = (memory.scratch(1, int) for _ in range(3))
        self._forgotten = memory.scratch(layout.worlds, int)
        self.outcome = self.contacts.outcome
        self.buffers: dict[str, Buffer] = {
            "pairs of bodies": self._broad,
            "contacts": self.contacts,
            "resting contacts": self.contacts.archive,
        }

    def finish(self) -> None:
        self.context.assembly.finish()
        self._reduced = [each for each in self.terms if isinstance(each, ReducedCoordinates)]
        self.newton = Newton(self.context, self.terms, self.contacts.workspace, self._counters)

    def solve(self) -> None:
        """Leaves the result in `particles.safe` and `outcome`, unless the clock is halted."""
        self.converge()
        self.conclude()

    def converge(self) -> None:
        self.begin()
        self._minimise()
        self._launch.repeat(self._going, self._pass)

    def conclude(self) -> None:
        self.contacts.archive.choose(self._clock)
        self._launch.when(self.contacts.archive.any_archiving, self._count_archived)
        self._launch(control.unless_halted, 1, self._clock, self._going)
        self._launch.when(self._going, self._commit)

    def begin(self) -> None:
        """Make the first guess."""
        launch, layout, islands = self._launch, self.layout, self._islands
        launch.clear(self._counters)
        launch.clear(self._rejected)
        given = self._clock, layout.bodies, islands, layout.particles.substeps
        launch(passes.begin_islands, layout.body_count, *given, self._cleared)
        for term in self.terms:
            term.prepare(self._sleep.disturb)
        self._sleep.judge(self._clock, self.outcome)
        supported, moving = self.outcome.supported, (layout.particles, layout.surfaces.drifts)
        launch(passes.begin_particles, layout.particle_count, islands, layout.bodies, supported, *moving)
        for term in self.terms:
            term.begin_substep()
        for each in self._reduced:
            each.begin_step(supported)
        if layout.has_deformable:
            for term in self.terms:
                term.mend_guess()
            self.newton.limit()
            self._with_least(layout.particles.step_limit, passes.limit_guess)
            launch(passes.shorten_guess, layout.particle_count, islands, layout.particles)
            for each in self._reduced:
                each.shorten_guess()
        self._broad.sort_bodies()
        self.contacts.begin_step(self._clock)

    def _pass(self) -> None:
        self.collide()
        self._launch.when(self._fits, self._minimise)

    def _minimise(self) -> None:
        """And say whether another pass is to follow."""
        self.newton.solve()
        given = self._clock, self.layout.bodies, self._counters, self._islands
        self._launch(passes.find_active, self.layout.body_count, *given, self._going, self._rejected)

    def collide(self) -> None:
        """One collision pass, over the move from the safe velocities to the trial ones."""
        launch, broad = self._launch, self._broad
        launch.stage("pairs of bodies")
        launch.clear(self._going)
        launch(control.count, 1, PASSES, self._counters)
        launch(passes.note_progress, self.layout.body_count, self._islands, self._progress, broad.moves)
        self.contacts.mark_squeezed()
        self.newton.limit()
        self._sweep()
        self.island_set.mark_busy()
        broad.count_neighbours()
        self._check_capacity(broad)
        launch.when(self._fits, self._search)
        launch.when(self._fits, self._advance)

    def _sweep(self) -> None:
        for each in self._reduced:
            each.sweep(self._broad.moves)
        self._broad.sweep()

    def _search(self) -> None:
        launch, layout, broad, islands = self._launch, self.layout, self._broad, self._islands
        broad.fill_neighbours()
        self.island_set.regroup(broad.neighbours)
        given = layout.surfaces, broad.neighbours, layout.particles, self._progress, islands
        launch(passes.summarise_progress, layout.particle_count, *given, self._summaries)
        self.island_set.fold(PASS_SUMMARIES, self._summaries)
        launch(passes.renew_islands, layout.body_count, self._summaries, islands)
        launch.clear(self._any_shortened)
        launch(passes.shorten_moves, layout.body_count, islands, broad.moves, self._any_shortened)
        launch.when(self._any_shortened, self._sweep)
        launch.stage("search")
        broad.place_rigid_vertices()
        launch(
            passes.recall_moves,
            layout.body_count,
            layout.particles,
            broad.moves,
            self._cleared,
            layout.surfaces,
        )
        broad.choose_pairs()
        self.contacts.count(broad.neighbours)
        self._check_capacity(self.contacts)

    def _advance(self) -> None:
        launch, layout, islands = self._launch, self.layout, self._islands
        self.contacts.fill(self._broad.neighbours)
        self._with_least(layout.particles.impact_time, passes.judge_moves)
        self.contacts.linearise(self._clock)
        launch(
            passes.remember_moves, layout.body_count, layout.bodies, layout.particles, islands, self._cleared
        )
        given = layout.bodies, islands, layout.particles, layout.surfaces.drifts
        launch(passes.advance_particles, layout.particle_count, *given)
        for each in self._reduced:
            each.advance()

    def _with_least(self, fractions: Array, kernel: Any) -> None:
        """Launch a kernel that takes each island's least of its particles' `fractions`."""
        self._launch(
            passes.sort_by_island, self.layout.particle_count, fractions, self._islands, self._fractions
        )
        self.island_set.fold(MINIMUM, self._fractions)
        self._launch(kernel, self.layout.body_count, self._fractions, self._islands)

    def _check_capacity(self, buffer: Buffer) -> None:
        self._launch(control.check_capacity, 1, buffer.needed, buffer.capacity, self._clock, self._fits)

    def _count_archived(self) -> None:
        self.contacts.count_archived()
        self._check_capacity(self.contacts.archive)

    def _commit(self) -> None:
        self._launch.stage("commit")
        self.contacts.find_jacobians(of_all=1)
        self.contacts.sum_wrenches(self._clock, self.outcome)
        self.find_rebounds()
        self._launch.when(self._rejected[self.layout.worlds :], lambda: self.contacts.release(self._rejected))
        self.contacts.commit()
        self.island_set.commit()
        self._sleep.commit()
        self.keep_history()
        self._launch(control.add_counters, 1, self._counters, self.contacts.needed, self.totals)

    def find_rebounds(self) -> None:
        self._launch.when(self.contacts.workspace.any_restitution, self._find_rebounds)

    def keep_history(self) -> None:
        self.contacts.keep_spokes(self._clock)
        self._extrapolator.judge(self.outcome)
        for term in self.terms:
            term.commit(self.outcome)

    def _find_rebounds(self) -> None:
        for each in self._reduced:
            each.find_approaches(self.outcome)
        self.contacts.find_rebounds(self._clock)

    def grow(self) -> None:
        """After a halt: enlarge the buffer that overflowed. The step must then be captured anew."""
        for name, buffer in self.buffers.items():
            needed = int(buffer.needed.numpy()[0])
            if not 0 <= needed <= CONTACTS:
                self.resume()
                raise SimulationError(
                    f"This step needs more than {CONTACTS:,} {name}. Use a smaller gap, dt or scene.",
                    range(self.layout.worlds),
                )
            if needed > buffer.capacity:
                buffer.reserve(int(GROWTH * needed) + min(needed, AMPLE_CAPACITY))
        self.resume()

    def wake(self, worlds: Bools) -> None:
        self._forgotten.assign(worlds.astype(np.int32))
        self._sleep.wake(self._forgotten)

    def rewind_awake(self, every_world: Array) -> None:
        """Within a capture: go back to the start of a substep that has converged, with nothing asleep.

        `every_world` (worlds,) holds ones.
        """
        self._sleep.wake(every_world)
        self.island_set.rewind()
        self.contacts.rewind()

    def resume(self, forget: Bools | None = None) -> None:
        """Go back to the last whole step. The worlds that `forget` marks lose their contacts and friction."""
        if forget is None:  # so that it can be captured
            self._launch.clear(self._forgotten)
        else:
            self._forgotten.assign(forget.astype(np.int32))
        self._sleep.wake(self._forgotten)
        self.island_set.resume(self._forgotten)
        self.contacts.resume(self._forgotten)

    def forget(self, worlds: Bools) -> None:
        """Drop every warm start in the marked `worlds`, whose state was set from outside."""
        for term in self.terms:
            term.forget(worlds)
        self.resume(worlds)
