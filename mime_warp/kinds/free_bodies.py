"""Cuts a mechanism at a load cell. The wrench in the cut is what balances all that acts on one side of it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.chains.mechanism import GROUND, Mechanism, Solid
from mime_warp.chains.skeleton import Edge
from mime_warp.chains.specs import MountedTree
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
    loops: list[tuple[int, int, int]]  # a coordinate, its term, and 1 or -1 for its first end or second
    pins: list[tuple[Solid, Ints]]  # a soft body or a shell, and its vertices that are pinned to it


def free_body_of(context: Context, mounting: Mounting) -> FreeBody | None:
    """None if the mechanism was refused."""
    draft = draft_of(context)
    builder, solid = draft.builder, _link_of(draft, mounting)
    cut = _edge_to_parent(draft, mounting, solid)
    number = next((k for k, each in enumerate(builder.mechanisms) if solid in each.sites), None)
    if number is None:
        return None
    mechanism = builder.mechanisms[number]
    sites = mechanism.sites
    nodes = {each.node for each in sites}
    edges = [
        e for e in builder.skeleton.edges if e.a in sites or e.b in sites or (not e.joint and e.node in nodes)
    ]
    closing = {each.node for each in mechanism.coordinates if each.loop and any(each.loop.solids)}
    closures = [edge for edge in edges if edge.closes or (edge.joint and edge.node in closing)]
    sign, side = 1.0, []
    if cut not in closures:
        forest = neighbours_of(draft, (edge for edge in edges if edge is not cut and edge not in closures))
        side = reached_from(solid, forest)
        if None in side:
            sign, side = -1.0, reached_from(grounding(draft)(cut.b if cut.a == solid else cut.a), forest)
    solids = [each for each in filter(None, side) if each in sites]
    shared = GROUND if cut.coordinates else sites[solid].link
    links = sorted({sites[each].link for each in solids} - {shared, GROUND})
    share = _share(draft, mechanism, shared, [each for each in solids if sites[each].link == shared])
    loops = list(_loops(mechanism, cut, solid, set(solids)))
    return FreeBody(mounting, number, sign, solids, links, share, loops, _pins(context, mechanism, solids))


def _link_of(draft: Draft, mounting: Mounting) -> Solid:
    """A site only marks a place on its link."""
    [solid] = mounting.solids
    spec = draft.builder.specs.get(solid.node)
    if isinstance(spec, MountedTree) and (frame := spec.tree.frames[solid.frame or 0]).is_site:
        return solid._replace(frame=[each.name for each in spec.tree.frames].index(frame.parent or ""))
    return solid


def _edge_to_parent(draft: Draft, mounting: Mounting, solid: Solid) -> Edge:
    edges = [edge for edge in draft.builder.skeleton.edges if not edge.closes]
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


def _loops(
    mechanism: Mechanism, cut: Edge, solid: Solid, side: Collection[Solid]
) -> Iterator[tuple[int, int, int]]:
    """The terms that have one end in the `side`. If that is empty, those of the `cut`, a loop's joint."""
    for index, each in enumerate(mechanism.coordinates):
        for term, loop in enumerate(each.terms):
            a, b = loop.solids
            end = (
                (a in side) - (b in side) if side else (each.node == cut.node) * ((b == solid) - (a == solid))
            )
            is_motor = loop.type == "torque" and solid in (a, b) and a and b  # of the very joint that is cut
            if end and not is_motor:
                yield index, term, end


def _pins(context: Context, mechanism: Mechanism, solids: Collection[Solid]) -> list[tuple[Solid, Ints]]:
    pins = []
    for body, vertices, mount in draft_of(context).builder.pinned:
        if mount in solids and mechanism.sites[mount].link == GROUND:
            message = f"it cannot feel the pins of '{body.node}', whose mount is welded to the world."
            raise invalid(message, "Put that mount on a joint, and hold the joint with a drive.", "frame")
        if mount in solids:
            pins.append((body, vertices))
    return pins
