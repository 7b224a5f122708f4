"""How a setting names another node."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from mime_warp.errors import suggest
from mime_warp.settings import Index, Name, Settings, invalid


@dataclass(frozen=True)
class NodeReference:
    """A node, or one `copy` of it."""

    node: str
    copy: int | None = None

    @property
    def rows(self) -> slice:
        """Among the node's copies."""
        return slice(None) if self.copy is None else slice(self.copy, self.copy + 1)

    def overlaps(self, other: "NodeReference") -> bool:
        return self.node == other.node and (None in (self.copy, other.copy) or self.copy == other.copy)


class _Table(Settings):
    node: Name
    number: Index | None = Field(None, alias="copy")  # pydantic has a `copy` of its own


def parse_reference(value: Any) -> NodeReference:
    if isinstance(value, NodeReference):
        return value
    if isinstance(value, str) and value:
        return NodeReference(value)
    if not isinstance(value, Mapping):
        raise invalid(f"{value!r} names no node.", "Give its name in quotes, or { node, copy }.")
    for key in value.keys() - {"node", "copy"}:
        if key in ("frame", "joint"):
            raise invalid(f"this setting names a whole node, not a {key}.", "Remove it.", key)
        raise invalid("there is no such setting.", suggest(str(key), ("node", "copy")), str(key))
    table = _Table(**value)
    return NodeReference(table.node, table.number)


Reference = Annotated[NodeReference, PlainValidator(parse_reference)]


def _parse_several(value: Any) -> tuple[NodeReference, ...]:
    references = tuple(map(parse_reference, value if isinstance(value, list | tuple) else [value]))
    if not references:
        raise invalid("it names no node.", "Give a name, or a list of names.")
    for first, second in combinations(references, 2):
        if first.overlaps(second):
            raise invalid(f"it names '{first.node}' twice.", "Name it once.")
    return references


References = Annotated[tuple[NodeReference, ...], PlainValidator(_parse_several)]
