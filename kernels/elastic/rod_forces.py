"""The forces of rods, and their exact Hessian.

Each half of a segment is a section, with the segment's stretch and the curvatures of the hinge beside it.
Its law is linearised about the strain that the last Newton step intended, as in a mixed formulation. The
passing stretch of a straight step then neither locks a stiff rod nor makes it yield.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    TINY,
    TWO,
    ZERO,
    f64,
    identity,
    mat33,
    symmetric_part,
    vec2,
    vec3,
    vec4,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.spectral import positive_part
from mime_warp.kernels.base.thresholds import SEGMENT_BARRIER_ONSET
from mime_warp.kernels.base.warp_internals import SIMD_OPTIONS
from mime_warp.kernels.elastic.rod_blocks import bordered, combined, three_by_three, times
from mime_warp.kernels.elastic.rod_frames import (
    axis_of,
    field_torque,
    field_work,
    frame_at,
    handle_lever,
    leading,
    segment_at,
    stretch_strain,
    trailing,
    turn_between,
    turn_curvature,
    turn_jacobian,
)
from mime_warp.kernels.elastic.rod_sections import rigidities, section_response
from mime_warp.kernels.elastic.rod_types import Hinge, PlacedSegment, Rods, SegmentBlocks, mat44
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.linear_system import TermSums
from mime_warp.kernels.types.particles import DEPENDENT, Particles

wp.set_module_options(SIMD_OPTIONS)


@wp.func
def segment_beside(rods: wp.ref[Rods], row: int, side: int) -> int:
    """The one before a row's vertex, or for `side` 1 after it; or -1 if there is none that deforms."""
    segment = wp.where(side == 0, rods.rows[row].before, row)
    if segment >= 0:
        if rods.rows[segment].spins == 1:
            return segment
    return -1


@wp.func
def section_strain(of_segment: vec4, of_hinge: vec4) -> vec4:
    return vec4(of_segment[0], of_hinge[1], of_hinge[2], of_hinge[3])


@wp.func
def motion_matrix(rods: wp.ref[Rods], row: int) -> mat44:
    """From a segment's change to its angular velocity, and then the rate of its length."""
    tangent = axis_of(rods.hinges[row].frame, 2)
    return bordered(wp.skew(tangent / rods.hinges[row].length), tangent, tangent, ZERO)


@wp.kernel
def place_segments(launch: LaunchRange, particles: Particles, islands: Islands, rods: Rods) -> None:
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        if islands.states[islands.label[own.body]].iterating == 1 and own.after >= 0:
            dt = particles.substeps[own.body].dt
            length = wp.max(wp.length(segment_at(rods, particles, row, particles.trial, dt)), TINY)
            frame = frame_at(rods, particles, row, rods.iterates[row].frame, particles.trial)
            rods.segments[row] = PlacedSegment(frame, length, stretch_strain(length, rods.pieces[row].length))


@wp.kernel
def linearise_hinges(launch: LaunchRange, particles: Particles, islands: Islands, rods: Rods) -> None:
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        if islands.states[islands.label[own.body]].iterating == 0:
            continue
        dt = particles.substeps[own.body].dt
        hinge = Hinge()
        stretches = vec2()
        if own.before >= 0:
            stretches[0] = rods.segments[own.before].stretch[0]
        if own.after >= 0:
            hinge.frame = rods.segments[row].frame
            hinge.length = rods.segments[row].length
            stretches[1] = rods.segments[row].stretch[0]
            hinge.stretch_slope = rods.segments[row].stretch[1]
        span = rods.pieces[row].span
        turn = vec3()
        curvatures = vec3()
        axes = mat33()
        if span > ZERO:
            earlier = rods.segments[own.before].frame
            turn = turn_between(earlier, hinge.frame)
            curvatures = (ONE / span) * (turn - rods.pieces[row].turn)
            axes = wp.quat_to_matrix(earlier)
            hinge.jacobian = turn_jacobian(turn) * wp.transpose((ONE / span) * axes)
        hinge.strain = vec4(stretches[1], curvatures[0], curvatures[1], curvatures[2])

        stress = vec3()
        intended_stress = vec3()
        stiffness = mat33()
        tensions = vec2()
        intended_tensions = vec2()
        moduli = vec2()
        couplings = mat33()
        side = int(0)
        while side < 2:  # Warp would unroll a `for`, and compile the law twice
            segment = segment_beside(rods, row, side)
            if segment >= 0:
                material = rods.pieces[segment].material
                radius = rods.pieces[segment].radii[1 - side]
                intended = section_strain(rods.iterates[segment].intended, rods.iterates[row].intended)
                response = section_response(material, radius, intended, rods.fibres, 2 * row + side, False)
                viscous = material.damping / dt * rigidities(material, radius)
                start = section_strain(rods.history[segment].strain, rods.history[row].strain)
                weight = HALF * rods.pieces[segment].length
                aimed = weight * (response.stress + wp.cw_mul(viscous, intended - start))
                tangent = weight * (response.tangent + wp.diag(viscous))
                total = aimed + tangent * (section_strain(vec4(stretches[side]), hinge.strain) - intended)
                stress += trailing(total)
                intended_stress += trailing(aimed)
                stiffness += three_by_three(tangent, 1)
                tensions[side] = total[0]
                intended_tensions[side] = aimed[0]
                moduli[side] = tangent[0, 0]
                couplings[side] = trailing(tangent[0]) * hinge.jacobian
            side += 1
        hinge.moment = stress * hinge.jacobian
        hinge.intended_moment = intended_stress * hinge.jacobian
        hinge.tensions = tensions
        hinge.intended_tensions = intended_tensions
        hinge.moduli = moduli
        hinge.before_coupling = couplings[0]
        hinge.after_coupling = couplings[1]
        hinge.bending = wp.transpose(hinge.jacobian) * stiffness * hinge.jacobian
        if span > ZERO:
            hinge.curving = axes * turn_curvature(turn, (ONE / span) * intended_stress) * wp.transpose(axes)
        rods.hinges[row] = hinge


@wp.kernel
def linearise_segments(launch: LaunchRange, particles: Particles, islands: Islands, rods: Rods) -> None:
    """Sum what each gets from its two hinges and its fields, and take that from rotations to changes."""
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        if islands.states[islands.label[own.body]].iterating == 0 or own.after < 0:
            continue
        start = rods.hinges[row]
        end = rods.hinges[own.after]
        torque = end.moment - start.moment
        intended_torque = end.intended_moment - start.intended_moment
        tangent = axis_of(start.frame, 2)
        slope = start.stretch_slope
        # The geometric stiffness, and a stand-in for it that is never negative.
        tension = slope * (start.intended_tensions[1] + end.intended_tensions[0])
        across = identity() - wp.outer(tangent, tangent)
        geometric = start.curving + end.curving + tension * start.length * across
        stand_in = wp.abs(tension) * start.length * across
        if rods.couplings.shape[0] > 0:
            work = field_work(rods.couplings[row], start.frame)
            torque += field_torque(work)
            intended_torque += field_torque(work)
            aligning = wp.trace(work) * identity() - symmetric_part(work)
            geometric += aligning
            if wp.ddot(work, work) > ZERO:
                stand_in += TWO * positive_part(aligning) - aligning
        # A clamp's mount has the stiffness of turning it, which the band cannot check.
        intended_torque *= f64(own.spins)
        geometric += symmetric_part(wp.outer(tangent, wp.cross(intended_torque, tangent)))
        shearing = across * intended_torque / start.length

        weight = particles.memories[own.particle].weight
        scale = weight * particles.substeps[own.body].dt
        motion = motion_matrix(rods, row)
        pull = -slope * (start.tensions[1] + end.tensions[0])
        force = weight * combined(vec4(torque[0], torque[1], torque[2], pull), motion)
        rods.forces[row] = force + vec4(ZERO, ZERO, ZERO, rods.history[row].memory)
        back_motion = scale * wp.transpose(motion)
        coupling = slope * (start.after_coupling - end.before_coupling) + shearing
        modulus = slope * slope * (start.moduli[1] + end.moduli[0])
        if start.length < SEGMENT_BARRIER_ONSET * rods.pieces[row].length:  # the logarithm's own curvature
            modulus += wp.max(-tension, ZERO) / start.length
        blocks = SegmentBlocks()
        reliefs = SegmentBlocks()
        exact = bordered(start.bending + end.bending + geometric, coupling, coupling, modulus)
        blocks.own = times(times(back_motion, exact), motion)
        reliefs.own = times(
            times(back_motion, bordered(stand_in - geometric, -shearing, -shearing, ZERO)), motion
        )
        if own.before >= 0:
            motion = motion_matrix(rods, own.before)
            twisting = start.curving + HALF * wp.skew(start.intended_moment)
            column = rods.hinges[own.before].stretch_slope * start.before_coupling
            exact = bordered(-start.bending - twisting, column, -slope * start.after_coupling, ZERO)
            blocks.back = times(times(back_motion, exact), motion)
            reliefs.back = times(times(back_motion, bordered(twisting, vec3(), vec3(), ZERO)), motion)
        rods.blocks[row] = blocks
        rods.reliefs[row] = reliefs


@wp.func
def on_vertex(rods: wp.ref[Rods], row: int, values: wp.array[vec4]) -> vec3:
    """What a row's vertex gets of `values` that act on the changes of segments."""
    total = -leading(values[row])
    if rods.rows[row].before >= 0:
        total += leading(values[rods.rows[row].before])
    return total


@wp.kernel
def gather_forces(
    launch: LaunchRange, particles: Particles, islands: Islands, rods: Rods, sums: TermSums
) -> None:
    """Only mechanisms get diagonal blocks. The band preconditions all other vertices."""
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        if islands.states[islands.label[own.body]].iterating == 0:
            continue
        by_weight = ONE / particles.memories[own.particle].weight  # the assembly applies it again
        sums.force[own.particle] = sums.force[own.particle] + by_weight * on_vertex(rods, row, rods.forces)
        if particles.role[own.particle] != DEPENDENT:
            continue
        block = rods.blocks[row].own + rods.reliefs[row].own
        diagonal = f64(own.spins) * three_by_three(block, 0)
        if segment_beside(rods, row, 0) >= 0:
            diagonal += three_by_three(rods.blocks[own.before].own + rods.reliefs[own.before].own, 0)
        sums.diagonal[own.particle] = sums.diagonal[own.particle] + by_weight * diagonal
        if own.handle >= 0:
            lever = handle_lever(rods, row)
            for k in range(2):
                sums.force[own.handle + k] = f64(1 - 2 * k) * rods.forces[row][3] * lever
                sums.diagonal[own.handle + k] = wp.outer(TWO * block[3, 3] * lever, lever)
