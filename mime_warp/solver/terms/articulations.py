"""The joint coordinates of mechanisms, with their inertia, drives, limits and loop constraints."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mime_warp.arrays import Bools
from mime_warp.backend.addresses import addresses_of
from mime_warp.backend.memory import Array, Role, make
from mime_warp.kernels.adjoint import joint_solutions, joints
from mime_warp.kernels.base.algebra import f64
from mime_warp.kernels.chains import newton, passes
from mime_warp.kernels.chains.attached_particles import JointUnknowns, LinkMove, Pull
from mime_warp.kernels.chains.model import Row
from mime_warp.solver.contact.contact_set import ContactSet
from mime_warp.solver.terms.term import ReducedCoordinates, SolverContext, Unknowns

MECHANISM_COST = 32  # see `Launcher`
VECTORS = (
    "trial",
    "safe",
    "proximal_center",
    "solution",
    "residual",
    "preconditioned",
    "direction",
    "product",
)


class JointCoordinates(ReducedCoordinates):
    def __init__(self, context: SolverContext, chains: Any, contacts: ContactSet) -> None:
        super().__init__(context)

        def scratch_like(array: Array, dtype: Any) -> Array:
            return self.launch.by_world(Role.SCRATCH, array.shape[0], array.shape[1], dtype)

        worlds, rows = chains.rows.shape
        self._chains, self._contacts = chains, contacts
        self._unknowns = make(
            JointUnknowns,
            **{name: scratch_like(chains.predicted, f64) for name in VECTORS},
            local=scratch_like(chains.inertial, f64),
            committed=self.launch.by_world(Role.WARM_START, worlds, rows, Row, "constraint rows"),
        )
        self.launch.memory.leave_untraced(self._unknowns.committed)  # it is only a guess
        for name, struct in (("link_moves", LinkMove), ("pulls", Pull)):
            self.launch.add_thread_scratch(self._unknowns, name, worlds, chains.start_poses.shape[1], struct)

    def _run(self, kernel: Any, *arguments: Any) -> None:
        threads = self._chains.origins.size
        self.launch(kernel, threads, self._chains, self._unknowns, *arguments, cost=MECHANISM_COST)

    def begin_step(self, supported: Array) -> None:
        self._run(passes.begin, self.clock, supported, self.particles)

    def shorten_guess(self) -> None:
        self._run(passes.shorten_guess, self.islands, self.particles)

    def reduce_rows(self) -> None:
        self._run(newton.assemble, self.particles, self.islands, self.assembly.system)

    def reduce_product(self) -> None:
        self._run(newton.multiply, self.particles, self.islands, self.assembly.system)

    def update_solution(self) -> None:
        self._run(newton.update_solution, self.particles, self.islands, self.assembly.system)

    def judge_step(self, summaries: Array) -> None:
        self._run(newton.summarise_steps, self.islands, summaries)

    def evaluate_own(self, errors: Array) -> None:
        self._run(newton.evaluate_rows, self.islands, errors)

    def accept_step(self) -> None:
        self._run(newton.take_steps, self.islands, self.particles)

    def sweep(self, moves: Array) -> None:
        self._run(passes.sweep, self.clock, self.layout.bodies, moves, self.particles)

    def advance(self) -> None:
        self._run(passes.advance, self.islands, self.particles)

    def find_approaches(self, outcome: Any) -> None:
        self._run(passes.find_approaches, outcome, self.particles)

    def commit(self, outcome: Any) -> None:
        self._run(passes.commit, self.clock, outcome, self.particles)
        if self.launch.is_tracing:
            self._run(joints.settle_rows, self.islands)

    def forget(self, worlds: Bools) -> None:
        if (committed := self._unknowns.committed).size:
            rows = committed.numpy().copy()
            rows[worlds] = 0
            committed.assign(rows)

    def unknowns(self) -> Iterable[Unknowns]:
        chains, own = self._chains, self._unknowns
        worlds, by_world = len(chains.origins), self.launch.by_world
        rows = by_world(Role.GRADIENT, worlds, chains.rows.shape[1], Row)
        inertias = by_world(Role.GRADIENT, worlds, own.safe.shape[1], f64)
        self._solved = make(joint_solutions.JointSolution, rows=rows, inertias=inertias)
        vectors = [addresses_of(each)[..., 0] for each in (own.safe, own.residual, own.solution, inertias)]
        for each in chains.mechanisms.numpy()[0]:
            if each["body"]["first"] >= 0:
                first, stride = chains.attached.numpy()[0, each["attached"]["first"]]["particle"]
                addresses = [vector[:, slice(*each["freedoms"])] for vector in vectors]
                particles = first + stride * np.arange(worlds)[:, None]
                yield Unknowns(np.broadcast_to(particles, addresses[0].shape), *addresses)

    def reopen(self) -> None:
        self._run(joint_solutions.reopen, self._solved)

    def prepare(self, wake: Callable[[Array], None]) -> None:
        if self.launch.is_tracing:
            given = self._solved, self.islands, self._contacts.workspace, self._contacts.cache, self.particles
            self._run(joints.prepare, *given)

    def follow(self) -> None:
        self._run(joints.follow, self.islands, self.particles)

    def balance(self) -> None:
        """It has no force on particles."""

    def reduce_balance(self) -> None:
        self._run(joints.sum_forces, self.islands, self.particles, self.assembly.system)
