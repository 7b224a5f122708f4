"""Gradients of magnetised bodies that deform in a fluid, from their shapes at rest."""

import pytest
from gradient_checks import assert_agree, compared, weights_for
from scenes import NO_GRAVITY, box, line, scene_of, sheet

import mime_warp as mw

pytestmark = pytest.mark.long
MM, MAGNETIZATION, FLUX = 1e-3, (5e4, 0, 0), (0, 1e-3, 3e-3)
START = {"position": (0, 0, 1.2 * MM), "young": 2e4}
BODIES = {
    "solid": mw.SoftBody(shape=box(4 * MM, MM, MM), **START),
    "shell": mw.Shell(shape=sheet(4 * MM, 2 * MM, 4, 2), thickness=0.2 * MM, **START),
    "rod": mw.Rod(points=line(4 * MM, 6), radius=0.3 * MM, **START),
}


@pytest.mark.parametrize("kind", BODIES)
def test_one_that_bends_above_a_floor(kind):
    nodes = {
        "floor": mw.HalfSpace(),
        "it": BODIES[kind],
        "field": mw.UniformField(flux_density=FLUX),
        "magnet": mw.Magnetization(on="it", magnetization=MAGNETIZATION, field="field"),
        "oil": mw.Drag(on="it", viscosity=0.5),
    }
    sim = scene_of(nodes, dt=1e-3, tolerance=1e-9, **NO_GRAVITY).build()
    settings = {
        "nodes.magnet.magnetization": MAGNETIZATION,
        "nodes.field.flux_density": FLUX,
        "nodes.oil.viscosity": 0.5,
    }
    if kind != "rod":  # which feels no walls
        settings["nodes.it.position"] = START["position"]
    weights = {path: each[None] for path, each in weights_for(sim, ["it/mesh.velocities"]).items()}
    assert_agree(compared(sim, 8, weights, settings, 2e-3))
