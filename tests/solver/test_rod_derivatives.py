"""A rod's forces and Hessian, against finite differences of an energy that is written here."""

import numpy as np
import pytest
import warp as wp
from scenes import NO_GRAVITY, first, scene_of
from scipy.spatial.transform import Rotation

import mime_warp as mw
from mime_warp.backend.memory import make
from mime_warp.kernels.base.algebra import f64, vec3, vec4
from mime_warp.kernels.elastic.rod_sections import FIBRES, section_response
from mime_warp.kernels.elastic.rod_types import RodMaterial, mat44
from mime_warp.solver.terms.rods import RodElasticity

YOUNG, SHEAR, DT = 2.6e6, 1e6, 0.01
ANGLES = np.linspace(0, 2 * np.pi, 7)[:-1]
POINTS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES), 0.3 * np.cos(2 * ANGLES)])
RADII = np.linspace(0.15, 0.3, 6)
MOMENT, FLUX = np.array([3e4, -1e4, 2e4]), np.array([0.1, 0.3, -0.2])


def energy_about(rest, frames, edges, count):
    """Of each segment's change: of its edge, and then of its angle."""
    lengths = np.linalg.norm(np.diff(POINTS, axis=0, append=POINTS[:1]), axis=1)[:count]
    halves = np.column_stack([RADII, np.roll(RADII, -1)])[:count] @ [[0.75, 0.25], [0.25, 0.75]]
    volumes, seconds = (np.pi / 2 * lengths[:, None] * halves**power for power in (2, 4))
    hinges = np.arange(count < len(POINTS), count)
    spans, turns = (
        (lengths[hinges] + lengths[hinges - 1]) / 2,
        (rest[hinges - 1].inv() * rest[hinges]).as_rotvec(),
    )
    moduli = (seconds[hinges, :1] + seconds[hinges - 1, 1:]) * [YOUNG / 4, YOUNG / 4, SHEAR / 2]

    def energy(changes):
        new = edges + changes[:, :3]
        axes = np.cross(edges, new)
        sines = np.linalg.norm(axes, axis=1, keepdims=True) + 1e-300
        swing = Rotation.from_rotvec(axes / sines * np.arctan2(sines, np.vecdot(edges, new)[:, None]))
        now = swing * frames * Rotation.from_rotvec(changes[:, 3:] * (0, 0, 1))
        curvatures = ((now[hinges - 1].inv() * now[hinges]).as_rotvec() - turns) / spans[:, None]
        stretching = YOUNG * volumes.sum(axis=1) @ (np.linalg.norm(new, axis=1) / lengths - 1) ** 2
        aligning = volumes.sum(axis=1) @ (now * rest.inv()).apply(MOMENT) @ FLUX
        return (stretching + np.sum(moduli * curvatures**2)) / 2 - aligning

    return energy


@pytest.mark.parametrize("closed", [False, True])
def test_the_forces_and_the_hessian_are_the_derivatives_of_the_energy(closed):
    random, count = np.random.default_rng(3), 5 + closed
    nodes = {
        "rod": mw.Rod(points=POINTS, radius=RADII, closed=closed, young=YOUNG, collide=False),
        "field": mw.UniformField(flux_density=FLUX),
        "law": mw.Magnetization(on="rod", magnetization=MOMENT, field="field"),
    }
    sim = scene_of(nodes, dt=DT, **NO_GRAVITY).build("cpu")

    def frames():
        return Rotation.from_quat(first(sim, "rod", "mesh.orientations")[:count], scalar_first=True)

    rest, points = frames(), POINTS + 0.12 * random.normal(size=POINTS.shape)
    turned = first(sim, "rod", "mesh.orientations") + 0.2 * random.normal(size=(6, 4))
    sim.write({"rod/mesh.positions": points, "rod/mesh.orientations": turned})
    energy = energy_about(rest, frames(), np.diff(points, axis=0, append=points[:1])[:count], count)
    stepper, solver = sim._engine.stepper, sim._engine.stepper.solver
    for key in stepper.groups:
        stepper._deliver(key)
    for system in stepper.systems.values():
        system.advance()
    solver.begin()
    solver.newton.begin()
    solver.newton.renew_lists()
    solver.layout.particles.trial.zero_()
    solver.newton.linearise()
    [rods] = [term.rods for term in solver.terms if isinstance(term, RodElasticity)]
    forces, blocks, reliefs = (each.numpy()[:count] for each in (rods.forces, rods.blocks, rods.reliefs))

    def curvature(table, way):
        own = np.einsum("si,sij,sj", way, table["own"], way)
        return (own + 2 * np.einsum("si,sij,sj", way, table["back"], np.roll(way, 1, axis=0))) / DT

    for way in random.normal(size=(12, count, 4)):
        behind, here, ahead = (energy(step * way) for step in (-1e-4, 0, 1e-4))
        assert -np.sum(forces * way) == pytest.approx((ahead - behind) / 2e-4, rel=1e-5)
        assert curvature(blocks, way) == pytest.approx((ahead - 2 * here + behind) / 1e-8, rel=1e-4)
        assert curvature(blocks, way) + curvature(reliefs, way) > 0


@wp.kernel
def respond(
    material: RodMaterial,
    strains: wp.array[vec4],
    fibres: wp.array[vec3],
    stresses: wp.array[vec4],
    tangents: wp.array[mat44],
):
    response = section_response(material, f64(1.0), strains[wp.tid()], fibres, 0, False)
    stresses[wp.tid()] = response.stress
    tangents[wp.tid()] = response.tangent


@pytest.mark.parametrize("hardening", [0.0, 0.2])
def test_the_tangent_of_a_yielding_section_is_the_derivative_of_its_stress(hardening):
    random = np.random.default_rng(1)
    material = make(RodMaterial, young=1.0, shear=0.4, yield_stress=1.0, hardening=hardening)
    strains = random.normal(size=4) + 1e-5 * np.vstack([np.zeros(4), np.eye(4), -np.eye(4)])
    fibres = wp.array(random.uniform(0, 0.5, (FIBRES, 3)), dtype=vec3)
    stresses, tangents = wp.zeros(9, dtype=vec4), wp.zeros(9, dtype=mat44)
    wp.launch(respond, 9, [material, wp.array(strains, dtype=vec4), fibres, stresses, tangents])
    assert tangents.numpy()[0, 0, 0] < 0.9 * np.pi
    assert tangents.numpy()[0] == pytest.approx(
        (stresses.numpy()[1:5] - stresses.numpy()[5:]) / 2e-5, abs=1e-5
    )
