"""Point dipoles, summed pair by pair."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    ONE,
    THREE,
    f64,
    identity,
    joined,
    mat33,
    orientation_of,
    pose7,
    position_of,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import Span, span_of
from mime_warp.kernels.base.thresholds import LARGEST_FIELD_ROTATION
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, limit_substep

wp.set_module_options(OPTIONS)

MU0_OVER_4PI = f64(0.99999999986797e-7)  # T m/A, by CODATA 2022
FIVE = f64(5.0)


@wp.struct
class Dipole:
    position: vec3  # m, in the world frame
    moment: vec3  # A m^2


@wp.struct
class Magnets:
    """The moments that feel the dipoles, and push back."""

    spans: wp.array[wp.vec2i]  # for each dipole, of the magnets
    positions: wp.array[vec3]
    moments: wp.array[vec3]
    rows: wp.array[wp.vec2i]  # the dipoles that each feels
    own: wp.array[int]
    # Where two bodies each feel the other, each has its force already. For each magnet, a span of `exempt`:
    exemptions: wp.array[Span]
    exempt: wp.array[Span]  # spans of copies of the dipole's body
    copies: wp.array[int]  # for each dipole, its body's


@wp.func
def flux_density(moment: vec3, offset: vec3) -> vec3:
    """B in T at `offset` in m from a dipole of `moment` in A m^2, all in one frame."""
    inverse = ONE / wp.length(offset)
    direction = inverse * offset
    return (
        MU0_OVER_4PI * inverse * inverse * inverse * (THREE * wp.dot(moment, direction) * direction - moment)
    )


@wp.func
def flux_density_gradient(moment: vec3, offset: vec3) -> mat33:
    """dB_i/dx_j in T/m."""
    inverse = ONE / wp.length(offset)
    direction = inverse * offset
    along = wp.dot(moment, direction)
    shape = (
        wp.outer(moment - FIVE * along * direction, direction)
        + wp.outer(direction, moment)
        + along * identity()
    )
    return THREE * MU0_OVER_4PI * inverse * inverse * inverse * inverse * shape


@wp.kernel
def place(
    launch: LaunchRange,
    mounted: wp.array[f64],
    poses: wp.array[pose7],
    offsets: wp.array[vec3],
    moments: wp.array[vec3],
    dipoles: wp.array[Dipole],
) -> None:
    """`offsets` are from a mount's centre of mass, and like `moments` in its axes."""
    for row in grid_stride(launch, wp.tid()):
        dipole = Dipole()
        dipole.position = offsets[row]
        dipole.moment = moments[row]
        if mounted[row] == ONE:
            turn = orientation_of(poses[row])
            dipole.position = position_of(poses[row]) + wp.quat_rotate(turn, dipole.position)
            dipole.moment = wp.quat_rotate(turn, dipole.moment)
        dipoles[row] = dipole


@wp.kernel
def limit_rotation(
    launch: LaunchRange,
    clock: Clock,
    worlds: wp.array[int],
    mounts: wp.array[int],
    velocities: wp.array2d[f64],
    dipoles: wp.array[Dipole],
) -> None:
    """`mounts` gives each dipole's row of `velocities`, which ends with an angular velocity, or -1."""
    for row in grid_stride(launch, wp.tid()):
        if mounts[row] >= 0:
            spin = vec3()
            for k in range(3):
                spin[k] = velocities[mounts[row], velocities.shape[1] - 3 + k]
            rate = wp.length(wp.cross(spin, wp.normalize(dipoles[row].moment)))
            limit_substep(clock, worlds[row], rate * clock.substeps[worlds[row]].dt / LARGEST_FIELD_ROTATION)


@wp.kernel
def evaluate(
    launch: LaunchRange,
    dipoles: wp.array[Dipole],
    positions: wp.array[vec3],
    rows: wp.array[wp.vec2i],
    own: wp.array[int],
    fluxes: wp.array[vec3],
    gradients: wp.array[mat33],
) -> None:
    for point in grid_stride(launch, wp.tid()):
        flux = vec3()
        gradient = mat33()
        position = positions[point]
        skipped = own[point]
        sources = span_of(rows[point])
        for row in range(sources.first, sources.end):
            if row != skipped:
                dipole = dipoles[row]
                flux += flux_density(dipole.moment, position - dipole.position)
                gradient += flux_density_gradient(dipole.moment, position - dipole.position)
        fluxes[point] = flux
        gradients[point] = gradient


@wp.func
def pushes_back(magnets: Magnets, magnet: int, row: int) -> bool:
    for place in range(magnets.exemptions[magnet].first, magnets.exemptions[magnet].end):
        if (
            magnets.exempt[place].first <= magnets.copies[row]
            and magnets.copies[row] < magnets.exempt[place].end
        ):
            return False
    sources = span_of(magnets.rows[magnet])
    return sources.first <= row and row < sources.end and row != magnets.own[magnet]


@wp.kernel
def react(
    launch: LaunchRange,
    dipoles: wp.array[Dipole],
    poses: wp.array[pose7],
    magnets: Magnets,
    wrenches: wp.array[vec6],
) -> None:
    """The wrench on each dipole's mount, about its centre of mass."""
    for row in grid_stride(launch, wp.tid()):
        dipole = dipoles[row]
        force = vec3()
        flux = vec3()
        members = span_of(magnets.spans[row])
        for magnet in range(members.first, members.end):
            if pushes_back(magnets, magnet, row):
                offset = dipole.position - magnets.positions[magnet]
                flux += flux_density(magnets.moments[magnet], offset)
                force += dipole.moment * flux_density_gradient(magnets.moments[magnet], offset)
        arm = dipole.position - position_of(poses[row])
        wrenches[row] = joined(force, wp.cross(dipole.moment, flux) + wp.cross(arm, force))
