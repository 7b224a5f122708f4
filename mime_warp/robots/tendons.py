"""Tendons, and the transmissions of actuators: lengths that are sums over joints or along a path.

`Name` is how they name frames and joints: by text within a tree, or by reference in a scene.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from mime_warp.arrays import Floats

Name = TypeVar("Name")


class JointTerm(NamedTuple, Generic[Name]):
    """`weight` (position - `reference`)^`power`."""

    joint: Name
    weight: float = 1.0
    power: int = 1
    reference: float = 0.0


class Stretch(NamedTuple, Generic[Name]):
    """`weight` times the distance between two points, each in a frame or else in the world."""

    frames: tuple[Name | None, Name | None]
    points: tuple[Floats, Floats]
    weight: float = 1.0


class Thrust(NamedTuple, Generic[Name]):
    """It has no length. A unit force puts `wrench` (6,) on `frame`, in its axes, and reacts `against`."""

    frame: Name | None
    against: Name | None
    wrench: Floats


Term = JointTerm[Name] | Stretch[Name] | Thrust[Name]


@dataclass(frozen=True, eq=False)
class Tendon(Generic[Name]):
    """Its length is the sum of its `terms`. Equal limits hold it there."""

    name: str
    terms: Sequence[Term[Name]]
    lower: float = -math.inf
    upper: float = math.inf
    stiffness: float = 0.0
    rest: tuple[float, float] | None = None  # its spring is slack between these; by default, as it starts
    damping: float = 0.0
    friction: float = 0.0


def named_by(terms: Sequence[Term[Name]]) -> Iterator[Name | None]:
    for term in terms:
        if isinstance(term, JointTerm):
            yield term.joint
        else:
            yield from term.frames if isinstance(term, Stretch) else (term.frame, term.against)
