"""The contacts: what outlasts a collision pass, and what each Newton iteration derives from that."""

import warp as wp

from mime_warp.kernels.base.algebra import ZERO, f64, mat33, vec3, vec4, vec6
from mime_warp.kernels.types.summaries import ModelError

LEFT_OUT = wp.constant(-2)  # of an iteration, since it is dormant or none of its particles takes part
LASTING = f64(-1.0)  # in place of an impact's speed: the impact is over, and the contact still bears load
UNMOVED = f64(-1.0)  # in place of a time of impact: the contact's island did not move in this pass

# Why a contact keeps its normal.
DEEP = wp.constant(1)  # it has stopped a deep impact in this step
# A round body's impact, or a rebound, is under way. The normal would swing as the bodies slide on, and turn
# the impulse. It is kept only until the contact collides again.
IMPACT = wp.constant(2)


@wp.struct
class Stencil:
    """The four vertices of a pair of primitives: a point and a triangle, or two edges."""

    bodies: wp.vec2i  # of the first side and of the second
    vertices: wp.vec4i  # numbered among all vertices
    split: int  # how many of them are on the first side
    internal: int  # if the second is a triangle: bits 0-2 for corners within a flat face, and 3-5 for edges


@wp.struct
class ContactKey:
    """Tells a pair of primitives from the others of its query. See `stencil_of`."""

    body: int  # the other one; -1 once the contact is forgotten
    triangle: int  # of the querying body
    feature: int  # the other body's triangle times `FEATURES`, plus the feature


@wp.struct
class Candidate:
    """A pair that the narrow phase has found."""

    key: ContactKey
    query: int
    earlier: int  # its place among the contacts before this search, or -1
    time: f64  # of impact, as a fraction of the move; 1 if it only ends near; or UNMOVED


@wp.struct
class Impact:
    """Of a contact with restitution. See `contact/restitution.py`."""

    speed: f64  # m/s: at which it began, while it is under way; zero before, and then `LASTING`
    impulse: f64  # N s: that it has given
    change: f64  # m/s: what that has added to the opening speed
    work: f64  # J: that it has taken; or once `wait` is negative, that its rebound still owes
    age: f64  # s: since the pair would have met, had nothing slowed it before
    wait: f64  # in substeps: from this one's start until its rebound leaves; negative once it has
    rebound: f64  # N s: the impulse that is due in this substep
    rebound_speed: f64  # m/s: the opening speed that this should give


@wp.struct
class Contact:
    """A pair of primitives. The solve takes its distance as `normal` dotted with its weighted vertices."""

    stencil: Stencil
    weights: vec4
    normal: vec3  # toward the first side
    last_change: vec6  # that the geometry asked of the normal and the weights
    normal_frozen: int  # 0, or why it keeps both: `DEEP` or `IMPACT`
    relaxation_factor: f64  # the fraction of such a change that they follow
    gap: f64  # m: where its barrier begins now; see `contact/gaps.py`
    full_gap: f64  # m: that of its two bodies
    widest_gap: f64  # m: the most that it may be in this step
    fitting_gap: f64  # m: the most that the play between its two bodies allows
    sharpness: f64  # from 0 to 1, as its nearest points pass from a face to a corner or an edge
    struck: int  # 1 if it has collided while sharp or dormant, and borne load since
    on_face: int  # 1 if its normal is square to its triangle, its plane or both its edges
    dormant: int  # 1 if it is left out of the solve until it collides
    fit: wp.vec2i  # the body that measures that play, or -1; and the other, or -1 for all that is fixed
    min_distance: f64  # m: the sum of the two surface radii, at which their matter would meet
    force_scale: f64  # N: kappa gap^2, times the mollifier
    mollifier: f64  # from 1 to 0, as two edges align or a point nears an internal edge
    mollifier_change: f64  # that the geometry last asked of it
    mollifier_delay: f64  # in passes: it follows such a change over that many
    friction: f64  # Coulomb's coefficient
    restitution: f64
    impact: Impact
    distance: f64  # m, at the safe velocities; huge if that is not known
    clearance: f64  # m: the part of that along its normal
    lag_error: f64  # m: by how much a normal and weights that lag overstate its distance
    arm_lag: f64  # in half steps: how long before the end of the step its lever arms are taken
    normal_multiplier: f64  # N: the normal force
    lagged_normal_force: f64  # N: the one that bounds friction
    load_change: f64  # N: that the last iteration asked of it
    load_relaxation: f64  # the fraction of that which it took
    friction_multiplier: vec3  # N: the friction force on the second side
    tangent_weight: f64  # the fraction of that force which the last linear model predicted


@wp.struct
class ContactCache:
    """In the order of the queries that found them."""

    starts: wp.array[int]  # (queries + 1,)
    keys: wp.array[ContactKey]
    items: wp.array[Contact]
    reactions: wp.array[vec6]  # on a side that is fixed, about its origin; empty where they are not kept
    # In m, in the world: for each side that is round, from its axis to where its core is nearest. It is
    # empty unless some body is round.
    radials: wp.array[vec6]


@wp.func
def copy_contact(source: ContactCache, index: int, target: ContactCache, place: int) -> None:
    target.keys[place] = source.keys[index]
    target.items[place] = source.items[index]
    if target.reactions.shape[0] > 0 and source.reactions.shape[0] > 0:
        target.reactions[place] = source.reactions[index]
    if target.radials.shape[0] > 0:
        target.radials[place] = source.radials[index]


@wp.func
def release(cache: ContactCache, index: int) -> None:
    """Drop a contact's forces. The solve alone would take many iterations to, where they balance others."""
    cache.items[index].normal_multiplier = ZERO
    cache.items[index].lagged_normal_force = ZERO
    cache.items[index].friction_multiplier = vec3()


@wp.struct
class RoundSide:
    """The part of a lever arm that does not turn with a round body. It is all zero for any other side."""

    axis: vec3  # at the step's start
    radial: vec3  # m: as in `ContactCache`
    rounding: f64  # m: from its core to its surface
    most_shift: f64  # m: how far along the rim the true point of contact may be from `radial`
    # At the trial pose, in m
    offset: vec3  # from the point of the axis to that of the surface, times the side's weight
    rim: vec3  # `radial`, square to the axis, times that weight
    tangent: vec3  # of the rim there; a unit vector


@wp.struct
class ContactJacobian:
    """How a contact moves with its particles. Slots 0 and 1 are the two sides; 2 and 3, further vertices."""

    particles: wp.vec4i  # -1 where unused
    weights: vec4
    first_arm: vec3  # m: the lever arm from the particle of slot 0, at the step's start, times its weight
    second_arm: vec3
    offset: vec3  # m: the weighted sum of the vertices at the step's start
    point: vec3  # m: where the first side touches, at the step's start
    effective_stiffness: f64  # N/m: how the two bodies resist a push here within a step
    stick_speed: f64  # m/s
    owner: int  # the slot whose particle counts it toward the island's sums


@wp.struct
class ContactParameters:
    """Of one contact's augmented Lagrangian, for one Newton iteration."""

    normal: vec3
    force_scale: f64  # N
    separation: f64  # in gaps, at the trial velocities
    rate: f64  # s/m: gaps of separation for a unit of normal velocity
    multiplier: f64  # the barrier's, over `force_scale`
    penalty: f64  # the normal one, times the gap, over `force_scale`
    # A rebound acts beside the barrier, at any distance.
    rebound_force: f64  # N: at the trial velocities, before it is clamped
    rebound_limit: f64  # N
    rebound_stiffness: f64  # N s/m
    friction_limit: f64  # N: the most that friction can give
    stick_speed: f64  # m/s
    friction_penalty: f64  # N s/m
    trial_friction: vec3  # N: the friction multiplier, plus its penalty times the trial slip


@wp.struct
class LinearisedContact:
    """A contact's force on its first side is `force` - `matrix` times the change in relative velocity."""

    matrix: mat33  # N s/m
    force: vec3  # N
    last_force: vec3  # N: that of the multipliers
    first_arm: vec3  # as in `ContactJacobian`, but at the trial pose
    second_arm: vec3


@wp.struct
class ContactTrial:
    """A contact at the step length that the line search is trying. `Contact` takes the last three from it."""

    model_error: ModelError
    normal_multiplier: f64
    friction_multiplier: vec3
    tangent_weight: f64


@wp.struct
class IncidentContact:
    """One contact that acts on a particle."""

    contact: int
    weight: f64
    arm: vec3


@wp.struct
class ContactWorkspace:
    # By contact
    jacobians: wp.array[ContactJacobian]
    parameters: wp.array[ContactParameters]
    linearised: wp.array[LinearisedContact]
    trials: wp.array[ContactTrial]
    products: wp.array[vec3]  # N: its matrix times the search direction
    islands: wp.array[int]  # its island if that is active, else -1
    acting: wp.array[int]  # its island if it exerts a force now, else -1 or LEFT_OUT
    round_sides: wp.array[RoundSide]  # two for each; empty unless some body is round
    any_restitution: wp.array[int]  # (1,) 1 once a contact has had some
    # Each particle's contacts
    slots: int  # of a Jacobian that can be in use: 2, or 4 if there are deformable bodies
    members: wp.array[int]  # contact * slots + slot, sorted by particle
    starts: wp.array[int]  # (particles + 1,) into `members` and `entries`
    ends: wp.array[int]  # (particles,) of the `entries` in use
    entries: wp.array[IncidentContact]  # only those that are acting


@wp.struct
class Outcome:
    """What the contacts of the last step came to, for each body."""

    wrench: wp.array[vec6]  # [N; N m], about where its first particle ended
    supported: wp.array[int]  # 1 if a contact bore load
    gripped: wp.array[int]  # 1 if all such contacts had friction
    grounded: wp.array[int]  # 1 if one was with something immovable
    foreign: wp.array[int]  # 1 if one was not with its own mechanism
    rebounded: wp.array[int]  # 1 if one gave a rebound
    fresh: wp.array[int]  # 1 if its world took that step
    closest: wp.array[f64]  # m: the least distance of any of its contacts so far


@wp.struct
class ContactReading:
    """A contact as sensors see it: at the end of the step, in the world frame."""

    bodies: wp.vec2i  # both -1 if this entry is to be passed over
    position: vec3  # m, on the first body's surface
    normal: vec3  # from the second body to the first
    force: vec3  # N, on the first body
    distance: f64  # m


@wp.struct
class ContactReadings:
    count: wp.array[int]  # (1,) of the `items` in use
    items: wp.array[ContactReading]
