"""The names that ports may have, and what each means: a TOML file per namespace."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path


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


@cache
def vocabulary() -> Mapping[str, Entry]:
    entries = {}
    for file in sorted(Path(__file__).parent.glob("*.toml")):
        data = tomllib.loads(file.read_text(encoding="utf-8"))
        for name, fields in data["ports"].items():
            if "shape" in fields:
                fields["shape"] = tuple(fields["shape"])
            entries[name] = Entry(name, data["namespace"], data["version"], **fields)
    return entries
