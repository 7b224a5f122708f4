"""Sensors in Gymnasium's environments."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scenes import G, box, on_floor

import mime_warp as mw
from mime_warp.pipelines.gym import SceneEnv, SceneVectorEnv, Task

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(infinity|normalized space|not having a spec|unconventional)"
)


def drone(**more):
    body = mw.RigidInertial(shape=box(0.1), mass=1, position=(0, 0, 1), color=(1, 0, 0))
    return on_floor({"dt": 0.05}, drone=body, push=mw.Wrench(on="drone"), **more)


def task_of(*observations):
    return Task(
        actions={"push/force": (-20, 20)},
        observations=observations,
        reward=lambda sim: 0.0,
        start=lambda rng: {"drone/body.pose": (0, 0, rng.uniform(1, 2), 1, 0, 0, 0)},
    )


def test_ports_and_images_are_observed_from_the_first_observation_on():
    scene = drone(
        imu=mw.Imu(mount="drone"),
        height=mw.Rangefinder(mount="drone", directions=(0, 0, -1)),
        down=mw.Camera(mount="drone", resolution=(6, 4)),
        up=mw.Camera(mount="drone", resolution=(2, 2), orientation=(0, 1, 0, 0)),
    )
    images = "down/depth", "down/color", "down/segmentation", "up/depth"
    task = task_of("height/sensor.distances", *images, "imu/sensor.acceleration")
    check_env(SceneEnv(scene, task, render_mode="rgb_array"))
    envs = SceneVectorEnv(scene, task, 3, max_episode_steps=2, autoreset_mode="SameStep")
    for seen, thrust in ((envs.reset(seed=0)[0], G), (envs.step(np.tile((0, 0, 15), (3, 1)))[0], 15)):
        assert seen in envs.observation_space and set(seen) == {"state", *images}
        assert seen["down/depth"] == pytest.approx(np.broadcast_to(seen["state"][:, :1, None], (3, 4, 6)))
        assert seen["state"][:, 1:] == pytest.approx(np.tile((0, 0, thrust), (3, 1)))
        assert len(set(seen["state"][:, 0])) == 3 and not seen["up/depth"].any()
    assert seen["state"][:, 0] == pytest.approx(envs.sim.read("drone", "body.pose")[:, 0, 2])
    assert envs.step(np.zeros((3, 3)))[-1]["final_obs"][2] in envs.single_observation_space
    with pytest.raises(mw.SceneError, match="no image 'colour'"):
        SceneEnv(scene, task_of("down/colour"))


def test_render_takes_the_named_camera_or_else_follows_what_moves():
    task, cameras = task_of("drone/body.pose"), {"a": mw.Camera(), "b": mw.Camera(position=(5, 0, 3))}
    envs = SceneVectorEnv(drone(**cameras), task, 2, render_mode="depth_array", camera="b")
    assert np.array(envs.render()) == pytest.approx(np.full((2, 240, 320), 3))
    env = SceneEnv(drone(), task, render_mode="rgb_array")
    env.reset(seed=0)
    for _ in range(2):
        red, green, _ = np.moveaxis(env.render(), -1, 0)
        assert 0.02 < np.mean((red > 100) & (green == 0)) < 0.5
        for _ in range(10):
            env.step((20, 0, G))
    assert env.metadata["render_fps"] == 20 and SceneEnv(drone(), task).render() is None
    with pytest.raises(mw.SceneError, match="no camera 'c'"):
        SceneEnv(drone(**cameras), task, render_mode="rgb_array", camera="c")
