"""A guidewire with a magnetic tip is pushed along a vessel, and steered into another branch in each world."""

import numpy as np

import mime_warp as mw

BORE, TRUNK, BRANCH, FORK = 2e-3, 0.075, 0.035, 0.7  # m, m, m and rad
LENGTH, TIP, POINTS = 0.06, 0.01, 41  # m: of the wire and of its magnetic tip
FLUX, PUSH = 0.04, 0.035  # T, m
SIDES = np.array([1, -1])


def vessel() -> mw.TriMesh:
    """Three tubes that meet at the origin. Each begins on the two planes that part it from the others."""
    turns = np.exp(2j * np.pi * np.arange(20) / 20) * BORE
    arms = {-FORK: BRANCH, FORK: BRANCH, np.pi: TRUNK}
    halves = FORK, (np.pi - FORK) / 2, (np.pi - FORK) / 2  # of the angle to the next arm
    ring, quad = np.arange(20), np.array([[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])
    vertices, triangles = [], []
    for k, (heading, length) in enumerate(arms.items()):
        mouth = np.abs(turns.real) / np.tan(np.where(turns.real > 0, halves[k], halves[k - 1]))
        plan = (np.array([mouth, 0 * mouth + length]) + 1j * turns.real) * np.exp(1j * heading)
        vertices.append(np.dstack([plan.real, plan.imag, np.tile(turns.imag, (2, 1))]).reshape(-1, 3))
        triangles.append(40 * k + (ring[:, None] + quad[:, 0]) % 20 + 20 * quad[:, 1])
    return mw.TriMesh(np.concatenate(vertices), np.reshape(triangles, (-1, 3)))


scene = mw.Scene(dt=5e-3, duration=2.0, record_every=10)
scene.contact_tabular().default_model(0.1)
scene.add("vessel", mw.Static(shape=vessel(), color=(0.85, 0.35, 0.35)))
scene.add("feeder", mw.LabxGantry(displacement={"times": [0, 2], "values": [0, PUSH]}))

# The wire thins toward its tip, so that the field can bend it there.
x = np.linspace(-LENGTH, 0, POINTS)
wire = mw.Rod(
    points=np.outer(x, (1, 0, 0)),
    position=(-0.01, 0, 0),
    radius=np.interp(x, [-2 * TIP, -TIP], [4e-4, 2e-4]),
    young=2e7,
    density=2500,
    damping=0.005,
    pins=[{"vertices": [0, 1], "mount": "feeder.carriage"}],
    color=(0.2, 0.2, 0.25),
)
scene.add("wire", wire)
scene.add("coils", mw.UniformField(flux_density=(FLUX, 0, 0)))
tip = np.outer(x[1:] > -TIP, (1.5e5, 0, 0))  # A/m, for each segment
scene.add("magnet", mw.Magnetization(on="wire", magnetization=tip, field="coils"))
scene.add("lift", mw.Buoyancy(on="wire", fluid_density=1060))
scene.add("blood", mw.Drag(on="wire", viscosity=4e-3))

if __name__ == "__main__":
    sim = scene.build(worlds=len(SIDES))
    headings = 1.5 * FORK * SIDES[:, None]
    sim.command("coils", "flux_density", FLUX * np.dstack([np.cos(headings), np.sin(headings), 0 * headings]))
    with sim.record(usd="guidewire.usdc", preview="guidewire.png"):
        sim.run(2.0)
    for side, end in zip(("left", "right"), 1e3 * sim.read("wire", "mesh.positions")[:, 0, -1], strict=True):
        print(f"{side}: the tip is at {end[0]:.1f} {end[1]:.1f} {end[2]:.1f} mm")
