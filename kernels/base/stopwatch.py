"""Times the stages of a step, and counts its launches, from within its captured graph."""

import warp as wp

from mime_warp.kernels.base.launching import LaunchRange, grid_stride

wp.set_module_options({"enable_backward": False})

# Places in the array `last`.
STAGE = wp.constant(0)
STARTED = wp.constant(1)  # ns

NOW = """
#ifdef __CUDA_ARCH__
    long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
#else
    return ((long long (*)())host_clock)();
#endif
"""


@wp.func_native(NOW)
def nanoseconds(host_clock: wp.uint64) -> wp.int64:
    """`host_clock` is the address of a function that tells the time on the CPU."""


@wp.kernel
def enter_stage(
    launch: LaunchRange,
    stage: int,
    host_clock: wp.uint64,
    last: wp.array[wp.uint64],
    spent: wp.array[wp.uint64],
) -> None:
    """Add the time since the last call to the stage that ends here. `last` remembers that call."""
    for _ in grid_stride(launch, wp.tid()):
        now = wp.uint64(nanoseconds(host_clock))
        spent[int(last[STAGE])] = spent[int(last[STAGE])] + now - last[STARTED]
        last[STAGE] = wp.uint64(stage)
        last[STARTED] = now


@wp.kernel
def add_launches(launch: LaunchRange, count: int, total: wp.array[wp.int64]) -> None:
    for _ in grid_stride(launch, wp.tid()):
        total[0] = total[0] + wp.int64(count)
