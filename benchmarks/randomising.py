"""Times domain randomisation of a batch of Go2 robots, and its reset, against the steps of that batch."""

import numpy as np
from results import Row, timed, unconverged
from robots import HELD, ROBOTS, follow, scene_of, urdf_of

from mime_warp.robots.urdf import read_urdf

WORLDS, EPISODES, TARGETS = 64, 5, 5  # an episode takes so many targets
MOST_STEPS = 20


def randomise(sim, rng, gains, masses):
    sim.set("contact.default.friction", rng.uniform(0.5, 1.25, WORLDS))
    joints = len(sim.names("drives").joints)
    for name, gain in zip(("stiffness", "damping"), gains, strict=True):
        sim.set(f"nodes.drives.{name}", gain * rng.uniform(0.8, 1.2, (WORLDS, joints)))
    for link, mass in masses.items():
        sim.set(f"nodes.robot.links.{link}.mass", mass * rng.uniform(0.8, 1.2, WORLDS))
    sim.reset()  # which derives all that follows from them


def rows():
    robot, rng = ROBOTS["Go2"], np.random.default_rng(0)
    tree = read_urdf(urdf_of(robot), collide=False)
    joints = [joint.name for joint in tree.joints]
    masses = {frame.name: frame.mass for frame in tree.frames if frame.mass}
    sim = scene_of(robot, joints).build("cpu", WORLDS, threads=1)
    first = timed(randomise, sim, rng, robot.gains, masses)
    sim.step()  # which loads the kernels
    shape = EPISODES, TARGETS, WORLDS, len(joints)
    episodes = [
        (timed(randomise, sim, rng, robot.gains, masses), timed(follow, sim, targets) / (TARGETS * HELD))
        for targets in robot.angles(joints) + robot.spread * rng.uniform(-1, 1, shape)
    ]
    work = f"friction, gains, {len(masses)} link masses and a reset of {WORLDS} Go2 worlds"
    remarks = f"{unconverged(sim)}; the first time takes {first:.1f} s"
    return [Row(work, "one step of them", *np.mean(episodes, axis=0), most=MOST_STEPS, remarks=remarks)]
