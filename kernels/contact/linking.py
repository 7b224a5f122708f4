"""Turns the search's finds into contacts, and ties them to the nodes."""

import warp as wp

from mime_warp.kernels.algebra import HALF, HUGE, ONE, TWO, ZERO, f64, joined, mat33, vec3, vec4, vec6
from mime_warp.kernels.collision.ccd import offsets_at
from mime_warp.kernels.collision.distance import Nearest
from mime_warp.kernels.collision.search import UNMOVED, Find, Jobs
from mime_warp.kernels.collision.stencils import (
    Stencil,
    gap_of,
    motion_of,
    nearest_at,
    node_of,
    plane_normal,
    stencil_of,
)
from mime_warp.kernels.collision.surfaces import Surfaces, Tables
from mime_warp.kernels.contact.touches import Contacts, Link, Touch, Touches
from mime_warp.kernels.lanes import Lanes, share
from mime_warp.kernels.linear.segments import lower_bound
from mime_warp.kernels.step.islands import Islands, willingness
from mime_warp.kernels.step.model import HELD, RIGID, SOFT, Nodes

wp.set_module_options({"enable_backward": False})

FIRST_TRUST = f64(2.0)  # so that one reversal costs nothing
KEPT_COURSE = f64(0.8)  # the cosine within which a contact's normal has plainly not changed sides
ALIGNED = f64(1e-3)  # the squared sine below which a pair of edges fades out, as in IPC


@wp.func
def slot_of(stencil: Stencil, corner: int) -> int:
    """Each side's first vertex takes the side's own slot."""
    if corner == stencil.split:
        return 1
    return wp.where(corner == 1, 2, corner)


@wp.func
def island_of(surfaces: Surfaces, islands: Islands, stencil: Stencil) -> int:
    moving = surfaces.bodies[stencil.bodies[0]].motion >= RIGID
    return islands.label[stencil.bodies[wp.where(moving, 0, 1)]]


@wp.func
def nodes_of(surfaces: Surfaces, stencil: Stencil) -> wp.vec4i:
    nodes = wp.vec4i(-1)
    for corner in range(4):
        body = stencil.bodies[wp.where(corner < stencil.split, 0, 1)]
        slot = slot_of(stencil, corner)
        if slot < 2 or surfaces.bodies[body].motion == SOFT:
            nodes[slot] = node_of(surfaces, body, stencil.vertices[corner])
    return nodes


@wp.kernel
def adopt_finds(
    lanes: Lanes, surfaces: Surfaces, jobs: Jobs, finds: wp.array[Find], before: Touches, touches: Touches
) -> None:
    """A pair that was a contact already keeps its forces, as the next solve's first guess."""
    for index in share(lanes, wp.tid()):
        find = finds[index]
        touches.keys[index] = find.key
        if find.earlier >= 0:
            touches.items[index] = before.items[find.earlier]
        else:
            body = jobs.body[find.job]
            touch = Touch()
            touch.stencil = stencil_of(surfaces, body, find.job - surfaces.bodies[body].first_job, find.key)
            touch.gap = gap_of(surfaces, touch.stencil)
            touches.items[index] = touch


@wp.kernel
def key_members(
    lanes: Lanes, surfaces: Surfaces, touches: Touches, contacts: Contacts, keys: wp.array[int]
) -> None:
    """Over the whole capacity. Sorting by `keys` then lists each node's contacts, and unused slots last."""
    for index in share(lanes, wp.tid()):
        nodes = wp.vec4i(-1)
        if index < touches.starts[touches.starts.shape[0] - 1]:
            if touches.keys[index][0] >= 0:
                nodes = nodes_of(surfaces, touches.items[index].stencil)
            contacts.links[index].nodes = nodes
        for slot in range(contacts.slots):
            member = index * contacts.slots + slot
            keys[member] = wp.where(nodes[slot] < 0, contacts.ends.shape[0], nodes[slot])
            contacts.members[member] = member


@wp.kernel
def find_member_starts(lanes: Lanes, keys: wp.array[int], contacts: Contacts) -> None:
    for node in share(lanes, wp.tid()):
        contacts.starts[node] = lower_bound(keys, contacts.entries.shape[0], node)


@wp.kernel
def find_earliest(lanes: Lanes, finds: wp.array[Find], contacts: Contacts, nodes: Nodes) -> None:
    for node in share(lanes, wp.tid()):
        earliest = f64(ONE)
        if nodes.role[node] != HELD:
            for place in range(contacts.starts[node], contacts.starts[node + 1]):
                time = finds[contacts.members[place] // contacts.slots].time
                earliest = wp.min(earliest, wp.where(time == UNMOVED, ONE, time))
        nodes.earliest[node] = earliest


@wp.func
def mollifier(offsets: mat33) -> f64:
    """From 1 down to 0 as two edges align, where their nearest points would jump from end to end."""
    first = offsets[0]
    second = offsets[2] - offsets[1]
    scale = ALIGNED * wp.length_sq(first) * wp.length_sq(second)
    crossing = wp.length_sq(wp.cross(first, second))
    if crossing >= scale:
        return ONE
    return (TWO - crossing / scale) * crossing / scale


@wp.func
def followed(touch: Touch, nearest: Nearest, most: f64) -> Touch:
    """The contact, with its normal and weights moved toward those of `nearest`, by `most` of the way.

    The solve does not see how they change as the bodies move, and so may swing them to and fro for ever.
    Each reversal halves how far they follow.
    """
    shift = nearest.weights - touch.weights
    swing = joined(nearest.normal - touch.normal, vec3(shift[1], shift[2], shift[3]))
    result = touch
    result.trust = wp.min(
        touch.trust * wp.where(wp.dot(swing, touch.swing) < ZERO, HALF, f64(1.3)), FIRST_TRUST
    )
    result.swing = swing
    fraction = wp.min(result.trust, most)
    result.weights = touch.weights + fraction * shift
    result.normal = wp.normalize(wp.lerp(touch.normal, nearest.normal, fraction))
    return result


@wp.kernel
def renew_trust(lanes: Lanes, touches: Touches) -> None:
    """At the start of a step."""
    for index in share(lanes, wp.tid()):
        touches.items[index].trust = FIRST_TRUST
        touches.items[index].swing = vec6()


@wp.kernel
def linearise_touches(
    lanes: Lanes,
    surfaces: Surfaces,
    tables: Tables,
    nodes: Nodes,
    islands: Islands,
    finds: wp.array[Find],
    contacts: Contacts,
    touches: Touches,
) -> None:
    """Take each pair's normal and weights at the latest time that is known to be on the right side."""
    for index in share(lanes, wp.tid()):
        time = finds[index].time
        if time == UNMOVED:
            continue
        touch = touches.items[index]
        stencil = touch.stencil
        first = stencil.bodies[0]
        second = stencil.bodies[1]
        collides = time < ONE
        motion = motion_of(surfaces.paths, stencil)
        plane = plane_normal(surfaces, second)
        nearest = nearest_at(motion, plane, time)
        if not collides and wp.dot(nearest.normal, touch.normal) < KEPT_COURSE:
            # Once something has crossed, what is near may be near from the wrong side.
            for slot in range(contacts.slots):
                node = contacts.links[index].nodes[slot]
                if node >= 0:
                    time = wp.min(time, nodes.earliest[node])
            if time < ONE:
                nearest = nearest_at(motion, plane, time)
        island = island_of(surfaces, islands, stencil)
        is_blocked = islands.states[island].blocked > 0
        is_familiar = finds[index].earlier >= 0 and wp.dot(touch.normal, nearest.normal) > ZERO
        if is_familiar and not (collides and islands.states[island].restraint > ZERO):
            touch = followed(
                touch, nearest, wp.where(is_blocked, ONE, willingness(islands.states[island].solves))
            )
        else:
            touch.weights = nearest.weights
            touch.normal = nearest.normal
            touch.trust = FIRST_TRUST
        touch.distance = wp.where(is_blocked, HUGE, nearest.distance)

        row = surfaces.bodies[first].element
        column = surfaces.bodies[second].element
        touch.friction = tables.friction[row, column]
        touch.strength = tables.stiffness[row, column] * touch.gap * touch.gap
        if touch.strength == ZERO:
            touch.strength = touch.gap / (surfaces.bodies[first].softness + surfaces.bodies[second].softness)
        if stencil.split == 2 and not collides:
            touch.strength = touch.strength * wp.max(mollifier(offsets_at(motion, time)), f64(1e-9))
        touches.items[index] = touch


@wp.kernel
def anchor_touches(
    lanes: Lanes, surfaces: Surfaces, nodes: Nodes, islands: Islands, touches: Touches, contacts: Contacts
) -> None:
    """Measure each contact from the poses at the start of the step."""
    for index in share(lanes, wp.tid()):
        contacts.acting[index] = -1
        if touches.keys[index][0] < 0:
            contacts.links[index].island = -1
            continue
        stencil = touches.items[index].stencil
        link = Link()
        link.nodes = contacts.links[index].nodes
        origin = nodes.position[link.nodes[0]]
        weights = vec4()
        arms = mat33()
        places = mat33()
        for corner in range(4):
            side = wp.where(corner < stencil.split, 0, 1)
            weight = touches.items[index].weights[corner]
            slot = slot_of(stencil, corner)
            if surfaces.bodies[stencil.bodies[side]].motion != SOFT:
                slot = side
                arms[side] = arms[side] + weight * surfaces.rest[stencil.vertices[corner]]
            weights[slot] = weights[slot] + weight
            places[side] = places[side] + weight * (nodes.position[link.nodes[slot]] - origin)
        link.weights = weights
        link.first_arm = wp.quat_rotate(nodes.orientation[link.nodes[0]], arms[0])
        link.second_arm = wp.quat_rotate(nodes.orientation[link.nodes[1]], arms[1])
        link.point = origin + places[0] + link.first_arm
        link.offset = places[0] + link.first_arm + places[1] + link.second_arm
        link.island = island_of(surfaces, islands, stencil)
        first = stencil.bodies[0]
        second = stencil.bodies[1]
        link.firmness = ONE / (surfaces.bodies[first].give + surfaces.bodies[second].give)
        link.stick_speed = wp.min(surfaces.bodies[first].stick_speed, surfaces.bodies[second].stick_speed)
        link.speaker = wp.where(surfaces.bodies[first].motion >= RIGID, 0, 1)
        contacts.links[index] = link
