"""Superparamagnetic beads chain up in a field. Without it, a gentle shear parts them again."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

import mime_warp as mw

RADIUS, FLUX, SHEAR, VISCOSITY = 2.25e-6, 3e-3, 1.0, 1e-3  # m, T, 1/s, Pa s
FIELD_TIME = 1.0  # s


def make_scene() -> mw.Scene:
    cells = np.indices((4, 6, 1)).reshape(3, -1).T - (1.5, 2.5, 0)
    jitter = np.random.default_rng(0).uniform(-0.15, 0.15, cells.shape)
    scene = mw.Scene(dt=5e-3, duration=3.0, gravity=(0, 0, 0), record_every=10)
    scene.contact_tabular().default_model(friction=0.0)
    bead = {"type": "sphere", "radius": RADIUS, "resolution": 10}
    positions = RADIUS * np.array([7.0, 4.0, 4.0]) * (cells + jitter)
    scene.add("beads", mw.RigidInertial(shape=bead, density=1600, position=positions))
    switched_off = {"times": [FIELD_TIME, FIELD_TIME + 0.01], "values": [(0, FLUX, 0), (0, 0, 0)]}
    scene.add("coils", mw.UniformField(flux_density=switched_off))
    scene.add("iron", mw.InducedMagnet(on="beads", field="coils", susceptibility=1.4, saturation=3e4))
    scene.add("flow", mw.ShearFlow(gradient=[(0, SHEAR, 0), (0, 0, 0), (0, 0, 0)]))
    # Stokes's drag on each bead alone, which is quick. Give `viscosity` to have them feel each other's flow.
    resistance = np.pi * VISCOSITY * np.diag([6 * RADIUS] * 3 + [8 * RADIUS**3] * 3)
    scene.add("water", mw.Drag(on="beads", resistance=resistance, flow="flow"))
    return scene


def chain_lengths(sim: mw.Simulation) -> np.ndarray:
    touching = squareform(pdist(sim.read("beads", "body.pose")[0, :, :3])) < 2.1 * RADIUS
    return np.bincount(connected_components(touching)[1])


def main() -> None:
    scene = make_scene()
    sim = scene.build()
    with sim.record(usd="beads.usdc", preview="beads.gif"):
        for _ in range(6):
            sim.run(scene.duration / 6)
            lengths = chain_lengths(sim)
            print(f"{sim.time[0]:.2f} s: {len(lengths)} groups, the largest of {lengths.max()} beads")
    print("Wrote beads.usdc and beads.gif.")


if __name__ == "__main__":
    main()
