"""Each element of MJCF, against MuJoCo or a closed form."""

import sys

import mujoco
import numpy as np
import pytest
import trimesh
from mujoco_peer import SMOOTH, Peer, quaternion, turn
from scenes import ANGLES, FRAMES, RATES, G, box, first, on_floor
from scipy.spatial.transform import Rotation

import mime_warp as mw
from mime_warp.cli.main import main
from mime_warp.scene.description import SceneDescription

FLOOR = '<geom name="floor" type="plane" size="1 1 1"/>'
ROD = '<geom type="capsule" fromto="0 0 0 0.3 0.05 0" size="0.02"/>'
ARM = f"""
<site name="hook" pos="0.2 0.1 1.6"/>
<body name="upper" pos="0 0 1" euler="10 20 30">
  <joint name="swing" axis="0 1 0" pos="0.02 0 0.01" ref="15" springref="40" stiffness="2" damping="0.1"/>
  <joint name="lift" type="slide" axis="1 0 1" ref="0.1" stiffness="30" armature="0.2"/>
  {ROD}<site name="elbow" pos="0.1 0 0.05"/>
  <body name="lower" pos="0.3 0.05 0">
    <joint name="bend" axis="0 1 1" armature="0.01"/>{ROD}
    <site name="wrist" pos="0.2 0 0.05" euler="0 30 10"/>
    <body name="hand" pos="0.3 0.05 0" euler="0 40 0">
      <joint name="ball" type="ball" pos="-0.01 0.02 0" stiffness="0.5" damping="0.02" armature="0.003"/>{ROD}
    </body>
  </body>
</body>
<body name="load" pos="1 0 1" euler="20 0 50"><freejoint/>
  <geom type="box" size="0.1 0.05 0.02" pos="0.02 0 0"/><site name="eye" pos="0.05 0.02 0.02"/>
</body>"""
CORD = '<site site="hook"/><site site="elbow"/><site site="wrist"/>'
SUM = '<fixed name="sum" {}><joint joint="swing" coef="0.5"/><joint joint="bend" coef="-2"/></fixed>'


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(bodies, rest="", name="model.xml"):
        (tmp_path / name).write_text(f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>")
        return tmp_path / name

    return write


def notes_of(scene):
    return " ".join(scene._description.plan().notes)


SMOOTH_CASES = {
    "joints": (ARM, ""),
    "a free joint that resists": (
        ARM.replace("<freejoint/>", '<joint type="free" damping="0.3" armature="0.1" stiffness="4"/>'),
        "",
    ),
    "a fixed tendon": (ARM, f"<tendon>{SUM.format('''stiffness='3' damping='0.2' ''')}</tendon>"),
    "a dead band": (ARM, f"<tendon>{SUM.format('''stiffness='3' springlength='-0.5 0.4' ''')}</tendon>"),
    "a spatial tendon": (ARM, f'<tendon><spatial stiffness="50" damping="2">{CORD}</spatial></tendon>'),
    "a cable": (
        ARM,
        f'<tendon><spatial stiffness="50" damping="2" springlength="0 0.8">{CORD}</spatial></tendon>',
    ),
    "a pulley between trees": (
        ARM,
        f"""<tendon><spatial name="cord" stiffness="50" springlength="0.3">{CORD}<pulley divisor="2"/>
        <site site="wrist"/><site site="eye"/></spatial></tendon>
        <actuator><position tendon="cord" kp="20" kv="3" gear="2"/></actuator>""",
    ),
    "actuators on joints": (
        ARM,
        """<actuator><motor joint="swing" gear="3" ctrlrange="-0.5 1" damping="0.1" armature="0.01"/>
        <position joint="swing" kp="20" kv="1" gear="-2" forcerange="-1 30"/><velocity joint="lift" kv="7"/>
        <damper joint="bend" kv="2" ctrlrange="0 1"/>
        <general joint="bend" gaintype="affine" gainprm="1 -2 0.5" biastype="affine" biasprm="0.3 4 0.1"/>
        </actuator>""",
    ),
    "a joint's own force range": (
        ARM.replace('name="bend"', 'name="bend" actuatorfrcrange="-0.2 0.5"'),
        '<actuator><motor joint="bend" gear="-3"/></actuator>',
    ),
    "actuators on balls and sites": (
        ARM,
        """<actuator><motor joint="ball" gear="1 2 -1"/><velocity jointinparent="ball" gear="0 1 2" kv="0.1"/>
        <motor site="eye" gear="0 0 3 0 0.1 0.2"/><velocity site="wrist" gear="1 2 0 0 0 0" kv="2"/>
        </actuator>""",
    ),
    "an actuator on a fixed tendon": (
        ARM,
        f"""<tendon>{SUM.format("actuatorfrcrange='-1 2'")}</tendon>
        <actuator><position tendon="sum" kp="5" kv="0.3" gear="2"/></actuator>""",
    ),
    "a medium": (ARM, '<option density="900" viscosity="0.7" wind="1 0 -2" gravity="1 2 -3"/>'),
    "gravity compensation": (ARM.replace('name="lower"', 'name="lower" gravcomp="0.7"'), ""),
    "flags": (
        ARM,
        """<option density="900" actuatorgroupdisable="1">
        <flag spring="disable" gravity="disable" clampctrl="disable"/>
        </option><actuator><motor joint="bend" ctrlrange="0 1"/><motor joint="lift" group="1"/></actuator>""",
    ),
}


@pytest.mark.parametrize("case", SMOOTH_CASES)
def test_accelerations_are_mujocos(written, case):
    bodies, rest = SMOOTH_CASES[case]
    assert Peer(written(bodies, rest + SMOOTH)).acceleration_error(states=4) < 1e-6


STIFF = '<default><equality solref="2e-4 1" solimp="0.9999 0.9999 1e-3"/></default>'
HARD_CASES = {
    "connect": '<equality><connect body1="hand" body2="upper" anchor="0.1 0 0"/></equality>',
    "connect to the world": '<equality><connect body1="hand" anchor="0.3 0 0"/></equality>',
    "connect between trees": '<equality><connect body1="load" body2="lower" anchor="-0.2 0 0"/></equality>',
    "weld": '<equality><weld body1="hand" body2="upper" anchor="0.1 0 0"/></equality>',
    "weld between trees": '<equality><weld body1="hand" body2="load"/></equality>',
    "weld to the world": '<equality><weld body1="load"/></equality>',
    "linear joints": '<equality><joint joint1="bend" joint2="swing" polycoef="0 -0.5 0 0 0"/></equality>',
    "a polynomial": '<equality><joint joint1="lift" joint2="swing" polycoef="0 0.1 0.3 -0.2 0"/></equality>',
    "one joint": '<equality><joint joint1="swing"/></equality>',
    "tendons": f"""<tendon>{SUM.format("")}<spatial name="cord">{CORD}</spatial></tendon>
        <equality><tendon tendon1="cord" tendon2="sum" polycoef="0 0.2 0 0 0"/></equality>""",
}


@pytest.mark.parametrize("case", HARD_CASES)
def test_equalities_move_as_mujocos_stiffest(written, case):
    options = '<option timestep="5e-5" integrator="implicit"><flag contact="disable"/></option>'
    peer = Peer(written(ARM, STIFF + options + HARD_CASES[case]))
    sim = peer.scene("world.dt=2e-4").build()
    sim.run(0.2)
    mujoco.mj_step(peer.model, peer.data, 4000)
    moved = np.abs(peer.data.qpos - peer.model.qpos0).max()
    assert moved > 0.01
    assert np.abs(peer.state_of(sim)[0] - peer.data.qpos).max() < 0.01 * moved
    peer.take(sim)
    assert np.abs(peer.data.efc_pos).max() < 1e-7


def test_limits_of_tendons_and_balls_hold(written):
    bodies = ARM.replace('type="ball"', 'type="ball" range="0 20"').replace('stiffness="0.5"', "")
    tendons = f"""<tendon><spatial range="0 0.85">{CORD}</spatial>{SUM.format("range='-0.1 0.3'")}</tendon>"""
    peer = Peer(written(bodies, tendons))
    sim, reached = peer.scene().build(), []
    for _ in range(100):
        sim.step(5)
        peer.take(sim)
        reached.append([*peer.data.ten_length, turn(peer.data.qpos[3:7]).magnitude()])
    assert np.max(reached, axis=0)[[0, 2]] == pytest.approx([0.85, np.radians(20)], abs=1e-5)
    assert np.abs(np.array(reached)[:, 1] - 0.1).max() == pytest.approx(0.2, abs=1e-5)


@pytest.mark.parametrize("friction", [0.5, 1.5])
@pytest.mark.parametrize("where", ["joint", "tendon"])
def test_frictionloss_holds_or_slows_a_weight(written, where, friction):
    loss = f'frictionloss="{friction * G}"'
    joint = f'<joint name="j" type="slide" {loss * (where == "joint")}/>'
    body = f'<body name="w">{joint}<geom size="0.1" mass="1"/></body>'
    tendon = f'<tendon><fixed {loss}><joint joint="j" coef="1"/></fixed></tendon>' * (where == "tendon")
    sim = mw.load(written(body, tendon)).build()
    sim.run(0.5)
    assert first(sim, "w", RATES) == pytest.approx([-0.5 * G * max(1 - friction, 0)], abs=1e-6)


ASSETS = """<asset><mesh name="cup" vertex="-1 -1 0 1 -1 0 1 1 0 -1 1 0 0 0 0.5 0 0 1" scale="0.1 0.1 0.1"
face="0 4 1 1 4 2 2 4 3 3 4 0 0 1 5 1 2 5 2 3 5 3 0 5"/>
<hfield name="hills" nrow="3" ncol="4" size="1 0.8 0.3 0.1" elevation="0 1 3 2 4 0 1 1 2 5 0 3"/></asset>"""
GEOMS = {
    'size="0.1"': 0.1,
    'type="capsule" size="0.05 0.1" euler="90 0 0"': 0.05,
    'type="cylinder" size="0.1 0.04"': 0.04,
    'type="box" size="0.1 0.08 0.03"': 0.03,
    'type="ellipsoid" size="0.12 0.1 0.04"': 0.04,
    'type="mesh" mesh="cup"': 0.0,
}


def test_every_geom_is_lifted_out_of_its_floor_and_rests_on_it(written):
    bodies = "".join(
        f'<body name="b{k}" pos="{k} 0 -0.02"><freejoint/><geom {geom}/></body>'
        for k, geom in enumerate(GEOMS)
    )
    sim = mw.load(written(FLOOR + bodies, ASSETS)).build()
    assert "Lifted" in " ".join(sim.report()["notes"])
    sim.run(0.3)
    heights = [first(sim, f"b{k}", FRAMES)[0, 2] for k in range(len(GEOMS))]
    assert heights == pytest.approx(np.add(list(GEOMS.values()), 5e-4), abs=8e-4)


def test_a_mesh_collides_as_its_hull_and_a_height_field_as_mujocos(written):
    bodies = '<geom type="hfield" hfield="hills" pos="0.1 0 0" euler="0 0 20"/>'
    bodies += '<geom type="mesh" mesh="cup" pos="0 0 2"/>'
    peer = Peer(written(bodies, ASSETS))
    mujoco.mj_forward(peer.model, peer.data)
    collisions = mw.Arm(mjcf=peer.path).tree().collisions["world"]
    assert collisions[1].volume == pytest.approx(0.2 * 0.2 * 0.1 / 3, rel=1e-6)

    hills = trimesh.Trimesh(collisions[0].vertices, collisions[0].triangles)
    assert hills.is_volume and hills.volume == pytest.approx(collisions[0].volume)
    for point in np.random.default_rng(0).uniform((-0.5, -0.5, 1), (0.5, 0.5, 1), (20, 3)):
        depth = mujoco.mj_rayHfield(peer.model, peer.data, 0, point, (0, 0, -1))
        assert trimesh.proximity.closest_point_naive(hills, [point - (0, 0, depth)])[1] < 1e-6


def sled(name, place, attributes):
    geom = f'<geom name="{name}" type="box" size="0.1 0.1 0.02" {attributes}/>'
    return f'<body name="{name}" pos="0 {place} 0.0201"><freejoint/>{geom}</body>'


def test_friction_and_filters_are_mujocos(written):
    sleds = {
        "greater": ('friction="0.4"', 0.4),
        "lesser": ('friction="0.1"', 0.3),
        "prior": ('friction="0.1" priority="1"', 0.1),
        "slippery": ('condim="1" priority="1"', 0.0),
        "paired": ('contype="0" conaffinity="0"', 0.2),
        "masked": ('contype="2" conaffinity="2"', None),
        "excluded": ("", None),
    }
    bodies = '<body name="ground"><geom name="floor" type="plane" size="1 1 1" friction="0.3"/></body>'
    bodies += "".join(sled(name, k, each) for k, (name, (each, _)) in enumerate(sleds.items()))
    rest = """<option gravity="5 0 -10"/><contact><exclude body1="ground" body2="excluded"/>
    <pair geom1="floor" geom2="paired" friction="0.2 0.2"/></contact>"""
    sim = mw.load(written(bodies, rest)).build()
    sim.run(0.1)
    before = {name: first(sim, name, "body.twist") for name in sleds}
    sim.run(0.2)
    for name, (_, friction) in sleds.items():
        wanted = (5, 0, -10) if friction is None else (5 - 10 * friction, 0, 0)
        assert (first(sim, name, "body.twist") - before[name])[:3] / 0.2 == pytest.approx(wanted, abs=0.02), (
            name
        )


def test_the_geoms_of_one_body_keep_their_own_friction_and_filters(written):
    geoms = """<geom type="box" size="0.1 0.1 0.02" friction="0.2"/>
    <geom type="box" size="0.01 0.01 0.1" contype="2" conaffinity="2" friction="2"/>
    <geom size="0.01" pos="0 0 0.1" friction="3"/>"""
    floor = FLOOR.replace("/>", ' friction="0.1"/>')
    path = written(
        f'{floor}<body name="b" pos="0 0 0.0201"><freejoint/>{geoms}</body>', '<option gravity="5 0 -10"/>'
    )
    sim = mw.load(path).build()
    sim.run(0.3)
    assert first(sim, "b", FRAMES)[0, 2] == pytest.approx(0.021, abs=1e-3)
    assert first(sim, "b", "body.twist")[0] == pytest.approx(0.3 * 3, rel=0.02)


def test_a_link_touches_the_fixed_body_that_carries_it(written):
    puck = '<body name="puck" pos="0 0 0.5"><joint type="slide"/><geom size="0.1"/></body>'
    sim = mw.load(written(f'<body name="base"><geom type="box" size="1 1 0.1"/>{puck}</body>')).build()
    sim.run(0.5)
    assert first(sim, "base", ANGLES) == pytest.approx([-0.3], abs=1e-3)


def test_a_planar_robot_is_lifted_and_a_pendulum_is_turned_clear(written):
    leg = f"""<body name="hopper" pos="0 1 -0.2"><joint type="slide" axis="1 0 0"/>
    <joint type="slide" axis="0 0 1"/><joint axis="0 1 0"/>{ROD}</body>
    <body name="pendulum" pos="0 0 0.1" euler="0 17 0"><joint axis="0 1 0"/>{ROD}</body>"""
    sim = mw.load(written(FLOOR + leg)).build()
    assert "never collide" not in " ".join(sim.report()["notes"])
    assert first(sim, "hopper", ANGLES) == pytest.approx([0, 0.22, 0], abs=2e-3)
    sim.run(0.3)
    assert 0.0 < sim.surface().vertices[:, 2].min() < 2e-3


def test_a_keyframe_gives_positions_velocities_controls_and_mocap_poses(written):
    key = """<actuator><position joint="bend" kp="3"/></actuator><keyframe><key name="k"
    qpos="0.1 0.2 0.3 0.8 0.6 0 0 1 2 3 0.6 0 0.8 0" qvel="1 2 3 4 5 6 7 8 9 1 2 3" ctrl="0.4" mpos="3 2 1"
    mquat="0.6 0 0 0.8"/></keyframe>"""
    peer = Peer(written(ARM + '<body name="aim" mocap="true"><geom size="0.01"/></body>', key))
    mujoco.mj_resetDataKeyframe(peer.model, peer.data, 0)
    mujoco.mj_forward(peer.model, peer.data)
    sim = mw.load(peer.path, keyframe="k").build()
    positions, velocities = peer.state_of(sim)
    assert positions == pytest.approx(peer.data.qpos) and velocities == pytest.approx(peer.data.qvel)
    assert first(sim, "actuators", "control") == [0.4]
    assert first(sim, "aim", FRAMES)[0] == pytest.approx([3, 2, 1, 0.6, 0, 0, 0.8])
    assert sim.names("upper") == (
        ["upper", "lower", "hand", "elbow", "wrist"],
        ["swing", "lift", "bend", "ball.rx", "ball.ry", "ball.rz"],
    )
    assert first(sim, "upper", FRAMES)[:, :3] == pytest.approx(
        np.vstack([peer.data.xpos[1:4], peer.data.site_xpos[1:3]])
    )
    with pytest.raises(mw.SceneError, match="no keyframe 'home'"):
        mw.load(peer.path, keyframe="home")


def test_a_mocap_body_goes_where_it_is_told_and_pushes(written):
    paddle = (
        '<body name="paddle" mocap="true" pos="-0.2 0 0.06"><geom type="box" size="0.01 0.2 0.05"/></body>'
    )
    sim = mw.load(written(FLOOR + paddle + sled("sled", 0, ""))).build()
    for x in np.linspace(-0.2, 0.0, 200):
        sim.command("paddle:mocap", "target", (x, 0, 0.06, 0, 0, 0))
        sim.step()
    assert first(sim, "paddle", FRAMES)[0, :3] == pytest.approx([0, 0, 0.06], abs=1e-6)
    assert first(sim, "sled", FRAMES)[0, 0] == pytest.approx(0.11, abs=2e-3)


def test_a_body_that_is_welded_to_a_mocap_body_follows_as_in_mujoco(written):
    bodies = '<body name="aim" mocap="true" pos="0 0 1"/>'
    bodies += '<body name="tool" pos="0 0 1"><freejoint/><geom size="0.1"/></body>'
    peer = Peer(written(bodies, '<equality><weld body1="aim" body2="tool"/></equality>'))
    sim, vector = peer.scene().build(), (0.2, -0.1, 0.3)
    sim.command("aim:mocap", "target", (0.1, 0.2, 1.1, *vector))
    peer.data.mocap_pos[:], peer.data.mocap_quat[:] = (
        (0.1, 0.2, 1.1),
        quaternion(Rotation.from_rotvec(vector)),
    )
    for steps, tolerance in ((25, 0.01), (250, 1e-3)):
        sim.step(steps)
        mujoco.mj_step(peer.model, peer.data, steps)
        assert peer.state_of(sim)[0] == pytest.approx(peer.data.qpos, abs=tolerance)


def test_sensors_read_what_mujocos_do(written):
    """MuJoCo counts a tendon's pull as part of a joint's force, which a real load cell does not."""
    sensors = """<actuator><motor joint="ball" gear="0.1 0.2 0"/>
    <motor site="wrist" gear="0 1 2 0 0 0"/></actuator>
    <sensor><accelerometer name="a" site="wrist"/><gyro name="g" site="wrist"/><force name="f" site="palm"/>
    <torque name="t" site="palm"/><rangefinder name="r" site="down"/>
    <force name="base" site="elbow"/></sensor>"""
    sites = '<site name="palm" pos="0.01 0.02 0" euler="10 0 40"/><site name="down" euler="170 0 0"/>'
    peer = Peer(
        written(FLOOR.replace("1 1 1", "0 0 1") + ARM.replace('0.003"/>', f'0.003"/>{sites}'), sensors)
    )
    sim = peer.scene("world.dt=1e-4").build()
    sim.command("actuators", "control", 1.0)
    sim.step(500)
    peer.data.ctrl[:] = 1.0
    peer.take(sim)
    mujoco.mj_forward(peer.model, peer.data)
    rotation = peer.data.site("elbow").xmat.reshape(3, 3).T @ peer.data.site("wrist").xmat.reshape(3, 3)
    for name, ours in {
        "a": first(sim, "a", "sensor.acceleration"),
        "g": first(sim, "g", "sensor.angular_velocity"),
        "f": first(sim, "f", "sensor.wrench")[:3],
        "t": first(sim, "t", "sensor.wrench")[3:],
        "r": first(sim, "r", "sensor.distances"),
        "base": first(sim, "base", "sensor.wrench")[:3] + rotation @ (0, 1, 2),
    }.items():
        theirs = peer.data.sensor(name).data
        assert ours == pytest.approx(theirs, abs=2e-3 * np.linalg.norm(theirs)), name


def test_a_load_cell_does_not_feel_what_a_tendon_or_an_equality_bears(written):
    rod = '<geom type="capsule" fromto="0 0 0 1 0 0" size="0.02" mass="2"/><site name="end" pos="1 0 0"/>'
    bodies = '<site name="hook" pos="1 0 1"/>'
    bodies += f'<body name="boom"><joint axis="0 1 0"/>{rod}<site name="pin"/></body>'
    for support in (
        '<tendon><spatial range="0 1"><site site="end"/><site site="hook"/></spatial></tendon>',
        '<equality><connect body1="boom" anchor="1 0 0"/></equality>',
    ):
        sim = mw.load(written(bodies, support + '<sensor><force name="f" site="pin"/></sensor>')).build()
        sim.step(20)
        assert first(sim, "f", "sensor.wrench") == pytest.approx([0, 0, G, 0, 0, 0], abs=1e-3)


def test_cameras_see_from_where_mujocos_do(written):
    cameras = '<camera name="fixed" pos="0 0 1" fovy="60"/>'
    cameras += '<camera name="track" mode="track" pos="0 0 1" euler="9 0 0"/>'
    body = f'<body name="b" pos="0 0 2" euler="0 20 0"><joint pos="1 0 0" axis="0 1 0"/>{ROD}{cameras}</body>'
    peer = Peer(written(FLOOR + body))
    sim = peer.scene().build()
    sim.run(0.2)
    peer.take(sim)
    for name in ("fixed", "track"):
        camera, depth = peer.data.camera(name), sim.render(name)["depth"][0]
        slope = np.tan(np.radians(peer.model.camera(name).fovy[0]) / 2) * (1 - 1 / len(depth))
        ray = camera.xmat.reshape(3, 3) @ (slope * (depth.shape[1] - 1) / (len(depth) - 1), slope, -1)
        assert depth[0, -1] == pytest.approx(-camera.xpos[2] / ray[2])


LINKAGE = """<body name="crank"><joint name="a" axis="0 1 0"/>
<geom fromto="0 0 0 0 0 1" type="capsule" size="0.02"/>
<body name="bar" pos="0 0 1"><joint name="b" axis="0 1 0"/>
<geom fromto="0 0 0 1 0 0" type="capsule" size="0.02"/>
<body name="rocker" pos="1 0 0"><joint name="c" axis="0 1 0"/>
<geom fromto="0 0 0 0 0 -1" type="capsule" size="0.02"/>
</body></body></body>"""
CLOSED = '<equality><connect body1="rocker" anchor="0 0 -1"/></equality>'


def test_one_tree_keeps_its_loops_closed_wherever_it_is_put(written):
    arm = mw.Arm(mjcf=written(LINKAGE, CLOSED), position=(2, 0, 3), joint_positions={"a": 0.5})
    sim = on_floor(arm=arm, hold=mw.Drive(joint="arm.a", target=0.8)).build()
    assert first(sim, "arm", ANGLES) == pytest.approx([0.5, -0.5, 0.5])
    sim.run(1.0)
    assert first(sim, "arm", ANGLES) == pytest.approx([0.8, -0.8, 0.8], abs=1e-3)
    arm = mw.Arm(mjcf=arm.mjcf, position=(2, 0, 3), joint_positions={"a": 0.5, "b": 0.5})
    assert "<equality> 'equality_0' cannot be met" in on_floor(arm=arm).check()[0].message


def test_one_tree_floats_unless_it_is_mounted(written):
    path = written(ARM)
    stand = mw.Static(shape=box(0.1), position=(0, 2, 1))
    held = mw.Arm(mjcf=path, body="load", mount="stand", position=(0, 0, 0.2))
    sim = on_floor(free=mw.Arm(mjcf=path, body="load"), stand=stand, held=held, arm=mw.Arm(mjcf=path)).build()
    sim.run(0.1)
    assert first(sim, "free", "body.twist")[2] == pytest.approx(-0.1 * G)
    assert first(sim, "held", FRAMES)[0, :3] == pytest.approx([0, 2, 1.2])
    assert sim.names("arm").frames[0] == "upper"


def test_a_loaded_model_is_saved_restored_and_set_as_any_scene(written, tmp_path):
    bodies, rest = SMOOTH_CASES["a pulley between trees"]
    scene = mw.load(written(FLOOR + bodies.replace("<geom ", '<geom friction="0.3" ', 1), rest))
    scene.save(tmp_path / "saved.toml")
    assert mw.load(tmp_path / "saved.toml") == scene
    sim, other = scene.build(worlds=2), scene.build(worlds=2)
    for each in (sim, other):
        each.set("nodes.actuators.gain", [[20], [40]])
    sim.command("actuators", "control", 1.0)
    sim.step(20)
    sim.save(tmp_path / "state.npz")
    other.restore(tmp_path / "state.npz")
    for each in (sim, other):
        each.step(20)
    assert np.array_equal(sim.read("upper", ANGLES), other.read("upper", ANGLES))
    assert np.ptp(sim.read("actuators", "drive.effort")) > 1.0


def test_a_worlds_own_gains_masses_and_friction_need_no_plan_each(written, monkeypatch):
    bodies, rest = SMOOTH_CASES["actuators on joints"]
    peer, rng = (
        Peer(written(FLOOR + bodies.replace('pos="1 0 1"', 'pos="1 0 0.12"'), rest)),
        np.random.default_rng(0),
    )
    shapes = {f"nodes.actuators.{name}": (5,) for name in ("gain", "bias", "stiffness", "damping")}
    shapes |= {
        "nodes.upper.links.lower.mass": (),
        "nodes.load.links.load.mass": (),
        "contact.default.friction": (),
    }
    sim = peer.scene().build(worlds=3)
    for _ in range(2):
        values = {path: rng.uniform(0.2, 2, (3, *shape)) for path, shape in shapes.items()}
        for path, each in values.items():
            sim.set(path, each)
        monkeypatch.setattr(SceneDescription, "plan", None)
    monkeypatch.undo()
    built = peer.scene(*(f"{path}={each[1].tolist()}" for path, each in values.items())).build()
    for each in (sim, built):
        each.command("actuators", "control", 0.5)
        each.step(100)
    assert peer.state_of(sim, 1)[0] == pytest.approx(peer.state_of(built)[0], abs=1e-9)
    assert peer.state_of(sim, 0)[0] != pytest.approx(peer.state_of(built)[0], abs=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "rest", "element"),
    [
        ('type="box"', 'name="g" type="box" condim="6"', "", "<geom> 'g'"),
        ('type="box"', 'name="g" type="box" solref="0.1 1"', "", "<geom> 'g'"),
        ('type="box"', 'name="g" type="box" fluidshape="ellipsoid"', '<option density="1"/>', "<geom> 'g'"),
        ('stiffness="2"', 'stiffness="2 1"', "", "<joint> 'swing'"),
        ("", "", f"""<tendon>{SUM.format("armature='1'")}</tendon>""", "<tendon> 'sum'"),
        ("", "", '<equality><joint name="e" joint1="bend" active="false"/></equality>', "<equality> 'e'"),
        ("", "", '<sensor><touch name="t" site="eye"/></sensor>', "<touch> 't'"),
    ],
)
def test_what_is_passed_over_is_noted_by_name(written, old, new, rest, element):
    assert element not in notes_of(mw.load(written(ARM)))
    assert element in notes_of(mw.load(written(ARM.replace(old, new), rest)))


@pytest.mark.parametrize(
    ("bodies", "rest", "message"),
    [
        (ARM, '<actuator><intvelocity name="v" joint="bend" actrange="0 1"/></actuator>', "<actuator> 'v'"),
        (ARM.replace('stiffness="30"', 'stiffness="-30"'), "", "<joint> 'lift' has a negative"),
        (ARM, '<actuator><position name="p" joint="ball" gear="1 0 0"/></actuator>', "<actuator> 'p'"),
        (
            ARM + '<geom name="post" size="0.05" pos="0.2 0 1.3"/>',
            '<tendon><spatial name="t" range="0 1"><site site="hook"/>'
            '<geom geom="post"/><site site="eye"/></spatial></tendon>',
            "<tendon> 't' wraps",
        ),
        ('<flexcomp name="f" type="grid" count="2 2 1" spacing="1 1 1" dim="2"/>', "", "<flex> 'f'"),
        ('\n<body><geom sise="1"/></body>', "", "'sise'.*line 2"),
        ('<geom type="mesh" mesh="m"/>', '<asset><mesh name="m" file="lost.stl"/></asset>', "lost.stl"),
        ("", '<include file="lost.xml"/>', "lost.xml"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(written, tmp_path, bodies, rest, message):
    with pytest.raises(mw.SceneError, match=message) as caught:
        mw.load(written(bodies, rest)).build()
    assert "model.xml" in str(caught.value)
    assert [each.name for each in tmp_path.iterdir()] == ["model.xml"]


def test_includes_are_read_anew_when_they_change(written, tmp_path):
    (tmp_path / "parts").mkdir()
    path = written('<include file="parts/ball.xml"/>', name="model.mjcf")
    path.write_text(path.read_text(), encoding="utf-8-sig")
    for mass in (1, 2):
        part = f'<mujoco><body name="é"><freejoint/><geom size="1" mass="{mass}"/></body></mujoco>'
        (tmp_path / "parts/ball.xml").write_text(part, encoding="utf-8")
        assert mw.load(path).nodes["é"].tree().frames[0].mass == mass


def test_the_command_line_inspects_and_runs_a_model(written, capsys):
    path = str(written(ARM, '<keyframe><key name="k"/></keyframe>'))
    assert not main(["inspect", path])
    assert "the tree 'upper': 6 moving joints" in capsys.readouterr().out
    assert not main(["run", path, "--set", "keyframe=k", "--duration", "0.01", "-o", "out.usda"])


def test_a_missing_extra_is_named(written, monkeypatch):
    for name in [name for name in sys.modules if ".mjcf" in name]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(mw.SceneError, match=r"mime-warp\[mjcf\]"):
        mw.load(written(ARM))
