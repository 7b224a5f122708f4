import subprocess
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from scenes import NO_GRAVITY, box, on_floor, scene_of

import mime_warp as mw
from mime_warp.pipelines.episodes import Task
from mime_warp.pipelines.gym import SceneEnv, SceneVectorEnv

pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|normalized space|not having a spec)")


def puck(**more):
    nodes = {"puck": mw.RigidInertial(mass=2, inertia=(1, 1, 1)), "push": mw.Wrench(on="puck")}
    return scene_of(nodes | more, dt=0.1, duration=1.0, **NO_GRAVITY)


def x_of(sim):
    return sim.read("puck", "body.pose")[:, 0, 0]


TASK = Task(
    actions={"push/force": ((-4, 0, -1), (4, 0, 1))},
    observations=["puck/body.pose", "puck/body.twist"],
    reward=lambda sim: -np.abs(x_of(sim)),
    terminated=lambda sim: np.abs(x_of(sim)) > 0.5,
    start=lambda rng: {"puck/body.twist": rng.normal(size=6), "push/torque": rng.normal(size=3)},
    substeps=2,
)
PLAIN = replace(TASK, start=None, terminated=None)


def test_check_env_passes_on_a_registered_scene_file_with_contact(tmp_path, monkeypatch):
    cube = mw.RigidInertial(shape=box(0.1), position=(0, 0, 0.05))
    on_floor(puck=cube, push=mw.Wrench(on="puck")).save(tmp_path / "puck.toml")
    spec = gymnasium.envs.registration.EnvSpec(
        "Puck-v0",
        entry_point=SceneEnv,
        vector_entry_point=SceneVectorEnv,
        max_episode_steps=2,
        kwargs={"scene": tmp_path / "puck.toml", "task": TASK},
    )
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    check_env(gymnasium.make("Puck-v0").unwrapped)
    envs = gymnasium.make_vec("Puck-v0", 3)
    assert isinstance(envs, SceneVectorEnv)
    assert envs.reset(seed=0)[0] in envs.observation_space
    assert [envs.step(envs.action_space.sample())[3].all() for _ in range(2)] == [False, True]


def test_actions_are_clipped_commands_and_the_scenes_duration_truncates():
    env = SceneEnv(puck(), PLAIN)
    assert env.action_space == gymnasium.spaces.Box(np.float32([-4, -1]), np.float32([4, 1]))
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0, 0])
    env.reset()
    for steps in (2, 4, 6, 8, 10):
        observation, reward, terminated, truncated, _ = env.step([100, -0.5])
        assert observation[7:10] == pytest.approx(np.array([4, 0, -0.5]) / 2 * 0.1 * steps)
        assert reward == pytest.approx(-4 / 2 * (0.1 * steps) ** 2 / 2)
        assert (terminated, truncated) == (False, steps == 10)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_batch_equals_gymnasiums_own_vector_of_single_worlds(mode):
    ours = SceneVectorEnv(puck(), TASK, 3, autoreset_mode=mode)
    theirs = SyncVectorEnv([lambda: SceneEnv(puck(), TASK)] * 3, autoreset_mode=mode)
    assert (ours.action_space, ours.observation_space) == (theirs.action_space, theirs.observation_space)
    ours.action_space.seed(0)
    endings = set()
    for seed in (7, None, [3, None, 5]):
        assert data_equivalence(ours.reset(seed=seed), theirs.reset(seed=seed), exact=True)
        for _ in range(15):
            actions = ours.action_space.sample()
            result, expected = ours.step(actions), theirs.step(actions)
            assert data_equivalence(result[:4], expected[:4], exact=True)
            assert all(data_equivalence(result[4][key], value) for key, value in expected[4].items())
            endings |= set(zip(result[2], result[3], strict=True))
            if mode == AutoresetMode.DISABLED and (ended := result[2] | result[3]).any():
                with pytest.raises(gymnasium.error.ResetNeeded):
                    ours.step(actions)
                resets = [each.reset(options={"reset_mask": ended}) for each in (ours, theirs)]
                assert data_equivalence(*resets, exact=True)
    assert endings >= {(False, False), (True, False), (False, True)}


@pytest.mark.parametrize("cause", ["action", "physics"])
def test_a_world_that_fails_is_truncated_and_the_others_go_on(cause):
    envs = SceneVectorEnv(puck(), PLAIN, 3)
    envs.reset()
    actions = np.ones((3, 2))
    if cause == "action":
        actions[1, 0] = np.nan
    else:
        envs.sim.array("push", "torque")[1].fill_(np.inf)
    observations, rewards, terminated, truncated, info = envs.step(actions)
    assert info["failed"].tolist() == truncated.tolist() == [False, True, False]
    assert np.isfinite([*observations.ravel(), *rewards]).all() and not terminated.any()
    assert observations[:, 7] == pytest.approx([0.1, 0, 0.1])
    envs.step(actions)  # resets that world
    observations, *_, info = envs.step(np.ones((3, 2)))
    assert observations[:, 7] == pytest.approx([0.3, 0.1, 0.3])
    assert not info["failed"].any()


def test_an_axis_of_no_length_fails_its_own_world_alone():
    task = replace(PLAIN, actions={"coils/axis": (-1, 1), "push/force": (-1, 1)})
    envs = SceneVectorEnv(puck(coils=mw.UniformRotating(magnitude=1)), task, 2)
    envs.reset()
    observations, *_, info = envs.step([[0] * 6, [1] * 6])
    assert info["failed"].tolist() == [True, False]
    assert observations[1, 7] == pytest.approx(0.1)


def test_a_start_may_draw_a_setting():
    task = replace(PLAIN, start=lambda rng: {"push/torque": 0, "nodes.puck.mass": rng.uniform(1, 2)})
    envs = SceneVectorEnv(puck(), task, 3)
    for first in (0, 3):
        envs.reset(seed=first)
        masses = np.array([np.random.default_rng(first + world).uniform(1, 2) for world in range(3)])
        assert envs.step(np.ones((3, 2)))[0][:, 7] == pytest.approx(0.2 / masses)


def test_one_number_in_a_start_fills_its_own_worlds_port():
    task = replace(TASK, start=lambda rng: {"puck/body.twist": rng.normal()})
    twists = SceneVectorEnv(puck(), task, 6).reset(seed=0)[0][:, 7:]
    assert twists.tolist() == [[np.random.default_rng(seed).normal()] * 6 for seed in range(6)]


def test_a_start_that_intersects_is_drawn_again_by_its_own_world():
    scene = on_floor(puck=mw.RigidInertial(shape=box(0.1), position=(0, 0, 1)), push=mw.Wrench(on="puck"))
    task = replace(TASK, start=lambda rng: {"puck/body.pose": (0, 0, rng.uniform(0, 0.1), 1, 0, 0, 0)})
    draws = [np.random.default_rng(seed).uniform(0, 0.1, 30) for seed in range(6)]
    assert any(each[0] < 0.05 for each in draws)
    heights = SceneVectorEnv(scene, task, 6).reset(seed=0)[0][:, 2]
    assert heights.tolist() == [each[each > 0.05][0] for each in draws]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"actions": {"push/forc": (-1, 1)}}, "Did you mean 'force'"),
        ({"actions": {"force": (-1, 1)}}, "names no node"),
        ({"actions": ["push/force"]}, "with its bounds"),
        ({"actions": {"push/force": (1, -1)}}, "in that order"),
        ({"actions": {"push/force": (0, np.inf)}}, "finite"),
        ({"actions": {"push/force": ((0, 0), 1)}}, r"shaped \(3,\)"),
        ({"actions": {"push/force": (-1, 1)}}, "Give 3 numbers"),
        ({"observations": ["puck/pose"]}, "body.pose"),
        ({"observations": []}, "is empty"),
        ({"substeps": 0}, "substeps"),
        (
            {"reward": lambda sim: sim.read("puck", "body.pose")},
            r"`reward` returned values shaped \(2, 1, 7\)",
        ),
        ({"terminated": lambda sim: None}, "`terminated` returned None"),
        ({"start": lambda rng: None}, "`start` returned None"),
        ({"start": lambda rng: {"puck/body.twist": (1, 2)}}, "does not fit"),
    ],
)
def test_a_mistake_is_named(change, words):
    with pytest.raises(mw.SceneError, match=words):
        envs = SceneVectorEnv(puck(), replace(TASK, **change), 2)
        envs.reset()
        envs.step(np.zeros((2, 2)))


def test_without_gymnasium_the_extra_is_named():
    code = "import sys; sys.modules['gymnasium'] = None; import mime_warp.pipelines.gym"
    assert (
        "mime-warp[gym]" in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr.decode()
    )


def test_render_mode_is_none_or_refused():
    assert SceneEnv(puck(), PLAIN, render_mode=None).render_mode is None
    with pytest.raises(TypeError, match="Record with"):
        SceneVectorEnv(puck(), PLAIN, 2, render_mode="human")
