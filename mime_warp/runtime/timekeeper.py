"""Keeps the worlds' clocks, and the status by which the host and a launch speak to each other."""

import ctypes
from typing import Any

import numpy as np
import warp as wp

from mime_warp.arrays import Bools
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Role, make, records
from mime_warp.kernels.step import pacing
from mime_warp.kernels.types.clock import Clock, Pace, Substep, Verdict


class Timekeeper:
    def __init__(self, launch: Launcher, dt: float, worlds: int) -> None:
        self._launch, self._worlds, memory = launch, worlds, launch.memory
        # The graph itself copies the status from the host and back, so that a launch is a single call.
        self._status = memory.scratch(pacing.STATUS_SIZE, int)
        self._host_status = wp.zeros(
            pacing.STATUS_SIZE, dtype=int, device="cpu", pinned=launch.device.is_cuda
        )
        self.mailbox = (ctypes.c_int32 * 4).from_address(self._host_status.ptr)
        self.going = self._status[pacing.GOING : pacing.GOING + 1]
        cold = records(Substep, worlds, dt=dt, inertia_dt=0.5 * dt, time_left=dt, stiffening=2.0)
        self.clock: Any = make(
            Clock,
            dt=dt,
            steps=memory.zeros(Role.STATE, worlds, wp.int64),
            paces=memory.warm_start("paces", worlds, Pace),
            substeps=memory.upload(Role.WARM_START, cold, Substep, "substeps"),
            verdicts=memory.scratch(worlds, Verdict),
            failed=memory.scratch(worlds, int),
            halted=self._status[pacing.HALTED : pacing.HALTED + 1],
            is_split=memory.scratch(1, int),
        )
        memory.leave_untraced(self.clock.paces, self.clock.substeps)
        self._tallies = make(
            pacing.Tallies,
            substeps=memory.zeros(Role.STATE, worlds, wp.int64),
            unconverged=memory.zeros(Role.STATE, 1, wp.int64),
        )
        self._chosen = memory.scratch(worlds, int)

    def receive(self) -> None:
        self._launch.copy(self._host_status, self._status)

    def reply(self) -> None:
        self._launch.copy(self._status, self._host_status)

    def tick(self) -> None:
        self._launch(pacing.tick, self._worlds, self.clock, self._tallies, self._status)
        if self._worlds > 1:
            self._launch(pacing.go_on, 1, self.clock, self._tallies, self._status)

    def restart(self, worlds: Bools) -> None:
        """A cold start in the marked `worlds`, whose state was set from outside."""
        self._chosen.assign(worlds.astype(np.int32))
        self._launch(pacing.restart, self._worlds, self.clock, self._chosen)

    @property
    def substeps(self) -> int:
        """That all worlds have taken, beyond one a step."""
        return int(self._tallies.substeps.numpy().sum())

    @property
    def unconverged(self) -> int:
        return int(self._tallies.unconverged.numpy()[0])

    def count_on_from(self, substeps: int, unconverged: int) -> None:
        self._tallies.substeps.assign(substeps * (np.arange(self._worlds) == 0).astype(np.int64))
        self._tallies.unconverged.fill_(unconverged)
