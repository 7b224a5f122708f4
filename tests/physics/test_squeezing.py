"""Soft bodies that are squeezed hard, as in a funnel."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, box, first, scene_of, volumes
from scipy.spatial.transform import Rotation

import mime_warp as mw
from mime_warp.geometry.meshing import quilt
from mime_warp.kernels.base.thresholds import (
    DAMPED_STEP_LENGTH,
    FALLBACK_PASSES,
    LARGE_ISLAND_FALLBACK_PASSES,
    RELAXATION_SOLVES,
    SNAP_ERROR,
    SQUEEZED_SOLVES,
    STIFF_RATIO,
)

SOFT = {"young": 1e4, "poisson": 0.4}
BORE, OUTLET, GAP = 0.03, 0.3, 0.003
WEDGED = 28  # steps, after which its belly is about to shoot through


def cube(cells):
    """The vertices and tets of a grid from -1 to 1."""
    sim = scene_of({"it": mw.SoftBody(shape=box(2.0, cells=cells))}).build()
    return first(sim, "it", "mesh.positions").copy(), sim._engine.plan.models["it"].tets


def fish():
    """Its snout is at x = 0, and its belly has three times the area of the bore."""
    points, tets = cube((12, 3, 3))
    points += np.random.default_rng(0).uniform(-0.2, 0.2, points.shape) * (abs(points) < 0.99) / (6, 1.5, 1.5)
    x, y, z = points.T
    radius = np.interp(x, [-1, -0.4, 0.1, 0.7, 1], [0.02, 0.05, 0.05, 0.02, 0.015])
    rounded = radius * y * np.sqrt(1 - z * z / 3), radius * z * np.sqrt(1 - y * y / 3)
    return mw.TetMesh(np.column_stack([0.15 * (x - 1), *rounded]), tets)


def funnel():
    angles = 2 * np.pi * (np.arange(13) % 12) / 12
    outline = (0.01, 0.12), (0.07, 0.06), (0.14, BORE), (0.22, BORE), (OUTLET, BORE)
    rings = [np.column_stack([np.full(13, x), r * np.cos(angles), r * np.sin(angles)]) for x, r in outline]
    return mw.TriMesh(*quilt(np.array(rings)))


def fishing():
    pin = {"box": [(-0.03, -1, -1), (1, 1, 1)], "mount": "pull.carriage", "enabled": True}
    nodes = {
        "pull": mw.LabxGantry(displacement={"times": [0, 10], "values": [0, 5]}),
        "funnel": mw.Static(shape=funnel()),
        "fish": mw.SoftBody(shape=fish(), pins=[pin], **SOFT),
    }
    scene = scene_of(nodes, dt=0.04, gap=GAP, **NO_GRAVITY)
    scene.contact_tabular().default_model(0.0)
    return scene.build()


@pytest.fixture(scope="module")
def dragged():
    """The simulation once the fish is through, its shape at rest, and the report after each step."""
    sim = fishing()
    rest, reports = first(sim, "fish", "mesh.positions").copy(), []
    while first(sim, "fish", "mesh.positions")[:, 0].min() < OUTLET:
        sim.step()
        reports.append(sim.report())
        assert reports[-1]["newton_iterations"] < 4000
    return sim, rest, reports


def test_a_fish_is_dragged_through_a_funnel_and_recovers(dragged):
    sim, rest, _ = dragged
    sim.command("fish", "pins[0].enabled", False)
    sim.run(3.0)
    own, other = (each - each.mean(axis=0) for each in (first(sim, "fish", "mesh.positions"), rest))
    assert abs(own - Rotation.align_vectors(own, other)[0].apply(other)).max() < 0.01 * np.ptp(rest)
    assert not sim.report()["unconverged_steps"]


def test_a_wedged_fish_keeps_its_gap_and_takes_few_iterations(dragged):
    reports = dragged[2][:WEDGED]
    assert reports[-1]["min_distance"] > 0.05 * GAP
    passes, iterations = (
        np.diff([r[key] for r in reports]) for key in ("collision_passes", "newton_iterations")
    )
    assert reports[-1]["substeps"] < 7
    assert passes.max() < 33
    assert np.median((iterations / passes)[passes > 3]) < 2.4
    assert dragged[2][-1]["newton_iterations"] < 1400


def change_islands(solver, **fields):
    states = solver.island_set.islands.states
    table = states.numpy().copy()
    for name, value in fields.items():
        table[name][table["active"] == 1] = value
    states.assign(table)


@pytest.fixture
def wedged():
    """The solver, after the first solve and pass of a step in which the fish is wedged."""
    sim = fishing()
    sim.step(WEDGED - 3)
    stepper = sim._engine.stepper
    stepper.predict()
    stepper.solver.begin()
    stepper.solver.newton.solve()
    stepper.solver.collide()
    return stepper.solver


def contacts_by_pair(solver):
    items = solver.contacts.cache.items.numpy()[: solver.contacts.needed.numpy()[0]].copy()
    return {(*each["stencil"]["vertices"], each["stencil"]["split"]): each for each in items}


def test_a_late_collision_moves_no_loaded_contact_but_those_of_its_own_vertices(wedged):
    particles, before = wedged.layout.particles, contacts_by_pair(wedged)
    change_islands(wedged, solves=SQUEEZED_SOLVES + 1)
    points, trial = particles.position.numpy(), particles.trial.numpy().copy()
    radii = np.linalg.norm(points[:, 1:], axis=1)
    thrown = np.where((points[:, 0] > 0.15) & (points[:, 0] < OUTLET), radii, 0).argmax()
    trial[:, 0] += 0.01
    trial[thrown, 1:3] += 8 * points[thrown, 1:]  # through the wall
    particles.trial.assign(trial)
    wedged.collide()
    hit, after = particles.impact_time.numpy() < 1, contacts_by_pair(wedged)
    assert hit[thrown]
    moved = {kind: [] for kind in ("hit", "loaded", "slack")}
    for (pair, now), members in zip(
        after.items(), wedged.contacts.workspace.jacobians.numpy()["particles"], strict=False
    ):
        if pair in before:
            kind = "loaded" if now["normal_multiplier"] > 0 else "slack"
            kind = "hit" if hit[members[members >= 0]].any() else kind
            moved[kind].append((now["weights"] != before[pair]["weights"]).any())
    assert np.mean(moved["hit"]) > 0.5
    assert np.mean(moved["slack"]) > 0.5
    assert np.mean(moved["loaded"]) < 0.02  # those whose normal has turned right round start anew


def cg_iterations(solver, **fields):
    solver.newton.begin()
    change_islands(solver, collision_free=1, **fields)
    solver.newton.linearise()
    solver.newton._solve_linear()
    return solver.island_set.islands.states.numpy()["cg_iterations"].max()


def test_a_squeezed_body_is_solved_with_its_coarse_level(wedged):
    assert cg_iterations(wedged, is_squeezed=1) < cg_iterations(wedged, is_squeezed=0)


def test_only_a_body_that_is_not_squeezed_is_solved_more_closely_as_a_step_drags_on(wedged):
    for is_squeezed in (0, 1):
        early, late = (
            cg_iterations(wedged, is_squeezed=is_squeezed, stiffness_ratio=1.0, solves=solves)
            for solves in (SQUEEZED_SOLVES, 2 * RELAXATION_SOLVES + 1)
        )
        assert (late > early) == (not is_squeezed)


@pytest.mark.parametrize(("error", "is_short"), [(0.5, True), (2.0, False)])
def test_a_squeezed_body_takes_short_steps_late_in_a_solve_but_for_a_snap(wedged, error, is_short):
    cg_iterations(wedged)
    step, states = wedged.newton._system.solution, wedged.island_set.islands.states
    sliding = np.zeros_like(step.numpy())
    sliding[:, 0] = error * SNAP_ERROR.value * wedged.layout.bodies.numpy()["tolerance"].max()
    step.assign(sliding)
    change_islands(wedged, solves=SQUEEZED_SOLVES + 1, iterations=2)
    wedged.newton._judge_step()
    assert states.numpy()["step_length"].max() == (DAMPED_STEP_LENGTH.value if is_short else 1.0)


def test_a_squeezed_body_falls_back_as_late_as_a_large_island(wedged):
    for passes, falls_back in ((FALLBACK_PASSES, 0), (LARGE_ISLAND_FALLBACK_PASSES, 1)):
        change_islands(wedged, blocked_passes=passes)
        wedged.collide()
        assert wedged.island_set.islands.states.numpy()["falls_back"].max() == falls_back


def test_the_force_of_a_ghost_stays_at_its_vertex(wedged):
    contacts, is_high = wedged.contacts, wedged.layout.particles.position.numpy()[:, 1] > 0.01

    def high_vertices():
        """Of each contact."""
        members = contacts.workspace.jacobians.numpy()["particles"][: contacts.needed.numpy()[0]]
        return [{k for k in each if k >= 0 and is_high[k]} for each in members]

    items = contacts.cache.items.numpy().copy()
    ghosts = {k: own for k, own in enumerate(high_vertices()) if own and items["dormant"][k]}
    items["normal_multiplier"][list(ghosts)] = 1e9
    contacts.cache.items.assign(items)
    wedged.collide()
    forces = contacts.cache.items.numpy()["normal_multiplier"]
    heirs = [own for k, own in enumerate(high_vertices()) if forces[k] > 1e5]
    assert heirs
    assert all(own & set().union(*ghosts.values()) for own in heirs)


def begun(points, tets, velocities, **settings):
    """The solver of a free soft body, once it has made its first guess from these `velocities`."""
    body = mw.SoftBody(shape=mw.TetMesh(points, tets), **SOFT, **settings)
    sim = scene_of({"it": body}, dt=0.02, **NO_GRAVITY).build()
    sim.step()
    solver = sim._engine.stepper.solver
    solver.layout.particles.predicted.assign(np.pad(velocities, ((0, 0), (0, 3))))
    solver.begin()
    return solver


def test_a_guess_that_would_invert_a_few_tets_is_kept_elsewhere():
    points, tets = cube((6, 6, 6))
    points *= 0.06
    velocities = np.tile([0.5, 0.0, 0.0], (len(points), 1))
    velocities[np.linalg.norm(points, axis=1).argmin(), 1] = 1.5  # that takes it past its neighbour
    assert volumes(points + 0.02 * velocities, tets).min() < 0
    guess = begun(points, tets, velocities).layout.particles.trial.numpy()[:, :3]
    assert volumes(points + 0.02 * guess, tets).min() > 0.3 * volumes(points, tets).min()
    assert np.median(guess, axis=0) == pytest.approx([0.5, 0, 0])


@pytest.mark.parametrize("falls_back", [False, True])
def test_a_move_may_flatten_tets_on_the_way_but_never_ends_there(falls_back):
    points, tets = cube((3, 3, 3))
    points *= 0.06
    solver = begun(points, tets, 0 * points, self_collide=False)
    particles, turning = solver.layout.particles, points * (0, -2, -2) / 0.02  # by half a turn about x
    particles.trial.assign(np.pad(turning, ((0, 0), (0, 3))))
    if falls_back:  # to halfway, where it is a line
        change_islands(solver, blocked_passes=FALLBACK_PASSES, free_fraction=0.5 / 0.7)
    solver.collide()
    safe = particles.safe.numpy()[:, :3]
    assert (volumes(points + 0.02 * safe, tets) / volumes(points, tets)).min() > 0.29
    assert np.allclose(safe, turning) != falls_back


def test_a_tiny_tet_does_not_pass_a_soft_body_off_as_stiff():
    points, tets = cube((6, 6, 6))
    points *= 0.06
    face = next(each[on] for each in tets if (on := points[each, 0] < -0.059).sum() == 3)
    tets = np.vstack([tets, [*face, len(points)]])
    points = np.vstack([points, points[face].mean(axis=0) - (1e-4, 0, 0)])
    solver = begun(points, tets, 0.1 * points)
    solver.newton.solve()
    assert 0 < solver.island_set.islands.states.numpy()["stiffness_ratio"][0] < STIFF_RATIO.value


def test_a_surface_that_is_squeezed_to_a_third_does_not_push_itself():
    block = mw.SoftBody(shape=box(0.02, cells=(4, 4, 4)), **SOFT)
    sim = scene_of({"block": block}, dt=1e-5, gap=GAP, **NO_GRAVITY).build()
    sim.write({"block/mesh.positions": sim.read("block", "mesh.positions") * (1 / 3, 1, 1)})
    sim.step()
    assert sim.report()["max_contacts"] == 0
