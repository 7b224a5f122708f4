"""Moments that a field induces in soft magnetic bodies, which may also magnetise one another."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    ONE,
    TINY,
    TWO,
    f64,
    mat33,
    orientation_of,
    pose7,
    position_of,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fields.dipoles import MU0, Dipole
from mime_warp.kernels.fields.loads import FLUX, GRADIENT, load8, point_load, wrench_of
from mime_warp.kernels.fields.values import FieldValue
from mime_warp.kernels.types.clock import Clock, is_cold, limit_substep, may_commit, phase_excess

wp.set_module_options(OPTIONS)

MOST_ITERATIONS = wp.constant(100)


@wp.struct
class Induced:
    world: wp.array[int]
    pose: wp.array[pose7]
    volume: wp.array[f64]  # m^3
    axes: wp.array[mat33]  # in columns: the shape's principal axes, in the body's
    factors: wp.array[vec3]  # of demagnetisation along those
    susceptibility: wp.array[f64]
    saturation: wp.array[f64]  # A/m
    carrier: wp.array[vec3]  # a mass, an inertia and a rotational drag
    relaxation: wp.array[f64]
    tolerance: wp.array[f64]
    # The field from outside, and that of the other copies, now and in the last substep:
    flux: wp.array[vec3]
    gradient: wp.array[mat33]
    mutual_flux: wp.array[vec3]
    mutual_gradient: wp.array[mat33]
    last_flux: wp.array[vec3]
    # The results:
    position: wp.array[vec3]
    dipole: wp.array[Dipole]
    moment: wp.array[vec3]  # A m^2
    mutual_load: wp.array[load8]


@wp.func
def moment_in(bodies: wp.ref[Induced], row: int, flux: vec3) -> vec3:
    """M = chi (H - N M), with chi lowered as far as keeps M from passing saturation (Abbott et al. 2007)."""
    axes = wp.quat_to_matrix(orientation_of(bodies.pose[row])) * bodies.axes[row]
    field = flux * axes / MU0
    susceptibility = bodies.susceptibility[row]
    stiffness = vec3(ONE) + susceptibility * bodies.factors[row]
    magnetization = susceptibility * wp.cw_div(field, stiffness)
    for _ in range(int(30)):
        excess = wp.length(magnetization) / bodies.saturation[row] - ONE
        if not excess > f64(1e-12):
            break
        # Newton's method on 1 / |M|, which is concave, and so is approached from one side.
        slope = wp.dot(magnetization, wp.cw_div(magnetization, stiffness)) / wp.length_sq(magnetization)
        stiffness += vec3(excess / slope)
        magnetization = susceptibility * wp.cw_div(field, stiffness)
    return bodies.volume[row] * (axes * magnetization)


@wp.kernel
def begin(launch: LaunchRange, clock: Clock, bodies: Induced) -> None:
    for row in grid_stride(launch, wp.tid()):
        flux = bodies.flux[row]
        if not is_cold(clock.substeps[bodies.world[row]]):
            flux += bodies.last_flux[row]
        bodies.position[row] = position_of(bodies.pose[row])
        bodies.dipole[row] = Dipole(bodies.position[row], moment_in(bodies, row, flux))


@wp.kernel
def judge(launch: LaunchRange, bodies: Induced, unsettled: wp.array[int]) -> None:
    """Flag the worlds in which a moment is not that of the field that it lies in."""
    for row in grid_stride(launch, wp.tid()):
        flux = bodies.flux[row] + bodies.mutual_flux[row]
        moment = moment_in(bodies, row, flux)
        bodies.moment[row] = moment
        # Where the two fields nearly cancel, the moment need not be found any closer than elsewhere.
        ratio = (wp.length(bodies.flux[row]) + wp.length(bodies.mutual_flux[row])) / (wp.length(flux) + TINY)
        if wp.length(moment - bodies.dipole[row].moment) > bodies.tolerance[row] * ratio * wp.length(moment):
            unsettled[bodies.world[row]] = 1


@wp.kernel
def relax(
    launch: LaunchRange, bodies: Induced, unsettled: wp.array[int], count: wp.array[int], going: wp.array[int]
) -> None:
    """A step of Jacobi's method. A world that has settled stays as it is."""
    for row in grid_stride(launch, wp.tid()):
        if unsettled[bodies.world[row]] == 1 and count[0] < MOST_ITERATIONS:
            moment = wp.lerp(bodies.dipole[row].moment, bodies.moment[row], bodies.relaxation[row])
            bodies.dipole[row] = Dipole(bodies.position[row], moment)
            raise_flag(going)


@wp.kernel
def count_iteration(launch: LaunchRange, is_first: int, count: wp.array[int], going: wp.array[int]) -> None:
    for _ in grid_stride(launch, wp.tid()):
        count[0] = wp.where(is_first == 1, 0, count[0] + 1)
        going[0] = is_first


@wp.kernel
def take_moments(launch: LaunchRange, bodies: Induced) -> None:
    """Those that made the mutual field, so that the forces are equal and opposite."""
    for row in grid_stride(launch, wp.tid()):
        moment = bodies.dipole[row].moment
        bodies.moment[row] = moment
        bodies.mutual_load[row] = point_load(
            moment, FieldValue(bodies.mutual_flux[row], bodies.mutual_gradient[row])
        )


@wp.kernel
def load_bodies(
    launch: LaunchRange,
    clock: Clock,
    bodies: Induced,
    reactions: wp.array[vec6],
    wrenches: wp.array[vec6],
) -> None:
    """`reactions` are from the magnets that feel these, and may be empty."""
    for row in grid_stride(launch, wp.tid()):
        moment = bodies.moment[row]
        load = bodies.mutual_load[row] + point_load(
            moment, FieldValue(bodies.flux[row], bodies.gradient[row])
        )
        wrench = wrench_of(load)
        if reactions.shape[0] > 0:
            wrench += reactions[row]
        wrenches[row] = wrench
        # A round body has no stiffness in rotation. That of the force is taken at the radius of gyration.
        carrier = bodies.carrier[row]
        susceptibility = bodies.susceptibility[row]
        least = ONE + susceptibility * wp.min(bodies.factors[row])
        most = ONE + susceptibility * wp.max(bodies.factors[row])
        turning = wp.abs(ONE - least / most) * load[FLUX]
        pulling = TWO * wp.sqrt(carrier[1] / carrier[0]) * load[GRADIENT]
        stiffness = wp.length(moment) * wp.max(turning, pulling)
        world = bodies.world[row]
        limit_substep(clock, world, phase_excess(stiffness, carrier[1], carrier[2], clock.substeps[world].dt))


@wp.kernel
def commit(launch: LaunchRange, clock: Clock, bodies: Induced, published: wp.array[vec3]) -> None:
    for row in grid_stride(launch, wp.tid()):
        if may_commit(clock, bodies.world[row]):
            bodies.last_flux[row] = bodies.mutual_flux[row]
            published[row] = bodies.moment[row]
