"""Where a model starts: at a keyframe or its reference pose, within its limits, with its equalities met.

MuJoCo's constraints are soft, so its files may start with links a little inside one another or their floor.
Here the joints move just enough to part them. Bodies that float are left to the checks of any scene's start,
unless they lie deep in one another or in a wall.
"""

import copy
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from mime_warp.arrays import Bools, Floats
from mime_warp.core.errors import suggest
from mime_warp.core.settings import invalid
from mime_warp.geometry.gaps import GAP_OF_SIZE
from mime_warp.geometry.poses import compose, inverse, pose_of, unit
from mime_warp.robots.mjcf.couplings import CONNECT, WELD, tendons, ties, trees_of
from mime_warp.robots.mjcf.filters import Pair, colliding, ordered
from mime_warp.robots.mjcf.least_move import least_move
from mime_warp.robots.mjcf.library import mujoco, warnings_caught
from mime_warp.robots.mjcf.model import BALL, FREE, HINGE, SLIDE, WORLD, Model

TOO_CLOSE = 0.3  # of a body's widest default gap
MOST_TURN = 0.2  # rad. Geoms that a joint cannot part by so much were drawn into each other
STEP_TURN, STEP_SHIFT = 0.03, 2.0  # of an iteration that parts geoms: in rad, and in greatest misses
TURN_COST = 100.0  # relative to a shift, so that a robot is lifted before its legs are bent
CLOSED = 1e-11  # m or rad: of an equality
SKEW = 5e-3  # a loop has play in a direction that its joints move so much less than another
WALL = 0.5  # the cosine of the slope past which no lift frees a body
HEIGHT_FIELD = int(mujoco.mjtGeom.mjGEOM_HFIELD)
ITERATIONS = 40
KEPT = "qpos", "qvel", "ctrl", "mocap_pos", "mocap_quat", "geom_xpos", "geom_xmat"
LIMITS = int(mujoco.mjtConstraint.mjCNSTR_LIMIT_TENDON), int(mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT)


class Start(NamedTuple):
    data: Any  # with those arrays of an `MjData` that are `KEPT`
    clamped: list[int]  # joints
    moved: Floats  # (freedoms,) since then, in m or rad
    drawn: set[Pair]  # geoms that cannot be parted, and so must never touch
    aims: Any  # `mocap_pos` and `mocap_quat` as given. In `data`, one that leads a body is at that body


def start_of(model: Model, keyframe: str | None, given: Mapping[int, float] = {}) -> Start:
    """The `given` hinges and sliders are held at those positions."""
    keys = model.names("key")
    if keyframe is not None and keyframe not in keys:
        fix = suggest(keyframe, keys) if keys else "Remove it: the file has none."
        raise invalid(f"'{model.path.name}' has no keyframe '{keyframe}'.", fix, "keyframe")

    def make() -> Start:
        with warnings_caught():
            return _Easing(model, None if keyframe is None else keys.index(keyframe), given).start()

    return make() if given else model.kept(("start", keyframe), make)


class _Easing:
    """The Gauss-Newton method on MuJoCo's own constraints, with the least move of the joints."""

    def __init__(self, model: Model, key: int | None, given: Mapping[int, float]) -> None:
        self._model, self._mj = model, copy.copy(model.mj)
        mj, self._gaps = self._mj, _gaps(model)
        mj.opt.jacobian = mujoco.mjtJacobian.mjJAC_SPARSE
        mj.opt.enableflags = 0
        mj.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)  # its boxes know the old margins
        mj.geom_condim[:] = mj.pair_dim[:] = 1
        mj.geom_gap[:] = mj.pair_gap[:] = mj.jnt_margin[:] = mj.tendon_margin[:] = 0.0
        mj.body_margin[:], mj.geom_margin[:] = self._gaps, self._gaps[mj.geom_bodyid]
        mj.pair_margin[:] = mj.geom_margin[mj.pair_geom1]
        self._data = data = mujoco.MjData(mj)
        if key is not None:
            mujoco.mj_resetDataKeyframe(mj, data, key)
        mujoco.mj_normalizeQuat(mj, data.qpos)
        self._aims = SimpleNamespace(mocap_pos=data.mocap_pos.copy(), mocap_quat=data.mocap_quat.copy())
        ends = [body for tie in ties(model) for body in tie.bodies]
        self._leads = [
            tie
            for tie in ties(model)
            if mj.body_mocapid[tie.bodies[1]] >= 0 and ends.count(tie.bodies[1]) == 1
        ]
        data.eq_active[[tie.equality for tie in self._leads]] = False
        is_scalar = np.isin(mj.jnt_type, (HINGE, SLIDE))
        self._limited = np.flatnonzero(is_scalar & (mj.jnt_limited != 0) & model.has("limit", "constraint"))
        self._limited = np.setdiff1d(self._limited, list(given))
        data.qpos[mj.jnt_qposadr[list(given)]] = list(given.values())
        self._clamped = self._limited[self._clamp()].tolist()
        self._first = data.qpos.copy()
        types, place = mj.jnt_type[mj.dof_jntid], np.arange(mj.nv) - mj.jnt_dofadr[mj.dof_jntid]
        self._turns = (types != SLIDE) & ((types != FREE) | (place > 2))
        self._ease = np.where(self._turns, 1.0 / (TURN_COST * mj.stat.extent), 1.0)
        self._ease[mj.jnt_dofadr[list(given)]] = 0.0
        self._joined = joined = [{model.body(k).tree for k in each.bodies} for each in ties(model)]
        tied = {
            tree for trees in (*joined, *map(trees_of, tendons(model))) if len(trees) > 1 for tree in trees
        }
        self._is_loose = np.isin(
            mj.body_rootid, [k for k in model.roots if model.floats(k) and k not in tied]
        )
        self._drawn: set[Pair] = set()
        # A joint that carries both ends of a loop only turns its gap.
        self._within = {
            tie.equality: _carriers(mj, tie.bodies[0]) ^ _carriers(mj, tie.bodies[1]) for tie in ties(model)
        }

    def start(self) -> Start:
        self._settles(self._first, False)  # however far that takes the joints, it is no fault of any geoms
        closed = self._data.qpos.copy()
        while not self._settles(closed, True):
            self._data.qpos[:] = closed
        data = SimpleNamespace(**{name: getattr(self._data, name).copy() for name in KEPT})
        drawn = {pair for pair in self._drawn if self._may_be_drawn(pair)}
        return Start(data, self._clamped, self._moved(self._first), drawn, self._aims)

    def _settles(self, since: Floats, has_contact: bool) -> bool:
        """If not, it has given up on one more pair of geoms."""
        eased: dict[Pair, float] = {}
        for _ in range(ITERATIONS):
            self._place_mocap_bodies()
            mujoco.mj_fwdPosition(self._mj, self._data)
            rows, misses, unmet = self._rows(eased, has_contact)
            if not unmet:
                break
            bounds, rooms = self._bounds()
            move = least_move(
                np.vstack([rows, bounds]) * self._ease, np.append(misses, -rooms), self._data.ne
            )
            move *= self._ease
            # The rows of a wedged geom nearly cancel, and would throw it far.
            most = np.where(self._turns, MOST_TURN, np.inf)
            if eased:
                most = np.where(self._turns, STEP_TURN, STEP_SHIFT * np.abs(misses).max())
            move /= (np.abs(move) / most).max(initial=1.0)
            mujoco.mj_integratePos(self._mj, self._data.qpos, move, 1.0)
            self._clamp()
        is_far = np.abs(self._moved(since)[self._turns]).max(initial=0.0) > MOST_TURN
        if eased and (unmet or is_far):
            worst = [each for each in unmet if each in eased] or list(eased)
            self._drawn.add(max(worst, key=eased.__getitem__))
            return False
        if unmet:
            fix = "Start from a keyframe that meets it, or give joint positions that do."
            raise self._model.refusal(unmet[0][0], unmet[0][1], "cannot be met near the start", fix)
        return True

    def _place_mocap_bodies(self) -> None:
        """One that leads a body starts at that body, since its drive is the spring between the two."""
        data = self._data
        mujoco.mj_kinematics(self._mj, data)
        for tie in self._leads:
            led, own = (
                compose(pose_of(data.xpos[body], data.xquat[body]), pose)
                for body, pose in zip(tie.bodies, tie.poses, strict=True)
            )
            pose = compose(led if tie.is_weld else pose_of(led[:3], own[3:]), inverse(tie.poses[1]))
            index = self._mj.body_mocapid[tie.bodies[1]]
            data.mocap_pos[index], data.mocap_quat[index] = pose[:3], pose[3:]

    def _equalities(self) -> Iterator[tuple[int, Floats, float]]:
        """For each of their rows: the equality, the Jacobian, and what it must gain."""
        data = self._data
        for index in np.unique(data.efc_id[: data.ne]).tolist():
            own = np.flatnonzero(data.efc_id[: data.ne] == index)
            for block in own.reshape(-1, 3 if self._mj.eq_type[index] in (CONNECT, WELD) else 1):
                rows = np.array([self._jacobian(row) for row in block]) * self._within.get(index, 1.0)
                squares, axes = np.linalg.eigh(rows @ rows.T)
                misses, play = axes.T @ -data.efc_pos[block], SKEW**2 * squares[-1]
                is_held = np.maximum(squares, misses**2) >= play
                for row, miss in zip(axes.T @ rows * is_held[:, None], misses * is_held, strict=True):
                    yield index, row, float(miss)

    def _rows(self, eased: dict[Pair, float], has_contact: bool) -> tuple[Floats, Floats, list[Any]]:
        """Jacobians, what each must gain, and the pairs and elements that are not met. It adds to `eased`."""
        data, rows, misses, unmet = self._data, [], [], list[Any]()
        for index, jacobian, miss in self._equalities():
            rows.append(jacobian)
            misses.append(miss)
            unmet += [("equality", index)] * (abs(miss) > CLOSED)
        for row in np.flatnonzero(np.isin(data.efc_type, LIMITS)).tolist():  # of tendons and balls
            if data.efc_type[row] == LIMITS[0] or self._mj.jnt_type[data.efc_id[row]] == BALL:
                rows.append(self._jacobian(row))
                misses.append(-data.efc_pos[row])
                tag = "tendon" if data.efc_type[row] == LIMITS[0] else "joint"
                unmet += [(tag, int(data.efc_id[row]))] * bool(misses[-1] > CLOSED)
        for pair, row, distance, gap in self._contacts() if has_contact else ():
            jacobian, short = self._jacobian(row), gap - distance
            free = jacobian * (self._ease > 0.0)
            if (
                np.linalg.norm(free[~self._turns]) < 0.5
                and MOST_TURN * np.linalg.norm(free[self._turns]) < short
            ):
                self._drawn.add(pair)
            elif distance < TOO_CLOSE * gap or pair in eased:
                eased[pair] = max(eased.get(pair, 0.0), short)
                rows.append(jacobian)
                misses.append(short)
                unmet += [pair] * (distance < 0.5 * gap)
        return np.reshape(rows, (len(rows), self._mj.nv)), np.array(misses), unmet

    def _contacts(self) -> Iterator[tuple[Pair, int, float, float]]:
        """Those within their gap that joints may have to part: geoms, the row, the distance and the gap."""
        mj, contacts = self._mj, self._data.contact
        up = unit(mj.opt.gravity) if mj.opt.gravity.any() else np.eye(3)[2]
        on_terrain = (mj.geom_type[contacts.geom] == HEIGHT_FIELD).any(axis=1)
        walls = (np.abs(contacts.frame[:, :3] @ up) < WALL) & ~on_terrain
        for geoms, row, distance, is_wall in zip(
            contacts.geom, contacts.efc_address, contacts.dist, walls, strict=True
        ):
            pair, bodies = ordered(*geoms), mj.geom_bodyid[geoms]
            gap, moves = float(self._gaps[bodies].min()), mj.body_treeid[bodies] >= 0
            if (
                distance < -0.5 * gap
                and (is_wall or moves.all())
                and len(trees := {*mj.body_rootid[bodies]}) > 1
            ):
                self._is_loose[np.isin(mj.body_rootid, list(trees))] = False
            is_jointed = (~self._is_loose[bodies] & moves).any()
            if (
                row >= 0
                and distance < gap
                and pair not in self._drawn
                and (is_jointed or self._may_be_drawn(pair))
            ):
                yield pair, row, float(distance), gap

    def _may_be_drawn(self, pair: Pair) -> bool:
        """A body with a free joint would fall through what it never touches, unless it is tied to that."""
        first, second = self._mj.body_rootid[self._mj.geom_bodyid[list(pair)]]
        if first == second or ({first, second} in self._joined and WORLD not in (first, second)):
            return True
        return all(self._model.free_joint(each) is None for each in (first, second))

    def _jacobian(self, row: int) -> Floats:
        data, dense = self._data, np.zeros(self._mj.nv)
        own = slice(data.efc_J_rowadr[row], data.efc_J_rowadr[row] + data.efc_J_rownnz[row])
        dense[data.efc_J_colind[own]] = data.efc_J[own]
        return dense

    def _bounds(self) -> tuple[Floats, Floats]:
        """For each limit of a hinge or a slider: the way out of it, and how far away it is."""
        mj, own = self._mj, self._limited
        rooms = (self._data.qpos[mj.jnt_qposadr[own]] - mj.jnt_range[own].T) * [[1.0], [-1.0]]
        return np.kron([[1.0], [-1.0]], np.eye(mj.nv)[mj.jnt_dofadr[own]]), rooms.ravel()

    def _clamp(self) -> Bools:
        places = self._mj.jnt_qposadr[self._limited]
        before = self._data.qpos[places]
        self._data.qpos[places] = np.clip(before, *self._mj.jnt_range[self._limited].T)
        return np.asarray(before != self._data.qpos[places])

    def _moved(self, since: Floats) -> Floats:
        moved = np.zeros(self._mj.nv)
        mujoco.mj_differentiatePos(self._mj, moved, 1.0, since, self._data.qpos)
        return moved


def _carriers(mj: Any, body: int) -> Bools:
    """(freedoms,): whether each moves that body."""
    bodies = [body]
    while bodies[-1] != WORLD:
        bodies.append(mj.body_parentid[bodies[-1]])
    return np.isin(mj.dof_bodyid, bodies)


def _gaps(model: Model) -> Floats:
    """(bodies,) m. One that is fixed takes the widest, as in any scene."""
    mj, own = model.mj, colliding(model)
    lows, highs = np.full((mj.nbody, 3), np.inf), np.full((mj.nbody, 3), -np.inf)
    np.minimum.at(lows, mj.geom_bodyid[own], (mj.geom_pos - mj.geom_rbound[:, None])[own])
    np.maximum.at(highs, mj.geom_bodyid[own], (mj.geom_pos + mj.geom_rbound[:, None])[own])
    gaps = GAP_OF_SIZE * np.maximum(highs - lows, 0.0).max(axis=1)
    is_fixed = mj.body_weldid == WORLD
    return np.where(is_fixed, gaps[~is_fixed].max(initial=0.0), gaps)
