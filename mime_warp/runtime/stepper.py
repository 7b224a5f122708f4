"""Puts a plan's systems around the coupled solve, and runs them as one captured graph."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import warp as wp

from mime_warp.arrays import Bools, Floats
from mime_warp.backend.graph import CapturedGraph
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Array
from mime_warp.backend.stopwatch import IDLE
from mime_warp.graph.ports import Port
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.base.algebra import f64, vec3
from mime_warp.kernels.step import pacing
from mime_warp.model.anchors import anchor_models, anchors_name
from mime_warp.runtime.loads import HeldLoads, KeptLoads
from mime_warp.runtime.mechanisms import Mechanisms
from mime_warp.runtime.plan import Plan
from mime_warp.runtime.points import Points, field_ports, source_rows
from mime_warp.runtime.port_table import GroupKey, PortTable
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.storage import PortBuffer, typed, width_of
from mime_warp.runtime.systems import BuiltinSystem, SensorSystem, System
from mime_warp.runtime.timekeeper import Timekeeper
from mime_warp.runtime.wires import Sum
from mime_warp.solver.layout.layout import SolverLayout
from mime_warp.solver.outer_loop import OuterLoop

if TYPE_CHECKING:
    from mime_warp.runtime.extra_loads import ExtraLoads
    from mime_warp.runtime.sensing import Sensing

Key = tuple[str, str]  # a node, and one of its ports, commands or states


class Stepper:
    def __init__(
        self, plan: Plan, device: str | Launcher, worlds: int, threads: int | None = 1, timed: bool = False
    ) -> None:
        self._plan, self.worlds, self.most_threads = plan, worlds, threads
        self.launch = launch = device if isinstance(device, Launcher) else Launcher(device, timed)
        self.memory = launch.memory
        self.timekeeper = Timekeeper(launch, plan.conditions.dt, worlds)
        self.clock: Any = self.timekeeper.clock
        self.solver = self._make_solver()
        self.port_table = table = PortTable(launch, plan, worlds)
        self._held, self._kept = HeldLoads(table, self.clock), KeptLoads(table, self.clock)
        given = self.clock, self.solver, self._held
        self.groups = {key: RuntimeGroup(table, key, *given) for key in table.group_keys}
        with wp.ScopedDevice(launch.device):  # so that the arrays that a user's system makes are there too
            self.systems = {key: plan.nodes[key[0]].system()(group) for key, group in self.groups.items()}
            for system in self.systems.values():
                if isinstance(system, BuiltinSystem):
                    system.connect(self.systems)
        self.mechanisms = Mechanisms(table, self.groups, *given) if plan.mechanisms else None
        if self.solver:
            self.solver.finish()
        self._sensing = self._make_sensing()
        self._has_sensed = False
        self._extra_loads: dict[Port, ExtraLoads] = {}
        self._graph: CapturedGraph | None = None

    def _make_sensing(self) -> "Sensing | None":
        if not (sensors := [each for each in self.systems.values() if isinstance(each, SensorSystem)]):
            return None
        from mime_warp.runtime.sensing import Sensing

        chains = self.mechanisms and self.mechanisms.chains
        return Sensing(self.launch, self.clock, sensors, chains)

    def _make_solver(self) -> OuterLoop | None:
        """A rigid body that nothing can touch needs only its free motion."""
        plan = self._plan
        models = {
            name: model
            for name, model in plan.models.items()
            if model.collides or model.motion == "deformable"
        }
        if not any(model.yields for model in models.values()):
            return None
        scales = dict(plan.scales)
        for name, anchors in anchor_models(models).items():
            models[anchors_name(name)], scales[anchors_name(name)] = anchors, scales[name]
        layout = SolverLayout(self.memory, models, plan.mechanisms, scales, plan.conditions, self.clock)
        return OuterLoop(self.launch, layout, self.clock)

    def group_of(self, node: str) -> RuntimeGroup:
        return self.groups[self.port_table.group_key_of[node]]

    def buffer(self, node: str, name: str) -> PortBuffer:
        return self.group_of(node).buffers[name]

    def port_buffers(self) -> dict[Key, PortBuffer]:
        """Each node's ports, commands and states."""
        return {
            (node, name): buffer
            for group in self.groups.values()
            for name, buffer in group.buffers.items()
            for node in group.nodes
        }

    def read(self, node: str, name: str) -> Floats:
        return self.buffer(node, name).read(node)

    def extra_loads(self, port: Port) -> "ExtraLoads":
        """Those on a port of loads. The first call for each has the step captured anew."""
        if port not in self._extra_loads:
            from mime_warp.runtime.extra_loads import ExtraLoads

            self._extra_loads[port] = ExtraLoads(self.launch, self.port_table.ports[port.name].array)
            self._graph = None
            if self.mechanisms:
                self.mechanisms.expect_loads()
        return self._extra_loads[port]

    def _deliver(self, key: GroupKey) -> None:
        self.groups[key].fetch()
        for reading in self.groups[key].field_readings:
            _carry(reading.before)
            for source, points in reading.probes:
                self._call(source, partial(self.systems[source].evaluate, points))
            _carry(reading.after)
        self._call(key, self.systems[key].deliver)

    def _call(self, key: GroupKey, stage: Callable[[], None]) -> None:
        if isinstance(self.systems[key], BuiltinSystem):
            stage()
        elif type(self.systems[key]) is not System:  # which does nothing
            self.launch.alone(stage)

    @property
    def _builtin(self) -> list[BuiltinSystem]:
        return [system for system in self.systems.values() if isinstance(system, BuiltinSystem)]

    def _substep(self) -> None:
        self.predict()
        if self.solver:
            self.solver.solve()
        self.commit()
        self.timekeeper.tick()

    def predict(self) -> None:
        """All of a substep that comes before the coupled solve."""
        self.launch.stage("laws")
        for key in self.groups:
            self._deliver(key)
        for key, system in self.systems.items():
            for registry in self.groups[key].registries.values():
                _carry(registry.sums)
            self._call(key, system.react)
        _carry(self.port_table.sums)
        for extra in self._extra_loads.values():
            extra.add()
        for each in self._builtin:
            each.couple()
        self._held.correct()
        self.launch.stage("free motion")
        for key, system in self.systems.items():
            self._call(key, system.advance)
            self.groups[key].judge_proposals()
        if self.mechanisms:
            self.mechanisms.predict()

    def commit(self) -> None:
        """And all that comes after it, but for the clock."""
        self.launch.stage("commit")
        if self._sensing:
            self._sensing.before_commit()
        if self.mechanisms:
            self.mechanisms.commit()
        for each in self._builtin:
            each.commit()
        for group in self.groups.values():
            group.commit_proposals()
        if self.solver:
            self.solver.contacts.read(self.clock)
        for each in self._builtin:
            each.sense()
        if self._sensing:
            self._sensing.after_commit()
        self._held.commit()
        for extra in self._extra_loads.values():
            extra.restore()
        self._kept.keep()

    def run(self) -> None:
        """What is captured: as many steps as the host has asked for."""
        self.timekeeper.receive()
        self.launch.repeat(self.timekeeper.going, self._substep)
        self.launch.stage(IDLE)
        self.timekeeper.reply()

    def compile(self) -> CapturedGraph:
        graph = CapturedGraph(self.launch, self.run, self.most_threads)
        if self.solver:
            self.solver.resume()
        graph.capture()
        self._graph = graph
        if self._sensing and not self._has_sensed:  # only a stepper that is to run needs its first readings
            everywhere = np.ones(self.worlds, bool)
            if self.mechanisms:
                self.mechanisms.refresh(everywhere)
            self.sense_anew(everywhere)
        return graph

    def sense_anew(self, worlds: Bools) -> None:
        """Bring the sensors up to date in the marked `worlds`, whose state was set from outside."""
        if self._sensing:
            self._sensing.refresh(worlds)
            self._has_sensed = True

    def derive_ports(self, chosen: Array) -> None:
        """Within a capture: all that `sim.write` works out from the state, where `chosen` (worlds,) is 1."""
        if self.mechanisms:
            self.mechanisms.refresh_chosen(chosen)
        if self._sensing:
            self._sensing.measure(chosen)

    @property
    def threads(self) -> int:
        return (self._graph or self.compile()).threads

    def stages(self) -> dict[str, float] | None:
        """The seconds that each has taken, if they are timed."""
        return self.launch.stopwatch.seconds() if self.launch.stopwatch else None

    def launches(self) -> int | None:
        """Those that a GPU would have made, if stages are timed."""
        return int(self.launch.stopwatch.launches.numpy()[0]) if self.launch.stopwatch else None

    def advance(self, steps: int) -> bool:
        """Take one or more `steps` in the worlds that have not failed. Returns whether any has."""
        mailbox = self.timekeeper.mailbox
        while steps:
            graph = self._graph or self.compile()
            mailbox[:] = [steps, 0, 0, 1]  # in the order of the places in `pacing`
            graph.run()
            steps = mailbox[pacing.REMAINING]
            if mailbox[pacing.HALTED] and self.solver:
                self._graph = None
                self.solver.grow()
        if mailbox[pacing.ANY_FAILED] and self.solver:
            self.solver.resume(self.failed())
        return mailbox[pacing.ANY_FAILED] == 1

    def forget(self, worlds: Bools) -> None:
        """Drop every warm start in the marked `worlds`, whose state was set from outside."""
        self.timekeeper.restart(worlds)
        if self.solver:
            self.solver.forget(worlds)
        self.sense_anew(worlds)

    def failed(self) -> Bools:
        return np.asarray(self.clock.failed.numpy() == 1)

    def forgive(self) -> None:
        """Let the worlds that failed step again."""
        self.clock.failed.zero_()

    def field(self, node: str, port: Port, positions: Floats) -> Floats:
        """(worlds, points, ...): a field now, at `positions` (worlds, points, 3)."""
        memory, table, key = self.memory, self.port_table, self.port_table.group_key_of[node]
        needed = {key}
        for reader in reversed(table.group_keys):
            if reader in needed:
                links = (k for name in reader for k in self._plan.nodes[name].ports.reads)
                needed |= {table.group_key_of[link.node] for link in links if link.port.kind != "state"}
        for each in table.group_keys:
            if each in needed:
                self._deliver(each)
        count = positions.size // 3
        values = {p: memory.scratch((count, width_of(p.shape)), f64) for p in field_ports(table, key)}
        rows = source_rows(table, NodeReference(node)).repeat(positions.shape[1], axis=0)
        points = Points(
            count,
            memory.constant(positions.reshape(-1, 3), vec3),
            memory.constant(rows, wp.vec2i),
            memory.constant(np.full(count, -1), int),
            {p.name: typed(array, p.shape) for p, array in values.items()},
        )
        self.systems[key].evaluate(points)
        return np.array(values[port].numpy()).reshape(*positions.shape[:2], *port.shape)


def _carry(sums: Iterable[Sum]) -> None:
    for each in sums:
        each.carry()
