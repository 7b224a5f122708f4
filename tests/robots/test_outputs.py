"""Robots in files and on the command line."""

from pathlib import Path

import numpy as np
import pytest
from pxr import Usd, UsdGeom
from scenes import ANGLES, FRAMES, first, robot_scene

import mime_warp as mw
from mime_warp import assets
from mime_warp.cli.main import main

SCARA = Path(assets.__file__).parent / "scara.urdf"


def test_links_go_to_usd_with_their_visuals_and_colours(tmp_path):
    sim = robot_scene().build()
    with sim.record(usd=tmp_path / "run.usda", ports=tmp_path / "run.npz", preview=tmp_path / "end.png"):
        sim.step(10)
    stage, frames = Usd.Stage.Open(str(tmp_path / "run.usda")), sim.names("robot").frames
    assert [prim.GetName() for prim in stage.GetPrimAtPath("/World/robot").GetChildren()] == frames
    hand = UsdGeom.Mesh.Get(stage, "/World/robot/hand")
    assert np.array(hand.GetDisplayColorAttr().Get()[0]) == pytest.approx([0.95, 0.5, 0.2])
    assert len(stage.GetPrimAtPath("/World/robot/base").GetChildren()) == 2
    surface = sim.surface()
    for path, owner in (("robot/hand", "robot.hand"), ("blade", "blade")):
        mesh = UsdGeom.Mesh.Get(stage, f"/World/{path}")
        matrix = np.array(mesh.ComputeLocalToWorldTransform(10))
        drawn = np.array(mesh.GetPointsAttr().Get()) @ matrix[:3, :3] + matrix[3, :3]
        true = surface.vertices[np.unique(surface.triangles[surface.owner == surface.owners.index(owner)])]
        assert np.sort(drawn, axis=0) == pytest.approx(np.sort(true, axis=0), abs=1e-6)
    ports = np.load(tmp_path / "run.npz")
    assert np.array_equal(ports[f"robot/{FRAMES}"][-1], sim.read("robot", FRAMES))
    assert ports["servos/drive.effort"].shape == (11, 1, 1, 5)
    assert "gantry/apparatus.joint_velocities" not in ports


@pytest.mark.parametrize("suffix", [".toml", ".json"])
def test_a_scene_of_robots_saves_and_loads_equal(tmp_path, suffix):
    scene = robot_scene()
    scene.add("other", mw.Arm(urdf=SCARA, packages=[tmp_path], position=(0, 2, 0), armature=0.1))
    scene.add("free", mw.Drive(joint=[{"node": "other", "joint": "elbow"}, "other.lift"], effort=[np.inf, 3]))
    scene.add("weld", mw.Joint(type="fixed", a="die", b={"node": "other", "frame": "hand"}))
    scene.save(tmp_path / f"scene{suffix}")
    assert mw.load(tmp_path / f"scene{suffix}") == scene
    assert (
        main(["run", str(tmp_path / f"scene{suffix}"), "--steps", "1", "--ports", str(tmp_path / "run.npz")])
        == 0
    )


def test_check_shows_mounts_and_gains(tmp_path, capsys):
    robot_scene().save(tmp_path / "scene.toml")
    assert main(["check", str(tmp_path / "scene.toml"), "--graphviz", str(tmp_path / "wiring.dot")]) == 0
    printed = capsys.readouterr().out
    assert "'blade' has 'motor.rotor' as its `mount`" in printed
    assert ["servos", "robot.lift", "position", "20", "0.4"] in [
        line.split()[:5] for line in printed.splitlines()
    ]
    assert "dotted" in (tmp_path / "wiring.dot").read_text()


@pytest.mark.parametrize(
    "kind", ["arm", "motor", "part", "joint", "drive", "rig.sim.actuator", "labx.gantry"]
)
def test_each_kind_describes_itself(kind, capsys):
    assert main(["kinds", kind]) == 0
    assert "publishes" in capsys.readouterr().out


def test_a_target_that_is_not_finite_fails_its_world_alone():
    sim = robot_scene().build(worlds=2)
    targets = sim.read("servos", "target")
    targets[0, 0, 1] = np.nan
    sim.array("servos", "target").assign(targets)
    start = first(sim, "robot", ANGLES)
    with pytest.raises(mw.SimulationError) as error:
        sim.step(5)
    assert error.value.worlds == [0]
    assert np.array_equal(first(sim, "robot", ANGLES), start)
    sim.command("servos", "target", targets[1, 0])
    sim.step(5)
    assert sim.time == pytest.approx([0.05, 0.1])
    assert first(sim, "robot", ANGLES)[0] > 0.005
