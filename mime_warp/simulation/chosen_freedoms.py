"""Finds the mechanism of a node or a frame that a user names, and which of its freedoms are that one's."""

from typing import Any, NamedTuple

from mime_warp.chains.articulation import path_to
from mime_warp.chains.mechanism import GROUND, Mechanism, Solid
from mime_warp.core.errors import SceneError, refuse
from mime_warp.core.settings import Settings, SettingsError
from mime_warp.graph.references import FrameReference
from mime_warp.graph.resolving import Resolver
from mime_warp.kinds.part import Part
from mime_warp.runtime.plan import Plan

TWIST_NAMES = ("vx", "vy", "vz", "wx", "wy", "wz")


class _Query(Settings):
    frame: FrameReference


class Choice(NamedTuple):
    mechanism: Mechanism
    nodes: list[str]  # whose joints it has, from the root outward
    freedoms: list[int]
    labels: list[str]  # of those


def choose_frame(plan: Plan, frame: Any) -> tuple[Choice, Solid]:
    """`frame` is named as a `mount` is."""
    resolver = Resolver(plan.nodes, {name: node.names for name, node in plan.nodes.items()}, (), {}, {})
    try:
        named, problems = resolver.resolved(_Query(frame=frame)).frame, resolver.problems
    except SettingsError as error:
        problems = error.problems
    if problems:
        raise SceneError(each.refusal("") for each in problems)
    if (copies := plan.nodes[named.node].copies) <= (named.copy or 0) or (named.copy is None and copies > 1):
        fix = f'Name one as {{"node": "{named.node}", "copy": 0}}, from 0 to {copies - 1}.'
        raise refuse("setting.invalid", f"'{named.node}' has {copies} copies.", fix, named.node)
    solid = Solid(named.node, named.copy or 0, named.item)
    for mechanism in plan.mechanisms:
        if solid in mechanism.sites:
            return _choice(plan, mechanism, mechanism.sites[solid].link, solid.node), solid
    fix = "Name an arm or its frame, a part, or a rigid body that has a joint."
    raise refuse("setting.invalid", f"{named} is no link of a mechanism.", fix, named.node)


def choose_node(plan: Plan, node: Any) -> Choice:
    """A segment or a `joint`, or else anything that `choose_frame` takes."""
    if isinstance(node, str) and node in plan.nodes and (frames := plan.nodes[node].names.frames):
        return choose_frame(plan, {"node": node, "frame": frames[0]})[0]
    for mechanism in plan.mechanisms:
        links = [
            k for k, link in enumerate(mechanism.links) if link.coordinate and link.coordinate.node == node
        ]
        own = (each for each in mechanism.coordinates if each.node == node and each.item is not None)
        links += [max(each.loop.links) for each in own if each.loop]
        if links:
            return _choice(plan, mechanism, links[0], node)
    return choose_frame(plan, node)[0]


def _choice(plan: Plan, mechanism: Mechanism, link: int, node: str) -> Choice:
    """The floating root, the joints of all that carries the node, and its own.

    All `joint` nodes of a tree count as one, since together they are what an arm is alone.
    """
    links, root = mechanism.links, _root_of(mechanism, link)
    same_tree = (each.coordinate for k, each in enumerate(links) if _root_of(mechanism, k) == root)
    loose = {each.node for each in same_tree if each and not each.of_segment}
    above = [joint for index in path_to(mechanism, link) if (joint := links[index].coordinate)]
    names = [name for joint in above for name in (joint.source.node, joint.node)]
    names += [] if isinstance(plan.nodes[node].settings, Part) else [node]
    units = ([name] if plan.nodes[name].tree else [k for k in plan.nodes if k in loose] for name in names)
    nodes = list(dict.fromkeys(name for unit in units for name in unit))
    labels: dict[int, str] = {}
    if root != GROUND and (solid := links[root].root):
        owner = solid.node + f"[{solid.copy}]" * (plan.nodes[solid.node].copies > 1)
        labels = {k: f"{owner}.{name}" for k, name in enumerate(TWIST_NAMES, links[root].freedom)}
    for name in nodes:
        own = (each for each in mechanism.coordinates if each.node == name and not (each.loop or each.leader))
        for item, freedom in sorted((each.item, each.freedom) for each in own if each.item is not None):
            label = plan.nodes[name].names.joints[item]
            labels[freedom] = f"{name}.{label}" if plan.nodes[name].tree else label
    return Choice(mechanism, nodes, list(labels), list(labels.values()))


def _root_of(mechanism: Mechanism, link: int) -> int:
    """The free link that it hangs from, or else the ground."""
    path = path_to(mechanism, link)
    return path[0] if path and mechanism.links[path[0]].root else GROUND
