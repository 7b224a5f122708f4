"""The tape: what it keeps, what may be done while it runs, and what it refuses."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
from gradient_checks import assert_agree, compared, loss_of, taped, weights_for
from scenes import box, on_floor, scene_of

import mime_warp as mw
from mime_warp.backend import trace
from mime_warp.backend.launcher import Launcher
from mime_warp.simulation.gradients import history

POSE, TWIST, FORCE = "sled/body.pose", "sled/body.twist", "push/force"
FRICTION, VELOCITY = "contact.default.friction", "nodes.sled.velocity"
ALONG_X = np.eye(7)[0]
DT, MASS = 0.01, 2.0


def sled_scene(**push):
    sled = mw.RigidInertial(
        shape=box(0.2, 0.1, 0.05), position=(0, 0, 0.026), velocity=(2, 0.5, 0), mass=MASS
    )
    return on_floor({"tolerance": 1e-8}, 0.4, sled=sled, push=mw.Wrench(on="sled", **push))


def puck_scene(**push):
    puck = mw.RigidInertial(mass=MASS, inertia=(1, 2, 2.5))
    return scene_of({"sled": puck, "push": mw.Wrench(on="sled", **push)}, dt=DT)


@pytest.fixture(scope="module")
def built():
    return {"sled": sled_scene().build(worlds=2, threads=1), "puck": puck_scene().build(worlds=2, threads=1)}


@pytest.fixture
def sled(built):
    built["sled"].reset()
    return built["sled"]


@pytest.fixture
def puck(built):
    built["puck"].reset()
    return built["puck"]


def reach(steps):
    """Of a free puck after so many steps: dx/dF for the force that is held in each."""
    return DT**2 / MASS * (steps - np.arange(steps) - 0.5)


def state_of(sim):
    return b"".join(
        sim.read("sled", port).tobytes() for port in ("body.pose", "body.twist", "contact.wrench")
    )


def test_a_run_on_a_tape_ends_bit_for_bit_as_one_without(sled, monkeypatch):
    monkeypatch.setattr(history, "FIRST_SPACINGS", (7, 7))
    sled.step(70)
    plain = state_of(sled)
    sled.reset()
    with sled.tape() as tape:
        sled.step(30)
        tape.seed({POSE: ALONG_X})
        tape.gradient([FORCE, FRICTION])
        sled.step(40)
    assert state_of(sled) == plain


def test_a_simulation_that_times_its_stages_has_the_same_gradient(puck):
    timed = puck_scene().build(worlds=2, threads=1, stages=True)
    expected, found = (taped(sim, 5, {POSE: ALONG_X}, [FORCE])[FORCE] for sim in (puck, timed))
    np.testing.assert_array_equal(found, expected)
    assert timed.report()["stages"]


def test_a_scene_with_no_tape_imports_and_compiles_nothing_for_gradients():
    script = """
import sys, mime_warp as mw, warp as wp
from warp._src.context import user_modules
scene = mw.Scene()
scene.add("floor", mw.HalfSpace())
scene.add("box", mw.RigidInertial(shape={"type": "box", "size": (1, 1, 1)}, position=(0, 0, 0.5)))
scene.build("cpu").step(3)
words = "adjoint", ".gradients", "backward", "albums", "mirrors", "backend.trace", "traced_"
imported = [name for name in sys.modules if name.startswith("mime_warp") and ".kernels." not in name]
compiled = [name for name, module in user_modules.items() if module.execs]
print("found", [name for name in imported + compiled if any(word in name for word in words)], bool(compiled))
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert said.splitlines()[-1] == "found [] True"


def test_memory_grows_as_the_root_of_the_steps(monkeypatch):
    monkeypatch.setattr(history, "FIRST_SPACINGS", (2, 2))
    sim = puck_scene().build(threads=1)
    for steps in (100, 1600):
        sim.reset()
        with sim.tape() as tape:
            sim.step(steps)
            tape.seed({POSE: ALONG_X})
        assert tape.gradient(TWIST)[TWIST][0, 0, 0] == pytest.approx(steps * DT)
        kept = tape._recorder.history
        assert not kept.patches
        assert len(kept.snapshots) <= 3 * steps**0.5 and sim._engine.backward.slots <= steps**0.5


def test_many_snapshots_give_the_gradient_of_one(sled, monkeypatch):
    weights, paths = weights_for(sled, [POSE]), [FORCE, FRICTION, TWIST]
    one = taped(sled, 60, weights, paths)
    monkeypatch.setattr(history, "FIRST_SPACINGS", (2, 2))
    many = taped(sled, 60, weights, paths)
    for path in paths:
        np.testing.assert_allclose(many[path], one[path], rtol=1e-9, atol=1e-12)


def test_steps_that_are_halved_from_the_first_can_be_taken_again_and_again(monkeypatch):
    monkeypatch.setattr(history, "FIRST_SPACINGS", (2, 2))
    scene = puck_scene()
    scene.add("field", mw.UniformField(flux_density=(0, 0, 1)))
    scene.add("magnet", mw.PermanentMagnet(on="sled", field="field", moment=(3e4, 0, 3e4)))
    sim = scene.build(threads=1)
    for _ in range(2):
        assert_agree(compared(sim, 6, [POSE], {"nodes.push.torque": (0, 0, 0)}, 1.0), 1e-4)
    assert sim.report()["substeps"] >= sim.report()["steps"]


def test_seeds_at_many_steps_add_up_and_can_be_cleared(puck, monkeypatch):
    monkeypatch.setattr(history, "FIRST_SPACINGS", (4, 4))
    wanted = np.zeros(20)
    with puck.tape() as tape:
        for step in range(21):
            if step in (0, 1, 4, 5, 8, 14):  # the last is within a snapshot's steps, and some follow it
                tape.seed({POSE: ALONG_X})
                tape.seed({POSE: [step * ALONG_X, 0 * ALONG_X]})
                wanted[:step] += (1 + step) * reach(step)
            puck.step(int(step < 20))
    found = tape.gradient([FORCE, POSE])
    assert found[FORCE].shape == (20, 2, 1, 3)
    np.testing.assert_allclose(found[FORCE][:, 0, 0, 0], wanted, atol=1e-15)
    assert found[POSE][:, 0, 0] == pytest.approx([38, 6])
    tape.clear()
    tape.seed({POSE: ALONG_X})
    np.testing.assert_allclose(tape.gradient(FORCE)[FORCE][:, 1, 0, 0], reach(20))


def test_a_tape_of_no_steps(puck):
    with puck.tape() as tape:
        tape.seed({TWIST: np.arange(6)})
    found = tape.gradient([VELOCITY, FORCE])
    assert found[VELOCITY] == pytest.approx(np.tile([0, 1, 2], (2, 1))) and found[FORCE].shape == (0, 2, 1, 3)


def test_a_track_is_differentiated_at_each_step_and_not_as_a_setting():
    sim = puck_scene(force={"times": [0, 0.1], "values": [(0, 0, 0), (5, 0, 0)]}).build(threads=1)
    with sim.tape() as tape:
        sim.step(15)
        tape.seed({POSE: ALONG_X})
    np.testing.assert_allclose(tape.gradient(FORCE)[FORCE][:, 0, 0, 0], reach(15))
    by_mass = tape.gradient("nodes.sled.mass")["nodes.sled.mass"]
    assert by_mass == pytest.approx(-sim.read("sled", "body.pose")[0, 0, 0] / MASS, rel=1e-5)
    with pytest.raises(
        mw.SceneError, match=r"(?s)no gradient by nodes.push.force: it is a track.*'push/force'"
    ):
        tape.gradient("nodes.push.force")


@pytest.mark.parametrize("is_live", [False, True], ids=["command", "array"])
def test_commands_that_are_set_between_steps(sled, is_live):
    forces, weights = np.random.default_rng(0).normal(size=(2, 12, 2, 1, 3)), weights_for(sled, [POSE])

    def run(values):
        for each in values:
            sled.array("push", "force").assign(each) if is_live else sled.command("push", "force", each)
            sled.step(2)
        return loss_of(sled, weights)

    with sled.tape() as tape:
        run(forces[0])
        tape.seed(weights)
    found = tape.gradient([FORCE, "nodes.push.force"])
    losses = [sled.reset() or run(forces[0] + change * forces[1]) for change in (1e-3, -1e-3)]
    along = (found[FORCE] * forces[1].repeat(2, axis=0)).sum(axis=(0, 2, 3))
    np.testing.assert_allclose(along, (losses[0] - losses[1]) / 2e-3, rtol=1e-3)
    np.testing.assert_allclose(found["nodes.push.force"], found[FORCE][:2].sum(axis=0)[:, 0], rtol=1e-6)


def test_what_is_set_within_the_block_before_its_first_step_counts():
    sim = puck_scene().build(threads=1)
    with sim.tape() as tape:
        tape.seed({POSE: 0 * ALONG_X})
        tape.gradient(FORCE)
        sim.set("nodes.push.force", (3, 0, 0))
        sim.set("nodes.sled.mass", 2 * MASS)
        sim.step(10)
        tape.seed({POSE: ALONG_X})
    assert tape.gradient("nodes.push.force")["nodes.push.force"][0, 0] == pytest.approx(reach(10).sum() / 2)


def test_a_tape_that_begins_in_mid_run(sled):
    """Its start is given, so only the steps on it count."""
    weights = weights_for(sled, [POSE])

    def run(force):
        sled.reset()
        sled.step(15)
        sled.command("push", "force", force)
        with sled.tape() as tape:
            sled.step(15)
            tape.seed(weights)
        return tape, loss_of(sled, weights)

    tape, _ = run((1, 0, 0))
    found = tape.gradient(["nodes.push.force", TWIST])
    wanted = (run((1.01, 0, 0))[1] - run((0.99, 0, 0))[1]) / 0.02
    np.testing.assert_allclose(found["nodes.push.force"][:, 0], wanted, rtol=1e-3)
    assert found[TWIST].any()
    with pytest.raises(mw.SceneError, match=f"no gradient by {VELOCITY}: it belongs to the start"):
        tape.gradient(VELOCITY)


def test_a_gradient_does_not_change_with_what_is_done_later(tmp_path):
    sim, paths = (
        sled_scene(force=(1, 0, 0)).build(worlds=2, threads=1),
        [FRICTION, "nodes.sled.mass", VELOCITY, POSE],
    )
    weights, tapes = weights_for(sim, [POSE]), []
    sim.save(tmp_path / "start.npz")
    for friction, mass, speed in (
        (None, None, None),
        ([0.2, 0.3], [1, 3], [(1, 0, 0), (0, 1, 0)]),
        (0.1, 5, (3, 0, 0)),
    ):
        sim.reset()
        for path, value in zip(paths, (friction, mass, speed), strict=False):
            if value:
                sim.set(path, value)
        with sim.tape() as tape:
            sim.step(10)
            tape.seed(weights)
        tapes.append((tape, tape.gradient(paths)))
    sim.restore(tmp_path / "start.npz")
    sim.step(3)
    for tape, first in tapes:
        for path, again in tape.gradient(paths).items():
            np.testing.assert_allclose(again, first[path], rtol=1e-7, atol=1e-12, err_msg=path)


def test_buffers_and_a_trace_that_have_to_grow(monkeypatch):
    places = [(0.3 * k, 0, 0.051 + 0.004 * k) for k in range(8)]
    boxes = mw.RigidInertial(shape=box(0.1), position=places, velocity=(1, 0, 0))
    scene, paths = on_floor({"tolerance": 1e-8}, sled=boxes), [FRICTION, TWIST]
    sim = scene.build(threads=1)
    weights = weights_for(sim, [POSE])
    roomy = taped(sim, 10, weights, paths)
    monkeypatch.setattr(trace, "FIRST_CAPACITY", 1)
    sim = scene.build(threads=1)
    contacts = sim._engine.stepper.solver.contacts
    contacts.reserve(4, keep=False)
    sim._engine.stepper.compile()
    with sim.tape() as tape:
        sim.step(10)
        tape.seed(weights)
    assert contacts.capacity >= 32
    tape._recorder.history.capacities["contacts"] = 4  # which is enough for its one snapshot
    for path, tight in tape.gradient(paths).items():
        np.testing.assert_allclose(tight, roomy[path], rtol=1e-6, atol=1e-10)


@pytest.mark.long
def test_a_tape_with_the_threads_of_a_gpu(monkeypatch):
    monkeypatch.setattr(Launcher, "as_on_cuda", 7)
    sim = sled_scene().build("cpu", worlds=2)
    assert_agree(compared(sim, 20, [POSE], {FRICTION: 0.4, "nodes.push.force": (0, 0, 0)}, 1e-3), 1e-3)


@pytest.mark.long
def test_a_simulation_that_took_gradients_is_freed():
    sim = puck_scene().build(threads=1)
    taped(sim, 2, {POSE: ALONG_X}, [VELOCITY, "nodes.sled.mass", FORCE])
    steppers = [weakref.ref(each) for each in (sim._engine.stepper, sim._engine.backward.stepper)]
    del sim
    for _ in range(3):  # each frees the keys of what the next does
        gc.collect()
    assert [each() for each in steppers] == [None, None]


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("reset", ()),
        ("set", (VELOCITY, (1, 0, 0))),
        ("write", ({TWIST: np.ones(6)},)),
        ("restore", ("none.npz",)),
    ],
)
def test_what_would_cut_the_tape_is_refused_and_leaves_it_whole(puck, method, arguments):
    with puck.tape() as tape:
        puck.step(2)
        with pytest.raises(mw.SceneError, match=f"no gradient through `sim.{method}` on a tape"):
            getattr(puck, method)(*arguments)
        with pytest.raises(mw.SceneError, match="on a tape already"), puck.tape():
            pass
        puck.step(3)
        tape.seed({POSE: ALONG_X})
    np.testing.assert_allclose(tape.gradient(FORCE)[FORCE][:, 0, 0, 0], reach(5))


@pytest.mark.parametrize("more", [0, 1])
def test_a_state_that_is_written_through_its_array_is_refused(puck, more):
    with puck.tape() as tape:
        puck.step(2)
        puck.array("sled", "body.twist").fill_(1.0)
        puck.step(more)
        tape.seed({TWIST: np.ones(6)})
    with pytest.raises(mw.SceneError, match=f"'{TWIST}', which was written after 2 steps"):
        tape.gradient(FORCE)


def test_a_load_that_is_written_through_its_array_is_a_constant():
    sim = scene_of({"sled": mw.RigidInertial(mass=MASS, inertia=(1, 1, 1))}).build(threads=1)
    with sim.tape() as tape:
        for step in range(5):
            sim.array("sled", "body.applied_wrench").fill_(step)
            sim.step()
        tape.seed({POSE: ALONG_X})
    by_mass = tape.gradient("nodes.sled.mass")["nodes.sled.mass"]
    assert by_mass == pytest.approx(-sim.read("sled", "body.pose")[0, 0, 0] / MASS, rel=1e-5)


def test_a_failed_world_and_a_block_that_ends_by_an_error_are_refused(puck):
    with puck.tape() as tape:
        puck.array("push", "force").fill_(np.nan)
        with pytest.raises(mw.SimulationError):
            puck.step(2)
        tape.seed({POSE: ALONG_X})
    with pytest.raises(mw.SceneError, match="a step in which a world failed"):
        tape.gradient(FORCE)
    puck.reset()
    with pytest.raises(KeyError), puck.tape() as tape:
        tape.seed({POSE: ALONG_X})
        raise KeyError
    with pytest.raises(mw.SceneError, match="ended by an error"):
        tape.gradient(FORCE)


@pytest.mark.parametrize(
    ("seeds", "said"),
    [
        ({FORCE: (1, 0, 0)}, "is a command"),
        ({POSE: (1, 0, 0)}, "does not fit"),
        ({POSE: np.nan * ALONG_X}, "sled/body.pose"),
        ({"sled/body.poze": ALONG_X}, "Did you mean 'body.pose'"),
        ({"body.pose": ALONG_X}, "names no node"),
        (ALONG_X, "is not a seed"),
    ],
)
def test_a_bad_seed_is_refused_and_leaves_none(puck, seeds, said):
    with puck.tape() as tape, pytest.raises(mw.SceneError, match=said):
        tape.seed({TWIST: np.ones(6)} | seeds if isinstance(seeds, dict) else seeds)
    with pytest.raises(mw.SceneError, match="has no seed"):
        tape.gradient(FORCE)


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("sled/contact.wrench", "no gradient by 'sled/contact.wrench': it is worked out in each step"),
        ("sled/body.applied_wrench", "it is worked out in each step"),
        ("slid/body.pose", "There is no node 'slid'"),
        ("nodes.sled.mas", "Did you mean 'mass'"),
        ("nodes.sled.shape.size", "no gradient by nodes.sled.shape.size: `sim.set` cannot change it"),
        ("world.dt", "no gradient by world.dt: `sim.set` cannot change it"),
        ("nodes.sled.seed", "no gradient by nodes.sled.seed: it is a whole number"),
        ("nodes.sled.center_of_mass", "no gradient by nodes.sled.center_of_mass: a value near this one"),
        ("nodes.floor.position", "no gradient by nodes.floor.position: .*which is fixed"),
        ("nodes.sled.collide", "no gradient by nodes.sled.collide: it is not a number"),
        ("nodes.push.on", "no gradient by nodes.push.on: it is not a number"),
        ("nodes.sled.grid", "no gradient by nodes.sled.grid: it has no value"),
        ("contact.default.stiffness", "no gradient by contact.default.stiffness: it has no value"),
        ("contact.pairs", "no gradient by contact.pairs: it is not a number"),
        ("contact.pairs.ice.default.friction", "no gradient by contact.pairs.default.ice.friction.*'ice'"),
        (3, "is not the path of a setting"),
    ],
)
def test_a_path_with_no_gradient_is_refused_by_name(sled, path, said):
    with pytest.raises(mw.SceneError, match=said):
        taped(sled, 1, {POSE: ALONG_X}, [path])


def test_paths_that_are_no_list_are_refused(puck):
    with pytest.raises(mw.SceneError, match="None is not the path of a setting"):
        taped(puck, 1, {POSE: ALONG_X}, None)
