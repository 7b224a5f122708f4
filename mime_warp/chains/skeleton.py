"""The solids that specs name, where they start, and the edges that join them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.mechanism import Coordinate, Coupling, Solid
from mime_warp.chains.mimics import follow_leaders
from mime_warp.chains.specs import JointBetween, JointType, MechanismSpec, MountedTree, WeldedPart
from mime_warp.core.settings import Problem, SettingsError, invalid
from mime_warp.geometry.joint_axes import SHIFTS, TURNS, Axis, motion_of
from mime_warp.geometry.poses import ORIGIN, compose, inverse, pose_of, turn_by, turn_from_z, turned, unit
from mime_warp.graph.references import NodeReference
from mime_warp.model.bodies import BodyModel, RigidModel
from mime_warp.robots.checks import parents_first
from mime_warp.robots.trees import FrameJoint, Mounting

ANCHOR_SLACK = 1e-5  # of the bodies' size: what typing a few digits leaves


@dataclass
class SolidProperties:
    """A solid at the start. A thing's frame is at its centre of mass."""

    pose: Floats  # (7,) in the world
    mass: float = 0.0
    center: Floats = field(default_factory=lambda: np.zeros(3))
    inertia: Floats = field(default_factory=lambda: np.zeros((3, 3)))
    origin: Floats = field(default_factory=lambda: np.zeros(3))  # of its own coordinates
    radius: float = 0.0  # m: of its surface
    is_body: bool = False  # it has a `body.pose`
    twist: Floats | None = None  # if it has a `body.twist`
    is_fixed: bool = False


@dataclass(eq=False)
class Edge:
    """Frame a, in solid `a`, is frame b in `b`, moved by the joint. An end of None is the world."""

    node: str
    type: JointType | Literal["point"]
    a: Solid | None
    b: Solid | None
    frames: tuple[Floats, Floats]
    coordinates: list[Coordinate] = field(default_factory=list)
    joint: JointBetween | None = None  # unless it is of a segment or a part
    free: tuple[Axis, ...] = ()  # of a generic one: the axis of each coordinate
    closes: bool = False  # it is a segment's closure, and never in the forest
    cone: float = math.inf  # rad: the most that its three free rotations turn


def motion(type: str, position: float) -> Floats:
    along = np.array([0.0, 0.0, position])
    return turn_by(along) if type == "hinge" else pose_of(along) if type == "slider" else ORIGIN


class Skeleton:
    def __init__(
        self,
        specs: Mapping[str, MechanismSpec],
        models: Mapping[str, BodyModel],
        twists: Mapping[str, Floats],
    ) -> None:
        self._specs, self._models, self._twists = specs, models, twists
        self.properties: dict[Solid, SolidProperties] = {}
        self.edges: list[Edge] = []
        self.coordinates: dict[str, list[Coordinate]] = {}  # by node, in the order of its ports

    def solid(self, named: NodeReference, *setting: str | int) -> Solid:
        """What a `setting` names. Segments and parts must have been added."""
        solid, model = Solid(named.node, named.copy or 0, named.item), self._models.get(named.node)
        copies = len(model.poses) if model else 1
        if solid.copy >= copies or (named.copy is None and copies > 1):
            fix = f'Name one as {{ node = "{named.node}", copy = 0 }}, from 0 to {copies - 1}.'
            raise invalid(f"'{named.node}' has {copies} cop{'ies' if copies > 1 else 'y'}.", fix, *setting)
        if solid not in self.properties and model and (named.node in self._twists or not model.moves):
            self.properties[solid] = props = _properties_of(model, model.poses[solid.copy])
            if model.moves:
                props.twist = np.broadcast_to(self._twists[named.node], (copies, 6))[solid.copy]
        if solid not in self.properties:
            fix = "Name a rigid body, a static thing, or a frame as in 'motor.rotor'."
            problem = Problem(setting, f"'{named.node}' is no rigid body and has no frames.", fix)
            raise SettingsError([problem._replace(code="read.not-published")])
        return solid

    def mounted(self, mount: NodeReference | None, pose: Floats) -> tuple[Solid | None, Floats, Floats]:
        """The mount, and a `pose` in its own coordinates as seen from its frame and from the world."""
        if mount is None:
            return None, pose, pose
        props = self.properties[solid := self.solid(mount, "mount")]
        within = compose(pose_of(props.origin), pose)
        return solid, within, compose(props.pose, within)

    def add_part(self, name: str, spec: WeldedPart) -> None:
        model = self._models[name]
        mount, within, pose = self.mounted(spec.mount, model.poses[0])
        self.properties[Solid(name)] = _properties_of(model, pose)
        self.edges.append(Edge(name, "fixed", Solid(name), mount, (ORIGIN, within)))

    def add_segment(self, name: str, spec: MountedTree) -> None:
        tree = spec.tree
        coordinates = self.coordinates[name] = _coordinates_of(name, spec)
        moving: dict[str, dict[FrameJoint, Coordinate]] = defaultdict(dict)
        for joint, each in zip(tree.joints, coordinates, strict=True):
            moving[joint.frame][joint] = each
        solids = {frame.name: Solid(name, 0, index) for index, frame in enumerate(tree.frames)}
        for index in parents_first(tree):
            frame, solid = tree.frames[index], Solid(name, 0, index)
            placement = pose_of(frame.position, frame.orientation)
            if frame.parent is None:
                parent, placement, _ = self.mounted(spec.mount, compose(spec.pose, placement))
            else:
                parent = solids[frame.parent]
            edges, pose = self._series(solid, parent, placement, moving.get(frame.name, {}))
            meshes = [*tree.collisions.get(frame.name, ()), *tree.visuals.get(frame.name, ())]
            self.properties[solid] = props = SolidProperties(
                pose,
                frame.mass,
                np.array(frame.center_of_mass, float),
                np.array(frame.inertia, float),
                radius=max((_radius(mesh.vertices) for mesh in meshes), default=0.0),
            )
            if frame.parent is None and spec.floating_twist is not None:
                props.is_body, props.twist = True, spec.floating_twist
            else:
                self.edges += edges
        for closure in tree.couplings.closures if tree.couplings else ():
            b, within = solids.get(closure.b or ""), closure.poses[1]
            if not b:
                b, within, _ = self.mounted(spec.mount, compose(spec.pose, within))
            frames = closure.poses[0], within
            self.edges.append(Edge(name, closure.type, solids[closure.a], b, frames, closes=True))

    def _series(
        self, solid: Solid, parent: Solid | None, placement: Floats, joints: Mapping[FrameJoint, Coordinate]
    ) -> tuple[list[Edge], Floats]:
        """The edges from a frame's parent to it, and its pose in the world at the start.

        Between each two of its joints is a solid that has no mass and no row in any port.
        """
        groups = groupby(
            joints.items(), lambda item: item[0].within.joint if item[0].within else item[0].name
        )
        steps = [dict(group) for _, group in groups] or [{}]
        edges, pose = [], self.properties[parent].pose if parent else ORIGIN
        for step in steps:
            child = solid if step is steps[-1] else Solid(solid.node, 1 + len(self.properties))
            edges.append(Edge(solid.node, "fixed", child, parent, (ORIGIN, placement)))
            pose = compose(pose, _articulate(edges[-1], step) if step else placement)
            self.properties[child] = SolidProperties(pose)
            parent, placement = child, ORIGIN
        return edges, pose

    def add_joint(self, name: str, joint: JointBetween) -> None:
        a = self.solid(joint.a, "a")
        b = self.solid(joint.b, "b") if joint.b else None
        if a == b:
            raise invalid("it is the same as `a`.", "Name another, or leave it out for the world.", "b")
        first, second = self.properties[a], self.properties[b] if b else SolidProperties(ORIGIN)
        frame_a = pose_of(first.origin + joint.anchor_a, joint.orientation)
        frame_b = compose(inverse(second.pose), first.pose, frame_a)
        apart = np.zeros(3) if joint.anchor_b is None else frame_b[:3] - second.origin - joint.anchor_b
        if joint.type in ("distance", "spring"):
            frame_b[:3] -= apart
        else:
            size = max(first.radius, float(np.linalg.norm(frame_a[:3])), float(np.linalg.norm(frame_b[:3])))
            placed, frame_b = frame_b, compose(frame_b, _way_back(joint))
            _check_anchors(joint, apart, placed if joint.reverse else frame_b, size)
        self.coordinates[name] = _joint_coordinates(name, joint, float(np.linalg.norm(apart)))
        edge = Edge(name, joint.type, a, b, (frame_a, frame_b), self.coordinates[name], joint, joint.free)
        if joint.reverse:
            edge.a, edge.b, edge.frames = b, a, (frame_b, frame_a)
        self.edges.append(edge)


def _articulate(edge: Edge, joints: Mapping[FrameJoint, Coordinate]) -> Floats:
    """Give the fixed edge of a frame its `joints`. Returns the frame's pose in its parent at the start."""
    joint, edge.coordinates = next(iter(joints)), list(joints.values())
    positions = np.array([each.position for each in edge.coordinates])
    mounting = joint.mounting or Mounting()
    if joint.within:
        edge.cone = mounting.cone
        edge.type, edge.free = "generic", tuple(each.within.axis for each in joints if each.within)
        aligned, moved = pose_of(orientation=joint.within.orientation), motion_of(edge.free, positions)
        _mark_turns(edge.free, edge.coordinates)
    else:
        edge.type = "hinge" if joint.type == "revolute" else "slider"
        aligned = pose_of(orientation=turn_from_z(unit(np.array(joint.axis, float))))
        moved = motion(edge.type, positions[0])
    aligned = compose(pose_of(mounting.anchor), aligned)
    edge.frames = aligned, compose(edge.frames[1], aligned, motion(edge.type, -mounting.reference))
    return compose(edge.frames[1], moved, inverse(aligned))


def _way_back(joint: JointBetween) -> Floats:
    """The joint's frame on `b`, in its frame on `a`, as the bodies are placed."""
    positions = np.array([column.position for column in joint.columns])
    if joint.type != "generic":
        return motion(joint.type, -positions[0] if len(positions) else 0.0)
    moved = motion_of(joint.free, positions)
    return moved if joint.reverse else inverse(moved)


def _radius(vertices: Floats) -> float:
    return float(np.linalg.norm(vertices, axis=1).max(initial=0.0))


def _properties_of(model: BodyModel, pose: Floats) -> SolidProperties:
    if not isinstance(model, RigidModel):
        return SolidProperties(model.shape.mount_frame(pose), is_fixed=True)
    mass, inertia = float(model.masses[0]), np.array(model.inertia)
    return SolidProperties(
        pose, mass, np.zeros(3), inertia, model.origin, model.bounding_radius, is_body=True
    )


def _check_anchors(joint: JointBetween, apart: Floats, frame: Floats, size: float) -> None:
    """They may lie apart along those axes of `frame` along which the joint slides."""
    free = ("z",) if joint.type == "slider" else joint.free
    for axis in turned(frame, np.eye(3))[[name in free for name in SHIFTS]]:
        apart = apart - (apart @ axis) * axis
    if (distance := float(np.linalg.norm(apart))) > ANCHOR_SLACK * size:
        assert joint.anchor_b is not None
        right = ", ".join(f"{round(x, 12) + 0.0:.9g}" for x in joint.anchor_b + apart)
        fix = f"Leave it out, give [{right}], or move the bodies."
        raise invalid(f"it is {distance:.3g} m from `anchor_a`, as the bodies are placed.", fix, "anchor_b")


def _coordinates_of(name: str, spec: MountedTree) -> list[Coordinate]:
    def of(item: int, joint: FrameJoint) -> Coordinate:
        copied = "position", "velocity", "lower", "upper", "effort", "max_speed", "damping", "friction"
        values = {key: float(getattr(joint, key)) for key in (*copied, "armature")}
        label, is_angle = f"'{name}.{joint.name}'", joint.type == "revolute"
        each = Coordinate(name, item, label, is_angle, kinematic=spec.kinematic, of_segment=True, **values)  # type: ignore[arg-type]
        if joint.within:
            each.group, each.floats = joint.within.joint, joint.within.type in ("floating", "mocap")
            each.kinematic |= joint.within.type == "mocap"
        if joint.mounting:
            each.stiffness, each.rest = joint.mounting.stiffness, (joint.mounting.rest,) * 2
        return each

    joints = spec.tree.joints
    coordinates = {joint.name: of(item, joint) for item, joint in enumerate(joints)}
    for joint in joints:
        if joint.mimic:
            coordinates[joint.name].leader = Coupling(
                coordinates[joint.mimic.joint], joint.mimic.multiplier, joint.mimic.offset
            )
    follow_leaders(list(coordinates.values()))
    return list(coordinates.values())


def _joint_coordinates(name: str, joint: JointBetween, length: float) -> list[Coordinate]:
    coordinates = [
        Coordinate(name, item, f"'{name}'", joint.type in ("hinge", "ball"), **column._asdict())
        for item, column in enumerate(joint.columns)
    ]
    for coordinate, axis in zip(coordinates, joint.free, strict=False):
        coordinate.label, coordinate.is_angle = f"'{name}.{axis}'", axis in TURNS
    _mark_turns(joint.free, coordinates)
    for coordinate in coordinates:
        if joint.type in ("ball", "spring"):
            coordinate.undrivable = f"is a {joint.type} joint"
        if joint.type == "spring":
            coordinate.offset = coordinate.position - length
        elif joint.type == "distance":
            coordinate.position = length
            coordinate.locked = not coordinate.has_limits
        if length == 0.0 and (coordinate.position if joint.type == "spring" else coordinate.locked):
            fix = "Give an `anchor_b` apart from `anchor_a`, or use a ball joint."
            raise invalid("the anchors coincide, so the joint has no direction.", fix, "anchor_b")
    return coordinates


def _mark_turns(free: Sequence[Axis], coordinates: Sequence[Coordinate]) -> None:
    """Where all three are free. A rotation vector never passes pi, so a limit there is none."""
    for component, axis in enumerate(TURNS if set(TURNS) <= set(free) else ()):
        each = coordinates[free.index(axis)]
        each.component = component
        each.lower = each.lower if each.lower > -math.pi else -math.inf
        each.upper = each.upper if each.upper < math.pi else math.inf
