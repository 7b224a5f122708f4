"""The shapes of a plan that rays can meet."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.poses import ORIGIN, pose_of
from mime_warp.geometry.primitives import Cylinder, Torus
from mime_warp.kernels.sensors import scenery
from mime_warp.kinds.sensors import Meshes
from mime_warp.kinds.systems.ray_meshes import RayMesh, ray_mesh
from mime_warp.model.bodies import BodyModel
from mime_warp.model.rods import RodModel
from mime_warp.model.roundness import shape_and_facets
from mime_warp.model.shapes import FAR, CollisionShape, RoundShape, Surface
from mime_warp.robots.trees import LinkMesh, Tree
from mime_warp.runtime.plan import Plan

Color = tuple[float, float, float]


class Form(NamedTuple):
    """One shape, in the frame of its body."""

    shape: int  # see `kernels/sensors/scenery.py`
    pose: Floats  # (7,) of the centre of its box
    half_size: Floats  # (3,) m
    colors: Sequence[Color | None]  # of its parts
    mesh: RayMesh | None = None


class Sight(NamedTuple):
    """A form on every copy of a node, or on one of its frames."""

    node: str
    frame: int | None
    form: Form


def sights_of(plan: Plan, meshes: Meshes) -> list[Sight]:
    """Planes come first, since a ray that has met one needs fewer tests of the rest."""
    sights = []
    for name, node in plan.nodes.items():
        if node.model and not node.model.shape.is_empty:
            sights.append(Sight(name, None, _body_form(node.model)))
        for index, frame in enumerate(node.names.frames if node.tree else ()):
            assert node.tree
            sights += [Sight(name, index, form) for form in _link_forms(_shown(node.tree, frame, meshes))]
    return sorted(sights, key=lambda sight: sight.form.shape)


def _shown(tree: Tree, frame: str, meshes: Meshes) -> Sequence[LinkMesh]:
    """A robot that has meshes of only one sort shows those."""
    visuals, collisions = tree.visuals.get(frame, ()), tree.collisions.get(frame, ())
    if not tree.collisions or (meshes == "visual" and tree.visuals):
        return visuals
    largest = max(visuals, key=lambda mesh: len(mesh.triangles), default=None)
    return [mesh._replace(color=largest.color if largest else mesh.color) for mesh in collisions]


def _body_form(model: BodyModel) -> Form:
    if not model.shape.is_bounded:
        return Form(scenery.PLANE, ORIGIN, np.full(3, FAR), [model.color])
    if exact := _round_form(model.shape, model.color):
        return exact
    radii = model.radii[model.segments].max(axis=1) if isinstance(model, RodModel) else 0.0
    form = _mesh_form([LinkMesh(model.surface.vertices, model.surface.triangles, color=model.color)], radii)
    return form._replace(shape=scenery.DEFORMING) if model.motion == "deformable" else form


def _link_forms(meshes: Sequence[LinkMesh]) -> Iterator[Form]:
    """Each round shape is one, and all other meshes together are one."""
    plain = []
    for mesh in (mesh for mesh in meshes if len(mesh.triangles)):
        shape, _ = shape_and_facets(mesh.primitive, Surface(mesh.vertices, mesh.triangles))
        if exact := _round_form(shape, mesh.color):
            yield exact
        else:
            plain.append(mesh)
    if plain:
        yield _mesh_form(plain)


def _round_form(shape: CollisionShape, color: Color | None) -> Form | None:
    if not isinstance(shape, RoundShape) or isinstance(shape.primitive, Torus):
        return None
    kind = scenery.CYLINDER if isinstance(shape.primitive, Cylinder) else scenery.CAPSULE
    return Form(kind, shape.pose, shape.extents(np.array([0.0, 0.0, 1.0])), [color])


def _mesh_form(parts: Sequence[LinkMesh], radii: Floats | float = 0.0) -> Form:
    mesh = ray_mesh([(part.vertices, part.triangles) for part in parts], radii)
    return Form(scenery.MESH, pose_of(mesh.center), mesh.half_size, [part.color for part in parts], mesh)
