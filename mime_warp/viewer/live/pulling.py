"""The mouse's pull: a damped spring, whose force the step takes as it takes any other load."""

import math
from abc import ABC, abstractmethod

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.chains.mechanism import Solid
from mime_warp.geometry.poses import ORIGIN, axes_of, compose, inverse, place, pose_of
from mime_warp.graph import ports
from mime_warp.graph.references import NodeReference
from mime_warp.model.bodies import PosedModel
from mime_warp.runtime.extra_loads import MOST_ROWS
from mime_warp.simulation.engine import Engine
from mime_warp.viewer.session import Grip

DAMPING_RATIO = 0.8
# The force is held through each step. That is stable while the spring and the damper stay below these
# multiples of m / dt^2 and m / dt, where m is the mass that moves with the held point at once.
STIFFEST, MOST_DAMPED = 0.25, 0.8
HELD_SHARE, FEWEST_HELD = 12, 4  # one in so many vertices of a mesh is held, and at least so many


class Pull(ABC):
    """`rate`, in rad/s, is the spring's frequency with the whole body on it."""

    port: ports.Port
    rows: Ints  # of that port's buffer

    def __init__(self, engine: Engine, world: int) -> None:
        self._engine, self._world, self._dt = engine, world, engine.settings.dt
        self._before: Floats | None = None
        self._stiffness = self._damping = 0.0
        self.force = 0.0  # N

    def _tune(self, rate: float, mass: float, resistance: float, held: float, held_in_fluid: float) -> None:
        """`mass` and `resistance` are the whole body's. The last two, in kg, move with the held point."""
        self._stiffness = min(rate * (mass * rate + resistance), STIFFEST * held_in_fluid / self._dt**2)
        critical = 2.0 * math.sqrt(self._stiffness * mass)
        self._damping = min(max(DAMPING_RATIO * critical - resistance, 0.0), MOST_DAMPED * held / self._dt)

    def _read(self, node: str, port: ports.Port) -> Floats:
        return np.asarray(self._engine.read(node, port.name)[self._world])

    def _rows(self, node: str) -> Ints:
        """(copies, rows of each)."""
        return np.asarray(self._engine.buffer(node, self.port.name).indices(NodeReference(node))[self._world])

    def _spring(self, point: Floats, target: Floats) -> Floats:
        velocity = np.zeros(3) if self._before is None else (point - self._before) / self._dt
        self._before, force = point, self._stiffness * (target - point) - self._damping * velocity
        self.force = float(np.linalg.norm(force))
        return force

    @abstractmethod
    def loads(self, target: Floats) -> Floats:
        """For `rows`, in the next step. Call it once before each."""


class _MeshPull(Pull):
    port = ports.NODAL_FORCE

    def __init__(self, engine: Engine, world: int, grip: Grip, rate: float) -> None:
        super().__init__(engine, world)
        self._node, self._copy, _ = grip.body
        shown = grip.frame.ports[self._node, ports.POSITIONS.name][self._copy]
        masses = engine.plan.models[self._node].masses[: len(shown)]
        distances = np.where(masses > 0.0, np.linalg.norm(shown - grip.point, axis=1), np.inf)
        self._held = np.argsort(distances)[: np.clip(len(shown) // HELD_SHARE, FEWEST_HELD, MOST_ROWS)]
        held = float(masses[self._held].sum())
        self._shares = masses[self._held] / held
        self._offset = grip.point - self._shares @ shown[self._held]
        self.rows = self._rows(self._node)[self._copy, self._held]
        drags = np.zeros(len(shown))
        if ports.NODAL_RESISTANCE in engine.node(self._node).ports.accepts:
            drags = np.linalg.trace(self._read(self._node, ports.NODAL_RESISTANCE)[self._copy]) / 3.0
        self._tune(rate, masses.sum(), drags.sum(), held, held + self._dt * drags[self._held].sum())

    def loads(self, target: Floats) -> Floats:
        point = self._shares @ self._read(self._node, ports.POSITIONS)[self._copy, self._held]
        return np.outer(self._shares, self._spring(point + self._offset, target))


class _SolidPull(Pull):
    """On a body that has a pose, or on a frame. `inertia` is about `center` (7,), a pose in that `solid`."""

    def __init__(
        self,
        engine: Engine,
        world: int,
        grip: Grip,
        rate: float,
        solid: Solid,
        masses: tuple[float, float],  # kg: its link's, and its mechanism's
        inertia: Floats,
        center: Floats = ORIGIN,
    ) -> None:
        super().__init__(engine, world)
        self._solid, is_frame = solid, solid.frame is not None
        self.port = ports.LINK_WRENCH if is_frame else ports.APPLIED_WRENCH
        self._placing = ports.FRAME_POSES if is_frame else ports.POSE
        self.rows = self._rows(solid.node)[solid.copy, [solid.frame or 0]]
        pose = self._pose_in(grip.frame.ports[solid.node, self._placing.name])
        self._local = place(grip.point[None], inverse(pose)[None])[0]
        center = compose(pose, center)
        axes, drag = axes_of(center[3:]), np.zeros((6, 6))
        if ports.RESISTANCE in engine.node(solid.node).ports.accepts:
            drag = self._read(solid.node, ports.RESISTANCE)[solid.copy]
        dry = np.block(
            [[masses[0] * np.eye(3), np.zeros((3, 3))], [np.zeros((3, 3)), axes @ inertia @ axes.T]]
        )
        held = (_point_mass(each, grip.point - center[:3]) for each in (dry, dry + self._dt * drag))
        self._tune(rate, masses[1], float(np.trace(drag[:3, :3])) / 3.0, *held)

    def _pose_in(self, poses: Floats) -> Floats:
        return np.asarray(poses[self._solid.copy].reshape(-1, 7)[self._solid.frame or 0])

    def loads(self, target: Floats) -> Floats:
        pose = self._pose_in(self._read(self._solid.node, self._placing))
        point = place(self._local, pose[None])[0, 0]
        force = self._spring(point, target)
        return np.concatenate([force, np.cross(point - pose[:3], force)])[None]


def _point_mass(mass: Floats, arm: Floats) -> float:
    """In kg: the least that a push at `arm` (3,) m has to move, given the body's `mass` matrix (6, 6)."""
    sizes = np.sqrt(np.where(np.diag(mass) > 0.0, np.diag(mass), np.inf))  # or small bodies would lose rank
    moves = np.hstack([np.eye(3), np.cross(np.eye(3), arm).T]) / sizes
    mobility = np.linalg.norm(moves @ np.linalg.pinv(mass / np.outer(sizes, sizes)) @ moves.T, 2)
    return float(1.0 / mobility) if mobility else 0.0


def pull_of(engine: Engine, world: int, grip: Grip, rate: float) -> Pull | None:
    """None if no force can move what is held."""
    plan, (name, copy, row) = engine.plan, grip.body
    node = plan.nodes[name]
    if ports.NODAL_FORCE in node.ports.accepts:
        return _MeshPull(engine, world, grip, rate)
    solid = Solid(name, copy, row if node.tree else None)
    for mechanism in plan.mechanisms:
        if not (site := (sites := mechanism.sites).get(solid)):
            continue
        if mechanism.is_driven(site.link):
            return None
        link, whole = mechanism.links[site.link], sum(each.mass for each in mechanism.links)
        for other, own in sites.items():  # a part takes no load, but its link has something that does
            port = ports.APPLIED_WRENCH if other.frame is None else ports.LINK_WRENCH
            if own.link == site.link and port in plan.nodes[other.node].ports.accepts:
                center = compose(inverse(own.pose), pose_of(link.center))
                return _SolidPull(engine, world, grip, rate, other, (link.mass, whole), link.inertia, center)
        return None
    if isinstance(model := node.model, PosedModel) and ports.APPLIED_WRENCH in node.ports.accepts:
        mass = float(model.masses.sum())
        return _SolidPull(engine, world, grip, rate, solid, (mass, mass), model.inertia)
    return None
