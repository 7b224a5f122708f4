"""Times many worlds of arm.toml beside MuJoCo and MuJoCo Warp, each on one CPU core."""

import argparse
import re
import time
from pathlib import Path

import mujoco
import mujoco_warp
import numpy as np
import warp as wp

import mime_warp as mw

SCENE = Path(__file__).resolve().parents[2] / "shared" / "scenes" / "arm.toml"
ROUNDS = 5


def peer_model(scene):
    """The same URDF, with its limits and without its surfaces."""
    text = re.sub(r"<(visual|collision)>.*?</\1>", "", scene.nodes["ur5"].urdf.read_text(), flags=re.DOTALL)
    model = mujoco.MjModel.from_xml_string(text)
    model.opt.timestep = scene.dt
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    return model


def ours(scene, worlds, steps):
    sim = scene.build("cpu", worlds)

    def run():
        sim.reset()
        started = time.perf_counter()
        sim.step(steps)
        return time.perf_counter() - started, sim.read("ur5", "apparatus.joint_positions")[-1, 0]

    return run


def with_mujoco(scene, worlds, steps):
    """Each world takes all of its steps in one native call, which is MuJoCo's best case."""
    model = peer_model(scene)
    data = mujoco.MjData(model)

    def run():
        seconds = 0.0
        for _ in range(worlds):
            mujoco.mj_resetData(model, data)
            started = time.perf_counter()
            mujoco.mj_step(model, data, nstep=steps)
            seconds += time.perf_counter() - started
        return seconds, data.qpos.copy()

    return run


def with_mujoco_warp(scene, worlds, steps):
    host = peer_model(scene)
    with wp.ScopedDevice("cpu"):
        model, data = mujoco_warp.put_model(host), mujoco_warp.make_data(host, nworld=worlds)
        mujoco_warp.step(model, data)
        with wp.ScopedCapture() as capture:
            mujoco_warp.step(model, data)

    def run():
        with wp.ScopedDevice("cpu"):
            mujoco_warp.reset_data(model, data)
        started = time.perf_counter()
        for _ in range(steps):
            wp.capture_launch(capture.graph)
        return time.perf_counter() - started, data.qpos.numpy()[-1].copy()

    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=1024)
    worlds, scene = parser.parse_args().worlds, mw.load(SCENE)
    steps = round(scene.duration / scene.dt)
    wp.config.log_level = wp.LOG_WARNING
    makers = {"mime_warp": ours, "MuJoCo": with_mujoco, "MuJoCo Warp": with_mujoco_warp}
    runs = {name: make(scene, worlds, steps) for name, make in makers.items()}
    # In turn, so that a busy moment of the machine slows all.
    rounds = [{name: run() for name, run in runs.items()} for _ in range(ROUNDS)]
    seconds = {name: np.median([each[name][0] for each in rounds]) for name in runs}
    print(f"{worlds} worlds, {steps} steps, medians of {ROUNDS} rounds")
    print(f"{'':12}{'us a world-step':>16}{'over ours':>11}{'end, rad from ours':>20}")
    for name, (_, angles) in rounds[-1].items():
        apart = np.abs(angles - rounds[-1]["mime_warp"][1]).max()
        each = 1e6 * seconds[name] / (worlds * steps)
        print(f"{name:12}{each:16.2f}{seconds[name] / seconds['mime_warp']:11.2f}{apart:20.4f}")


if __name__ == "__main__":
    main()
