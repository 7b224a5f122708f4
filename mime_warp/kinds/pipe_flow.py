import math
from collections.abc import Iterator
from typing import Self

from pydantic import model_validator

from mime_warp.core.settings import Direction, NonNegative, Positive, Vector, invalid, numbers
from mime_warp.geometry.mass import WATER
from mime_warp.graph.ports import FLOW_GRADIENT, FLOW_VELOCITY, Ports
from mime_warp.kinds.base import Kind
from mime_warp.kinds.buoyancy import Buoyancy
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import Draft, draft_of
from mime_warp.model.commands import ScalarCommand, peak_of

WATER_KINEMATIC_VISCOSITY = 1e-6  # m^2/s
# Below the first, a pulse has Poiseuille's profile to rounding. Above the second, that of a plug.
WOMERSLEY_RANGE = 1e-8, 1e8


class PipeFlow(Kind):
    """Laminar flow in a straight pipe with no ends: Poiseuille's, plus Womersley's pulsation."""

    kind = "pipe_flow"
    system = "mime_warp.kinds.systems.flows:PipeSystem"

    radius: Positive
    """In m. The flow is zero outside."""
    mean_speed: ScalarCommand
    """In m/s along `axis`, over the cross-section and over a pulse."""
    axis: Direction = (0.0, 0.0, 1.0)
    """The direction of the pipe."""
    position: Vector = (0.0, 0.0, 0.0)
    """A point on its centreline, in m."""
    amplitude: ScalarCommand = numbers(0, "a number")
    """In m/s: the cross-section's mean speed is `mean_speed` + `amplitude` sin(2 pi `frequency` t)."""
    frequency: NonNegative = 0.0
    """Of the pulsation, in Hz."""
    kinematic_viscosity: Positive | None = None
    """In m^2/s; it shapes the pulsation. By default, that of the `drag` that feels the flow, or water's."""

    @model_validator(mode="after")
    def _pulses_at_some_rate(self) -> Self:
        if peak_of(self.amplitude, ()) and not self.frequency:
            raise invalid("`amplitude` needs one.", "Give it in Hz, or remove `amplitude`.", "frequency")
        return self

    def ports(self) -> Ports:
        return Ports(publishes=(FLOW_VELOCITY, FLOW_GRADIENT))

    def prepare(self, context: Context) -> float:
        """Womersley's number."""
        viscosity = self.kinematic_viscosity
        if viscosity is None:
            felt = sorted(_kinematic_viscosities(draft_of(context), context.name))
            if self.frequency and felt and felt[-1] > 1.01 * felt[0]:
                message = f"the drags that feel it have {felt[0]:.3g} and {felt[-1]:.3g} m^2/s."
                raise invalid(message, "Give the fluid's own.", "kinematic_viscosity")
            viscosity = felt[0] if felt else WATER_KINEMATIC_VISCOSITY
        number = self.radius * math.sqrt(math.tau * self.frequency / viscosity)
        return min(max(number, WOMERSLEY_RANGE[0]), WOMERSLEY_RANGE[1])


def _kinematic_viscosities(draft: Draft, flow: str) -> Iterator[float]:
    """In m^2/s, of the nodes that read `flow` and have a `viscosity`. An unknown density is water's."""
    for name, node in draft.nodes.items():
        places = [link.at.other for link in draft.ports[name].reads if link.node == flow and link.at]
        if places and (viscosity := getattr(node, "viscosity", None)):
            lifts = sum(law.fluid_density for _, law in draft.laws_on(places[0], Buoyancy))
            yield viscosity / (getattr(node, "fluid_density", None) or lifts or WATER)
