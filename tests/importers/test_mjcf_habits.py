"""What real models lean on MuJoCo's softness for, and the names, colours and axes that they have."""

import mujoco
import numpy as np
import pytest
from mujoco_peer import Peer
from scenes import ANGLES, FRAMES, first
from scipy.optimize import minimize

import mime_warp as mw
from mime_warp.robots.mjcf.least_move import least_move

FLOOR = '<geom name="floor" type="plane" size="0 0 1"/>'


@pytest.fixture
def peer(tmp_path):
    def write(bodies, rest=""):
        (tmp_path / "model.xml").write_text(f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>")
        return Peer(tmp_path / "model.xml")

    return write


def notes_of(sim):
    return " ".join(sim.report()["notes"])


def link(name, position, end, inner="", axis="0 1 0"):
    rod = f'<geom type="capsule" fromto="0 0 0 {end}" size="0.02" contype="0" conaffinity="0"/>'
    return f'<body name="{name}" pos="{position}"><joint axis="{axis}"/>{rod}{inner}</body>'


def cube(name, position):
    return f'<body name="{name}" pos="{position}"><freejoint/><geom type="box" size="0.1 0.1 0.1"/></body>'


ASKEW = "1e-4 1 2e-4"
ROCKER = link("rocker", "1 0 0", "0 0 -1")
CRANK = link("crank", "0 0 0", "0 0 1", link("bar", "0 0 1", "1 0 0", ROCKER, ASKEW))
TO_WORLD = '<connect body1="rocker" anchor="0 {} -1"/>'
LINKAGES = {
    "a connect": (CRANK, TO_WORLD.format(0)),
    "two connects for a hinge": (CRANK, TO_WORLD.format(0) + TO_WORLD.format(0.1)),
    "two trees": (
        CRANK.replace(ROCKER, "") + link("rocker", "1 0 0", "0 0 1"),
        '<connect body1="bar" body2="rocker" anchor="1 0 0"/>',
    ),
    "a weld": (
        CRANK.replace(ROCKER, link("rocker", "1 0 0", "0 0 -1", link("foot", "0 0 -1", "-2 0 0"))),
        '<weld body1="foot"/>',
    ),
}


@pytest.mark.parametrize("case", LINKAGES)
def test_a_linkage_whose_axes_were_rounded_moves_as_in_mujoco(peer, case):
    bodies, ties = LINKAGES[case]
    own = peer(bodies, f'<option gravity="3 0 -9"/><equality>{ties}</equality>')
    sim = own.scene().build()
    sim.step(200)
    mujoco.mj_step(own.model, own.data, 200)
    assert own.data.qpos[0] > 0.3
    assert own.state_of(sim)[0] == pytest.approx(own.data.qpos, abs=0.01)
    assert "askew" in notes_of(sim)


def test_a_linkage_keeps_all_its_rows_at_a_dead_point_and_its_keyframe_when_askew(peer):
    rest = f'<equality>{TO_WORLD.format(0)}</equality><keyframe><key name="k" qpos="1 -1 1"/></keyframe>'
    sim = mw.load(peer(CRANK, rest).path, keyframe="k").build()
    assert first(sim, "crank", ANGLES) == pytest.approx([1, -1, 1], abs=1e-3)
    nearly_flat = link("crank", "0 0 0", "1 0 0.001", link("rocker", "1 0 0.001", "1 0 -0.001"))
    sim = (
        peer(nearly_flat, '<equality><connect body1="rocker" anchor="1 0 -0.001"/></equality>')
        .scene()
        .build()
    )
    sim.step(100)
    assert abs(first(sim, "crank", ANGLES)[0]) < 0.01


def test_closing_a_loop_leaves_the_joints_that_carry_it(peer):
    body = f'<body name="b"><freejoint/><geom size="0.1"/>{CRANK.replace(ASKEW, "0 1 0")}</body>'
    rest = """<equality><connect body1="rocker" body2="b" anchor="0 0 -1"/></equality>
    <keyframe><key name="k" qpos="0 0 0 1 0 0 0 0.5 0 0"/></keyframe>"""
    sim = mw.load(peer(body, rest).path, keyframe="k").build()
    assert first(sim, "b", FRAMES)[0] == pytest.approx([0, 0, 0, 1, 0, 0, 0], abs=1e-12)
    assert first(sim, "b", ANGLES).sum() == pytest.approx(first(sim, "b", ANGLES)[0])


ARM = link("upper", "0 0 1", "0.3 0 0", link("hand", "0.3 0 0", "0.3 0 0")).replace(
    "<joint", '<joint damping="1"'
)


@pytest.mark.parametrize(
    "tie",
    ['<weld body1="aim" body2="hand"/>', '<connect body1="aim" body2="hand" anchor="0 0 0"/>'],
    ids=["weld", "connect"],
)
def test_an_arm_that_a_mocap_body_leads_starts_is_written_and_is_solved_as_any(peer, tie):
    rest = f'<equality>{tie}</equality><keyframe><key name="k" qpos="0.5 -0.3"/></keyframe>'
    own = peer(ARM + '<body name="aim" mocap="true" pos="0.6 0 1"/>', rest)
    sim = mw.load(own.path, keyframe="k").build(worlds=2)
    assert first(sim, "upper", ANGLES) == pytest.approx([0.5, -0.3])
    found = sim.inverse_kinematics("upper.hand", (0.3 * np.cos(0.2), 0, 1 + 0.3 * np.sin(0.2)))
    sim.write({f"upper/{ANGLES}": found["joint_positions"][1]}, worlds=[1])
    assert sim.read("upper", ANGLES)[:, 0, 0] == pytest.approx([0.5, -0.2])
    sim.run(0.5)
    assert sim.read("aim", FRAMES)[:, 0, 0, :3] == pytest.approx(np.tile([0.6, 0, 1], (2, 1)), abs=2e-3)


def test_free_bodies_that_overlap_are_parted_and_those_that_are_tied_may_touch(peer):
    sim = peer(FLOOR + cube("a", "0 0 0.1") + cube("b", "0.16 0 0.1")).scene().build()
    assert [first(sim, name, FRAMES)[0, 0] for name in "ab"] == pytest.approx([-0.02, 0.18], abs=1e-3)
    tie = '<equality><connect body1="a" body2="b" anchor="0.1 0 0"/></equality>'
    assert "never collide" in notes_of(peer(cube("a", "0 0 0") + cube("b", "0.2 0 0"), tie).scene().build())


def test_a_free_body_is_moved_out_of_a_wall(peer):
    sim = peer(FLOOR + '<geom type="box" size="0.1 1 1"/>' + cube("a", "0.17 0 0.1")).scene().build()
    assert first(sim, "a", FRAMES)[0, :3] == pytest.approx([0.2, 0, 0.1], abs=2e-3)


def test_a_mocap_body_that_leads_two_is_noted(peer):
    bodies = '<body name="aim" mocap="true"/>' + cube("a", "0 0 0") + cube("b", "1 0 0")
    ties = "".join(f'<weld body1="aim" body2="{name}"/>' for name in "ab")
    assert "<body> 'aim'" in notes_of(peer(bodies, f"<equality>{ties}</equality>").scene().build())


def test_each_world_may_start_an_askew_linkage_elsewhere(peer):
    sim = peer(CRANK, f"<equality>{TO_WORLD.format(0)}</equality>").scene().build(worlds=2)
    sim.set("nodes.crank.joint_positions.joint_0", [0.2, -0.3])
    sim.step()
    assert sim.read("crank", ANGLES)[:, 0] == pytest.approx(np.outer([0.2, -0.3], [1, -1, 1]), abs=1e-3)


def test_a_joint_at_its_limit_leaves_it_to_the_others_to_part_geoms(peer):
    finger = '<body name="finger"><joint type="slide" range="-1 0"/><geom size="0.1"/></body>'
    inertial = '<inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>'
    arm = f'<body name="arm" pos="0 0 0.08"><joint axis="0 1 0" pos="-0.5 0 0"/>{inertial}{finger}</body>'
    sim = peer(FLOOR + arm).scene().build()
    assert "never collide" not in notes_of(sim)
    assert first(sim, "arm", ANGLES) == pytest.approx([-0.041, 0], abs=2e-3)


def test_the_least_move_is_that_of_a_general_solver():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 6))
    misses = rows @ rng.normal(size=6) - np.r_[0, 0, rng.uniform(0, 1, 38)]
    limits = [
        {"type": "eq", "fun": lambda x: (rows @ x - misses)[:2]},
        {"type": "ineq", "fun": lambda x: (rows @ x - misses)[2:]},
    ]
    wanted = minimize(lambda x: x @ x, np.zeros(6), constraints=limits, tol=1e-12).x
    assert least_move(rows, misses, 2) == pytest.approx(wanted, abs=1e-5)


def test_gravity_along_y_lifts_along_y(peer):
    own = peer(
        FLOOR.replace("/>", ' zaxis="0 1 0"/>') + cube("a", "0 0.05 0"), '<option gravity="0 -9.8 0"/>'
    )
    assert first(own.scene().build(), "a", FRAMES)[0, :3] == pytest.approx([0, 0.1, 0], abs=2e-3)


def test_floors_and_textures_give_their_colours(peer):
    assets = """<asset><texture name="t" type="2d" builtin="checker" rgb1="0 0 1" rgb2="0 0.4 0.6" width="8"
    height="8"/><material name="m" texture="t" rgba="1 0.5 1 1"/></asset>"""
    scene = peer(FLOOR.replace("/>", ' material="m"/>'), assets).scene()
    assert scene.nodes["floor"].color == pytest.approx([0, 0.1, 0.8], abs=0.01)


def test_a_rangefinder_meets_what_does_not_collide(peer):
    bodies = (
        FLOOR + '<geom size="0.1" pos="0 0 0.5" contype="0" conaffinity="0"/><geom size="0.1" pos="1 0 0"/>'
    )
    bodies += '<body pos="0 0 1"><site name="s" zaxis="0 0 -1"/></body>'
    own = peer(bodies, '<sensor><rangefinder name="r" site="s"/></sensor>')
    mujoco.mj_forward(own.model, own.data)
    assert first(own.scene().build(), "r", "sensor.distances") == pytest.approx(own.data.sensordata)


def test_a_renamed_node_is_noted_and_a_floors_friction_is_not(peer):
    bodies = FLOOR.replace("/>", ' friction="0.5"/>') + '<site/><camera name="a"/>' + cube("a", "0 0 1")
    assert peer(bodies).scene().build().report()["notes"] == [
        "Other nodes have their names, so these are renamed: 'a' as 'a_'."
    ]
