from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import PlainValidator, TypeAdapter, model_validator

from mime_warp.arrays import Floats
from mime_warp.core.settings import NonNegative, Positive, constant, invalid, numbers
from mime_warp.fluids.blobs import traction_of
from mime_warp.fluids.slender import drag_coefficients
from mime_warp.graph.ports import (
    BACKGROUND_LOAD,
    FLOW_GRADIENT,
    FLOW_VELOCITY,
    FRAME_POSES,
    LINK_WRENCH,
    NODAL_FORCE,
    NODAL_RESISTANCE,
    POSE,
    POSITIONS,
    RESISTANCE,
    VELOCITIES,
    Link,
    Port,
    Ports,
)
from mime_warp.graph.references import FrameReference, NodeReference, Reference
from mime_warp.kinds.base import Kind
from mime_warp.kinds.buoyancy import Buoyancy
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import draft_of
from mime_warp.kinds.immersed import Immersed, immersed_copies
from mime_warp.kinds.reynolds import check_reynolds
from mime_warp.model.commands import Command, Track
from mime_warp.model.rods import RodModel
from mime_warp.runtime.systems import System

UNIFORM_FLOW = Command((3,))
MOST_EXTRAPOLATION = 0.06  # past this fraction, the sample points were too far apart for the shape


def _resistance(value: Any) -> Floats:
    matrix = numbers(value, "6 rows of 6 numbers", (6, 6))
    # Its blocks differ in units, and for a small body by many orders, so it is scaled by its diagonal.
    sizes = np.sqrt(np.abs(np.diag(matrix)))
    sizes = np.where(sizes > 0.0, sizes, 1e-9 * sizes.max() + 1e-100)
    values, motions = np.linalg.eigh(0.5 * (matrix + matrix.T) / np.outer(sizes, sizes))
    if values[0] < -1e-9:
        motion = motions[:, 0] / sizes
        shown = ", ".join(f"{each + 0.0:.3g}" for each in motion / motion[np.abs(motion).argmax()])
        raise invalid(
            f"v.Rv < 0 for the twist [{shown}], so it would drive the body.",
            "Check its signs: the load is -R [velocity; angular velocity].",
        )
    return matrix


def _flow(value: Any) -> Floats | Track | NodeReference:
    if isinstance(value, str | NodeReference) or (isinstance(value, Mapping) and "node" in value):
        return TypeAdapter(Reference).validate_python(value)
    return UNIFORM_FLOW.parse(value)


def ports_on(on: NodeReference) -> tuple[Port, ...]:
    """The one that a drag reads of its body, and those that it delivers to."""
    if on.is_mesh:
        return POSITIONS, NODAL_RESISTANCE, NODAL_FORCE
    return (FRAME_POSES, LINK_WRENCH) if on.frame else (POSE, RESISTANCE, BACKGROUND_LOAD)


class Resisted(NamedTuple):
    traction: float  # Pa s/m: of a mesh, as the mean over its surface; otherwise zero
    resistance: Floats | None  # (6, 6) of a rigid body or a link in unbounded fluid, in its axes
    density: float = 0.0  # kg/m^3
    copies: tuple[Immersed, ...] = ()  # none if the resistance is to stay as it is


class Slender(NamedTuple):
    """The drag on a rod."""

    radii: Floats  # (n,) m
    coefficients: Floats  # (n, 2) Pa s: along it and across it
    density: float  # kg/m^3


class Drag(Kind):
    """The drag of a fluid on a rigid body, a link, a soft body, a shell or a rod, integrated implicitly."""

    kind = "drag"
    system = "mime_warp.kinds.systems.fluids:DragSystem"

    on: FrameReference
    """The body, `{ node, copy }` for one copy, or a frame. Its parts count too."""
    viscosity: Positive | None = None
    """In Pa s. The drag then follows from the body's shape, and from all that it could touch."""
    resistance: Annotated[Floats, PlainValidator(_resistance)] | None = None
    """On a rigid body, in place of `viscosity`: 6x6, about the centre of mass, in the body's axes."""
    flow: Annotated[Floats | Track | NodeReference, PlainValidator(_flow), UNIFORM_FLOW] = constant(0, 0, 0)
    """The fluid's velocity in m/s, or the name of a `shear_flow`, a `pipe_flow` or a `flow_map`."""
    fluid_density: NonNegative | None = None
    """In kg/m^3, for added mass and drag beyond the Stokes range. By default that of its `buoyancy`, or 0."""
    roughness: Positive | None = None
    """In m: the least clearance of a film. By default 1e-3 of the radius, or 1/4 of a shell's cell."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if (self.viscosity is None) == (self.resistance is None):
            raise invalid("a drag has a `viscosity` or a `resistance`.", "Give one of the two.", "viscosity")
        for name in ("fluid_density", "roughness"):
            if self.viscosity is None and getattr(self, name) is not None:
                raise invalid(
                    "a given `resistance` stays as it is.", "Remove this, or give a `viscosity`.", name
                )
        return self

    def mw_system_name(self) -> type[System] | str:
        return "mime_warp.kinds.systems.rods:RodDragSystem" if self.on.is_rod else super().mw_system_name()

    def mw_group_key(self) -> tuple[Any, ...]:
        return ports_on(self.on), isinstance(self.flow, NodeReference), self.on.is_rod

    def ports(self) -> Ports:
        place, *delivered = ports_on(self.on)
        reads = [Link(place, self.on, "on")]
        reads += [Link(VELOCITIES, self.on, "on")] * self.on.is_rod
        if isinstance(self.flow, NodeReference):
            reads += [Link(port, self.flow, "flow", at=reads[0]) for port in (FLOW_VELOCITY, FLOW_GRADIENT)]
        return Ports(
            reads=reads, delivers=[Link(port, self.on, "on", terms=RESISTANCE) for port in delivered]
        )

    def prepare(self, context: Context) -> Resisted | Slender:
        if self.viscosity is None:
            if self.on.is_mesh or self.on.frame:
                raise invalid(
                    f"{self.on} is no rigid body.", "Give a `viscosity` in its place.", "resistance"
                )
            return Resisted(0.0, np.array(self.resistance))
        draft = draft_of(context)
        if isinstance(rod := draft.models.get(self.on.node), RodModel):
            return self._on_rod(context, rod, self.viscosity)
        copies = tuple(immersed_copies(draft, self.on))
        if (
            change := max(0.0 if each.sphere else each.stokes.extrapolation for each in copies)
        ) > MOST_EXTRAPOLATION:
            context.note(
                f"{self.on} is too slender or intricate for the Stokes solver, whose result may be "
                f"off by {change:.0%} or more. Give a `resistance` if you have one."
            )
        first = next(name for name, each in draft.laws_on(self.on, Drag) if each.viscosity)
        if first != context.name and (self.on.is_mesh or self.on.frame):
            raise invalid(f"{self.on} is in the fluid of '{first}' already.", "Give it one drag.", "on")
        if first != context.name:  # a body has one fluid around it, and this only adds to its resistance
            return Resisted(0.0, self.viscosity * copies[0].resistance)
        density = self._density(context)
        _note_unfelt(context, self.on, copies[0])
        if self.on.is_mesh:
            traction = traction_of(copies[0].stokes, copies[0].pieces[0].model.surface.area)
            return Resisted(self.viscosity * traction, None, density, copies)
        if not density and not self.on.frame:
            flow = np.zeros(3) if isinstance(self.flow, NodeReference) else self.flow
            check_reynolds(context, self.on, self.viscosity, copies[0], flow)
        return Resisted(0.0, self.viscosity * copies[0].resistance, density, copies)

    def _on_rod(self, context: Context, rod: RodModel, viscosity: float) -> Slender:
        if (first := next(draft_of(context).laws_on(self.on, Drag))[0]) != context.name:
            raise invalid(f"{self.on} is in the fluid of '{first}' already.", "Give it one drag.", "on")
        if self.roughness:
            raise invalid("a rod has no film, since its drag feels no walls.", "Remove it.", "roughness")
        coefficients = viscosity * drag_coefficients(float(rod.lengths.sum()), rod.radii)
        return Slender(rod.radii, coefficients, self._density(context))

    def _density(self, context: Context) -> float:
        if self.fluid_density is not None:
            return self.fluid_density
        by_copy = np.zeros(draft_of(context).copies[self.on.node])
        for _, lift in draft_of(context).laws_on(self.on, Buoyancy):
            by_copy[lift.on.rows] += lift.fluid_density
        if np.ptp(by_copy[self.on.rows]):
            message = f"the copies of {self.on} have buoyancies of different densities."
            raise invalid(message, "Give one here, or give each copy a drag of its own.", "fluid_density")
        return float(by_copy[self.on.rows][0])


def _note_unfelt(context: Context, on: NodeReference, shape: Immersed) -> None:
    draft = draft_of(context)
    for name in draft.elastic:
        is_wet = any(draft.laws_on(NodeReference(name), Drag))
        if not is_wet and draft.conditions.may_touch(shape.pieces[0].model, draft.models[name]):
            context.note(f"'{name}' deforms and has no drag, so {on} does not feel it through the fluid.")
