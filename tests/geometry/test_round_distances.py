"""The host's distances between exact shapes, against dense samples of their surfaces."""

from itertools import product

import numpy as np
import pytest

from mime_warp.geometry.poses import compose, inverse, place, pose_of, turned
from mime_warp.geometry.primitives import Box, Capsule, Cylinder, Sphere, Torus
from mime_warp.model.bodies import FixedModel
from mime_warp.model.roundness import shape_and_facets
from mime_warp.model.shapes import PlaneShape, Surface
from mime_warp.start.broad_phase import Batch
from mime_warp.start.proximity import proximities

PLACED = {"center": (0.1, -0.2, 0.05), "axis": (1, 2, -0.5)}
ROUND = {
    "sphere": Sphere(radius=0.4, **PLACED),
    "capsule": Capsule(radius=0.15, height=1.2, **PLACED),
    "rod": Cylinder(radius=0.15, height=1.5),
    "disc": Cylinder(radius=0.7, height=0.1, **PLACED),
    "torus": Torus(major_radius=0.6, minor_radius=0.1, **PLACED),
}
OTHERS = {**ROUND, "box": Box(size=(0.3, 0.8, 1.1)), "slab": Box(size=(3, 3, 0.01))}
COUNT, REACH = 60, 1.0


def shape_of(primitive):
    mesh = primitive.to_mesh(False)
    return shape_and_facets(primitive, Surface(mesh.vertices, mesh.triangles))


def batch(shape, poses):
    return Batch("", FixedModel(shape=shape, poses=poses), shape, poses, np.arange(len(poses)), 1e-3)


def samples(shape):
    """Points of an exact shape, by turning its outline about its axis."""
    rim, half, rounding = shape.rim_radius, shape.half_length, shape.rounding
    angles = np.linspace(0, 2 * np.pi, 61)
    if rounding:
        up = np.sin(angles)
        outline = [np.stack([rim + rounding * np.cos(angles), rounding * up + half * np.sign(up)], 1)]
    else:
        outline = [np.linspace((0, z), (rim, z), 20) for z in (-half, half)]
    outline = np.vstack([*outline, np.linspace((rim + rounding, -half), (rim + rounding, half), 40)])
    around = np.linspace(0, 2 * np.pi, 120)[:, None]
    x, z = outline.T
    points = np.stack(np.broadcast_arrays(x * np.cos(around), x * np.sin(around), z), -1).reshape(-1, 3)
    return place(points, shape.pose[None])[0]


def distance_to(primitive, shape, points):
    if not isinstance(primitive, Box):
        return shape.signed_distance(points)
    out = np.abs(points) - 0.5 * np.array(primitive.size)
    return np.linalg.norm(np.maximum(out, 0), axis=-1) + np.minimum(out.max(axis=-1), 0)


def random_poses(random, is_square):
    """Square turns make faces and axes parallel, which are the hard cases."""
    turns = random.normal(size=(COUNT, 4))
    if is_square:
        turns = np.array([(1, 0, 0, 0), (1, 1, 0, 0), (1, 0, 1, 0)])[random.integers(3, size=COUNT)]
    return pose_of(
        random.normal(size=(COUNT, 3)) * 0.6 * (random.random((COUNT, 3)) > 0.3 * is_square), turns
    )


@pytest.mark.parametrize("is_square", [False, True])
@pytest.mark.parametrize(("one", "other"), list(product(ROUND, OTHERS)))
def test_the_nearest_points_are_found(one, other, is_square):
    random = np.random.default_rng(len(one + other))
    (first, _), (second, _) = shape_of(ROUND[one]), shape_of(OTHERS[other])
    own = compose(random_poses(random, is_square), inverse(first.pose))
    theirs = np.tile(inverse(getattr(second, "pose", pose_of())), (COUNT, 1))
    close = proximities(
        batch(first, own), batch(second, theirs), np.arange(COUNT).repeat(2).reshape(-1, 2), REACH
    )
    relative = compose(inverse(theirs), own)
    sampled = distance_to(OTHERS[other], second, place(samples(first), relative))
    for row in np.flatnonzero(sampled.min(axis=1) < REACH):
        if sampled[row].max() < 0 and isinstance(OTHERS[other], Box):
            continue  # it is inside a mesh, which another test finds
        found = close.only(close.pairs == row)
        best = found.only(found.clearances.argmin())
        assert best.clearances <= max(sampled[row].min(), 0) + 1e-9
        if best.clearances > 1e-9:  # then its two points are on the two surfaces
            ends = [best.points + side * best.clearances * best.normals for side in (-1, 0, 1)]
            back = [inverse(each[row]) for each in (own, theirs)]
            here, there = (pose[:3] + turned(pose, ends) for pose in back)
            assert np.abs(first.signed_distance(here)).min() < 1e-9
            assert np.abs(distance_to(OTHERS[other], second, there)).min() < 1e-9
        else:
            assert sampled[row].min() < 0.03


@pytest.mark.parametrize("name", ROUND)
def test_the_height_over_a_plane_and_the_sagitta(name):
    shape, facets = shape_of(ROUND[name])
    poses = random_poses(np.random.default_rng(0), False)
    rows = np.column_stack([np.arange(COUNT), np.zeros(COUNT, int)])
    close = proximities(batch(shape, poses), batch(PlaneShape(), pose_of()[None]), rows, np.inf)
    lowest = place(samples(shape), poses)[..., 2].min(axis=1)
    assert (close.clearances <= lowest + 1e-12).all() and (close.clearances > lowest - 1e-3).all()
    below = place(facets.surface.vertices, poses)[..., 2].min(axis=1) - close.clearances
    assert 0.3 * facets.sagitta < below.max() <= facets.sagitta
