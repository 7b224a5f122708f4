"""The Stokes drag on slender bodies."""

import numpy as np

from mime_warp.arrays import Floats

LEAST_SLENDERNESS = 2.0  # where the fit begins


def drag_coefficients(length: float, radii: Floats) -> Floats:
    """(n, 2): the force on a unit of length along a rod and across it, at 1 m/s in a fluid of 1 Pa s.

    They are those of a whole cylinder, with the end corrections of Tirado and Garcia de la Torre (1979).
    """
    slenderness = np.maximum(0.5 * length / radii, LEAST_SLENDERNESS)
    along = np.log(slenderness) - 0.207 + 0.980 / slenderness - 0.133 / slenderness**2
    across = np.log(slenderness) + 0.839 + 0.185 / slenderness + 0.233 / slenderness**2
    return np.column_stack([2.0 * np.pi / along, 4.0 * np.pi / across])
