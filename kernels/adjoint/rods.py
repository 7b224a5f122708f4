"""The forces of rods in a solved substep, as `elastic/rod_forces.py` has them. All but `reopen` is traced.

Strains keep the values that the solve aimed at, and take their derivatives from the frames.
"""

import warp as wp

from mime_warp.kernels.adjoint.arithmetic import counts
from mime_warp.kernels.base.algebra import HALF, TINY, TWO, ZERO, f64, quat, vec2, vec3, vec4
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.tracing import frozen, revalued
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.rod_forces import section_strain, segment_beside
from mime_warp.kernels.elastic.rod_frames import (
    axis_of,
    field_torque,
    field_work,
    frame_at,
    quadratic_factor,
    segment_at,
    spun,
    stretch_strain,
    trailing,
    transported,
    turn_between,
)
from mime_warp.kernels.elastic.rod_sections import rigidities, section_response
from mime_warp.kernels.elastic.rod_types import Rods
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.kernel
def reopen(launch: LaunchRange, rods: Rods) -> None:
    """`frame` then keeps the solution, since tracing `predict` puts the start's in `safe_frame`."""
    for row in grid_stride(launch, wp.tid()):
        iterate = rods.iterates[row]
        iterate.frame = iterate.safe_frame
        iterate.spin = iterate.safe_spin
        iterate.intended = iterate.aimed
        rods.iterates[row] = iterate


@wp.func
def spin_angle(start: quat, edge: vec3, end: quat) -> f64:
    """In rad: about the segment, from a frame that is only transported to the one at the `end`."""
    between = wp.quat_inverse(transported(start, edge)) * end
    return TWO * wp.atan2(between[2], between[3])


@wp.kernel
def place_segments(launch: LaunchRange, particles: Particles, islands: Islands, rods: Rods) -> None:
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        if islands.states[islands.label[own.body]].iterating == 0 or own.after < 0:
            continue
        dt = particles.substeps[own.body].dt
        edge = segment_at(rods, particles, row, particles.safe, dt)
        frame = rods.iterates[row].safe_frame
        if own.spins == 1:
            angle = spin_angle(frozen(frame), frozen(edge), rods.iterates[row].frame)
            frame = spun(frame, revalued(dt * rods.iterates[row].safe_spin, angle))
        frame = frame_at(rods, particles, row, frame, particles.safe)
        length = wp.max(wp.length(edge), TINY)
        stretch = stretch_strain(length, rods.pieces[row].length)
        rods.iterates[row].safe_frame = frame
        rods.hinges[row].frame = frame
        rods.hinges[row].length = length
        rods.hinges[row].stretch_slope = stretch[1]
        rods.hinges[row].strain = revalued(vec4(stretch[0], ZERO, ZERO, ZERO), rods.iterates[row].aimed)


@wp.kernel
def load_hinges(launch: LaunchRange, particles: Particles, islands: Islands, rods: Rods) -> None:
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        if islands.states[islands.label[own.body]].iterating == 0:
            continue
        span = rods.pieces[row].span
        turn = vec3()
        strain = rods.iterates[row].aimed
        if span > ZERO:
            turn = turn_between(rods.hinges[own.before].frame, rods.hinges[row].frame)
            curvatures = revalued((turn - rods.pieces[row].turn) / span, trailing(strain))
            strain = vec4(strain[0], curvatures[0], curvatures[1], curvatures[2])
        if own.after >= 0:
            strain[0] = rods.hinges[row].strain[0]
        rods.iterates[row].aimed = strain

        stress = vec3()
        tensions = vec2()
        side = int(0)
        while side < 2:  # Warp would unroll a `for`, and compile the law twice
            segment = segment_beside(rods, row, side)
            if segment >= 0:
                material = rods.pieces[segment].material
                radius = rods.pieces[segment].radii[1 - side]
                section = section_strain(rods.hinges[segment].strain, strain)
                total = section_response(material, radius, section, rods.fibres, 2 * row + side, False).stress
                if counts(material.damping):
                    viscous = (
                        material.damping / particles.substeps[own.body].dt * rigidities(material, radius)
                    )
                    start = section_strain(rods.history[segment].strain, rods.history[row].strain)
                    total += wp.cw_mul(viscous, section - start)
                total *= HALF * rods.pieces[segment].length
                stress += trailing(total)
                tensions[side] = total[0]
            side += 1
        moment = vec3()
        if span > ZERO:
            across = wp.cross(turn, stress)  # the transposed `turn_jacobian` is applied with no matrix
            moment = stress + HALF * across + quadratic_factor(wp.length_sq(turn)) * wp.cross(turn, across)
            moment = wp.quat_rotate(rods.hinges[own.before].frame, moment / span)
        rods.hinges[row].moment = moment
        rods.hinges[row].tensions = tensions


@wp.kernel
def load_segments(launch: LaunchRange, particles: Particles, islands: Islands, rods: Rods) -> None:
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        if islands.states[islands.label[own.body]].iterating == 0 or own.after < 0:
            continue
        frame = rods.hinges[row].frame
        torque = rods.hinges[own.after].moment - rods.hinges[row].moment
        if rods.couplings.shape[0] > 0:
            torque += field_torque(field_work(rods.couplings[row], frame))
        tension = rods.hinges[row].tensions[1] + rods.hinges[own.after].tensions[0]
        tangent = axis_of(frame, 2)
        weight = particles.memories[own.particle].weight
        force = weight / rods.hinges[row].length * wp.cross(torque, tangent)
        force -= weight * rods.hinges[row].stretch_slope * tension * tangent
        twisting = weight * wp.dot(torque, tangent) + rods.history[row].memory
        rods.forces[row] = vec4(force[0], force[1], force[2], twisting)
        inertia = rods.pieces[row].inertia / particles.substeps[own.body].inertia_dt
        rods.solves[row].residual = twisting + inertia * (rods.spins[row] - rods.iterates[row].safe_spin)
