"""Geoms' friction and filters, as contact elements and their table."""

import math
from collections.abc import Collection
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from mime_warp.core.limits import check_limit
from mime_warp.graph.tables import DEFAULT
from mime_warp.importers.rig.contacts import MOST_ELEMENTS
from mime_warp.robots.mjcf.filters import Pair, colliding, excluded_bodies, is_filtered, listed_pairs, ordered
from mime_warp.robots.mjcf.library import mujoco
from mime_warp.robots.mjcf.model import Model

MIXES = max, lambda a, b: math.sqrt(a * b), min  # by `fricmix`
NONE = -1


class _Surface(NamedTuple):
    """All that decides how a geom meets others. The defaults are MuJoCo's."""

    friction: float = 1.0
    priority: int = 0
    is_slippery: bool = False  # its `condim` is 1
    type: int = 1
    affinity: int = 1
    geom: int = NONE  # if a rule names it
    body: int = NONE  # likewise


class Contacts:
    """`elements` has that of each geom which is not the default one. `drawn` geoms never touch."""

    def __init__(self, model: Model, drawn: Collection[Pair]) -> None:
        self._model, self._drawn, mj = model, drawn, model.mj
        # A tree keeps its own bodies apart, unless some of their geoms are to touch.
        self._apart = {pair for pair in excluded_bodies(model) if len({*mj.body_rootid[list(pair)]}) > 1}
        listed = {ordered(*mj.geom_bodyid[list(pair)]) for pair in listed_pairs(model)}
        self._apart |= {pair for pair in listed if is_filtered(model, pair)}
        geoms = {geom for pair in (*drawn, *listed_pairs(model)) for geom in pair}
        bodies = {body for pair in self._apart for body in pair}
        self._names, self.elements = {_Surface(): DEFAULT}, {}
        for geom in np.flatnonzero(colliding(model)).tolist():
            surface = _Surface(
                float(mj.geom_friction[geom, 0]),
                int(mj.geom_priority[geom]),
                bool(mj.geom_condim[geom] == 1),
                int(mj.geom_contype[geom]),
                int(mj.geom_conaffinity[geom]),
                geom if geom in geoms else NONE,
                int(mj.geom_bodyid[geom]) if mj.geom_bodyid[geom] in bodies else NONE,
            )
            if (name := self._names.setdefault(surface, f"like-{model.names('geom')[geom]}")) != DEFAULT:
                self.elements[geom] = name
        check_limit("The geoms that differ in friction or filters", len(self._names), MOST_ELEMENTS)

    def table(self) -> dict[str, Any]:
        default, pairs = self._settings(_Surface(), _Surface()), []
        for first, second in combinations_with_replacement(self._names, 2):
            if (settings := self._settings(first, second)) != default:
                pairs.append({"between": [self._names[first], self._names[second]], **settings})
        return {"default": default, "pairs": pairs}

    def _settings(self, first: _Surface, second: _Surface) -> dict[str, Any]:
        mj, geoms = self._model.mj, ordered(first.geom, second.geom)
        pair = listed_pairs(self._model).get(geoms)
        match = first.type & second.affinity or second.type & first.affinity
        if geoms in self._drawn or (
            pair is None and (not match or ordered(first.body, second.body) in self._apart)
        ):
            return {"enabled": False}
        if pair is not None:
            friction, is_slippery = mj.pair_friction[pair, 0], mj.pair_dim[pair] == 1
        else:
            if first.priority != second.priority:
                first = second = max(first, second, key=lambda each: each.priority)
            friction = MIXES[mj.opt.fricmix](first.friction, second.friction)
            is_slippery = first.is_slippery and second.is_slippery
        if mj.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_OVERRIDE):
            friction = mj.opt.o_friction[0]
        return {"friction": 0.0 if is_slippery else float(friction)}
