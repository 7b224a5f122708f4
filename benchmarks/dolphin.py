"""Drags the published dolphin through its funnel, lets go of it, and measures how it recovers. It is slow."""

import argparse
import time
from pathlib import Path

import numpy as np
from results import SCENES, require_sound
from scipy.spatial.transform import Rotation

import mime_warp as mw

FILE = SCENES / "published" / "dolphin_funnel.toml"
PULL = 32.0  # s: as long as the gantry moves. The scene's own duration ends far sooner
# A stretched tet relaxes in `damping` times the square of its stretch, and the snout's reach 100 and more. So
# the damping fades once the pin lets go. When the snout is back, this much stops the swinging, in s.
SETTLING_DAMPING = 0.5
COUNTS = "newton_iterations", "substeps", "unconverged_steps"


def distortion(points: np.ndarray, rest: np.ndarray) -> float:
    """The furthest that a vertex is from the nearest rigid copy of the shape at rest, over its length."""
    own, other = points - points.mean(axis=0), rest - rest.mean(axis=0)
    fitted = Rotation.align_vectors(own, other)[0].apply(other)
    return float(np.linalg.norm(own - fitted, axis=1).max() / np.ptp(rest, axis=0).max())


def scene_with(damping: float) -> mw.Scene:
    """The published one, with a pin that can let go."""
    given = mw.load(FILE)
    scene = mw.Scene(dt=given.dt, up="y", gravity=(0, 0, 0))
    scene.contact_tabular().default_model(0.0)
    for name, node in given.nodes.items():
        if name == "dolphin":
            pins = [node.pins[0].given() | {"enabled": True}]
            node = mw.SoftBody(**node.given() | {"pins": pins, "damping": damping})
        scene.add(name, node)
    return scene


class Passage:
    def __init__(self, damping: float):
        self.sim = scene_with(damping).build()
        self.rest, surface = self.points(), self.sim.surface()
        self.tets = self.sim._engine.plan.models["dolphin"].tets
        funnel = surface.triangles[surface.owner == surface.owners.index("funnel")]
        self.outlet = surface.vertices[funnel, 0].max()
        self.measure()

    def points(self) -> np.ndarray:
        return self.sim.read("dolphin", "mesh.positions")[0, 0].copy()

    def measure(self) -> None:
        points = self.points()
        self.past, self.distorted = points[:, 0].min() - self.outlet, distortion(points, self.rest)
        now, at_rest = (each[self.tets[:, 1:]] - each[self.tets[:, :1]] for each in (points, self.rest))
        deformations = np.linalg.solve(at_rest, now)
        self.stretch = np.linalg.norm(deformations, 2, axis=(1, 2)).max()
        self.least_volume = np.linalg.det(deformations).min()

    def run(self, seconds: float) -> None:
        start = time.process_time()
        self.sim.run(seconds)
        report, surface = self.sim.report(), self.sim.surface()
        self.measure()
        print(
            f"{self.sim.time[0]:.1f} s: its tail is {self.past:.2f} m past the funnel;",
            f"distorted by {self.distorted:.2%}; greatest stretch {self.stretch:.2f};",
            f"least volume {self.least_volume:.3f}; {time.process_time() - start:.0f} s of CPU;",
            *(f"{key} {report[key]}" for key in COUNTS),
            flush=True,
        )
        require_sound(surface.vertices, surface.triangles, floor=-np.inf)
        assert self.least_volume > 0, "A tet is inverted."
        assert self.sim.time[0] < 2 * PULL, "It is stuck, or does not recover."


def main(damping: float, checkpoint: Path | None) -> None:
    passage = Passage(damping)
    sim = passage.sim
    if checkpoint and checkpoint.exists():
        sim.restore(checkpoint)
        passage.measure()
    while passage.past < 0.0:
        passage.run(0.2)
        if checkpoint:
            sim.save(checkpoint)
    sim.command("dolphin", "pins[0].enabled", False)
    while passage.stretch > 3.0:
        passage.run(0.4)
        damping /= 2
        sim.set("nodes.dolphin.damping", damping)
    sim.set("nodes.dolphin.damping", SETTLING_DAMPING)
    # It tumbles, which would keep it stretched.
    sim.write({"dolphin/mesh.velocities": np.zeros_like(sim.read("dolphin", "mesh.velocities"))})
    while passage.distorted > 0.01 or passage.stretch > 1.01:
        passage.run(0.4)
    assert sim.report()["unconverged_steps"] == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--damping", type=float, default=0.02, help="in s; the published scene has none")
    parser.add_argument("--checkpoint", type=Path, help="kept while it pulls, and resumed if it is there")
    main(**vars(parser.parse_args()))
