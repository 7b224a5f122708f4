from typing import Literal

from mime_warp.core.settings import Vector
from mime_warp.geometry.formats.grids import VELOCITIES
from mime_warp.geometry.poses import pose_of
from mime_warp.graph.ports import FLOW_GRADIENT, FLOW_VELOCITY, Ports
from mime_warp.kinds.context import Context
from mime_warp.kinds.maps import Map, Spline, note_readers_outside, spline_of


class FlowMap(Map):
    """A flow from a file: `x`, `y`, `z` and `velocity`, or columns of x, y, z, ux, uy and uz."""

    kind = "flow_map"
    system = "mime_warp.kinds.systems.flows:FlowMapSystem"

    position: Vector = (0.0, 0.0, 0.0)
    """Of the file's origin, in m."""
    degree: Literal[1, 3, 5] = 3
    """Of the spline through its values. A higher one is closer, but rings further from a wall."""

    def ports(self) -> Ports:
        return Ports(publishes=(FLOW_VELOCITY, FLOW_GRADIENT))

    def prepare(self, context: Context) -> Spline:
        spline = spline_of(self, VELOCITIES, self.degree)
        note_readers_outside(context, spline, pose_of(self.position, self.orientation)[None])
        return spline
