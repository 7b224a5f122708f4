"""A scene that has passed every check, as the stepper takes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from mime_warp.graph.ports import Ports
from mime_warp.solver.conditions import Conditions, Scales
from mime_warp.solver.parts import Part
from mime_warp.solver.systems import Group, System


@dataclass(frozen=True)
class PlannedNode:
    settings: Any
    ports: Ports
    commands: Mapping[str, tuple[int, ...]]  # the shape of each setting that is a command
    copies: int
    part: Part | None
    system: Callable[[Group], System]  # the same for all nodes of a kind


@dataclass(frozen=True)
class Plan:
    nodes: Mapping[str, PlannedNode]
    conditions: Conditions
    scales: Mapping[str, Scales]
    notes: tuple[str, ...]

    @property
    def parts(self) -> dict[str, Part]:
        return {name: node.part for name, node in self.nodes.items() if node.part}
