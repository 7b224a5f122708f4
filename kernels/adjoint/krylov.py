"""The transposed solve, by flexible generalised conjugate residuals (Eisenstat, Elman and Schultz 1983).

Its matrix is the true Jacobian of the forces, whose products are sweeps of the trace. Each of its directions
is an inexact solve with the step's own Hessian. Each island has its own scalars and its own stopping test.
"""

import warp as wp

from mime_warp.kernels.adjoint.trace import (
    TOTAL,
    TRIAL,
    Words,
    add_adjoint,
    number_at,
    put_number,
    take_adjoint,
)
from mime_warp.kernels.base.algebra import ONE, TINY, ZERO, f64
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.reductions import reduction
from mime_warp.kernels.base.warp_internals import trace_options
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.linear_system import LinearSystem
from mime_warp.kernels.types.summaries import RESIDUAL_NORMS

wp.set_module_options(trace_options())

DIRECTIONS = wp.constant(24)  # that it keeps, before it begins anew
MOST_ITERATIONS = wp.constant(20 * 24)
REDUCTION = f64(1e-12)  # of the squared residual. The errors of a thousand steps then add up to 0.1% at most
INNER_REDUCTION = f64(1e-5)  # of r.z, in conjugate gradients
# Where an iteration leaves more than this of the squared residual, the next would find the same direction.
# So it goes on from the last product, as GMRES does (Jiranek and Rozloznik 2010).
STAGNATION = f64(0.8)
# Only the direction of a solve matters. So its right side is made too large to count as negligible.
MAGNIFICATION = f64(1e30)

Dots = wp.types.vector(DIRECTIONS, f64)


@wp.func
def add_dots(a: Dots, b: Dots) -> Dots:
    return a + b


DOTS = reduction("dots", Dots, add_dots, __name__)


@wp.struct
class Progress:
    """Of an island. Squares are weighted by the inverse of each unknown's inertia."""

    going: int
    stagnates: int
    square: f64  # of the residual
    enough: f64
    overlaps: Dots  # of the latest product with each earlier one
    scale: f64  # that gives the latest product a length of 1
    length: f64  # of the step along the latest direction


@wp.struct
class Krylov:
    # By unknown, sorted by particle. The first three are addresses.
    residuals: Words  # of its force, which conjugate gradients take as their right side
    solutions: Words  # of what they find
    inertias: Words
    inputs: Words  # its velocity on the trace
    outputs: Words  # its force on the trace
    weights: wp.array[f64]
    residual: wp.array[f64]
    multipliers: wp.array[f64]  # the solution: the adjoint of its force
    directions: wp.array2d[f64]  # (unknowns, DIRECTIONS)
    products: wp.array2d[f64]
    starts: wp.array[int]  # (particles + 1,)
    dots: wp.array[Dots]  # by place
    progress: wp.array[Progress]  # by island
    iteration: wp.array[int]  # (1,)
    going: wp.array[int]  # (1,)
    failures: wp.array[int]  # (worlds,) 1 once a solve has not converged


@wp.func
def unknowns_at(krylov: Krylov, islands: Islands, place: int):  # type: ignore[no-untyped-def]
    """None unless its island is going."""
    first = krylov.starts[islands.particles[place]]
    end = krylov.starts[islands.particles[place] + 1]
    return range(first, wp.where(krylov.progress[islands.runs.of[place]].going == 1, end, first))


@wp.kernel
def take_right_side(launch: LaunchRange, words: Words, islands: Islands, krylov: Krylov) -> None:
    for place in grid_stride(launch, wp.tid()):
        particle = islands.particles[place]
        square = f64(ZERO)
        for k in range(krylov.starts[particle], krylov.starts[particle + 1]):
            krylov.weights[k] = ONE / wp.max(number_at(krylov.inertias[k]), f64(1e-100))
            krylov.residual[k] = take_adjoint(words, TOTAL, krylov.inputs[k])
            krylov.multipliers[k] = ZERO
            square += krylov.weights[k] * krylov.residual[k] * krylov.residual[k]
        krylov.dots[place][0] = square
        if place == 0:
            krylov.iteration[0] = 0


@wp.kernel
def begin(launch: LaunchRange, islands: Islands, krylov: Krylov) -> None:
    for index in grid_stride(launch, wp.tid()):
        progress = Progress()
        if islands.states[index].iterating == 1:
            progress.square = DOTS.total(krylov.dots, islands.runs.spans[index])[0]
            progress.enough = REDUCTION * progress.square
            if progress.square > TINY:
                progress.going = 1
                raise_flag(krylov.going)
        krylov.progress[index] = progress


@wp.kernel
def feed(launch: LaunchRange, islands: Islands, krylov: Krylov) -> None:
    """Set conjugate gradients up so that their update only preconditions the right side."""
    for place in grid_stride(launch, wp.tid()):
        island = islands.runs.of[place]
        last = (krylov.iteration[0] + DIRECTIONS - 1) % DIRECTIONS
        for k in unknowns_at(krylov, islands, place):
            value = krylov.residual[k] / wp.sqrt(krylov.progress[island].square)
            if krylov.progress[island].stagnates == 1:
                value = krylov.products[k, last]
            put_number(krylov.residuals[k], MAGNIFICATION * value)
            put_number(krylov.solutions[k], ZERO)
        if place == islands.runs.spans[island].first:
            islands.states[island].solving = krylov.progress[island].going
            islands.states[island].cg_iterations = 0
            islands.states[island].cg_alpha = ZERO
            islands.states[island].cg_beta = ZERO


@wp.kernel
def begin_inner(
    launch: LaunchRange, system: LinearSystem, islands: Islands, any_solving: wp.array[int]
) -> None:
    for index in grid_stride(launch, wp.tid()):
        if islands.states[index].solving == 1:
            rz = RESIDUAL_NORMS.total(system.norms, islands.runs.spans[index]).rz
            islands.states[index].rz = rz
            islands.states[index].rz_tolerance = INNER_REDUCTION * rz
            raise_flag(any_solving)


@wp.kernel
def seed_direction(launch: LaunchRange, words: Words, islands: Islands, krylov: Krylov) -> None:
    for place in grid_stride(launch, wp.tid()):
        for k in unknowns_at(krylov, islands, place):
            direction = number_at(krylov.solutions[k]) / MAGNIFICATION
            krylov.directions[k, krylov.iteration[0] % DIRECTIONS] = direction
            add_adjoint(words, TRIAL, krylov.outputs[k], direction)


@wp.kernel
def take_product(launch: LaunchRange, words: Words, islands: Islands, krylov: Krylov) -> None:
    """The matrix is minus the transposed derivative of the forces by the velocities."""
    for place in grid_stride(launch, wp.tid()):
        latest = krylov.iteration[0] % DIRECTIONS
        dots = Dots()
        for k in unknowns_at(krylov, islands, place):
            product = -take_adjoint(words, TRIAL, krylov.inputs[k])
            krylov.products[k, latest] = product
            for j in range(latest):
                dots[j] = dots[j] + krylov.weights[k] * product * krylov.products[k, j]
        krylov.dots[place] = dots


@wp.kernel
def total_overlaps(launch: LaunchRange, islands: Islands, krylov: Krylov) -> None:
    for index in grid_stride(launch, wp.tid()):
        if index == 0:
            krylov.going[0] = 0
        if krylov.progress[index].going == 1:
            krylov.progress[index].overlaps = DOTS.total(krylov.dots, islands.runs.spans[index])


@wp.kernel
def orthogonalise(launch: LaunchRange, islands: Islands, krylov: Krylov) -> None:
    for place in grid_stride(launch, wp.tid()):
        latest = krylov.iteration[0] % DIRECTIONS
        dots = Dots()
        for k in unknowns_at(krylov, islands, place):
            direction = krylov.directions[k, latest]
            product = krylov.products[k, latest]
            for j in range(latest):
                overlap = krylov.progress[islands.runs.of[place]].overlaps[j]
                direction -= overlap * krylov.directions[k, j]
                product -= overlap * krylov.products[k, j]
            krylov.directions[k, latest] = direction
            krylov.products[k, latest] = product
            dots[0] = dots[0] + krylov.weights[k] * product * product
            dots[1] = dots[1] + krylov.weights[k] * product * krylov.residual[k]
            dots[2] = dots[2] + krylov.weights[k] * krylov.residual[k] * krylov.residual[k]
        krylov.dots[place] = dots


@wp.kernel
def choose_length(launch: LaunchRange, islands: Islands, krylov: Krylov) -> None:
    for index in grid_stride(launch, wp.tid()):
        if krylov.progress[index].going == 1:
            dots = DOTS.total(krylov.dots, islands.runs.spans[index])
            scale = wp.where(dots[0] > ZERO, ONE / wp.sqrt(dots[0]), ZERO)
            length = scale * dots[1]
            krylov.progress[index].scale = scale
            krylov.progress[index].length = length
            krylov.progress[index].square = dots[2] - length * length
            krylov.progress[index].stagnates = int(
                scale > ZERO and length * length < (ONE - STAGNATION) * dots[2]
            )


@wp.kernel
def take_step(launch: LaunchRange, islands: Islands, krylov: Krylov) -> None:
    for place in grid_stride(launch, wp.tid()):
        latest = krylov.iteration[0] % DIRECTIONS
        scale = krylov.progress[islands.runs.of[place]].scale
        length = krylov.progress[islands.runs.of[place]].length
        for k in unknowns_at(krylov, islands, place):
            krylov.directions[k, latest] = scale * krylov.directions[k, latest]
            krylov.products[k, latest] = scale * krylov.products[k, latest]
            krylov.multipliers[k] = krylov.multipliers[k] + length * krylov.directions[k, latest]
            krylov.residual[k] = krylov.residual[k] - length * krylov.products[k, latest]


@wp.kernel
def judge(launch: LaunchRange, per_world: int, krylov: Krylov) -> None:
    """`per_world` is the number of bodies in a world."""
    for index in grid_stride(launch, wp.tid()):
        if krylov.progress[index].going == 0:
            continue
        if krylov.progress[index].square <= krylov.progress[index].enough:
            krylov.progress[index].going = 0
        elif krylov.iteration[0] < MOST_ITERATIONS and wp.isfinite(krylov.progress[index].square):
            raise_flag(krylov.going)
        else:
            krylov.progress[index].going = 0
            krylov.failures[index // per_world] = 1


@wp.kernel
def count(launch: LaunchRange, krylov: Krylov, total: wp.array[int]) -> None:
    for _ in grid_stride(launch, wp.tid()):
        krylov.iteration[0] = krylov.iteration[0] + 1
        total[0] = total[0] + 1
