"""A scene that has passed every check, as the stepper takes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from mime_warp.graph.ports import Ports
from mime_warp.solver.commands import Command
from mime_warp.solver.conditions import Conditions, Scales
from mime_warp.solver.parts import Part
from mime_warp.solver.systems import System


@dataclass(frozen=True)
class PlannedNode:
    settings: Any
    ports: Ports
    commands: Mapping[str, Command]
    copies: int
    part: Part | None
    prepared: Any  # what its kind worked out at build
    system: Callable[[], type[System]]  # imports the class, which all nodes of a kind share


@dataclass(frozen=True)
class Plan:
    nodes: Mapping[str, PlannedNode]
    conditions: Conditions
    scales: Mapping[str, Scales]
    notes: tuple[str, ...]

    @property
    def parts(self) -> dict[str, Part]:
        return {name: node.part for name, node in self.nodes.items() if node.part}
