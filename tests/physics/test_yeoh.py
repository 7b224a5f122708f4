import numpy as np
import pytest
from scenes import NO_GRAVITY, box, first, scene_of

import mime_warp as mw


@pytest.mark.parametrize("coefficients", [(1.1e5, 2e4), (1.7e4, -2e2, 2.3e1), (1e5, -1e3, 5e3)])
def test_a_bar_follows_the_closed_form_to_twice_its_length(coefficients, record_property):
    """The nominal stress is 2 (s - 1 / s^2) (C10 + 2 C20 x + 3 C30 x^2), for x = s^2 + 2 / s - 3."""
    ends = [
        {"box": [(-1, -1, -1), (-0.0999, 1, 1)], "mount": "grip"},
        {"box": [(0.0999, -1, -1), (1, 1, 1)], "mount": "pull.carriage"},
    ]
    bar = mw.SoftBody(
        shape=box(0.2, 0.01, 0.01, cells=(20, 1, 1)),
        material="yeoh",
        coefficients=coefficients,
        pins=ends,
        damping=0.02,
    )
    nodes = {
        "grip": mw.RigidInertial(mass=0.01, inertia=(1, 1, 1)),
        "slide": mw.Joint(type="slider", a="grip", axis=(0, 0, 1)),
        "cell": mw.ForceTorque(frame="grip"),
        "pull": mw.LabxGantry(),
        "bar": bar,
    }
    sim = scene_of(nodes, dt=0.02, **NO_GRAVITY).build()
    rest, errors = first(sim, "bar", "mesh.positions")[:, 0], []
    for travel in (0.01, 0.05, 0.1, 0.15, 0.205):
        sim.command("pull", "displacement", travel)
        sim.step(12)
        gauge = np.abs(rest) < 0.051  # the grips hold the ends from narrowing
        s = np.polyfit(rest[gauge], first(sim, "bar", "mesh.positions")[gauge, 0], 1)[0]
        slope = np.polynomial.Polynomial([0, *coefficients]).deriv()(s**2 + 2 / s - 3)
        errors.append(-first(sim, "cell", "sensor.wrench")[0] / (2e-4 * (s - s**-2) * slope) - 1)
    record_property("errors", np.round(errors, 4))
    assert s > 2 and np.abs(errors).max() < 0.02


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"material": "yeoh"}, "coefficients: Yeoh's material needs them"),
        ({"coefficients": [1e5]}, "coefficients: only Yeoh's"),
        ({"material": "yeoh", "coefficients": [0, 1]}, "C10"),
        ({"material": "yeoh", "coefficients": [1e5], "young": 1e6}, "young: Yeoh's"),
        ({"material": "yeoh", "coefficients": [1e5], "yield_stress": 1e4}, "does not yield"),
    ],
)
def test_settings_that_disagree_are_refused(settings, words):
    with pytest.raises(mw.SceneError, match=words):
        mw.SoftBody(shape=box(1.0), **settings)


def test_a_fit_that_gives_way_gets_a_note_and_a_given_poisson_is_kept():
    body = mw.SoftBody(shape=box(1.0), material="yeoh", coefficients=[1e5, -1e4], poisson=0.3)
    assert "gives way past 1.8 times" in scene_of({"body": body})._description.plan().notes[0]
    assert mw.SoftBody(**body.given()).poisson == 0.3
