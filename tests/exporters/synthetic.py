"""Hand-made recordings, so that the exporters are tested with no simulation behind them."""

from dataclasses import replace

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from mime_warp.exporters.frames import Frame, Layout, Visual

RED, GREEN, BLUE = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
INTERVAL = 0.02


def at(*positions):
    """(copies, 7) poses, not turned."""
    return np.array([[*position, 1.0, 0.0, 0.0, 0.0] for position in positions])


def random_poses(copies, seed):
    positions = np.random.default_rng(seed).uniform(-1.0, 1.0, (copies, 3))
    return np.hstack([positions, Rotation.random(copies, seed).as_quat(scalar_first=True)])


def placed(vertices, pose):
    return Rotation.from_quat(pose[3:], scalar_first=True).apply(vertices) + pose[:3]


def visual(name, motion, mesh, poses, color=None):
    return Visual(name, motion, np.array(mesh.vertices), np.array(mesh.faces, np.int64), poses, color)


def floor(name="floor"):
    return Visual(name, "plane", np.empty((0, 3)), np.empty((0, 3), np.int64), at((0, 0, 0)))


def box(*size):
    return trimesh.creation.box(size)


def ball(radius, subdivisions=2):
    return trimesh.creation.icosphere(subdivisions, radius)


def recording(visuals, states, interval=INTERVAL):
    """A layout and its frames, from each frame's `moving`."""
    frames = [Frame(index * interval, moving, {}) for index, moving in enumerate(states)]
    return Layout(tuple(visuals), "z", interval), frames


def moved(layout, frames, scale=1.0, shift=(0.0, 0.0, 0.0), up="z"):
    """The same recording scaled, turned so that `up` is up, and then shifted."""
    turn = Rotation.from_euler("x", -90 if up == "y" else 0, degrees=True)

    def move(state):
        rows = state.reshape(-1, state.shape[-1]).copy()
        rows[:, :3] = turn.apply(scale * rows[:, :3]) + shift
        if rows.shape[1] == 7:
            turned = turn * Rotation.from_quat(rows[:, 3:], scalar_first=True)
            rows[:, 3:] = turned.as_quat(scalar_first=True)
        return rows.reshape(state.shape)

    visuals = tuple(replace(v, vertices=scale * v.vertices, poses=move(v.poses)) for v in layout.visuals)
    frames = [replace(f, moving={name: move(state) for name, state in f.moving.items()}) for f in frames]
    return replace(layout, visuals=visuals, up=up), frames


def write(writer, frames):
    for frame in frames:
        writer.add(frame)
    writer.close()
