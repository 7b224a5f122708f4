"""Distances to exact round shapes, by brute force, with none of the product's geometry."""

import numpy as np
from scenes import axes_of

GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 9)] * 2), axis=-1).reshape(-1, 2)


def signed_distance(shape, pose, points):
    local = (points - pose[:3]) @ axes_of(pose)
    out, up = np.hypot(local[..., 0], local[..., 1]), np.abs(local[..., 2])
    if shape["type"] == "torus":
        return np.hypot(out - shape["major_radius"], up) - shape["minor_radius"]
    radius = shape["radius"]
    half = shape.get("height", 2 * radius) / 2
    if shape["type"] != "cylinder":
        return np.hypot(out, np.maximum(up - half + radius, 0)) - radius
    out, up = out - radius, up - half
    return np.where(np.maximum(out, up) < 0, np.maximum(out, up), np.hypot(out.clip(0), up.clip(0)))


def profile(shape, u):
    """The radius and the height at `u`, from 0 to 1 along its outline."""
    if shape["type"] == "torus":
        angle = 2 * np.pi * u
        return shape["major_radius"] + shape["minor_radius"] * np.cos(angle), shape["minor_radius"] * np.sin(
            angle
        )
    radius, thirds = shape["radius"], np.linspace(0, 1, 4)
    half = shape.get("height", 2 * radius) / 2
    side = np.interp(u, thirds, [-1, -1, 1, 1])
    if shape["type"] == "cylinder":
        return np.interp(u, thirds, [0, radius, radius, 0]), half * side
    angle = np.interp(u, thirds, [-np.pi / 2, 0, 0, np.pi / 2])
    return radius * np.cos(angle), radius * np.sin(angle) + (half - radius) * side


def least_over(measure, patches):
    """Of `measure(patch, u, v)` over the unit squares of some patches, by finer grids about the best."""
    owners, places, width = np.arange(patches), np.full((patches, 2), 0.5), 0.5
    for _ in range(14):
        tried = (places[:, None] + width * GRID).clip(0, 1)
        values = measure(owners[:, None], tried[..., 0], tried[..., 1])
        places, lowest = tried[np.arange(len(owners)), values.argmin(axis=1)], values.min(axis=1)
        kept = np.argsort(lowest)[:24]
        owners, places, width = owners[kept], places[kept], 0.45 * width
    return lowest.min()


def to_triangles(shape, pose, corners):
    def measure(patch, u, v):
        a, b, c = np.moveaxis(corners[patch], -2, 0)
        return signed_distance(shape, pose, a + u[..., None] * (b - a + v[..., None] * (c - b)))

    return least_over(measure, len(corners))


def to_round(shape, pose, other, other_pose):
    def measure(patch, u, v):
        radius, height = profile(other, (patch // 12 + u) / 6)
        angle = 2 * np.pi * (patch % 12 + v) / 12
        local = np.stack([radius * np.cos(angle), radius * np.sin(angle), height], axis=-1)
        return signed_distance(shape, pose, other_pose[:3] + local @ axes_of(other_pose).T)

    return least_over(measure, 72)


def to_floor(shape, pose):
    radius, height = profile(shape, np.linspace(0, 1, 3001))
    tilt = axes_of(pose)[2]
    return pose[2] + (height * tilt[2] - radius * np.hypot(*tilt[:2])).min()
