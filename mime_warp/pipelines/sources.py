"""A sweep's scenes, each with the files that it reads."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mime_warp.core.errors import SceneError
from mime_warp.core.files import FileCache, caching_reads, paths_in, read_bytes
from mime_warp.geometry.shapes import MeshFile
from mime_warp.importers.scene_file import read_description
from mime_warp.kinds.base import Kind
from mime_warp.scene.description import SceneDescription
from mime_warp.scene.inputs import named_files, read_files


class SceneSource(NamedTuple):
    scene: SceneDescription
    files: FileCache  # all that building it reads
    digests: dict[str, str]  # of its files, by relative paths, so that the folder can be moved


class SceneSources:
    """Reads each file once, so that an edit during a sweep does not affect later points.

    Only USD is reread.
    """

    def __init__(self, path: Path, assignments: Sequence[str]) -> None:
        self._path, self._assignments = path, assignments
        self._folder = Path(os.path.realpath(path.parent))
        self._cache: FileCache = {}
        self._of_nodes: dict[tuple[Any, ...], FileCache] = {}
        self._digests: dict[Path, str] = {}
        self._named = {path.absolute()}

    def inputs(self) -> set[Path]:
        """The files that the scenes so far read, those that were refused among them."""
        return self._named | paths_in(self._cache)

    def read(self, assignments: Sequence[str]) -> SceneSource:
        with caching_reads(self._cache) as documents:
            scene = read_description(self._path, [*self._assignments, *assignments])
        self._named.update(named_files(scene.nodes))
        files: FileCache = {}
        for node in scene.nodes.values():
            files |= self._files_of(node)
        paths = (path for path in documents | files if isinstance(path, Path))
        return SceneSource(scene, files, {self._name(path): self._digest(path) for path in paths})

    def _files_of(self, node: Kind) -> FileCache:
        shape = getattr(node, "shape", None)
        mesh = shape.file if isinstance(shape, MeshFile) else None
        named = (tuple(named_files(getattr(node, name))) for name in node.mw_file_settings)
        key = mesh, *named, getattr(node, "collide", None)
        if key not in self._of_nodes:
            with caching_reads(self._cache) as files:
                read_files(node)
            self._of_nodes[key] = files
        return self._of_nodes[key]

    def are_unchanged(self, digests: Mapping[str, str]) -> bool:
        return all(self._digest(self._folder / name) == digest for name, digest in digests.items())

    def _name(self, path: Path) -> str:
        whole = Path(os.path.realpath(path.parent), path.name)
        return os.path.relpath(whole, self._folder) if whole.anchor == self._folder.anchor else str(whole)

    def _digest(self, path: Path) -> str:
        if path not in self._digests:
            self._digests[path] = ""
            with caching_reads(self._cache), suppress(SceneError):
                self._digests[path] = hashlib.sha256(read_bytes(path)).hexdigest()
        return self._digests[path]
