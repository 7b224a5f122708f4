"""Cuts a surface into compact patches of equal area, whatever the sizes and shapes of its triangles."""

import numpy as np

from mime_warp.arrays import Floats, Ints

FRAGMENTS_ACROSS = 2.5  # fragments across one patch, so that cuts need not follow the mesh's edges
FACING = 1.0  # a rotation of the normal by a radian counts as a distance of this many patch widths


def patches_of(corners: Floats, depth: int) -> tuple[Floats, Floats, Floats]:
    """Centres (2^depth, 3), areas and area vectors of patches, for triangles with `corners` (n, 3, 3).

    The surface is halved `depth` times, so each aligned run of 2^k patches is a compact patch too.
    """
    count = 1 << depth
    area = float(np.linalg.norm(_area_vectors(corners), axis=1).sum())
    centers, vectors = _fragments(corners, np.sqrt(area / count))
    areas = np.linalg.norm(vectors, axis=1)
    normals = vectors / areas[:, None]
    patch = np.zeros(len(areas), np.int64)
    for level in range(depth):
        # Clustering by normal as well as position puts the two faces of a thin wall into different patches.
        features = np.hstack([centers, FACING * np.sqrt(area / (1 << level)) / 4.0 * normals])
        patch = _halved(patch, features, areas, 1 << level)
    sums = _sums(patch, np.column_stack([areas[:, None] * centers, areas, vectors]), count)
    return sums[:, :3] / sums[:, 3:4], sums[:, 3], sums[:, 4:]


def _area_vectors(corners: Floats) -> Floats:
    return 0.5 * np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def _sides(corners: Floats) -> Floats:
    """(n, 3): the length of the side that faces each corner."""
    return np.asarray(np.linalg.norm(corners[:, [1, 2, 0]] - corners[:, [2, 0, 1]], axis=2))


def _from(corners: Floats, firsts: Ints) -> Floats:
    """(3, n, 3): the corners, in the same winding, from the corner `firsts` of each."""
    order = (firsts[:, None] + np.arange(3)) % 3
    return np.take_along_axis(corners, order[:, :, None], axis=1).transpose(1, 0, 2)


def _fragments(corners: Floats, width: float) -> tuple[Floats, Floats]:
    """Centres and area vectors of pieces of the triangles, each well within a patch of that `width`."""
    step = width / FRAGMENTS_ACROSS
    large = _sides(corners).max(axis=1) > step
    # Split each triangle into two right ones. Then even a sliver is a thin wedge, cut into one row of pieces.
    top, a, b = _from(corners[large], _sides(corners[large]).argmax(axis=1))
    foot = a + (np.vecdot(top - a, b - a) / np.vecdot(b - a, b - a))[:, None] * (b - a)
    wedges = np.concatenate([corners[~large], np.stack([top, a, foot], 1), np.stack([top, foot, b], 1)])
    wedges = wedges[np.linalg.norm(_area_vectors(wedges), axis=1) > 1e-12 * width**2]
    sides = np.sort(_sides(wedges), axis=1)
    lengths = np.clip(step**2 / sides[:, 0], step, width)
    rows, columns = np.ceil(sides[:, 2] / lengths).astype(int), np.ceil(sides[:, 0] / step).astype(int)
    counts = rows * columns
    of = np.arange(len(wedges)).repeat(counts)
    row, column = np.divmod(np.arange(len(of)) - (np.cumsum(counts) - counts)[of], columns[of])
    along = (2.0 * row * (row + 1) + 2.0 / 3.0) / ((2 * row + 1) * rows[of])  # a trapezoid's centre
    tip, a, b = _from(wedges, _sides(wedges).argmin(axis=1))[:, of]
    base = a + ((column + 0.5) / columns[of])[:, None] * (b - a)
    shares = (2 * row + 1) / (rows * counts)[of]
    return tip + along[:, None] * (base - tip), shares[:, None] * _area_vectors(wedges)[of]


def _sums(groups: Ints, columns: Floats, count: int) -> Floats:
    return np.column_stack([np.bincount(groups, column, count) for column in columns.T])


def _halved(patch: Ints, features: Floats, areas: Floats, count: int) -> Ints:
    """Each of `count` patches cut across its longest axis, into halves of equal area."""
    totals = np.bincount(patch, areas, count)
    offsets = features - (_sums(patch, areas[:, None] * features, count) / totals[:, None])[patch]
    spreads = np.stack([_sums(patch, (areas * column)[:, None] * offsets, count) for column in offsets.T], 1)
    along = np.vecdot(offsets, np.linalg.eigh(spreads)[1][patch, :, -1])
    order = np.lexsort((along, patch))
    reached = np.cumsum(areas[order]) - 0.5 * areas[order]
    halves = np.empty_like(patch)
    halves[order] = 2 * patch[order] + (reached > (np.cumsum(totals) - 0.5 * totals)[patch[order]])
    return halves
