"""A camera's images, by a ray through the centre of each pixel.

The rays of a column of pixels lie in a plane, and so do those of a row. Each such *line* has a bit for every
piece whose box that plane cuts, and a pixel tests only the pieces that both its lines have.
"""

import math

import warp as wp

from mime_warp.kernels.base.algebra import HALF, HUGE, ONE, TWO, ZERO, f64, mat33, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.picture.ground import CHECKER_CONTRAST, blurred_stripes
from mime_warp.kernels.sensors.mounts import Mount, sensor_pose
from mime_warp.kernels.sensors.rays import BOX_SLACK, Hit, nearer_hit
from mime_warp.kernels.sensors.scenery import PLANE, PlacedPiece, Scenery

wp.set_module_options(OPTIONS)

WORD = wp.constant(31)  # pieces to an integer, whose sign is left alone
NO_DEPTH = wp.constant(f64(math.inf))
SKY = wp.constant(wp.vec3(0.84, 0.87, 0.91))
PLANE_SHADE = wp.constant(0.7)  # so that a white robot stands out from the floor
# Of linear light. A surface that faces them all has its full colour.
AMBIENT, SKYLIGHT, SUNLIGHT, HEADLIGHT = (wp.constant(each) for each in (0.14, 0.2, 0.44, 0.22))


@wp.struct
class Eye:
    """The camera of one world."""

    position: vec3  # m
    axes: mat33  # from its own to the world's
    pitch: f64  # of the pixels, on a screen one unit away


@wp.struct
class Film:
    width: int
    height: int
    weld: int  # see `Piece`
    eyes: wp.array[Eye]  # by world
    cut_pieces: wp.array2d[int]  # by world and line, with the columns first; and by word
    # By world, row and column
    color: wp.array[wp.uint8]  # and channel
    depth: wp.array[f64]  # m
    segmentation: wp.array[int]


@wp.struct
class Looks:
    up: wp.vec3
    to_sun: wp.vec3
    square: f64  # m: of the checker on planes
    labels: wp.array[int]  # by piece
    first_colors: wp.array[int]
    colors: wp.array[wp.vec3]  # as displayed, from 0 to 1


@wp.kernel
def place_eyes(
    launch: LaunchRange, scenery: Scenery, mounts: wp.array[Mount], fovs: wp.array[f64], film: Film
) -> None:
    for world in grid_stride(launch, wp.tid()):
        pose = sensor_pose(scenery.poses, mounts[scenery.first_world + world])
        pitch = TWO * wp.tan(HALF * fovs[scenery.first_world + world]) / f64(film.height)
        film.eyes[world] = Eye(pose.p, wp.quat_to_matrix(pose.q), pitch)


@wp.func
def from_middle(pixel: int, count: int) -> f64:
    return f64(pixel) + HALF - HALF * f64(count)


@wp.func
def extent_along(placed: PlacedPiece, direction: vec3) -> f64:
    return BOX_SLACK * wp.dot(wp.abs(direction * placed.axes), placed.half_size)


@wp.kernel
def cut_pieces(launch: LaunchRange, scenery: Scenery, film: Film) -> None:
    for index in grid_stride(launch, wp.tid()):
        world = index // (film.width + film.height)
        line = index % (film.width + film.height)
        eye = film.eyes[world]
        normal = vec3(ONE, ZERO, eye.pitch * from_middle(line, film.width))
        if line >= film.width:
            normal = vec3(ZERO, -ONE, eye.pitch * from_middle(line - film.width, film.height))
        normal = eye.axes * normal
        back = eye.axes * vec3(ZERO, ZERO, ONE)
        for word in range(film.cut_pieces.shape[1]):
            bits = int(0)
            for bit in range(wp.min(WORD, scenery.pieces.shape[0] - WORD * word)):
                placed = scenery.placed[world, WORD * word + bit]
                toward = placed.center - eye.position
                if wp.abs(wp.dot(toward, normal)) <= extent_along(placed, normal):
                    if wp.dot(toward, back) <= extent_along(placed, back):
                        bits = bits | (1 << bit)
            film.cut_pieces[index, word] = bits


@wp.func
def checker(looks: Looks, placed: PlacedPiece, eye: Eye, heading: vec3, depth: f64, facing: float) -> float:
    """From -1 to 1: a plane's squares, blurred over the pixel so that they fade out and do not flicker."""
    point = (eye.position + depth * heading - placed.center) * placed.axes / looks.square
    blur = float(eye.pitch * depth / looks.square) / wp.max(facing, 1.0e-3)
    if blur > 4.0:
        return 0.0
    x = float(point[0] - TWO * wp.floor(HALF * point[0]))
    y = float(point[1] - TWO * wp.floor(HALF * point[1]))
    return blurred_stripes(x, blur + 1.0e-3) * blurred_stripes(y, blur + 1.0e-3)


@wp.func(inline=True)
def shade(scenery: wp.ref[Scenery], looks: Looks, world: int, eye: Eye, heading: vec3, hit: Hit) -> wp.vec3:
    placed = scenery.placed[world, hit.piece]
    normal = wp.vec3(wp.normalize(placed.axes * hit.normal))
    facing = -wp.dot(normal, wp.normalize(wp.vec3(heading)))
    normal *= wp.sign(facing)
    light = AMBIENT + HEADLIGHT * wp.abs(facing) + SKYLIGHT * (0.5 + 0.5 * wp.dot(normal, looks.up))
    light += SUNLIGHT * wp.max(wp.dot(normal, looks.to_sun), 0.0)
    if scenery.pieces[hit.piece].shape == PLANE:
        light *= PLANE_SHADE + CHECKER_CONTRAST * checker(looks, placed, eye, heading, hit.distance, facing)
    return wp.sqrt(light) * looks.colors[looks.first_colors[hit.piece] + hit.color]  # a gamma of 2


@wp.kernel
def expose(launch: LaunchRange, scenery: Scenery, looks: Looks, film: Film) -> None:
    for pixel in grid_stride(launch, wp.tid()):
        column = pixel % film.width
        world = pixel // film.width // film.height
        row = pixel // film.width - world * film.height
        eye = film.eyes[world]
        # Its length along the camera's axis is one, so distances along it are depths.
        heading = eye.axes * vec3(
            eye.pitch * from_middle(column, film.width), -eye.pitch * from_middle(row, film.height), -ONE
        )
        lines = world * (film.width + film.height)
        hit = Hit(HUGE, -1, 0, vec3())
        for word in range(film.cut_pieces.shape[1]):
            bits = film.cut_pieces[lines + column, word] & film.cut_pieces[lines + film.width + row, word]
            index = WORD * word
            while bits != 0:
                if bits & 1 == 1:
                    hit = nearer_hit(scenery, world, index, eye.position, heading, film.weld, hit)
                bits = bits >> 1
                index += 1
        color = SKY
        film.depth[pixel] = wp.where(hit.piece < 0, NO_DEPTH, hit.distance)
        film.segmentation[pixel] = -1
        if hit.piece >= 0:
            film.segmentation[pixel] = looks.labels[hit.piece]
            color = shade(scenery, looks, world, eye, heading, hit)
        for channel in range(3):
            film.color[3 * pixel + channel] = wp.uint8(wp.min(255.0 * color[channel] + 0.5, 255.0))
