"""The fields of magnets, coils and maps, against magpylib."""

import magpylib
import numpy as np
import pytest
from scenes import NO_GRAVITY, ball, box, scene_of
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import mime_warp as mw

B, G = "field.magnetic.flux_density", "field.magnetic.gradient"
J = np.array([0.4, -0.7, 1.1])
TURN, SHIFT = Rotation.from_rotvec([0.3, -0.8, 0.5]), np.array([0.3, -0.2, 0.1])
CORNERS = np.random.default_rng(0).normal(size=(12, 3)) / 3
PEBBLE = mw.TriMesh(CORNERS, ConvexHull(CORNERS).simplices)


def magnets(size):
    """By name: our node, magpylib's source, and a point on an edge, all in the frame of the shape."""
    placed = {"position": size * SHIFT, "orientation": TURN.as_quat(scalar_first=True)}
    pebble = mw.TriMesh(size * PEBBLE.vertices, PEBBLE.triangles)
    shapes = {
        "box": (box(size, 2 * size, 0.6 * size), (0.5, 0.3, 0.3)),
        "cylinder": ({"type": "cylinder", "radius": 0.5 * size, "height": 0.8 * size}, (0.3, 0.4, 0.4)),
        "sphere": (ball(0.5 * size), (0.3, 0.4, 0)),
        "mesh": (pebble, PEBBLE.vertices[PEBBLE.triangles[0, :2]].mean(axis=0)),
    }
    nodes = {
        name: mw.MagnetSource(shape=shape, polarization=J, **placed) for name, (shape, _) in shapes.items()
    }
    nodes["coil"] = mw.Coil(
        radius=0.5 * size, turns=30, current=-2, position=size * SHIFT, axis=TURN.apply((0, 0, 2))
    )
    return nodes, {name: edge for name, (_, edge) in shapes.items()} | {"coil": (0.3, 0.4, 0)}


PEERS = {
    "box": magpylib.magnet.Cuboid(dimension=(1, 2, 0.6), polarization=J),
    "cylinder": magpylib.magnet.Cylinder(dimension=(1, 0.8), polarization=J),
    "sphere": magpylib.magnet.Sphere(diameter=1, polarization=J),
    "mesh": magpylib.magnet.TriangularMesh.from_ConvexHull(points=CORNERS, polarization=J),
    "coil": magpylib.current.Circle(diameter=1, current=-60),
}


def slopes(field, points, steps):
    """(points, 3, 3), to fourth order."""
    steps = np.reshape(steps, (-1, 1))

    def difference(axis, k):
        return field(points + k * steps * axis) - field(points - k * steps * axis)

    return np.stack(
        [(8 * difference(axis, 1) - difference(axis, 2)) / (12 * steps) for axis in np.eye(3)], -1
    )


def error(found, expected, floor=0.0):
    """The greatest at any point, relative to the value there."""
    found, expected = (each.reshape(len(each), -1) for each in (found, expected))
    return (np.linalg.norm(found - expected, axis=1) / (np.linalg.norm(expected, axis=1) + floor)).max()


def local_field(sim, name, size, points):
    """B and G in the frame of the shape, as if its size were 1."""
    flux, gradient = (sim.field(name, port, size * (SHIFT + TURN.apply(points)))[0] for port in (B, G))
    scale, axes = size if name == "coil" else 1.0, TURN.as_matrix()
    return scale * flux @ axes, scale * size * axes.T @ gradient @ axes


@pytest.fixture(scope="module", params=[2e-6, 1.0])
def sources(request):
    nodes, edges = magnets(request.param)
    return scene_of(nodes).build(), request.param, edges


@pytest.mark.parametrize("name", PEERS)
def test_a_field_is_magpylibs_inside_and_out_on_the_axis_and_by_an_edge(sources, name, record_property):
    (sim, size, edges), random = sources, np.random.default_rng(1)
    points = np.vstack(
        [
            random.normal(size=(60, 3)) * np.geomspace(0.1, 5, 60)[:, None],
            [(x, 0, z) for x in (0, 0.01, 0.03) for z in (-2, 0.05, 0.2, 0.7)],
            [(0.5, 0, 1), (0.5, 1.5, 0.3), (0.9, 0.1, 0.4)],  # on the planes and lines of faces and edges
            edges[name] + 1e-3 * random.normal(size=(10, 3)),
        ]
    )
    steps = np.where(np.linalg.norm(points - edges[name], axis=1) < 0.01, 2e-6, 2e-4)
    flux, gradient = local_field(sim, name, size, points)
    errors = (
        error(flux, PEERS[name].getB(points)),
        error(gradient, slopes(PEERS[name].getB, points, steps), 1e-9),
    )
    record_property("errors", errors)
    assert max(errors) < 1e-6


@pytest.mark.parametrize("name", ["box", "cylinder", "coil"])
def test_a_far_field_is_the_sum_of_the_dipoles_that_fill_the_source(sources, name):
    """magpylib's closed forms lose their digits there, and near a cylinder's axis."""
    (sim, size, _), (nodes, weights) = sources, np.polynomial.legendre.leggauss(8)
    u, v, w = np.reshape(np.meshgrid(nodes, nodes, nodes), (3, -1))
    shares = np.prod(np.meshgrid(weights, weights, weights), axis=0).ravel() / 8
    radii, angles = 0.25 * (u + 1), np.pi / 4 * np.searchsorted(nodes, v)
    disc = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), 0.4 * w * (name != "coil")])
    areas = np.pi * radii * shares / (4 * weights[np.searchsorted(nodes, v)])
    positions, moments = {
        "box": (np.column_stack([u, v, w]) * (0.5, 1, 0.3), np.outer(1.2 * shares, J) / magpylib.mu_0),
        "cylinder": (disc, np.outer(0.8 * areas, J) / magpylib.mu_0),
        "coil": (disc, np.outer(areas, (0, 0, -60))),
    }[name]

    def exact(points):
        offsets = points[:, None] - positions
        r = np.linalg.norm(offsets, axis=2, keepdims=True)
        fields = 3 * np.vecdot(offsets, moments)[..., None] * offsets / r**5 - moments / r**3
        return magpylib.mu_0 / (4 * np.pi) * fields.sum(axis=1)

    directions = [
        *np.random.default_rng(2).normal(size=(4, 3)),
        *((x, 0, 1) for x in (1e-9, 1e-3, 4e-3, 0.02)),
    ]
    points = np.multiply.outer(np.geomspace(8, 1e6, 60), directions).reshape(-1, 3)
    flux, gradient = local_field(sim, name, size, points)
    assert error(flux, exact(points)) < 1e-6
    assert error(gradient, slopes(exact, points, 1e-3 * np.linalg.norm(points, axis=1))) < 1e-6


def test_a_field_is_finite_on_a_corner_a_rim_and_a_wire():
    nodes = {
        "box": mw.MagnetSource(shape=box(2.0), polarization=J),
        "cylinder": mw.MagnetSource(shape={"type": "cylinder", "radius": 1, "height": 2}, polarization=J),
        "coil": mw.Coil(radius=1, current=1),
    }
    sim, points = scene_of(nodes).build(), np.indices((3, 3, 3)).reshape(3, -1).T - 1
    assert all(np.isfinite(sim.field(name, port, points)).all() for name in nodes for port in (B, G))


def write_map(path, source, low, high, count):
    x, y, z = np.linspace(low, high, count).T
    np.savez(path, x=x, y=y, z=z, B=source.getB(np.stack(np.meshgrid(x, y, z, indexing="ij"), axis=-1)))
    return path


def test_a_map_is_magpylibs_between_its_points_and_rides_on_each_copy(tmp_path, record_property):
    file = write_map(tmp_path / "map.npz", PEERS["box"], (-1, -1, 1), (1, 1, 3), 21)
    nodes = {
        "body": mw.RigidInertial(shape=box(0.1), position=[(0, 0, 0), (9, 0, 0)], velocity=(0, 1, 0)),
        "map": mw.FieldMap(
            file=file,
            mount="body",
            position=SHIFT,
            orientation=TURN.as_quat(scalar_first=True),
            scale=[1, -2],
        ),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    sim.step(10)
    local = np.random.default_rng(3).uniform((-1, -1, 1), (1, 1, 3), (200, 3))
    flux, gradient = local_field(sim, "map", 1.0, local + TURN.apply((9, 0.1, 0), inverse=True))
    errors = (
        error(flux, -2 * PEERS["box"].getB(local)),
        error(gradient, -2 * slopes(PEERS["box"].getB, local, 1e-3)),
    )
    record_property("errors", errors)
    assert max(errors) < 1e-3


def test_a_uniform_field_pulls_and_turns_a_magnet_whose_moment_is_commanded():
    flux, gradient = np.array([1e-3, 0, 2e-3]), np.array([(1, 2, 0), (2, -3, 1), (0, 1, 2)]) / 100
    nodes = {
        "body": mw.RigidInertial(shape=box(0.1), position=SHIFT),
        "field": mw.UniformField(flux_density=flux, gradient=gradient),
        "magnet": mw.PermanentMagnet(on="body", moment=J, field="field"),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build(worlds=2)
    sim.command("magnet", "moment", -3 * J, worlds=[1])
    sim.step()
    wrench = np.hstack([J @ gradient, np.cross(J, flux + gradient @ SHIFT)])
    assert sim.read("body", "body.applied_wrench")[:, 0] == pytest.approx(np.outer((1, -3), wrench))
    assert sim.report()["notes"] == []
    assert (
        "No real field"
        in scene_of({"field": mw.UniformField(gradient=np.eye(3))}).build().report()["notes"][0]
    )
