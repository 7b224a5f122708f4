"""`pytest tests/physics/test_random_scenes.py --scenes 2000` runs many more."""

import numpy as np
import pytest
from random_scenes import STEPS, RandomScene
from scenes import Referee, box

import mime_warp as mw


def measures(seed, with_rods=False):
    """The referee holds each frame to be finite, with no intersection and no inverted tet."""
    case = RandomScene(seed, with_rods)
    referee = Referee(case.scene(), case.together, threads=1)
    sim = referee.sim
    energy, momentum = case.energy(sim), case.momentum(sim)
    linear = np.linalg.norm(momentum[:, :3], axis=1).sum()
    angular = np.linalg.norm(momentum[:, 3:], axis=1).sum() + linear * case.size
    gain, drift = 0.0, np.zeros(2)
    for _ in range(STEPS):
        referee.step(1, converged=False)
        if not case.is_driven:
            gain = max(gain, (case.energy(sim).sum() - energy.sum()) / (np.abs(energy).sum() or 1))
        if case.is_free:
            change = (case.momentum(sim) - momentum).sum(axis=0).reshape(2, 3)
            drift = np.maximum(drift, np.linalg.norm(change, axis=1) / (linear, angular))
    report = sim.report()
    counts = {key: report[key] for key in ("unconverged_steps", "substeps", "min_distance")}
    return {"gain": gain, "linear_drift": drift[0], "angular_drift": drift[1], **counts}


@pytest.mark.parametrize("with_rods", [False, True])
def test_a_random_scene_stays_sound_and_keeps_its_laws(scene_seed, with_rods, record_property):
    found = measures(scene_seed, with_rods)
    for name, value in found.items():
        record_property(name, value)
    assert found["unconverged_steps"] == 0
    assert found["min_distance"] is None or found["min_distance"] > 0
    assert found["gain"] < 0.02
    assert found["linear_drift"] < 2e-4
    assert found["angular_drift"] < 0.05  # an impact acts where its step ends; see docs/time.md


def test_a_light_block_that_strikes_a_kinematic_ram_needs_little_halving():
    assert measures(231)["substeps"] < 6


def test_a_drive_of_unlimited_effort_stalls_where_it_jams():
    assert measures(1718)["substeps"] == 0


def test_a_solve_that_runs_away_is_given_up_early():
    sim = RandomScene(1925).scene().build(threads=1)
    sim.step(3)
    assert sim.report()["linear_iterations"] < 50_000  # 275,000 if it takes all of its passes


@pytest.mark.parametrize("seed", [1490, 165, 480])
def test_a_wedge_or_a_rebound_adds_no_energy(seed):
    assert measures(seed)["gain"] < 0.01


@pytest.mark.parametrize("seed", [91, 232, 153], ids=["drags it", "passes for a plane", "touches it"])
def test_a_dry_body_gives_a_wet_one_no_energy(seed):
    assert measures(seed)["gain"] < 0.01


def test_a_wall_that_a_rod_holds_pays_for_a_film_that_has_just_formed():
    assert measures(158, with_rods=True)["gain"] < 0.01


def test_a_rod_that_is_pinched_between_heavy_bodies_converges():
    assert measures(153, with_rods=True)["unconverged_steps"] == 0


def test_an_impact_is_halved_again_if_half_a_step_is_still_too_long():
    assert measures(273)["angular_drift"] < 0.05


def test_bodies_that_part_within_a_step_keep_their_momentum():
    assert measures(303)["linear_drift"] < 1e-4


def test_a_costly_island_halves_its_world_only_if_it_is_most_of_it():
    reports = []
    for bystanders in (1, 200):
        case = RandomScene(1029)
        scene = case.scene()
        far = [(case.size * (100 + 3 * k), 0, 1e4 * case.size) for k in range(bystanders)]
        scene.add("far", mw.RigidInertial(shape=box(*[case.size] * 3), position=far))
        sim = scene.build(threads=1)
        sim.step(STEPS)
        reports.append(sim.report())
    alone, in_crowd = reports
    assert alone["substeps"] > 2 * in_crowd["substeps"]
    assert alone["linear_iterations"] < 0.9 * in_crowd["linear_iterations"]
