"""A plan's bodies, frames and joints, under the names that they have in a ROS 2 bag."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from mime_warp.exporters.channels import distinct
from mime_warp.exporters.frames import ROOT_FRAME, BagJoint, BagPoses, PortRow
from mime_warp.graph.ports import DRIVE_EFFORT, FRAME_POSES, JOINT_POSITIONS, JOINT_VELOCITIES, POSE, Port
from mime_warp.kinds.registry import SENSORS
from mime_warp.runtime.plan import Plan
from mime_warp.simulation.recording.port_labels import joint_rows


def bag_poses(plan: Plan) -> list[BagPoses]:
    found = list(_poses(plan))
    names = iter(distinct([ROOT_FRAME, *(_ros_name(name) for each in found for name in each.names)])[1:])
    return [each._replace(names=list(islice(names, len(each.names)))) for each in found]


def _poses(plan: Plan) -> Iterator[BagPoses]:
    for name, node in plan.nodes.items():
        copies = [name] if node.copies == 1 else [f"{name}/{copy}" for copy in range(node.copies)]
        if path := _published(plan, name, FRAME_POSES):
            yield BagPoses([f"{name}/{frame}" for frame in node.names.frames], name, path)
        elif (path := _published(plan, name, POSE)) or (node.model and node.model.motion == "rigid"):
            yield BagPoses(copies, name, path)
        elif isinstance(node.settings, SENSORS):
            yield BagPoses(copies, name, None)


def bag_joints(plan: Plan) -> list[BagJoint]:
    """Joints keep their URDF's names, as robot_state_publisher needs, unless their node's names clash."""
    rows = joint_rows(plan)
    nodes = [name for name in plan.nodes if name in rows and _published(plan, name, JOINT_POSITIONS)]
    own = {name: _joint_names(plan, name, len(rows[name])) for name in nodes}
    uses = Counter(joint for names in own.values() for joint in names)
    actuators = (each for mechanism in plan.mechanisms for each in mechanism.coordinates if each.servo)
    geared = {joint for each in actuators for _, joint in each.summed or ()}  # no port has their efforts
    joints = []
    for node in nodes:
        clashes = plan.nodes[node].tree and any(uses[name] > 1 for name in own[node])
        velocities = _published(plan, node, JOINT_VELOCITIES)
        for row, name in enumerate(own[node]):
            effort: PortRow | float = (
                math.nan if rows[node][row].kinematic or rows[node][row] in geared else 0.0
            )
            if (servo := rows[node][row].servo) and not rows[node][row].kinematic:
                efforts = _published(plan, servo.node, DRIVE_EFFORT)
                effort = PortRow(efforts, servo.item) if efforts else math.nan
            position = PortRow(f"{node}/{JOINT_POSITIONS.name}", row)
            velocity = PortRow(velocities, row) if velocities else math.nan
            joints.append(BagJoint(f"{node}/{name}" if clashes else name, position, velocity, effort))
    names = distinct(_ros_name(joint.name) for joint in joints)
    return [joint._replace(name=name) for joint, name in zip(joints, names, strict=True)]


def bag_ports(poses: list[BagPoses], joints: list[BagJoint]) -> list[str]:
    """The ports that these poses and joints are read from."""
    places = (place for joint in joints for place in (joint.position, joint.velocity, joint.effort))
    return [each.port for each in poses if each.port] + [p.path for p in places if isinstance(p, PortRow)]


def _joint_names(plan: Plan, node: str, count: int) -> list[str]:
    if plan.nodes[node].tree:
        return plan.nodes[node].names.joints
    return [node] if count == 1 else [f"{node}/{row}" for row in range(count)]


def _published(plan: Plan, node: str, port: Port) -> str | None:
    return f"{node}/{port.name}" if port in plan.nodes[node].ports.publishes else None


def _ros_name(name: str) -> str:
    """A name that is safe in ROS, where tf2 drops a leading slash and a null character ends a string."""
    return name.replace("\0", "\N{SYMBOL FOR NULL}").lstrip("/") or "_"
