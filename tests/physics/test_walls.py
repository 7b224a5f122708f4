"""Drag near walls and other bodies, against the classical solutions."""

import numpy as np
import pytest
from scenes import G, ball, box, first, scene_of
from swimming import FORCE, RADIUS, SLIDING, bead, brenner, resistance_in, tube, twist_under

import mime_warp as mw

HEIGHT = 1.5431  # cosh(1), in radii
FLOORS = {
    "half-space": lambda: mw.HalfSpace(),
    "confinement": lambda: mw.Confinement(on="bead", surface={"type": "plane", "normal": (0, 0, 1)}),
    "slide": lambda: mw.Static(shape=box(0.075, 0.025, 1e-3), position=(0, 0, -5e-4)),
}


@pytest.mark.parametrize("kind", ["mesh", "confinement"])
@pytest.mark.parametrize(("ratio", "factor"), [(0.1, 1.263), (0.3, 2.370), (0.5, 5.947), (0.7, 24.68)])
def test_a_sphere_on_the_axis_of_a_tube(kind, ratio, factor, record_property):
    axis = np.array([0.36, -0.48, 0.8])
    twist = twist_under(bead() | {"tube": tube(kind, RADIUS / ratio, axis)}, FORCE * axis)
    record_property("error", FORCE / SLIDING / (twist[:3] @ axis) / factor - 1)
    assert twist[:3] * factor * SLIDING / FORCE == pytest.approx(axis, abs=0.015)


@pytest.mark.parametrize("floor", FLOORS)
def test_a_sphere_near_a_plane(floor, record_property):
    resistance = resistance_in(bead(HEIGHT) | {"floor": FLOORS[floor]()})
    record_property("resistance", np.diag(resistance))
    assert np.diag(resistance)[[0, 4, 2]] == pytest.approx([1.567, 1.100, 3.036], rel=0.01)
    twist = twist_under(bead(HEIGHT) | {"floor": FLOORS[floor]()}, torque=(0, 1e-9, 0))
    record_property("roller", twist[0] / (RADIUS * twist[4]))
    assert twist[0] / (RADIUS * twist[4]) == pytest.approx(0.0125, rel=0.03)


def test_a_free_sphere_in_a_shear_near_a_plane(record_property):
    shear = {"shear": mw.ShearFlow(gradient=[[0, 0, 2.0], [0, 0, 0], [0, 0, 0]]), "floor": mw.HalfSpace()}
    twist = twist_under(bead(HEIGHT, {"flow": "shear"}) | shear)
    record_property("ratios", ratios := (twist[0] / (2.0 * HEIGHT * RADIUS), twist[4]))
    assert ratios == pytest.approx((0.922, 0.924), rel=0.01)


@pytest.mark.parametrize("clearance", [0.002, 0.01, 0.05, 0.15, 0.3, 2.0])
def test_a_sphere_approaches_a_plane_as_brenners_series_says(clearance, record_property):
    twist = twist_under(bead(1 + clearance) | {"floor": mw.HalfSpace()}, (0, 0, -1e-9), gap=1e-7)
    record_property("error", error := -1e-9 / SLIDING / twist[2] / brenner(1 + clearance) - 1)
    assert abs(error) < 0.03


def test_two_spheres_that_nearly_touch_settle_in_line(record_property):
    twists = twist_under(bead(position=[(0, 0, 0), (0, 0, 2.02 * RADIUS)]), (0, 0, -FORCE))
    record_property("ratio", ratios := -twists[:, 2] * SLIDING / FORCE)
    assert ratios == pytest.approx(1.547, rel=0.005)


@pytest.mark.parametrize("kind", ["mesh", "confinement"])
def test_a_free_sphere_lags_the_middle_of_a_pipe_flow(kind, record_property):
    pipe = {"pipe": mw.PipeFlow(radius=RADIUS / 0.3, mean_speed=1e-3), "tube": tube(kind, RADIUS / 0.3)}
    twist = twist_under(bead(drag={"flow": "pipe"}) | pipe)
    record_property("ratio", twist[2] / 2e-3)
    assert twist[2] / 2e-3 == pytest.approx(1 - 2 / 3 * 0.3**2, rel=0.005)


def test_a_body_and_its_part_hover_if_they_are_as_dense_as_the_fluid():
    part = mw.Part(mount="bead", shape=ball(2 * RADIUS), position=(0, 0, -3.2 * RADIUS), density=1000)
    sim = scene_of(bead() | {"part": part, "lift": mw.Buoyancy(on="bead")}).build()
    sim.step(5)
    assert first(sim, "bead", "body.twist") == pytest.approx(np.zeros(6), abs=1e-9 * G)


def test_a_sphere_slides_midway_between_two_planes(record_property):
    lid = mw.Static(shape=box(1, 1, RADIUS), position=(0, 0, (2 / 0.3 + 0.5) * RADIUS))
    resistance = resistance_in(bead(1 / 0.3) | {"floor": mw.HalfSpace(), "lid": lid})
    faxen = 1 - 1.004 * 0.3 + 0.418 * 0.3**3 + 0.21 * 0.3**4 - 0.169 * 0.3**5
    record_property("error", error := resistance[0, 0] * faxen - 1)
    assert abs(error) < 0.03
