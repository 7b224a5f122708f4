"""Picks up a block and puts it on a stand by Cartesian targets, from another place in each world."""

from pathlib import Path

import numpy as np

import mime_warp as mw
from mime_warp.arrays import Floats

URDF = Path(__file__).parent / "../assets/scara.urdf"
BLOCKS = np.array([(0.22, -0.1, 0.3), (0.25, -0.04, -0.4), (0.17, -0.15, 0.0), (0.2, 0.0, 0.7)])  # x, y, yaw
STAND = np.array([0.1, 0.22, 1.2])
SIDE, HEIGHT = 0.03, 0.03  # m: of a block, and of the stand
GRASP, CLEAR = 0.088, 0.17  # m: the hand's height as it grasps what is on the floor, and as it travels
OPEN, DT, HELD = 0.03, 0.01, 2  # m, s, and the steps for which a target is held


def make_scene() -> mw.Scene:
    scene = mw.Scene(dt=DT)
    table = scene.contact_tabular()
    table.insert(table.create("rubber"), "default", friction=1.0)
    fingers = {name: {"contact_element": "rubber"} for name in ("left_finger", "right_finger")}
    start = {"shoulder": -0.9, "elbow": 1.3, "grip": OPEN}
    scene.add("floor", mw.HalfSpace())
    scene.add("robot", mw.Arm(urdf=URDF, links=fingers, joint_positions=start))
    scene.add("servos", mw.Drive(joint=["robot.shoulder", "robot.elbow", "robot.lift", "robot.wrist"]))
    scene.add("gripper", mw.Drive(joint="robot.grip", effort=4))
    stand = {"type": "cylinder", "radius": 0.04, "height": HEIGHT}
    scene.add("stand", mw.Static(shape=stand, position=(*STAND[:2], HEIGHT / 2)))
    block = {"type": "box", "size": (SIDE, SIDE, SIDE)}
    scene.add("block", mw.RigidInertial(shape=block, position=(0.2, -0.2, SIDE / 2), color=(0.2, 0.5, 0.9)))
    return scene


def poses_at(places: Floats, height: float) -> Floats:
    """(worlds, 7), for rows of x, y and yaw."""
    x, y, yaw = np.atleast_2d(places).T
    return np.column_stack([x, y, height + 0 * x, np.cos(yaw / 2), 0 * x, 0 * x, np.sin(yaw / 2)])


def move(sim: mw.Simulation, goal: Floats, duration: float) -> None:
    """Take the hand to `goal` along a straight line, starting and stopping gently."""
    start = sim.read("robot", "apparatus.frame_poses")[:, 0, sim.names("robot").frames.index("hand")]
    for phase in np.linspace(0, np.pi, round(duration / (HELD * DT)) + 1)[1:]:
        found = sim.inverse_kinematics("robot.hand", start + (goal - start) * (1 - np.cos(phase)) / 2)
        if found["error"].max() > 1e-4:
            raise RuntimeError("The hand cannot get there.")
        sim.command("servos", "target", found["joint_positions"][:, :4])
        sim.step(HELD)


def grip(sim: mw.Simulation, opening: float) -> None:
    sim.command("gripper", "target", opening)
    sim.run(0.25)


def main() -> None:
    sim = make_scene().build(worlds=len(BLOCKS))
    sim.write({"block/body.pose": poses_at(BLOCKS, SIDE / 2 + 2e-4)})
    with sim.record(usd="pick_place.usdc"):
        move(sim, poses_at(BLOCKS, CLEAR), 0.6)
        move(sim, poses_at(BLOCKS, GRASP), 0.4)
        grip(sim, 0.0)
        move(sim, poses_at(BLOCKS, CLEAR), 0.4)
        move(sim, poses_at(STAND, CLEAR), 1.2)
        move(sim, poses_at(STAND, GRASP + HEIGHT + 5e-4), 0.4)
        grip(sim, OPEN)
        move(sim, poses_at(STAND, CLEAR), 0.4)
    for x, y, z, w, _, _, turn in sim.read("block", "body.pose")[:, 0]:
        print(f"block at {1e3 * x:.1f} {1e3 * y:.1f} {1e3 * z:.1f} mm, yaw {2 * np.arctan2(turn, w):.3f} rad")
    print("Wrote pick_place.usdc")


if __name__ == "__main__":
    main()
