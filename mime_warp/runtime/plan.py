"""A scene that has passed every check, as the stepper takes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mime_warp.arrays import Floats
from mime_warp.chains.mechanism import Mechanism, Solid
from mime_warp.chains.skeleton import SolidProperties
from mime_warp.chains.specs import DriveSpec
from mime_warp.graph.ports import Ports
from mime_warp.graph.resolving import Attachment, Names
from mime_warp.model.bodies import BodyModel
from mime_warp.model.commands import Command
from mime_warp.model.scales import Conditions, Scales
from mime_warp.robots.trees import Tree

MECHANISM_WORK = 8  # however many links it has, since one thread steps them all


@dataclass(frozen=True)
class PlannedNode:
    settings: Any
    ports: Ports
    commands: Mapping[str, Command]
    copies: int
    model: BodyModel | None
    prepared: Any  # what its kind worked out at build
    system: Callable[[], type[Any]]  # imports the subclass of `System` that steps it
    tree: Tree | None
    names: Names
    lengths: Mapping[str, int]  # of its ports and commands that have a row for each frame or joint


@dataclass(frozen=True)
class Plan:
    nodes: Mapping[str, PlannedNode]
    models: Mapping[str, BodyModel]  # of nodes and of links
    mechanisms: Sequence[Mechanism]
    frames: Mapping[str, Floats]  # (frames, 7) of each segment, at the start
    attachments: Sequence[Attachment]  # those that are no link to a port
    conditions: Conditions
    scales: Mapping[str, Scales]
    notes: tuple[str, ...]
    solids: Mapping[Solid, SolidProperties]  # of the mechanisms
    drives: Mapping[str, DriveSpec]

    @property
    def parallel_work(self) -> int:
        """Of one world, in particles: about how much of it a GPU's threads could share."""
        sizes = (len(m.poses) * len(m.masses) for m in self.models.values() if m.moves and not m.link)
        copies = max((node.copies for node in self.nodes.values()), default=0)
        return max(sum(sizes) + MECHANISM_WORK * len(self.mechanisms), copies)
