"""What resists a magnet's loads."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mime_warp.graph.ports import APPLIED_WRENCH, FLUX_DENSITY
from mime_warp.graph.references import NodeReference
from mime_warp.kinds.draft import Draft
from mime_warp.kinds.sources import Placed
from mime_warp.model.bodies import PosedModel

IMMOVABLE = 1e100  # a mass or an inertia


class Carrier(NamedTuple):
    """Lower bounds on what resists a magnet's loads. A world halves its step if they are too stiff for it."""

    mass: float = IMMOVABLE  # kg
    inertia: float = IMMOVABLE  # kg m^2
    damping: float = IMMOVABLE  # N m s


def carrier_of(draft: Draft, magnet: str, body: NodeReference, fields: Iterable[NodeReference]) -> Carrier:
    """The lightest of the magnet's own body, and of the mounts that take its reaction."""
    bodies = [body]
    for field in fields:
        mount, source = draft.ports[field.node].mount, draft.prepared(field.node)
        is_other_body = mount and mount.node != body.node and not mount.frame
        if mount and is_other_body and isinstance(source, Placed) and not source.is_balanced(magnet):
            bodies.append(mount)
    return Carrier(*np.min([_share(draft, each) for each in bodies], axis=0))


def _share(draft: Draft, body: NodeReference) -> Carrier:
    """Each of the body's magnets gets an equal part of it, since their stiffnesses add up."""
    model = draft.models.get(body.node)
    if not (isinstance(model, PosedModel) and model.yields):
        return Carrier()
    everywhere = body, NodeReference(body.node)  # on each copy that this one is on
    count = sum(
        link.other in everywhere and any(read.port == FLUX_DENSITY for read in draft.ports[name].reads)
        for name, link in draft.senders(body.node, APPLIED_WRENCH.name)
    )
    whole = model.masses.sum(), np.linalg.eigvalsh(model.inertia)[0], draft.least_damping(body)
    return Carrier(*np.divide(whole, max(count, 1)))
