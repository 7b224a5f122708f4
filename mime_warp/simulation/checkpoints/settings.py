"""The worlds' own settings in a checkpoint. It holds what was set, so that any release can derive the rest.

The header lists sets of assignments, and an array gives each world's three. `IN_ARRAYS` says how many at the
end of each set were taken as arrays, so that they need not be planned.
"""

from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mime_warp.arrays import Ints
from mime_warp.exporters.files.checkpoint import CheckpointFile
from mime_warp.scene.overrides import Keys, settable, shown
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.parameters.admission import as_array
from mime_warp.simulation.parameters.array_values import ArrayValues
from mime_warp.simulation.parameters.variants import WANTED, Variant, Variants, misfits

IN_ARRAYS = "settings_in_arrays"


class SavedSettings(NamedTuple):
    variants: Any  # as `Variants.of`
    arrays: ArrayValues


def stored(variants: Variants, header: dict[str, Any]) -> Ints:
    """Adds the sets to the `header`, and returns those of each world: (3, worlds)."""
    holders, places = variants.arrays.holders(), np.empty(variants.of.shape, np.int64)
    numbers: dict[tuple[Variant, int], int] = {}
    for (stage, world), variant in np.ndenumerate(variants.of):
        places[stage, world] = numbers.setdefault((variant, world if holders[world] else -1), len(numbers))
    tails = [variants.arrays.assignments(world) if world >= 0 else [] for _, world in numbers]
    header["settings"] = [[*each.assignments, *tail] for (each, _), tail in zip(numbers, tails, strict=True)]
    header[IN_ARRAYS] = list(map(len, tails))
    return places


def read(engine: Engine, file: CheckpointFile) -> SavedSettings | None:
    """None if nothing was ever set, there or here."""
    arrays = ArrayValues(engine.worlds)
    if "settings" not in file.header:
        now = engine.variants
        return SavedSettings(np.full_like(now.of, now.plain), arrays) if now else None
    variants, checked = engine.ensure_variants(), cache(lambda *keys: settable(engine.scene, shown(keys)))
    sets = [[(checked(*keys), value) for keys, value in each] for each in file.header["settings"]]
    counts = file.header.get(IN_ARRAYS, [0] * len(sets))
    heads = [each[: len(each) - count] for each, count in zip(sets, counts, strict=True)]
    places = file.array("settings", (3, engine.worlds), np.int64)
    of = np.array([variants.find(each) for each in heads], object)[places]
    given: dict[Keys, dict[int, Any]] = defaultdict(dict)
    for world, place in enumerate(places[WANTED]):
        for keys, value in sets[place][len(heads[place]) :]:
            given[keys][world] = value
    planned = np.zeros(engine.worlds, bool)  # another release may take other settings as arrays
    for keys, own in given.items():
        values = as_array(engine.plan, keys, list(own.values()))
        if values is not None and engine.ensure_array_settings().is_derivable(keys):
            arrays.put(keys, values, np.array(list(own)))
        else:
            planned[list(own)] = True
    planned |= misfits(of, arrays)
    for stage, world in np.argwhere(np.tile(planned, (3, 1))):
        of[stage, world] = variants.find(sets[places[stage, world]])
    arrays.clear(planned)
    return SavedSettings(of, arrays)


def take(engine: Engine, saved: SavedSettings) -> None:
    variants = engine.ensure_variants()
    saved.arrays.stale |= variants.arrays.holders()
    variants.arrays = saved.arrays
    variants.take(saved.variants)
    engine.settle()
