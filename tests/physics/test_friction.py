import numpy as np
import pytest
from scenes import G, ball, box, first, on_floor, scene_of, sheet

import mime_warp as mw
from mime_warp.geometry.primitives import Cylinder

SLOPE = np.arctan(0.5)
NORMAL = np.array([np.sin(SLOPE), 0.0, np.cos(SLOPE)])
DOWNHILL = np.array([np.cos(SLOPE), 0.0, -np.sin(SLOPE)])
TILT = (np.cos(SLOPE / 2), 0, np.sin(SLOPE / 2), 0)
GROUNDS = {
    "half_space": mw.HalfSpace(normal=NORMAL),
    "mesh": mw.Static(shape=box(8, 3, 0.2), position=-0.1 * NORMAL + (0, 0.5, 0), orientation=TILT),
}


def on_slope(ground, friction, dt, body=None):
    body = body or cube(mw.RigidInertial)
    scene = scene_of({"slope": GROUNDS[ground], "body": body}, dt=dt, stick_speed=1e-4, tolerance=1e-5)
    scene.contact_tabular().default_model(friction)
    return scene.build()


def cube(kind):
    return kind(shape=box(0.1), position=0.05 * NORMAL, orientation=TILT)


def acceleration(sim):
    sim.run(0.5)
    early = first(sim, "body", "body.twist")[:3]
    sim.run(0.5)
    assert sim.report()["unconverged_steps"] == 0
    return (first(sim, "body", "body.twist")[:3] - early) @ DOWNHILL / 0.5


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("dt", [0.001, 0.01, 0.025])
@pytest.mark.parametrize("kind", [mw.RigidInertial, mw.AffineBody])
def test_a_cube_holds_on_a_slope(ground, dt, kind, record_property):
    sim = on_slope(ground, 0.52, dt, cube(kind))
    start = first(sim, "body", "body.pose")[:3]
    sim.run(1.0)
    moved = np.linalg.norm(first(sim, "body", "body.pose")[:3] - start)
    record_property("moved_m", moved)
    assert moved < 1e-3
    assert sim.report()["unconverged_steps"] == 0


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("dt", [0.001, 0.01, 0.025])
@pytest.mark.parametrize("kind", [mw.RigidInertial, mw.AffineBody])
def test_a_cube_slides_down_a_slope(ground, dt, kind, record_property):
    expected = G * (np.sin(SLOPE) - 0.45 * np.cos(SLOPE))
    sim = on_slope(ground, 0.45, dt, cube(kind))
    measured = acceleration(sim)
    record_property("error", measured / expected - 1)
    assert measured == pytest.approx(expected, rel=0.02)
    assert first(sim, "body", "body.twist")[:3] @ DOWNHILL == pytest.approx(expected, rel=0.02)


def test_a_cylinder_rolls_down_a_slope():
    shape = {"type": "cylinder", "radius": 0.05, "height": 0.1, "resolution": 200}
    sim = on_slope(
        "half_space",
        0.5,
        0.002,
        mw.RigidInertial(shape=shape, position=0.05 * NORMAL, orientation=(1, 1, 0, 0)),
    )
    assert acceleration(sim) == pytest.approx(2 / 3 * G * np.sin(SLOPE), rel=0.03)


@pytest.mark.parametrize(("speed", "dt"), [(0.1, 0.001), (1.0, 0.01)])
def test_a_thrown_ball_ends_up_rolling(speed, dt):
    """At 1 m/s it turns by more than a radian in each step.

    It slips for 2 v / (7 mu g).
    """
    thrown = mw.RigidInertial(shape=ball(0.005, 48), position=(0, 0, 0.005), velocity=(speed, 0, 0))
    sim = on_floor({"dt": dt}, ball=thrown).build()
    sim.run(2.5 * 2 * speed / (7 * 0.5 * G))
    twist = first(sim, "ball", "body.twist")
    assert twist[0] == pytest.approx(5 / 7 * speed, rel=0.005)
    assert twist[4] * 0.005 == pytest.approx(twist[0], rel=0.02)
    assert sim.report()["unconverged_steps"] == 0


@pytest.mark.parametrize("kind", [mw.RigidInertial, mw.SoftBody])
def test_a_sliding_block_stops_where_coulomb_says(kind):
    extra = {"young": 1e7} if kind is mw.SoftBody else {}
    block = kind(
        shape=box(0.1, 0.1, 0.02, cells=(2, 2, 1)), position=(0, 0, 0.01), velocity=(0.6, 0.8, 0), **extra
    )
    sim = on_floor({"dt": 0.002}, friction=0.25, block=block).build()
    sim.run(0.6)
    distance = 1 / (2 * 0.25 * G)
    assert sim.surface().vertices.mean(axis=0)[:2] == pytest.approx(
        (0.6 * distance, 0.8 * distance), rel=0.025
    )


@pytest.mark.parametrize(("resolution", "spin", "friction"), [(24, 20, 0.5), (24, 14, 0.0), (96, 6, 0.5)])
def test_a_wheel_that_passes_about_a_facet_a_step_gains_no_energy(resolution, spin, friction):
    wheel = mw.RigidInertial(
        shape=Cylinder(radius=0.05, height=0.1, resolution=resolution).to_mesh(False),
        position=(0, 0, 0.05),
        orientation=(1, 1, 0, 0),
        velocity=(0.05 * spin * (friction > 0), 0, 0),
        angular_velocity=(0, spin, 0),
    )
    sim = on_floor(friction=friction, wheel=wheel).build()
    sim.run(2.0)
    assert abs(first(sim, "wheel", "body.twist")[4]) < spin


def test_a_heavy_block_drags_a_light_sheet_in_few_iterations():
    """The sheet's two frictions nearly cancel, so a step on their tangents overshoots far."""
    cloth = mw.Shell(
        shape=sheet(0.2, 0.2, 4, 4), thickness=5e-4, young=2e4, density=20, position=(0, 0, 0.001)
    )
    start = {"position": (0.011, 0.007, 0.028), "velocity": (1, 0.3, 0)}
    block = mw.RigidInertial(shape=box(0.05, 0.05, 0.05), density=8000, **start)
    sim = on_floor({"dt": 0.005}, friction=0.9, cloth=cloth, block=block).build()
    sim.step(12)
    assert sim.report()["newton_iterations"] < 1700  # 2,700 without the secant


def test_legs_that_are_dragged_over_rubber_take_few_iterations():
    lean, floor = 0.5, {"floor": mw.HalfSpace()}
    hips, moving = 0.2 * np.cos(lean) + 0.021, {"velocity": (-3, 0, 0)}
    scene = scene_of(floor, dt=0.005)
    scene.contact_tabular().default_model(1.5)
    scene.add(
        "body", mw.RigidInertial(shape=box(0.6, 0.3, 0.02), mass=10, position=(0, 0, hips + 0.04), **moving)
    )
    shin = {"shape": {"type": "capsule", "radius": 0.02, "height": 0.2}, "mass": 0.2}
    turn = np.cos(lean / 2), 0, -np.sin(lean / 2), 0
    for k, (x, y) in enumerate([(-0.25, -0.18), (-0.25, 0.18), (0.25, -0.18), (0.25, 0.18)]):
        middle = x + 0.1 * np.sin(lean), y, hips - 0.1 * np.cos(lean)
        scene.add(f"leg {k}", mw.RigidInertial(position=middle, orientation=turn, **shin, **moving))
        scene.add(
            f"hip {k}", mw.Joint(type="hinge", a="body", b=f"leg {k}", axis=(0, 1, 0), anchor_a=(x, y, -0.04))
        )
        scene.add(f"drive {k}", mw.Drive(joint=f"hip {k}", stiffness=60, damping=2))
    sim = scene.build()
    sim.step(40)
    assert sim.report()["newton_iterations"] < 400  # 1,500 if friction's load follows each swing in full
