"""The regularised Stokeslets, or blobs, that stand for the surface of a body that deforms.

Each moves with the mean of some vertices. All is for a viscosity of 1 Pa s.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.fluids.responses import StokesShape
from mime_warp.fluids.stokes import carried, flattened
from mime_warp.geometry.topology import area_vectors

BLURS = 0.2, 4.0  # the least and the greatest, in roots of a blob's area
MOST_RELIEF = 0.5  # of the vertices' own resistance: what the correction may take away


class Blobs(NamedTuple):
    vertices: Ints  # the wetted ones, blob by blob
    areas: Floats  # m^2, of each of those
    starts: Ints  # (blobs + 1,) into both
    points: Floats  # (blobs, 3) m at rest, from the shape's centre
    blurs: Floats  # (blobs,) m
    spread: float  # m^4: the second moment of the areas about their blobs
    correction: Floats  # (6, 6): the shape's resistance, less what the blobs make of it


def traction_of(shape: StokesShape, area: float) -> float:
    """In 1/m: what gives that `area` the shape's mean resistance to translation."""
    return float(np.trace(shape.resistance[:3, :3]) / (3.0 * area))


def blobs_of(shape: StokesShape, level: int, vertices: Floats, triangles: Ints) -> Blobs:
    areas = np.linalg.norm(area_vectors(vertices, triangles), axis=1).repeat(3) / 3.0
    areas = np.bincount(triangles.ravel(), areas, len(vertices))
    wetted, arms = np.flatnonzero(areas), vertices - shape.center
    owners = nearest_of(shape.levels[level].points, arms[wetted])
    order = wetted[np.argsort(owners, kind="stable")]
    starts = np.append(np.unique(np.sort(owners), return_index=True)[1], len(order))
    areas, arms = areas[order], arms[order]
    shares = np.add.reduceat(areas, starts[:-1])
    points = np.add.reduceat(areas[:, None] * arms, starts[:-1]) / shares[:, None]
    traction = traction_of(shape, areas.sum())
    blur, of_blobs = _fitted(points.tobytes(), shares.tobytes(), traction * areas.sum())
    within = carried(arms) - carried(points).repeat(np.diff(starts), axis=0)
    unresolved = traction * np.einsum("v,vik,vil->kl", areas, within, within)
    spread = float(np.trace(unresolved)) / (2.0 * traction)
    own = traction * np.einsum("b,bik,bil->kl", shares, carried(points), carried(points))
    own[3:, 3:] += 2.0 / 3.0 * traction * spread * np.eye(3)
    correction = _at_least(shape.resistance - of_blobs - unresolved, own)
    return Blobs(order, np.asarray(areas, float), starts, points, blur * np.sqrt(shares), spread, correction)


def nearest_of(points: Floats, others: Floats) -> Ints:
    from scipy.spatial import KDTree

    return np.asarray(KDTree(points).query(others)[1])


def _at_least(correction: Floats, own: Floats) -> Floats:
    from scipy.linalg import eigh

    own = own + 1e-9 * np.diag(np.diag(own))
    ratios, modes = eigh(correction, own)
    return np.asarray(own @ modes * np.maximum(ratios, -MOST_RELIEF) @ (own @ modes).T)


@lru_cache(maxsize=16)
def _fitted(packed_points: bytes, packed_areas: bytes, wanted: float) -> tuple[float, Floats]:
    """The blur at which their mean resistance to translation is the `wanted` one, and their resistance."""
    from scipy.optimize import minimize_scalar

    points, areas = np.frombuffer(packed_points).reshape(-1, 3), np.frombuffer(packed_areas)
    offsets, motions = points[:, None] - points, carried(points).reshape(-1, 6)

    def resistance(blur: float) -> Floats:
        mobility = flattened(blob_flows(offsets, 0.5 * blur**2 * (areas[:, None] + areas)))
        return np.asarray(motions.T @ np.linalg.solve(mobility, motions))

    def misfit(blur: float) -> float:
        return float(np.trace(resistance(blur)[:3, :3]) / (3.0 * wanted) - 1.0) ** 2

    blur = float(minimize_scalar(misfit, bounds=BLURS, options={"xatol": 0.01}).x)
    return blur, resistance(blur)


def blob_flows(offsets: Floats, blurs: Floats) -> Floats:
    """(..., 3, 3), for squared `blurs`: as `plus_blob` in kernels/fluids/stokeslets.py."""
    squares = np.vecdot(offsets, offsets)
    inverse = (squares + blurs) ** -0.5
    along = inverse**3 + 1.5 * blurs * inverse**5
    around = 2.0 * inverse + blurs * inverse**3 - along * squares
    dyads = offsets[..., :, None] * offsets[..., None, :]
    return np.asarray(around[..., None, None] * np.eye(3) + along[..., None, None] * dyads) / (8.0 * np.pi)
