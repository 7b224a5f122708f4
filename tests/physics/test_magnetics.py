import magpylib
import numpy as np
import pytest
from scenes import NO_GRAVITY, ball, box, first, scene_of
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import mime_warp as mw

B, G = "field.magnetic.flux_density", "field.magnetic.gradient"
RANDOM = np.random.default_rng(3)


def turn_of(pose):
    return Rotation.from_quat(pose[..., 3:], scalar_first=True)


def peer_flux(moments, positions, points):
    sources = [magpylib.misc.Dipole(moment=m, position=p) for m, p in zip(moments, positions, strict=True)]
    return magpylib.getB(sources, points, sumup=True)


def peer_wrench(moment, point, moments, positions, step=1e-7):
    """On `moment` at `point`, from magpylib's field and the slope of the energy in it."""
    ahead, behind = (peer_flux(moments, positions, point + sign * step * np.eye(3)) for sign in (1, -1))
    force = (ahead - behind) @ moment / (2 * step)
    return np.hstack([force, np.cross(moment, peer_flux(moments, positions, point))])


@pytest.mark.parametrize("count", [1, 4])
def test_a_dipoles_field_is_magpylibs_and_its_gradient_the_slope_of_that(count, record_property):
    random = np.random.default_rng(count)
    moments, positions, points = (random.normal(size=(n, 3)) for n in (count, count, 50))
    sim = scene_of({"source": mw.PointDipole(moment=moments, position=positions)}).build()
    flux, expected = sim.field("source", B, points)[0], peer_flux(moments, positions, points)
    error = (np.linalg.norm(flux - expected, axis=1) / np.linalg.norm(expected, axis=1)).max()
    record_property("error", error)
    assert error < 1e-9
    slopes = [
        sim.field("source", B, points + s)[0] - sim.field("source", B, points - s)[0]
        for s in 1e-6 * np.eye(3)
    ]
    assert sim.field("source", G, points)[0] == pytest.approx(
        np.stack(slopes, axis=2) / 2e-6, rel=1e-6, abs=1e-15
    )


def test_a_dipole_rides_on_each_copy_from_the_origin_of_its_shape():
    places, offset, moment = np.array([(0, 0, 0), (1, 0, 0)]), (0.01, 0.02, 0.03), (1, 2, 3)
    body = mw.RigidInertial(
        shape=box(0.1), position=places, orientation="random", center_of_mass=(0.02, 0, 0), velocity=(0, 1, 0)
    )
    nodes = {"body": body, "source": mw.PointDipole(mount="body", position=offset, moment=moment)}
    sim = scene_of(nodes, **NO_GRAVITY).build()
    sim.step(10)
    turns, points = turn_of(sim.read("body", "body.pose")[0]), RANDOM.normal(size=(5, 3))
    expected = peer_flux(turns.apply(moment), np.add(places, (0, 0.1, 0)) + turns.apply(offset), points)
    assert sim.field("source", B, points)[0] == pytest.approx(expected, rel=1e-8)


MOMENTS = np.array([(0.01, 0.002, 0), (0.003, 0.008, 0.004), (0, -0.004, 0.009)])
PLACES = np.array([(0, 0, 0), (0.02, 0.004, 0), (0.004, 0.022, 0.006)])


def copy(index):
    return {"node": "beads", "copy": index}


WIRINGS = {
    "all feel all": {
        "field": mw.PointDipole(mount="beads", moment=MOMENTS),
        "law": mw.PermanentMagnet(on="beads", moment=MOMENTS, field="field"),
    },
    "each pair one way": {
        "field0": mw.PointDipole(mount=copy(0), moment=MOMENTS[0]),
        "field1": mw.PointDipole(mount=copy(1), moment=MOMENTS[1]),
        "law1": mw.PermanentMagnet(on=copy(1), moment=MOMENTS[1], field="field0"),
        "law2": mw.PermanentMagnet(on=copy(2), moment=MOMENTS[2], field=["field0", "field1"]),
    },
    "one feels none": {
        "field": mw.PointDipole(mount="beads", moment=MOMENTS),
        **{f"law{i}": mw.PermanentMagnet(on=copy(i), moment=MOMENTS[i], field="field") for i in (0, 2)},
    },
    "one has no field": {
        **{f"field{i}": mw.PointDipole(mount=copy(i), moment=MOMENTS[i]) for i in (0, 2)},
        "law": mw.PermanentMagnet(on="beads", moment=MOMENTS, field=["field0", "field2"]),
    },
    "fields named by copy": {
        "field": mw.PointDipole(mount="beads", moment=MOMENTS),
        "law": mw.PermanentMagnet(
            on="beads", moment=MOMENTS, field=[{"node": "field", "copy": i} for i in (1, 2)]
        ),
    },
}


@pytest.mark.parametrize("wiring", WIRINGS)
def test_each_pair_of_magnets_counts_once_however_they_are_wired(wiring):
    beads = mw.RigidInertial(shape=ball(0.002), position=PLACES, orientation="random", collide=False)
    sim = scene_of({"beads": beads, **WIRINGS[wiring]}, dt=1e-4, **NO_GRAVITY).build(worlds=2)
    moments = turn_of(sim.read("beads", "body.pose")[0]).apply(MOMENTS)
    sim.step()
    others = ~np.eye(3, dtype=bool)
    expected = [peer_wrench(moments[i], PLACES[i], moments[others[i]], PLACES[others[i]]) for i in range(3)]
    assert sim.read("beads", "body.applied_wrench") == pytest.approx(np.array([expected] * 2), rel=1e-6)
    assert sim.report()["notes"] == []


@pytest.mark.parametrize("mutual", [False, True])
def test_two_free_magnets_keep_their_momentum_through_a_collision(mutual, record_property):
    nodes = {
        "a": mw.RigidInertial(shape=ball(0.004), mass=0.002, velocity=(0, 0.01, 0)),
        "b": mw.RigidInertial(shape=ball(0.004), mass=0.005, position=PLACES[1]),
        "field": mw.PointDipole(mount="a", moment=3 * MOMENTS[0], position=(0, 0, 0.001 * (not mutual))),
        "law": mw.PermanentMagnet(on="b", moment=3 * MOMENTS[1], field="field"),
    }
    if mutual:
        nodes["other field"] = mw.PointDipole(mount="b", moment=3 * MOMENTS[1])
        nodes["other law"] = mw.PermanentMagnet(on="a", moment=3 * MOMENTS[0], field="other field")
    sim, masses = scene_of(nodes, dt=1e-4, **NO_GRAVITY).build(), np.array([[0.002], [0.005]])

    def momenta():
        poses, twists = (
            np.array([first(sim, name, port) for name in "ab"]) for port in ("body.pose", "body.twist")
        )
        linear = masses * twists[:, :3]
        return linear.sum(0), (np.cross(poses[:, :3], linear) + 0.4 * 0.004**2 * masses * twists[:, 3:]).sum(
            0
        )

    sim.step(500)
    assert sim.report()["max_contacts"] == 0
    assert np.linalg.norm(first(sim, "b", "body.twist")[3:]) > 1.0
    assert momenta()[1] == pytest.approx(
        np.zeros(3),
        abs=1e-5 * 0.4 * 0.004**2 * 0.005 * np.linalg.norm(first(sim, "b", "body.twist")[3:]) * 100,
    )
    sim.step(2500)
    assert sim.report()["max_contacts"] > 0
    error = np.linalg.norm(momenta()[0] - (0, 2e-5, 0)) / 2e-5
    record_property("error", error)
    assert error < 1e-9


def test_a_body_never_feels_its_own_dipole():
    nodes = {
        "body": mw.RigidInertial(shape=ball(0.01)),
        "field": mw.PointDipole(mount="body", moment=(1, 0, 0), position=(0, 0.005, 0)),
        "law": mw.PermanentMagnet(on="body", moment=(0, 1, 0), field="field"),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    sim.step(3)
    assert not sim.read("body", "body.twist").any()
    assert sim.report()["notes"] == []


def test_a_rotating_field_keeps_its_phase_when_the_frequency_changes():
    field = mw.UniformRotating(magnitude=2.0, frequency={"times": [0.05, 0.05001], "values": [3, -7]})
    sim = scene_of({"coils": field}, dt=1e-3).build(worlds=2)
    sim.step(100)
    sim.command("coils", "frequency", 11.0, worlds=[1])
    sim.command("coils", "magnitude", [2.0, 0.5])
    sim.step(20)
    phases = 2 * np.pi * (0.051 * 3 - 0.049 * 7 + 0.02 * np.array([-7, 11]))
    expected = np.array([[2.0], [0.5]]) * np.column_stack([np.cos(phases), np.sin(phases), [0, 0]])
    assert sim.field("coils", B, (1, 2, 3))[:, 0] == pytest.approx(expected, abs=1e-12)
    assert not sim.field("coils", G, (1, 2, 3)).any()
    sim.reset(worlds=[1])
    assert sim.field("coils", B, (0, 0, 0))[:, 0] == pytest.approx(np.array([expected[0], (2, 0, 0)]))


@pytest.mark.parametrize(
    ("settings", "start"),
    [
        ({"axis": (3, 0, 0)}, (0, 1, 0)),
        ({"axis": (0, -1, 0)}, (1, 0, 0)),
        ({"axis": (1, 1, 0), "start": (0, 0, 2)}, (0, 0, 1)),
    ],
)
def test_a_field_turns_right_handed_about_any_axis(settings, start):
    sim = scene_of({"coils": mw.UniformRotating(magnitude=1, frequency=1, **settings)}).build()
    sim.step(13)
    axis = np.array(settings["axis"]) / np.linalg.norm(settings["axis"])
    expected = Rotation.from_rotvec(0.26 * np.pi * axis).apply(start)
    assert sim.field("coils", B, (0, 0, 0))[0, 0] == pytest.approx(expected, abs=1e-12)


def test_steering_the_axis_moves_the_field_smoothly():
    axis = {"times": [0, 1], "values": [(0, 0, 1), (1, 0, 0)]}
    sim = scene_of({"coils": mw.UniformRotating(magnitude=1, frequency=2, axis=axis)}).build()
    fluxes = []
    for _ in range(120):
        sim.step()
        fluxes.append(sim.field("coils", B, (0, 0, 0))[0, 0])
    assert np.linalg.norm(np.diff(fluxes, axis=0), axis=1) == pytest.approx(0.04 * np.pi, rel=0.02)
    assert fluxes[-1][0] == pytest.approx(0, abs=1e-12)


RESISTANCE, TORQUE = 8 * np.pi * 1e-9, 3e-6  # of rotor.toml


def test_the_rotor_locks_on(shared, record_property):
    sim = mw.load(shared / "scenes" / "rotor.toml").build()
    sim.run(1.0)
    moment = turn_of(first(sim, "ball", "body.pose")).apply((1, 0, 0))
    sine = np.cross(moment, sim.field("coils", B, (0, 0, 0))[0, 0] / 3e-3)[2]
    record_property("error", sine / (RESISTANCE * 20 * np.pi / TORQUE) - 1)
    assert sine == pytest.approx(RESISTANCE * 20 * np.pi / TORQUE, rel=0.01)
    assert sim.report()["notes"] == []


def test_the_rotor_steps_out(shared, record_property):
    rates = 2 * np.pi * np.array([20, 25, 40, 60])
    sim = mw.load(shared / "scenes" / "rotor.toml").build(worlds=len(rates))
    sim.command("coils", "frequency", rates / (2 * np.pi))
    angles = []
    for _ in range(2000):
        sim.step(50)
        angles.append(turn_of(sim.read("ball", "body.pose")[:, 0]).as_rotvec()[:, 2])
    speeds = np.polyfit(5e-3 * np.arange(2000), np.unwrap(angles, axis=0), 1)[0]
    expected = rates - np.sqrt(rates**2 - (TORQUE / RESISTANCE) ** 2)
    record_property("errors", speeds / expected - 1)
    assert speeds[:3] == pytest.approx(expected[:3], rel=0.02)

    # That formula leaves out inertia, which at 60 Hz takes away 3.5%.
    def slope(time, state):
        torque = TORQUE * np.sin(rates[3] * time - state[0]) - RESISTANCE * state[1]
        return state[1], torque / (0.4e-6 * 7500 * 4 / 3 * np.pi * 1e-9)

    exact = solve_ivp(slope, (0, 2), (0, 0), "LSODA", np.linspace(0, 2, 2000), rtol=1e-8, atol=1e-8)
    assert speeds[3] == pytest.approx(np.polyfit(exact.t, exact.y[0], 1)[0], rel=0.01)
