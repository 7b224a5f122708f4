import math
from typing import Annotated, NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.settings import Flag, Positive, invalid, number_that
from mime_warp.geometry.shapes import mass_of, mesh_of
from mime_warp.graph.ports import APPLIED_WRENCH, FLUX_DENSITY, GRADIENT, INDUCED_MOMENT, MOMENT, Link, Ports
from mime_warp.graph.references import Reference, References
from mime_warp.kinds.base import Kind
from mime_warp.kinds.carriers import Carrier, carrier_of
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import draft_of
from mime_warp.kinds.permanent_magnet import check_clear_of_dipoles, magnet_links
from mime_warp.kinds.sources import Placed, placed
from mime_warp.model.magnets import Extent, covariance_of


class Magnetisable(NamedTuple):
    source: Placed
    carrier: Carrier
    volume: float  # m^3
    axes: Floats  # (3, 3), in columns: the shape's principal axes
    factors: Floats  # (3,) of demagnetisation along those
    polarisability: float  # the greatest M over the H that it is put in

    @property
    def core(self) -> float:
        """In m: copies that are nearer magnetise each other no more strongly, or they would run away.

        It is where they do so as strongly as touching spheres of infinite susceptibility.
        """
        return math.cbrt(2.0 / math.pi * self.polarisability * self.volume)


class InducedMagnet(Kind):
    """A soft magnetic rigid body, such as a superparamagnetic bead. Its moment follows the field."""

    kind = "induced_magnet"
    system = "mime_warp.kinds.systems.induced_magnets:InducedSystem"

    on: Reference
    """The body, or `{ node, copy }` for one copy."""
    field: References
    """The field that magnetises it, or a list of them."""
    susceptibility: Annotated[float, number_that("a number, -1 or more", lambda x: x >= -1.0)]
    """Of the material, by volume, in SI. The body's shape lowers it: a sphere has M = 3 chi / (3 + chi) H."""
    saturation: Positive | None = None
    """The greatest magnetisation, in A/m. By default there is none."""
    mutual: Flag = True
    """Whether its copies magnetise and pull one another."""

    def ports(self) -> Ports:
        reads, known = magnet_links(self.on, self.field)
        return Ports(
            publishes=(INDUCED_MOMENT, FLUX_DENSITY, GRADIENT),
            accepts=(MOMENT,),
            reads=reads,
            delivers=[Link(APPLIED_WRENCH, self.on, "on"), *known],
            mount=self.on,
        )

    def prepare(self, context: Context) -> Magnetisable:
        from scipy.special import elliprd

        draft = draft_of(context)
        model, shape = draft.models.get(self.on.node), getattr(draft.nodes[self.on.node], "shape", None)
        if model is None or shape is None or not model.surface.volume:
            raise invalid(f"'{self.on.node}' has no volume to magnetise.", "Give it a closed `shape`.", "on")
        check_clear_of_dipoles(draft, self.on, self.field)
        solid = mass_of(shape, mesh_of(shape))
        # Those of the ellipsoid that has its second moments (Osborn 1945).
        variances, axes = np.linalg.eigh(covariance_of(solid))
        squares = np.maximum(variances / variances[-1], 1e-12)
        factors = np.sqrt(squares.prod()) / 3.0 * elliprd(np.roll(squares, 1), np.roll(squares, 2), squares)
        polarisability = np.abs(self.susceptibility / (1.0 + self.susceptibility * factors)).max()
        carrier = carrier_of(draft, context.name, self.on, self.field)
        return Magnetisable(placed(context, Extent()), carrier, solid.volume, axes, factors, polarisability)
