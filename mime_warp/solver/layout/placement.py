"""Where one model's copies are in the solver's arrays."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.model.bodies import BodyModel
from mime_warp.model.rods import RodModel
from mime_warp.solver.layout.hulls import Hull

M = TypeVar("M", bound=BodyModel)


def particle_masses(model: BodyModel) -> Floats:
    """In kg, of one copy. A rod's handles have none."""
    return (
        np.pad(model.masses, (0, 2 * model.has_handle.sum())) if isinstance(model, RodModel) else model.masses
    )


@dataclass(frozen=True)
class Placement(Generic[M]):
    """Each array is (worlds, copies) of indices."""

    model: M
    bodies: Ints
    particles: Ints  # each copy's first
    vertices: Ints  # each copy's first; the worlds share those of a fixed body, or of a fine rigid one
    roots: Ints
    hull: Hull

    @property
    def particle_count(self) -> int:
        return len(particle_masses(self.model))

    def stencils(self, corners: Ints) -> Ints:
        """The particles of every copy's elements, from `corners` (elements, k) within one copy."""
        return (self.particles.reshape(-1, 1, 1) + corners).reshape(-1, corners.shape[1])
