"""The shortest move that meets linear equalities and inequalities."""

import numpy as np

from mime_warp.arrays import Floats

SOFTNESS = 1e-9  # of a row's own stiffness: rows that contradict one another share what is missed
MET = 1e-7  # of the greatest miss


def least_move(rows: Floats, misses: Floats, equalities: int) -> Floats:
    """The shortest x for which rows x >= misses, or equals them in the first rows.

    Lawson and Hanson's active sets, on the rows' forces. Few of a grasp's many rows ever bear one.
    """
    matrix = rows @ rows.T
    matrix += np.diag(SOFTNESS * matrix.diagonal() + (matrix.diagonal() == 0.0))
    forces, is_contact = np.zeros(len(rows)), np.arange(len(rows)) >= equalities
    is_active = ~is_contact
    for _ in range(3 * len(rows)):
        wanted = np.zeros_like(forces)
        wanted[is_active] = np.linalg.solve(matrix[np.ix_(is_active, is_active)], misses[is_active])
        if len(pulling := np.flatnonzero(is_contact & (wanted < 0.0))):
            fractions = forces[pulling] / (forces - wanted)[pulling]
            forces += fractions.min() * (wanted - forces)
            is_active[pulling[fractions.argmin()]] = False
            continue
        forces = wanted
        short = np.where(is_active, 0.0, misses - matrix @ forces)
        if short.max() <= MET * np.where(is_contact, misses, np.abs(misses)).max(initial=0.0):
            break
        is_active[short.argmax()] = True
    return np.asarray(forces @ rows)
