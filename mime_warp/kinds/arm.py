from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, PlainValidator, model_validator

from mime_warp.arrays import Floats
from mime_warp.chains.specs import MountedTree
from mime_warp.core.errors import suggest
from mime_warp.core.settings import FilePath, Flag, Vector, invalid, numbers
from mime_warp.geometry.rounding import rounding
from mime_warp.graph.ports import FRAME_VELOCITIES, FRAME_WRENCHES, POSE, TWIST, Ports
from mime_warp.kinds.arm_tables import JointTable, LinkTable, column_of, with_joints, with_links
from mime_warp.kinds.segment import Segment
from mime_warp.kinds.things import Touchable
from mime_warp.model.bodies import BodyModel, RigidModel
from mime_warp.model.shapes import MeshShape
from mime_warp.robots.hulls import with_hulls
from mime_warp.robots.trees import FrameJoint, Tree


def _by_joint(value: Any) -> Floats | dict[str, float]:
    if isinstance(value, Mapping):
        return {str(name): float(numbers(each, "a number for each name", ())) for name, each in value.items()}
    return numbers(value, "a number, one for each joint, or a table by joint name", (), (-1,))


ByJoint = Annotated[Any, PlainValidator(lambda value: None if value is None else _by_joint(value))]
Folders = Annotated[
    tuple[FilePath, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])
]


class Arm(Segment, Touchable):
    """A robot from a URDF file. Its frames are all links, and its joints all that move."""

    kind = "arm"
    system = "mime_warp.kinds.systems.contact_wrenches:LinkWrenches"
    mw_file_settings = ("urdf", "packages")

    urdf: FilePath
    """The file."""
    packages: Folders = ()
    """Folders in which to look for the packages of its meshes."""
    joint_positions: ByJoint = None
    """At the start, in rad or m: a list, or a table by name. By default zero, or the nearest limit."""
    joint_velocities: ByJoint = None
    """At the start, likewise."""
    armature: ByJoint = None
    """Inertia that each joint's gears add, in kg m^2 or kg: one number, a list, or a table by name."""
    floating: Flag = False
    """If true, nothing holds its root link, whose `body.pose` and `body.twist` it then publishes."""
    velocity: Vector = (0.0, 0.0, 0.0)
    """Of a floating root link's centre of mass at the start, in m/s."""
    angular_velocity: Vector = (0.0, 0.0, 0.0)
    """Likewise, in rad/s, in the world's axes."""
    self_collide: Flag = True
    """Whether its links touch one another. Neighbours never do."""
    collision: Literal["mesh", "hull"] = "mesh"
    """With `hull`, each collision mesh collides as its convex hull."""
    links: LinkTable = None
    """A table by link name, of `mass` (kg), `inertia` (kg m^2), `center_of_mass` (m), `contact_element` and `collide`. A `mass` alone scales the inertia too."""  # noqa: E501
    joints: JointTable = None
    """A table by joint name, of `damping`, `friction`, `armature`, `min` and `max`."""

    @model_validator(mode="after")
    def _can_float(self) -> Self:
        if self.floating and (self.mount or self.rung == "kinematic"):
            raise invalid(
                "only a dynamic arm with no `mount` can float.", "Remove one or the other.", "floating"
            )
        for name in ("velocity", "angular_velocity"):
            if any(getattr(self, name)) and not self.floating:
                raise invalid("its root link is held.", "Set floating = true, or remove it.", name)
        return self

    def ports(self) -> Ports:
        ports = super().ports()
        root = (POSE, TWIST) if self.floating else ()
        publishes = *ports.publishes, FRAME_WRENCHES, *root, FRAME_VELOCITIES
        return Ports(publishes=publishes, accepts=ports.accepts, hidden=ports.hidden)

    def tree(self) -> Tree:
        from mime_warp.robots.urdf import read_urdf

        exceptions = column_of(self.links, "collide")
        tree = read_urdf(self.urdf, self.packages, self.collide, self.floating, exceptions)
        tree = with_joints(with_links(tree, self.links or {}), self.joints or {})
        tree = with_hulls(tree) if self.collision == "hull" else tree
        settings = "joint_positions", "joint_velocities", "armature"
        positions, velocities, armatures = (self._given(name, tree) for name in settings)
        if any(value < 0.0 for value in armatures.values()):
            raise invalid("it is negative.", "Give zero or more.", "armature")
        armatures = armatures | column_of(self.joints, "armature")
        joints = [
            replace(
                joint,
                position=positions.get(joint.name, min(max(0.0, joint.lower), joint.upper)),
                velocity=velocities.get(joint.name, 0.0),
                armature=armatures.get(joint.name, joint.armature),
            )
            for joint in tree.joints
        ]
        return replace(tree, joints=joints, notes=(*tree.notes, *_start_notes(joints, positions)))

    def _given(self, setting: str, tree: Tree) -> dict[str, float]:
        value, names = getattr(self, setting), [joint.name for joint in tree.joints]
        if value is None or isinstance(value, dict):
            for name in (value or {}).keys() - names:
                raise invalid("the robot has no such moving joint.", suggest(name, names), setting, name)
            return value or {}
        if value.shape not in ((), (len(names),)):
            fix = f"Give one for each of: {', '.join(names)}; or a table by name."
            raise invalid(f"it has {len(value)} numbers for {len(names)} joints.", fix, setting)
        return dict(zip(names, np.broadcast_to(value, len(names)).tolist(), strict=True))

    def mw_piece(self, tree: Tree | None, model: BodyModel | None) -> MountedTree:
        pattern = self._model_of(RigidModel, MeshShape(), np.empty((0, 7)), inertia=np.zeros((3, 3)))
        return replace(
            super().mw_piece(tree, model),
            floating_twist=np.array([*self.velocity, *self.angular_velocity]) if self.floating else None,
            self_collide=self.self_collide,
            pattern=replace(pattern, collide=True),  # a link that does not collide has no meshes
            contact_elements=column_of(self.links, "contact_element"),
        )


def _start_notes(joints: list[FrameJoint], given: Mapping[str, float]) -> list[str]:
    notes, by_name = [], {joint.name: joint for joint in joints}

    def note(text: str, which: list[FrameJoint]) -> None:
        if which:
            notes.append(f"{text}: {', '.join(f'{joint.name} = {joint.position:g}' for joint in which)}.")

    free = [joint for joint in joints if not joint.mimic]
    note("Clamped into their limits at the start", [j for j in free if j.name not in given and j.position])
    note(
        "These start outside their limits, and go no further out",
        [j for j in free if max(j.lower - j.position, j.position - j.upper) > rounding(j.position)],
    )

    def differs(joint: FrameJoint) -> bool:
        lead = (
            joint.mimic and joint.mimic.multiplier * by_name[joint.mimic.joint].position + joint.mimic.offset
        )
        return lead is not None and abs(lead - joint.position) > rounding(lead)

    note(
        "These follow the joints that they mimic, and not what is given",
        [j for j in joints if j.name in given and differs(j)],
    )
    return notes
