"""A stage that mime_warp recorded, as a source. Its frames are read from the file as they are shown."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Sdf, Tf, Usd, UsdGeom

from mime_warp.arrays import Floats, Ints
from mime_warp.core.files import unreadable
from mime_warp.exporters.frames import Visual
from mime_warp.exporters.usd.prim_tree import FORMAT, WORLD
from mime_warp.geometry.poses import ORIGIN, compose, place, pose_of
from mime_warp.importers.usd.opening import open_stage
from mime_warp.model.bodies import Motion
from mime_warp.robots.diagnostics import Diagnostics
from mime_warp.viewer.source import Frame, History, Source, Vectors
from mime_warp.viewer.viewport import centers_of, viewport_of

FRAMED = 12  # frames that the camera takes in


def is_recording(path: Path) -> bool:
    """Any other stage is a scene, and its importer says what is wrong with one that cannot be opened."""
    try:
        layer: Any = path.is_file() and Sdf.Layer.OpenAsAnonymous(str(path.absolute()), metadataOnly=True)
    except (Tf.ErrorException, UnicodeError):
        return False
    return bool(layer) and layer.customLayerData.get("generator") == "mime_warp"


def read_recording(path: Path) -> Source:
    stage = open_stage(path, Diagnostics(path))
    if (found := stage.GetRootLayer().customLayerData.get("format")) != FORMAT:
        raise unreadable(
            path, f"it has format {found!r}, and this release reads {FORMAT}", "Upgrade mime-warp."
        )
    if not stage.GetPrimAtPath(WORLD):
        raise unreadable(path, f"it has no prim {WORLD}", "Record it again.")
    frames = _Frames(stage)
    up: Any = UsdGeom.GetStageUpAxis(stage).lower()
    run = [frames[index].moving() for index in np.unique(np.linspace(0, len(frames) - 1, FRAMED, dtype=int))]
    return Source(
        title=path.name,
        up=up,
        interval=1.0 / stage.GetTimeCodesPerSecond(),
        viewport=viewport_of(frames.visuals, up, run, centers_of(run[0])),
        visuals=frames.visuals,
        has_fields=bool(frames[0].fields),
        history=History(frames, frames.times),
    )


class _Frames(Sequence[Frame]):
    def __init__(self, stage: Usd.Stage) -> None:
        self._stage = stage  # prims do not keep it alive
        self.visuals: list[Visual] = []
        self._moving: dict[str, Callable[[float], Floats]] = {}
        self._arrows: dict[str, Usd.Prim] = {}
        self._codes: list[float] = []
        prims = iter(Usd.PrimRange(stage.GetPrimAtPath(WORLD)))
        for prim in prims:
            if prim.IsA(UsdGeom.Gprim) or prim.IsA(UsdGeom.PointInstancer):
                prims.PruneChildren()
                self._add(prim)
        self._codes = self._codes or [stage.GetStartTimeCode()]
        self.times = [code / stage.GetTimeCodesPerSecond() for code in self._codes]
        self._frame = lru_cache(2)(self._read)  # a page tells frames apart by their identity

    def _add(self, prim: Usd.Prim) -> None:
        names = ("points", "positions", "xformOp:translate")
        sampled = [each for each in map(prim.GetAttribute, names) if each and each.GetNumTimeSamples()]
        if sampled and not self._codes:
            self._codes = sampled[0].GetTimeSamples()
        if prim.HasAttribute("primvars:vector"):
            self._arrows[_names(prim)[-1]] = prim
            return
        shape, read = prim, partial(_pose, prim)
        motion: Motion = "rigid" if sampled else "fixed"
        if instancer := UsdGeom.PointInstancer(prim):
            shape = self._stage.GetPrimAtPath(instancer.GetPrototypesRel().GetTargets()[0])
            read = partial(_instance_poses, prim)
        elif sampled and sampled[0].GetName() == "points":
            motion, read = "deformable", partial(_points, prim, "points")
        start, name = self._stage.GetStartTimeCode(), str(prim.GetPath())
        vertices, triangles = _mesh(shape, start)
        tube: dict[str, Any] = {}
        if curves := UsdGeom.BasisCurves(prim):  # a rod, with a curve for each copy
            counts = curves.GetCurveVertexCountsAttr().Get()
            firsts = np.arange(counts[0] - (curves.GetWrapAttr().Get() != UsdGeom.Tokens.periodic))
            triangles = (firsts[:, None] + [0, 1, 1]) % counts[0]
            tube["radii"] = 0.5 * _rows(prim, "widths", start, counts[0])[0]
            motion, read = "deformable", partial(_points, prim, "points", copies=len(counts))
        if motion == "deformable":
            vertices, poses = read(start)[0], np.tile(ORIGIN, (len(read(start)), 1))
        else:
            poses = read(start)
        colors = UsdGeom.Gprim(shape).GetDisplayColorAttr().Get()
        color: Any = tuple(colors[0]) if colors else None
        kind = "plane" if prim.IsA(UsdGeom.Plane) else "mesh"
        self.visuals.append(
            Visual(name, motion, vertices, triangles, poses, color, _names(prim), kind, **tube)
        )
        if sampled:
            self._moving[name] = read

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, index: Any) -> Any:
        return self._frame(range(len(self))[index])

    def _read(self, index: int) -> Frame:
        code = self._codes[index]
        fields = {
            name: Vectors(_points(prim, "positions", code)[0], _rows(prim, "primvars:vector", code), "")
            for name, prim in self._arrows.items()
        }
        moving = {name: read(code) for name, read in self._moving.items()}
        return Frame(self.times[index], moving.copy, fields=fields)


def _names(prim: Usd.Prim) -> tuple[str, ...]:
    """From its node's down to its own, as they were in the scene."""
    own = prim.GetMetadata("displayName") or prim.GetName()
    return (own,) if prim.GetParent().GetPath() == WORLD else (*_names(prim.GetParent()), own)


def _rows(prim: Usd.Prim, name: str, code: float, width: int = 3) -> Floats:
    attribute = prim.GetAttribute(name)
    return np.array((attribute and attribute.Get(code)) or (), np.float64).reshape(-1, width)


def _mesh(prim: Usd.Prim, code: float) -> tuple[Floats, Ints]:
    return _rows(prim, "points", code), _rows(prim, "faceVertexIndices", code).astype(np.int64)


def _pose(prim: Usd.Prim, code: float) -> Floats:
    """(1, 7)."""
    matrix = UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(code)
    turn = matrix.ExtractRotationQuat()
    return np.array([[*matrix.ExtractTranslation(), turn.real, *turn.imaginary]])


def _points(prim: Usd.Prim, name: str, code: float, copies: int = 1) -> Floats:
    """(copies, n, 3) m, in the world."""
    return place(_rows(prim, name, code), _pose(prim, code)).reshape(copies, -1, 3)


def _instance_poses(prim: Usd.Prim, code: float) -> Floats:
    turns = _rows(prim, "orientationsf", code, 4)[:, [3, 0, 1, 2]]
    return compose(_pose(prim, code), pose_of(_rows(prim, "positions", code), turns))
