"""Gradients through drag: beside walls, among neighbours and in flows."""

from pathlib import Path

import numpy as np
import pytest
from gradient_checks import assert_agree, compared, taped
from scenes import NO_GRAVITY, ball, box, first, scene_of
from swimming import RADIUS, VISCOSITY, bead, brenner, tube

import mime_warp as mw
from mime_warp import assets
from mime_warp.backend.launcher import Launcher

X, Y, Z = np.eye(7)[:3]
TIGHT = {"tolerance": 1e-8}
CROWD = RADIUS * np.array([(0, 0, 1.6), (2.3, 0.2, 1.5), (0.9, 2.2, 2), (-2.5, 0.5, 2.5), (0, -3, 1.7)])


def poses(copies=1):
    """Weights under which a move by a radius counts about as a turn by a radian."""
    return {
        "bead/body.pose": np.random.default_rng(0).normal(size=(1, copies, 7))
        / np.repeat([RADIUS, 1], [3, 4])
    }


def turning(frequency, moment, magnitude=0.002):
    return {
        "coils": mw.UniformRotating(magnitude=magnitude, frequency=frequency, axis=(1, 0, 0)),
        "magnet": mw.PermanentMagnet(on="bead", field="coils", moment=(0, moment, 0)),
    }


def mesh(name):
    return {"type": "mesh", "file": Path(assets.__file__).with_name(name), "scale": 1e-3}


def screw(wall, height=0.0, **settings):
    nodes = {
        "wall": wall,
        "bead": mw.RigidInertial(shape=mesh("screw.stl"), density=1500, position=(-2e-3, 0, height)),
        "oil": mw.Drag(on="bead", viscosity=0.2),
    }
    return scene_of(nodes | turning(10, 4e-3), dt=1e-3, **NO_GRAVITY, **settings).build()


def test_a_screw_near_a_wall_by_the_frequency_of_its_field():
    sim = screw(mw.HalfSpace(position=(0, 0, -2.3e-3)), **TIGHT)
    assert_agree(compared(sim, 100, {"bead/body.pose": X - Y}, {"nodes.coils.frequency": 10}, 3e-3))


@pytest.mark.parametrize("tolerance", [None, pytest.param(1e-8, marks=pytest.mark.long)])
def test_a_sphere_that_sinks_toward_a_wall_forgets_its_start_by_brenners_law(tolerance):
    """Its speed goes as 1 / brenner(z). So dz / dz0 is the ratio of its speeds. Time goes as viscosity."""
    nodes = bead(3, density=2000) | {"floor": mw.HalfSpace()}
    sim = scene_of(nodes, dt=1e-2, tolerance=tolerance).build()
    gradients = taped(sim, 60, {"bead/body.pose": Z}, ["nodes.bead.position", "nodes.oil.viscosity"])
    height, speed = first(sim, "bead", "body.pose")[2], first(sim, "bead", "body.twist")[2]
    ratio = brenner(3) / brenner(height / RADIUS)
    assert ratio < 0.6
    assert gradients["nodes.bead.position"][0] == pytest.approx([0, 0, ratio], rel=0.03, abs=1e-6)
    assert gradients["nodes.oil.viscosity"] == pytest.approx(-0.6 * speed / VISCOSITY, rel=0.03)


@pytest.mark.long
def test_a_sphere_that_sinks_into_its_film():
    sim = scene_of(bead(1.5, density=2000) | {"floor": mw.HalfSpace()}, dt=1e-2, **TIGHT).build()
    settings = {"nodes.bead.position": (0, 0, 1.5 * RADIUS), "nodes.oil.viscosity": VISCOSITY}
    assert_agree(compared(sim, 50, {"bead/body.pose": Z}, settings, 1e-3))


def swarm(wall, copies, shape=None, worlds=1):
    nodes = bead(position=CROWD[:copies], density=2000, shape=shape or ball(RADIUS)) | turning(3, 1e-4, 0.01)
    sim = scene_of(nodes | wall, dt=3e-3, **TIGHT).build(worlds=worlds)
    return sim, {
        "nodes.coils.frequency": 3,
        "nodes.oil.viscosity": VISCOSITY,
        "nodes.magnet.moment": (0, 1e-4, 0),
        "nodes.bead.position": CROWD[None, :copies],
    }


def test_rollers_that_feel_one_another_and_a_floor():
    sim, settings = swarm({"floor": mw.HalfSpace()}, 5)
    del settings["nodes.bead.position"]  # each of its numbers is planned anew, which is slow
    assert_agree(compared(sim, 12, poses(5), settings, 2e-3), 2e-3)


@pytest.mark.long
def test_the_radius_of_a_tube_is_refused_but_not_a_start_in_it():
    start = (0.9 * RADIUS, 0.3 * RADIUS, 0)
    sim = scene_of(bead(position=start) | {"wall": tube("confinement", 3 * RADIUS)}, dt=1e-2, **TIGHT).build()
    moving = {"bead/body.twist": np.eye(6)[2]}
    assert_agree(compared(sim, 3, moving, {"nodes.bead.position": start}, 0.1), 0.03)
    with pytest.raises(mw.SceneError, match="drag of 'oil' by the motion or the size of its walls"):
        taped(sim, 3, moving, ["nodes.wall.surface.radius"])


@pytest.mark.long
@pytest.mark.parametrize("shape", [ball(RADIUS), box(2 * RADIUS, RADIUS, RADIUS)])
@pytest.mark.parametrize("wall", [{}, {"wall": tube("mesh", 7 * RADIUS)}])
def test_neighbours_in_open_fluid_and_in_a_tube(wall, shape):
    sim, settings = swarm(wall, 5, shape)
    assert_agree(compared(sim, 12, poses(5), settings, 2e-3))


@pytest.mark.long
def test_worlds_with_their_own_viscosities_and_the_threads_of_a_gpu(monkeypatch):
    def gradient(viscosities):
        sim, _ = swarm({"floor": mw.HalfSpace()}, 5, worlds=len(viscosities))
        sim.set("nodes.oil.viscosity", viscosities)
        return taped(sim, 5, {"bead/body.pose": Y}, ["nodes.coils.frequency"])["nodes.coils.frequency"]

    alone = np.concatenate([gradient([1.0]), gradient([0.4])])
    assert gradient([1.0, 0.4]) == pytest.approx(alone, rel=1e-9)
    monkeypatch.setattr(Launcher, "as_on_cuda", 7)
    assert gradient([1.0, 0.4]) == pytest.approx(alone, rel=1e-6)


@pytest.mark.long
def test_a_screw_in_a_vessel():
    """The drag of a channel jumps as rays leave walls, so differences vary by 3% with their step."""
    sim = screw(mw.Static(shape=mesh("vessel.obj")), -4e-4, **TIGHT)
    assert_agree(compared(sim, 100, {"bead/body.pose": X}, {"nodes.coils.frequency": 10}, 4e-2), 0.03)


@pytest.mark.long
@pytest.mark.parametrize("wall", [{}, {"wall": tube("mesh", 3 * RADIUS)}])
def test_a_bead_in_a_pipe_flow_that_has_no_pulse_yet(wall):
    start = (1.2 * RADIUS, 0.3 * RADIUS, 0)
    flow = {"flow": mw.PipeFlow(radius=3 * RADIUS, mean_speed=5e-3, frequency=3)}
    sim = scene_of(bead(drag={"flow": "flow"}, position=start) | flow | wall, **NO_GRAVITY, **TIGHT).build()
    settings = {"nodes.bead.position": start, "nodes.flow.mean_speed": 5e-3, "nodes.flow.amplitude": 0.0}
    assert_agree(compared(sim, 10, {"bead/body.pose": Z}, settings, 2e-2))


@pytest.mark.long
def test_a_bead_in_a_shear_beside_a_plane():
    shear = np.outer((10.0, 0, 0), (0, 0, 1))
    nodes = bead(1.5, {"flow": "flow"}) | {"flow": mw.ShearFlow(gradient=shear), "floor": mw.HalfSpace()}
    settings = {"nodes.bead.position": (0, 0, 1.5 * RADIUS), "nodes.flow.gradient": shear}
    sim = scene_of(nodes, **NO_GRAVITY, **TIGHT).build()
    assert_agree(compared(sim, 10, {"bead/body.twist": np.array([1e3, 0, 0, 0, 1, 0])}, settings, 2e-3), 2e-3)


@pytest.mark.long
@pytest.mark.parametrize("speed", [0.0, 0.05])
def test_the_inertia_of_water(speed):
    nodes = {
        "bead": mw.RigidInertial(
            shape=box(2 * RADIUS, RADIUS, RADIUS),
            velocity=(speed, 0, 0),
            angular_velocity=speed * np.array([180, 1000, 140]),
        ),
        "water": mw.Drag(on="bead", viscosity=1e-3, fluid_density=900),
    }
    settings = {
        "nodes.water.viscosity": 1e-3,
        "nodes.water.fluid_density": 900,
        "nodes.water.flow": (0, 0, 0),
        "nodes.bead.velocity": (speed, 0, 0),
    }
    assert_agree(compared(scene_of(nodes, dt=1e-3).build(), 30, poses(), settings, 1e-8))


@pytest.mark.long
def test_a_wall_that_moves_must_be_a_plane_or_an_enclosure():
    def beside(shape, position):
        wall = mw.RigidInertial(shape=shape, position=position, mass=1e-4, velocity=(1e-3, 0, 2e-3))
        push = mw.Wrench(on="bead", force=(2e-5, 0, 1e-5))
        return scene_of(bead() | {"wall": wall, "push": push}, **NO_GRAVITY, **TIGHT).build()

    sim = beside(box(0.2, 0.2, RADIUS), (0, 0, -2 * RADIUS))
    settings = {
        "nodes.wall.position": (0, 0, -2 * RADIUS),
        "nodes.wall.velocity": (1e-3, 0, 2e-3),
        "nodes.wall.orientation": (1, 0, 0, 0),
        "nodes.oil.viscosity": VISCOSITY,
    }
    assert_agree(compared(sim, 10, poses(), settings, 1e-3))
    with pytest.raises(mw.SceneError, match="drag of 'oil' by the motion"):
        taped(beside(box(RADIUS), (3 * RADIUS, 0, 0)), 3, poses(), ["nodes.oil.viscosity"])
