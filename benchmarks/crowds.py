"""Times beads that settle towards a floor, each in the flow of all the others."""

import numpy as np
from results import timed

import mime_warp as mw

RADIUS, SPACING = 1e-6, 6e-6


def settling(counts):
    places = SPACING * (np.indices(counts).reshape(3, -1).T + np.array([0, 0, 1]))
    places += np.random.default_rng(0).uniform(-RADIUS, RADIUS, places.shape)
    scene = mw.Scene(dt=1e-3)
    scene.add("floor", mw.HalfSpace())
    scene.add("beads", mw.RigidInertial(shape={"type": "sphere", "radius": RADIUS}, position=places))
    scene.add("water", mw.Drag(on="beads", viscosity=1e-3))
    return scene


if __name__ == "__main__":
    for counts in ((5, 3, 2), (10, 10, 3), (20, 20, 3)):
        sim = settling(counts).build("cpu")
        sim.step(2)
        print(f"{np.prod(counts)} beads: {1e3 * timed(sim.step, 5) / 5:.1f} ms a step")
