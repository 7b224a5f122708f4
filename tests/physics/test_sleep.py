"""Things at rest are not solved for, and nothing that should move stays still for that."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, G, Referee, box, first, on_floor, scene_of, sheet

import mime_warp as mw
from mime_warp.solver.sleep import Sleep

TWIST = "body.twist"


def cube(*position, **settings):
    return mw.RigidInertial(shape=box(0.1), position=position, **settings)


def sleeps(sim):
    before = sim.report()["newton_iterations"]
    sim.step(3)
    return sim.report()["newton_iterations"] == before


def resting(**nodes):
    sim = on_floor(low=cube(0, 0, 0.05), high=cube(0.01, 0, 0.15), push=mw.Wrench(on="high"), **nodes).build()
    sim.step(80)
    return sim


def test_a_stack_sleeps_and_the_floor_still_bears_it():
    sim = resting()
    assert sleeps(sim)
    assert first(sim, "floor", "contact.wrench")[2] == pytest.approx(-2 * G, rel=1e-3)
    assert not first(sim, "high", TWIST).any()


@pytest.mark.parametrize(
    "node",
    [
        mw.SoftBody(shape=box(0.1, cells=(2, 2, 2)), position=(0, 0, 0.05)),
        mw.AffineBody(shape=box(0.1), position=(0, 0, 0.05)),
        mw.Shell(shape=sheet(0.1, 0.1, 4, 4), position=(0, 0, 0.002)),
    ],
)
def test_so_does_soft_matter(node):
    sim = on_floor(thing=node).build()
    sim.step(150)
    assert sleeps(sim)


def test_a_load_wakes_it_within_the_step():
    sim = resting()
    sim.command("push", "force", (0, 0, 3 * G))
    sim.step(5)
    assert first(sim, "high", TWIST)[2] == pytest.approx(2 * G * 0.05, rel=0.1)


def test_a_load_that_grows_ever_so_slowly_is_felt():
    sim = resting()
    before = sim.report()["newton_iterations"]
    for step in range(30):
        sim.command("push", "force", (0, 0, -1e-7 * step))  # in no one step does it change enough
        sim.step()
    assert sim.report()["newton_iterations"] > before


def test_a_write_through_the_live_array_wakes_it():
    sim = resting()
    sim.array("high", "body.pose").assign(sim.read("high", "body.pose") + np.array([0, 0, 1, 0, 0, 0, 0]))
    sim.step(10)
    assert first(sim, "high", TWIST)[2] == pytest.approx(-0.1 * G, abs=0.006 * G)  # to half a step


def test_a_setting_wakes_it():
    scene = on_floor({"gravity": (2, 0, -G)}, low=cube(0, 0, 0.05))
    sim = scene.build()
    sim.step(80)
    assert sleeps(sim)
    sim.set("contact.default.friction", 0.0)
    sim.step(10)
    assert first(sim, "low", TWIST)[0] == pytest.approx(0.2, rel=0.01)


def test_a_blow_moves_it_as_if_it_had_been_awake(monkeypatch):
    def struck():
        hammer = cube(-20, 0, 0.15, velocity=(20, 0, 0))
        nodes = {
            "low": cube(0, 0, 0.05),
            "high": cube(0, 0, 0.15),
            "lift": mw.Wrench(on="hammer", force=(0, 0, G)),
        }
        referee = Referee(on_floor(hammer=hammer, **nodes))
        was_asleep = not first(referee.step(95), "high", TWIST).any()
        return was_asleep, first(referee.step(7), "high", TWIST)[0]

    was_asleep, speed = struck()
    monkeypatch.setattr(Sleep, "allowed", False)
    assert was_asleep
    assert speed > 5
    assert struck()[1] == pytest.approx(speed, rel=0.01)


@pytest.mark.parametrize("gravity", [NO_GRAVITY, {}])
def test_a_slow_glide_goes_on(gravity):
    sim = on_floor(gravity, 0.0, low=cube(0, 0, 0.05, velocity=(1e-6, 0, 0))).build()
    sim.step(200)
    assert first(sim, "low", TWIST)[0] == pytest.approx(1e-6, rel=1e-3)


def test_two_that_are_pressed_together_in_space_keep_their_momentum():
    nodes = {
        f"{name}{suffix}": node
        for name, side in (("a", -1), ("b", 1))
        for suffix, node in (
            ("", cube(0.05 * side, 0, 0, velocity=(0, 1e-6, 0))),
            (" push", mw.Wrench(on=name, force=(-side, 0, 0))),
        )
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    sim.step(200)
    assert first(sim, "a", TWIST)[1] + first(sim, "b", TWIST)[1] == pytest.approx(2e-6, rel=1e-3)


def test_a_cube_that_is_almost_balanced_on_its_edge_topples():
    turn = (np.pi / 4 + 1e-5) / 2
    sim = on_floor(
        {"dt": 1e-3}, low=cube(0, 0, 0.05 * 2**0.5, orientation=(np.cos(turn), np.sin(turn), 0, 0))
    )
    sim = sim.build()
    sim.step(2500)
    assert first(sim, "low", "body.pose")[2] < 0.052


def test_sleepers_and_wakers_each_load_the_floor_once(tmp_path):
    """Stacks fall asleep at different times, and one is struck. Their contacts move between two buffers."""

    def build():
        stacks = cube(0, 0, 0.05, grid={"count": (3, 1, 2), "spacing": (0.3, 0.3, 0.1)})
        return on_floor(stacks=stacks, late=cube(1, 0, 0.3), later=cube(0.3, 0, 3)).build(worlds=2)

    sim = build()
    sim.step(20)
    sim.reset(worlds=[1])
    sim.step(40)
    assert sim.read("floor", "contact.wrench")[0, 0, 2] == pytest.approx(-7 * G, rel=2e-3)
    assert sim._engine.stepper.solver.contacts.archive.needed.numpy()[0] > 0
    sim.save(tmp_path / "asleep.ckpt")
    sim.step(120)
    assert sleeps(sim)
    assert sim.read("floor", "contact.wrench")[:, 0, 2] == pytest.approx([-8 * G] * 2, rel=2e-3)
    assert sim.read("later", "body.pose")[:, 0, 2] == pytest.approx([0.25] * 2, abs=2e-3)
    again = build()
    again.restore(tmp_path / "asleep.ckpt")
    again.step(123)
    for key in (("floor", "contact.wrench"), ("stacks", "body.pose")):
        assert np.array_equal(again.read(*key), sim.read(*key))
    sim.reset()
    sim.step(10)
    assert sim.read("floor", "contact.wrench")[0, 0, 2] == pytest.approx(-6 * G, rel=0.01)
