"""The ways in which the host may move a world a little: shifts, joints and single vertices."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from mime_warp.arrays import Floats, Ints
from mime_warp.chains.kinematics import Jacobians, joint_motion
from mime_warp.chains.mechanism import Mechanism
from mime_warp.geometry.poses import ORIGIN, compose
from mime_warp.geometry.topology import edges
from mime_warp.graph.ports import FRAME_POSES, JOINT_POSITIONS, POSE, POSITIONS
from mime_warp.model.bodies import AffineModel, ElasticModel
from mime_warp.runtime.plan import Plan
from mime_warp.runtime.stepper import Key
from mime_warp.simulation.geometry import moving_bodies
from mime_warp.simulation.set_state import joint_state_of
from mime_warp.start.broad_phase import Batch

JOINT_COST = 100.0  # relative to a shift, so that a joint moves only where no shift would serve
NEIGHBOURS = 8  # that a vertex takes along, beside those on its edges: other layers of a fold among them


class Freedoms:
    """`state` has one world's ports, as (copies, ...), and is changed in place. Each freedom is in m."""

    def __init__(self, plan: Plan, state: Mapping[Key, Floats]) -> None:
        self._plan, self._state, self.count = plan, state, 0
        self._carried = {
            copy: (each, each.sites[solid].link)
            for each in plan.mechanisms
            for solid, copy in each.surfaces.items()
        }
        self._firsts: dict[str | Mechanism, int] = {}
        for name, model in plan.models.items():
            if model.moves and not model.link:
                self._firsts[name] = self.count
                self.count += 3 * (model.pinned.size if isinstance(model, ElasticModel) else len(model.poses))
        for mechanism in plan.mechanisms:
            self._firsts[mechanism] = self.count
            self.count += mechanism.freedoms
        self._poses = {each: self._link_poses(each) for each in plan.mechanisms}
        self._jacobians = {each: Jacobians(each, poses) for each, poses in self._poses.items()}

    def moving(self) -> dict[str, Floats]:
        """As `moving_bodies`. Mechanisms are where their joints put them, as they will be after a step."""
        found = {name: np.array(each[0]) for name, each in moving_bodies(self._plan, self._read).items()}
        for mechanism, poses in self._poses.items():
            for solid, (name, copy) in mechanism.surfaces.items():
                if name in found:
                    link, pose = mechanism.sites[solid]
                    found[name][copy] = compose(poses[link], pose)
        return found

    def along(self, batch: Batch, rows: Ints, points: Floats, directions: Floats) -> Any:
        """Sparse (k, freedoms): how far `points` (k, 3) of the batch's `rows` move along `directions`."""
        model, copies, every = batch.model, batch.copies[rows], np.arange(len(rows))
        if not model.moves:
            return sparse.csr_array((len(rows), self.count))
        items, is_free = copies, np.ones(len(rows), bool)
        if isinstance(model, ElasticModel):  # its nearest free vertex stands for the point
            free = batch.surface.used[~model.pinned[copies[0], batch.surface.used]]
            if not len(free):
                return sparse.csr_array((len(rows), self.count))
            items = (
                copies * model.pinned.shape[1] + free[KDTree(batch.surface.vertices[free]).query(points)[1]]
            )
        entries = []
        for row, copy in enumerate(copies.tolist()):
            if carried := self._carried.get((batch.node, copy)):
                mechanism, link = carried
                matrix = self._jacobians[mechanism].at(link, points[row])[:3]
                columns = self._firsts[mechanism] + np.arange(mechanism.freedoms)
                entries.append(
                    (directions[row] @ matrix * _scales(mechanism), np.full(len(columns), row), columns)
                )
                is_free[row] = False
        columns = self._firsts.get(batch.node, 0) + 3 * items[is_free, None] + np.arange(3)
        entries.append((directions[is_free].ravel(), every[is_free].repeat(3), columns.ravel()))
        values, *places = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((values, places), (len(rows), self.count))

    @cached_property
    def metric(self) -> Any:
        """Sparse: x . metric x is the cost of a move. That of a shift of one body is its square."""
        blocks = []
        for key in self._firsts:
            if isinstance(key, Mechanism):
                blocks.append(sparse.eye_array(key.freedoms))
            elif isinstance(model := self._plan.models[key], ElasticModel):
                copies = zip(self._state[key, POSITIONS.name], model.pinned, strict=True)
                blocks += [_elastic_metric(model, points, pinned) for points, pinned in copies]
            else:
                blocks.append(sparse.eye_array(3 * len(model.poses)))
        return sparse.block_diag(blocks, format="csr")

    def move(self, moves: Floats) -> None:
        for key, first in self._firsts.items():
            if isinstance(key, Mechanism):
                self._move_mechanism(key, moves[first : first + key.freedoms] * _scales(key))
            elif isinstance(model := self._plan.models[key], ElasticModel):
                positions = self._state[key, POSITIONS.name]
                positions += moves[first : first + positions.size].reshape(positions.shape)
            else:
                shifts = moves[first : first + 3 * len(model.poses)].reshape(-1, 3)
                self._state[key, POSE.name][:, :3] += shifts
                for port in (POSITIONS.name, "corners") if isinstance(model, AffineModel) else ():
                    self._state[key, port][...] += shifts[:, None]

    def _read(self, node: str, port: str) -> Floats:
        return self._state[node, port][None]

    def _move_mechanism(self, mechanism: Mechanism, moves: Floats) -> None:
        for link in mechanism.links:
            if link.root:
                self._state[link.root.node, POSE.name][link.root.copy, :3] += moves[link.freedom :][:3]
            elif (joint := link.coordinate) and link.type != "ball":
                positions = self._state[joint.node, JOINT_POSITIONS.name]
                positions[0, joint.item or 0] += joint.multiplier * moves[link.freedom]
        poses = self._poses[mechanism] = self._link_poses(mechanism)
        for (node, copy, _), (index, pose) in mechanism.bodies.items():
            self._state[node, POSE.name][copy] = compose(poses[index], pose)
        for (node, copy, frame), (index, pose) in mechanism.frames.items():
            self._state[node, FRAME_POSES.name][copy, frame] = compose(poses[index], pose)

    def _link_poses(self, mechanism: Mechanism) -> list[Floats]:
        """In the world, and last that of the ground."""
        poses = [ORIGIN] * (len(mechanism.links) + 1)
        for index, link in enumerate(mechanism.links):
            if link.root:
                poses[index] = self._state[link.root.node, POSE.name][link.root.copy].copy()
            else:
                key, columns = joint_state_of(link)
                moved = joint_motion(link, self._state[key][:, columns])[0]
                poses[index] = compose(poses[link.parent], link.placement, moved)
        return poses


def _scales(mechanism: Mechanism) -> Floats:
    """Of each of its freedoms, for 1 m of ours. A root does not turn, nor does a ball joint."""
    scales = np.zeros(mechanism.freedoms)
    for link in mechanism.links:
        if link.root:
            scales[link.freedom : link.freedom + 3] = 1.0
        elif link.coordinate and link.type != "ball":
            scales[link.freedom] = 1.0 / (link.coordinate.source.lever * np.sqrt(JOINT_COST))
    return scales


def _elastic_metric(model: ElasticModel, points: Floats, pinned: Any) -> Any:
    """Its mean square move, and about its mean square strain times the square of its size."""
    count = len(points)
    nearest = KDTree(points).query(points, min(NEIGHBOURS + 1, count))[1]
    near = np.column_stack([np.arange(count).repeat(nearest.shape[1]), nearest.ravel()])
    links = np.unique(np.sort(np.vstack([near, edges(model.surface.triangles)]), axis=1), axis=0)
    lengths = np.linalg.norm(points[links[:, 0]] - points[links[:, 1]], axis=1)
    weights = model.size / np.maximum(lengths, 1e-4 * model.size)
    values = weights[:, None] * (1.0, -1.0) * ~pinned[links]  # so a pinned vertex is in no row, and stays
    strains = sparse.csr_array(
        (values.ravel(), (np.arange(len(links)).repeat(2), links.ravel())), (len(links), count)
    )
    return sparse.kron((sparse.eye_array(count) + strains.T @ strains) / count, sparse.eye_array(3))
