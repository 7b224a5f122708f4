"""Lays out the bodies, particles and surfaces of all worlds on the device."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import warp as wp

from mime_warp.arrays import Ints, starts_of
from mime_warp.backend.memory import Array, Effect, Memory, Role, make, records
from mime_warp.chains.mechanism import Mechanism
from mime_warp.geometry.flats import flat_parts
from mime_warp.geometry.poses import compose, place
from mime_warp.kernels.base.algebra import f64, mat33, quat, vec3, vec6
from mime_warp.kernels.collision.shapes.table import SHAPES
from mime_warp.kernels.types.clock import Substep
from mime_warp.kernels.types.confinements import Confinement
from mime_warp.kernels.types.particles import (
    ARTICULATED,
    DEFORMABLE,
    DEPENDENT,
    FIXED,
    IMMOVABLE,
    ORIENTED,
    POINT_MASS,
    RIGID,
    Approach,
    Arc,
    Body,
    ElasticMemory,
    Extrapolation,
    Particles,
    Resistance,
)
from mime_warp.kernels.types.surfaces import BvhNode, Chord, FrameMotion, Path, Round, Surfaces, Tables
from mime_warp.model.bodies import AffineModel, BodyModel, ElasticModel, RigidModel
from mime_warp.model.rods import RodModel
from mime_warp.model.scales import Conditions, Scales, crushing_force
from mime_warp.model.shapes import RoundShape, Surface
from mime_warp.solver.layout.articulated import carried_by, excluded_pairs
from mime_warp.solver.layout.hulls import Hull, hull_of, round_columns
from mime_warp.solver.layout.pieces import in_pieces, piece_names
from mime_warp.solver.layout.placement import Placement, particle_masses
from mime_warp.solver.layout.queries import lay_out_queries

MOTIONS = {"fixed": FIXED, "rigid": RIGID, "deformable": DEFORMABLE}

MOST_STORED_PATHS = 32  # of a rigid body; see `path_of`. A cylinder's 14 must be among them
FLAT_OF_GAP = 1e-4  # how far a face may be from flat, and still have internal edges


class Numbering:
    """Hands out consecutive runs of indices."""

    def __init__(self) -> None:
        self.total = 0

    def take(self, shape: tuple[int, ...], each: int) -> Ints:
        """The first index of a run of `each` for every place in `shape`."""
        firsts = self.total + each * np.arange(int(np.prod(shape))).reshape(shape)
        self.total += each * firsts.size
        return firsts


class SolverLayout:
    """Bodies are numbered world by world. Vertices that move come first, and those with no `Path` last."""

    def __init__(
        self,
        memory: Memory,
        models: Mapping[str, BodyModel],
        mechanisms: Sequence[Mechanism],
        scales: Mapping[str, Scales],
        conditions: Conditions,
        clock: Any,
    ) -> None:
        self._memory, self.conditions = memory, conditions
        self.worlds = len(clock.steps)
        self.crushing_force = crushing_force(models, scales)
        scales = {piece: scales[name] for name, model in models.items() for piece in piece_names(name, model)}
        models = in_pieces(models)
        self.bodies_per_world = sum(len(model.poses) for model in models.values())
        self.body_count = self.worlds * self.bodies_per_world
        self.placements = self._number(models)
        self.carried = {each: list(carried_by(each, self.placements)) for each in mechanisms}
        self.has_links = any(self.carried.values())
        self.has_deformable = any(model.motion == "deformable" for model in models.values())
        self.has_round = any(isinstance(model.shape, RoundShape) for model in models.values())
        self.contact_elements = contact_elements = sorted(
            {model.contact_element for model in models.values()}
        )
        subscenes = sorted({model.subscene for model in models.values()})
        self.tables = self._tables(contact_elements, subscenes)
        self.bodies = self._bodies(scales, contact_elements, subscenes)
        self.particles = self._particles()
        self.surfaces = self._surfaces(min(each.gap for each in scales.values()))
        placed = [p for p in self.placements.values() if p.model.moves and _stores_paths(p.model, p.hull)]
        owners = [p.bodies.ravel().repeat(len(p.hull.points)) for p in placed]
        self.vertex_owners = memory.constant(np.concatenate([[], *owners]), int)
        self.queries = lay_out_queries(memory, self.placements.values())
        self.query_count = len(self.queries.body)

    def particle_bodies(self) -> Ints:
        return np.array(self.particles.body.numpy())

    def particle_worlds(self) -> Ints:
        return self.particle_bodies() // self.bodies_per_world

    def allow_resistance(self) -> None:
        """For a system whose bodies have drag, before the step is captured."""
        self.particles.resistance = self._memory.scratch(self.particle_count, Resistance)

    def _number(self, models: Mapping[str, BodyModel]) -> dict[str, Placement[Any]]:
        bodies, particles, vertices, bvh_nodes = (Numbering() for _ in range(4))
        hulls = {name: hull_of(model.shape, model.moves, model.collides) for name, model in models.items()}
        in_order = sorted(models.items(), key=lambda item: not item[1].moves)
        firsts = {
            name: vertices.take(
                (self.worlds if model.moves else 1, len(model.poses)), len(hulls[name].points)
            )
            for name, model in in_order
            if _stores_paths(model, hulls[name])
        }
        self._path_count = vertices.total
        firsts |= {
            name: vertices.take((1, 1), len(hulls[name].points)) for name in models if name not in firsts
        }
        placements = {}
        for name, model in in_order:
            shape = (self.worlds, len(model.poses))
            hull = hulls[name]
            own_bvhs = shape if model.motion == "deformable" else (1, 1)
            placements[name] = Placement(
                model,
                bodies.take(shape[1:], 1) + self.bodies_per_world * np.arange(self.worlds)[:, None],
                particles.take(shape, len(particle_masses(model))),
                np.broadcast_to(firsts[name], shape),
                np.broadcast_to(bvh_nodes.take(own_bvhs, len(hull.bvh.skips) if hull.bvh else 0), shape),
                hull,
            )
        self.particle_count = particles.total
        self._vertex_count, self._bvh_node_count = vertices.total, bvh_nodes.total
        return placements

    def _tables(self, contact_elements: Sequence[str], subscenes: Sequence[str]) -> Any:
        conditions, constant = self.conditions, self._memory.constant
        models = [[conditions.contacts.model_for(a, b) for b in contact_elements] for a in contact_elements]
        pairs = np.array(sorted(excluded_pairs(self.placements)), np.int64).reshape(-1, 2)
        columns = {
            "friction": [[m.friction for m in row] for row in models],
            "restitution": [[m.restitution for m in row] for row in models],
            "stiffness": [[m.stiffness or 0.0 for m in row] for row in models],
        }
        return make(
            Tables,
            excluded_starts=constant(starts_of(pairs[:, 0], self.bodies_per_world), int),
            excluded=constant(pairs[:, 1], int),
            allowed=constant([[m.enabled for m in row] for row in models], int),
            subscenes=constant(
                [[conditions.subscenes.allows(a, b) for b in subscenes] for a in subscenes], int
            ),
            **{
                name: self._memory.parameter(name, values, f64, separate=partial(self._separate_table, name))
                for name, values in columns.items()
            },
        )

    def _separate_table(self, name: str) -> Array:
        array = self._memory.constant(np.tile(getattr(self.tables, name).numpy(), (self.worlds, 1)), f64)
        setattr(self.tables, name, array)
        return array

    def _bodies(
        self, scales: Mapping[str, Scales], contact_elements: Sequence[str], subscenes: Sequence[str]
    ) -> Array:
        table = records(Body, self.body_count)
        first_triangle = 0
        for name, placement in self.placements.items():
            model, surface = placement.model, placement.hull.surface
            columns = {
                "motion": MOTIONS[model.motion],
                "shape": SHAPES[placement.hull.name],
                "world": np.arange(self.worlds)[:, None],
                "first_particle": placement.particles,
                "particle_count": placement.particle_count,
                "first_vertex": placement.vertices,
                "first_triangle": first_triangle,
                "root": placement.roots,
                "collides": model.collides,
                "self_collides": model.self_collides,
                "contact_row": contact_elements.index(model.contact_element),
                "subscene": subscenes.index(model.subscene),
                "pinned": model.pinned.any(axis=1) if isinstance(model, ElasticModel) else 0,
                "driven": np.isin(np.arange(len(model.poses)), list(model.driven)) | (not model.moves),
                "half_size": 0.5 * model.size,
                "vertex_mass": model.effective_mass if isinstance(model, ElasticModel) else 0.0,
                "surface_radius": placement.hull.radius,
                "edge_length": _edge_length(model, surface),
                "bounding_radius": model.bounding_radius if isinstance(model, RigidModel) else 0.0,
                **vars(scales[name]),
            }
            for column, values in columns.items():
                table[column][placement.bodies] = values
            first_triangle += len(surface.triangles)
        table["first_sibling"], table["next_sibling"] = np.arange(self.body_count), -1
        for carried in filter(None, self.carried.values()):
            siblings = np.unique([each.bodies for each in carried], axis=0)
            table["carried"][siblings] = 1
            table["first_sibling"][siblings], table["next_sibling"][siblings[:-1]] = siblings[0], siblings[1:]
        self.first_siblings = table["first_sibling"].copy()
        effects = {"surface_radius": Effect.SHAPES, "gap": Effect.CLEARS}
        return self._memory.parameter("bodies", table, Body, effects=effects)

    def _particles(self) -> Any:
        memory, count = self._memory, self.particle_count
        body, role = np.empty(count, np.int32), np.full(count, IMMOVABLE)
        mass, poses = np.empty(count), np.tile([0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0], (count, 1))
        for placement in self.placements.values():
            model = placement.model
            own = placement.particles[..., None] + np.arange(placement.particle_count)
            body[own], mass[own] = placement.bodies[..., None], particle_masses(model)
            if isinstance(model, AffineModel):
                role[own] = DEPENDENT
            elif isinstance(model, ElasticModel):
                is_held = (model.masses == 0.0) | model.pinned
                role[own[..., : len(model.masses)]] = np.where(is_held, IMMOVABLE, POINT_MASS)
            else:
                role[own] = ORIENTED if model.moves else IMMOVABLE
                poses[placement.particles], mass[own] = model.poses, model.effective_mass
                role[placement.particles[:, list(model.driven)]] = IMMOVABLE  # unless it follows a link
        for carried in self.carried.values():
            for each in carried:
                role[each.particles] = ARTICULATED if each.pose is not None else DEPENDENT
        # Each step overwrites these three for the particles that move or have drag. The others keep them.
        parameter = partial(memory.parameter, worlds=self.particle_worlds)
        return make(
            Particles,
            substeps=memory.scratch(self.body_count, Substep),
            body=memory.constant(body, int),
            role=memory.constant(role, int),
            position=parameter("position", poses[:, :3], vec3, effects={"": Effect.PLACES}),
            orientation=parameter("orientation", poses[:, [4, 5, 6, 3]], quat, effects={"": Effect.PLACES}),
            mass=parameter("mass", mass, f64),
            inertia=memory.scratch(count, mat33),
            memories=memory.upload(
                Role.SCRATCH, records(ElasticMemory, count * self.has_deformable, weight=1.0), ElasticMemory
            ),
            extrapolations=memory.warm_start("extrapolations", self.body_count, Extrapolation),
            approaches=memory.scratch(count, Approach),
            resistance=memory.scratch(0, Resistance),
            confinements=memory.scratch(0, Confinement),
            arcs=memory.scratch(count * self.has_links, Arc),
            **{
                name: memory.scratch(count, vec6)
                for name in ("predicted", "trial", "safe", "proximal_center")
            },
            **{
                name: memory.upload(Role.SCRATCH, np.ones(count), f64)
                for name in ("step_limit", "impact_time")
            },
        )

    def _surfaces(self, finest_gap: float) -> Any:
        memory = self._memory
        rest, fixed = np.zeros((self._vertex_count, 3)), np.zeros((self._path_count, 3))
        radii, tapers = np.zeros(self._vertex_count), False
        bvh_nodes = records(BvhNode, self._bvh_node_count)
        triangles, marked = [], cache(partial(_marked_triangles, finest_gap=finest_gap))
        for placement in self.placements.values():
            model, points, bvh = placement.model, placement.hull.points, placement.hull.bvh
            vertices = np.unique(placement.vertices)[:, None] + np.arange(len(points))
            # Contact lets parts of one body come nearer if they are near at rest. In a rod, that is along it.
            rest[vertices] = model.unrolled() if isinstance(model, RodModel) else points
            radii[vertices] = model.radii if isinstance(model, RodModel) else placement.hull.radius
            tapers |= isinstance(model, RodModel) and bool(np.ptp(model.radii))
            if not model.moves:
                fixed[vertices] = place(points, compose(model.poses, placement.hull.pose))
            triangles.append(marked(placement.hull.surface, isinstance(model, ElasticModel)))
            if bvh:
                roots = np.unique(placement.roots)[:, None]
                places = roots + np.arange(len(bvh.skips))
                bvh_nodes["low"][places], bvh_nodes["high"][places] = bvh.lows, bvh.highs
                bvh_nodes["skip"][places], bvh_nodes["item"][places] = roots + bvh.skips, bvh.items
        surfaces = make(
            Surfaces,
            bodies=self.bodies,
            frame_motions=memory.scratch(self.body_count, FrameMotion),
            triangles=memory.constant(np.concatenate(triangles), wp.vec4i),
            rest=memory.constant(rest, vec3),
            radii=memory.constant(radii if tapers else [], f64),
            # Each pass writes the entries of the bodies that move. The others keep their first values.
            bvh_nodes=memory.upload(Role.SCRATCH, bvh_nodes, BvhNode),
            paths=memory.upload(Role.SCRATCH, records(Path, len(fixed), first=fixed, last=fixed), Path),
            chords=memory.upload(Role.SCRATCH, records(Chord, len(rest), first=rest, last=rest), Chord),
            roles=self.particles.role,
            known=memory.scratch(self.body_count, int),
            drifts=memory.scratch(self.particle_count, f64),
            squeezed=memory.scratch(self.body_count, int),
            margins=memory.scratch(self.body_count, f64),
            rounds=self._rounds(),
            spokes=memory.warm_start("spokes", self.body_count * self.has_round, vec3),
        )
        memory.leave_untraced(surfaces.bvh_nodes, surfaces.paths, surfaces.chords)
        return surfaces

    def _rounds(self) -> Array:
        table = records(Round, self.body_count * self.has_round)
        for placement in self.placements.values():
            if isinstance(shape := placement.model.shape, RoundShape):
                for column, values in round_columns(shape, placement.hull).items():
                    table[column][placement.bodies] = values
        return self._memory.constant(table, Round)


def _edge_length(model: BodyModel, surface: Surface) -> float:
    if isinstance(model, RodModel):
        return float(model.lengths.mean())
    return surface.edge_length if model.moves else 0.0


def _stores_paths(model: BodyModel, hull: Hull) -> bool:
    return model.motion != "rigid" or len(hull.points) <= MOST_STORED_PATHS


def _marked_triangles(surface: Surface, is_elastic: bool, finest_gap: float) -> Ints:
    """As `Surfaces.triangles`."""
    internal = np.zeros_like(surface.representatives)
    if len(internal) and not is_elastic:
        internal = flat_parts(surface.vertices, surface.triangles, FLAT_OF_GAP * finest_gap)
    bits = np.hstack([surface.representatives & ~internal, internal]) @ (1 << np.arange(12))
    return np.column_stack([surface.triangles, bits])
