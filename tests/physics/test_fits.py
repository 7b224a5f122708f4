"""What fits, fits; and a flush seam is no bump."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, G, box, first, history, scene_of

import mime_warp as mw
from mime_warp.geometry.meshing import quilt
from mime_warp.geometry.primitives import Cylinder

LENGTH, RADIUS = 0.1, 0.01
CLEARANCE = 3e-4 * LENGTH


def polygon(sides, apothem):
    angles = 2 * np.pi * (np.arange(sides + 1) % sides) / sides
    return apothem / np.cos(np.pi / sides) * np.column_stack([np.cos(angles), np.sin(angles)])


def plate_with_hole(sides, apothem, depth=0.05):
    """Its top is at z = 0."""
    outline = [(apothem, 0), (0.1, 0), (0.1, -depth), (apothem, -depth), (apothem, 0)]
    rings = [np.column_stack([polygon(sides, out), np.full(sides + 1, z)]) for out, z in outline]
    return mw.TriMesh(*quilt(np.array(rings)))


def prism(sides, apothem=RADIUS, height=LENGTH):
    return Cylinder(radius=apothem / np.cos(np.pi / sides), height=height, resolution=sides).to_mesh(False)


ROD = {"type": "cylinder", "radius": RADIUS, "height": LENGTH}
PEGS = {
    "cylinder in a plate": (ROD, plate_with_hole(32, RADIUS + CLEARANCE)),
    "cylinder in a tube": (ROD, {"type": "tube", "radius": RADIUS + CLEARANCE, "height": 0.02}),
    "cylinder in a square": (ROD, plate_with_hole(4, RADIUS + CLEARANCE)),
    "capsule": (ROD | {"type": "capsule"}, plate_with_hole(32, RADIUS + CLEARANCE)),
    "ball": ({"type": "sphere", "radius": 0.02}, plate_with_hole(16, 0.02 + 3e-4 * 0.04)),
    "piston": (ROD | {"radius": 0.04, "height": 0.04}, plate_with_hole(32, 0.04 + 3e-4 * 0.04)),
    **{f"prism of {n}": (prism(n), plate_with_hole(n, RADIUS + CLEARANCE)) for n in (3, 4, 24)},
}


@pytest.mark.parametrize("dt", [0.001, 0.01])
@pytest.mark.parametrize("name", PEGS)
def test_a_peg_falls_freely_through_its_hole(name, dt):
    peg, hole = PEGS[name]
    body = mw.RigidInertial(shape=peg, position=(0, 0, 0.5 * LENGTH + 0.011))
    sim = scene_of({"hole": mw.Static(shape=hole), "peg": body}, dt=dt).build()
    sim.run(0.25)
    assert first(sim, "peg", "body.twist") == pytest.approx([0, 0, -G * 0.25, 0, 0, 0], rel=1e-3, abs=1e-3)
    assert sim.report()["collision_passes"] < 2.5 * sim.report()["steps"]


@pytest.mark.parametrize("name", ["cylinder in a plate", "prism of 4", "prism of 24"])
@pytest.mark.parametrize("height", [0.5 * LENGTH + 1e-4, 0.0])
def test_a_peg_that_is_let_go_off_centre_at_the_mouth_or_within_falls(name, height):
    peg, hole = PEGS[name]
    body = mw.RigidInertial(shape=peg, position=(0.4 * CLEARANCE, 0.2 * CLEARANCE, height))
    sim = scene_of({"hole": mw.Static(shape=hole), "peg": body}, dt=0.002).build()
    sim.run(0.2)
    assert first(sim, "peg", "body.twist")[2] == pytest.approx(-G * 0.2, rel=1e-3)


@pytest.mark.parametrize("name", ["cylinder in a plate", "prism of 4"])
def test_a_peg_that_is_too_wide_stays_on_the_plate(name):
    hole = plate_with_hole(4 if "4" in name else 32, RADIUS - 2 * CLEARANCE)
    body = mw.RigidInertial(shape=PEGS[name][0], position=(0, 0, 0.5 * LENGTH + 0.005))
    sim = scene_of({"hole": mw.Static(shape=hole), "peg": body}).build()
    sim.run(0.5)
    assert first(sim, "peg", "body.pose")[2] == pytest.approx(0.5 * LENGTH, abs=4e-4)
    assert not sim.report()["unconverged_steps"]


@pytest.mark.parametrize(("kind", "settings"), [(mw.AffineBody, {}), (mw.SoftBody, {"young": 1e8})])
def test_a_peg_that_deforms_falls_too(kind, settings):
    side = 2 * RADIUS
    shape = box(side, side, LENGTH, cells=(1, 1, 4))
    peg = kind(
        shape=shape,
        position=(0, 0, 0.06),
        orientation=(np.cos(np.pi / 8), 0, 0, np.sin(np.pi / 8)),
        **settings,
    )
    sim = scene_of({"hole": mw.Static(shape=PEGS["prism of 4"][1]), "peg": peg}, dt=0.005).build()
    sim.run(0.25)
    assert sim.surface().vertices[:, 2].min() == pytest.approx(0.01 - 0.5 * G * 0.25**2, rel=0.01)


def test_a_sleeve_falls_freely_down_a_rod_that_hangs_free():
    """Both move, and the rod is held up by a force."""
    nodes = {
        "rod": mw.RigidInertial(shape=ROD, mass=1),
        "lift": mw.Wrench(on="rod", force=(0, 0, G)),
        "sleeve": mw.RigidInertial(
            shape=plate_with_hole(16, RADIUS + CLEARANCE, 0.02), position=(0, 0, 0.08)
        ),
    }
    sim = scene_of(nodes, dt=0.005).build()
    sim.run(0.2)
    assert first(sim, "sleeve", "body.twist")[2] == pytest.approx(-G * 0.2, rel=1e-3)


def test_a_drawer_in_a_tight_case_feels_only_the_friction_of_its_weight():
    """It has more play above than at its sides."""
    walls = {
        name: mw.Static(shape=box(1, 0.04, 0.04), position=(0, y, z))
        for name, y, z in [("left", 0.04 + CLEARANCE, 0), ("right", -0.04 - CLEARANCE, 0), ("lid", 0, 0.0402)]
    }
    drawer = mw.RigidInertial(shape=box(LENGTH, 0.04, 0.04), velocity=(1, 0, 0))
    floor = mw.HalfSpace(position=(0, 0, -0.0201))
    sim = scene_of({"floor": floor, **walls, "drawer": drawer}, dt=0.002).build()
    sim.run(0.15)
    assert first(sim, "drawer", "body.twist")[0] == pytest.approx(1 - 0.5 * G * 0.15, abs=0.01)


@pytest.mark.parametrize("shape", [prism(4, height=0.02), ROD | {"height": 0.02}])
def test_a_peg_that_is_slid_over_its_hole_drops_in(shape):
    """Its great inertia keeps it upright, as a gripper would."""
    clearance = 1e-4
    hole = plate_with_hole(4, RADIUS + clearance)
    peg = mw.RigidInertial(shape=shape, position=(-1e-3, -1e-3, 0.01), mass=0.1, inertia=(1, 1, 1))
    nodes = {"hole": mw.Static(shape=hole), "peg": peg, "push": mw.Wrench(on="peg", force=(0.005, 0.005, 0))}
    scene = scene_of(nodes, dt=0.005)
    scene.contact_tabular().default_model(0.0)
    sim = scene.build()
    sim.run(0.6)
    assert first(sim, "peg", "body.pose")[2] < -0.05


PITCH = 0.002


def between_rows(number):
    a, b, c, d = number[:-1, :-1], number[:-1, 1:], number[1:, 1:], number[1:, :-1]
    return np.concatenate([np.stack(each, axis=-1).reshape(-1, 3) for each in ((a, b, c), (a, c, d))])


def thread(turns, extra, outside, sides=64):
    """An M16 thread, `extra` wider than the basic profile, in a body that reaches to the radius `outside`."""
    depth = 5 / 8 * np.sqrt(0.75) * PITCH
    heights = (np.arange(turns)[:, None] + [0, 1 / 8, 7 / 16, 11 / 16]).ravel() * PITCH
    radii = 0.008 + extra - np.tile([0, 0, depth, depth], turns)
    # Each ring of vertices is one turn of the helix, which ends where the ring four further up begins.
    angles = 2 * np.pi * np.arange(sides) / sides
    around = np.column_stack([np.cos(angles), np.sin(angles)])
    vertices = np.array(
        [
            (*(r * xy), z + PITCH * k / sides)
            for z, r in zip(heights, radii, strict=True)
            for k, xy in enumerate(around)
        ]
    )
    number = np.arange(len(vertices)).reshape(-1, sides)
    number = np.column_stack([number[:-4], number[4:, 0]])
    # Flat ends reach from the first and the last turn, and the steps that those leave, to a plain wall.
    wall = len(vertices) + np.arange(2 * sides).reshape(2, sides)[:, np.arange(sides + 1) % sides]
    vertices = np.vstack([vertices, [(*(outside * xy), z) for z in (0, turns * PITCH) for xy in around]])
    strips = np.array([number[-1], wall[1], wall[0], number[0]])
    steps = [(k, k + sides, wall[end, 0]) for end in (0, 1) for k in number[-end, 0] + sides * np.arange(4)]
    return mw.TriMesh(vertices, np.vstack([between_rows(number), between_rows(strips), steps]))


def test_a_frictionless_nut_runs_down_its_bolt_by_its_pitch():
    """It rises and falls on the facets, and each of those impacts takes a little of its speed."""
    mass, spin_inertia, dt = 0.03, 3.5e-6, 0.01
    nut = mw.RigidInertial(
        shape=thread(4, 1e-4, 0.013), mass=mass, inertia=(2e-6, 2e-6, spin_inertia),
        center_of_mass=(0, 0, 2 * PITCH), position=(0, 0, 2 * PITCH),
    )  # fmt: skip
    scene = scene_of({"bolt": mw.Static(shape=thread(7, 0.0, 0.001)), "nut": nut}, dt=dt)
    scene.contact_tabular().default_model(0.0)
    sim = scene.build()
    poses, twists = history(sim, 40, ("nut", "body.pose"), ("nut", "body.twist"))
    lead = PITCH / (2 * np.pi)
    angle = 2 * np.unwrap(np.arctan2(poses[:, 6], poses[:, 3]))
    assert poses[5:, 2] - poses[5, 2] == pytest.approx(lead * (angle[5:] - angle[5]), abs=0.01 * PITCH)
    assert 0.7 < twists[-1, 5] / (-mass * G * lead * 0.4 / (spin_inertia + mass * lead**2)) < 1.0
    assert sim.report()["collision_passes"] < 5 * 40
    assert not sim.report()["unconverged_steps"]


def table(start, end, width=0.5):
    return mw.Static(shape=box(end - start, width, 0.1), position=(0.5 * (start + end), 0, -0.05))


GAP = 3e-3 * np.sqrt(3) * 0.05
SEAMS = {
    "two boxes": lambda: (table(-1, 0), table(0, 2)),
    "on to a narrow box": lambda: (table(-1, 0), table(0, 2, 0.03)),
    "a box in a half-space": lambda: (mw.HalfSpace(), table(0, 2)),
}
SLIDERS = {
    "box": (mw.RigidInertial, {"shape": box(0.05)}),
    "ball": (mw.RigidInertial, {"shape": {"type": "sphere", "radius": 0.025}}),
    "puck": (mw.RigidInertial, {"shape": {"type": "cylinder", "radius": 0.025, "height": 0.05}}),
    "wheel": (
        mw.RigidInertial,
        {"shape": {"type": "cylinder", "radius": 0.025, "height": 0.05}, "orientation": (1, 1, 0, 0)},
    ),
    "capsule": (
        mw.RigidInertial,
        {"shape": {"type": "capsule", "radius": 0.025, "height": 0.07}, "orientation": (1, 0, 1, 0)},
    ),
    "jelly": (mw.SoftBody, {"shape": box(0.05, cells=(2, 2, 2)), "young": 1e6}),
}


@pytest.mark.parametrize(("speed", "dt"), [(0.02, 0.01), (1.0, 0.001), (3.0, 0.01)])
@pytest.mark.parametrize("seam", SEAMS)
@pytest.mark.parametrize("slider", SLIDERS)
def test_a_flush_seam_is_no_bump(slider, seam, speed, dt):
    kind, settings = SLIDERS[slider]
    start = -0.04 - 0.1 * speed
    body = kind(position=(start, 0.002, 0.025), velocity=(speed, 0, 0), **settings)
    scene = scene_of(dict(zip("abc", (*SEAMS[seam](), body), strict=True)), dt=dt)
    scene.contact_tabular().default_model(0.0)
    sim = scene.build()
    steps, centres = round(-2 * start / speed / dt), []
    for _ in range(steps):
        sim.step()
        port = "mesh.positions" if slider == "jelly" else "body.pose"
        centres.append(np.atleast_2d(first(sim, "c", port))[:, :3].mean(axis=0))
    velocities = np.diff(centres, axis=0) / dt
    # On more contacts or fewer, it rides at another height within the gap, and that takes or gives energy.
    assert velocities[-1, 1] ** 2 < 0.1 * G * GAP
    assert velocities[-1, 0] ** 2 == pytest.approx(speed**2, abs=0.05 * G * GAP, rel=1e-3)
    assert np.ptp(np.array(centres)[round(0.08 / dt) :, 2]) < 1e-4


@pytest.mark.parametrize("dt", [1e-4, 1e-3])
def test_a_start_within_the_gap_throws_nothing(dt):
    gap = 1e-3
    scene = scene_of(
        {"floor": mw.HalfSpace(), "it": mw.RigidInertial(shape=box(0.1), position=(0, 0, 0.05 + 0.3 * gap))},
        dt=dt,
        gap=gap,
        **NO_GRAVITY,
    )
    sim = scene.build()
    sim.run(0.05)
    assert 0.5 * first(sim, "it", "body.twist")[2] ** 2 < 0.5 * G * gap
