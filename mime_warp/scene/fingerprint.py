"""Tells scenes apart by what their users wrote. Checkpoints hold these digests, so they must never change."""

import hashlib
import json
import numbers
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from mime_warp.core.errors import SceneError
from mime_warp.core.files import FileCache, read_bytes
from mime_warp.core.settings import AFTER_FORMAT_1, INTERNAL, Settings, node_path
from mime_warp.geometry.meshes import TetMesh, TriMesh
from mime_warp.geometry.primitives import RoundSolid
from mime_warp.graph.references import NodeReference
from mime_warp.model.scene_settings import PLACES
from mime_warp.scene.description import SceneDescription

PHYSICAL = ("dt", "up", "gravity", "gap", "stick_speed", "tolerance")  # of a scene's own settings
INCIDENTAL = ("color", "packages")  # of a node's


def fingerprint_of(scene: SceneDescription) -> dict[str, str]:
    """A digest for each setting that bears on the motion and is not at its default, by its path."""
    values = {".".join(PLACES[name]): getattr(scene.settings, name) for name in PHYSICAL}
    for section, table in (("contact", scene.contacts), ("subscenes", scene.subscenes)):
        values |= {f"{section}.default.{key}": value for key, value in table.default.given().items()}
        values[f"{section}.pairs"] = sorted(table.pairs.items()) or None
    for name, node in scene.nodes.items():
        given = {"kind": getattr(node, "kind", type(node).__name__), **node.given()}
        values |= {f"{node_path(name)}.{key}": given[key] for key in given if key not in INCIDENTAL}
    return {
        path: _digest(json.dumps(_plain(value), sort_keys=True).encode())
        for path, value in values.items()
        if value is not None
    }


def read_anew(scene: SceneDescription) -> set[str]:
    """The paths whose digests differ from those of the releases that had no exact shapes.

    Their importers meshed the primitives that need a `center` or an `axis`, left out restitution, and kept
    friction to 1. A checkpoint of theirs is still of the same stage or RigWorks document.
    """
    if not scene.documents or scene.own_file:
        return set()
    paths = {"contact.pairs"}
    for name, node in scene.nodes.items():
        paths.add(f"{node_path(name)}.contact_element")
        if isinstance(shape := getattr(node, "shape", None), RoundSolid) and shape.is_placed:
            paths.add(f"{node_path(name)}.shape")
    return paths


def digests_of(files: FileCache) -> dict[str, list[str]]:
    """Digests of the files that a build has read, such as a robot's meshes, by their bare names."""
    digests: dict[str, list[str]] = {}
    for path, data in files.items():
        if isinstance(path, Path) and isinstance(data, bytes):
            digests.setdefault(path.name, []).append(_file_digest(data))
    return digests


def _file_digest(data: bytes) -> str:
    return _digest(data.replace(b"\r\n", b"\n"))  # git may change how lines end


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, numbers.Real | np.bool_):
        return float(value) + 0.0
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return [*value.shape, _digest((value + 0.0).astype("<f8").tobytes())]
    if isinstance(value, Path):  # by its contents, since a file may be moved
        try:
            return _file_digest(read_bytes(value))
        except SceneError:  # a folder, or a file that a user's kind is yet to write
            return None
    if isinstance(value, NodeReference):
        return [value.node, value.copy, value.frame, value.joint]
    if isinstance(value, TriMesh | TetMesh):
        return _plain([value.vertices, value.tets if isinstance(value, TetMesh) else value.triangles])
    if isinstance(value, Settings):
        return _plain({"type": getattr(value, "type", None), **value.given()})
    if isinstance(value, BaseModel | Mapping):
        return {str(key): _plain(item) for key, item in dict(value).items()}
    if is_dataclass(value):
        return {  # format 1 spells the key of an internal field with a leading underscore
            "_" * (each.metadata == INTERNAL) + each.name: _plain(item)
            for each in fields(value)
            if (item := getattr(value, each.name)) is not None or each.metadata != AFTER_FORMAT_1
        }
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return type(value).__name__  # a user's kind may hold anything
