"""How a launch shares its index range among threads.

Every kernel of the step takes `Lanes` first and loops over `share(lanes, wp.tid())`. The length of the
range can be read on the device, so a captured graph costs what a buffer holds, not what it could hold.
"""

import warp as wp


@wp.struct
class Lanes:
    limit: int  # how many indices there are, at most
    count: wp.array[int]  # (1,) how many there are now; empty if always `limit`
    width: int  # threads launched
    reverse: int  # 1 gives the first thread the last share: results must not change


@wp.func
def share(lanes: Lanes, thread: int):  # type: ignore[no-untyped-def]  # Warp has no name for a range
    """The indices that `thread` handles. Neighbouring threads take neighbouring indices."""
    end = lanes.limit
    if lanes.count.shape[0] > 0:
        end = wp.min(end, lanes.count[0])
    return range(wp.where(lanes.reverse == 1, lanes.width - 1 - thread, thread), end, lanes.width)
