"""`mime-warp inspect`."""

import json
from argparse import Namespace
from typing import Any

from mime_warp.cli.tables import print_columns
from mime_warp.errors import SceneError
from mime_warp.geometry.files import load_mesh


def main(options: Namespace) -> None:
    mesh = load_mesh(options.file)
    notes = list(mesh.notes)
    try:
        volume = mesh.volume
    except SceneError as error:
        volume = None
        notes.append(error.refusals[0].message)
    used = mesh.vertices[mesh.triangles.ravel()]
    facts: dict[str, Any] = {
        "vertices": len(mesh.vertices),
        "triangles": len(mesh.triangles),
        "tets": len(getattr(mesh, "tets", ())),
        "closed": mesh.closed,
        "volume": volume,
        "size": (used.max(axis=0) - used.min(axis=0)).tolist(),
    }
    if options.json:
        print(json.dumps(facts | {"notes": notes}, indent=2))
        return
    facts["closed"] = "yes" if mesh.closed else "no"
    facts["volume"] = "none" if volume is None else f"{volume:.6g} m^3"
    facts["size"] = " x ".join(f"{length:.4g}" for length in facts["size"]) + " m"
    print(f"{options.file}, read as metres")
    print_columns([*facts.items(), *(("note", note) for note in notes)])
