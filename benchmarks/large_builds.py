"""Times long chains and many separate nodes against small ones, and weighs a world."""

import numpy as np
from growing_scenes import separate_cubes
from results import Row, timed, unconverged

import mime_warp as mw
from mime_warp.backend.memory import Role

LINK = 0.05  # m
TURNS, STEPS = 5, 20


def chain(joints):
    """It hangs from the world by ball joints, and is let go 0.3 rad from the vertical."""
    scene, way = mw.Scene(dt=0.002), np.array([np.sin(0.3), 0, -np.cos(0.3)])
    shape = {"type": "capsule", "radius": 0.1 * LINK, "height": 0.8 * LINK}
    turned = (np.cos(0.15), 0, -np.sin(0.15), 0)
    for k in range(joints):
        scene.add(
            f"link {k}", mw.RigidInertial(shape=shape, position=(k + 0.5) * LINK * way, orientation=turned)
        )
        above = {"b": f"link {k - 1}"} if k else {}
        scene.add(f"joint {k}", mw.Joint(type="ball", a=f"link {k}", anchor_a=(0, 0, LINK / 2), **above))
    return scene


def started(make, size, worlds=1):
    sim = make(size).build("cpu", worlds, threads=1)
    sim.step()
    return sim


def build_times(make, sizes):
    """To the end of the first step, with the kernels loaded."""
    started(make, min(sizes))
    return [timed(started, make, size) for size in sizes]


def bytes_of_world():
    """On the device, for one more world of a cube that lies on a floor."""
    totals = []
    for worlds in (10_000, 20_000):
        sim = started(separate_cubes, 1, worlds)
        sim.step(10)
        totals.append(sum(array.capacity for array in sim._engine.stepper.memory.arrays(*Role)))
    return (totals[1] - totals[0]) / 10_000


def rows():
    sims = [started(chain, joints) for joints in (300, 30)]
    steps = np.sum([[timed(sim.step, STEPS) for sim in sims] for _ in range(TURNS)], axis=0) / (TURNS * STEPS)
    print(f"A world of one cube on a floor takes {bytes_of_world() / 1e3:.1f} kB. The aim is 10 kB.")
    return [
        Row("a chain of 300 ball joints", "30 joints", *steps, most=15, remarks=unconverged(*sims)),
        Row("building it", "30 joints", *build_times(chain, (300, 30)), most=15),
        Row("building 10,000 separate nodes", "1,000", *build_times(separate_cubes, (10_000, 1000)), most=11),
    ]
