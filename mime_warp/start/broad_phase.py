"""The broad phase on the host: the bodies of one world, and the pairs of them whose boxes overlap."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.limits import CONTACTS, check_limit
from mime_warp.geometry.bvh import build_bvh, overlapping
from mime_warp.model.bodies import BodyModel
from mime_warp.model.rods import RodModel
from mime_warp.model.shapes import CollisionShape, MeshShape, Surface

PROBES = 16  # bodies that are sampled to estimate the number of pairs
MayTouch = Callable[[BodyModel, BodyModel], bool]


@dataclass(frozen=True, eq=False)
class Batch:
    """Copies of one body that have the same shape. A deformed copy is a batch of its own."""

    node: str
    model: BodyModel
    shape: CollisionShape  # the model's or one of its pieces, unless it is deformed
    poses: Floats  # (k, 7)
    copies: Ints  # (k,) their numbers within the node
    gap: float  # m

    def label(self, row: int) -> str:
        return f"'{self.node}'" + (f" (copy {self.copies[row]})" if len(self.model.poses) > 1 else "")

    @property
    def owner(self) -> str:
        """The node that a refusal names."""
        return self.model.owner(self.node)

    @property
    def surface(self) -> Surface:
        return self.shape.surface


def batches_of(
    name: str, model: BodyModel, gap: float, poses: Floats | None = None, copy: int | None = None
) -> list[Batch]:
    """One for each shape of a body that is not deformed: of all its copies at `poses`, or of one `copy`."""
    copies = np.arange(len(model.poses)) if copy is None else np.array([copy])
    poses = (model.poses if poses is None else poses)[copies]
    if isinstance(model, RodModel):
        return [Batch(name, model, shape, poses, copies, gap) for shape in model.even_parts(model.surface)]
    return [Batch(name, own, shape, poses, copies, gap) for shape, own in model.by_piece()]


@dataclass(frozen=True)
class Pairs:
    """Pairs of copies, one from each of two batches. If either's shape is unbounded, it is the second."""

    first: int
    second: int
    rows: Ints  # (k, 2) within each batch


def near_pairs(batches: Sequence[Batch], may_touch: MayTouch, margins: Sequence[float]) -> Iterator[Pairs]:
    """The pairs that may collide and whose boxes overlap. Each batch's boxes grow by its margin, in m."""
    for pairs in _near_boxes(batches, may_touch, margins):
        first, second, rows = batches[pairs.first], batches[pairs.second], pairs.rows
        if first.model.pieces and first.model.pieces is second.model.pieces:
            continue
        if first.model is second.model and isinstance(first.model, RodModel):
            rows = rows[first.copies[rows[:, 0]] != second.copies[rows[:, 1]]]
        if first.model.excluded or first.model.driven or second.model.driven:
            copies = zip(first.copies[rows[:, 0]].tolist(), second.copies[rows[:, 1]].tolist(), strict=True)
            rows = rows[[_can_collide(first, own, second, other) for own, other in copies]]
        if len(rows):
            yield Pairs(pairs.first, pairs.second, rows)


def _can_collide(first: Batch, own: int, second: Batch, other: int) -> bool:
    ends = (first.model, own), (second.model, other)
    yields = any(model.moves and copy not in model.driven for model, copy in ends)
    return yields and (second.node, other) not in first.model.excluded.get(own, ())


def _near_boxes(batches: Sequence[Batch], may_touch: MayTouch, margins: Sequence[float]) -> Iterator[Pairs]:
    bounded = [index for index, batch in enumerate(batches) if batch.shape.is_bounded]
    if not bounded:
        return
    owner = np.repeat(bounded, [len(batches[index].poses) for index in bounded])
    reach = np.add(margins, [batch.shape.radius for batch in batches])[owner, None]
    lows, highs = _boxes_of([batches[index] for index in bounded])
    lows, highs = lows - reach, highs + reach
    row = np.concatenate([np.arange(len(batches[index].poses)) for index in bounded])
    if len(lows) ** 2 > CONTACTS:  # copies in one place would all pair up, and fill the memory
        probes = np.linspace(0, len(lows) - 1, PROBES).astype(int)
        nearby = np.median([((lows <= highs[k]) & (highs >= lows[k])).all(axis=1).sum() - 1 for k in probes])
        check_limit("The pairs of bodies that start overlapping", 0.5 * nearby * len(lows), CONTACTS)
    one, other = overlapping(build_bvh(lows, highs), lows, highs)
    one, other = one[one < other], other[one < other]
    keys = owner[one] * len(batches) + owner[other]
    order = np.lexsort((other, one, keys))
    for group in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else ():
        first, second = int(owner[one[group[0]]]), int(owner[other[group[0]]])
        if may_touch(batches[first].model, batches[second].model):
            yield Pairs(first, second, np.stack([row[one[group]], row[other[group]]], axis=1))
    for second, unbounded in enumerate(batches):
        if not unbounded.shape.is_bounded:
            hits = np.argwhere(unbounded.shape.reaches(unbounded.poses, lows, highs))
            for group in np.split(hits, np.flatnonzero(np.diff(owner[hits[:, 0]])) + 1) if len(hits) else ():
                if may_touch(batches[first := int(owner[group[0, 0]])].model, unbounded.model):
                    yield Pairs(first, second, np.column_stack([row[group[:, 0]], group[:, 1]]))


def _boxes_of(batches: Sequence[Batch]) -> tuple[Floats, Floats]:
    """The corners of all their copies' boxes, in order. Those with one surface are placed together."""
    alike = defaultdict(list)
    for index, batch in enumerate(batches):
        alike[batch.shape.surface if isinstance(batch.shape, MeshShape) else batch.shape].append(index)
    starts = np.cumsum([0, *(len(batch.poses) for batch in batches)])
    lows, highs = np.empty((2, starts[-1], 3))
    for indices in alike.values():
        rows = np.concatenate([np.arange(starts[index], starts[index + 1]) for index in indices])
        poses = np.concatenate([batches[index].poses for index in indices])
        lows[rows], highs[rows] = batches[indices[0]].shape.boxes(poses)
    return lows, highs
