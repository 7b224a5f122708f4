"""Which geoms and bodies may touch, by MuJoCo's rules."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from mime_warp.arrays import Bools
from mime_warp.robots.mjcf.model import WORLD, Model

Pair = tuple[int, int]  # the lower index first


def ordered(first: int, second: int) -> Pair:
    return int(min(first, second)), int(max(first, second))


def colliding(model: Model) -> Bools:
    """(geoms,): whether each may touch any other."""

    def make() -> Bools:
        marks = (model.mj.geom_contype | model.mj.geom_conaffinity) != 0
        marks[[geom for pair in listed_pairs(model) for geom in pair]] = True
        return np.asarray(marks & model.has("contact", "constraint"))

    return model.kept("colliding", make)


def listed_pairs(model: Model) -> dict[Pair, int]:
    """The `<pair>` of each two geoms that have one. They touch whatever the filters say."""
    mj = model.mj
    return model.kept(
        "pairs", lambda: {ordered(mj.pair_geom1[k], mj.pair_geom2[k]): k for k in range(mj.npair)}
    )


def excluded_bodies(model: Model) -> set[Pair]:
    signatures = model.mj.exclude_signature.tolist()
    return model.kept(
        "excludes", lambda: {ordered(each >> 16 & 0xFFFF, each & 0xFFFF) for each in signatures}
    )


def is_filtered(model: Model, bodies: Pair) -> bool:
    """Whether they are welded together, parent and child, or excluded."""
    mj = model.mj
    first, second = (int(mj.body_weldid[each]) for each in bodies)
    are_kin = (
        first == mj.body_weldid[mj.body_parentid[second]] or second == mj.body_weldid[mj.body_parentid[first]]
    )
    are_kin = are_kin and WORLD not in (first, second) and model.has("filterparent")
    return bool(first == second or are_kin or bodies in excluded_bodies(model))


def apart_within(model: Model, tree: int) -> Iterator[Pair]:
    """The bodies of a tree of which no geoms touch."""
    mj = model.mj
    geoms = [geom for geom in model.within(tree, mj.geom_bodyid) if colliding(model)[geom]]
    listed = {ordered(*mj.geom_bodyid[list(pair)]) for pair in listed_pairs(model)}
    types, affinities = mj.body_contype.tolist(), mj.body_conaffinity.tolist()
    for a, b in combinations(sorted(set(mj.geom_bodyid[geoms].tolist())), 2):
        match = types[a] & affinities[b] or types[b] & affinities[a]
        if (a, b) not in listed and (not match or is_filtered(model, (a, b))):
            yield a, b
