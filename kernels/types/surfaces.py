"""The bodies' surfaces over one move, from the safe velocities toward the trial ones."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, f64, mat33, quat, vec3
from mime_warp.kernels.base.thresholds import SEARCH_SLACK
from mime_warp.kernels.types.particles import DEFORMABLE, Body

# The last number of a row of `Surfaces.triangles`, and its bits.
FLAGS = wp.constant(3)
OWN_CORNERS = wp.constant(7)
OWN_PARTS = wp.constant(63)  # corners and edges
INTERNAL_SHIFT = wp.constant(6)


@wp.struct
class Move:
    """What a body's next collision pass checks."""

    move_fraction: f64  # of the way from its safe velocities to its trial ones
    curved: int  # whether its vertices follow their arcs, or go straight


@wp.struct
class Path:
    """A vertex is at first + t (last - first) + 4 t (1 - t) bulge, in the world, in m."""

    first: vec3
    last: vec3
    bulge: vec3


@wp.struct
class Chord:
    """The ends of a vertex's path, in its body's frame at those times, in m."""

    first: vec3
    last: vec3


@wp.struct
class FrameMotion:
    """A body's frame over the move. A deformable body's follows its first particle, and does not turn.

    A round body's is that of its hull: see `collision/shapes/round.py`.
    """

    first_origin: vec3
    last_origin: vec3
    first_axes: mat33  # body to world
    last_axes: mat33
    rotation: f64  # rad
    acceleration: f64  # m: bounds the second derivative of the arcs that its vertices turn on
    path_error: f64  # m: bounds how far their `Path` is from those arcs
    bulge: vec3  # m: of its origin's path, if it is a link
    bulge_axes: mat33  # from a vertex at rest to the rest of its path's bulge
    deviation: f64  # m: as in `Arc`


@wp.struct
class Round:
    """A sphere, a capsule, a cylinder or a torus, in its body's frame."""

    centre: vec3  # m
    orientation: quat  # of a frame whose z is its axis
    axis: vec3  # zero for a sphere
    rim_radius: f64  # m: of a cylinder, or of the circle within a torus; otherwise zero
    half_length: f64  # m: of a cylinder, or of the segment within a capsule; otherwise zero
    segment_angle: f64  # rad: of the polygon that stands for that circle; zero unless it is a torus


@wp.struct
class BvhNode:
    """Nodes are stored parent first. So a traversal needs no stack, and traversals may nest."""

    low: vec3
    high: vec3
    drift: f64  # m: in a deformable body, the greatest `Surfaces.drifts` below it; otherwise zero
    skip: int  # the first node that is not below this one
    item: int  # at a leaf; -1 otherwise


@wp.struct
class Surfaces:
    bodies: wp.array[Body]
    frame_motions: wp.array[FrameMotion]
    # Three vertex numbers within the body, which repeat in a segment or a point. Then bits 0-2 for the
    # corners and 3-5 for the edges that this triangle represents. Each vertex and edge has one such triangle,
    # so each pair is met once. Those within a flat face have none, since they would only cause ghost
    # collisions; bits 6-11 mark them.
    triangles: wp.array[wp.vec4i]
    bvh_nodes: wp.array[BvhNode]  # in each body's frame
    rest: wp.array[vec3]  # m: each vertex in its body's frame, undeformed. A rod's are unrolled
    radii: wp.array[f64]  # m, by vertex, in place of its body's `surface_radius`; empty unless a rod tapers
    paths: wp.array[Path]  # of the first vertices; see `path_of`
    chords: wp.array[Chord]
    roles: wp.array[int]  # of the particles
    known: wp.array[int]  # (bodies,) 1 if it is fixed, or the last pass found its move to the same pose free
    # m, by particle: how far the end of its surface's move has shifted since all that is near it was searched
    drifts: wp.array[f64]
    margins: wp.array[f64]  # (bodies,) m: what the broad phase adds to its box, while it is rebounding
    squeezed: wp.array[int]  # (bodies,) 1 once it has been so in this substep; see `contact/squeezing.py`
    # By body; both are empty unless some body is round.
    rounds: wp.array[Round]
    spokes: wp.array[vec3]  # in the world: the x axis of its hull as the step begins; zero for the body's own


@wp.struct
class Neighbours:
    """What the broad phase finds."""

    starts: wp.array[int]  # (bodies + 1,) only moving bodies have lists
    bodies: wp.array[int]
    ends: wp.array[int]  # (bodies,) of the lists, once `choose_pairs` has cut them down


@wp.struct
class Tables:
    """Which bodies may touch, and how."""

    allowed: wp.array2d[int]  # by `Body.contact_row`
    friction: wp.array2d[f64]
    restitution: wp.array2d[f64]
    stiffness: wp.array2d[f64]  # Pa: kappa; 0 if it is derived
    subscenes: wp.array2d[int]
    # The collision filter: what each body of a world does not touch, as numbers within that world.
    excluded_starts: wp.array[int]  # (bodies in a world + 1,)
    excluded: wp.array[int]


@wp.func
def overlaps(low: vec3, high: vec3, other_low: vec3, other_high: vec3) -> bool:
    return wp.max(wp.max(low - other_high, other_low - high)) <= f64(0.0)


@wp.func
def most_drift(gap: f64) -> f64:
    """In m: two surfaces that have each drifted no further need not be searched against each other."""
    return HALF * SEARCH_SLACK * gap


@wp.func
def carried_path(frames: wp.array[FrameMotion], body: int, rest: vec3) -> Path:
    """Of a point at `rest` in a rigid body's frame."""
    return Path(
        frames[body].first_origin + frames[body].first_axes * rest,
        frames[body].last_origin + frames[body].last_axes * rest,
        frames[body].bulge + frames[body].bulge_axes * rest,
    )


@wp.func
def path_of(surfaces: Surfaces, body: int, vertex: int) -> Path:
    """Those of a fine rigid mesh are not stored, since a pass needs few of them."""
    if vertex < surfaces.paths.shape[0]:
        return surfaces.paths[vertex]
    return carried_path(surfaces.frame_motions, body, surfaces.rest[vertex])


@wp.func
def particle_of(surfaces: Surfaces, body: int, vertex: int) -> int:
    particle = surfaces.bodies[body].first_particle
    if surfaces.bodies[body].motion == DEFORMABLE:
        return particle + vertex - surfaces.bodies[body].first_vertex
    return particle
