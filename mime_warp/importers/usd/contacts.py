"""Materials and the filters of collisions, as contact elements and their table."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple

from pxr import Usd, UsdPhysics

from mime_warp.core.disjoint_sets import DisjointSets
from mime_warp.core.limits import check_limit
from mime_warp.geometry.rounding import rounding
from mime_warp.graph.tables import DEFAULT
from mime_warp.importers.rig.contacts import MOST_ELEMENTS
from mime_warp.importers.rig.materials import Coefficient, Material, pair_settings, simplified
from mime_warp.importers.usd.colliders import Bodies, Collider
from mime_warp.importers.usd.joints import Joint, subtree_of
from mime_warp.importers.usd.overlaps import Surroundings, overlapping
from mime_warp.importers.usd.robots import find_robots
from mime_warp.importers.usd.stage import Stage, lineage
from mime_warp.importers.usd.world import World

COMBINE_MODES = {"min": "minimum", "multiply": "multiply", "max": "maximum"}
SELF_COLLISION = ("physxArticulation:enabledSelfCollisions", "newton:selfCollisionEnabled")

# Some colliders: the "links" of an articulation, all "under" a prim, or those "on" it, which leaves out
# the bodies within it.
Tag = tuple[str, Hashable]


class _Surface(NamedTuple):
    """All that decides how a collider meets others. Colliders that agree in it share an element."""

    material: Material
    scenes: frozenset[Usd.Prim | None]
    groups: frozenset[Usd.Prim]
    tags: frozenset[Tag]


class Contacts:
    """`lifts` has the height in m by which each body of a robot must rise, to leave its floor."""

    def __init__(self, stage: Stage, world: World, bodies: Bodies, joints: Sequence[Joint]) -> None:
        self._stage, self._world, self._bodies = stage, world, bodies
        self._colliders = [each for each in bodies.colliders if each.collides]
        self._read_groups()
        self._linked = DisjointSets()  # bodies, and the fixed things that they are joined to
        self._articulations = DisjointSets()  # dynamic bodies alone: two robots may stand on one table
        for joint in (joint for joint in joints if joint.freedom.type not in ("distance", "free")):
            if all(ends := [subtree_of(end, bodies) for end in joint.ends]):
                self._linked.join(*ends)
            if all(end.body for end in joint.ends) and not joint.is_excluded:
                self._articulations.join(*ends)
        self._apart = {frozenset(pair) for pair in (*self._filtered(), *self._joined(joints))}
        self._exclude_overlaps(joints)
        self.lifts: dict[Usd.Prim, float] = {}
        self._clear_fixed_things(joints)

    def table(self) -> tuple[dict[Collider, str], list[dict[str, Any]]]:
        """The element of each collider, and the table's `pairs`."""
        names: dict[_Surface, str] = {}
        elements = {}
        for collider, surface in self._surfaces().items():
            is_plain = surface.material == Material() and not (surface.groups or surface.tags)
            name = (
                DEFAULT if is_plain and DEFAULT not in names.values() else f"like-{collider.prim.GetPath()}"
            )
            elements[collider] = names.setdefault(surface, name)
        check_limit("The colliders that differ in material or filters", len(names), MOST_ELEMENTS)
        pairs = []
        for first, second in combinations_with_replacement(names, 2):
            if model := pair_settings(first.material, second.material, self._may_touch(first, second)):
                pairs.append({"between": [names[first], names[second]], **model})
        return elements, pairs

    def _read_groups(self) -> None:
        stage, groups = self._stage, []
        for group in stage.of_type(UsdPhysics.CollisionGroup):
            if group.IsInstanceProxy():  # USD's table does not look there
                stage.note("Collision groups within instances are passed over; clear `instanceable`", group)
            else:
                stage.targets(group, "physics:filteredGroups")
                groups.append(group)
        self._members = {
            group: UsdPhysics.CollisionGroup(group).GetCollidersCollectionAPI().ComputeMembershipQuery()
            for group in groups
        }
        self._group_table = UsdPhysics.CollisionGroup.ComputeCollisionGroupTable(stage.usd)
        merged = {group: stage.get(group, "physics:mergeGroup") or str(group.GetPath()) for group in groups}
        inverted = {merged[group] for group in groups if stage.get(group, "physics:invertFilteredGroups")}
        self._inverted = {group for group in groups if merged[group] in inverted}

    def _articulations_of(self, root: Usd.Prim) -> set[Tag]:
        """The articulations under a root, which is a link, a joint, or a prim above one or more of them."""
        stage, named = self._stage, []
        for prim in Usd.PrimRange(root, Usd.TraverseInstanceProxies()):
            if prim.IsA(UsdPhysics.Joint):
                named += stage.targets(prim, "physics:body0") + stage.targets(prim, "physics:body1")
            elif prim.HasAPI(UsdPhysics.RigidBodyAPI):
                named.append(prim)
        return {("links", self._articulations.find(body)) for body in map(self._bodies.mover, named) if body}

    def _tags(self, prim: Usd.Prim) -> set[Tag]:
        """The colliders that a prim stands for in a filtered pair."""
        if self._bodies.owner(prim):
            return {("on", prim)}
        is_root = prim.HasAPI(UsdPhysics.ArticulationRootAPI)
        return self._articulations_of(prim) if is_root else {("under", prim)}

    def _filtered(self) -> Iterator[tuple[Tag, Tag]]:
        stage = self._stage
        for prim in stage.having(UsdPhysics.FilteredPairsAPI):
            for other in stage.targets(prim, "physics:filteredPairs"):
                yield from product(self._tags(prim), self._tags(other))
        for root in stage.having(UsdPhysics.ArticulationRootAPI):
            flags = [stage.get(root, name, True) for name in SELF_COLLISION]
            if not all(flags):
                yield from ((tag, tag) for tag in self._articulations_of(root))

    def _joined(self, joints: Sequence[Joint]) -> Iterator[tuple[Tag, Tag]]:
        """A joint's node keeps two dynamic bodies apart by itself."""
        for joint in joints:
            first, second = (subtree_of(end, self._bodies) for end in joint.ends)
            has_both = all(end.body for end in joint.ends) and joint.freedom.type != "free"
            if first and second and not (joint.collides or has_both):
                yield ("on", first), ("on", second)

    def _carriers(self, collider: Collider) -> Iterator[Usd.Prim]:
        """Its ancestors up to its body. A body within another is not part of the outer one."""
        owner = self._bodies.owner(collider.prim)
        for prim in lineage(collider.prim):
            yield prim
            if prim == owner:
                return

    def _exclude_overlaps(self, joints: Sequence[Joint]) -> None:
        """Exclude contact between links of a mechanism that overlap at the start.

        They were drawn that way, and cannot be eased apart.
        """
        surfaces = self._surfaces()
        neighbours = {frozenset(end.body for end in joint.ends) for joint in joints if not joint.collides}
        mechanisms: dict[Any, list[Collider]] = {}
        for each in self._colliders:
            if each.form:
                mechanisms.setdefault(
                    self._linked.find(self._bodies.owner(each.prim) or each.holder), []
                ).append(each)

        def may_touch(first: Collider, second: Collider) -> bool:
            pair = frozenset((first.body, second.body))
            is_spared = len(pair) == 1 or (None not in pair and pair in neighbours)
            return not is_spared and self._may_touch(surfaces[first], surfaces[second])

        remark = "These jointed colliders overlap at the start, and so never collide"
        for colliders in mechanisms.values():
            for first, second in list(overlapping(colliders, may_touch)):
                self._spare(first, second, remark)

    def _clear_fixed_things(self, joints: Sequence[Joint]) -> None:
        """Lift a free robot out of the fixed things that it overlaps.

        An anchored robot cannot be lifted and was drawn that way, so those pairs are excluded from contact.
        """
        robots = list(find_robots(self._bodies, joints))
        moving = [each for robot in robots for each in robot.colliders]
        fixed = [each for each in self._colliders if not each.body]
        if not (moving and fixed):
            return
        surfaces = self._surfaces()
        around = Surroundings(
            self._stage, moving, fixed, lambda a, b: self._may_touch(surfaces[a], surfaces[b]), self._world.up
        )
        remark = "These jointed colliders are drawn into fixed ones, and so do not collide with them"
        for robot in robots:
            if robot.is_anchored:
                for own, other in around.drawn_into(robot.colliders):
                    self._spare(own, other, remark)
            elif lift := around.lift(robot.colliders):
                self.lifts |= dict.fromkeys(robot.bodies, lift)
                note = "Free robots that start in their floor were lifted clear"
                self._stage.note(note, robot.bodies[0], f"by {lift:.3g} m")

    def _spare(self, first: Collider, second: Collider, remark: str) -> None:
        self._stage.diagnostics.note(remark, f"{first.prim.GetPath()} with {second.prim.GetPath()}")
        self._apart.add(frozenset((("on", first.prim), ("on", second.prim))))

    def _surfaces(self) -> dict[Collider, _Surface]:
        used = {tag for pair in self._apart for tag in pair}
        surfaces = {}
        materials = simplified(self._material(each.material) for each in self._colliders)
        for each, material in zip(self._colliders, materials, strict=True):
            tags = {("on", prim) for prim in self._carriers(each)}
            tags |= {("under", prim) for prim in lineage(each.prim)}
            tags.add(("links", self._articulations.find(each.body)))
            path = each.holder.GetPath()
            surfaces[each] = _Surface(
                material,
                frozenset(self._world.scenes(self._bodies.owner(each.prim) or each.holder)),
                frozenset(group for group, members in self._members.items() if members.IsPathIncluded(path)),
                frozenset(tags & used),
            )
        return surfaces

    def _material(self, material: Usd.Prim | None) -> Material:
        if material is None:
            return Material()
        stage = self._stage
        friction = stage.amount(material, "physics:dynamicFriction")
        stage.get(material, "physics:density")  # read so as not to be noted; a static collider has no mass
        if abs(stage.amount(material, "physics:staticFriction") - friction) > rounding(friction):
            stage.note("Friction has one coefficient, so `dynamicFriction` is also the static one", material)
        restitution = stage.amount(material, "physics:restitution")
        if restitution > 1.0 + rounding(1.0):
            stage.note("A `physics:restitution` above 1 would add energy, and is taken as 1", material)

        def rule(name: str) -> str:
            return COMBINE_MODES.get(stage.get(material, f"physxMaterial:{name}CombineMode"), "average")

        return Material(
            Coefficient(friction, rule("friction")), Coefficient(min(restitution, 1.0), rule("restitution"))
        )

    def _may_touch(self, first: _Surface, second: _Surface) -> bool:
        if any(
            one.groups & self._inverted and not other.groups
            for one, other in ((first, second), (second, first))
        ):
            return False
        groups = product(first.groups, second.groups)
        return (
            bool(first.scenes & second.scenes)
            and all(self._group_table.IsCollisionEnabled(a.GetPath(), b.GetPath()) for a, b in groups)
            and not any(frozenset(pair) in self._apart for pair in product(first.tags, second.tags))
        )
