"""Makes a data set of colour, depth and segmentation: things dropped on a table, each time seen anew."""

import numpy as np
from scipy.spatial.transform import Rotation

import mime_warp as mw
from mime_warp.arrays import Floats

WORLDS, ROUNDS = 8, 2
WIDTH, HEIGHT, FOV = 160, 120, 0.7
THINGS = {
    "box": {"type": "box", "size": (0.08, 0.05, 0.04)},
    "can": {"type": "cylinder", "radius": 0.025, "height": 0.07},
    "ball": {"type": "sphere", "radius": 0.03},
    "ring": {"type": "torus", "major_radius": 0.035, "minor_radius": 0.012},
}


def make_scene() -> mw.Scene:
    scene = mw.Scene(dt=0.01)
    scene.add("floor", mw.HalfSpace(position=(0, 0, -0.7)))
    scene.add("table", mw.Static(shape={"type": "box", "size": (0.8, 0.8, 0.04)}, position=(0, 0, -0.02)))
    for place, (name, shape) in enumerate(THINGS.items()):
        scene.add(
            name, mw.RigidInertial(shape=shape, position=(0.13 * (place % 2), 0.13 * (place // 2), 0.1))
        )
    scene.add("eye", mw.Camera(resolution=(WIDTH, HEIGHT), fov=FOV))
    return scene


def viewpoints(rng: np.random.Generator) -> Floats:
    """(worlds, 7): poses that look at the middle of the table, from all sides."""
    turns = Rotation.from_euler("ZX", rng.uniform((0, 0.2), (2 * np.pi, 1.1), (WORLDS, 2)))
    return np.hstack([turns.apply((0, 0, 0.5)), turns.as_quat(scalar_first=True)])


def main() -> None:
    sim, rng = make_scene().build(worlds=WORLDS), np.random.default_rng(0)
    samples = []
    for _ in range(ROUNDS):
        sim.reset()
        cameras = viewpoints(rng)
        sim.set("nodes.eye.position", cameras[:, :3])
        sim.set("nodes.eye.orientation", cameras[:, 3:])
        # Each thing starts over its own quarter of the table, so that no two overlap.
        quarters = rng.permuted(np.tile(np.arange(4), (WORLDS, 1)), axis=1).T
        places = 0.14 * np.stack([quarters % 2 - 0.5, quarters // 2 - 0.5, np.full(quarters.shape, 0.5)], -1)
        places[..., :2] += rng.uniform(-0.015, 0.015, (4, WORLDS, 2))
        poses = np.concatenate([places, rng.normal(size=(4, WORLDS, 4))], axis=-1)
        sim.write({f"{name}/body.pose": each for name, each in zip(THINGS, poses, strict=True)})
        sim.run(0.3)
        landed = np.hstack([sim.read(name, "body.pose") for name in THINGS])
        samples.append(sim.render("eye") | {"camera_poses": cameras, "poses": landed})

    data = {key: np.concatenate([each[key] for each in samples]) for key in samples[0]}
    labels, focal = sim.surface().owners, HEIGHT / 2 / np.tan(FOV / 2)
    np.savez_compressed("dataset.npz", labels=labels, focal_length=focal, allow_pickle=False, **data)
    print(f"Wrote {len(data['depth'])} samples to dataset.npz")
    for index, label in enumerate(labels):
        print(f"{label:6} covers {np.mean(data['segmentation'] == index):5.1%} of the pixels")


if __name__ == "__main__":
    main()
