"""The line search sees the true slope of every term, and a new term needs nothing but its own class."""

from typing import ClassVar

import numpy as np
import pytest
import warp as wp
from scenes import G, box, first, scene_of
from scipy.integrate import solve_ivp

import mime_warp as mw
from mime_warp import extend
from mime_warp.kernels.base.algebra import f64, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.elastic.edges import edge_change, edge_of
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import ELEMENT_BLOCKS, Elements
from mime_warp.kernels.types.particles import Particles
from mime_warp.runtime.systems import BuiltinSystem
from mime_warp.solver.terms.articulations import JointCoordinates
from mime_warp.solver.terms.term import Term

wp.set_module_options({"enable_backward": False})

SHEET = {"type": "sheet", "size": (1, 1), "cells": (3, 3)}
BODIES = {
    "neo-Hookean": mw.SoftBody(shape=box(1.0, cells=(2, 2, 1))),
    "corotated": mw.SoftBody(shape=box(1.0, cells=(2, 2, 1)), material="corotated"),
    "membrane": mw.Shell(shape=SHEET, thickness=1e-4, strain_limit=1.6),
    "thick plate": mw.Shell(shape=SHEET, thickness=0.3),
    "damped rubber": mw.SoftBody(shape=box(1.0, cells=(2, 2, 1)), poisson=0.49, damping=2),
    "damped corotated": mw.SoftBody(shape=box(1.0, cells=(2, 2, 1)), material="corotated", damping=2),
    "damped plate": mw.Shell(shape=SHEET, thickness=0.3, damping=2),
}


def set_islands(solver, **values):
    states = solver.island_set.islands.states.numpy().copy()
    for name, value in values.items():
        states[name] = value
    solver.island_set.islands.states.assign(states)


@pytest.mark.parametrize("length", [1.0, 0.3])
@pytest.mark.parametrize("body", BODIES)
def test_the_slope_is_that_of_the_forces_at_the_trial_point(body, length):
    """The forces are checked against the energies in tests/kernels."""
    sim = scene_of(
        {"body": BODIES[body].model_copy(update={"collide": False})}, dt=1.0, gravity=(0, 0, 0)
    ).build("cpu")
    sim.step()
    solver = sim._engine.stepper.solver
    assembly, random = solver.context.assembly, np.random.default_rng(0)
    start, step = np.pad(
        0.03 * random.normal(size=(2, solver.layout.particle_count, 3)), ((0, 0), (0, 0), (0, 3))
    )
    set_islands(solver, iterating=1, solving=1, line_search_trial=1, step_length=length, stiffness_ratio=0)

    def slope_at(velocities):
        solver.layout.particles.trial.assign(velocities)
        solver.newton.linearise()
        return -np.vdot(assembly.system.residual.numpy(), step)

    true, at_start = slope_at(start + length * step), slope_at(start)
    for array in (assembly.system.direction, assembly.system.solution):
        array.assign(step)
    for term in solver.terms:
        term.multiply(assembly.system.direction)
    assembly.multiply()
    modelled = at_start + length * np.vdot(assembly.system.product.numpy(), step)
    assert abs(true - modelled) > 1e-4 * abs(true)
    assert modelled + solver.newton.evaluate().numpy()["slope"].sum() == pytest.approx(true, rel=1e-9)


def swing(body, dt, seconds):
    """The angle from level of a body that hangs by its upper edge at -x, and that of a rigid pendulum."""
    sim = scene_of({"body": body}, dt=dt).build()
    start = first(sim, "body", "mesh.positions")
    sim.run(seconds)
    way = (first(sim, "body", "mesh.positions") - start[start[:, 0].argmin()])[start[:, 0] > 0.199].mean(
        axis=0
    )
    rigid = solve_ivp(lambda _, y: (y[1], 1.5 * G / 0.4 * np.cos(y[0])), (0, seconds), (0, 0), rtol=1e-8)
    level = (start - start[start[:, 0].argmin()])[start[:, 0] > 0.199].mean(axis=0)
    return np.arctan2(-way[2], way[0]) - np.arctan2(-level[2], level[0]), rigid.y[0, -1]


@pytest.mark.parametrize(
    "body",
    [
        mw.SoftBody(
            shape=box(0.4, 0.02, 0.02, cells=(8, 1, 1)),
            young=2e11,
            pins=[{"box": [(-1, -1, 0), (-0.199, 1, 1)]}],
        ),
        mw.Shell(
            shape={"type": "sheet", "size": (0.4, 0.1), "cells": (8, 2)},
            young=2e11,
            thickness=0.01,
            pins=[{"vertices": [0, 2]}],
        ),
    ],
    ids=["rod", "plate"],
)
def test_steel_swings_freely_at_a_long_step(body):
    """It hardly would, if the line search counted the strain of a straight step that rotates it."""
    found, rigid = swing(body, 0.05, 0.2)
    assert found == pytest.approx(rigid, rel=0.1)


@wp.func
def tension(edge: vec3) -> vec3:
    """Of a spring whose energy is 1000 |edge|^4 / 4."""
    return f64(1000.0) * wp.length_sq(edge) * edge


@wp.kernel
def linearise_spring(
    launch: LaunchRange, ends: wp.vec2i, element: int, particles: Particles, elements: Elements
):
    for _ in grid_stride(launch, wp.tid()):
        time = particles.substeps[0].dt
        edge = edge_of(particles, ends[0], ends[1], particles.trial, time)
        block = (
            time
            * f64(1000.0)
            * (wp.length_sq(edge) * wp.identity(3, dtype=f64) + f64(2.0) * wp.outer(edge, edge))
        )
        elements.forces[4 * element] = tension(edge)
        elements.forces[4 * element + 1] = -tension(edge)
        elements.blocks[ELEMENT_BLOCKS * element] = block
        elements.blocks[ELEMENT_BLOCKS * element + 1] = -block
        elements.blocks[ELEMENT_BLOCKS * element + 2] = block


@wp.kernel
def evaluate_spring(
    launch: LaunchRange,
    ends: wp.vec2i,
    element: int,
    particles: Particles,
    islands: Islands,
    step: wp.array[vec6],
    elements: Elements,
):
    for _ in grid_stride(launch, wp.tid()):
        time = particles.substeps[0].dt
        change = edge_change(ends[0], ends[1], step)
        length = islands.states[island_at(particles, islands, ends[0])].step_length
        edge = edge_of(particles, ends[0], ends[1], particles.trial, time) + length * time * change
        elements.slopes[element] = wp.dot(tension(edge), change)


class Spring(Term):
    def __init__(self, context, ends):
        super().__init__(context)
        self.own = (
            wp.vec2i(*ends),
            self.assembly.add_elements(np.array([ends]), has_limits=False),
            self.particles,
        )

    def linearise(self):
        self.launch(linearise_spring, 1, *self.own, self.assembly.elements)

    def evaluate(self, step):
        self.launch(evaluate_spring, 1, *self.own, self.islands, step, self.assembly.elements)


class Squeezing(BuiltinSystem):
    def __init__(self, group):
        super().__init__(group)
        group.solver.terms.append(Spring(group.solver.context, (0, 7)))


class Squeezer(extend.Kind):
    kind = "test.squeezer"
    system: ClassVar = Squeezing

    def ports(self):
        return extend.Ports()


def test_a_term_from_outside_acts_as_its_force_would():
    def cube(**nodes):
        return scene_of(
            {
                "cube": mw.SoftBody(
                    shape=box(1.0, cells=(1, 1, 1)), young=2e5, damping=0.5, pins=[{"vertices": [0, 1, 2]}]
                ),
                **nodes,
            },
            dt=0.5,
            gravity=(0, 0, 0),
            tolerance=1e-8,
        ).build()

    squeezed, loaded = cube(spring=Squeezer()), cube()
    start = first(squeezed, "cube", "mesh.positions")
    squeezed.step(20)
    points = first(squeezed, "cube", "mesh.positions")
    edge = points[7] - points[0]
    forces = np.zeros((1, 1, 8, 3))
    forces[0, 0, [0, 7]] = 1000 * (edge @ edge) * np.array([edge, -edge])
    loaded.array("cube", "mesh.nodal_force").assign(forces)
    loaded.step(20)
    assert np.abs(points - start).max() > 0.02
    assert first(loaded, "cube", "mesh.positions") == pytest.approx(points, abs=1e-4)


@pytest.mark.parametrize(("length", "force"), [(0.1, 7.0), (1.0, -30.0)])
def test_a_drive_that_reaches_its_effort_gives_no_more(length, force):
    """It is linear at 100 N per m/s of a step of 0.5 m/s, from the 12 N that hold the weight to its -30 N."""
    nodes = {
        "block": mw.RigidInertial(shape=box(0.1), mass=1.2),
        "floor": mw.HalfSpace(position=(0, 0, -1)),
        "rail": mw.Joint(type="slider", a="block", axis=(0, 0, 1)),
        "drive": mw.Drive(joint="rail", mode="velocity", target=0, damping=100, effort=30),
    }
    sim = scene_of(nodes, gravity=(0, 0, -10)).build("cpu")
    sim.step(100)
    solver = sim._engine.stepper.solver
    [joints] = [term for term in solver.terms if isinstance(term, JointCoordinates)]
    set_islands(solver, line_search_trial=1, step_length=length)
    solver.context.assembly.system.solution.zero_()
    joints._unknowns.solution.fill_(0.5)
    modelled = -0.5 * (12 - 100 * 0.5 * length)
    assert modelled + solver.newton.evaluate().numpy()["slope"].sum() == pytest.approx(-0.5 * force)
