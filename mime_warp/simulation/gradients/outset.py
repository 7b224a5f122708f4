"""How the worlds stood when a tape's first step began. The simulation may have changed since."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.backend.mirrors import Words
from mime_warp.runtime.stepper import Key
from mime_warp.scene.overrides import Keys
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.gradients.history import History
from mime_warp.simulation.parameters.array_values import is_given
from mime_warp.simulation.parameters.variants import Variant, Variants


class Cohort(NamedTuple):
    """Worlds that have the same variants, and hold the same settings in arrays."""

    worlds: Ints
    variants: Any  # their three
    held: dict[Keys, Floats]  # (worlds, ...), or (1, ...) if all are alike

    @property
    def rows(self) -> int:
        return max(map(len, self.held.values()), default=1)


class Outset:
    def __init__(self, engine: Engine, history: History) -> None:
        variants, self._layout, self._state = engine.variants, history.layout, history.left
        self._starts = {key: each.copy() for key, each in engine.start.items()} if variants else None
        self._of = variants.of.copy() if variants else None
        self._held = variants.arrays.of(np.arange(engine.worlds)) if variants else {}
        self.shapes = dict(variants.given_shapes) if variants else {}
        self.is_fresh: Bools = engine.stepper.clock.steps.numpy() == 0

    def has_start(self, variants: Variants, key: Key) -> Bools:
        """(worlds,): whether a port or a command was as the settings make it."""
        values = self._layout.values(self._state, key)
        is_alike = values == (variants.built.start if self._starts is None else self._starts)[key]
        return self.is_fresh & is_alike.reshape(len(values), -1).all(axis=1)

    def cohorts(self, plain: Variant) -> list[Cohort]:
        if self._of is None:
            return [Cohort(np.arange(len(self.is_fresh)), (plain,) * 3, {})]
        groups = defaultdict(list)
        for world, traits in enumerate(zip(*self._of, *map(is_given, self._held.values()), strict=True)):
            groups[traits].append(world)
        cohorts = []
        for traits, worlds in groups.items():
            held = {k: v[worlds] for (k, v), has in zip(self._held.items(), traits[3:], strict=True) if has}
            if all((each == each[0]).all() for each in held.values()):
                held = {keys: each[:1] for keys, each in held.items()}
            cohorts.append(Cohort(np.array(worlds), traits[:3], held))
        return cohorts


class Writing(NamedTuple):
    """A call of `sim.write`."""

    state: Words  # before it
    values: dict[Key, Floats]  # (worlds, copies, ...)
