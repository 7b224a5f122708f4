"""Times many worlds of arm.toml beside MuJoCo and MuJoCo Warp."""

import re
import time

import mujoco
import mujoco_warp
import numpy as np
import warp as wp
from results import SCENES, Row

import mime_warp as mw

WORLDS, ROUNDS = 1024, 5


def peer_model(scene):
    """The same URDF, with its limits and without its surfaces."""
    text = re.sub(r"<(visual|collision)>.*?</\1>", "", scene.nodes["ur5"].urdf.read_text(), flags=re.DOTALL)
    model = mujoco.MjModel.from_xml_string(text)
    model.opt.timestep = scene.dt
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    return model


def ours(scene, worlds, steps, threads, device="cpu"):
    sim = scene.build(device, worlds, threads=threads)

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


def with_mujoco_warp(scene, worlds, steps, device="cpu"):
    host = peer_model(scene)
    with wp.ScopedDevice(device):
        model, data = mujoco_warp.put_model(host), mujoco_warp.make_data(host, nworld=worlds)
        mujoco_warp.step(model, data)
        with wp.ScopedCapture() as capture:
            mujoco_warp.step(model, data)

    def run():
        with wp.ScopedDevice(device):
            mujoco_warp.reset_data(model, data)
        wp.synchronize_device(device)
        started = time.perf_counter()
        for _ in range(steps):
            wp.capture_launch(capture.graph)
        wp.synchronize_device(device)
        return time.perf_counter() - started, data.qpos.numpy()[-1].copy()

    return run


def rows():
    scene = mw.load(SCENES / "arm.toml")
    given = scene, WORLDS, round(scene.duration / scene.dt)
    runs = ours(*given, 1), ours(*given, None), with_mujoco(*given), with_mujoco_warp(*given)
    # In turn, so that a busy moment of the machine slows all.
    rounds = [[run() for run in runs] for _ in range(ROUNDS)]
    one, every, plain, warped = (
        np.median([[seconds for seconds, _ in each] for each in rounds], axis=0) / given[2]
    )
    apart = [f"they end {np.abs(angles - rounds[-1][0][1]).max():.3f} rad apart" for _, angles in rounds[-1]]
    work = f"{WORLDS:,} worlds of `arm.toml`"
    return [
        Row(f"{work}, 1 thread", "MuJoCo, 1 thread", one, plain, 1, remarks=apart[2]),
        Row(f"{work}, 1 thread", "MuJoCo Warp, which has 1", one, warped),
        Row(f"{work}, all cores", "MuJoCo Warp, which has 1", every, warped, 2.5, remarks=apart[3]),
    ]
