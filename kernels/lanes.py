"""How a launch shares its index range among threads.

Every kernel of the step takes `Lanes` first and loops over `share(lanes, wp.tid())`. The length of the
range can be read on the device, so a captured graph costs what a buffer holds, not what it could hold.
"""

import warp as wp


@wp.struct
class Lanes:
    limit: int  # how many indices there are, at most
    count: wp.array[int]  # (1,) how many there are now; empty if always `limit`
    items: wp.array[int]  # what they stand for, to a kernel that asks `listed`; empty if for themselves
    width: int  # threads launched
    stir: int  # if not 0, a number coprime to `width` that shuffles the threads: results must not change
    # On the CPU, each of some `workers` makes the launch, and each of its threads takes a run of indices.
    workers: int
    worker: int
    grain: int  # fewer indices than this all go to the first worker


@wp.func
def share(lanes: Lanes, thread: int):  # type: ignore[no-untyped-def]  # Warp has no name for a range
    """The indices that `thread` handles. On a GPU, neighbouring threads take neighbouring indices."""
    end = lanes.limit
    if lanes.count.shape[0] > 0:
        end = wp.min(end, lanes.count[0])
    first = thread
    stride = lanes.width
    if lanes.workers > 0:
        runs = wp.int64(lanes.width * lanes.workers)
        run = wp.int64(thread * lanes.workers + lanes.worker)
        first = 0
        stride = 1
        if lanes.workers > 1 and end >= lanes.grain:
            first = int(run * wp.int64(end) // runs)
            end = int((run + wp.int64(1)) * wp.int64(end) // runs)
        elif run > wp.int64(0):
            end = 0
    elif lanes.stir != 0:
        first = int(wp.int64(thread + 1) * wp.int64(lanes.stir) % wp.int64(lanes.width))
    return range(first, end, stride)


@wp.func
def listed(lanes: Lanes, index: int) -> int:
    if lanes.items.shape[0] > 0:
        return lanes.items[index]
    return index
