"""The geometry of a running simulation, from the values of its ports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.geometry.poses import place
from mime_warp.geometry.tubes import tube_triangles, tube_vertices
from mime_warp.graph.ports import (
    CONTACT_WRENCH,
    DRIVE_EFFORT,
    FRAME_POSES,
    FRAME_SPINS,
    FRAME_VELOCITIES,
    FRAME_WRENCHES,
    INDUCED_MOMENT,
    POSE,
    POSITIONS,
    SENSOR_PORTS,
    Ports,
)
from mime_warp.model.bodies import BodyModel
from mime_warp.model.rods import RodModel
from mime_warp.model.shapes import Surface
from mime_warp.runtime.plan import Plan

PLACING_PORTS = {"rigid": POSE.name, "deformable": POSITIONS.name}  # by motion
WORKED_OUT = (
    CONTACT_WRENCH,
    FRAME_WRENCHES,
    FRAME_POSES,
    FRAME_SPINS,
    FRAME_VELOCITIES,
    DRIVE_EFFORT,
    INDUCED_MOMENT,
)


@dataclass(frozen=True)
class CollisionSurface:
    """The triangles of all bodies that collide, in the world. A rod has a tube, and a half-space none."""

    vertices: Floats  # (n, 3) m
    triangles: Ints  # (m, 3)
    owner: Ints  # (m,) into `owners`
    owners: list[str]  # a node's name, with "[copy]" after it if it has copies; or "arm.link"


def writable_ports(ports: Ports) -> list[str]:
    states = (port for port in ports.publishes if port.kind == "state")
    return [port.name for port in states if port not in WORKED_OUT + SENSOR_PORTS]


def moving_bodies(plan: Plan, read: Callable[[str, str], Floats]) -> dict[str, Floats]:
    """The poses or vertices of each moving body, as (worlds, copies, ...). `read` takes a node and a port."""
    read = cache(read)
    return {
        name: read(model.link.node, FRAME_POSES.name)[:, :, model.link.row]
        if model.link
        else read(name, PLACING_PORTS[model.motion])
        for name, model in plan.models.items()
        if model.moves
    }


def with_triangles(models: Mapping[str, BodyModel]) -> dict[str, BodyModel]:
    """The bodies whose copies are the `owners` of the collision surface, in their order."""
    return {name: model for name, model in models.items() if model.collides and len(model.surface.triangles)}


def copy_names(name: str, model: BodyModel) -> list[str]:
    return [name] if len(model.poses) == 1 else [f"{name}[{copy}]" for copy in range(len(model.poses))]


def collision_surface(models: Mapping[str, BodyModel], moving: Mapping[str, Floats]) -> CollisionSurface:
    """`moving` holds one world's value of each moving body's placing port."""
    vertices, triangles, owner = [np.empty((0, 3))], [np.empty((0, 3), np.int64)], [np.empty(0, np.int64)]
    owners: list[str] = []
    for name, model in with_triangles(models).items():
        surface, copies = model.surface, np.arange(len(model.poses))
        points = (
            moving[name]
            if model.motion == "deformable"
            else place(surface.vertices, moving.get(name, model.poses))
        )
        if isinstance(model, RodModel):
            points = tube_vertices(points, model.radii, model.closed)
            surface = Surface(points[0], tube_triangles(len(model.radii), model.closed))
        firsts = sum(map(len, vertices)) + len(surface.used) * copies
        vertices.append(points[:, surface.used].reshape(-1, 3))
        triangles.append(
            (np.searchsorted(surface.used, surface.triangles) + firsts[:, None, None]).reshape(-1, 3)
        )
        owner.append((len(owners) + copies).repeat(len(surface.triangles)))
        owners += copy_names(name, model)
    return CollisionSurface(
        np.concatenate(vertices), np.concatenate(triangles), np.concatenate(owner), owners
    )
