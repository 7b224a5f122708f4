import numpy as np
import pytest
from scenes import NO_GRAVITY, G, Referee, axes_of, ball, box, codes, first, scene_of
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

import mime_warp as mw

SURFACES = {
    "plane": ({"type": "plane", "position": (0, 0, -0.01), "normal": (0, 0, 2)}, lambda x: x[..., 2] + 0.01),
    "tube": (
        {"type": "tube", "axis": (3, 0, 0), "radius": 0.01},
        lambda x: 0.01 - np.linalg.norm(x[..., 1:], axis=-1),
    ),
    "sphere": ({"type": "sphere", "radius": 0.01}, lambda x: 0.01 - np.linalg.norm(x, axis=-1)),
}
both_paths = pytest.mark.parametrize("collide", [False, True])


@both_paths
@pytest.mark.parametrize("surface", ["plane", "tube"])
def test_a_pressed_body_keeps_its_margin_and_slides_at_the_unconfined_speed(surface, collide):
    settings, clearance = SURFACES[surface]
    nodes = {
        "bead": mw.RigidInertial(shape=ball(1e-3), position=(0, 0.003, 0), collide=collide),
        "syrup": mw.Drag(on="bead", resistance=np.pi * np.diag([6e-3] * 3 + [8e-9] * 3)),  # no wall drag
        "push": mw.Wrench(on="bead", force=(1e-4, 0, -1e-3)),
        "wall": mw.Confinement(on="bead", surface=settings, margin=0.002),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    for _ in range(200):
        sim.step()
        assert clearance(first(sim, "bead", "body.pose")[:3]) > 0.002 - 1e-15
    assert clearance(first(sim, "bead", "body.pose")[:3]) == pytest.approx(0.002, abs=1e-12)
    speed = 1e-4 / (6 * np.pi * 1e-3)
    assert first(sim, "bead", "body.twist")[:3] == pytest.approx((speed, 0, 0), rel=1e-6, abs=1e-6)
    sim.command("push", "force", (0, 0, 1e-4))
    sim.step(4)
    assert first(sim, "bead", "body.twist")[2] == pytest.approx(speed, rel=1e-3)
    assert sim.report()["unconverged_steps"] == 0


@both_paths
@pytest.mark.parametrize(
    ("rule", "kept"), [({}, 0), ({"rule": "reflect"}, 1), ({"rule": "reflect", "restitution": 0.4}, 0.4)]
)
def test_the_velocity_rule(rule, kept, collide):
    nodes = {
        "bead": mw.RigidInertial(shape=ball(1e-3), velocity=(0.2, 0, -0.3), collide=collide),
        "wall": mw.Confinement(on="bead", surface=SURFACES["plane"][0], **rule),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    sim.step(4)
    assert first(sim, "bead", "body.pose")[:3] == pytest.approx((0.008, 0, -0.01), abs=1e-12)
    assert first(sim, "bead", "body.twist")[:3] == pytest.approx((0.2, 0, 0.3 * kept), abs=1e-12)


@both_paths
def test_a_bead_in_a_sphere_swings_as_a_pendulum(collide):
    start = 0.008 * np.array([np.sin(0.1), 0, -np.cos(0.1)])
    nodes = {
        "bead": mw.RigidInertial(shape=ball(1e-3), position=start, collide=collide),
        "wall": mw.Confinement(on="bead", surface=SURFACES["sphere"][0], margin=0.002),
    }
    sim = scene_of(nodes, dt=2 * np.pi * np.sqrt(0.008 / G) / 1000).build()
    sim.step(250)
    assert first(sim, "bead", "body.pose")[0] == pytest.approx(0, abs=0.01 * start[0])
    sim.step(250)
    assert first(sim, "bead", "body.pose")[0] == pytest.approx(-start[0], rel=0.01)


@both_paths
@pytest.mark.parametrize("surface", SURFACES)
def test_a_step_is_the_constrained_minimum_whatever_the_resistance(surface, collide):
    settings, clearance = SURFACES[surface]
    root = np.random.default_rng(1).normal(size=(6, 6)) * np.repeat([1, 0.1], 3)
    start, load = np.array([0, 0.002, -0.009]), np.array([0.3, 0.4, -3, 0, 0, 0])
    nodes = {
        "body": mw.RigidInertial(
            shape=box(1e-3), mass=0.01, inertia=(1e-4,) * 3, position=start, collide=collide
        ),
        "drag": mw.Drag(on="body", resistance=root.T @ root),
        "push": mw.Wrench(on="body", force=load[:3]),
        "wall": mw.Confinement(on="body", surface=settings),
    }
    sim = scene_of(nodes, tolerance=5e-6, **NO_GRAVITY).build()
    sim.step()
    assert not sim.report()["substeps"]
    matrix = root.T @ root + np.diag(np.repeat([2, 2e-2], 3))  # loads act for half of a first step
    within = {"type": "ineq", "fun": lambda u: 100 * clearance(start + 0.01 * u[:3])}
    best = minimize(lambda u: u @ matrix @ u / 2 - load @ u, np.zeros(6), constraints=within, tol=1e-15).x
    assert within["fun"](best) == pytest.approx(0, abs=1e-9)
    assert (first(sim, "body", "body.pose")[:3] - start) / 0.01 == pytest.approx(best[:3], abs=1e-5)
    assert Rotation.from_matrix(axes_of(first(sim, "body", "body.pose"))).as_rotvec() / 0.01 == pytest.approx(
        best[3:], abs=1e-4
    )


@pytest.mark.parametrize("surface", SURFACES)
def test_a_crowd_pressed_against_it_neither_leaves_nor_intersects(surface):
    settings, clearance = SURFACES[surface]
    grid = {"count": (3, 3, 3), "spacing": (0.004,) * 3}
    nodes = {
        "dice": mw.RigidInertial(shape=box(0.002), position=(-0.004,) * 3, grid=grid, orientation="random"),
        "wall": mw.Confinement(on="dice", surface=settings, margin=0.002),
    }
    referee = Referee(scene_of(nodes, dt=0.002))
    for _ in range(100):
        centers = referee.step(1).read("dice", "body.pose")[0, :, :3]
        assert clearance(centers).min() > 0.002 - 1e-15
    assert referee.sim.report()["max_contacts"] > 10


def test_it_bears_a_heavy_load_through_the_body_that_it_holds():
    nodes = {
        "tray": mw.RigidInertial(
            shape=box(0.1, 0.1, 0.01), mass=0.01, inertia=(1, 1, 1), position=(0, 0, -0.01)
        ),
        "load": mw.RigidInertial(shape=box(0.05), mass=10, position=(0, 0, 0.03)),
        "wall": mw.Confinement(on="tray", surface=SURFACES["plane"][0]),
    }
    sim = Referee(scene_of(nodes)).step(50)
    assert first(sim, "tray", "body.pose")[2] == pytest.approx(-0.01, abs=1e-12)
    assert first(sim, "load", "contact.wrench")[2] == pytest.approx(10 * G, rel=0.01)


def test_a_start_outside_is_refused_and_a_body_written_there_goes_no_further():
    def scene(height):
        bead = mw.RigidInertial(shape=ball(1e-3), position=(0, 0, height))
        return scene_of({"bead": bead, "wall": mw.Confinement(on="bead", surface=SURFACES["plane"][0])})

    with pytest.raises(mw.SceneError, match=r"'bead' starts 0.01 m outside 'wall'") as error:
        scene(-0.02).build()
    assert codes(error) == ["start.intersecting"]
    assert scene(-0.010005).check()
    sim = scene(0).build()
    sim.write({"bead/body.pose": (0, 0, -0.02, 1, 0, 0, 0)})
    sim.step(5)
    assert first(sim, "bead", "body.pose")[2] == pytest.approx(-0.02, abs=1e-12)
