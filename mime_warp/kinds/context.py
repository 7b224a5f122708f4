"""What a node may know of the scene at build."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.errors import Refusal, SceneError
from mime_warp.graph.ports import RESISTANCE, Link, Ports
from mime_warp.graph.references import NodeReference
from mime_warp.kinds.base import Kind
from mime_warp.settings import refusals_of
from mime_warp.solver.conditions import Conditions, Scales
from mime_warp.solver.parts import Part

K = TypeVar("K", bound=Kind)


@dataclass
class Draft:
    """A plan in the making. `nodes` holds those that have passed every check so far."""

    nodes: Mapping[str, Kind]
    ports: Mapping[str, Ports]
    parts: Mapping[str, Part]
    copies: Mapping[str, int]
    scales: Mapping[str, Scales]
    conditions: Conditions
    refusals: list[Refusal]
    notes: list[str]
    _prepared: dict[str, Any] = field(default_factory=dict)

    def prepared(self, name: str) -> Any:
        """What the node's `prepare` returns, or None if it refuses."""
        if name not in self._prepared:
            self._prepared[name] = None
            try:
                self._prepared[name] = self.nodes[name].prepare(Context(self, name))
            except SceneError as error:
                self.refusals += refusals_of(name, error)
        return self._prepared[name]

    def laws_on(self, body: NodeReference, kind: type[K]) -> Iterator[tuple[str, K]]:
        """The nodes of `kind` whose `on` takes in some of `body`."""
        for name, node in self.nodes.items():
            if isinstance(node, kind) and node.on.overlaps(body):  # type: ignore[attr-defined]
                yield name, node

    def senders(self, node: str, port: str) -> Iterator[tuple[str, Link]]:
        for name in self.nodes:
            yield from ((name, k) for k in self.ports[name].delivers if (k.node, k.port.name) == (node, port))

    def resistance(self, body: NodeReference) -> Floats:
        """(6, 6) in its axes: the symmetric sum of those that their senders have prepared."""
        senders = (name for name, k in self.senders(body.node, RESISTANCE.name) if k.other.overlaps(body))
        known = [each for each in map(self.prepared, senders) if getattr(each, "shape", None) == (6, 6)]
        total = sum(known, np.zeros((6, 6)))
        return np.asarray(0.5 * (total + total.T))

    def poses(self, body: NodeReference) -> Floats:
        """(copies, 7) at the start."""
        return self.parts[body.node].poses[slice(None) if body.copy is None else [body.copy]]


class Context:
    """Given to `Kind.prepare`. `dt` is in s, and `gravity` is (3,) in m/s^2."""

    def __init__(self, draft: Draft, name: str) -> None:
        self._draft, self.name = draft, name
        self.nodes, self.dt, self.gravity = draft.nodes, draft.conditions.dt, draft.conditions.gravity

    def note(self, text: str) -> None:
        """Tell the user, in `check` and in the report."""
        self._draft.notes.append(f"'{self.name}': {text}")
