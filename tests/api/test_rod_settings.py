"""What users do with rods beside stepping them: files, state, settings, pictures and mistakes."""

import ipctk
import numpy as np
import pytest
from pxr import Usd, UsdGeom
from scenes import NO_GRAVITY, first, line, on_floor, rod_scene, scene_of
from scipy.spatial.transform import Rotation

import mime_warp as mw
from mime_warp.geometry.tubes import tube_triangles, tube_vertices

POSITIONS, FRAMES = "mesh.positions", "mesh.orientations"
SQUARE = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
CORNERS = "".join(f"v {x} {y} {z}\n" for x, y, z in SQUARE)


def built(**settings):
    return scene_of({"rod": mw.Rod(**settings)}, **NO_GRAVITY).build()


@pytest.mark.parametrize(
    ("lines", "order", "closed"),
    [
        ("l 1 2 3 4", [0, 1, 2, 3], False),
        ("l 4 1\nl -2 -3\nl 2 1", [3, 0, 1, 2], False),
        ("l 1 2 3 4 1", [0, 1, 2, 3], True),
        ("l 3 4\nl 2 3\nl 1 2", [0, 1, 2, 3], False),
        (CORNERS + "l 1 2\nl 6 3 7\nl 7 8", [0, 1, 2, 3], False),
        (CORNERS + "l 1 2 3 4 5", [0, 1, 2, 3], True),
    ],
)
def test_a_polyline_loads_from_beside_its_scene(lines, order, closed, tmp_path):
    (tmp_path / "wire.obj").write_text(CORNERS + lines)
    (tmp_path / "scene.toml").write_text(
        '[nodes.rod]\nkind = "rod"\npoints = { file = "wire.obj", scale = 0.1 }'
    )
    scene = mw.load(tmp_path / "scene.toml")
    scene.save(tmp_path / "again.toml")
    sim = mw.load(tmp_path / "again.toml").build()
    assert first(sim, "rod", POSITIONS) == pytest.approx(0.1 * np.array(SQUARE)[order])
    assert sim._engine.plan.models["rod"].closed == closed


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("f 1 2 3", "no polyline"),
        ("l 1 2 3\nl 2 4", "branches at vertex 2"),
        ("l 1 2\nl 3 4", "several"),
        ("l 1 9", "line 5"),
        ("l 1 1", "no length"),
    ],
)
def test_a_file_that_is_no_single_polyline_is_refused(lines, said, tmp_path):
    (tmp_path / "wire.obj").write_text(CORNERS + lines)
    with pytest.raises(mw.SceneError, match=f"wire.obj.*{said}"):
        built(points=tmp_path / "wire.obj")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"points": [(0, 0, 0)]}, "points: it has only 1"),
        ({"points": [(0, 0), (1, 0)]}, "a row of 3 numbers"),
        ({"points": [*SQUARE, SQUARE[0]], "closed": True}, "points 4 and 0 coincide"),
        ({"points": [*SQUARE, SQUARE[0]]}, "set closed = true"),
        ({"points": [(0, 0, 0), (2, 0, 0), (1, 0, 0)]}, "doubles back at point 1"),
        ({"points": SQUARE, "radius": [1e-3, 2e-3]}, "radius: it has 2 numbers for 4 points"),
        ({"points": SQUARE, "radius": 0}, "not above zero"),
        ({"points": SQUARE, "twist": 9}, "at most 3.14 rad"),
        ({"points": SQUARE[:2], "twist": 1}, "no hinge"),
        ({"points": [*SQUARE, (0.5, -1, 1e-3)]}, "points 0 and 3 are"),
    ],
)
def test_a_mistake_is_named(settings, said):
    with pytest.raises(mw.SceneError, match=said):
        built(**settings)


def test_a_written_move_carries_the_frames_and_keeps_the_twist():
    helix = 0.05 * np.column_stack([np.cos(a := np.linspace(0, 5, 21)), np.sin(a), 0.2 * a])
    sim, turn = built(points=helix, young=1e8), Rotation.from_rotvec((2.0, -1.0, 1.5))
    sim.write({"rod/mesh.positions": turn.apply(helix)})
    sim.step(5)
    assert first(sim, "rod", POSITIONS) == pytest.approx(turn.apply(helix), abs=1e-8)
    for wrong, said in (
        (helix[[0, *range(20)]], "no length"),
        (np.vstack([helix[:20], helix[3]]), "overlap itself"),
    ):
        with pytest.raises(mw.SceneError, match=said):
            sim.write({"rod/mesh.positions": wrong})


def test_twist_and_yielding_are_state(tmp_path, monkeypatch):
    def state():
        return np.concatenate(
            [
                sim._engine.stepper.read("wire", port).ravel()
                for port in (POSITIONS, FRAMES, "plastic strains")
            ]
        )

    sim = rod_scene().build()
    start = state()
    sim.step(8)
    assert sim._engine.stepper.read("wire", "plastic strains").any()
    sim.save(tmp_path / "run.ckpt")
    middle = state()
    sim.step(4)
    end = state()
    sim.reset()
    assert np.array_equal(state(), start)
    sim.step(12)
    assert np.array_equal(state(), end)
    sim = rod_scene().build()
    sim.restore(tmp_path / "run.ckpt")
    assert np.array_equal(state(), middle)
    sim.step(4)
    assert np.array_equal(state(), end)


@pytest.mark.parametrize(
    ("setting", "value"), [("young", 3e8), ("radius", 2e-3), ("twist", 2.0), ("density", 400)]
)
def test_a_world_that_is_set_matches_one_that_is_built_so(setting, value):
    given = {
        "points": line(0.2, 8),
        "young": 1e8,
        "pins": [{"vertices": [0, 1]}],
        "position": [(0, 0, 1), (0, 1, 1)],
    }
    both, alone = (
        on_floor(rod=mw.Rod(**given)).build(worlds=2),
        on_floor(rod=mw.Rod(**given | {setting: value})).build(),
    )
    both.set(f"nodes.rod.{setting}", value, worlds=[1])
    for sim in (both, alone):
        sim.step(5)
    assert np.array_equal(both.read("rod", FRAMES)[1], alone.read("rod", FRAMES)[0])
    assert not np.allclose(*both.read("rod", FRAMES))


def test_soft_pins_and_stitches_hold_rods():
    pins = [
        {"vertices": [0, 1], "mount": "motor.rotor"},
        {"vertices": [4], "mount": "motor.rotor", "enabled": True},
    ]
    nodes = {
        "motor": mw.Motor(inertia=1e-3),
        "rod": mw.Rod(points=line(0.1, 4), young=1e6, damping=0.05, pins=pins),
        "tail": mw.Rod(points=line(0.02, 2), young=1e9, position=(0.1025, 0, 0), orientation=(1, 0, 1, 0)),
        "seam": mw.Stitch(a="tail", b="rod", within=0.003),
    }
    sim = scene_of(nodes).build()
    sim.step(30)
    assert first(sim, "tail", POSITIONS)[0, 2] > -0.004
    sim.command("rod", "pins[1].enabled", False)
    sim.step(30)
    end = first(sim, "rod", POSITIONS)[-1]
    assert end[2] < -0.05
    assert np.linalg.norm(first(sim, "tail", POSITIONS)[0] - end) == pytest.approx(0.0025, abs=2e-4)


@pytest.mark.parametrize("closed", [False, True])
def test_its_surface_is_a_closed_tube(closed):
    angles = np.linspace(0, 6, 40)
    points = 0.1 * np.column_stack([np.cos(angles), np.sin(angles), 0.3 * np.sin(3 * angles)])
    sim = built(points=points, radius=0.005, closed=closed, position=[(0, 0, 0), (1, 0, 0)])
    surface = sim.surface()
    assert surface.owners == ["rod[0]", "rod[1]"]
    length = np.linalg.norm(np.diff(points, axis=0, append=points[: int(closed)]), axis=1).sum()
    assert np.linalg.det(surface.vertices[surface.triangles]).sum() / 12 == pytest.approx(
        3 * 0.005**2 * length, rel=0.02
    )
    mesh = ipctk.CollisionMesh(surface.vertices, ipctk.edges(surface.triangles), surface.triangles)
    assert 3 * len(surface.triangles) == 2 * mesh.num_edges
    assert not ipctk.has_intersections(mesh, surface.vertices)


def test_a_kink_leaves_the_tube_over_half_of_its_thickness():
    vertices = tube_vertices(np.array([(1, 0, 0), (0, 0, 0), (1, 0.2, 0)], float), np.full(3, 1e-3), False)
    kink = vertices[vertices[:, 0] < 0.5]
    assert kink[:, 1].max() == pytest.approx(1e-3) and kink[:, 1].min() < 0


def test_the_tube_of_a_kinked_loop_does_not_fold():
    random = np.random.default_rng(0)
    for _ in range(20):
        points = np.cumsum(random.normal(size=(8, 3)), axis=0)
        vertices, triangles = tube_vertices(points, np.full(8, 1e-3), True), tube_triangles(8, True)
        mesh = ipctk.CollisionMesh(vertices, ipctk.edges(triangles), triangles)
        assert not ipctk.has_intersections(mesh, vertices)


def test_it_goes_to_usd_as_curves(tmp_path):
    sim = on_floor(
        rod=mw.Rod(points=SQUARE, closed=True, radius=[1, 2, 3, 4] * np.array(0.01), position=(0, 0, 1))
    ).build()
    with sim.record(usd=tmp_path / "rod.usda"):
        sim.step(3)
    stage = Usd.Stage.Open(str(tmp_path / "rod.usda"))
    [curves] = [UsdGeom.BasisCurves(prim) for prim in stage.Traverse() if prim.IsA(UsdGeom.BasisCurves)]
    assert curves.GetWrapAttr().Get() == "periodic"
    assert list(curves.GetWidthsAttr().Get()) == pytest.approx([0.02, 0.04, 0.06, 0.08])
    points = np.array(curves.GetPointsAttr().Get(stage.GetEndTimeCode()))
    assert points == pytest.approx(first(sim, "rod", POSITIONS), abs=1e-6)


def test_rays_meet_its_side_and_its_round_end():
    places = {"side": (0.45, 0.03, 1), "end": (1.03, 0, 1), "miss": (0.45, 0.051, 1)}
    nodes = {k: mw.Rangefinder(position=at, directions=[(0, 0, -1)], max_range=5) for k, at in places.items()}
    sim = scene_of({"rod": mw.Rod(points=line(1, 10), radius=0.05), **nodes}).build()
    sim.step(10)
    depth = 0.96 - first(sim, "rod", POSITIONS)[0, 2]
    assert [first(sim, name, "sensor.distances")[0] for name in places] == pytest.approx([depth, depth, 5])
