"""The forces, matrices and slopes of pins, stitches, pressure and plasticity, against finite differences."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, box, scene_of, sheet

import mime_warp as mw
from mime_warp.solver.terms.plastic_shells import BendingPlasticity, MembranePlasticity
from mime_warp.solver.terms.pressure import PressureWork
from mime_warp.solver.terms.springs import PinSprings, Threads


class OneTerm:
    """Alone in a step of 1 s, with next to no mass, so that a velocity is a displacement."""

    def __init__(self, term_class, nodes, pressure=0.0):
        sim = scene_of(nodes, dt=1.0, **NO_GRAVITY).build("cpu")
        self._solver = solver = sim._engine.stepper.solver
        for system in sim._engine.stepper.systems.values():
            system.advance()
        solver.begin()
        [self.term] = solver.terms[:] = [each for each in solver.terms if type(each) is term_class]
        elements, self._assembly = solver.context.assembly.elements, solver.context.assembly
        elements.forces.zero_()
        if pressure:
            self.term._chambers.pressures.fill_(pressure)
            self.term._chambers.modelled.fill_(pressure)
        self._set(iterating=1, solving=1, line_search_trial=1, step_length=0.3)
        count = solver.layout.particle_count
        self.units = np.eye(3 * count).reshape(-1, count, 3)

    def _set(self, **columns):
        states = self._solver.island_set.islands.states
        table = states.numpy().copy()
        for name, value in columns.items():
            table[name] = value
        states.assign(table)

    def gradient(self, moves):
        self._solver.layout.particles.trial.assign(np.pad(moves, ((0, 0), (0, 3))))
        self._solver.newton.linearise()
        return -self._assembly.system.residual.numpy()[:, :3].ravel()

    def product(self, direction):
        self._assembly.system.direction.assign(np.pad(direction, ((0, 0), (0, 3))))
        self.term.multiply(self._assembly.system.direction)
        self._assembly.multiply()
        return self._assembly.system.product.numpy()[:, :3].flatten()

    def slope_error(self, step):
        self._assembly.system.solution.assign(np.pad(step, ((0, 0), (0, 3))))
        return self._solver.newton.evaluate().numpy()["slope"].sum()


def light(kind, shape, **rest):
    return kind(shape=shape, density=1e-12, collide=False, **rest)


CUBE, PLATE = box(1.0, cells=(1, 1, 1)), sheet(1, 1, 2, 2)
YIELDING = light(mw.Shell, PLATE, thickness=0.3, yield_stress=1e3, hardening=1e4, damping=0.01)
CASES = {
    "pin": (PinSprings, {"a": light(mw.Shell, PLATE, pins=[{"vertices": [0, 4], "stiffness": 3}])}),
    "stitch": (
        Threads,
        {
            "a": light(mw.Shell, PLATE, position=(0.1, 0.2, 0.03)),
            "b": light(mw.Shell, PLATE),
            "seam": mw.Stitch(a="a", b="b", within=0.15, stiffness=3),
        },
    ),
    "pressure": (PressureWork, {"a": light(mw.Shell, CUBE), "air": mw.Pressure(on="a")}, 7.0),
    "stretching": (MembranePlasticity, {"a": YIELDING}),
    "bending": (BendingPlasticity, {"a": YIELDING}),
}


@pytest.mark.parametrize("name", CASES)
def test_the_matrix_and_the_line_search_follow_the_forces(name):
    one, random = OneTerm(*CASES[name]), np.random.default_rng(0)
    moves, step = 0.03 * random.normal(size=(2, *one.units.shape[1:]))
    true = np.array([one.gradient(moves + u) - one.gradient(moves - u) for u in 1e-7 * one.units]) / 2e-7
    assert true.max() > 0.1 and true == pytest.approx(true.T, abs=1e-5 * true.max())
    further, here = one.gradient(moves + 0.3 * step), one.gradient(moves)
    hessian = np.array([one.product(unit) for unit in one.units])
    missed = (further - here - 0.3 * hessian @ step.ravel()) @ step.ravel()
    assert one.slope_error(step) == pytest.approx(missed, rel=1e-6, abs=1e-9)
    if name not in ("stretching", "bending"):  # those leave out some of the stiffness of their stress
        assert hessian == pytest.approx(true, abs=1e-5 * true.max())
