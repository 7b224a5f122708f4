"""Counts the launches of a step as a GPU would make them. It needs no GPU."""

from results import SCENES

import mime_warp as mw

MOST = 600


def rows():
    for name in ("pile.toml", "cloth.toml"):
        scene = mw.load(SCENES / name)
        sim, steps = scene.build("cpu", stages=True), round(scene.duration / scene.dt)
        sim.step(steps)
        print(f"A step of {name} is {sim.report()['launches'] / steps:.0f} launches. The aim is {MOST}.")
    return []
