"""The solve for neighbours. Its *entries* are all points, and then each swimmer's film slots."""

import warp as wp

from mime_warp.kernels.base.algebra import THREE, f64, mat33, mat66, vec3, vec6
from mime_warp.kernels.fluids.stokeslets import EIGHT_PI
from mime_warp.kernels.fluids.thresholds import FILM_SLOTS
from mime_warp.kernels.fluids.types import Swimmer, Swimmers


@wp.struct
class Impedance:
    """What all but its points and its films do to a swimmer: they load it by `load` - `matrix` twist."""

    matrix: mat66
    load: vec6
    # Of a rigid one, the inverse of that with its points' resistance. Of one that deforms, what the part of
    # its resistance that its blobs lack adds to their compliance.
    compliance: mat66
    twist: vec6  # the last that was worked out for it
    push: vec6  # the twist from a trial's films; or for one that deforms, its blobs through `compliance`


@wp.struct
class Blob:
    """As `Impedance`, for a point of a swimmer that deforms."""

    impedance: f64  # N s/m
    load: vec3  # N


@wp.struct
class BlobHistory:
    velocity: vec3  # m/s
    force: vec3  # N, on the fluid


@wp.struct
class Source:
    """A point, as the sums of flows see it."""

    position: vec3  # m, lifted off the plane if its world has one
    blur: f64  # m^2


@wp.struct
class PairFilm:
    """Between a swimmer and a later one. Its force on the fluid is `root` times its entry."""

    other: int  # or -1
    entry: int  # the slot that holds it, which may be the other's; or -1
    root: mat33  # of its resistance
    arm: vec3  # m
    other_arm: vec3
    preconditioner: mat33
    own_compliance: mat33  # what its own force does to its entry's equation


@wp.struct
class Descent:
    is_solving: int
    iterations: int
    power: f64  # W: about what the swimmers dissipate, times their fineness
    rz: f64
    alpha: f64
    beta: f64


@wp.struct
class Coupling:
    impedances: wp.array[Impedance]  # by swimmer, like the next two
    screenings: wp.array[f64]  # m: see `Anchor`; zero if nothing screens it
    sums: wp.array[vec6]  # r.z, z.Az and the power
    sources: wp.array[Source]  # by point, like the next four
    blobs: wp.array[Blob]
    histories: wp.array[BlobHistory]
    next_histories: wp.array[BlobHistory]
    pulls: wp.array[vec3]  # m/s: see `deliver_skin`
    films: wp.array[PairFilm]  # by slot, like the next
    last_others: wp.array[int]
    # By entry
    last_solution: wp.array[vec3]
    solution: wp.array[vec3]  # m/s: at a point, minus the flow that all else makes there
    residual: wp.array[vec3]
    direction: wp.array[vec3]
    product: wp.array[vec3]
    trial: wp.array[vec3]  # N: forces on the fluid
    flows: wp.array[vec3]  # that the trial makes
    descents: wp.array[Descent]  # by world, like the next
    has_plane: wp.array[int]  # 1 if the walls of all its swimmers are one plane


@wp.func
def first_slot(swimmer: int) -> int:
    return FILM_SLOTS * swimmer


@wp.func
def owner_of(swimmers: Swimmers, entry: int) -> int:
    if entry < swimmers.owners.shape[0]:
        return swimmers.owners[entry]
    return (entry - swimmers.owners.shape[0]) // FILM_SLOTS


@wp.func
def is_solving(swimmers: Swimmers, coupling: Coupling, swimmer: int) -> bool:
    return coupling.descents[swimmer // swimmers.each].is_solving == 1


@wp.func
def own_mobility(swimmer: Swimmer, coupling: Coupling, point: int) -> f64:
    """In m/(N s): of a blob under its own force."""
    return THREE / (EIGHT_PI * swimmer.viscosity * wp.sqrt(coupling.sources[point].blur))
