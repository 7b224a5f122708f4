"""Rods keep the rules for kernels."""

import numpy as np
import warp as wp
from scenes import everything, rod_scene

from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Role
from mime_warp.kernels.base.warp_internals import leaves_of
from mime_warp.solver.contact.contact_set import ContactSet

STEPS = 10


def test_no_thread_order_other_world_or_stale_scratch_changes_a_bit(monkeypatch):
    monkeypatch.setattr(ContactSet, "least_capacity", 1000)  # so that no buffer grows
    alone = rod_scene().build("cpu", threads=1)
    alone.step(STEPS)
    assert alone.report()["max_contacts"] > 5
    stepper = alone._engine.stepper
    leaves = [
        leaf for k in stepper.launch.rehearse(stepper.run) for a in k.arguments for leaf in leaves_of(a)
    ]
    assert all(stepper.memory.holds(each) for each in leaves if isinstance(each, wp.array) and each.size)
    monkeypatch.setattr(Launcher, "as_on_cuda", 1 << 20)
    monkeypatch.setattr(Launcher, "shuffled", 0.618)
    tested, donor = (rod_scene().build("cpu", 2) for _ in range(2))
    tested.command("field", "flux_density", (0, 0.3, 0), worlds=[0])
    donor.command("field", "flux_density", (0.2, 0, 0))
    for _ in range(STEPS):
        donor.step()
        for own, stale in zip(
            *(k._engine.stepper.memory.arrays(Role.SCRATCH) for k in (tested, donor)), strict=True
        ):
            own.assign(stale)
        tested._engine.stepper.solver.resume()  # it takes the islands and contacts from the warm start
        tested.step()
    assert np.array_equal(everything(tested)[1:], everything(alone))


def test_sharing_the_rods_among_threads_changes_nothing(shared_out):
    sims = [rod_scene().build("cpu", threads=threads) for threads in (1, 2)]
    for sim in sims:
        sim.step(3)
    assert np.array_equal(*map(everything, sims))
