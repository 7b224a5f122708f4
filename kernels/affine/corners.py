"""The four equal masses of a cage, and their rigid rotation."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, f64, identity, vec3, vec4
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.base.thresholds import AFFINE_ROTATION_ITERATIONS
from mime_warp.kernels.base.warp_internals import OPTIONS

wp.set_module_options(OPTIONS)

corners3 = wp.types.matrix((4, 3), f64)  # a row for each corner
QUARTERS = vec4(f64(0.25))


@wp.func
def arms_of(places: corners3) -> corners3:
    """Each corner's position relative to the centre of mass."""
    return places - wp.outer(vec4(ONE), QUARTERS * places)


@wp.func
def spin_for(arms: corners3, moment: vec3) -> vec3:
    """The angular velocity with which unit masses at `arms` would have that angular momentum."""
    spread = wp.transpose(arms) * arms
    size = wp.trace(spread)
    return wp.inverse(identity() - spread / size) * moment / size


@wp.func
def moment_of(arms: corners3, velocities: corners3) -> vec3:
    """The angular momentum of unit masses at `arms`."""
    total = vec3()
    for k in range(4):
        total += wp.cross(arms[k], velocities[k])
    return total


@wp.func
def spun(arms: corners3, spin: vec3) -> corners3:
    """`spin` crossed with each arm."""
    return arms * wp.transpose(wp.skew(spin))


@wp.func
def rotated(arms: corners3, rotation: vec3) -> corners3:
    return arms * wp.transpose(wp.quat_to_matrix(turn_by(rotation)))


@wp.func
def rotation_correction(arms: corners3, moves: corners3) -> corners3:
    """What to add to straight `moves`, so that they rotate the cage without stretching it.

    The rotation is the one that keeps the angular momentum, as in Moser and Veselov (1991).
    """
    wanted = spin_for(arms, moment_of(arms, moves))
    rotation = vec3(wanted)
    for _ in range(AFFINE_ROTATION_ITERATIONS):
        rotation += wanted - spin_for(arms, moment_of(arms, rotated(arms, rotation)))
    return rotated(arms, rotation) - arms - spun(arms, wanted)
