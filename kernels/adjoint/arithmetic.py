"""Sums of products that are traced as one operation. That saves entries in what is swept often."""

import warp as wp

from mime_warp.kernels.base.algebra import ZERO, f64, mat33, vec3
from mime_warp.kernels.base.tracing import varies

DOT_PLUS = """
#ifdef TRACED
    trace::Operation<7> sum;
    sum.value = total.value();
    sum.follow(total.bits, 1.0);
    for (int k = 0; k < 3; ++k) sum.add_product(a.c[k].bits, b.c[k].bits);
    return wp::Traced::of(sum.result());
#else
    return wp::dot(a, b) + total;
#endif
"""


@wp.func
def counts(number: f64) -> bool:
    """For a coefficient such as a damping: whether it or its derivatives are more than zero."""
    return varies(number) or number > ZERO


@wp.func_native(DOT_PLUS)
def dot_plus(a: vec3, b: vec3, total: f64) -> f64: ...


@wp.func
def mixed(a: f64, x: f64, b: f64, y: f64) -> f64:
    """a x + b y."""
    return dot_plus(vec3(a, b, ZERO), vec3(x, y, ZERO), ZERO)


@wp.func
def applied_plus(matrix: mat33, vector: vec3, total: vec3) -> vec3:
    return vec3(
        dot_plus(matrix[0], vector, total[0]),
        dot_plus(matrix[1], vector, total[1]),
        dot_plus(matrix[2], vector, total[2]),
    )


@wp.func
def combination(weights: vec3, rows: mat33, total: vec3) -> vec3:
    """`total` plus the weighted sum of the `rows`."""
    return applied_plus(wp.transpose(rows), weights, total)


@wp.func
def product_plus(first: mat33, second: mat33, total: mat33) -> mat33:
    columns = wp.transpose(second)
    return wp.matrix_from_rows(
        applied_plus(columns, first[0], total[0]),
        applied_plus(columns, first[1], total[1]),
        applied_plus(columns, first[2], total[2]),
    )


@wp.func
def product(first: mat33, second: mat33) -> mat33:
    return product_plus(first, second, mat33())


@wp.func
def mixture(a: f64, first: mat33, b: f64, second: mat33) -> mat33:
    """a `first` + b `second`."""
    result = mat33()
    for i in range(3):
        for j in range(3):
            result[i, j] = mixed(a, first[i, j], b, second[i, j])
    return result
