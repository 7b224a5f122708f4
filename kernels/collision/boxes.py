"""Tests the boxes of one body's BVH against another's, so that whole parts of a mesh are passed over."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, TWO, f64, mat33, vec3
from mime_warp.kernels.collision.pairs import reach_of
from mime_warp.kernels.collision.shapes.table import is_bounded
from mime_warp.kernels.types.particles import DEFORMABLE
from mime_warp.kernels.types.surfaces import BvhNode, Surfaces, overlaps


@wp.struct
class View:
    """A body's frame as another's sees it, at the two ends of a move."""

    first_axes: mat33
    first_origin: vec3  # m
    last_axes: mat33
    last_origin: vec3
    reach: f64  # m: see `reach_of`
    is_bounded: int  # 0 if the other's box is endless, and so has no centre


@wp.func
def view_of(surfaces: Surfaces, body: int, other: int, box: BvhNode) -> View:
    """Its `reach` holds for all that is within a `box` of the body."""
    early = surfaces.frame_motions[body].first_origin - surfaces.frame_motions[other].first_origin
    late = surfaces.frame_motions[body].last_origin - surfaces.frame_motions[other].last_origin
    view = View()
    view.first_axes = (
        wp.transpose(surfaces.frame_motions[other].first_axes) * surfaces.frame_motions[body].first_axes
    )
    view.last_axes = (
        wp.transpose(surfaces.frame_motions[other].last_axes) * surfaces.frame_motions[body].last_axes
    )
    view.first_origin = early * surfaces.frame_motions[other].first_axes
    view.last_origin = late * surfaces.frame_motions[other].last_axes
    radius = wp.length(wp.max(wp.abs(box.low), wp.abs(box.high)))
    travel = wp.length(late - early) + surfaces.frame_motions[body].rotation * radius
    if surfaces.bodies[body].motion == DEFORMABLE:
        travel += wp.length(box.high - box.low)
    distance = wp.sqrt(wp.max(wp.length_sq(early), wp.length_sq(late))) + radius
    view.reach = reach_of(surfaces, body, other, distance, travel)
    view.is_bounded = int(is_bounded(surfaces.bodies[other]))
    return view


@wp.func
def extent_of(axes: mat33, half: vec3) -> vec3:
    """The half sides of the box about one with these `half` sides, whose `axes` are turned."""
    return vec3(wp.dot(wp.abs(axes[0]), half), wp.dot(wp.abs(axes[1]), half), wp.dot(wp.abs(axes[2]), half))


@wp.func
def first_overlap(bvh_nodes: wp.array[BvhNode], view: View, own: BvhNode, start: int, end: int) -> int:
    """The first of the other's nodes from `start` that is a leaf or about as small as `own`, and may meet it.

    It is -1 if there is none. No earlier node can meet a part of `own`. The axes of both bodies are tried.
    """
    half = HALF * (own.high - own.low)
    first = view.first_origin + view.first_axes * (own.low + half)
    last = view.last_origin + view.last_axes * (own.low + half)
    first_extent = extent_of(view.first_axes, half)
    last_extent = extent_of(view.last_axes, half)
    low = wp.min(first - first_extent, last - last_extent) - vec3(view.reach)
    high = wp.max(first + first_extent, last + last_extent) + vec3(view.reach)
    size = TWO * wp.length_sq(high - low)
    bvh_node = int(start)
    while bvh_node < end:
        theirs = bvh_nodes[bvh_node]
        if overlaps(low, high, theirs.low, theirs.high):
            if view.is_bounded == 0:
                return bvh_node
            sides = theirs.high - theirs.low
            if theirs.item < 0 and wp.length_sq(sides) > size:
                bvh_node += 1
                continue
            back = wp.transpose(view.last_axes)
            centre = HALF * (theirs.low + theirs.high)
            extent = extent_of(back, HALF * sides) + vec3(view.reach)
            early = back * (first - centre)
            late = back * (last - centre)
            early_extent = extent_of(back * view.first_axes, half)
            if overlaps(
                wp.min(early - early_extent, late - half),
                wp.max(early + early_extent, late + half),
                -extent,
                extent,
            ):
                return bvh_node
        bvh_node = theirs.skip
    return -1
