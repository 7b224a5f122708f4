import csv
import re

import numpy as np
from scenes import box, mixed_scene, robot_scene, scene_of

import mime_warp as mw
from mime_warp.exporters.channels import Channel, components, distinct


def table_of(sim, folder, steps=2):
    with sim.record(ports=folder / "run.csv"), sim.record(ports=folder / "run.npz"):
        sim.step(steps)
    with open(folder / "run.csv", newline="", encoding="utf-8") as file:
        heading, *rows = csv.reader(file)
    assert len(set(heading)) == len(heading)
    return dict(zip(heading, np.array(rows, float).T, strict=True))


def test_every_number_has_a_column_and_survives_exactly(tmp_path):
    sim = mixed_scene().build(worlds=2)
    sim.command("push", "force", (0, 3, 0), worlds=1)
    table, ports = table_of(sim, tmp_path), np.load(tmp_path / "run.npz")
    assert table["time [s]"].tolist() == [0, 0, 0.01, 0.01, 0.02, 0.02]
    assert (table["world"].tolist(), set(table["format"])) == ([0, 1] * 3, {1})
    numbers = np.hstack([ports[key].reshape(6, -1) for key in ports.files[1:]])
    assert np.array_equal(np.loadtxt(tmp_path / "run.csv", delimiter=",", skiprows=1)[:, 2:-1], numbers)
    for heading, values in {
        "brick/body.pose.qw [1]": ports["brick/body.pose"][:, :, 0, 3],
        "brick/body.twist.vy [m/s]": ports["brick/body.twist"][:, :, 0, 1],
        "dice/body.twist[4].wz [rad/s]": ports["dice/body.twist"][:, :, 4, 5],
        "floor/contact.wrench.ty [N m]": ports["floor/contact.wrench"][:, :, 0, 4],
        "jelly/mesh.positions[1][5].z [m]": ports["jelly/mesh.positions"][:, :, 1, 5, 2],
    }.items():
        assert np.array_equal(table[heading], values.ravel())


def test_joints_and_frames_go_by_name_with_their_own_units(tmp_path):
    sim = robot_scene().build()
    table, names = table_of(sim, tmp_path), sim.names("robot")
    lift = sim.read("robot", "apparatus.joint_positions")[0, 0, names.joints.index("lift")]
    assert table["robot/apparatus.joint_positions.lift [m]"][-1] == lift
    hand = sim.read("robot", "apparatus.frame_poses")[0, 0, names.frames.index("hand")]
    assert table["robot/apparatus.frame_poses.hand.z [m]"][-1] == hand[2]
    assert "robot/apparatus.joint_velocities.elbow [rad/s]" in table
    efforts = [re.search(r"\[([^][]*)]$", key)[1] for key in table if key.startswith("servos/")]
    assert efforts == ["N m", "N m", "N", "N m", "N"]
    assert any(key.startswith("tow/apparatus.joint_positions") and key.endswith(" [m]") for key in table)


def test_any_name_stays_text(tmp_path):
    plain = ["2 bras/é", 'a,"b"', "a;=1", "a\nb", "球", "time", "a\0", "a\N{SYMBOL FOR NULL}x"]
    risky = ["=A1", "'=A1", "+1", "-1", "@x", "\t=1", " =1"]
    nodes = {n: mw.RigidInertial(shape=box(0.1), position=(k, 0, 0)) for k, n in enumerate(plain + risky)}
    table = table_of(scene_of(nodes).build(), tmp_path, 0)
    shown = [name.replace("\0", "\N{SYMBOL FOR NULL}") for name in plain] + [f"'{name}" for name in risky]
    assert [table[f"{name}/body.pose.x [m]"][0] for name in shown] == list(range(len(nodes)))
    assert '"a;=1/' in (tmp_path / "run.csv").read_text(encoding="utf-8")


def test_a_resistance_has_three_sorts_of_units():
    units = [each.units for each in components(Channel("N s/m; N s; N m s", "world", (6, 6)), (6, 6))]
    assert units == (["N s/m"] * 3 + ["N s"] * 3) * 3 + (["N s"] * 3 + ["N m s"] * 3) * 3


def test_names_that_repeat_are_told_apart_and_no_other_changes():
    random = np.random.default_rng(0)
    for _ in range(200):
        names = random.choice(["a", "a_2", "a_3", "a_2_2", "b"], 6).tolist()
        result = distinct(names)
        assert len(set(result)) == 6
        assert all(result[names.index(name)] == name for name in names)
