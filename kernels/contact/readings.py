"""Lists the contacts of a finished step for sensors, those of sleeping bodies included."""

import warp as wp

from mime_warp.kernels.base.algebra import HUGE, ONE, angular, linear, quat, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.collision.shapes.table import is_round, material_point
from mime_warp.kernels.collision.stencils import radius_of
from mime_warp.kernels.contact.round_sides import reached, round_side
from mime_warp.kernels.types.clock import Clock
from mime_warp.kernels.types.contacts import (
    Contact,
    ContactCache,
    ContactReading,
    ContactReadings,
)
from mime_warp.kernels.types.islands import ARCHIVED
from mime_warp.kernels.types.particles import DEFORMABLE, Particles
from mime_warp.kernels.types.surfaces import Surfaces, particle_of

wp.set_module_options(OPTIONS)


@wp.func
def final_orientation(particles: Particles, body: int, particle: int) -> quat:
    return (
        turn_by(particles.substeps[body].dt * angular(particles.safe[particle]))
        * particles.orientation[particle]
    )


@wp.func
def final_position(surfaces: Surfaces, particles: Particles, body: int, vertex: int) -> vec3:
    particle = particle_of(surfaces, body, vertex)
    dt = particles.substeps[body].dt
    position = particles.position[particle] + dt * linear(particles.safe[particle])
    if surfaces.bodies[body].motion == DEFORMABLE:
        return position
    return position + wp.quat_rotate(
        final_orientation(particles, body, particle), material_point(surfaces, body, vertex)
    )


@wp.func
def reading_of(surfaces: Surfaces, particles: Particles, contact: Contact, radials: vec6) -> ContactReading:
    stencil = contact.stencil
    first = vec3()
    second = vec3()
    for k in range(4):
        body = stencil.bodies[wp.where(k < stencil.split, 0, 1)]
        weighted = contact.weights[k] * final_position(surfaces, particles, body, stencil.vertices[k])
        if k < stencil.split:
            first += weighted
        else:
            second -= weighted
    reading = ContactReading()
    reading.bodies = stencil.bodies
    reading.position = first - radius_of(surfaces, stencil, 0) * contact.normal
    reading.normal = contact.normal
    reading.force = contact.normal_multiplier * contact.normal - contact.friction_multiplier
    reading.distance = wp.dot(contact.normal, first - second) - contact.min_distance
    for k in range(2):
        body = stencil.bodies[k]
        if is_round(surfaces.bodies[body].shape):
            orientation = final_orientation(particles, body, surfaces.bodies[body].first_particle)
            side = round_side(surfaces, body, orientation, radials, k)
            side = reached(side, side.axis, contact.normal, wp.where(k == 0, ONE, -ONE))
            reading.distance = reading.distance + wp.dot(contact.normal, side.rim)
            if k == 0:
                reading.position = first + side.offset
    # The normal and the weights lag, so they give the distance only where no collision pass has measured it.
    reading.distance = wp.where(contact.distance < HUGE, contact.distance, reading.distance)
    return reading


@wp.kernel
def count_readings(
    launch: LaunchRange, live: wp.array[int], archived: wp.array[int], readings: ContactReadings
) -> None:
    for _ in grid_stride(launch, wp.tid()):
        # The live count is past its buffer's end in a step that has overflowed, and is to be repeated.
        readings.count[0] = wp.clamp(live[0] + archived[0], 0, readings.items.shape[0])


@wp.kernel
def read_contacts(
    launch: LaunchRange,
    clock: Clock,
    surfaces: Surfaces,
    particles: Particles,
    sleep: wp.array[int],
    live: ContactCache,
    archived: ContactCache,
    readings: ContactReadings,
) -> None:
    for index in grid_stride(launch, wp.tid()):
        readings.items[index].bodies = wp.vec2i(-1)
        if clock.halted[0] == 1:
            continue
        past_live = index - live.starts[live.starts.shape[0] - 1]
        cache = wp.where(past_live < 0, live, archived)
        place = wp.where(past_live < 0, index, past_live)
        contact = cache.items[place]
        # The archive still holds the old contacts of bodies that have woken since.
        is_archived = (
            sleep[contact.stencil.bodies[0]] == ARCHIVED or sleep[contact.stencil.bodies[1]] == ARCHIVED
        )
        if cache.keys[place].body >= 0 and (past_live < 0 or is_archived):
            radials = vec6()
            if cache.radials.shape[0] > 0:
                radials = cache.radials[place]
            readings.items[index] = reading_of(surfaces, particles, contact, radials)
