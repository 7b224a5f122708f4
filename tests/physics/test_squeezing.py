"""Soft bodies that are squeezed hard, as in a funnel."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, box, first, scene_of, volumes
from scipy.spatial.transform import Rotation

import mime_warp as mw
from mime_warp.geometry.meshing import quilt
from mime_warp.kernels.base.thresholds import STIFF_RATIO

SOFT = {"young": 1e4, "poisson": 0.4}
BORE, OUTLET, GAP = 0.03, 0.3, 0.003
WEDGED = 28  # steps, after which its belly is about to shoot through


def cube(cells):
    """The vertices and tets of a grid from -1 to 1."""
    sim = scene_of({"it": mw.SoftBody(shape=box(2.0, cells=cells))}).build()
    return first(sim, "it", "mesh.positions").copy(), sim._engine.plan.models["it"].tets


def fish():
    """Its snout is at x = 0, and its belly has three times the area of the bore."""
    points, tets = cube((12, 3, 3))
    points += np.random.default_rng(0).uniform(-0.2, 0.2, points.shape) * (abs(points) < 0.99) / (6, 1.5, 1.5)
    x, y, z = points.T
    radius = np.interp(x, [-1, -0.4, 0.1, 0.7, 1], [0.02, 0.05, 0.05, 0.02, 0.015])
    rounded = radius * y * np.sqrt(1 - z * z / 3), radius * z * np.sqrt(1 - y * y / 3)
    return mw.TetMesh(np.column_stack([0.15 * (x - 1), *rounded]), tets)


def funnel():
    angles = 2 * np.pi * (np.arange(13) % 12) / 12
    outline = (0.01, 0.12), (0.07, 0.06), (0.14, BORE), (0.22, BORE), (OUTLET, BORE)
    rings = [np.column_stack([np.full(13, x), r * np.cos(angles), r * np.sin(angles)]) for x, r in outline]
    return mw.TriMesh(*quilt(np.array(rings)))


def fishing():
    pin = {"box": [(-0.03, -1, -1), (1, 1, 1)], "mount": "pull.carriage", "enabled": True}
    nodes = {
        "pull": mw.LabxGantry(displacement={"times": [0, 10], "values": [0, 5]}),
        "funnel": mw.Static(shape=funnel()),
        "fish": mw.SoftBody(shape=fish(), pins=[pin], **SOFT),
    }
    scene = scene_of(nodes, dt=0.04, gap=GAP, **NO_GRAVITY)
    scene.contact_tabular().default_model(0.0)
    return scene.build()


@pytest.fixture(scope="module")
def dragged():
    """The simulation once the fish is through, its shape at rest, and the report after each step."""
    sim = fishing()
    rest, reports = first(sim, "fish", "mesh.positions").copy(), []
    while first(sim, "fish", "mesh.positions")[:, 0].min() < OUTLET:
        sim.step()
        reports.append(sim.report())
        assert reports[-1]["newton_iterations"] < 4000
    return sim, rest, reports


def test_a_fish_is_dragged_through_a_funnel_and_recovers(dragged):
    sim, rest, _ = dragged
    sim.command("fish", "pins[0].enabled", False)
    sim.run(3.0)
    own, other = (each - each.mean(axis=0) for each in (first(sim, "fish", "mesh.positions"), rest))
    assert abs(own - Rotation.align_vectors(own, other)[0].apply(other)).max() < 0.01 * np.ptp(rest)
    assert not sim.report()["unconverged_steps"]


def test_a_wedged_fish_keeps_its_gap_and_takes_few_iterations(dragged):
    reports = dragged[2][:WEDGED]
    assert reports[-1]["min_distance"] > 0.05 * GAP
    passes, iterations = (
        np.diff([r[key] for r in reports]) for key in ("collision_passes", "newton_iterations")
    )
    assert reports[-1]["substeps"] < 7
    assert passes.max() < 33
    assert np.median((iterations / passes)[passes > 3]) < 2.4


def begun(points, tets, velocities):
    """The solver of a free soft body, once it has made its first guess from these `velocities`."""
    sim = scene_of({"it": mw.SoftBody(shape=mw.TetMesh(points, tets), **SOFT)}, dt=0.02, **NO_GRAVITY).build()
    sim.step()
    solver = sim._engine.stepper.solver
    solver.layout.particles.predicted.assign(np.pad(velocities, ((0, 0), (0, 3))))
    solver.begin()
    return solver


def test_a_guess_that_would_invert_a_few_tets_is_kept_elsewhere():
    points, tets = cube((6, 6, 6))
    points *= 0.06
    velocities = np.tile([0.5, 0.0, 0.0], (len(points), 1))
    velocities[np.linalg.norm(points, axis=1).argmin(), 1] = 1.5  # that takes it past its neighbour
    assert volumes(points + 0.02 * velocities, tets).min() < 0
    guess = begun(points, tets, velocities).layout.particles.trial.numpy()[:, :3]
    assert volumes(points + 0.02 * guess, tets).min() > 0.3 * volumes(points, tets).min()
    assert np.median(guess, axis=0) == pytest.approx([0.5, 0, 0])


def test_a_tiny_tet_does_not_pass_a_soft_body_off_as_stiff():
    points, tets = cube((6, 6, 6))
    points *= 0.06
    face = next(each[on] for each in tets if (on := points[each, 0] < -0.059).sum() == 3)
    tets = np.vstack([tets, [*face, len(points)]])
    points = np.vstack([points, points[face].mean(axis=0) - (1e-4, 0, 0)])
    solver = begun(points, tets, 0.1 * points)
    solver.newton.solve()
    assert 0 < solver.island_set.islands.states.numpy()["stiffness_ratio"][0] < STIFF_RATIO.value


def test_a_surface_that_is_squeezed_to_a_third_does_not_push_itself():
    block = mw.SoftBody(shape=box(0.02, cells=(4, 4, 4)), **SOFT)
    sim = scene_of({"block": block}, dt=1e-5, gap=GAP, **NO_GRAVITY).build()
    sim.write({"block/mesh.positions": sim.read("block", "mesh.positions") * (1 / 3, 1, 1)})
    sim.step()
    assert sim.report()["max_contacts"] == 0
