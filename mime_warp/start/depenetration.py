"""Depenetration: moves apart bodies that start in contact, or overlap by less than the gap.

Surfaces that touch have no contact normal, so the normals are measured between slightly shrunken copies.
Each gives a linear constraint on the translations of two bodies. The smallest translations that meet all
constraints are then solved for together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.core.errors import Refusal
from mime_warp.model.bodies import ShellModel
from mime_warp.model.rods import RodModel
from mime_warp.model.shapes import RoundShape
from mime_warp.start.broad_phase import Batch, Pairs
from mime_warp.start.intersections import TOUCHING, overlap_refusal
from mime_warp.start.proximities import Proximities
from mime_warp.start.proximity import proximities

# In gaps:
TOO_CLOSE = 0.25  # bodies nearer than this are moved apart,
TARGET_DISTANCE = 0.95  # to this distance, where the barrier barely pushes
SHRINK = 1.1  # how far a solid's surface is moved inward, to find its normals

ROUNDS = 12
MOST_HALVINGS = 10
MOST_SOLVES = 500
PENALTY = 1e9  # the weight of a violated constraint, relative to that of a shift


@dataclass
class SeparationConstraints:
    """Rows of: normal . (shift of the first body - shift of the second) >= distance."""

    bodies: list[Ints] = field(default_factory=list)  # (k, 2)
    normals: list[Floats] = field(default_factory=list)
    distances: list[Floats] = field(default_factory=list)  # m
    targets: list[Floats] = field(default_factory=list)  # m: the clearances that these would give
    gaps: list[Floats] = field(default_factory=list)  # m


def depenetrate(
    batches: Sequence[Batch],
    neighbours: Callable[[Sequence[Batch]], list[Pairs]],
    units: Sequence[Ints],
    movable: Bools,
    up: Floats,
) -> tuple[Floats, list[Refusal]]:
    """The shift (units, 3) in m that each unit needs, and refusals of bodies that overlap too deeply.

    A unit is a set of bodies that shifts as one, such as a mechanism. `units` gives that of each row of each
    batch. `neighbours` is the broad phase. The shifts come from a linearisation, and may leave intersections.
    """
    shifts = np.zeros((len(movable), 3))
    constraints = SeparationConstraints()
    now = list(batches)
    for attempt in range(ROUNDS):
        nearby = neighbours(now)
        if not any(is_too_close(now, pairs) for pairs in nearby):
            break
        refusals = []
        for pairs in nearby:
            refusals += _add_constraints(now, pairs, units, shifts, up, constraints)
        if refusals and attempt == 0:
            return shifts, refusals
        earlier, shifts = shifts, _least_shifts(constraints, movable)
        now = shifted(batches, units, shifts)
        if np.abs(shifts - earlier).max() < 1e-3 * min(batch.gap for batch in batches):
            break  # a tight fit: this is as far apart as they go
    return shifts, []


def shifted(batches: Sequence[Batch], units: Sequence[Ints], shifts: Floats) -> list[Batch]:
    moves = np.pad(shifts, ((0, 0), (0, 4)))
    return [replace(batch, poses=batch.poses + moves[own]) for batch, own in zip(batches, units, strict=True)]


def is_too_close(batches: Sequence[Batch], pairs: Pairs) -> bool:
    first, second = batches[pairs.first], batches[pairs.second]
    return len(proximities(first, second, pairs.rows, TOO_CLOSE * min(first.gap, second.gap)).pairs) > 0


def deepest_overlap(first: Batch, second: Batch) -> float:
    """In m: the most that is eased apart.

    Users often put a shell's or a rod's middle on its support, and a round shape by its facets.
    """
    halves = sum(
        each.shape.radius for each in (first, second) if isinstance(each.model, ShellModel | RodModel)
    )
    return min(first.gap, second.gap) + halves + first.model.sagitta + second.model.sagitta


def overlap_depth(first: Batch, second: Batch) -> float:
    """In m: how far to shrink the two, so that they have normals wherever they are eased apart."""
    return SHRINK * (min(first.gap, second.gap) + first.model.sagitta + second.model.sagitta)


def separating_rows(first: Batch, second: Batch, close: Proximities) -> Ints:
    """Only the nearest features on each side give a separating direction. The others' normals are oblique."""
    gap = min(first.gap, second.gap)
    if second.shape.is_bounded and any(isinstance(each.shape, RoundShape) for each in (first, second)):
        return _unshadowed(close, 1e-3 * gap)
    nearest = np.full(close.pairs.max(initial=-1) + 1, np.inf)
    np.minimum.at(nearest, close.pairs, close.distances)
    return np.flatnonzero(close.distances <= nearest[close.pairs] + 1e-4 * gap)


def _unshadowed(close: Proximities, slack: float) -> Ints:
    """Each pair's nearest row, then the nearest that is not behind the plane of that one, and so on.

    So a peg has rows all around its bore.
    """
    left, kept = np.lexsort((close.distances, close.pairs)), [np.empty(0, np.int64)]
    while len(left):
        _, firsts, group = np.unique(close.pairs[left], return_index=True, return_inverse=True)
        kept.append(left[firsts])
        nearest = kept[-1][group]
        heights = close.distances[left] * np.vecdot(close.normals[left], close.normals[nearest])
        left = left[(heights < close.distances[nearest] - slack) & (left != nearest)]
    return np.concatenate(kept)


def _add_constraints(
    batches: Sequence[Batch],
    pairs: Pairs,
    units: Sequence[Ints],
    shifts: Floats,
    up: Floats,
    constraints: SeparationConstraints,
) -> list[Refusal]:
    first, second = batches[pairs.first], batches[pairs.second]
    gap = min(first.gap, second.gap)
    close = proximities(first, second, pairs.rows, 2.0 * gap, depth := overlap_depth(first, second))
    are_thin = not any(each.surface.volume or isinstance(each.shape, RoundShape) for each in (first, second))
    if are_thin and (close.distances <= TOUCHING * gap).any():
        # Neither can be shrunken, so one that moves is taken to lie on top of one that does not.
        lift = TOO_CLOSE * gap * (first.model.moves - second.model.moves) * up
        lifted = replace(first, poses=first.poses + np.pad(lift, (0, 4)))
        close = proximities(lifted, second, pairs.rows, 2.0 * gap, depth)
        close = close._replace(depths=close.depths + close.normals @ lift)
    kept = separating_rows(first, second, close)
    distances = close.clearances[kept]
    has_no_normal = (close.distances[kept] <= TOUCHING * gap) & second.shape.is_bounded
    deep = (distances <= -deepest_overlap(first, second)) | has_no_normal
    if deep.any():
        problem = f"overlap by more than the gap of {gap:.3g} m"
        if has_no_normal.any() and are_thin:
            problem = "cross, or lie in one another with no side to part by"
        return [
            overlap_refusal(
                first, second, pairs.rows[close.pairs[kept[deep]]], close.points[kept[deep]], problem
            )
        ]
    order = np.argsort(distances, kind="stable")
    keys = np.column_stack([close.pairs[kept], np.round(1e3 * close.normals[kept])])[order]
    order = order[np.unique(keys, axis=0, return_index=True)[1]]
    kept, distances = kept[order], distances[order]
    rows = pairs.rows[close.pairs[kept]]
    bodies = np.stack([units[pairs.first][rows[:, 0]], units[pairs.second][rows[:, 1]]], axis=1)
    wanted = np.where(
        distances < 1.01 * TOO_CLOSE * gap,
        TARGET_DISTANCE * gap,
        np.minimum(distances, TARGET_DISTANCE * gap),
    )
    constraints.bodies.append(bodies)
    constraints.normals.append(close.normals[kept])
    constraints.distances.append(
        wanted - distances + np.vecdot(close.normals[kept], shifts[bodies[:, 0]] - shifts[bodies[:, 1]])
    )
    constraints.targets.append(wanted)
    constraints.gaps.append(np.full(len(kept), gap))
    return []


def _least_shifts(constraints: SeparationConstraints, movable: Bools) -> Floats:
    """(bodies, 3) m. Constraints that conflict, as in a tight fit, are met in the least-squares sense."""
    from scipy import sparse

    if not constraints.bodies:
        return np.zeros((len(movable), 3))
    count = 3 * len(movable)
    bodies, normals, distances, targets, gaps = (np.concatenate(rows) for rows in vars(constraints).values())
    values = normals[:, None] * (np.array([1.0, -1.0]) * movable[bodies])[..., None]
    columns = 3 * bodies[..., None] + np.arange(3)
    matrix = sparse.csr_array(
        (values.ravel(), (np.arange(len(bodies)).repeat(6), columns.ravel())), (len(bodies), count)
    )
    return least_moves(matrix, distances, targets, sparse.eye_array(count), gaps.min()).reshape(-1, 3)


def least_moves(matrix: Any, distances: Floats, targets: Floats, metric: Any, gap: float) -> Floats:
    """The x with the least x . `metric` x that has `matrix` x >= `distances`, to a small part of the `gap`.

    Both matrices are sparse. `targets` are the clearances that the `distances` would give. In a tight fit
    they conflict, and the side with more rows wins, so they are lowered until the room is shared fairly.
    """
    for _ in range(MOST_HALVINGS):
        moves = _minimiser(matrix, distances, metric, gap)
        unmet = distances - matrix @ moves
        reached = (targets - unmet)[tight := unmet > 1e-4 * gap]
        if not len(reached) or reached.max() <= 0.0 or reached.min() >= 0.5 * abs(reached.mean()):
            break
        distances, targets = distances - 0.5 * tight * targets, targets - 0.5 * tight * targets
    return moves


def _minimiser(matrix: Any, distances: Floats, metric: Any, gap: float) -> Floats:
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    shifts: Floats = np.zeros(matrix.shape[1])
    # Newton's method on a convex piecewise quadratic, which cycles without a line search.
    for _ in range(MOST_SOLVES):
        unmet = distances - matrix @ shifts
        rows = matrix[unmet > 0.0]
        system = sparse.csc_array(rows.T @ rows + metric / PENALTY)
        step = spsolve(system, matrix.T @ np.maximum(unmet, 0.0) - metric @ shifts / PENALTY)
        if np.abs(step).max() < 1e-4 * gap:
            break
        weighted = metric @ step
        shifts = shifts + _best_step_length(unmet, matrix @ step, shifts @ weighted, step @ weighted) * step
    return np.where(np.abs(shifts) < 1e-9 * gap, 0.0, shifts)


def _best_step_length(unmet: Floats, gains: Floats, outward: float, length: float) -> float:
    """The fraction of a step at which the cost is least, by bisection.

    The whole step adds `gains` to the distances. `outward` is its dot product with the shifts so far, and
    `length` that with itself.
    """
    low, high = 0.0, 1.0
    for _ in range(50):
        middle = 0.5 * (low + high)
        slope = (outward + middle * length) / PENALTY - gains @ np.maximum(unmet - middle * gains, 0.0)
        low, high = (middle, high) if slope < 0.0 else (low, middle)
    return high
