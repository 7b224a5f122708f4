"""Finds each surface's path over a move, and refits the BVHs around those paths."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, HUGE, ONE, TWO, ZERO, angular, f64, linear, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.rotation import rotation_vector, turn_by
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.collision.shapes.round import hidden_motion, hull_orientation
from mime_warp.kernels.collision.shapes.table import is_round, swept_bounds
from mime_warp.kernels.types.clock import Clock, may_commit
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.particles import ARTICULATED, DEFORMABLE, RIGID, Particles
from mime_warp.kernels.types.surfaces import BvhNode, Chord, FrameMotion, Move, Path, Surfaces, carried_path

wp.set_module_options(OPTIONS)


@wp.struct
class DeformableLeaf:
    """A leaf in the BVH of a deformable body."""

    bvh_node: int
    body: int


@wp.func
def partway(safe: vec6, trial: vec6, fraction: f64) -> vec6:
    """Exactly `trial` at 1, so that what is committed is what was verified."""
    return wp.where(fraction >= f64(1.0), trial, safe + fraction * (trial - safe))


@wp.func
def end_of_move(particles: Particles, particle: int, fraction: f64) -> vec6:
    """The velocity after a `fraction` of the move. A link's is found in joint coordinates beforehand."""
    if particles.role[particle] == ARTICULATED:
        return particles.arcs[particle].end
    return partway(particles.safe[particle], particles.trial[particle], fraction)


@wp.kernel
def sweep_bodies(
    launch: LaunchRange, particles: Particles, moves: wp.array[Move], surfaces: Surfaces
) -> None:
    for index in grid_stride(launch, wp.tid()):
        particle = surfaces.bodies[index].first_particle
        first = particles.safe[particle]
        last = end_of_move(particles, particle, moves[index].move_fraction)
        dt = particles.substeps[index].dt
        early = dt * angular(first)
        late = dt * angular(last)
        orientation = particles.orientation[particle]
        frame_motion = FrameMotion()
        if particles.role[particle] == ARTICULATED:
            # Its rotation vectors wrap round, so it turns from its safe pose.
            orientation = turn_by(early) * orientation
            late = rotation_vector(turn_by(late) * turn_by(-early))
            early = vec3()
            frame_motion.bulge = wp.where(moves[index].curved == 1, particles.arcs[particle].bulge, vec3())
            frame_motion.deviation = particles.arcs[particle].deviation
        frame_motion.first_origin = particles.position[particle] + dt * linear(first)
        frame_motion.last_origin = particles.position[particle] + dt * linear(last)
        least_rotation = f64(ZERO)
        if is_round(surfaces.bodies[index].shape):
            shape = surfaces.rounds[index]
            first_turn = turn_by(early) * orientation
            last_turn = turn_by(late) * orientation
            first_arm = wp.quat_rotate(first_turn, shape.centre)
            last_arm = wp.quat_rotate(last_turn, shape.centre)
            frame_motion.first_origin = frame_motion.first_origin + first_arm
            frame_motion.last_origin = frame_motion.last_origin + last_arm
            if moves[index].curved == 1:
                middle_arm = wp.quat_rotate(turn_by(HALF * (early + late)) * orientation, shape.centre)
                frame_motion.bulge = frame_motion.bulge + middle_arm - HALF * (first_arm + last_arm)
            if surfaces.bodies[index].motion == RIGID:
                radius = surfaces.bodies[index].bounding_radius
                least_rotation, straying = hidden_motion(shape, radius, orientation, early, late)
                frame_motion.deviation = frame_motion.deviation + straying
            spoke = surfaces.spokes[index]
            orientation = hull_orientation(shape, spoke, particles.orientation[particle], first_turn)
            last_hull = hull_orientation(shape, spoke, particles.orientation[particle], last_turn)
            late = rotation_vector(last_hull * wp.quat_inverse(orientation))
            early = vec3()
        frame_motion.first_axes = wp.quat_to_matrix(turn_by(early) * orientation)
        frame_motion.last_axes = wp.quat_to_matrix(turn_by(late) * orientation)
        # The kth derivative of a turning arm is at most turn^k times its length, and a parabola
        # through three evenly spaced points errs by at most t (1 - t) / 12 times the third.
        frame_motion.rotation = wp.max(wp.length(late - early), least_rotation)
        frame_motion.acceleration = (
            frame_motion.rotation * frame_motion.rotation * surfaces.bodies[index].bounding_radius
        )
        frame_motion.path_error = wp.min(
            frame_motion.acceleration / f64(8.0), TWO * surfaces.bodies[index].bounding_radius
        )
        if moves[index].curved == 1:
            frame_motion.path_error = frame_motion.rotation * frame_motion.acceleration / f64(48.0)
            bulge = wp.quat_to_matrix(turn_by(HALF * (early + late)) * orientation)
            frame_motion.bulge_axes = bulge - HALF * (frame_motion.first_axes + frame_motion.last_axes)
        if surfaces.bodies[index].motion == RIGID:
            turn = frame_motion.last_axes - surfaces.frame_motions[index].last_axes
            drift = wp.length(frame_motion.last_origin - surfaces.frame_motions[index].last_origin)
            drift += wp.sqrt(HALF * wp.ddot(turn, turn)) * surfaces.bodies[index].bounding_radius
            surfaces.drifts[particle] = surfaces.drifts[particle] + drift
        surfaces.frame_motions[index] = frame_motion


@wp.kernel
def keep_spokes(launch: LaunchRange, clock: Clock, particles: Particles, surfaces: Surfaces) -> None:
    """Once a step is solved, so that each hull begins the next one as it was verified."""
    for index in grid_stride(launch, wp.tid()):
        body = surfaces.bodies[index]
        if is_round(body.shape) and body.motion == RIGID and may_commit(clock, body.world):
            start = particles.orientation[body.first_particle]
            end = turn_by(particles.substeps[index].dt * angular(particles.safe[body.first_particle])) * start
            hull = hull_orientation(surfaces.rounds[index], surfaces.spokes[index], start, end)
            surfaces.spokes[index] = wp.quat_rotate(hull, vec3(ONE, ZERO, ZERO))


@wp.kernel
def forget_spokes(launch: LaunchRange, worlds: wp.array[int], surfaces: Surfaces) -> None:
    """In the worlds that are marked."""
    for index in grid_stride(launch, wp.tid()):
        if worlds[surfaces.bodies[index].world] == 1:
            surfaces.spokes[index] = vec3()


@wp.kernel
def place_vertices(
    launch: LaunchRange,
    motion: int,
    islands: Islands,
    owners: wp.array[int],
    particles: Particles,
    moves: wp.array[Move],
    surfaces: Surfaces,
) -> None:
    """For the vertices of the bodies that have this `motion`. `owners` gives each vertex's body."""
    for vertex in grid_stride(launch, wp.tid()):
        body = owners[vertex]
        if surfaces.bodies[body].motion != motion:
            continue
        if motion == RIGID and islands.states[islands.label[body]].active == 0:
            continue  # nothing searches it
        path = Path()
        dt = particles.substeps[body].dt
        if motion == DEFORMABLE:
            particle = surfaces.bodies[body].first_particle + vertex - surfaces.bodies[body].first_vertex
            last = partway(particles.safe[particle], particles.trial[particle], moves[body].move_fraction)
            path.first = particles.position[particle] + dt * linear(particles.safe[particle])
            path.last = particles.position[particle] + dt * linear(last)
            drift = wp.length(path.last - surfaces.paths[vertex].last)
            surfaces.drifts[particle] = surfaces.drifts[particle] + drift
            chord = Chord()
            chord.first = path.first - surfaces.frame_motions[body].first_origin
            chord.last = path.last - surfaces.frame_motions[body].last_origin
            surfaces.chords[vertex] = chord
        else:
            path = carried_path(surfaces.frame_motions, body, surfaces.rest[vertex])
        surfaces.paths[vertex] = path


@wp.kernel
def box_triangles(launch: LaunchRange, leaves: wp.array[DeformableLeaf], surfaces: Surfaces) -> None:
    """Refit the leaves of deformable bodies, whose triangles move within their frames."""
    for index in grid_stride(launch, wp.tid()):
        bvh_node = leaves[index].bvh_node
        body = leaves[index].body
        corners = surfaces.triangles[surfaces.bodies[body].first_triangle + surfaces.bvh_nodes[bvh_node].item]
        low = vec3(HUGE)
        high = vec3(-HUGE)
        drift = f64(ZERO)
        for k in range(3):
            drift = wp.max(drift, surfaces.drifts[surfaces.bodies[body].first_particle + corners[k]])
            chord = surfaces.chords[surfaces.bodies[body].first_vertex + corners[k]]
            low = wp.min(low, wp.min(chord.first, chord.last))
            high = wp.max(high, wp.max(chord.first, chord.last))
        surfaces.bvh_nodes[bvh_node].low = low
        surfaces.bvh_nodes[bvh_node].high = high
        surfaces.bvh_nodes[bvh_node].drift = drift


@wp.kernel
def box_children(launch: LaunchRange, parents: wp.array[int], bvh_nodes: wp.array[BvhNode]) -> None:
    """Refit one level of a BVH."""
    for index in grid_stride(launch, wp.tid()):
        left = parents[index] + 1
        right = bvh_nodes[left].skip
        bvh_nodes[left - 1].low = wp.min(bvh_nodes[left].low, bvh_nodes[right].low)
        bvh_nodes[left - 1].high = wp.max(bvh_nodes[left].high, bvh_nodes[right].high)
        bvh_nodes[left - 1].drift = wp.max(bvh_nodes[left].drift, bvh_nodes[right].drift)


@wp.kernel
def box_bodies(
    launch: LaunchRange,
    surfaces: Surfaces,
    order: wp.array[int],
    leaves: wp.array[int],
    body_bvh: wp.array[BvhNode],
    leaf_of: wp.array[int],
) -> None:
    """Put the body at each place of `order` into that place's leaf of its world's BVH, `body_bvh`."""
    for place in grid_stride(launch, wp.tid()):
        index = order[place]
        low = vec3(HUGE)
        high = vec3(-HUGE)
        if surfaces.bodies[index].collides == 1:
            low, high = swept_bounds(surfaces, index)
            low -= vec3(surfaces.margins[index])
            high += vec3(surfaces.margins[index])
        leaf = leaves[place]
        body_bvh[leaf].low = low
        body_bvh[leaf].high = high
        body_bvh[leaf].item = index
        leaf_of[index] = leaf
