"""The meshes of geoms, in the coordinates of their bodies."""

import math
from functools import lru_cache

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.limits import ELEMENTS, check_limit
from mime_warp.geometry.geodesic import geodesic
from mime_warp.geometry.meshes import hull
from mime_warp.geometry.poses import axes_of, place
from mime_warp.geometry.primitives import Box, Capsule, Cylinder, RoundSolid, SolidPrimitive, Sphere
from mime_warp.robots.mjcf.library import mujoco
from mime_warp.robots.mjcf.model import Model
from mime_warp.robots.trees import LinkMesh

SHOWN_GROUPS = 3  # MuJoCo draws the groups below this
SHOWN_SEGMENTS, COLLIDING_SEGMENTS = 32, 16
ELLIPSOID_DIVISIONS = 12  # its facets are then within 0.2% of its radii
UNPAINTED = (0.5, 0.5, 0.5, 1.0)  # a geom of this colour takes its material's
COLOR_ROLES = [int(getattr(mujoco.mjtTextureRole, f"mjTEXROLE_{each}")) for each in ("RGB", "RGBA")]


def type_of(model: Model, geom: int) -> str:
    """As in the file."""
    return str(mujoco.mjtGeom(int(model.mj.geom_type[geom])).name.removeprefix("mjGEOM_").lower())


def rgba_of(model: Model, geom: int) -> list[float]:
    """A texture counts as its mean colour."""
    own, material = model.mj.geom_rgba[geom], int(model.mj.geom_matid[geom])
    rgba = model.mj.mat_rgba[material] if material >= 0 and tuple(own) == UNPAINTED else own
    if material >= 0:
        rgba = rgba * model.kept(("tint", material), lambda: _tint(model, material))
    return [round(min(max(float(each), 0.0), 1.0), 6) for each in rgba]


def _tint(model: Model, material: int) -> Floats:
    mj, tint = model.mj, np.ones(4)
    for texture in mj.mat_texid[material, COLOR_ROLES]:
        if texture >= 0:
            count, channels = (
                int(mj.tex_width[texture]) * int(mj.tex_height[texture]),
                mj.tex_nchannel[texture],
            )
            texels = mj.tex_data[mj.tex_adr[texture] :][: count * channels].reshape(count, channels)
            tint[:3] = texels[:, : 3 if channels >= 3 else 1].mean(axis=0) / 255.0
    return tint


def is_shown(model: Model, geom: int) -> bool:
    return bool(model.mj.geom_group[geom] < SHOWN_GROUPS and rgba_of(model, geom)[3] > 0.0)


def mesh_of(model: Model, geom: int, collides: bool) -> LinkMesh:
    """Of any geom but a plane: what it `collides` as, or else what it looks like."""

    def make() -> LinkMesh:
        mesh, pose = _centered(model, geom, collides), model.pose("geom", geom)
        red, green, blue, _ = rgba_of(model, geom)
        return mesh._replace(
            vertices=place(mesh.vertices, pose[None])[0],
            color=None if collides else (red, green, blue),
            primitive=mesh.primitive and mesh.primitive.moved(axes_of(pose[3:]), pose[:3]),
            name=model.names("geom")[geom],
        )

    return model.kept(("geom", geom, collides), make)


def _centered(model: Model, geom: int, collides: bool) -> LinkMesh:
    type, size, asset = type_of(model, geom), model.mj.geom_size[geom], int(model.mj.geom_dataid[geom])
    if type == "hfield":
        return _height_field(model, asset)
    if type in ("mesh", "sdf"):
        is_hull = collides and type == "mesh"
        return model.kept(("mesh", asset, is_hull), lambda: _mesh(model, asset, is_hull))
    if type == "ellipsoid":
        directions, triangles = geodesic(ELLIPSOID_DIVISIONS)
        return LinkMesh(directions * size, triangles, 4.0 / 3.0 * math.pi * float(size.prod()))
    return _primitive(type, tuple(size.tolist()), COLLIDING_SEGMENTS if collides else SHOWN_SEGMENTS)


@lru_cache(maxsize=256)
def _primitive(type: str, size: tuple[float, ...], segments: int) -> LinkMesh:
    solid: SolidPrimitive
    if type == "box":
        solid = Box(size=[2.0 * half for half in size])
    elif type == "sphere":
        solid = Sphere(radius=size[0], resolution=segments)
    elif type == "cylinder":
        solid = Cylinder(radius=size[0], height=2.0 * size[1], resolution=segments)
    else:
        solid = Capsule(radius=size[0], height=2.0 * (size[0] + size[1]), resolution=segments)
    mesh, round_solid = solid.to_mesh(False), solid if isinstance(solid, RoundSolid) else None
    return LinkMesh(mesh.vertices, mesh.triangles, solid.mass_properties().volume, primitive=round_solid)


def _mesh(model: Model, asset: int, is_hull: bool) -> LinkMesh:
    mj = model.mj
    vertices = mj.mesh_vert[mj.mesh_vertadr[asset] :][: mj.mesh_vertnum[asset]].astype(float)
    if is_hull:
        corners = vertices
        if mj.mesh_graphadr[asset] >= 0:  # MuJoCo's own hull, which `maxhullvert` may have thinned
            graph = mj.mesh_graph[mj.mesh_graphadr[asset] :]
            corners = vertices[graph[2 + graph[0] : 2 + 2 * graph[0]]]
        if convex := hull(corners):
            return LinkMesh(convex.vertices, convex.triangles, convex.volume)
    return LinkMesh(
        vertices, mj.mesh_face[mj.mesh_faceadr[asset] :][: mj.mesh_facenum[asset]].astype(np.int64)
    )


def _height_field(model: Model, asset: int) -> LinkMesh:
    """A solid: its top, walls down to its base, and that base."""
    mj = model.mj
    rows, columns, (x, y, top, base) = mj.hfield_nrow[asset], mj.hfield_ncol[asset], mj.hfield_size[asset]
    check_limit("The triangles of a height field", 2 * int(rows) * int(columns), ELEMENTS)
    heights = top * mj.hfield_data[mj.hfield_adr[asset] :][: rows * columns].astype(float)
    grid = np.meshgrid(np.linspace(-x, x, columns), np.linspace(-y, y, rows))
    points: Floats = np.column_stack([grid[0].ravel(), grid[1].ravel(), heights])
    at = np.arange(rows * columns).reshape(rows, columns)
    rim = np.concatenate([at[0, :-1], at[:-1, -1], at[-1, :0:-1], at[:0:-1, 0]])
    feet = len(points) + np.arange(len(rim))
    below = np.vstack([points[rim] * (1.0, 1.0, 0.0), np.zeros(3)]) - (0.0, 0.0, base)
    triangles = np.concatenate(
        [
            _quads(at[:-1, :-1], at[:-1, 1:], at[1:, 1:], at[1:, :-1]),
            _quads(feet, np.roll(feet, -1), np.roll(rim, -1), rim),
            np.column_stack([np.roll(feet, -1), feet, np.full(len(rim), feet[-1] + 1)]),
        ]
    )
    vertices = np.vstack([points, below])
    return LinkMesh(vertices, triangles, float(np.linalg.det(vertices[triangles]).sum()) / 6.0)


def _quads(a: Ints, b: Ints, c: Ints, d: Ints) -> Ints:
    """Two triangles for each quad, whose corners run anticlockwise. Cut from `a` to `c`, as MuJoCo's are."""
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
