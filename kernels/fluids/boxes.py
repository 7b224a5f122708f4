"""The drag on a box that stands for a link: MuJoCo's inertia model of a fluid."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    TAU,
    THREE,
    TINY,
    TWO,
    ZERO,
    f64,
    joined,
    orientation_of,
    pose7,
    position_of,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, limit_substep

wp.set_module_options(OPTIONS)


@wp.struct
class Boxes:
    worlds: wp.array[int]
    placements: wp.array[pose7]  # in their frames
    sizes: wp.array[vec3]  # m
    masses: wp.array[f64]  # kg
    densities: wp.array[f64]  # kg/m^3, of the fluid
    viscosities: wp.array[f64]  # Pa s
    winds: wp.array[vec3]  # m/s
    lifts: wp.array[vec3]  # N


@wp.kernel
def drag_boxes(
    launch: LaunchRange,
    clock: Clock,
    boxes: Boxes,
    poses: wp.array[pose7],
    velocities: wp.array[vec3],
    spins: wp.array[vec3],
    wrenches: wp.array[vec6],
) -> None:
    """The drag is explicit, so a substep may be no longer than the time in which it would stop the box."""
    for row in grid_stride(launch, wp.tid()):
        size = boxes.sizes[row]
        arm = wp.quat_rotate(orientation_of(poses[row]), position_of(boxes.placements[row]))
        turn = orientation_of(poses[row]) * orientation_of(boxes.placements[row])
        velocity = wp.quat_rotate_inv(turn, velocities[row] + wp.cross(spins[row], arm) - boxes.winds[row])
        spin = wp.quat_rotate_inv(turn, spins[row])
        diameter = (size[0] + size[1] + size[2]) / THREE
        viscous = HALF * TAU * diameter * boxes.viscosities[row]
        force = vec3()
        torque = vec3()
        rate = f64(ZERO)
        for k in range(3):
            a = size[(k + 1) % 3]
            b = size[(k + 2) % 3]
            sliding = HALF * boxes.densities[row] * a * b * wp.abs(velocity[k])
            turning = (
                boxes.densities[row] * size[k] * (a * a * a * a + b * b * b * b) * wp.abs(spin[k]) / f64(64.0)
            )
            force[k] = -(sliding + THREE * viscous) * velocity[k]
            torque[k] = -(turning + diameter * diameter * viscous) * spin[k]
            gyration = (a * a + b * b) / f64(12.0) + TINY
            rate = wp.max(rate, TWO * sliding + THREE * viscous)
            rate = wp.max(rate, (TWO * turning + diameter * diameter * viscous) / gyration)
        world = boxes.worlds[row]
        limit_substep(clock, world, clock.substeps[world].dt * rate / boxes.masses[row])
        force = wp.quat_rotate(turn, force) + boxes.lifts[row]
        wrenches[row] = joined(force, wp.quat_rotate(turn, torque) + wp.cross(arm, force))
