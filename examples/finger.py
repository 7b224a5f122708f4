"""A pneumatic finger of silicone curls round a bar as its chambers fill."""

from itertools import permutations

import numpy as np

import mime_warp as mw

CHAMBERS = 5
# The sizes of the cells, in m. Along the finger, a chamber is a wall, a hollow, a wall and a slit.
ALONG = np.tile([2.5e-3, 8e-3, 2.5e-3, 1e-3], CHAMBERS)[:-1]
ACROSS = np.array([2.5e-3, 7e-3, 7e-3, 2.5e-3])
UP = np.array([2.5e-3, 7e-3, 7e-3, 2.5e-3])
BAR, RADIUS = np.array([0.012, 0.0, -0.0145]), 0.013


def finger() -> mw.TetMesh:
    """A row of hollow blocks on one strip, with six tets to each cell."""
    planes = [np.append(0.0, sizes.cumsum()) for sizes in (ALONG, ACROSS, UP)]
    points = np.stack(np.meshgrid(*planes, indexing="ij"), axis=-1) - (0.0, ACROSS.sum() / 2, 0.0)
    is_solid = np.ones((len(ALONG), len(ACROSS), len(UP)), bool)
    is_solid[1::4, 1:-1, 1:-1] = is_solid[3::4, :, 1:] = False
    paths = np.array(
        [np.vstack([(0, 0, 0), steps]).cumsum(axis=0) for steps in permutations(np.eye(3, dtype=int))]
    )
    cells = np.argwhere(is_solid)[:, None, None]
    corners = cells + np.where(cells % 2, 1 - paths, paths)  # mirrored in turn, or the finger would twist
    used, tets = np.unique(np.ravel_multi_index(corners.T, points.shape[:3]).T, return_inverse=True)
    vertices, tets = points.reshape(-1, 3)[used], tets.reshape(-1, 4)
    is_inverted = np.linalg.det(vertices[tets[:, 1:]] - vertices[tets[:, :1]]) < 0
    return mw.TetMesh(vertices, np.where(is_inverted[:, None], tets[:, [0, 2, 1, 3]], tets))


scene = mw.Scene(dt=0.005, duration=0.2, gravity=(0, 0, 0))
root = [{"box": [(-1, -1, -1), (0, 1, 1)]}]
silicone = {"material": "yeoh", "coefficients": (1.1e5, 2e4, 0), "poisson": 0.45, "damping": 0.005}
scene.add("finger", mw.SoftBody(shape=finger(), pins=root, color=(0.93, 0.45, 0.25), **silicone))
scene.add("air", mw.Pressure(on="finger", pressure={"times": [0, 0.18], "values": [0, 6e4]}))
bar = {"type": "cylinder", "radius": RADIUS, "height": 0.03, "axis": (0, 1, 0)}
scene.add("bar", mw.Static(shape=bar, position=BAR))

if __name__ == "__main__":
    sim = scene.build()
    with sim.record(usd="finger.usdc", preview="finger.gif"):
        for _ in range(5):
            sim.run(0.04)
            x, _, z = sim.read("finger", "mesh.positions")[0, 0, -25::5].mean(axis=0) - BAR
            force = np.linalg.norm(sim.read("bar", "contact.wrench")[0, 0, :3])
            angle = np.degrees(np.arctan2(x, z)) % 360
            print(f"{sim.time[0]:.2f} s: {angle:.0f} degrees round the bar, which bears {force:.2f} N")
