"""Times the backward pass against the steps that it goes back through, for one number and for a thousand."""

from typing import NamedTuple

import numpy as np
from results import ROOT, Row, timed, unconverged

import mime_warp as mw

ROUNDS, MOST = 3, 3
FRICTION = "contact.default.friction"


class Case(NamedTuple):
    name: str
    scene: mw.Scene
    steps: int
    port: str  # of the loss
    one: tuple[str, float]  # a setting, and its value
    many: str  # a path with at least a thousand numbers
    worlds: int = 1


def box(*size, **rest):
    return {"type": "box", "size": size, **rest}


def on_floor(**nodes):
    scene = mw.Scene(dt=0.01)
    for name, node in {"floor": mw.HalfSpace(), **nodes}.items():
        scene.add(name, node)
    return scene


def sled():
    body = mw.RigidInertial(shape=box(0.2, 0.1, 0.05), mass=1, position=(0, 0, 0.025))
    scene = on_floor(sled=body, push=mw.Wrench(on="sled", force=(5, 1, 0)))
    return Case("a sled", scene, 400, "sled/body.pose", (FRICTION, 0.5), "push/force")


def pile():
    places = [
        (0.12 * (k % 2) + 0.02 * (k // 4), 0.12 * (k // 2 % 2), 0.06 + 0.12 * (k // 4)) for k in range(12)
    ]
    cubes = mw.RigidInertial(
        shape=box(0.1, 0.1, 0.1), position=places, velocity=np.tile((0.5, 0, 0), (12, 1))
    )
    given = "cubes/body.pose", (FRICTION, 0.5), "nodes.cubes.velocity"
    return Case("32 worlds of 12 cubes", on_floor(cubes=cubes), 20, *given, worlds=32)


def arm():
    start = {"shoulder": -0.9, "elbow": 1.2, "lift": -0.09, "wrist": -0.6}
    sweep = {"times": [0, 2.5], "values": [list(start.values()), [-0.2, *list(start.values())[1:]]]}
    scene = on_floor(
        robot=mw.Arm(urdf=ROOT / "assets" / "scara.urdf", joint_positions=start),
        servos=mw.Drive(joint=[f"robot.{name}" for name in start], target=sweep),
        box=mw.RigidInertial(shape=box(0.06, 0.06, 0.04), mass=0.2, position=(0.245, 0, 0.02)),
    )
    return Case(
        "an arm that pushes a box", scene, 250, "box/body.pose", ("nodes.box.mass", 0.2), "servos/target"
    )


def soft_block():
    shape = box(0.1, 0.1, 0.1, cells=(6, 6, 6))
    scene = on_floor(block=mw.SoftBody(shape=shape, young=2e4, position=(0, 0, 0.07), velocity=(0.5, 0, 0)))
    given = "block/mesh.positions", ("nodes.block.young", 2e4), "block/mesh.velocities"
    return Case("a soft block", scene, 50, *given)


def cloth():
    sheet = {"type": "sheet", "size": (0.5, 0.5), "cells": (18, 18)}
    scene = on_floor(
        ball=mw.Static(shape={"type": "sphere", "radius": 0.12}, position=(0, 0, 0.12)),
        cloth=mw.Shell(shape=sheet, young=1e5, thickness=1e-3, position=(0.01, 0, 0.25)),
    )
    given = "cloth/mesh.positions", ("nodes.cloth.young", 1e5), "cloth/mesh.positions"
    return Case("a cloth on a ball", scene, 40, *given)


def screw():
    given = "screw/body.pose", ("nodes.coils.frequency", 20.0), "coils/axis"
    return Case("a screw in a vessel", mw.load(ROOT / "examples" / "screw.toml"), 334, *given)


def one_round(sim, case, value, is_checked=True):
    """The setting has a new `value`, as in an optimiser, so no plan for it is known from the last round."""
    setting, slope = case.one[0], np.ones(sim.read(*case.port.split("/")).shape)
    sim.reset()
    sim.set(setting, value)
    sim.reset()
    forward = timed(sim.step, case.steps)
    sim.reset()
    with sim.tape() as tape:
        taping = timed(sim.step, case.steps)
        tape.seed({case.port: slope})
    found = {}
    backward = [timed(lambda path: found.update(tape.gradient(path)), path) for path in (setting, case.many)]
    if is_checked and not all(each.any() for each in found.values()):
        raise RuntimeError(f"A gradient of {case.name} is zero.")
    return forward, taping, *backward, found[case.many].size


def rows_of(case, rounds=ROUNDS):
    sim = case.scene.build("cpu", case.worlds, threads=1)
    one_round(sim, case._replace(steps=2), case.one[1], is_checked=False)  # which compiles
    times = [one_round(sim, case, case.one[1] * (1 + 1e-3 * (k + 1))) for k in range(rounds)]
    forward, taping, *backward, numbers = np.median(times, axis=0)
    remarks = f"{unconverged(sim)}; on a tape the steps take {taping / forward:.2f} times as long"
    paths = f"`{case.one[0]}`", f"{numbers:,.0f} numbers of `{case.many}`"
    return [
        Row(
            f"the gradient of {case.name}, by {path}",
            f"its {case.steps} steps",
            each,
            forward,
            most=MOST,
            remarks=remarks,
        )
        for path, each in zip(paths, backward, strict=True)
    ]


def rows():
    return [row for make in (sled, pile, arm, soft_block, cloth, screw) for row in rows_of(make())]
