import numpy as np
import pytest
import trimesh
from double_layer import extrapolated_load
from scenes import NO_GRAVITY, G, ball, box, first, on_floor, scene_of
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import mime_warp as mw

RADIUS, WATER = 5e-6, 1e-3


def in_water(density, collide=True, **drag):
    return {
        "bead": mw.RigidInertial(shape=ball(RADIUS), density=density, position=(0, 0, 1e-4), collide=collide),
        "lift": mw.Buoyancy(on="bead", fluid_density=1000),
        "water": mw.Drag(on="bead", viscosity=WATER, **drag),
    }


def relaxation_time(density):
    return 2 / 9 * density * RADIUS**2 / WATER


@pytest.mark.parametrize("collide", [False, True])
def test_a_steel_ball_settles_at_stokess_speed(collide, record_property):
    sim = scene_of(in_water(7800, collide), dt=1000 * relaxation_time(7800)).build()
    sim.step(4)
    expected = -2 / 9 * 6800 * G * RADIUS**2 / WATER
    record_property("error", first(sim, "bead", "body.twist")[2] / expected - 1)
    assert first(sim, "bead", "body.twist")[2] == pytest.approx(expected, rel=1e-3)
    assert sim.report()["notes"] == []


def test_it_lands_and_rests_on_its_weight_in_water():
    sim = on_floor({"dt": 1000 * relaxation_time(7800)}, **in_water(7800)).build()
    sim.step(30)
    assert RADIUS < first(sim, "bead", "body.pose")[2] < 1.02 * RADIUS
    assert first(sim, "bead", "contact.wrench")[2] == pytest.approx(
        6800 * G * 4 / 3 * np.pi * RADIUS**3, rel=0.01
    )
    assert sim.report()["unconverged_steps"] == 0


def test_a_neutral_ball_moves_with_the_flow():
    sim = scene_of(in_water(1000, flow=(1e-3, 0, 2e-4)), dt=1000 * relaxation_time(1000)).build(worlds=2)
    sim.command("water", "flow", (0, -3e-3, 0), worlds=[1])
    sim.step(5)
    expected = np.array([(1e-3, 0, 2e-4, 0, 0, 0), (0, -3e-3, 0, 0, 0, 0)])
    assert sim.read("bead", "body.twist")[:, 0] == pytest.approx(expected, abs=1e-15)


def test_a_ball_with_a_low_centre_of_mass_rights_itself_at_the_closed_forms_rate():
    radius, offset, tilt = 1e-3, 2e-4, 1.0
    bead = mw.RigidInertial(
        shape=ball(radius),
        center_of_mass=(0, 0, -offset),
        orientation=(np.cos(tilt / 2), np.sin(tilt / 2), 0, 0),
    )
    nodes = {"bead": bead, "lift": mw.Buoyancy(on="bead"), "syrup": mw.Drag(on="bead", viscosity=1.0)}
    sim = scene_of(nodes, dt=0.005).build()
    sim.run(3.0)
    turn = Rotation.from_quat(first(sim, "bead", "body.pose")[3:], scalar_first=True)
    assert np.tan(turn.magnitude() / 2) == pytest.approx(
        np.tan(tilt / 2) * np.exp(-3 * 1000 * G * offset / 6), rel=2e-3
    )
    assert first(sim, "bead", "body.pose")[:3] + turn.apply((0, 0, offset)) == pytest.approx(
        np.zeros(3), abs=1e-6
    )


def random_resistance(seed):
    root = np.random.default_rng(seed).normal(size=(6, 6)) * np.repeat([3.0, 0.1], 3)
    return root.T @ root


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("collide", [False, True])
def test_a_body_relaxes_by_the_exponential_of_all_blocks_to_second_order(seed, collide):
    random, own = np.random.default_rng(seed), random_resistance(seed)
    if not collide:
        skew = 0.1 * random.normal(size=(6, 6)) * np.sqrt(np.outer(np.diag(own), np.diag(own)))
        own = own + skew - skew.T
    turn, (twist, load), flow = Rotation.random(rng=seed), random.normal(size=(2, 6)), random.normal(size=3)
    body = {"mass": 0.2, "inertia": (1e-3,) * 3, "velocity": twist[:3], "angular_velocity": twist[3:]}
    nodes = {
        "body": mw.RigidInertial(
            shape=box(0.1), orientation=turn.as_quat(scalar_first=True), collide=collide, **body
        ),
        "drag": mw.Drag(on="body", resistance=own, flow=flow),
        "push": mw.Wrench(on="body", force=load[:3], torque=load[3:]),
    }
    masses = np.repeat([0.2, 1e-3], 3)

    def rates(_, state):
        axes = np.kron(np.eye(2), Rotation.from_quat(state[6:]).as_matrix())
        drag = axes @ own @ axes.T @ (np.append(flow, np.zeros(3)) - state[:6])
        spin, vector, scalar = state[3:6], state[6:9], state[9]
        return *(load + drag) / masses, *(scalar * spin + np.cross(spin, vector)) / 2, -spin @ vector / 2

    end = 2 / np.abs(np.linalg.eigvals(own / masses)).max()
    expected = solve_ivp(rates, (0, end), [*twist, *turn.as_quat()], rtol=1e-10, atol=1e-12).y[:6, -1]
    errors = []
    for steps in (40, 160):
        sim = scene_of(nodes, dt=end / steps, **NO_GRAVITY).build()
        sim.step(steps)
        errors.append(np.linalg.norm(first(sim, "body", "body.twist") - expected) / np.linalg.norm(expected))
    assert errors[1] < min(errors[0] / 10, 1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_in_contact_the_coupling_blocks_act_too(seed):
    """A slab on ice can only slide and spin about z, so it obeys those rows and columns of R."""
    resistance, free = 100 * random_resistance(seed), [0, 1, 5]
    load = np.array([0.3, -0.2, -200.0, 0, 0, 0.01])
    nodes = {
        "slab": mw.RigidInertial(shape=box(0.4, 0.4, 0.02), mass=1e-3, position=(0, 0, 0.01)),
        "drag": mw.Drag(on="slab", resistance=resistance),
        "push": mw.Wrench(on="slab", force=load[:3], torque=load[3:]),
    }
    sim = on_floor({"tolerance": 1e-7, **NO_GRAVITY}, friction=0.0, **nodes).build()
    sim.step(30)
    axes = np.kron(
        np.eye(2), Rotation.from_quat(first(sim, "slab", "body.pose")[3:], scalar_first=True).as_matrix()
    )
    sim.step()
    expected = np.linalg.solve((axes @ resistance @ axes.T)[np.ix_(free, free)], load[free])
    assert first(sim, "slab", "body.twist")[free] == pytest.approx(expected, rel=0.01)
    assert sim.report()["unconverged_steps"] == 0


@pytest.mark.parametrize("coupling", [0.0, 1.01e-9])
def test_a_resistance_that_would_drive_the_body_is_refused(coupling):
    resistance = np.diag(np.repeat([1e-3, 1e-15 if coupling else -1e-15], 3))
    resistance[0, 3] = resistance[3, 0] = coupling
    with pytest.raises(mw.SceneError, match=r"v\.Rv < 0"):
        mw.Drag(on="body", resistance=resistance)


def resistance_of(shape, **body):
    nodes = {
        "body": mw.RigidInertial(shape=shape, collide=False, **body),
        "drag": mw.Drag(on="body", viscosity=2.0),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    sim.step()
    return first(sim, "body", "body.resistance") / 2.0, sim.report()["notes"]


SPHERE = trimesh.creation.icosphere(4)


def test_a_sphere_given_as_a_mesh(record_property):
    resistance, notes = resistance_of(mw.TriMesh(1e-3 * SPHERE.vertices + (1, 2, 3), SPHERE.faces))
    exact = np.repeat([6 * np.pi * 1e-3, 8 * np.pi * 1e-9], 3)
    record_property("errors", np.diag(resistance) / exact - 1)
    assert resistance / np.sqrt(np.outer(exact, exact)) == pytest.approx(np.eye(6), abs=0.005)
    assert notes == []


def test_a_slender_spheroid_has_oberbecks_resistance(record_property):
    e = np.sqrt(1 - 0.02**2)
    log = np.log((1 + e) / (1 - e))
    across, along = 32 / (2 * e + (3 * e * e - 1) * log), 16 / ((1 + e * e) * log - 2 * e)
    tumbling, rolling = 2 / 3 * (2 - e * e) * along, 32 / 3 * (1 - e * e) / (2 * e - (1 - e * e) * log)
    exact = np.pi * e**3 * np.array([across, across, along, tumbling, tumbling, rolling])
    resistance, _ = resistance_of(mw.TriMesh(SPHERE.vertices * (0.02, 0.02, 1), SPHERE.faces))
    record_property("errors", np.diag(resistance) / exact - 1)
    assert np.diag(resistance) == pytest.approx(exact, rel=0.01)


def test_a_thin_disc_of_long_triangles(record_property):
    resistance, _ = resistance_of({"type": "cylinder", "radius": 1, "height": 1e-4, "resolution": 128})
    exact = np.array([32, 32, 48, 32, 32, 32]) / 3
    record_property("errors", np.diag(resistance) / exact - 1)
    assert np.diag(resistance) == pytest.approx(exact, rel=0.03)


def test_a_hair_gets_a_note():
    assert "too slender" in resistance_of(mw.TriMesh(SPHERE.vertices * (5e-4, 5e-4, 1), SPHERE.faces))[1][0]


def test_the_second_stokes_solver_gives_a_spheres_resistance():
    center, twist = np.array([0.2, -0.1, 0.15]), np.array([0.3, -0.5, 0.4, 0.7, 0.2, -0.6])

    def rings(n):
        polar, around = np.linspace(np.pi, 0, 4 * n + 1)[:, None], np.arange(8 * n) * np.pi / (4 * n)
        ring = np.sin(polar) * np.exp(1j * around)
        return center + np.stack([ring.real, ring.imag, np.cos(polar) + 0 * around], axis=2)

    force = 6 * np.pi * (twist[:3] + np.cross(twist[3:], center))
    torque = 8 * np.pi * twist[3:] + np.cross(center, force)
    assert extrapolated_load(rings, twist) == pytest.approx([*force, *torque], rel=2e-3)


SCREW_RADIUS = 1.56e-3


def screw_rings(around, along, on_ends):
    """A rod with two twisted lobes and flat ends, in units of its mean radius."""
    angles, inward = np.arange(around) * 2 * np.pi / around, np.arange(on_ends) / on_ends
    shares = np.r_[inward, np.ones(along + 1), inward[::-1]][:, None]
    z = np.pad(np.linspace(-2.4, 2.4, along + 1), on_ends, "edge")[:, None]
    ring = shares * (1 + 0.33 * np.sin(2 * (angles - 2.33 * z))) * np.exp(1j * angles)
    return np.stack([ring.real, ring.imag, z + 0 * angles], axis=2)


def screw_mesh():
    rings = SCREW_RADIUS * screw_rings(96, 144, 1)
    a = np.arange(rings.size // 3).reshape(rings.shape[:2])
    a[0], a[-1] = a[0, 0], a[-1, 0]
    b = np.roll(a, -1, axis=1)
    faces = [np.stack([a[1:-1], b[1:-1], b[2:]], axis=2), np.stack([a[:-2], b[1:-1], a[1:-1]], axis=2)]
    used, triangles = np.unique(faces, return_inverse=True)
    return mw.TriMesh(rings.reshape(-1, 3)[used], triangles.reshape(-1, 3))


def test_a_screw_swims_as_a_second_stokes_solver_says(record_property):
    nodes = {
        "coils": mw.UniformRotating(magnitude=0.03, frequency=10),
        "screw": mw.RigidInertial(shape=screw_mesh(), collide=False),
        "magnet": mw.PermanentMagnet(on="screw", moment=(2e-3, 0, 0), field="coils"),
        "fluid": mw.Drag(on="screw", viscosity=1.0),
    }
    sim = scene_of(nodes, dt=1e-4, **NO_GRAVITY).build()
    sim.run(0.5)
    start = first(sim, "screw", "body.pose")[2]
    sim.run(1.0)
    speed = first(sim, "screw", "body.pose")[2] - start

    sliding, turning = (
        extrapolated_load(lambda n: screw_rings(8 * n, 12 * n, 2 * n), twist) for twist in np.eye(6)[[2, 5]]
    )
    # It turns with the field, at the speed along its axis at which the fluid's force is nil.
    expected = -turning[2] / sliding[2] * SCREW_RADIUS * 2 * np.pi * 10
    resistances = np.diag(first(sim, "screw", "body.resistance"))[[2, 5]] / SCREW_RADIUS ** np.array([1, 3])
    record_property("speeds", (speed, expected))
    record_property("errors", resistances / (sliding[2], turning[5]) - 1)
    assert resistances == pytest.approx((sliding[2], turning[5]), rel=0.01)
    assert speed == pytest.approx(expected, rel=0.02)


def test_a_sealed_cavity_displaces_fluid_and_what_lies_in_it_does_not():
    cube = trimesh.creation.box()
    vertices = np.vstack([cube.vertices * 2, np.add(cube.vertices, (0.2, 0, 0)), cube.vertices / 2])
    shape = mw.TriMesh(vertices, np.vstack([cube.faces, cube.faces[:, ::-1] + 8, cube.faces + 16]))
    sim = scene_of(
        {"hull": mw.RigidInertial(shape=shape, collide=False), "lift": mw.Buoyancy(on="hull")}
    ).build()
    sim.step()
    assert shape.volume == pytest.approx(7.125)
    assert first(sim, "hull", "body.applied_wrench") == pytest.approx(
        8000 * G * np.array([0, 0, 1, 0, -0.2 / 7.125, 0]), abs=1e-6
    )
