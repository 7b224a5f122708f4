"""Two grips pull a loose overhand knot tight. The rope slides on itself with friction, and never crosses."""

import numpy as np

import mime_warp as mw
from mime_warp.arrays import Floats

RADIUS, PULL, GRIP_MASS = 3e-3, 20.0, 0.2  # m, N and kg
SEGMENTS, FRICTION = 80, 0.3

# A trefoil that is cut open, with its ends drawn out along x. Its points are then spaced evenly.
t = np.linspace(-np.pi, np.pi, 500)
tails = 10 * np.sign(t) * np.maximum(np.abs(t) - 2.3, 0) ** 2
curve = 0.015 * np.column_stack(
    [tails - np.sin(t) - 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), np.sin(3 * t)]
)
along = np.append(0, np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1)))
points = np.column_stack([np.interp(np.linspace(0, along[-1], SEGMENTS + 1), along, c) for c in curve.T])

scene = mw.Scene(dt=2e-3, duration=1.0, gravity=(0, 0, 0), record_every=10)
scene.contact_tabular().default_model(FRICTION)
for name, end, sign in (("left", 0, -1), ("right", SEGMENTS, 1)):
    ball = {"type": "sphere", "radius": 3 * RADIUS}
    scene.add(name, mw.RigidInertial(shape=ball, mass=GRIP_MASS, position=points[end], collide=False))
    pull = {"times": [0, 1], "values": [(0, 0, 0), (sign * PULL, 0, 0)]}
    scene.add(f"{name} pull", mw.Wrench(on=name, force=pull))
pins = [{"vertices": [0], "mount": "left"}, {"vertices": [SEGMENTS], "mount": "right"}]
scene.add("rope", mw.Rod(points=points, radius=RADIUS, young=5e6, damping=5e-3, pins=pins))


def taken_up(rope: Floats) -> float:
    """How much of the rope is in the knot, in diameters."""
    length = np.linalg.norm(np.diff(rope, axis=0), axis=1).sum()
    return float(length - np.linalg.norm(rope[-1] - rope[0])) / (2 * RADIUS)


if __name__ == "__main__":
    sim = scene.build()
    with sim.record(usd="knot.usdc", preview="knot.gif"):
        for _ in range(5):
            sim.run(0.2)
            taken = taken_up(sim.read("rope", "mesh.positions")[0, 0])
            print(f"{sim.time[0]:.1f} s: the knot takes up {taken:.1f} diameters of rope")
