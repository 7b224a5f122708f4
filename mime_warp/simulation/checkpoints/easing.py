"""Eases apart a restored state in which round shapes touched by their facets, as they did in early releases.

As at a start, each near pair of features gives a linear constraint. But here a ball may be in a gripper, or
under a cloth, so joints and vertices move too.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mime_warp.arrays import Floats, Ints
from mime_warp.core.errors import SceneError
from mime_warp.model.bodies import ElasticModel
from mime_warp.runtime.plan import Plan
from mime_warp.runtime.stepper import Key
from mime_warp.simulation.checkpoints.freedoms import Freedoms
from mime_warp.simulation.state_checks import batches_in, state_refusals
from mime_warp.start.broad_phase import Batch, near_pairs
from mime_warp.start.depenetration import (
    TARGET_DISTANCE,
    TOO_CLOSE,
    deepest_overlap,
    least_moves,
    overlap_depth,
    separating_rows,
)
from mime_warp.start.intersections import TOUCHING
from mime_warp.start.proximities import Proximities
from mime_warp.start.proximity import proximities

PRESSED = 0.6  # in gaps: a round shape that is nearer than this would be thrown off by the barrier
ROUNDS = 20
NOTE = (
    "The checkpoint is from a release in which round shapes touched by their facets. Bodies were moved by up "
    "to {:.3g} m, to clear the exact shapes."
)
FIX = (
    "Its round shapes touched by their facets, and have no room to be exact. Resume it with its own release."
)


class Near(NamedTuple):
    first: Batch
    second: Batch
    rows: Ints  # (k, 2) of the two batches, for each feature
    close: Proximities

    @property
    def gap(self) -> float:
        return min(self.first.gap, self.second.gap)

    @property
    def is_rounder(self) -> bool:
        return bool(self.first.model.facets or self.second.model.facets)

    @property
    def targets(self) -> Floats:
        """In m: the clearance that each feature should have. What is far enough may only come no nearer."""
        clearances, target = self.close.clearances, TARGET_DISTANCE * self.gap
        is_pressed = clearances < (PRESSED if self.is_rounder else TOO_CLOSE) * self.gap
        return np.where(is_pressed, target, np.minimum(clearances, target))


def eased(plans: Sequence[Plan], state: Mapping[Key, Floats]) -> tuple[dict[Key, Floats], list[str]]:
    """The new `state`, which is (worlds, copies, ...), and notes. `plans` has the geometry of each world."""
    state, farthest = {key: np.array(values) for key, values in state.items()}, 0.0
    for world, plan in enumerate(plans):
        if not any(model.facets and model.collides for model in plan.models.values()):
            continue
        freedoms = Freedoms(plan, {key: values[world] for key, values in state.items()})
        if distance := _ease(plan, freedoms):
            if refusals := state_refusals(plan, freedoms.moving(), world):
                raise SceneError([replace(each, fix=FIX) for each in refusals])
            farthest = max(farthest, distance)
    return state, [NOTE.format(farthest)] if farthest else []


def _ease(plan: Plan, freedoms: Freedoms) -> float:
    """Returns about how far anything had to move, in m. The result may still intersect."""
    rounder = [each for each in _near(plan, freedoms, 0.0) if each.is_rounder]
    if not (lack := max(map(_lack, rounder), default=0.0)):
        return 0.0
    if any(each.close.clearances.min() < -deepest_overlap(each.first, each.second) for each in rounder):
        return lack  # facets do not explain it: a body was written into a static shape, which is now solid
    moves, gap = np.zeros(freedoms.count), min(each.gap for each in plan.scales.values())
    matrices, distances, targets = [], [], []
    for _ in range(ROUNDS):
        nearby = list(_near(plan, freedoms, lack))
        if not any(map(_lack, nearby)):
            break
        for near in nearby:
            sides = zip((near.first, near.second), near.rows.T, strict=True)
            own, other = (
                freedoms.along(batch, rows, near.close.points, near.close.normals) for batch, rows in sides
            )
            matrices.append(own - other)
            targets.append(near.targets)
            distances.append(near.targets - near.close.clearances + matrices[-1] @ moves)
        matrix = sparse.vstack(matrices, format="csr")
        new = least_moves(matrix, np.concatenate(distances), np.concatenate(targets), freedoms.metric, gap)
        freedoms.move(new - moves)
        moves, change = new, np.abs(new - moves).max()
        if change < 1e-3 * gap:
            break  # a tight fit: this is as far apart as they go
    return max(float(np.abs(moves).max()), lack)


def _lack(near: Near) -> float:
    return float((near.targets - near.close.clearances).max(initial=0.0))


def _near(plan: Plan, freedoms: Freedoms, margin: float) -> Iterator[Near]:
    """The features within a gap and a `margin` in m."""
    batches = list(batches_in(plan, freedoms.moving()))
    for pairs in near_pairs(batches, plan.conditions.may_touch, [each.gap + margin for each in batches]):
        first, second = batches[pairs.first], batches[pairs.second]
        close = _with_normals(first, second, pairs.rows, min(first.gap, second.gap) + 2.0 * margin)
        if not any(isinstance(each.model, ElasticModel) for each in (first, second)):
            close = close.only(separating_rows(first, second, close))
        if len(close.pairs):
            yield Near(first, second, pairs.rows[close.pairs], close)


def _with_normals(first: Batch, second: Batch, rows: Ints, reach: float) -> Proximities:
    """Of the shapes themselves; where they cross, of shrunken ones; and failing that, of the facets."""
    for depth in (0.0, overlap_depth(first, second)):
        close = proximities(first, second, rows, reach, depth)
        if not second.shape.is_bounded or (close.distances > TOUCHING * min(first.gap, second.gap)).all():
            return close
    sagitta = first.model.sagitta + second.model.sagitta
    first, second = (
        replace(each, shape=each.model.faceted().shape) if each.model.facets else each
        for each in (first, second)
    )
    close = proximities(first, second, rows, reach + sagitta)
    return close._replace(depths=close.depths + sagitta)
