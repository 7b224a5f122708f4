"""Gradients of rigid bodies, with contact, friction, bounces, substeps and sleep."""

import numpy as np
import pytest
from gradient_checks import assert_agree, compared, taped, weights_for
from scenes import box, scene_of

import mime_warp as mw
from mime_warp.backend.launcher import Launcher

G, R = 9.81, 0.05
BALL = {"type": "sphere", "radius": R}
DRUM = {"type": "cylinder", "radius": R, "height": 0.1}
X, Z = np.eye(7)[[0, 2]]


def on_floor(friction, restitution=0.0, tolerance=1e-8, **nodes):
    scene = scene_of({"floor": mw.HalfSpace(), **nodes}, tolerance=tolerance)
    scene.contact_tabular().default_model(friction, restitution=restitution)
    return scene


def sled(velocity, spin=0.0):
    start = {"position": (0, 0, 0.026), "velocity": velocity, "angular_velocity": (0, 0, spin)}
    return mw.RigidInertial(shape=box(0.2, 0.1, 0.05), mass=1, **start)


def test_a_sled_that_slides_and_stops_by_its_friction():
    sim = on_floor(0.4, it=sled((2, 0, 0))).build()
    pairs = compared(sim, 150, {"it/body.pose": X}, {"contact.default.friction": 0.4})
    assert_agree(pairs)
    assert np.abs(pairs["contact.default.friction"][0]) == pytest.approx(2**2 / (2 * 0.4**2 * G), rel=0.01)


def test_a_sled_that_spins_flat_converges_at_a_tight_tolerance():
    sim = on_floor(0.4, it=sled((2, 0.5, 0), spin=3)).build()
    settings = {"nodes.it.velocity": (2, 0.5, 0), "nodes.it.angular_velocity": (0, 0, 3)}
    assert_agree(compared(sim, 100, ["it/body.pose"], settings))
    assert sim.report()["substeps"] == 0


def test_the_default_tolerance_gives_nearly_the_same_gradient():
    paths = ["contact.default.friction", "it/body.twist"]
    sims = [on_floor(0.4, tolerance=each, it=sled((2, 0.5, 0), spin=3)).build() for each in (None, 1e-8)]
    rough, close = (taped(sim, 100, weights_for(sim, ["it/body.pose"]), paths) for sim in sims)
    for path in paths:
        assert np.linalg.norm(rough[path] - close[path]) < 0.03 * np.linalg.norm(close[path])


@pytest.mark.parametrize("restitution", [0.0, 0.5])
def test_a_rolling_ball_that_strikes_another_by_its_first_velocity(restitution):
    rolling = {"velocity": (1, 0, 0), "angular_velocity": (0, 1 / R, 0)}
    balls = {
        "cue": mw.RigidInertial(shape=BALL, mass=1, position=(0, 0, 0.0505), **rolling),
        "red": mw.RigidInertial(shape=BALL, mass=1, position=(0.406, 0.03, 0.0505)),
    }
    sim = on_floor(0.3, restitution, **balls).build()
    settings = {"nodes.cue.velocity": (1, 0, 0), "nodes.red.mass": 1.0}
    assert_agree(compared(sim, 100, ["cue/body.pose", "red/body.pose"], settings, 1e-5))


def test_a_bounce_has_the_derivative_of_its_time_of_impact():
    """The heights span a whole step's fall, so the impact comes at every phase of a step."""
    heights, e, end = np.linspace(0.5, 0.53, 12), 0.7, 0.5
    sim = on_floor(0.0, e, it=mw.RigidInertial(shape=BALL, position=(0, 0, 0.5))).build(worlds=len(heights))
    sim.write({"it/body.pose": (heights[:, None] * Z + np.eye(7)[3])[:, None]})
    with sim.tape() as tape:
        sim.run(end)
        tape.seed({"it/body.pose": Z})
    slopes = tape.gradient("it/body.pose")["it/body.pose"][:, 0, 2]
    fall = np.sqrt(2 * (heights - R) / G)
    rising = end - fall - 1.25 * 0.01  # a rebound is that late
    np.testing.assert_allclose(slopes, (e * (rising - fall) + rising) / fall, atol=0.01)
    reached = sim.read("it", "body.pose")[:, 0, 2]
    np.testing.assert_allclose(np.diff(reached) / np.diff(heights), (slopes[1:] + slopes[:-1]) / 2, atol=0.02)


def test_a_bounce_in_substeps():
    nodes = {
        "it": mw.RigidInertial(shape=BALL, position=(0.02, 0.01, 0.5), velocity=(0, 0, -2)),
        "post": mw.Static(shape=BALL, position=(0, 0, 0.06)),
    }
    sim = on_floor(0.3, 0.6, **nodes).build()
    settings = {"nodes.it.velocity": (0, 0, -2), "contact.default.restitution": 0.6}
    assert_agree(compared(sim, 30, ["it/body.pose", "it/body.twist"], settings, 1e-6))
    assert sim.report()["substeps"] > 0


def test_a_puck_that_sleeps_has_the_gradient_of_one_that_is_awake():
    sim = on_floor(0.0, tolerance=None, it=sled((0, 0, 0)), push=mw.Wrench(on="it", force=(0, 0, 0))).build()
    sim.step(100)
    before = sim.report()["newton_iterations"]
    with sim.tape() as tape:
        sim.step(20)
        tape.seed({"it/body.pose": X})
    assert sim.report()["newton_iterations"] == before
    slopes = tape.gradient("push/force")["push/force"][:, 0, 0, 0]
    np.testing.assert_allclose(slopes, 0.01**2 * (19.5 - np.arange(20)), rtol=1e-4)


@pytest.mark.parametrize(("shape", "y"), [(DRUM, 0.0), (box(0.1, 0.1, 0.1), 0.0112)])
def test_a_body_that_slides_over_the_diagonal_of_a_face_at_the_default_tolerance(shape, y):
    speeds = np.linspace(0.28, 0.32, 9)
    table = mw.RigidInertial(shape=box(0.3, 0.3, 0.1), position=(0, 0, 0.05))
    scene = on_floor(
        0.2, tolerance=None, table=table, it=mw.RigidInertial(shape=shape, position=(0, y, 0.15))
    )
    sim = scene.build(worlds=len(speeds))
    sim.set("nodes.it.velocity", speeds[:, None] * (1, 0, 0))
    slopes = taped(sim, 20, {"it/body.pose": X}, ["it/body.twist"])["it/body.twist"][:, 0, 0]
    np.testing.assert_allclose(slopes, speeds / (0.2 * G), rtol=0.15)  # it stops within some step


def test_a_drum_that_slides_on_its_twin_at_the_default_tolerance():
    """Their rims cross, where normals and gaps lag far behind unless the step is solved more closely."""
    speeds = np.linspace(0.28, 0.32, 5)
    low, top = (mw.RigidInertial(shape=DRUM, position=(0, 0, z)) for z in (0.05, 0.15))
    sim = on_floor(0.2, tolerance=None, low=low, it=top).build(worlds=len(speeds))
    sim.set("nodes.it.velocity", [(each, 0.1, 0) for each in speeds])
    slopes = taped(sim, 20, {"it/body.pose": X}, ["it/body.twist"])["it/body.twist"][:, 0, 0]
    length = np.hypot(speeds, 0.1)
    np.testing.assert_allclose(slopes, (length + speeds**2 / length) / (2 * 0.2 * G), rtol=0.08)


def test_drums_that_are_stacked_exactly_flush():
    """A cap that lies flat has no support point to differentiate."""

    def slope(x):
        low, top = (mw.RigidInertial(shape=DRUM, position=each) for each in ((0, 0, 0.05), (x, 0, 0.15)))
        sim = on_floor(0.2, tolerance=None, low=low, it=top).build()
        return taped(sim, 1, {"it/body.pose": X}, ["it/body.twist"])["it/body.twist"][0, 0, 0]

    assert slope(0.0) == pytest.approx(slope(1e-3), rel=0.1)


def test_a_contact_wrench_by_the_mass_that_it_bears():
    sim = on_floor(0.4, it=sled((2, 0, 0))).build()
    slope = taped(sim, 20, {"it/contact.wrench": np.array([1.0, 0, 1, 0, 0, 0])}, ["nodes.it.mass"])
    assert slope["nodes.it.mass"] == pytest.approx((1 - 0.4) * G, rel=1e-3)


def test_the_threads_of_a_gpu_give_the_same_gradient(monkeypatch):
    def gradient():
        sim = on_floor(0.4, it=sled((2, 0.5, 0), spin=3)).build(worlds=3, device="cpu")
        return taped(sim, 10, weights_for(sim, ["it/body.pose"]), ["it/body.twist"])["it/body.twist"]

    expected = gradient()
    monkeypatch.setattr(Launcher, "as_on_cuda", 5)
    np.testing.assert_allclose(gradient(), expected, rtol=1e-9, atol=1e-12)


def test_a_top_that_spins_about_a_principal_axis():
    top = mw.RigidInertial(mass=1, inertia=(1, 2, 2.5), angular_velocity=(0, 0, 20))
    sim = scene_of({"it": top}).build()
    assert_agree(compared(sim, 100, ["it/body.pose"], {"nodes.it.angular_velocity": (0, 0, 20)}), 1e-4)


@pytest.mark.long
@pytest.mark.parametrize("shape", ["box", "cylinder", "capsule", "torus"])
def test_a_body_that_tumbles(shape):
    sizes = {
        "box": {"size": (0.1, 0.07, 0.05)},
        "torus": {"major_radius": 0.05, "minor_radius": 0.015},
    }.get(shape, {"radius": 0.04, "height": 0.1})
    start = {"position": (0, 0, 0.15), "orientation": (1, 0.3, 0.2, 0), "angular_velocity": (1, 2, 0)}
    sim = on_floor(0.1, it=mw.RigidInertial(shape={"type": shape, **sizes}, **start)).build()
    settings = {"nodes.it.angular_velocity": (1, 2, 0), "contact.default.friction": 0.1}
    assert_agree(compared(sim, 25, ["it/body.pose"], settings, 1e-6))


@pytest.mark.long
def test_a_rod_that_falls_across_the_rim_of_a_drum():
    drum = mw.Static(shape={"type": "cylinder", "radius": 0.04, "height": 0.1}, position=(0, 0, 0.05))
    start = {"position": (0.06, 0, 0.101), "orientation": (0.55, 0.05, 0.83, 0), "velocity": (0, 0.02, 0)}
    bar = mw.RigidInertial(shape={"type": "cylinder", "radius": 0.005, "height": 0.1}, **start)
    sim = on_floor(0.4, drum=drum, it=bar).build()
    assert_agree(compared(sim, 10, ["it/body.pose"], {"nodes.it.velocity": (0, 0.02, 0)}, 1e-3))
    assert sim.report()["max_contacts"] > 0


@pytest.mark.long
def test_a_ball_that_is_confined_to_a_bowl_within_the_coupled_solve():
    nodes = {
        "it": mw.RigidInertial(shape=BALL, position=(0.3, 0, -0.3), velocity=(0, 0.5, 0)),
        "other": mw.RigidInertial(shape=BALL, position=(5, 0, 0)),
        "bowl": mw.Confinement(on="it", surface={"type": "sphere", "radius": 0.5}),
    }
    sim = scene_of(nodes, tolerance=1e-5).build()
    assert_agree(compared(sim, 100, ["it/body.pose"], {"nodes.it.velocity": (0, 0.5, 0)}, 1e-2))
