import numpy as np
import pytest
from scenes import scene_of
from scipy.spatial.transform import Rotation
from scipy.special import jve

import mime_warp as mw

U, G = "flow.velocity", "flow.gradient"


def slopes(field, points, step):
    return np.stack([field(points + s) - field(points - s) for s in step * np.eye(3)], axis=-1) / (2 * step)


def test_a_shear_follows_its_track_and_then_its_command():
    gradient, points = np.array([(0, 3, 1), (0, 2, 0), (5, 0, -2.0)]), np.array([(1, 2, 3), (0, -1, 4.0)])
    track = {"times": [0, 1], "values": [0 * gradient, gradient]}
    sim = scene_of({"flow": mw.ShearFlow(gradient=track, position=(1, 2, 3))}, dt=0.25).build(worlds=2)
    sim.step(2)
    sim.command("flow", "gradient", gradient.T, worlds=[1])
    expected = np.array([0.5 * gradient, gradient.T])
    assert sim.field("flow", G, points)[:, 1] == pytest.approx(expected)
    assert sim.field("flow", U, points) == pytest.approx((points - (1, 2, 3)) @ expected.mT)
    assert sim.report()["notes"] == []


def test_a_pipe_has_womersleys_profile_at_any_rate_and_nothing_outside():
    radius, axis, center, numbers = 2e-3, np.array([2, -1, 2]) / 3, (0.1, 0.2, 0.3), (0.5, 4, 23, 25, 300)
    given = {"radius": radius, "axis": 3 * axis, "position": center, "mean_speed": 0.1}
    nodes = {"steady": mw.PipeFlow(**given)} | {
        str(number): mw.PipeFlow(
            **given, amplitude=0.3, frequency=1.5, kinematic_viscosity=3 * np.pi * (radius / number) ** 2
        )
        for number in (1e-6, *numbers)
    }
    sim = scene_of(nodes, dt=0.01).build()
    sim.step(9)
    across = np.array([1, 2, 0]) / 5**0.5
    fractions, weights = np.polynomial.legendre.leggauss(200)
    fractions = 0.5 + 0.5 * fractions
    points = center + radius * fractions[:, None] * across + 0.7 * axis
    parabola, phase = 2 * (1 - fractions**2), np.exp(0.27j * np.pi)
    expected = {"steady": 0.1 * parabola, "1e-06": (0.1 + 0.3 * phase.imag) * parabola}
    for number in numbers:
        k = 1j**1.5 * number
        ratio = jve(0, k * fractions) / jve(0, k) * np.exp(k.imag * (fractions - 1))
        profile = (1 - ratio) / (1 - 2 * jve(1, k) / (k * jve(0, k)))
        expected[str(number)] = 0.1 * parabola + 0.3 * (phase * profile).imag
    for name, speeds in expected.items():
        velocities = sim.field(name, U, points)[0]
        assert velocities == pytest.approx(np.outer(speeds, axis), abs=1e-9)
        mean = 0.1 + 0.3 * phase.imag * (name != "steady")
        assert (weights * fractions) @ velocities @ axis == pytest.approx(mean, rel=1e-8)
        numerical = slopes(lambda at, name=name: sim.field(name, U, at)[0], points, 1e-9)
        assert sim.field(name, G, points)[0] == pytest.approx(numerical, abs=1e-6 * np.abs(numerical).max())
        assert not any(sim.field(name, port, center + 1.001 * radius * across).any() for port in (U, G))


def test_a_pulse_that_is_too_fast_for_the_step_halves_it():
    sim = scene_of({"pipe": mw.PipeFlow(radius=1, mean_speed=0, amplitude=1, frequency=15)}, dt=0.01).build()
    sim.step(10)
    assert sim.report()["substeps"] == 30
    with pytest.raises(mw.SceneError, match="frequency: `amplitude` needs one"):
        mw.PipeFlow(radius=1, mean_speed=0, amplitude=1)


def test_a_pulse_takes_its_viscosity_from_the_drag_that_feels_it():
    pulse = {"radius": 2e-3, "mean_speed": 0, "amplitude": 0.1, "frequency": 1}
    nodes = {
        "ball": mw.RigidInertial(shape={"type": "sphere", "radius": 1e-4}),
        "blood": mw.Drag(on="ball", viscosity=4e-3, fluid_density=1060, flow="felt"),
        "felt": mw.PipeFlow(**pulse),
        "alone": mw.PipeFlow(**pulse),
    }
    numbers = {name: node.prepared for name, node in scene_of(nodes)._description.plan().nodes.items()}
    assert numbers["felt"] == pytest.approx(2e-3 * np.sqrt(2 * np.pi * 1060 / 4e-3))
    assert numbers["alone"] == pytest.approx(2e-3 * np.sqrt(2 * np.pi / 1e-6))


def test_a_turned_map_on_an_uneven_grid_gives_back_a_cubic(tmp_path):
    def cubic(at):
        x, y, z = np.moveaxis(at, -1, 0)
        return np.stack([y**3 * z, x**2 - z, x**3 * y**2 + 1], axis=-1)

    random = np.random.default_rng(0)
    x, y, z = np.geomspace(1, 3, 7) - 2, np.linspace(1, -1, 5), np.array([-1.0, 1.0])
    velocity = cubic(np.stack(np.meshgrid(x, y, z, indexing="ij"), axis=-1))
    np.savez(tmp_path / "flow.npz", x=x, y=y, z=z, velocity=velocity)
    turn, shift = Rotation.random(rng=random), np.array([1, 2, 3])
    placed = {"position": shift, "orientation": turn.as_quat(scalar_first=True)}
    sim = scene_of({"flow": mw.FlowMap(file=tmp_path / "flow.npz", scale=2, **placed)}).build()
    points = shift + turn.apply([*random.uniform(-1, 1, (50, 3)), (1, -1, 1)])

    def exact(at):
        return 2 * turn.apply(cubic(turn.apply(at - shift, inverse=True)))

    assert sim.field("flow", U, points)[0] == pytest.approx(exact(points), abs=1e-12)
    assert sim.field("flow", G, points)[0] == pytest.approx(slopes(exact, points, 1e-5), abs=1e-7)
    assert not sim.field("flow", U, shift + turn.apply((0, 1.01, 0))).any()
