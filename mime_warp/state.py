"""The geometry of a running simulation, from the values of its ports."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.errors import Refusal
from mime_warp.geometry.bending import plane_gradients
from mime_warp.geometry.poses import ORIGIN
from mime_warp.geometry.rotations import place
from mime_warp.geometry.topology import tet_volumes
from mime_warp.graph.ports import (
    CONTACT_WRENCH,
    DRIVE_EFFORT,
    FRAME_POSES,
    FRAME_SPINS,
    FRAME_WRENCHES,
    POSE,
    POSITIONS,
    Ports,
)
from mime_warp.solver.parts import Part, Surface
from mime_warp.solver.plan import Plan
from mime_warp.start.crossing import find_crossings
from mime_warp.start.crowd import Batch

PLACING_PORTS = {"rigid": POSE.name, "deformable": POSITIONS.name}  # by motion
COLLAPSED = 1e-9  # a stretch
WORKED_OUT = (CONTACT_WRENCH, FRAME_WRENCHES, FRAME_POSES, FRAME_SPINS, DRIVE_EFFORT)


@dataclass(frozen=True)
class CollisionSurface:
    """The triangles of all bodies that collide, in the world frame. A half-space has none."""

    vertices: Floats  # (n, 3) m
    triangles: Ints  # (m, 3)
    owner: Ints  # (m,) into `owners`
    owners: list[str]  # a node's name, with "[copy]" after it if it has copies; or "arm.link"


def writable_ports(ports: Ports) -> list[str]:
    follows = (*WORKED_OUT, POSITIONS) if POSE in ports.publishes else WORKED_OUT
    return [port.name for port in ports.publishes if port.kind == "state" and port not in follows]


def moving_parts(plan: Plan, read: Callable[[str, str], Floats]) -> dict[str, Floats]:
    """What places each moving part, as (worlds, copies, ...). `read` takes a node and a port."""
    read = cache(read)
    return {
        name: read(part.node, FRAME_POSES.name)[:, :, part.frame]
        if part.node
        else read(name, PLACING_PORTS[part.motion])
        for name, part in plan.parts.items()
        if part.moves
    }


def collision_surface(parts: Mapping[str, Part], moving: Mapping[str, Floats]) -> CollisionSurface:
    """`moving` holds one world's value of each moving part's placing port."""
    vertices, triangles, owner = [np.empty((0, 3))], [np.empty((0, 3), np.int64)], [np.empty(0, np.int64)]
    owners: list[str] = []
    for name, part in parts.items():
        if not part.collides or part.motion == "plane":
            continue
        surface, copies = part.surface, np.arange(len(part.poses))
        points = (
            moving[name]
            if part.motion == "deformable"
            else place(surface.vertices, moving.get(name, part.poses))
        )
        firsts = sum(map(len, vertices)) + len(surface.used) * copies
        vertices.append(points[:, surface.used].reshape(-1, 3))
        triangles.append(
            (np.searchsorted(surface.used, surface.triangles) + firsts[:, None, None]).reshape(-1, 3)
        )
        owner.append((len(owners) + copies).repeat(len(surface.triangles)))
        owners += [name] if len(copies) == 1 else [f"{name}[{copy}]" for copy in copies]
    return CollisionSurface(
        np.concatenate(vertices), np.concatenate(triangles), np.concatenate(owner), owners
    )


def objections(plan: Plan, moving: Mapping[str, Floats], world: int) -> list[Refusal]:
    """Why a `world` cannot take the state `moving`, given as for `collision_surface`."""
    refusals = []
    for name, part in plan.parts.items():
        if len(part.tets) and (flat := (tet_volumes(moving[name], part.tets) <= 0.0).sum()):
            message = f"{flat} tets of '{name}' would be flat or inside out."
            refusals.append(Refusal("mesh.degenerate", name, message, "Keep every tet's volume positive."))
        if not part.fabric:
            continue
        stretches, limit = _stretches(part, moving[name]), part.fabric.strain_limit
        if flat := (stretches[..., 1] < COLLAPSED).sum():
            message = f"{flat} triangles of '{name}' would have no area."
            refusals.append(Refusal("mesh.degenerate", name, message, "Keep each one's corners apart."))
        if limit and (most := stretches.max()) >= limit:
            message = f"'{name}' would be stretched to {most:.4g}, and its `strain_limit` is {limit:g}."
            refusals.append(Refusal("setting.invalid", name, message, "Stretch it less."))
    refusals = refusals or find_crossings(list(_batches(plan, moving)), plan.conditions.may_touch)
    return [replace(refusal, message=f"In world {world}, {refusal.message}") for refusal in refusals]


def _stretches(part: Part, positions: Floats) -> Floats:
    """(copies, triangles, 2), the greater first."""
    triangles = part.surface.triangles
    edges = positions[:, triangles[:, 1:]] - positions[:, triangles[:, :1]]
    gradients = plane_gradients(part.surface.vertices, triangles)[1]
    return np.asarray(np.linalg.svdvals(gradients.transpose(0, 2, 1) @ edges), float)


def _batches(plan: Plan, moving: Mapping[str, Floats]) -> Iterator[Batch]:
    for name, part in plan.parts.items():
        if not part.collides or name not in plan.scales:
            continue
        copies, gap = np.arange(len(part.poses)), plan.scales[name].gap
        if part.motion != "deformable":
            yield Batch(name, part, part.surface, moving.get(name, part.poses), copies, gap)
            continue
        for copy in copies:
            surface = Surface(moving[name][copy], part.surface.triangles, part.surface.volume)
            yield Batch(name, part, surface, ORIGIN[None], np.array([copy]), gap)
