"""The derivative of moments that induce one another: Jacobi's method, transposed."""

import warp as wp

from mime_warp.kernels.base.algebra import position_of, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fields.dipoles import Dipole
from mime_warp.kernels.fields.induced import MOST_ITERATIONS, Induced, moment_in

wp.set_module_options(OPTIONS)


@wp.kernel
def place(launch: LaunchRange, bodies: Induced) -> None:
    for row in grid_stride(launch, wp.tid()):
        bodies.position[row] = position_of(bodies.pose[row])
        bodies.dipole[row] = Dipole(bodies.position[row], bodies.moment[row])


@wp.kernel
def relax(launch: LaunchRange, bodies: Induced) -> None:
    for row in grid_stride(launch, wp.tid()):
        moment = moment_in(bodies, row, bodies.flux[row] + bodies.mutual_flux[row])
        bodies.moment[row] = wp.lerp(bodies.moment[row], moment, bodies.relaxation[row])


@wp.kernel
def judge(
    launch: LaunchRange,
    bodies: Induced,
    terms: wp.array[vec3],
    sizes: wp.array[wp.float64],
    count: wp.array[int],
    going: wp.array[int],
) -> None:
    """The adjoint is a series of `terms`. It goes on while any is large beside its row's `sizes` so far."""
    for row in grid_stride(launch, wp.tid()):
        sizes[row] = sizes[row] + wp.length(terms[row])
        if wp.length(terms[row]) > bodies.tolerance[row] * sizes[row] and count[0] < MOST_ITERATIONS:
            raise_flag(going)
