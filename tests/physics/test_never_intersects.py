import numpy as np
import pytest
from scenes import G, IntersectionError, Referee, ball, box, first, history, on_floor, scene_of

import mime_warp as mw

WALL = {"type": "sheet", "size": (1, 1)}
UPRIGHT = (1, 0, 1, 0)  # turns z to x


def test_the_referee_sees_an_intersection():
    bodies = {
        name: mw.RigidInertial(shape=box(0.1), position=(x, x / 4, x / 3), subscene=name)
        for name, x in (("a", 0), ("b", 0.06))
    }
    with pytest.raises(IntersectionError):
        Referee(scene_of(bodies))


def test_the_referee_does_not_take_nan_for_an_intersection(monkeypatch):
    referee = Referee(on_floor(die=mw.RigidInertial(shape=box(0.1), position=(0, 0, 1))))
    surface = referee.sim.surface()
    surface.vertices[0] = np.nan
    monkeypatch.setattr(referee.sim, "surface", lambda: surface)
    with pytest.raises(AssertionError, match="not finite"):
        referee.judge()


@pytest.mark.parametrize("kind", [mw.RigidInertial, mw.SoftBody])
def test_a_bullet_does_not_pass_a_wall_of_no_thickness(kind):
    shape = ball(0.005, 24 if kind is mw.RigidInertial else 8)
    bullet = kind(shape=shape, position=(-0.3, 0.01, 0.02), velocity=(100, 0, 0))
    referee = Referee(
        scene_of({"wall": mw.Static(shape=WALL, orientation=UPRIGHT), "bullet": bullet}, dt=0.01)
    )
    for _ in range(10):
        surface = referee.step(1).surface()
        assert surface.vertices[surface.triangles[surface.owner == 1]][..., 0].max() < 0.0
    if kind is mw.RigidInertial:
        assert first(referee.sim, "bullet", "body.pose")[0] > -0.01  # it got there, and stayed
    assert referee.sim.report()["max_contacts"] < 2000


def test_twenty_rings_hang_from_a_fixed_one():
    major, minor = 0.05, 0.01
    ring = {"type": "torus", "major_radius": major, "minor_radius": minor, "resolution": 12}
    turns = [(1, 1, 0, 0), (1, 0, 1, 0)]
    depths = 0.07 * np.arange(1, 21)
    chain = mw.RigidInertial(
        shape=ring,
        position=[(0, 0, -depth) for depth in depths],
        orientation=[turns[link % 2] for link in range(1, 21)],
        velocity=[(0.5 * depth, 0.2 * depth, 0) for depth in depths],
    )
    referee = Referee(scene_of({"hook": mw.Static(shape=ring, orientation=turns[0]), "chain": chain}))
    pulls = []
    for _ in range(200):
        sim = referee.step(1)
        centers = np.vstack([np.zeros(3), sim.read("chain", "body.pose")[0, :, :3]])
        assert np.linalg.norm(np.diff(centers, axis=0), axis=1).max() < 2 * major - minor
        pulls.append(first(sim, "hook", "contact.wrench")[2])
    weight = 20 * 1000 * 2 * np.pi**2 * major * minor**2 * G
    assert np.mean(pulls) == pytest.approx(-weight, rel=0.05)


@pytest.mark.parametrize("turn", [1.2, 3.0, 6.5])
def test_a_spinning_rod_does_not_skip_a_post_at_its_tip(turn):
    """The chords of the rod's tips pass well inside the post; only their arcs meet it."""
    angle = min(0.5 * turn, 1.0)
    post = mw.Static(shape=box(0.002, 0.002, 0.2), position=(0.48 * np.cos(angle), 0.48 * np.sin(angle), 0))
    rod = mw.RigidInertial(
        shape=box(1, 0.01, 0.01), mass=1e3, inertia=(1, 1, 1), angular_velocity=(0, 0, turn / 0.01)
    )
    sim = Referee(scene_of({"post": post, "rod": rod}, gravity=(0, 0, 0))).step(1)
    assert 0.0 < 0.01 * first(sim, "rod", "body.twist")[5] < 1.05 * angle


def test_a_ring_spins_freely_on_a_close_axle():
    axle = mw.Static(shape={"type": "cylinder", "radius": 0.0385, "height": 0.1, "resolution": 48})
    ring = {"type": "torus", "major_radius": 0.05, "minor_radius": 0.01, "resolution": 36}
    wheel = mw.RigidInertial(shape=ring, angular_velocity=(0, 0, 100))
    sim = Referee(scene_of({"axle": axle, "wheel": wheel}, gravity=(0, 0, 0))).step(5)
    assert first(sim, "wheel", "body.twist")[5] == pytest.approx(100)


def test_a_body_stays_inside_a_closed_vessel():
    inside = mw.RigidInertial(shape=box(0.03), velocity=(30, 17, -9), angular_velocity=(10, 40, 0))
    sim = Referee(scene_of({"vessel": mw.Static(shape=ball(0.1)), "inside": inside})).step(60)
    assert np.linalg.norm(first(sim, "inside", "body.pose")[:3]) < 0.1


def test_a_soft_bar_folds_onto_itself():
    def hairpin(self_collide):
        """Two arms with a slot between them. The lower is held, and the upper sags onto it."""
        block = mw.SoftBody(shape=box(0.2, 0.02, 0.06, cells=(10, 1, 3))).mw_body(None)
        points, tets = block.surface.vertices, block.tets
        centers = points[tets].mean(axis=1)
        mesh = mw.TetMesh(points, tets[(np.abs(centers[:, 2]) > 0.01) | (centers[:, 0] < -0.08)])
        pins = [{"box": [(-1, -1, -1), (1, 1, -0.029)]}]
        return scene_of(
            {"pin": mw.SoftBody(shape=mesh, young=2e4, pins=pins, self_collide=self_collide)}
        ), points

    scene, points = hairpin(True)
    tip = np.flatnonzero((points[:, 0] > 0.09) & np.isclose(points[:, 2], 0.01))
    sim = Referee(scene).step(60)
    assert -0.015 < first(sim, "pin", "mesh.positions")[tip, 2].min() < -0.005
    [ghost] = history(hairpin(False)[0].build(), 60, ("pin", "mesh.positions"))
    assert ghost[:, tip, 2].min() < -0.03


def test_a_crushed_soft_block_keeps_its_tets():
    block = mw.SoftBody(shape=box(0.05, cells=(3, 3, 3)), young=1e4, position=(0, 0, 0.025))
    anvil = mw.RigidInertial(shape=box(0.3, 0.3, 0.02), mass=20, position=(0, 0, 0.07), velocity=(0, 0, -1))
    referee = Referee(on_floor(block=block, anvil=anvil))
    heights = [np.ptp(first(referee.step(1), "block", "mesh.positions")[:, 2]) for _ in range(15)]
    assert min(heights) < 0.25 * 0.05


@pytest.mark.parametrize("name", ["parts", "pile"])
def test_the_shared_scenes(shared, name):
    scene = mw.load(shared / "scenes" / f"{name}.toml")
    report = Referee(scene).step(round(scene.duration / scene.dt)).report()
    assert report["max_contacts"] > 100
    assert report["min_distance"] > 0.0
