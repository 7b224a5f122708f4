"""The films between rigid swimmers. Each acts at one point, against squeezing and against sliding."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    HUGE,
    ONE,
    TAU,
    THREE,
    TINY,
    ZERO,
    block_of,
    f64,
    identity,
    inverse_of_positive,
    vec3,
)
from mime_warp.kernels.base.kd_trees import after, cell_index, is_leaf, slots_of
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.coupled_types import Coupling, PairFilm, first_slot
from mime_warp.kernels.fluids.far_flows import FarFlows
from mime_warp.kernels.fluids.films import Film, added, film_at, film_share, shift_of, squeeze_factor
from mime_warp.kernels.fluids.queries import nearest_of
from mime_warp.kernels.fluids.thresholds import FILM_REACH, FILM_SLOTS, PAIR_REACH
from mime_warp.kernels.fluids.types import Shapes, Skin, Solids, Swimmers, deforms

wp.set_module_options(OPTIONS)


@wp.struct
class Damper:
    position: vec3  # m
    normal: vec3
    squeezing: f64  # m: its resistances, over the viscosity
    sliding: f64


@wp.func
def reach_between(shapes: Shapes, swimmers: Swimmers, first: int, second: int) -> f64:
    one = shapes.items[swimmers.items[first].shape].spacing
    other = shapes.items[swimmers.items[second].shape].spacing
    return PAIR_REACH * wp.sqrt(HALF * (one * one + other * other))


@wp.func
def may_have_film(shapes: Shapes, swimmers: Swimmers, far: FarFlows, first: int, second: int) -> bool:
    """The bodies of one mechanism may overlap, and have none."""
    one = swimmers.items[first]
    other = swimmers.items[second]
    reach = (
        shapes.items[one.shape].radius
        + shapes.items[other.shape].radius
        + reach_between(shapes, swimmers, first, second)
    )
    return (
        wp.length_sq(far.centers[first] - far.centers[second]) < reach * reach
        and not (deforms(one) or deforms(other))
        and swimmers.meets[one.group, other.group] == 1
        and swimmers.surveys[first].mechanism != swimmers.surveys[second].mechanism
    )


@wp.kernel
def list_neighbours(
    launch: LaunchRange, shapes: Shapes, swimmers: Swimmers, far: FarFlows, coupling: Coupling
) -> None:
    """Where there are more than slots, the nearest stay."""
    for index in grid_stride(launch, wp.tid()):
        world = swimmers.items[index].world
        first = first_slot(index)
        for slot in range(first, first + FILM_SLOTS):
            coupling.films[slot].other = -1
        cell = int(1)
        while cell > 0:
            box = far.forest.cells[cell_index(far.forest, world, cell)]
            is_near = (
                wp.length(box.center - far.centers[index]) < box.radius + (THREE + PAIR_REACH) * far.largest
            )
            if is_near and not is_leaf(far.forest, cell):
                cell = 2 * cell
                continue
            members = slots_of(far.forest, world, cell)
            for member in range(members.first, wp.where(is_near, members.end, 0)):
                other = far.forest.order[member]
                if other == index or not may_have_film(shapes, swimmers, far, index, other):
                    continue
                farthest = wp.length_sq(far.centers[other] - far.centers[index])
                chosen = int(-1)
                for slot in range(first, first + FILM_SLOTS):
                    square = f64(HUGE)
                    if coupling.films[slot].other >= 0:
                        square = wp.length_sq(far.centers[coupling.films[slot].other] - far.centers[index])
                    if square > farthest:
                        farthest = square
                        chosen = slot
                if chosen >= 0:
                    coupling.films[chosen].other = other
            cell = after(cell)


@wp.func
def thickness_of(swimmers: Swimmers, first: int, second: int, clearance: f64) -> f64:
    survey = swimmers.surveys[first]
    survey.is_supported = survey.is_supported * swimmers.surveys[second].is_supported
    survey.gap = wp.min(survey.gap, swimmers.surveys[second].gap)
    rough = wp.where(swimmers.items[first].roughness > swimmers.items[second].roughness, first, second)
    return wp.max(
        clearance - shift_of(swimmers.items[rough], survey, clearance), swimmers.items[rough].roughness
    )


@wp.func
def unresolved(thickness: f64, reach: f64) -> f64:
    """The fraction of a squeeze film that two bodies' points miss, fitted to the series for two spheres."""
    rest = wp.max(ONE - thickness / reach, ZERO)
    return rest * rest * rest


@wp.func
def between_spheres(shapes: Shapes, swimmers: Swimmers, far: FarFlows, first: int, second: int) -> Damper:
    radius = shapes.items[swimmers.items[first].shape].radius
    other_radius = shapes.items[swimmers.items[second].shape].radius
    offset = far.centers[first] - far.centers[second]
    clearance = wp.length(offset) - radius - other_radius
    thickness = thickness_of(swimmers, first, second, clearance)
    reach = reach_between(shapes, swimmers, first, second)
    reduced = radius * other_radius / (radius + other_radius)
    return Damper(
        far.centers[first] - (radius + HALF * clearance) * wp.normalize(offset),
        wp.normalize(offset),
        THREE * TAU * reduced * reduced / thickness * unresolved(thickness, reach),
        TAU * reduced * wp.max(wp.log(HALF * reach / thickness), ZERO),
    )


@wp.func
def between_shapes(
    shapes: Shapes, solids: Solids, swimmers: Swimmers, skin: Skin, first: int, second: int
) -> Damper:
    """From the samples of the `first`, with the `second` as their wall."""
    swimmer = swimmers.items[first]
    reach = reach_between(shapes, swimmers, first, second)
    least = f64(HUGE)
    shift = f64(ZERO)
    total = Film()
    normal = vec3()
    sweep = int(0)
    while sweep < 2 and (sweep == 0 or least < reach):  # the first only finds the least clearance
        total = Film()
        normal = vec3()
        for point in range(swimmer.points.first, swimmer.points.end):
            within = reach + FILM_REACH * shapes.items[swimmer.shape].spacing
            wall = nearest_of(solids, swimmers.items[second].solid, swimmers.positions[point], within)
            if wall.solid >= 0:
                share = film_share(swimmer, shapes.items[swimmer.shape], wall, within)
                film, clearance = film_at(
                    shapes, solids, swimmers, skin, point, wall, share, shift, HALF * reach
                )
                least = wp.min(least, clearance)
                total = added(total, film)
                normal += film.squeeze * wall.normal
        shift = wp.max(least - thickness_of(swimmers, first, second, least), ZERO)
        sweep += 1
    thickness = thickness_of(swimmers, first, second, least)
    return Damper(
        solids.frames[swimmer.solid].position + total.squeeze_moment / wp.max(total.squeeze, TINY),
        wp.normalize(normal),
        total.squeeze * squeeze_factor(total, wp.min(thickness, reach)) * unresolved(thickness, reach),
        total.shear,
    )


@wp.func
def compliance_at(coupling: Coupling, swimmer: int, arm: vec3) -> wp.mat33d:
    whole = coupling.impedances[swimmer].compliance
    cross = wp.skew(arm)
    coupled = cross * block_of(whole, 3, 0)
    return block_of(whole, 0, 0) - coupled - wp.transpose(coupled) - cross * block_of(whole, 3, 3) * cross


@wp.kernel
def measure_films(
    launch: LaunchRange,
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    skin: Skin,
    far: FarFlows,
    coupling: Coupling,
) -> None:
    """Once the impedances are known. A pair has a film only if each lists the other."""
    for slot in grid_stride(launch, wp.tid()):
        index = slot // FILM_SLOTS
        other = coupling.films[slot].other
        coupling.films[slot].entry = -1
        for theirs in range(first_slot(other), wp.where(other < 0, first_slot(other), first_slot(other + 1))):
            if coupling.films[theirs].other == index:
                coupling.films[slot].entry = wp.min(slot, theirs)
        if coupling.films[slot].entry != slot:
            continue
        own_shape = shapes.items[swimmers.items[index].shape]
        other_shape = shapes.items[swimmers.items[other].shape]
        damper = Damper()
        if own_shape.is_round * other_shape.is_round == 1:
            damper = between_spheres(shapes, swimmers, far, index, other)
        else:
            finer = wp.where(own_shape.spacing <= other_shape.spacing, index, other)
            damper = between_shapes(shapes, solids, swimmers, skin, finer, index + other - finer)
        viscosity = wp.sqrt(swimmers.items[index].viscosity * swimmers.items[other].viscosity)
        across = wp.outer(damper.normal, damper.normal)
        root = wp.sqrt(viscosity * damper.squeezing) * across + wp.sqrt(viscosity * damper.sliding) * (
            identity() - across
        )
        arm = damper.position - far.centers[index]
        other_arm = damper.position - far.centers[other]
        own = root * (compliance_at(coupling, index, arm) + compliance_at(coupling, other, other_arm)) * root
        coupling.films[slot] = PairFilm(
            other, slot, root, arm, other_arm, inverse_of_positive(identity() + own), own
        )
