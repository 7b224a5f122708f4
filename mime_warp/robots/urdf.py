"""Reads a URDF as a `Tree`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mime_warp.core.errors import suggest
from mime_warp.robots.diagnostics import listed
from mime_warp.robots.mesh_store import MeshStore
from mime_warp.robots.packages import MeshFinder
from mime_warp.robots.trees import Frame, Tree
from mime_warp.robots.urdf_joints import check_mimics, find_ring, read_joint
from mime_warp.robots.urdf_links import read_inertial, read_origin
from mime_warp.robots.urdf_mass import weighed
from mime_warp.robots.urdf_meshes import read_link_meshes
from mime_warp.robots.urdf_xml import Element, parse_robot


def read_urdf(
    path: Path,
    packages: Sequence[Path] = (),
    collide: bool = True,
    floating: bool = False,
    exceptions: Mapping[str, bool] | None = None,
) -> Tree:
    """The robot's links as frames, and its moving joints, both in the file's order.

    `packages` are folders that are, or hold, the packages of its meshes. Without `collide`, the tree has
    no collision meshes, and no mesh is needed; `exceptions` says otherwise for single links, by name.
    `floating` says that the root link moves.
    """
    robot = parse_robot(path)
    diagnostics = robot.diagnostics
    links, joints = _by_name(robot, "link"), _by_name(robot, "joint")
    diagnostics.raise_refusals()
    if not links:
        fix = "Give a file with a <link>. If xacro wrote this one, expand the file that calls its macros."
        raise robot.refusal("it has no links, so it describes no robot", fix, "file.unreadable")
    carriers = _carriers(links, joints)

    frames, moving = [], []
    for name, link in links.items():
        with diagnostics.gathering():
            frames.append(_frame(link, carriers.get(name)))
    for element in joints.values():
        with diagnostics.gathering():
            moving += read_joint(element, joints)
    diagnostics.raise_refusals()

    check_mimics(moving, joints)
    meshes = MeshStore(MeshFinder(path, packages), diagnostics, is_drakes="xmlns:drake" in robot.attributes)
    colliding = {name for name in links if (exceptions or {}).get(name, collide)}
    collisions, visuals = read_link_meshes(robot, links, meshes, colliding)
    diagnostics.raise_refusals()
    frames = list(weighed(frames, links, carriers, meshes, floating))
    welds = sorted(name for name, element in joints.items() if element.text("type") == "fixed")
    return Tree(
        frames, moving, collisions=collisions, visuals=visuals, welds=welds, notes=diagnostics.notes()
    )


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    named: dict[str, Element] = {}
    for element in robot.all(tag):
        with robot.diagnostics.gathering():
            first = named.setdefault(element.text("name"), element)
            if first is not element:
                raise element.refusal(f"the {tag} on line {first.line} has that name too", "Rename one.")
    return named


def _carriers(links: Mapping[str, Element], joints: Mapping[str, Element]) -> dict[str, Element]:
    """For each link but the root, the joint whose child it is. Refused unless they form one tree."""
    diagnostics = next(iter(links.values())).diagnostics
    carriers: dict[str, Element] = {}
    parents: dict[str, str] = {}
    loop_fix = "A URDF is a tree: remove one joint, and close the loop with a `joint` node in the scene."
    for joint in joints.values():
        with diagnostics.gathering():
            parent, child = (_known_link(joint.required(end), links) for end in ("parent", "child"))
            if other := carriers.get(child):
                problem = f"'{child}' has two parents; the other is given by {other} on line {other.line}"
                raise joint.refusal(problem, loop_fix)
            carriers[child], parents[child] = joint, parent
    diagnostics.raise_refusals()
    if ring := find_ring(parents):
        raise carriers[ring[0]].refusal(f"links form a loop: {listed(ring)}", loop_fix)
    roots = [name for name in links if name not in parents]
    if len(roots) > 1:
        problem = f"{len(roots)} links have no parent, and a robot has one root: {listed(roots)}"
        raise links[roots[1]].refusal(problem, "Join them with joints, or remove the links that are unused.")
    return carriers


def _known_link(end: Element, links: Mapping[str, Element]) -> str:
    name = end.text("link")
    if name not in links:
        fix = 'Add <link name="world"/>.' if name == "world" else suggest(name, links)
        raise end.refusal(f"there is no link '{name}'", fix)
    return name


def _frame(link: Element, carrier: Element | None) -> Frame:
    name, (mass, center, inertia) = link.text("name"), read_inertial(link)
    if carrier is None:
        return Frame(name, mass=mass, center_of_mass=center, inertia=inertia)
    origin = read_origin(carrier)
    return Frame(
        name,
        carrier.required("parent").text("link"),
        position=origin.position,
        orientation=origin.orientation,
        mass=mass,
        center_of_mass=center,
        inertia=inertia,
    )
