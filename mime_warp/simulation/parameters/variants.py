"""Per-world settings. Each distinct set of overrides is a variant, and is planned and checked as a scene.

The values that need no plan lie in arrays, on top of the variants: see `array_settings.py`.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.backend.memory import Effect
from mime_warp.core.errors import SceneError, refuse
from mime_warp.core.settings import same
from mime_warp.model.bodies import ShellModel
from mime_warp.model.commands import Track
from mime_warp.model.rods import RodModel
from mime_warp.model.shapes import MeshShape
from mime_warp.runtime.plan import Plan
from mime_warp.runtime.stepper import Key, Stepper
from mime_warp.scene.description import SceneDescription
from mime_warp.scene.overrides import Assignment, Keys, edited, shown, unchangeable
from mime_warp.simulation.parameters.admission import admitted
from mime_warp.simulation.parameters.array_values import ArrayValues, is_given
from mime_warp.simulation.parameters.snapshots import Changes, Place, Snapshot, Writes, write_columns

# Each world has three variants, the rows of `Variants.of`. WANTED has all that was set, and applies from the
# next reset. ACTING has what applies now. STARTED is the one that the world started with.
WANTED, ACTING, STARTED = range(3)
START_SETTINGS = (
    "position", "orientation", "seed", "grid", "velocity", "angular_velocity", "speed",
    "joint_positions", "joint_velocities",
)  # fmt: skip
# These change a mechanism's geometry only through how it is eased apart at the start.
EASING = ("mass", "density", "gap")
MOST_NOTES = 20


@dataclass(frozen=True, eq=False)
class Variant:
    """How a scene with `assignments` differs from the one that was built."""

    basis: Plan  # from which the values in arrays are derived
    assignments: Sequence[Assignment] = ()
    changes: Changes = field(default_factory=dict)
    start: dict[Key, Floats] = field(default_factory=dict)  # (1, copies, ...)
    untracked: frozenset[Key] = frozenset()  # the commands that are constant, in place of a track
    plan: Plan | None = None  # if its geometry differs
    notes: tuple[str, ...] = ()
    void_notes: tuple[str, ...] = ()  # the built scene's notes that do not hold for it


class Variants:
    """The variant of each world.

    It keeps the engine's `start` up to date: (1 or worlds, copies, ...) or a zero.
    """

    def __init__(
        self, scene: SceneDescription, plan: Plan, stepper: Stepper, start: dict[Key, Floats]
    ) -> None:
        self._scene, self._plan, self._stepper, self._start = scene, plan, stepper, start
        self._device, self._count = str(stepper.launch.device), stepper.worlds
        self.built = Snapshot(plan, self._device)
        self._known: WeakValueDictionary[str, Variant] = WeakValueDictionary()
        self.plain = self._known["[]"] = Variant(plan)
        self.of: Any = np.full((3, self._count), self.plain, object)
        self.arrays = ArrayValues(self._count)
        self.given_shapes: dict[Keys, tuple[int, ...]] = {}  # as last set, where arrays have their own

    def find(self, assignments: Sequence[Assignment]) -> Variant:
        """The variant with these overrides.

        Raises what a build would refuse, and what worlds cannot differ in.
        """
        if (variant := self._known.get(key := json.dumps(assignments))) is None:
            variant = self._known[key] = self._planned(assignments)
        return variant

    def _planned(self, assignments: Sequence[Assignment]) -> Variant:
        keys, plan = assignments[-1][0], edited(self._scene, assignments).plan()
        if why := _obstacle(self._plan, plan):
            raise unchangeable(keys, why)
        snapshot = Snapshot(plan, self._device)
        if (changes := self.built.changes_to(snapshot)) is None:
            raise unchangeable(keys, "with this value, it changes what the worlds share")
        shapes = any(self.built.effect(place) in (Effect.SHAPES, Effect.CLEARS) for place in changes)
        return Variant(
            _without_meshes(plan, self._plan),
            assignments,
            changes,
            {
                key: new
                for key, new in snapshot.start.items()
                if not np.array_equal(new, self.built.start[key])
            },
            frozenset(_tracks(self._plan).keys() - _tracks(plan).keys()),
            _geometry_of(plan, self._plan) if shapes else None,
            tuple(note for note in plan.notes if note not in self._plan.notes),
            tuple(note for note in self._plan.notes if note not in plan.notes),
        )

    def plus(self, variant: Variant, more: Sequence[Assignment]) -> Variant:
        assignments = variant.assignments
        for keys, value in more:
            assignments = [*(each for each in assignments if each[0][: len(keys)] != keys), (keys, value)]
        return self.find(assignments)

    def proposed(self, keys: Keys, values: Sequence[Any], worlds: Ints, at_start: Bools) -> tuple[Any, Bools]:
        """What `of` would be if each of `worlds` were given its value. Nothing changes yet.

        Also returns a mask of the worlds whose values in `arrays` would be folded into their variants, since
        those have to be planned together with the new one.
        """
        result, folded, holders = self.of.copy(), np.zeros(self._count, bool), self.arrays.holders()
        folded[worlds] = self.arrays.overlaps(keys)[worlds]
        given = dict(zip(worlds, values, strict=True))

        def move(world: int, is_folded: bool) -> None:
            held = self.arrays.assignments(world) if is_folded else []
            result[:, world] = self._moved(world, held, (keys, given[world]), at_start[world])
            folded[world] = is_folded

        for world in given:
            try:
                move(world, bool(folded[world]))
            except SceneError:
                if folded[world] or not holders[world]:
                    raise
                move(world, True)
        for world in given.keys() & np.flatnonzero(misfits(result, self.arrays) & ~folded):
            move(world, True)
        return result, folded

    def _moved(self, world: int, held: list[Assignment], new: Assignment, at_start: bool) -> list[Variant]:
        """A world's three variants, with the values that it has `held` in arrays, and then the `new` one."""
        wanted, keys = self.plus(self.of[WANTED, world], [*held, new]), new[0]
        if at_start:
            return [wanted] * 3
        node = self._plan.nodes[keys[1]] if keys[0] == "nodes" else None
        before, started = (self.plus(each, held) for each in self.of[ACTING:, world])
        if (node and keys[2] in node.commands) or is_of_start(self._plan, keys):
            return [wanted, before, started]
        acting = self.plus(before, [new])
        if keys[-1] not in EASING and Effect.SHAPES in map(self.built.effect, _differing(before, acting)):
            message = f"{shown(keys)} cannot change in world {world}, which has left its start."
            raise refuse("setting.invalid", message, "Reset it first.", keys[1] if node else None)
        return [wanted, acting, started]

    def take(self, new: Any) -> Bools:
        """Make `new` the worlds' variants. Returns a mask of the worlds whose contacts that affects."""
        old, built = self.of, self.built
        writes: dict[Place, list[tuple[Ints, Any]]] = defaultdict(list)
        for stage in (ACTING, STARTED):
            for before, after, worlds in _moves(old[stage], new[stage]):
                for place in _differing(before, after):
                    if self._stage_of(place) == stage:
                        writes[place].append((worlds, after.changes.get(place, built.columns[place])))
        disturbed = self.write(writes)
        for before, after, worlds in _moves(old[WANTED], new[WANTED]):
            for key in before.start.keys() | after.start.keys():
                self.put_start(key, worlds, self.start_of(after, key))
            for node, name in before.untracked ^ after.untracked:
                playback = self._stepper.group_of(node).playbacks[name]
                playback.leave_out(node, worlds, (node, name) in after.untracked)
        self.arrays.stale |= (old != new).any(axis=0) & self.arrays.holders()
        self.of = new
        return disturbed

    def _stage_of(self, place: Place) -> int:
        return STARTED if self.built.effect(place) in (Effect.SHAPES, Effect.PLACES) else ACTING

    def column_of(self, own: Sequence[Variant], place: Place) -> NDArray[Any]:
        """In a world whose three variants are `own`."""
        return own[self._stage_of(place)].changes.get(place, self.built.columns[place])

    def write(self, writes: Writes) -> Bools:
        """Change the device's parameters. Returns a mask of the worlds whose contacts that affects."""
        stepper = self._stepper
        if writes and any(each.separate for each in stepper.memory.parameters):
            stepper.memory.separate_worlds()
            stepper.compile()
        changed, disturbed = write_columns(stepper.memory.parameters, self._count, writes)
        if changed.any():
            stepper.timekeeper.restart(
                changed
            )  # or the new values would act from the middle of the last step
            if stepper.solver:
                stepper.solver.wake(changed)
        return disturbed

    def start_of(self, variant: Variant, key: Key) -> Floats:
        return variant.start.get(key, self.built.start[key])

    def put_start(self, key: Key, worlds: Ints, values: Floats) -> None:
        if (shape := (self._count, *self.built.start[key].shape[1:])) != self._start[key].shape:
            self._start[key] = np.array(np.broadcast_to(self._start[key], shape))
        self._start[key][worlds] = values

    def restart(self, worlds: Ints) -> None:
        """Apply all that was set in these worlds, which are being reset."""
        if (self.of[:, worlds] != self.of[WANTED, worlds]).any():
            new = self.of.copy()
            new[:, worlds] = new[WANTED, worlds]
            self.take(new)

    def plans(self, worlds: Ints) -> list[tuple[Plan, Ints]]:
        """The geometry that holds in each of `worlds`."""
        plans = {id(each.plan): each.plan for each in self.of[STARTED, worlds]}
        numbers = np.array([id(each.plan) for each in self.of[STARTED, worlds]])
        return [(plan or self._plan, worlds[numbers == number]) for number, plan in plans.items()]

    def notes_of(self, world: int, reported: Sequence[str]) -> list[str]:
        """A report's notes, as they would be were this world alone."""
        variant = self.of[WANTED, world]
        others = {*variant.void_notes, *self.notes()}
        return [*variant.notes, *(note for note in reported if note not in others)]

    def notes(self) -> list[str]:
        worlds = defaultdict(list)
        for world, variant in enumerate(self.of[WANTED]):
            for note in variant.notes:
                worlds[note].append(world)
        notes = [
            f"In world {first}{f' and {len(more)} more' if more else ''}: {note}"
            for note, (first, *more) in worlds.items()
        ]
        rest = len(notes) - MOST_NOTES
        return notes[:MOST_NOTES] + [f"There are {rest} more notes on single worlds."] * (rest > 0)


def is_of_start(plan: Plan, keys: Keys) -> bool:
    """Whether the setting says only how a node's state starts."""
    if (
        keys[0] != "nodes"
        or keys[2] not in START_SETTINGS
        or keys[2] in (node := plan.nodes[keys[1]]).commands
    ):
        return False
    return bool(node.tree or any(port.kind == "state" for port in node.ports.publishes))


def by_variant(of: Any) -> Iterator[tuple[Variant, Ints]]:
    """Each variant in `of` (3, worlds), with the worlds that have it."""
    worlds = defaultdict(set)
    for row in of.tolist():
        for world, variant in enumerate(row):
            worlds[variant].add(world)
    return ((variant, np.array(sorted(own))) for variant, own in worlds.items())


def misfits(of: Any, arrays: ArrayValues) -> Bools:
    """The worlds whose values in `arrays` would need a plan, were `of` the variants."""
    marks, holders = np.zeros(of.shape[1], bool), np.flatnonzero(arrays.holders())
    for variant, own in by_variant(of[:, holders]):
        held = arrays.of(holders[own])
        for keys, values in held.items():
            marks[holders[own]] |= is_given(values) & ~admitted(variant.basis, keys, held)
    return marks


def _moves(old: Any, new: Any) -> Iterator[tuple[Variant, Variant, Ints]]:
    """The worlds that go from one variant to another."""
    groups = defaultdict(list)
    for world in np.flatnonzero(old != new):
        groups[old[world], new[world]].append(world)
    yield from ((before, after, np.array(worlds)) for (before, after), worlds in groups.items())


def _differing(first: Variant, second: Variant) -> list[Place]:
    places = first.changes.keys() | second.changes.keys()
    return [place for place in places if not same(first.changes.get(place), second.changes.get(place))]


def _tracks(plan: Plan) -> dict[Key, Track]:
    commands = {
        (n, name): node.settings.mw_command_value(name)
        for n, node in plan.nodes.items()
        for name in node.commands
    }
    return {key: value for key, value in commands.items() if isinstance(value, Track)}


def _wiring(plan: Plan) -> list[Any]:
    return [plan.attachments] + [
        (node.copies, node.names, node.ports.own, [(k.port, k.other) for k in links])
        for node in plan.nodes.values()
        for links in (node.ports.reads, node.ports.delivers)
    ]


def _obstacle(built: Plan, plan: Plan) -> str | None:
    """Why no world of `built` could follow `plan`, as far as the plans show."""
    if _wiring(built) != _wiring(plan) or built.models.keys() != plan.models.keys():
        return "the worlds share their copies, and how their nodes are linked"
    tracks = _tracks(built)
    if any(track != tracks.get(key) for key, track in _tracks(plan).items()):
        return "the worlds share their tracks"
    for mechanism, other in zip(built.mechanisms, plan.mechanisms, strict=False):
        for link, new in zip(mechanism.links, other.links, strict=False):
            if link.root and link.root != new.root:
                return f"'{link.root.node}' must stay the heaviest of the free bodies that it is jointed with"
    for name, model in plan.models.items():
        own = built.models[name]
        if model.collides != own.collides or not np.array_equal(model.surface.vertices, own.surface.vertices):
            return f"the worlds share the surface of '{name}'"
        if not (model.moves or np.array_equal(model.poses, own.poses)):
            return f"the worlds share the place of '{name}', which is fixed"
    return None


def _without_meshes(plan: Plan, built: Plan) -> Plan:
    """It shares the surfaces of the `built` one, so that a variant is small."""
    models = dict(plan.models)
    for name, own in built.models.items():
        if not isinstance(own, ShellModel):  # whose shape has its thickness
            models[name] = replace(models[name], shape=own.shape, facets=own.facets, pieces=own.pieces)
    nodes = {
        name: replace(
            node,
            model=node.model and models[name],
            prepared=None,
            tree=node.tree and replace(node.tree, collisions={}, visuals={}),
        )
        for name, node in plan.nodes.items()
    }
    return replace(plan, models=models, nodes=nodes)


def _geometry_of(plan: Plan, built: Plan) -> Plan:
    """The plan that `sim.write` checks against for a variant. It shares the meshes of the `built` one."""
    models = dict(built.models)
    for name, shell in plan.models.items():
        if isinstance(shell, ShellModel | RodModel):  # only these have settings that the checks depend on
            models[name] = replace(shell, shape=MeshShape(models[name].surface, shell.shape.radius))
    return replace(built, models=models, mechanisms=plan.mechanisms, scales=plan.scales)
