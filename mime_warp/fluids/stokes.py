"""The Stokes problem on a surface in unbounded fluid, for a viscosity of 1 Pa s."""

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.fluids.patches import patches_of

PATCH_DEPTH = 10  # 1,024 patches, each with one traction
POINT_DEPTH = 4  # and 16 points in each, at which the integrals are taken
# The Stokeslets' regularisation length, in point spacings. With it, the flow that a point induces at itself
# matches that of the area around it.
BLUR = 0.34


def carried(offsets: Floats) -> Floats:
    """(..., 3, 6): takes a twist about the origin to the velocity at `offsets` (..., 3)."""
    across = np.cross(offsets[..., None, :], np.eye(3))
    return np.concatenate([np.broadcast_to(np.eye(3), across.shape), across], axis=-1)


def about_origin(matrix: Floats, center: Floats) -> Floats:
    """A (6, 6) resistance or inertia that is given about `center`."""
    shift = np.vstack([carried(center), np.eye(6)[3:]])
    return np.asarray(shift.T @ matrix @ shift)


def stokeslets(offsets: Floats, blur: float) -> Floats:
    """(..., 3, 3): Cortez's regularised flow of a unit force, for a squared `blur`."""
    squares = np.vecdot(offsets, offsets)[..., None, None] + blur
    dyads = offsets[..., :, None] * offsets[..., None, :]
    return np.asarray(((squares + blur) * np.eye(3) + dyads) / (8.0 * np.pi * squares**1.5))


def flattened(blocks: Floats) -> Floats:
    """(3 m, 3 n), from (m, n, 3, 3)."""
    return blocks.transpose(0, 2, 1, 3).reshape(3 * len(blocks), -1)


class SurfaceSolver:
    """Galerkin's method on the single-layer equation, with regularised Stokeslets.

    Its error is proportional to the spacing of its points, so it solves at two, for `extrapolated`.
    """

    def __init__(self, corners: Floats) -> None:
        """Of triangles, (n, 3, 3) in m."""
        points, areas, vectors = patches_of(corners, PATCH_DEPTH + POINT_DEPTH)
        self._points, self._areas, self.area = points, areas, float(areas.sum())
        self.centers = self.means(1 << PATCH_DEPTH)
        self.area_vectors = vectors.reshape(len(self.centers), -1, 3).sum(axis=1)
        coarse = self.means(len(points) // 4), areas.reshape(-1, 4).sum(axis=1)
        self._factors = _factorised(points, areas), _factorised(*coarse)

    def means(self, count: int) -> Floats:
        """The centres of that many compact patches of equal area: a power of two."""
        return _means(self._points, self._areas.reshape(count, -1))

    def resistances(self, motions: Floats) -> list[Floats]:
        """The fine and the coarse (k, k), to `motions` (3 patches, k) that are given at the `centers`."""
        from scipy.linalg import cho_solve

        return [motions.T @ cho_solve(each, motions) for each in self._factors]


def extrapolated(fine: Floats, coarse: Floats) -> tuple[Floats, float]:
    """To a spacing of zero. Also gives the largest relative change."""
    from scipy.linalg import eigh

    rounding = 1e-10 * np.diag(np.diag(fine))
    ratios, modes = eigh(coarse + rounding, fine + rounding)
    changes = np.clip(1.0 - ratios, -0.5, 0.5)  # so that it stays positive, whatever the shape
    loads = fine @ modes
    return loads * (1.0 + changes) @ loads.T, float(np.abs(changes).max())


def _means(points: Floats, areas: Floats) -> Floats:
    """The centroid of each run of points, whose `areas` are (runs, points in each)."""
    return np.asarray(np.einsum("pk,pki->pi", areas, points.reshape(*areas.shape, 3)) / areas.sum(1)[:, None])


def _factorised(points: Floats, areas: Floats) -> tuple[Floats, bool]:
    from scipy.linalg import cho_factor

    fractions = areas.reshape(1 << PATCH_DEPTH, -1)
    fractions = fractions / fractions.sum(axis=1, keepdims=True)
    mobility = _mobility(points, fractions, BLUR * np.sqrt(areas.mean()))
    mobility[np.diag_indices_from(mobility)] *= 1.0 + 1e-9  # a thin film makes it nearly singular
    factors, is_lower = cho_factor(mobility, overwrite_a=True)
    return factors, is_lower


def _mobility(points: Floats, fractions: Floats, blur: float) -> Floats:
    """The upper triangle of (3 patches, 3 patches): each patch's mean velocity, by the force on each."""
    count, each = fractions.shape
    matrix = np.zeros((count, 3, count, 3))
    columns, weights = points.T.copy(), fractions.ravel()
    for patch in range(count):
        first = patch * each
        offsets = columns[:, first : first + each, None] - columns[:, None, first:]
        squares = np.square(offsets).sum(axis=0) + blur**2
        scale = fractions[patch, :, None] * weights[first:] / (8.0 * np.pi * squares * np.sqrt(squares))
        blocks = np.einsum("iab,jab->ijb", offsets * scale, offsets)
        blocks[range(3), range(3)] += (scale * (squares + blur**2)).sum(axis=0)
        matrix[patch, :, patch:] = (blocks.reshape(3, 3, -1, each) @ np.ones(each)).transpose(0, 2, 1)
    return matrix.reshape(3 * count, -1)
