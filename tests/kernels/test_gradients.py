"""Every force is the gradient of its energy, and every stiffness the gradient of its force."""

import ipctk
import numpy as np
import pytest
import warp as wp
from differences import STEP, evaluate, slope
from scenes import box, mixed_scene, scene_of
from scipy.spatial.transform import Rotation

import mime_warp as mw
from mime_warp.kernels.base.algebra import f64, mat33, vec2, vec3, vec4
from mime_warp.kernels.base.barrier import barrier, barrier_response
from mime_warp.kernels.contact.augmented_lagrangian import penalised_response, respond
from mime_warp.kernels.contact.forces import relative_velocity
from mime_warp.kernels.contact.friction import dissipation, friction_point, friction_response
from mime_warp.kernels.types.contacts import ContactParameters, ContactWorkspace
from mime_warp.kinds import soft_body
from mime_warp.solver.terms import solids

wp.set_module_options({"enable_backward": False})


@wp.kernel
def barrier_at(s: wp.array[f64], out: wp.array[vec3]):
    force, stiffness = barrier_response(s[wp.tid()])
    out[wp.tid()] = vec3(barrier(s[wp.tid()]), -force, stiffness)


@wp.kernel
def sprung_at(given: wp.array[vec3], out: wp.array[vec2]):
    force, stiffness = penalised_response(given[wp.tid()][0], given[wp.tid()][1], given[wp.tid()][2])
    out[wp.tid()] = vec2(force, stiffness)


@wp.kernel
def friction_at(speeds: wp.array[f64], out: wp.array[vec4]):
    speed = speeds[wp.tid()]
    secant, tangent = friction_response(speed, f64(3.0), f64(0.5))
    back = friction_point((secant + f64(7.0)) * speed, f64(7.0), f64(3.0), f64(0.5))
    out[wp.tid()] = vec4(dissipation(speed, f64(3.0), f64(0.5)), secant * speed, tangent, back)


@wp.kernel
def drag_at(changes: wp.array[vec3], out: wp.array[mat33]):
    law = ContactParameters()
    law.normal = vec3(0.0, 0.0, 1.0)
    law.separation = f64(5.0)
    law.penalty = f64(1.0)
    law.friction_limit = f64(3.0)
    law.stick_speed = f64(0.5)
    law.friction_penalty = f64(7.0)
    law.trial_friction = vec3(1.0, -2.0, 0.0)
    response = respond(law, changes[wp.tid()])
    out[wp.tid()] = wp.matrix_from_rows(
        response.friction_force,
        response.heading,
        vec3(response.tangent_stiffness, response.secant_stiffness, f64(0.0)),
    )


@wp.kernel
def approach_speeds(contacts: ContactWorkspace, velocities: wp.array[wp.spatial_vectord], out: wp.array[f64]):
    out[wp.tid()] = wp.dot(
        contacts.parameters[wp.tid()].normal, relative_velocity(contacts, wp.tid(), velocities)
    )


def test_the_barrier():
    s = np.linspace(0.03, 1.2, 97)
    assert slope(barrier_at, s)[:, :2] == pytest.approx(evaluate(barrier_at, s)[:, 1:], rel=1e-5, abs=1e-8)
    joint = evaluate(barrier_at, 0.25 + np.array([-1e-12, 1e-12]))
    assert joint[0, :2] == pytest.approx(joint[1, :2])
    assert evaluate(barrier_at, s[s > 0.25])[:, 0] == pytest.approx(
        [ipctk.barrier(x, 1.0) for x in s[s > 0.25]]
    )


def test_the_barrier_in_series_with_a_spring():
    random = np.random.default_rng(0)
    own, spring, preload = (
        random.uniform(0.02, 0.99, 500),
        10 ** random.uniform(-1, 6, 500),
        random.uniform(0, 9, 500),
    )
    _, gradient, stiffness = evaluate(barrier_at, own).T
    found = evaluate(sprung_at, np.stack([own + (gradient + preload) / spring, preload, spring], axis=1))
    assert found[:, 0] == pytest.approx(-gradient, rel=0.01)
    assert found[:, 1] == pytest.approx(1 / (1 / stiffness + 1 / spring), rel=0.2)
    # Once the preload has converged, the spring changes nothing.
    assert evaluate(sprung_at, np.stack([own, -gradient, spring], axis=1))[:, 0] == pytest.approx(-gradient)


def test_friction():
    speeds = np.linspace(0.01, 1.3, 50)
    values = evaluate(friction_at, speeds)
    assert slope(friction_at, speeds)[:, :2] == pytest.approx(values[:, 1:3], abs=1e-6)
    assert values[:, 1] == pytest.approx([3.0 * ipctk.smooth_friction_f1(speed, 0.5) for speed in speeds])
    assert values[:, 3] == pytest.approx(speeds)


def test_the_stiffness_of_friction_in_the_plane():
    changes, direction = np.random.default_rng(0).normal(size=(200, 3)), np.array([0.6, 0.8, 0.0])
    _, heading, stiffness = evaluate(drag_at, changes).transpose(1, 0, 2)
    along = heading * (heading @ direction)[:, None]
    expected = stiffness[:, :1] * along + stiffness[:, 1:2] * (direction - along)
    assert slope(drag_at, changes, direction)[:, 0] == pytest.approx(expected, abs=1e-6)


def linearised_at(solver, velocities):
    """Assemble the solver's system at these node velocities, and leave its contacts as they were."""
    states = solver.island_set.islands.states.numpy().copy()
    states["iterating"], states["relaxation"] = 1, 0.0
    solver.island_set.islands.states.assign(states)
    solver.layout.particles.trial.assign(velocities)
    for term in solver.terms:
        term.begin_substep()
    solver.newton.linearise()


def test_the_assembled_forces_and_stiffness_of_tets(monkeypatch):
    """Without patches, and in a first step, whose elastic force has no memory."""
    monkeypatch.setattr(soft_body, "tet_share", lambda mesh: 1.0)
    monkeypatch.setattr(solids, "LOCKING_LAMBDA", 10.0)
    sim = scene_of(
        {"block": mw.SoftBody(shape=box(1.0, cells=(2, 1, 1)), young=38 / 7, poisson=5 / 14)}, dt=1.0
    ).build("cpu")
    sim.step()
    solver, model = sim._engine.stepper.solver, sim._engine.plan.models["block"]
    assert model.lame == pytest.approx((2, 5))
    rest, random = model.surface.vertices, np.random.default_rng(0)
    moves, nudge = 0.03 * rest + 0.002 * random.normal(size=rest.shape), STEP * random.normal(size=rest.shape)

    def energy(moves):
        edges, rest_edges = (p[model.tets[:, 1:]] - p[model.tets[:, :1]] for p in (rest + moves, rest))
        gradients = np.linalg.solve(rest_edges, edges)
        swell = np.linalg.det(gradients) - 1
        densities = (gradients**2).sum(axis=(1, 2)) - 3 - 2 * swell + 3.5 * swell**2
        return densities @ np.linalg.det(rest_edges) / 6

    predicted = solver.layout.particles.predicted.numpy()[:, :3].copy()

    def forces(moves):
        linearised_at(solver, np.hstack([moves, 0 * moves]))
        return solver.context.assembly.system.residual.numpy()[:, :3] - 2 * model.masses[:, None] * (
            predicted - moves
        )

    change = (forces(moves + nudge) - forces(moves - nudge)) / 2
    assert -np.vdot(forces(moves), nudge) == pytest.approx(
        (energy(moves + nudge) - energy(moves - nudge)) / 2, rel=1e-5
    )
    stiffness = solver.context.assembly.hessian
    products = np.einsum("bij,bj->bi", stiffness.blocks.numpy(), nudge[stiffness.columns.numpy()])
    assert -np.add.reduceat(products, stiffness.starts.numpy()[:-1]) == pytest.approx(
        change, rel=1e-4, abs=1e-10
    )


def test_the_contacts_jacobian():
    sim = mixed_scene().build("cpu")
    sim.step(15)
    solver = sim._engine.stepper.solver
    contacts, count = solver.contacts.workspace, int(solver.contacts.needed.numpy()[0])
    roles = solver.layout.particles.role.numpy()[:, None]
    assert count > 50
    touches = solver.contacts.cache.items.numpy().copy()
    touches["arm_lag"] = 0.0  # so that the arms are those of the step's end, where separations are measured
    touches["dormant"] = 0
    solver.contacts.cache.items.assign(touches)
    nudge = 1e-5 * np.random.default_rng(0).normal(size=(len(roles), 6)) * (roles > np.repeat([0, 1], 3))
    base = solver.layout.particles.safe.numpy().copy()

    def separations(sign):
        velocities = base + sign * nudge
        turns = Rotation.from_rotvec(0.01 * sign * nudge[:, 3:]) * Rotation.from_rotvec(0.01 * base[:, 3:])
        linearised_at(solver, np.hstack([velocities[:, :3], turns.as_rotvec() / 0.01]))
        laws = contacts.parameters.numpy()[:count]
        return laws["separation"] / laws["rate"]

    differences = (separations(1) - separations(-1)) / 2
    separations(0)
    speeds = wp.zeros(count, dtype=f64, device="cpu")
    inputs = [contacts, wp.array(nudge, dtype=wp.spatial_vectord, device="cpu"), speeds]
    wp.launch(approach_speeds, count, inputs, device="cpu")
    assert speeds.numpy() == pytest.approx(differences, rel=1e-5, abs=1e-12)
