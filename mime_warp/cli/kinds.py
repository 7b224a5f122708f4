"""`mime-warp kinds`."""

import json
from argparse import Namespace
from inspect import cleandoc
from typing import Any

import numpy as np
from pydantic.fields import FieldInfo

from mime_warp.cli.tables import print_columns
from mime_warp.errors import refuse, suggest
from mime_warp.graph.references import NodeReference
from mime_warp.kinds.registry import KINDS


def main(options: Namespace) -> None:
    if options.kind is None:
        print_columns(((name, cleandoc(kind.__doc__ or "")) for name, kind in KINDS.items()), indent="")
        return
    if options.kind not in KINDS:
        raise refuse("kind.unknown", f"There is no kind '{options.kind}'.", suggest(options.kind, KINDS))
    kind = KINDS[options.kind]
    print(f"{kind.kind} (mw.{kind.__name__}): {cleandoc(kind.__doc__ or '')}\n\nSettings")
    kind.model_rebuild()
    fields = sorted(kind.model_fields.items(), key=lambda item: item[0] not in kind.__annotations__)
    print_columns(
        (name + "*" * (name in kind._commands), _default(field), field.description) for name, field in fields
    )
    if kind._commands:
        print("  * A command: it takes a track too, and can be set while running.")
    blanks: dict[str, Any] = {name: NodeReference("") for name, field in fields if field.is_required()}
    ports = kind.model_construct(**blanks)._ports()
    print("\nPorts")
    own = {"publishes": ports.publishes, "accepts": ports.accepts}
    linked = {
        "reads": [link.port for link in ports.reads],
        "delivers": [link.port for link in ports.delivers],
    }
    print_columns(
        (verb, ", ".join(port.name for port in each)) for verb, each in (own | linked).items() if each
    )


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return (
        ""
        if field.default is None
        else json.dumps(np.asarray(field.default).tolist()).replace(".0,", ",").replace(".0]", "]")
    )
