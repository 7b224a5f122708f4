"""Turns solids and edges into a mechanism: a spanning forest becomes links, and other edges gauges."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.mechanism import FREEDOMS, GROUND, Coordinate, Gauge, Link, Mechanism, Site, Solid
from mime_warp.chains.sets import Sets
from mime_warp.chains.skeleton import Edge, Lump
from mime_warp.errors import refuse
from mime_warp.geometry.poses import ORIGIN, compose, inverse, pose_of
from mime_warp.geometry.rotations import axes_of
from mime_warp.limits import MECHANISM_FREEDOMS, check_limit

FLIP = pose_of(orientation=(0.0, 1.0, 0.0, 0.0))  # half a turn about x, which reverses z
SHIFTS, TURNS = ([(type, axis) for axis in range(3)] for type in ("shift", "turn"))
# For a joint that closes a loop: the gauges that it holds at zero, and those that are its coordinates.
GAUGES: dict[str, tuple[Any, Any]] = {
    "fixed": (SHIFTS + TURNS, []),
    "hinge": ([*SHIFTS, ("tilt", 0), ("tilt", 1)], TURNS[2:]),
    "slider": (SHIFTS[:2] + TURNS, SHIFTS[2:]),
    "ball": (SHIFTS, TURNS),
    "distance": ([], [("length", 0)]),
    "spring": ([], [("length", 0)]),
}


def grow(lumps: Mapping[Solid, Lump], edges: Sequence[Edge], moving: Sequence[Solid]) -> Mechanism:
    """`moving` are the solids of one mechanism, and `edges` all that touch them."""
    mechanism = Mechanism()
    sites: dict[Solid | None, Site] = {None: Site(GROUND, ORIGIN)}
    sites |= {
        end: Site(GROUND, lumps[end].pose) for e in edges for end in (e.a, e.b) if end and lumps[end].is_fixed
    }
    mechanism.is_anchored = any(end in sites for edge in edges for end in (edge.a, edge.b))
    branches, closures = _spanning(edges, list(sites))
    _spread(mechanism, list(sites), branches, sites)
    free = [solid for solid in moving if lumps[solid].twist is not None]
    for root in sorted(free, key=lambda solid: (solid.frame is None, -lumps[solid].mass)):
        if root not in sites:
            center = pose_of(lumps[root].center)
            mechanism.links.append(Link(GROUND, "free", compose(lumps[root].pose, center), None, root))
            sites[root] = Site(len(mechanism.links) - 1, inverse(center))
            _spread(mechanism, [root], branches, sites)
    for solid in moving:
        link, pose = sites[solid]
        if solid.frame is not None:
            mechanism.frames[solid] = sites[solid]
        if lumps[solid].is_body:
            mechanism.bodies[solid] = Site(link, compose(pose, pose_of(lumps[solid].center)))
    _number(mechanism, branches)
    _weigh(mechanism, lumps)
    for edge in closures:
        _close(mechanism, edge, sites)
    return mechanism


def _spanning(
    edges: Sequence[Edge], grounded: list[Solid | None]
) -> tuple[dict[Solid | None, list[Edge]], list[Edge]]:
    """The edges of the forest at each solid, and the rest."""
    leaders = {each.source for edge in edges for each in edge.coordinates if each.leader}

    def rank(edge: Edge) -> tuple[bool, ...]:
        """A segment's joints and mimics must be in the forest. Others are exact only there."""
        is_coupled = any(each.leader or each in leaders for each in edge.coordinates)
        is_given = any(each.velocity for each in edge.coordinates)
        return edge.joint is not None, not is_coupled, edge.type != "fixed", not is_given, edge.type == "ball"

    branches: dict[Solid | None, list[Edge]] = defaultdict(list)
    sets, closures = Sets(), []
    for solid in grounded:
        sets.join(solid, None)
    for edge in sorted(edges, key=rank):
        if edge.type not in ("distance", "spring") and sets.join(edge.a, edge.b):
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
    for solid in reached:
        for edge in branches.get(solid, ()):
            is_forward = edge.b == solid
            child = edge.a if is_forward else edge.b
            if child in sites:
                continue
            own, theirs = edge.frames[::-1] if is_forward else edge.frames
            if not is_forward and edge.type != "ball":
                own, theirs = compose(own, FLIP), compose(theirs, FLIP)
            parent, placement = sites[solid].link, compose(sites[solid].pose, own)
            if edge.type == "fixed":
                sites[child] = Site(parent, compose(placement, inverse(theirs)))
            else:
                sign = 1.0 if is_forward else -1.0
                mechanism.links.append(Link(parent, edge.type, placement, edge.coordinates[0], sign=sign))  # type: ignore[arg-type]
                mechanism.coordinates += edge.coordinates
                sites[child] = Site(len(mechanism.links) - 1, inverse(theirs))
            reached.append(child)


def _number(mechanism: Mechanism, branches: Mapping[Solid | None, list[Edge]]) -> None:
    count = 0
    for link in mechanism.links:
        if not (link.coordinate and link.coordinate.leader):
            link.freedom, count = count, count + FREEDOMS[link.type]
    firsts = {link.coordinate: link.freedom for link in mechanism.links}
    for edge in {edge for edges in branches.values() for edge in edges if edge.coordinates}:
        for index, coordinate in enumerate(edge.coordinates):
            coordinate.freedom = firsts[edge.coordinates[0].source] + index
    for link in mechanism.links:
        if link.coordinate:
            link.freedom = link.coordinate.freedom
            link.driven = link.coordinate.source.kinematic and mechanism.is_driven(link.parent)
    node = next(iter(mechanism.sites)).node
    check_limit(f"The freedoms of all that is joined to '{node}'", count, MECHANISM_FREEDOMS, node)
    mechanism.velocities = np.zeros(count)


def _weigh(mechanism: Mechanism, lumps: Mapping[Solid, Lump]) -> None:
    links = mechanism.links
    for solid, (index, pose) in mechanism.sites.items():
        if index == GROUND:
            continue
        lump, link, axes = lumps[solid], links[index], axes_of(pose[3:])
        center, mass = pose[:3] + axes @ lump.center, link.mass + lump.mass
        joint = (link.mass * link.center + lump.mass * center) / mass if mass else link.center
        link.inertia = link.inertia + axes @ lump.inertia @ axes.T
        link.inertia += _point_inertia(link.mass, link.center - joint) + _point_inertia(
            lump.mass, center - joint
        )
        link.mass, link.center = mass, joint
        gyration = np.sqrt(abs(np.trace(lump.inertia)) / lump.mass) if lump.mass else 0.0
        extents = np.linalg.norm(pose[:3]) + lump.radius, np.linalg.norm(center) + gyration
        link.reach = float(max(link.reach, *extents))
    for link in reversed(links):
        link.carried += link.mass
        if link.parent != GROUND:
            parent = links[link.parent]
            parent.carried += link.carried
            parent.reach = max(parent.reach, float(np.linalg.norm(link.placement[:3])) + link.reach)
    mechanism.size = max((link.reach for link in links), default=0.0) or 1.0


def _point_inertia(mass: float, arm: Floats) -> Floats:
    return np.asarray(mass * (arm @ arm * np.eye(3) - np.outer(arm, arm)))


def _close(mechanism: Mechanism, edge: Edge, sites: Mapping[Solid | None, Site]) -> None:
    a, b = sites[edge.a], sites[edge.b]
    frames = compose(a.pose, edge.frames[0]), compose(b.pose, edge.frames[1])
    held, free = GAUGES[edge.type]
    coordinates = [
        Coordinate(edge.node, None, f"'{edge.node}'", type != "shift", locked=True) for type, _ in held
    ]
    coordinates += edge.coordinates
    spring = coordinates[-1]
    if edge.type == "spring" and spring.position == spring.offset:  # with no length, it pulls along each axis
        gains: Any = {"stiffness": spring.stiffness, "damping": spring.damping}
        coordinates += [Coordinate(edge.node, None, spring.label, False, **gains) for _ in SHIFTS]
        spring.stiffness, spring.damping, free = 0.0, 0.0, free + SHIFTS
    for coordinate, (type, axis) in zip(coordinates, held + free, strict=True):
        coordinate.gauge = Gauge(type, axis, (a.link, b.link), frames)
    mechanism.coordinates += coordinates
