"""Goes back through steps on a stepper of its own, so that the user's is never touched.

It first *records* some rounds of substeps: it takes them as usual, and keeps two images of each. Then, from
the last, it loads each round, traces it with the solution given, and sweeps the trace.
"""

from functools import partial

import numpy as np
import warp as wp

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.addresses import addresses_of, all_addresses
from mime_warp.backend.albums import Album
from mime_warp.backend.graph import CapturedGraph
from mime_warp.backend.memory import Array, Role
from mime_warp.backend.trace import Mark, Numbers, TracingLauncher
from mime_warp.core.errors import not_differentiated
from mime_warp.kernels.adjoint import rounds
from mime_warp.kernels.step import control, pacing
from mime_warp.runtime.plan import Plan
from mime_warp.runtime.stepper import Stepper
from mime_warp.solver.adjoint import SolveAdjoint
from mime_warp.solver.closer_solve import CloserSolve
from mime_warp.solver.contact_adjoint import WRENCHES


class TooSmall(Exception):
    """A buffer has had to grow, or more has to be traced. All is laid out anew, and the adjoints are lost."""


class Backward:
    """`state`, `commands` and `parameters` have the adjoints."""

    def __init__(self, plan: Plan, device: str, worlds: int, threads: int | None) -> None:
        self.launch = launch = TracingLauncher(device)
        self.stepper = Stepper(plan, launch, worlds, threads)
        launch.rehearse(self.stepper.run)  # a system may first ask for an array in a stage
        launch.memory.separate_worlds()
        self._status = launch.memory.zeros(Role.GRADIENT, rounds.STATUS_SIZE, int)
        self._round, self._going, self._fits = (
            self._status[place : place + 1] for place in (rounds.ROUND, rounds.GOING, rounds.FITS)
        )
        self._every_world = launch.memory.upload(Role.GRADIENT, np.ones(worlds), int)
        self._verdicts = launch.memory.zeros(Role.GRADIENT, worlds, self.stepper.clock.verdicts.dtype)
        self._capacities: dict[str, int] | None = None
        self._traces_wrenches = False
        self.adjoint: SolveAdjoint | None = None

    def fit(self, capacities: dict[str, int]) -> None:
        """Give the solver's buffers at least these. They are kept small, since images hold them whole."""
        solver, own = self.stepper.solver, self._capacities
        if own is not None and all(own[name] >= each for name, each in capacities.items()):
            return
        self._capacities = {name: max(each, own[name] if own else 0) for name, each in capacities.items()}
        for name, each in self._capacities.items():
            assert solver
            solver.buffers[name].reserve(each, keep=False)
        self._lay_out()

    def _lay_out(self) -> None:
        launch, stepper, memory = self.launch, self.stepper, self.launch.memory
        self.adjoint = SolveAdjoint(launch, stepper.solver, self._traces_wrenches) if stepper.solver else None
        launch.rehearse(self._trace)
        launch.rehearse(self._trace_start)
        commands = [g.buffers[name].array for g in stepper.groups.values() for name in g.playbacks]
        lasting = [*memory.arrays(Role.STATE), *memory.warm_starts.values()]
        lasting = [each for each in lasting if not any(each is command for command in commands)]
        parameters = [each.array for each in memory.parameters]
        self.state = Numbers(launch, all_addresses(filter(memory.is_traced, lasting)))
        self.commands = Numbers(launch, all_addresses(commands))
        self.parameters = Numbers(launch, all_addresses(parameters), is_chosen=True)
        self._starts = Album(launch, lasting, self._round)
        scratch = filter(memory.is_traced, memory.arrays(Role.SCRATCH))
        self._solutions = Album(launch, [*scratch, *commands, *parameters], self._round)
        self._splits = Album(launch, [stepper.clock.is_split], self._round)
        self._command_adjoints = Album(launch, [self.commands.adjoints], self._round)
        self._albums = self._starts, self._solutions, self._splits, self._command_adjoints
        self._carried = [self.state, *([self.adjoint.contacts.histories] if self.adjoint else [])]
        self._begin()  # which loads its kernels, and may allocate
        self._beginning = launch.capture(self._begin)
        self._recording = CapturedGraph(launch, self._record, stepper.most_threads)
        self._rewinding = CapturedGraph(launch, self._rewind, stepper.most_threads)
        self._recording.capture()
        self._rewinding.capture()
        self._deriving = CapturedGraph(launch, self._rewind_start, 1)
        self._deriving.capture()

    @property
    def adjoints(self) -> list[Array]:
        """All that the rounds so far have left."""
        contacts = self.adjoint.contacts.later if self.adjoint else ()
        return [*(each.adjoints for each in (*self._carried, self.parameters)), *contacts]

    def clear(self) -> None:
        for each in (
            *self.adjoints,
            *((self.adjoint.failures, self.adjoint.iterations) if self.adjoint else ()),
        ):
            each.zero_()

    def places_of(self, numbers: Numbers, node: str, name: str) -> Ints:
        """(worlds, copies, ...): where a port or a command lies among those `numbers`."""
        buffer = self.stepper.buffer(node, name)
        addresses = addresses_of(buffer.array)[buffer.rows[node]].reshape(buffer.shapes[node])
        return numbers.places_of(addresses)

    # Forward

    def _record(self) -> None:
        timekeeper = self.stepper.timekeeper
        timekeeper.receive()
        self.launch.repeat(timekeeper.going, self._record_round)
        timekeeper.reply()

    def _record_round(self) -> None:
        stepper, solver = self.stepper, self.stepper.solver
        self._starts.save()
        stepper.predict()
        if solver:
            solver.converge()
        self._solutions.save()
        if solver:
            solver.conclude()
        stepper.commit()
        stepper.timekeeper.tick()
        self._splits.save()
        self.launch(rounds.go_on, 1, self._status)

    def begin_recording(self, slots: int) -> None:
        """Once the stepper has been given a state."""
        for each in self._albums:
            each.reserve(slots)
        wp.capture_launch(self._beginning)

    def _begin(self) -> None:
        self._status.zero_()
        self.stepper.clock.is_split.zero_()
        self.stepper.clock.verdicts.zero_()  # an image has those of a substep that has not ended
        self.stepper.forgive()
        if self.stepper.solver:
            self.stepper.solver.resume()

    def record(self, steps: int) -> None:
        mailbox = self.stepper.timekeeper.mailbox
        mailbox[:] = [steps, 0, 0, 1]
        self._recording.run()
        if mailbox[pacing.HALTED]:
            self._grow()

    def _grow(self) -> None:
        assert self.stepper.solver
        self.stepper.solver.grow()
        self._capacities = {name: each.capacity for name, each in self.stepper.solver.buffers.items()}
        self._lay_out()
        raise TooSmall

    @property
    def recorded(self) -> int:
        """Rounds. If they are more than `slots`, the last have no images."""
        return int(self._status.numpy()[rounds.ROUND])

    @property
    def slots(self) -> int:
        return self._starts.slots

    def first_rounds(self, count: int) -> Ints:
        """Of each step of the `count` rounds that were recorded, and then that count."""
        return np.append(0, 1 + np.flatnonzero(self._splits.read(count, np.int32)[:, 0] == 0))

    # Backward

    def go_back(self, end: int, first: int) -> bool:
        """Through the rounds from `end`, which is left out. Returns False if the trace was too short."""
        self._status.assign(np.array([end - 1, first, 1, 1], np.int32))
        self._rewinding.run()
        fits = bool(self._status.numpy()[rounds.FITS])
        if not fits and self.stepper.clock.halted.numpy()[0]:
            self._grow()
        if fits:
            self._check_refusal()
        return fits

    def _check_refusal(self) -> None:
        if (refusal := self.launch.refusal) and refusal[0] == WRENCHES:
            self._traces_wrenches = True
            self._lay_out()
            raise TooSmall
        if refusal:
            raise not_differentiated(*refusal)

    def command_adjoints(self, count: int) -> Floats:
        """(count, commands): of the rounds that it has been back through."""
        return self._command_adjoints.read(count, np.float64)

    def _rewind(self) -> None:
        self.launch.repeat(self._going, self._rewind_round)

    def _load(self) -> None:
        self._starts.load()
        self._solutions.load()

    def _rewind_round(self) -> None:
        launch = self.launch
        self._load()
        if self.adjoint:
            self.adjoint.find_sleepers()
            launch.when(self.adjoint.any_asleep, self._solve_awake)
            launch.when(self._fits, partial(self._solve_closer, self.adjoint.closer))
        launch.when(self._fits, self._trace_round)
        launch.when(self._fits, self._sweep)
        launch(rounds.go_back, 1, self._status)

    def _solve_awake(self) -> None:
        """Any change of a load would wake a sleeper. So its derivatives are those of a body that is awake."""
        self._solve_again()
        self._keep_solution()

    def _solve_closer(self, closer: CloserSolve) -> None:
        def solve() -> None:
            closer.tighten()
            self._solve_again()
            closer.judge(self._verdicts)
            self.launch.when(closer.is_kept, self._keep_solution)
            self.launch.when(self._fits, self._load)

        closer.find_rough()
        self.launch.when(closer.any_rough, solve)

    def _solve_again(self) -> None:
        launch, stepper, solver = self.launch, self.stepper, self.stepper.solver
        assert solver
        launch.copy(stepper.clock.verdicts, self._verdicts)
        solver.rewind_awake(self._every_world)
        stepper.predict()
        solver.converge()
        launch(control.unless_halted, 1, stepper.clock, self._fits)

    def _keep_solution(self) -> None:
        self.launch.copy(self._verdicts, self.stepper.clock.verdicts)
        self._solutions.save()
        self._starts.load()

    def _trace_round(self) -> None:
        launch = self.launch
        if self.adjoint:
            self.adjoint.polish(self._load)
            self.adjoint.reopen()
        for prepare in launch.preparations:
            prepare()
        launch.begin()
        if self.adjoint:
            self.adjoint.contacts.recall()
        for each in (self.state, self.commands, self.parameters):
            each.make_inputs()
        self._trace()
        self.state.note_outputs()
        launch.mark(Mark.END)
        launch.judge(self._fits)

    def _trace(self) -> None:
        launch, adjoint = self.launch, self.adjoint
        with launch.tracing():
            self.stepper.predict()
            if adjoint:
                adjoint.balance()
                adjoint.conclude()
            self.stepper.commit()

    def _sweep(self) -> None:
        launch, last = self.launch, Mark.END
        for each in self._carried:
            each.seed()
        self._load()
        if self.adjoint:
            launch.sweep(Mark.END, Mark.UNKNOWNS)
            self.adjoint.reopen()
            self.adjoint.solve()
            last = Mark.BALANCE
        launch.sweep_to_start(last)
        for each in (*self._carried, self.commands):
            each.collect()
        self.parameters.collect(adds=True)
        self._command_adjoints.save()

    # The start

    def keep_start(self) -> None:
        """In place of a first round, where none is to be recorded."""
        self._starts.save()
        self._solutions.save()

    def go_back_to_write(self) -> Floats:
        """Last of all: through what `sim.write` derives from the state, such as frames' poses and readings.

        Returns the adjoints of the state as it is written. They differ from those that it leaves, which are
        for settings, since a setting moves the target of a servo that was never commanded by itself.
        """
        reached, parameters = (each.adjoints.numpy().copy() for each in (self.state, self.parameters))
        self._derive(reached, parameters)
        written = self.state.adjoints.numpy().copy()
        if mechanisms := self.stepper.mechanisms:
            reached[self.state.places_of(mechanisms.mirrored_holds())] = 0.0
            self._derive(reached, parameters)
        return written

    def _derive(self, state: Floats, parameters: Floats) -> None:
        self.state.adjoints.assign(state)
        self.parameters.adjoints.assign(parameters)
        self._status.zero_()
        while not self._status.numpy()[rounds.FITS]:
            self.launch.reserve()
            self._deriving.run()
        self._check_refusal()

    def _rewind_start(self) -> None:
        launch = self.launch

        def sweep() -> None:
            self.state.seed()
            launch.sweep(Mark.END, Mark.START)
            self.state.collect()
            self.parameters.collect(adds=True)

        self._load()
        launch.begin()
        for each in (self.state, self.parameters):
            each.make_inputs()
        self._trace_start()
        self.state.note_outputs()
        launch.mark(Mark.END)
        launch.judge(self._fits)
        launch.when(self._fits, sweep)
        self._load()

    def _trace_start(self) -> None:
        with self.launch.tracing():
            self.stepper.derive_ports(self._every_world)
