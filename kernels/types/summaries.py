"""What the solver reduces over an island or a body. Each summary is first filled in for one particle."""

import warp as wp

from mime_warp.kernels.base.algebra import TINY, f64, vec3, vec6
from mime_warp.kernels.base.reductions import reduction
from mime_warp.kernels.base.warp_internals import OPTIONS

wp.set_module_options(OPTIONS)


@wp.func
def add_scalars(a: f64, b: f64) -> f64:
    return a + b


@wp.func
def lesser_scalar(a: f64, b: f64) -> f64:
    return wp.min(a, b)


@wp.func
def add_wrenches(a: vec6, b: vec6) -> vec6:
    return a + b


@wp.struct
class ResidualNorms:
    rz: f64  # W: the residual dotted with its preconditioned self
    squared_error: f64  # in squared tolerances: how far the residual could move the bodies, were they free


@wp.func
def add_norms(a: ResidualNorms, b: ResidualNorms) -> ResidualNorms:
    return ResidualNorms(a.rz + b.rz, a.squared_error + b.squared_error)


@wp.struct
class Load:
    force: f64  # N: what it takes to hold the particles from their predicted velocities
    weighted_mass: f64  # N kg: each one's part of that force, times its mass


@wp.func
def add_loads(a: Load, b: Load) -> Load:
    return Load(a.force + b.force, a.weighted_mass + b.weighted_mass)


@wp.struct
class ModelError:
    """The objective less its quadratic model, by its first two derivatives along a Newton step, in W."""

    slope: f64
    curvature: f64


@wp.func
def add_errors(a: ModelError, b: ModelError) -> ModelError:
    return ModelError(a.slope + b.slope, a.curvature + b.curvature)


@wp.func
def secant_error(slope: f64, step_length: f64) -> ModelError:
    """For a term that gives no curvature. The model's slope is exact at length 0."""
    return ModelError(slope, slope / wp.max(step_length, TINY))


@wp.struct
class StepSummary:
    """Of a Newton step, before its line search."""

    missing_momentum: vec3  # kg m/s: that the trial velocities lack
    step_momentum: vec3  # kg m/s: that the whole step would add
    contact_change: vec3  # kg: what it would add to the impulse on stiff bodies, over their tolerance
    excess_work: f64  # J: of its contacts, beyond what is allowed. Only at safe velocities
    mass: f64  # kg
    error: f64  # the largest change of velocity, in tolerances
    travel: f64  # the largest change of a position, in half sizes of its body
    step_limit: f64  # the longest safe step length
    stiffness_ratio: f64  # the largest h^2 k / m of a vertex; zero if nothing deforms
    step_limited: int  # 1 if a term has limited the step
    grounded: int  # 1 if anything outside the island acts on it, so that its momentum may change
    diverged: int  # 1 if the step is not finite
    is_direct: int  # 1 if it has a rod, whose solve is direct


@wp.func
def combine_steps(a: StepSummary, b: StepSummary) -> StepSummary:
    return StepSummary(
        a.missing_momentum + b.missing_momentum,
        a.step_momentum + b.step_momentum,
        a.contact_change + b.contact_change,
        a.excess_work + b.excess_work,
        a.mass + b.mass,
        wp.max(a.error, b.error),
        wp.max(a.travel, b.travel),
        wp.min(a.step_limit, b.step_limit),
        wp.max(a.stiffness_ratio, b.stiffness_ratio),
        a.step_limited | b.step_limited,
        a.grounded | b.grounded,
        a.diverged | b.diverged,
        a.is_direct | b.is_direct,
    )


@wp.struct
class PassSummary:
    """What a new island takes over from the islands that its particles were in. See `Island`."""

    proximal_weight: f64  # summed over the active particles
    rotation: f64  # rad: the largest that the move would sweep through
    move_fraction: f64
    solid_fraction: f64  # of a move that stops short: the most that crushes no soft body's tet
    active_count: int
    falls_back: int
    is_squeezed: int
    solves: int
    blocked_passes: int


@wp.func
def combine_passes(a: PassSummary, b: PassSummary) -> PassSummary:
    return PassSummary(
        a.proximal_weight + b.proximal_weight,
        wp.max(a.rotation, b.rotation),
        wp.min(a.move_fraction, b.move_fraction),
        wp.min(a.solid_fraction, b.solid_fraction),
        a.active_count + b.active_count,
        a.falls_back | b.falls_back,
        a.is_squeezed | b.is_squeezed,
        wp.max(a.solves, b.solves),
        wp.max(a.blocked_passes, b.blocked_passes),
    )


@wp.struct
class RestSummary:
    """Each is 1 if it holds for any particle."""

    restless: int  # it has not been at rest for long enough
    creeps: int  # it moves, though only as friction lets it
    grounded: int  # it presses on something immovable
    archived: int  # its contacts are in the archive


@wp.func
def combine_rests(a: RestSummary, b: RestSummary) -> RestSummary:
    return RestSummary(
        a.restless | b.restless, a.creeps | b.creeps, a.grounded | b.grounded, a.archived | b.archived
    )


@wp.struct
class Trend:
    """Sums over masses, of the accelerations in this substep and in the last."""

    square: f64
    last_square: f64
    product: f64
    power: f64  # W: with the velocity
    last_agreement: f64  # the least; see `Extrapolation`
    grounded: int  # as in `StepSummary`
    gripped: int  # 1 if friction holds any body


@wp.func
def combine_trends(a: Trend, b: Trend) -> Trend:
    return Trend(
        a.square + b.square,
        a.last_square + b.last_square,
        a.product + b.product,
        a.power + b.power,
        wp.min(a.last_agreement, b.last_agreement),
        a.grounded | b.grounded,
        a.gripped | b.gripped,
    )


@wp.struct
class ContactSummary:
    """Of the contacts of one body."""

    wrench: vec6  # [N; N m], about its first particle
    distance: f64  # m: the least
    loaded: int  # 1 if any bears a force
    frictionless: int  # 1 if any of those has no friction
    grounded: int  # 1 if any of those is with something immovable
    foreign: int  # 1 if any of those is not with its own mechanism
    rebounded: int  # 1 if one gave a rebound


@wp.func
def combine_contacts(a: ContactSummary, b: ContactSummary) -> ContactSummary:
    return ContactSummary(
        a.wrench + b.wrench,
        wp.min(a.distance, b.distance),
        a.loaded | b.loaded,
        a.frictionless | b.frictionless,
        a.grounded | b.grounded,
        a.foreign | b.foreign,
        a.rebounded | b.rebounded,
    )


@wp.struct
class MassMoment:
    moment: vec3  # kg m
    mass: f64  # kg
    force: vec3  # N: of the vertices' elastic memories


@wp.func
def add_moments(a: MassMoment, b: MassMoment) -> MassMoment:
    return MassMoment(a.moment + b.moment, a.mass + b.mass, a.force + b.force)


SUM = reduction("sums", f64, add_scalars, __name__)
MINIMUM = reduction("minima", f64, lesser_scalar, __name__)
WRENCH_SUM = reduction("wrenches", vec6, add_wrenches, __name__)
RESIDUAL_NORMS = reduction("residual_norms", ResidualNorms, add_norms, __name__)
LOADS = reduction("loads", Load, add_loads, __name__)
MODEL_ERRORS = reduction("model_errors", ModelError, add_errors, __name__)
STEP_SUMMARIES = reduction("steps", StepSummary, combine_steps, __name__)
PASS_SUMMARIES = reduction("passes", PassSummary, combine_passes, __name__)
REST_SUMMARIES = reduction("rests", RestSummary, combine_rests, __name__)
TRENDS = reduction("trends", Trend, combine_trends, __name__)
CONTACT_SUMMARIES = reduction("contacts", ContactSummary, combine_contacts, __name__)
MASS_MOMENTS = reduction("mass_moments", MassMoment, add_moments, __name__)
