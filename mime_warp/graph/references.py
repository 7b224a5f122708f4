"""How a setting names another node, or one of its frames or joints."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from mime_warp.core.errors import suggest
from mime_warp.core.settings import Index, Name, Settings, invalid


@dataclass(frozen=True)
class NodeReference:
    """A node, or one `copy` of it, or one `frame` or `joint` of a segment."""

    node: str
    copy: int | None = None
    frame: str | None = None
    joint: str | None = None
    item: int | None = field(default=None, compare=False)  # the row of that frame or joint, once it is found
    is_mesh: bool = field(default=False, compare=False)  # whether the node takes loads by vertex
    is_rod: bool = field(default=False, compare=False)

    @property
    def rows(self) -> slice:
        """The rows that it selects among the node's copies."""
        return slice(None) if self.copy is None else slice(self.copy, self.copy + 1)

    def overlaps(self, other: "NodeReference") -> bool:
        pairs = (self.copy, other.copy), (self.item, other.item)
        return self.node == other.node and all(None in pair or pair[0] == pair[1] for pair in pairs)

    def __str__(self) -> str:
        member = self.frame or self.joint
        return f"'{self.node}{f'.{member}' if member else ''}'" + (
            "" if self.copy is None else f" (copy {self.copy})"
        )


@dataclass(frozen=True)
class Unresolved(NodeReference):
    """A reference as the user wrote it. Names may hold dots, so only the scene can split "node.frame"."""

    member: str = "frame"  # or "joint"


class _Table(Settings):
    node: Name
    number: Index | None = Field(None, alias="copy")  # pydantic has a `copy` of its own
    frame: Name | None = None
    joint: Name | None = None


def _parser(member: str | None) -> Callable[[Any], NodeReference]:
    keys = ("node", "copy", member) if member else ("node", "copy")

    def parse(value: Any) -> NodeReference:
        if isinstance(value, NodeReference):
            value = {key: getattr(value, key) for key in keys}
        if isinstance(value, str) and value:
            value = {"node": value}
        if not isinstance(value, Mapping):
            raise invalid(
                f"{value!r} names no node.", f"Give its name in quotes, or {{ {', '.join(keys)} }}."
            )
        for key in value.keys() - keys:
            if key in ("frame", "joint"):
                named = f"a {member}" if member else "a whole node"
                raise invalid(f"this setting names {named}, not a {key}.", "Remove it.", key)
            raise invalid("there is no such setting.", suggest(str(key), keys), str(key))
        table = _Table(**value)
        if member:
            return Unresolved(table.node, table.number, table.frame, table.joint, member=member)
        return NodeReference(table.node, table.number)

    return parse


def _several(member: str | None) -> PlainValidator:
    def parse(value: Any) -> tuple[NodeReference, ...]:
        references = tuple(map(_parser(member), value if isinstance(value, list | tuple) else [value]))
        if not references:
            raise invalid("it names no node.", "Give a name, or a list of names.")
        for first, second in combinations(references, 2):
            if first.overlaps(second) and first.joint == second.joint:
                raise invalid(f"it names {first} twice.", "Name it once.")
        return references

    return PlainValidator(parse)


Reference = Annotated[NodeReference, PlainValidator(_parser(None))]
References = Annotated[tuple[NodeReference, ...], _several(None)]
FrameReference = Annotated[NodeReference, PlainValidator(_parser("frame"))]  # a frame, or a whole node
JointReference = Annotated[NodeReference, PlainValidator(_parser("joint"))]
JointReferences = Annotated[tuple[NodeReference, ...], _several("joint")]
