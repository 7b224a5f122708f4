"""What soft bodies and shells share."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import combinations
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import PlainValidator, model_validator

from mime_warp.arrays import Bools, Floats
from mime_warp.chains.specs import MechanismSpec, PinnedVertices
from mime_warp.core.errors import refuse
from mime_warp.core.settings import (
    Flag,
    Index,
    NonNegative,
    Positive,
    Settings,
    Vectors,
    constant,
    invalid,
    number_that,
    numbers,
)
from mime_warp.geometry.poses import place
from mime_warp.geometry.primitives import Primitive
from mime_warp.geometry.shapes import AnyShape
from mime_warp.graph.ports import CONTACT_WRENCH, NODAL_FORCE, NODAL_RESISTANCE, POSITIONS, VELOCITIES, Ports
from mime_warp.graph.references import FrameReference
from mime_warp.kinds.things import ShapedThing
from mime_warp.model.bodies import BodyModel, ElasticModel, Plasticity, SpringPin
from mime_warp.model.commands import SWITCH, Command, OptionalSwitchCommand
from mime_warp.model.shapes import MeshShape, Surface
from mime_warp.robots.trees import Tree
from mime_warp.start.intersections import shown_point
from mime_warp.start.proximity import self_contacts, self_intersections

M = TypeVar("M", bound=ElasticModel)


class Pin(Settings):
    box: Annotated[Floats, PlainValidator(lambda v: numbers(v, "a low and a high corner", (2, 3)))] | None = (
        None
    )
    vertices: tuple[Index, ...] | None = None
    mount: FrameReference | None = None
    stiffness: Positive | None = None  # N/m, of all its vertices together
    enabled: OptionalSwitchCommand = None

    @property
    def is_spring(self) -> bool:
        """If not, its vertices have no unknowns of their own."""
        return self.stiffness is not None or self.enabled is not None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if (self.box is None) == (self.vertices is None):
            raise invalid("a pin has a `box` or `vertices`.", "Give one of the two.")
        return self

    def held_vertices(self, positions: Floats, number: int) -> Bools:
        """(copies, n), for vertices that start at `positions` (copies, n, 3)."""
        held: Bools = np.zeros(positions.shape[:2], bool)
        if self.box is not None:
            slack = 1e-12 * np.abs(positions).max()  # a box drawn exactly to a face includes it
            held = ((positions >= self.box[0] - slack) & (positions <= self.box[1] + slack)).all(axis=2)
        elif self.vertices and max(self.vertices) >= held.shape[1]:
            message = f"there is no vertex {max(self.vertices)}."
            raise invalid(message, f"Use numbers from 0 to {held.shape[1] - 1}.", "pins", number, "vertices")
        else:
            held[:, list(self.vertices or ())] = True
        if not held.any():
            low, high = (np.round(corner(positions, axis=(0, 1)), 6).tolist() for corner in (np.min, np.max))
            raise invalid("it holds no vertex.", f"The body starts between {low} and {high}.", "pins", number)
        return held


class Deformable(ShapedThing):
    density: Positive = 1000.0
    """In kg/m^3."""
    young: Positive = 1e5
    """Young's modulus, in Pa."""
    poisson: Annotated[float, number_that("a number above -1 and below 0.5", lambda x: -1 < x < 0.5)] = 0.3
    """Poisson's ratio, below 0.5."""
    damping: NonNegative = 0.0
    """In s: a vibration at w rad/s has the damping ratio `damping` w / 2. Rigid motion is not slowed."""
    velocity: Vectors = constant(0, 0, 0)
    """At the start, in m/s."""
    pins: tuple[Pin, ...] = ()
    """Held vertices: `{ box = [low, high] }` in the world at the start, or `{ vertices }`. A pin may have a
    `mount`, a `stiffness` in N/m, and `enabled`, which is then the command `pins[0].enabled` and so on."""
    yield_stress: Positive | None = None
    """In Pa: the von Mises stress past which it keeps a set. Without it, it is elastic at any strain."""
    hardening: NonNegative = 0.0
    """In Pa: what the yield stress gains for each unit of plastic strain."""
    self_collide: Flag = True
    """Whether its surface touches itself. Unless given, it is off for a mesh that starts tangled."""

    @model_validator(mode="after")
    def _hardens_once_it_yields(self) -> Self:
        if self.hardening and not self.yield_stress:
            raise invalid("what never yields cannot harden.", "Give a `yield_stress` too.", "hardening")
        return self

    def _spring_pins(self) -> dict[str, tuple[int, Pin]]:
        """With their numbers, by the names of their commands."""
        return {f"pins[{k}].enabled": (k, pin) for k, pin in enumerate(self.pins) if pin.is_spring}

    def mw_own_commands(self) -> dict[str, Command]:
        return super().mw_own_commands() | dict.fromkeys(self._spring_pins(), SWITCH)

    def mw_command_value(self, name: str) -> Any:
        if name not in (springs := self._spring_pins()):
            return super().mw_command_value(name)
        enabled = springs[name][1].enabled
        return np.ones(()) if enabled is None else enabled

    def mw_group_key(self) -> Hashable:
        """The nodes of a group have the same commands, and the same sorts of state."""
        return super().mw_group_key(), *self._spring_pins(), self.yield_stress is None

    def ports(self) -> Ports:
        return Ports(
            publishes=(POSITIONS, VELOCITIES, CONTACT_WRENCH), accepts=(NODAL_FORCE, NODAL_RESISTANCE)
        )

    def mw_piece(self, tree: Tree | None, model: BodyModel | None) -> MechanismSpec | None:
        if not (isinstance(model, ElasticModel) and any(pin.mount for pin in self.pins)):
            return None
        plain = {number: pin for number, pin in enumerate(self.pins) if not pin.is_spring}
        held = {number: pin.held_vertices(model.start_positions(), number) for number, pin in plain.items()}
        for (first, one), (second, other) in combinations(plain.items(), 2):
            if one.mount != other.mount and (held[first] & held[second]).any():
                message = f"it holds vertices that pins[{first}] holds to something else."
                raise invalid(message, "Let each vertex have one pin.", "pins", second)
        copies, count = model.pinned.shape
        mounted = {
            self._spring_pins()[each.command][0]: each for each in model.spring_pins if each.is_mounted
        }
        masks = np.zeros(
            (len(self.pins), copies, count + sum(len(k.vertices) for k in mounted.values())), bool
        )
        for number, mask in held.items():
            masks[number, :, :count] = mask
        for number, each in mounted.items():
            masks[number, :, count : count + len(each.vertices)] = each.held
            count += len(each.vertices)
        return PinnedVertices([(pin.mount, mask) for pin, mask in zip(self.pins, masks, strict=True)])

    def _shear_modulus(self) -> float:
        return self.young / (2.0 * (1.0 + self.poisson))

    def _deformable_model(
        self,
        model_class: type[M],
        given: AnyShape | None,
        shape: MeshShape,
        notes: tuple[str, ...],
        **rest: Any,
    ) -> M:
        surface = shape.surface
        self._check_elements(len(surface.vertices), "vertices")
        poses = self._poses()
        positions = place(surface.vertices, poses)
        pinned = np.zeros(positions.shape[:2], bool)
        for number, pin in enumerate(self.pins):
            if not pin.is_spring:
                pinned |= pin.held_vertices(positions, number)
        tangle = self.collide and self.self_collide and not isinstance(given, Primitive) and _tangle(surface)
        if tangle and "self_collide" in self.model_fields_set:
            raise refuse("start.intersecting", f"{tangle}.", "Mend its mesh, or set self_collide = false.")
        if tangle:
            notes += (f"{tangle}, so it does not collide with itself. Mend its mesh if it should.",)
        self_collide = self.self_collide and not tangle
        model = self._model_of(
            model_class,
            shape,
            poses,
            damping=self.damping,
            pinned=pinned,
            self_collide=self_collide,
            notes=notes,
            plasticity=Plasticity(self.yield_stress, self.hardening) if self.yield_stress else None,
            **rest,
        )
        return replace(
            model, spring_pins=self._springs(positions, model.masses[: len(surface.vertices)] > 0.0)
        )

    def _springs(self, positions: Floats, has_mass: Bools) -> tuple[SpringPin, ...]:
        springs = []
        for command, (number, pin) in self._spring_pins().items():
            held = pin.held_vertices(positions, number) & has_mass
            if not len(vertices := np.flatnonzero(held.any(axis=0))):
                raise invalid("no element uses its vertices.", "Choose others.", "pins", number)
            springs.append(SpringPin(command, vertices, held[:, vertices], pin.stiffness, bool(pin.mount)))
        return tuple(springs)


def _tangle(surface: Surface) -> str:
    """Where the surface intersects itself at rest, if it does. Contact could never separate it there."""
    for verb, find in (("passes through", self_intersections), ("touches", self_contacts)):
        for point in find(surface)[:1]:
            return f"Its mesh {verb} itself at {shown_point(point)} in its own coordinates"
    return ""
