"""Three hundred magnetic beads on a slippery floor gather into chains along a field."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

import mime_warp as mw

RADIUS, MOMENT = 5e-4, (5e-6, 0, 0)  # m, A m^2


def make_scene() -> mw.Scene:
    cells = np.indices((20, 15)).reshape(2, -1).T
    places = 4.4 * RADIUS * (cells + np.random.default_rng(0).uniform(-0.25, 0.25, cells.shape))
    scene = mw.Scene(dt=4e-3, duration=2.0, record_every=5)
    scene.contact_tabular().default_model(friction=0.0)
    scene.add("floor", mw.HalfSpace())
    bead = {"type": "sphere", "radius": RADIUS, "resolution": 10}
    positions = np.column_stack([places, np.full(len(places), RADIUS)])
    scene.add("beads", mw.RigidInertial(shape=bead, density=2000, position=positions))
    scene.add("coils", mw.UniformRotating(magnitude=2e-3))
    scene.add("dipoles", mw.PointDipole(mount="beads", moment=MOMENT))
    scene.add("magnets", mw.PermanentMagnet(on="beads", moment=MOMENT, field=["coils", "dipoles"]))
    scene.add("lift", mw.Buoyancy(on="beads", fluid_density=970))
    scene.add("oil", mw.Drag(on="beads", viscosity=0.1))
    return scene


def chain_lengths(sim: mw.Simulation) -> np.ndarray:
    touching = squareform(pdist(sim.read("beads", "body.pose")[0, :, :3])) < 2.05 * RADIUS
    return np.bincount(connected_components(touching)[1])


def main() -> None:
    scene = make_scene()
    sim = scene.build()
    with sim.record(usd="beads.usdc", preview="beads.png"):
        for _ in range(4):
            sim.run(scene.duration / 4)
            lengths = chain_lengths(sim)
            print(f"{sim.time[0]:.1f} s: {len(lengths)} chains, the longest of {lengths.max()} beads")
    print("Wrote beads.usdc and beads.png.")


if __name__ == "__main__":
    main()
