import numpy as np

from mime_warp.core.settings import constant, numbers
from mime_warp.graph.ports import FLUX_DENSITY, GRADIENT, Ports
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.model.commands import MatrixCommand, VectorCommand, peak_of, samples_of


class UniformField(Kind):
    """A magnetic field whose gradient is the same everywhere, as between large coils."""

    kind = "uniform_field"
    system = "mime_warp.kinds.systems.magnetic:UniformSystem"

    flux_density: VectorCommand = constant(0, 0, 0)
    """In T, at the world's origin."""
    gradient: MatrixCommand = numbers(np.zeros((3, 3)), "numbers")
    """G_ij = dB_i/dx_j, in T/m."""

    def ports(self) -> Ports:
        return Ports(publishes=(FLUX_DENSITY, GRADIENT))

    def prepare(self, context: Context) -> None:
        gradients = samples_of(self.gradient, (3, 3)).values.reshape(-1, 3, 3)
        flaw = max(np.abs(gradients - gradients.mT).max(), np.abs(np.linalg.trace(gradients)).max())
        if flaw > 1e-3 * peak_of(self.gradient, (3, 3)):
            context.note(
                "No real field has this `gradient`, which should be symmetric, with a trace of zero."
            )
