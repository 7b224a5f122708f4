"""The ellipsoid that stands for a shape where the fluid's inertia matters."""

from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.mass import summed_over

FLATTEST = 1e-6  # of the longest semi-axis: a plate counts as this thick


class Ellipsoid(NamedTuple):
    center: Floats  # (3,) m
    axes: Floats  # (3, 3), as columns
    radii: Floats  # (3,) m

    def added_mass(self) -> Floats:
        """(6, 6), about its centre, for a density of 1 kg/m^3: Lamb's, from potential flow."""
        from scipy.special import elliprd

        squares = self.radii**2
        after, before = np.roll(squares, -1), np.roll(squares, 1)
        alphas = 2.0 / 3.0 * self.radii.prod() * elliprd(after, before, squares)
        oblong, excess = after - before, np.roll(alphas, 1) - np.roll(alphas, -1)
        is_round = np.abs(oblong) < 1e-6 * (after + before)
        turning = (
            0.2 * oblong**2 * excess / np.where(is_round, np.inf, 2.0 * oblong - (after + before) * excess)
        )
        masses = 4.0 / 3.0 * np.pi * self.radii.prod() * np.append(alphas / (2.0 - alphas), turning)
        axes = np.kron(np.eye(2), self.axes)
        return np.asarray(axes * masses @ axes.T)


def ellipsoid_of(solid: Floats, sheets: Floats, volume: float) -> Ellipsoid:
    """From the corners (n, 3, 3) of the triangles that bound a solid, and of those that are open.

    It has a solid's proportions, and that `volume`. With any sheet, it has the whole surface's second
    moments.
    """
    if len(sheets):
        corners = np.concatenate([solid, sheets])
        middles = 0.5 * (corners + np.roll(corners, 1, axis=1)).reshape(-1, 3)  # exact for a quadratic
        areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).transpose(1, 0, 2)), axis=1)
        center = np.average(middles, axis=0, weights=areas.repeat(3))
        squares, axes = np.linalg.eigh(4.0 * np.cov(middles.T, aweights=areas.repeat(3), bias=True))
        return Ellipsoid(center, axes, np.sqrt(np.maximum(squares, FLATTEST**2 * squares[-1])))
    apex = np.broadcast_to(solid.mean(axis=(0, 1)), (len(solid), 1, 3))
    _, center, inertia = summed_over(np.concatenate([apex, solid], axis=1))
    squares, axes = np.linalg.eigh(0.5 * np.trace(inertia) * np.eye(3) - inertia)
    radii = np.sqrt(np.maximum(squares, FLATTEST**2 * squares[-1]))
    return Ellipsoid(center, axes, radii * np.cbrt(volume / (4.0 / 3.0 * np.pi * radii.prod())))
