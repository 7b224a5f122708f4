"""The arrays of rods. A row stands for a vertex, the hinge at it, and the segment that starts at it.

A row's unknowns are its vertex's velocity, and its segment's *spin* about its own axis. A segment's *change*
is the velocity of its end relative to its start, and then its spin. A row's *strain* is its segment's
stretch, and then its hinge's two curvatures and twist in 1/m, in the material's axes.
"""

import warp as wp

from mime_warp.kernels.base.algebra import f64, mat33, quat, vec2, vec3, vec4
from mime_warp.kernels.base.spans import Span

mat44 = wp.mat44d


@wp.struct
class RodRow:
    particle: int
    body: int
    rod: int
    before: int  # the neighbouring rows; -1 at an end
    after: int
    spins: int  # 1 if it has a segment that is not clamped
    # Of a segment that is clamped to a mount: the first of two particles beside it, which the mount carries.
    # They measure its spin and bear its torque. Otherwise -1.
    handle: int
    first_column: int  # the first row that elasticity couples it to


@wp.struct
class Skyline:
    """Where a row of the Cholesky factor is."""

    first_column: int
    offset: int  # in `Rods.factors`, of where its column 0 would be


@wp.struct
class RodMaterial:
    young: f64  # Pa
    shear: f64  # Pa
    damping: f64  # s
    yield_stress: f64  # Pa
    hardening: f64  # Pa: the rise of the yield stress for each unit of plastic strain


@wp.struct
class RodPiece:
    """A row at rest."""

    length: f64  # m
    radii: vec2  # m: of the first and the second half of its segment
    inertia: f64  # kg m^2, about the segment
    span: f64  # m: the length that bends at its hinge; zero if none does
    turn: vec3  # rad: the rotation vector from the segment before it
    material: RodMaterial


@wp.struct
class RodHistory:
    strain: vec4  # that the last substep's solve aimed at, which is more exact than its positions show
    last_torque: f64  # N m: about the segment, as in `VertexHistory`
    memory: f64  # N m


@wp.struct
class RodIterate:
    frame: quat  # of the segment, but for the shortest rotation onto its trial direction
    safe_frame: quat
    spin: f64  # rad/s
    safe_spin: f64
    intended: vec4  # the strain about which its material is linearised
    aimed: vec4  # and that which the whole Newton step would give, to first order


@wp.struct
class PlacedSegment:
    """At the trial velocities."""

    frame: quat
    length: f64  # m
    stretch: vec2  # see `stretch_strain`


@wp.struct
class Hinge:
    """A row at the trial velocities. Pairs are of the half segments before and after its vertex."""

    frame: quat  # of its own segment, with z along that
    length: f64  # m
    stretch_slope: f64  # 1/m: of that segment's strain, by its length
    strain: vec4
    jacobian: mat33  # 1/m: of the curvatures, by the difference of the two segments' rotations
    # The energy's gradient, by that difference and by the two stretches
    moment: vec3  # N m
    tensions: vec2  # J
    intended_moment: vec3
    intended_tensions: vec2
    # Its Hessian by the same, in J
    bending: mat33
    before_coupling: vec3
    after_coupling: vec3
    moduli: vec2
    curving: mat33  # the part of the geometric stiffness that depends on that difference alone


@wp.struct
class SegmentBlocks:
    """A segment's row of a Hessian by the changes, up to the diagonal."""

    own: mat44
    back: mat44


@wp.struct
class BandRow:
    """A row of a Hessian by the unknowns, up to the diagonal."""

    own: mat44
    back: mat44
    far_back: mat44


@wp.struct
class SpinSolve:
    """A row's entries in the vectors of conjugate gradients."""

    solution: f64
    residual: f64
    preconditioned: f64
    direction: f64
    product: f64


@wp.struct
class Rods:
    spans: wp.array[Span]  # by rod: its rows
    rooms: wp.array[Span]  # by rod: its part of `factors`
    # By rod: how much of `reliefs` its Hessian needs, to be positive definite
    relief_weights: wp.array[f64]
    rows: wp.array[RodRow]
    pieces: wp.array[RodPiece]
    # Ports and state
    orientations: wp.array[vec4]  # (w, x, y, z)
    spins: wp.array[f64]  # rad/s: the last substep's mean
    couplings: wp.array[mat33]  # J: see `mesh.field_coupling`; empty if none is magnetised
    fibres: wp.array[vec3]  # see `rod_sections.py`; empty if they do not yield
    history: wp.array[RodHistory]
    last_couplings: wp.array[mat33]
    # Scratch
    iterates: wp.array[RodIterate]
    segments: wp.array[PlacedSegment]
    hinges: wp.array[Hinge]
    forces: wp.array[vec4]  # N and N m: on the segment's end and about its axis. They include the weight
    blocks: wp.array[SegmentBlocks]  # exact
    reliefs: wp.array[SegmentBlocks]  # what makes those positive semidefinite
    products: wp.array[vec4]
    solves: wp.array[SpinSolve]
    band: wp.array[BandRow]  # of the whole system
    band_reliefs: wp.array[BandRow]
    skylines: wp.array[Skyline]
    factors: wp.array[mat44]  # of Cholesky, in blocks. Those off the diagonal are transposed
    work: wp.array[vec4]
