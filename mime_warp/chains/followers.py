"""Links that float by a joint of six freedoms, and so go wherever the one loop that ends on them says."""

from collections.abc import Iterator
from typing import NamedTuple

from mime_warp.chains.mechanism import GROUND, LoopConstraint, Mechanism, Series


class Follower(NamedTuple):
    """The last link of the `series` is at the end `side` of the `loop`, as a mocap body is of its weld."""

    series: Series
    loop: LoopConstraint
    side: int
    is_welded: bool


def followers(mechanism: Mechanism) -> Iterator[Follower]:
    held = [loop for each in mechanism.coordinates if each.locked for loop in each.terms]
    for series in mechanism.series:
        own = [loop for loop in held if series.last in loop.links]
        is_loose = series.coordinates[0].floats and mechanism.links[series.first].parent == GROUND
        is_bare = all(link.parent != series.last for link in mechanism.links)
        types = [loop.type for loop in own]
        if is_loose and is_bare and types in (["shift"] * 3, ["shift"] * 3 + ["turn"] * 3):
            yield Follower(series, own[0], own[0].links.index(series.last), "turn" in types)
