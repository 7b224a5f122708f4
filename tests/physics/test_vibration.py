"""Soft bodies and shells keep swinging, lose what `damping` says, and gain nothing from an impact."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, ball, box, first, history, on_floor, scene_of, sheet
from scipy.spatial.transform import Rotation

import mime_warp as mw

POSITIONS, VELOCITIES = ("body", "mesh.positions"), ("body", "mesh.velocities")
ROOT = [{"box": [(-1, -1, -1), (-0.1499, 1, 1)]}]
RULER = {"shape": sheet(0.3, 0.02, 15, 1), "thickness": 1e-3, "density": 7800, "young": 2e11}
BAR = {"young": 1e6, "poisson": 0.0, "pins": ROOT}
SOUND = np.pi / 2 * np.sqrt(1e6 / 1000) / 0.3
# Each is a kind, its settings, the axis along which it swings, and about its first angular frequency.
SWINGS = {
    "bar": (mw.SoftBody, {"shape": box(0.3, 0.03, 0.03, cells=(10, 1, 1)), **BAR}, 0, SOUND),
    "rubber beam": (
        mw.SoftBody,
        {"shape": box(0.3, 0.03, 0.03, cells=(10, 2, 2)), **BAR, "poisson": 0.49},
        2,
        3.516 * np.sqrt(1e6 * 0.03**2 / 12 / 1000) / 0.3**2,
    ),
    "membrane": (mw.Shell, {"shape": sheet(0.3, 0.03, 10, 1), **BAR}, 0, SOUND),
    "ruler": (
        mw.Shell,
        {**RULER, "pins": [{"box": [(-1, -1, -1), (-0.129, 1, 1)]}]},
        2,
        3.516 * np.sqrt(2e11 * 1e-6 / 12 / 7800) / 0.28**2,
    ),
}


def released(name, phase, damping_ratio=0.0):
    """A sudden load moves its tip by about 1% of its length. A step is `phase` rad of its swing."""
    kind, settings, axis, omega = SWINGS[name]
    body = kind(**settings, damping=2 * damping_ratio / omega)
    return scene_of({"body": body}, dt=phase / omega, gravity=0.002 * omega**2 * np.eye(3)[axis])


def moves_of(name, sim, steps):
    """Of the centroid of its vertices, in which the higher modes are slight."""
    start = first(sim, *POSITIONS)
    [positions] = history(sim, steps, POSITIONS)
    assert sim.report()["unconverged_steps"] == 0
    return (positions - start)[..., SWINGS[name][2]].mean(axis=1)


def decay_of(moves, phase):
    """The rate of decay and the undamped angular frequency, both for a step, of the best damped sine."""
    from scipy.optimize import least_squares

    steps = np.arange(len(moves))

    def misfit(guess):
        wave = np.exp((1j * guess[1] - guess[0]) * steps)
        basis = np.stack([wave.real, wave.imag, np.ones(len(steps))], axis=1)
        return (basis @ np.linalg.lstsq(basis, moves)[0] - moves) / np.ptp(moves)

    rate, frequency = least_squares(misfit, [0.0, phase]).x
    return rate, np.hypot(rate, frequency)


@pytest.mark.parametrize("name", SWINGS)
def test_a_mode_of_20_steps_a_period_keeps_its_swing(name, record_property):
    phase = 2 * np.pi / 20
    rate, frequency = decay_of(moves_of(name, released(name, phase).build(), 100)[20:], phase)
    loss = 1 - np.exp(-2 * np.pi * rate / frequency)
    record_property("loss", loss)
    assert frequency == pytest.approx(phase, rel=0.1) and 0 < loss < 0.06


@pytest.mark.parametrize("ratio", [0.05, 0.2])
@pytest.mark.parametrize("name", SWINGS)
def test_damping_gives_rayleighs_decay(name, ratio, record_property):
    phase = 2 * np.pi / 60
    rate, frequency = decay_of(moves_of(name, released(name, phase, ratio).build(), 150)[20:], phase)
    expected = ratio * frequency / phase  # damping omega / 2, at the mesh's own frequency
    record_property("error", rate / frequency / expected - 1)
    assert rate / frequency == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("phase", [0.3, 1, 3, 30, 1000])
@pytest.mark.parametrize("name", SWINGS)
def test_a_critically_damped_body_settles_without_ringing_at_any_step(name, phase):
    moves = moves_of(name, released(name, phase, 1.0).build(), 12 + round(18 / phase))
    assert moves[-1] == pytest.approx(moves[-4], rel=0.01) and moves[-1] > 1e-3
    assert moves.max() < 1.01 * moves[-1]


@pytest.mark.parametrize("name", ["rubber beam", "ruler"])
def test_damping_can_be_set_in_one_world(name):
    damped = released(name, 0.5, 0.3)
    sim = released(name, 0.5).build(worlds=2)
    sim.set("nodes.body.damping", damped.nodes["body"].damping, worlds=[1])
    alone = damped.build()
    sim.step(6), alone.step(6)
    free, found = sim.read(*POSITIONS)[:, 0]
    assert np.array_equal(found, first(alone, *POSITIONS)) and np.abs(free - found).max() > 5e-4


@pytest.mark.parametrize("turn", [0.05, 0.3])
@pytest.mark.parametrize("kind", [mw.SoftBody, mw.Shell])
def test_damping_does_not_slow_a_spin(kind, turn, record_property):
    """`turn` is in rad a step. So much damping would stop it at once, were it of a linear strain."""

    def momentum_after(damping):
        body = kind(shape=box(0.1, cells=(2, 2, 2)), young=1e6, damping=damping)
        sim = scene_of({"body": body}, dt=0.01, tolerance=1e-6, **NO_GRAVITY).build()
        spin = Rotation.random(rng=0).apply([turn / 0.01, 0, 0])
        masses = sim._engine.plan.models["body"].masses
        sim.write({"body/mesh.velocities": np.cross(spin, sim.read(*POSITIONS)) + np.array([1, 0, 0])})
        found = []
        for steps in (0, 40):
            sim.step(steps)
            points = first(sim, *POSITIONS)
            arms = points - np.average(points, axis=0, weights=masses)
            found.append(np.linalg.norm(masses @ np.cross(arms, first(sim, *VELOCITIES))))
        assert masses @ first(sim, *VELOCITIES) / masses.sum() == pytest.approx([1, 0, 0], abs=1e-6)
        return found[1] / found[0]

    free, damped = momentum_after(0.0), momentum_after(0.1)
    record_property("kept", (free, damped))
    assert damped == pytest.approx(free, abs=0.01) and damped > 1 - 2 * turn**2


@pytest.mark.parametrize("dt", [1e-3, 1e-2])
@pytest.mark.parametrize(("young", "poisson"), [(3e4, 0.3), (1e6, 0.49), (1e9, 0.3)])
@pytest.mark.parametrize("orientation", [(1, 0, 0, 0), (1, 0.2, 0.1, 0)], ids=["flat", "askew"])
def test_a_blocks_impact_gains_no_energy(orientation, young, poisson, dt, record_property):
    """Its strain energy is not counted, since that starts at zero."""
    start = {"position": (0, 0, 0.08), "orientation": orientation, "velocity": (0, 0, -1)}
    block = mw.SoftBody(shape=box(0.1, cells=(3, 3, 3)), young=young, poisson=poisson, **start)
    sim = on_floor({"dt": dt}, body=block).build()
    masses = sim._engine.plan.models["body"].masses
    positions, velocities = history(sim, round(0.15 / dt), POSITIONS, VELOCITIES)
    energies = (0.5 * (velocities**2).sum(axis=2) + 9.81 * positions[..., 2]) @ masses / masses.sum()
    record_property("most", energies.max() / (0.5 + 9.81 * 0.08))
    assert positions[..., 2].min() < 1e-3 and sim.report()["unconverged_steps"] == 0
    assert energies.max() < 1.005 * (0.5 + 9.81 * 0.08)


def test_a_golf_balls_rebound_hardly_depends_on_the_step(record_property):
    """That of the published scene, with a coarser mesh. benchmarks/golf_ball.py runs the scene itself."""

    def rebound(dt):
        start = {"position": (0, 0, 0.041), "velocity": (0, 0, -67)}
        body = mw.SoftBody(shape=ball(0.04, 16), young=1e7, poisson=0.45, density=1150, **start)
        sim = on_floor({"dt": dt, **NO_GRAVITY}, friction=0.0, body=body).build()
        sim.run(0.0024)
        assert first(sim, *POSITIONS)[:, 2].min() > 0.005 and sim.report()["unconverged_steps"] == 0
        return np.average(first(sim, *VELOCITIES)[:, 2], weights=sim._engine.plan.models["body"].masses)

    coarse, fine = rebound(2e-5), rebound(5e-6)
    record_property("speeds", (coarse, fine))
    assert coarse == pytest.approx(fine, rel=0.05) and 0.5 * 67 < fine < 67
