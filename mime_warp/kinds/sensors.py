"""What sensors share: a place on a mount."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.mechanism import Solid
from mime_warp.chains.skeleton import Edge
from mime_warp.core.settings import Vector, constant, invalid
from mime_warp.geometry.poses import compose, pose_of
from mime_warp.graph.ports import FRAME_POSES, POSE, Link, Port, Ports
from mime_warp.graph.references import FrameReference, NodeReference
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import Draft, draft_of
from mime_warp.kinds.things import Quaternion

Meshes = Literal["visual", "collision"]
Neighbours = Mapping[Solid | None, list[Solid | None]]  # None is the world


class Mounting(NamedTuple):
    """Where a sensor is. Its lists have an entry for each of its copies."""

    mount: NodeReference | None
    port: Port | None  # that holds the mount's pose; None if that is fixed
    pose: Floats  # (7,) from the pose in that port, or else in the world
    solids: list[Solid]  # empty on the world
    carriers: list[frozenset[Solid]]  # each solid, with all that is welded to it


class MountedSensor(Kind):
    mount: FrameReference | None = None
    """The frame, part, rigid body or static body that carries it. By default, the world."""
    position: Vector = (0.0, 0.0, 0.0)
    """In m, from the origin of the mount's shape or frame, in its axes."""
    orientation: Quaternion = constant(1, 0, 0, 0)
    """Likewise, as a quaternion (w, x, y, z)."""

    def _ports(self, *publishes: Port) -> Ports:
        """It has a copy on each copy of a mount that moves."""
        mounts = [self.mount] if self.mount else []
        reads = [Link(FRAME_POSES if each.frame else POSE, each, "mount", optional=True) for each in mounts]
        return Ports(publishes=publishes, reads=reads)

    def prepare(self, context: Context) -> Mounting | None:
        return mounting_of(draft_of(context), self.mount, pose_of(self.position, self.orientation), "mount")


def mounting_of(draft: Draft, mount: NodeReference | None, pose: Floats, setting: str) -> Mounting | None:
    """For a `pose` in the mount's own coordinates. None if the mount was refused."""
    if mount is None:
        return Mounting(None, None, pose, [], [])
    if mount.node not in draft.nodes:
        return None
    count, model = draft.copies[mount.node], None if mount.frame else draft.models.get(mount.node)
    port = next((p for p in draft.ports[mount.node].own if p == (FRAME_POSES if mount.frame else POSE)), None)
    if port is None and (model is None or model.moves):
        fix = "Name a rigid body, a static body, a part, or a frame as in 'robot.hand'."
        raise invalid(f"'{mount.node}' has no pose.", fix, setting)
    if (mount.copy or 0) >= count or (port is None and mount.copy is None and count > 1):
        raise name_one_copy(mount, count, setting)
    if model and port:
        pose = compose(pose_of(model.origin), pose)
    elif model:
        pose = compose(model.shape.mount_frame(model.poses[mount.copy or 0]), pose)
    solids = [Solid(mount.node, int(copy), mount.item) for copy in np.arange(count)[mount.rows]]
    welds = neighbours_of(draft, (edge for edge in draft.builder.skeleton.edges if edge.type == "fixed"))
    carriers = [frozenset(filter(None, reached_from(solid, welds))) for solid in solids]
    return Mounting(mount, port, pose, solids, carriers)


def name_one_copy(named: NodeReference, count: int, setting: str) -> Exception:
    fix = f'Name one as {{ node = "{named.node}", copy = 0 }}, from 0 to {count - 1}.'
    return invalid(f"'{named.node}' has {count} cop{'ies' if count > 1 else 'y'}.", fix, setting)


def grounding(draft: Draft) -> Callable[[Solid | None], Solid | None]:
    """A function that takes static bodies for the world."""
    properties = draft.builder.skeleton.properties
    return lambda solid: None if solid is None or properties[solid].is_fixed else solid


def neighbours_of(draft: Draft, edges: Iterable[Edge]) -> Neighbours:
    """Edges lead to the world, but not on from it."""
    neighbours: dict[Solid | None, list[Solid | None]] = defaultdict(list)
    for edge in edges:
        a, b = map(grounding(draft), (edge.a, edge.b))
        neighbours[a].append(b)
        neighbours[b].append(a)
    neighbours.pop(None, None)
    return neighbours


def reached_from(start: Solid | None, neighbours: Neighbours) -> list[Solid | None]:
    """It, and all that is joined to it."""
    reached, seen = [start], {start}
    for solid in reached:
        for other in neighbours.get(solid, ()):
            if other not in seen:
                seen.add(other)
                reached.append(other)
    return reached
