"""`pytest tests/physics/test_random_scenes.py --scenes 1000` runs many more."""

import numpy as np
from random_scenes import STEPS, RandomScene
from scenes import Referee

SLIGHT = 1e-3  # of the weight times the size of a thing: about what a solve's tolerance is worth


def energy_gained(case, refinement):
    """The referee holds each frame to be finite, with no intersection and no inverted tet."""
    referee = Referee(case.scene(refinement), case.together)
    start = case.energy(referee.sim)
    energies = [case.energy(referee.step(1, converged=False)) for _ in range(STEPS * refinement)]
    return max(energies) - start, referee.sim.report()


def test_a_random_scene_stays_sound_and_makes_no_energy(scene_seed, record_property):
    case = RandomScene(scene_seed)
    gain, report = energy_gained(case, 1)
    record_property("unconverged", report["unconverged_steps"])
    record_property("contacts", report["max_contacts"])
    if gain > SLIGHT and not case.is_driven:
        finer = energy_gained(case, 4)[0]
        if finer >= max(0.6 * gain, SLIGHT):  # the damping of a long step may have hidden part of its gain
            gain, finer = finer, energy_gained(case, 16)[0]
        record_property("gains", (gain, finer))
        assert finer < max(0.6 * gain, SLIGHT)


def test_an_affine_body_that_a_hammer_spins_half_round_in_a_step_is_not_flattened():
    referee, volumes = Referee((case := RandomScene(638)).scene(), case.together), []
    for _ in range(10):
        surface = referee.step(1, converged=False).surface()
        own = surface.vertices[surface.triangles[surface.owner == surface.owners.index("affine 3")]]
        volumes.append(np.linalg.det(own).sum())
    assert min(volumes) > 0.2 * volumes[0]
