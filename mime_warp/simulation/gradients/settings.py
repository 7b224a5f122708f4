"""How a setting moves the device's parameters and the start state: by central differences of its plan."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.errors import SceneError, not_differentiated
from mime_warp.core.settings import Settings
from mime_warp.runtime.stepper import Key
from mime_warp.scene.description import SceneDescription
from mime_warp.scene.overrides import PAIRS, SCALES, Assignment, Keys, edited, shown
from mime_warp.simulation.parameters.snapshots import Place
from mime_warp.simulation.parameters.variants import Variant, Variants

RELATIVE_STEP = 1e-5


class Tangent(NamedTuple):
    """By one number of a setting, in some worlds."""

    worlds: Ints
    entry: tuple[int, ...]
    columns: dict[Place, Floats]  # as in a `Snapshot`
    starts: dict[Key, Floats]  # (1, copies, ...)


def tangents(
    scene: SceneDescription, variants: Variants, assignments: Sequence[Sequence[Assignment]], keys: Keys
) -> tuple[tuple[int, ...], list[Tangent]]:
    """The shape of the setting, and its tangents. `assignments` has those of each world."""
    alike = defaultdict(list)
    for world, own in enumerate(assignments):
        alike[repr(own)].append(world)
    found: list[Tangent] = []
    for worlds in alike.values():
        value = _value_of(edited(scene, assignments[worlds[0]]), keys)
        found += _differences(variants, assignments[worlds[0]], keys, value, np.array(worlds))
    return value.shape, found


def _value_of(scene: SceneDescription, keys: Keys) -> Floats:
    value: Any = scene.nodes
    rest = keys[1:]
    if keys in SCALES:
        value, rest = scene.settings, (SCALES[keys],)
    elif keys[0] == "contact":
        pair = scene.contacts.pairs.get((keys[2], keys[3])) if keys[:2] == PAIRS and len(keys) == 5 else None
        value, rest = pair or scene.contacts.default, keys[-1:]
    for key in rest:
        value = dict(value).get(key) if isinstance(value, Settings | Mapping) else None
    if (numbers := np.array(value)).dtype.kind not in "if" or not numbers.size:
        raise not_differentiated(
            f"{shown(keys)}, which has no number as its value", "Give it one in the scene."
        )
    return numbers.astype(float)


def _differences(
    variants: Variants, assignments: Sequence[Assignment], keys: Keys, value: Floats, worlds: Ints
) -> Iterator[Tangent]:
    step = RELATIVE_STEP * (np.abs(value).max() or 1.0)

    def moved(entry: tuple[int, ...], change: float) -> tuple[float, Variant]:
        new = value.copy()
        new[entry] += change
        return change, variants.find([*assignments, (keys, new.tolist())])

    for entry in np.ndindex(value.shape):
        high, upper = moved(entry, step)
        try:
            low, lower = moved(entry, -step)
        except SceneError:
            low, lower = moved(entry, 0.0)
        built = variants.built
        columns, starts = (
            {k: (new.get(k, plain[k]) - old.get(k, plain[k])) / (high - low) for k in {*new, *old}}
            for new, old, plain in (
                (upper.changes, lower.changes, built.columns),
                (upper.start, lower.start, built.start),
            )
        )
        yield Tangent(worlds, entry, columns, starts)
