"""Mends a substep's first guess where it would crush a tet.

The last velocities turn a sliver inside out if they change by as little as its height. To shorten the whole
island's guess for that would throw it away. So the corners of such tets are pushed apart, in Jacobi sweeps.
"""

import warp as wp

from mime_warp.kernels.base.algebra import TINY, ZERO, f64, joined, linear, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.thresholds import (
    GUESS_SMOOTHING,
    GUESSED_VOLUME,
    KEPT_VOLUME,
    MOST_GUESS_SWEEPS,
    VOLUME_BARRIER_ONSET,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.edges import edges_of
from mime_warp.kernels.elastic.isotropic import cofactor_matrix
from mime_warp.kernels.elastic.tets import Tets, gradient_of, mixed_volume
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import Elements
from mime_warp.kernels.types.particles import POINT_MASS, Particles

wp.set_module_options(OPTIONS)


@wp.kernel
def find_pushes(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    tets: Tets,
    elements: Elements,
    any_pushed: wp.array[int],
) -> None:
    """Leaves in `elements.forces` the least changes of velocity, in m/s, that would restore each tet."""
    for index in grid_stride(launch, wp.tid()):
        corners = tets.items[index].particles
        first = 4 * (tets.first_element + index)
        for a in range(4):
            elements.forces[first + a] = vec3()
        island = island_at(particles, islands, corners[0])
        if islands.states[island].active == 0:
            continue
        dt = particles.substeps[island].dt
        start = edges_of(particles, corners, particles.trial, ZERO)
        end = edges_of(particles, corners, particles.trial, dt)
        volume = wp.determinant(start)
        wanted = wp.min(volume, VOLUME_BARRIER_ONSET * wp.max(volume, f64(6.0) * tets.items[index].volume))
        on_the_way = wp.min(mixed_volume(start, end), mixed_volume(end, start))  # as in `limit_tets`
        if wp.determinant(end) >= GUESSED_VOLUME * wanted and on_the_way > KEPT_VOLUME * volume:
            continue
        gradients = cofactor_matrix(end)
        mobility = f64(TINY)
        mean = vec3()
        for a in range(4):
            mean += f64(0.25) * linear(particles.trial[corners[a]])
            if particles.role[corners[a]] == POINT_MASS:
                mobility += wp.length_sq(gradient_of(gradients, a))
        # A flat tet's gradient may vanish, so no push exceeds the move that it mends.
        most = wp.sqrt(wp.ddot(end - start, end - start) / mobility)
        scale = wp.clamp((wanted - wp.determinant(end)) / mobility, ZERO, most) / dt
        for a in range(4):
            if particles.role[corners[a]] == POINT_MASS:
                smoothing = GUESS_SMOOTHING * (mean - linear(particles.trial[corners[a]]))
                elements.forces[first + a] = scale * gradient_of(gradients, a) + smoothing
                raise_flag(any_pushed)


@wp.kernel
def apply_pushes(launch: LaunchRange, particles: Particles, tets: Tets, elements: Elements) -> None:
    """Each particle takes the mean of those that it has from these `tets`."""
    for particle in grid_stride(launch, wp.tid()):
        total = vec3()
        count = int(0)
        for place in range(elements.corner_starts[particle], elements.corner_starts[particle + 1]):
            corner = elements.corners[place]
            index = corner // 4 - tets.first_element
            if index >= 0 and index < tets.items.shape[0] and wp.length_sq(elements.forces[corner]) > ZERO:
                total += elements.forces[corner]
                count += 1
        if count > 0:
            particles.trial[particle] = particles.trial[particle] + joined(total / f64(count), vec3())


@wp.kernel
def count_sweep(launch: LaunchRange, sweeps: wp.array[int], any_pushed: wp.array[int]) -> None:
    for _ in grid_stride(launch, wp.tid()):
        sweeps[0] = sweeps[0] + 1
        if sweeps[0] >= MOST_GUESS_SWEEPS:
            any_pushed[0] = 0
