import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.settings import Direction, constant, invalid, numbers
from mime_warp.geometry.poses import unit
from mime_warp.graph.ports import FLUX_DENSITY, GRADIENT, Ports
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.model.commands import DirectionCommand, ScalarCommand, start_of


class UniformRotating(Kind):
    """A magnetic field that is the same everywhere, and turns about an axis."""

    kind = "uniform_rotating"
    system = "mime_warp.kinds.systems.magnetic:RotatingSystem"

    magnitude: ScalarCommand
    """In T."""
    frequency: ScalarCommand = numbers(0, "a number")
    """In Hz, right-handed about the axis."""
    axis: DirectionCommand = constant(0, 0, 1)
    """The field turns in the plane across it."""
    start: Direction | None = None
    """Its direction at t = 0. By default x, or y if the axis is x."""

    def ports(self) -> Ports:
        return Ports(publishes=(FLUX_DENSITY, GRADIENT))

    def prepare(self, context: Context) -> Floats:
        """The direction of the field at the start."""
        start, axis = unit(np.array(self.start or (1.0, 0.0, 0.0))), start_of(self.axis, (3,))[0]
        along = abs(float(start @ axis)) / max(float(np.linalg.norm(axis)), 1e-300)
        if self.start and along > 1.0 - 1e-12:
            raise invalid("it lies along `axis`.", "Give a direction across the axis.", "start")
        if self.start and along > 1e-6:
            context.note(
                "`start` is not across `axis`, so the field starts at the nearest direction that is."
            )
        return start
