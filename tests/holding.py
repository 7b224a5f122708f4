"""Light links that bear heavy loads: a trolley on its wheels, and a cube between the pads of a linkage."""

import numpy as np
from scenes import G, box, on_floor, scene_of

import mime_warp as mw

WHEEL_RADIUS = 0.035


def trolley(mass, dt, wheel="cylinder"):
    """Set down from 3 cm on four braked wheels of 0.5 kg."""
    height = WHEEL_RADIUS + 0.03
    shapes = {
        "cylinder": {"type": "cylinder", "radius": WHEEL_RADIUS, "height": 0.1},
        "sphere": {"type": "sphere", "radius": WHEEL_RADIUS},
        "box": box(2 * WHEEL_RADIUS, 2 * WHEEL_RADIUS, 0.1),
    }
    places = [(x, y, height) for x in (-0.13, 0.13) for y in (-0.22, 0.22)]
    nodes = {
        "body": mw.RigidInertial(shape=box(0.3, 0.3, 0.6), mass=mass, position=(0, 0, height + 0.45)),
        "wheels": mw.RigidInertial(shape=shapes[wheel], mass=0.5, position=places, orientation=(1, 1, 0, 0)),
    }
    for copy in range(4):
        wheel = {"node": "wheels", "copy": copy}
        nodes[f"axle{copy}"] = mw.Joint(type="hinge", a=wheel, b="body", axis=(0, 0, 1))
        nodes[f"brake{copy}"] = mw.Drive(joint=f"axle{copy}")
    return on_floor({"dt": dt}, **nodes)


def linkage_gripper(mass, dt, down, by_position, lean=0.3):
    """Each pad hangs on two parallel bars, which `lean` outward. The cube uses 70% of a friction of 0.8."""
    side, bar, friction = 0.05, 0.06, 0.8
    grip = mass * G / (2 * friction * 0.7)
    weight = -down[2] * G * (mass / 2 + 0.05)  # on one finger, which it pulls open
    nodes = {"cube": mw.RigidInertial(shape=box(side), mass=mass)}
    for name, sign in (("left", -1), ("right", 1)):
        pad = np.array([sign * (side / 2 + 0.0031), 0, 0])
        nodes[name] = mw.RigidInertial(shape=box(0.006, 0.022, 0.038), mass=0.02, position=pad)
        along = np.array([sign * np.sin(lean), 0, np.cos(lean)])
        turn = (np.cos(lean / 2), 0, sign * np.sin(lean / 2), 0)
        for part, offset in (("inner", 0.0), ("outer", 0.02)):
            middle, own = pad + (sign * offset, 0, 0.02) + along * bar / 2, f"{name}_{part}"
            shape = box(0.005, 0.02, bar)
            nodes[own] = mw.RigidInertial(
                shape=shape, mass=0.03, position=middle, orientation=turn, collide=False
            )
            nodes[f"{own}_root"] = mw.Joint(type="hinge", a=own, anchor_a=(0, 0, bar / 2), axis=(0, sign, 0))
            nodes[f"{own}_tip"] = mw.Joint(
                type="hinge", a=own, b=name, anchor_a=(0, 0, -bar / 2), axis=(0, 1, 0)
            )
        torque = bar * (grip * np.cos(lean) + weight * np.sin(lean))
        order = {"target": 0.5, "effort": torque} if by_position else {"mode": "effort", "target": torque}
        nodes[f"{name}_drive"] = mw.Drive(joint=f"{name}_outer_root", **order)
    scene = scene_of(nodes, dt=dt, gravity=G * np.array(down))
    scene.contact_tabular().default_model(friction)
    return scene
