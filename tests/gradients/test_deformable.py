"""Gradients of soft bodies, shells, rods and affine bodies, with pins, stitches and pressure."""

import numpy as np
import pytest
from gradient_checks import assert_agree, compared, loss_of, taped, weights_for
from scenes import ball, box, line, on_floor, scene_of, sheet

import mime_warp as mw
from mime_warp.backend.launcher import Launcher

G, TIGHT = 9.81, {"tolerance": 1e-8}
MESH = ["it/mesh.positions", "it/mesh.velocities"]
ROOT = {"box": ((-1, -1, -1), (-0.0499, 1, 1))}
BALL = {"type": "sphere", "radius": 0.05}
AT_REST = (0, 0, 0)


def own(**settings):
    return {f"nodes.it.{name}": value for name, value in settings.items()}


def beam(**settings):
    shape = box(0.1, 0.03, 0.03, cells=(4, 2, 2))
    return mw.SoftBody(**{"shape": shape, "pins": [ROOT], "collide": False} | settings)


def block(**settings):
    return mw.SoftBody(**{"shape": box(0.05, cells=(2, 2, 2)), "young": 3e4} | settings)


def flap(**settings):
    return mw.Shell(**{"shape": sheet(0.1, 0.06, 5, 3), "pins": [ROOT], "collide": False} | settings)


def coil(**settings):
    angles = np.linspace(0, 4, 10)
    points = np.column_stack([0.03 * np.cos(angles), 0.02 * angles, 0.03 * np.sin(angles)])
    held = {"points": points, "radius": 2e-3, "pins": [{"vertices": [0, 1]}], "collide": False}
    return mw.Rod(**held | settings)


def check(scene, settings, ports=MESH, steps=30, relative=1e-4, tolerance=1e-3, worlds=1):
    assert_agree(compared(scene.build(worlds=worlds), steps, ports, settings, relative), tolerance)


def test_a_soft_block_that_a_gripper_squeezes_by_its_modulus():
    nodes = {"it": block(damping=0.005, position=(0, 0.003, 0.001))}
    for name, sign in (("left", 1), ("right", -1)):
        nodes[name] = mw.RigidInertial(shape=box(0.01, 0.08, 0.08), position=(-sign * 0.0304, 0, 0), mass=0.2)
        nodes[f"{name}_slider"] = mw.Joint(type="slider", a=name, axis=(sign, 0, 0))
        nodes[f"{name}_drive"] = mw.Drive(joint=f"{name}_slider", mode="effort", target=3.0)
    scene = scene_of(nodes, **TIGHT)
    scene.contact_tabular().default_model(0.8)
    check(scene, own(young=3e4), ["left/body.pose", "it/mesh.positions"], steps=100, relative=1e-3)


def draped(cells, **settings):
    cloth = mw.Shell(shape=sheet(0.2, 0.2, cells, cells), damping=0.01, position=(0.003, 0.002, 0.06))
    scene = scene_of({"ball": mw.Static(shape=BALL), "it": cloth}, **settings)
    scene.contact_tabular().default_model(0.4)
    return scene


def test_a_cloth_that_drapes_on_a_ball_by_its_start():
    settings = own(position=(0.003, 0.002, 0.06))
    check(draped(5, **TIGHT), settings, MESH[:1], steps=100, relative=1e-5, tolerance=0.01)


def test_a_cantilever_sags_in_inverse_proportion_to_its_modulus():
    length, radius, young, density = 0.1, 2e-3, 1e8, 1000.0
    points = line(1.05 * length, 21)  # its first segment is the clamp
    rod = coil(points=points, radius=radius, young=young, density=density, damping=0.018)
    tip = np.outer(np.arange(len(points)) == len(points) - 1, (0, 0, -1.0))
    paths = list(own(young=young, density=density, radius=radius))
    slopes = taped(scene_of({"it": rod}).build(), 100, {"it/mesh.positions": tip}, paths)
    sag = density * G * length**4 / (2 * young * radius**2)
    expected = [-sag / young, sag / density, -2 * sag / radius]
    np.testing.assert_allclose([slopes[path][0] for path in paths], expected, rtol=0.01)


@pytest.mark.long
def test_a_coil_that_bends_and_twists():
    settings = {"poisson": 0.3, "damping": 0.003, "velocity": AT_REST}
    check(scene_of({"it": coil(young=1e6, **settings)}, **TIGHT), own(**settings))


@pytest.mark.parametrize(
    "node",
    [
        lambda: beam(young=3e4),
        lambda: flap(young=1e6),
        pytest.param(lambda: beam(young=3e4, material="corotated"), marks=pytest.mark.long),
        pytest.param(lambda: beam(young=3e4, yield_stress=1e4), marks=pytest.mark.long),
        pytest.param(lambda: coil(points=line(0.1, 5), young=1e7), marks=pytest.mark.long),
    ],
)
def test_a_body_that_stays_in_its_rest_shape_by_its_start(node):
    """There all its stretches repeat, and with no gravity it sleeps."""
    scene = scene_of({"it": node()}, gravity=AT_REST, tolerance=1e-10)
    check(scene, own(velocity=AT_REST), MESH[:1], relative=1e-5)


@pytest.mark.long
def test_a_damping_of_zero_has_a_gradient():
    sim = scene_of({"it": beam(young=3e4)}, tolerance=1e-10).build()
    weights, path, small = weights_for(sim, MESH), "nodes.it.damping", 1e-6
    slope, undamped = taped(sim, 20, weights, [path])[path], loss_of(sim, weights)
    sim.reset()
    sim.set(path, small)
    sim.step(20)
    assert slope == pytest.approx((loss_of(sim, weights) - undamped) / small, rel=0.01)


@pytest.mark.long
@pytest.mark.parametrize(
    ("make", "fixed", "settings"),
    [
        (beam, {}, {"young": 3e4, "poisson": 0.45, "density": 900.0, "damping": 0.01}),
        (beam, {"material": "corotated"}, {"young": 3e4, "poisson": 0.3, "damping": 0.003}),
        (beam, {"material": "yeoh"}, {"coefficients": (5e3, 1e3, 1e2)}),
        (beam, {}, {"young": 1e5, "yield_stress": 5e3, "hardening": 1e4}),
        (flap, {}, {"young": 1e6, "poisson": 0.3, "thickness": 1e-3}),
        (flap, {"young": 2e3}, {"strain_limit": 1.05, "damping": 0.01, "bending_stiffness": 1e-5}),
        (flap, {"young": 1e5}, {"yield_stress": 1e3, "hardening": 1e4, "thickness": 3e-3}),
        (coil, {}, {"young": 1e7, "yield_stress": 5e4, "hardening": 1e6}),
    ],
)
def test_each_material_by_its_settings(make, fixed, settings):
    check(scene_of({"it": make(**fixed, **settings)}, **TIGHT), own(**settings), relative=1e-5)


@pytest.mark.long
@pytest.mark.parametrize("spring", [{}, {"stiffness": 20.0}])
@pytest.mark.parametrize("kind", ["shell", "rod"])
def test_a_body_that_is_pinned_to_a_swinging_link(kind, spring):
    pin = {"mount": "link", **spring}
    body = {
        "shell": flap(young=1e6, pins=[ROOT | pin]),
        "rod": coil(young=1e7, pins=[{"vertices": [0, 1], **pin}]),
    }
    nodes = {
        "link": mw.RigidInertial(shape=box(0.02), mass=0.01, position=(-0.06, 0, 0), collide=False),
        "hinge": mw.Joint(type="hinge", a="link", anchor_a=(-0.02, 0, 0.02), axis=(0.6, 0.8, 0)),
        "it": body[kind],
    }
    settings = own(density=1000.0, poisson=0.3) | {"nodes.link.mass": 0.01}
    check(scene_of(nodes, **TIGHT), settings, [*MESH, "link/body.pose"], tolerance=0.01)


@pytest.mark.long
def test_a_soft_pin_that_lets_go():
    sim = scene_of({"it": flap(young=1e6, pins=[ROOT | {"stiffness": 5.0}])}, **TIGHT).build()
    weights = weights_for(sim, MESH)

    def run(young):
        sim.reset()
        sim.set("nodes.it.young", young)
        with sim.tape() as tape:
            sim.step(15)
            sim.command("it", "pins[0].enabled", 0)
            sim.step(10)
            tape.seed(weights)
        return tape, loss_of(sim, weights)

    slope = run(1e6)[0].gradient("nodes.it.young")["nodes.it.young"]
    assert slope == pytest.approx((run(1.0001e6)[1] - run(0.9999e6)[1]) / 200, rel=1e-3)


@pytest.mark.long
def test_a_seam_by_its_stiffness():
    nodes = {
        "held": flap(young=1e6),
        "it": flap(young=1e6, pins=[], position=(0.102, 0, 0)),
        "seam": mw.Stitch(a="it", b="held", within=0.003, stiffness=20.0),
    }
    check(scene_of(nodes, **TIGHT), own(density=1000.0) | {"nodes.seam.stiffness": 20.0})


@pytest.mark.long
@pytest.mark.parametrize("pressure", [0.0, 300.0])
def test_a_balloon_by_its_pressure(pressure):
    skin = mw.Shell(shape=ball(0.05, 8), collide=False, pins=[{"vertices": [0]}], damping=0.003)
    nodes = {"it": skin, "gas": mw.Pressure(on="it", pressure=pressure)}
    check(scene_of(nodes, **TIGHT), own(young=1e5) | {"nodes.gas.pressure": pressure})


@pytest.mark.long
def test_an_affine_body_that_slides_and_spins():
    start = {"velocity": (1, 0.2, 0), "angular_velocity": (0, 0, 3)}
    body = mw.AffineBody(shape=box(0.1, 0.07, 0.05), position=(0, 0, 0.026), **start)
    settings = own(**start) | {"contact.default.friction": 0.4}
    check(on_floor(TIGHT, 0.4, it=body), settings, ["it/body.pose", "it/body.twist"], steps=40)


def thrown():
    return block(position=(0, 0, 0.04), orientation=(1, 0.1, 0.05, 0), velocity=(0.5, 0, 0))


@pytest.mark.long
def test_a_block_that_lands_and_its_contact_wrench():
    settings = own(young=3e4, velocity=(0.5, 0, 0)) | {"contact.default.friction": 0.4}
    ports = [*MESH, "it/contact.wrench"]
    check(on_floor(TIGHT, 0.4, it=thrown()), settings, ports, steps=20, tolerance=0.01, worlds=2)


@pytest.mark.long
@pytest.mark.parametrize("kind", ["block", "rod", "ball"])
def test_what_falls_on_a_soft_block(kind):
    above = {"position": (0.004, 0.002, 0.075), "orientation": (1, 0, 0, 0.2)}
    points = line(0.08, 4) - (0.04, 0, 0.02)
    falling = {
        "block": block(shape=box(0.03, cells=(1, 1, 1)), **above),
        "rod": coil(points=points, young=1e7, pins=[], collide=True, damping=0.003, **above),
        "ball": mw.RigidInertial(shape={"type": "sphere", "radius": 0.02}, **above),
    }
    scene = on_floor(TIGHT, 0.4, it=block(position=(0, 0, 0.0255), damping=0.005), other=falling[kind])
    port = "other/body.pose" if kind == "ball" else "other/mesh.positions"
    check(
        scene,
        own(young=3e4) | {"nodes.other.velocity": AT_REST},
        [port],
        6 if kind == "block" else 15,
        1e-3,
        0.01,
    )


@pytest.mark.long
@pytest.mark.parametrize(("make", "error"), [(beam, 0.15), (flap, 0.03), (coil, 0.05)])
def test_steel_that_swings_has_nearly_the_same_gradient_at_the_default_tolerance(make, error):
    steel = make(young=2e11, density=7800, pins=[{"vertices": [0]}])
    sims = [scene_of({"it": steel}, tolerance=each).build() for each in (None, 1e-6)]
    path = "nodes.it.velocity"
    rough, close = (taped(sim, 15, weights_for(sim, MESH[:1]), [path])[path] for sim in sims)
    assert np.linalg.norm(rough - close) < error * np.linalg.norm(close)


@pytest.mark.long
def test_worlds_with_their_own_moduli_and_the_threads_of_a_gpu(monkeypatch):
    def gradient(moduli):
        nodes = {"it": thrown(), "flap": flap(position=(0, 1, 1), pins=[]), "coil": coil(young=1e7)}
        sim = on_floor(TIGHT, 0.4, **nodes).build(worlds=len(moduli), device="cpu")
        for world, young in enumerate(moduli):
            sim.set("nodes.it.young", young, worlds=[world])
        ports = [f"{name}/mesh.positions" for name in nodes]
        slopes = taped(sim, 8, weights_for(sim, ports), ["nodes.it.young", *ports])
        return np.hstack([each.reshape(len(moduli), -1) for each in slopes.values()])

    expected = np.vstack([gradient([each]) for each in (2e4, 5e4)])
    monkeypatch.setattr(Launcher, "as_on_cuda", 5)
    np.testing.assert_allclose(gradient([2e4, 5e4]), expected, rtol=1e-3, atol=1e-5)
