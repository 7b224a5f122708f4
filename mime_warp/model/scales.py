"""The settings of a whole scene, and those that are derived for each node where the user gives none."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.batched import Batched, total
from mime_warp.geometry.gaps import GAP_OF_EDGE_LENGTH, GAP_OF_SIZE, GAP_OF_THICKNESS
from mime_warp.graph.tables import ContactTable, SubsceneTable
from mime_warp.model.bodies import BodyModel, ElasticModel, ShellModel
from mime_warp.model.rods import RodModel

STANDARD_GRAVITY = 9.81  # m/s^2
TOLERANCE_OF_GAP = 0.1  # a step's error may move a point by this fraction of the gap
TOLERANCE_OF_FALL = 0.01  # and be this fraction of sqrt(g size), the speed at which a body topples
STICK_OF_TOLERANCE = 0.01
BARRIER_OF_STIFFNESS = 2.0
CRUSH_OF_BARRIER = 1e4  # at this many times the barrier's force scale, a contact is at 1/15 of its gap
CRUSH_OF_MODULUS = 30.0
# A push bends about this many segments of a rod. Fewer cost iterations, and more let loads crush the gap.
BENT_SEGMENTS = 2.5
USUAL_ROD_STRAIN = 5e-5  # a taut thread resists a push by its tension, which no build knows


@dataclass(frozen=True)
class Conditions:
    dt: float  # s
    up: Floats  # (3,) a unit vector
    gravity: Floats  # (3,) m/s^2
    gap: float | None  # m
    stick_speed: float | None  # m/s
    tolerance: float | None  # m/s
    contacts: ContactTable
    subscenes: SubsceneTable

    def may_touch(self, first: BodyModel, second: BodyModel) -> bool:
        return (
            first.collides
            and second.collides
            and (first.yields or second.yields)
            and self.contacts.model_for(first.contact_element, second.contact_element).enabled
            and self.subscenes.allows(first.subscene, second.subscene)
        )


@dataclass(frozen=True)
class Scales:
    """Of one node. A pair of nodes takes the smaller gap and speeds, and adds up the two compliances."""

    gap: float  # m
    stick_speed: float  # m/s
    tolerance: float  # m/s
    compliance: float = 0.0  # m/N: how far a force moves the spot that it acts on, within a step
    barrier_compliance: float = 0.0  # m/N: the reciprocal of the barrier's kappa times the gap


def derive_scales(models: Mapping[str, BodyModel], conditions: Conditions) -> dict[str, Scales]:
    """For the bodies that have a shape. Each goes by its own size, so that large and small can mix."""
    moving = {
        name: _of_moving(model, conditions)
        for name, model in models.items()
        if model.moves and not model.shape.is_empty
    }
    if not moving:
        return {}
    widest = Scales(
        *(max(getattr(s, key) for s in moving.values()) for key in ("gap", "stick_speed", "tolerance"))
    )
    fixed = {
        name: replace(widest, gap=model.gap or widest.gap)
        for name, model in models.items()
        if not model.moves
    }
    return moving | fixed


def crushing_force(models: Mapping[str, BodyModel], scales: Mapping[str, Scales]) -> float:
    """In N: past this, whatever a kinematic joint pushes on counts as crushed."""
    yielding = [(model, scales[name]) for name, model in models.items() if name in scales and model.yields]
    barrier = total(len(model.poses) * own.gap / own.barrier_compliance for model, own in yielding)
    elastic = sum(_shear_force(model) for model, _ in yielding if isinstance(model, ElasticModel))
    return CRUSH_OF_BARRIER * barrier + CRUSH_OF_MODULUS * elastic


def _shear_force(model: ElasticModel) -> float:
    """In N, for all its copies: the shear modulus times about the area that bears a load."""
    area = model.thickness * model.size if isinstance(model, ShellModel) else model.surface.area
    if isinstance(model, RodModel):
        area = np.pi * model.shape.radius**2
    return len(model.poses) * model.lame[0] * area


def _contact_stiffness(model: BodyModel, dt: float) -> float:
    """In N/m: about what a push on one vertex meets within a step. An affine body counts as rigid."""
    if not isinstance(model, ElasticModel):
        return 0.0
    if isinstance(model, RodModel):
        length, radius = float(model.lengths.mean()), float(model.radii.mean())
        bending = 3.0 * (radius / length) ** 2 / BENT_SEGMENTS**3  # 12 E I over their cubed length
        share = min(bending + USUAL_ROD_STRAIN, 1.0)  # of a segment's stiffness along it
        return share * model.young * np.pi * radius**2 / length * (1.0 + model.damping / dt)
    depth = model.thickness if isinstance(model, ShellModel) else 3.0 * model.surface.edge_length
    return model.lame[0] * depth * (1.0 + model.damping / dt)


def default_gap(model: BodyModel) -> float:
    """In m: a fraction of its size, and at most a fraction of its thickness if it has one."""
    if isinstance(model, ShellModel):
        most = max(model.thickness, GAP_OF_EDGE_LENGTH * model.surface.edge_length)
    elif isinstance(model, RodModel):
        most = max(GAP_OF_THICKNESS * 2.0 * model.radii.min(), GAP_OF_EDGE_LENGTH * model.lengths.mean())
    else:
        most = GAP_OF_THICKNESS * (model.surface.thickness + 2.0 * model.shape.radius)
    return min(GAP_OF_SIZE * model.size, most or np.inf)


def _gap_of(model: BodyModel, conditions: Conditions) -> float:
    return model.gap or conditions.gap or default_gap(model)


def default_tolerance(model: BodyModel, conditions: Conditions) -> float:
    """In m/s, of a body that moves."""
    toppling = float(np.sqrt(STANDARD_GRAVITY * model.size))
    return min(TOLERANCE_OF_GAP * _gap_of(model, conditions) / conditions.dt, TOLERANCE_OF_FALL * toppling)


def _of_moving(model: BodyModel, conditions: Conditions) -> Scales:
    gap, speed = _gap_of(model, conditions), default_tolerance(model, conditions)
    scales = Scales(gap, conditions.stick_speed or STICK_OF_TOLERANCE * speed, conditions.tolerance or speed)
    return with_compliances(scales, model, model.effective_mass, conditions) if model.yields else scales


def with_compliances(scales: Scales, model: BodyModel, mass: Batched, conditions: Conditions) -> Scales:
    """Of a body that yields, and has the effective `mass`."""
    stiffness = mass / conditions.dt**2 + _contact_stiffness(model, conditions.dt)
    # With a long step, inertia alone would give a barrier too soft for the body's own weight.
    bearing = mass * float(np.linalg.norm(conditions.gravity)) / scales.gap
    return replace(
        scales,
        compliance=1.0 / stiffness,
        barrier_compliance=1.0 / (BARRIER_OF_STIFFNESS * stiffness + bearing),
    )
