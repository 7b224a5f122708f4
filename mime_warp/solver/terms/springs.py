"""Springs between particles: the threads of stitches, and pins that are soft or may let go."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import warp as wp
from numpy.typing import NDArray

from mime_warp.arrays import Ints
from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.memory import Array, Effect, make
from mime_warp.kernels.elastic import pins, springs, stitches
from mime_warp.kernels.elastic.vertices import VertexHistory
from mime_warp.solver.terms.term import SolverContext, Term


class SpringTerm(Term):
    """`table` has records of `Spring`, and `spans` is the array that `Springs` describes."""

    def __init__(self, context: SolverContext, table: NDArray[Any], spans: Array) -> None:
        super().__init__(context)
        memory, firsts = self.launch.memory, table["particles"][:, 0].copy()
        self._count, self._active = len(table), self.island_set.active_list_at(firsts)
        self.island_set.tie(table["particles"])
        self._springs = make(
            springs.Springs,
            items=memory.parameter(
                "springs",
                table,
                springs.Spring,
                worlds=lambda: self.layout.particle_worlds()[firsts],
                effects=dict.fromkeys(("weights", "length"), Effect.PLACES),
            ),
            spans=spans,
            is_acting=memory.scratch(len(table), int),
            first_element=self.assembly.add_elements(table["particles"], has_limits=False),
        )

    def active_lists(self) -> Iterable[ActiveList]:
        return [self._active]

    def linearise(self) -> None:
        given = self.particles, self.islands, self._springs, self.assembly.elements
        self.launch(springs.linearise_springs, self._active.extent, *given)

    def balance(self) -> None:
        self.linearise()

    def evaluate(self, step: Array) -> None:
        given = self.particles, self.islands, step, self._springs, self.assembly.elements
        self.launch(springs.evaluate_springs, self._active.extent, *given)


class Threads(SpringTerm):
    def begin_substep(self) -> None:
        self.launch(stitches.measure_threads, self._count, self.particles, self._springs)

    def begin_balance(self) -> None:
        self.begin_substep()


class PinSwitch(NamedTuple):
    enabled: Array  # the command of one pin
    springs: Ints  # (k, 2): each of its springs, and that one's row of the command


class PinSprings(SpringTerm):
    """`bodies` has records of `PinnedBody`. `name` tells its warm start from that of other groups."""

    def __init__(
        self,
        context: SolverContext,
        table: NDArray[Any],
        spans: Array,
        bodies: NDArray[Any],
        switches: Sequence[PinSwitch],
        name: str,
    ) -> None:
        super().__init__(context, table, spans)
        memory = self.launch.memory
        self._bodies = memory.constant(bodies, pins.PinnedBody)
        self._switches = [(each.enabled, memory.constant(each.springs, wp.vec2i)) for each in switches]
        self._histories = memory.warm_start(f"anchors of {name}", len(table), VertexHistory)
        self._released = memory.scratch(len(table), int)

    def prepare(self, wake: Callable[[Array], None]) -> None:
        for enabled, chosen in self._switches:
            self.launch(pins.switch_springs, len(chosen), enabled, chosen, self._springs)
        self.launch(pins.mark_bodies, len(self._bodies), self._bodies, self._springs, self.layout.bodies)
        given = self._springs, self._histories, self.particles, self._released
        self.launch(pins.place_anchors, self._count, *given)
        wake(self._released)

    def judge_step(self, summaries: Array) -> None:
        given = self.particles, self.islands, self._springs, self.assembly.system, summaries
        self.launch(pins.ground_islands, self._active.extent, self.layout.bodies, *given)

    def commit_with(self, solved: Any) -> None:
        """Along with the vertices, which are `solved`."""
        given = self.layout.bodies, self.particles, solved, self._springs, self._histories
        self.launch(pins.commit_springs, self._count, self.clock, *given)
