"""Gymnasium's MuJoCo models and three robots, against MuJoCo itself."""

import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from mujoco_peer import SMOOTH, Peer
from scenes import FRAMES, box

import mime_warp as mw

GYMNASIUM = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
ROBOTS = ["ufactory_xarm7/xarm7.xml", "unitree_g1/scene.xml", "wonik_allegro/scene_right.xml"]
NAMES = [*sorted(each.name for each in GYMNASIUM.glob("*.xml")), *ROBOTS]


@pytest.fixture(params=NAMES)
def path(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where MuJoCo writes its log
    name = request.param
    return request.getfixturevalue("shared") / "files/mjcf" / name if name in ROBOTS else GYMNASIUM / name


def test_gymnasium_has_its_models():
    assert len(NAMES) - len(ROBOTS) >= 14


def test_accelerations_are_mujocos(path, tmp_path, record_property):
    assets = f'<compiler meshdir="{path.parent / "assets"}"/>'
    for each in path.parent.glob("*.xml"):
        (tmp_path / each.name).write_text(each.read_text())
    smooth = tmp_path / path.name
    smooth.write_text(path.read_text().replace("</mujoco>", f"{assets}{SMOOTH}</mujoco>"))
    error = Peer(smooth).acceleration_error()
    record_property("error", error)
    assert error < 1e-6


def test_random_controls_make_no_intersection(path, record_property):
    """MuJoCo's own collision detection is the judge, so its filters are checked too."""
    peer, rng = Peer(path), np.random.default_rng(1)
    scene = peer.scene()
    sim, steps = scene.build(), max(round(0.02 / scene.dt), 1)
    spared = " ".join(note for note in sim.report()["notes"] if "never collide" in note)
    names = [peer.model.geom(k).name or f"geom_{k}" for k in range(peer.model.ngeom)]
    start, deepest = peer.state_of(sim)[0], 0.0
    for round_ in range(int(np.ceil(2.0 / (steps * scene.dt)))):
        if round_ % 5 == 0:
            sim.command("actuators", "control", peer.random_controls(rng))
        sim.step(steps)
        peer.take(sim)
        for contact in peer.data.contact:
            if " with ".join(names[k] for k in sorted(contact.geom)) not in spared:
                deepest = min(deepest, contact.dist)
    report = sim.report()
    record_property("substeps", report["substeps"])
    assert deepest >= 0.0
    assert report["unconverged_steps"] == 0
    assert np.abs(peer.state_of(sim)[0] - start).max() > 0.005


def test_the_xarms_gripper_lifts_a_cube(shared):
    scene = mw.load(shared / "files/mjcf/ufactory_xarm7/xarm7.xml", keyframe="home")
    sim = scene.build()
    tip = sim.read("link_base", FRAMES)[0, 0, sim.names("link_base").frames.index("link_tcp"), :3]
    scene.add("post", mw.Static(shape=box(0.02, 0.02, 0.1), position=tip - (0, 0, 0.06)))
    scene.add("cube", mw.RigidInertial(shape=box(0.04), position=tip + np.array((0, 0, 0.0101)), mass=0.1))
    sim = scene.build()
    control = sim.read("actuators", "control")[0, 0]
    assert control == pytest.approx([0, -0.247, 0, 0.909, 0, 1.15644, 0, 0])
    control[7] = 255
    sim.command("actuators", "control", control)
    sim.run(0.8)
    before = sim.read("cube", "body.pose")[0, 0, 2]
    sim.command("actuators", "control", control + np.array([0, -0.3, 0, 0, 0, 0.3, 0, 0]))
    sim.run(0.8)
    assert sim.read("cube", "body.pose")[0, 0, 2] > before + 0.08
    assert sim.report()["unconverged_steps"] == 0


def test_random_search_teaches_the_ant_to_walk():
    learner = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/learn_ant.py"))
    speeds = list(learner["learn"](14, seconds=2.0))
    assert abs(speeds[0]) < 0.05 and max(speeds[-3:]) > 0.3
