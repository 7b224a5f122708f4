"""The solver's bodies, and the particles that carry their unknowns.

A particle is a block of degrees of freedom: the three of a vertex, or the six of a rigid body or a link.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TWO, ZERO, f64, mat33, quat, vec3, vec6
from mime_warp.kernels.types.clock import Substep
from mime_warp.kernels.types.confinements import Confinement

# How a body moves.
FIXED = wp.constant(0)
RIGID = wp.constant(1)
DEFORMABLE = wp.constant(2)

# A particle's role, which says what its unknowns are.
IMMOVABLE = wp.constant(0)  # none
POINT_MASS = wp.constant(1)  # a velocity
ORIENTED = wp.constant(2)  # a velocity and an angular velocity
DEPENDENT = wp.constant(3)  # a velocity that follows from the coordinates of a mechanism or an affine body
ARTICULATED = wp.constant(4)  # both velocities, which follow from the coordinates of a mechanism


@wp.struct
class Body:
    """One copy of a thing in one world. It has a particle per vertex if it deforms, and else one."""

    motion: int
    shape: int  # its collision shape; see kernels/collision/shapes
    world: int
    first_particle: int
    particle_count: int
    first_vertex: int
    first_triangle: int  # of its shape, which copies share
    root: int  # of the BVH of its triangles
    collides: int
    self_collides: int
    contact_row: int  # in the contact table
    subscene: int
    pinned: int  # 1 if any of its vertices is
    driven: int  # 1 if no force moves it
    carried: int  # 1 if a mechanism moves any of it
    # The bodies of one mechanism form a linked list.
    first_sibling: int  # or itself
    next_sibling: int  # or -1
    edge_length: f64  # m: of its triangles. Of two bodies, the finer one queries the other's BVH
    bounding_radius: f64  # m: of a rigid body, from its particle
    half_size: f64  # m
    vertex_mass: f64  # kg: the mean of a soft body's, a shell's or a rod's; else zero
    gap: f64  # m: IPC's d-hat
    surface_radius: f64  # m: how far its matter reaches beyond its triangles, as half of a shell's thickness
    stick_speed: f64  # m/s: IPC's epsilon_v
    tolerance: f64  # m/s
    compliance: f64  # m/N: how far a force on its surface moves that spot within a step
    barrier_compliance: f64  # m/N: 1 / (kappa gap), where the contact table gives no kappa
    damping: f64  # N/m: what its resistance adds, within a step, to the stiffness behind those two


@wp.func
def is_soft_solid(body: Body) -> bool:
    return body.vertex_mass > ZERO and body.surface_radius == ZERO


@wp.func
def compliance_of(body: Body) -> f64:
    return body.compliance / (ONE + body.compliance * body.damping)


@wp.func
def stiffness_ratio(body: Body, substep: Substep, mass: f64) -> f64:
    """About h^2 k / m, for a vertex of that `mass`."""
    return substep.dt * substep.inertia_dt / (body.compliance * mass)


@wp.func
def barrier_compliance_of(body: Body) -> f64:
    return body.barrier_compliance / (ONE + TWO * body.barrier_compliance * body.damping)


@wp.struct
class Resistance:
    """The part of a particle's implicit drag matrix that its `mass` and `inertia` cannot take in."""

    sliding: mat33  # kg: to its momentum, by its velocity
    coupling: mat33  # kg m: to its angular momentum by its velocity, and transposed the other way
    grounded: int  # 1 if it has any resistance


@wp.struct
class Arc:
    """The move of a link's particle that a collision pass checks. It is straight in joint coordinates."""

    end: vec6  # its velocity at the end of the move
    bulge: vec3  # m: from the middle of the straight line to where the particle is halfway
    rotation: f64  # rad: the sum of those of the joints above it
    deviation: f64  # m: bounds how far any first part of the move takes its surface from the straight line


@wp.struct
class Extrapolation:
    """Of a body, once a substep is solved. See `step/extrapolation.py`."""

    fraction: f64  # of its acceleration that is taken to last
    agreement: f64  # of its island's last two accelerations, from 0 to 1
    falls_freely: int  # 1 if nothing outside the island holds it, so that gravity lasts in any case


@wp.func
def kick_of(extrapolation: Extrapolation, substep: Substep, change: vec3, gravity: vec3) -> vec3:
    """What the second half of a substep adds to a mean velocity, which has just had this `change`."""
    falling = f64(extrapolation.falls_freely) * (ONE - extrapolation.fraction)
    return HALF * substep.dt * (extrapolation.fraction / substep.inertia_dt * change + falling * gravity)


@wp.struct
class ElasticMemory:
    """A vertex's elastic force is `weight` times that at the substep's end, plus `force` from the past."""

    weight: f64
    force: vec3  # N
    total: vec3  # N: the whole, in the last Newton iteration


@wp.struct
class Approach:
    """How a particle came into a substep, for the speed of its impacts."""

    initial: vec6  # its velocity in the last one
    free: vec6  # and in this one, with no contact
    supported: int  # 1 if it lay on something


@wp.struct
class Particles:
    """All in the world frame. Velocities are [m/s; rad/s], and are means over the step.

    So each velocity stands for the pose that it leads to: `position` plus `dt` times the velocity.
    """

    substeps: wp.array[Substep]  # by body, and so by island too: that of its world
    body: wp.array[int]
    role: wp.array[int]
    position: wp.array[vec3]  # m, at the start of the step
    orientation: wp.array[quat]
    mass: wp.array[f64]  # kg, with the isotropic part of its implicit drag
    inertia: wp.array[mat33]  # kg m^2, likewise
    resistance: wp.array[Resistance]  # empty unless some body has drag
    confinements: wp.array[Confinement]  # empty unless some body is confined
    arcs: wp.array[Arc]  # empty unless some particle follows a mechanism
    memories: wp.array[ElasticMemory]  # empty unless something deforms
    extrapolations: wp.array[Extrapolation]  # by body
    approaches: wp.array[Approach]
    predicted: wp.array[vec6]  # the velocity that it would have with no contact and no elasticity
    trial: wp.array[vec6]  # Newton's iterate, which may intersect
    safe: wp.array[vec6]  # the last velocity that CCD found free of collision
    proximal_center: wp.array[vec6]  # what the proximal term pulls `trial` toward
    step_limit: wp.array[f64]  # the fraction of a move that its terms allow
    impact_time: wp.array[f64]  # the fraction of the last move at which it first hit something


@wp.func
def elastic_weight(particles: Particles, particle: int) -> f64:
    if particles.memories.shape[0] > 0:
        return particles.memories[particle].weight
    return ONE
