"""The lever arms of round bodies.

A contact holds a material point of the body's axis. From there it reaches out to the rim, by an offset that
follows only the axis, and then along the normal to the surface. So its distance does not see the spin about
the axis, while friction acts on the true velocity of the surface.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    ZERO,
    angular,
    f64,
    identity,
    linear,
    mat33,
    quat,
    symmetric_part,
    vec3,
    vec4,
    vec6,
)
from mime_warp.kernels.base.thresholds import CAP_SINE, MOST_RIM_SHIFT
from mime_warp.kernels.collision.shapes.table import is_round
from mime_warp.kernels.collision.stencils import hull_axes
from mime_warp.kernels.types.contacts import ContactWorkspace, RoundSide, Stencil
from mime_warp.kernels.types.surfaces import Surfaces


@wp.func
def radial_of_vertices(surfaces: Surfaces, stencil: Stencil, side: int, weights: vec4, time: f64) -> vec3:
    """In m, in the world: from a round side's axis to the weighted sum of its vertices."""
    if not is_round(surfaces.bodies[stencil.bodies[side]].shape):
        return vec3()
    point = vec3()
    for k in range(4):
        if (k >= stencil.split) == (side == 1):
            point += wp.abs(weights[k]) * surfaces.rest[stencil.vertices[k]]
    radial = vec3(point[0], point[1], ZERO)
    return wp.length(radial) * wp.normalize(hull_axes(surfaces, stencil.bodies[side], time) * radial)


@wp.func
def round_side(surfaces: Surfaces, body: int, orientation: quat, radials: vec6, side: int) -> RoundSide:
    result = RoundSide()
    if is_round(surfaces.bodies[body].shape):
        result.axis = wp.quat_rotate(orientation, surfaces.rounds[body].axis)
        result.radial = wp.where(side == 0, linear(radials), angular(radials))
        result.rounding = surfaces.bodies[body].surface_radius
        angle = wp.max(surfaces.rounds[body].segment_angle, MOST_RIM_SHIFT)
        result.most_shift = angle * surfaces.rounds[body].rim_radius
    return result


@wp.func
def reached(side: RoundSide, axis: vec3, normal: vec3, weight: f64) -> RoundSide:
    """The side, once its axis has swung to `axis`. Its `weight` is 1 if it is the first, and else -1."""
    result = side
    offset = -weight * side.rounding * normal
    if side.most_shift > ZERO:
        result.tangent = wp.normalize(wp.cross(axis, side.radial))
        rim = wp.length(side.radial) * wp.cross(result.tangent, axis)
        # A push on a round surface has no torque about the axis. The least error would drive or brake it.
        sideways = wp.cross(axis, normal)
        shift = sideways * (wp.dot(rim, sideways) / wp.max(wp.length_sq(sideways), CAP_SINE * CAP_SINE))
        offset += rim - shift * (side.most_shift / wp.max(wp.length(shift), side.most_shift))
        result.rim = weight * rim
    result.offset = weight * offset
    return result


@wp.func
def extend_arms(workspace: ContactWorkspace, index: int, turns: wp.array[mat33], normal: vec3) -> f64:
    """Take the contact's linearised arms out to the surfaces. Returns what the rims add to its distance."""
    arms = mat33()
    distance = f64(ZERO)
    for k in range(2):
        side = workspace.round_sides[2 * index + k]
        axis = side.axis + turns[workspace.jacobians[index].particles[k]] * side.axis
        side = reached(side, axis, normal, wp.where(k == 0, ONE, -ONE))
        workspace.round_sides[2 * index + k] = side
        arms[k] = side.offset
        distance += wp.dot(normal, side.rim)
    workspace.linearised[index].first_arm = workspace.linearised[index].first_arm + arms[0]
    workspace.linearised[index].second_arm = workspace.linearised[index].second_arm + arms[1]
    return distance


@wp.func
def virial_of_side(side: RoundSide, force: vec3) -> mat33:
    """What to add to `force` times the whole lever arm, for the geometric stiffness.

    The offset does not turn with the body, but for the rim, which turns about its own tangent.
    """
    of_rim = wp.dot(force, side.rim) * (HALF * identity() - wp.outer(side.tangent, side.tangent))
    return of_rim - symmetric_part(wp.outer(force, side.offset))
