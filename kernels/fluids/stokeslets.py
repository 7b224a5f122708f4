"""The flows of point forces, times 8 pi and the viscosity, at eight targets at once."""

import warp as wp

from mime_warp.kernels.base.algebra import TAU, f64
from mime_warp.kernels.fluids.lanes import Lanes, f32, inverse_root, plus, plus_product, product

EIGHT_PI = f64(4.0) * TAU


@wp.struct
class Vectors:
    x: Lanes
    y: Lanes
    z: Lanes


@wp.func(inline=True)
def from_source(targets: Vectors, source: wp.vec3f) -> Vectors:
    ones = Lanes(1.0)
    return Vectors(
        plus(targets.x, -source[0], ones),
        plus(targets.y, -source[1], ones),
        plus(targets.z, -source[2], ones),
    )


@wp.func(inline=True)
def dot_of(vectors: Vectors, vector: wp.vec3f) -> Lanes:
    return plus(plus(plus(Lanes(), vector[0], vectors.x), vector[1], vectors.y), vector[2], vectors.z)


@wp.func(inline=True)
def dots_of(first: Vectors, second: Vectors) -> Lanes:
    return plus_product(plus_product(product(first.x, second.x), first.y, second.y), first.z, second.z)


@wp.func(inline=True)
def plus_along(total: Vectors, sizes: Lanes, vector: wp.vec3f) -> Vectors:
    return Vectors(
        plus(total.x, vector[0], sizes), plus(total.y, vector[1], sizes), plus(total.z, vector[2], sizes)
    )


@wp.func(inline=True)
def plus_scaled(total: Vectors, sizes: Lanes, vectors: Vectors) -> Vectors:
    return Vectors(
        plus_product(total.x, sizes, vectors.x),
        plus_product(total.y, sizes, vectors.y),
        plus_product(total.z, sizes, vectors.z),
    )


@wp.func(inline=True)
def plus_blob(total: Vectors, targets: Vectors, source: wp.vec3f, blurs: Lanes, force: wp.vec3f) -> Vectors:
    """Of a force whose `blurs` are squared.

    It derives from sqrt(r^2 + blur) as Cortez's regularised Stokeslet does, less that function's error in the
    far field. It is still positive definite, and has no divergence.
    """
    offsets = from_source(targets, source)
    squares = dots_of(offsets, offsets)
    inverse = inverse_root(plus(squares, 1.0, blurs))
    inverse_square = product(inverse, inverse)
    fraction = product(blurs, inverse_square)
    bend = product(product(inverse, inverse_square), plus(Lanes(1.0), 1.5, fraction))
    around = plus(product(inverse, plus(Lanes(2.0), 1.0, fraction)), -1.0, product(bend, squares))
    return plus_scaled(plus_along(total, around, force), product(bend, dot_of(offsets, force)), offsets)


@wp.func(inline=True)
def plus_image(
    total: Vectors,
    targets: Vectors,
    heights: Lanes,
    source: wp.vec3f,
    height: f32,
    normal: wp.vec3f,
    force: wp.vec3f,
) -> Vectors:
    """What a plane with no slip adds to a force's flow (Blake 1971)."""
    offsets = from_source(targets, source - 2.0 * height * normal)
    inverse = inverse_root(dots_of(offsets, offsets))
    inverse_square = product(inverse, inverse)
    cube = product(inverse, inverse_square)
    upward = wp.dot(force, normal)
    flipped = 2.0 * height * (force - 2.0 * upward * normal)
    along = dot_of(offsets, flipped)
    radial = plus(dot_of(offsets, -force), 3.0, product(product(heights, inverse_square), along))
    result = plus_scaled(total, product(cube, plus(radial, 2.0 * height * upward, Lanes(1.0))), offsets)
    result = plus_along(plus_along(result, product(cube, along), normal), inverse, -force)
    return plus_along(result, product(cube, heights), -flipped)
