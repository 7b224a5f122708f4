"""The prims that stand for one node, a class for each way of moving."""

from typing import Any, Protocol

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, Vt

from mime_warp.arrays import Floats, Ints
from mime_warp.exporters.frames import Visual
from mime_warp.exporters.palette import Color
from mime_warp.exporters.placement import bounds, box_corners, merged_triangles
from mime_warp.geometry.poses import place, rotations

# Beyond this many times its own size from the origin, a node would lose its shape in float32.
FAR = 1000.0


class SampledPrim(Protocol):
    attributes: list[Usd.Attribute]  # those that change with time

    def sample(self, state: Floats) -> tuple[list[Any], Floats]:
        """The attributes' values for `state`, as a frame holds it, and (2, 3) world bounds in m."""


class Body:
    """One rigid or fixed copy: a mesh under a translation and an orientation, both in double precision."""

    def __init__(self, stage: Usd.Stage, path: Sdf.Path, visual: Visual, color: Color) -> None:
        self.attributes = _pose_attributes(_shape(stage, path, visual, color))
        self._corners = box_corners(_shape_bounds(visual))

    def sample(self, state: Floats) -> tuple[list[Any], Floats]:
        return _pose_values(state[0]), bounds(place(self._corners, state)[0])


class Instances:
    """Rigid or fixed copies: a point instancer with one prototype."""

    def __init__(self, stage: Usd.Stage, path: Sdf.Path, visual: Visual, color: Color) -> None:
        instancer, _ = define_instancer(stage, path, visual, color, len(visual.poses))
        self._corners = box_corners(_shape_bounds(visual))
        self._origin = local_origin(instancer, _start_bounds(visual))
        self.attributes = [*instance_attributes(instancer), instancer.CreateExtentAttr()]

    def sample(self, state: Floats) -> tuple[list[Any], Floats]:
        box = bounds(place(self._corners, state).reshape(-1, 3))
        poses = instance_values(state[:, :3] - self._origin, state[:, 3:])
        return [*poses, vec3_array(box - self._origin)], box


class Deformable:
    """One mesh of sampled points, holding every copy in turn."""

    def __init__(self, stage: Usd.Stage, path: Sdf.Path, visual: Visual, color: Color) -> None:
        mesh = _mesh(stage, path, merged_triangles(visual), color)
        self._origin = local_origin(mesh, _start_bounds(visual))
        self.attributes = [mesh.CreatePointsAttr(), mesh.CreateExtentAttr()]

    def sample(self, state: Floats) -> tuple[list[Any], Floats]:
        points = state.reshape(-1, 3)
        box = bounds(points)
        return [vec3_array(points - self._origin), vec3_array(box - self._origin)], box


class Curves:
    """A rod: linear curves of sampled points, one for each copy."""

    def __init__(self, stage: Usd.Stage, path: Sdf.Path, visual: Visual, radii: Floats, color: Color) -> None:
        curves, tokens = UsdGeom.BasisCurves.Define(stage, path), UsdGeom.Tokens
        curves.CreateTypeAttr(tokens.linear)
        curves.CreateWrapAttr(tokens.periodic if visual.is_loop else tokens.nonperiodic)
        curves.CreateCurveVertexCountsAttr(_integers(np.full(len(visual.poses), len(radii))))
        widths = np.tile(2.0 * radii, len(visual.poses)).astype(np.float32)
        curves.CreateWidthsAttr(Vt.FloatArray.FromNumpy(widths))
        curves.SetWidthsInterpolation(tokens.vertex)
        curves.CreateDisplayColorAttr(vec3_array(np.array([color])))
        self._origin, self._radius = local_origin(curves, _start_bounds(visual)), float(radii.max())
        self.attributes = [curves.CreatePointsAttr(), curves.CreateExtentAttr()]

    def sample(self, state: Floats) -> tuple[list[Any], Floats]:
        points = state.reshape(-1, 3)
        box = bounds(points) + np.array([[-self._radius], [self._radius]])
        return [vec3_array(points - self._origin), vec3_array(box - self._origin)], box


class Planes:
    """A half-space: one plane, or a group of them if it has copies."""

    def __init__(self, stage: Usd.Stage, path: Sdf.Path, visual: Visual, color: Color) -> None:
        paths = [path]
        if len(visual.poses) != 1:
            UsdGeom.Xform.Define(stage, path)
            paths = [path.AppendChild(f"plane_{copy}") for copy in range(len(visual.poses))]
        self._poses, self._paths = visual.poses, paths
        for plane_path, pose in zip(paths, visual.poses, strict=True):
            plane = UsdGeom.Plane.Define(stage, plane_path)
            plane.CreateAxisAttr(UsdGeom.Tokens.z)
            plane.CreateDisplayColorAttr(vec3_array(np.array([color])))
            _set_pose(plane, pose)

    def cover(self, stage: Usd.Stage, box: Floats) -> None:
        """Make each plane a square that reaches under all of `box` (2, 3), with room to spare."""
        margin = 0.5 * float(np.linalg.norm(box[1] - box[0]))
        for path, pose, axes in zip(self._paths, self._poses, rotations(self._poses), strict=True):
            plane = UsdGeom.Plane.Get(stage, path)
            half = float(np.abs((box_corners(box) - pose[:3]) @ axes[:, :2]).max()) + margin
            plane.CreateWidthAttr(2.0 * half)
            plane.CreateLengthAttr(2.0 * half)
            plane.CreateExtentAttr(vec3_array(np.array([[-half, -half, 0.0], [half, half, 0.0]])))


def define_prims(stage: Usd.Stage, path: Sdf.Path, visual: Visual, color: Color) -> SampledPrim:
    """The prims of any visual but a plane."""
    if visual.radii is not None:
        return Curves(stage, path, visual, visual.radii, color)
    if visual.motion == "deformable":
        return Deformable(stage, path, visual, color)
    if len(visual.poses) == 1:
        return Body(stage, path, visual, color)
    return Instances(stage, path, visual, color)


def define_instancer(
    stage: Usd.Stage, path: Sdf.Path, visual: Visual, color: Color, count: int
) -> tuple[UsdGeom.PointInstancer, UsdGeom.Mesh]:
    """Of `count` instances of the visual's shape, which is returned too."""
    instancer = UsdGeom.PointInstancer.Define(stage, path)
    prototypes = UsdGeom.Scope.Define(stage, path.AppendChild("Prototypes"))
    shape = _shape(stage, prototypes.GetPath().AppendChild("shape"), visual, color)
    instancer.CreatePrototypesRel().AddTarget(shape.GetPath())
    instancer.CreateProtoIndicesAttr(_integers(np.zeros(count, np.int64)))
    return instancer, shape


def _mesh(stage: Usd.Stage, path: Sdf.Path, triangles: Ints, color: Color) -> UsdGeom.Mesh:
    mesh = UsdGeom.Mesh.Define(stage, path)
    mesh.CreateFaceVertexCountsAttr(_integers(np.full(len(triangles), 3)))
    mesh.CreateFaceVertexIndicesAttr(_integers(triangles.ravel()))
    mesh.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    mesh.CreateDisplayColorAttr(vec3_array(np.array([color])))
    return mesh


def _shape(stage: Usd.Stage, path: Sdf.Path, visual: Visual, color: Color) -> UsdGeom.Mesh:
    mesh = _mesh(stage, path, visual.triangles, color)
    mesh.CreatePointsAttr(vec3_array(visual.vertices))
    mesh.CreateExtentAttr(vec3_array(_shape_bounds(visual)))
    if visual.motion == "fixed":
        mesh.CreateDoubleSidedAttr(True)
    return mesh


def _shape_bounds(visual: Visual) -> Floats:
    """A body without a shape is a point."""
    return bounds(visual.vertices) if len(visual.vertices) else np.zeros((2, 3))


def _start_bounds(visual: Visual) -> Floats:
    return bounds(place(box_corners(_shape_bounds(visual)), visual.poses).reshape(-1, 3))


def local_origin(prim: UsdGeom.Xformable, box: Floats) -> Floats:
    """Where the prim's float32 points are measured from: the world's origin, unless that is far away."""
    low, high = box
    center = 0.5 * (low + high)
    if np.linalg.norm(center) <= FAR * np.linalg.norm(high - low):
        return np.zeros(3)
    prim.AddTranslateOp(UsdGeom.XformOp.PrecisionDouble).Set(Gf.Vec3d(*center.tolist()))
    return center


def _set_pose(prim: UsdGeom.Xformable, pose: Floats) -> None:
    for attribute, value in zip(_pose_attributes(prim), _pose_values(pose), strict=True):
        attribute.Set(value)


def _pose_attributes(prim: UsdGeom.Xformable) -> list[Usd.Attribute]:
    double = UsdGeom.XformOp.PrecisionDouble
    return [prim.AddTranslateOp(double).GetAttr(), prim.AddOrientOp(double).GetAttr()]


def _pose_values(pose: Floats) -> list[Any]:
    return [Gf.Vec3d(*pose[:3].tolist()), Gf.Quatd(*pose[3:].tolist())]


def instance_attributes(instancer: UsdGeom.PointInstancer) -> list[Usd.Attribute]:
    """An instancer's attributes.

    USD prefers `orientationsf`; older readers know only the float16 `orientations`.
    """
    return [
        instancer.CreatePositionsAttr(),
        instancer.CreateOrientationsfAttr(),
        instancer.CreateOrientationsAttr(),
    ]


def instance_values(positions: Floats, quaternions: Floats) -> list[Any]:
    """For `instance_attributes`."""
    turns = np.ascontiguousarray(quaternions[:, [1, 2, 3, 0]])  # Vt's buffers put the real part last
    return [
        vec3_array(positions),
        Vt.QuatfArray.FromNumpy(turns.astype(np.float32)),
        Vt.QuathArray.FromNumpy(turns.astype(np.float16)),
    ]


def vec3_array(rows: Floats) -> Any:
    return Vt.Vec3fArray.FromNumpy(np.ascontiguousarray(rows, dtype=np.float32).reshape(-1, 3))


def _integers(values: Ints) -> Any:
    return Vt.IntArray.FromNumpy(np.ascontiguousarray(values, dtype=np.int32))
