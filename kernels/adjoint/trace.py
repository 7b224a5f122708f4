"""Puts numbers on the trace, and sweeps it. `base/trace.h` has its layout.

A *stage* is a part of the trace in which no thread reads what another has made, so that threads can sweep it.
Numbers are given by their addresses, since they lie in arrays of all types.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ZERO, f64
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import trace_options

wp.set_module_options(trace_options())

Words = wp.array[wp.int64]
# The words of `trace::State`
ENTRIES, ADJOINTS, CURSORS, CAPACITY, HAS_THREADS, USED, SUSPECT, REFUSAL = map(wp.constant, range(8))
STATE_SIZE = 8
CHUNK_ENTRIES, ENTRY_BYTES = 64, 32
# The two sets of adjoints
TOTAL = wp.constant(0)
TRIAL = wp.constant(1)  # of the transposed solve's products

STATE = "auto* state = (trace::State*)words.data; "


@wp.struct
class Stages:
    ends: wp.array[int]  # the chunks that were in use when each began, and at the end of the last
    count: wp.array[int]  # (1,)
    marks: wp.array[int]  # `count`, at a few places that sweeps begin or end at
    sweeping: wp.array[int]  # (1,) the stage at hand, plus one
    going: wp.array[int]  # (1,)


@wp.func_native("return *(wp::int64*)address;")
def bits_at(address: wp.int64) -> wp.int64: ...


@wp.func_native("return trace::value_of(*(trace::Bits*)address);")
def number_at(address: wp.int64) -> f64: ...


@wp.func_native("*(double*)address = value;")
def put_number(address: wp.int64, value: f64) -> None: ...


@wp.func_native(
    STATE + "auto* bits = (trace::Bits*)address; "
    "return *bits = trace::input(state, trace::value_of(*bits), reason);"
)
def make_input(words: Words, address: wp.int64, reason: int) -> wp.int64: ...


@wp.func_native(
    STATE + "if (trace::is_traced(bits)) "
    "trace::add_to(trace::adjoint_of(state, set, trace::entry_of(bits)), value);"
)
def add_adjoint(words: Words, set: int, bits: wp.int64, value: f64) -> None: ...


@wp.func_native(
    STATE + "if (!trace::is_traced(bits)) return 0.0; "
    "double* adjoint = trace::adjoint_of(state, set, trace::entry_of(bits)); "
    "const double value = *adjoint; *adjoint = 0.0; return value;"
)
def take_adjoint(words: Words, set: int, bits: wp.int64) -> f64:
    """Of an input. It leaves zero."""


@wp.func_native(STATE + "trace::close(state, thread);")
def close_thread(words: Words, thread: int) -> None: ...


@wp.func_native(STATE + "trace::sweep(state, set, chunk);")
def sweep_chunk(words: Words, set: int, chunk: int) -> None: ...


@wp.kernel
def begin(launch: LaunchRange, words: Words, stages: Stages) -> None:
    for _ in grid_stride(launch, wp.tid()):
        words[USED] = wp.int64(0)
        stages.count[0] = 0


@wp.kernel
def end_stage(launch: LaunchRange, mark: int, words: Words, stages: Stages) -> None:
    """Over the threads that have traced. With no room for another stage, the trace counts as full."""
    for thread in grid_stride(launch, wp.tid()):
        close_thread(words, thread)
        if thread == 0:
            count = stages.count[0] + 1
            if count < stages.ends.shape[0]:
                stages.ends[count] = int(wp.min(words[USED], words[CAPACITY]))
            stages.count[0] = count
            if mark >= 0:
                stages.marks[mark] = count


@wp.kernel
def judge(launch: LaunchRange, words: Words, stages: Stages, fits: wp.array[int]) -> None:
    for _ in grid_stride(launch, wp.tid()):
        fits[0] = wp.where(words[USED] <= words[CAPACITY] and stages.count[0] < stages.ends.shape[0], 1, 0)


@wp.kernel
def suspect(launch: LaunchRange, reason: int, words: Words) -> None:
    for _ in grid_stride(launch, wp.tid()):
        words[SUSPECT] = wp.int64(reason)


@wp.kernel
def make_inputs(
    launch: LaunchRange, words: Words, addresses: Words, is_wanted: wp.array[int], inputs: Words
) -> None:
    """`is_wanted` is empty if all are."""
    for k in grid_stride(launch, wp.tid()):
        wanted = int(1)
        if is_wanted.shape[0] > 0:
            wanted = is_wanted[k]
        inputs[k] = wp.int64(0)
        if wanted == 1:
            inputs[k] = make_input(words, addresses[k], 0)


@wp.kernel
def withhold(launch: LaunchRange, words: Words, addresses: Words, reason: int) -> None:
    for k in grid_stride(launch, wp.tid()):
        make_input(words, addresses[k], reason)


@wp.kernel
def note_outputs(launch: LaunchRange, addresses: Words, outputs: Words) -> None:
    for k in grid_stride(launch, wp.tid()):
        outputs[k] = bits_at(addresses[k])


@wp.kernel
def seed(launch: LaunchRange, words: Words, outputs: Words, adjoints: wp.array[f64]) -> None:
    for k in grid_stride(launch, wp.tid()):
        if adjoints[k] != ZERO:
            add_adjoint(words, TOTAL, outputs[k], adjoints[k])


@wp.kernel
def collect(launch: LaunchRange, words: Words, inputs: Words, adds: int, adjoints: wp.array[f64]) -> None:
    for k in grid_stride(launch, wp.tid()):
        adjoints[k] = wp.where(adds == 1, adjoints[k], ZERO) + take_adjoint(words, TOTAL, inputs[k])


@wp.kernel
def go_to_stage(launch: LaunchRange, first: int, last: int, stages: Stages) -> None:
    """That before the mark `last`; or if that is -1, the next one back. It ends at the mark `first`."""
    for _ in grid_stride(launch, wp.tid()):
        stage = stages.sweeping[0] - 1
        if last >= 0:
            stage = stages.marks[last]
        stages.sweeping[0] = stage
        stages.going[0] = wp.where(stage > stages.marks[first], 1, 0)


@wp.kernel
def sweep(launch: LaunchRange, words: Words, set: int, stages: Stages) -> None:
    for thread in grid_stride(launch, wp.tid()):
        stage = stages.sweeping[0]
        for chunk in range(stages.ends[stage - 1] + thread, stages.ends[stage], launch.limit):
            sweep_chunk(words, set, chunk)
