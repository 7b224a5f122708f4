"""What a kind adds to the step. All nodes of a kind share one system, and so one launch per stage."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mime_warp.arrays import Ints
from mime_warp.solver.conditions import Conditions
from mime_warp.solver.parts import Part

if TYPE_CHECKING:  # checking a scene does not import Warp
    from mime_warp.solver.coupled import CoupledSolve
    from mime_warp.solver.launcher import Array, Launcher
    from mime_warp.solver.storage import Block


@dataclass(frozen=True)
class Group:
    """The nodes of one kind, and what their system may use. It reaches other nodes through ports alone."""

    settings: Mapping[str, Any]  # by node name
    parts: Mapping[str, Part]  # of those that are things
    blocks: Mapping[str, "Block"]  # their own ports and commands, by name
    outboxes: Mapping[str, "Array"]  # (rows, width): what they deliver, by port name
    conditions: Conditions
    worlds: int
    launch: "Launcher"
    clock: Any
    coupled: "CoupledSolve | None"

    def numbers(self, what: str) -> Ints:
        """For each copy in each world, its "bodies" or first "nodes" in the coupled solve, or -1."""
        placements = self.coupled.model.placements if self.coupled else {}
        return np.concatenate(
            [
                getattr(placements[name], what).ravel()
                if name in placements
                else np.full(self.worlds * len(part.poses), -1)
                for name, part in self.parts.items()
            ]
        )


class System:
    """The stages run in this order. Each only launches kernels: it is captured once, and then replayed."""

    def __init__(self, group: Group) -> None:
        self.group = group

    def deliver(self) -> None:
        """Fill the outboxes, from the state and the time at the start of the step."""

    def predict(self) -> None:
        """Give the coupled solve each node's pose and free velocity."""

    def commit(self) -> None:
        """Take the result, and publish, in the worlds where `may_commit` holds."""
