"""The mass, inertia and reach of a mechanism's links. Masses may have a first axis of worlds."""

from collections.abc import Mapping

import numpy as np

from mime_warp.chains.mechanism import GROUND, Mechanism, Solid
from mime_warp.chains.skeleton import SolidProperties
from mime_warp.core.batched import Batched, length, times, unless_zero
from mime_warp.geometry.poses import axes_of


def weigh(
    mechanism: Mechanism,
    properties: Mapping[Solid, SolidProperties],
    origins: Mapping[int, Batched] | None = None,
) -> None:
    """Sum each link's mass and inertia from its solids, by the parallel axis theorem, and find its reach.

    `origins` has, by link, where to measure from in place of its own origin.
    """
    links, origins = mechanism.links, origins or {}
    for link in links:
        link.mass, link.center, link.inertia = 0.0, np.zeros(3), np.zeros((3, 3))
        link.reach = link.carried = 0.0
    for solid, (index, pose) in mechanism.sites.items():
        if index == GROUND:
            continue
        props, link, axes = properties[solid], links[index], axes_of(pose[3:])
        place = pose[:3] - origins.get(index, 0.0)
        center, mass = place + times(axes, props.center), link.mass + props.mass
        old, added, new = (np.asarray(each)[..., None] for each in (link.mass, props.mass, mass))
        joint = (old * link.center + added * center) / unless_zero(new, 1.0)
        moved = _point_inertia(old, link.center - joint) + _point_inertia(added, center - joint)
        link.mass, link.center, link.inertia = (
            mass,
            joint,
            link.inertia + axes @ props.inertia @ axes.T + moved,
        )
        gyration = np.sqrt(abs(np.trace(props.inertia, 0, -2, -1)) / unless_zero(props.mass, np.inf))
        link.reach = np.maximum(
            link.reach, np.maximum(length(place) + props.radius, length(center) + gyration)
        )
    size: Batched = 0.0
    for link in reversed(links):
        link.carried, size = link.carried + link.mass, np.maximum(size, link.reach)
        if link.parent != GROUND:
            parent, arm = links[link.parent], link.placement[:3] - origins.get(link.parent, 0.0)
            parent.carried = parent.carried + link.carried
            parent.reach = np.maximum(parent.reach, length(arm) + link.reach)
    mechanism.size = unless_zero(size, 1.0)


def _point_inertia(mass: Batched, arm: Batched) -> Batched:
    """`mass` is (..., 1)."""
    squares = np.vecdot(arm, arm)[..., None, None] * np.eye(3)
    return mass[..., None] * (squares - arm[..., :, None] * arm[..., None, :])
