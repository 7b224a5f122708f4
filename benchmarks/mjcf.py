"""Times MJCF models under random controls, beside MuJoCo on the same file."""

from pathlib import Path

import gymnasium
import mujoco
import numpy as np
from results import SCENES, Row, timed, unconverged

import mime_warp as mw

GYMNASIUM, ROBOTS = Path(gymnasium.__file__).parent / "envs/mujoco/assets", SCENES.parent / "files/mjcf"
MODELS = {  # each with its worlds
    "Ant": (GYMNASIUM / "ant.xml", 16),
    "Humanoid": (GYMNASIUM / "humanoid.xml", 16),
    "xArm 7": (ROBOTS / "ufactory_xarm7/xarm7.xml", 16),
    "G1": (ROBOTS / "unitree_g1/scene.xml", 1),
}
ROUNDS, HELD = 20, 0.1  # s for which each control is held


def follow(model, states, controls, steps):
    for data, control in zip(states, controls, strict=True):
        data.ctrl[:] = control
        mujoco.mj_step(model, data, steps)


def rows():
    found = []
    for name, (path, worlds) in MODELS.items():
        model, sim = mujoco.MjModel.from_xml_path(str(path)), mw.load(path).build("cpu", worlds, threads=1)
        states, steps = [mujoco.MjData(model) for _ in range(worlds)], round(HELD / model.opt.timestep)
        sim.step()  # which loads the kernels
        times = []
        for controls in np.random.default_rng(0).uniform(
            *model.actuator_ctrlrange.T, (ROUNDS, worlds, model.nu)
        ):
            sim.command("actuators", "control", controls[:, None])
            times.append((timed(sim.step, steps), timed(follow, model, states, controls, steps)))
        work = f"{name} from MJCF, {worlds} world{'s' * (worlds > 1)}"
        found.append(
            Row(work, "MuJoCo", *np.mean(times, axis=0) / steps, most=np.inf, remarks=unconverged(sim))
        )
    return found
