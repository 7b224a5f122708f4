import math
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.settings import invalid
from mime_warp.geometry.poses import compose, pose_of
from mime_warp.geometry.shapes import Shape
from mime_warp.graph.ports import APPLIED_WRENCH, FLUX_DENSITY, GRADIENT, MOMENT, POSE, Link, Ports
from mime_warp.graph.references import NodeReference, Reference, References
from mime_warp.kinds.base import Kind
from mime_warp.kinds.carriers import Carrier, carrier_of
from mime_warp.kinds.coil import Coil
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import Draft, draft_of
from mime_warp.kinds.exposure import Exposure, exposure
from mime_warp.kinds.magnet_source import MagnetSource
from mime_warp.kinds.point_dipole import PointDipole
from mime_warp.kinds.sources import MagnetField, Placed
from mime_warp.model.commands import Track, VectorCommand, peak_of, start_of
from mime_warp.model.magnets import Extent, extent_of

ALIKE = 0.02  # a magnet and a `magnet_source` whose moments differ by less agree


class Magnetic(NamedTuple):
    carrier: Carrier = Carrier()
    extent: Extent = Extent()  # what its moment fills, from the body's centre of mass


class PermanentMagnet(Kind):
    """A magnetic moment that is fixed in a rigid body."""

    kind = "permanent_magnet"
    system = "mime_warp.kinds.systems.permanent_magnets:MagnetSystem"

    on: Reference
    """The body, or `{ node, copy }` for one copy."""
    moment: VectorCommand
    """In A m^2, in the body's axes."""
    field: References
    """The field that it feels, or a list of them."""
    shape: Shape | None = None
    """What the moment fills, about the centre of mass. By default, the body's `magnet_source` or shape."""

    def ports(self) -> Ports:
        reads, known = magnet_links(self.on, self.field)
        return Ports(reads=reads, delivers=[Link(APPLIED_WRENCH, self.on, "on"), *known])

    def prepare(self, context: Context) -> Magnetic:
        draft = draft_of(context)
        if self.on.node not in draft.models:
            return Magnetic()
        check_clear_of_dipoles(draft, self.on, self.field)
        if any(self._is_returned(context, field.node) for field in self.field):
            self._check_likeness(context)
        is_finite = any(isinstance(draft.nodes[field.node], MagnetSource | Coil) for field in self.field)
        extent = self._extent(context) if is_finite or self.shape else Extent()
        return Magnetic(carrier_of(draft, context.name, self.on, self.field), extent)

    def _is_returned(self, context: Context, field: str) -> bool:
        """Whether that field rides on another body, which feels this one."""
        draft = draft_of(context)
        source, mount = draft.prepared(field), draft.ports[field].mount
        is_own = mount == self.on and (self.on.copy is not None or draft.copies[self.on.node] == 1)
        return isinstance(source, Placed) and bool(source.mutual.get(context.name)) and not is_own

    def _extent(self, context: Context) -> Extent:
        draft = draft_of(context)
        if self.shape:
            extent = extent_of(self.shape)
            return extent._replace(poses=pose_of(orientation=extent.poses[3:]))
        if name := _own_source(draft, context.name, self.on):
            extent = draft.prepared(name).extent
            poses = np.atleast_2d(extent.poses)
            return extent._replace(poses=poses[self.on.rows] if len(poses) > 1 else poses)
        return body_extent(draft, self.on)

    def _check_likeness(self, context: Context) -> None:
        """Bodies that feel each other get the right forces only if each one's source is its magnet."""
        draft = draft_of(context)
        own = _own_source(draft, context.name, self.on)
        if own and _mismatch(draft, self, own) > ALIKE:
            moment = ", ".join(f"{each:.4g}" for each in np.atleast_2d(draft.prepared(own).moments)[0])
            context.note(
                f"'{own}' rides on the same body, but has a moment of ({moment}) A m^2. "
                "Bodies that feel each other need the two to agree."
            )
        for name, dipole in _riders(draft, self.on).items():
            if isinstance(dipole, PointDipole) and not self._is(name, dipole, draft):
                context.note(
                    f"'{name}' rides on the same body, but differs in moment or is off its centre of mass. "
                    "Bodies that feel each other then do not keep their momentum."
                )

    def _is(self, name: str, dipole: PointDipole, draft: Draft) -> bool:
        tracks = [each if isinstance(each, Track) else None for each in (dipole.moment, self.moment)]
        if tracks[0] != tracks[1]:
            return False
        size = np.abs(draft.models[self.on.node].surface.vertices).max(initial=0.0)
        offsets = _shared(draft.prepared(name).extent.poses[..., :3], dipole.mount, self.on)
        return bool(np.abs(offsets).max() <= 1e-4 * size and _mismatch(draft, self, name) <= 1e-6)


def magnet_links(on: NodeReference, fields: tuple[NodeReference, ...]) -> tuple[list[Link], list[Link]]:
    """The reads of a moment at a body's centre of mass, and the deliveries that make it known to sources."""
    pose = Link(POSE, on, "on")
    return (
        [Link(port, each, "field", at=pose) for each in fields for port in (FLUX_DENSITY, GRADIENT)],
        [Link(MOMENT, each, "field", at=pose, optional=True) for each in fields],
    )


def check_clear_of_dipoles(draft: Draft, on: NodeReference, fields: tuple[NodeReference, ...]) -> None:
    for field in fields:
        if math.isinf(exposure(draft, on, 1.0, field.node).torque):
            fix = f"Move one of them, or set the `mount` of '{field.node}' if it rides on this body."
            raise invalid(f"'{field.node}' lies at the very centre of '{on.node}'.", fix, "field")


def exposures_of(magnet: PermanentMagnet, draft: Draft) -> list[Exposure]:
    """One for each field that it feels."""
    return [exposure(draft, magnet.on, peak_of(magnet.moment, (3,)), each.node) for each in magnet.field]


def body_extent(draft: Draft, body: NodeReference) -> Extent:
    """Its shape, from its centre of mass; or a point there, if it has no volume."""
    model, shape = draft.models[body.node], getattr(draft.nodes[body.node], "shape", None)
    if shape is None or not model.surface.volume:
        return Extent()
    extent = extent_of(shape)
    return extent._replace(poses=compose(pose_of(model.origin), extent.poses))


def _riders(draft: Draft, body: NodeReference) -> dict[str, MagnetField]:
    """The sound fields of magnets that ride on some of `body`."""
    return {
        name: node
        for name, link in draft.senders(body.node, APPLIED_WRENCH.name)
        if isinstance(node := draft.nodes[name], MagnetField)
        and link.other.overlaps(body)
        and draft.prepared(name)
    }


def _shared(rows: Floats, of: NodeReference | None, other: NodeReference | None) -> Floats:
    """Those of `rows`, which a node on `of` has for its copies, that a node on `other` is on too."""
    is_narrowed = of and other and of.copy is None and other.copy is not None and rows.size > 3
    return rows[other.rows] if other and is_narrowed else rows


def _mismatch(draft: Draft, magnet: PermanentMagnet, source: str) -> float:
    """How much their moments differ at the start, as a fraction."""
    mount = draft.ports[source].mount
    own = _shared(start_of(magnet.moment, (3,)), magnet.on, mount)
    theirs = _shared(draft.prepared(source).moments, mount, magnet.on)
    return float(np.abs(own - theirs).max() / max(np.abs(own).max(), np.abs(theirs).max(), 1e-300))


def _own_source(draft: Draft, magnet: str, body: NodeReference) -> str | None:
    """The `magnet_source` that is this same magnet, if any.

    Where a body has several of either, each magnet in turn takes the source that is left and agrees best.
    """
    covering = (None, body.copy) if draft.copies[body.node] > 1 else (None, 0)
    left = [
        name
        for name, node in _riders(draft, body).items()
        if isinstance(node, MagnetSource) and node.mount and node.mount.copy in covering
    ]
    magnets = dict(draft.laws_on(body, PermanentMagnet)) if left else {}
    if len(left) == len(magnets) == 1:
        return left[0]
    for name, node in magnets.items():
        mismatches = {source: _mismatch(draft, node, source) for source in left}
        best = min(left, key=mismatches.__getitem__, default=None)
        if best and mismatches[best] <= ALIKE:
            if name == magnet:
                return best
            left.remove(best)
    return None
