"""Plasticity, pressure, stitches and pins that let go keep the rules for kernels."""

import numpy as np
import warp as wp
from scenes import ball, box, everything, on_floor, sheet, staggered

import mime_warp as mw
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Role
from mime_warp.kernels.base.warp_internals import leaves_of
from mime_warp.solver.contact.contact_set import ContactSet

STEPS = 8


def scene():
    """All yield or let go, and touch the floor, within a few steps."""
    brief = {"times": [0.03, 0.04], "values": [1, 0]}
    pins = [
        {"vertices": [0, 1], "mount": "hand.carriage", "enabled": brief},
        {"vertices": [15], "stiffness": 5},
    ]
    clay = {"yield_stress": 300, "hardening": 1e3, "damping": 1e-3, "velocity": (0, 0, -0.5)}
    return on_floor(
        hand=mw.LabxGantry(travel=(-1, 0, 1), displacement={"times": [0, 0.1], "values": [0, 0.05]}),
        foil=mw.Shell(
            shape=sheet(0.06, 0.06, 3, 3), position=(0, 0, 0.01), pins=pins, strain_limit=1.2, **clay
        ),
        clay=mw.SoftBody(shape=box(0.03, cells=(1, 1, 1)), position=(0.047, 0, 0.025), **clay),
        seam=mw.Stitch(a="foil", b="clay", within=0.003),
        rubber=mw.SoftBody(
            shape=box(0.03, cells=(1, 1, 1)),
            position=(0, 0.2, 0.016),
            material="yeoh",
            coefficients=(1e4, 1e3),
        ),
        ball=mw.Shell(shape=ball(0.02, 6), position=(0, -0.2, 0.022)),
        air=mw.Pressure(on="ball", pressure={"times": [0, 0.05], "values": [0, 1e3]}),
    )


def test_no_thread_order_other_world_or_stale_scratch_changes_a_bit(monkeypatch):
    monkeypatch.setattr(ContactSet, "least_capacity", 4000)  # so that no buffer grows
    plain = staggered(scene(), 3, STEPS)
    monkeypatch.setattr(Launcher, "as_on_cuda", 1 << 20)
    monkeypatch.setattr(Launcher, "shuffled", 0.618)
    assert np.array_equal(staggered(scene(), 3, STEPS), plain)
    mixed, other = (scene().build("cpu", threads=1) for _ in range(2))
    stepper = mixed._engine.stepper
    for _ in range(STEPS):
        other.step(2)
        scratch = (each._engine.stepper.memory.arrays(Role.SCRATCH) for each in (mixed, other))
        for target, source in zip(*scratch, strict=True):
            target.assign(source)
        stepper.solver.resume()
        mixed.step()
    assert np.array_equal(everything(mixed), plain[1:])
    sets = [stepper.read(*key).any() for key in mixed._engine.start if key[1].startswith("plastic")]
    assert sets == [True] * 4
    given = (argument for launch in stepper.launch.rehearse(stepper.run) for argument in launch.arguments)
    arrays = [leaf for each in given for leaf in leaves_of(each) if isinstance(leaf, wp.array) and leaf.size]
    assert all(map(stepper.memory.holds, arrays))
