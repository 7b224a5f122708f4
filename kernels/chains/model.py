"""The tables of all mechanisms, and each world's working memory.

Twists and wrenches are Featherstone's spatial vectors, in the world's axes and about the mechanism's origin,
so that they simply add up. A "freedom" is a degree of freedom, and a link's ancestors are "above" it.
"""

import warp as wp

from mime_warp.kernels.base.algebra import f64, mat33, mat66, pose7, vec2, vec3, vec6
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.types.clock import Substep

transform = wp.transformd
mat_pair = wp.types.vector(18, f64)  # two 3x3 matrices

# A link's joint. A hinge turns about z, and a slider runs along it.
HINGE = wp.constant(0)
SLIDER = wp.constant(1)
BALL = wp.constant(2)
FREE = wp.constant(3)

# What a loop constraint measures. See `LoopConstraint` in mime_warp/chains/mechanism.py.
SHIFT = wp.constant(0)
TILT = wp.constant(1)
TURN = wp.constant(2)
WINDING = wp.constant(3)  # a turn that is never wrapped
LENGTH = wp.constant(4)
HEADING = wp.constant(5)  # of the first x axis, about the second z; never wrapped
SPIN = wp.constant(6)  # one component of a rotation vector, with the angular velocity as its rate
VECTOR = wp.constant(7)  # one component of a rotation vector, with its own rate
ANGLE = wp.constant(8)  # the length of a rotation vector
THRUST = wp.constant(9)  # it has no value, and its rate is the velocity along an axis of the first frame
TORQUE = wp.constant(10)  # likewise, the angular velocity
JOINT = wp.constant(11)  # a power of another coordinate

# What a row stands for, in the order of a coordinate's rows. Those before SPRING make up a drive's effort.
PRESCRIBED = wp.constant(0)
DRIVE = wp.constant(1)
TOO_FAST = wp.constant(2)
TOO_FAST_BACK = wp.constant(3)
SPRING = wp.constant(4)
FRICTION = wp.constant(5)
LOCK = wp.constant(6)
LOWER = wp.constant(7)
UPPER = wp.constant(8)

# A servo's mode.
POSITION = wp.constant(0)
VELOCITY = wp.constant(1)
EFFORT = wp.constant(2)
AFFINE = wp.constant(3)


@wp.struct
class WorldIndex:
    """Where something is in an array that holds all worlds, such as a port. See `row_in`."""

    first: int  # in the first world; -1 if it is not there
    stride: int  # from one world to the next


@wp.struct
class Mechanism:
    """One mechanism's spans of the tables, and what its kernels may skip."""

    index: int
    links: Span
    freedoms: Span
    coordinates: Span
    rows: Span
    sites: Span
    attached: Span
    trees: Span
    matrix_offset: int  # see `entry_of`
    matrix_stride: int  # from row to row; 0 if only the diagonal is stored
    is_simple: int  # 1 if it has only hinges and sliders, no loops and no attached particles
    has_loads: int  # 0 if nothing can have written to its ports of loads
    has_resistance: int
    has_loops: int
    has_rotors: int  # 1 if other nodes deliver the momentum and inertia of rotors to its frames
    is_anchored: int  # 1 if a joint or a loop ties it to the ground, or resistance does
    size: f64  # m
    body: WorldIndex  # the first of its bodies in the coupled solve, if it has any
    tolerance: f64  # m/s


@wp.struct
class RigidLink:
    parent: int  # or -1 for the ground
    tree: int  # the floating one that it belongs to, or -1
    joint: int
    count: int  # of its joint's freedoms
    freedom: int  # the first
    column: int  # its first in `Chains.axes`
    multiplier: f64  # of a mimic; or -1 for a ball joint whose coordinates are the parent's rotation
    offset: f64
    follows: int  # 1 if it mimics
    position: WorldIndex  # of its joint's state, among the joints' ports or, if it is free, the bodies'
    velocity: WorldIndex
    placement: transform  # in its parent, with its joint at zero
    mass: f64  # kg
    center: vec3  # m
    inertia: mat33  # kg m^2, about `center`
    middle_moment: f64  # kg m^2: the middle one of its principal moments


@wp.struct
class Tree:
    """A link with a free joint, and all that hangs from it. See `floating.py`."""

    root: int
    end: int  # after its last link


@wp.struct
class TreeState:
    """In the world's axes, and about the tree's centre of mass."""

    mass: f64  # kg
    center: vec3  # m, at the substep's start
    torque: vec3  # N m: of its loads
    impulse: vec3  # N m s: of all that acts on it from outside, over `inertia_dt`
    kick: vec6  # [m/s; N m s]: what its velocity and angular momentum gain by the substep's end
    momentum: vec6  # [m/s; N m s]: its velocity and angular momentum over the substep
    early_momentum: vec3  # N m s: what the substep's mean velocities would give it at the start poses


@wp.struct
class EnergyAccount:
    """Of a mechanism's substep, in J. See `energy.py`."""

    is_open: int  # 1 if it is to be checked
    work: f64  # of the rows
    kick_work: f64  # the part of that which is done in the kick, and which the next substep takes back
    last_kick_work: f64
    debt: f64  # a gain that the joints were too slow to give back


@wp.struct
class Coordinate:
    """One number of a joint, in rad or m.

    It is `offset` plus `multiplier` times a freedom, or else `offset` plus the value of a loop constraint.
    """

    freedom: int
    loop: int  # its loop constraint, or -1
    servo: int  # or -1
    outranks_drives: int  # 1 where drives may push against limits through a loop constraint
    component: int  # of a rotation vector, whose three coordinates are consecutive; or -1
    multiplier: f64
    offset: f64
    rows: Span
    position: WorldIndex  # rows of the ports
    source: WorldIndex  # the position that it is worked out from, if it mimics
    velocity: WorldIndex
    applied: WorldIndex
    lower: f64  # of a lock, its position
    upper: f64
    limit_slack: f64  # if it is no further past a limit than this, it is put back
    stiffness: f64
    rest: vec2  # its spring is slack between these two
    is_cable: int  # 1 if its spring and its damper only pull, and only when it is taut
    damping: f64
    friction: f64
    armature: f64
    speed: f64  # that it keeps, if it is kinematic and has no servo
    lever: f64  # m/rad, or 1
    effective_mass: f64  # kg m^2 or kg: about the inertia that it moves
    # In N m or N: what a kinematic one exerts on loops and limits, and on contacts, before it falls behind.
    constraint_force_limit: f64
    contact_force_limit: f64  # zero unless it is kinematic
    stall_force: f64  # the same for a drive with default gains and no `effort`


@wp.struct
class LoopConstraint:
    """A scalar function C(q) of the poses of two frames, each fixed in a link.

    That of a tendon or an actuator is the weighted sum of itself and those that follow it, up to `end`.
    """

    type: int
    axis: int  # or the coordinate of a JOINT
    end: int
    weight: f64
    power: int  # of a JOINT's position less its `reference`
    reference: f64
    links: wp.vec2i  # of the first frame and of the second; -1 for the ground
    first: transform  # in the first link
    second: transform
    jacobian_offset: int  # add a freedom to find its entry in `Chains.jacobians`


@wp.struct
class Servo:
    mode: int
    effort: f64
    max_speed: f64
    stiffness: f64
    damping: f64
    scale: f64  # from the command's units
    brakes: int  # 1 if it slows down in time for its effort to stop it
    is_derived: int  # 1 if its gains are the default ones
    holding_stiffness: f64  # with these two it holds still until it is commanded
    holding_damping: f64
    # Of an AFFINE one, whose gain is `scale`. See `affine_row`.
    gain_slopes: vec2
    bias: f64
    control_range: vec2
    force_range: vec2
    result: WorldIndex  # its row among the efforts


@wp.struct
class Site:
    """A frame, or a body's centre of mass, and its rows in the ports of either."""

    link: int
    is_body: int
    pose: transform  # in that link
    pose_row: WorldIndex
    twist_row: WorldIndex
    load_row: WorldIndex
    operator_row: WorldIndex  # of its resistance, or of its rotors; -1 unless some are delivered


@wp.struct
class AttachedParticle:
    """A particle of the coupled solve that a link carries."""

    link: int
    particle: WorldIndex
    pose: transform  # of a rigid one, in that link


@wp.struct
class PortArrays:
    positions: wp.array[f64]
    velocities: wp.array[f64]
    applied_efforts: wp.array[f64]
    efforts: wp.array[f64]
    poses: wp.array[pose7]
    twists: wp.array[vec6]
    wrenches: wp.array[vec6]
    backgrounds: wp.array[vec6]
    resistances: wp.array[mat66]
    frame_poses: wp.array[pose7]
    frame_spins: wp.array[vec3]
    frame_wrenches: wp.array[vec6]
    frame_momenta: wp.array[vec3]
    frame_inertias: wp.array[mat_pair]
    # Each is empty unless some drag needs it.
    added_masses: wp.array[mat66]  # beside `resistances`
    frame_fluids: wp.array[mat66]  # two for each row of `frame_wrenches`: a resistance, and an added mass
    # See `HeldLoads`. Each is empty if none is held.
    effort_corrections: wp.array[f64]
    wrench_corrections: wp.array[vec6]
    frame_corrections: wp.array[vec6]


@wp.struct
class SpatialInertia:
    """A link's inertia and loads at the start of the step, in the world's axes."""

    center: vec3  # m, from the mechanism's origin
    inertia: mat33
    load: vec6  # gravity and what is delivered
    mass: f64  # kg: this and the next two are the composite inertia of the links below, about the origin
    moment: vec3
    turning: mat33
    added_inertia: f64  # kg m^2 that `find_inertia` has added to `inertia`, about every axis
    geometric_stiffness: f64  # N m/rad: about how hard the forces on it resist its rotation
    momentum: vec3  # N m s, of the rotors that are delivered to it
    inertia_rate: mat33  # kg m^2/s: how fast those rotors change its inertia


@wp.struct
class Column:
    """A freedom of a recursive mechanism."""

    start_axis: vec6
    inertia: f64  # the links' part of its entry in `inertial`
    # Of the last factorisation
    axis: vec6
    gain: vec6  # the wrench that a unit rate calls for, over the pivot
    inverse_pivot: f64


@wp.struct
class Row:
    """A constraint row, as in MuJoCo: a bounded linear force on one coordinate.

    The force is `stiffness` times (`goal` less the coordinate's rate), clamped from `low` to `high`.
    """

    goal: f64
    stiffness: f64
    low: f64
    high: f64
    side: int  # 1 while its force is `high`, -1 while it is `low`, and 0 between
    switch_fraction: f64  # of the Newton step at hand, after which it leaves that side
    force: f64  # at the end of that step


@wp.struct
class Chains:
    gravity: vec3
    whole_dt: f64  # s: of a step that is not halved
    substeps: wp.array[Substep]  # by world
    # By world, though the worlds share their memory until one has settings of its own
    mechanisms: wp.array2d[Mechanism]
    links: wp.array2d[RigidLink]
    coordinates: wp.array2d[Coordinate]
    loop_constraints: wp.array2d[LoopConstraint]
    servos: wp.array2d[Servo]
    kinds: wp.array2d[int]  # of the rows
    sites: wp.array2d[Site]
    attached: wp.array2d[AttachedParticle]
    trees: wp.array2d[Tree]
    ports: PortArrays
    # By world and mechanism
    origins: wp.array2d[vec3]
    lagging_steps: wp.array2d[int]  # in which a kinematic joint fell behind its prescribed motion
    decays: wp.array2d[f64]  # about `inertia_dt` over the time in which resistance would stop it
    implicit: wp.array2d[int]  # 1 if its loops take their directions from the end of this step
    touched: wp.array2d[int]  # 1 if contacts or pins acted on it in the last substep
    accounts: wp.array2d[EnergyAccount]
    tree_states: wp.array2d[TreeState]  # by tree
    last_tree_kicks: wp.array2d[vec3]  # N m s, likewise: the angular part of the last substep's `kick`
    # By world and link
    start_poses: wp.array2d[transform]
    placed: wp.array2d[f64]  # the joint position from which its start pose was found
    end_poses: wp.array2d[transform]
    inertias: wp.array2d[SpatialInertia]
    twists: wp.array2d[vec6]
    biases: wp.array2d[vec6]  # accelerations that the velocities alone give
    wrenches: wp.array2d[vec6]
    blocks: wp.array2d[mat66]
    # Its block of `inertial`. This and `columns` are empty unless some mechanism is recursive.
    masses: wp.array2d[mat66]
    # By world and column, coordinate, servo, row or entry
    axes: wp.array2d[vec6]  # the twist for a unit rate of each column's freedom
    columns: wp.array2d[Column]
    drifts: wp.array2d[vec3]  # and the velocity of its floating tree's centre of mass, at the start
    values: wp.array2d[f64]  # of the coordinates, at the start
    rate_corrections: wp.array2d[f64]  # a loop constraint's mean rate over the step, less its linearised one
    targets: wp.array2d[f64]
    holds: wp.array2d[f64]  # the position that a servo holds until it is commanded; huge after that
    efforts: wp.array2d[vec2]  # of a servo in effort mode: that of the last substep, and the present one
    rows: wp.array2d[Row]
    jacobians: wp.array2d[f64]
    inertial: wp.array2d[f64]  # the mass matrix over dt, with resistance
    factors: wp.array2d[f64]
    # By world and freedom
    zeros: wp.array2d[f64]  # zeros
    last: wp.array2d[f64]  # the mean velocities of the last substep
    last_kicks: wp.array2d[f64]  # what the ports' velocities hold beyond those
    kicks: wp.array2d[f64]  # the same for the substep at hand
    trend: wp.array2d[f64]  # what that step added to them
    middle: wp.array2d[f64]  # the velocities at the substep's start, between the two means; also scratch
    forces: wp.array2d[f64]
    change: wp.array2d[f64]  # a Newton step; also scratch
    product: wp.array2d[f64]  # see `multiply_by`
    predicted: wp.array2d[f64]  # the velocities that it would have with no contact


@wp.func
def row_in(place: WorldIndex, world: int) -> int:
    return place.first + world * place.stride


@wp.func
def entry_of(own: Mechanism, row: int, column: int) -> int:
    """Where an entry of the mechanism's matrices lies. `row` and `column` count among all freedoms."""
    return own.matrix_offset + row * own.matrix_stride + column


@wp.func
def is_recursive(own: Mechanism) -> bool:
    """See `recursive.py`."""
    return own.matrix_stride == 0
