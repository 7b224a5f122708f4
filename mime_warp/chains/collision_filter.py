"""Which solids of a mechanism do not collide with one another."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from itertools import combinations, product

from mime_warp.chains.mechanism import GROUND, Mechanism, Solid
from mime_warp.chains.skeleton import Edge
from mime_warp.chains.specs import MechanismSpec, MountedTree, WeldedPart
from mime_warp.core.disjoint_sets import DisjointSets
from mime_warp.robots.trees import Tree

Pair = tuple[Solid, Solid]


class CollisionFilter:
    """`shaped` are the solids with a surface. A cluster is a segment's link or a body, with its parts."""

    def __init__(
        self,
        specs: Mapping[str, MechanismSpec],
        edges: Sequence[Edge],
        shaped: Collection[Solid],
        fixed: Collection[Solid],
    ) -> None:
        # Mounts on fixed bodies exclude nothing, so that an arm still collides with its table.
        self._specs, self._edges = specs, [e for e in edges if (e.joint or e.b not in fixed) and not e.closes]
        self._clusters, self.stacks = (
            DisjointSets(),
            DisjointSets(),
        )  # a stack is all that is mounted on one another
        self._above: dict[Hashable, Solid] = {}
        own = [(edge, edge.b) for edge in self._edges if edge.b and not edge.joint]
        for edge, parent in own:
            self.stacks.join(edge.a, parent)
            is_part = isinstance(specs[edge.node], WeldedPart)
            if is_part or (edge.type == "fixed" and parent.node == edge.node):
                self._clusters.join(edge.a, parent)
        for edge, parent in own:
            spec = specs[edge.node]
            is_listed = isinstance(spec, MountedTree) and spec.tree.couplings and parent.node == edge.node
            floats = any(each.floats for each in edge.coordinates)
            if not (floats or is_listed) and self._clusters.find(edge.a) != self._clusters.find(parent):
                self._above[self._clusters.find(edge.a)] = parent
        self._members: dict[Hashable, list[Solid]] = defaultdict(list)
        for solid in shaped:
            self._members[self._clusters.find(solid)].append(solid)

    def with_solid(self, solid: Solid | None) -> list[Solid]:
        """The solids in its cluster that have a surface."""
        return self._members.get(self._clusters.find(solid), [])

    def pairs(self, mechanisms: Sequence[Mechanism]) -> Iterator[Pair]:
        """Those that are welded together, are parent and child, or whose settings exclude them."""
        for mechanism in mechanisms:
            welded = defaultdict(list)
            for solid, site in mechanism.sites.items():
                if site.link != GROUND and solid in self.with_solid(solid):
                    welded[site.link].append(solid)
            for solids in welded.values():
                yield from combinations(solids, 2)
        for cluster, parent in self._above.items():
            while not self.with_solid(parent) and self._clusters.find(parent) in self._above:
                parent = self._above[self._clusters.find(parent)]
            yield from product(self._members.get(cluster, ()), self.with_solid(parent))
        for edge in self._edges:
            spec = self._specs[edge.node]
            if edge.joint and not edge.joint.collide_connected:
                yield from product(self.with_solid(edge.a), self.with_solid(edge.b))
            elif isinstance(spec, MountedTree) and edge.b and edge.b.node != edge.node:
                yield from product(self._of_segment(edge.node, spec), self.with_solid(edge.b))
        for name, spec in self._specs.items():
            if isinstance(spec, MountedTree) and not spec.self_collide:
                yield from combinations(self._of_segment(name, spec), 2)
            elif isinstance(spec, MountedTree) and spec.tree.couplings:
                yield from self._listed(name, spec.tree, spec.tree.couplings.apart)

    def _listed(self, name: str, tree: Tree, apart: Collection[tuple[str, str]]) -> Iterator[Pair]:
        """The frames that a tree keeps `apart`, each with the parts that it carries."""
        solids = {frame.name: Solid(name, 0, index) for index, frame in enumerate(tree.frames)}
        own = {
            frame: [each for each in self.with_solid(solid) if each == solid or each.node != name]
            for frame, solid in solids.items()
        }
        for first, second in apart:
            yield from ((a, b) for a, b in product(own[first], own[second]) if a != b)

    def _of_segment(self, name: str, spec: MountedTree) -> set[Solid]:
        frames = (Solid(name, 0, index) for index in range(len(spec.tree.frames)))
        return {solid for frame in frames for solid in self.with_solid(frame)}
