"""What the terms that yield share: when they keep their history, and how closely they must be solved.

A stiff body yields at a strain that the tolerance of velocity does not resolve. An error of strain that an
elastic body sheds in its next step would stay in a plastic one. So stresses must converge too.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, ZERO, f64, linear, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.thresholds import YIELD_TOLERANCE
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.isotropic import Moduli
from mime_warp.kernels.types.clock import Clock, may_commit
from mime_warp.kernels.types.islands import AWAKE, Islands
from mime_warp.kernels.types.linear_system import ELEMENT_BLOCKS, Elements
from mime_warp.kernels.types.particles import Body
from mime_warp.kernels.types.summaries import StepSummary

wp.set_module_options(OPTIONS)


@wp.struct
class Commit:
    clock: Clock
    bodies: wp.array[Body]
    sleep: wp.array[int]


@wp.struct
class YieldingElement:
    particles: wp.vec4i  # -1 for a triangle's last
    force: f64  # N: about that on a corner, at the yield stress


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
    is_below = stress < (ONE - YIELD_TOLERANCE) * moduli.further[0]
    law = vec3(moduli.further[0], moduli.further[1], wp.where(is_below, ONE, ZERO))
    return Moduli(moduli.mu, moduli.lam, law)


@wp.kernel
def judge_stresses(
    launch: LaunchRange,
    islands: Islands,
    step: wp.array[vec6],
    first_element: int,
    yielding: wp.array[YieldingElement],
    elements: Elements,
    summaries: wp.array[StepSummary],
) -> None:
    """By what the Newton `step` would add to the force of each element on each particle."""
    for rank in grid_stride(launch, wp.tid()):
        place = item_at(launch, rank)
        if islands.states[islands.runs.of[place]].iterating == 0:
            continue
        particle = islands.particles[place]
        error = f64(ZERO)
        for entry in range(elements.corner_starts[particle], elements.corner_starts[particle + 1]):
            element = elements.corners[entry] // 4
            if element < first_element or element >= first_element + yielding.shape[0]:
                continue
            own = yielding[element - first_element]
            a = elements.corners[entry] % 4
            change = vec3()
            for b in range(4):
                if own.particles[b] >= 0:
                    later = wp.max(a, b)
                    block = elements.blocks[
                        ELEMENT_BLOCKS * element + later * (later + 1) // 2 + wp.min(a, b)
                    ]
                    velocity = linear(step[own.particles[b]])
                    change += wp.where(a >= b, block * velocity, velocity * block)
            error = wp.max(error, wp.length(change) / own.force)
        summaries[place].error = wp.max(summaries[place].error, error / YIELD_TOLERANCE)
