"""Scenes of any size, for the scaling curves."""

import numpy as np
from results import SCENES

import mime_warp as mw
from mime_warp.importers.scene_file import read_scene


def pile(across, along, layers=8):
    """`pile.toml` with another grid of cubes."""
    return read_scene(SCENES / "pile.toml", [f"nodes.cubes.grid.count=[{across}, {along}, {layers}]"])


def landing_block(cells):
    """A rubber cube of 10 cm, of 6 `cells`^3 tets, lands askew at 1 m/s."""
    scene = mw.Scene(dt=0.005)
    shape = {"type": "box", "size": (0.1,) * 3, "cells": cells}
    start = {"position": (0, 0, 0.065), "orientation": (1, 0.05, 0.03, 0), "velocity": (0, 0, -1)}
    scene.add("floor", mw.HalfSpace())
    scene.add("block", mw.SoftBody(shape=shape, young=1e5, poisson=0.3, **start))
    return scene


def ball_in_bowl(triangles, width):
    """A ball of 10 cm circles in a bowl, `width` m across, that is curved everywhere."""
    cells = round(np.sqrt(triangles / 2))
    x, y = width * (np.indices((cells + 1,) * 2).reshape(2, -1) / cells - 0.5)
    corner = np.arange((cells + 1) ** 2).reshape(cells + 1, -1)[:-1, :-1].reshape(-1, 1)
    faces = np.vstack([corner + np.array([0, cells + 1, cells + 2]), corner + np.array([0, cells + 2, 1])])
    bowl = mw.TriMesh(np.column_stack([x, y, 0.2 * (x * x + y * y)]), faces, orient=1)
    start = {"position": (0.6, 0, 0.13), "velocity": (0, 1, 0), "angular_velocity": (-20, 0, 0)}
    scene = mw.Scene(dt=0.005)
    scene.add("bowl", mw.Static(shape=bowl))
    scene.add("ball", mw.RigidInertial(shape={"type": "sphere", "radius": 0.05}, **start))
    return scene


def stacks(across, along, with_pile=False):
    """Stacks of four cubes at rest and, if asked, a pile of 200 falling well away from them."""
    scene = pile(5, 5) if with_pile else pile(1, 1, 1)
    if across:
        grid = {"count": (across, along, 4), "spacing": (0.15, 0.15, 0.101)}
        cubes = mw.RigidInertial(shape=scene.nodes["cubes"].shape, position=(10, 0, 0.051), grid=grid)
        scene.add("stacks", cubes)
    return scene


def separate_cubes(count):
    scene = mw.Scene()
    scene.add("floor", mw.HalfSpace())
    for k in range(count):
        place = (0.2 * (k % 100), 0.2 * (k // 100), 0.06)
        scene.add(f"cube {k}", mw.RigidInertial(shape={"type": "box", "size": (0.1,) * 3}, position=place))
    return scene


def magnet_cloud(count):
    """Balls of 1 mm, scattered 4 mm apart in a cube and turned at random, each of which feels all others."""
    side, moment = int(np.ceil(np.cbrt(count))), (1e-6, 0, 0)
    cells = np.indices((side,) * 3).reshape(3, -1).T[:count]
    places = 4e-3 * (cells + np.random.default_rng(0).uniform(-0.25, 0.25, cells.shape))
    ball = {"type": "sphere", "radius": 5e-4}
    scene = mw.Scene(dt=1e-4, gravity=(0, 0, 0))
    scene.add("balls", mw.RigidInertial(shape=ball, position=places, orientation="random", collide=False))
    scene.add("dipoles", mw.PointDipole(mount="balls", moment=moment))
    scene.add("magnets", mw.PermanentMagnet(on="balls", moment=moment, field="dipoles"))
    return scene
