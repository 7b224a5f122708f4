"""What the elements that yield share: how they begin a substep, and when they keep their history."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, ZERO, f64, vec3
from mime_warp.kernels.base.thresholds import AT_YIELD
from mime_warp.kernels.elastic.isotropic import Moduli
from mime_warp.kernels.types.clock import Clock, may_commit
from mime_warp.kernels.types.islands import AWAKE
from mime_warp.kernels.types.particles import Body


@wp.struct
class Commit:
    clock: Clock
    bodies: wp.array[Body]
    sleep: wp.array[int]


@wp.func
def has_moved(commit: Commit, body: int) -> bool:
    return may_commit(commit.clock, commit.bodies[body].world) and commit.sleep[body] == AWAKE


@wp.func
def hardened(moduli: Moduli, strain: f64) -> Moduli:
    """After that equivalent plastic `strain`."""
    return Moduli(moduli.mu, moduli.lam, moduli.further + vec3(moduli.further[1] * strain, ZERO, ZERO))


@wp.func
def with_slope(moduli: Moduli, stress: f64) -> Moduli:
    """For an element that begins a substep at this von Mises `stress`: below the yield, it takes the secant.

    A straight Newton step stretches what it rotates, in steel far past the yield. The tangent there is near
    zero, and would overshoot without bound. The secant leads back.
    """
    is_below = stress < AT_YIELD * moduli.further[0]
    law = vec3(moduli.further[0], moduli.further[1], wp.where(is_below, ONE, ZERO))
    return Moduli(moduli.mu, moduli.lam, law)
