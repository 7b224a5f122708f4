"""Lays out the splines of a group of maps."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mime_warp.backend.memory import Array, make, records
from mime_warp.kernels.base.algebra import f64, vec3
from mime_warp.kernels.fields import splines
from mime_warp.kinds.maps import Spline
from mime_warp.runtime.runtime_group import RuntimeGroup

MAP_COST = 40  # of a point, as the launcher counts


def maps_of(group: RuntimeGroup, by_node: Mapping[str, Spline], poses: Array) -> Any:
    """A `splines.Maps`. `poses` has each row's in the world."""
    fits = [by_node[name] for name in group.nodes]
    knots = [each for fit in fits for each in fit.knots]
    grids = records(
        splines.Grid,
        len(fits),
        degrees=[fit.degrees for fit in fits],
        counts=[fit.coefficients.shape[:3] for fit in fits],
        knots=np.cumsum([0, *map(len, knots[:-1])]).reshape(-1, 3),
        first=np.cumsum([0, *(fit.coefficients.size // 3 for fit in fits[:-1])]),
    )
    constant = group.memory.constant
    return make(
        splines.Maps,
        grids=constant(grids.repeat(list(map(group.port_table.row_count, group.nodes))), splines.Grid),
        poses=poses,
        scales=group.command("scale"),
        knots=constant(np.concatenate(knots), f64),
        coefficients=constant(np.concatenate([fit.coefficients.reshape(-1, 3) for fit in fits]), vec3),
    )
