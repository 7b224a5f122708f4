"""Volume, centre and inertia."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints

WATER = 1000.0  # kg/m^3: the default density
# Of the largest moment. A thin plate's moments just meet the triangle inequality, and a file rounds them.
ROUNDING = 1e-5


class MassProperties(NamedTuple):
    """Of a solid with a density of 1 kg/m^3, in its shape's frame."""

    volume: float  # m^3
    center: Floats  # (3,) m
    inertia: Floats  # (3, 3) kg m^2, about `center`


def enclosed_by(vertices: Floats, triangles: Ints) -> MassProperties:
    """By the divergence theorem: the signed tets from one point to each triangle add up to the solid."""
    corners = vertices[triangles]
    apex = np.broadcast_to(corners.mean(axis=(0, 1)), (len(corners), 1, 3))
    return summed_over(np.concatenate([apex, corners], axis=1))


def summed_over(tets: Floats) -> MassProperties:
    """Of signed tets, given by their corners (t, 4, 3)."""
    middle = tets.mean(axis=(0, 1))  # measure from here, or a solid far from the origin would lose digits
    corners, edges = tets - middle, tets[:, 1:] - tets[:, :1]
    volumes = np.vecdot(edges[:, 0], np.cross(edges[:, 1], edges[:, 2])) / 6.0
    volume = float(volumes.sum())
    if volume == 0.0:
        return MassProperties(0.0, middle, np.zeros((3, 3)))
    sums = corners.sum(axis=1)
    center = volumes @ sums / (4.0 * volume)
    points = np.concatenate([corners, sums[:, None]], axis=1)
    second = np.einsum("t,tki,tkj->ij", volumes, points, points) / 20.0 - volume * np.outer(center, center)
    return MassProperties(volume, middle + center, np.trace(second) * np.eye(3) - second)


def centered(volume: float, squares: tuple[float, float, float]) -> MassProperties:
    """Of a symmetric solid in which x^2, y^2 and z^2 have the means `squares`, in m^2."""
    return MassProperties(volume, np.zeros(3), volume * np.diag(sum(squares) - np.array(squares)))


def _inertia_of(second_moments: Floats) -> Floats:
    return np.asarray(np.trace(second_moments) * np.eye(3) - second_moments)


def mapped(solid: MassProperties, linear: Floats, shift: Floats) -> MassProperties:
    """Of the solid after x -> `linear` x + `shift`."""
    growth = abs(float(np.linalg.det(linear)))
    second_moments = 0.5 * np.trace(solid.inertia) * np.eye(3) - solid.inertia
    inertia = _inertia_of(growth * linear @ second_moments @ linear.T)
    return MassProperties(growth * solid.volume, linear @ solid.center + shift, inertia)


def united(solids: Sequence[MassProperties], densities: Sequence[float]) -> tuple[float, Floats, Floats]:
    """Their mass, its centre, and the inertia about that. Where solids overlap, both count."""
    masses = np.array([solid.volume for solid in solids]) * densities
    centers = np.array([solid.center for solid in solids])
    center = masses @ centers / masses.sum()
    arms = centers - center
    own = np.tensordot(densities, [solid.inertia for solid in solids], 1)
    return float(masses.sum()), center, own + _inertia_of((masses * arms.T) @ arms)


def impossible_moments(inertia: Floats) -> Bools:
    """Whether one principal moment of `inertia` (..., 3, 3) exceeds the other two together."""
    least, middle, most = np.moveaxis(np.linalg.eigvalsh(inertia), -1, 0)
    return np.asarray(least + middle < (1.0 - ROUNDING) * most)
