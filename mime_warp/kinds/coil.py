import math
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from mime_warp.core.settings import Positive, Vectors, constant, not_zero
from mime_warp.geometry.poses import pose_of, turn_from_z, unit
from mime_warp.kinds.context import Context
from mime_warp.kinds.sources import Placed, Source, placed
from mime_warp.model.commands import ScalarCommand
from mime_warp.model.magnets import LOOP, Extent


class Coil(Source):
    """The magnetic field of a circle of thin wire."""

    kind = "coil"
    system = "mime_warp.kinds.systems.finite_sources:CoilSystem"

    radius: Positive
    """In m."""
    current: ScalarCommand
    """In A, right-handed about `axis`."""
    turns: Positive = 1.0
    """They all lie on the one circle."""
    axis: Annotated[Vectors, AfterValidator(not_zero)] = constant(0, 0, 1)
    """In the axes of `mount`; or a row per copy."""

    def prepare(self, context: Context) -> Placed:
        axes = unit(np.atleast_2d(self.axis))
        poses = pose_of(self.position, [turn_from_z(axis) for axis in axes])
        source = placed(context, Extent(LOOP, self.radius, poses))
        return source._replace(moments=self.turns * math.pi * self.radius**2 * axes)
