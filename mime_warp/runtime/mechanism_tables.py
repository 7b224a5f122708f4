"""Lays out all mechanisms as the tables that their kernels read."""

from collections import defaultdict
from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.backend.memory import records
from mime_warp.chains.mechanism import FREEDOMS, GROUND, Coordinate, Mechanism, RigidLink, Servo, Site, Solid
from mime_warp.core.batched import Batched
from mime_warp.graph import ports
from mime_warp.graph.ports import Port
from mime_warp.kernels.chains import model
from mime_warp.runtime.mechanism_numbers import HUGE, coordinate_numbers, link_numbers, servo_numbers
from mime_warp.runtime.port_table import PortTable
from mime_warp.solver.layout.layout import SolverLayout

MOST_ROWS = 8  # of a coordinate
NOWHERE = (-1, 0)
JOINTS = {"hinge": model.HINGE, "slider": model.SLIDER, "ball": model.BALL, "free": model.FREE}
LOOP_TYPES = {
    "shift": model.SHIFT, "tilt": model.TILT, "length": model.LENGTH, "heading": model.HEADING,
    "turn": model.TURN, "winding": model.WINDING, "spin": model.SPIN, "vector": model.VECTOR,
    "angle": model.ANGLE, "thrust": model.THRUST, "torque": model.TORQUE, "joint": model.JOINT,
}  # fmt: skip
MODES = {
    "position": model.POSITION,
    "velocity": model.VELOCITY,
    "effort": model.EFFORT,
    "affine": model.AFFINE,
}
STRUCTS = {
    "mechanisms": model.Mechanism, "links": model.RigidLink, "coordinates": model.Coordinate,
    "loop_constraints": model.LoopConstraint, "servos": model.Servo, "sites": model.Site,
    "attached": model.AttachedParticle, "trees": model.Tree,
}  # fmt: skip


class MechanismTables:
    most_dense_freedoms = 12  # of a plain tree. With no more, a dense matrix is as quick as a recursion

    def __init__(self, port_table: PortTable, layout: SolverLayout | None) -> None:
        self._port_table, self._layout = port_table, layout
        self._records: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self.kinds: list[int] = []
        self.servos: list[Servo] = []
        self.coordinates: list[Coordinate] = []
        self.freedoms = self.columns = self.entries = self.jacobians = 0
        self.any_recursive = False
        links = [link for node in port_table.plan.nodes.values() for link in node.ports.delivers]
        self._loaded = {link.node for link in links}
        self._operated = {link.node for link in links if link.port.kind == "operator"}
        self._immersed = {link.node for link in links if link.terms == ports.RESISTANCE}  # segments with drag
        # A kinematic joint must outweigh whatever it may have to push.
        models = port_table.plan.models.values()
        self._mass = (
            sum(len(model.poses) * float(model.masses.sum()) for model in models if model.yields) or 1.0
        )
        for mechanism in port_table.plan.mechanisms:
            self._add(mechanism)

    @property
    def row_capacity(self) -> int:
        """A world's own settings may add rows, such as for a damping that was zero."""
        return MOST_ROWS * len(self.coordinates)

    def count(self, table: str) -> int:
        return len(self._records[table])

    def as_records(self) -> dict[str, tuple[Any, Any]]:
        """By the name of its field in `Chains`: each table's rows, and their Warp type."""
        tables = {}
        for name, struct in STRUCTS.items():
            rows = self._records[name]
            columns = {key: [row[key] for row in rows] for key in (rows[0] if rows else ())}
            tables[name] = records(struct, len(rows), **columns), struct
        return tables | {"kinds": (self.kinds + [-1] * (self.row_capacity - len(self.kinds)), int)}

    def row(self, port: Port, node: str, item: int | None) -> tuple[int, int]:
        """A `WorldIndex` into a port: the row in the first world, and the stride between worlds."""
        buffer = self._port_table.ports.get(port.name)
        if item is None or not buffer or node not in buffer.rows:
            return NOWHERE
        rows = buffer.rows[node]
        return rows.start + item, (rows.stop - rows.start) // self._port_table.worlds

    def _sizes(self) -> dict[str, int]:
        sizes = {name: self.count(name) for name in ("links", "coordinates", "sites", "attached", "trees")}
        return sizes | {"freedoms": self.freedoms, "rows": len(self.kinds)}

    def _add(self, mechanism: Mechanism) -> None:
        firsts, count = self._sizes(), mechanism.freedoms
        self._first_link = firsts["links"]
        self._places = {each: firsts["coordinates"] + k for k, each in enumerate(mechanism.coordinates)}
        for link in mechanism.links:
            self._add_link(link)
        for coordinate in mechanism.coordinates:
            self._add_coordinate(coordinate, mechanism)
        roots = {link.root for link in mechanism.links}
        self._records["sites"] += [self._frame(*item) for item in mechanism.frames.items()]
        self._records["sites"] += [self._body(*item, item[0] in roots) for item in mechanism.bodies.items()]
        carried = self._layout.carried[mechanism] if self._layout else []
        self._records["attached"] += [
            {
                "link": self._link(each.link),
                "particle": strided(each.particles),
                "pose": _transform(each.pose),
            }
            for each in carried
        ]
        self.freedoms += count
        scales = self._port_table.plan.scales
        has_loops = any(each.loop for each in mechanism.coordinates)
        members: list[Solid | Coordinate] = [*mechanism.sites, *mechanism.coordinates]
        has_rotors = any(solid.node in self._operated for solid in mechanism.frames)
        has_mimics = any(link.coordinate and link.coordinate.leader for link in mechanism.links)
        is_tree = not (has_loops or has_rotors or has_mimics)
        stride = 0 if is_tree and count > self.most_dense_freedoms else count
        self.any_recursive |= stride == 0
        is_resisted = any(solid.node in self._operated for solid in mechanism.bodies) or any(
            solid.node in self._immersed for solid in mechanism.frames
        )
        self._records["mechanisms"].append(
            {name: (firsts[name], end) for name, end in self._sizes().items()}
            | {
                "index": self.count("mechanisms"),
                "matrix_offset": self.entries - firsts["freedoms"] * (stride + 1),
                "matrix_stride": stride,
                "is_simple": not (carried or has_loops)
                and all(FREEDOMS[link.type] == 1 for link in mechanism.links),
                "has_loads": any(each.node in self._loaded for each in members),
                "has_resistance": is_resisted,
                "has_loops": has_loops,
                "has_rotors": has_rotors,
                "is_anchored": _is_anchored(mechanism) or is_resisted,
                "size": mechanism.size,
                "body": min((strided(each.bodies) for each in carried), default=NOWHERE),
                "tolerance": min((scales[each.model].tolerance for each in carried), default=0.0),
            }
        )
        self.entries += count * max(stride, 1)

    def _link(self, index: int) -> int:
        return GROUND if index == GROUND else self._first_link + index

    def _add_link(self, link: RigidLink) -> None:
        joint = link.coordinate
        state = (ports.JOINT_POSITIONS, ports.JOINT_VELOCITIES) if joint else (ports.POSE, ports.TWIST)
        holder: Any = (joint.source.node, joint.source.item) if joint else link.root and link.root[:2]
        links, trees = self._records["links"], self._records["trees"]
        tree = -1 if link.parent == GROUND else links[self._link(link.parent)]["tree"]
        if link.root:
            tree = len(trees)
            trees.append({"root": len(links)})
        if tree >= 0:
            trees[tree]["end"] = len(links) + 1
        links.append(
            {
                "tree": tree,
                "parent": self._link(link.parent),
                "joint": JOINTS[link.type],
                "count": FREEDOMS[link.type],
                "freedom": self.freedoms + link.freedom,
                "column": self.columns,
                "multiplier": link.sign if link.type == "ball" else joint.multiplier if joint else 1.0,
                "offset": joint.offset if joint else 0.0,
                "follows": bool(joint and joint.leader),
                "position": self.row(state[0], *holder),
                "velocity": self.row(state[1], *holder),
                "placement": _transform(link.placement),
            }
            | link_numbers(link)
        )
        self.columns += FREEDOMS[link.type]

    def _add_coordinate(self, each: Coordinate, mechanism: Mechanism) -> None:
        first_row, dt = len(self.kinds), self._port_table.plan.conditions.dt
        self.kinds += [kind for kind, is_wanted in wanted_rows(each).items() if is_wanted]
        crushing_force = self._layout.crushing_force if self._layout else 1.0
        item = None if each.loop and each.loop.type == "vector" else each.item  # its turn has that row
        self._records["coordinates"].append(
            coordinate_numbers(each, mechanism, dt, self._mass, crushing_force)
            | {
                "multiplier": each.multiplier,
                "offset": each.offset,
                "rest": each.rest,
                "freedom": self.freedoms + each.freedom,
                "loop": self._add_loop_constraint(each, mechanism) if each.loop else -1,
                "servo": self._add_servo(each, each.servo) if each.servo else -1,
                "rows": (first_row, len(self.kinds)),
                "is_cable": bool(
                    each.loop and each.loop.type == "length" and each.rest[0] == 0.0 < each.rest[1]
                ),
                "outranks_drives": each.outranks_drives,
                "component": -1 if each.component is None else each.component,
                "position": self.row(ports.JOINT_POSITIONS, each.node, item),
                "source": self.row(ports.JOINT_POSITIONS, each.source.node, each.source.item),
                "velocity": self.row(ports.JOINT_VELOCITIES, each.node, item),
                "applied": self.row(ports.APPLIED_EFFORT, each.node, item),
                "speed": each.velocity or 0.0,
            }
        )
        self.coordinates.append(each)

    def _add_loop_constraint(self, each: Coordinate, mechanism: Mechanism) -> int:
        first = self.count("loop_constraints")
        self._records["loop_constraints"] += [
            {key: getattr(loop, key) for key in ("weight", "power", "reference")}
            | {
                "type": LOOP_TYPES[loop.type],
                "axis": self._places[loop.joint] if loop.joint else loop.axis,
                "end": first + len(each.terms),
                "links": tuple(map(self._link, loop.links)),
                "first": _transform(loop.frames[0]),
                "second": _transform(loop.frames[1]),
                "jacobian_offset": self.jacobians - self.freedoms,
            }
            for loop in each.terms
        ]
        self.jacobians += mechanism.freedoms
        return first

    def _add_servo(self, each: Coordinate, servo: Servo) -> int:
        self._records["servos"].append(
            servo_numbers(each, servo)
            | {
                "mode": MODES[servo.mode],
                "gain_slopes": servo.gain_slopes,
                "control_range": np.clip(servo.control_range, -HUGE, HUGE),
                "force_range": np.clip(servo.force_range, -HUGE, HUGE),
                "result": self.row(ports.DRIVE_EFFORT, servo.node, servo.item if servo.publishes else None),
            }
        )
        self.servos.append(servo)
        return len(self.servos) - 1

    def _site(self, site: Site, is_body: bool, *rows: tuple[int, int]) -> dict[str, Any]:
        named = dict(zip(("pose_row", "twist_row", "load_row", "operator_row"), rows, strict=True))
        return {"link": self._link(site.link), "is_body": is_body, "pose": _transform(site.pose), **named}

    def _frame(self, solid: Solid, site: Site) -> dict[str, Any]:
        own = ports.FRAME_POSES, ports.FRAME_SPINS, ports.LINK_WRENCH, ports.LINK_MOMENTUM
        *rows, rotors = (self.row(port, solid.node, solid.frame) for port in own)
        return self._site(site, False, *rows, rotors if solid.node in self._operated else NOWHERE)

    def _body(self, solid: Solid, site: Site, is_root: bool) -> dict[str, Any]:
        """A root's pose and twist are state, and are not worked out."""
        own = ports.POSE, ports.TWIST, ports.APPLIED_WRENCH, ports.RESISTANCE
        pose, twist, load, resistance = (self.row(port, solid.node, solid.copy) for port in own)
        resistance = resistance if solid.node in self._operated else NOWHERE
        return self._site(site, True, NOWHERE if is_root else pose, twist, load, resistance)


def wanted_rows(each: Coordinate) -> dict[int, Batched]:
    """Whether it has a row of each kind, in their order."""
    if each.kinematic:
        return {model.PRESCRIBED: not each.leader}
    has_speed_limit = each.servo is not None and each.servo.max_speed < HUGE
    return {
        model.DRIVE: each.servo is not None,
        model.TOO_FAST: has_speed_limit,
        model.TOO_FAST_BACK: has_speed_limit,
        model.SPRING: (each.stiffness != 0.0) | (each.damping != 0.0),
        model.FRICTION: each.friction != 0.0,
        model.LOCK: each.locked,
        model.LOWER: each.lower > -HUGE,
        model.UPPER: each.upper < HUGE,
    }


def _is_anchored(mechanism: Mechanism) -> bool:
    loops = (loop for each in mechanism.coordinates for loop in each.terms if not loop.joint)
    is_jointed = any(link.parent == GROUND and not link.root for link in mechanism.links)
    return is_jointed or any(GROUND in loop.links for loop in loops)


def strided(numbers: Any) -> tuple[int, int]:
    """The `WorldIndex` of evenly spaced `numbers`, one for each world."""
    return int(numbers[0]), int(numbers[1] - numbers[0]) if len(numbers) > 1 else 0


def _transform(pose: Floats | None) -> Floats:
    """A pose with its quaternion in Warp's order, (x, y, z, w)."""
    return np.eye(7)[6] if pose is None else pose[[0, 1, 2, 4, 5, 6, 3]]
