import math

import numpy as np
from scipy.spatial import KDTree

from mime_warp.geometry.rotations import rotations
from mime_warp.graph.ports import APPLIED_WRENCH, FLUX_DENSITY, GRADIENT, MOMENT, POSE, Link, Ports
from mime_warp.graph.references import Reference, References
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context, Draft
from mime_warp.kinds.point_dipole import PointDipole
from mime_warp.kinds.uniform_rotating import UniformRotating
from mime_warp.settings import Vectors
from mime_warp.solver.commands import Track, peak_of

AXIAL_FLUX = 2e-7  # T m/A: a dipole's strongest field is this times its moment over the distance cubed
# The share of its lag that the torque may make up in a step. At 1 a body overshoots, and at 2 it may shake.
MOST_STIFFNESS = 0.25


class PermanentMagnet(Kind):
    """A magnetic moment at a rigid body's centre of mass."""

    kind = "permanent_magnet"
    system = "mime_warp.kinds.systems.magnetic:MagnetSystem"

    on: Reference
    """The body, or `{ node, copy }` for one copy."""
    moment: Vectors
    """In A m^2, in the body's axes."""
    field: References
    """The field that it feels, or a list of them."""

    def ports(self) -> Ports:
        pose = Link(POSE, self.on, "on")
        return Ports(
            reads=[
                Link(port, each, "field", at=pose) for each in self.field for port in (FLUX_DENSITY, GRADIENT)
            ],
            delivers=[
                Link(APPLIED_WRENCH, self.on, "on"),
                *(Link(MOMENT, each, "field", at=pose, optional=True) for each in self.field),
            ],
        )

    def prepare(self, context: Context) -> None:
        if self.on.node in context._draft.parts:
            self._check_stiffness(context)
            self._check_likeness(context)

    def _torque(self, draft: Draft) -> float:
        """About the most that it may meet, in N m. A field of another package's kind counts as none."""
        return peak_of(self.moment, (3,)) * sum(self._flux(draft, each.node) for each in self.field)

    def _flux(self, draft: Draft, name: str) -> float:
        field = draft.nodes[name]
        if isinstance(field, UniformRotating):
            return peak_of(field.magnitude, ())
        if isinstance(field, PointDipole) and (field.mount is None or field.mount.node in draft.parts):
            return AXIAL_FLUX * peak_of(field.moment, (3,)) / max(self._reach(draft, name, field), 1e-30) ** 3
        return 0.0

    def _reach(self, draft: Draft, name: str, dipole: PointDipole) -> float:
        """In m: how near the dipole is at the start, or would be if their bodies were drawn together."""
        sources = np.atleast_2d(draft.prepared(name).offsets)
        if dipole.mount:
            poses = draft.poses(dipole.mount)
            sources = poses[:, :3] + np.vecdot(rotations(poses), sources[:, None])
        distances = KDTree(sources).query(draft.poses(self.on)[:, :3], k=2)[0]
        is_own = dipole.mount is not None and dipole.mount.overlaps(self.on)
        reach = float(distances[:, int(is_own)].min())
        if dipole.mount and reach < math.inf:
            parts = draft.parts[self.on.node], draft.parts[dipole.mount.node]
            if draft.conditions.may_touch(*parts):
                return min(reach, 1.5 * sum(part.surface.thickness for part in parts))  # a ball's radius each
        return reach

    def _check_stiffness(self, context: Context) -> None:
        draft, dt = context._draft, context.dt
        stiffness = sum(magnet._torque(draft) for _, magnet in draft.laws_on(self.on, PermanentMagnet))
        inertia = np.linalg.eigvalsh(np.array(draft.parts[self.on.node].inertia))[0]
        damping = max(np.linalg.eigvalsh(draft.resistance(self.on)[3:, 3:])[0], 0.0)
        if stiffness * dt**2 > MOST_STIFFNESS * (inertia + dt * damping):
            rate = MOST_STIFFNESS * damping / (2.0 * stiffness)
            longest = rate + math.sqrt(rate**2 + MOST_STIFFNESS * inertia / stiffness)
            context.note(
                f"dt is too long for the magnetic stiffness of '{self.on.node}' ({stiffness:.2g} N m/rad), "
                f"which may shake or spin for no real reason. Use a dt below {longest:.2g} s."
            )

    def _check_likeness(self, context: Context) -> None:
        """Bodies that feel each other keep their momentum only if each one's dipole is its magnet."""
        draft = context._draft
        felt = (
            draft.prepared(each.node)
            for each in self.field
            if isinstance(draft.nodes[each.node], PointDipole)
        )
        if not any(source.mutual.get(context.name) for source in felt):
            return
        for name, dipole in draft.nodes.items():
            if (
                isinstance(dipole, PointDipole)
                and dipole.mount == self.on
                and not self._is(dipole, name, draft)
            ):
                context.note(
                    f"'{name}' rides on the same body, but differs in moment or is off its centre of mass. "
                    "Bodies that feel each other then do not keep their momentum."
                )

    def _is(self, dipole: PointDipole, name: str, draft: Draft) -> bool:
        if isinstance(dipole.moment, Track):
            return False
        vertices = draft.parts[self.on.node].surface.vertices
        is_central = np.abs(draft.prepared(name).offsets).max() <= 1e-4 * np.abs(vertices).max(initial=0.0)
        return bool(
            is_central and np.abs(dipole.moment - self.moment).max() <= 1e-6 * np.abs(self.moment).max()
        )
