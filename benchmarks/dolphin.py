"""Drags the published dolphin through its funnel, lets go of it, and measures how it recovers. It is slow.

python benchmarks/dolphin.py
"""

from pathlib import Path

import numpy as np
from results import SCENES
from scipy.spatial.transform import Rotation

import mime_warp as mw

FILE = SCENES / "published" / "dolphin_funnel.toml"
DAMPING = 0.5  # s, once it is let go: the scene has none, so it would go on swinging


def distortion(points: np.ndarray, rest: np.ndarray) -> float:
    """The furthest that a vertex is from the nearest rigid copy of the shape at rest, over its length."""
    own, other = points - points.mean(axis=0), rest - rest.mean(axis=0)
    fitted = Rotation.align_vectors(own, other)[0].apply(other)
    return float(np.linalg.norm(own - fitted, axis=1).max() / np.ptp(rest, axis=0).max())


def main(file: Path = FILE) -> None:
    given = mw.load(file)
    scene = mw.Scene(dt=given.dt, up="y", gravity=(0, 0, 0))
    scene.contact_tabular().default_model(0.0)
    for name, node in given.nodes.items():
        if name == "dolphin":
            node = mw.SoftBody(**node.given() | {"pins": [node.pins[0].given() | {"enabled": True}]})
        scene.add(name, node)
    sim = scene.build()
    rest, surface = sim.read("dolphin", "mesh.positions")[0, 0], sim.surface()
    outlet = surface.vertices[surface.triangles[surface.owner == surface.owners.index("funnel")], 0].max()

    def run(seconds: float) -> tuple[float, float]:
        sim.run(seconds)
        points = sim.read("dolphin", "mesh.positions")[0, 0]
        past, distorted = points[:, 0].min() - outlet, distortion(points, rest)
        print(f"{sim.time[0]:.1f} s: its tail is {past:.2f} m past the funnel, distorted by {distorted:.2%}")
        return past, distorted

    while run(0.4)[0] < 0.0:
        assert sim.time[0] < 2 * given.duration, "It is stuck."
    sim.command("dolphin", "pins[0].enabled", False)
    sim.set("nodes.dolphin.damping", DAMPING)
    assert [run(1.0) for _ in range(4)][-1][1] < 0.01, "It has not recovered."
    assert sim.report()["unconverged_steps"] == 0


if __name__ == "__main__":
    main()
