"""Restitution. An impact is first solved as a dead one, and the next substep gives it its rebound.

The rebound is an impulse, as in Poisson's hypothesis, and not a speed that the pair must reach. So it can
always be given, and a light ball cannot throw a heavy body that it bounces against. Its size comes from the
effective mass that the impact has shown. Soft bodies and shells have none: they rebound by their elasticity.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TWO, ZERO, angular, f64, linear, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.thresholds import LEAST_GAP, UNSPENT_IMPACT
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, is_cold, may_commit
from mime_warp.kernels.types.contacts import LASTING, ContactCache, ContactWorkspace
from mime_warp.kernels.types.particles import POINT_MASS, Particles
from mime_warp.kernels.types.surfaces import Surfaces, Tables, table_entry

wp.set_module_options(OPTIONS)


@wp.func
def opening_speed(workspace: ContactWorkspace, index: int, slot: int, normal: vec3, velocity: vec6) -> f64:
    """In m/s: what this `velocity` of the particle in a `slot` adds to the contact's."""
    weight = workspace.jacobians[index].weights[slot]
    arm = vec3()
    if slot < 2:
        arm = wp.where(slot == 0, workspace.jacobians[index].first_arm, workspace.jacobians[index].second_arm)
        if workspace.round_sides.shape[0] > 0:
            side = workspace.round_sides[2 * index + slot]
            across = normal - wp.dot(normal, side.axis) * side.axis
            arm += weight * wp.dot(side.radial, wp.normalize(across)) * wp.normalize(across)
    return wp.dot(normal, weight * linear(velocity) + wp.cross(angular(velocity), arm))


@wp.kernel
def find_rebounds(
    launch: LaunchRange,
    clock: Clock,
    surfaces: Surfaces,
    tables: Tables,
    particles: Particles,
    supported: wp.array[int],
    workspace: ContactWorkspace,
    cache: ContactCache,
) -> None:
    """Once a substep is solved. `supported` is still that of the one before."""
    for index in grid_stride(launch, wp.tid()):
        if cache.keys[index].body < 0:
            continue
        pair = cache.items[index].stencil.bodies
        restitution = table_entry(tables.restitution, surfaces, pair)
        if restitution == ZERO or not may_commit(clock, surfaces.bodies[pair[0]].world):
            continue
        contact = cache.items[index]
        cache.items[index].rebound = ZERO
        if contact.normal_multiplier == ZERO or contact.impact_speed == LASTING:
            cache.items[index].impact_speed = wp.where(contact.normal_multiplier == ZERO, ZERO, LASTING)
            continue
        # The opening speed: before, with no contact, and as solved.
        before = f64(ZERO)
        free = f64(ZERO)
        after = f64(ZERO)
        is_elastic = bool(False)
        for slot in range(workspace.slots):
            particle = workspace.jacobians[index].particles[slot]
            if particle >= 0:
                initial = particles.initial[particle]
                # What lay on something is taken to stay there.
                lies = supported[particles.body[particle]] == 1 and contact.impact_speed == ZERO
                before += opening_speed(workspace, index, slot, contact.normal, initial)
                free += opening_speed(
                    workspace, index, slot, contact.normal, wp.where(lies, initial, particles.predicted[particle])
                )
                after += opening_speed(workspace, index, slot, contact.normal, particles.safe[particle])
                is_elastic = is_elastic or particles.role[particle] == POINT_MASS
        substep = particles.substeps[pair[0]]
        pull = (before - free) / substep.inertia_dt
        speed = contact.impact_speed
        if speed == ZERO:  # where it stopped, had it fallen freely until then
            start = wp.max(pull * (substep.inertia_dt - HALF * substep.dt) - before, ZERO)
            speed = wp.sqrt(wp.max(start * start + TWO * pull * substep.dt * wp.max(-after, ZERO), ZERO))
        wanted = restitution * speed - HALF * substep.dt * pull  # its mean over the next substep
        tolerance = wp.min(surfaces.bodies[pair[0]].tolerance, surfaces.bodies[pair[1]].tolerance)
        cache.items[index].impact_speed = LASTING
        if is_elastic or wanted <= tolerance:
            continue
        if after < -UNSPENT_IMPACT * speed or after <= free:
            cache.items[index].impact_speed = speed
            continue
        mass = contact.normal_multiplier * substep.inertia_dt / (after - free)
        cache.items[index].rebound = mass * wp.max(wanted - after + substep.dt * pull, ZERO)
        # The barrier would else add a push of its own.
        cache.items[index].gap = wp.clamp(contact.distance, LEAST_GAP * contact.full_gap, contact.gap)
