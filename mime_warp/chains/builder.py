"""Joins the specs of a scene's nodes into mechanisms."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.drives import Drives
from mime_warp.chains.forest import grow
from mime_warp.chains.loop_constraints import prune_rotation_constraints, rank_limits_over_drives
from mime_warp.chains.mechanism import GROUND, Coupling, Mechanism, Pins, Solid
from mime_warp.chains.mimics import follow_leaders, free_leaders
from mime_warp.chains.play import give_play
from mime_warp.chains.sizing import initialise
from mime_warp.chains.skeleton import Skeleton
from mime_warp.chains.specs import (
    ActuatorsSpec,
    DriveSpec,
    JointBetween,
    MechanismSpec,
    MountedTree,
    PinnedVertices,
    TendonSpec,
    WeldedPart,
)
from mime_warp.chains.transmissions import Transmission, actuator_of, attach, tendon_of, tendons_within
from mime_warp.core.disjoint_sets import DisjointSets
from mime_warp.core.errors import Refusal, SceneError, refuse
from mime_warp.core.settings import SettingsError, invalid, refusals_of
from mime_warp.geometry.rounding import rounding
from mime_warp.graph.references import NodeReference
from mime_warp.graph.resolving import Names
from mime_warp.model.bodies import BodyModel
from mime_warp.model.commands import Track, samples_of
from mime_warp.model.scales import Conditions
from mime_warp.robots.tendons import named_by


class Target(NamedTuple):
    """The command of a node that drives joints."""

    rows: int
    value: Floats | Track
    command: str = "target"


class MechanismBuilder:
    """`twists` has the start twists of rigid bodies. Specs that name a `faulty` node are left out."""

    def __init__(
        self,
        specs: Mapping[str, MechanismSpec],
        models: Mapping[str, BodyModel],
        twists: Mapping[str, Floats],
        conditions: Conditions,
        faulty: Collection[str],
    ) -> None:
        self.specs, self.skeleton = specs, Skeleton(specs, models, twists)
        self._models, self._mass = (
            models,
            sum(len(model.poses) * float(model.masses.sum()) for model in models.values()),
        )
        self.refusals: list[Refusal] = []
        self.notes: list[str] = []
        self.faulty = set(faulty)
        self.mechanisms: list[Mechanism] = []
        self.targets: dict[str, Target] = {}
        self._transmissions: list[Transmission] = []
        self.pinned: list[tuple[Solid, Any, Solid]] = []  # a soft body, its vertices, and their mount
        for name in self._mounts_first():
            is_part = isinstance(specs[name], WeldedPart)
            self._attempt(name, self.skeleton.add_part if is_part else self.skeleton.add_segment)
        stages = (
            (JointBetween, self.skeleton.add_joint),
            (JointBetween, self._mimic),
            (PinnedVertices, self._pin),
            (MountedTree, self._own_tendons),
            (TendonSpec, self._tendon),
            (ActuatorsSpec, self._actuators),
        )
        for kind, stage in stages:
            for name in self._of(kind):
                self._attempt(name, stage)
        self.notes += free_leaders(each for own in self.skeleton.coordinates.values() for each in own)
        self._grow()
        self._drive(conditions)

    def names(self, node: str) -> Names:
        """Of a `joint` node, its coordinates. Of a drive, the joints that it drives."""
        own = self.skeleton.coordinates.get(node, [])
        if node in self.targets:
            driven = {
                c.servo.item: c
                for m in self.mechanisms
                for c in m.coordinates
                if c.servo and c.servo.node == node
            }
            return Names([], [driven[item].label[1:-1] for item in sorted(driven)])
        spec = self.specs.get(node)
        is_ball = isinstance(spec, JointBetween) and spec.type == "ball"
        return Names([], [f"{node}.{axis}" for axis in "xyz"] if is_ball else [c.label[1:-1] for c in own])

    def turn_rate(self, frame: NodeReference) -> float:
        """In rad/s: about how fast a frame turns, by its joints' start velocities and velocity targets."""
        solid, rate = Solid(frame.node, 0, frame.item), 0.0
        mechanism = next((each for each in self.mechanisms if solid in each.frames), None)
        index = mechanism.frames[solid].link if mechanism else GROUND
        while mechanism and index != GROUND:
            link = mechanism.links[index]
            if link.type == "hinge" and link.coordinate:
                own = abs(mechanism.velocities[link.freedom])
                if (servo := link.coordinate.source.servo) and servo.mode == "velocity":
                    peaks = np.abs(samples_of(self.targets[servo.node][1], ())[1]).max(axis=(1, 2))
                    own = max(own, min(servo.scale * peaks[servo.item % len(peaks)], servo.max_speed))
                rate += abs(link.coordinate.multiplier) * own
            index = link.parent
        return float(rate)

    def _of(self, *kinds: type) -> list[str]:
        return [name for name, spec in self.specs.items() if isinstance(spec, kinds)]

    def _attempt(self, name: str, stage: Callable[[str, Any], object]) -> None:
        if self.faulty & {name, *(each.node for each in _references(self.specs[name]))}:
            self.faulty.add(name)
            return
        try:
            stage(name, self.specs[name])
        except SceneError as error:
            self.refusals += refusals_of(name, error) if isinstance(error, SettingsError) else error.refusals
            self.faulty.add(name)

    def _mounts_first(self) -> list[str]:
        mounted = self._of(MountedTree, WeldedPart)
        needs = {name: [each.node for each in _references(self.specs[name])] for name in mounted}
        while True:
            try:
                return [name for name in TopologicalSorter(needs).static_order() if name in needs]
            except CycleError as error:
                ring = error.args[1][::-1]
                message = f"{' is mounted on '.join(repr(name) for name in ring)}."
                self.refusals.append(Refusal("graph.cycle", ring[0], message, "Close a loop with a `joint`."))
                self.faulty.add(ring[0])
                needs[ring[0]] = []

    def _mimic(self, name: str, joint: JointBetween) -> None:
        if not joint.mimic:
            return
        named, own = joint.mimic.joint, self.skeleton.coordinates[name][joint.mimic.column]
        leaders, other = self.skeleton.coordinates.get(named.node, []), self.specs.get(named.node)
        leaders = leaders if named.item is None else [leaders[named.item]]
        is_span = isinstance(other, JointBetween) and other.type in ("distance", "spring")
        if len(leaders) != 1 or is_span or leaders[0].component is not None:
            raise invalid(f"{named} is not one hinge or slider.", "Name one.", "mimic", "joint")
        if leaders[0].source is own:
            message = f"{own.label} would be in a ring of joints that mimic one another."
            raise refuse("graph.cycle", message, "Remove one `mimic`.", name)
        own.leader = Coupling(leaders[0], joint.mimic.multiplier, joint.mimic.offset)
        follow_leaders([each for coordinates in self.skeleton.coordinates.values() for each in coordinates])
        if abs(own.position - joint.columns[joint.mimic.column].position) > rounding(own.position):
            self.notes.append(f"{own.label}: Moved it to {own.position:g} at the start, as its `mimic` says.")

    def _pin(self, name: str, spec: PinnedVertices) -> None:
        taken = np.zeros_like(spec.pins[0][1])
        for number, (mount, held) in enumerate(spec.pins):
            held, taken = held & ~taken, held | taken
            if mount:
                solid = self.skeleton.solid(mount, "pins", number, "mount")
                props, points = self.skeleton.properties[solid], self._models[name].start_positions()
                props.radius = max(props.radius, float(np.linalg.norm(points - props.pose[:3], axis=2).max()))
                self.pinned += [(Solid(name, k), np.flatnonzero(row), solid) for k, row in enumerate(held)]

    def _own_tendons(self, name: str, spec: MountedTree) -> None:
        self._transmissions += tendons_within(self.skeleton, name, spec)

    def _tendon(self, name: str, spec: TendonSpec) -> None:
        self._transmissions.append(tendon_of(self.skeleton, name, spec.tendon))

    def _actuators(self, name: str, spec: ActuatorsSpec) -> None:
        self._transmissions += [actuator_of(self.skeleton, name, *each) for each in enumerate(spec.actuators)]
        trees = (self.specs.get(each.node) for each in _references(spec))
        keyed: dict[str, float] = {}
        for tree in (each.tree for each in trees if isinstance(each, MountedTree)):
            keyed |= tree.couplings.controls if tree.couplings else {}
        starts = np.array([keyed.get(each.name, 0.0) for each in spec.actuators])
        self.targets[name] = Target(len(starts), starts if spec.control is None else spec.control, "control")

    def _attach(self, transmission: Transmission, mechanism: Mechanism | None) -> None:
        def stage(*_: object) -> None:
            if not mechanism:
                raise invalid(f"nothing that {transmission.coordinate.label} names can move.", "Name a body.")
            self.notes += attach(transmission, mechanism, self.skeleton)

        self._attempt(transmission.coordinate.node, stage)

    def _grow(self) -> None:
        properties, sets = self.skeleton.properties, DisjointSets()
        edges = self.skeleton.edges
        for edge in edges:
            for member in (edge.a, edge.b, *edge.coordinates, *(each.source for each in edge.coordinates)):
                if member and not (member in properties and properties[member].is_fixed):
                    sets.join(member, edge)
        for transmission in self._transmissions:
            for joined in transmission.members():
                if not (joined in properties and properties[joined].is_fixed):
                    sets.join(joined, transmission)
        for body, _, mount in self.pinned:
            sets.join(body, body if properties[mount].is_fixed else mount)
        solids: dict[Hashable, list[Solid]] = defaultdict(list)
        incident = defaultdict(list)
        for solid in (solid for solid, props in properties.items() if not props.is_fixed):
            solids[sets.find(solid)].append(solid)
        for edge in edges:
            if sets.find(edge) not in solids:
                problem = invalid("neither it nor `b` can move.", "Name a rigid body or a frame.", "a")
                self.refusals += refusals_of(edge.node, problem)
            incident[sets.find(edge)].append(edge)
        grown: dict[Hashable, Mechanism] = {}
        for key, moving in solids.items():
            try:
                mechanism = grow(properties, incident[key], moving)
                self.notes += give_play(mechanism)
                self.notes += initialise(mechanism, properties)
                self.mechanisms.append(mechanism)
                grown[key] = mechanism
            except SceneError as error:
                # A part that was refused may be all that it lacks.
                nodes = {solid.node for solid in moving}
                carried = (_references(self.specs[name]) for name in self.faulty & self.specs.keys())
                if not any(each.node in nodes for references in carried for each in references):
                    self.refusals += error.refusals
                self.faulty |= {edge.node for edge in incident[key]}
        for transmission in self._transmissions:
            self._attach(transmission, grown.get(sets.find(transmission)))
        mechanism_of = {solid: (m, site.link) for m in self.mechanisms for solid, site in m.sites.items()}
        for body, vertices, mount in self.pinned:
            if mount in mechanism_of and mechanism_of[mount][1] != GROUND and len(vertices):
                mechanism_of[mount][0].pins.append(Pins(body, vertices, mechanism_of[mount][1]))

    def _drive(self, conditions: Conditions) -> None:
        mechanism_of = {each: mechanism for mechanism in self.mechanisms for each in mechanism.coordinates}
        coordinates = self.skeleton.coordinates
        self.faulty |= {
            name for name, own in coordinates.items() if any(each not in mechanism_of for each in own)
        }
        drives = Drives(coordinates, mechanism_of, conditions, self._mass)
        for name in self._of(MountedTree):
            self._attempt(name, drives.add_commands)
        for name in self._of(DriveSpec):
            self._attempt(
                name, lambda name, drive: self.targets.update({name: Target(*drives.add(name, drive))})
            )
        self.notes += drives.notes
        for edge in self.skeleton.edges:
            if edge.free and edge.coordinates[0] in mechanism_of:
                prune_rotation_constraints(mechanism_of[edge.coordinates[0]], edge.coordinates)
        for mechanism in self.mechanisms:
            rank_limits_over_drives(mechanism)


def _references(spec: MechanismSpec) -> Iterator[NodeReference]:
    match spec:
        case JointBetween():
            named = [spec.a, spec.b, spec.mimic and spec.mimic.joint]
        case DriveSpec():
            named = list(spec.joints)
        case TendonSpec():
            named = list(named_by(spec.tendon.terms))
        case ActuatorsSpec():
            named = [name for each in spec.actuators for name in named_by(each.terms)]
        case PinnedVertices():
            named = [mount for mount, _ in spec.pins]
        case _:
            named = [spec.mount]
    return filter(None, named)
