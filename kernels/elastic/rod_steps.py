"""The spins and frames of rods through a substep: the first guess, each Newton step, and the commit.

The torque about a segment is integrated as the force on a vertex is; see `vertices.py`.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TWO, ZERO, f64, vec3, vec4, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.thresholds import (
    KEPT_SEGMENT_LENGTH,
    LARGEST_NEWTON_ROTATION,
    STILL_SPEED,
    YIELD_TOLERANCE,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.edges import edge_change
from mime_warp.kernels.elastic.rod_band import resisted
from mime_warp.kernels.elastic.rod_forces import section_strain, segment_beside
from mime_warp.kernels.elastic.rod_frames import (
    axis_of,
    change_of,
    frame_at,
    handle_lever,
    leading,
    segment_at,
    spun,
    stored_frame,
    stretch_strain,
    transported,
    turn_between,
)
from mime_warp.kernels.elastic.rod_sections import rigidities, section_response
from mime_warp.kernels.elastic.rod_types import RodHistory, RodIterate, Rods
from mime_warp.kernels.elastic.vertices import EARLIER_WEIGHT, LAST_WEIGHT
from mime_warp.kernels.types.clock import Clock, is_cold, is_stepping, may_commit
from mime_warp.kernels.types.islands import AWAKE, Islands
from mime_warp.kernels.types.linear_system import TermSums
from mime_warp.kernels.types.particles import DEPENDENT, Body, Particles
from mime_warp.kernels.types.summaries import StepSummary

wp.set_module_options(OPTIONS)


@wp.kernel
def predict(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    particles: Particles,
    rods: Rods,
    disturbed: wp.array[int],
) -> None:
    """Once the vertices are placed. Sleep sees no spin or field, so those mark a vertex `disturbed`."""
    for row in grid_stride(launch, wp.tid()):
        own = rods.rows[row]
        disturbed[row] = -1
        substep = clock.substeps[bodies[own.body].world]
        if own.after < 0 or not is_stepping(clock, bodies[own.body].world):
            continue
        piece = rods.pieces[row]
        edge = segment_at(rods, particles, row, particles.safe, ZERO)
        frame = transported(stored_frame(rods.orientations[row]), edge)
        rods.iterates[row].safe_frame = frame
        if is_cold(substep):
            curvatures = vec3()
            if piece.span > ZERO:
                earlier = transported(
                    stored_frame(rods.orientations[own.before]),
                    segment_at(rods, particles, own.before, particles.safe, ZERO),
                )
                curvatures = (turn_between(earlier, frame) - piece.turn) / piece.span
            history = RodHistory()
            stretch = stretch_strain(wp.length(edge), piece.length)[0]
            history.strain = vec4(stretch, curvatures[0], curvatures[1], curvatures[2])
            rods.history[row] = history
        if own.handle >= 0:
            across = piece.radii[0] * axis_of(frame, 0)
            particles.position[own.handle] = particles.position[own.particle] + across
            particles.position[own.handle + 1] = particles.position[own.particle] - across
        spin = wp.abs(rods.spins[row])
        if rods.couplings.shape[0] > 0:
            change = rods.couplings[row] - rods.last_couplings[row]
            spin += substep.inertia_dt / piece.inertia * wp.sqrt(wp.ddot(change, change))
        if spin * piece.radii[0] > STILL_SPEED * bodies[own.body].tolerance:
            disturbed[row] = own.particle


@wp.kernel
def begin(launch: LaunchRange, particles: Particles, islands: Islands, rods: Rods) -> None:
    for row in grid_stride(launch, wp.tid()):
        own = rods.rows[row]
        iterate = RodIterate()
        iterate.spin = f64(own.spins * islands.states[islands.label[own.body]].active) * rods.spins[row]
        iterate.safe_frame = rods.iterates[row].safe_frame
        iterate.frame = spun(iterate.safe_frame, particles.substeps[own.body].dt * iterate.spin)
        iterate.intended = rods.history[row].strain
        iterate.aimed = iterate.intended
        rods.iterates[row] = iterate


@wp.kernel
def limit_segments(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    step: wp.array[vec6],
    rods: Rods,
    limits: wp.array[f64],
) -> None:
    """The fraction of a Newton `step`, or else of the first guess, that turns no segment inside out."""
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        limits[own.particle] = ONE
        if own.spins == 0 or (step.shape[0] == 0 and islands.states[islands.label[own.body]].solves > 0):
            continue
        dt = particles.substeps[own.body].dt
        edge = segment_at(rods, particles, row, particles.trial, wp.where(step.shape[0] > 0, dt, ZERO))
        velocities = wp.where(step.shape[0] > 0, step, particles.trial)
        loss = -dt * wp.dot(edge, edge_change(own.particle, rods.rows[own.after].particle, velocities))
        most = (ONE - KEPT_SEGMENT_LENGTH) * wp.length_sq(edge)
        if loss > most:
            limits[own.particle] = most / loss


@wp.func
def motion_along(rods: wp.ref[Rods], row: int, step: wp.array[vec6]) -> vec4:
    """A segment's angular velocity and the rate of its length, in a Newton `step`."""
    change = change_of(rods, row, step, rods.solves[row].solution)
    tangent = axis_of(rods.hinges[row].frame, 2)
    spin = wp.cross(tangent, leading(change)) / rods.hinges[row].length + change[3] * tangent
    return vec4(spin[0], spin[1], spin[2], wp.dot(tangent, leading(change)))


@wp.kernel
def aim(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    step: wp.array[vec6],
    rods: Rods,
    summaries: wp.array[StepSummary],
) -> None:
    """Find the strains that a Newton `step` aims at, and add its rotations to the summaries."""
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        if islands.states[islands.label[own.body]].iterating == 0 or own.after < 0:
            continue
        dt = particles.substeps[own.body].dt
        motion = dt * motion_along(rods, row, step)
        bend = vec3()
        if rods.pieces[row].span > ZERO:
            bend = leading(motion - dt * motion_along(rods, own.before, step))
        curvatures = rods.hinges[row].jacobian * bend
        stretch = rods.hinges[row].stretch_slope * motion[3]
        rods.iterates[row].aimed = rods.hinges[row].strain + vec4(
            stretch, curvatures[0], curvatures[1], curvatures[2]
        )
        tilt = wp.length(wp.cross(leading(motion), axis_of(rods.hinges[row].frame, 2)))
        rotation = wp.max(wp.max(tilt, HALF * wp.length(bend)), LARGEST_NEWTON_ROTATION)
        speed = TWO * rods.pieces[row].radii[0] * wp.abs(rods.solves[row].solution)
        place = islands.places[own.body] + own.particle - bodies[own.body].first_particle
        summaries[place].step_limit = wp.min(summaries[place].step_limit, LARGEST_NEWTON_ROTATION / rotation)
        summaries[place].error = wp.max(summaries[place].error, speed / bodies[own.body].tolerance)
        summaries[place].is_direct = 1


@wp.func
def yielding_errors(rods: wp.ref[Rods], row: int, fraction: f64):  # type: ignore[no-untyped-def]
    """How a row's two sections differ from their linear models, at a `fraction` of the way to their aims.

    Returns the slope of their energy in J, and their stress in yield stresses. The slope also falls while
    the intended strain is catching up with the true one.
    """
    slope = f64(ZERO)
    error = f64(ZERO)
    side = int(0)
    while side < 2:
        segment = segment_beside(rods, row, side)
        if segment >= 0:
            material = rods.pieces[segment].material
            radius = rods.pieces[segment].radii[1 - side]
            intended = section_strain(rods.iterates[segment].intended, rods.iterates[row].intended)
            way = section_strain(rods.iterates[segment].aimed, rods.iterates[row].aimed) - intended
            lag = section_strain(rods.hinges[segment].strain, rods.hinges[row].strain) - intended
            model = section_response(material, radius, intended, rods.fibres, 2 * row + side, False)
            reached = section_response(
                material, radius, intended + fraction * way, rods.fibres, 2 * row + side, False
            )
            missed = reached.stress - model.stress - fraction * (model.tangent * way)
            catching_up = (ONE - fraction) * wp.dot(lag, model.tangent * lag)
            slope += HALF * rods.pieces[segment].length * (wp.dot(missed, way) - catching_up)
            strains = wp.cw_mul(
                wp.cw_div(missed, rigidities(material, radius)), vec4(ONE, radius, radius, radius)
            )
            error = wp.max(error, wp.length(strains) * material.young / material.yield_stress)
        side += 1
    return slope, error


@wp.kernel
def judge_yielding(
    launch: LaunchRange,
    bodies: wp.array[Body],
    islands: Islands,
    rods: Rods,
    summaries: wp.array[StepSummary],
) -> None:
    """A metal yields within far less than the tolerance, so a small step does not show a right stress."""
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        if islands.states[islands.label[own.body]].iterating == 1:
            _slope, error = yielding_errors(rods, row, ONE)
            place = islands.places[own.body] + own.particle - bodies[own.body].first_particle
            summaries[place].error = wp.max(summaries[place].error, error / YIELD_TOLERANCE)


@wp.kernel
def evaluate_yielding(
    launch: LaunchRange, particles: Particles, islands: Islands, rods: Rods, sums: TermSums
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        island = islands.label[own.body]
        if islands.states[island].line_search_trial > 0:
            slope, _error = yielding_errors(rods, row, islands.states[island].step_length)
            dt = particles.substeps[own.body].dt
            sums.slope_error[own.particle] = sums.slope_error[own.particle] + slope / dt


@wp.kernel
def take_steps(launch: LaunchRange, particles: Particles, islands: Islands, rods: Rods) -> None:
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        length = islands.states[islands.label[own.body]].step_length
        if length > ZERO and own.after >= 0:
            iterate = rods.iterates[row]
            change = length * rods.solves[row].solution
            iterate.spin += change
            iterate.frame = spun(rods.hinges[row].frame, particles.substeps[own.body].dt * change)
            iterate.intended += length * (iterate.aimed - iterate.intended)
            rods.iterates[row] = iterate


@wp.kernel
def advance(launch: LaunchRange, islands: Islands, rods: Rods) -> None:
    for row in grid_stride(launch, wp.tid()):
        island = islands.states[islands.label[rods.rows[row].body]]
        if island.active == 1 and island.blocked_passes == 0 and rods.rows[row].after >= 0:
            iterate = rods.iterates[row]
            iterate.safe_spin += island.move_fraction * (iterate.spin - iterate.safe_spin)
            if island.move_fraction < ONE:
                iterate.safe_frame = wp.quat_slerp(iterate.safe_frame, iterate.frame, island.move_fraction)
            else:
                iterate.safe_frame = iterate.frame
            rods.iterates[row] = iterate


@wp.func
def untaken_force(rods: wp.ref[Rods], row: int, step: wp.array[vec6]) -> vec4:
    """What the last Newton `step` would have taken from the force on a segment."""
    if row < 0:
        return vec4()
    own = rods.rows[row]
    spins = vec3(
        rods.solves[wp.max(own.before, 0)].solution,
        rods.solves[row].solution,
        rods.solves[wp.max(own.after, 0)].solution,
    )
    return resisted(rods, row, step, spins)


@wp.kernel
def commit(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    step: wp.array[vec6],
    rods: Rods,
) -> None:
    """Before the vertices commit. The last `step` corrects forces on mounts, as in `elastic_force`."""
    for row in grid_stride(launch, wp.tid()):
        own = rods.rows[row]
        world = bodies[own.body].world
        if not may_commit(clock, world):
            continue
        segment = wp.where(own.after < 0, own.before, row)  # the last row repeats the one before
        frame = frame_at(rods, particles, segment, rods.iterates[segment].safe_frame, particles.safe)
        rods.orientations[row] = vec4(frame[3], frame[0], frame[1], frame[2])
        substep = particles.substeps[own.body]
        torque = (
            rods.pieces[row].inertia * (rods.iterates[row].safe_spin - rods.spins[row]) / substep.inertia_dt
        )
        rods.spins[row] = rods.iterates[segment].safe_spin
        if islands.sleep[own.body] != AWAKE:
            continue
        if rods.couplings.shape[0] > 0:
            rods.last_couplings[row] = rods.couplings[row]
        torque *= f64(own.spins)
        if particles.role[own.particle] == DEPENDENT:
            untaken = untaken_force(rods, row, step)
            correction = leading(untaken - untaken_force(rods, own.before, step))
            particles.memories[own.particle].total = particles.memories[own.particle].total + correction
            if own.handle >= 0:
                torque = rods.forces[row][3] - untaken[3]
                particles.memories[own.handle].total = torque * handle_lever(rods, row)
                particles.memories[own.handle + 1].total = -torque * handle_lever(rods, row)
        history = rods.history[row]
        earlier = wp.where(is_cold(substep), torque, history.last_torque)
        history.memory = LAST_WEIGHT * torque + EARLIER_WEIGHT * earlier
        history.last_torque = torque
        if clock.verdicts[world].unconverged == 0:
            history.strain = rods.iterates[row].aimed
        rods.history[row] = history


@wp.kernel
def commit_fibres(
    launch: LaunchRange, clock: Clock, bodies: wp.array[Body], islands: Islands, rods: Rods
) -> None:
    """After `commit`."""
    for section in grid_stride(launch, wp.tid()):
        row = section // 2
        body = rods.rows[row].body
        segment = segment_beside(rods, row, section % 2)
        if segment >= 0 and may_commit(clock, bodies[body].world) and islands.sleep[body] == AWAKE:
            strain = section_strain(rods.history[segment].strain, rods.history[row].strain)
            radius = rods.pieces[segment].radii[1 - section % 2]
            section_response(rods.pieces[segment].material, radius, strain, rods.fibres, section, True)
