"""Puts a plan's systems around the coupled solve, and runs them as one captured graph."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import warp as wp

from mime_warp.arrays import Bools
from mime_warp.graph.ports import Port
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.step import control
from mime_warp.kernels.step.model import Clock
from mime_warp.solver.coupled import CoupledSolve
from mime_warp.solver.launcher import Launcher, make
from mime_warp.solver.model import Model
from mime_warp.solver.plan import Plan
from mime_warp.solver.playback import Playback
from mime_warp.solver.storage import Block, Deliveries
from mime_warp.solver.systems import Group, System


class Stepper:
    def __init__(self, plan: Plan, device: str, worlds: int) -> None:
        self._plan, self._worlds = plan, worlds
        self._launch = launch = Launcher(device)
        self._status = launch.zeros(2 + worlds, int)  # together, so that one read tells how a launch ended
        self._remaining = self._status[:1]
        self._going = launch.zeros(1, int)
        self.clock: Any = make(
            Clock,
            dt=plan.conditions.dt,
            steps=launch.zeros(worlds, wp.int64),
            halted=self._status[1:2],
            failed=self._status[2:],
        )
        self.coupled = self._couple()
        self.blocks: dict[tuple[str, str], Block] = {}  # by node, and port or command
        self.playbacks: dict[Block, Playback] = {}
        kinds = defaultdict(list)
        for name, node in plan.nodes.items():
            kinds[type(node.settings)].append(name)
        self._lay_out_outboxes([name for names in kinds.values() for name in names])
        self._systems = [self._system(names) for names in kinds.values()]
        self._deliveries = [
            Deliveries(launch, self._outboxes[port], block, targets)
            for port, targets in self._targets.items()
            for block in dict.fromkeys(self.blocks[target.node, port] for target in targets.values())
        ]
        self._graph: Any = None

    def _couple(self) -> CoupledSolve | None:
        """A rigid body that nothing can touch needs only its free motion."""
        plan = self._plan
        parts = {
            name: part for name, part in plan.parts.items() if part.collides or part.motion == "deformable"
        }
        if not any(part.moves for part in parts.values()):
            return None
        model = Model(self._launch, parts, plan.scales, plan.conditions, self._worlds)
        return CoupledSolve(self._launch, model, self.clock)

    def _block(self, shape: tuple[int, ...], owners: Mapping[str, str]) -> Block:
        """For values of `shape`. `owners` names, for each node, the one whose vertices count."""
        shapes = {}
        for name, owner in owners.items():
            node = self._plan.nodes[owner]
            length = len(node.part.surface.vertices) if node.part else 1
            shapes[name] = (
                self._worlds,
                self._plan.nodes[name].copies,
                *(length if size == -1 else size for size in shape),
            )
        return Block(self._launch, shapes, abs(math.prod(shape)))

    def _lay_out_outboxes(self, names: Iterable[str]) -> None:
        senders: dict[Port, dict[str, NodeReference]] = defaultdict(dict)
        for name in names:
            for link in self._plan.nodes[name].ports.delivers:
                senders[link.port][name] = link.other
        self._targets = {port.name: targets for port, targets in senders.items()}
        self._outboxes = {
            port.name: self._block(port.shape, {name: other.node for name, other in targets.items()})
            for port, targets in senders.items()
        }

    def _system(self, names: list[str]) -> System:
        nodes = {name: self._plan.nodes[name] for name in names}
        holders: dict[tuple[str, tuple[int, ...]], dict[str, str]] = defaultdict(dict)
        for name, node in nodes.items():
            ports = ((port.name, port.shape) for port in (*node.ports.publishes, *node.ports.accepts))
            for key in (*ports, *node.commands.items()):
                holders[key][name] = name
        blocks = {key: self._block(shape, owners) for (key, shape), owners in holders.items()}
        self.blocks |= {(name, key): block for key, block in blocks.items() for name in block.rows}
        first = nodes[names[0]]
        for command in first.commands:
            given = {name: getattr(node.settings, command) for name, node in nodes.items()}
            self.playbacks[blocks[command]] = Playback(self._launch, blocks[command], given)
        outboxes = {}
        for port, outbox in self._outboxes.items():
            if rows := [outbox.rows[name] for name in names if name in outbox.rows]:
                outboxes[port] = outbox.array[rows[0].start : rows[-1].stop]
        return first.system(
            Group(
                settings={name: node.settings for name, node in nodes.items()},
                parts={name: node.part for name, node in nodes.items() if node.part},
                blocks=blocks,
                outboxes=outboxes,
                conditions=self._plan.conditions,
                worlds=self._worlds,
                launch=self._launch,
                clock=self.clock,
                coupled=self.coupled,
            )
        )

    def _step(self) -> None:
        for playback in self.playbacks.values():
            playback.follow(self.clock)
        for system in self._systems:
            system.deliver()
        for deliveries in self._deliveries:
            deliveries.deliver()
        for system in self._systems:
            system.predict()
        if self.coupled:
            self.coupled.solve()
        for system in self._systems:
            system.commit()
        self._launch(control.tick, self._worlds, self.clock)
        self._launch(control.count_down, 1, self.clock, self._remaining, self._going)

    def _run(self) -> None:
        self._launch(control.unless_halted, 1, self.clock, self._going)
        self._launch.repeat(self._going, self._step)

    def compile(self) -> None:
        self._launch.compile(self._run)
        if self.coupled:
            self.coupled.resume()
        self._graph = self._launch.capture(self._run)

    def advance(self, steps: int, failed: Bools) -> Bools:
        """Take one or more `steps` in the worlds that have not `failed`. Returns those that have now."""
        status = np.concatenate([[steps, 0], failed]).astype(np.int32)
        while True:
            if self._graph is None:
                self.compile()
            self._status.assign(status)
            wp.capture_launch(self._graph)
            status = self._status.numpy().copy()
            if not (status[1] and self.coupled):
                break
            self._graph = None
            self.coupled.grow()
            status[1] = 0
        now_failed = status[2:] == 1
        if self.coupled and now_failed.any():
            self.coupled.resume(now_failed)
        return now_failed
