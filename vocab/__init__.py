"""The names that ports may have, and what each means: a TOML file per namespace."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Entry:
    name: str
    namespace: str
    version: str  # of the namespace
    kind: str
    units: str
    frame: str
    description: str
    shape: tuple[int, ...] | None = None  # -1 is a length that the node decides; None while reserved
    sign: str | None = None
    magnitude: float | None = None  # a typical one, in `units`
    reserved: bool = False  # all but its shape is fixed, and it may not be used yet


def entries_of(namespace: Mapping[str, Any]) -> dict[str, Entry]:
    """`namespace` is what a namespace's file holds."""
    entries = {}
    for name, fields in namespace["ports"].items():
        shape = None if fields.get("shape") is None else tuple(fields["shape"])
        entries[name] = Entry(name, namespace["namespace"], namespace["version"], **fields | {"shape": shape})
    return entries


@cache
def built_in() -> Mapping[str, Entry]:
    entries: dict[str, Entry] = {}
    for file in sorted(Path(__file__).parent.glob("*.toml")):
        entries |= entries_of(tomllib.loads(file.read_text(encoding="utf-8")))
    return entries
