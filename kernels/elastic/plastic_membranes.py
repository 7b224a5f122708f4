"""The plastic history of the triangles of shells, in their plane. It enters as in `plastic_solids.py`."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, ZERO, f64, vec2, vec4
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.thresholds import LEAST_STRETCH
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.edges import edge_of
from mime_warp.kernels.elastic.isotropic import Moduli
from mime_warp.kernels.elastic.membrane import Stretch, plane_flow, strains_of
from mime_warp.kernels.elastic.plasticity import Flow
from mime_warp.kernels.elastic.triangles import Triangle, gradient_of, stretch_at
from mime_warp.kernels.elastic.yielding import Commit, hardened, has_moved, with_slope
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.struct
class MembraneSet:
    """Checkpoints hold this, so its layout must stay."""

    undoing: wp.mat22d  # the inverse of the plastic F, less the identity, in the axes of `plane_gradients`
    strain: f64  # the equivalent plastic strain


@wp.func
def stretch_after(particles: Particles, triangle: Triangle, time: f64) -> Stretch:
    """That `time` [s] into the substep, at the safe velocities."""
    corners = triangle.particles
    second = edge_of(particles, corners[0], corners[1], particles.safe, time)
    return stretch_at(triangle, second, edge_of(particles, corners[0], corners[2], particles.safe, time))


@wp.func
def plane_shed(stretches: vec2, flow: Flow, moduli: Moduli) -> vec2:
    """The principal stretches that are left after a `flow`, over the trial ones."""
    elastic = vec2(ONE) + strains_of(flow.elastic, moduli)
    return wp.cw_div(wp.max(elastic, vec2(LEAST_STRETCH)), wp.max(stretches, vec2(LEAST_STRETCH)))


@wp.kernel
def set_triangles(
    launch: LaunchRange,
    particles: Particles,
    rest: wp.array[Triangle],
    sets: wp.array[MembraneSet],
    triangles: wp.array[Triangle],
) -> None:
    for index in grid_stride(launch, wp.tid()):
        triangle = rest[index]
        undoing = wp.identity(2, dtype=f64) + sets[index].undoing
        second = gradient_of(triangle, 1) * undoing
        third = gradient_of(triangle, 2) * undoing
        triangle.gradients = vec4(second[0], second[1], third[0], third[1])
        moduli = hardened(triangle.material.moduli, sets[index].strain)
        start = stretch_after(particles, triangle, ZERO)
        triangle.material.moduli = with_slope(moduli, plane_flow(start.values, moduli).stress)
        triangles[index] = triangle


@wp.kernel
def commit_triangles(
    launch: LaunchRange,
    commit: Commit,
    particles: Particles,
    triangles: wp.array[Triangle],
    sets: wp.array[MembraneSet],
) -> None:
    for index in grid_stride(launch, wp.tid()):
        triangle = triangles[index]
        body = particles.body[triangle.particles[0]]
        if not has_moved(commit, body):
            continue
        stretch = stretch_after(particles, triangle, particles.substeps[body].dt)
        flow = plane_flow(stretch.values, triangle.material.moduli)
        if flow.plastic > ZERO:
            shed = plane_shed(stretch.values, flow, triangle.material.moduli)
            along = stretch.axis
            across = vec2(-along[1], along[0])
            change = shed[0] * wp.outer(along, along) + shed[1] * wp.outer(across, across)
            unit = wp.identity(2, dtype=f64)
            undoing = (unit + sets[index].undoing) * change - unit
            sets[index] = MembraneSet(undoing, sets[index].strain + flow.plastic)
