"""Linear tetrahedra, and how far they may move without collapsing. `material.py` has their forces."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, THREE, ZERO, f64, linear, mat33, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.thresholds import (
    KEPT_VOLUME,
    LEAST_CAGE_LOSS,
    LIMIT_BACKTRACK,
    MOST_LIMIT_BACKTRACKS,
    NEARLY_FLAT,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.edges import edges_of
from mime_warp.kernels.elastic.isotropic import SolidMaterial
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import ELEMENT_BLOCKS, Elements
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.struct
class Tet:
    particles: wp.vec4i
    gradients: mat33  # 1/m: a row for the shape function of each corner but the first, at rest
    volume: f64  # m^3 at rest
    material: SolidMaterial


@wp.struct
class Dilations:
    """What tets leave for their vertices' patches, each times the tet's volume. Cages have none."""

    values: wp.array[
        f64
    ]  # m^3, with `damping` times its rate; at the trial velocities, or the length on trial
    rates: wp.array[f64]  # m^3/s along the Newton step, at that length
    gradients: wp.array[vec3]  # (4 tets,) m^2, by each corner's position


@wp.struct
class Tets:
    """All tets of one material."""

    items: wp.array[Tet]
    dilations: Dilations
    modelled_stresses: wp.array[mat33]  # see `stress_against_rotation`; cages have none
    linearised: wp.array[mat33]  # the F at which each one's Hessian was taken; zero as a substep begins
    first_element: int
    are_cages: int  # 1 if each is a whole affine body


@wp.func
def gradient_of(gradients: mat33, corner: int) -> vec3:
    if corner == 0:
        return -(gradients[0] + gradients[1] + gradients[2])
    return gradients[corner - 1]


@wp.func
def modelled_stress(tet: Tet, elements: Elements, element: int, changes: mat33) -> mat33:
    """In Pa: in Newton's quadratic model, once a step has added `changes` [m/s] to the rates of its edges."""
    pulls = mat33()
    for a in range(1, 4):
        pull = -elements.forces[4 * element + a]
        for b in range(1, 4):
            later = wp.max(a, b)
            block = elements.blocks[ELEMENT_BLOCKS * element + later * (later + 1) // 2 + wp.min(a, b)]
            pull += wp.where(a >= b, block * changes[b - 1], changes[b - 1] * block)
        pulls[a - 1] = pull
    return wp.transpose(wp.inverse(tet.gradients) * pulls) / tet.volume


@wp.func
def mixed_volume(one: mat33, two: mat33) -> f64:
    """The mean of the determinants that take one row from `one` and the other two from `two`."""
    total = wp.dot(one[0], wp.cross(two[1], two[2])) + wp.dot(one[1], wp.cross(two[2], two[0]))
    return (total + wp.dot(one[2], wp.cross(two[0], two[1]))) / THREE


@wp.func
def fraction_before_collapse(start: mat33, end: mat33, floor: f64) -> f64:
    """A fraction of the straight move from `start` to `end` that keeps the determinant above `floor`."""
    fraction = f64(ONE)
    for _ in range(MOST_LIMIT_BACKTRACKS):
        reached = start + fraction * (end - start)
        # The determinant is a cubic, which lies above the least of these Bernstein coefficients.
        coefficients = vec3(
            mixed_volume(reached, start), mixed_volume(start, reached), wp.determinant(reached)
        )
        if wp.min(coefficients) > floor:
            return fraction
        fraction *= LIMIT_BACKTRACK
    return ZERO


@wp.kernel
def limit_tets(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    change: wp.array[vec6],
    tets: Tets,
    elements: Elements,
) -> None:
    """The fraction of a move that leaves each tet enough of its volume.

    The move is the Newton step `change` or, if that is empty, the one from safe to trial velocities.
    """
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        corners = tets.items[index].particles
        island = island_at(particles, islands, corners[0])
        elements.limits[tets.first_element + index] = ONE
        if islands.states[island].active == 0:
            continue
        dt = particles.substeps[island].dt
        start = edges_of(particles, corners, particles.trial, dt)
        end = mat33(start)
        volume = wp.determinant(start)
        least = f64(ZERO)
        if change.shape[0] > 0:
            for k in range(3):
                end[k] = start[k] + dt * (linear(change[corners[k + 1]]) - linear(change[corners[0]]))
        else:
            start = edges_of(particles, corners, particles.safe, dt)
            volume = wp.determinant(start)
            end_volume = wp.determinant(end)
            if tets.are_cages == 1:
                # Halfway along the straight move of a 180 degree rotation, the cage is flat. This floor
                # stops repeated partial moves from approaching that state.
                least = wp.min(LEAST_CAGE_LOSS * volume, KEPT_VOLUME * end_volume)
            if islands.states[island].iterations > 0 and end_volume > ZERO:
                volume = wp.min(volume, end_volume)  # so that Newton's result can be reached in one move
        fullness = wp.min(volume / (f64(6.0) * NEARLY_FLAT * tets.items[index].volume), ONE)
        floor = wp.max(wp.lerp(ONE, KEPT_VOLUME, fullness) * volume, least)
        elements.limits[tets.first_element + index] = fraction_before_collapse(start, end, floor)
