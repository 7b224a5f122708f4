"""Estimates at build of what a field does to a magnet, for the notes."""

import math
from typing import NamedTuple

import numpy as np

from mime_warp.graph.references import NodeReference
from mime_warp.kinds.coil import Coil
from mime_warp.kinds.draft import Draft
from mime_warp.kinds.field_map import FieldMap
from mime_warp.kinds.point_dipole import PointDipole
from mime_warp.kinds.sources import Placed, Source, mount_turn_rate, world_poses
from mime_warp.kinds.uniform_field import UniformField
from mime_warp.kinds.uniform_rotating import UniformRotating
from mime_warp.model.commands import peak_of

AXIAL_FLUX = 2e-7  # T m/A: a dipole's strongest field is this times its moment over the distance cubed


class Exposure(NamedTuple):
    """Rough upper bounds on what a field does to a magnet.

    A field of another package's kind counts as zero.
    """

    torque: float = 0.0  # N m, and so N m/rad of stiffness
    force: float = 0.0  # N
    rate: float = 0.0  # rad/s at which the field turns


def exposure(draft: Draft, body: NodeReference, moment: float, name: str) -> Exposure:
    """Of a `moment` in A m^2 on `body`, to the field `name`. It is infinite on top of a dipole."""
    field = draft.nodes[name]
    if isinstance(field, UniformRotating):
        return Exposure(moment * peak_of(field.magnitude, ()), 0.0, math.tau * peak_of(field.frequency, ()))
    if isinstance(field, UniformField):
        return Exposure(moment * peak_of(field.flux_density, (3,)), moment * peak_of(field.gradient, (3, 3)))
    if not isinstance(field, Source) or (field.mount and not draft.has_pose(field.mount)):
        return Exposure()
    if (source := draft.prepared(name)) is None:
        return Exposure()
    rate = mount_turn_rate(draft, field.mount)
    if isinstance(field, FieldMap):
        strongest = np.linalg.norm(source.spline.coefficients, axis=-1).max() * peak_of(field.scale, ())
        shortest = min(np.ptp(knots) for knots in source.spline.knots)
        return Exposure(moment * strongest, moment * strongest / shortest, rate)
    reach = max(_reach(draft, body, name, source), source.extent.radius)
    if reach < 1e-30:
        return Exposure(math.inf, math.inf)
    strength = peak_of(field.moment if isinstance(field, PointDipole) else source.moments, (3,))
    strength *= peak_of(field.current, ()) if isinstance(field, Coil) else 1.0
    torque = AXIAL_FLUX * moment * strength / reach**3
    return Exposure(torque, 3.0 * torque / reach, rate)


def _reach(draft: Draft, body: NodeReference, name: str, source: Placed) -> float:
    """In m: how near the source is at the start, or would be if their bodies were drawn together."""
    from scipy.spatial import KDTree

    mount, centers = draft.ports[name].mount, world_poses(draft, name, source.extent.poses)[:, :3]
    distances, nearest = KDTree(centers).query(draft.poses(body)[:, :3], k=2)
    if mount and mount.node == body.node:
        own = np.arange(len(distances)) + (body.copy or 0) - (mount.copy or 0)
        distances[nearest == own[:, None]] = math.inf
    reach = float(distances.min())
    if mount and mount.node in draft.models and reach < math.inf:
        models = draft.models[body.node], draft.models[mount.node]
        if draft.conditions.may_touch(*models):
            return min(reach, 1.5 * sum(model.surface.thickness for model in models))  # a ball's radius each
    return reach
