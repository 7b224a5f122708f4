"""Islands: sets of bodies that may touch. Each has its own step lengths and its own tests of convergence."""

import warp as wp

from mime_warp.kernels.base.algebra import f64, vec3
from mime_warp.kernels.base.reductions import Runs
from mime_warp.kernels.base.thresholds import RELAXATION_SOLVES
from mime_warp.kernels.types.particles import Particles

# How deeply a body sleeps.
AWAKE = wp.constant(0)
ASLEEP = wp.constant(1)  # it has not been solved for in this step
ARCHIVING = wp.constant(2)  # its contacts are being moved to the archive
ARCHIVED = wp.constant(3)  # they are there, and it looks for no neighbours
WAKING = wp.constant(4)  # the next search takes them back


@wp.struct
class Island:
    # The outer loop. A "move" runs from the safe velocities to the trial ones.
    active: int  # it has not yet converged in this step
    collision_free: int  # the trial velocities are the safe ones
    solves: int  # runs of Newton's method in this step
    blocked_passes: int  # passes in a row whose move met an obstacle
    falls_back: int  # it goes only part of the way in this pass, and then gets a proximal term
    is_squeezed: int  # some body of it is; see `contact/squeezing.py`
    in_substep: int  # this pass checks one piece of a large rotation
    awaits_contacts: int  # it has woken, and cannot be solved until its contacts are back from the archive
    move_fraction: f64  # of the move: what this pass checks
    free_fraction: f64  # of the move: what this pass found free of collision
    proximal_weight: f64  # in masses: how hard the trial velocities are pulled toward the safe ones
    # Newton's method
    iterating: int
    iterations: int  # since the last pass
    is_local: int  # its iterations leave out the bodies that have converged
    cuts: f64  # the product of the limits that elements have put on its last steps, in a row; else zero
    runs_away: int  # its iterates grow without bound, so its substep is given up
    load: f64  # N: see `Load`
    mass: f64  # kg: the mean of its particles', weighted by their loads
    relaxation: f64  # the fraction of the way that lagged quantities follow in an iteration
    stiffness_ratio: f64  # see `StepSummary`
    missing_velocity: vec3  # m/s: of its centre of mass, if it is free; see `momentum_correction`
    step_velocity: vec3  # m/s: what the whole step would add to that
    # The line search
    line_search_trial: int  # the number of the trial at hand, from 1; or 0 once the search is over
    step_length: f64
    shortest_step: f64  # the step length lies between these two
    longest_step: f64
    descent: f64  # W: minus the objective's slope at the start of the step
    # Conjugate gradients
    solving: int
    cg_iterations: int
    rz: f64  # see `ResidualNorms`
    rz_tolerance: f64
    cg_alpha: f64
    cg_beta: f64


@wp.struct
class Islands:
    """An island is numbered by its first body. A fixed body is an island of its own, and never active.

    Arrays that are reduced over islands are indexed by "place": a particle's position in `particles`.
    """

    label: wp.array[int]  # (bodies,) each one's island
    states: wp.array[Island]  # (bodies,)
    particles: wp.array[int]  # sorted by island
    places: wp.array[int]  # (bodies,) of each one's first particle
    runs: Runs  # each island's places
    sleep: wp.array[int]  # (bodies,)


@wp.func
def island_at(particles: Particles, islands: Islands, particle: int) -> int:
    return islands.label[particles.body[particle]]


@wp.func
def momentum_correction(islands: Islands, island: int) -> vec3:
    """In m/s: added to every particle's step, so that an inexact or a short one loses no momentum."""
    state = islands.states[island]
    return state.missing_velocity - state.step_length * state.step_velocity


@wp.func
def relaxation_after(solves: int) -> f64:
    """Under-relaxation, from 1 toward 0 as a step drags on. Lagged quantities could else cycle for ever."""
    ratio = f64(RELAXATION_SOLVES) / f64(wp.max(solves, RELAXATION_SOLVES))
    return ratio * ratio


@wp.func
def drags_on(island: Island) -> bool:
    """Whether the step has lasted well past the point at which its lags began to slow."""
    return island.solves > 2 * RELAXATION_SOLVES
