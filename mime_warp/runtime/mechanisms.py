"""Steps the mechanisms of all worlds. Their state is in the ports of their joints and of their free roots."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import warp as wp

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.backend.addresses import addresses_of
from mime_warp.backend.memory import Array, Effect, Role, make, repeated
from mime_warp.chains.followers import followers
from mime_warp.chains.mechanism import Mechanism
from mime_warp.core.errors import not_differentiated
from mime_warp.graph import ports
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.base.algebra import f64, mat66, vec2, vec3, vec6
from mime_warp.kernels.base.thresholds import OPEN_LOOP_ERROR, SAME_HOLD
from mime_warp.kernels.chains import free_motion, model, publishing
from mime_warp.runtime.loads import HeldLoads
from mime_warp.runtime.mechanism_tables import HUGE, MechanismTables
from mime_warp.runtime.port_table import GroupKey, PortTable
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.storage import typed
from mime_warp.runtime.wires import Sum
from mime_warp.solver.outer_loop import OuterLoop
from mime_warp.solver.terms.articulations import MECHANISM_COST, JointCoordinates

PORTS = {
    "positions": ports.JOINT_POSITIONS, "velocities": ports.JOINT_VELOCITIES,
    "applied_efforts": ports.APPLIED_EFFORT, "efforts": ports.DRIVE_EFFORT,
    "poses": ports.POSE, "twists": ports.TWIST, "wrenches": ports.APPLIED_WRENCH,
    "backgrounds": ports.BACKGROUND_LOAD, "resistances": ports.RESISTANCE,
    "frame_poses": ports.FRAME_POSES, "frame_spins": ports.FRAME_SPINS, "frame_wrenches": ports.LINK_WRENCH,
    "frame_momenta": ports.LINK_MOMENTUM, "frame_inertias": ports.LINK_INERTIA,
}  # fmt: skip
CORRECTIONS = {
    "effort_corrections": ports.APPLIED_EFFORT,
    "wrench_corrections": ports.APPLIED_WRENCH,
    "frame_corrections": ports.LINK_WRENCH,
}
# Only one thread's work on one world reads these.
THREAD_SCRATCH = (
    "twists",
    "biases",
    "wrenches",
    "blocks",
    "zeros",
    "middle",
    "change",
    "product",
)
# Only the coupled solve reads these later. Without it, many worlds then fit in the CPU's cache.
FOR_CONTACT = ("end_poses", "inertias", "inertial", "factors", "forces", "masses", "columns")
STATE = ("holds", "lagging_steps")
PLACING = ("origins", "start_poses", "placed", "axes")  # which follow from the state; see `is_placed`
WARM_STARTS = (*PLACING, "accounts", "touched", "efforts", "trend", "last_kicks", "last_tree_kicks")
ROLES = dict.fromkeys(STATE, Role.STATE) | dict.fromkeys(WARM_STARTS, Role.WARM_START)
# By table, the columns that are more than a number. See `Effect`.
ROW_SPAN = dict.fromkeys(("rows.first", "rows.end"), Effect.SWITCHES)
EFFECTS = {
    "mechanisms": ROW_SPAN,
    "links": dict.fromkeys(("placement", "multiplier", "offset"), Effect.SHAPES),
    "coordinates": ROW_SPAN | {"multiplier": Effect.SHAPES, "offset": Effect.SHAPES},
    "loop_constraints": dict.fromkeys(("first", "second"), Effect.SHAPES),
    "servos": dict.fromkeys(("is_derived", "brakes"), Effect.SWITCHES),
    "sites": {"pose": Effect.SHAPES},
    "attached": {"pose": Effect.SHAPES},
    "trees": {},
    "kinds": {"": Effect.SWITCHES},
}


class Mechanisms:
    def __init__(
        self,
        port_table: PortTable,
        groups: Mapping[GroupKey, RuntimeGroup],
        clock: Any,
        solver: OuterLoop | None,
        held: HeldLoads,
    ) -> None:
        self._port_table, self._launch, self._clock = port_table, port_table.launch, clock
        servos = [c.servo for each in port_table.plan.mechanisms for c in each.coordinates if c.servo]
        self._buffers = buffers = {
            servo: groups[port_table.group_key_of[servo.node]].buffers[servo.command] for servo in servos
        }
        self._tables = tables = MechanismTables(port_table, solver.layout if solver else None)
        memory = self._launch.memory
        targets = memory.scratch((port_table.worlds * len(servos), 1), f64)
        self._target_wires = []
        for buffer in {id(buffer): buffer for buffer in buffers.values()}.values():
            own = [(place, servo) for place, servo in enumerate(tables.servos) if buffers[servo] is buffer]
            sources = np.array([buffer.indices(NodeReference(s.node))[:, 0, s.item] for _, s in own])
            places = np.add.outer([place for place, _ in own], len(servos) * np.arange(port_table.worlds))
            self._target_wires.append(
                Sum(self._launch, buffer.array, sources.ravel(), targets, places.ravel())
            )
        self._uploaded = {
            name: memory.parameter(
                name, rows, dtype, effects=EFFECTS[name], separate=partial(self._separate, name)
            )
            for name, (rows, dtype) in tables.as_records().items()
        }
        self.chains = chains = self._allocate(bool(solver and solver.layout.has_links), held)
        chains.targets = targets.reshape((port_table.worlds, len(servos))) if servos else chains.holds
        self._threads = port_table.worlds * len(port_table.plan.mechanisms)
        self._chosen = memory.scratch(port_table.worlds, int)
        self._frame_velocities = _frame_velocities(port_table)
        self._driven = [each for each in tables.coordinates if each.servo]
        starts = [each.position if each.servo and each.servo.holding else HUGE for each in self._driven]
        self._first_holds = memory.parameter(
            "holds", np.tile(starts, (port_table.worlds, 1)), f64, effects={"": Effect.PLACES}
        )
        self.expects_loads = False
        self._write_start()
        self.rewind(np.ones(port_table.worlds, bool))
        if solver and solver.layout.has_links:
            solver.terms.append(JointCoordinates(solver.context, chains, solver.contacts))

    def _allocate(self, is_coupled: bool, held: HeldLoads) -> Any:
        port_table, tables = self._port_table, self._tables
        scratch = set(THREAD_SCRATCH)
        if not is_coupled:
            has_efforts = tables.servos or model.PRESCRIBED in tables.kinds  # which come from the rows
            scratch.update(FOR_CONTACT, () if has_efforts else ("rows",))
        links, coordinates = tables.count("links"), tables.count("coordinates")
        work: list[tuple[int, dict[str, Any]]] = [
            (
                tables.count("mechanisms"),
                {"origins": vec3, "lagging_steps": int, "decays": f64, "implicit": int},
            ),
            (
                links,
                {
                    "start_poses": model.transform,
                    "placed": f64,
                    "end_poses": model.transform,
                    "inertias": model.SpatialInertia,
                },
            ),
            (links, {"twists": vec6, "biases": vec6, "wrenches": vec6, "blocks": mat66}),
            (tables.count("mechanisms"), {"accounts": model.EnergyAccount, "touched": int}),
            (tables.count("trees"), {"tree_states": model.TreeState, "last_tree_kicks": vec3}),
            (tables.columns, {"axes": vec6}),
            (links * tables.any_recursive, {"masses": mat66}),
            (tables.columns * tables.any_recursive, {"columns": model.Column}),
            (tables.columns * bool(tables.count("trees")), {"drifts": vec3}),
            (tables.freedoms, {"kicks": f64, "last_kicks": f64}),
            (coordinates, {"values": f64, "rate_corrections": f64}),
            (len(tables.servos), {"holds": f64, "efforts": vec2}),
            (tables.row_capacity, {"rows": model.Row}),
            (tables.jacobians, {"jacobians": f64}),
            (tables.entries, {"inertial": f64, "factors": f64}),
            (
                tables.freedoms,
                dict.fromkeys(
                    ("zeros", "last", "trend", "middle", "forces", "change", "product", "predicted"), f64
                ),
            ),
        ]
        rows = {
            name: typed(port_table.ports[port.name].array, port.shape)
            for name, port in PORTS.items()
            if port.name in port_table.ports and port_table.ports[port.name].array.size
        }
        rows |= {name: port_table.fluid_arrays.get(name) for name in ("added_masses", "frame_fluids")}
        rows |= {name: held.corrections(port) for name, port in CORRECTIONS.items()}
        conditions = port_table.plan.conditions
        constants = {
            "gravity": vec3(*conditions.gravity),
            "whole_dt": conditions.dt,
            "substeps": self._clock.substeps,
        }
        arrays = {name: _for_all(table, port_table.worlds) for name, table in self._uploaded.items()}
        chains = make(model.Chains, ports=make(model.PortArrays, **rows), **constants, **arrays)
        for count, types in work:
            for name, dtype in types.items():
                if name in scratch:
                    self._launch.add_thread_scratch(chains, name, port_table.worlds, count, dtype)
                else:
                    role = ROLES.get(name, Role.SCRATCH)
                    array = self._launch.by_world(role, port_table.worlds, count, dtype, f"mechanism {name}")
                    setattr(chains, name, array)
        self._launch.memory.leave_untraced(*(getattr(chains, name) for name in PLACING))
        return chains

    def _separate(self, name: str) -> Array:
        """Give each world its own copy of a table."""
        if (table := self._uploaded[name]).size:
            rows = np.tile(table.numpy(), (self._port_table.worlds, 1))
            self._uploaded[name] = self._launch.memory.constant(rows, table.dtype)
            setattr(self.chains, name, self._uploaded[name])
        return self._uploaded[name]

    def _write_start(self) -> None:
        starts: dict[tuple[str, str], Any] = {}

        def put(port: ports.Port, node: str, place: tuple[int, ...], value: Any) -> None:
            if (port.name, node) not in starts:
                starts[port.name, node] = self._port_table.ports[port.name].read(node)
            starts[port.name, node][:, *place] = value

        for mechanism in self._port_table.plan.mechanisms:
            for each in (each for each in mechanism.coordinates if each.item is not None):
                put(ports.JOINT_POSITIONS, each.node, (0, each.item or 0), each.position)
                if not each.loop:
                    put(
                        ports.JOINT_VELOCITIES,
                        each.node,
                        (0, each.item or 0),
                        mechanism.velocities[each.freedom],
                    )
            for link in mechanism.links:
                if link.root:
                    put(ports.POSE, link.root.node, (link.root.copy,), link.placement)
                    put(
                        ports.TWIST,
                        link.root.node,
                        (link.root.copy,),
                        mechanism.velocities[link.freedom :][:6],
                    )
        for (port, node), values in starts.items():
            self._port_table.ports[port].write(node, values)

    def predict(self) -> None:
        for wires in self._target_wires:
            wires.carry()
        self._launch(
            free_motion.predict, self._threads, self._clock, self.chains, cost=MECHANISM_COST, uneven=True
        )

    def commit(self) -> None:
        given = self._clock, self.chains, self._frame_velocities
        self._launch(publishing.commit, self._threads, *given, cost=MECHANISM_COST, uneven=True)

    def refresh(self, worlds: Bools) -> None:
        """Work out the ports that follow from the state, once that was set in the marked `worlds`."""
        self._chosen.assign(worlds.astype(np.int32))
        self.refresh_chosen(self._chosen)

    def refresh_chosen(self, chosen: Array) -> None:
        """Likewise within a capture, where `chosen` (worlds,) is 1."""
        self._launch(publishing.refresh, self._threads, chosen, self.chains, self._frame_velocities)

    def expect_loads(self) -> None:
        """Read the ports of loads from now on, even where no node delivers any."""
        self.expects_loads = True
        mechanisms = self._uploaded["mechanisms"]
        table = mechanisms.numpy().copy()
        table["has_loads"] = 1
        mechanisms.assign(table)

    def rewind(self, worlds: Bools) -> None:
        """Let the servos that had no target hold their start again."""
        if self._driven:
            self._set_holds(worlds[:, None], self._first_holds.numpy())

    def restart(self, worlds: Bools) -> None:
        """Likewise, but only those that have not been commanded."""
        if self._driven:
            idle = self.chains.holds.numpy() < HUGE
            self._set_holds(worlds[:, None] & idle, self._first_holds.numpy())

    def commanded(self, node: str, worlds: Bools) -> None:
        if any(own := [each.node == node and each.holding is not None for each in self._tables.servos]):
            self._set_holds(np.outer(worlds, own), HUGE)

    def positions(self) -> Floats:
        """(worlds, servos): of the driven joints."""
        buffer = self._port_table.ports.get(ports.JOINT_POSITIONS.name)
        if not (buffer and buffer.array.size):
            return np.zeros((self._port_table.worlds, len(self._driven)))
        values, positions = buffer.array.numpy(), np.zeros((self._port_table.worlds, len(self._driven)))
        for place, each in enumerate(self._driven):
            if each.item is not None:  # which an actuator lacks
                positions[:, place] = values[
                    buffer.indices(NodeReference(each.node, item=each.item)).ravel(), 0
                ]
        return positions

    def hold_anew(self, before: Floats) -> None:
        """Make idle servos hold where their joints have been moved to. `before` is from `positions`."""
        if not self._driven:
            return
        now, holds = self.positions(), self.chains.holds.numpy().copy()
        moved = (now != before) & (holds < HUGE)
        for place, servo in enumerate(self._tables.servos):
            if servo.mode == "position" and moved[:, place].any():  # its target is what it holds
                targets = self._buffers[servo].read(servo.node)
                own = targets.reshape(len(now), -1)[:, servo.item]
                moved[:, place] &= np.isclose(own * servo.scale, holds[:, place], float(SAME_HOLD), 0.0)
                own[moved[:, place]] = now[moved[:, place], place] / servo.scale
                self._buffers[servo].write(servo.node, targets)
        self._set_holds(moved, now)

    def holds(self) -> Iterator[tuple[tuple[str, str], Floats]]:
        """By node and target: where each servo holds its joint until it is commanded, or else 1e100."""
        for place, servo in enumerate(self._tables.servos):
            key = servo.node, f"{servo.command}[{servo.item}]"
            yield key, np.array(self.chains.holds.numpy()[:, place])

    def take_holds(self, saved: Mapping[tuple[str, str], Floats]) -> None:
        self._set_holds(np.array(True), np.transpose([saved.get(key, own) for key, own in self.holds()]))

    def _set_holds(self, where: Bools, values: Any) -> None:
        if self._driven:
            holds: Array = self.chains.holds
            holds.assign(np.ascontiguousarray(np.where(where, values, holds.numpy())))

    def mirrored_holds(self) -> Ints:
        """The addresses of the holds of position servos, which only mirror their targets."""
        return addresses_of(self.chains.holds)[:, [each.mode == "position" for each in self._tables.servos]]

    def check_variable(self, node: str, name: str) -> None:
        """At a tape's start: refuse a command or a port that a gradient cannot be taken by."""
        path, plan = f"'{node}/{name}'", self._port_table.plan
        for servo, holds in zip(self._tables.servos, self.chains.holds.numpy().T, strict=True):
            if (servo.node, servo.command) == (node, name) and servo.mode != "position":
                targets = self._buffers[servo].read(node).reshape(len(holds), -1)[:, servo.item]
                if ((holds < HUGE) & (targets == 0.0)).any():
                    what = f"{path}, since it still holds its joint, and any command would end that"
                    raise not_differentiated(what, "Command it before the tape's first step.", node)
        for mechanism in plan.mechanisms if name not in plan.nodes[node].commands else ():
            roots = {link.root for link in mechanism.links}
            joints = [each for each in mechanism.coordinates if each.node == node and each.item is not None]
            bodies = [each for each in mechanism.bodies if each.node == node]
            if name in (ports.POSE.name, ports.TWIST.name) and not roots.issuperset(bodies):
                fix = f"Ask for their {ports.JOINT_POSITIONS.name} or {ports.JOINT_VELOCITIES.name}."
                raise not_differentiated(f"{path} as a variable, since it follows from joints", fix, node)
            if joints and all(each.loop and each.component is None for each in joints):
                what = f"{path} as a variable, since it follows from the bodies that it joins"
                raise not_differentiated(what, "Ask for their other joints.", node)
            is_placing = name in (ports.POSE.name, ports.JOINT_POSITIONS.name)
            if is_placing and (joints or bodies) and (tied := next(followers(mechanism), None)):
                what = (
                    f"{path} as a variable, since `sim.write` moves '{tied.series.coordinates[0].node}' too"
                )
                raise not_differentiated(what, "Ask for a setting, a command or a velocity.", node)

    def open_loops(self, worlds: Bools) -> Iterator[tuple[str, int, float]]:
        """After `refresh`: each joint whose loop is open, its worst world, and the gap there in m."""
        sizes = {
            c: each.size for each in self._port_table.plan.mechanisms for c in each.coordinates if c.locked
        }
        if not sizes:
            return
        values, locks = self.chains.values.numpy(), self.chains.coordinates.numpy()["lower"]
        for place, each in enumerate(self._tables.coordinates):
            if each.locked:
                errors = np.abs(values[:, place] - locks[:, place]) * each.lever * worlds
                if errors.max() > float(OPEN_LOOP_ERROR) * sizes[each]:
                    yield each.node, int(errors.argmax()), float(errors.max())

    def restore_lagging_steps(self, behind: Mapping[str, int]) -> None:
        """Count on from what `lagging_steps` once gave."""
        counts = [behind.get(_kinematic_node(each), 0) for each in self._port_table.plan.mechanisms]
        self.chains.lagging_steps.assign(np.tile(np.array(counts, np.int32), (self._port_table.worlds, 1)))

    def lagging_steps(self) -> dict[str, int]:
        """By segment: the most steps, of any world, in which it fell behind its prescribed motion."""
        counts = zip(
            self._port_table.plan.mechanisms, self.chains.lagging_steps.numpy().max(axis=0), strict=True
        )
        return {_kinematic_node(each): int(count) for each, count in counts if count}


def _frame_velocities(port_table: PortTable) -> Any:
    memory = port_table.launch.memory
    poses, own = (port_table.ports.get(port.name) for port in (ports.FRAME_POSES, ports.FRAME_VELOCITIES))
    rows = np.full(len(poses.array) if poses else 0, -1)
    if not (poses and own):
        return make(publishing.FrameVelocities, rows=memory.constant(rows, int))
    for node, span in own.rows.items():
        rows[poses.rows[node]] = np.arange(span.start, span.stop)
    values = typed(own.array, own.shape)
    return make(publishing.FrameVelocities, rows=memory.constant(rows, int), values=values)


def _for_all(table: Array, worlds: int) -> Array:
    """(worlds, rows), all in the memory of `table`."""
    if not table.size:
        return wp.zeros((worlds, 0), dtype=table.dtype, device=table.device)
    return repeated(table, worlds, len(table))


def _kinematic_node(mechanism: Mechanism) -> str:
    """The node of its first kinematic joint, if it has any."""
    return next((each.node for each in mechanism.coordinates if each.kinematic), "")
