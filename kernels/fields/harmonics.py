"""Solid harmonics, scaled as by Dehnen 2014 so that their addition theorems have no coefficients.

With R the regular ones and I the irregular ones, 1 / |x - y| is the sum of conj(R_n^m(y)) I_n^m(x), and
R_n^m(x + y) is the sum of R_k^l(x) R_(n-k)^(m-l)(y). A row of a table holds them for 0 <= m <= n.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, ZERO, f64, vec2, vec3
from mime_warp.kernels.fields.complex_numbers import times


@wp.func
def column_of(n: int, m: int) -> int:
    return n * (n + 1) // 2 + m


@wp.func
def coefficient(table: wp.array2d[vec2], row: int, n: int, m: int) -> vec2:
    """For any m."""
    if wp.abs(m) > n:
        return vec2()
    value = table[row, column_of(n, wp.abs(m))]
    if m >= 0:
        return value
    return wp.where((m & 1) == 0, ONE, -ONE) * vec2(value[0], -value[1])


@wp.func
def write_regular(table: wp.array2d[vec2], row: int, degree: int, offset: vec3) -> None:
    diagonal = vec2(ONE, ZERO)
    for m in range(degree + 1):
        earlier = vec2()
        value = vec2(diagonal)
        for n in range(m + 1, degree + 2):
            table[row, column_of(n - 1, m)] = value
            following = f64(2 * n - 1) * offset[2] * value - wp.length_sq(offset) * earlier
            earlier = value
            value = following / f64(n * n - m * m)
        diagonal = times(diagonal, vec2(offset[0], offset[1])) / f64(2 * m + 2)


@wp.func
def displaced(table: wp.array2d[vec2], row: int, n: int, m: int, direction: vec3) -> vec2:
    """A coefficient's derivative, as the sources of the row move along `direction`."""
    lower = times(vec2(direction[0], direction[1]), coefficient(table, row, n - 1, m - 1))
    upper = times(vec2(direction[0], -direction[1]), coefficient(table, row, n - 1, m + 1))
    return direction[2] * coefficient(table, row, n - 1, m) + HALF * (lower - upper)
