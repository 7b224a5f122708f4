"""What soft bodies and shells share."""

from itertools import combinations
from typing import Annotated, Any, Self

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
from mime_warp.kinds.things import M, ShapedThing
from mime_warp.model.bodies import BodyModel
from mime_warp.model.shapes import MeshShape, Surface
from mime_warp.robots.trees import Tree
from mime_warp.start.intersections import shown_point
from mime_warp.start.proximity import self_contacts, self_intersections


class Pin(Settings):
    box: Annotated[Floats, PlainValidator(lambda v: numbers(v, "a low and a high corner", (2, 3)))] | None = (
        None
    )
    vertices: tuple[Index, ...] | None = None
    mount: FrameReference | None = None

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
    """Held vertices: `{ box = [low, high] }` in the world at the start, or `{ vertices }`; and a `mount`."""
    self_collide: Flag = True
    """Whether its surface touches itself. Unless given, it is off for a mesh that starts tangled."""

    def ports(self) -> Ports:
        return Ports(
            publishes=(POSITIONS, VELOCITIES, CONTACT_WRENCH), accepts=(NODAL_FORCE, NODAL_RESISTANCE)
        )

    def mw_piece(self, tree: Tree | None, model: BodyModel | None) -> MechanismSpec | None:
        if not (model and any(pin.mount for pin in self.pins)):
            return None
        held = [pin.held_vertices(model.start_positions(), number) for number, pin in enumerate(self.pins)]
        for (first, one), (second, other) in combinations(enumerate(self.pins), 2):
            if one.mount != other.mount and (held[first] & held[second]).any():
                message = f"it holds vertices that pins[{first}] holds to something else."
                raise invalid(message, "Let each vertex have one pin.", "pins", second)
        return PinnedVertices([(pin.mount, mask) for pin, mask in zip(self.pins, held, strict=True)])

    def _shear_modulus(self) -> float:
        return self.young / (2.0 * (1.0 + self.poisson))

    def _deformable_model(
        self, model_class: type[M], given: AnyShape, shape: MeshShape, notes: tuple[str, ...], **rest: Any
    ) -> M:
        surface = shape.surface
        self._check_elements(len(surface.vertices), "vertices")
        poses = self._poses()
        positions = place(surface.vertices, poses)
        pinned = np.zeros(positions.shape[:2], bool)
        for number, pin in enumerate(self.pins):
            pinned |= pin.held_vertices(positions, number)
        tangle = self.collide and self.self_collide and not isinstance(given, Primitive) and _tangle(surface)
        if tangle and "self_collide" in self.model_fields_set:
            raise refuse("start.intersecting", f"{tangle}.", "Mend its mesh, or set self_collide = false.")
        if tangle:
            notes += (f"{tangle}, so it does not collide with itself. Mend its mesh if it should.",)
        self_collide = self.self_collide and not tangle
        return self._model_of(
            model_class,
            shape,
            poses,
            damping=self.damping,
            pinned=pinned,
            self_collide=self_collide,
            notes=notes,
            **rest,
        )


def _tangle(surface: Surface) -> str:
    """Where the surface intersects itself at rest, if it does. Contact could never separate it there."""
    for verb, find in (("passes through", self_intersections), ("touches", self_contacts)):
        for point in find(surface)[:1]:
            return f"Its mesh {verb} itself at {shown_point(point)} in its own coordinates"
    return ""
