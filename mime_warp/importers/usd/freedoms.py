"""What a joint leaves free, and within which limits."""

import math
from typing import NamedTuple

import numpy as np
from pxr import Usd, UsdPhysics

from mime_warp.importers.usd.stage import Stage

SHIFTS, TURNS = ("transX", "transY", "transZ"), ("rotX", "rotY", "rotZ")
DEGREE = math.pi / 180.0
NO_CONE = "A ball joint turns without limit; for limits, use revolute joints in series"


class Freedom(NamedTuple):
    type: str  # of its node, or "free" if it holds nothing
    name: str = ""  # of the instance of its DriveAPI and JointStateAPI
    axis: int = 0
    unit: float = 1.0  # rad or m, in one of the stage's units of its position
    low: float = -math.inf  # rad or m
    high: float = math.inf


def read_freedom(stage: Stage, prim: Usd.Prim) -> Freedom:
    if prim.IsA(UsdPhysics.FixedJoint):
        return Freedom("fixed")
    if prim.IsA(UsdPhysics.SphericalJoint):
        stage.get(prim, "physics:axis")  # it only places the cone
        if any(0.0 <= stage.numbers(prim, f"physics:coneAngle{k}Limit", -1.0) < 180.0 for k in (0, 1)):
            stage.note(NO_CONE, prim)
        return Freedom("ball")
    if prim.IsA(UsdPhysics.DistanceJoint):
        return _distance(stage, prim, "physics:minDistance", "physics:maxDistance")
    if prim.IsA(UsdPhysics.RevoluteJoint):
        freedom = Freedom("hinge", "angular", stage.axis(prim, "physics:axis"), DEGREE)
    elif prim.IsA(UsdPhysics.PrismaticJoint):
        freedom = Freedom("slider", "linear", stage.axis(prim, "physics:axis"), stage.metre)
    else:
        return _generic(stage, prim)
    low, high = _range(stage, prim, "physics:lowerLimit", "physics:upperLimit")
    if low > high:
        stage.note("Joints whose lower limit is above the upper are locked, as USD says", prim)
        return Freedom("fixed")
    return freedom._replace(low=freedom.unit * low, high=freedom.unit * high)


def _range(stage: Stage, prim: Usd.Prim, low: str, high: str) -> tuple[float, float]:
    return float(stage.numbers(prim, low, -math.inf)), float(stage.numbers(prim, high, math.inf))


def _distance(stage: Stage, prim: Usd.Prim, low_name: str, high_name: str) -> Freedom:
    """A negative limit is none."""
    low, high = _range(stage, prim, low_name, high_name)
    low, high = low if low > 0.0 else -math.inf, high if high >= 0.0 else math.inf
    if low > high:
        raise stage.refusal(prim, f"`{low_name}` is above `{high_name}`.", "Swap the two.")
    if high == 0.0:
        return Freedom("ball")
    if not np.isfinite([low, high]).any():
        stage.note("Joints that leave every axis free hold nothing", prim)
        return Freedom("free")
    return Freedom("distance", "distance", 0, stage.metre, stage.metre * low, stage.metre * high)


def _generic(stage: Stage, prim: Usd.Prim) -> Freedom:
    """An axis is locked if its low limit is above its high one, or both are zero."""
    free = {}
    for name in (*SHIFTS, *TURNS):
        low, high = -math.inf, math.inf
        if prim.HasAPI(UsdPhysics.LimitAPI, name):
            low, high = _range(stage, prim, f"limit:{name}:physics:low", f"limit:{name}:physics:high")
        if low <= high and (low or high):
            free[name] = low, high
    is_limited = np.isfinite(list(free.values())).any()
    if not free:
        return Freedom("fixed")
    if len(free) == 1:
        [(name, (low, high))] = free.items()
        type, unit = ("hinge", DEGREE) if name in TURNS else ("slider", stage.metre)
        return Freedom(type, name, "XYZ".index(name[-1]), unit, unit * low, unit * high)
    if tuple(free) == TURNS:
        if is_limited:
            stage.note(NO_CONE, prim)
        return Freedom("ball")
    if len(free) == 6 and not is_limited:
        return _distance(stage, prim, "limit:distance:physics:low", "limit:distance:physics:high")
    message = f"it lets {', '.join(free)} move, which is no hinge, slider, ball or distance joint."
    raise stage.refusal(prim, message, "Use a joint for each axis, with a light body between each two.")
