"""A step as a tree of operations, and which of them a GPU runs as one launch.

A launch costs a GPU microseconds, and so does a branch, however little they do. Where consecutive kernels
each have work for about one block of threads, one block runs them all, with barriers between them.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from mime_warp.backend.memory import Array
from mime_warp.kernels.base.warp_internals import parameter_bytes

# Threads of a fused kernel. The wide block is for loops, and leaves a thread half of its 255 registers.
BLOCK, WIDE_BLOCK = 256, 512
# What fusing saves on a launch and on a loop's condition, in rounds: a thread's time for one index of a cheap
# kernel. On an H200, half these slow the pile by 12%, and 5 and 10 slow the cloth by 60%.
LAUNCH_ROUNDS, CONDITION_ROUNDS = 2, 4
MOST_PARAMETERS = 4096  # bytes: CUDA's limit for a kernel, before version 12.1
MOST_ARGUMENTS = 64  # of a fused kernel, which takes 56 bytes for each
MOST_THREADS = 1 << 20
# Of a kernel that has its own launch. Small blocks spread a small launch over the multiprocessors, and still
# fill each in a large one. A heavy thread has work like that of a whole mechanism.
LIGHT_BLOCK, HEAVY_BLOCK, HEAVY_COST = 64, 32, 32


class Call(NamedTuple):
    """Of a kernel that takes a `LaunchRange` first."""

    kernel: Any
    extent: Any  # `Used`
    arguments: Sequence[Any]
    cost: int = 1  # see `Launcher`

    @property
    def block(self) -> int:
        return HEAVY_BLOCK if self.cost >= HEAVY_COST else LIGHT_BLOCK

    @property
    def has_too_many_parameters(self) -> bool:
        return parameter_bytes(self.kernel) > MOST_PARAMETERS

    def rounds(self, block: int) -> int:
        # A buffer grows to over twice what it has had to hold.
        indices = self.extent.limit // (1 if self.extent.size is None else 2)
        return -(-indices // block) * self.cost


class Operation(NamedTuple):
    run: Callable[[], None]
    calls: Sequence[Call] = ()  # that do the same within a block; none if nothing does
    launches: int = 1
    is_heavy: bool = False  # it is not fused with others, since each such kernel would take long to compile


class Branch(NamedTuple):
    condition: Array
    body: Any  # a `Program`
    repeats: bool


class Fused(NamedTuple):
    """One launch of a kernel that is written for it. It has one block, unless it makes only one call."""

    parts: "Program"
    block: int
    threads: int


Outline = Sequence[Operation | Branch]
Program = Sequence[Operation | Branch | Fused]


def fuse(program: Outline) -> Program:
    result: list[Operation | Branch | Fused] = []
    waiting: list[Operation | Branch] = []

    def flush() -> None:
        if len(waiting) == 1 and isinstance(waiting[0], Operation):
            result.append(by_itself(waiting[0]))
        elif waiting:
            is_narrow = all(call.rounds(BLOCK) <= LAUNCH_ROUNDS for call in calls_in(waiting))
            result.append(Fused(list(waiting), *[BLOCK if is_narrow else WIDE_BLOCK] * 2))
        waiting.clear()

    for each in program:
        if not _gains(each) or len(arguments_of([*waiting, each])) > MOST_ARGUMENTS:
            flush()
        if _gains(each) and len(arguments_of([each])) <= MOST_ARGUMENTS:
            waiting.append(each)
        else:
            result.append(
                each._replace(body=fuse(each.body)) if isinstance(each, Branch) else by_itself(each)
            )
    flush()
    return result


def by_itself(operation: Operation) -> Operation | Fused:
    """A kernel with too many parameters is launched through one that reads them from memory."""
    for call in operation.calls:
        if call.has_too_many_parameters:
            return Fused([operation], call.block, min(call.extent.limit, MOST_THREADS))
    return operation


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


def _gains(part: Operation | Branch) -> bool:
    """Whether one block would run it sooner than its launches would."""
    calls = calls_in([part])
    if not all(each.calls and not each.is_heavy for each in _operations_in([part])):
        return False
    if isinstance(part, Branch) and part.repeats:
        return sum(call.rounds(WIDE_BLOCK) - LAUNCH_ROUNDS for call in calls) <= CONDITION_ROUNDS
    return all(call.rounds(BLOCK) <= LAUNCH_ROUNDS for call in calls)


def arguments_of(program: Program) -> dict[Any, Any]:
    """By `key_of`, in the order in which they are first used."""
    found: dict[Any, Any] = {}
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
