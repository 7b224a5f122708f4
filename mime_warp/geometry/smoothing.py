"""How much of a solid's stiffness its tets keep, and how much goes by the mean strain around each vertex.

Linear tets are too stiff in bending, since each must shear to follow a curve. The mean over a vertex's tets,
its patch, cancels that shear but also some true strain, and is too soft. A blend of the two lies between, as
in the alpha finite element method.
"""

import numpy as np

from mime_warp.arrays import Bools, Floats
from mime_warp.geometry.meshes import TetMesh

# Only the tets resist a pattern that alternates from vertex to vertex. They keep at least this share times
# the body's thickness over its length, so that such patterns stay stiffer than its bending.
LEAST_SHARE = 0.5
# Patches double the cost of a linear iteration. A mesh does without them if its tets are too stiff by less
# than this, and if all its parts have this many layers of tets on either side of their middle.
FINE_EXCESS = 0.03
FINE_LAYERS = 4
AXIS_PREFERENCE = 1e-6  # where principal axes are not unique, as in a cube, this picks the mesh's own


def shape_gradients(points: Floats) -> tuple[Floats, Floats]:
    """For tets with corners `points` (t, 4, 3): their volumes, and their shape functions' gradients."""
    edges = points[:, 1:] - points[:, :1]
    others = np.linalg.inv(edges).transpose(0, 2, 1)
    return np.linalg.det(edges) / 6.0, np.concatenate([-others.sum(axis=1, keepdims=True), others], axis=1)


def tet_share(mesh: TetMesh) -> float:
    """The share at which the mesh has the exact energy of pure bending, the way it bends most easily."""
    vertices, tets = mesh.vertices, mesh.tets
    volumes, gradients = shape_gradients(vertices[tets])
    points = vertices - np.average(vertices[tets].mean(axis=1), axis=0, weights=volumes)
    samples = np.concatenate([points[tets], points[tets].sum(axis=1, keepdims=True)], axis=1)
    moments = np.einsum("t,tki,tkj->ij", volumes / 20.0, samples, samples, optimize=True)
    values, axes = np.linalg.eigh(moments + AXIS_PREFERENCE * np.diag(moments.diagonal() * (2, 1, 0)))
    thin, long = axes[:, 0], axes[:, 2]
    # These moves strain only the long axis, in proportion to the height along the thin one.
    along, height = points @ long, points @ thin
    moves = np.outer(along * height, long) - np.outer(0.5 * along**2, thin)
    strains = moves[tets].transpose(0, 2, 1) @ gradients
    strains = 0.5 * (strains + strains.transpose(0, 2, 1)).reshape(-1, 9)
    # The ends are faded out. A patch there is one-sided, and keeps a shear that a free end would shed.
    places = (along[tets].mean(axis=1) - along[tets].min()) / np.ptp(along[tets])
    counted = volumes * (places * (1.0 - places)) ** 2
    exact = counted @ np.square(samples @ thin).sum(axis=1) / 20.0
    of_tets = counted @ np.vecdot(strains, strains)
    sums = [np.bincount(tets.ravel(), (volumes * each).repeat(4)) for each in (1.0, *strains.T)]
    means = np.stack(sums[1:], axis=1)[tets] / sums[0][tets, None]
    of_patches = counted @ np.vecdot(means, means).mean(axis=1)
    if of_tets <= exact or (of_tets < (1.0 + FINE_EXCESS) * exact and _is_thick_throughout(mesh)):
        return 1.0
    least = LEAST_SHARE * np.sqrt(values[0] / values[2])
    return float(max((exact - of_patches) / (of_tets - of_patches), least) if of_patches < exact else least)


def _is_thick_throughout(mesh: TetMesh) -> bool:
    """False for a body with a thin limb, which the bending of the whole would not show."""

    def spread(reached: Bools, layers: int) -> Bools:
        for _ in range(layers):
            reached[mesh.tets[reached[mesh.tets].any(axis=1)]] = True
        return reached

    core = ~spread(np.isin(np.arange(len(mesh.vertices)), mesh.triangles), FINE_LAYERS - 1)
    return bool(spread(core, 2 * FINE_LAYERS)[mesh.tets].all())
