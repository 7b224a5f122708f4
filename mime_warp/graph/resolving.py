"""Finds the frames and joints that settings name."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from mime_warp.core.errors import suggest
from mime_warp.core.settings import Problem, Settings
from mime_warp.graph.references import NodeReference, Unresolved

Place = tuple[str | int, ...]  # of a setting


class Names(NamedTuple):
    """Of a node, in the order of its ports' rows."""

    frames: list[str]
    joints: list[str]


class Attachment(NamedTuple):
    """A `setting` of a `node` that names a frame, a joint or a body."""

    node: str
    setting: str
    other: NodeReference


class Resolver:
    """Finds what references name.

    `nodes` are all that exist. `names` has the frames and joints of each segment that was not `refused`.
    `meshes` says of each node that takes loads by vertex whether it is a rod. `welds` are joints that may be
    named although they have no single row: the fixed ones, and those with several axes.
    """

    def __init__(
        self,
        nodes: Collection[str],
        names: Mapping[str, Names],
        refused: Collection[str],
        meshes: Mapping[str, bool],
        welds: Mapping[str, Collection[str]],
    ) -> None:
        self._nodes, self._names, self._refused, self._meshes = nodes, names, refused, meshes
        self._welds, self._marked = welds, 0
        self.problems: list[Problem] = []
        self.found: list[tuple[Place, NodeReference]] = []

    def resolved(self, value: Any, place: Place = ()) -> Any:
        """`value`, with each of its references resolved, however deep."""
        if isinstance(value, Unresolved):
            self.found.append((place, found := self._find(value, place)))
            return found
        if isinstance(value, NodeReference) and self._meshes.get(value.node):
            self._marked += 1
            return replace(value, is_mesh=True, is_rod=True)
        if isinstance(value, tuple) and value and isinstance(value[0], Settings | Unresolved):
            return tuple(self.resolved(item, (*place, index)) for index, item in enumerate(value))
        if not isinstance(value, Settings):
            return value
        before = len(self.found), self._marked
        fields = {name: self.resolved(item, (*place, name)) for name, item in value}
        return value if (len(self.found), self._marked) == before else value.model_copy(update=fields)

    def _find(self, given: Unresolved, place: Place) -> NodeReference:
        node, what = given.node, given.member
        member = getattr(given, what)
        if member is None and node not in self._nodes:
            dots = (index for index in reversed(range(len(node))) if node[index] == ".")
            if (dot := next((index for index in dots if node[:index] in self._nodes), None)) is not None:
                node, member = node[:dot], node[dot + 1 :]
        if node not in self._nodes:
            fix = suggest(node, [*self._nodes, *self._paths(what)])
            self.problems.append(Problem(place, f"there is no node '{node}'.", fix, "node.unknown"))
        elif node not in self._refused:
            known = getattr(self._names.get(node), f"{what}s", [])
            if member in known:
                return NodeReference(node, given.copy, **{what: member}, item=known.index(member))
            if what == "joint" and member in self._welds.get(node, ()):
                return NodeReference(node, joint=member)
            if member is not None:
                fix = suggest(member, known) if known else f"Name '{node}' alone."
                self.problems.append(
                    Problem(place, f"'{node}' has no {what} '{member}'.", fix, "node.unknown")
                )
            elif known and what == "frame":
                fix = f"Name one of them, as in '{node}.{known[-1]}'."
                self.problems.append(Problem(place, f"'{node}' has {len(known)} frames.", fix))
        return NodeReference(
            node, given.copy, is_mesh=node in self._meshes, is_rod=self._meshes.get(node, False)
        )

    def _paths(self, what: str) -> list[str]:
        return [
            f"{node}.{each}" for node, names in self._names.items() for each in getattr(names, f"{what}s")
        ]
