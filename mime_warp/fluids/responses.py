"""How a rigid shape answers any flow around it, as forces on a few points. All is for a viscosity of 1 Pa s.

The flow is known only at the points. It is interpolated from them over the surface, without divergence, and
the fine Stokes solve answers that. So some tens of points have the accuracy of the fine solve, wherever the
flow is smooth between them: down to about half their spacing from a wall or another body.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.caches import Arrays, remembered
from mime_warp.fluids.stokes import SurfaceSolver, carried, extrapolated, flattened, stokeslets
from mime_warp.geometry.geodesic import geodesic
from mime_warp.geometry.mass import enclosed_by

VERSION = b"1"  # of what is cached
# By level of detail: the points of a mesh, and the divisions of a sphere's, which give 92, 42 and 12.
MESH_POINTS, SPHERE_DIVISIONS = (128, 32, 16), (3, 2, 1)
INTERPOLATION_WIDTH = 1.5  # in spacings
NUGGET = 1e-5  # without it, points on the two faces of a thin wall would make the interpolation singular


class Response(NamedTuple):
    points: Floats  # (n, 3) m
    matrix: Floats  # (3 n, 3 n) m: from their velocities through the fluid to their forces on it
    spacing: float  # m

    @property
    def loads(self) -> Floats:
        """(n, 3, 6): those forces for each unit twist."""
        return np.asarray(self.matrix @ carried(self.points).reshape(-1, 6)).reshape(-1, 3, 6)


class StokesShape(NamedTuple):
    """All but `center` is measured from that."""

    center: Floats  # (3,) m: of its surface
    resistance: Floats  # (6, 6)
    extrapolation: (
        float  # the largest relative change that it made, which is large if the shape is too slender
    )
    samples: Floats  # (n, 3) m: over its surface, for lubrication
    sample_areas: Floats  # (n, 3) m^2, outward
    levels: tuple[Response, ...]


def stokes_shape(corners: Floats) -> StokesShape:
    """For a body that is bounded by triangles with `corners` (n, 3, 3) in m. It takes seconds, once."""
    return _shape_of(np.ascontiguousarray(corners, np.float64).tobytes())


def stokes_sphere(radius: float, center: Floats) -> StokesShape:
    own = _shape_of(b"")
    levels = (Response._make(radius * each for each in level) for level in own.levels)
    samples = radius * own.samples, radius**2 * own.sample_areas
    return StokesShape(center, sphere_resistance(radius), 0.0, *samples, tuple(levels))


def sphere_resistance(radius: float) -> Floats:
    return np.diag(np.pi * np.repeat([6.0 * radius, 8.0 * radius**3], 3))


@lru_cache(maxsize=16)
def _shape_of(packed: bytes) -> StokesShape:
    """With no corners, of the unit sphere."""
    kept = remembered("stokes", VERSION + packed, lambda: _solved(np.frombuffer(packed).reshape(-1, 3, 3)))
    levels = tuple(
        Response(kept[f"points {k}"], kept[f"matrix {k}"], float(kept[f"spacing {k}"]))
        for k in range(len(MESH_POINTS))
    )
    whole = kept["center"], kept["resistance"], float(kept["extrapolation"])
    return StokesShape(*whole, kept["samples"], kept["sample areas"], levels)


def _solved(corners: Floats) -> Arrays:
    is_sphere = not len(corners)
    if is_sphere:
        vertices, triangles = geodesic(16)
        corners = vertices[triangles] * np.cbrt(4.0 / 3.0 * np.pi / enclosed_by(vertices, triangles).volume)
    solver = SurfaceSolver(corners)
    center = np.zeros(3) if is_sphere else solver.means(1)[0]
    samples = solver.centers - center
    resistance, change = extrapolated(*solver.resistances(carried(samples).reshape(-1, 6)))
    arrays = {"center": center, "resistance": resistance, "extrapolation": np.array(change)}
    arrays |= {"samples": samples, "sample areas": solver.area_vectors}
    for level, (count, divisions) in enumerate(zip(MESH_POINTS, SPHERE_DIVISIONS, strict=True)):
        points = geodesic(divisions)[0] if is_sphere else solver.means(count) - center
        nearest = np.sort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)[:, 1]
        spacing = max(np.sqrt(solver.area / len(points)), 0.9 * nearest.mean())  # the second, along a hair
        weights = _interpolation(points / spacing, samples / spacing)
        matrix, _ = extrapolated(*solver.resistances(weights))
        arrays |= {
            f"points {level}": points,
            f"matrix {level}": matrix,
            f"spacing {level}": np.array(spacing),
        }
    return arrays


def _linear_flows(points: Floats) -> Floats:
    """(3 n, 11): at these points, every linear flow that has no divergence."""
    gradients = np.delete(np.eye(9).reshape(9, 3, 3), 0, axis=0)
    gradients[:, 0, 0] -= np.trace(gradients, axis1=1, axis2=2)
    straining = (points @ gradients.transpose(0, 2, 1)).reshape(8, -1).T
    return np.hstack([np.tile(np.eye(3), (len(points), 1)), straining])


def _interpolation(points: Floats, targets: Floats) -> Floats:
    """(3 targets, 3 points), for lengths in spacings. It is exact for linear flows."""
    between, beyond = (
        flattened(stokeslets(each[:, None] - points, INTERPOLATION_WIDTH**2)) for each in (points, targets)
    )
    between += NUGGET * between[0, 0] * np.eye(len(between))
    linear = _linear_flows(points)
    # Points in a plane or on a line show nothing of the flow's change across that.
    shown, strengths, flows = np.linalg.svd(linear, full_matrices=False)
    is_shown = strengths > 1e-4 * strengths[0]
    linear, at_targets = shown[:, is_shown], _linear_flows(targets) @ flows[is_shown].T / strengths[is_shown]
    system = np.block([[between, linear], [linear.T, np.zeros((linear.shape[1],) * 2)]])
    return np.asarray(np.linalg.solve(system, np.hstack([beyond, at_targets]).T).T[:, : len(between)])
