"""Contacts that are known to break solvers, among them those on Erleben's meshes."""

import numpy as np
import pytest
from scenes import G, Referee, ball, box, first, on_floor, scene_of
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import mime_warp as mw

SPIKE_WEIGHT = 1000 * G
SPIKE_GAP = 3e-3 * 11**0.5
KINDS = [mw.RigidInertial, mw.AffineBody]


def erleben(shared, name):
    return shared / "files" / "tri" / f"erleben_{name}.obj"


def over(shared, name, friction=0.5, **nodes):
    scene = scene_of({"below": mw.Static(shape=erleben(shared, name)), **nodes}, up="y")
    scene.contact_tabular().default_model(friction)
    return Referee(scene)


def spike(shared, kind, tip, **settings):
    upside_down = {"position": np.add(tip, (0, 3, 0)), "orientation": (0, 1, 0, 0)}
    return kind(shape=erleben(shared, "spike"), **upside_down, **settings)


def tip_of(sim):
    surface = sim.surface()
    own = surface.vertices[surface.triangles[surface.owner == surface.owners.index("spike")]].reshape(-1, 3)
    return own[own[:, 1].argmin()]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("name", "bottom"), [("spike", 3.0), ("crack", 0.0), ("hole", 0.0)])
def test_a_spike_lands_tip_down_and_lifts_off_freely(shared, name, bottom, kind):
    referee = over(shared, name, spike=spike(shared, kind, (0, bottom + 0.6, 0)), lift=mw.Wrench(on="spike"))
    sim = referee.step(70)
    assert tip_of(sim) == pytest.approx((0, bottom + SPIKE_GAP, 0), abs=SPIKE_GAP)
    assert first(sim, "spike", "contact.wrench")[1] == pytest.approx(SPIKE_WEIGHT, rel=0.01)
    sim.command("lift", "force", (0, 2 * SPIKE_WEIGHT, 0))
    twist = first(referee.step(40), "spike", "body.twist")
    assert twist == pytest.approx((0, 0.4 * G, 0, 0, 0, 0), abs=0.01 * G)  # what a step of its weight gives


@pytest.mark.parametrize("kind", KINDS)
def test_a_spike_glides_along_a_crack(shared, kind):
    sim = over(shared, "crack", 0.0, spike=spike(shared, kind, (0, 0.1, -1.5), velocity=(0, 0, 5))).step(60)
    assert tip_of(sim) == pytest.approx((0, SPIKE_GAP, 1.5), abs=SPIKE_GAP)


@pytest.mark.parametrize("kind", KINDS)
def test_a_spike_that_just_misses_the_other_slides_down_it(shared, kind):
    sim = over(shared, "spike", 0.0, spike=spike(shared, kind, (1e-2, 3.6, 3e-3))).step(110)
    assert first(sim, "spike", "body.twist")[1] < -4


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("friction", [0.0, 0.02])
@pytest.mark.parametrize(
    ("speed", "heading"),
    [(0.5, (1, 0, 0)), (2, (1, 0, 0)), (1, (1, 0, 1)), (0.1, (0, 0, 1)), (0.1, (2, 0, 1))],
)
def test_a_cube_slides_over_internal_edges(shared, kind, friction, speed, heading, record_property):
    heading = np.array(heading) / np.linalg.norm(heading)
    speed = np.sqrt(speed**2 + 2 * friction * G * 1.4)
    cube = kind(shape=box(0.4), position=(0, 0.702, 0) - 0.7 * heading, velocity=speed * heading)
    referee, steps = over(shared, "internal_edges", friction, cube=cube), 0
    while first(referee.sim, "cube", "body.pose")[:3] @ heading < 0.7 and steps < 2000:
        sim, steps = referee.step(1), steps + 1
    twist = first(sim, "cube", "body.twist")
    record_property("error", (twist[:3] @ heading - (speed - friction * G * sim.time[0])) / speed)
    assert twist[:3] == pytest.approx((speed - friction * G * sim.time[0]) * heading, abs=0.005 * speed)
    assert np.abs(twist[3:]).max() < 0.05


def test_a_soft_ball_recovers_from_a_tenth_of_its_height(record_property):
    press = {"times": [0, 0.6, 0.7, 1.0], "values": [0, 0.092, 0.092, -0.02]}
    scene = on_floor(
        friction=0.1,
        ball=mw.SoftBody(shape=ball(0.05), young=1e5, position=(0, 0, 0.05)),
        press=mw.LabxGantry(position=(0, 0, 0.112), travel=(0, 0, -1), displacement=press),
        plate=mw.Part(mount="press.carriage", shape=box(0.5, 0.5, 0.02)),
    )
    referee = Referee(scene)
    start = first(referee.sim, "ball", "mesh.positions")
    heights = [np.ptp(first(referee.step(1), "ball", "mesh.positions")[:, 2]) for _ in range(160)]
    end = first(referee.sim, "ball", "mesh.positions")
    start, end = start - start.mean(axis=0), end - end.mean(axis=0)
    left = np.linalg.norm(Rotation.align_vectors(end, start)[0].apply(start) - end, axis=1).max()
    record_property("error", left / 0.1)
    assert min(heights) <= 0.01
    assert left < 0.03 * 0.1  # its own weight flattens it a little


def arch(thickness, stones=13):
    """A half circle of radius 1 m. Heyman's least thickness for one to stand is about 0.107 of that."""
    nodes = {}
    for stone in range(stones):
        angles, radii = np.pi * np.array([stone, stone + 1]) / stones, 1 + thickness * np.array([-0.5, 0.5])
        corners = [(r * np.cos(a), y, r * np.sin(a)) for a in angles for r in radii for y in (-0.2, 0.2)]
        nodes[f"stone {stone}"] = mw.RigidInertial(
            shape=mw.TriMesh(corners, ConvexHull(corners).simplices), density=2400
        )
    return on_floor(friction=0.7, **nodes)


def house_of_cards(friction, storeys=3):
    """Cards of 0.3 mm lean in pairs, under flat ones that overlap like shingles."""
    length, thickness, lean = 0.09, 3e-4, 0.3
    half = length * np.sin(lean) + thickness * np.cos(lean)
    rise, pitch = length * np.cos(lean) + thickness * np.sin(lean), 2 * half + 0.01
    poses, level = [], 0.0
    for pairs in range(storeys, 0, -1):
        middles = pitch * (np.arange(pairs) - (pairs - 1) / 2)
        for side in (-1, 1):
            poses += [(x + side * half / 2, level + rise / 2, np.pi / 2 - side * lean) for x in middles]
        flats = middles[:-1] + pitch / 2
        poses += [(x, level + rise + thickness * (0.5 + k % 2), 0) for k, x in enumerate(flats)]
        level += rise + thickness * min(len(flats), 2)
    x, z, angles = np.array(poses).T
    cards = mw.RigidInertial(
        shape=box(length, 0.06, thickness),
        position=np.column_stack([x, 0 * x, z]),
        orientation=Rotation.from_rotvec(np.outer(angles, (0, 1, 0))).as_quat(scalar_first=True),
    )
    return on_floor(friction=friction, cards=cards)


def fall_of(scene, steps, converged=True):
    """How far the highest point sinks, as a share of its height."""
    referee = Referee(scene)
    top = referee.sim.surface().vertices[:, 2].max()
    return 1 - referee.step(steps, converged).surface().vertices[:, 2].max() / top


def test_an_arch_stands_unless_it_is_too_thin():
    assert abs(fall_of(arch(0.13), 1000)) < 0.01
    assert fall_of(arch(0.09), 200) > 0.5


def test_a_house_of_cards_stands_by_friction():
    assert abs(fall_of(house_of_cards(0.6), 1000)) < 0.01
    assert fall_of(house_of_cards(0.05), 60, converged=False) > 0.5
