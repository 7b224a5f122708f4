"""Makes a start that is clear of contact, or refuses it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.chains.kinematics import shift
from mime_warp.chains.mechanism import Mechanism
from mime_warp.chains.surfaces import JoinedBodies
from mime_warp.core.errors import Refusal
from mime_warp.model.bodies import BodyModel, Copy
from mime_warp.model.scales import Conditions, Scales
from mime_warp.start.broad_phase import Batch, MayTouch, batches_of, near_pairs
from mime_warp.start.depenetration import TOO_CLOSE
from mime_warp.start.hollows import hollowed
from mime_warp.start.intersections import overlap
from mime_warp.start.lifting import RobotPlacement
from mime_warp.start.separation import Separation

MISFIT = "Its exact shape does not fit where it starts, so it collides as its facets. Give it more room."


def separate_bodies(
    joined: JoinedBodies, scales: Mapping[str, Scales], conditions: Conditions, notes: list[str]
) -> tuple[dict[str, BodyModel], list[Refusal]]:
    """The models, with those that touch moved apart. A mechanism moves as one, and is changed in place."""
    notes += _exclude_overlaps(joined, scales, conditions.may_touch)
    units, movable, mechanisms = _units(joined)
    if not (batches := _batches(joined.models, scales)):
        return joined.models, []

    def separated(models: dict[str, BodyModel]) -> tuple[dict[str, BodyModel], Floats, list[Refusal]]:
        batches = _batches(models, scales)
        rows = [units[batch.node] for batch in batches]
        separation = Separation(batches, conditions.may_touch, rows, movable, conditions.up)
        shifts, refusals = separation.solve(mechanisms)
        # Scenes that were made when round shapes touched by their facets may have no room for more.
        if refusals and (misfits := sorted(separation.misfits(shifts))):
            faceted = separated(models | {name: models[name].faceted() for name in misfits})
            if not faceted[2]:
                notes.extend(f"'{name}': {MISFIT}" for name in misfits)
                return faceted
        return models, shifts, refusals

    models, shifts, refusals = separated(joined.models | hollowed(batches, conditions.may_touch))
    if refusals and (lifts := dict(_lifts(joined, scales, conditions))):
        notes += _lift(joined, lifts, conditions.up)
        models, shifts, refusals = separated(
            joined.models | hollowed(_batches(joined.models, scales), conditions.may_touch)
        )
    for unit, mechanism in mechanisms.items():
        shift(mechanism, shifts[unit])
    eased, moved = {}, {}
    for name, model in models.items():
        if (lengths := np.linalg.norm(shifts[units[name]], axis=1)).any():
            eased[name] = replace(model, poses=model.poses + np.pad(shifts[units[name]], ((0, 0), (0, 4))))
            which = "it" if len(lengths) == 1 else f"{np.count_nonzero(lengths)} copies"
            moved[model.owner(name)] = (
                f"Moved {which} by up to {lengths.max():.3g} m, to start clear of contact."
            )
    notes += [f"'{name}': {note}" for name, note in moved.items()]
    return models | eased, refusals


def _lifts(
    joined: JoinedBodies, scales: Mapping[str, Scales], conditions: Conditions
) -> Iterator[tuple[Mechanism, float]]:
    """How far, in m, each mechanism that may be lifted must rise to stand on its floor."""
    batches = _batches(joined.models, scales)
    fixed = [batch for batch in batches if not batch.model.moves]
    for mechanism in joined.liftable:
        own = [batch for batch in batches if joined.units.get((batch.node, 0)) is mechanism]
        if own and (lift := RobotPlacement(own, fixed, conditions.may_touch, conditions.up).lift()):
            yield mechanism, lift


def _lift(joined: JoinedBodies, lifts: Mapping[Mechanism, float], up: Floats) -> Iterator[str]:
    for (name, copy), mechanism in joined.units.items():
        if mechanism in lifts:
            poses = joined.models[name].poses.copy()
            poses[copy, :3] += lifts[mechanism] * up
            joined.models[name] = replace(joined.models[name], poses=poses)
    for mechanism, lift in lifts.items():
        shift(mechanism, lift * up)
        yield f"'{next(iter(mechanism.frames)).node}': Lifted it by {lift:.3g} m, clear of its floor."


def _batches(models: Mapping[str, BodyModel], scales: Mapping[str, Scales]) -> list[Batch]:
    shaped = [name for name, model in models.items() if model.collides and name in scales]
    return [batch for name in shaped for batch in batches_of(name, models[name], scales[name].gap)]


def _units(joined: JoinedBodies) -> tuple[dict[str, Ints], Bools, dict[int, Mechanism]]:
    """The unit of each copy of each body, whether each unit may move, and the units that are mechanisms."""
    counts = [len(model.poses) for model in joined.models.values()]
    units = dict(zip(joined.models, np.split(np.arange(sum(counts)), np.cumsum(counts)), strict=False))
    numbers: dict[Mechanism, int] = {}
    for (name, copy), mechanism in joined.units.items():
        units[name][copy] = numbers.setdefault(mechanism, sum(counts) + len(numbers))
    movable = np.repeat(np.array([model.moves for model in joined.models.values()], bool), counts)
    movable = np.concatenate([movable, np.array([not each.is_anchored for each in numbers], bool)])
    return units, movable, {unit: mechanism for mechanism, unit in numbers.items()}


def _exclude_overlaps(
    joined: JoinedBodies, scales: Mapping[str, Scales], may_touch: MayTouch
) -> Iterator[str]:
    """Links, parts and their rods that overlap at the start were drawn so, and cannot move apart."""
    labels: dict[str, list[str]] = defaultdict(list)
    excluded: set[tuple[Copy, Copy]] = set()
    for stack in (*joined.stacks.values(), *joined.tethers):
        batches = [
            batch
            for name, copy in stack
            if name in scales and len(stack) > 1
            for batch in batches_of(name, joined.models[name], scales[name].gap, copy=copy)
        ]
        for pairs in near_pairs(batches, may_touch, [batch.gap for batch in batches]):
            first, second = batches[pairs.first], batches[pairs.second]
            pair = (first.node, int(first.copies[0])), (second.node, int(second.copies[0]))
            reach = TOO_CLOSE * min(first.gap, second.gap)
            if pair not in excluded and overlap(first, second, pairs.rows, reach):
                excluded.add(pair)
                labels[first.owner].append(f"{first.label(0)} with {second.label(0)}")
    joined.exclude(excluded)
    for node, each in labels.items():
        yield f"'{node}': These overlap at the start, and so never collide: {'; '.join(each)}."
