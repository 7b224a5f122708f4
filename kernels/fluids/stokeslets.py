"""The flows of point forces, times 8 pi and the viscosity."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TAU, THREE, TWO, f64, vec3

EIGHT_PI = f64(4.0) * TAU


@wp.func
def blob_flow(offset: vec3, blur: f64, force: vec3) -> vec3:
    """At an `offset` from a force whose squared `blur` is in m^2.

    It derives from sqrt(r^2 + blur) as Cortez's regularised Stokeslet does, less that function's error in the
    far field. It is still positive definite, and has no divergence.
    """
    square = wp.length_sq(offset)
    inverse = ONE / wp.sqrt(square + blur)
    cube = inverse * inverse * inverse
    along = cube * (ONE + THREE * HALF * blur * inverse * inverse)
    return (TWO * inverse + blur * cube - along * square) * force + along * wp.dot(offset, force) * offset


@wp.func
def image_flow(offset: vec3, height: f64, source_height: f64, normal: vec3, force: vec3) -> vec3:
    """What a plane with no slip adds to a force's flow (Blake 1971). Only the `offset` along it counts."""
    mirrored = offset + (height + source_height - wp.dot(offset, normal)) * normal
    inverse = ONE / wp.length(mirrored)
    square = inverse * inverse
    flipped = force - TWO * wp.dot(force, normal) * normal
    along = wp.dot(mirrored, flipped)
    doublet = along * normal - wp.dot(normal, flipped) * mirrored
    doublet += height * (THREE * square * along * mirrored - flipped)
    return inverse * (square * (TWO * source_height * doublet - wp.dot(mirrored, force) * mirrored) - force)
