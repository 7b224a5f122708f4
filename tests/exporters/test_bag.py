"""Bags are read by rosbags, which shares no code with the writer and has ROS 2's own message types."""

import csv
import sys
from pathlib import Path

import numpy as np
import pytest
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scenes import G, axes_of, box, robot_scene, scene_of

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


def test_a_bag_and_a_table_hold_the_sensors(tmp_path):
    """Placed by their frames in /tf, all that the rays and pixels have met lies on the floor."""
    angles, tilt = np.linspace(-2, 2, 9), (np.cos(0.5), 0, np.sin(0.5), 0)
    on = {"mount": "motor.rotor", "position": (0.1, 0, 0), "orientation": tilt}
    nodes = {
        "floor": mw.HalfSpace(),
        "motor": mw.Motor(mass=2, inertia=1, speed=3, position=(0, 0, 1)),
        "imu": mw.Imu(mount="motor.rotor", position=(0.1, 0, 0)),
        "load cell": mw.ForceTorque(frame="motor.rotor"),
        "beam": mw.Rangefinder(directions=(1, 2, -2), **on),
        "2d": mw.Rangefinder(directions=np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]), **on),
        "lidar": mw.Rangefinder(directions=[(1, 0, 0), (-1, 0, 1), (1, 1, -1)], **on),
        "eye": mw.Camera(resolution=(5, 3), **on),
    }
    scene_of(nodes).save(tmp_path / "scene.toml")
    outputs = [word for name in ("run.mcap", "run.csv") for word in ("--ports", str(tmp_path / name))]
    options = ["--steps", "3", "--worlds", "2", "--set", "record.world=1"]
    assert main(["run", str(tmp_path / "scene.toml"), *options, *outputs]) == 0
    last = {topic: each[3][1] for topic, each in messages_in(tmp_path / "run.mcap").items()}
    poses = poses_in(last["/tf"])

    def heights(message, points):
        pose = np.array(poses[message.header.frame_id])
        return (pose[:3] + points @ axes_of(pose).T)[:, 2]

    imu, cell = last["/imu/imu"], last["/load_cell/wrench"]
    assert (imu.linear_acceleration.x, imu.angular_velocity.z) == pytest.approx((-0.9, 3))
    assert (imu.orientation.z, cell.wrench.force.z) == pytest.approx((np.sin(0.045), 2 * G))
    beam, scan, cloud = last["/beam/range"], last["/n2d/scan"], last["/lidar/points"]
    assert heights(beam, np.array([[beam.range, 0, 0]])) == pytest.approx(0, abs=1e-6)
    hits, turns = np.isfinite(scan.ranges), scan.angle_min + scan.angle_increment * np.arange(9)
    assert hits.tolist() == [False] + [True] * 7 + [False]
    points = scan.ranges[hits, None] * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])[hits]
    assert heights(scan, points) == pytest.approx(0, abs=1e-5)
    points = cloud.data.view("<f4").reshape(cloud.width, 3)
    assert heights(cloud, points) == pytest.approx([0, np.nan, 0], abs=1e-6, nan_ok=True)
    depth, info = last["/eye/depth/image_raw"], last["/eye/depth/camera_info"]
    rays = np.column_stack([*np.indices((3, 5)).reshape(2, -1)[::-1], np.ones(15)])
    points = rays @ np.linalg.inv(info.k.reshape(3, 3)).T * depth.data.view("<f4")[:, None]
    assert heights(depth, points) == pytest.approx(0, abs=1e-5)
    color = last["/eye/color/image_raw"]
    assert (color.encoding, color.step, len(color.data), depth.encoding) == ("rgb8", 15, 45, "32FC1")
    assert (last["/eye/segmentation/image_raw"].data.view("<i4") == -1).all()
    *_, row = csv.DictReader((tmp_path / "run.csv").read_text("utf-8").splitlines())
    assert float(row["imu/sensor.acceleration.x [m/s^2]"]) == pytest.approx(-0.9)
    assert float(row["load cell/sensor.wrench.fz [N]"]) == pytest.approx(2 * G)
    assert float(row["2d/sensor.distances[4] [m]"]) == pytest.approx(1 / np.sin(1))
