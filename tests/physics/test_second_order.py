"""Time is second order: ports are of one instant, energy is kept, and what is stiff does not ring."""

import numpy as np
import pytest
from scenes import ANGLES, NO_GRAVITY, RATES, G, box, first, history, on_floor, scene_of, sheet
from scipy.integrate import solve_ivp

import mime_warp as mw

POSE, TWIST = "body.pose", "body.twist"
THROWN = {"velocity": (1, 0, 2)}
BODIES = {
    "rigid": {"thing": mw.RigidInertial(shape=box(0.1, 0.2, 0.3), angular_velocity=(3, 2, 1), **THROWN)},
    "touching nothing": {"thing": mw.RigidInertial(shape=box(0.1), collide=False, **THROWN)},
    "affine": {"thing": mw.AffineBody(shape=box(0.1), angular_velocity=(3, 2, 1), **THROWN)},
    "soft": {"thing": mw.SoftBody(shape=box(0.1, cells=(1, 1, 1)), **THROWN)},
    "shell": {"thing": mw.Shell(shape=sheet(0.1, 0.1, 2, 2), **THROWN)},
    "jointed": {
        "thing": mw.RigidInertial(shape=box(0.1), **THROWN),
        "other": mw.RigidInertial(shape=box(0.05), position=(0.2, 0, 0), **THROWN),
        "hinge": mw.Joint(type="hinge", a="thing", b="other", anchor_a=(0.1, 0, 0), axis=(0, 1, 0)),
    },
}


def mean_state(sim, body):
    if body not in ("soft", "shell"):
        return first(sim, "thing", POSE)[:3], first(sim, "thing", TWIST)[:3]
    return (first(sim, "thing", f"mesh.{port}").mean(axis=0) for port in ("positions", "velocities"))


@pytest.mark.parametrize("dt", [0.003, 0.05])
@pytest.mark.parametrize("body", BODIES)
def test_a_throw_follows_its_parabola_with_the_twist_of_the_same_instant(body, dt):
    sim = scene_of(BODIES[body], dt=dt).build()
    for _ in range(20):
        sim.step()
        time, (position, velocity) = sim.time[0], mean_state(sim, body)
        assert position == pytest.approx([time, 0, 2 * time - G * time**2 / 2], abs=1e-8)
        assert velocity == pytest.approx([1, 0, 2 - G * time], abs=1e-8)


@pytest.mark.parametrize("body", ["rigid", "touching nothing", "affine", "jointed"])
def test_a_commanded_force_gives_exactly_its_impulse(body):
    """Beside a law that follows the state, which acts at instants instead."""
    nodes = BODIES[body] | {"push": mw.Wrench(on="thing")}
    if body == "rigid":
        nodes["float"] = mw.Buoyancy(on="thing", fluid_density=0.0001)
    sim = scene_of(nodes, **NO_GRAVITY).build()
    masses = {name: model.effective_mass for name, model in sim._engine.plan.models.items()}
    masses = {"thing": 1.0, "other": 0.125} if body == "jointed" else masses
    pushes = np.random.default_rng(0).normal(size=12) * 0.1
    for push in [*pushes, 0, 0]:
        sim.command("push", "force", (push, 0, 0))
        sim.step()
    gained = sum(mass * (first(sim, name, TWIST)[0] - 1) for name, mass in masses.items())
    assert gained == pytest.approx(0.01 * pushes.sum(), rel=1e-9)


def test_a_joint_has_the_speed_of_its_commanded_efforts_after_every_step():
    motor = {"motor": mw.Motor(inertia=0.5), "drive": mw.Drive(joint="motor", mode="effort")}
    sim, rate, angle = scene_of(motor).build(), 0.0, 0.0
    for effort in np.random.default_rng(0).normal(size=20):
        sim.command("drive", "target", effort)
        sim.step()
        rate, angle = rate + 0.02 * effort, angle + 0.01 * (rate + 0.01 * effort)
        assert first(sim, "motor", RATES) == pytest.approx(rate, abs=1e-12)
        assert first(sim, "motor", ANGLES) == pytest.approx(angle, abs=1e-12)
        assert first(sim, "drive", "drive.effort") == pytest.approx(effort)


def test_the_error_of_a_pendulum_falls_with_the_square_of_the_step():
    nodes = {
        "bob": mw.RigidInertial(mass=1, inertia=(0.1, 0.1, 0.1), position=(0.5, 0, 0)),
        "pivot": mw.Joint(type="hinge", a="bob", anchor_a=(-0.5, 0, 0), axis=(0, 1, 0)),
    }
    exact = solve_ivp(
        lambda _, y: (y[1], 0.5 * G / 0.35 * np.cos(y[0])), (0, 1), (0, 0), rtol=1e-11, atol=1e-12
    )
    errors = []
    for dt in (0.02, 0.005):
        sim = scene_of(nodes, dt=dt).build()
        sim.run(1)
        errors.append(np.abs([first(sim, "pivot", port)[0] for port in (ANGLES, RATES)] - exact.y[:, -1]))
    assert errors[1].max() < 1e-3 and (errors[0] / errors[1]).min() > 12


@pytest.mark.parametrize("collide", [False, True])
@pytest.mark.parametrize(
    ("surface", "radius", "angle", "sideways"),
    [("sphere", 0.1, 0.5, 0), ("sphere", 0.3, 1.3, 0.5), ("tube", 0.1, 1.0, 0.1)],
)
def test_a_bead_in_its_bowl_keeps_its_energy(surface, radius, angle, sideways, collide, record_property):
    bead = mw.RigidInertial(
        shape={"type": "sphere", "radius": 0.005},
        position=radius * np.array([np.sin(angle), 0, -np.cos(angle)]),
        velocity=(0, sideways, 0),
        collide=collide,
    )
    wall = {"type": surface, "radius": radius} | ({"axis": (0, 1, 0)} if surface == "tube" else {})
    sim = scene_of({"bead": bead, "bowl": mw.Confinement(on="bead", surface=wall)}).build()
    poses, twists = history(sim, 500, ("bead", POSE), ("bead", TWIST))
    energies = G * (poses[:, 2] + radius) + (twists[:, :3] ** 2).sum(axis=1) / 2
    kept = energies / (G * radius * (1 - np.cos(angle)) + sideways**2 / 2)
    record_property("kept", (kept.min(), kept.max()))
    assert kept == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("dt", [0.001, 0.01, 0.02])
@pytest.mark.parametrize("kind", [mw.RigidInertial, mw.AffineBody])
def test_an_impact_is_dead(kind, dt):
    for height in (0.3, 0.31, 0.32, 0.33):  # so that it lands at any time within a step
        sim = on_floor({"dt": dt}, block=kind(shape=box(0.1), position=(0, 0, height))).build()
        poses, twists = history(sim, round(0.5 / dt), ("block", POSE), ("block", TWIST))
        assert twists[:, 2].max() < 0.1 * -twists[:, 2].min()
        assert poses[poses[:, 2].argmin() :, 2].max() < 0.05 + 2e-3
        assert np.abs(twists[-1]).max() < 1e-6


@pytest.mark.parametrize("speed", [1, 1.015, 1.03])
def test_a_sliding_block_slows_by_its_friction_and_does_not_turn_back(speed):
    block = mw.RigidInertial(shape=box(0.1, 0.1, 0.02), position=(0, 0, 0.0101), velocity=(speed, 0, 0))
    [twists] = history(on_floor(block=block).build(), 40, ("block", TWIST))
    assert twists[8:19, 0] == pytest.approx(speed - 0.5 * G * 0.01 * np.arange(9, 20), abs=2e-3)
    assert twists[:, 0].min() > -0.1 * 0.5 * G * 0.01  # it rocks back a little as friction lets go


STEPS = [1e-3, 1e-2, 3e-2, 1e-1, 1, 100]  # s, for things that relax in 0.01 s


def rises_to(values, end):
    """Without ringing."""
    assert np.diff([0, *values / end]).min() > -1e-9
    assert values[-1] == pytest.approx(end, rel=1e-3)


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize("body", ["alone", "coupled", "jointed"])
def test_drag_reaches_its_steady_speed_without_ringing(body, dt):
    nodes = {
        "body": mw.RigidInertial(shape=box(0.1), collide=body == "coupled"),
        "drag": mw.Drag(on="body", resistance=np.diag([100, 100, 100, 1, 1, 1])),
    }
    if body == "jointed":
        nodes["rail"] = mw.Joint(type="slider", a="body", axis=(0, 0, 1))
    [twists] = history(scene_of(nodes, dt=dt).build(), 100, ("body", TWIST))
    rises_to(twists[:, 2], -G / 100)


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize("effort", [np.inf, 300])
def test_a_velocity_drive_reaches_its_speed_without_ringing(effort, dt):
    drive = mw.Drive(joint="motor", mode="velocity", target=5, damping=100, effort=effort)
    [rates] = history(
        scene_of({"motor": mw.Motor(inertia=1), "drive": drive}, dt=dt).build(), 100, ("motor", RATES)
    )
    rises_to(rates[:, 0], 5)


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize("gains", [{}, {"stiffness": 4e4, "damping": 400}])
def test_a_position_drive_reaches_its_target_without_ringing(gains, dt):
    drive = mw.Drive(joint="motor", target=1, **gains)
    sim = scene_of({"motor": mw.Motor(inertia=1), "drive": drive}, dt=dt).build()
    angles, rates = history(sim, 400, ("motor", ANGLES), ("motor", RATES))
    rises_to(angles[:, 0], 1)
    assert rates.min() > -1e-3 * rates.max()
