"""How the rebound of the published golf ball depends on the step. It takes minutes.

python benchmarks/golf_ball.py
"""

import numpy as np
from results import SCENES

from mime_warp.importers.scene_file import read_scene


def rebound(dt):
    """The speed of the ball's centre of mass at the scene's end, in m/s, and the run's report."""
    scene = read_scene(SCENES / "published" / "golf_ball.toml", [f"world.dt={dt}"])
    sim = scene.build()
    sim.run(0.0024)
    masses = scene._description.plan().models["ball"].masses
    return -np.average(sim.read("ball", "mesh.velocities")[0, 0, :, 0], weights=masses), sim.report()


if __name__ == "__main__":
    for dt in (2e-5, 5e-6):
        speed, report = rebound(dt)
        print(
            f"dt {dt:g} s: {speed:.2f} m/s, with {report['unconverged_steps']} unconverged steps", flush=True
        )
