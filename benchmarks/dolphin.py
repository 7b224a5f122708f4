"""Drags the published dolphin through its funnel, lets go of it, and measures how it recovers. It is slow.

python benchmarks/dolphin.py [CHECKPOINT.npz]

While it pulls, it keeps that checkpoint, and goes on from it if it is there.
"""

import sys
import time
from pathlib import Path

import numpy as np
from results import SCENES
from scipy.spatial.transform import Rotation

import mime_warp as mw

FILE = SCENES / "published" / "dolphin_funnel.toml"
PULL = 32.0  # s: as long as the gantry moves. The scene's own duration ends far sooner
# In s: the scene has none, so it would go on swinging. It comes only once the snout has snapped back, since
# a damped strain relaxes more slowly by the square of its stretch.
DAMPING = 0.5


def distortion(points: np.ndarray, rest: np.ndarray) -> float:
    """The furthest that a vertex is from the nearest rigid copy of the shape at rest, over its length."""
    own, other = points - points.mean(axis=0), rest - rest.mean(axis=0)
    fitted = Rotation.align_vectors(own, other)[0].apply(other)
    return float(np.linalg.norm(own - fitted, axis=1).max() / np.ptp(rest, axis=0).max())


def main(checkpoint: Path | None = None) -> None:
    given = mw.load(FILE)
    scene = mw.Scene(dt=given.dt, up="y", gravity=(0, 0, 0))
    scene.contact_tabular().default_model(0.0)
    for name, node in given.nodes.items():
        if name == "dolphin":
            node = mw.SoftBody(**node.given() | {"pins": [node.pins[0].given() | {"enabled": True}]})
        scene.add(name, node)
    sim = scene.build()
    rest, surface = sim.read("dolphin", "mesh.positions")[0, 0], sim.surface()
    outlet = surface.vertices[surface.triangles[surface.owner == surface.owners.index("funnel")], 0].max()
    if checkpoint and checkpoint.exists():
        sim.restore(checkpoint)

    def run(seconds: float) -> tuple[float, float]:
        start = time.process_time()
        sim.run(seconds)
        report = sim.report()
        points = sim.read("dolphin", "mesh.positions")[0, 0]
        past, distorted = points[:, 0].min() - outlet, distortion(points, rest)
        print(
            f"{sim.time[0]:.1f} s: its tail is {past:.2f} m past the funnel, distorted by {distorted:.2%};",
            f"{time.process_time() - start:.0f} s of CPU;",
            *(f"{key} {report[key]}" for key in ("newton_iterations", "substeps", "unconverged_steps")),
            flush=True,
        )
        return past, distorted

    while run(0.2)[0] < 0.0:
        assert sim.time[0] < PULL, "It is stuck."
        if checkpoint:
            sim.save(checkpoint)
    sim.command("dolphin", "pins[0].enabled", False)
    run(4.0)
    sim.set("nodes.dolphin.damping", DAMPING)
    assert [run(1.0) for _ in range(4)][-1][1] < 0.01, "It has not recovered."
    assert sim.report()["unconverged_steps"] == 0


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
