"""Follows the steps of a tape, and what is done to the simulation between them."""

import numpy as np

from mime_warp.arrays import Bools, Ints
from mime_warp.core.errors import SceneError, not_differentiated
from mime_warp.runtime.stepper import Key
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.gradients.history import History, first_spacing
from mime_warp.simulation.gradients.outset import Outset
from mime_warp.simulation.report import unconverged_steps

NEVER = np.iinfo(np.int64).max


class Recorder:
    """The engine's `Taping`. Its history begins with the first step, so all that is set before counts."""

    history: History
    outset: Outset

    def __init__(self, engine: Engine) -> None:
        self.engine, self.steps, self.unconverged = engine, 0, 0
        self.obstacle: SceneError | None = None
        self._spacing = first_spacing(engine.stepper)
        self._commanded_first: dict[Key, Bools] = {}  # (worlds,): before the first step
        self._ends: dict[Key, Ints] = {}

    @property
    def steps_to_go(self) -> int:
        return self._spacing - self.steps % self._spacing

    def commanded(self, key: Key, worlds: Bools) -> None:
        if self.steps:
            self._end(key, worlds[:, None])
        else:
            self._commanded_first[key] = self._commanded_first.get(key, False) | worlds

    def _end(self, key: Key, marks: Bools) -> None:
        self._ends[key] = np.minimum(self._ends.get(key, NEVER), np.where(marks, self.steps, NEVER))

    def lasting(self, key: Key, counts_first: bool) -> Ints:
        """(worlds or 1, numbers or 1): for how many steps a command kept its first value.

        With `counts_first`, that is none if the tape's block set it before the first step.
        """
        ends = self._ends.get(key, np.full((1, 1), NEVER))
        if counts_first and key in self._commanded_first:
            return np.where(self._commanded_first[key][:, None], 0, ends)
        return ends

    def launching(self) -> None:
        if not self.steps:
            self.history = History(self.engine.stepper, self._spacing)
            self.outset = Outset(self.engine, self.history)
            self._unconverged_before = unconverged_steps(self.engine)
        elif (now := self.history.notice_changes()) is not None:
            layout, left = self.history.layout, self.history.left
            for key in layout.commands:
                if (marks := layout.values(now, key) != layout.values(left, key)).any():
                    self._end(key, marks.reshape(len(marks), -1))
            if layout.is_stepped[self.history.patches[self.steps].places].any():
                node, port = next(
                    key
                    for key in layout.stepped
                    if layout.values(now, key).tobytes() != layout.values(left, key).tobytes()
                )
                what = f"'{node}/{port}', which was written after {self.steps} steps of the tape"
                self._obstruct(not_differentiated(what, "Write it before the tape, or begin another.", node))

    def stepped(self, steps: int) -> None:
        self.history.stepped(steps)
        self.steps, self._spacing = self.history.steps, self.history.spacing

    def failed(self) -> None:
        self._obstruct(not_differentiated("a step in which a world failed", "Begin another tape."))

    def interrupted(self) -> None:
        self._obstruct(not_differentiated("a tape whose block ended by an error", "Begin another tape."))

    def _obstruct(self, refusal: SceneError) -> None:
        self.obstacle = self.obstacle or refusal

    def take_stock(self) -> None:
        """Before a gradient, and for the last time when the block ends."""
        self.engine.settle()
        self.launching()
        self.history.take_stock()
        self.unconverged = unconverged_steps(self.engine) - self._unconverged_before
