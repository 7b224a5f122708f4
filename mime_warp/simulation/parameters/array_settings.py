"""Settings that are taken as arrays, for all worlds at once, with no plan for each value.

`sim.set` only checks and stores them. What follows from them is derived once, when it is next needed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.core.errors import SceneError
from mime_warp.core.settings import LARGEST
from mime_warp.geometry.poses import turned
from mime_warp.graph.ports import POSE
from mime_warp.runtime.plan import Plan
from mime_warp.runtime.stepper import Key, Stepper
from mime_warp.scene.overrides import Keys
from mime_warp.simulation.parameters.admission import admitted
from mime_warp.simulation.parameters.array_values import is_given
from mime_warp.simulation.parameters.columns import Columns
from mime_warp.simulation.parameters.snapshots import Place
from mime_warp.simulation.parameters.trials import families_of, trial_value
from mime_warp.simulation.parameters.variants import ACTING, WANTED, Variant, Variants, by_variant

MOST_WORLDS = 256  # in one derivation, which holds the Jacobians of each
AGREEMENT = 1e-9


class ArraySettings:
    def __init__(self, plan: Plan, stepper: Stepper, variants: Variants) -> None:
        self._plan, self._stepper, self._variants = plan, stepper, variants
        self._derivable: dict[Keys, bool] = {}
        # What has ever been derived, and so must be put back in a world that loses its values.
        self._places: set[Place] = set()
        self._starts: set[Key] = set()

    def admitted(self, keys: Keys, values: Floats, worlds: Ints) -> Bools:
        """For each of `worlds`, whether its value can be taken as an array."""
        marks = np.ones(len(worlds), bool)
        for variant, own in by_variant(self._variants.of[:, worlds]):
            held = self._variants.arrays.with_value(keys, values[own], worlds[own])
            marks[own] &= admitted(variant.basis, keys, held)
        return marks & bool(marks.any() and self.is_derivable(keys))

    def is_derivable(self, keys: Keys) -> bool:
        """Whether arrays give all that a setting changes in this scene.

        Any kind may go by the setting, as a sensor does by masses. So one trial value is planned, once, and
        compared with what is derived for it.
        """
        if keys in self._derivable:
            return self._derivable[keys]
        for family in families_of(self._plan, keys):
            values = {k: value for k in family if (value := trial_value(self._plan, k)) is not None}
            if agrees := keys in values and self._agrees_with_plan(values):
                break
        self._derivable = {k: agrees for k in values if agrees or keys in values} | self._derivable
        return self._derivable.setdefault(keys, False)

    def _agrees_with_plan(self, values: Mapping[Keys, Floats]) -> bool:
        try:
            planned = self._variants.find([(keys, each[0].tolist()) for keys, each in values.items()])
        except SceneError:
            return False
        built = self._variants.built
        columns = Columns(self._stepper, self._plan, built.columns.__getitem__, values, 1)
        derived = {place: each[0] for place, each in columns.found.items()}
        starts = self._shifted_starts(self._variants.plain, columns)
        pairs = [
            (ours.get(key, plain[key]), theirs.get(key, plain[key]), is_rounded)
            for ours, theirs, plain, is_rounded in (
                (derived, planned.changes, built.columns, bool(starts)),
                (starts, planned.start, built.start, True),
            )
            for key in {*ours, *theirs}
        ]
        return not (planned.notes or planned.void_notes) and all(_is_close(*pair) for pair in pairs)

    def _shifted_starts(self, wanted: Variant, columns: Columns) -> dict[Key, Floats]:
        """The poses of the floating roots whose centres of mass have shifted: (worlds, 1, 7)."""
        starts = {}
        for (number, index), shift in columns.shifts.items():
            root = self._plan.mechanisms[number].links[index].root
            assert root
            pose = self._variants.start_of(wanted, (root.node, POSE.name))
            starts[root.node, POSE.name] = pose + np.pad(turned(pose[0], shift), ((0, 0), (0, 4)))[:, None]
        return starts

    def settle(self) -> Bools:
        """Bring the device up to date. Returns a mask of the worlds whose contacts that affects."""
        variants = self._variants
        writes: dict[Place, list[tuple[Ints, Any]]] = defaultdict(list)
        for worlds in self._alike(np.flatnonzero(variants.arrays.stale)):
            own, values = variants.of[:, worlds[0]], variants.arrays.of(worlds)
            planned = partial(variants.column_of, own)
            columns = Columns(self._stepper, own[ACTING].basis, planned, values, len(worlds))
            self._places.update(columns.found)
            for place in self._places:
                writes[place].append((worlds, columns.found.get(place, planned(place))))
            starts = self._shifted_starts(own[WANTED], columns)
            self._starts.update(starts)
            for key in self._starts:
                variants.put_start(key, worlds, starts.get(key, variants.start_of(own[WANTED], key)))
        disturbed = variants.write(writes)
        variants.arrays.stale[:] = False
        return disturbed

    def _alike(self, worlds: Ints) -> Iterator[Ints]:
        """Batches of worlds that have the same variants, and leave the same gains to be derived."""
        held = self._variants.arrays.of(worlds).items()
        gains = [is_given(each) for keys, each in held if keys[0] == "nodes" and keys[1] in self._plan.drives]
        groups = defaultdict(list)
        for world, *traits in zip(worlds, *self._variants.of[:, worlds], *gains, strict=True):
            groups[tuple(traits)].append(world)
        for group in groups.values():
            yield from np.split(np.array(group), range(MOST_WORLDS, len(group), MOST_WORLDS))


def _is_close(first: Floats, second: Floats, is_rounded: bool) -> bool:
    """If they are `is_rounded` differently, a zero in one may be a small number in the other."""
    sizes = np.abs(second)
    noise = AGREEMENT * max(sizes[sizes < LARGEST].max(initial=0.0), 1e-6) * is_rounded
    return np.allclose(first, second, AGREEMENT, noise)
