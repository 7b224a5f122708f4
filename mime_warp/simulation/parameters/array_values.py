"""The values that worlds hold in arrays, on top of their variants."""

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.scene.overrides import RIVALS, Assignment, Keys


class ArrayValues:
    """By setting, (worlds, ...), with NaN in a world that has none of its own."""

    def __init__(self, worlds: int) -> None:
        self._values: dict[Keys, Floats] = {}
        self.stale = np.zeros(worlds, bool)  # the device does not have their values yet

    def of(self, worlds: Ints) -> dict[Keys, Floats]:
        """The settings that any of `worlds` has."""
        chosen = ((keys, values[worlds]) for keys, values in self._values.items())
        return {keys: values for keys, values in chosen if is_given(values).any()}

    def with_value(self, keys: Keys, values: Floats, worlds: Ints) -> dict[Keys, Floats]:
        """What `worlds` would hold after `put`."""
        return {k: each[worlds] for k, each in self._values.items() if k != rival_of(keys)} | {keys: values}

    def put(self, keys: Keys, values: Floats, worlds: Ints) -> None:
        if keys not in self._values:
            self._values[keys] = np.full((len(self.stale), *values.shape[1:]), np.nan)
        if rival_of(keys) in self._values:
            self._values[rival_of(keys)][worlds] = np.nan
        self._values[keys][worlds], self.stale[worlds] = values, True

    def clear(self, worlds: Bools) -> None:
        self.stale |= worlds & self.holders()
        for values in self._values.values():
            values[worlds] = np.nan

    def overlaps(self, keys: Keys) -> Bools:
        """The worlds that hold a value which that setting would replace, wholly or in part."""
        marks = np.zeros_like(self.stale)
        for own, values in self._values.items():
            if overlap(own, keys):
                marks |= is_given(values)
        return marks

    def holders(self) -> Bools:
        """The worlds that have any."""
        return self.overlaps(())

    def assignments(self, world: int) -> list[Assignment]:
        return [(keys, values[0].tolist()) for keys, values in self.of(np.array([world])).items()]


def is_given(values: Floats) -> Bools:
    return np.asarray(~np.isnan(values).any(axis=tuple(range(1, values.ndim))))


def rival_of(keys: Keys) -> Keys:
    return (*keys[:-1], RIVALS.get(keys[-1], "")) if keys else ()


def overlap(first: Keys, second: Keys) -> bool:
    """Whether one setting would replace the other, wholly or in part."""
    return first[: len(second)] == second[: len(first)] or first == rival_of(second)
