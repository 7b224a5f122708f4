"""The narrow phase and its contacts: finding them, tying them to particles, and summing their forces."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mime_warp.arrays import Floats
from mime_warp.backend.launcher import Launcher, Used
from mime_warp.backend.memory import Array, Memory, Role, make, records
from mime_warp.backend.reductions import fold
from mime_warp.kernels.base.algebra import f64, quat, vec3, vec6
from mime_warp.kernels.base.reductions import Runs
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.collision import placement, search
from mime_warp.kernels.contact import (
    beginning,
    cache,
    comparing,
    jacobians,
    linearising,
    readings,
    restitution,
    squeezing,
    wrenches,
)
from mime_warp.kernels.types.contacts import (
    Candidate,
    ContactJacobian,
    ContactParameters,
    ContactReading,
    ContactReadings,
    ContactTrial,
    ContactWorkspace,
    IncidentContact,
    LinearisedContact,
    Outcome,
    RoundSide,
)
from mime_warp.kernels.types.particles import Particles
from mime_warp.kernels.types.summaries import CONTACT_SUMMARIES, ContactSummary
from mime_warp.solver.contact.archive import ContactArchive
from mime_warp.solver.contact.cache import ContactBuffer
from mime_warp.solver.islands import IslandSet
from mime_warp.solver.layout.layout import SolverLayout

AMPLE_CAPACITY = 10_000  # contacts whose memory is worth less than the time to capture the step anew
LEAST_TIER, LEAST_CPU_TIER = 256, 32  # a branch costs a GPU more than a small sort does
SEARCH_COST = 4  # see `Launcher`


class ContactSet:
    first_capacity = 8  # for each body, and a quarter of that for each query, beside `least_capacity`
    least_capacity = 512

    def __init__(self, launch: Launcher, layout: SolverLayout, island_set: IslandSet) -> None:
        self._launch, self._layout, self._island_set = launch, layout, island_set
        self._islands = island_set.islands
        memory, queries, bodies = launch.memory, layout.query_count, layout.body_count
        self._queries = layout.queries
        self._scratch = launch.scan_scratch(queries + 1)
        # Those in use, those before the search at hand, and those of the last whole step.
        self._live = ContactBuffer(launch, layout, has_reactions=True)
        self._before, self._committed = (
            ContactBuffer(launch, layout),
            ContactBuffer(launch, layout, "contact"),
        )
        self.cache, self.needed, self.committed = self._live.cache, self._live.count, self._committed.cache
        likely = self.first_capacity * (4 * bodies + queries) // 4
        capacity = self.least_capacity + min(likely, 2 * AMPLE_CAPACITY)
        self.archive = ContactArchive(launch, layout, self._islands, max(1, min(capacity, AMPLE_CAPACITY)))
        self._sorted = memory.scratch(1, int)
        self.workspace: Any = make(
            ContactWorkspace,
            slots=4 if layout.has_deformable else 2,
            starts=memory.scratch(layout.particle_count + 1, int),
            ends=memory.scratch(layout.particle_count, int),
            any_restitution=memory.scratch(1, int),
        )
        self._runs = make(Runs, spans=memory.scratch(bodies, Span))
        self.outcome: Any = make(
            Outcome,
            wrench=memory.warm_start("contact wrench", bodies, vec6),
            **{name: memory.warm_start(name, bodies, int) for name in ("supported", "gripped", "grounded")},
            **{name: memory.scratch(bodies, int) for name in ("foreign", "rebounded", "fresh")},
            closest=memory.upload(Role.STATE, np.full(bodies, np.inf), f64),
        )
        memory.leave_untraced(self.outcome.closest)
        self._readings: Any = None
        self.reserve(capacity, keep=False)

    @property
    def used(self) -> Used:
        return Used(self.capacity, self.needed)

    def reserve(self, capacity: int, keep: bool = True) -> None:
        memory, workspace = self._launch.memory, self.workspace
        capacity = max(1, capacity)
        self._committed.resize(capacity, keep)
        self._live.resize(capacity)
        self._before.resize(capacity)
        self.capacity = capacity
        # A sort's length is fixed at capture, so there are several, and each pass takes the least that fits.
        smaller = (capacity // 3**power for power in range(1, 6))
        least = LEAST_TIER if self._launch.is_for_gpu else LEAST_CPU_TIER
        self._tiers = [capacity, *(each for each in smaller if each >= least)]
        self._tier_sizes = memory.constant([*self._tiers, 0], int)
        self._chosen_tier = memory.scratch(len(self._tiers), int)
        self._candidates = memory.scratch(capacity, Candidate)
        by_contact = {
            "jacobians": ContactJacobian, "parameters": ContactParameters, "linearised": LinearisedContact,
            "trials": ContactTrial, "products": vec3, "islands": int, "acting": int,
        }  # fmt: skip
        for name, dtype in by_contact.items():
            setattr(workspace, name, memory.scratch(capacity, dtype))
        workspace.round_sides = memory.scratch(2 * capacity * self._layout.has_round, RoundSide)
        self.active = self._island_set.active_list(workspace.islands, self.needed)
        members = capacity * workspace.slots
        workspace.entries = memory.scratch(members, IncidentContact)
        workspace.members, self._keys = memory.scratch(2 * members, int), memory.scratch(2 * members, int)
        self._runs.of, self._summaries = memory.scratch(members, int), memory.scratch(members, ContactSummary)

    def count(self, neighbours: Any) -> None:
        """Search, and leave the number of contacts in `needed`."""
        self._live.copy_to(self._before)
        self._search(0, neighbours, self._queries.stash)
        self._launch.scan(self._queries.counts, self.cache.starts, self._scratch)

    def fill(self, neighbours: Any) -> None:
        """List what the search found, and give each particle the time of its first impact."""
        launch, layout = self._launch, self._layout
        self._search(1, neighbours, self._candidates)
        launch.stage("contacts")
        given = layout.surfaces, self._queries, self._islands.sleep, self._candidates
        launch(
            cache.adopt_candidates,
            self.used,
            *given,
            self._before.cache,
            self.archive.archived.cache,
            self.cache,
        )
        self.archive.note_wakers()
        self._list_members()
        launch(
            jacobians.find_impact_times,
            layout.particle_count,
            self._candidates,
            self.workspace,
            layout.particles,
        )

    def _search(self, filling: int, neighbours: Any, candidates: Array) -> None:
        given = (
            self._layout.surfaces,
            neighbours,
            self._islands,
            self._before.cache,
            self.archive.archived.cache,
        )
        outputs = self._queries, self.cache.starts, candidates
        self._launch(
            search.search, self._layout.query_count, filling, *given, *outputs, cost=SEARCH_COST, uneven=True
        )

    def _list_members(self) -> None:
        """Sort the contacts by particle."""
        launch, layout, workspace = self._launch, self._layout, self.workspace
        tiers, chosen = self._tiers, self._chosen_tier
        launch(jacobians.choose_tier, len(tiers), self.needed, self._tier_sizes, chosen, self._sorted)
        launch(
            jacobians.key_members,
            Used(self.capacity, self._sorted),
            layout.surfaces,
            self.cache,
            workspace,
            self._keys,
        )
        for tier, size in enumerate(tiers):
            sort = partial(
                launch.sort, self._keys, workspace.members, size * workspace.slots, layout.particle_count
            )
            launch.when(chosen[tier : tier + 1], sort)
        launch(jacobians.find_member_starts, layout.particle_count + 1, self._keys, self._sorted, workspace)

    def mark_squeezed(self) -> None:
        if self._layout.has_deformable:
            self._launch(squeezing.mark_squeezed, self.used, self._layout.surfaces, self.cache)

    def linearise(self, clock: Any) -> None:
        """Fix each contact's normal and weights, for the Newton solve that follows."""
        layout = self._layout
        given = (
            layout.surfaces,
            layout.tables,
            layout.particles,
            self._islands,
            self._candidates,
            self.workspace,
        )
        self._launch(linearising.linearise_distances, self.used, clock, *given, self.cache)
        compared = layout.surfaces, self._islands, self._candidates, self.workspace, self.cache
        self._launch(comparing.compare_contacts, layout.body_count, *compared, cost=4, uneven=True)
        self.find_jacobians()

    def begin_step(self, clock: Any) -> None:
        if self._layout.has_deformable:
            self._launch.clear(self._layout.surfaces.squeezed)
        self.find_jacobians()
        given = clock, self._layout.surfaces, self._layout.particles, self.workspace, self.cache
        self._launch(beginning.begin_contacts, self.used, *given)
        self._launch(beginning.limit_known_impacts, self.used, *given)
        self._launch.when(self.workspace.any_restitution, self._find_margins)

    def _find_margins(self) -> None:
        given = self._layout.particles, self.workspace, self.cache, self._layout.surfaces
        self._launch(restitution.find_margins, self._layout.body_count, *given)

    def find_jacobians(self, of_all: int = 0) -> None:
        given = of_all, self._layout.surfaces, self._layout.particles, self._islands, self.cache
        self._launch(jacobians.find_jacobians, self.used, *given, self.workspace)

    def sum_wrenches(self, clock: Any, outcome: Any) -> None:
        """Fill an `Outcome`, once a substep is solved and all Jacobians are found."""
        launch, layout, runs, summaries = self._launch, self._layout, self._runs, self._summaries
        members = Used(len(summaries), self.workspace.starts[layout.particle_count :])
        launch(wrenches.span_members, layout.body_count, layout.bodies, self.workspace, runs)
        launch(
            wrenches.summarise_members,
            members,
            layout.bodies,
            layout.particles,
            self.cache,
            self.workspace,
            runs,
            summaries,
        )
        fold(launch, CONTACT_SUMMARIES, members, runs, summaries)
        self.archive.sum_wrenches()
        given = clock, layout.bodies, self._islands.sleep, self.archive.wrenches, runs, summaries
        launch(wrenches.total_wrenches, layout.body_count, *given, outcome)

    def find_rebounds(self, clock: Any) -> None:
        given = clock, self._layout.bodies, self._layout.particles, self.workspace, self.cache
        self._launch(restitution.find_rebounds, self.used, *given)

    def release(self, worlds: Array) -> None:
        self._launch(cache.release_contacts, self.used, self._layout.bodies, worlds, self.cache)

    def keep_spokes(self, clock: Any) -> None:
        if (layout := self._layout).has_round:
            self._launch(placement.keep_spokes, layout.body_count, clock, layout.particles, layout.surfaces)

    def commit(self) -> None:
        self._launch.when(self.archive.any_archiving, self._archive)
        self._live.copy_to(self._committed)

    def count_archived(self) -> None:
        self.archive.count(self._live)

    def _archive(self) -> None:
        self.archive.take_from(self._live, self._before)
        self._list_members()

    def readings(self) -> Any:
        """The `ContactReadings` that each step fills for sensors. Ask before the step is captured."""
        if self._readings is None:
            self._readings = make(ContactReadings, count=self._launch.memory.scratch(1, int))
            self._fit_readings()
        return self._readings

    def _fit_readings(self) -> None:
        size, items = self.capacity + self.archive.capacity, self._readings.items
        if items is None or len(items) != size:
            self._readings.items = self._launch.memory.scratch(size, ContactReading)

    def read(self, clock: Any) -> None:
        """Fill the readings, if any sensor has asked for them."""
        if self._readings is not None:
            self._read(clock, self._layout.particles, self._readings)

    def read_at(self, clock: Any, poses: Floats) -> NDArray[Any]:
        """Between steps: records of `ContactReading`, for the particles at these `poses` (n, 7)."""
        memory = Memory(self._launch.device)  # its own, since the step has no use for these
        particles = make(
            Particles,
            substeps=self._layout.particles.substeps,
            position=memory.constant(poses[:, :3], vec3),
            orientation=memory.constant(poses[:, [4, 5, 6, 3]], quat),
            safe=memory.scratch(len(poses), vec6),
        )
        count = int(self.needed.numpy()[0] + self.archive.archived.count.numpy()[0])
        own = make(ContactReadings, count=memory.scratch(1, int), items=memory.scratch(count, ContactReading))
        self._read(clock, particles, own)
        return np.array(own.items.numpy()) if count else records(ContactReading, 0)

    def _read(self, clock: Any, particles: Any, own: Any) -> None:
        archived = self.archive.archived
        self._launch(readings.count_readings, 1, self.needed, archived.count, own)
        given = clock, self._layout.surfaces, particles, self._islands.sleep, self.cache, archived.cache
        self._launch(readings.read_contacts, Used(len(own.items), own.count), *given, own)

    def resume(self, forgotten: Array) -> None:
        """Go back to the contacts of the last whole step, but for the worlds that `forgotten` marks."""
        launch, layout = self._launch, self._layout
        launch(cache.forget_contacts, self._committed.used, layout.bodies, forgotten, self._committed.cache)
        launch(wrenches.forget_outcome, layout.body_count, layout.bodies, forgotten, self.outcome)
        if layout.has_round:
            launch(placement.forget_spokes, layout.body_count, forgotten, layout.surfaces)
        self.archive.resume()
        self.rewind()
        if self._readings is not None:
            self._fit_readings()

    def rewind(self) -> None:
        self._committed.copy_to(self._live)
        self._list_members()
