"""Maps: vector fields that are tensor products of B-splines, each in a frame of its own."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    ONE,
    ZERO,
    f64,
    mat33,
    orientation_of,
    pose7,
    position_of,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import span_of
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fields.values import FieldValue, turned

wp.set_module_options(OPTIONS)

MARGIN = f64(1e-9)  # of a grid's extent: a point on its face is inside, however it was rounded


@wp.struct
class Grid:
    degrees: wp.vec3i  # 5 at most
    counts: wp.vec3i  # of coefficients
    knots: wp.vec3i  # the first of each axis
    first: int  # of its coefficients, in which z varies fastest


@wp.struct
class Maps:
    grids: wp.array[Grid]  # (rows,)
    poses: wp.array[pose7]  # (rows,) in the world
    scales: wp.array[f64]  # (rows,)
    knots: wp.array[f64]  # m
    coefficients: wp.array[vec3]


@wp.struct
class Basis:
    """The B-splines that are not zero at a coordinate."""

    first: int  # or -1 outside the knots
    values: vec6
    slopes: vec6


@wp.func
def basis_at(knots: wp.array[f64], grid: Grid, axis: int, x: f64) -> Basis:
    """By the recurrence of Cox and de Boor."""
    degree = grid.degrees[axis]
    low = grid.knots[axis] + degree
    high = grid.knots[axis] + grid.counts[axis]
    margin = MARGIN * (knots[high] - knots[low])
    if not (knots[low] - margin <= x and x <= knots[high] + margin):
        return Basis(-1, vec6(), vec6())
    while high - low > 1:
        middle = (low + high) // 2
        if knots[middle] <= x:
            low = middle
        else:
            high = middle
    values = vec6()
    slopes = vec6()
    values[0] = ONE
    for order in range(1, degree + 1):
        value = f64(ZERO)
        slope = f64(ZERO)
        for k in range(order):
            left = knots[high + k - order]
            right = knots[high + k]
            share = values[k] / (right - left)
            values[k] = value + (right - x) * share
            slopes[k] = slope - f64(order) * share
            value = (x - left) * share
            slope = f64(order) * share
        values[order] = value
        slopes[order] = slope
    return Basis(low - degree - grid.knots[axis], values, slopes)


@wp.func
def map_at(maps: Maps, row: int, position: vec3) -> FieldValue:
    """All in the world's frame."""
    grid = maps.grids[row]
    axes = wp.quat_to_matrix(orientation_of(maps.poses[row]))
    local = (position - position_of(maps.poses[row])) * axes
    x = basis_at(maps.knots, grid, 0, local[0])
    y = basis_at(maps.knots, grid, 1, local[1])
    z = basis_at(maps.knots, grid, 2, local[2])
    vector = vec3()
    gradient = mat33()
    if x.first >= 0 and y.first >= 0 and z.first >= 0:
        for i in range(grid.degrees[0] + 1):
            for j in range(grid.degrees[1] + 1):
                line = grid.first + ((x.first + i) * grid.counts[1] + y.first + j) * grid.counts[2] + z.first
                value = vec3()
                slope = vec3()
                for k in range(grid.degrees[2] + 1):
                    value += z.values[k] * maps.coefficients[line + k]
                    slope += z.slopes[k] * maps.coefficients[line + k]
                weight = x.values[i] * y.values[j]
                vector += weight * value
                gradient += wp.matrix_from_cols(
                    x.slopes[i] * y.values[j] * value, x.values[i] * y.slopes[j] * value, weight * slope
                )
    return turned(axes, FieldValue(maps.scales[row] * vector, maps.scales[row] * gradient))


@wp.kernel
def evaluate(
    launch: LaunchRange,
    maps: Maps,
    positions: wp.array[vec3],
    rows: wp.array[wp.vec2i],
    own: wp.array[int],
    vectors: wp.array[vec3],
    gradients: wp.array[mat33],
) -> None:
    for point in grid_stride(launch, wp.tid()):
        vector = vec3()
        gradient = mat33()
        sources = span_of(rows[point])
        for row in range(sources.first, sources.end):
            if row != own[point]:
                value = map_at(maps, row, positions[point])
                vector += value.vector
                gradient += value.gradient
        vectors[point] = vector
        gradients[point] = gradient
