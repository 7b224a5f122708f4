"""Bags are read by rosbags, which shares no code with the writer and has ROS 2's own message types."""

import sys
from pathlib import Path

import numpy as np
import pytest
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scenes import box, robot_scene, scene_of

import mime_warp as mw
from mime_warp import assets
from mime_warp.cli.main import main

ROS = get_typestore(Stores.ROS2_JAZZY)


def messages_in(path):
    """By topic: each message, with its time in the bag."""
    topics = {}
    with Reader(path) as bag:
        for connection in bag.connections:
            for name, fields in get_types_from_msg(connection.msgdef.data, connection.msgtype).items():
                assert fields == ROS.fielddefs[name]
        for connection, time, data in bag.messages():
            topics.setdefault(connection.topic, []).append(
                (time, ROS.deserialize_cdr(data, connection.msgtype))
            )
    return topics


def poses_in(message):
    assert {each.header.frame_id for each in message.transforms} == {"world"}
    parts = {t.child_frame_id: (t.transform.translation, t.transform.rotation) for t in message.transforms}
    assert len(parts) == len(message.transforms)
    return {name: [p.x, p.y, p.z, q.w, q.x, q.y, q.z] for name, (p, q) in parts.items()}


def test_a_bag_holds_the_poses_and_the_joints(tmp_path):
    sim = robot_scene().build()
    with sim.record(ports=tmp_path / "run.mcap"), sim.record(ports=tmp_path / "run.npz"):
        sim.step(5)
    topics, ports, names = (
        messages_in(tmp_path / "run.mcap"),
        np.load(tmp_path / "run.npz"),
        sim.names("robot"),
    )
    assert {topic: len(each) for topic, each in topics.items()} == {"/tf": 6, "/joint_states": 6}
    for frame, ((time, tf), (_, joints)) in enumerate(zip(*topics.values(), strict=True)):
        assert time == joints.header.stamp.nanosec == tf.transforms[0].header.stamp.nanosec == frame * 10**7
        poses, now = poses_in(tf), {key: ports[key][frame, 0] for key in ports.files[1:]}
        assert [poses[f"robot/{name}"] for name in names.frames] == now["robot/apparatus.frame_poses"][
            0
        ].tolist()
        assert [poses["cart/0"], poses["cart/1"]] == now["cart/body.pose"].tolist()
        assert poses["blade"][:3] == pytest.approx(poses["motor/rotor"][:3])
        rows = [joints.name.index(name) for name in names.joints]
        assert np.array_equal(joints.position[rows], now["robot/apparatus.joint_positions"][0])
        assert np.array_equal(joints.velocity[rows], now["robot/apparatus.joint_velocities"][0])
        assert np.array_equal(joints.effort[rows[:5]], now["servos/drive.effort"][0])
        assert joints.position[joints.name.index("tow")] == now["tow/apparatus.joint_positions"][0, 0]
    assert np.isnan(joints.velocity).sum() == 1  # the gantry publishes none


def test_names_never_collide_and_the_recorded_world_is_the_one_in_the_bag(tmp_path):
    names = ["world", "a", "/a", "2 bras/é", "left/hand"]
    nodes = {
        n: mw.RigidInertial(shape=box(0.1), position=(k, 0, 0), collide=False) for k, n in enumerate(names)
    }
    for side in ("left", "right"):
        nodes[side] = mw.Arm(urdf=Path(assets.__file__).parent / "scara.urdf", collide=False)
    sim = scene_of(nodes, dt=0.75, gravity=(0, 0, 0), record_world=1, record_ports=[]).build(worlds=2)
    sim.write({"a/body.twist": (0, 2, 0, 0, 0, 0)}, worlds=1)
    with sim.record(ports=tmp_path / "run.mcap"):
        sim.step(2)
    topics = messages_in(tmp_path / "run.mcap")
    poses, joints = poses_in(topics["/tf"][-1][1]), topics["/joint_states"][-1][1]
    assert [poses[name][0] for name in ("world_2", "a", "a_2", "2 bras/é", "left/hand")] == [0, 1, 2, 3, 4]
    assert poses["a"][1] == pytest.approx(3)
    assert (joints.header.stamp.sec, joints.header.stamp.nanosec) == (1, 500_000_000)
    assert {"left/elbow", "right/elbow"} < set(joints.name)


def test_without_the_extra_a_bag_is_refused_before_the_scene_is_read(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mcap_ros2", None)
    assert main(["run", "scene.toml", "--ports", str(tmp_path / "run.mcap")]) == 2
    assert "pip install 'mime-warp[ros]'" in capsys.readouterr().err
