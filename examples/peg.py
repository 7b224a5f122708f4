"""Finds a hole by feel, with a wrist sensor, and puts a peg in it. Each world has its own error of aim."""

from pathlib import Path

import numpy as np

import mime_warp as mw
from mime_warp.arrays import Floats

ROBOT = Path(__file__).parent / "../assets/scara.urdf"
LINK = 0.15  # m: the length of each of the arm's two links
HOLE, TOP = np.array([0.22, 0.0]), 0.04  # m: its centre, and the height of its rim
WIDTH, CLEARANCE, LENGTH = 0.02, 0.001, 0.1  # m: of the square peg
TIP = 0.12  # m: from the hand down to the end of the peg
ERRORS = 1e-3 * np.array([(6, 4), (-5, 7), (-8, -3), (3, -6)])  # m: of the aim
HOVER, SEATED = -0.016, -0.05  # m: the quill's positions with the peg just above the rim, and well in
TOUCH = 2.0  # N: more than this on the peg is a touch
YIELDING = 1e-6  # m/N, in a step
DESCENT, SHIFT = 5e-4, 0.8 * CLEARANCE  # m: in a step, and after each touch


def make_scene() -> mw.Scene:
    scene = mw.Scene(dt=0.01)
    scene.contact_tabular().default_model(0.2)
    start = {"shoulder": -0.75, "elbow": 1.5, "wrist": -0.75, "grip": WIDTH / 2}
    scene.add("robot", mw.Arm(urdf=ROBOT, joint_positions=start, collide=False))
    scene.add("aim", mw.Drive(joint=["robot.shoulder", "robot.elbow", "robot.wrist"]))
    scene.add("push", mw.Drive(joint="robot.lift", stiffness=4000, damping=50))
    scene.add("grip", mw.Drive(joint="robot.grip"))
    peg = {"type": "box", "size": (WIDTH, WIDTH, LENGTH)}
    scene.add("peg", mw.Part(mount="robot.hand", shape=peg, position=(0, 0, LENGTH / 2 - TIP), density=2700))
    # Torques are taken about the peg's tip, so that friction there adds none.
    scene.add("wrist", mw.ForceTorque(frame="robot.hand", position=(0, 0, -TIP)))
    # Four blocks around the hole, each turned a quarter from the last.
    half, side = (WIDTH + CLEARANCE) / 2, 0.03
    angles = np.arange(4) * np.pi / 2
    centers = (half + side / 2 + 0.5j * side) * np.exp(1j * angles) + complex(*HOLE)
    scene.add(
        "socket",
        mw.Static(
            shape={"type": "box", "size": (side, side + 2 * half, TOP)},
            position=np.column_stack([centers.real, centers.imag, np.full(4, TOP / 2)]),
            orientation=[(np.cos(angle / 2), 0, 0, np.sin(angle / 2)) for angle in angles],
        ),
    )
    return scene


def joints_for(points: Floats) -> Floats:
    """The shoulder, elbow and wrist that put the hand squarely over each of `points` (worlds, 2)."""
    half_bend = np.arccos(np.linalg.norm(points, axis=1) / (2 * LINK))
    bearing = np.arctan2(points[:, 1], points[:, 0])
    return np.column_stack([bearing - half_bend, 2 * half_bend, -bearing - half_bend])


def main() -> None:
    sim = make_scene().build(worlds=len(ERRORS))
    aim, depth, touches = HOLE + ERRORS, np.full(len(ERRORS), HOVER), np.zeros(len(ERRORS), int)
    sim.command("aim", "target", joints_for(aim))
    sim.command("push", "target", depth)
    sim.run(0.5)
    tare = sim.read("wrist", "sensor.wrench")[:, 0]  # the weight of the hand and the peg
    while (depth > SEATED).any() and sim.time[0] < 20:
        load = tare - sim.read("wrist", "sensor.wrench")[:, 0]  # what the rim puts on the peg
        aim += YIELDING * load[:, :2]  # in the hole, it gives way to the walls
        is_touching = load[:, 2] > np.maximum(TOUCH, np.linalg.norm(load[:, :2], axis=1))
        is_touching &= depth < HOVER - 2 * DESCENT  # until then it is still turning back from the last
        # The rim pushes on the side that is away from the hole, and the torque tells which that is.
        pressed = np.column_stack([-load[:, 4], load[:, 3]])[is_touching]
        aim[is_touching] -= SHIFT * pressed / np.linalg.norm(pressed, axis=1, keepdims=True)
        depth = np.where(is_touching, HOVER, np.maximum(depth - DESCENT, SEATED))
        touches += is_touching
        sim.command("aim", "target", joints_for(aim))
        sim.command("push", "target", depth)
        sim.step()
    sim.run(0.2)

    hand = sim.read("robot", "apparatus.frame_poses")[:, 0, sim.names("robot").frames.index("hand")]
    for error, count, pose in zip(ERRORS, touches, hand, strict=True):
        inside = TOP - (pose[2] - TIP)
        print(f"{1e3 * np.linalg.norm(error):.1f} mm off: {count} touches, and then {1e3 * inside:.1f} mm in")


if __name__ == "__main__":
    main()
