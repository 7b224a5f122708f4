"""Teaches Gymnasium's Ant to walk, by augmented random search (Mania, Guy and Recht 2018) on a linear policy.

python benchmarks/learn_ant.py --plot ant.png
"""

import argparse
from pathlib import Path

import gymnasium
import numpy as np
from scipy.spatial.transform import Rotation

import mime_warp as mw

MODEL = Path(gymnasium.__file__).parent / "envs/mujoco/assets/ant.xml"
FRAME_SKIP = 5  # steps for each action, as in Gymnasium
OBSERVATIONS, ACTIONS = 27, 8
CONTROL_COST = 0.05  # m/s, for each unit of squared action
NOISE, RATE = 0.03, 0.02


def observe(sim):
    """Gymnasium's 27 numbers for each world, and the torso's pose."""
    ports = "body.pose", "apparatus.joint_positions", "body.twist", "apparatus.joint_velocities"
    pose, *rest = (sim.read("torso", port)[:, 0] for port in ports)
    return np.hstack([pose[:, 2:], *rest]), pose


def roll_out(sim, policies, mean, spread, actions):
    """Each world's reward and distance in m, until it tips over; and all that was observed."""
    sim.reset()
    seen, upright = [], np.ones(len(policies), bool)
    reward, distance = np.zeros((2, len(policies)))
    observed, before = observe(sim)
    for _ in range(actions):
        action = np.clip(np.einsum("wao,wo->wa", policies, (observed - mean) / spread), -1.0, 1.0)
        sim.command("actuators", "control", action[:, None])
        sim.step(FRAME_SKIP)
        observed, pose = observe(sim)
        upright &= Rotation.from_quat(pose[:, 3:], scalar_first=True).apply((0, 0, 1))[:, 2] > 0.3
        gained, before = upright * (pose[:, 0] - before[:, 0]), pose
        distance += gained
        reward += gained - upright * CONTROL_COST * (action**2).sum(axis=1) * FRAME_SKIP * 0.01
        seen.append(observed[upright])
    return reward, distance, np.vstack(seen)


def learn(iterations, directions=16, seconds=4.0, seed=0):
    """Yields, before each update, the speed in m/s of the policy itself, which the last world runs."""
    rng, scene = np.random.default_rng(seed), mw.load(MODEL)
    sim = scene.build(worlds=2 * directions + 1)
    policy, mean, spread = np.zeros((ACTIONS, OBSERVATIONS)), np.zeros(OBSERVATIONS), np.ones(OBSERVATIONS)
    count, sums, squares = 0, 0.0, 0.0
    for _ in range(iterations):
        tried = rng.normal(size=(directions, *policy.shape))
        policies = policy + NOISE * np.concatenate([tried, -tried, 0.0 * tried[:1]])
        reward, distance, seen = roll_out(
            sim, policies, mean, spread, round(seconds / (FRAME_SKIP * scene.dt))
        )
        yield distance[-1] / seconds
        pairs = reward[:-1].reshape(2, -1)
        best = np.argsort(pairs.max(axis=0))[directions // 2 :]
        gains = (pairs[0, best] - pairs[1, best]) / pairs[:, best].std()
        policy += RATE * np.tensordot(gains, tried[best], 1) / len(best)
        count, sums, squares = count + len(seen), sums + seen.sum(axis=0), squares + (seen**2).sum(axis=0)
        mean = sums / count
        spread = np.sqrt(np.maximum(squares / count - mean**2, 1e-4))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--iterations", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, help="a picture of the curve")
    options = parser.parse_args()
    speeds = []
    for speed in learn(options.iterations, seed=options.seed):
        print(f"iteration {len(speeds)}: {speed:.2f} m/s", flush=True)
        speeds.append(speed)
    if options.plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(5, 2.6), layout="constrained")
        axes = figure.add_subplot(xlabel="iteration", ylabel="forward speed (m/s)")
        axes.plot(speeds)
        figure.savefig(options.plot, dpi=100)


if __name__ == "__main__":
    main()
