"""`pytest tests/physics/test_random_scenes.py --scenes 1000` runs many more."""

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
        record_property("gains", (gain, finer))
        assert finer < max(0.6 * gain, SLIGHT)
