"""A bead in oil, and its walls, which the tests of hydrodynamics share."""

import numpy as np
from scenes import NO_GRAVITY, ball, first, scene_of

import mime_warp as mw

RADIUS, VISCOSITY = 1e-3, 1.0
SLIDING, TURNING = 6 * np.pi * VISCOSITY * RADIUS, 8 * np.pi * VISCOSITY * RADIUS**3
FORCE = 1e-7


def bead(height=0.0, drag=None, **settings):
    return {
        "bead": mw.RigidInertial(**{"shape": ball(RADIUS), "position": (0, 0, height * RADIUS)} | settings),
        "oil": mw.Drag(on="bead", viscosity=VISCOSITY, **(drag or {})),
    }


def twist_under(nodes, force=(0, 0, 0), torque=(0, 0, 0), steps=4, **settings):
    push = {"push": mw.Wrench(on="bead", force=force, torque=torque)}
    sim = scene_of(nodes | push, **NO_GRAVITY, **{"dt": 0.02} | settings).build()
    sim.step(steps)
    return sim.read("bead", "body.twist")[0].squeeze()


def resistance_in(nodes, **settings):
    sim = scene_of(nodes, **NO_GRAVITY, **settings).build()
    sim.step()
    sizes = np.sqrt(np.repeat([SLIDING, TURNING], 3))
    return first(sim, "bead", "body.resistance") / np.outer(sizes, sizes)


def tube(kind, radius, axis=(0, 0, 1)):
    if kind == "confinement":
        return mw.Confinement(on="bead", surface={"type": "tube", "radius": radius, "axis": axis})
    turn = np.append(1 + axis[2], np.cross((0, 0, 1), axis))
    return mw.Static(
        shape={"type": "tube", "radius": radius, "height": 20 * radius, "resolution": 64}, orientation=turn
    )


def brenner(height):
    a = np.arccosh(height)
    n = np.arange(1, 100 / a)
    top = 2 * np.sinh((2 * n + 1) * a) + (2 * n + 1) * np.sinh(2 * a)
    bottom = 4 * np.sinh((n + 0.5) * a) ** 2 - ((2 * n + 1) * np.sinh(a)) ** 2
    return 4 / 3 * np.sinh(a) * np.sum(n * (n + 1) / ((2 * n - 1) * (2 * n + 3)) * (top / bottom - 1))
