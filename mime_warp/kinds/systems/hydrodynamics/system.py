"""Adds the loads of all swimmers to their ports, in each substep."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import warp as wp

from mime_warp.backend.memory import make
from mime_warp.graph.ports import FLOW_GRADIENT, FLOW_VELOCITY
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.base.algebra import f64, mat33, vec3
from mime_warp.kernels.fluids import cavities, delivery, films, motion, own_loads, types
from mime_warp.kinds.systems.hydrodynamics.layout import FluidLayout
from mime_warp.kinds.systems.hydrodynamics.neighbours import Neighbours
from mime_warp.kinds.systems.hydrodynamics.surroundings import Swimmer
from mime_warp.kinds.systems.hydrodynamics.walls import Walls
from mime_warp.kinds.systems.hydrodynamics.yielding import YieldingWalls
from mime_warp.runtime.points import Points, source_rows
from mime_warp.runtime.port_table import GroupKey
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.storage import typed
from mime_warp.runtime.systems import BuiltinSystem, System
from mime_warp.runtime.wires import Sum

if TYPE_CHECKING:
    from mime_warp.kinds.systems.hydrodynamics.adjoints import NeighbourAdjoint, WallSlopes


class Hydrodynamics:
    def __init__(
        self,
        group: RuntimeGroup,
        swimmers: Sequence[Swimmer],
        groups: Mapping[str, RuntimeGroup],
        systems: Mapping[GroupKey, System],
    ) -> None:
        """`groups` has that of each drag, and `group` is any of them."""
        self._layout = layout = FluidLayout(group, swimmers, groups)
        self._launch, self._clock, self._solver, memory = (
            group.launcher,
            group.clock,
            group.solver,
            group.memory,
        )
        self._walls = Walls(layout, group.clock) if layout.has_walls else None
        self._yielding = (
            YieldingWalls(layout, self._walls, group.clock, group.solver)
            if layout.carriers and self._walls and group.solver
            else None
        )
        self._cavities = self._walls.cavities if self._walls else cavities.Cavities()
        self._films = self._walls.films if self._walls else films.Films()
        self._probes = len(layout.owners) * (1 + layout.has_walls)
        self._uniform = memory.scratch((layout.count, 3), f64)
        self._flows = make(
            types.Flows,
            uniform=typed(self._uniform, (3,)),
            positions=memory.scratch(self._probes, vec3),
            velocities=memory.scratch(self._probes, vec3),
            gradients=memory.scratch(self._probes, mat33),
        )
        self._commands = self._wire_commands(groups)
        self._fields = [(systems[key], points) for key, points in self._probe_fields().items()]
        self._neighbours = (
            Neighbours(layout, group.clock, self._flows, self._cavities.anchors)
            if layout.has_pairs or layout.has_soft
            else None
        )
        self._has_plane = (
            self._neighbours.coupling.has_plane if self._neighbours else memory.scratch(layout.worlds, int)
        )
        self._slopes: WallSlopes | None = None
        self._adjoint: NeighbourAdjoint | None = None

    def _wire_commands(self, groups: Mapping[str, RuntimeGroup]) -> list[Sum]:
        layout, wires = self._layout, []
        for group in dict.fromkeys(groups.values()):
            columns = [column for column, each in enumerate(layout.given) if groups[each.law] is group]
            if group.first.commands and columns:
                rows = {name: layout.table.own_rows(name) for name in group.nodes}
                sources = np.array([rows[layout.given[k].law][:, layout.given[k].row] for k in columns])
                targets = np.add.outer(columns, layout.each * np.arange(layout.worlds))
                wires.append(
                    Sum(
                        self._launch,
                        group.buffers["flow"].array,
                        sources.ravel(),
                        self._uniform,
                        targets.ravel(),
                    )
                )
        return wires

    def _probe_fields(self) -> dict[GroupKey, Points]:
        """Each group of flows is asked at all probes. It has no rows at those that are in another flow."""
        layout, table, memory = self._layout, self._layout.table, self._launch.memory
        rows: dict[GroupKey, Any] = {}
        for column, each in enumerate(layout.given):
            if isinstance(flow := table.plan.nodes[each.law].settings.flow, NodeReference):
                own = rows.setdefault(
                    table.group_key_of[flow.node], np.zeros((layout.worlds, layout.each, 2), int)
                )
                own[:, column] = source_rows(table, flow)
        count, owners = self._probes, np.resize(layout.owners, self._probes)
        values = {FLOW_VELOCITY.name: vec3, FLOW_GRADIENT.name: mat33}
        return {
            key: Points(
                count,
                self._flows.positions,
                memory.constant(own.reshape(-1, 2)[owners], wp.vec2i),
                memory.constant(np.full(count, -1), int),
                {name: memory.scratch(count, dtype) for name, dtype in values.items()},
            )
            for key, own in rows.items()
        }

    def add_loads(self) -> None:
        launch, layout, walls = self._launch, self._layout, self._walls
        given = layout.shapes, layout.solids, layout.swimmers
        launch.stage("hydrodynamics")
        self._follow_motion()
        if walls:
            self._update_walls(walls)
            walls.find_films()
        self._find_flows()
        if walls and self._neighbours and not launch.is_tracing:
            self._neighbours.find_planes()
        solved = self._cavities, walls.system.solution if walls else None, self._films, self._flows
        launch(own_loads.find_loads, layout.count, self._clock, *given, *solved, self._has_plane, cost=16)
        if self._yielding:
            self._yielding.move()
        if self._neighbours:
            self._solve_neighbours(self._neighbours)
        for each in layout.table.fluid_arrays.values():
            launch.clear(each)
        launch(delivery.deliver_rigid, layout.count, layout.solids, layout.swimmers, layout.ports, cost=4)
        if self._yielding:
            self._yielding.load()
        if self._neighbours and layout.has_soft:
            near = self._cavities, self._films, self._flows, self._neighbours.coupling.pulls
            launch(
                delivery.deliver_skin,
                len(layout.skin.items),
                *given,
                layout.skin,
                *near,
                layout.ports,
                cost=4,
            )

    def _update_walls(self, walls: Walls) -> None:
        if self._launch.is_tracing:
            from mime_warp.kinds.systems.hydrodynamics.adjoints import WallSlopes

            self._slopes = self._slopes or WallSlopes(
                self._layout, walls, self._survey, self._flows, self._has_plane
            )
            return self._slopes.trace()
        walls.update()
        if self._slopes:
            self._slopes.keep()

    def _solve_neighbours(self, neighbours: Neighbours) -> None:
        neighbours.prepare()
        if self._launch.is_tracing:
            from mime_warp.kinds.systems.hydrodynamics.adjoints import NeighbourAdjoint

            self._adjoint = self._adjoint or NeighbourAdjoint(self._layout, neighbours, self._flows)
            self._adjoint.trace()
        else:
            neighbours.solve()
        neighbours.conclude()

    def _follow_motion(self) -> None:
        launch, layout = self._launch, self._layout
        given = layout.shapes, layout.solids, layout.swimmers
        launch(motion.track_solids, len(layout.solids.items), self._clock, layout.ports, layout.solids)
        launch(motion.sample_skin, len(layout.skin.items), layout.ports, layout.swimmers, layout.skin)
        launch(motion.place_points, len(layout.owners), layout.ports, *given, layout.skin)
        if layout.has_soft:
            launch(motion.fit_frames, layout.count, *given, layout.skin, cost=16)
        self._survey(layout.solids, layout.swimmers)

    def _survey(self, solids: Any, swimmers: Any) -> None:
        layout, solver = self._layout, self._solver
        contact = (solver.layout.bodies, solver.outcome.supported) if solver else (None, None)
        given = layout.shapes, solids, swimmers
        self._launch(motion.survey, layout.count, self._clock, *contact, *given, cost=8)

    def _find_flows(self) -> None:
        launch, layout = self._launch, self._layout
        for each in self._commands:
            each.carry()
        given = layout.shapes, layout.solids, layout.swimmers, self._cavities, self._flows
        launch(own_loads.begin_flows, self._probes, *given)
        for system, points in self._fields:
            if isinstance(system, BuiltinSystem):
                system.evaluate(points)
            else:
                launch.alone(lambda system=system, points=points: system.evaluate(points))  # type: ignore[misc]
            launch(own_loads.add_flow, self._probes, *points.values.values(), self._flows)

    def commit(self) -> None:
        layout = self._layout
        self._launch(
            motion.keep_motion, len(layout.solids.items), self._clock, layout.solids, layout.swimmers
        )
        if self._neighbours:
            self._neighbours.commit()

    def finish(self) -> None:
        if self._yielding:
            self._yielding.finish()
