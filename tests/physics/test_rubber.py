"""Default meshes bend as beams do, and keep their volume, at any Poisson's ratio."""

import numpy as np
import pytest
from scenes import Referee, ball, box, first, on_floor, scene_of, volumes

import mime_warp as mw

LENGTH, YOUNG, DENSITY = 0.1, 1e6, 1200
ROD = {"type": "cylinder", "radius": 0.005, "height": LENGTH, "resolution": 16}


def cantilever(shape, gyration, along=0, across=2, held=1e-4, **settings):
    """Damped about critically, under a load that sinks its tip by 2% of its length in beam theory.

    `gyration` is the section's squared radius of gyration, and `held` the length that the pins take.
    """
    length = LENGTH - held
    omega = 3.516 * np.sqrt(YOUNG * gyration / DENSITY) / length**2
    gravity = 0.02 * LENGTH * 8 * YOUNG * gyration / (DENSITY * length**4) * np.eye(3)[across]
    pins = [{"box": [(-1, -1, -1), np.where(np.arange(3) == along, held - LENGTH / 2, 1)]}]
    beam = mw.SoftBody(shape=shape, young=YOUNG, density=DENSITY, damping=1.5 / omega, pins=pins, **settings)
    return scene_of({"beam": beam}, dt=1 / omega, gravity=gravity)


def sag_over_theory(sim, along=0, across=2):
    """For each world."""
    start = first(sim, "beam", "mesh.positions")
    sim.step(10)
    assert sim.report()["unconverged_steps"] == 0
    moves = sim.read("beam", "mesh.positions")[:, 0] - start
    return moves[:, start[:, along] > 0.4999 * LENGTH, across].mean(axis=1) / (0.02 * LENGTH)


@pytest.mark.parametrize(
    ("width", "thickness", "poisson", "material"),
    [
        (0.005, 0.005, 0.49, "neo_hookean"),
        (0.005, 0.005, 0.49, "corotated"),
        (0.01, 0.01, 0.499, "neo_hookean"),
        (0.005, 0.005, 0.3, "neo_hookean"),
        (0.01, 0.01, 0.49, "neo_hookean"),
        (0.0025, 0.0025, 0.49, "neo_hookean"),
        (0.01, 0.003, 0.49, "neo_hookean"),
        (0.002, 0.001, 0.49, "neo_hookean"),
        (0.0005, 0.0005, 0.3, "neo_hookean"),
        (0.003, 0.01, 0.49, "neo_hookean"),
    ],
)
def test_a_box_bends_as_a_beam(width, thickness, poisson, material, record_property):
    scene = cantilever(box(LENGTH, width, thickness), thickness**2 / 12, poisson=poisson, material=material)
    [ratio] = sag_over_theory(scene.build())
    record_property("error", ratio - 1)
    assert ratio == pytest.approx(1, rel=0.1)


def test_a_cylinder_bends_as_a_beam(record_property):
    [ratio] = sag_over_theory(cantilever(ROD, 0.005**2 / 4, along=2, across=0, poisson=0.49).build(), 2, 0)
    record_property("error", ratio - 1)
    assert ratio == pytest.approx(1, rel=0.1)


def test_a_deep_clamp_holds_as_a_pinned_face_does():
    """Only the last 8 of 40 cells are free. Patches that reached into the clamp would soften their root."""
    scene = cantilever(box(LENGTH, 0.002, 0.002, cells=(40, 2, 2)), 0.002**2 / 12, held=0.0801, poisson=0.0)
    assert sag_over_theory(scene.build()) == pytest.approx([1], rel=0.05)


def test_worlds_may_differ_in_their_material():
    shape, gyration = box(LENGTH, 0.01, 0.01, cells=(20, 2, 2)), 0.01**2 / 12
    sim = cantilever(shape, gyration, poisson=0.0).build(worlds=3)
    sim.set("nodes.beam.poisson", [0.49, 0.49], worlds=[1, 2])
    sim.set("nodes.beam.young", 2 * YOUNG, worlds=[2])
    found = sag_over_theory(sim)
    assert found[1] == sag_over_theory(cantilever(shape, gyration, poisson=0.49).build())[0]
    assert found == pytest.approx([1, 1, 0.5], rel=0.1)


@pytest.mark.parametrize("shape", [box(0.1), ball(0.05, 16)], ids=["box", "ball"])
def test_squashed_rubber_keeps_its_volume_and_its_tets(shape):
    rubber = mw.SoftBody(shape=shape, young=2e3, poisson=0.499, damping=0.05, position=(0, 0, 0.051))
    referee = Referee(on_floor({"dt": 0.02}, rubber=rubber))
    start = first(referee.sim, "rubber", "mesh.positions")
    end = first(referee.step(25), "rubber", "mesh.positions")
    tets = referee.sim._engine.plan.models["rubber"].tets
    assert np.ptp(end[:, 2]) < 0.088
    assert volumes(end, tets).sum() == pytest.approx(volumes(start, tets).sum(), rel=0.003)


def test_only_a_fine_mesh_with_no_thin_part_does_without_patches():
    def share(shape):
        return scene_of({"body": mw.SoftBody(shape=shape)})._description.plan().models["body"].tet_share

    cube = mw.SoftBody(shape=box(1.0, cells=(16, 16, 16))).shape.to_mesh(filled=True)
    x, y, z = cube.vertices[cube.tets].mean(axis=1).T
    kept = (z < 0.125) | ((np.abs(x) < 0.0625) & (np.abs(y) < 0.0625))  # a block with a finger on it
    used, tets = np.unique(cube.tets[kept], return_inverse=True)
    assert share(cube) == 1.0
    assert share(mw.TetMesh(cube.vertices[used], tets)) < 0.5
