"""The structs of hydrodynamics. Vectors are in the world's axes, about a swimmer's centre, unless stated."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    f64,
    identity,
    joined,
    mat33,
    mat66,
    pose7,
    symmetric_block,
    vec3,
    vec6,
)
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.spatial import wrench_from
from mime_warp.kernels.types.surfaces import BvhNode

mat36 = wp.types.matrix((3, 6), f64)

# How a solid moves.
STILL = wp.constant(0)
BODY = wp.constant(1)  # by the port `body.pose`
LINK = wp.constant(2)  # by `apparatus.frame_poses`
SOFT = wp.constant(3)  # by the rigid motion that fits its vertices best

# Its form, in its own frame.
NOTHING = wp.constant(0)
PLANE = wp.constant(1)  # the fluid is above z = 0
TUBE = wp.constant(2)  # it is within `radius` of the z axis
HOLLOW = wp.constant(3)  # it is within `radius` of the origin
BALL = wp.constant(4)  # it is beyond that
MESH = wp.constant(5)

# What a swimmer's walls come to.
OPEN = wp.constant(0)  # it has none
FLAT = wp.constant(1)  # one plane, which has an exact image
CAVITY = wp.constant(2)


@wp.struct
class Shape:
    """In the body's axes, for a viscosity of 1 Pa s and a density of 1 kg/m^3."""

    is_round: int  # 1 for a sphere, whose points need not turn with it
    nodes: Span  # the points of its rigid response
    points: Span  # the same, or its blobs if it deforms
    first_block: int  # of that response
    radius: f64  # m: it lies within this
    spacing: f64  # m: of its nodes
    centroid: vec3  # m: of its volume
    axes: mat33  # of its ellipsoid, as columns
    radii: vec3  # m
    resistance: mat66  # in unbounded fluid
    resolved: mat66  # what its points make of that
    added_mass: mat66
    # If it deforms
    area: f64  # m^2
    traction: f64  # 1/m: each vertex resists by this times its area
    spread: f64  # m^4: see `Blobs`


@wp.struct
class Point:
    position: vec3  # m
    loads: mat36  # its force on the fluid, for each unit twist of a rigid body
    blur: f64  # m
    area: f64  # m^2, of a blob
    samples: Span  # among those of all shapes; or for a blob, among its swimmer's vertices


@wp.struct
class Sample:
    position: vec3  # m
    area: vec3  # m^2, outward


@wp.struct
class Shapes:
    items: wp.array[Shape]
    points: wp.array[Point]
    samples: wp.array[Sample]
    blocks: wp.array[wp.mat33f]  # each response over its shape's radius, row by row


@wp.struct
class Solid:
    """A swimmer or a wall."""

    world: int
    motion: int
    pose_row: int
    twist_row: int  # or -1
    carrier: int  # of a wall that yields, the solid that takes its loads; or else -1
    form: int
    root: int  # of its mesh's BVH
    first_triangle: int
    pose: pose7  # if it is still
    center: vec3  # m: of a swimmer, from where its port places it
    radius: f64  # m
    inverse_mass: f64  # 1/kg, of a wall that yields


@wp.struct
class Frame:
    position: vec3  # m
    axes: mat33
    twist: vec6
    arm: vec3  # m: from where its port places it


@wp.struct
class Solids:
    each: int  # in a world
    items: wp.array[Solid]
    walls: wp.array[int]  # lists of solids of the first world
    nodes: wp.array[BvhNode]
    corners: wp.array[mat33]  # m: a row for each corner of a triangle
    frames: wp.array[Frame]
    last_frames: wp.array[Frame]


@wp.struct
class Swimmer:
    world: int
    shape: int
    solid: int
    group: int  # see `Swimmers.meets`
    body: int  # in the contact solve, or -1
    is_free: int  # 1 if nothing but contact can hold it
    walls: Span
    points: Span
    vertices: Span  # in `Skin`
    # Its first rows in the ports of a body, a link or a mesh
    position_row: int
    velocity_row: int
    resistance_row: int
    background_row: int
    applied_row: int
    viscosity: f64  # Pa s
    density: f64  # kg/m^3 of the fluid
    roughness: f64  # m
    fineness: f64  # its `tolerance` over the default one, or 1 if that is less
    volume: f64  # m^3
    half_thickness: f64  # m, of a shell
    mass: f64  # kg
    inertia: mat33  # kg m^2, in its axes


@wp.struct
class Survey:
    """A swimmer's surroundings in the substep at hand."""

    wall: int  # the solid that is nearest to its centre, or -1
    is_supported: int  # 1 if a contact bore load in the last substep
    mechanism: int  # the first body of its own in the contact solve, or else a number that no other has
    distance: f64  # m, to that wall
    normal: vec3  # from it
    lift: f64  # m: along that, to `LEAST_HEIGHT`
    gap: f64  # m: of its contacts
    dt: f64  # s: for which its loads act
    flow: vec3  # m/s: the mean over its points
    gradient: mat33  # 1/s
    shift: f64  # m: what its films take from every clearance
    squeeze: f64  # m: what multiplies area over squared clearance, in the normal resistance of its films
    film_mass: f64  # kg: see `film_mass_of`


@wp.struct
class Loads:
    """The fluid's load on a swimmer is `background`, less `resistance` times its twist."""

    resistance: mat66
    background: vec6
    # The parts of those that the solve for neighbours has in its points
    resolved: mat66
    resolved_background: vec6
    added_mass: mat66
    acceleration: vec3  # m/s^2: the fluid's
    reactive: vec6  # the part of `background` that is the fluid's inertia, and no drag


@wp.struct
class History:
    flow: vec3  # m/s: as in `Survey`
    vessel: int  # the moving solid whose velocity is part of that, or -1
    # As the solve for neighbours had them
    twist: vec6
    force: vec6  # on the fluid
    applied: vec6


@wp.struct
class Swimmers:
    each: int  # in a world
    gravity: vec3  # m/s^2
    items: wp.array[Swimmer]
    meets: wp.array2d[int]  # 1 if those of two groups could touch
    owners: wp.array[int]  # by point
    positions: wp.array[vec3]  # m, by point, in the world
    surveys: wp.array[Survey]
    loads: wp.array[Loads]
    histories: wp.array[History]
    next_histories: wp.array[History]


@wp.struct
class SkinVertex:
    vertex: int  # within its body
    point: int  # its blob
    sides: Span  # the two other corners of each of its triangles
    area: f64  # m^2 at rest


@wp.struct
class Skin:
    """The wetted vertices of the swimmers that deform."""

    items: wp.array[SkinVertex]
    sides: wp.array[wp.vec2i]
    samples: wp.array[Sample]  # in the world
    velocities: wp.array[vec3]  # m/s, by point


@wp.struct
class Flows:
    """The undisturbed flow at every point; and then, if there are walls, at each as they were last solved."""

    uniform: wp.array[vec3]  # m/s, by swimmer: its command
    positions: wp.array[vec3]  # m
    velocities: wp.array[vec3]  # m/s
    gradients: wp.array[mat33]  # 1/s


@wp.struct
class FluidPorts:
    """Each is empty if the scene has none."""

    poses: wp.array[pose7]
    twists: wp.array[vec6]
    wrenches: wp.array[vec6]
    backgrounds: wp.array[vec6]
    resistances: wp.array[mat66]
    added_masses: wp.array[mat66]
    frame_poses: wp.array[pose7]
    frame_wrenches: wp.array[vec6]
    frame_fluids: wp.array[mat66]
    positions: wp.array[vec3]
    velocities: wp.array[vec3]
    nodal_forces: wp.array[vec3]
    nodal_resistances: wp.array[mat33]
    nodal_added_masses: wp.array[mat33]


@wp.func
def deforms(swimmer: Swimmer) -> bool:
    return swimmer.vertices.first < swimmer.vertices.end


@wp.func
def point_axes(shapes: Shapes, solids: Solids, swimmer: Swimmer) -> mat33:
    """Those of its rigid points."""
    if shapes.items[swimmer.shape].is_round == 1:
        return identity()
    return solids.frames[swimmer.solid].axes


@wp.func
def template_of(shapes: Shapes, swimmer: Swimmer, point: int) -> int:
    """The place in `Shapes.points` of one of the swimmer's points."""
    return shapes.items[swimmer.shape].points.first + point - swimmer.points.first


@wp.func
def carrier_of(solids: Solids, wall: int) -> int:
    """Or -1, as for a `wall` of -1."""
    if wall < 0:
        return -1
    return solids.items[wall].carrier


@wp.func
def inertia_of(mass: f64, inertia: mat33, axes: mat33) -> mat66:
    return symmetric_block(mass * identity(), mat33(), axes * inertia * wp.transpose(axes))


@wp.func
def applied_to(ports: FluidPorts, solids: Solids, swimmers: Swimmers, swimmer: Swimmer) -> vec6:
    """The weight of a rigid one, and the loads that were delivered to it."""
    applied = joined(swimmer.mass * swimmers.gravity, vec3())
    if solids.items[swimmer.solid].motion == BODY:
        applied += ports.wrenches[swimmer.applied_row] + ports.backgrounds[swimmer.background_row]
    else:
        applied += ports.frame_wrenches[swimmer.applied_row]
    return wrench_from(applied, -solids.frames[swimmer.solid].arm)


@wp.func
def velocity_at(frame: Frame, position: vec3) -> vec3:
    twist = frame.twist
    return vec3(twist[0], twist[1], twist[2]) + wp.cross(
        vec3(twist[3], twist[4], twist[5]), position - frame.position
    )
