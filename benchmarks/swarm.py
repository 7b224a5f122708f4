"""Times the ball of rotor.toml as a thousand bodies and as a million, each in a process of its own."""

import time
from multiprocessing import get_context

import numpy as np
from results import peak_memory
from rotor import SCENE

import mime_warp as mw


def measure(copies, worlds):
    """Seconds for each body's step, and the most bytes in use."""
    rotor = mw.load(SCENE)
    scene = mw.Scene(rotor.dt, gravity=(0, 0, 0))
    grid = {"count": (copies, 1, 1), "spacing": (0.01, 0, 0)}
    for name, node in rotor.nodes.items():
        scene.add(name, mw.RigidInertial(**node.given(), grid=grid) if name == "ball" else node)
    sim, steps, rounds = scene.build("cpu", worlds), max(4, 4_000_000 // (copies * worlds)), []
    for _ in range(5):
        started = time.perf_counter()
        sim.step(steps)
        rounds.append((time.perf_counter() - started) / (steps * copies * worlds))
    spins = sim.read("ball", "body.twist")[..., 5]
    if not (spins.min() > 0.0 and np.ptp(spins) == 0.0):
        raise SystemExit("The bodies do not all turn alike.")
    return np.median(rounds), peak_memory()


if __name__ == "__main__":
    print(f"{'copies':>10}{'worlds':>10}{'ns a body-step':>16}{'peak GB':>9}")
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for size in ((1000, 1), (1_000_000, 1), (1, 1000), (1, 1_000_000)):
            seconds, memory = pool.apply(measure, size)
            print(f"{size[0]:10,}{size[1]:10,}{1e9 * seconds:16.0f}{memory / 1e9:9.2f}")
