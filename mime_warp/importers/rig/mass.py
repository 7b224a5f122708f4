"""The mass properties of solids that are stretched, moved and put together."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.mass import MassProperties
from mime_warp.kinds.rigid_inertial import WATER


class Lump(NamedTuple):
    mass: float  # kg
    center: Floats  # (3,) m
    inertia: Floats  # (3, 3) kg m^2, about `center`


def _inertia_of(second_moments: Floats) -> Floats:
    return np.asarray(np.trace(second_moments) * np.eye(3) - second_moments)


def mapped(solid: MassProperties, linear: Floats, shift: Floats) -> MassProperties:
    """Of the solid after x -> `linear` x + `shift`."""
    growth = abs(float(np.linalg.det(linear)))
    second_moments = 0.5 * np.trace(solid.inertia) * np.eye(3) - solid.inertia
    inertia = _inertia_of(growth * linear @ second_moments @ linear.T)
    return MassProperties(growth * solid.volume, linear @ solid.center + shift, inertia)


def together(solids: Sequence[MassProperties], densities: Sequence[float]) -> Lump:
    """Where solids overlap, both count."""
    masses = np.array([solid.volume for solid in solids]) * densities
    centers = np.array([solid.center for solid in solids])
    center = masses @ centers / masses.sum()
    arms = centers - center
    own = np.tensordot(densities, [solid.inertia for solid in solids], 1)
    return Lump(float(masses.sum()), center, own + _inertia_of((masses * arms.T) @ arms))


def ball_of_water(mass: float) -> Lump:
    """A stand-in whose size follows its mass, so that it suits a scene of any scale."""
    radius = math.cbrt(3.0 * mass / (4.0 * math.pi * WATER))
    return Lump(mass, np.zeros(3), 0.4 * mass * radius**2 * np.eye(3))
