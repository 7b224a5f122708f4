import numpy as np
import pytest
from scenes import G, Referee, axes_of, ball, box, first, on_floor
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

import mime_warp as mw


@pytest.mark.parametrize(
    ("body", "mass"),
    [
        (mw.RigidInertial(shape=box(0.1), position=(0.3, 0, 0.08)), 1.0),
        (mw.RigidInertial(shape=box(1e-3), density=7800, position=(0.3, 0, 5e-4)), 7.8e-6),
        (mw.RigidInertial(shape=box(10), position=(0.3, 0, 5)), 1e6),
        (mw.SoftBody(shape=box(0.1, cells=(4, 4, 4)), position=(0.3, 0, 0.06)), 1.0),
    ],
    ids=["cube", "tiny", "huge", "soft"],
)
def test_contact_carries_a_resting_body(body, mass, record_property):
    sim = Referee(on_floor(body=body)).step(150)
    weight = mass * G
    record_property("error", first(sim, "body", "contact.wrench")[2] / weight - 1)
    assert first(sim, "body", "contact.wrench") / weight == pytest.approx([0, 0, 1, 0, 0, 0], abs=0.01)
    assert first(sim, "floor", "contact.wrench") / weight == pytest.approx([0, 0, -1, 0, 0.3, 0], abs=0.01)


def test_the_wrench_on_a_body_accounts_for_its_change_of_momentum():
    body = mw.RigidInertial(
        shape=box(0.1), position=(0, 0, 0.1), orientation=(1, 0.2, 0.3, 0), velocity=(1, 0, -1)
    )
    sim = on_floor({"tolerance": 1e-6}, body=body).build()
    masses, largest = np.repeat([1.0, 0.01 / 6], 3), 0.0

    def mean_twist():
        before = first(sim, "body", "body.pose")
        sim.step()
        after = first(sim, "body", "body.pose")
        turn = Rotation.from_matrix(axes_of(after) @ axes_of(before).T)
        return np.append(after[:3] - before[:3], turn.as_rotvec()) / 0.01

    twist = mean_twist()
    for _ in range(20):
        last, twist = twist, mean_twist()
        expected = masses * (twist - last) / 0.01 + (0, 0, G, 0, 0, 0)
        assert first(sim, "body", "contact.wrench") == pytest.approx(expected, abs=0.02)
        largest = max(largest, np.abs(expected[3:]).max())
    assert largest > 1.0


def test_ten_aligned_boxes_stand():
    start = np.array([(0, 0, 0.05 + 0.1 * level) for level in range(10)])
    sim = Referee(on_floor(stack=mw.RigidInertial(shape=box(0.1), position=start))).step(500)
    poses = sim.read("stack", "body.pose")[0]
    assert np.abs(poses[:, :2]).max() < 1e-3
    assert np.abs(poses[:, 2] - start[:, 2]).max() < 10 * 5.2e-4  # a gap for each
    assert np.abs(poses[:, 4:]).max() < 1e-3
    assert np.abs(sim.read("stack", "body.twist")).max() < 1e-3
    assert first(sim, "floor", "contact.wrench")[2] == pytest.approx(-10 * G, rel=0.01)


@pytest.mark.parametrize("dt", [0.01, 0.025])
def test_a_light_box_carries_one_ten_thousand_times_its_mass(dt):
    light = mw.RigidInertial(shape=box(0.1), position=(0, 0, 0.05))
    heavy = mw.RigidInertial(shape=box(0.12), mass=1e4, position=(0.005, 0, 0.16))
    sim = Referee(on_floor({"dt": dt}, light=light, heavy=heavy)).step(300)
    assert first(sim, "heavy", "body.pose")[:3] == pytest.approx((0.005, 0, 0.16), abs=1.1e-3)
    assert first(sim, "floor", "contact.wrench")[2] == pytest.approx(-10001 * G, rel=0.01)


def test_a_given_stiffness_holds_a_body_where_the_barrier_says():
    gap, kappa = 1e-3, 2e6
    scene = on_floor(
        {"gap": gap, "tolerance": 1e-6}, cube=mw.RigidInertial(shape=box(0.1), position=(0, 0, 0.05))
    )
    scene.contact_tabular().default_model(0.5, kappa)
    sim = scene.build()
    sim.run(2.0)
    s = brentq(lambda s: 4 * kappa * gap**2 * (2 * (s - 1) * np.log(s) + (s - 1) ** 2 / s) - G, 1e-3, 1)
    assert first(sim, "cube", "body.pose")[2] - 0.05 == pytest.approx(s * gap, rel=1e-3)


def test_a_dropped_ball_does_not_bounce():
    sim = on_floor(ball=mw.RigidInertial(shape=ball(0.05, 24), position=(0, 0, 1))).build()
    sim.run(0.45)
    for _ in range(30):
        sim.step()
        assert first(sim, "ball", "body.pose")[2] < 0.051


@pytest.mark.parametrize(("ratio", "dt"), [(30, 0.01), (1000, 0.01), (1e4, 0.002)])
def test_a_heavy_box_on_a_light_one_comes_to_rest(ratio, dt):
    light = mw.RigidInertial(shape=box(0.1), mass=0.1, position=(0, 0, 0.05))
    heavy = mw.RigidInertial(shape=box(0.1), mass=0.1 * ratio, position=(0.01, 0, 0.15))
    sim = on_floor({"dt": dt}, light=light, heavy=heavy).build()
    sim.run(2.0)
    for _ in range(50):
        sim.step()
        assert np.abs(first(sim, "heavy", "body.twist")[:3]).max() < 1e-3
        assert first(sim, "heavy", "contact.wrench")[2] == pytest.approx(0.1 * ratio * G, rel=0.01)
