"""Runs the sensors: after each substep, and whenever a world's state is set from outside."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mime_warp.arrays import Bools
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Role, make
from mime_warp.kernels.base.algebra import f64, vec6
from mime_warp.kernels.sensors import accelerations
from mime_warp.kernels.sensors.motions import LinkMotions
from mime_warp.runtime.systems import SensorSystem
from mime_warp.solver.terms.articulations import MECHANISM_COST


class Sensing:
    """`chains` is the struct of all mechanisms, if there are any."""

    def __init__(self, launch: Launcher, clock: Any, systems: Sequence[SensorSystem], chains: Any) -> None:
        self._launch, self._clock, self._systems, self._chains = launch, clock, systems, chains
        memory, worlds = launch.memory, len(clock.steps)
        self._in_step, self._chosen = memory.scratch(0, int), memory.scratch(worlds, int)
        sensed = sorted({number for system in systems for number in system.sensed_mechanisms()})
        self._threads, self._sensed = worlds * len(sensed), memory.constant(sensed, int)
        self._motions: Any = make(LinkMotions)
        if sensed:
            for name in ("factors", "forces", "inertias", "rows", "columns"):
                launch.keep_thread_scratch(chains, name)
            links, freedoms = chains.start_poses.shape[1], chains.predicted.shape[1]
            self._motions.origins = chains.origins
            for name in ("twists", "accelerations"):
                setattr(self._motions, name, launch.by_world(Role.SCRATCH, worlds, links, vec6))
            by_freedom = (launch.by_world(Role.SCRATCH, worlds, freedoms, f64) for _ in range(2))
            self._joints = make(
                accelerations.JointMotions, changes=next(by_freedom), unbalanced=next(by_freedom)
            )

    def before_commit(self) -> None:
        self._over_mechanisms(accelerations.balance_start)

    def after_commit(self) -> None:
        self.measure(self._in_step)

    def refresh(self, worlds: Bools) -> None:
        """In the marked `worlds`, whose state was set from outside."""
        self._chosen.assign(worlds.astype(np.int32))
        self.measure(self._chosen)

    def measure(self, chosen: Any) -> None:
        """`chosen` is as for `is_due`."""
        self._over_mechanisms(accelerations.accelerate_links, chosen)
        for system in self._systems:
            system.measure(chosen, self._chains, self._motions)

    def _over_mechanisms(self, kernel: Any, *chosen: Any) -> None:
        if self._threads:
            given = self._clock, *chosen, self._chains, self._sensed, self._joints, self._motions
            self._launch(kernel, self._threads, *given, cost=MECHANISM_COST)
