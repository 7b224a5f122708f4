import numpy as np

from mime_warp.core.settings import Vector
from mime_warp.graph.ports import FLOW_GRADIENT, FLOW_VELOCITY, Ports
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.model.commands import MatrixCommand, peak_of, samples_of


class ShearFlow(Kind):
    """A flow whose gradient is the same everywhere: a shear, a strain or a rotation."""

    kind = "shear_flow"
    system = "mime_warp.kinds.systems.flows:ShearSystem"

    gradient: MatrixCommand
    """G_ij = du_i/dx_j, in 1/s."""
    position: Vector = (0.0, 0.0, 0.0)
    """Where the flow is zero, in m."""

    def ports(self) -> Ports:
        return Ports(publishes=(FLOW_VELOCITY, FLOW_GRADIENT))

    def prepare(self, context: Context) -> None:
        traces = samples_of(self.gradient, (3, 3)).values[..., ::4].sum(axis=-1)
        if np.abs(traces).max() > 1e-3 * peak_of(self.gradient, (3, 3)):
            context.note("The diagonal of `gradient` does not add up to zero, as that of a liquid must.")
