"""Turns solids and edges into a mechanism: a spanning forest gives its links, and other edges its loops."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.loop_constraints import add_rotation_constraints, close_loop
from mime_warp.chains.mechanism import FREEDOMS, GROUND, Mechanism, RigidLink, Series, Site, Solid
from mime_warp.chains.skeleton import Edge, SolidProperties
from mime_warp.chains.weighing import weigh
from mime_warp.core.disjoint_sets import DisjointSets
from mime_warp.core.errors import refuse
from mime_warp.core.limits import MECHANISM_FREEDOMS, check_limit
from mime_warp.geometry.joint_axes import ALONG, steps_of
from mime_warp.geometry.poses import ORIGIN, compose, inverse, pose_of

FLIP = pose_of(orientation=(0.0, 1.0, 0.0, 0.0))  # half a turn about x, which reverses z


def grow(
    properties: Mapping[Solid, SolidProperties], edges: Sequence[Edge], moving: Sequence[Solid]
) -> Mechanism:
    """`moving` are the solids of one mechanism, and `edges` all that end on them."""
    mechanism = Mechanism()
    sites: dict[Solid | None, Site] = {None: Site(GROUND, ORIGIN)}
    sites |= {
        end: Site(GROUND, properties[end].pose)
        for e in edges
        for end in (e.a, e.b)
        if end and properties[end].is_fixed
    }
    mechanism.is_anchored = any(end in sites for edge in edges for end in (edge.a, edge.b))
    branches, closures = _spanning(edges, list(sites))
    _spread(mechanism, list(sites), branches, sites)
    free = [solid for solid in moving if properties[solid].twist is not None]
    for root in sorted(free, key=lambda solid: (solid.frame is None, -properties[solid].mass)):
        if root not in sites:
            center = pose_of(properties[root].center)
            mechanism.links.append(
                RigidLink(GROUND, "free", compose(properties[root].pose, center), None, root)
            )
            sites[root] = Site(len(mechanism.links) - 1, inverse(center))
            _spread(mechanism, [root], branches, sites)
    for solid in moving:
        link, pose = sites[solid]
        if solid.frame is not None:
            mechanism.frames[solid] = sites[solid]
        if properties[solid].is_body:
            mechanism.bodies[solid] = Site(link, compose(pose, pose_of(properties[solid].center)))
    _number(mechanism)
    weigh(mechanism, properties)
    for edge in closures:
        mechanism.coordinates += close_loop(edge, *_ends(edge, sites))
    for edge in (edge for edge in edges if edge.free):
        mechanism.coordinates += add_rotation_constraints(edge, *_ends(edge, sites))
    return mechanism


def _ends(edge: Edge, sites: Mapping[Solid | None, Site]) -> tuple[tuple[int, int], tuple[Floats, Floats]]:
    """Its two links, and its frames in those."""
    a, b = sites[edge.a], sites[edge.b]
    return (a.link, b.link), (compose(a.pose, edge.frames[0]), compose(b.pose, edge.frames[1]))


def _spanning(
    edges: Sequence[Edge], grounded: list[Solid | None]
) -> tuple[dict[Solid | None, list[Edge]], list[Edge]]:
    """Kruskal's algorithm. Returns the forest's edges at each solid, and the edges that close loops."""
    leaders = {each.source for edge in edges for each in edge.coordinates if each.leader}

    def rank(edge: Edge) -> tuple[int, ...]:
        """A segment's joints and mimics must be in the forest. Other joints are exact only if they are."""
        is_coupled = any(each.leader or each in leaders for each in edge.coordinates)
        is_given = any(each.velocity for each in edge.coordinates)
        count = len(edge.coordinates)
        return edge.joint is not None, not is_coupled, count > 0, not is_given, count

    branches: dict[Solid | None, list[Edge]] = defaultdict(list)
    sets, closures = DisjointSets(), []
    for solid in grounded:
        sets.join(solid, None)
    for edge in sorted(edges, key=rank):
        if not (edge.closes or edge.type in ("distance", "spring")) and sets.join(edge.a, edge.b):
            branches[edge.a].append(edge)
            branches[edge.b].append(edge)
        elif not rank(edge)[1]:
            message = f"'{edge.node}' closes a loop of joints that all mimic, or are mimicked."
            raise refuse(
                "setting.invalid", message, "Remove a `mimic`: the loop couples them already.", edge.node
            )
        else:
            closures.append(edge)
    return branches, closures


def _spread(
    mechanism: Mechanism,
    reached: list[Solid | None],
    branches: Mapping[Solid | None, list[Edge]],
    sites: dict[Solid | None, Site],
) -> None:
    """Add the links that the forest leads to from the solids in `reached`, breadth first."""
    for solid in reached:
        for edge in branches.get(solid, ()):
            is_forward = edge.b == solid
            child = edge.a if is_forward else edge.b
            if child in sites:
                continue
            own, theirs = edge.frames[::-1] if is_forward else edge.frames
            if not is_forward and edge.type not in ("ball", "generic"):
                own, theirs = compose(own, FLIP), compose(theirs, FLIP)
            parent, placement = sites[solid].link, compose(sites[solid].pose, own)
            if not edge.coordinates:
                sites[child] = Site(parent, compose(placement, inverse(theirs)))
            elif edge.type == "generic":
                link, pose = _add_series(mechanism, edge, Site(parent, placement), is_forward)
                sites[child] = Site(link, compose(pose, inverse(theirs)))
            else:
                sign = 1.0 if is_forward else -1.0
                child_link = RigidLink(parent, edge.type, placement, edge.coordinates[0], sign=sign)  # type: ignore[arg-type]
                mechanism.links.append(child_link)
                mechanism.coordinates += edge.coordinates
                sites[child] = Site(len(mechanism.links) - 1, inverse(theirs))
            reached.append(child)


def _add_series(mechanism: Mechanism, edge: Edge, start: Site, is_forward: bool) -> Site:
    """A link for each step of a generic joint, from its frame at `start`. Returns its other frame."""
    first, (parent, pose) = len(mechanism.links), start
    for type, axis, columns in steps_of(edge.free)[:: 1 if is_forward else -1]:
        along = ORIGIN if type == "ball" else ALONG[axis] if is_forward else compose(ALONG[axis], FLIP)
        own, sign = edge.coordinates[columns], 1.0 if is_forward else -1.0
        mechanism.links.append(RigidLink(parent, type, compose(pose, along), own[0], sign=sign))
        mechanism.coordinates += own
        parent, pose = len(mechanism.links) - 1, inverse(along)
    mechanism.series.append(
        Series(first, parent, (start.pose, pose), is_forward, edge.free, edge.coordinates)
    )
    return Site(parent, pose)


def _number(mechanism: Mechanism) -> None:
    """Give each link and coordinate its freedom. The coordinates are in the order of their links."""
    count = 0
    for link in mechanism.links:
        if not (link.coordinate and link.coordinate.leader):
            link.freedom, count = count, count + FREEDOMS[link.type]
    firsts = {link.coordinate: link.freedom for link in mechanism.links}
    coordinates = iter(mechanism.coordinates)
    for link in mechanism.links:
        if link.coordinate:
            link.freedom = firsts[link.coordinate.source]
            for index in range(FREEDOMS[link.type]):
                next(coordinates).freedom = link.freedom + index
            link.driven = link.coordinate.source.kinematic and mechanism.is_driven(link.parent)
    node = next(iter(mechanism.sites)).node
    check_limit(f"The freedoms of all that is joined to '{node}'", count, MECHANISM_FREEDOMS, node)
    mechanism.velocities = np.zeros(count)
