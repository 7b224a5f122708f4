"""The fields of a circular current and of a uniformly polarised cylinder, each about the z axis.

Both are complete elliptic integrals over a circle of radius a (Derby and Olbert 2010). The point is at rho
from the axis and zeta above that circle, and D^2 = cos^2 t + kc^2 sin^2 t is its squared distance to a point
of the circle over the greatest. All is arranged so that nothing cancels near the axis.
"""

import math

import warp as wp

from mime_warp.kernels.base.algebra import FOUR, HALF, ONE, TAU, THREE, TWO, ZERO, f64, mat33, vec3
from mime_warp.kernels.base.tracing import frozen, is_traced
from mime_warp.kernels.fields.values import FieldValue, turned

PI = f64(math.pi)
SMALL_MODULUS = f64(1e-3)  # of k^2: below it three terms of a series are better than a difference
NEAR_AXIS = f64(3e-3)  # likewise, of rho over the distance to the nearer rim
ON_CIRCLE = f64(1e-28)  # of kc^2: nearer than this, the field is infinite as far as rounding can tell
NUDGE = f64(1e-7)  # of the radius: see `regular`


@wp.func
def cel(kc: f64, p: f64, c: f64, s: f64) -> f64:
    """The integral of (c cos^2 + s sin^2) / ((cos^2 + p sin^2) D) over a quarter turn (Bulirsch 1969)."""
    root = wp.sqrt(p)
    first = f64(c)
    second = s / root
    mean = f64(ONE)
    other = f64(kc)
    for _ in range(16):
        ratio = mean * other / root
        earlier = first
        first += second / root
        second = TWO * (second + earlier * ratio)
        root += ratio
        is_done = wp.abs(mean - other) <= f64(1e-8) * mean
        product = mean * other
        mean += other
        if is_done:
            break
        other = TWO * wp.sqrt(product)
    return HALF * PI * (second + first * mean) / (mean * (mean + root))


@wp.struct
class Circle:
    """Integrals over a quarter turn."""

    farthest: f64
    k2: f64
    kc2: f64
    cosines: f64  # of cos^2 / D
    sines: f64  # of sin^2 / D
    third: f64  # of sin^2 cos^2 / D^3
    fifth: f64  # of sin^2 cos^2 / D^5
    # The field of a unit current in the circle, over mu0 / (4 pi):
    axial: f64
    radial: f64  # over rho


@wp.func
def circle_of(a: f64, rho: f64, zeta: f64) -> Circle:
    square = (a + rho) * (a + rho) + zeta * zeta
    farthest = wp.sqrt(square)
    k2 = FOUR * a * rho / square
    kc2 = wp.max(((a - rho) * (a - rho) + zeta * zeta) / square, ON_CIRCLE)
    cosines = cel(wp.sqrt(kc2), ONE, ONE, ZERO)
    sines = cel(wp.sqrt(kc2), ONE, ZERO, ONE)
    third = PI / f64(16.0) * (ONE + k2 * (f64(0.75) + k2 * f64(75.0 / 128.0)))
    fifth = PI / f64(16.0) * (ONE + k2 * (f64(1.25) + k2 * f64(175.0 / 128.0)))
    if k2 > SMALL_MODULUS:
        third = (sines - cosines) / k2
        fifth = (cosines / kc2 - sines) / (THREE * k2)
    lead = FOUR * a / (square * farthest)
    axial = lead * (TWO * a * sines + (a - rho) * THREE * k2 * fifth)
    return Circle(
        farthest, k2, kc2, cosines, sines, third, fifth, axial, lead * zeta * f64(12.0) * a * fifth / square
    )


@wp.func
def polar_axes(point: vec3, rho: f64) -> mat33:
    """Its columns are outward, around and along the axis."""
    cosine = f64(ONE)
    sine = f64(ZERO)
    if rho > ZERO:
        cosine = point[0] / rho
        sine = point[1] / rho
    return mat33(cosine, -sine, ZERO, sine, cosine, ZERO, ZERO, ZERO, ONE)


@wp.func
def regular(a: f64, point: vec3) -> vec3:
    """On a trace, a point is moved off the axis and off the side, where the formulas lose a derivative."""
    if is_traced():
        outward = frozen(vec3(point[0], point[1], ZERO))
        rho = wp.length(outward)
        if rho < NUDGE * a:
            return point + vec3(TWO * NUDGE * a, ZERO, ZERO)
        if wp.abs(rho - a) < NUDGE * a:
            return point - TWO * NUDGE * wp.sign(a - rho) * outward
    return point


@wp.func
def loop_field(given: vec3) -> FieldValue:
    """Of the unit circle, over mu0 times its current. It is zero on the wire."""
    point = regular(ONE, given)
    rho = wp.sqrt(point[0] * point[0] + point[1] * point[1])
    zeta = point[2]
    circle = circle_of(ONE, rho, zeta)
    if circle.kc2 <= ON_CIRCLE:
        return FieldValue()
    cosines = (TWO * circle.sines + circle.cosines / circle.kc2) / THREE  # of cos^2 / D^5
    excess = circle.k2 * (circle.fifth + cosines) / circle.kc2  # of (sin^2 - cos^2) / D^5
    square = circle.farthest * circle.farthest
    lead = f64(12.0) / (square * circle.farthest)
    along = -lead * zeta / square * (TWO * cosines + (ONE - rho) * excess)
    across = lead * (circle.k2 * circle.fifth - zeta * zeta / square * excess)
    gradient = mat33(-along - circle.radial, ZERO, across, ZERO, circle.radial, ZERO, across, ZERO, along)
    flux = vec3(rho * circle.radial, ZERO, circle.axial)
    return turned(polar_axes(point, rho), FieldValue(flux / (TWO * TAU), gradient / (TWO * TAU)))


@wp.func
def gamma_of(a: f64, rho: f64) -> f64:
    """(a - rho) / (a + rho), but never zero: the side of a cylinder counts as inside it."""
    gamma = (a - rho) / (a + rho)
    return wp.sign(gamma) * wp.max(wp.abs(gamma), f64(1e-14))


@wp.func
def cylinder_attraction(a: f64, half_height: f64, given: vec3) -> vec3:
    """The gradient of its Newtonian potential, the integral of 1 / r over its volume."""
    point = regular(a, given)
    rho = wp.sqrt(point[0] * point[0] + point[1] * point[1])
    gamma = gamma_of(a, rho)
    total = vec3()
    side = f64(ONE)
    while side > -TWO:
        zeta = point[2] + side * half_height
        circle = circle_of(a, rho, zeta)
        kc = wp.sqrt(circle.kc2)
        lead = FOUR * a / circle.farthest
        outward = lead * zeta * (gamma * gamma * cel(kc, gamma * gamma, ZERO, ONE) - circle.sines)
        disc = lead * ((a + rho) * circle.cosines + (a - rho) * circle.sines)  # the potential of this end
        disc += lead * zeta * zeta / (a + rho) * cel(kc, gamma * gamma, ONE, gamma)
        disc -= wp.where(gamma > ZERO, TAU * wp.abs(zeta), ZERO)
        total += side * vec3(outward, ZERO, disc)
        side -= TWO
    return polar_axes(point, rho) * total


@wp.func
def cylinder_field(a: f64, half_height: f64, polarization: vec3, given: vec3) -> FieldValue:
    """B is the Hessian of the cylinder's Newtonian potential U times J / (4 pi), plus J inside.

    It is zero on a rim.
    """
    point = regular(a, given)
    rho = wp.sqrt(point[0] * point[0] + point[1] * point[1])
    gamma = gamma_of(a, rho)
    beyond = wp.abs(point[2]) - half_height
    is_near_axis = rho * rho < NEAR_AXIS * NEAR_AXIS * (a * a + beyond * beyond) and (
        rho < a or beyond > ZERO
    )
    solenoid = f64(ZERO)  # U_zz, plus 4 pi inside
    solenoid_z = f64(ZERO)
    solenoid_rho = f64(ZERO)
    hoop = f64(ZERO)  # U_rho / rho
    hoop_z = f64(ZERO)
    curvature = f64(ZERO)  # of `solenoid`, along the axis itself
    side = f64(ONE)
    while side > -TWO:  # the two ends; Warp would unroll a range
        zeta = point[2] + side * half_height
        circle = circle_of(a, rho, zeta)
        if circle.kc2 <= ON_CIRCLE:
            return FieldValue()
        kc = wp.sqrt(circle.kc2)
        lead = side * FOUR * a / circle.farthest
        solenoid += lead * zeta / (a + rho) * cel(kc, gamma * gamma, ONE, gamma)
        solenoid_z += side * circle.axial
        solenoid_rho += side * circle.radial * rho
        hoop_z -= lead * FOUR * a * circle.third / (circle.farthest * circle.farthest)
        if is_near_axis:
            curvature -= side * THREE * TAU * a * a * zeta / wp.pow(a * a + zeta * zeta, f64(2.5))
        else:
            hoop -= lead * zeta / rho * (circle.sines - gamma * gamma * cel(kc, gamma * gamma, ZERO, ONE))
        side -= TWO
    hoop_rho = rho * curvature / f64(8.0)
    if is_near_axis:
        hoop = -HALF * (solenoid + rho * hoop_rho)
    else:
        hoop_rho = -(solenoid + TWO * hoop) / rho
    axes = polar_axes(point, rho)
    j = polarization * axes / (TWO * TAU)
    inside = ZERO
    if gamma > ZERO:
        inside = wp.where(beyond < ZERO, TWO * TAU, wp.where(beyond > ZERO, ZERO, TAU))
    flux = vec3(
        (inside - solenoid - hoop) * j[0] + rho * hoop_z * j[2],
        (inside + hoop) * j[1],
        rho * hoop_z * j[0] + solenoid * j[2],
    )
    around = j[0] * hoop_rho + j[2] * hoop_z
    along = j[0] * solenoid_rho + j[2] * solenoid_z
    across = j[2] * solenoid_rho - j[0] * (solenoid_z + hoop_z)
    gradient = wp.matrix_from_rows(
        vec3(-around - along, j[1] * hoop_rho, across),
        vec3(j[1] * hoop_rho, around, j[1] * hoop_z),
        vec3(across, j[1] * hoop_z, along),
    )
    return turned(axes, FieldValue(flux, gradient))
