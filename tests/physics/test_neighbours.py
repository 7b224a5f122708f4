"""Swimmers that feel one another, and those that deform or are links."""

import numpy as np
import pytest
import trimesh
from scenes import NO_GRAVITY, ball, box, first, scene_of
from swimming import FORCE, RADIUS, SLIDING, VISCOSITY, bead, brenner, resistance_in, tube, twist_under

import mime_warp as mw
from mime_warp.geometry import meshing
from mime_warp.kinds.systems.hydrodynamics.neighbours import Neighbours


def squeezing(clearance):
    """Maude's series, for two equal spheres that approach each other."""
    a = np.arccosh(1 + clearance / 2)
    n = np.arange(1, 100 / a)
    top = 4 * np.cosh((n + 0.5) * a) ** 2 + ((2 * n + 1) * np.sinh(a)) ** 2
    bottom = 2 * np.sinh((2 * n + 1) * a) - (2 * n + 1) * np.sinh(2 * a)
    return 4 / 3 * np.sinh(a) * np.sum(n * (n + 1) / ((2 * n - 1) * (2 * n + 3)) * (top / bottom - 1))


@pytest.mark.parametrize("bystanders", [0, 5, 45])
@pytest.mark.parametrize("clearance", [0.01, 0.1, 0.5])
def test_two_spheres_squeeze_their_film_at_every_level_of_detail(clearance, bystanders, record_property):
    axis = np.array([0.36, -0.48, 0.8])
    places = [0 * axis, (2 + clearance) * RADIUS * axis, *((k + 1.0, 0, 0) for k in range(bystanders))]
    forces = np.pad([1e-9 * axis, -1e-9 * axis], ((0, bystanders), (0, 0)))
    twists = twist_under(bead(position=places), forces, gap=1e-7)
    record_property("error", error := 1e-9 / SLIDING / (twists[0, :3] @ axis) / squeezing(clearance) - 1)
    assert abs(error) < 0.06


def test_a_body_that_cannot_touch_another_does_not_feel_it():
    twists = twist_under(bead(position=[(0, 0, 0), (0, 0, 2.02 * RADIUS)], collide=False), (0, 0, -FORCE))
    assert twists[:, 2] == pytest.approx(-FORCE / SLIDING)


def test_a_sphere_is_moved_by_its_neighbours_image_in_a_plane():
    height, apart = 4 * RADIUS, 30 * RADIUS
    nodes = bead(position=[(0, 0, height), (apart, 0, height)]) | {"floor": mw.HalfSpace()}
    twists = twist_under(nodes, [(FORCE, 0, 0), (0, 0, 0)])
    far = np.hypot(apart, 2 * height)
    blake = 2 / apart - 1 / far - apart**2 / far**3 - 2 * height**2 * (1 / far**3 - 3 * apart**2 / far**5)
    assert twists[1, 0] == pytest.approx(FORCE * blake / (8 * np.pi * VISCOSITY), rel=0.03)


def test_a_tube_screens_spheres_that_are_far_apart():
    nodes = bead(position=[(0, 0, -6 * RADIUS), (0, 0, 6 * RADIUS)]) | {"tube": tube("mesh", 2 * RADIUS)}
    assert twist_under(nodes, (0, 0, FORCE))[:, 2] == pytest.approx(FORCE / SLIDING / 5.947, rel=0.01)


def test_spheres_that_a_joint_holds_settle_as_free_ones_do():
    ends = [{"node": "bead", "copy": k} for k in range(2)]
    nodes = bead(position=[(0, 0, 0), (0, 0, 2.02 * RADIUS)]) | {
        "rod": mw.Joint(type="fixed", a=ends[0], b=ends[1])
    }
    twists = twist_under(nodes, (0, 0, -FORCE), steps=12)
    assert -twists[:, 2] * SLIDING / FORCE == pytest.approx(1.547, rel=0.005)


@pytest.mark.parametrize("floor", [False, True])
def test_the_tree_sums_the_flows_of_a_cloud_within_a_thousandth(floor, monkeypatch, record_property):
    random = np.random.default_rng(0)
    places = RADIUS * (5 * np.indices((24, 6, 2)).reshape(3, -1).T + random.uniform(2, 4, (288, 3)))
    forces = FORCE * random.normal((1, 0, 0), size=(288, 3))
    nodes = bead(position=places) | ({"floor": mw.HalfSpace()} if floor else {})
    summed = twist_under(nodes, forces, steps=1)[:, :3]
    monkeypatch.setattr(Neighbours, "opening", 0.0)
    exact = twist_under(nodes, forces, steps=1)[:, :3]
    record_property(
        "error", error := np.linalg.norm(summed - exact) / np.linalg.norm(exact - forces / SLIDING)
    )
    assert 0 < error < 1e-3


def test_a_wall_that_moves_drags_a_sphere_along():
    shape = {"type": "tube", "radius": 2 * RADIUS, "height": 40 * RADIUS, "resolution": 64}
    given = {"mass": 1, "inertia": (1, 1, 1), "center_of_mass": (0, 0, 0)}
    nodes = bead() | {"tube": mw.RigidInertial(shape=shape, velocity=(0, 0, 1e-4), **given)}
    assert twist_under(nodes)[2] == pytest.approx(1e-4, rel=0.02)


def test_a_plate_slides_and_squeezes_as_its_film_says(record_property):
    clearance, disc = (
        0.01 * RADIUS,
        {"type": "cylinder", "radius": RADIUS, "height": RADIUS, "resolution": 64},
    )
    resistance = resistance_in(bead(0.51, shape=disc) | {"floor": mw.HalfSpace()}, gap=1e-7)
    couette, stefan = np.pi * RADIUS**2 / clearance, 1.5 * np.pi * RADIUS**4 / clearance**3
    record_property("ratios", ratios := SLIDING / VISCOSITY * np.diag(resistance)[[0, 2]] / (couette, stefan))
    assert 1.0 < ratios[0] < 1.2  # the rest of it has drag too
    assert ratios[1] == pytest.approx(1.0, abs=0.15)


def test_a_sphere_that_is_a_mesh_has_a_film_too(record_property):
    sphere = trimesh.creation.icosphere(4, RADIUS)
    nodes = bead(1.02, shape=mw.TriMesh(sphere.vertices, sphere.faces)) | {"floor": mw.HalfSpace()}
    record_property("ratio", ratio := resistance_in(nodes, gap=1e-7)[2, 2] / brenner(1.02))
    assert ratio == pytest.approx(1.0, abs=0.2)


@pytest.mark.parametrize("friction", [0.0, 1.0])
def test_a_rollers_speed_follows_its_roughness_and_not_the_gap(friction, record_property):
    def speed(gap, roughness):
        nodes = bead(1 + 0.6 * gap, {"roughness": roughness * RADIUS}, density=2000) | {
            "floor": mw.HalfSpace()
        }
        scene = scene_of(
            nodes | {"motor": mw.Wrench(on="bead", torque=(0, 1e-8, 0))}, dt=0.01, gap=gap * RADIUS
        )
        scene.contact_tabular().default_model(friction)
        sim = scene.build()
        sim.step(60)
        twist = first(sim, "bead", "body.twist")
        return twist[0], twist[0] / (RADIUS * twist[4])

    (narrow, ratio), (wide, _), (rough, _) = speed(0.003, 1e-3), speed(0.02, 1e-3), speed(0.003, 1e-2)
    record_property("speeds", (narrow, wide, rough, ratio))
    assert wide == pytest.approx(narrow, rel=0.01)
    assert rough != pytest.approx(narrow, rel=0.02)
    log = np.log(1e3)  # Goldman, Cox and Brenner's limit
    assert ratio == pytest.approx(
        1 if friction else (2 / 15 * log - 0.2526) / (8 / 15 * log + 0.9588), rel=0.1
    )


def test_a_link_has_the_drag_of_the_part_that_it_carries():
    arm = 3 * RADIUS
    nodes = {
        "motor": mw.Motor(),
        "bob": mw.Part(mount="motor.rotor", shape=ball(RADIUS, 48), position=(arm, 0, 0), density=1000),
        "turn": mw.Wrench(on="motor.rotor", torque=(0, 0, 1e-9)),
        "oil": mw.Drag(on="motor.rotor", viscosity=VISCOSITY),
    }
    sim = scene_of(nodes, dt=0.02).build()
    sim.step(20)
    resistance = SLIDING * (arm**2 + 4 / 3 * RADIUS**2)
    assert first(sim, "motor", "apparatus.joint_velocities") == pytest.approx([1e-9 / resistance], rel=0.02)


def screw_tets():
    """A twisted rod of elliptic section."""
    section, triangles = meshing.disc(12, 1, 0.0)[:2]
    heights = np.linspace(-3, 3, 25)
    layers = (1.4 * section[:, 0] + 0.6j * section[:, 1]) * np.exp(1j * heights)[:, None]
    points = np.stack([layers.real, layers.imag, heights[:, None] + 0 * layers.real], axis=2)
    return mw.TetMesh(*meshing.sweep(RADIUS * points, triangles))


@pytest.mark.parametrize("walls", [False, True])
def test_a_screw_swims_as_fast_when_it_is_a_stiff_soft_body(walls, record_property):
    shape, speeds = screw_tets(), []
    bodies = {
        "body.pose": (
            mw.RigidInertial(shape=shape),
            mw.PermanentMagnet(on="bead", field="coils", moment=(1e5 * shape.volume, 0, 0)),
        ),
        "mesh.positions": (
            mw.SoftBody(shape=shape, young=1e6),
            mw.Magnetization(on="bead", field="coils", magnetization=(1e5, 0, 0)),
        ),
    }
    for port, (body, magnet) in bodies.items():
        nodes = bead() | {
            "bead": body,
            "magnet": magnet,
            "coils": mw.UniformRotating(magnitude=0.01, frequency=10),
        }
        sim = scene_of(
            nodes | ({"tube": tube("mesh", 3 * RADIUS)} if walls else {}), dt=1e-3, **NO_GRAVITY
        ).build()
        heights = []
        for _ in range(2):
            sim.step(50)
            heights.append(first(sim, "bead", port)[..., 2].mean())
        speeds.append((heights[1] - heights[0]) / 0.05)
    record_property("speeds", speeds)
    assert abs(speeds[0]) > 1e-3
    assert speeds[1] == pytest.approx(speeds[0], rel=0.1)


@pytest.mark.parametrize(("walls", "factor"), [("tube", 5.947), ("floor", 1.567)])
def test_a_soft_ball_feels_its_walls(walls, factor, record_property):
    nodes = {
        "bead": mw.SoftBody(shape=ball(RADIUS, 16), position=(0, 0, 1.5431 * RADIUS)),
        "oil": mw.Drag(on="bead", viscosity=VISCOSITY),
        "wall": tube("mesh", 2 * RADIUS) if walls == "tube" else mw.HalfSpace(),
    }
    way = np.eye(3)[2 if walls == "tube" else 0]
    sim = scene_of(nodes, dt=0.02, gravity=FORCE / (4e3 / 3 * np.pi * RADIUS**3) * way).build()
    sim.step(25)
    record_property(
        "factor", found := FORCE / SLIDING / (first(sim, "bead", "mesh.velocities").mean(axis=0) @ way)
    )
    assert found == pytest.approx(factor, rel=0.08)


@pytest.mark.parametrize("seed", range(3))
def test_the_fluid_only_takes_energy_from_a_crowd_of_any_shapes(seed):
    random, nodes = np.random.default_rng(seed), {"tube": tube("mesh", 4 * RADIUS)}
    for k, shape in enumerate(
        [ball(RADIUS), box(1.2 * RADIUS), ball(0.3 * RADIUS), ball(RADIUS), box(1.2 * RADIUS)]
    ):
        place = RADIUS * np.append(random.uniform(-1, 1, 2), 2.15 * k)
        start = {"velocity": 0.05 * random.normal(size=3) - 10 * place, "orientation": random.normal(size=4)}
        nodes[f"body {k}"] = mw.RigidInertial(
            shape=shape, position=place, density=10 ** random.uniform(3, 4), **start
        )
        nodes[f"drag {k}"] = mw.Drag(on=f"body {k}", viscosity=10.0 ** (seed - 2))
    sim, energies = scene_of(nodes, dt=1e-3, **NO_GRAVITY).build(), []
    for _ in range(30):
        masses = [sim._engine.plan.models[f"body {k}"].masses[0] for k in range(5)]
        energies.append(
            sum(m * np.square(first(sim, f"body {k}", "body.twist")[:3]).sum() for k, m in enumerate(masses))
        )
        sim.step()
    assert np.diff(energies).max() < 1e-4 * energies[0]
    assert energies[-1] < 0.7 * energies[0]


def test_the_build_notes_a_soft_body_that_the_fluid_does_not_reach():
    dry = {"gel": mw.SoftBody(shape=box(RADIUS), young=1e4, position=(5 * RADIUS, 0, 0))}
    [note] = scene_of(bead() | dry, **NO_GRAVITY).build().report()["notes"]
    assert "'gel' deforms and has no drag" in note
