"""How a launch shares its index range among threads.

Every kernel of the step takes `Lanes` first and loops over `share(lanes, wp.tid())`. The length of the
range is read on the device, so a captured graph costs what a buffer holds, not what it could hold.
"""

import warp as wp


@wp.struct
class Lanes:
    count: wp.array[int]  # (1,) how many indices there are
    width: int  # threads launched
    reverse: int  # 1 gives the first thread the last share: results must not change


@wp.func
def share(lanes: Lanes, thread: int):  # type: ignore[no-untyped-def]  # Warp has no name for a range
    """The indices that `thread` handles. Neighbouring threads take neighbouring indices."""
    first = wp.where(lanes.reverse == 1, lanes.width - 1 - thread, thread)
    return range(first, lanes.count[0], lanes.width)
