import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from mime_warp.chains.specs import TendonSpec
from mime_warp.core.settings import Count, NonNegative, Number, Settings, Vector, invalid
from mime_warp.graph.ports import APPLIED_EFFORT, JOINT_POSITIONS, JOINT_VELOCITIES, Ports
from mime_warp.graph.references import FrameReference, JointReference, NodeReference
from mime_warp.kinds.base import Kind
from mime_warp.model.bodies import BodyModel
from mime_warp.robots import tendons
from mime_warp.robots.trees import Tree


class Waypoint(Settings):
    mount: FrameReference | None = None
    position: Vector = (0.0, 0.0, 0.0)
    weight: Number = 1.0  # of the stretch that ends here


class WeightedJoint(Settings):
    joint: JointReference
    weight: Number = 1.0
    power: Count = 1
    reference: Number = 0.0


def _named(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


Path = tuple[Annotated[Waypoint, _named("mount")], ...]
WeightedJoints = tuple[Annotated[WeightedJoint, _named("joint")], ...]


def terms_of(joints: WeightedJoints, path: Path) -> Iterator[tendons.Term[NodeReference]]:
    for each in joints:
        yield tendons.JointTerm(each.joint, each.weight, each.power, each.reference)
    for a, b in pairwise(path):
        if b.weight:
            yield tendons.Stretch((a.mount, b.mount), (np.array(a.position), np.array(b.position)), b.weight)


def _both(value: Any) -> Any:
    return value if value is None or isinstance(value, list | tuple) else (value, value)


class Tendon(Kind):
    """A massless cord through points on bodies, or a sum of joints' positions. Its position is its length."""

    kind = "tendon"

    path: Path = ()
    """Its points: each a body or a frame, or `{ mount, position, weight }`. With no `mount` it is in the world. `weight` scales the stretch that ends there, as a pulley does, and 0 starts a new branch."""  # noqa: E501
    joints: WeightedJoints = ()
    """Hinges and sliders, each a name or `{ joint, weight, power, reference }`. Each adds weight (position - reference)^power."""  # noqa: E501
    min: Number | None = None
    """Its least length, in m or rad."""
    max: Number | None = None
    """Its greatest length. If the two are equal, it is held there."""
    stiffness: NonNegative = 0.0
    """Of its spring, which pushes as well as pulls, in N/m."""
    rest_length: Annotated[tuple[Number, Number] | None, BeforeValidator(_both)] = None
    """Of that spring: a length, or two between which it is slack. By default, that at the start."""
    damping: NonNegative = 0.0
    """In N s/m."""
    friction: NonNegative = 0.0
    """The force below which it does not slide, in N."""

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if not list(terms_of(self.joints, self.path)):
            raise invalid("it has no length.", "Give two or more points, or `joints`.", "path")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise invalid(f"it is above `max`, which is {self.max:g}.", "Swap the two.", "min")
        if self.rest_length and self.rest_length[0] > self.rest_length[1]:
            raise invalid("the first is above the second.", "Swap the two.", "rest_length")
        return self

    def ports(self) -> Ports:
        return Ports(publishes=(JOINT_POSITIONS, JOINT_VELOCITIES), accepts=(APPLIED_EFFORT,))

    def copies(self) -> int:
        return 1

    def mw_piece(self, tree: Tree | None, model: BodyModel | None) -> TendonSpec:
        limits = -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max
        terms = list(terms_of(self.joints, self.path))
        return TendonSpec(
            tendons.Tendon("", terms, *limits, self.stiffness, self.rest_length, self.damping, self.friction)
        )
