"""The search, with all its culling, against ipctk on whole scenes."""

import ipctk
import numpy as np
import pytest
import trimesh
from scenes import Referee, ball, box, mixed_scene, on_floor, scene_of

import mime_warp as mw
from mime_warp.geometry import flats
from mime_warp.solver.layout import queries

SHAPES = [
    box(0.06, 0.04, 0.01),
    ball(0.03, 8),
    {"type": "torus", "major_radius": 0.03, "minor_radius": 0.008, "resolution": 6},
    {"type": "capsule", "radius": 0.01, "height": 0.08, "resolution": 6},
    {"type": "cylinder", "radius": 0.03, "height": 0.02, "resolution": 7},
]


def test_every_pair_within_the_gap_is_a_contact(monkeypatch):
    # ipctk also pairs the edges within a flat face, so here none counts as flat.
    monkeypatch.setattr(flats, "FOLD", 0.0)
    gap = 1e-3
    scene = mw.Scene(gap=gap)
    for name, node in mixed_scene().nodes.items():
        scene.add(name, node)
    sim, total = scene.build(), 0
    for _ in range(6):
        sim.step(5)
        surface = sim.surface()
        mesh = ipctk.CollisionMesh(surface.vertices, ipctk.edges(surface.triangles), surface.triangles)
        candidates = ipctk.Candidates()
        candidates.build(mesh, surface.vertices, gap)
        stencils = (candidates[index] for index in range(len(candidates)))
        squares = np.array(
            [s.compute_distance(s.dof(surface.vertices, mesh.edges, mesh.faces)) for s in stencils]
        )
        contacts = sim._engine.stepper.solver.contacts
        ours = contacts.cache.items.numpy()[: contacts.needed.numpy()[0]]
        floor = sim._engine.stepper.solver.layout.placements["floor"].bodies[0, 0]
        distances = ours["distance"][(ours["distance"] < gap) & (ours["stencil"]["bodies"][:, 1] != floor)]
        assert np.sort(distances) == pytest.approx(np.sort(np.sqrt(squares[squares < gap**2])), abs=1e-10)
        total += len(distances)
    assert total > 200


def random_scene(seed):
    random = np.random.default_rng(seed)
    nodes = {"bowl": mw.Static(shape={"type": "tube", "radius": 0.15, "height": 2, "resolution": 9})}
    for index in range(8):
        settings = {
            "shape": SHAPES[random.integers(len(SHAPES))],
            "density": 10 ** random.uniform(2, 4),
            "position": (0.1 * (index % 2) - 0.05, random.uniform(-0.03, 0.03), 0.06 + 0.1 * (index // 2)),
            "orientation": random.normal(size=4),
            "velocity": random.normal(size=3) - (0, 0, 2),
        }
        if index % 4 == 3:
            settings["shape"] = box(0.05, cells=(2, 2, 1)) if index == 3 else SHAPES[2]
            nodes[f"body{index}"] = mw.SoftBody(young=10 ** random.uniform(4, 7), **settings)
        else:
            nodes[f"body{index}"] = mw.RigidInertial(angular_velocity=20 * random.normal(size=3), **settings)
    return on_floor({"dt": random.choice([0.002, 0.01, 0.02])}, random.uniform(0, 1), **nodes)


@pytest.mark.parametrize("seed", range(8))
def test_random_scenes_never_intersect(seed):
    report = Referee(random_scene(seed)).step(40, converged=False).report()
    assert report["max_contacts"] > 0
    assert report["unconverged_steps"] <= 2


@pytest.mark.parametrize("seed", range(3))
def test_subtrees_of_fine_meshes_find_what_single_triangles_do(seed, monkeypatch):
    def contacts():
        rng, ring = np.random.default_rng(seed), trimesh.creation.torus(0.05, 0.015, 40, 16)
        nodes = {
            f"ring {side}": mw.RigidInertial(
                shape=mw.TriMesh(ring.vertices, ring.faces),
                position=(0.07 * side, 0, 0),
                orientation=rng.normal(size=4),
                velocity=(-2 * side, 0, 0),
                angular_velocity=10 * rng.normal(size=3),
            )
            for side in (-1, 1)
        }
        sim = Referee(scene_of(nodes, dt=0.01, tolerance=1e-6)).step(6)
        return sim.report()["max_contacts"], sim.surface().vertices

    count, vertices = contacts()
    monkeypatch.setattr(queries, "LEAST_QUERIES", 10**6)
    plain_count, plain_vertices = contacts()
    assert count == plain_count > 0
    assert vertices == pytest.approx(plain_vertices, abs=1e-7)
