"""Recordings as USD stages."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pxr import Sdf, Tf, Usd, UsdGeom

from mime_warp.arrays import Floats
from mime_warp.exporters import formats
from mime_warp.exporters.frames import Frame, Layout, Visual
from mime_warp.exporters.palette import Color, node_colors
from mime_warp.exporters.placement import bounds, world_vertices
from mime_warp.exporters.staging import OutputPath, StagedWriter
from mime_warp.exporters.usd_names import prim_names
from mime_warp.exporters.usd_prims import Planes, Track, define_track

FORMAT = 1
WORLD = Sdf.Path("/World")
FLUSH_BYTES = 32 << 20  # of frames taken in between saves
# Upper estimates of the disk that a byte of float64 or int64 data takes, in each form.
BINARY_GROWTH = 2
TEXT_GROWTH = 5
NODE_BYTES = 512  # counted for each node, beside its arrays


class UsdWriter(StagedWriter):
    """Writes a stage in metres, with a prim under /World for each node and a time code for each frame."""

    def __init__(self, path: OutputPath, layout: Layout) -> None:
        super().__init__(path, formats.USD)
        self._rate = float(f"{1.0 / layout.frame_interval:.15g}")  # time codes a second
        self._tracks: dict[str, Track] = {}
        self._planes: list[Planes] = []
        self._bounds = np.empty((0, 3))  # m: around all that has been anywhere
        self._time_codes: tuple[float, float] | None = None  # the first and the last
        self._saved_bytes = 0
        self._unsaved_bytes = sum(
            NODE_BYTES + v.vertices.nbytes + v.triangles.nbytes + v.poses.nbytes for v in layout.visuals
        )
        # Every format starts as a binary layer, since saving one moves its arrays out of memory.
        self._binary = self._staging.folder / "scene.usdc"
        try:
            with self._staging.writing(), _usd_errors():
                self._stage = Usd.Stage.CreateNew(str(self._binary))
                self._define_world(layout)
        except BaseException:
            self.discard()
            raise

    def _define_world(self, layout: Layout) -> None:
        stage = self._stage
        UsdGeom.SetStageMetersPerUnit(stage, 1.0)
        UsdGeom.SetStageUpAxis(stage, layout.up.upper())
        stage.SetTimeCodesPerSecond(self._rate)
        stage.SetFramesPerSecond(self._rate)
        stage.GetRootLayer().customLayerData = {"generator": "mime_warp", "format": FORMAT}
        stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, WORLD).GetPrim())
        children: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
        for visual in layout.visuals:
            for depth, name in enumerate(visual.path):
                children[visual.path[:depth]][name] = None
        paths: dict[tuple[str, ...], Sdf.Path] = {(): WORLD}
        for parent, names in children.items():
            UsdGeom.Xform.Define(stage, paths[parent])
            paths |= {
                (*parent, name): paths[parent].AppendChild(own) for name, own in prim_names([*names]).items()
            }
        colors = node_colors(layout)
        for visual in layout.visuals:
            self._define_node(paths[visual.path], visual, colors[visual.name])
        for steps, path in list(paths.items())[1:]:
            stage.GetPrimAtPath(path).SetMetadata("displayName", steps[-1])

    def _define_node(self, path: Sdf.Path, visual: Visual, color: Color) -> None:
        if visual.motion == "plane":
            self._planes.append(Planes(self._stage, path, visual, color))
            return
        track = self._tracks[visual.name] = define_track(self._stage, path, visual, color)
        # The start is each attribute's default, for readers that ask for no particular time.
        start = world_vertices(visual, {}) if visual.motion == "deformable" else visual.poses
        self._include([track.sample(start, Usd.TimeCode.Default())])

    def _record(self, frame: Frame) -> None:
        code = frame.time * self._rate
        if abs(code - round(code)) < 1e-4:  # a clock that adds up steps drifts off the whole numbers
            code = float(round(code))
        states = {name: state for name, state in frame.moving.items() if name in self._tracks}
        unsaved = self._unsaved_bytes + sum(state.nbytes for state in states.values())
        copy_growth = {".usda": TEXT_GROWTH, ".usdz": BINARY_GROWTH}.get(self._staging.suffix, 0)
        self._staging.reserve(BINARY_GROWTH * unsaved + copy_growth * (self._saved_bytes + unsaved))
        self._unsaved_bytes = unsaved
        with _usd_errors():
            boxes = [self._tracks[name].sample(state, Usd.TimeCode(code)) for name, state in states.items()]
            self._include(boxes)
            self._time_codes = (self._time_codes[0] if self._time_codes else code, code)
            if self._unsaved_bytes > FLUSH_BYTES:
                self._staging.release()
                self._save()
                self._staging.reserve(copy_growth * self._saved_bytes)

    def _include(self, boxes: list[Floats]) -> None:
        points = np.concatenate([self._bounds, *boxes])
        points = points[np.isfinite(points).all(axis=1)]
        if len(points):
            self._bounds = bounds(points)

    def _save(self) -> None:
        if not self._stage.GetRootLayer().Save():
            raise OSError("USD could not save the stage")
        self._saved_bytes += self._unsaved_bytes
        self._unsaved_bytes = 0

    def _finish(self, file: Path) -> None:
        with _usd_errors():
            first, last = self._time_codes or (0.0, 0.0)
            self._stage.SetStartTimeCode(first)
            self._stage.SetEndTimeCode(last)
            has_size = len(self._bounds) and np.ptp(self._bounds, axis=0).any()
            for planes in self._planes:
                planes.cover(self._bounds if has_size else np.array([[-0.5] * 3, [0.5] * 3]))
            if file.suffix == ".usda":
                if not self._stage.GetRootLayer().Export(str(file)):
                    raise OSError("USD could not save the stage")
                return
            self._save()
            if file.suffix == ".usdz":
                _package(self._binary, file)
            else:
                self._binary.replace(file)


def _package(layer: Path, file: Path) -> None:
    zip_writer = getattr(Sdf, "ZipFileWriter", None) or Usd.ZipFileWriter  # older releases keep it in Usd
    package = zip_writer.CreateNew(str(file))
    if not (package.AddFile(str(layer), layer.name) and package.Save()):
        raise OSError("USD could not pack the stage")


@contextmanager
def _usd_errors() -> Iterator[None]:
    """USD reports a failing disk with an exception of its own."""
    try:
        yield
    except Tf.ErrorException as error:
        raise OSError(f"USD reports: {error.args[0].commentary}") from error
