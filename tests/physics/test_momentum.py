import numpy as np
import pytest
from scenes import G, Referee, ball, box, first, scene_of, volumes
from scipy.spatial.transform import Rotation

import mime_warp as mw

WEIGHTLESS = {"gravity": (0, 0, 0)}


def momentum(sim, name, mass):
    if isinstance(sim._engine.plan.nodes[name].settings, mw.RigidInertial):
        return mass * first(sim, name, "body.twist")[:3]
    model = sim._engine.plan.models[name]
    shares = volumes(model.surface.vertices, model.tets)
    return mass * shares @ first(sim, name, "mesh.velocities")[model.tets].mean(axis=1) / shares.sum()


@pytest.mark.parametrize(
    "kinds", [(mw.RigidInertial,) * 2, (mw.RigidInertial, mw.SoftBody), (mw.SoftBody,) * 2]
)
def test_two_free_bodies_keep_their_momentum(kinds, record_property):
    cube = box(0.1, cells=(2, 2, 2))
    a = kinds[0](shape=cube, position=(-0.15, 0.03, 0), orientation="random", velocity=(2, 0, 0.1))
    b = kinds[1](shape=cube, density=3000, orientation="random", seed=1, velocity=(-0.3, 0.1, 0))
    referee = Referee(scene_of({"a": a, "b": b}, **WEIGHTLESS))
    start = np.array([1.1, 0.3, 0.1])
    for _ in range(25):
        sim = referee.step(1)
        error = np.linalg.norm(momentum(sim, "a", 1) + momentum(sim, "b", 3) - start) / np.linalg.norm(start)
        assert error < 1e-3
    record_property("error", error)
    assert momentum(sim, "a", 1)[0] < 1.2  # they did collide


def test_a_glancing_blow_keeps_angular_momentum():
    a = mw.RigidInertial(shape=ball(0.05, 24), mass=1, position=(-0.15, 0.06, 0), velocity=(1, 0, 0))
    sim = scene_of(
        {"a": a, "b": mw.RigidInertial(shape=ball(0.05, 24), mass=1)}, dt=0.002, **WEIGHTLESS
    ).build()
    sim.run(0.2)
    total = np.zeros(3)
    for name in "ab":
        twist = first(sim, name, "body.twist")
        total += np.cross(first(sim, name, "body.pose")[:3], twist[:3]) + 0.4 * 0.05**2 * twist[3:]
    assert abs(first(sim, "b", "body.twist")[5]) > 1.0
    assert total == pytest.approx((0, 0, -0.06), abs=6e-4)


@pytest.mark.parametrize("shape", [None, box(1.0)], ids=["alone", "in the coupled solve"])
def test_a_tumbling_body_keeps_its_energy(shape, record_property):
    moments, spin = np.array([1.0, 2.0, 3.0]), 10 * np.ones(3) / np.sqrt(3)
    body = mw.RigidInertial(shape=shape, mass=1, inertia=moments, angular_velocity=spin)
    sim = scene_of({"body": body}, dt=0.01, **WEIGHTLESS).build()
    own_spins = []
    for _ in range(200):
        sim.step(10)
        turn = Rotation.from_quat(first(sim, "body", "body.pose")[3:], scalar_first=True)
        own_spins.append(turn.inv().apply(first(sim, "body", "body.twist")[3:]))
    drift = np.abs(np.square(own_spins) @ moments / (spin**2 @ moments) - 1).max()
    record_property("drift", drift)
    assert drift < 1e-3
    assert np.min(own_spins, axis=0)[1] < -5  # it tumbles


def test_a_symmetric_top_precesses_at_eulers_rate():
    body = mw.RigidInertial(mass=1, inertia=(2, 2, 3), angular_velocity=(1, 0, 4))
    sim = scene_of({"body": body}, dt=1e-4, **WEIGHTLESS).build()
    sim.run(1.0)
    turn = Rotation.from_quat(first(sim, "body", "body.pose")[3:], scalar_first=True)
    own = turn.inv().apply(first(sim, "body", "body.twist")[3:])
    assert own == pytest.approx((np.cos(2), np.sin(2), 4), abs=1e-4)
    assert turn.apply(own * (2, 2, 3)) == pytest.approx((2, 0, 12), abs=2e-3)


@pytest.mark.parametrize("up", ["y", "z"])
def test_gravity_pulls_against_the_up_axis(up):
    sim = scene_of({"body": mw.RigidInertial(shape=box(0.1))}, up=up).build()
    sim.step(10)
    down = -np.eye(3)["xyz".index(up)]
    assert first(sim, "body", "body.twist")[:3] == pytest.approx(0.1 * G * down)
    assert first(sim, "body", "body.pose")[:3] == pytest.approx(50e-4 * G * down)


@pytest.mark.parametrize("turn", [2, 7, 60, 5000])
def test_a_body_that_turns_many_radians_in_a_step_keeps_its_energy(turn):
    moments, spin = np.array([13.0, 10.0, 5.0]), 100 * turn * np.array([0.6, 0.64, 0.48])
    body = mw.RigidInertial(mass=1, inertia=moments, angular_velocity=spin)
    sim = scene_of({"body": body}, dt=0.01, **WEIGHTLESS).build()
    sim.step(200)
    axes = Rotation.from_quat(first(sim, "body", "body.pose")[3:], scalar_first=True)
    own = axes.inv().apply(first(sim, "body", "body.twist")[3:])
    assert own**2 @ moments == pytest.approx(spin**2 @ moments, rel=1e-6)
