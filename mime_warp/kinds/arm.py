from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, PlainValidator, model_validator

from mime_warp.arrays import Floats
from mime_warp.chains.specs import MountedTree
from mime_warp.core.errors import SceneError, suggest
from mime_warp.core.settings import FilePath, Flag, Name, Vector, invalid, numbers
from mime_warp.geometry.poses import turned
from mime_warp.geometry.rounding import rounding
from mime_warp.graph.ports import FRAME_VELOCITIES, FRAME_WRENCHES, LINK_WRENCH, POSE, TWIST, Ports
from mime_warp.kinds.arm_tables import (
    GeomTable,
    JointTable,
    LinkTable,
    column_of,
    with_geoms,
    with_joints,
    with_links,
)
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import draft_of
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
    """A robot from a URDF, or a tree of an MJCF file. Its frames are all links, its joints all that move."""

    kind = "arm"
    system = "mime_warp.kinds.systems.contact_wrenches:LinkWrenches"
    mw_file_settings = ("urdf", "mjcf", "packages")

    urdf: FilePath | None = None
    """The file."""
    mjcf: FilePath | None = None
    """In place of `urdf`. Sites are frames too. With a free joint and no `mount`, the tree floats."""
    body: Name | None = None
    """The root of the tree, where the MJCF file has several."""
    keyframe: Name | None = None
    """Of the MJCF file: where it starts."""
    packages: Folders = ()
    """Folders in which to look for the packages of its meshes."""
    joint_positions: ByJoint = None
    """At the start, in rad or m: a list, or a table by name. By default the file's, or else zero."""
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
    geoms: GeomTable = None
    """A table by the name of an MJCF geom, of `contact_element`."""

    @model_validator(mode="after")
    def _has_one_file(self) -> Self:
        if (self.urdf is None) == (self.mjcf is None):
            problem = "`mjcf` is given too." if self.urdf else "it is missing."
            raise invalid(problem, "Give one file, as `urdf` or as `mjcf`.", "urdf")
        for name in self.given().keys() & (("body", "keyframe", "geoms") if self.urdf else ("packages",)):
            raise invalid(
                f"{'a URDF' if self.urdf else 'an MJCF'} file has no use for it.", "Remove it.", name
            )
        return self

    @model_validator(mode="after")
    def _can_float(self) -> Self:
        if self.floating and (self.mount or self.rung == "kinematic"):
            raise invalid(
                "only a dynamic arm with no `mount` can float.", "Remove one or the other.", "floating"
            )
        if self.urdf:
            self._check_velocities(self.floating)
        return self

    def _check_velocities(self, floats: bool) -> None:
        for name in ("velocity", "angular_velocity"):
            if any(getattr(self, name)) and not floats:
                raise invalid("its root link is held.", "Set floating = true, or remove it.", name)

    def _floats(self) -> bool:
        if self.floating or not self.mjcf or self.mount or self.rung == "kinematic":
            return self.floating
        with suppress(SceneError):  # which its tree reports
            from mime_warp.robots.mjcf.model import read_model
            from mime_warp.robots.mjcf.tree import root_of

            return (model := read_model(self.mjcf)).floats(root_of(model, self.body))
        return False

    def ports(self) -> Ports:
        ports = super().ports()
        root = (POSE, TWIST) if self._floats() else ()
        publishes = *ports.publishes, FRAME_WRENCHES, *root, FRAME_VELOCITIES
        return Ports(publishes=publishes, accepts=ports.accepts, hidden=ports.hidden)

    def _read(self) -> Tree:
        colliding = column_of(self.links, "collide")
        if self.urdf:
            from mime_warp.robots.urdf import read_urdf

            return read_urdf(self.urdf, self.packages, self.collide, self.floating, colliding)
        from mime_warp.robots.mjcf.model import read_model
        from mime_warp.robots.mjcf.tree import read_tree, root_of

        assert self.mjcf
        model, is_held = read_model(self.mjcf), bool(self.mount) or self.rung == "kinematic"
        read = partial(read_tree, model, root_of(model, self.body), self.keyframe, is_held=is_held)
        tree = read()
        if self.joint_positions is not None:  # the other joints may have to follow, to keep loops closed
            tree = read(given=self._given("joint_positions", tree))
        if self.floating and (
            joint := next((k for k in tree.joints if k.frame == tree.frames[0].name), None)
        ):
            raise invalid(f"its root has the joint '{joint.name}' already.", "Remove it.", "floating")
        self._check_velocities(self._floats())
        tree = with_geoms(tree, self.geoms or {})
        return replace(
            tree, collisions={k: v for k, v in tree.collisions.items() if colliding.get(k, self.collide)}
        )

    def tree(self) -> Tree:
        tree = with_joints(with_links(self._read(), self.links or {}), self.joints or {})
        tree = with_hulls(tree) if self.collision == "hull" else tree
        settings = "joint_positions", "joint_velocities", "armature"
        positions, velocities, armatures = (self._given(name, tree) for name in settings)
        if any(value < 0.0 for value in armatures.values()):
            raise invalid("it is negative.", "Give zero or more.", "armature")
        armatures = armatures | column_of(self.joints, "armature")
        joints = [
            replace(
                joint,
                position=positions.get(joint.name, min(max(joint.position, joint.lower), joint.upper)),
                velocity=velocities.get(joint.name, joint.velocity),
                armature=armatures.get(joint.name, joint.armature),
            )
            for joint in tree.joints
        ]
        return replace(
            tree, joints=joints, notes=(*tree.notes, *_start_notes(tree.joints, joints, positions))
        )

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
        piece, twist = super().mw_piece(tree, model), np.array([*self.velocity, *self.angular_velocity])
        if (keyed := piece.tree.couplings and piece.tree.couplings.twist) is not None and not twist.any():
            twist = turned(piece.pose, np.reshape(keyed, (2, 3))).ravel()
        return replace(
            piece,
            floating_twist=twist if self._floats() else None,
            self_collide=self.self_collide,
            pattern=replace(pattern, collide=True),  # a link that does not collide has no meshes
            contact_elements=column_of(self.links, "contact_element"),
        )

    def prepare(self, context: Context) -> None:
        if self.mjcf:
            from mime_warp.robots.mjcf.model import read_model
            from mime_warp.robots.mjcf.omissions import left_to_the_scene
            from mime_warp.robots.mjcf.tree import root_of

            model = read_model(self.mjcf)
            is_alone = not (self.geoms or any(draft_of(context).senders(context.name, LINK_WRENCH.name)))
            for note in left_to_the_scene(model, root_of(model, self.body)) if is_alone else ():
                context.note(note)


def _start_notes(
    read: Sequence[FrameJoint], joints: list[FrameJoint], given: Mapping[str, float]
) -> list[str]:
    notes, by_name = [], {joint.name: joint for joint in joints}

    def note(text: str, which: list[FrameJoint]) -> None:
        if which:
            notes.append(f"{text}: {', '.join(f'{joint.name} = {joint.position:g}' for joint in which)}.")

    free = [joint for joint in joints if not joint.mimic]
    moved = {joint.name for joint in read if joint.position != by_name[joint.name].position} - given.keys()
    note("Clamped into their limits at the start", [j for j in free if j.name in moved])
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
