"""The barrier, as a function of s, the distance over the gap. Its energy is kappa gap^3 `barrier(s)`.

It is IPC's clamped logarithm down to STEEP, and a sixth power below. The logarithm alone would carry a
bullet or a 10,000-fold load at a millionth of the gap, where no linearised step can land.
"""

import warp as wp

from mime_warp.kernels.algebra import ONE, THREE, TWO, ZERO, f64

STEEP = f64(0.25)
POWER = f64(6.0)
ENERGY_AT_STEEP = f64(0.7797905781299385)  # 0.75^2 ln 4
FORCE_AT_STEEP = f64(4.329441541679836)  # 1.5 ln 4 + 2.25


@wp.func
def barrier(s: f64) -> f64:
    if s >= ONE:
        return ZERO
    if s >= STEEP:
        return -(ONE - s) * (ONE - s) * wp.log(s)
    return ENERGY_AT_STEEP + FORCE_AT_STEEP * STEEP * (wp.pow(STEEP / s, POWER - ONE) - ONE) / (POWER - ONE)


@wp.func
def barrier_response(s: f64):  # type: ignore[no-untyped-def]
    """The force and the stiffness: minus the first derivative of `barrier`, and its second."""
    if s >= ONE:
        return ZERO, ZERO
    if s >= STEEP:
        logarithm = wp.log(s)
        ratio = (ONE - s) / s
        return (ONE - s) * (ratio - TWO * logarithm), ratio * (ratio + f64(4.0)) - TWO * logarithm
    cube = STEEP * STEEP * STEEP / (s * s * s)
    force = FORCE_AT_STEEP * cube * cube
    return force, POWER * force / s


@wp.func
def barrier_point(s: f64, force: f64, slope: f64) -> f64:
    """Where the barrier's force meets the line of this `slope` through an iterate's `s` and `force`.

    An iterate may have any s, even a negative one. This point is always valid, and the barrier is
    linearised there. It is 1 if the contact is open.
    """
    most = force + slope * (ONE - s)
    if most <= ZERO:
        return ONE
    # Start to the left of the root, from where Newton's method cannot overshoot on a convex curve.
    point = wp.max(ONE - wp.sqrt(most / THREE), STEEP)
    if most > FORCE_AT_STEEP:
        point = STEEP * wp.pow(FORCE_AT_STEEP / most, ONE / POWER)
    point = wp.max(point, s - force / slope)
    for _ in range(20):
        response, stiffness = barrier_response(point)
        change = (response - force - slope * (point - s)) / (stiffness + slope)
        point += change
        if wp.abs(change) <= f64(0.01) * wp.min(point, ONE - point):
            break
    return point
