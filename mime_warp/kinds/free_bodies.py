"""Cuts a mechanism at a load cell. The wrench in the cut is what balances all that acts on one side of it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.chains.mechanism import GROUND, Mechanism, Solid
from mime_warp.chains.skeleton import Edge
from mime_warp.core.settings import invalid
from mime_warp.geometry.poses import axes_of
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import Draft, draft_of
from mime_warp.kinds.sensors import Mounting, grounding, neighbours_of, reached_from


class Share(NamedTuple):
    """The solids of a link that lie on one side of a weld, in that link's frame."""

    link: int
    mass: float  # kg
    center: Floats  # (3,) m
    inertia: Floats  # (3, 3) kg m^2, about `center`


class FreeBody(NamedTuple):
    """One side of the cut, as in a free-body diagram."""

    mounting: Mounting
    mechanism: int  # among the plan's
    sign: float  # -1 if it is the parent's side, since the other is tied to the world
    solids: list[Solid]
    links: list[int]  # that lie wholly in it
    share: Share
    loops: list[tuple[int, int]]  # a loop's coordinate, and 1 or -1 as it holds its first link or its second
    pins: list[tuple[Solid, Ints]]  # a soft body or a shell, and its vertices that are pinned to it


def free_body_of(context: Context, mounting: Mounting) -> FreeBody | None:
    """None if the mechanism was refused."""
    draft, [solid] = draft_of(context), mounting.solids
    builder = draft.builder
    cut = _edge_to_parent(draft, mounting)
    number = next((k for k, each in enumerate(builder.mechanisms) if solid in each.sites), None)
    if number is None:
        return None
    mechanism = builder.mechanisms[number]
    sites = mechanism.sites
    edges = [edge for edge in builder.skeleton.edges if edge.a in sites or edge.b in sites]
    closing = {each.node for each in mechanism.coordinates if each.loop and each.loop.type != "vector"}
    closures = [edge for edge in edges if edge.joint and edge.node in closing]
    sign, side = 1.0, []
    if cut in closures:  # the loop's own force is all that passes through it
        ends = {cut: -1 if cut.a == solid else 1}
    else:
        forest = neighbours_of(draft, (edge for edge in edges if edge is not cut and edge not in closures))
        side = reached_from(solid, forest)
        if None in side:
            sign, side = -1.0, reached_from(grounding(draft)(cut.b if cut.a == solid else cut.a), forest)
        ends = {edge: (edge.a in side) - (edge.b in side) for edge in closures}
    solids = list(filter(None, side))
    shared = GROUND if cut.coordinates else sites[solid].link
    links = sorted({sites[each].link for each in solids} - {shared, GROUND})
    share = _share(draft, mechanism, shared, [each for each in solids if sites[each].link == shared])
    loops = [each for edge, end in ends.items() if end for each in _loops(mechanism, edge, end)]
    return FreeBody(mounting, number, sign, solids, links, share, loops, _pins(context, mechanism, solids))


def _edge_to_parent(draft: Draft, mounting: Mounting) -> Edge:
    [solid], edges = mounting.solids, draft.builder.skeleton.edges
    own = [edge for edge in edges if edge.joint is None and edge.a == solid]
    own = own or [
        edge for edge in edges if edge.joint and solid == (edge.b if edge.joint.reverse else edge.a)
    ]
    if len(own) > 1:
        names = ", ".join(f"'{edge.node}'" for edge in own)
        fix = "Make it the `b` of all but the joint that is to be measured."
        raise invalid(f"{mounting.mount} is the `a` of several joints: {names}.", fix, "frame")
    if not own or mounting.port is None:
        fix = "Name a frame that has a parent, a part, or the `a` of a joint. Or read `contact.wrench`."
        raise invalid(f"no joint or weld holds {mounting.mount}.", fix, "frame")
    return own[0]


def _share(draft: Draft, mechanism: Mechanism, link: int, solids: Collection[Solid]) -> Share:
    sites, parts = mechanism.sites, []
    for solid in solids:
        own, pose = draft.builder.skeleton.properties[solid], sites[solid].pose
        axes = axes_of(pose[3:])
        parts.append((own.mass, pose[:3] + axes @ own.center, axes @ own.inertia @ axes.T))
    mass = sum(each for each, _, _ in parts)
    center = sum((each * point for each, point, _ in parts), np.zeros(3)) / (mass or 1.0)
    inertia = np.zeros((3, 3))
    for each, point, own_inertia in parts:
        arm = point - center
        inertia += own_inertia + each * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    return Share(link, mass, center, inertia)


def _loops(mechanism: Mechanism, closure: Edge, end: int) -> Iterator[tuple[int, int]]:
    """`end` is 1 if the free body holds the joint's `a`, and -1 if it holds its `b`."""
    site = mechanism.sites.get(closure.a) if closure.a else None
    for index, each in enumerate(mechanism.coordinates):
        if each.node == closure.node and each.loop:
            yield index, end if each.loop.links[0] == (site.link if site else GROUND) else -end


def _pins(context: Context, mechanism: Mechanism, solids: Collection[Solid]) -> list[tuple[Solid, Ints]]:
    pins = []
    for body, vertices, mount in draft_of(context).builder.pinned:
        if mount in solids and mechanism.sites[mount].link == GROUND:
            message = f"it cannot feel the pins of '{body.node}', whose mount is welded to the world."
            raise invalid(message, "Put that mount on a joint, and hold the joint with a drive.", "frame")
        if mount in solids:
            pins.append((body, vertices))
    return pins
