"""A picture in three passes: probes of the sky, a ray for each pixel, then more rays along edges."""

import warp as wp

from mime_warp.kernels.picture.ambient import TILE, Probe, openness, sky_direction
from mime_warp.kernels.picture.ground import Plane, nearer_plane_hit
from mime_warp.kernels.picture.surface import FAR, Hit, Surface, blocks, nearer_hit

wp.set_module_options({"enable_backward": False})

BACKDROP = wp.constant(wp.vec3(0.84, 0.87, 0.91))
SKY = wp.constant(wp.vec3(0.40, 0.43, 0.49))
BOUNCE = wp.constant(wp.vec3(0.22, 0.20, 0.19))
SUN = wp.constant(wp.vec3(0.60, 0.56, 0.49))
HEADLIGHT = wp.constant(0.14)
EDGE_CONTRAST = wp.constant(0.07)
SKY_REACH = wp.constant(0.25)  # what is further from a spot than this takes none of its sky


@wp.struct
class View:
    """In picture units. Directions are unit vectors, but for the two that step across the picture."""

    eye: wp.vec3
    top_left: wp.vec3  # from the eye to that corner of a screen one unit away
    pixel_right: wp.vec3
    pixel_down: wp.vec3
    up: wp.vec3
    to_sun: wp.vec3
    probes: wp.array2d[Probe]  # a grid laid over the picture
    probe_spacing: float  # pixels


@wp.struct
class Scenery:
    moving: Surface
    fixed: Surface
    glass: Surface  # only tints what lies behind it, and casts no shadow
    planes: wp.array[Plane]


@wp.func
def ray_through(view: View, pixel: wp.vec2) -> wp.vec3:
    """`pixel` is measured to the right and down from the picture's top left corner."""
    return wp.normalize(view.top_left + pixel[0] * view.pixel_right + pixel[1] * view.pixel_down)


@wp.func
def first_hit(scenery: Scenery, view: View, direction: wp.vec3) -> Hit:
    """The nearest opaque thing that the eye sees along `direction`."""
    hit = Hit()
    hit.distance = FAR
    for index in range(scenery.planes.shape[0]):
        hit = nearer_plane_hit(scenery.planes[index], view.eye, direction, wp.length(view.pixel_right), hit)
    hit = nearer_hit(scenery.moving, view.eye, direction, hit)
    return nearer_hit(scenery.fixed, view.eye, direction, hit)


@wp.func
def is_clear(scenery: Scenery, start: wp.vec3, direction: wp.vec3, reach: float) -> bool:
    if blocks(scenery.moving, start, direction, reach):
        return False
    return not blocks(scenery.fixed, start, direction, reach)


@wp.func
def shade(scenery: Scenery, view: View, pixel: wp.vec2, direction: wp.vec3, hit: Hit) -> wp.vec3:
    point = view.eye + hit.distance * direction
    facing = wp.abs(wp.dot(hit.normal, direction))
    light = wp.lerp(BOUNCE, SKY, 0.5 + 0.5 * wp.dot(hit.normal, view.up)) + wp.vec3(HEADLIGHT * facing)
    light *= 0.25 + 0.75 * openness(view.probes, pixel / view.probe_spacing, point, hit)
    highlight = float(0.0)
    sunlight = wp.dot(hit.normal, view.to_sun)
    if sunlight > 0.0:
        if is_clear(scenery, point + hit.lift, view.to_sun, FAR):
            light += sunlight * SUN
            if hit.gloss > 0.0:
                alignment = wp.max(wp.dot(hit.normal, wp.normalize(view.to_sun - direction)), 0.0)
                highlight = 0.16 * hit.gloss * wp.pow(alignment, 48.0)
    return wp.cw_mul(light, hit.color) + wp.vec3(highlight)


@wp.func
def trace(scenery: Scenery, view: View, pixel: wp.vec2) -> wp.vec3:
    """The colour at `pixel`, encoded for display with a gamma of 2."""
    direction = ray_through(view, pixel)
    hit = first_hit(scenery, view, direction)
    color = BACKDROP
    if hit.distance < FAR:
        # Haze begins behind the subject, and spares the picture a hard horizon.
        depth = wp.max(hit.distance / wp.length(view.eye) - 1.2, 0.0)
        color = wp.lerp(BACKDROP, shade(scenery, view, pixel, direction, hit), 1.0 / (1.0 + depth * depth))
    pane = nearer_hit(scenery.glass, view.eye, direction, hit)
    if pane.distance < hit.distance:
        grazing = 1.0 - wp.abs(wp.dot(pane.normal, direction))
        color = wp.lerp(color, 0.7 * pane.color, 0.2 + 0.55 * grazing * grazing)
    return wp.vec3(wp.sqrt(color[0]), wp.sqrt(color[1]), wp.sqrt(color[2]))


@wp.kernel
def probe_sky(scenery: Scenery, view: View, rays: int) -> None:
    """Fill `view.probes`, casting `rays` from each."""
    row, column = wp.tid()
    direction = ray_through(view, view.probe_spacing * wp.vec2(float(column) + 0.5, float(row) + 0.5))
    hit = first_hit(scenery, view, direction)
    probe = Probe()
    if hit.distance < FAR:
        probe.point = view.eye + hit.distance * direction
        probe.normal = hit.normal
        for ray in range(rays):
            index = (ray * TILE + row % TILE) * TILE + column % TILE
            toward = sky_direction(hit.normal, index, rays * TILE * TILE)
            if is_clear(scenery, probe.point + hit.lift, toward, SKY_REACH):
                probe.openness += 1.0 / float(rays)
    view.probes[row, column] = probe


@wp.kernel
def draft_pixels(scenery: Scenery, view: View, draft: wp.array2d[wp.vec3]) -> None:
    row, column = wp.tid()
    draft[row, column] = trace(scenery, view, wp.vec2(float(column) + 0.5, float(row) + 0.5))


@wp.kernel
def finish_pixels(
    scenery: Scenery,
    view: View,
    draft: wp.array2d[wp.vec3],
    subpixels: wp.array[wp.vec2],
    picture: wp.array3d[wp.uint8],
) -> None:
    """Fill `picture` (rows, columns, 3), tracing edges again at `subpixels`, which lie in [0, 1]^2."""
    row, column = wp.tid()
    color = draft[row, column]
    sideways = draft[row, wp.max(column - 1, 0)] + draft[row, wp.min(column + 1, draft.shape[1] - 1)]
    upright = draft[wp.max(row - 1, 0), column] + draft[wp.min(row + 1, draft.shape[0] - 1), column]
    # Second differences see edges, but not the slopes of smooth shading.
    if wp.max(wp.abs(sideways - 2.0 * color) + wp.abs(upright - 2.0 * color)) > EDGE_CONTRAST:
        for index in range(subpixels.shape[0]):
            color += trace(scenery, view, wp.vec2(float(column), float(row)) + subpixels[index])
        color /= float(subpixels.shape[0] + 1)
    for channel in range(3):
        picture[row, column, channel] = wp.uint8(wp.clamp(255.0 * color[channel] + 0.5, 0.0, 255.0))
