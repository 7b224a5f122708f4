"""The plan while it is being made, which built-in kinds consult in `prepare`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.builder import MechanismBuilder
from mime_warp.core.errors import Refusal, SceneError
from mime_warp.core.settings import refusals_of
from mime_warp.graph.ports import RESISTANCE, Link, Ports
from mime_warp.graph.references import NodeReference
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.model.bodies import BodyModel, Copy, ElasticModel
from mime_warp.model.scales import Conditions

K = TypeVar("K", bound=Kind)


@dataclass
class Draft:
    """A plan in the making. `nodes` holds those that have passed every check so far."""

    nodes: Mapping[str, Kind]
    ports: Mapping[str, Ports]
    placed: Mapping[str, BodyModel]  # as the user put them
    models: Mapping[str, BodyModel]  # eased apart
    frames: Mapping[str, Floats]  # (frames, 7) of each segment, at the start
    copies: Mapping[str, int]
    conditions: Conditions
    refusals: list[Refusal]
    notes: list[str]
    joined: Collection[Copy]  # the copies that are in mechanisms
    turn_rate: Callable[[NodeReference], float]  # of a frame, in rad/s
    builder: MechanismBuilder  # which knows how the solids are joined
    _prepared: dict[str, Any] = field(default_factory=dict)

    def prepared(self, name: str) -> Any:
        """What the node's `prepare` returns, or None if it refuses."""
        if name not in self._prepared:
            self._prepared[name] = None
            try:
                self._prepared[name] = self.nodes[name].prepare(DraftContext(self, name))
            except SceneError as error:
                self.refusals += refusals_of(name, error)
        return self._prepared[name]

    def laws_on(self, body: NodeReference, kind: type[K]) -> Iterator[tuple[str, K]]:
        """The nodes of `kind` whose `on` takes in some of `body`."""
        for name in dict.fromkeys(name for name, _ in self._deliveries[body.node]):
            if isinstance(node := self.nodes[name], kind) and node.on.overlaps(body):  # type: ignore[attr-defined]
                yield name, node

    def senders(self, node: str, port: str) -> Iterator[tuple[str, Link]]:
        return ((name, link) for name, link in self._deliveries[node] if link.port.name == port)

    @cached_property
    def _deliveries(self) -> Mapping[str, list[tuple[str, Link]]]:
        """By the node that receives them."""
        found = defaultdict(list)
        for name in self.nodes:
            for link in self.ports[name].delivers:
                found[link.node].append((name, link))
        return found

    @cached_property
    def elastic(self) -> list[str]:
        """The soft bodies, shells and rods."""
        return [name for name, model in self.models.items() if isinstance(model, ElasticModel)]

    def least_damping(self, body: NodeReference) -> float:
        """The least rotational drag on any copy of `body`, in N m s, from the resistances delivered to it."""
        totals = np.zeros(self.copies[body.node])
        for name, link in self.senders(body.node, RESISTANCE.name):
            matrix = getattr(self.prepared(name), "resistance", self.prepared(name))
            if link.other.overlaps(body) and getattr(matrix, "shape", None) == (6, 6):
                totals[link.other.rows] += max(np.linalg.eigvalsh((matrix + matrix.T)[3:, 3:])[0] / 2.0, 0.0)
        return float(totals[body.rows].min())

    def has_pose(self, body: NodeReference) -> bool:
        return body.node in (self.frames if body.frame else self.models)

    def poses(self, body: NodeReference) -> Floats:
        """(copies, 7) of a body or a frame, at the start."""
        if body.item is not None:
            return self.frames[body.node][body.item : body.item + 1]
        return self.models[body.node].poses[body.rows]


class DraftContext(Context):
    def __init__(self, draft: Draft, name: str) -> None:
        self.draft, self.name = draft, name
        self.nodes, self.dt, self.gravity = draft.nodes, draft.conditions.dt, draft.conditions.gravity

    def note(self, text: str) -> None:
        self.draft.notes.append(f"'{self.name}': {text}")


def draft_of(context: Context) -> Draft:
    """For built-in kinds, which need more of the scene than the public `Context` gives."""
    assert isinstance(context, DraftContext)
    return context.draft
