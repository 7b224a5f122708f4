"""An environment's actions, as flat rows with one for each world."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mime_warp.arrays import Bools, Floats
from mime_warp.core.errors import SceneError, refuse, suggest, unknown_node
from mime_warp.kinds.base import Kind
from mime_warp.simulation.arguments import split_port
from mime_warp.simulation.simulation import Simulation


class Actions:
    """Commands, one after another. A component whose two bounds are equal stays at them, and is left out."""

    def __init__(
        self, sim: Simulation, nodes: Mapping[str, Kind], bounds: Mapping[str, tuple[ArrayLike, ArrayLike]]
    ) -> None:
        fix = 'Give each command with its bounds, as in {"push/force": (-1, 1)}.'
        if not isinstance(bounds, Mapping) or not bounds:
            raise refuse("setting.invalid", "`actions` is not a table of commands.", fix)
        self._sim, self._nodes = sim, nodes
        self._shapes = {split_port(path): self._shape(path) for path in bounds}
        limits = map(_limits, bounds, bounds.values(), self._shapes.values())
        self._lowest, highest = np.hstack(list(limits))
        self._free = self._lowest < highest
        if not self._free.any():
            raise refuse("setting.invalid", "In `actions`, every low bound equals its high one.", fix)
        self.low, self.high = self._lowest[self._free], highest[self._free]

    def _shape(self, path: str) -> tuple[int, ...]:
        node, name = split_port(path)
        if node not in self._nodes:
            raise unknown_node(node, self._nodes)
        if name not in (commands := self._nodes[node].mw_own_commands()):
            raise refuse(
                "setting.invalid", f"'{node}' has no command '{name}'.", suggest(name, commands), node
            )
        return self._sim.read(node, name).shape[1:]

    def apply(self, actions: ArrayLike, worlds: Bools) -> Bools:
        """Command the marked `worlds`, from `actions` (worlds, size). Returns those that refused."""
        rows = np.tile(self._lowest, (len(worlds), 1))
        rows[:, self._free] = np.clip(self._checked(actions, len(worlds)), self.low, self.high)
        with suppress(SceneError):
            self._command(rows, np.flatnonzero(worlds))
            return np.zeros_like(worlds)
        refused = worlds & np.isnan(rows).any(axis=1)
        for world in np.flatnonzero(worlds & ~refused):
            try:
                self._command(rows, [world])
            except SceneError:  # such as an axis of no length
                refused[world] = True
        return refused

    def _checked(self, actions: ArrayLike, worlds: int) -> Floats:
        given, size = np.asarray(actions, float), len(self.low)
        if given.shape != (worlds, size) and (size, given.shape) != (1, (worlds,)):
            message = f"Actions shaped {given.shape} do not fit {worlds} worlds."
            raise refuse("setting.invalid", message, f"Give {size} numbers for each, as in `action_space`.")
        return given.reshape(worlds, size)

    def _command(self, rows: Floats, worlds: Any) -> None:
        ends = np.cumsum([np.prod(shape) for shape in self._shapes.values()])
        columns = np.split(rows[worlds], ends[:-1], axis=1)
        for ((node, name), shape), values in zip(self._shapes.items(), columns, strict=True):
            self._sim.command(node, name, values.reshape(len(worlds), *shape), worlds)


def _limits(path: str, bounds: Any, shape: tuple[int, ...]) -> Floats:
    """(2, components): low, then high."""
    with suppress(TypeError, ValueError):
        low, high = (np.broadcast_to(np.asarray(bound, float), shape).ravel() for bound in bounds)
        if np.isfinite([low, high]).all() and (low <= high).all():
            return np.array([low, high])
    fix = (
        f"Give (low, high), both finite and in that order, each one number or shaped {shape[1:]} or {shape}."
    )
    raise refuse("setting.invalid", f"In `actions`, '{path}' has the bounds {bounds!r}.", fix)
