"""What the sources of magnetic fields share: a mount, and its reaction."""

from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.settings import Vectors, constant
from mime_warp.geometry.poses import compose, pose_of
from mime_warp.graph.ports import (
    APPLIED_WRENCH,
    FLUX_DENSITY,
    FRAME_POSES,
    GRADIENT,
    INDUCED_MOMENT,
    LINK_WRENCH,
    MOMENT,
    POSE,
    Link,
    Port,
    Ports,
)
from mime_warp.graph.references import FrameReference, NodeReference
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import Draft, draft_of
from mime_warp.kinds.maps import Spline
from mime_warp.model.commands import peak_of
from mime_warp.model.magnets import Extent

CopyPair = tuple[int | None, int | None]  # of a magnet's body and of a source's; None is every copy


class Placed(NamedTuple):
    """A source on its mount."""

    extent: Extent  # its poses are from the mount's centre of mass in its axes, or in the world
    mutual: dict[str, list[CopyPair]]  # for each node that feels it: the pairs of bodies that feel each other
    is_fixed: bool
    moments: Floats = np.zeros(3)  # A m^2 in those axes, at the start; for a coil, those of 1 A
    spline: Spline | None = None

    def is_balanced(self, magnet: str) -> bool:
        """Whether the node `magnet` need put no reaction on the source's mount.

        That is so if the mount is fixed, or if its own magnet feels that node's field and so gets the force.
        """
        return self.is_fixed or (None, None) in self.mutual.get(magnet, ())


class Source(Kind):
    position: Vectors = constant(0, 0, 0)
    """In m, from the origin of the mount's shape or frame. With no mount, a row per copy makes copies."""
    mount: FrameReference | None = None
    """The frame or body that it rides on, with a source on each copy. By default, the world."""

    def ports(self) -> Ports:
        mounts = [self.mount] if self.mount else []
        pose, load = self.mw_group_key()
        return Ports(
            publishes=(FLUX_DENSITY, GRADIENT),
            accepts=(MOMENT,),
            reads=[Link(pose, mount, "mount") for mount in mounts],
            delivers=[Link(load, mount, "mount", optional=True) for mount in mounts],
            mount=self.mount,
        )

    def mw_group_key(self) -> tuple[Port, Port]:
        """The mount's ports, of its pose and of its load."""
        return (FRAME_POSES, LINK_WRENCH) if self.mount and self.mount.frame else (POSE, APPLIED_WRENCH)

    def copies(self) -> int | None:
        return None if self.mount else self.position.size // 3


class MagnetField(Source):
    """The field of a permanent magnet. A `permanent_magnet` on its mount is that same magnet."""


def placed(context: Context, extent: Extent) -> Placed:
    """Of the node that is being prepared. The poses of `extent` are from the origin of its mount's shape."""
    draft = draft_of(context)
    ports = draft.ports[context.name]
    if ports.mount is None:
        return Placed(extent, {}, True)
    if model := draft.models.get(ports.mount.node):
        extent = extent._replace(poses=compose(pose_of(model.origin), extent.poses))
    mutual = {
        name: _mutual(draft, name, link.at.other, context.name, ports.mount)
        for name, link in draft.senders(context.name, MOMENT.name)
        if link.at
    }
    return Placed(extent, mutual, all(link.port == MOMENT for link in ports.delivers))


def world_poses(draft: Draft, source: str, poses: Floats) -> Floats:
    """(copies, 7) at the start, from those of the source's `Placed`."""
    mount = draft.ports[source].mount
    return compose(draft.poses(mount), poses) if mount else np.atleast_2d(poses)


def mount_turn_rate(draft: Draft, mount: NodeReference | None) -> float:
    """How fast a source's mount turns at the start, in rad/s."""
    if mount and mount.frame:
        return draft.turn_rate(mount)
    body = draft.nodes[mount.node] if mount else None
    return peak_of(getattr(body, "angular_velocity", np.zeros(3)), (3,))


def _is_field_of(draft: Draft, field: str, magnet: str) -> bool:
    """Whether the two nodes stand for one magnet, given that they ride on one body."""
    if any(INDUCED_MOMENT in draft.ports[name].publishes for name in (field, magnet)):
        return field == magnet
    return isinstance(draft.nodes[field], MagnetField) or not isinstance(draft.nodes[field], Source)


def _mutual(
    draft: Draft, magnet: str, body: NodeReference, source: str, mount: NodeReference
) -> list[CopyPair]:
    """The pairs of copies in which the magnet of `source` feels the field of `magnet`, on `body`."""
    pairs = []
    for name in draft.nodes:
        for link in draft.ports[name].delivers:
            if link.port != MOMENT or not link.at or not link.at.other.overlaps(mount):
                continue
            carrier = draft.ports[link.node].mount
            if not (carrier and carrier.overlaps(body)):
                continue
            if _is_field_of(draft, source, name) and _is_field_of(draft, link.node, magnet):
                pairs.append((link.other.copy if carrier.copy is None else carrier.copy, link.at.other.copy))
    return pairs
