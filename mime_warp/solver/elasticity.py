"""The tets of all deformable bodies, and the fixed pattern of their stiffness."""

from typing import Any

import numpy as np

from mime_warp.arrays import Ints, starts_of
from mime_warp.kernels.algebra import f64, mat33, vec3
from mime_warp.kernels.elastic import tets
from mime_warp.kernels.step.model import Stiffness
from mime_warp.solver.launcher import Array, Launcher, make
from mime_warp.solver.model import Model


class Elasticity:
    """With no tets it launches nothing, and its stiffness is empty."""

    def __init__(self, launch: Launcher, model: Model, islands: Any) -> None:
        self._launch, self._nodes, self._islands = launch, model.nodes, islands
        columns = self._describe(model)
        corners: Ints = columns["nodes"]
        self.count = len(corners)
        self._node_count = model.node_count if self.count else 0

        a, b = np.indices((4, 4)).reshape(2, -1)
        pair = np.maximum(a, b) * (np.maximum(a, b) + 1) // 2 + np.minimum(a, b)
        parts = (2 * (tets.PAIRS * np.arange(self.count)[:, None] + pair) + (a < b)).ravel()
        keys, block_of = np.unique(
            (corners[:, a] * model.node_count + corners[:, b]).ravel(), return_inverse=True
        )
        self.stiffness: Any = make(
            Stiffness,
            starts=launch.upload(starts_of(keys // model.node_count, model.node_count), int),
            columns=launch.upload(keys % model.node_count, int),
            blocks=launch.zeros(len(keys), mat33),
        )
        self._tets = make(
            tets.Tets,
            items=launch.records(tets.Tet, self.count, **columns),
            forces=launch.zeros(4 * self.count, vec3),
            blocks=launch.zeros(tets.PAIRS * self.count, mat33),
            limits=launch.zeros(self.count, f64),
            corner_starts=launch.upload(starts_of(corners.ravel(), model.node_count), int),
            corners=launch.upload(np.argsort(corners.ravel(), kind="stable"), int),
            part_starts=launch.upload(starts_of(block_of, len(keys)), int),
            parts=launch.upload(parts[np.argsort(block_of, kind="stable")], int),
        )

    @staticmethod
    def _describe(model: Model) -> dict[str, Any]:
        """The fields of `Tet`, for every tet of every copy."""
        rows = []
        for placement in model.placements.values():
            part, copies = placement.part, placement.nodes.size
            corners = part.surface.vertices[part.tets]
            edges = corners[:, 1:] - corners[:, :1]
            rows.append(
                {
                    "nodes": (placement.nodes.reshape(-1, 1, 1) + part.tets).reshape(-1, 4),
                    "gradients": np.tile(np.linalg.inv(edges).transpose(0, 2, 1), (copies, 1, 1)),
                    "volume": np.tile(np.linalg.det(edges) / 6.0, copies),
                    "moduli": np.tile(part.lame, (copies * len(edges), 1)),
                }
            )
        return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}

    def linearise(self) -> None:
        self._launch(tets.linearise_tets, self.count, self._nodes, self._islands, self._tets)
        self._launch(
            tets.gather_tets, self._node_count, self._islands, self._tets, self._nodes, self.stiffness
        )

    def limit(self, change: Array | None = None) -> None:
        """Set each node's `limit` for the move from trial by `change`, or without one from safe to trial."""
        self._launch(tets.limit_tets, self.count, self._nodes, self._islands, change, self._tets)
        self._launch(tets.gather_limits, self._node_count, self._tets, self._nodes)
