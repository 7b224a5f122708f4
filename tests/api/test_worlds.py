"""Worlds lie in the same space, and none leaves a trace in another; nor does a world's past in itself."""

import numpy as np
import pytest
from scenes import G, box, everything, magnetic_scene, matter_scene, mixed_scene, on_floor, robot_scene

import mime_warp as mw

# The steps of a stage, a body to throw, and a command with a value.
SCENES = {
    mixed_scene: (6, "dice", ("push", "force", (0, 9, 0))),
    magnetic_scene: (40, "beads", ("coils", "frequency", -30)),
    robot_scene: (6, "die", ("servos", "target", [0.5, -0.5, 0, 0, 0.02])),
    matter_scene: (4, "block", ("cloth drag", "flow", (1, 0, -3))),
}


@pytest.mark.parametrize("make", SCENES)
def test_each_world_matches_its_solo_run_whatever_befalls_the_others(make):
    """They need different numbers of passes, iterations and strides, so none of those may be shared."""
    steps, body, (node, command, value) = SCENES[make]
    sim, alone = make().build("cpu", 4), make().build("cpu")
    shape = sim.read(body, "body.twist").shape[1:]
    twists = np.random.default_rng(0).normal(size=(4, 1, *shape)) * (0.3, 0.3, 0.3, 9, 9, 9)

    def begin(sim, world, place):
        sim.write({f"{body}/body.twist": twists[world]}, worlds=place)
        if world % 2:
            sim.command(node, command, value, worlds=place)

    for world in range(4):
        begin(sim, world, world)
    sim.step(steps)
    sim.reset(worlds=[1])
    commands = sim.read(node, command)
    good = sim.read(body, "body.pose")[3]
    commands[3] = np.nan
    sim.array(node, command).assign(commands)
    with pytest.raises(mw.SimulationError) as error:
        sim.step(2 * steps)
    assert error.value.worlds == [3]
    assert sim.time[3] < sim.time[1] < sim.time[0]
    assert np.array_equal(sim.read(body, "body.pose")[3], good)
    passes = set()
    for world in (1, 0, 2):  # the first finds it fresh
        if world != 1:
            alone.reset()
            begin(alone, world, 0)
        before = alone.report()["newton_iterations"]
        alone.step((2 if world == 1 else 3) * steps)
        passes.add(alone.report()["newton_iterations"] - before)
        assert np.array_equal(everything(sim)[world], everything(alone)[0]), world
    assert len(passes) > 1
    sim.reset(worlds=3)
    alone.reset()
    for each in (sim, alone):
        each.step(steps)
    assert np.array_equal(everything(sim)[3], everything(alone)[0])


@pytest.mark.parametrize("back", ["write", "reset"])
def test_no_friction_lingers(back):
    """A cube that friction was holding against a push goes on as one that was never pushed."""
    scene = on_floor(cube=mw.RigidInertial(shape=box(0.1), position=(0, 0, 0.05)), push=mw.Wrench(on="cube"))
    sim, fresh = scene.build(), scene.build()
    start = {f"cube/{port}": sim.read("cube", port) for port in ("body.pose", "body.twist")}
    sim.command("push", "force", (0.4 * G, 0, 0))
    sim.step(20)
    assert sim.read("cube", "contact.wrench")[0, 0, 0] == pytest.approx(-0.4 * G, rel=0.01)
    sim.command("push", "force", (0, 0, 0))
    sim.write(start) if back == "write" else sim.reset()
    for _ in range(3):
        sim.step()
        fresh.step()
        for port in ("body.twist", "contact.wrench"):
            assert np.array_equal(sim.read("cube", port), fresh.read("cube", port))


def test_a_step_that_does_not_converge_is_counted_and_warned_of_and_holds_no_other_world_up():
    scene = on_floor(cube=mw.RigidInertial(shape=box(0.1), position=(0, 0, 0.05), velocity=(1, 0.3, -0.5)))
    sim, alone = scene.build(worlds=2), scene.build()
    sim.set("solver.tolerance", 1e-29, worlds=0)
    with pytest.warns(RuntimeWarning, match="did not converge") as warned:
        sim.step()
        sim.step()
    alone.step(2)
    assert len(warned) == 1
    assert alone.report()["unconverged_steps"] == 0
    assert 0 < sim.report()["unconverged_steps"] <= sim.report()["substeps"] + 2 < 2 * 256
    assert "steps did not converge, even at dt / 256" in sim.report()["notes"][-1]
    assert sim.surface(0).vertices[:, 2].min() > 0
    assert np.array_equal(everything(sim)[1], everything(alone)[0])
