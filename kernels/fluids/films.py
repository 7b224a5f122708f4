"""Lubrication: the resistance of the thin films of fluid that a swimmer's points cannot resolve.

A film of thickness h and area A resists sliding by A / h, as in Couette's flow. It resists squeezing by
3 A^2 / (2 pi h^3), which is exact both for a disc and, with the area where it is under twice h, for a sphere.
Each counts only beyond what it would be at the clearance that the points do resolve.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    FOUR,
    HALF,
    HUGE,
    ONE,
    TAU,
    THREE,
    TINY,
    TWO,
    ZERO,
    f64,
    identity,
    mat33,
    vec3,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.tracing import is_traced, revalued
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.cavities import Anchor
from mime_warp.kernels.fluids.queries import Near, nearest_on, nearest_wall
from mime_warp.kernels.fluids.thresholds import (
    FILM_FADE,
    FILM_REACH,
    LEAST_CAVITY_CLEARANCE,
    LEAST_HEIGHT,
    TOUCH_GAPS,
    TOUCHING_FILM_MASS,
)
from mime_warp.kernels.fluids.types import (
    FLAT,
    Sample,
    Shape,
    Shapes,
    Skin,
    Solids,
    Survey,
    Swimmer,
    Swimmers,
    deforms,
    point_axes,
    template_of,
)

wp.set_module_options(OPTIONS)


@wp.struct
class Film:
    """Sums over the samples that face a wall. Moments are about the swimmer's centre."""

    squeeze: f64  # of area over h^2
    cubes: f64  # 1/m: of area over h^3
    shear: f64  # m: of area over h, less that at the resolved clearance
    squeeze_moment: vec3
    shear_moment: vec3
    spread: mat33  # the second moment of `squeeze`


@wp.struct
class Films:
    """By point."""

    walls: wp.array[Near]
    clearances: wp.array[f64]  # m: the least of its samples'
    items: wp.array[Film]


@wp.func
def added(first: Film, second: Film) -> Film:
    return Film(
        first.squeeze + second.squeeze,
        first.cubes + second.cubes,
        first.shear + second.shear,
        first.squeeze_moment + second.squeeze_moment,
        first.shear_moment + second.shear_moment,
        first.spread + second.spread,
    )


@wp.func
def film_reach(shape: Shape, survey: Survey) -> f64:
    """In m: a point that is further from the walls has no film."""
    return (LEAST_HEIGHT + FILM_REACH) * shape.spacing + TOUCH_GAPS * survey.gap


@wp.func
def film_share(swimmer: Swimmer, shape: Shape, wall: Near, reach: f64) -> f64:
    """A point's film ends at its `reach` with a small jump. Derivatives and fine tolerances let it fade."""
    share = wp.min((reach - wall.distance) / (FILM_FADE * shape.spacing), ONE)
    return revalued(share, wp.lerp(share, ONE, swimmer.fineness))


@wp.func
def resolved_clearance(shape: Shape, anchor: Anchor) -> f64:
    return shape.spacing * wp.where(anchor.mode == FLAT, LEAST_HEIGHT, LEAST_CAVITY_CLEARANCE)


@wp.func
def has_closed_form(shape: Shape, anchor: Anchor) -> bool:
    return shape.is_round == 1 and anchor.mode == FLAT


@wp.func
def is_touching(survey: Survey, least: f64) -> bool:
    return survey.is_supported == 1 and least < TOUCH_GAPS * survey.gap


@wp.func
def film_mass_of(survey: Survey, least: f64, resistance: f64) -> f64:
    """In kg, of a film of that `resistance` to squeezing. See `TOUCHING_FILM_MASS`."""
    return wp.where(is_touching(survey, least), resistance * survey.dt, ZERO)


@wp.func
def squeezed_share(solids: Solids, wall: int, film_mass: f64) -> f64:
    return ONE / (ONE + film_mass * solids.items[wall].inverse_mass / TOUCHING_FILM_MASS)


@wp.func
def shift_of(swimmer: Swimmer, survey: Survey, least: f64) -> f64:
    """In m. Contact holds bodies up to a gap apart, where they would truly be as near as their roughness."""
    return wp.where(is_touching(survey, least), wp.max(least - swimmer.roughness, ZERO), ZERO)


@wp.func
def facing_area(swimmer: Swimmer, sample: Sample, normal: vec3) -> f64:
    """Either side of a shell may face a wall."""
    area = -wp.dot(sample.area, normal)
    return wp.where(swimmer.half_thickness > ZERO, wp.abs(area), wp.max(area, ZERO))


@wp.func
def film_at(  # type: ignore[no-untyped-def]
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    skin: Skin,
    point: int,
    wall: Near,
    share: f64,
    shift: f64,
    resolved: f64,
):
    """Of a point's samples against the plane of a `wall`. Also their least clearance, with no `shift`."""
    swimmer = swimmers.items[swimmers.owners[point]]
    center = solids.frames[swimmer.solid].position
    axes = point_axes(shapes, solids, swimmer)
    span = shapes.points[template_of(shapes, swimmer, point)].samples
    height = wall.distance - wp.dot(swimmers.positions[point] - center, wall.normal) - swimmer.half_thickness
    film = Film()
    least = f64(HUGE)
    for place in range(span.first, span.end):
        sample = Sample()
        if deforms(swimmer):
            sample = skin.samples[swimmer.vertices.first + place]
            sample.position = sample.position - center
        else:
            sample = Sample(axes * shapes.samples[place].position, axes * shapes.samples[place].area)
        clearance = height + wp.dot(sample.position, wall.normal)
        least = wp.min(least, clearance)
        inverse = ONE / wp.max(clearance - shift, swimmer.roughness)
        area = share * facing_area(swimmer, sample, wall.normal)
        squeeze = area * inverse * inverse
        shear = area * wp.max(inverse - ONE / resolved, ZERO)
        moment = squeeze * sample.position
        film = added(
            film,
            Film(
                squeeze,
                squeeze * inverse,
                shear,
                moment,
                shear * sample.position,
                wp.outer(moment, sample.position),
            ),
        )
    return film, least


@wp.func
def squeeze_factor(film: Film, clearance: f64) -> f64:
    """In m: times `film.squeeze` and the viscosity, its resistance. A narrow film drains more easily."""
    mean = film.squeeze_moment / wp.max(film.squeeze, TINY)
    spread = film.spread / wp.max(film.squeeze, TINY) - wp.outer(mean, mean)
    spread += clearance * clearance * identity()
    roundness = wp.sqrt(
        wp.max(TWO - TWO * wp.ddot(spread, spread) / (wp.trace(spread) * wp.trace(spread)), ZERO)
    )
    return THREE / TAU * film.squeeze * clearance * wp.min(roundness, ONE)


@wp.func
def curvature_of(film: Film, clearance: f64):  # type: ignore[no-untyped-def]
    """How round the body is at the film, from 0 if flat to 1 for a sphere; and its radius there, in m."""
    roundness = wp.clamp(TWO - TWO * clearance * film.cubes / wp.max(film.squeeze, TINY), ZERO, ONE)
    return roundness, HALF * film.squeeze * film.squeeze / wp.max(TAU * film.cubes, TINY)


@wp.func
def sphere_film(thickness: f64):  # type: ignore[no-untyped-def]
    """The singular parts of a unit sphere's resistances near a plane.

    They are to approaching, to sliding, of sliding with rolling, and to rolling (Cox and Brenner 1967;
    O'Neill and Stewartson 1967).
    """
    log = -wp.log(thickness)
    return (
        THREE
        * TAU
        * wp.vec4d(
            ONE / thickness + log * (f64(0.2) + thickness / f64(21.0)),
            log * (f64(8.0 / 15.0) + f64(64.0 / 375.0) * thickness),
            log * (f64(2.0 / 15.0) + f64(86.0 / 375.0) * thickness),
            FOUR / THREE * log * (f64(0.4) + f64(66.0 / 125.0) * thickness),
        )
    )


@wp.kernel
def find_clearances(
    launch: LaunchRange,
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    skin: Skin,
    anchors: wp.array[Anchor],
    films: Films,
) -> None:
    for point in grid_stride(launch, wp.tid()):
        index = swimmers.owners[point]
        swimmer = swimmers.items[index]
        shape = shapes.items[swimmer.shape]
        reach = film_reach(shape, swimmers.surveys[index])
        room = swimmers.surveys[index].distance - wp.length(
            swimmers.positions[point] - solids.frames[swimmer.solid].position
        )
        wall = Near(-1, reach, vec3(), -1)
        if is_traced():  # the search has been made
            wall = films.walls[point]
            if wall.solid >= 0:
                wall = nearest_on(solids, wall.solid, wall.triangle, swimmers.positions[point], HUGE)
        elif room < reach and not has_closed_form(shape, anchors[index]):
            wall = nearest_wall(solids, swimmer, swimmers.positions[point], reach)
        films.walls[point] = wall
        films.clearances[point] = HUGE
        if wall.solid >= 0:
            _film, least = film_at(shapes, solids, swimmers, skin, point, wall, ZERO, ZERO, ONE)
            films.clearances[point] = least


@wp.func
def least_clearance(swimmer: Swimmer, films: Films) -> f64:
    least = f64(HUGE)
    for point in range(swimmer.points.first, swimmer.points.end):
        least = wp.min(least, films.clearances[point])
    return least


@wp.kernel
def sum_films(
    launch: LaunchRange,
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    skin: Skin,
    anchors: wp.array[Anchor],
    films: Films,
) -> None:
    for point in grid_stride(launch, wp.tid()):
        if films.walls[point].solid >= 0:
            index = swimmers.owners[point]
            swimmer = swimmers.items[index]
            shift = shift_of(swimmer, swimmers.surveys[index], least_clearance(swimmer, films))
            shape = shapes.items[swimmer.shape]
            resolved = resolved_clearance(shape, anchors[index])
            wall = films.walls[point]
            share = film_share(swimmer, shape, wall, film_reach(shape, swimmers.surveys[index]))
            film, _least = film_at(shapes, solids, swimmers, skin, point, wall, share, shift, resolved)
            films.items[point] = film
