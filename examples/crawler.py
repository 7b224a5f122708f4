"""A magnetised strip peels off the floor, and wriggles along it under water, in a rotating field."""

import numpy as np

import mime_warp as mw

LENGTH, WIDTH, CELLS = 4e-3, 1.5e-3, 16

# One whole wave of magnetisation lies along the strip. In a rotating field, a bend travels along it.
phases = 2 * np.pi * (np.arange(CELLS) + 0.5) / CELLS
wave = 6e4 * np.column_stack([np.cos(phases), np.zeros(CELLS), np.sin(phases)])

scene = mw.Scene(dt=2e-4, duration=1.0, record_every=25)
scene.contact_tabular().default_model(0.8)
scene.add("floor", mw.HalfSpace())
sheet = {"type": "sheet", "size": (LENGTH, WIDTH), "cells": (CELLS, 2)}
scene.add("strip", mw.Shell(shape=sheet, thickness=1.85e-4, density=1860, young=8.5e4, poisson=0.45))
ramp = {"times": [0, 0.1], "values": [0, 2e-3]}
scene.add("coils", mw.UniformRotating(magnitude=ramp, frequency=10, axis=(0, -1, 0)))
# The sheet lists its triangles across its width first, two to a cell.
scene.add("matter", mw.Magnetization(on="strip", magnetization=wave.repeat(4, axis=0), field="coils"))
scene.add("lift", mw.Buoyancy(on="strip"))
scene.add("water", mw.Drag(on="strip", viscosity=1e-3))

if __name__ == "__main__":
    sim = scene.build()
    with sim.record(usd="crawler.usdc", preview="crawler.gif"):
        for _ in range(10):
            sim.run(0.1)
            points = 1e3 * sim.read("strip", "mesh.positions")[0, 0]
            print(f"{sim.time[0]:.1f} s: at {points[:, 0].mean():.2f} mm, {np.ptp(points[:, 2]):.2f} mm high")
