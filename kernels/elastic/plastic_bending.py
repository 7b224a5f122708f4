"""The bending of shells that yield. Each triangle has layers, and each layer flows in plane stress.

A layer's strain is its height times the triangle's curvature, which is linear in the angles at its sides.
The layers' tangents fill the couplings of `bending.py`, whose kernels then apply the Hessian.
"""

import math

import warp as wp

from mime_warp.kernels.base.algebra import TAU, ZERO, f64, identity, mat33, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.bending import (
    BendingStencils,
    Coupling,
    coupled_numbers,
    dihedral_angle,
)
from mime_warp.kernels.elastic.edges import edges_of
from mime_warp.kernels.elastic.plasticity import Flow, return_map
from mime_warp.kernels.elastic.yielding import Commit, has_moved
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.linear_system import TermSums
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)

# Gauss's points in half of the thickness; the other half mirrors it. They give both the elastic moment and
# the fully plastic one exactly.
HEIGHTS = wp.constant(vec3(0.5 - math.sqrt(0.15), 0.5, 0.5 + math.sqrt(0.15)))
SHARES = wp.constant(vec3(5.0 / 18.0, 8.0 / 18.0, 5.0 / 18.0))


@wp.struct
class Plate:
    """A triangle, as it bends."""

    stencils: wp.vec3i  # at its sides; -1 for a free one
    body: int
    row: int  # of its `BendingSet`
    straining: mat33  # takes its angles to the strain at its surface, in the coordinates of `return_map`
    folding: mat33  # and back
    gauges: vec3  # Pa
    volume: f64  # m^3
    yield_stress: f64  # Pa
    hardening: f64  # Pa
    damping: f64  # s


@wp.struct
class BendingSet:
    """Checkpoints hold this, so its layout must stay."""

    angles: mat33  # rad from rest, by layer and side: those at which the layer has no stress
    strains: vec3  # by layer: the equivalent plastic strain


@wp.struct
class Plates:
    items: wp.array[Plate]
    sets: wp.array[BendingSet]
    sides: wp.array[wp.vec2i]  # by stencil: the two on it, each as 3 times its plate plus its number; or -1
    starts: wp.array[f64]  # rad from rest, by stencil, as the substep begins
    moments: wp.array[vec3]  # N m, by side, at the trial velocities
    tangents: wp.array[mat33]  # N m/rad
    slope_errors: wp.array[f64]  # W


@wp.func
def angle_at(
    particles: Particles, stencils: BendingStencils, index: int, velocities: wp.array[vec6], time: f64
) -> f64:
    edges = edges_of(particles, stencils.items[index].particles, velocities, time)
    angle, _by_edge, _by_first, _by_second = dihedral_angle(edges[0], edges[1], edges[2])
    return angle - stencils.items[index].rest


@wp.func
def by_side(plate: Plate, values: wp.array[f64]) -> vec3:
    result = vec3()
    for k in range(3):
        if plate.stencils[k] >= 0:
            result[k] = values[plate.stencils[k]]
    return result


@wp.func
def unwrapped(angles: vec3, starts: vec3) -> vec3:
    """Newton's iterates may take a sharp fold past half a turn, where its angle would jump."""
    result = vec3(angles)
    for k in range(3):
        result[k] = angles[k] - TAU * wp.round((angles[k] - starts[k]) / TAU)
    return result


@wp.func
def layer_flow(plate: Plate, earlier: BendingSet, angles: vec3, layer: int) -> Flow:
    heights = HEIGHTS
    trial = heights[layer] * (plate.straining * (angles - earlier.angles[layer]))
    strength = plate.yield_stress + plate.hardening * earlier.strains[layer]
    return return_map(trial, plate.gauges, vec3(strength, plate.hardening, ZERO))


@wp.func
def moments_of(plate: Plate, earlier: BendingSet, angles: vec3, starts: vec3, dt: f64):  # type: ignore[no-untyped-def]
    """The moments at its sides, and their derivatives by the `angles`, in a substep from `starts`."""
    heights = HEIGHTS
    shares = SHARES
    viscous = plate.damping / (f64(3.0) * dt)
    stress = viscous * (plate.straining * (angles - starts))
    tangent = viscous * identity()
    for layer in range(3):
        flow = layer_flow(plate, earlier, angles, layer)
        stress += shares[layer] * heights[layer] * flow.elastic
        tangent += shares[layer] * heights[layer] * heights[layer] * flow.tangent
    back = plate.volume * wp.transpose(plate.straining)
    return back * stress, back * tangent * plate.straining


@wp.kernel
def measure_starts(
    launch: LaunchRange, particles: Particles, stencils: BendingStencils, plates: Plates
) -> None:
    for index in grid_stride(launch, wp.tid()):
        plates.starts[index] = angle_at(particles, stencils, index, particles.safe, ZERO)


@wp.kernel
def linearise_plates(
    launch: LaunchRange, particles: Particles, islands: Islands, stencils: BendingStencils, plates: Plates
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        plate = plates.items[index]
        if islands.states[islands.label[plate.body]].iterating == 1:
            starts = by_side(plate, plates.starts)
            angles = unwrapped(by_side(plate, stencils.angles), starts)
            moments, tangent = moments_of(
                plate, plates.sets[plate.row], angles, starts, particles.substeps[plate.body].dt
            )
            plates.moments[index] = moments
            plates.tangents[index] = tangent


@wp.kernel
def gather_couplings(
    launch: LaunchRange, islands: Islands, plates: Plates, stencils: BendingStencils
) -> None:
    """And the moments."""
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        if islands.states[islands.label[stencils.items[index].body]].iterating == 0:
            continue
        coupling = Coupling()
        others = coupled_numbers(index)
        weights = coupling.weights
        moment = f64(ZERO)
        for k in range(2):
            side = plates.sides[index][k]
            if side >= 0:
                row = plates.tangents[side // 3][side % 3]
                moment += plates.moments[side // 3][side % 3]
                weights[0] = weights[0] + row[side % 3]
                for turn in range(1, 3):
                    other = plates.items[side // 3].stencils[(side + turn) % 3]
                    if other >= 0:
                        others[2 * k + turn] = other
                        weights[2 * k + turn] = row[(side + turn) % 3]
        stencils.couplings[index] = Coupling(others, weights)
        stencils.moments[index] = moment


@wp.kernel
def evaluate_plates(
    launch: LaunchRange, particles: Particles, islands: Islands, stencils: BendingStencils, plates: Plates
) -> None:
    """Once the angles have been tried."""
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        plate = plates.items[index]
        island = islands.label[plate.body]
        if islands.states[island].line_search_trial == 0:
            continue
        angles = vec3()
        rates = vec3()
        modelled_rates = vec3()
        for k in range(3):
            if plate.stencils[k] >= 0:
                trial = stencils.trials[plate.stencils[k]]
                angles[k] = trial.angle
                rates[k] = trial.rate
                modelled_rates[k] = trial.modelled_rate
        dt = particles.substeps[island].dt
        starts = by_side(plate, plates.starts)
        moments, _tangent = moments_of(plate, plates.sets[plate.row], unwrapped(angles, starts), starts, dt)
        changes = islands.states[island].step_length * dt * modelled_rates
        modelled = plates.moments[index] + plates.tangents[index] * changes
        plates.slope_errors[index] = wp.dot(moments, rates) - wp.dot(modelled, modelled_rates)


@wp.func
def counted_plate(plates: Plates, stencil: int, k: int) -> int:
    """That on one side of a stencil, or -1. Each plate is counted at the greatest of its stencils alone."""
    side = plates.sides[stencil][k]
    if side < 0:
        return -1
    return wp.where(wp.max(plates.items[side // 3].stencils) == stencil, side // 3, -1)


@wp.kernel
def gather_plate_errors(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    stencils: BendingStencils,
    plates: Plates,
    sums: TermSums,
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        particle = item_at(launch, rank)
        if islands.states[islands.label[particles.body[particle]]].line_search_trial == 0:
            continue
        error = f64(ZERO)
        for place in range(stencils.corner_starts[particle], stencils.corner_starts[particle + 1]):
            if stencils.corners[place] & 3 == 0:
                for k in range(2):
                    plate = counted_plate(plates, stencils.corners[place] >> 2, k)
                    if plate >= 0:
                        error += plates.slope_errors[plate]
        sums.slope_error[particle] = sums.slope_error[particle] + error


@wp.kernel
def commit_plates(
    launch: LaunchRange, commit: Commit, particles: Particles, stencils: BendingStencils, plates: Plates
) -> None:
    for index in grid_stride(launch, wp.tid()):
        plate = plates.items[index]
        if not has_moved(commit, plate.body):
            continue
        ends = vec3()
        for k in range(3):
            if plate.stencils[k] >= 0:
                dt = particles.substeps[plate.body].dt
                ends[k] = angle_at(particles, stencils, plate.stencils[k], particles.safe, dt)
        angles = unwrapped(ends, by_side(plate, plates.starts))
        earlier = plates.sets[plate.row]
        rests = earlier.angles
        strains = earlier.strains
        heights = HEIGHTS
        for layer in range(3):
            flow = layer_flow(plate, earlier, angles, layer)
            if flow.plastic > ZERO:
                rests[layer] = angles - plate.folding * flow.elastic / heights[layer]
                strains[layer] = strains[layer] + flow.plastic
        plates.sets[plate.row] = BendingSet(rests, strains)
