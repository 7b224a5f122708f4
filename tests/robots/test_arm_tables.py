"""An arm's settings for single links and joints, its hulls, and the velocities of its frames."""

from pathlib import Path

import numpy as np
import pytest
from scenes import ANGLES, FRAMES, RATES, G, ball, first, on_floor, pendulum_urdf, refusal_of, scene_of

import mime_warp as mw
from mime_warp import assets
from mime_warp.importers.scene_file import read_scene

SCARA = Path(assets.__file__).parent / "scara.urdf"
SPEEDS = "chain.frame_velocities"


@pytest.mark.parametrize(
    ("link", "joint", "torque", "inertia"),
    [
        ({}, {}, 1.0 * G, 0.51),
        ({"mass": 6}, {}, 3.0 * G, 1.53),
        ({"mass": 6, "inertia": (0.3, 0.2, 0.4)}, {}, 3.0 * G, 1.7),
        ({"center_of_mass": (-0.2, 0, 0.1)}, {}, -0.4 * G, 0.11),
        ({}, {"armature": 0.49, "friction": 2, "damping": 3}, 1.0 * G - 2 - 3 * 0.5, 1.0),
    ],
)
def test_a_pendulum_accelerates_as_its_tables_say(tmp_path, link, joint, torque, inertia):
    tables = {"links": {"bob": link}, "joints": {"pivot": joint}, "armature": 7 * ("armature" in joint)}
    arm = mw.Arm(urdf=pendulum_urdf(tmp_path), joint_velocities=0.5, **tables)
    sim = scene_of({"arm": arm}, dt=1e-5).build()
    sim.step(10)
    before = first(sim, "arm", RATES)
    sim.step(10)
    assert (first(sim, "arm", RATES) - before) / 1e-4 == pytest.approx([torque / inertia], rel=2e-3)


def test_limits_are_narrowed_or_lifted_in_a_file_and_by_set(tmp_path):
    urdf = pendulum_urdf(tmp_path, '<limit lower="-1" upper="1" effort="0" velocity="0"/>')
    scene = scene_of({"arm": mw.Arm(urdf=urdf, joints={"pivot": {"max": np.inf, "damping": 4}})})
    for name in ("scene.toml", "scene.json"):
        scene.save(tmp_path / name)
        assert mw.load(tmp_path / name) == scene
    narrow = read_scene(tmp_path / "scene.toml", ["nodes.arm.joints.pivot={min=0.2,max=0.4}"]).build()
    sim = scene.build(worlds=3)
    sim.set("nodes.arm.joints.pivot.max", [0.7, np.inf], worlds=[1, 2])
    assert first(narrow, "arm", ANGLES) == pytest.approx([0.2])
    narrow.run(1)
    sim.run(4)
    assert first(narrow, "arm", ANGLES) == pytest.approx([0.4], abs=1e-3)
    assert sim.read("arm", ANGLES).ravel() == pytest.approx([np.pi / 2, 0.7, np.pi / 2], abs=1e-3)


def sled(folder, geometry='<box size="0.2 0.2 0.05"/>', other='<sphere radius="0.01"/>'):
    (folder / "sled.urdf").write_text(f"""<robot name="sled">
    <link name="runner"><collision><geometry>{geometry}</geometry></collision></link>
    <link name="flag"><collision><geometry>{other}</geometry></collision></link>
    <joint name="pole" type="fixed"><parent link="runner"/><child link="flag"/><origin xyz="0 0 0.1"/></joint>
    </robot>""")
    return folder / "sled.urdf"


def test_a_link_has_its_own_contact_element(tmp_path):
    start = {"floating": True, "position": (0, 0, 0.025), "velocity": (2, 0, 0)}
    scene = on_floor(sled=mw.Arm(urdf=sled(tmp_path), links={"runner": {"contact_element": "wax"}}, **start))
    scene.contact_tabular().insert("wax", "default", friction=0.1)
    scene.save(tmp_path / "scene.toml")
    sim = mw.load(tmp_path / "scene.toml").build(worlds=2)
    sim.set("contact.pairs.wax.default.friction", 0.3, worlds=1)
    sim.set("contact.default.friction", 0)
    sim.run(0.5)
    assert sim.read("sled", "body.twist")[:, 0, 0] == pytest.approx([2 - 0.05 * G, 2 - 0.15 * G], abs=0.02)


@pytest.mark.parametrize(("collide", "links"), [(True, {"flag": False}), (False, {"runner": True})])
def test_only_links_that_collide_have_surfaces_and_need_their_meshes(tmp_path, collide, links):
    urdf = sled(tmp_path, other='<mesh filename="gone.stl"/>')
    table = {name: {"collide": value} for name, value in links.items()}
    arm = mw.Arm(urdf=urdf, floating=True, position=(0, 0, 0.03), collide=collide, links=table)
    sim = on_floor(sled=arm).build()
    sim.run(0.3)
    assert [name for name in sim.surface().owners if "sled" in name] == ["sled.runner"]
    assert first(sim, "sled", "body.pose")[2] == pytest.approx(0.025, abs=1e-3)


def test_a_hull_spans_a_groove(tmp_path):
    profile = [(-1, 0), (1, 0), (1, 1), (0, 0.5), (-1, 1)]
    lines = [f"v {0.1 * x} {y} {0.1 * z}" for y in (-0.1, 0.1) for x, z in profile]
    lines += [f"f {k + 1} {k + 6} {(k + 1) % 5 + 6} {(k + 1) % 5 + 1}" for k in range(5)]
    (tmp_path / "groove.obj").write_text("\n".join([*lines, "f 4 5 1 2 3", "f 9 8 7 6 10"]))
    urdf = sled(tmp_path, '<mesh filename="groove.obj"/>')
    for collision, height in (("mesh", 0.05 + 0.02 * 1.25**0.5), ("hull", 0.12)):
        stand = mw.Arm(urdf=urdf, collision=collision, links={"flag": {"collide": False}})
        marble = mw.RigidInertial(shape=ball(0.02), position=(0, 0, 0.125))
        sim = scene_of({"stand": stand, "marble": marble}).build()
        sim.run(0.4)
        assert first(sim, "marble", "body.pose")[2] == pytest.approx(height, abs=5e-4)


def test_frame_velocities_are_the_rates_of_the_frames_origins():
    moving = {"floating": True, "velocity": (0.1, 0, 0.3), "angular_velocity": (1, 2, 0), "collide": False}
    nodes = {
        "motor": mw.Motor(inertia=1, speed=3),
        "held": mw.Arm(urdf=SCARA, mount="motor.rotor", position=(1, 0, 0), collide=False),
        "free": mw.Arm(urdf=SCARA, joint_positions={"grip": 0.02}, **moving),
    }
    sim = scene_of(nodes, dt=1e-5).build(worlds=2)
    sim.write({f"free/{RATES}": [(1, -2, 0.1, 3, 0, 0), (0, 1, 0, 0, 0, 0)]})
    for _ in range(2):
        before = {name: (sim.read(name, FRAMES), sim.read(name, SPEEDS)) for name in ("held", "free")}
        sim.step()
        for name, (poses, velocities) in before.items():
            rates = (sim.read(name, FRAMES) - poses)[..., :3] / 1e-5
            assert np.abs(rates).max() > 0.3
            assert velocities == pytest.approx(rates, abs=1e-3)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"links": {"hnad": {"mass": 1}}}, "nodes.arm.links.hnad: the robot has no such link.*'hand'"),
        ({"joints": {"elbwo": {}}}, "joints.elbwo: the robot has no such moving joint.*'elbow'"),
        ({"joints": {"elbow": {"min": 3}}}, "joints.elbow: its limits would be from 3 to 2.5"),
        ({"links": {"hand": {"mas": 1}}}, "links.hand.mas: there is no such setting.*'mass'"),
        ({"links": {"hand": {"mass": -1}}}, "links.hand.mass: -1 is out of range"),
        ({"links": {"hand": 2}}, "links.hand: 2 is not a table"),
        ({"joints": ["elbow"]}, "not a table by joint name"),
        ({"collision": "convex"}, "'mesh' or 'hull'"),
    ],
)
def test_a_bad_table_is_refused(settings, words):
    with pytest.raises(mw.SceneError, match=f"(?s){words}"):
        raise mw.SceneError([refusal_of({"arm": mw.Arm(urdf=SCARA, **settings)})])
