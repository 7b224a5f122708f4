"""Finite magnets, induced magnets and trees keep the rules for kernels."""

import numpy as np
import warp as wp
from scenes import NO_GRAVITY, ball, box, everything, scene_of

import mime_warp as mw
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Role
from mime_warp.kernels.base.warp_internals import leaves_of


def built(worlds):
    """The two cubes are close enough to halve the step."""
    grid = {"count": (8, 8, 8), "spacing": (1e-3,) * 3}
    nodes = {
        "cubes": mw.RigidInertial(shape=box(1e-3), position=[(0, 0, 0), (2e-4, 0, 1.4e-3)], collide=False),
        "beads": mw.RigidInertial(shape=ball(2e-4), position=(0.02, 0, 0), grid=grid, collide=False),
        "field": mw.MagnetSource(mount="cubes", shape=box(1e-3), polarization=(0, 0, 0.13)),
        "coil": mw.Coil(mount={"node": "cubes", "copy": 0}, radius=1e-3, current=1),
        "hard": mw.PermanentMagnet(on="cubes", moment=(0, 0, 1.03e-4), field=["field", "coil"]),
        "soft": mw.InducedMagnet(on="beads", susceptibility=1, field=["field", "coil"]),
    }
    return scene_of(nodes, dt=1e-4, **NO_GRAVITY).build("cpu", worlds, threads=1)


def test_no_thread_order_other_world_or_stale_scratch_changes_a_bit(monkeypatch):
    alone = built(1)
    alone.step(2)
    assert alone.report()["substeps"] > 0
    stepper = alone._engine.stepper
    given = (argument for launch in stepper.launch.rehearse(stepper.run) for argument in launch.arguments)
    arrays = [leaf for each in given for leaf in leaves_of(each) if isinstance(leaf, wp.array) and leaf.size]
    assert all(map(stepper.memory.holds, arrays))
    monkeypatch.setattr(Launcher, "as_on_cuda", 1 << 20)
    monkeypatch.setattr(Launcher, "shuffled", 0.618)
    mixed, other = built(2), built(2)
    mixed.command("hard", "moment", (0, 0, 1e-6), worlds=[0])  # this world takes whole steps, and waits
    other.command("coil", "current", 30)
    for _ in range(2):
        other.step()
        scratch = (each._engine.stepper.memory.arrays(Role.SCRATCH) for each in (mixed, other))
        for target, source in zip(*scratch, strict=True):
            target.assign(source)
        mixed.step()
    assert np.array_equal(everything(mixed)[1:], everything(alone))
