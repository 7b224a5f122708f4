import math
from typing import Any, NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.settings import Vectors, invalid
from mime_warp.graph.ports import APPLIED_WRENCH, FLUX_DENSITY, GRADIENT, MOMENT, POSE, Link, Ports
from mime_warp.graph.references import NodeReference, Reference, References
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import Draft, draft_of
from mime_warp.kinds.exposure import Exposure, exposure
from mime_warp.kinds.point_dipole import PointDipole
from mime_warp.model.bodies import PosedModel
from mime_warp.model.commands import Track, peak_of

IMMOVABLE = 1e100  # a mass or an inertia


class Carrier(NamedTuple):
    """Lower bounds on what resists a magnet's loads. A world halves its step if they are too stiff for it."""

    mass: float = IMMOVABLE  # kg
    inertia: float = IMMOVABLE  # kg m^2
    damping: float = IMMOVABLE  # N m s


class PermanentMagnet(Kind):
    """A magnetic moment at a rigid body's centre of mass."""

    kind = "permanent_magnet"
    system = "mime_warp.kinds.systems.magnetic:MagnetSystem"

    on: Reference
    """The body, or `{ node, copy }` for one copy."""
    moment: Vectors
    """In A m^2, in the body's axes."""
    field: References
    """The field that it feels, or a list of them."""

    def ports(self) -> Ports:
        pose = Link(POSE, self.on, "on")
        return Ports(
            reads=[
                Link(port, each, "field", at=pose) for each in self.field for port in (FLUX_DENSITY, GRADIENT)
            ],
            delivers=[
                Link(APPLIED_WRENCH, self.on, "on"),
                *(Link(MOMENT, each, "field", at=pose, optional=True) for each in self.field),
            ],
        )

    def prepare(self, context: Context) -> Carrier:
        draft = draft_of(context)
        if self.on.node not in draft.models:
            return Carrier()
        exposures = exposures_of(self, draft)
        for field, each in zip(self.field, exposures, strict=True):
            if math.isinf(each.torque):
                fix = f"Move one of them, or set the `mount` of '{field.node}' if it rides on this body."
                raise invalid(f"'{field.node}' lies at the very centre of '{self.on.node}'.", fix, "field")
        carriers = [_carrier(draft, self.on)]
        is_mutual = False
        for field, each in zip(self.field, exposures, strict=True):
            dipole = draft.nodes[field.node]
            if isinstance(dipole, PointDipole) and dipole.mount and each.torque:
                source = draft.prepared(field.node)
                is_mutual |= bool(source.mutual.get(context.name))
                is_other_body = dipole.mount.node != self.on.node and not dipole.mount.frame
                if is_other_body and not source.is_balanced(context.name):
                    carriers.append(_carrier(draft, dipole.mount))
        if is_mutual:
            self._check_likeness(context)
        return Carrier(*np.min(carriers, axis=0))

    def _check_likeness(self, context: Context) -> None:
        """Bodies that feel each other keep their momentum only if each one's dipole is its magnet."""
        draft = draft_of(context)
        for name, dipole in draft.nodes.items():
            rides_here = isinstance(dipole, PointDipole) and dipole.mount and dipole.mount.overlaps(self.on)
            if rides_here and not self._is(dipole, draft.prepared(name).offsets, draft):
                context.note(
                    f"'{name}' rides on the same body, but differs in moment or is off its centre of mass. "
                    "Bodies that feel each other then do not keep their momentum."
                )

    def _is(self, dipole: Any, offsets: Floats, draft: Draft) -> bool:
        def shared(rows: Floats, of: NodeReference) -> Floats:
            """The rows of the copies that both are on."""
            copy = self.on.copy if dipole.mount.copy is None else dipole.mount.copy
            return rows[copy] if copy is not None and of.copy is None and rows.size > 3 else rows

        if isinstance(dipole.moment, Track):
            return False
        size = np.abs(draft.models[self.on.node].surface.vertices).max(initial=0.0)
        difference = shared(dipole.moment, dipole.mount) - shared(self.moment, self.on)
        return bool(
            np.abs(shared(offsets, dipole.mount)).max() <= 1e-4 * size
            and np.abs(difference).max() <= 1e-6 * np.abs(self.moment).max()
        )


def exposures_of(magnet: PermanentMagnet, draft: Draft) -> list[Exposure]:
    """One for each field that it feels."""
    return [exposure(draft, magnet.on, peak_of(magnet.moment, (3,)), each.node) for each in magnet.field]


def _carrier(draft: Draft, body: NodeReference) -> Carrier:
    """Each of the body's magnets gets an equal part of it, since their stiffnesses add up."""
    model = draft.models[body.node]
    if not (isinstance(model, PosedModel) and model.yields):
        return Carrier()
    everywhere = body, NodeReference(body.node)  # on each copy that this one is on
    count = sum(magnet.on in everywhere for _, magnet in draft.laws_on(body, PermanentMagnet))
    whole = model.masses.sum(), np.linalg.eigvalsh(model.inertia)[0], draft.least_damping(body)
    return Carrier(*np.divide(whole, max(count, 1)))
