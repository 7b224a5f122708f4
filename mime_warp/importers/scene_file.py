"""Scene files."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from mime_warp.core.errors import Refusal, SceneError, refuse
from mime_warp.core.faults import refusing_excess
from mime_warp.core.files import paths_in, tracking_reads
from mime_warp.core.settings import SettingsError, node_path, refusals_of
from mime_warp.exporters import formats
from mime_warp.graph.extensions import find_kind
from mime_warp.importers.assignments import override, split_assignment
from mime_warp.importers.documents import is_rig, read_document
from mime_warp.kinds.arm import Arm
from mime_warp.kinds.registry import unknown_kind_fix
from mime_warp.model.scene_settings import FORMAT, PLACES, SceneSettings
from mime_warp.scene.description import SceneDescription
from mime_warp.scene.scene import LoadedScene, Scene
from mime_warp.scene.sections import SECTIONS, SectionReader

URDF_SUFFIXES = (".urdf", ".xacro")  # the reader says how to expand the second
MJCF_SUFFIXES = (".xml", ".mjcf")
URDF_DT = 0.002  # s


def load(path: str | os.PathLike[str], *, keyframe: str | None = None) -> Scene:
    """The scene in a TOML or JSON file, a RigWorks document, a URDF, an MJCF model or a USD stage.

    An MJCF model starts at its `keyframe` of that name. If a setting is refused, the error also lists
    everything else that is wrong with the scene.
    """
    return read_scene(Path(path), [] if keyframe is None else [tomli_w.dumps({"keyframe": keyframe}).strip()])


def read_scene(path: Path, assignments: Iterable[str] = ()) -> Scene:
    """`assignments` are those of `--set`."""
    return LoadedScene(read_description(path, assignments))


def read_description(path: Path, assignments: Iterable[str] = ()) -> SceneDescription:
    try:
        with refusing_excess("reading the scene"), tracking_reads() as documents:
            document, notes, is_translated = _tables_of(path, assignments := list(assignments))
            override(document, assignments)
            if path.suffix.lower() in MJCF_SUFFIXES:
                document.pop("keyframe", None)
            scene = _Reader(path).read(document)
            if path.suffix.lower() in URDF_SUFFIXES and isinstance(arm := scene.nodes.get(path.stem), Arm):
                _check_lone_arm(path.stem, arm)
    except SceneError as error:
        raise SceneError(error.refusals, str(path)) from None
    scene.source, scene.notes = str(path), notes
    scene.documents = frozenset({path.absolute(), *paths_in(documents)})
    scene.own_file = None if is_translated else path.absolute()
    return scene


def _tables_of(path: Path, assignments: list[str]) -> tuple[dict[str, Any], list[str], bool]:
    """A scene file's tables, notes on what they leave out, and whether they come from another format."""
    if path.suffix.lower() in URDF_SUFFIXES:
        return {"world": {"dt": URDF_DT}, "nodes": {path.stem: {"kind": "arm", "urdf": path.name}}}, [], True
    if path.suffix.lower() in MJCF_SUFFIXES:
        from mime_warp.importers.mjcf.translate import translate_model

        chosen: dict[str, Any] = {}
        override(chosen, (each for each in assignments if split_assignment(each)[0] == ["keyframe"]))
        return *translate_model(path, str(chosen["keyframe"]) if chosen else None), True
    if path.suffix.lower() in formats.USD:
        from mime_warp.importers.usd.translate import translate_stage

        return *translate_stage(path), True
    document = read_document(path)
    if not is_rig(path, document):
        return document, [], False
    from mime_warp.importers.rig.translate import translate

    return *translate(document, path), True


def _check_lone_arm(name: str, arm: Arm) -> None:
    """A bare URDF has no table in which to set `collide`, so its refusal says how to do that."""
    try:
        arm.tree()
    except SceneError as error:
        option = shlex.quote(f"{node_path(name)}.collide=false")
        raise SceneError(
            replace(refusal, fix=f"{refusal.fix} On the command line, add --set {option}")
            if "collide = false" in refusal.fix
            else refusal
            for refusal in refusals_of(name, error)
        ) from None


class _Reader(SectionReader):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._folder = path.parent
        self._refused_nodes: list[str] = []

    def read(self, document: dict[str, Any]) -> SceneDescription:
        _check_format(document.get("format", FORMAT))
        self.table(document, "", ["format", *SECTIONS, "nodes"])
        sections = {name: self.table(document.get(name, {}), name, keys) for name, keys in SECTIONS.items()}
        scene = self._scene(sections)
        for name, values in self.table(document.get("nodes", {}), "nodes").items():
            self._add(scene, name, values)
        self.fill(scene.contacts, sections["contact"], "contact")
        self.fill(scene.subscenes, sections["subscenes"], "subscenes")
        if self.refusals:
            try:
                scene.plan(self._refused_nodes)
            except SceneError as error:
                self.refusals += error.refusals
            raise SceneError(self.refusals)
        return scene

    def _scene(self, sections: dict[str, dict[str, Any]]) -> SceneDescription:
        values = {
            name: sections[table][key] for name, (table, key) in PLACES.items() if key in sections[table]
        }
        try:
            return SceneDescription(SceneSettings(**values))
        except SettingsError as error:
            for problem in error.problems:
                name, *rest = problem.path
                self.refusals.append(problem._replace(path=(*PLACES[str(name)], *rest)).refusal(""))
                values.pop(str(name), None)
            return SceneDescription(SceneSettings(**values))

    def _add(self, scene: SceneDescription, name: str, given: Any) -> None:
        place = node_path(name)
        values = dict(self.table(given, place))
        for key, table in (
            ("contact_element", scene.contacts),
            ("subscene", scene.subscenes),
        ):
            if isinstance(values.get(key), str) and values[key]:
                table.create(values[key])  # now, so that its pairs are not refused if the node is
        kind = values.pop("kind", None)
        try:
            if isinstance(kind, str) and (found := find_kind(kind)):
                return scene.add(name, found(**self._with_files_found(found, values)))
            if isinstance(given, dict):
                message = f"{place}: " + (
                    "it has no `kind`." if kind is None else f"there is no kind {kind!r}."
                )
                self.refusals.append(
                    Refusal("kind.unknown", name, message, unknown_kind_fix(str(kind or "")))
                )
        except SettingsError as error:
            self.refusals += [problem.refusal(place, name) for problem in error.problems]
        except SceneError as error:
            self.refusals += error.refusals
        self._refused_nodes.append(name)

    def _with_files_found(self, kind: Any, values: dict[str, Any]) -> dict[str, Any]:
        for key in values.keys() & kind.mw_file_settings:
            if isinstance(given := values[key], str):
                values = values | {key: self._beside(given)}
            elif isinstance(given, dict) and isinstance(given.get("file"), str):
                values = values | {key: given | {"file": self._beside(given["file"])}}
            elif isinstance(given, list):
                values = values | {key: [self._beside(v) if isinstance(v, str) else v for v in given]}
        shape = values.get("shape")
        if isinstance(shape, str):
            return values | {"shape": self._beside(shape)}
        if isinstance(shape, dict) and isinstance(shape.get("file"), str):
            return values | {"shape": shape | {"file": self._beside(shape["file"])}}
        return values

    def _beside(self, name: str) -> Path:
        """A path relative to the scene file. One saved on Windows may have backslashes."""
        folder = Path(os.path.realpath(self._folder))
        return folder / (name if os.path.exists(folder / name) else name.replace("\\", "/"))


def _check_format(version: Any) -> None:
    if isinstance(version, bool) or version != FORMAT:
        is_later = isinstance(version, int | float) and version > FORMAT
        fix = "Upgrade mime-warp." if is_later else f"Write format = {FORMAT}, or leave it out."
        raise refuse(
            "setting.invalid",
            f"The file has format {version!r}, and this release reads format {FORMAT}.",
            fix,
        )
