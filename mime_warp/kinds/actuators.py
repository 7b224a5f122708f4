from collections import Counter
from typing import Annotated, Any, Self

import numpy as np
from pydantic import PlainValidator, model_validator

from mime_warp.arrays import Floats
from mime_warp.chains.specs import UNLIMITED, ActuatorSpec, ActuatorsSpec
from mime_warp.core.settings import Name, Number, Settings, Vector, invalid, numbers
from mime_warp.graph.ports import DRIVE_EFFORT, Ports
from mime_warp.graph.references import FrameReference, NodeReference
from mime_warp.kinds.base import Kind
from mime_warp.kinds.tendon import Path, WeightedJoints, terms_of
from mime_warp.model.bodies import BodyModel
from mime_warp.model.commands import PerJointCommand, Track
from mime_warp.robots.tendons import Term, Thrust
from mime_warp.robots.trees import Tree

COEFFICIENTS = ("gain", "bias", "stiffness", "damping")
Coefficients = Annotated[
    Floats, PlainValidator(lambda value: numbers(value, "a number, or one for each actuator", (), (-1,)))
]
Pair = tuple[Number, Number]


class Transmission(Settings):
    """What one actuator acts on."""

    name: Name
    joints: WeightedJoints = ()
    path: Path = ()
    frame: FrameReference | None = None
    against: FrameReference | None = None
    force: Vector = (0.0, 0.0, 0.0)
    torque: Vector = (0.0, 0.0, 0.0)
    control_range: Pair | None = None
    force_range: Pair | None = None
    gain_slopes: Pair = (0.0, 0.0)

    @model_validator(mode="after")
    def _acts(self) -> Self:
        if not self.terms():
            raise invalid("it acts on nothing.", "Give `joints`, a `path` or a `frame`.")
        for name in ("control_range", "force_range"):
            if (limits := getattr(self, name)) and limits[0] > limits[1]:
                raise invalid("the first is above the second.", "Swap the two.", name)
        return self

    def terms(self) -> list[Term[NodeReference]]:
        terms = list(terms_of(self.joints, self.path))
        if self.frame or self.against:
            terms.append(Thrust(self.frame, self.against, np.array([*self.force, *self.torque])))
        return terms


class Actuators(Kind):
    """MuJoCo's affine actuators. Each gives gain control + bias - stiffness length - damping speed."""

    kind = "actuators"

    transmissions: tuple[Transmission, ...]
    """One table for each: its `name`; a tendon's `joints` or `path`, or a `force` and `torque` in the axes of a `frame`, with the reaction `against` another; its `control_range` and `force_range`; and `gain_slopes`, by which its gain grows with its length and its speed."""  # noqa: E501
    control: PerJointCommand = None
    """One, or one for each. By default that of the `keyframe` of the arm that it moves, or zero."""
    gain: Coefficients = np.ones(())
    """This and what follows are one number, or one for each."""
    bias: Coefficients = np.zeros(())
    """In N or N m."""
    stiffness: Coefficients = np.zeros(())
    """MuJoCo's kp. That of a position actuator equals its `gain`."""
    damping: Coefficients = np.zeros(())
    """MuJoCo's kv. That of a velocity actuator equals its `gain`."""

    @model_validator(mode="after")
    def _has_one_for_each(self) -> Self:
        names = [each.name for each in self.transmissions]
        if not names:
            raise invalid("it is empty.", "List one or more.", "transmissions")
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise invalid(f"two are named '{twice[0]}'.", "Rename one.", "transmissions")
        for setting in ("control", *COEFFICIENTS):
            value = getattr(self, setting)
            if (count := np.size(value.values[0] if isinstance(value, Track) else value)) not in (
                1,
                len(names),
            ):
                fix = f"Give one, or one for each of: {', '.join(names)}."
                raise invalid(f"it has {count} numbers for {len(names)} actuators.", fix, setting)
        return self

    def ports(self) -> Ports:
        return Ports(publishes=(DRIVE_EFFORT,))

    def copies(self) -> int:
        return 1

    def mw_piece(self, tree: Tree | None, model: BodyModel | None) -> ActuatorsSpec:
        def spec(item: int, each: Transmission) -> ActuatorSpec:
            own: Any = {key: float((v := getattr(self, key)).flat[item % v.size]) for key in COEFFICIENTS}
            own |= {key: getattr(each, key) or UNLIMITED for key in ("control_range", "force_range")}
            return ActuatorSpec(each.name, each.terms(), gain_slopes=each.gain_slopes, **own)

        return ActuatorsSpec([spec(*each) for each in enumerate(self.transmissions)], self.control)
