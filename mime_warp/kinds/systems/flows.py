"""The systems of the flows that bodies lie in."""

import cmath

import numpy as np

from mime_warp.backend.memory import Array, make
from mime_warp.geometry.poses import pose_of, unit
from mime_warp.graph.ports import FLOW_GRADIENT, FLOW_VELOCITY
from mime_warp.kernels.base.algebra import vec3
from mime_warp.kernels.fields import linear, pipes, splines
from mime_warp.kinds.systems.maps import MAP_COST, maps_of
from mime_warp.runtime.points import Points
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem


def _flow_at(points: Points) -> tuple[Array, Array]:
    return points.values[FLOW_VELOCITY.name], points.values[FLOW_GRADIENT.name]


class ShearSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        self._fields = make(
            linear.LinearFields,
            origins=group.values("position", (3,)),
            vectors=group.memory.constant(np.zeros((group.rows, 3)), vec3),
            gradients=group.command("gradient"),
        )

    def evaluate(self, points: Points) -> None:
        given = self._fields, points.positions, points.rows
        self.group.launcher(linear.evaluate, points.count, *given, *_flow_at(points))


class PipeSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        self._worlds = group.row_worlds()
        self._pipes = make(
            pipes.Pipes,
            position=group.values("position", (3,)),
            axis=group.values(lambda name: unit(np.array(group.nodes[name].axis)), (3,)),
            womersley=group.values(group.prepared.__getitem__),
            weight=group.values(lambda name: _pulse_weight(group.prepared[name]), (2,)),
            time=group.times(),
            **{name: group.values(name) for name in ("radius", "frequency")},
            **{name: group.command(name) for name in ("mean_speed", "amplitude")},
        )

    def evaluate(self, points: Points) -> None:
        given = self._pipes, points.positions, points.rows
        self.group.launcher(pipes.evaluate, points.count, *given, *_flow_at(points), cost=4)

    def advance(self) -> None:
        self.group.launcher(pipes.limit_pulse, self.group.rows, self.group.clock, self._worlds, self._pipes)


def _pulse_weight(womersley: float) -> tuple[float, float]:
    from scipy.special import ive

    weight = 1.0 / ive(2, cmath.sqrt(1j) * womersley)
    return weight.real, weight.imag


class FlowMapSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        nodes = group.nodes
        poses = group.values(lambda name: pose_of(nodes[name].position, nodes[name].orientation), (7,))
        self._maps = maps_of(group, group.prepared, poses)

    def evaluate(self, points: Points) -> None:
        given = self._maps, points.positions, points.rows, points.own
        self.group.launcher(splines.evaluate, points.count, *given, *_flow_at(points), cost=MAP_COST)
