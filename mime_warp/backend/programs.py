"""A step as a tree of operations, and which of them a GPU runs as one launch.

A launch costs a GPU microseconds, and so does a branch, however little they do. Where consecutive kernels
each have work for about one block of threads, one block runs them all, with barriers between them.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from mime_warp.backend.memory import Array

# Threads of a fused kernel. The wide block is for loops, and leaves a thread half of its 255 registers.
BLOCK, WIDE_BLOCK = 256, 512
# What fusing saves, in rounds: a thread's time for one index of a cheap kernel. They are estimates, from
# 0.5 us for a round, 2.5 us for a launch and 5 us for a loop's condition.
LAUNCH_ROUNDS, CONDITION_ROUNDS = 5, 10
MOST_ARGUMENTS = 64  # of 56 bytes each, so that a kernel's parameters stay within CUDA's 4,096


class Call(NamedTuple):
    """Of a kernel that takes a `LaunchRange` first."""

    kernel: Any
    extent: Any  # `Used`
    arguments: Sequence[Any]
    cost: int = 1  # see `Launcher`

    def rounds(self, block: int) -> int:
        # A buffer grows to over twice what it has had to hold.
        indices = self.extent.limit // (1 if self.extent.size is None else 2)
        return -(-indices // block) * self.cost


class Operation(NamedTuple):
    run: Callable[[], None]
    calls: Sequence[Call] = ()  # that do the same within a block; none if nothing does
    launches: int = 1


class Branch(NamedTuple):
    condition: Array
    body: "Program"
    repeats: bool


class Fused(NamedTuple):
    parts: "Program"

    @property
    def block(self) -> int:
        is_narrow = all(call.rounds(BLOCK) <= LAUNCH_ROUNDS for call in calls_in(self.parts))
        return BLOCK if is_narrow else WIDE_BLOCK


Program = Sequence[Operation | Branch | Fused]


def fuse(program: Program) -> Program:
    result: list[Operation | Branch | Fused] = []
    waiting: list[Operation | Branch | Fused] = []

    def flush() -> None:
        is_single = len(waiting) == 1 and isinstance(waiting[0], Operation)
        result.extend(waiting if is_single or not waiting else [Fused(list(waiting))])
        waiting.clear()

    for each in program:
        if not _gains(each) or len(arguments_of([*waiting, each])) > MOST_ARGUMENTS:
            flush()
        if _gains(each) and len(arguments_of([each])) <= MOST_ARGUMENTS:
            waiting.append(each)
        else:
            result.append(each._replace(body=fuse(each.body)) if isinstance(each, Branch) else each)
    flush()
    return result


def _operations_in(program: Program) -> Iterator[Operation]:
    for each in program:
        if isinstance(each, Operation):
            yield each
        else:
            yield from _operations_in(each.body if isinstance(each, Branch) else each.parts)


def fused_in(program: Program) -> Iterator[Fused]:
    for each in program:
        if not isinstance(each, Operation):
            yield from fused_in(each.body) if isinstance(each, Branch) else [each]


def calls_in(program: Program) -> list[Call]:
    return [call for each in _operations_in(program) for call in each.calls]


def _gains(part: Operation | Branch | Fused) -> bool:
    """Whether one block would run it sooner than its launches would."""
    calls = calls_in([part])
    if not all(each.calls for each in _operations_in([part])):
        return False
    if isinstance(part, Branch) and part.repeats:
        return sum(call.rounds(WIDE_BLOCK) - LAUNCH_ROUNDS for call in calls) <= CONDITION_ROUNDS
    return all(call.rounds(BLOCK) <= LAUNCH_ROUNDS for call in calls)


def arguments_of(program: Program) -> dict[Any, Any]:
    """By `key_of`, in the order in which they are first used."""
    found = {}
    for each in program:
        if isinstance(each, Branch):
            found |= {id(each.condition): each.condition} | arguments_of(each.body)
        elif isinstance(each, Operation):
            found |= {key_of(c, k): given for c in each.calls for k, given in enumerate(c.arguments)}
    return found


def key_of(call: Call, place: int) -> Any:
    """Calls share an array or a struct. Numbers are told apart, or their values would shape the kernel."""
    given = call.arguments[place]
    return (id(call), place) if given is None or isinstance(given, int | float) else id(given)


def launches_in(program: Program) -> Iterator[int]:
    """Those of the `program` itself, and then of each branch's body, in the order in which they begin."""
    yield sum(each.launches if isinstance(each, Operation) else isinstance(each, Fused) for each in program)
    for each in program:
        if isinstance(each, Branch):
            yield from launches_in(each.body)
        elif isinstance(each, Fused):
            yield from [0 for _ in launches_in(each.parts)][1:]
