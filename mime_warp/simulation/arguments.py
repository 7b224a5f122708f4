"""Checks the values and the choice of worlds that are handed to a running simulation."""

import math
from typing import Any

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.errors import SceneError, refuse
from mime_warp.core.limits import COPIES, ELEMENTS, RAYS, STEPS, WORLDS, check_limit
from mime_warp.core.settings import SettingsError, numbers
from mime_warp.graph.ports import DISTANCES
from mime_warp.model.bodies import SoftModel
from mime_warp.runtime.plan import Plan


def chosen_worlds(worlds: Any, count: int) -> Ints:
    """Indices, from None for all, an index, several, or a mask."""
    if worlds is None:
        return np.arange(count)
    given = np.atleast_1d(np.asarray(worlds))
    if given.dtype == bool and given.shape == (count,):
        return np.flatnonzero(given)
    is_whole = given.ndim == 1 and (given.dtype.kind in "iu" or not given.size)
    if not is_whole or (given < -count).any() or (given >= count).any():
        fix = f"Give indices from 0 to {count - 1}, or a mask of {count}."
        raise refuse("setting.invalid", f"{worlds!r} does not choose among {count} worlds.", fix)
    return given.astype(np.int64) % count


def spread(value: Any, shape: tuple[int, ...], node: str, name: str, by_joint: bool = False) -> Floats:
    """Broadcast `value` to `shape`, which is (worlds, copies, *S). Its rank says which leading axes it has.

    A value `by_joint` may be one number for all joints; or, for a single joint, one for each world.
    """
    own = shape[2:]
    try:
        array = numbers(value, "an array of numbers")
    except SettingsError as error:
        raise SceneError([error.problems[0].refusal(f"{node}/{name}", node)]) from None
    if by_joint and (array.ndim == 0 or (array.ndim == 1 and own == (1,))):
        array = array[..., None]
    leading = array.ndim - len(own)
    if 0 <= leading <= 2:
        full: Floats = array.reshape(array.shape[:leading] + (1,) * (2 - leading) + array.shape[leading:])
        if all(size in (1, wanted) for size, wanted in zip(full.shape, shape, strict=True)):
            return np.broadcast_to(full, shape)
    message = f"{node}/{name}: a value shaped {array.shape} does not fit."
    raise refuse("setting.invalid", message, f"Shape it {own}, {shape[:1] + own} or {shape}.", node)


def split_port(path: Any) -> tuple[str, str]:
    """The node and the port or command of "node/port"."""
    node, _, name = path.rpartition("/") if isinstance(path, str) else ("", "", "")
    if not node:
        raise refuse("node.unknown", f"{path!r} names no node.", 'Write it as in "ball/body.pose".')
    return node, name


def points_in(points: Any, worlds: int) -> Floats:
    """(worlds, points, 3), from one point, several, or several for each world."""
    wanted = f"a point, (points, 3) numbers or ({worlds}, points, 3)"
    try:
        array = numbers(points, wanted, (3,), (-1, 3), (1, -1, 3), (worlds, -1, 3))
    except SettingsError as error:
        raise SceneError([error.problems[0].refusal("points")]) from None
    rows = np.atleast_2d(array)
    return np.broadcast_to(rows, (worlds, *rows.shape[-2:]))


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def check_threads(threads: Any) -> int | None:
    if threads is None:
        return None
    if not _is_whole(threads) or threads < 1:
        fix = "Give a whole number from 1, or leave it out for one on each core."
        raise refuse("setting.invalid", f"There cannot be {threads!r} threads.", fix)
    return int(threads)


def check_worlds(worlds: Any, plan: Plan, recorded: int) -> int:
    if not _is_whole(worlds) or worlds < 1:
        raise refuse(
            "setting.invalid", f"There cannot be {worlds!r} worlds.", "Give a whole number, 1 or more."
        )
    count, models = int(worlds), plan.models.values()
    check_limit("The worlds", count, WORLDS)
    check_limit("The bodies in all worlds", count * sum(len(model.poses) for model in models), COPIES)
    most = max((node.copies for node in plan.nodes.values()), default=0)
    check_limit("The copies of one node in all worlds", count * most, COPIES)
    elements = sum(len(m.poses) * m.collides * len(m.surface.triangles) for m in models if m.moves)
    elements += sum(len(m.poses) * len(m.tets) for m in models if isinstance(m, SoftModel))
    check_limit("The moving triangles and tets in all worlds", count * elements, ELEMENTS)
    rays = sum(node.copies * node.lengths.get(DISTANCES.name, 0) for node in plan.nodes.values())
    check_limit("The rays of the rangefinders in all worlds", count * rays, RAYS)
    if recorded >= count:
        message = f"record.world is {recorded}, but the last world is {count - 1}."
        raise refuse("setting.invalid", message, "Record another, or run more worlds.")
    return count


def step_count(steps: Any) -> int:
    if not _is_whole(steps) or steps < 0:
        raise refuse("setting.invalid", f"Cannot take {steps!r} steps.", "Give a whole number, 0 or more.")
    check_limit("The steps", steps, STEPS)
    return int(steps)


def steps_in(duration: Any, dt: float) -> int:
    """The steps in a duration, rounded up, but ignoring rounding error: 0.07 s is 7 steps of 0.01."""
    if not isinstance(duration, int | float | np.number) or not 0.0 <= duration < math.inf:
        raise refuse("setting.invalid", f"Cannot run for {duration!r} s.", "Give a finite time, 0 or more.")
    check_limit("The steps", float(duration) / dt, STEPS)
    return math.ceil(float(duration) / dt * (1.0 - 1e-12))
