"""The bodies that a node puts into the world, as plain data. There is a class for each type of body."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.geometry.mass import MassProperties
from mime_warp.geometry.poses import place
from mime_warp.model.roundness import Facets
from mime_warp.model.shapes import CollisionShape, MeshShape, RoundShape, Surface

Copy = tuple[str, int]  # a model's name, and one of its copies
Motion = Literal["fixed", "rigid", "deformable"]


class LinkFrame(NamedTuple):
    """The frame of a segment that a link's shape is given in."""

    node: str
    row: int


@dataclass(frozen=True, eq=False, kw_only=True)
class BodyModel:
    """The copies of one node, or one link of a segment."""

    motion: ClassVar[Motion]

    shape: CollisionShape
    poses: Floats  # (copies, 7) at the start
    masses: Floats = field(default_factory=lambda: np.zeros(1))  # kg: of each particle of one copy
    origin: Floats = field(default_factory=lambda: np.zeros(3))  # m: of the user's shape, in the body's frame
    solid: MassProperties | None = None  # of a rigid body's or a part's shape, at unit density
    collide: bool = True
    contact_element: str = ""
    subscene: str = ""
    gap: float | None = None  # m, if the user gave one
    color: tuple[float, float, float] | None = None
    notes: tuple[str, ...] = ()
    link: LinkFrame | None = None  # unless it is a node of its own
    driven: frozenset[int] = frozenset()  # the copies that follow kinematic joints, and so yield to no force
    excluded: Mapping[int, frozenset[Copy]] = field(default_factory=dict)  # what each copy never touches
    facets: Facets | None = None
    # Of a link that has a round shape among others: what it collides as. Each is a body in the solver.
    pieces: tuple[CollisionShape, ...] = ()
    piece_elements: tuple[str, ...] = ()  # their contact elements, if those differ

    @property
    def collision_shapes(self) -> tuple[CollisionShape, ...]:
        return self.pieces or (self.shape,)

    def by_piece(self) -> list[tuple[CollisionShape, Self]]:
        """Each shape that it collides as, and itself with that shape's contact element."""
        models = [replace(self, contact_element=each) for each in self.piece_elements]
        return list(zip(self.collision_shapes, models or [self] * len(self.collision_shapes), strict=True))

    @property
    def sagitta(self) -> float:
        """In m: how far what it collides as may stand out from its facets."""
        return self.facets.sagitta if self.facets else 0.0

    @property
    def is_round_wall(self) -> bool:
        """Whether it is a static body, which has no volume, and yet collides as a solid round shape."""
        return isinstance(self.shape, RoundShape) and not self.surface.volume

    def faceted(self) -> Self:
        """The same body, which collides as its facets."""
        return (
            replace(self, shape=MeshShape(self.facets.surface), facets=None, pieces=(), piece_elements=())
            if self.facets
            else self
        )

    @property
    def surface(self) -> Surface:
        return self.shape.surface

    @property
    def size(self) -> float:
        """In m: the length that its gap and tolerances are derived from."""
        return self.shape.size

    @property
    def effective_mass(self) -> float:
        """In kg: about the mass that a push at one spot has to move."""
        return float(self.masses[0])

    @property
    def moves(self) -> bool:
        return self.motion != "fixed"

    @property
    def yields(self) -> bool:
        """Whether a force can move any of its copies."""
        return self.moves and len(self.driven) < len(self.poses)

    @property
    def collides(self) -> bool:
        return self.collide and not self.shape.is_empty

    @property
    def self_collides(self) -> bool:
        return False

    def owner(self, name: str) -> str:
        """The node that it belongs to, given its own `name`."""
        return self.link.node if self.link else name

    def start_positions(self) -> Floats:
        """(copies, n, 3) m."""
        return place(self.surface.vertices, self.poses)


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedModel(BodyModel):
    motion = "fixed"


@dataclass(frozen=True, eq=False, kw_only=True)
class PosedModel(BodyModel):
    """A moving body that has a pose and an inertia tensor."""

    inertia: Floats  # (3, 3) kg m^2, about its centre of mass, in its axes
    centroid: Floats = field(default_factory=lambda: np.zeros(3))  # m: the centre of its volume, in its frame


@dataclass(frozen=True, eq=False, kw_only=True)
class RigidModel(PosedModel):
    """One particle, with an orientation."""

    motion = "rigid"

    articulated_mass: float = 0.0  # kg: its effective mass in a mechanism; zero if it is only its own

    @property
    def effective_mass(self) -> float:
        return self.articulated_mass or float(self.masses[0])

    @property
    def bounding_radius(self) -> float:
        """In m, from the origin of its frame."""
        return float(np.linalg.norm(self.shape.points, axis=1).max(initial=0.0)) + self.shape.radius

    def fixed(self) -> FixedModel:
        """The same body, welded to the world."""
        return FixedModel(**{each.name: getattr(self, each.name) for each in fields(FixedModel)})


@dataclass(frozen=True, eq=False, kw_only=True)
class AffineModel(PosedModel):
    """Its particles are its massless vertices, and then the four corners of its cage.

    The cage is the tet whose corners are the body's twelve unknowns.
    """

    motion = "deformable"

    corners: Floats  # (4, 3) m: of the cage, in the body's frame
    weights: Floats  # (n, 4): each vertex's barycentric coordinates in the cage
    shear_modulus: float  # Pa, of the cage

    @property
    def effective_mass(self) -> float:
        return 4.0 * float(self.masses[-1])


class SpringPin(NamedTuple):
    """A pin that is soft or may let go, and so holds its vertices by springs."""

    command: str  # the name of the one that enables it
    vertices: Ints  # those that it holds in any copy
    held: Bools  # (copies, those)
    stiffness: float | None  # N/m, in all; None if it is firm
    is_mounted: bool


class Plasticity(NamedTuple):
    """Von Mises's, with linear isotropic hardening."""

    yield_stress: float  # Pa
    hardening: float  # Pa: what the yield stress gains for each unit of equivalent plastic strain


@dataclass(frozen=True, eq=False, kw_only=True)
class ElasticModel(BodyModel):
    """A body whose vertices move one by one. Each is a particle."""

    motion = "deformable"

    lame: tuple[float, float]  # Pa: mu and lambda; a shell's are those of plane stress
    damping: float  # s: Rayleigh's coefficient of the stiffness
    pinned: Bools  # (copies, n)
    self_collide: bool
    spring_pins: tuple[SpringPin, ...] = ()  # their vertices are not among the `pinned`
    plasticity: Plasticity | None = None

    @property
    def effective_mass(self) -> float:
        return float(self.masses.sum() / np.count_nonzero(self.masses))

    @property
    def self_collides(self) -> bool:
        return self.self_collide


@dataclass(frozen=True, eq=False, kw_only=True)
class SoftModel(ElasticModel):
    tets: Ints  # (t, 4)
    tet_share: float  # of its shear stiffness; its vertices' patches have the rest. See geometry/smoothing.py
    stiffening: tuple[float, float] = (0.0, 0.0)  # Pa: Yeoh's C20 and C30


@dataclass(frozen=True, eq=False, kw_only=True)
class ShellModel(ElasticModel):
    """Its shape is its middle surface, with half its thickness as the radius."""

    poisson: float
    bending_stiffness: float  # N m
    strain_limit: float | None

    @property
    def thickness(self) -> float:
        """In m."""
        return 2.0 * self.shape.radius

    @property
    def size(self) -> float:
        """That of its middle surface."""
        return self.surface.size
