"""The forces and matrices that the elastic terms give to the solver, for whole bodies."""

import numpy as np
import pytest
from scenes import ball, box, first, scene_of, sheet

import mime_warp as mw


class Assembled:
    """One body in a step of 1 s, with next to no mass, so that a velocity is a displacement."""

    def __init__(self, body):
        body = body.model_copy(update={"collide": False, "density": 1e-12})
        sim = scene_of({"body": body}, dt=1.0, gravity=(0, 0, 0)).build("cpu")
        sim.step()
        self.points = first(sim, "body", "mesh.positions")
        self._solver = sim._engine.stepper.solver
        self._assembly, states = self._solver.context.assembly, self._solver.island_set.islands.states
        table = states.numpy().copy()
        table["iterating"], table["solving"], table["stiffness_ratio"] = 1, 1, 0
        states.assign(table)
        self.units = np.eye(self.points.size).reshape(-1, *self.points.shape)

    def gradient(self, moves):
        self._solver.layout.particles.trial.assign(np.pad(moves, ((0, 0), (0, 3))))
        self._solver.newton.linearise()
        return -self._assembly.system.residual.numpy()[:, :3].ravel()

    def _product(self, direction):
        self._assembly.system.direction.assign(np.pad(direction, ((0, 0), (0, 3))))
        for term in self._solver.terms:
            term.multiply(self._assembly.system.direction)
        self._assembly.multiply()
        return self._assembly.system.product.numpy()[:, :3].flatten()

    def hessian(self, moves):
        self.gradient(moves)
        return np.array([self._product(unit) for unit in self.units])

    def inverse_blocks(self):
        return self._assembly.system.sliding_inverse.numpy()

    def differences(self, moves):
        return (
            np.array([self.gradient(moves + u) - self.gradient(moves - u) for u in 1e-6 * self.units]) / 2e-6
        )


CELLS = box(1.0, cells=(2, 1, 1))
BODIES = {
    "rubber": mw.SoftBody(shape=CELLS, poisson=0.49),
    "damped rubber": mw.SoftBody(shape=CELLS, poisson=0.49, damping=2),
    "damped corotated": mw.SoftBody(shape=CELLS, poisson=0.45, material="corotated", damping=2),
    "auxetic": mw.SoftBody(shape=CELLS, poisson=-0.5, damping=2),
    "damped plate": mw.Shell(shape=sheet(1, 1, 2, 2), thickness=0.3, damping=2),
}


@pytest.mark.parametrize("name", BODIES)
def test_the_forces_are_a_gradient_and_the_matrix_at_rest_is_its_derivative(name):
    body = Assembled(BODIES[name])
    rest = np.zeros_like(body.points)
    true = body.differences(rest)
    assert body.hessian(rest) == pytest.approx(true, abs=1e-5 * true.max())
    moves = 0.05 * np.random.default_rng(0).normal(size=rest.shape)
    strained = body.differences(moves)
    assert strained == pytest.approx(strained.T, abs=1e-5 * true.max())
    hessian = body.hessian(moves)
    assert hessian == pytest.approx(hessian.T, abs=1e-9 * true.max())
    assert np.linalg.eigvalsh(hessian)[0] > -1e-9 * true.max()


@pytest.mark.parametrize("name", [name for name, body in BODIES.items() if isinstance(body, mw.SoftBody)])
def test_the_preconditioner_inverts_the_diagonal_blocks_at_a_great_stretch(name):
    body = Assembled(BODIES[name])
    count = len(body.points)
    blocks = np.einsum("aiaj->aij", body.hessian(body.points * (9, -0.7, -0.6)).reshape(count, 3, count, 3))
    assert body.inverse_blocks() @ blocks == pytest.approx(np.tile(np.eye(3), (count, 1, 1)), abs=1e-7)


@pytest.mark.parametrize("poisson", [-0.5, 0.3, 0.499])
def test_a_uniform_strain_loads_only_the_surface(poisson):
    body = Assembled(mw.SoftBody(shape=ball(1.0), poisson=poisson))
    strain = 0.1 * np.random.default_rng(0).normal(size=(3, 3))
    sizes = np.linalg.norm(body.gradient(body.points @ strain).reshape(-1, 3), axis=1)
    inside = np.linalg.norm(body.points, axis=1) < 0.99
    assert inside.any() and sizes[inside].max() < 1e-9 * sizes.max()


@pytest.mark.parametrize("poisson", [0.3, 0.499])
def test_a_balls_lowest_modes_are_lambs_and_none_is_spurious(poisson):
    """In units of c / r, a free ball has five torsional modes at 2.501, and five spheroidal ones at 2.65."""
    settings = {"shape": ball(1.0, 20), "young": 2 + 2 * poisson, "poisson": poisson, "density": 1}
    body = Assembled(mw.SoftBody(**settings))
    model = scene_of({"body": mw.SoftBody(**settings)})._description.plan().models["body"]
    weights = model.masses.repeat(3) ** -0.5
    squares = np.linalg.eigvalsh(weights[:, None] * body.hessian(np.zeros_like(body.points)) * weights)
    assert np.sqrt(squares[6:16]) == pytest.approx([2.501] * 5 + [2.65] * 5, rel=0.1)
