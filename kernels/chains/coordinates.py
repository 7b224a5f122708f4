"""Joint coordinates and their Jacobians. Those of a joint that closes a loop come from its links' poses."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, TAU, TINY, ZERO, f64, joined, vec2, vec3, vec6
from mime_warp.kernels.base.rotation import nearest_vector, rotation_vector
from mime_warp.kernels.base.spatial import wrench_from
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.chains.kinematics import within
from mime_warp.kernels.chains.model import (
    ANGLE,
    HEADING,
    JOINT,
    LENGTH,
    SHIFT,
    SPIN,
    THRUST,
    TILT,
    TORQUE,
    VECTOR,
    WINDING,
    Chains,
    Coordinate,
    LoopConstraint,
    Mechanism,
    entry_of,
    row_in,
    transform,
)
from mime_warp.kernels.chains.turns import component_rate


@wp.func
def axis_of(pose: transform, axis: int) -> vec3:
    return wp.transpose(wp.quat_to_matrix(pose.q))[axis]


@wp.func(inline=False)
def vector_of(
    chains: wp.ref[Chains], loop: LoopConstraint, world: int, first: transform, second: transform
) -> vec3:
    """The rotation vector between a loop constraint's two frames, which does not wrap within a step."""
    early = within(chains.start_poses, world, loop.links[0], loop.first).q
    early = wp.quat_inverse(within(chains.start_poses, world, loop.links[1], loop.second).q) * early
    return nearest_vector(rotation_vector(wp.quat_inverse(second.q) * first.q), rotation_vector(early))


@wp.func(inline=False)
def joint_term(chains: wp.ref[Chains], loop: LoopConstraint, world: int, move: f64) -> vec2:
    """A JOINT's value and slope, once its freedom has made a `move`."""
    joint = chains.coordinates[world, loop.axis]
    position = chains.ports.positions[row_in(joint.source, world)] + move
    base = joint.multiplier * position + joint.offset - loop.reference
    lower = f64(ONE)
    for _ in range(loop.power - 1):
        lower *= base
    return vec2(lower * base, f64(loop.power) * lower * joint.multiplier)


@wp.func(inline=True)
def measure_term(
    chains: wp.ref[Chains], loop: LoopConstraint, world: int, poses: wp.array2d[transform], near: f64
) -> f64:
    first = within(poses, world, loop.links[0], loop.first)
    second = within(poses, world, loop.links[1], loop.second)
    if loop.type == LENGTH:
        return wp.length(first.p - second.p)
    if loop.type == SHIFT:
        return wp.dot(first.p - second.p, axis_of(second, loop.axis))
    if loop.type == TILT:
        return wp.dot(axis_of(first, 2), axis_of(second, loop.axis))
    if loop.type == VECTOR:
        return vector_of(chains, loop, world, first, second)[loop.axis]
    if loop.type == THRUST or loop.type == TORQUE:
        return ZERO
    turn = rotation_vector(wp.quat_inverse(second.q) * first.q)
    angle = wp.where(loop.type == ANGLE, wp.length(turn), turn[loop.axis])
    if loop.type == HEADING:
        heading = wp.quat_rotate_inv(second.q, axis_of(first, 0))
        angle = wp.atan2(heading[1], heading[0])
    winds = loop.type == WINDING or loop.type == HEADING
    return wp.where(winds, angle + TAU * wp.round((near - angle) / TAU), angle)


@wp.func(inline=True)
def measure(
    chains: wp.ref[Chains],
    each: Coordinate,
    world: int,
    poses: wp.array2d[transform],
    velocities: wp.array2d[f64],
    near: f64,
) -> f64:
    """The value C(q) of a loop constraint, at the `poses` that a substep at these `velocities` leads to.

    An angle that counts whole turns is taken nearest to `near`.
    """
    value = f64(each.offset)
    for index in range(each.loop, chains.loop_constraints[world, each.loop].end):
        loop = chains.loop_constraints[world, index]
        if loop.type == JOINT:
            move = chains.substeps[world].dt * velocities[world, chains.coordinates[world, loop.axis].freedom]
            value += loop.weight * joint_term(chains, loop, world, move)[0]
        else:
            value += loop.weight * measure_term(chains, loop, world, poses, near)
    return value


@wp.func(inline=True)
def unit_wrench(
    chains: wp.ref[Chains], loop: LoopConstraint, world: int, first: transform, second: transform
) -> vec6:
    """What a unit force of a term puts on its first link, about the first frame's origin."""
    axis = axis_of(wp.where(loop.type == THRUST or loop.type == TORQUE, first, second), loop.axis)
    if loop.type == SHIFT or loop.type == THRUST:
        return joined(axis, vec3())
    if loop.type == LENGTH:
        return joined((first.p - second.p) * (ONE / wp.max(wp.length(first.p - second.p), TINY)), vec3())
    if loop.type == TILT:
        axis = wp.cross(axis_of(first, 2), axis)
    elif loop.type == VECTOR:
        axis = wp.quat_rotate(
            second.q, component_rate(vector_of(chains, loop, world, first, second), loop.axis)
        )
    elif loop.type == ANGLE:
        turn = rotation_vector(first.q * wp.quat_inverse(second.q))
        axis = turn * (ONE / wp.max(wp.length(turn), TINY))
    return joined(vec3(), axis)


@wp.func(inline=True)
def find_loop_jacobian(
    chains: wp.ref[Chains], own: Mechanism, each: Coordinate, world: int, poses: wp.array2d[transform]
) -> None:
    """Fill in dC/dq. `chains.axes` must be those of the same `poses`."""
    offset = chains.loop_constraints[world, each.loop].jacobian_offset
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.jacobians[world, offset + k] = ZERO
    for term in range(each.loop, chains.loop_constraints[world, each.loop].end):
        loop = chains.loop_constraints[world, term]
        if loop.type == JOINT:
            entry = offset + chains.coordinates[world, loop.axis].freedom
            slope = loop.weight * joint_term(chains, loop, world, ZERO)[1]
            chains.jacobians[world, entry] = chains.jacobians[world, entry] + slope
            continue
        first = within(poses, world, loop.links[0], loop.first)
        second = within(poses, world, loop.links[1], loop.second)
        wrench = loop.weight * unit_wrench(chains, loop, world, first, second)
        wrench = wrench_from(wrench, first.p - chains.origins[world, own.index])
        for side in range(2):
            index = int(loop.links[side])
            while index >= 0:
                link = chains.links[world, index]
                for k in range(link.count):
                    entry = offset + link.freedom + k
                    rate = wp.dot(chains.axes[world, link.column + k], wrench)
                    chains.jacobians[world, entry] = chains.jacobians[world, entry] + rate
                index = link.parent
            wrench = -wrench


@wp.func(inline=True)
def linearise_loop(chains: wp.ref[Chains], own: Mechanism, each: Coordinate, world: int) -> f64:
    """Find a loop constraint's Jacobian at the start of the step, and return its value there."""
    find_loop_jacobian(chains, own, each, world, chains.start_poses)
    near = f64(ZERO)
    if each.position.first >= 0:
        near = chains.ports.positions[row_in(each.position, world)]
    return measure(chains, each, world, chains.start_poses, chains.zeros, near)


@wp.func(inline=True)
def rate_of(
    chains: wp.ref[Chains], own: Mechanism, each: Coordinate, world: int, velocities: wp.array2d[f64]
) -> f64:
    if each.loop < 0:
        return each.multiplier * velocities[world, each.freedom]
    jacobian_offset = chains.loop_constraints[world, each.loop].jacobian_offset
    rate = f64(ZERO)
    for k in range(own.freedoms.first, own.freedoms.end):
        rate += chains.jacobians[world, jacobian_offset + k] * velocities[world, k]
    return rate


@wp.func
def has_armature(each: Coordinate) -> bool:
    return each.armature > ZERO or (is_traced() and each.loop < 0)


@wp.func(inline=True)
def applied_correction(chains: wp.ref[Chains], each: Coordinate, world: int) -> f64:
    if chains.ports.effort_corrections.shape[0] > 0 and each.applied.first >= 0:
        return chains.ports.effort_corrections[row_in(each.applied, world)]
    return ZERO


@wp.func(inline=True)
def applied_effort(chains: wp.ref[Chains], each: Coordinate, world: int) -> f64:
    """What other nodes deliver to a coordinate that accepts it, over `inertia_dt`."""
    return chains.ports.applied_efforts[row_in(each.applied, world)] + applied_correction(chains, each, world)


@wp.func(inline=True)
def add_effort(
    chains: wp.ref[Chains], own: Mechanism, each: Coordinate, world: int, effort: f64, forces: wp.array2d[f64]
) -> None:
    if each.loop < 0:
        forces[world, each.freedom] = forces[world, each.freedom] + each.multiplier * effort
        return
    jacobian_offset = chains.loop_constraints[world, each.loop].jacobian_offset
    for k in range(own.freedoms.first, own.freedoms.end):
        forces[world, k] = forces[world, k] + chains.jacobians[world, jacobian_offset + k] * effort


@wp.func(inline=True)
def add_stiffness(
    chains: wp.ref[Chains],
    own: Mechanism,
    each: Coordinate,
    world: int,
    stiffness: f64,
    matrix: wp.array2d[f64],
) -> None:
    if each.loop < 0:
        entry = entry_of(own, each.freedom, each.freedom)
        matrix[world, entry] = matrix[world, entry] + each.multiplier * each.multiplier * stiffness
        return
    jacobian_offset = chains.loop_constraints[world, each.loop].jacobian_offset
    for row in range(own.freedoms.first, own.freedoms.end):
        scaled = stiffness * chains.jacobians[world, jacobian_offset + row]
        if scaled != ZERO or is_traced():
            for column in range(own.freedoms.first, own.freedoms.end):
                entry = entry_of(own, row, column)
                matrix[world, entry] = (
                    matrix[world, entry] + scaled * chains.jacobians[world, jacobian_offset + column]
                )


@wp.func(inline=True)
def find_rate_corrections(
    chains: wp.ref[Chains], own: Mechanism, world: int, velocities: wp.array2d[f64]
) -> None:
    """Find what the linearised loop constraints miss, so that loops are closed at the end of the step.

    `chains.end_poses` must be those that the `velocities` lead to.
    """
    dt = chains.substeps[world].dt
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        if each.loop < 0:
            continue
        type = chains.loop_constraints[world, each.loop].type
        if type != SPIN and type != THRUST and type != TORQUE:
            straight = chains.values[world, index] + dt * rate_of(chains, own, each, world, velocities)
            correction = measure(chains, each, world, chains.end_poses, velocities, straight) - straight
            chains.rate_corrections[world, index] = correction / dt
