from typing import Annotated, NamedTuple

import numpy as np
from pydantic import PlainValidator

from mime_warp.arrays import Floats, Ints
from mime_warp.core.limits import HALVINGS, PHASE, RELAXATION
from mime_warp.core.settings import invalid, numbers
from mime_warp.geometry.poses import inverse, pose_of, turned, unit
from mime_warp.geometry.topology import area_vectors, tet_volumes
from mime_warp.graph.ports import (
    FIELD_COUPLING,
    FLUX_DENSITY,
    GRADIENT,
    MOMENT,
    NODAL_FORCE,
    ORIENTATIONS,
    POSITIONS,
    Link,
    Ports,
)
from mime_warp.graph.references import Reference, References
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import draft_of
from mime_warp.kinds.drag import Drag
from mime_warp.model.bodies import ElasticModel, ShellModel, SoftModel
from mime_warp.model.rods import RodModel
from mime_warp.runtime.systems import System


class Magnetised(NamedTuple):
    corners: Ints  # (elements, 4), with -1 for a triangle's last
    edges: Floats  # (elements, 3, 3) m at rest, from the first corner; a triangle's third is its unit normal
    moments: Floats  # (elements, 3) A m^2
    strongest_fluxes: Floats  # T: that a substep can follow, by the number of halvings


def _vectors(value: object) -> Floats:
    return numbers(value, "3 numbers, or a row of 3 for each tet, triangle or segment", (3,), (-1, 3))


class Magnetization(Kind):
    """Magnetism that is fixed in a soft body, a shell or a rod, and turns with its material."""

    kind = "magnetization"
    system = "mime_warp.kinds.systems.magnetic:MagnetizationSystem"

    on: Reference
    """The soft body, shell or rod, or `{ node, copy }` for one copy."""
    magnetization: Annotated[Floats, PlainValidator(_vectors)]
    """In A/m, in the axes of its shape at rest: one vector, or one for each tet, triangle or segment."""
    field: References
    """The field that it feels, or a list of them."""

    def mw_system_name(self) -> type[System] | str:
        return (
            "mime_warp.kinds.systems.rods:RodMagnetizationSystem"
            if self.on.is_rod
            else super().mw_system_name()
        )

    def ports(self) -> Ports:
        points = Link(POSITIONS, self.on, "on")
        felt = [
            Link(port, each, "field", at=points) for each in self.field for port in (FLUX_DENSITY, GRADIENT)
        ]
        known = [Link(MOMENT, each, "field", at=points, optional=True) for each in self.field]
        if self.on.is_rod:
            felt.append(Link(ORIENTATIONS, self.on, "on"))
            known.append(Link(FIELD_COUPLING, self.on, "on"))
        return Ports(reads=felt, delivers=[Link(NODAL_FORCE, self.on, "on"), *known])

    def prepare(self, context: Context) -> Magnetised | Floats:
        """For a rod, the moment of the segment after each vertex, in A m^2 and in its own axes."""
        model = draft_of(context).models.get(self.on.node)
        if isinstance(model, RodModel):
            self._check_rows(len(model.segments), "segments")
            moments = turned(
                inverse(pose_of(orientation=model.frames)), model.volumes[:, None] * self.magnetization
            )
            return np.pad(moments, ((0, int(not model.closed)), (0, 0)))
        if not isinstance(model, SoftModel | ShellModel):
            raise invalid(
                f"'{self.on.node}' has no tets or triangles.", "Name a soft body, a shell or a rod.", "on"
            )
        vertices, cells = (
            model.surface.vertices,
            model.tets if isinstance(model, SoftModel) else model.surface.triangles,
        )
        self._check_rows(len(cells), "triangles" if isinstance(model, ShellModel) else "tets")
        edges = vertices[cells[:, 1:]] - vertices[cells[:, :1]]
        if isinstance(model, ShellModel):
            normals = area_vectors(vertices, cells)
            volumes = model.thickness * np.linalg.norm(normals, axis=1)
            edges = np.concatenate([edges, unit(normals)[:, None]], axis=1)
            cells = np.pad(cells, ((0, 0), (0, 1)), constant_values=-1)
        else:
            volumes = tet_volumes(vertices, cells)
            # Scaled to the exact shape's volume, as its mass is.
            volumes *= model.surface.volume / volumes.sum()
        moments = volumes[:, None] * self.magnetization
        return Magnetised(cells, edges, moments, self._strongest_fluxes(context, model, moments))

    def _check_rows(self, count: int, what: str) -> None:
        if self.magnetization.ndim == 2 and len(self.magnetization) not in (1, count):
            message = f"it has {len(self.magnetization)} rows for {count} {what}."
            raise invalid(
                message, "Give one vector, or one for each, in the order of its mesh.", "magnetization"
            )

    def _strongest_fluxes(self, context: Context, model: ElasticModel, moments: Floats) -> Floats:
        """The torque is explicit, so it must not turn the body, or any bending wave, too far in a substep."""
        draft, mass = draft_of(context), float(model.masses.sum())
        tractions = [draft.prepared(name) for name, _ in draft.laws_on(self.on, Drag)]
        resistance = model.surface.area * sum(each[0] for each in tractions if each is not None)
        dt = context.dt / 2.0 ** np.arange(HALVINGS + 1)[:, None]
        relaxing = RELAXATION * resistance / (mass * dt)
        stiffness, inertia = _bending_waves(model)
        # The waves need only be stable, which they are up to a phase of 2.
        torques = (stiffness + (1.0 / dt**2 + 4.0 * relaxing) * inertia).min(axis=1)
        fluxes = torques / max(float(np.linalg.norm(moments, axis=1).sum()), 1e-100)
        if model.pinned.any():
            return np.asarray(fluxes)
        arms = model.surface.vertices - np.average(model.surface.vertices, axis=0, weights=model.masses)
        squares = np.linalg.eigvalsh(arms.T * model.masses @ arms)
        moment = max(float(np.linalg.norm(moments.sum(axis=0))), 1e-100)
        rates = ((PHASE / dt) ** 2 + relaxing)[:, 0]
        return np.asarray(np.minimum(fluxes, rates * (squares[0] + squares[1]) / moment))


def _bending_waves(model: ElasticModel) -> tuple[Floats, Floats]:
    """Stiffnesses [N m/rad] and inertias [kg m^2] by wavelength, with the body taken as a plate."""
    surface, shear = model.surface, model.lame[0]
    thickness = model.thickness if isinstance(model, ShellModel) else surface.thickness
    squares = np.geomspace(0.5 * np.pi / surface.size, np.pi / surface.edge_length, 32) ** 2
    moduli = shear / (1.0 + 6.0 / (thickness**2 * squares))  # bending and shear, in series
    return (surface.volume or thickness * surface.area) * moduli, model.masses.sum() / squares
