"""Which of a body's neighbours its triangles have to search."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, TWO, ZERO, f64, identity, mat33, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.thresholds import CONTACT_REACH
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.collision.shapes.table import is_bounded, is_round
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.particles import DEFORMABLE, FIXED, RIGID
from mime_warp.kernels.types.surfaces import Neighbours, Surfaces

wp.set_module_options(OPTIONS)


@wp.struct
class Box:
    centre: vec3  # m
    half_axes: mat33  # m: its rows run from the centre to the middles of three faces


@wp.func
def is_querier(surfaces: Surfaces, body: int, other: int) -> bool:
    """Whether `body` queries the BVH of `other`, and not the reverse. The finer mesh does.

    A round body does, unless the other deforms and may wrap it in more contacts than one query should hold.
    """
    if surfaces.bodies[other].motion == FIXED:
        return True
    if is_round(surfaces.bodies[body].shape) != is_round(surfaces.bodies[other].shape):
        if is_round(surfaces.bodies[body].shape):
            return surfaces.bodies[other].motion != DEFORMABLE
        return surfaces.bodies[body].motion == DEFORMABLE
    edge_length = surfaces.bodies[body].edge_length
    other_edge_length = surfaces.bodies[other].edge_length
    return edge_length < other_edge_length or (edge_length == other_edge_length and body <= other)


@wp.func
def reach_of(surfaces: Surfaces, body: int, other: int, distance: f64, travel: f64) -> f64:
    """How near [m] to `other` the chord of a point of `body` must come, in the frame of `other`, to matter.

    The point is at most `distance` [m] from that frame's origin, and moves at most `travel` against it.
    """
    rotation = surfaces.frame_motions[other].rotation
    # In a turning frame, a path also bends by its Coriolis and centrifugal terms.
    acceleration = surfaces.frame_motions[body].acceleration
    acceleration += rotation * (TWO * travel + acceleration + rotation * (distance + acceleration))
    reach = wp.length(
        surfaces.frame_motions[body].bulge - surfaces.frame_motions[other].bulge
    ) + acceleration / f64(8.0)
    reach += surfaces.frame_motions[body].path_error + surfaces.frame_motions[other].path_error
    reach += CONTACT_REACH * wp.min(surfaces.bodies[body].gap, surfaces.bodies[other].gap)
    return reach + surfaces.bodies[body].surface_radius + surfaces.bodies[other].surface_radius


@wp.func
def box_of(surfaces: Surfaces, body: int, origin: vec3, axes: mat33) -> Box:
    root = surfaces.bvh_nodes[surfaces.bodies[body].root]
    box = Box()
    box.centre = origin + axes * (HALF * (root.low + root.high))
    box.half_axes = wp.diag(HALF * (root.high - root.low)) * wp.transpose(axes)
    return box


@wp.func
def half_width(box: Box, axis: vec3) -> f64:
    widths = wp.abs(box.half_axes * axis)
    return widths[0] + widths[1] + widths[2]


@wp.func
def separates(axis: vec3, still: Box, first: Box, last: Box, reach: f64) -> bool:
    """Whether a box that moves from `first` to `last` stays `reach` to one side of one that is `still`."""
    early = wp.dot(first.centre - still.centre, axis)
    late = wp.dot(last.centre - still.centre, axis)
    separation = wp.min(wp.abs(early) - half_width(first, axis), wp.abs(late) - half_width(last, axis))
    separation -= half_width(still, axis)
    return (
        early * late > ZERO
        and separation > ZERO
        and separation * separation > reach * reach * wp.length_sq(axis)
    )


@wp.func
def stay_apart(surfaces: Surfaces, body: int, other: int) -> bool:
    """A separating-axis test of two rigid bodies' oriented boxes, which are tighter than the world's."""
    own = surfaces.frame_motions[body]
    frame = surfaces.frame_motions[other]
    early = own.first_origin - frame.first_origin
    late = own.last_origin - frame.last_origin
    radius = surfaces.bodies[body].bounding_radius
    distance = wp.max(wp.length(early), wp.length(late)) + radius
    reach = reach_of(surfaces, body, other, distance, wp.length(late - early) + own.rotation * radius)
    still_axes = identity()
    last_axes = wp.transpose(frame.last_axes) * own.last_axes
    still = box_of(surfaces, other, vec3(), still_axes)
    first = box_of(surfaces, body, early * frame.first_axes, wp.transpose(frame.first_axes) * own.first_axes)
    last = box_of(surfaces, body, late * frame.last_axes, last_axes)
    normals = wp.transpose(last_axes)
    for i in range(3):
        if separates(still_axes[i], still, first, last, reach) or separates(
            normals[i], still, first, last, reach
        ):
            return True
    for i in range(3):
        for j in range(3):
            if separates(wp.cross(still_axes[i], normals[j]), still, first, last, reach):
                return True
    return False


@wp.kernel
def choose_pairs(launch: LaunchRange, surfaces: Surfaces, islands: Islands, neighbours: Neighbours) -> None:
    """Once the islands are found, this cuts each body's list down to those that it is to search."""
    for body in grid_stride(launch, wp.tid()):
        end = neighbours.starts[body]
        moves = islands.states[islands.label[body]].active == 1
        for slot in range(neighbours.starts[body], wp.where(moves, neighbours.starts[body + 1], 0)):
            other = neighbours.bodies[slot]
            if surfaces.known[body] * surfaces.known[other] == 1 or not is_querier(surfaces, body, other):
                continue
            is_stiff = surfaces.bodies[body].motion == RIGID and surfaces.bodies[other].motion != DEFORMABLE
            if is_stiff and is_bounded(surfaces.bodies[other]):
                if stay_apart(surfaces, body, other):
                    continue
            neighbours.bodies[end] = other
            end += 1
        neighbours.ends[body] = end
