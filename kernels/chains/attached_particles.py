"""The particles that links carry in the coupled solve: rigid surfaces, and pinned vertices."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, TWO, ZERO, f64, joined, linear, mat33, vec3, vec6
from mime_warp.kernels.base.rotation import rotation_vector
from mime_warp.kernels.base.spatial import twist_at, wrench_from
from mime_warp.kernels.chains.kinematics import (
    collect_wrenches,
    place_links,
    spread_twists,
    three_from,
)
from mime_warp.kernels.chains.model import BALL, FREE, SLIDER, Chains, Mechanism, Row, row_in
from mime_warp.kernels.types.particles import ARTICULATED, Body, Particles


@wp.struct
class LinkMove:
    """Bounds on a link's motion over a move, which runs from time 0 to 1."""

    rotation: f64  # rad: the sum of those of the joints above it
    acceleration: f64  # m: bounds the second derivative of its origin's path


@wp.struct
class Pull:
    """Of the contacts on a link and on all below it."""

    force: vec3  # N
    moment: mat33  # N m: the sum of each force's outer product with its arm


@wp.func
def add_pulls(a: Pull, b: Pull) -> Pull:
    return Pull(a.force + b.force, a.moment + b.moment)


@wp.struct
class JointUnknowns:
    """The mechanisms' part of the coupled solve, by world and freedom. Names are as for particles."""

    trial: wp.array2d[f64]
    safe: wp.array2d[f64]
    proximal_center: wp.array2d[f64]
    solution: wp.array2d[f64]
    residual: wp.array2d[f64]
    preconditioned: wp.array2d[f64]
    direction: wp.array2d[f64]
    product: wp.array2d[f64]
    local: wp.array2d[f64]  # the Hessian of all terms but those that act on its attached particles
    link_moves: wp.array2d[LinkMove]  # by link
    pulls: wp.array2d[Pull]  # likewise
    committed: wp.array2d[Row]  # the rows of the last whole step


@wp.func(inline=True)
def step_of(chains: wp.ref[Chains], index: int, world: int, particles: Particles) -> vec6:
    """The velocity that takes an attached particle to its link's end pose."""
    link = chains.attached[world, index].link
    start = chains.start_poses[world, link]
    end = chains.end_poses[world, link]
    turn = end.q * wp.quat_inverse(start.q)
    arm = particles.position[row_in(chains.attached[world, index].particle, world)] - start.p
    shift = end.p - start.p + wp.quat_rotate(turn, arm) - arm
    return joined(shift, rotation_vector(turn)) / chains.substeps[world].dt


@wp.func(inline=False)
def move_attached(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    velocities: wp.array2d[f64],
    particles: wp.ref[Particles],
) -> None:
    """Set the attached particles' trial velocities, with no linearisation, so CCD checks the true poses."""
    place_links(chains, own, world, velocities, chains.end_poses)
    for index in range(own.attached.first, own.attached.end):
        particle = row_in(chains.attached[world, index].particle, world)
        step = step_of(chains, index, world, particles)
        particles.trial[particle] = wp.where(
            particles.role[particle] == ARTICULATED, step, joined(linear(step), vec3())
        )


@wp.func(inline=True)
def arm_of(chains: wp.ref[Chains], own: Mechanism, world: int, particle: int, particles: Particles) -> vec3:
    """From the mechanism's origin to an attached particle, at the trial velocities."""
    return (
        particles.position[particle]
        - chains.origins[world, own.index]
        + chains.substeps[world].dt * linear(particles.trial[particle])
    )


@wp.func(inline=True)
def spread_to_particles(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    change: wp.array2d[f64],
    particles: Particles,
    twists: wp.array[vec6],
) -> None:
    """Set the attached particles' `twists` to J times a `change` of the joint velocities."""
    spread_twists(chains, own, world, change)
    for index in range(own.attached.first, own.attached.end):
        particle = row_in(chains.attached[world, index].particle, world)
        twist = twist_at(
            chains.twists[world, chains.attached[world, index].link],
            arm_of(chains, own, world, particle, particles),
        )
        twists[particle] = wp.where(
            particles.role[particle] == ARTICULATED, twist, joined(linear(twist), vec3())
        )


@wp.func(inline=True)
def collect_from_particles(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    wrenches: wp.array[vec6],
    particles: Particles,
    forces: wp.array2d[f64],
) -> None:
    """Add J^T times the attached particles' `wrenches` to the joint `forces`."""
    for link in range(own.links.first, own.links.end):
        chains.wrenches[world, link] = vec6()
    for index in range(own.attached.first, own.attached.end):
        link = chains.attached[world, index].link
        particle = row_in(chains.attached[world, index].particle, world)
        wrench = wrench_from(wrenches[particle], arm_of(chains, own, world, particle, particles))
        chains.wrenches[world, link] = chains.wrenches[world, link] + wrench
    collect_wrenches(chains, own, world, forces)


@wp.func(inline=True)
def find_link_moves(
    chains: wp.ref[Chains], own: Mechanism, world: int, change: wp.array2d[f64], unknowns: JointUnknowns
) -> None:
    """For a `change` of the velocities that takes the links to their end poses.

    An arm's second derivative is at most its length times the squared sum of the rotations above it.
    """
    dt = chains.substeps[world].dt
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        moved = wp.abs(link.multiplier * change[world, link.freedom])
        if link.joint == BALL or link.joint == FREE:
            moved = wp.length(three_from(change, world, link.freedom + link.count - 3))
        slide = wp.where(link.joint == SLIDER, dt * moved, ZERO)
        rotation = dt * moved - slide
        acceleration = f64(ZERO)
        if link.parent >= 0:
            above = unknowns.link_moves[world, link.parent]
            arm = wp.length(chains.end_poses[world, index].p - chains.end_poses[world, link.parent].p) + slide
            rotation += above.rotation
            acceleration = above.acceleration + above.rotation * (above.rotation * arm + TWO * slide)
        unknowns.link_moves[world, index] = LinkMove(rotation, acceleration)


@wp.func(inline=True)
def deviation_of(chains: wp.ref[Chains], world: int, index: int, body: Body, link_move: LinkMove) -> f64:
    """In m: bounds how far the body's surface strays from a straight path, in any first part of a move."""
    return HALF * (
        link_move.acceleration
        + link_move.rotation
        * link_move.rotation
        * (wp.length(chains.attached[world, index].pose.p) + body.bounding_radius)
    )
