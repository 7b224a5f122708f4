"""The systems of buoyancy and drag."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.backend.memory import Array, Effect, records
from mime_warp.graph.ports import FLOW_GRADIENT, FLOW_VELOCITY, NODAL_FORCE
from mime_warp.kernels.base.algebra import vec3
from mime_warp.kernels.fluids import loads
from mime_warp.kinds.drag import ports_on
from mime_warp.kinds.systems.hydrodynamics.surroundings import swimmers_of
from mime_warp.kinds.systems.hydrodynamics.system import Hydrodynamics
from mime_warp.kinds.systems.meshes import worlds_of
from mime_warp.runtime.port_table import GroupKey
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem, System


class BuoyancySystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        self._lifts = group.values(lambda name: group.prepared[name].force, (3,))
        self._centroids = group.values(lambda name: group.prepared[name].point, (3,))

    def deliver(self) -> None:
        group = self.group
        wrench, pose = group.first.settings.mw_group_key()
        given = group.read(pose.name), self._lifts, self._centroids
        group.launcher(loads.buoy, group.rows, *given, group.outbox(wrench.name))


class MeshBuoyancySystem(BuiltinSystem):
    """Buoyancy on the vertices of a deformable body. Its forces never change."""

    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        forces = [
            np.tile(group.prepared[name], (group.port_table.row_count(name), 1)) for name in group.nodes
        ]
        worlds = partial(worlds_of, group, lambda name: len(group.prepared[name]))
        self._forces = group.memory.parameter(
            "forces", np.concatenate(forces), vec3, worlds=worlds, affects_contact=False
        )

    def deliver(self) -> None:
        self.group.launcher.copy(self._forces, self.group.outbox(NODAL_FORCE.name))


class DragSystem(BuiltinSystem):
    """Delivers the resistances that are constant in a body's axes.

    All others depend on the whole scene. The first group of drags adds those, through `Hydrodynamics`.
    """

    _shared: Hydrodynamics | None = None

    def connect(self, systems: Mapping[GroupKey, System]) -> None:
        drags = [each for each in systems.values() if isinstance(each, DragSystem)]
        if self is drags[0]:
            groups = {name: each.group for each in drags for name in each.group.nodes}
            if swimmers := swimmers_of(self.group.port_table.plan, groups):
                self._shared = Hydrodynamics(self.group, swimmers, groups, systems)
            for each in drags:
                each.keep_all_but({swimmer.law for swimmer in swimmers})

    def keep_all_but(self, shared: set[str]) -> None:
        group = self.group
        matrices = [
            np.zeros((6, 6)) if name in shared else each.resistance for name, each in group.prepared.items()
        ]
        self._has_own = not shared.issuperset(group.nodes)
        if self._has_own:
            counts = [group.port_table.row_count(name) for name in group.nodes]
            self._laws = group.memory.constant(np.arange(len(matrices)).repeat(counts), int)
            is_round = list(map(_is_round, matrices))
            self._own = group.memory.parameter(
                "drag",
                records(loads.BodyResistance, len(matrices), matrix=matrices, is_round=is_round),
                loads.BodyResistance,
                effects={"is_round": Effect.HASTENS},
                affects_contact=False,
                separate=self._separate,
            )

    def _separate(self) -> Array:
        """Give each world its own matrices."""
        group, laws = self.group, len(self._own)
        self._laws.assign((self._laws.numpy() + laws * worlds_of(group, lambda _: 1)).astype(np.int32))
        self._own = group.memory.constant(
            np.tile(self._own.numpy(), group.port_table.worlds), loads.BodyResistance
        )
        return self._own

    def deliver(self) -> None:
        group = self.group
        place, *delivered = ports_on(group.first.settings.on)
        outboxes = [group.outbox(port.name) for port in delivered]
        if self._has_own:
            flows = (
                (group.command("flow"), None)
                if group.first.commands
                else (group.read(FLOW_VELOCITY.name), group.read(FLOW_GRADIENT.name))
            )
            given = group.read(place.name), self._laws, self._own
            return group.launcher(loads.resist, group.rows, *given, *flows, *outboxes)
        for each in outboxes:
            group.launcher.clear(each)

    def couple(self) -> None:
        if self._shared:
            self._shared.add_loads()

    def commit(self) -> None:
        if self._shared:
            self._shared.commit()

    def sense(self) -> None:
        if self._shared:
            self._shared.finish()


def _is_round(matrix: Floats) -> bool:
    return np.array_equal(matrix, np.kron(matrix[::3, ::3], np.eye(3)))
