"""What a fluid meets of a body or a link: its own shape, and those of the parts that are welded to it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.settings import invalid
from mime_warp.fluids.ellipsoids import Ellipsoid, ellipsoid_of
from mime_warp.fluids.hull import wetted
from mime_warp.fluids.responses import StokesShape, sphere_resistance, stokes_shape, stokes_sphere
from mime_warp.fluids.stokes import about_origin
from mime_warp.geometry.mass import enclosed_by
from mime_warp.geometry.poses import ORIGIN, compose, place, pose_of
from mime_warp.geometry.primitives import Sphere
from mime_warp.graph.references import NodeReference
from mime_warp.kinds.draft import Draft
from mime_warp.kinds.part import Part
from mime_warp.model.bodies import BodyModel, LinkFrame, PosedModel, ShellModel
from mime_warp.model.rods import RodModel

ROUGHNESS_OF_RADIUS = 1e-3
# A shell peels off a wall at a front that is much finer than its cells. On a thinner film, it never would.
ROUGHNESS_OF_CELL = 0.25


class Piece(NamedTuple):
    name: str  # of its model
    model: BodyModel
    pose: Floats  # (7,) in the frame of the whole

    @property
    def triangles(self) -> Ints:
        """Those that the fluid reaches, which leaves out sealed cavities."""
        surface = self.model.surface
        return wetted(surface.vertices, surface.triangles) if surface.volume else surface.triangles

    def displacement(self) -> tuple[float, Floats]:
        """The volume of fluid that it displaces, in m^3, and its centre. A shell is as if flooded."""
        surface, center = self.model.surface, getattr(self.model, "centroid", ORIGIN[:3])
        volume = self.model.thickness * surface.area if isinstance(self.model, ShellModel) else surface.volume
        if isinstance(self.model, RodModel):
            volume = float(self.model.volumes.sum())
        if len(hull := self.triangles) < len(surface.triangles):
            volume, center, _ = enclosed_by(surface.vertices, hull)
        elif self.model.link and volume:
            center = enclosed_by(surface.vertices, hull).center
        return volume, place(center[None], self.pose[None])[0, 0]


class Immersed:
    """In the frame of the body, which is at its centre of mass, or in that of the link."""

    def __init__(self, pieces: Sequence[Piece], sphere: float = 0.0) -> None:
        """`sphere` is its radius in m, if it is exactly one."""
        self.pieces, self.sphere = pieces, sphere
        volumes, centers = zip(*(each.displacement() for each in pieces), strict=True)
        self.volume = float(sum(volumes))  # m^3. Where pieces overlap both count, as for their masses
        self.centroid: Floats = np.average(centers, axis=0, weights=volumes if self.volume else None)

    def corners(self, closed: bool | None = None) -> Floats:
        """(n, 3, 3) m: of all its wetted triangles, or of those of its `closed` or open pieces."""
        chosen = (each for each in self.pieces if closed in (None, bool(each.model.surface.volume)))
        placed = (place(each.model.surface.vertices, each.pose[None])[0, each.triangles] for each in chosen)
        return np.concatenate([np.empty((0, 3, 3)), *placed])

    @cached_property
    def stokes(self) -> StokesShape:
        return stokes_sphere(self.sphere, self.centroid) if self.sphere else stokes_shape(self.corners())

    @property
    def center(self) -> Floats:
        """That of `stokes`, which a sphere need not solve for."""
        return self.centroid if self.sphere else self.stokes.center

    @property
    def own_resistance(self) -> Floats:
        """(6, 6) about `center`, in unbounded fluid of 1 Pa s."""
        return sphere_resistance(self.sphere) if self.sphere else self.stokes.resistance

    @property
    def resistance(self) -> Floats:
        return about_origin(self.own_resistance, self.center)

    @cached_property
    def ellipsoid(self) -> Ellipsoid:
        if self.sphere:
            return Ellipsoid(self.centroid, np.eye(3), np.full(3, self.sphere))
        return ellipsoid_of(self.corners(closed=True), self.corners(closed=False), self.volume)

    @property
    def roughness(self) -> float:
        """In m: the least clearance of its films, by default."""
        if isinstance(model := self.pieces[0].model, ShellModel):
            return ROUGHNESS_OF_CELL * float(np.sqrt(model.surface.area / len(model.surface.vertices)))
        return ROUGHNESS_OF_RADIUS * self.radius

    @property
    def radius(self) -> float:
        """In m: of a ball with its volume. Of a shell or a bare sheet, that of a ball with its area."""
        if any(each.model.surface.volume for each in self.pieces):
            return float(np.cbrt(0.75 / np.pi * self.volume))
        return float(np.sqrt(sum(each.model.surface.area for each in self.pieces) / (4.0 * np.pi)))


def immersed_copies(draft: Draft, on: NodeReference) -> list[Immersed]:
    """For each copy that `on` names, or for its frame. Copies that carry no part share one."""
    name, model = _model_of(draft.models, on)
    own = [Piece(name, model, ORIGIN)] if model and len(model.surface.triangles) else []
    is_open = isinstance(model, PosedModel) and not model.link and own and not model.surface.volume
    parts = defaultdict(list)
    for key, node in draft.nodes.items():
        if isinstance(node, Part) and node.mount and node.mount.overlaps(on):
            part = node.mw_body(draft.conditions)
            origin = pose_of(model.origin if model and not on.frame else ORIGIN[:3])
            parts[node.mount.copy or 0].append(Piece(key, part, compose(origin, part.poses[0])))
    copies = range(draft.copies[on.node])[on.rows]
    if is_open or not (own or all(copy in parts for copy in copies)):
        fix = "Give it a closed `shape`, or a `part` that has one."
        raise invalid(f"{on} has no shape that encloses a solid, and so no volume.", fix, "on")
    shape = getattr(draft.nodes[on.node], "shape", None)
    sphere = shape.radius if isinstance(shape, Sphere) and isinstance(model, PosedModel) else 0.0
    bare = Immersed(own, sphere) if own else None
    return [bare if bare and copy not in parts else Immersed([*own, *parts[copy]]) for copy in copies]


def _model_of(models: Mapping[str, BodyModel], on: NodeReference) -> tuple[str, BodyModel | None]:
    if on.item is None:
        return on.node, models.get(on.node)
    links = ((name, each) for name, each in models.items() if each.link == LinkFrame(on.node, on.item))
    return next(links, (on.node, None))
