"""Designs the magnetisation of a clamped strip, so that a uniform field bends it into a wanted curve."""

import numpy as np
from scipy.optimize import minimize

import mime_warp as mw
from mime_warp.arrays import Floats

CELL, CELLS = 3e-4, 14  # m, and how many lie along the strip. The first is clamped
STRENGTH, FLUX, STEPS = 6e4, 5e-3, 25  # A/m, T, and the steps in which it settles
SETTING = "nodes.matter.magnetization"

# The wanted curve rises and falls again, as (x, z) at the end of each cell.
slopes = 0.6 * np.sin(1.5 * np.pi * np.arange(CELLS) / (CELLS - 1))
WANTED = CELL * np.column_stack([np.cos(slopes), np.sin(slopes)]).cumsum(axis=0)


def make_scene() -> mw.Scene:
    scene = mw.Scene(dt=4e-3, gravity=(0, 0, 0), tolerance=1e-7)
    sheet = {"type": "sheet", "size": (CELLS * CELL, 2 * CELL), "cells": (CELLS, 1)}
    rubber = {"thickness": 1.85e-4, "density": 1860, "young": 8.5e4, "damping": 0.03}
    clamp = [{"vertices": [0, 1, 2, 3]}]
    scene.add(
        "strip", mw.Shell(shape=sheet, position=(CELLS * CELL / 2, 0, 0), pins=clamp, collide=False, **rubber)
    )
    scene.add("coils", mw.UniformField(flux_density=(0, 0, FLUX)))
    scene.add("matter", mw.Magnetization(on="strip", magnetization=(0, 0, STRENGTH), field="coils"))
    return scene


def along(angles: Floats) -> Floats:
    """(triangles, 3) A/m, from each cell's angle, which leans from z toward x."""
    return STRENGTH * np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]).repeat(2, axis=0)


def misses_of(sim: mw.Simulation) -> Floats:
    """(cells, 2, 2) in cells' lengths: of the two vertices at the end of each cell, along x and z."""
    return (sim.read("strip", "mesh.positions")[0, 0, 2:, ::2].reshape(CELLS, 2, 2) - WANTED[:, None]) / CELL


def loss_and_gradient(angles: Floats, sim: mw.Simulation) -> tuple[float, Floats]:
    sim.reset()
    sim.set(SETTING, along(angles)[None, :])
    with sim.tape() as tape:
        sim.step(STEPS)
    misses, slope = misses_of(sim), np.zeros((2 * CELLS + 2, 3))
    slope[2:, ::2] = misses.reshape(-1, 2) / CELL
    tape.seed({"strip/mesh.positions": slope})
    by_angles = tape.gradient(SETTING)[SETTING][0] * along(angles + np.pi / 2)
    print(f"the curve is off by at most {1e6 * CELL * np.linalg.norm(misses, axis=2).max():.0f} um")
    return 0.5 * float(np.square(misses).sum()), by_angles.reshape(CELLS, -1).sum(axis=1)


def main() -> None:
    sim = make_scene().build()
    found = minimize(loss_and_gradient, np.zeros(CELLS), (sim,), "L-BFGS-B", jac=True, options={"maxfun": 9})
    sim.reset()
    sim.set(SETTING, along(found.x)[None, :])
    with sim.record(usd="strip.usdc", preview="strip.png"):
        sim.step(STEPS)
    print("angles:", *np.degrees(found.x).round().astype(int))


if __name__ == "__main__":
    main()
