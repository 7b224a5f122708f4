"""Times a pile of 200 cubes in mime_warp and in the ipctk baseline, side by side."""

import argparse
import os
import platform
import time
from pathlib import Path

import ipctk
import numpy as np
from ipctk_baseline import IpcBaseline

import mime_warp as mw

SCENE = Path(__file__).resolve().parents[2] / "shared" / "scenes" / "pile.toml"


def baseline_for(scene, stiffness):
    """The same cubes, start and settings."""
    plan = scene._plan()
    cubes, scales = plan.parts["cubes"], plan.scales["cubes"]
    body = cubes.surface.vertices, cubes.surface.triangles, cubes.poses, cubes.masses[0], cubes.inertia[0, 0]
    friction = plan.conditions.contacts._default.friction
    return IpcBaseline(*body, scene.dt, scales.gap, scales.stick_speed, friction, scales.tolerance, stiffness)


def is_sound(vertices, triangles):
    mesh = ipctk.CollisionMesh(vertices, ipctk.edges(triangles), triangles)
    return vertices[:, 2].min() > 0.0 and not ipctk.has_intersections(mesh, vertices)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", type=Path, default=SCENE)
    parser.add_argument("--steps", type=int, help="by default, the scene's duration")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--stiffness", type=float, default=1e5, help="the baseline's first, in ipctk's units")
    options = parser.parse_args()
    scene = mw.load(options.scene)
    steps = options.steps or round(scene.duration / scene.dt)
    sim, baseline = scene.build(options.device), baseline_for(scene, options.stiffness)

    seconds = np.zeros(2)
    for step in range(1, steps + 1):
        # In turn, so that a busy moment of the machine slows both.
        for index, advance in enumerate((sim.step, baseline.step)):
            started = time.perf_counter()
            advance()
            seconds[index] += time.perf_counter() - started
        surface = sim.surface()
        if not (
            is_sound(surface.vertices, surface.triangles) and is_sound(baseline.vertices(), surface.triangles)
        ):
            raise SystemExit(f"Step {step} intersects.")
        if step % 25 == 0:
            print(f"step {step}: {seconds[0]:.2f} s against {seconds[1]:.1f} s", flush=True)

    report = sim.report()
    rows = [
        (
            f"mime_warp ({report['device']})",
            report["newton_iterations"],
            report["unconverged_steps"],
            surface.vertices,
        ),
        (
            f"ipctk ({ipctk.get_num_threads()} threads)",
            baseline.newton_iterations,
            baseline.unconverged_steps,
            baseline.vertices(),
        ),
    ]
    print(f"\n{steps} steps on {os.cpu_count()} cores ({platform.machine()}); no frame of either intersects")
    print(f"{'':20}{'ms a step':>10}{'Newton a step':>15}{'unconverged':>13}{'mean height, m':>16}")
    for (name, iterations, unconverged, vertices), spent in zip(rows, seconds, strict=True):
        pace, height = 1e3 * spent / steps, vertices[:, 2].mean()
        print(f"{name:20}{pace:10.1f}{iterations / steps:15.1f}{unconverged:13}{height:16.3f}")
    print(f"mime_warp is {seconds[1] / seconds[0]:.1f} times as fast.")


if __name__ == "__main__":
    main()
