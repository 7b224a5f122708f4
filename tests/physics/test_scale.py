"""With default settings, size and place change nothing."""

from functools import cache

import numpy as np
import pytest
from scenes import ball, box, first, on_floor, scene_of, sheet

import mime_warp as mw

STEPS = 30
# Lengths and moduli go by `s`, and times, speeds and magnetic fields by its root. `at` places a point.


def sliding_and_tipping(s, at):
    root = s**0.5
    return {
        "ramp": mw.Static(
            shape=box(0.5 * s, 0.3 * s, 0.02 * s), position=at(0, 0, 0.06), orientation=(1, 0, 0.1, 0)
        ),
        "slider": mw.RigidInertial(
            shape=box(0.05 * s),
            position=at(-0.1, 0, 0.12),
            orientation=(1, 0, 0.1, 0),
            velocity=(0.5 * root, 0, 0),
        ),
        "tipper": mw.RigidInertial(shape=box(0.1 * s), position=at(0, 0.5, 0.08), orientation=(1, 0.1, 0, 0)),
        "stack": mw.RigidInertial(shape=box(0.1 * s), position=[at(0, 1, 0.05), at(0.02, 1, 0.15)]),
    }


def soft_matter(s, at):
    return {
        "block": mw.AffineBody(shape=box(0.1 * s), position=at(0, 0, 0.06), stiffness=1e7 * s),
        "jelly": mw.SoftBody(
            shape=box(0.06 * s, cells=(2, 2, 2)), position=at(0.005, 0.003, 0.16), young=1e4 * s
        ),
        "flag": mw.Shell(
            shape=sheet(0.2 * s, 0.1 * s, 6, 3),
            position=at(0.4, 0, 0.1),
            thickness=1e-3 * s,
            young=1e6 * s,
            strain_limit=1.1,
            pins=[{"box": [at(0.29, -1, 0), at(0.31, 1, 1)]}],
        ),
    }


def mechanism(s, at):
    return {
        "motor": mw.Motor(position=at(0, 0, 0.03)),
        "paddle": mw.Part(mount="motor.rotor", shape=box(0.4 * s, 0.02 * s, 0.04 * s), density=700),
        "spin": mw.Drive(joint="motor.shaft", mode="velocity", target=2 / s**0.5),
        "puck": mw.RigidInertial(shape=box(0.05 * s), position=at(0.12, 0.07, 0.025)),
        "door": mw.RigidInertial(shape=box(0.2 * s, 0.05 * s, 0.02 * s), position=at(0.1, 1, 0.08)),
        "hinge": mw.Joint(type="hinge", a="door", anchor_a=(-0.1 * s, 0, 0), axis=(0, 1, 0)),
        "rod": mw.RigidInertial(shape=box(0.2 * s, 0.02 * s, 0.02 * s), position=at(0.1, 2, 0.5)),
        "pivot": mw.Joint(type="hinge", a="rod", anchor_a=(-0.1 * s, 0, 0), axis=(0, 1, 0)),
        "servo": mw.Drive(joint="pivot", target=0.5),
    }


def magnet_in_oil(s, at):
    return {
        "bead": mw.RigidInertial(shape=ball(0.01 * s), density=3000, position=at(0, 0, 0.1)),
        "coils": mw.UniformRotating(magnitude=5e-3 * s**0.5, frequency=2 / s**0.5),
        "source": mw.PointDipole(position=at(0.1, 0, 0.1), moment=(20 * s**3.5, 0, 0)),
        "magnet": mw.PermanentMagnet(on="bead", moment=(0.02 * s**3.5, 0, 0), field=["coils", "source"]),
        "lift": mw.Buoyancy(on="bead"),
        "oil": mw.Drag(on="bead", viscosity=s**1.5),
        "wall": mw.Confinement(
            on="bead", surface={"type": "sphere", "position": at(0, 0, 0.1), "radius": 0.03 * s}
        ),
    }


@cache
def ending(nodes, s=1.0, origin=(0, 0, 0)):
    """Each surface vertex's start and end, as it would be at a scale of 1 around the origin."""
    placed = nodes(s, lambda *point: s * np.array(point) + origin)
    sim = scene_of({"floor": mw.HalfSpace(position=origin), **placed}, dt=0.01 * s**0.5).build()
    start = sim.surface().vertices
    sim.step(STEPS)
    assert sim.report()["unconverged_steps"] == 0
    return (start - origin) / s, (sim.surface().vertices - origin) / s


@pytest.mark.parametrize("nodes", [sliding_and_tipping, soft_matter, mechanism, magnet_in_oil])
@pytest.mark.parametrize(
    "change", [{"s": 1e-3}, {"s": 1e2}, {"origin": (600, -700, 400)}], ids=["small", "large", "far"]
)
def test_a_scene_gives_the_same_result(nodes, change, record_property):
    start, end = ending(nodes)
    error = np.abs(ending(nodes, **change)[1] - end).max() / np.abs(end - start).max()
    record_property("error", error)
    assert np.abs(end - start).max() > 0.02
    assert error < 1e-3  # rounding may change how many iterations a step takes


def test_a_millimetre_of_steel_keeps_its_inertia():
    mass, torque = 7.8e-6, 1e-12
    cube = mw.RigidInertial(shape=box(1e-3), density=7800, position=(0, 0, 1))
    sim = on_floor(cube=cube, twist=mw.Wrench(on="cube", torque=(0, torque, 0))).build()
    sim.run(0.1)
    assert first(sim, "cube", "body.twist")[4] == pytest.approx(0.1 * torque / (mass * 1e-6 / 6), rel=1e-9)
