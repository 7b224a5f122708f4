"""Forces between magnets and coils that are close."""

import magpylib
import numpy as np
import pytest
from scenes import NO_GRAVITY, ball, box, scene_of
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import mime_warp as mw

WRENCH, MM = "body.applied_wrench", 1e-3
CUBE, J = box(MM), np.array([0, 0, 1.3])
MOMENT = J * MM**3 / magpylib.mu_0
CORNERS = MM * np.random.default_rng(0).uniform(-0.6, 0.6, (10, 3))
PEBBLE = mw.TriMesh(CORNERS, ConvexHull(CORNERS).simplices)
# By name: a shape, and what makes magpylib's magnet of it.
SHAPES = {
    "plate": (box(2 * MM, MM, 0.4 * MM), magpylib.magnet.Cuboid, {"dimension": (2 * MM, MM, 0.4 * MM)}),
    "rod": (
        {"type": "cylinder", "radius": 0.4 * MM, "height": 1.5 * MM},
        magpylib.magnet.Cylinder,
        {"dimension": (0.8 * MM, 1.5 * MM)},
    ),
    "ball": (ball(0.5 * MM), magpylib.magnet.Sphere, {"diameter": MM}),
    "pebble": (PEBBLE, magpylib.magnet.TriangularMesh.from_ConvexHull, {"points": CORNERS}),
}


def stepped(nodes, worlds=1, dt=1e-9):
    sim = scene_of(nodes, dt=dt, **NO_GRAVITY).build(worlds=worlds)
    sim.step()
    return sim


def net_wrench(sim, poses):
    """Over all bodies, about the origin, relative to the sum of their sizes. `poses` are by node."""
    wrenches = np.concatenate([sim.read(name, WRENCH)[0] for name in poses])
    forces, arms = wrenches[:, :3], np.concatenate([each[0, :, :3] for each in poses.values()])
    parts = forces, np.vstack([wrenches[:, 3:], np.cross(arms, forces)])
    return max(np.linalg.norm(each.sum(axis=0)) / np.linalg.norm(each, axis=1).sum() for each in parts)


LOWER, UPPER = mw.RigidInertial(shape=CUBE), mw.RigidInertial(shape=CUBE, position=(0, 0, 1.1 * MM))
WAYS = {
    "beside a fixed source": {
        "upper": UPPER,
        "field": mw.MagnetSource(shape=CUBE, polarization=J),
        "magnet": mw.PermanentMagnet(on="upper", moment=MOMENT, field="field"),
    },
    "beside a carried source": {
        "lower": LOWER,
        "upper": UPPER,
        "field": mw.MagnetSource(mount="lower", shape=CUBE, polarization=J),
        "magnet": mw.PermanentMagnet(on="upper", moment=MOMENT, field="field"),
    },
    "each feels the other": {
        "lower": LOWER,
        "upper": UPPER,
        **{f"{n} field": mw.MagnetSource(mount=n, shape=CUBE, polarization=J) for n in ("lower", "upper")},
        "lower magnet": mw.PermanentMagnet(on="lower", moment=MOMENT, field="upper field"),
        "upper magnet": mw.PermanentMagnet(on="upper", moment=MOMENT, field="lower field"),
    },
    "copies": {
        "upper": mw.RigidInertial(shape=CUBE, position=[(0, 0, 1.1 * MM), (0, 0, 0)]),
        "field": mw.MagnetSource(mount="upper", shape=CUBE, polarization=J),
        "magnet": mw.PermanentMagnet(on="upper", moment=MOMENT, field="field"),
    },
    "at the tip of a longer body": {
        "upper": mw.RigidInertial(shape=box(MM, MM, 5 * MM), position=(0, 0, 3.1 * MM)),
        "tip": mw.MagnetSource(mount="upper", shape=CUBE, polarization=J, position=(0, 0, -2 * MM)),
        "field": mw.MagnetSource(shape=CUBE, polarization=J),
        "magnet": mw.PermanentMagnet(on="upper", moment=MOMENT, field="field"),
    },
    "with a shape of its own": {
        "upper": mw.RigidInertial(mass=1, inertia=(1, 1, 1), position=(0, 0, 1.1 * MM)),
        "field": mw.MagnetSource(shape=CUBE, polarization=J),
        "magnet": mw.PermanentMagnet(on="upper", moment=MOMENT, field="field", shape=CUBE),
    },
}


@pytest.mark.parametrize("way", WAYS)
def test_two_cubes_pull_with_their_true_force(way, record_property):
    sim = stepped(WAYS[way], worlds=2)
    wrenches = np.concatenate([sim.read(name, WRENCH) for name in ("upper", "lower") if name in WAYS[way]], 1)
    record_property("force", wrenches[0, 0, 2])
    assert wrenches[:, 0] == pytest.approx(np.array([(0, 0, -0.344, 0, 0, 0)] * 2), rel=0.005, abs=1e-9)
    assert wrenches.shape[1] == 1 or wrenches[:, 1] == pytest.approx(-wrenches[:, 0], rel=1e-12)
    assert sim.report()["notes"] == []


def energy_slopes(source, target, center, cells=2000):
    """The wrench on a magpylib magnet, from dipoles that fill it."""
    force, torque = magpylib.getFT(source, target, pivot=center, meshing=cells, eps=1e-5 * MM)
    return np.hstack([force, torque])


@pytest.mark.parametrize(
    ("source", "target"),
    [("plate", "rod"), ("rod", "pebble"), ("pebble", "plate"), ("ball", "plate"), ("coil", "rod")],
)
def test_tilted_magnets_have_magpylibs_wrench_at_any_distance(source, target, record_property):
    random = np.random.default_rng(len(source + target))
    turn, own, other = Rotation.random(rng=random), *random.normal(size=(2, 3))
    places = np.outer(MM * np.array([1.9, 2.5, 4, 9, 30, 200]), np.array([2, -1, 2]) / 3)
    shape, make, settings = SHAPES[target]
    peer = make(polarization=own, orientation=turn, **settings)
    if source == "coil":
        field, peer_source = (
            mw.Coil(radius=MM, current=500),
            magpylib.current.Circle(diameter=2 * MM, current=500),
        )
    else:
        field = mw.MagnetSource(shape=SHAPES[source][0], polarization=other)
        peer_source = SHAPES[source][1](polarization=other, **SHAPES[source][2])
    nodes = {
        "body": mw.RigidInertial(
            shape=shape, position=places, orientation=turn.as_quat(scalar_first=True), collide=False
        ),
        "field": field,
        "magnet": mw.PermanentMagnet(on="body", moment=own * peer.volume / magpylib.mu_0, field="field"),
    }
    sim, errors = stepped(nodes), []
    for place, pose, wrench in zip(
        places, sim.read("body", "body.pose")[0], sim.read("body", WRENCH)[0], strict=True
    ):
        peer.position = place
        expected = energy_slopes(peer_source, peer, pose[:3]).reshape(2, 3)
        errors.append(
            np.linalg.norm(wrench.reshape(2, 3) - expected, axis=1) / np.linalg.norm(expected, axis=1)
        )
    record_property("errors", np.max(errors, axis=1))
    assert np.max(errors) < 0.01


@pytest.mark.parametrize(
    ("source", "target"), [("plate", "plate"), ("rod", "plate"), ("plate", "rod"), ("plate", "prism")]
)
def test_magnets_that_touch_askew_have_magpylibs_wrench(source, target, record_property):
    """The edges of each cross a face of the other, where B is singular."""
    corners = MM * np.array(
        [(x, y, z) for x, y in ((0.5, 0), (-0.3, 0.4), (-0.2, -0.4)) for z in (-0.2, 0.2)]
    )
    prism = mw.TriMesh(corners, ConvexHull(corners).simplices), SHAPES["pebble"][1], {"points": corners}
    shapes, own, other = SHAPES | {"prism": prism}, np.array([0.5, 0.2, 1]), np.array([-0.3, 0.4, 1])
    height = sum(0.75 if each == "rod" else 0.2 for each in (source, target)) + 0.002
    place, turn = MM * np.array([0.3, 0.37, height]), Rotation.from_rotvec((0, 0, 0.4))
    peer = shapes[target][1](polarization=own, position=place, orientation=turn, **shapes[target][2])
    nodes = {
        "body": mw.RigidInertial(
            shape=shapes[target][0], position=place, orientation=turn.as_quat(scalar_first=True)
        ),
        "field": mw.MagnetSource(shape=shapes[source][0], polarization=other),
        "magnet": mw.PermanentMagnet(on="body", moment=own * peer.volume / magpylib.mu_0, field="field"),
    }
    # The reaction on the source, since magpylib fills a mesh with dipoles less well than a primitive.
    expected = -energy_slopes(peer, shapes[source][1](polarization=other, **shapes[source][2]), place, 8000)
    errors = (stepped(nodes).read("body", WRENCH)[0, 0] - expected) / np.repeat([1, MM], 3)
    record_property("errors", errors / np.linalg.norm(expected[:3]))
    assert np.abs(errors).max() < 0.01 * np.linalg.norm(expected[:3])


@pytest.mark.parametrize("source", ["plate", "rod"])
def test_a_small_magnet_slides_from_the_middle_of_a_large_face_over_its_edge(source):
    height, size = {"plate": 0.2, "rod": 0.75}[source] * MM, (2e-5, 1e-5, 3e-5)
    places = np.array([(0.1 * MM, y * MM, height + 1.8e-5) for y in (0.05, 0.25, 0.33, 0.38, 0.47, 0.5, 0.6)])
    nodes = {
        "body": mw.RigidInertial(shape=box(*size), position=places),
        "field": mw.MagnetSource(shape=SHAPES[source][0], polarization=J),
        "magnet": mw.PermanentMagnet(on="body", moment=J * np.prod(size) / magpylib.mu_0, field="field"),
    }
    large = SHAPES[source][1](polarization=J, **SHAPES[source][2])
    for place, wrench in zip(places, stepped(nodes).read("body", WRENCH)[0], strict=True):
        small = magpylib.magnet.Cuboid(dimension=size, polarization=J, position=place)
        expected = energy_slopes(large, small, place)[:3]
        assert np.linalg.norm(wrench[:3] - expected) < 0.005 * np.linalg.norm(expected)


def test_a_rod_through_a_small_coil_is_pulled_by_the_field_at_its_poles():
    radius, height = 0.1 * MM, 20 * MM
    nodes = {
        "rod": mw.RigidInertial(
            shape={"type": "cylinder", "radius": radius, "height": height}, position=(0, 0, 9 * MM)
        ),
        "coil": mw.Coil(radius=2 * MM, current=3, turns=10),
        "magnet": mw.PermanentMagnet(on="rod", moment=(0, 0, 1e-3), field="coil"),
    }
    fluxes = magpylib.mu_0 * 15 * (2 * MM) ** 2 / np.hypot(2 * MM, (19 * MM, MM)) ** 3
    assert stepped(nodes).read("rod", WRENCH)[0, 0, 2] == pytest.approx(
        -1e-3 / height * np.ptp(fluxes), rel=0.002
    )


@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_sources_on_free_bodies_keeps_momentum(seed, tmp_path):
    random = np.random.default_rng(seed)
    x = np.linspace(-20 * MM, 20 * MM, 6)
    np.savez(tmp_path / "map.npz", x=x, y=x, z=x, B=0.01 * random.normal(size=(6, 6, 6, 3)))
    places = 2.4 * MM * random.permutation(np.indices((2, 2, 3)).reshape(3, -1).T).reshape(6, 2, 3)
    bodies = {
        name: mw.RigidInertial(
            shape=SHAPES[shape][0], position=at, orientation="random", seed=seed, collide=False
        )
        for name, shape, at in zip("abcdef", [*SHAPES, "rod", "plate"], places, strict=True)
    }
    offset, moment = 0.2 * MM * random.normal(size=3), 1e-4 * random.normal(size=3)
    carried = ["a field", "b field", "c field", "coil", "map"]
    nodes = {
        **bodies,
        "a field": mw.MagnetSource(mount="a", shape=CUBE, polarization=J, position=offset),
        "b field": mw.MagnetSource(mount="b", shape=CUBE, polarization=-J),
        "c field": mw.PointDipole(mount="c", moment=moment),
        "coil": mw.Coil(
            mount="a", radius=0.5 * MM, current=[100, -50], axis=random.normal(size=3), position=offset
        ),
        "map": mw.FieldMap(mount={"node": "e", "copy": 1}, file=tmp_path / "map.npz"),
        "a magnet": mw.PermanentMagnet(on="a", moment=MOMENT, field=carried),
        "b magnet": mw.PermanentMagnet(on="b", moment=-MOMENT, field=carried),
        "c magnet": mw.PermanentMagnet(on="c", moment=moment, field=carried),
        "d magnet": mw.InducedMagnet(on="d", susceptibility=20, saturation=1e4, field=carried),
        "f magnet": mw.PermanentMagnet(on="f", moment=moment, field=[*carried, "d magnet"]),
    }
    sim = scene_of(nodes, dt=1e-9, **NO_GRAVITY).build()
    poses = {name: sim.read(name, "body.pose") for name in bodies}
    sim.step()
    assert all(sim.read(name, WRENCH)[0, 1].all() for name in bodies)
    assert net_wrench(sim, poses) < 1e-10


def test_a_soft_body_and_a_rigid_one_push_back_on_one_source():
    nodes = {
        "mount": mw.RigidInertial(shape=CUBE),
        "field": mw.MagnetSource(mount="mount", shape=CUBE, polarization=J),
        "body": mw.RigidInertial(shape=CUBE, position=(2 * MM, 0, MM)),
        "magnet": mw.PermanentMagnet(on="body", moment=0.01 * MOMENT, field="field"),
        "jelly": mw.SoftBody(shape=box(MM, cells=(4, 4, 4)), position=(0, 0, 2 * MM), young=1e6),
        "filler": mw.Magnetization(on="jelly", magnetization=0.01 * J / magpylib.mu_0, field="field"),
    }
    sim = stepped(nodes)
    pull = sim.read("jelly", "mesh.nodal_force")[0, 0].sum(axis=0)
    cubes = [magpylib.magnet.Cuboid(dimension=(MM,) * 3, polarization=J) for _ in range(2)]
    expected = 0.01 * energy_slopes(cubes[0], cubes[1].move((0, 0, 2 * MM)), (0, 0, 0))[2]
    assert pull[2] == pytest.approx(expected, rel=0.02)
    assert pull + sim.read("body", WRENCH)[0, 0, :3] == pytest.approx(
        -sim.read("mount", WRENCH)[0, 0, :3], rel=1e-9
    )


def test_settings_differ_by_world_and_outlast_a_checkpoint(tmp_path):
    def nodes(polarization=J, height=0.0, radius=MM):
        return {
            **WAYS["beside a carried source"],
            "field": mw.MagnetSource(
                mount="lower", shape=CUBE, polarization=polarization, position=(0, 0, height)
            ),
            "coil": mw.Coil(radius=radius, current=100),
            "magnet": mw.PermanentMagnet(on="upper", moment=MOMENT, field=["field", "coil"]),
        }

    sim, again = (scene_of(nodes(), dt=1e-6, **NO_GRAVITY).build(worlds=2) for _ in range(2))
    sim.set("nodes.field.polarization", (0.5, 0, 1), worlds=[1])
    sim.set("nodes.field.position", (0, 0, -MM), worlds=[1])
    sim.set("nodes.coil.radius", 3 * MM, worlds=[1])
    sim.step()
    built = [
        stepped(each, dt=1e-6).read("upper", WRENCH)[0] for each in (nodes(), nodes((0.5, 0, 1), -MM, 3 * MM))
    ]
    assert np.array_equal(sim.read("upper", WRENCH), built)
    sim.save(tmp_path / "run.ckpt")
    again.restore(tmp_path / "run.ckpt")
    for each in (sim, again):
        each.step(3)
    assert np.array_equal(sim.read("upper", "body.twist"), again.read("upper", "body.twist"))


def test_a_magnet_that_disagrees_with_its_own_source_is_noted():
    nodes = WAYS["copies"] | {"magnet": mw.PermanentMagnet(on="upper", moment=2 * MOMENT, field="field")}
    [note] = stepped(nodes).report()["notes"]
    assert "'field' rides on the same body, but has a moment of (0, 0, 0.001035)" in note
