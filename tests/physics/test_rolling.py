"""Round things roll as their closed forms say."""

import numpy as np
import pytest
from scenes import FRAMES, G, axes_of, box, first, history, scene_of, sheet

import mime_warp as mw

R = 0.05
SHAPES = {
    "sphere": {"type": "sphere", "radius": R},
    "capsule": {"type": "capsule", "radius": R, "height": 4 * R},
    "cylinder": {"type": "cylinder", "radius": R, "height": R},
    "torus": {"type": "torus", "major_radius": 0.7 * R, "minor_radius": 0.3 * R},
}
# I / m R^2. The capsule's straight part has 0.6 of its mass.
INERTIAS = {"sphere": 0.4, "capsule": 0.6 * 0.5 + 0.4 * 0.4, "cylinder": 0.5, "torus": 0.7**2 + 0.75 * 0.3**2}
FLOORS = {
    "plane": lambda: mw.HalfSpace(),
    "box": lambda: mw.Static(shape=box(8, 1, 0.1), position=(1.5, 0, -0.05)),
    "mesh": lambda: mw.Static(shape=sheet(4, 0.5, 200, 25), position=(1.6, 0, 0)),
}
ALONG_Y = (1, 1, 0, 0)


def roller(shape, speed=0.0, **settings):
    motion = {"velocity": (speed, 0, 0), "angular_velocity": (0, speed / R, 0)}
    return mw.RigidInertial(shape=SHAPES[shape], position=(0, 0, R), orientation=ALONG_Y, **motion | settings)


@pytest.mark.parametrize("dt", [0.001, 0.02])
@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize("shape", SHAPES)
def test_it_keeps_its_speed_and_does_not_hop(shape, floor, dt):
    sim = scene_of({"floor": FLOORS[floor](), "it": roller(shape, 1.0)}, dt=dt).build()
    sim.step(round(3 / dt) - 100)
    [poses] = history(sim, 100, ("it", "body.pose"))
    assert first(sim, "it", "body.twist") == pytest.approx([1, 0, 0, 0, 1 / R, 0], rel=1e-3, abs=5e-3)
    assert poses[-1, :2] == pytest.approx([3, 0], abs=3e-3)
    assert np.ptp(poses[:, 2]) < 1e-3 * R
    assert sim.report()["collision_passes"] < 1.5 * (sim.report()["steps"] + sim.report()["substeps"])


@pytest.mark.parametrize(("floor", "dt"), [("plane", 0.001), ("plane", 0.02), ("mesh", 0.005)])
@pytest.mark.parametrize("shape", SHAPES)
def test_it_takes_a_slope_by_its_inertia(shape, floor, dt):
    slope = np.radians(15)
    gravity = (G * np.sin(slope), 0, -G * np.cos(slope))
    sim = scene_of({"floor": FLOORS[floor](), "it": roller(shape)}, dt=dt, gravity=gravity).build()
    sim.step(round(1 / dt))
    twist = first(sim, "it", "body.twist")
    assert twist[0] == pytest.approx(gravity[0] / (1 + INERTIAS[shape]), rel=3e-3)
    assert twist[4] * R == pytest.approx(twist[0], rel=3e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_skid_ends_in_rolling_with_the_angular_momentum_about_the_floor(shape):
    sim = scene_of({"floor": mw.HalfSpace(), "it": roller(shape, velocity=(2, 0, 0), mass=1)}).build()
    sim.step(10)
    force, torque = first(sim, "it", "contact.wrench").reshape(2, 3)
    assert force[0] == pytest.approx(-0.5 * force[2], rel=0.02)
    assert torque[1] == pytest.approx(-R * force[0], rel=1e-3)
    sim.step(40)
    assert first(sim, "it", "body.twist")[0] == pytest.approx(2 / (1 + INERTIAS[shape]), rel=2e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_fast_spin_on_ice_costs_no_passes_and_moves_nothing(shape):
    scene = scene_of(
        {"floor": FLOORS["box"](), "it": roller(shape, angular_velocity=(0, 1000, 0), inertia=(1e-3,) * 3)}
    )
    scene.contact_tabular().default_model(0.0)
    sim = scene.build()
    sim.step(50)
    assert first(sim, "it", "body.twist") == pytest.approx([0, 0, 0, 0, 1000, 0], abs=1e-3)
    assert sim.report()["collision_passes"] < 75


@pytest.mark.parametrize("shape", SHAPES)
def test_one_with_its_mass_off_the_axis_rocks_with_the_right_period(shape):
    offset, inertia, dt = 0.3 * R, 1e-3, 0.002
    angle = 0.1
    turn = (np.cos(angle / 2), np.cos(angle / 2), np.sin(angle / 2), -np.sin(angle / 2))
    body = mw.RigidInertial(
        shape=SHAPES[shape], mass=1, inertia=(inertia,) * 3, center_of_mass=(0, -offset, 0),
        position=(0, 0, R), orientation=turn,
    )  # fmt: skip
    [poses] = history(
        scene_of({"floor": mw.HalfSpace(), "it": body}, dt=dt).build(), 500, ("it", "body.pose")
    )
    lean = axes_of(poses)[:, 0, 1]
    crossings = np.flatnonzero(lean[1:] * lean[:-1] < 0)
    period = 2 * np.pi * np.sqrt((inertia + (R - offset) ** 2) / (G * offset))
    assert 2 * dt * np.diff(crossings).mean() == pytest.approx(period, rel=0.015)
    assert 0.9 * angle < np.abs(lean[300:]).max() < 1.01 * angle


def test_a_tilted_coin_rolls_round_its_circle():
    """Steady rolling of a thin disc that leans into the turn."""
    lean, circle = 0.2, 0.4  # rad; m, of the point of contact
    rate = np.sqrt(4 * G * np.tan(lean) / (6 * circle - 5 * R * np.sin(lean)))
    axis = np.array([0, np.cos(lean), -np.sin(lean)])
    coin = mw.RigidInertial(
        shape={"type": "cylinder", "radius": R, "height": 0.004 * R},
        position=(0, R * np.sin(lean), R * np.cos(lean) + 1e-4),
        orientation=(1 + axis[2], -axis[1], 0, 0),
        velocity=(rate * (circle - R * np.sin(lean)), 0, 0),
        angular_velocity=tuple(rate * (circle / R * axis + (0, 0, 1))),
    )
    [poses] = history(
        scene_of({"floor": mw.HalfSpace(), "it": coin}, dt=0.002).build(), 500, ("it", "body.pose")
    )
    assert np.hypot(poses[:, 0], poses[:, 1] - circle) == pytest.approx(circle - R * np.sin(lean), rel=0.02)


def test_a_ball_rolls_off_a_ball_where_it_should():
    """Without friction it leaves at 2/3 of the height at which it began."""
    top = mw.RigidInertial(shape=SHAPES["sphere"], position=(3e-3, 0, 3 * R), mass=1)
    scene = scene_of({"dome": mw.Static(shape={"type": "sphere", "radius": 2 * R}), "it": top}, dt=0.001)
    scene.contact_tabular().default_model(0.0)
    poses, wrenches = history(scene.build(), 650, ("it", "body.pose"), ("it", "contact.wrench"))
    last = np.flatnonzero(wrenches[:, 2] > 0)[-1]
    assert poses[last, 2] / (3 * R) == pytest.approx(2 / 3, abs=0.04)
    assert np.abs(wrenches[:, 3:]).max() < 1e-9


def wheeled_urdf(folder, wheels):
    """A chassis with a cylinder on a joint at each (x, y) of `wheels`; with none, a cylinder alone."""
    inertial = (
        '<inertial><mass value="{}"/><inertia ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"/></inertial>'
    )
    wheel = inertial.format(0.1, 1e-4, 0.05 * R * R, 1e-4) + (
        f'<collision><origin rpy="{np.pi / 2} 0 0"/>'
        f'<geometry><cylinder radius="{R}" length="0.02"/></geometry></collision>'
    )
    text = f'<link name="base">{inertial.format(2, 0.01, 0.01, 0.01) if wheels else wheel}</link>'
    for index, (x, y) in enumerate(wheels):
        text += f"""<link name="wheel{index}">{wheel}</link><joint name="axle{index}" type="continuous">
        <parent link="base"/><child link="wheel{index}"/><origin xyz="{x} {y} 0"/>
        <axis xyz="0 1 0"/></joint>"""
    (folder / "robot.urdf").write_text(f'<robot name="robot">{text}</robot>')
    return mw.Arm(urdf=folder / "robot.urdf", floating=True, position=(0, 0, R))


@pytest.mark.parametrize("dt", [0.001, 0.02])
@pytest.mark.parametrize("floor", ["plane", "mesh"])
def test_a_driven_cart_makes_the_speed_of_its_rims(floor, dt, tmp_path):
    cart = wheeled_urdf(tmp_path, [(x, y) for x in (-0.1, 0.1) for y in (-0.08, 0.08)])
    drive = mw.Drive(joint="cart", mode="velocity", target=6.4)
    sim = scene_of({"floor": FLOORS[floor](), "cart": cart, "go": drive}, dt=dt).build()
    sim.step(round(0.5 / dt))
    [frames] = history(sim, round(0.5 / dt) + 1, ("cart", FRAMES))
    base = frames.reshape(len(frames), -1)
    assert base[-1, 0] - base[0, 0] == pytest.approx(0.5 * 6.4 * R, rel=2e-3)
    assert np.ptp(base[:, 2]) < 1e-3 * R


def test_a_cylinder_from_a_urdf_takes_a_slope(tmp_path):
    nodes = {"floor": mw.HalfSpace(), "it": wheeled_urdf(tmp_path, [])}
    sim = scene_of(nodes, dt=0.002, gravity=(0.855, 0, -9.773)).build()
    sim.step(500)
    assert first(sim, "it", FRAMES).ravel()[0] == pytest.approx(0.855 / 3, rel=5e-3)
