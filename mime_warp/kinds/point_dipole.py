from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.settings import Vectors, constant
from mime_warp.graph.ports import (
    APPLIED_WRENCH,
    FLUX_DENSITY,
    FRAME_POSES,
    GRADIENT,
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
from mime_warp.model.commands import VectorCommand, peak_of

CopyPair = tuple[int | None, int | None]  # of a magnet's body and of a dipole's; None is every copy


class DipoleSource(NamedTuple):
    offsets: Floats  # m: from the mount's centre of mass in its axes, or from the world's origin
    mutual: dict[str, list[CopyPair]]  # for each node that feels it: the pairs of bodies that feel each other
    is_fixed: bool

    def is_balanced(self, magnet: str) -> bool:
        """Whether the node `magnet` need put no reaction on the dipole's mount.

        That is so if the mount is fixed, or if its own magnet feels that node's field and so gets the force.
        """
        return self.is_fixed or (None, None) in self.mutual.get(magnet, ())


class PointDipole(Kind):
    """The magnetic field of a dipole, fixed in the world or riding on a body or a frame."""

    kind = "point_dipole"
    system = "mime_warp.kinds.systems.magnetic:DipoleSystem"

    moment: VectorCommand
    """In A m^2, in the axes of `mount`."""
    position: Vectors = constant(0, 0, 0)
    """In m, from the origin of the mount's shape or frame. With no mount, a row per copy makes copies."""
    mount: FrameReference | None = None
    """The frame or body that it rides on, with a dipole on each copy. By default, the world."""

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

    def prepare(self, context: Context) -> DipoleSource:
        draft = draft_of(context)
        if self.mount is None:
            return DipoleSource(self.position, {}, True)
        model = draft.models.get(self.mount.node)
        mutual = {
            name: _mutual(draft, link.at.other, self.mount)
            for name, link in draft.senders(context.name, MOMENT.name)
            if link.at
        }
        offsets = self.position + model.origin if model else self.position
        return DipoleSource(offsets, mutual, not draft.ports[context.name].delivers)


def mount_turn_rate(draft: Draft, mount: NodeReference | None) -> float:
    """How fast a dipole's mount turns at the start, in rad/s."""
    if mount and mount.frame:
        return draft.turn_rate(mount)
    body = draft.nodes[mount.node] if mount else None
    return peak_of(getattr(body, "angular_velocity", np.zeros(3)), (3,))


def _mutual(draft: Draft, body: NodeReference, mount: NodeReference) -> list[CopyPair]:
    """The pairs of copies in which a magnet on `mount` feels a field that rides on `body`."""
    pairs = []
    for name in draft.nodes:
        for link in draft.ports[name].delivers:
            if link.port != MOMENT or not link.at or not link.at.other.overlaps(mount):
                continue
            if (carrier := draft.ports[link.node].mount) and carrier.overlaps(body):
                pairs.append((link.other.copy if carrier.copy is None else carrier.copy, link.at.other.copy))
    return pairs
