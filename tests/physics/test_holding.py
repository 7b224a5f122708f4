"""What should rest, rests, though a light link bears a heavy load."""

import numpy as np
import pytest
from holding import linkage_gripper, trolley
from scenes import G, box, first, history, on_floor

import mime_warp as mw

WRENCH = "contact.wrench"


@pytest.mark.parametrize(
    ("mass", "dt", "wheel"),
    [(60, 0.005, "cylinder"), (60, 0.001, "box"), (600, 0.01, "sphere"), (6, 0.02, "cylinder")],
)
def test_a_parked_trolley_puts_a_steady_load_on_the_floor(mass, dt, wheel, record_property):
    sim = trolley(mass, dt, wheel).build()
    sim.run(3)
    [wrenches] = history(sim, 100, ("floor", WRENCH))
    record_property("error", np.abs(wrenches[:, 2] / (-G * (mass + 2)) - 1).max())
    assert wrenches[:, 2] == pytest.approx(-G * (mass + 2), rel=1e-3)


@pytest.mark.parametrize("down", [(0, 0, -1), (0, -0.8, -0.6)])
@pytest.mark.parametrize(
    ("mass", "dt", "by_position"),
    [(4, 0.01, False), (4, 0.002, True), (0.1, 0.005, False), (40, 0.02, False)],
)
def test_a_linkage_gripper_holds_a_cube_at_70_percent_of_its_friction(
    mass, dt, by_position, down, record_property
):
    sim = linkage_gripper(mass, dt, down, by_position).build()
    sim.run(0.5)
    start = first(sim, "cube", "body.pose")[:3]
    [wrenches] = history(sim, round(1 / dt), ("left", WRENCH))
    creep = np.linalg.norm(first(sim, "cube", "body.pose")[:3] - start)
    stick_speed = sim._engine.plan.scales["left"].stick_speed
    record_property("of the stick speed", creep / stick_speed)
    assert creep < stick_speed
    assert np.linalg.norm(wrenches[:, 1:3], axis=1) / (-0.8 * wrenches[:, 0]) == pytest.approx(0.7, abs=0.02)
    assert np.ptp(wrenches[:, :3], axis=0).max() < 1e-3 * mass * G
    assert sim.report()["unconverged_steps"] == 0


@pytest.mark.parametrize(("count", "offset"), [(6, 0.0), (6, 0.003), (8, 0.003)])
def test_a_tower_stops_swaying(count, offset):
    places = [(offset * (k % 2), 0.6 * offset * (k % 2), 0.0255 + 0.051 * k) for k in range(count)]
    sim = on_floor(cubes=mw.RigidInertial(shape=box(0.05), position=places)).build()
    sim.run(4)
    assert not sim.read("cubes", "body.twist").any()


@pytest.mark.parametrize("kind", [mw.SoftBody, mw.AffineBody])
def test_a_stiff_body_that_has_landed_reports_the_impulse_that_stopped_it(kind):
    """Its barriers are so stiff that the error of their forces hardly moves it."""
    stiff = {"young": 1e10} if kind is mw.SoftBody else {"stiffness": 1e10}
    sim = on_floor(it=kind(shape=box(0.1, cells=(2, 2, 2)), position=(0, 0, 0.55), **stiff)).build()
    [wrenches] = history(sim, 45, ("it", "contact.wrench"))
    assert 0.01 * wrenches[:, 2].sum() == pytest.approx(0.445 * G, rel=0.01)
