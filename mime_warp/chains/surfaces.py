"""The bodies that mechanisms put into the world: their links' surfaces, and how all of those are joined."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.builder import MechanismBuilder
from mime_warp.chains.collision_filter import CollisionFilter, Pair
from mime_warp.chains.kinematics import start_poses
from mime_warp.chains.mechanism import GROUND, Mechanism, Solid
from mime_warp.chains.specs import MountedTree, WeldedPart
from mime_warp.core.batched import Batched, unless_zero
from mime_warp.geometry.poses import compose
from mime_warp.geometry.topology import compact
from mime_warp.model.bodies import BodyModel, Copy, LinkFrame, RigidModel
from mime_warp.model.rods import RodModel
from mime_warp.model.roundness import Facets, shape_and_facets
from mime_warp.model.shapes import CollisionShape, MeshShape, Surface
from mime_warp.robots.trees import LinkMesh


def site_poses(mechanism: Mechanism) -> dict[Solid, Floats]:
    """In the world, at the start."""
    poses = start_poses(mechanism)
    return {solid: compose(poses[link], pose) for solid, (link, pose) in mechanism.sites.items()}


def merged(meshes: Collection[LinkMesh]) -> Surface:
    firsts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    triangles = np.concatenate([mesh.triangles + first for mesh, first in zip(meshes, firsts, strict=False)])
    volume = sum(mesh.volume for mesh in meshes) if all(mesh.volume for mesh in meshes) else 0.0
    return Surface(*compact(np.concatenate([mesh.vertices for mesh in meshes]), triangles), volume)


def _with_shapes(model: RigidModel, meshes: Collection[LinkMesh]) -> RigidModel:
    """A link's round shapes are each a piece of it, and its other meshes are one for each contact element."""
    pieces: list[tuple[CollisionShape, str]] = []
    plain, sagitta = defaultdict(list), 0.0
    for mesh in meshes:
        element = mesh.contact_element or model.contact_element
        shape, facets = shape_and_facets(mesh.primitive, Surface(mesh.vertices, mesh.triangles, mesh.volume))
        if facets:
            pieces.append((shape, element))
            sagitta = max(sagitta, facets.sagitta)
        else:
            plain[element].append(mesh)
    whole = merged(meshes)
    if pieces:
        model = replace(model, facets=Facets(whole, sagitta))
    pieces += [
        (MeshShape(whole if len(own) == len(meshes) else merged(own)), key) for key, own in plain.items()
    ]
    shapes, elements = zip(*pieces, strict=True)
    model = replace(model, contact_element=elements[0])
    if len(pieces) == 1:
        return replace(model, shape=shapes[0])
    return replace(
        model, shape=MeshShape(whole), pieces=shapes, piece_elements=elements * (len({*elements}) > 1)
    )


class JoinedBodies:
    """`models` has those of the nodes, and one for each link with a surface, by a name that no node has."""

    def __init__(
        self, builder: MechanismBuilder, models: Mapping[str, BodyModel], taken: Collection[str]
    ) -> None:
        welded = {name for name, spec in builder.specs.items() if isinstance(spec, WeldedPart)}
        placed = {solid.node for mechanism in builder.mechanisms for solid in mechanism.sites}
        self.models = {name: model for name, model in models.items() if name in placed or name not in welded}
        self.copies: dict[Solid, Copy] = {}  # of each solid that has a model
        self.units: dict[Copy, Mechanism] = {}  # what each moves with, when overlaps at the start are removed
        self._taken = set(taken)
        # MJCF was written for soft contact, so its free trees may start deep in their floor.
        imported = {
            n for n, spec in builder.specs.items() if isinstance(spec, MountedTree) and spec.tree.couplings
        }
        self.liftable = [
            m for m in builder.mechanisms if not m.is_anchored and imported & {s.node for s in m.frames}
        ]
        for mechanism in builder.mechanisms:
            for solid, pose in site_poses(mechanism).items():
                self._place(solid, pose, mechanism, builder.specs.get(solid.node))
            self.units |= {(pins.body.node, pins.body.copy): mechanism for pins in mechanism.pins}
        fixed = [solid for solid, props in builder.skeleton.properties.items() if props.is_fixed]
        self.copies |= {solid: (solid.node, solid.copy) for solid in fixed}
        shaped = [solid for solid, (key, _) in self.copies.items() if self.models[key].collides]
        collision_filter = CollisionFilter(builder.specs, builder.skeleton.edges, shaped, fixed)
        pairs: list[Pair] = list(collision_filter.pairs(builder.mechanisms))
        self.tethers: list[tuple[Copy, Copy]] = []  # rods and their mounts, which touch if they start apart
        for body, _, mount in builder.pinned:
            self.copies[body] = body.node, body.copy
            others = collision_filter.with_solid(mount)
            if isinstance(self.models[body.node], RodModel):
                self.tethers += [(self.copies[body], self.copies[other]) for other in others]
            else:
                pairs += [(body, other) for other in others]
        self.exclude([(self.copies[a], self.copies[b]) for a, b in pairs])
        self.stacks: dict[Hashable, list[Copy]] = defaultdict(list)  # of what is mounted on one another
        for solid in shaped:
            self.stacks[collision_filter.stacks.find(solid)].append(self.copies[solid])

    def _place(self, solid: Solid, pose: Floats, mechanism: Mechanism, spec: object) -> None:
        link, key = mechanism.sites[solid].link, solid.node
        if isinstance(spec, MountedTree) and solid.frame is not None:
            frame = spec.tree.frames[solid.frame]
            if not (spec.pattern and (meshes := spec.tree.collisions.get(frame.name))):
                return
            key = f"{solid.node}.{frame.name}"
            while key in self._taken:
                key += "_"
            self._taken.add(key)
            if element := spec.contact_elements.get(frame.name):
                meshes = [mesh._replace(contact_element=element) for mesh in meshes]
            self.models[key] = replace(
                _with_shapes(spec.pattern, meshes),
                poses=pose[None],
                masses=np.array([frame.mass]),
                inertia=np.array(frame.inertia, float),
                link=LinkFrame(solid.node, solid.frame),
            )
        model = self.models[key]
        if spec and isinstance(model, RigidModel):
            model = (
                model.fixed()
                if link == GROUND
                else replace(model, articulated_mass=articulated_mass(mechanism, link))
            )
        if not np.allclose(model.poses[solid.copy], pose, 0.0, 1e-14):
            model = replace(model, poses=model.poses.copy())
            model.poses[solid.copy] = pose
        if mechanism.is_driven(link):
            model = replace(model, driven=model.driven | {solid.copy})
        self.models[key], self.copies[solid] = model, (key, solid.copy)
        self.units[key, solid.copy], mechanism.surfaces[solid] = mechanism, (key, solid.copy)

    def exclude(self, pairs: Collection[tuple[Copy, Copy]]) -> None:
        others: dict[str, dict[int, set[Copy]]] = defaultdict(lambda: defaultdict(set))
        for pair in pairs:
            for (key, copy), other in (pair, pair[::-1]):
                others[key][copy].add(other)
        for key, added in others.items():
            excluded = dict(self.models[key].excluded)
            excluded |= {copy: excluded.get(copy, frozenset()) | more for copy, more in added.items()}
            self.models[key] = replace(self.models[key], excluded=excluded)


def articulated_mass(mechanism: Mechanism, index: int) -> Batched:
    """In kg: about the mass that a push on a link has to move."""
    link = mechanism.links[index]
    while link.coordinate and link.coordinate.kinematic and link.parent != GROUND:
        link = mechanism.links[link.parent]
    joint = link.coordinate
    turning = joint.source.effective_mass / np.square(joint.lever) if joint else 0.0
    return unless_zero(np.maximum(link.carried, turning), 1.0)
