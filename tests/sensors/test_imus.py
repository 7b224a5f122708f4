"""IMUs, against closed forms."""

import numpy as np
import pytest
from scenes import ANGLES, NO_GRAVITY, RATES, G, axes_of, box, first, on_floor, pendulum_urdf, scene_of

import mime_warp as mw

ACCELERATION, SPIN = "sensor.acceleration", "sensor.angular_velocity"
ON_ITS_SIDE = (0.5**0.5, 0.5**0.5, 0, 0)  # its y is up


def test_at_rest_it_reads_g_from_the_start_and_while_asleep():
    sim = on_floor(
        crates=mw.RigidInertial(shape=box(0.1), position=[(0, 0, 0.0505), (1, 0, 0.0505)]),
        on_crates=mw.Imu(mount="crates", position=(0.02, 0.01, 0), orientation=ON_ITS_SIDE),
        on_floor=mw.Imu(mount="floor"),
        on_world=mw.Imu(orientation=(0, 1, 0, 0)),
    ).build(worlds=2)
    for duration in (0, 1.0):
        sim.run(duration)
        assert sim.read("on_crates", ACCELERATION) == pytest.approx(np.tile((0, G, 0), (2, 2, 1)), abs=1e-4)
        assert sim.read("on_crates", SPIN) == pytest.approx(0, abs=1e-6)
        assert first(sim, "on_floor", ACCELERATION) == pytest.approx((0, 0, G))
        assert first(sim, "on_world", ACCELERATION) == pytest.approx((0, 0, -G))


@pytest.mark.parametrize("rung", ["dynamic", "kinematic"])
def test_on_a_motor_it_reads_w_squared_r(rung):
    motor = mw.Motor(inertia=1e-3, speed=30, rung=rung, position=(5, 0, 1))
    sim = scene_of({"motor": motor, "imu": mw.Imu(mount="motor.rotor", position=(0.1, 0, 0))}).build()
    for steps in (0, 1, 20):
        sim.step(steps)
        assert first(sim, "imu", ACCELERATION) == pytest.approx((-(30**2) * 0.1, 0, G), abs=1e-8)
        assert first(sim, "imu", SPIN) == pytest.approx((0, 0, 30))


def test_on_a_pendulum_it_reads_the_end_of_the_step(tmp_path):
    """The start of the step would be off by 0.3 m/s^2."""
    nodes = {
        "arm": mw.Arm(urdf=pendulum_urdf(tmp_path)),
        "imu": mw.Imu(mount="arm.bob", position=(0.3, 0, 0)),
    }
    sim = scene_of(nodes, dt=0.01).build()
    for _ in range(60):
        sim.step()
        [angle], [rate] = first(sim, "arm", ANGLES), first(sim, "arm", RATES)
        turning = 2 * G * 0.5 * np.cos(angle) / (0.01 + 2 * 0.5**2)
        wanted = -0.3 * rate**2 - G * np.sin(angle), 0, -0.3 * turning + G * np.cos(angle)
        assert first(sim, "imu", ACCELERATION) == pytest.approx(wanted, abs=1e-8)
        assert first(sim, "imu", SPIN) == pytest.approx((0, rate, 0))


@pytest.mark.parametrize("has_part", [False, True])
def test_on_a_tumbling_body_under_thrust_it_follows_eulers_equations(has_part):
    """With a part the body is a mechanism. A new command is felt in full after one step."""
    moments, center, place = np.array([0.02, 0.03, 0.04]), np.array([0.01, 0.02, 0]), np.array([0.1, 0, 0.05])
    body = mw.RigidInertial(
        shape=box(0.1), mass=2, inertia=moments, center_of_mass=center, angular_velocity=(3, -4, 2)
    )
    nodes = {"body": body, "push": mw.Wrench(on="body"), "imu": mw.Imu(mount="body", position=place)}
    nodes |= {"flag": mw.Part(mount="body", shape=box(0.01))} if has_part else {}
    sim, rng = scene_of(nodes, dt=0.002).build(), np.random.default_rng(0)
    for _ in range(20):
        sim.command("push", "force", force := 10 * rng.normal(size=3))
        sim.command("push", "torque", torque := 0.1 * rng.normal(size=3))
        sim.step()
        axes = axes_of(first(sim, "body", "body.pose"))
        spin, arm = first(sim, "body", "body.twist")[3:] @ axes, place - center
        turning = (torque @ axes - np.cross(spin, moments * spin)) / moments
        wanted = force @ axes / 2 + np.cross(turning, arm) + np.cross(spin, np.cross(spin, arm))
        assert first(sim, "imu", ACCELERATION) == pytest.approx(wanted, abs=5e-3 if has_part else 1e-9)
        assert first(sim, "imu", SPIN) == pytest.approx(spin)


def test_it_feels_sliding_friction_and_drag():
    sim = on_floor(
        friction=0.3,
        puck=mw.RigidInertial(shape=box(0.2, 0.2, 0.02), position=(0, 0, 0.0105), velocity=(2, 0, 0)),
        imu=mw.Imu(mount="puck"),
    ).build()
    sim.run(0.3)
    assert first(sim, "imu", ACCELERATION) == pytest.approx((-0.3 * G, 0, G), abs=0.01)
    nodes = {
        "bead": mw.RigidInertial(mass=1, inertia=(1, 1, 1), velocity=(1, 0, 0)),
        "oil": mw.Drag(on="bead", resistance=np.eye(6)),
        "imu": mw.Imu(mount="bead"),
    }
    sim = scene_of(nodes, dt=1e-3, **NO_GRAVITY).build()
    sim.run(0.5)
    assert first(sim, "imu", ACCELERATION) == pytest.approx((-np.exp(-0.5), 0, 0), abs=1e-3)


def test_it_follows_write_reset_and_restore_in_the_worlds_that_they_touch(tmp_path):
    nodes = {"motor": mw.Motor(inertia=1, speed=2), "imu": mw.Imu(mount="motor.rotor", position=(1, 0, 0))}
    sim = scene_of(nodes | {"push": mw.Drive(joint="motor", mode="effort", target=5)}).build(worlds=3)
    sim.run(0.2)
    sim.save(tmp_path / "run.ckpt")
    sim.write({f"motor/{RATES}": 4}, worlds=[1])
    sim.reset(worlds=[2])
    wanted = np.array([(-9, 5, G), (-16, 0, G), (-4, 0, G)])
    assert sim.read("imu", ACCELERATION)[:, 0] == pytest.approx(wanted)
    sim.restore(tmp_path / "run.ckpt")
    assert sim.read("imu", ACCELERATION)[:, 0] == pytest.approx(wanted[[0, 0, 0]])
    sim.reset()
    sim.set("nodes.imu.position", [(1, 0, 0), (2, 0, 0), (3, 0, 0)])
    assert sim.read("imu", ACCELERATION)[:, 0, 0] == pytest.approx((-4, -8, -12))
    with pytest.raises(mw.SceneError, match="worked out"):
        sim.write({f"imu/{SPIN}": (0, 0, 1)})
