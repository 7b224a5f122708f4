"""Which colliders overlap at the start."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.settings import of_its_type
from mime_warp.geometry.poses import ORIGIN, pose_of, turn_from_z
from mime_warp.geometry.primitives import SolidPrimitive
from mime_warp.geometry.shapes import SHAPE_TYPES
from mime_warp.importers.usd.colliders import Collider, plane_of
from mime_warp.importers.usd.stage import Stage, orthogonal
from mime_warp.model.bodies import BodyModel, FixedModel, RigidModel
from mime_warp.model.roundness import shape_and_facets
from mime_warp.model.scales import default_gap
from mime_warp.model.shapes import MeshShape, PlaneShape, Surface
from mime_warp.start.broad_phase import Batch, near_pairs
from mime_warp.start.depenetration import TOO_CLOSE
from mime_warp.start.intersections import enclosed, overlap
from mime_warp.start.lifting import RobotPlacement

Pair = tuple[Collider, Collider]
MayTouch = Callable[[Collider, Collider], bool]


def overlapping(colliders: Sequence[Collider], may_touch: MayTouch) -> Iterator[Pair]:
    """The pairs that cross, or lie too near for the barrier. None of `colliders` is a plane."""
    if len({each.body for each in colliders}) < 2:
        return
    batches = [_batch(each) for each in colliders]
    for pairs in near_pairs(batches, lambda *_: True, [batch.gap for batch in batches]):
        first, second = batches[pairs.first], batches[pairs.second]
        found = colliders[pairs.first], colliders[pairs.second]
        if may_touch(*found) and overlap(first, second, pairs.rows, TOO_CLOSE * min(first.gap, second.gap)):
            yield found


class Surroundings:
    """The colliders of robots, which are `moving`, among the `fixed` ones."""

    def __init__(
        self,
        stage: Stage,
        moving: Sequence[Collider],
        fixed: Sequence[Collider],
        may_touch: MayTouch,
        up: Floats,
    ) -> None:
        self._fixed, self._may_touch, self._up = fixed, may_touch, up
        self._batches = {each: _moving_batch(each) for each in moving}
        gap = max(batch.gap for batch in self._batches.values())
        self._batches |= {each: _fixed_batch(stage, each, gap) for each in fixed}
        self._colliders = {batch.model: each for each, batch in self._batches.items()}
        # A static node is a surface with nothing inside, but a primitive floor was meant as a solid.
        self._solids = {each: _solid_batch(each, self._batches[each]) for each in fixed}
        self._buried: set[Collider] = set()
        listed, batches = list(self._batches), list(self._batches.values())
        self._touching: dict[Collider, list[Collider]] = {}
        for pairs in near_pairs(batches, lambda a, b: a.moves != b.moves, [batch.gap for batch in batches]):
            first, second = batches[pairs.first], batches[pairs.second]
            own, other = listed[pairs.first], listed[pairs.second]
            if not may_touch(own, other):
                continue
            if overlap(first, second, pairs.rows, TOO_CLOSE * first.gap):
                self._touching.setdefault(own, []).append(other)
            elif any(enclosed(first, self._solids[other], pairs.rows)):
                self._buried.add(own)

    def lift(self, robot: Sequence[Collider]) -> float:
        """How far a free robot must rise to leave its floor, in m."""
        is_in_fixed = any(each in self._touching or each in self._buried for each in robot)
        return self._placing(robot, self._fixed, solid=True).lift() if is_in_fixed else 0.0

    def drawn_into(self, robot: Sequence[Collider]) -> list[Pair]:
        """The pairs that keep an anchored robot from starting. What merely touches it is eased apart."""
        pairs = [(own, other) for own in robot for other in self._touching.get(own, ())]
        deep = [(own, other) for own, other in pairs if self._placing([own], [other]).is_stuck()]
        others = list(dict.fromkeys(other for _, other in pairs))
        is_wedged = len(deep) < len(pairs) and self._placing(robot, others, deep).is_stuck()
        return pairs if is_wedged else deep

    def _placing(
        self,
        robot: Sequence[Collider],
        fixed: Sequence[Collider],
        excluded: Collection[Pair] = (),
        solid: bool = False,
    ) -> RobotPlacement:
        def may_touch(first: BodyModel, second: BodyModel) -> bool:
            pair = self._colliders[first], self._colliders[second]
            return pair not in excluded and self._may_touch(*pair)

        others = [(self._solids if solid else self._batches)[each] for each in fixed]
        return RobotPlacement([self._batches[each] for each in robot], others, may_touch, self._up)


def _batch(collider: Collider) -> Batch:
    assert collider.form
    mesh, solid = collider.form.mesh(), collider.form.mass() if collider.body else None
    surface = Surface(mesh.vertices, mesh.triangles, solid.volume if solid else 0.0)
    poses = ORIGIN[None]
    model: BodyModel = FixedModel(shape=MeshShape(surface), poses=poses)  # it may have bodies inside
    if collider.body:  # the checks of the start use no mass
        table = collider.form.as_round()
        shape, facets = shape_and_facets(of_its_type(table, SHAPE_TYPES, "shape") if table else None, surface)
        model = RigidModel(shape=shape, poses=poses, inertia=np.zeros((3, 3)), facets=facets)
    return Batch("", model, model.shape, poses, np.zeros(1, np.int64), default_gap(model))


def _moving_batch(collider: Collider) -> Batch:
    """A moving collider, with the gap that its node will derive from its box in its own axes."""
    assert collider.form
    batch = _batch(collider)
    own = replace(batch.surface, vertices=batch.surface.vertices @ orthogonal(collider.form.linear))
    return replace(batch, gap=default_gap(replace(batch.model, shape=MeshShape(own))))


def _solid_batch(collider: Collider, batch: Batch) -> Batch:
    """The `batch` of a fixed collider, with its volume if it is a primitive."""
    form = collider.form
    if not (form and isinstance(form.source, SolidPrimitive) and (mass := form.mass())):
        return batch
    return replace(batch, shape=MeshShape(replace(batch.surface, volume=mass.volume)))


def _fixed_batch(stage: Stage, collider: Collider, gap: float) -> Batch:
    if collider.form:
        return replace(_batch(collider), gap=gap)
    position, normal = plane_of(stage, collider.prim)
    model = FixedModel(shape=PlaneShape(), poses=pose_of(position, turn_from_z(normal))[None])
    return Batch("", model, model.shape, model.poses, np.zeros(1, np.int64), gap)
