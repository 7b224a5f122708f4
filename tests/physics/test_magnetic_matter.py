"""Fields and fluids on soft bodies and shells, against closed forms."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, G, axes_of, ball, box, first, refusal_of, scene_of, sheet

import mime_warp as mw
from mime_warp.geometry.primitives import Box

POSITIONS, VELOCITIES, FORCES = "mesh.positions", "mesh.velocities", "mesh.nodal_force"
BODIES = {
    "block": (lambda **rest: mw.SoftBody(shape=box(0.01, 0.02, 0.03, cells=(2, 2, 3)), **rest), 6e-6),
    "shell": (lambda **rest: mw.Shell(shape=sheet(0.02, 0.03, 2, 3), **rest), 6e-7),
}


def still_field(direction, magnitude):
    return mw.UniformRotating(
        magnitude=magnitude, frequency=0, start=direction, axis=np.cross(direction, (1, 2, 3))
    )


def load_on(sim, name):
    """The force, and the torque about the origin, over one step."""
    points = first(sim, name, POSITIONS)
    sim.step()
    forces = first(sim, name, FORCES)
    return forces.sum(axis=0), np.cross(points, forces).sum(axis=0)


@pytest.mark.parametrize("kind", BODIES)
def test_the_torque_is_volume_times_m_cross_b_and_turns_with_the_material(kind, record_property):
    (make, volume), magnetization, flux = (
        BODIES[kind],
        np.array([3e4, -5e4, 8e4]),
        np.array([0.006, 0, 0.008]),
    )
    nodes = {
        "body": make(orientation=(1, 2, 3, 4)),
        "field": still_field(flux, 0.01),
        "matter": mw.Magnetization(on="body", magnetization=magnetization, field="field"),
    }
    sim = scene_of(nodes, dt=1e-4, **NO_GRAVITY).build()
    start, axes = first(sim, "body", POSITIONS), axes_of(np.array([0, 0, 0, 1, 2, 3, 4.0]))
    turn = axes_of(np.array([0, 0, 0, 2, -1, 0, 1.0]))
    for points, moment in (
        (start, axes @ magnetization),
        (1.2 * start @ turn.T, turn @ axes @ magnetization),
    ):
        sim.write({f"body/{POSITIONS}": points})
        force, torque = load_on(sim, "body")
        record_property("relative", np.abs(torque / (volume * np.cross(moment, flux)) - 1).max())
        assert torque == pytest.approx(volume * np.cross(moment, flux), rel=1e-6)
        assert force == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("kind", BODIES)
def test_a_dipole_pulls_on_it_and_takes_the_reaction(kind):
    (make, volume), distance = BODIES[kind], 0.4
    nodes = {
        "body": make(),
        "source": mw.RigidInertial(mass=1, inertia=(1, 1, 1), position=(0, 0, distance)),
        "field": mw.PointDipole(mount="source", moment=(0, 0, 50)),
        "coils": still_field((0, 0, 1), 0),
        "matter": mw.Magnetization(on="body", magnetization=(0, 3e4, 1e5), field=["field", "coils"]),
        "other": make(position=(9, 0, 0)),
        "more": mw.Magnetization(on="other", magnetization=(1, 0, 0), field="coils"),
    }
    sim = scene_of(nodes, dt=1e-3, **NO_GRAVITY).build(worlds=2)
    force, torque = load_on(sim, "body")
    assert force == pytest.approx(
        3e-7 * 50 * volume / distance**4 * np.array([0, -3e4, 2e5]), rel=0.01, abs=1e-9
    )
    for reaction in sim.read("source", "body.applied_wrench")[:, 0]:
        assert reaction[:3] == pytest.approx(-force, abs=1e-15)
        assert reaction[3:] + np.cross((0, 0, distance), reaction[:3]) == pytest.approx(-torque, abs=1e-15)


@pytest.mark.parametrize("kind", ["shell", "solid"])
def test_a_magnetised_cantilever_deflects_as_beam_theory_says(kind, record_property):
    length, width, depth, young, stress = 0.016, 0.001, 0.002, 1e6, 40.0
    clamp = {"pins": [{"box": [(-1, -1, -1), (1e-9, 1, 1)]}], "young": young, "poisson": 0, "collide": False}
    if kind == "shell":
        beam = mw.Shell(shape=sheet(0.017, width, 17, 1), thickness=depth, position=(0.0075, 0, 0), **clamp)
    else:
        beam = mw.SoftBody(shape=box(length, width, depth, cells=(64, 2, 8)), position=(0.008, 0, 0), **clamp)
    nodes = {
        "beam": beam,
        "field": still_field((0, 0, 1), 1e-3),
        "matter": mw.Magnetization(on="beam", magnetization=(1e3 * stress, 0, 0), field="field"),
    }
    sim = scene_of(nodes, dt=0.05, tolerance=1e-6, **NO_GRAVITY).build()
    tip = first(sim, "beam", POSITIONS)[:, 0] > length - 1e-9
    sim.step(6)
    expected = stress * width * depth * length**3 / (3 * young * width * depth**3 / 12)
    record_property("relative", first(sim, "beam", POSITIONS)[tip, 2].mean() / expected - 1)
    assert first(sim, "beam", POSITIONS)[tip, 2].mean() == pytest.approx(expected, rel=0.1)


def test_each_element_may_have_a_magnetisation_of_its_own():
    nodes = {"strip": mw.Shell(shape=sheet(0.02, 0.01, 2, 1)), "field": still_field((0, 0, 1), 0.01)}
    halves = [(1e5, 0, 0)] * 2 + [(-1e5, 0, 0)] * 2
    sim = scene_of(
        nodes | {"matter": mw.Magnetization(on="strip", magnetization=halves, field="field")}, dt=1e-4
    ).build()
    assert load_on(sim, "strip")[1] == pytest.approx(0, abs=1e-15)
    assert first(sim, "strip", FORCES)[2:4, 2].sum() == pytest.approx(2 * 1e5 * 0.01 * 1e-5)
    refusal = refusal_of(
        nodes | {"matter": mw.Magnetization(on="strip", magnetization=halves[:3], field="field")}
    )
    assert "3 rows for 4 triangles" in refusal.message


def test_a_step_too_long_for_the_magnetic_stiffness_is_halved():
    nodes = {"body": BODIES["block"][0](), "field": still_field((0, 0, 1), 0.01)}
    nodes["matter"] = mw.Magnetization(on="body", magnetization=(1e5, 0, 0), field="field")
    sims = [scene_of(nodes, dt=dt, **NO_GRAVITY).build() for dt in (0.01, 0.0002)]
    for sim in sims:
        sim.run(0.02)
    assert [sim.report()["substeps"] > 0 for sim in sims] == [True, False]
    assert first(sims[0], "body", POSITIONS) == pytest.approx(first(sims[1], "body", POSITIONS), abs=4e-4)


def sinking(body, dt=0.05, flow=(0, 0, 0)):
    nodes = {
        "body": body,
        "lift": mw.Buoyancy(on="body", fluid_density=1000),
        "oil": mw.Drag(on="body", viscosity=1.0, flow=flow),
    }
    sim = scene_of(nodes, dt=dt).build()
    sim.step(20)
    return first(sim, "body", VELOCITIES)


def test_a_soft_ball_settles_at_stokes_speed_at_any_step(record_property):
    velocities = sinking(mw.SoftBody(shape=ball(1e-3, 16), density=1500), flow=(0.01, 0, 0))
    speed = 2 / 9 * 500 * G * 1e-6
    record_property("relative", -velocities[:, 2].mean() / speed - 1)
    assert velocities.mean(axis=0) == pytest.approx([0.01, 0, -speed], rel=0.03, abs=1e-6)


@pytest.mark.parametrize(("orientation", "resistance"), [((1, 0, 0, 0), 16), ((1, 1, 0, 0), 32 / 3)])
def test_a_disc_settles_broadside_and_edgewise_as_the_closed_forms_say(orientation, resistance):
    around = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    rim = 1e-3 * np.column_stack([np.cos(around), np.sin(around), 0 * around])
    disc = mw.TriMesh([*rim, (0, 0, 0)], [(k, (k + 1) % 48, 48) for k in range(48)])
    velocities = sinking(mw.Shell(shape=disc, density=2000, thickness=1e-4, orientation=orientation))
    assert velocities[:, 2] == pytest.approx(-1000 * G * np.pi * 1e-10 / (resistance * 1e-3), rel=0.01)


def test_a_matrix_of_resistance_is_refused_on_a_mesh():
    nodes = {"body": BODIES["shell"][0](), "oil": mw.Drag(on="body", resistance=np.eye(6))}
    assert "viscosity" in refusal_of(nodes).fix


@pytest.mark.parametrize(("dt", "halves"), [(3e-2, True), (3e-3, True), (2.5e-4, False)])
def test_a_pinned_strip_in_a_strong_field_comes_to_rest_at_any_step(dt, halves):
    clamp = [{"box": [(-1, -1, -1), (-0.0017, 1, 1)]}]
    nodes = {
        "strip": mw.Shell(
            shape=sheet(4e-3, 1e-3, 16, 2),
            thickness=1.85e-4,
            young=8e4,
            density=1860,
            pins=clamp,
            damping=2e-3,
        ),
        "coils": still_field((0, 0, 1), 0.02),
        "matter": mw.Magnetization(on="strip", field="coils", magnetization=(6e4, 0, 0)),
    }
    sim = scene_of(nodes, dt=dt, **NO_GRAVITY).build()
    sim.run(0.3)
    assert np.abs(first(sim, "strip", VELOCITIES)).max() < 0.01
    assert (sim.report()["substeps"] > 0) == halves


def test_a_soft_bodys_sealed_cavity_displaces_fluid():
    block = Box(size=(3, 3, 3), cells=(3, 3, 3)).to_mesh(True)
    walls = block.tets[np.abs(block.vertices[block.tets].mean(axis=1)).max(axis=1) > 0.5]
    nodes = {"body": mw.SoftBody(shape=mw.TetMesh(block.vertices, walls)), "lift": mw.Buoyancy(on="body")}
    sim = scene_of(nodes).build()
    sim.step()
    assert first(sim, "body", FORCES).sum(axis=0) == pytest.approx([0, 0, 27000 * G])
