"""Finds the throw that lands a ball in a cup after one bounce, by Newton's method on a tape's gradients."""

import numpy as np

import mime_warp as mw
from mime_warp.arrays import Floats

CUP, RADIUS, HEIGHT = np.array([1.2, 0.3, 0.0]), 0.045, 0.12  # m
AIM = CUP + np.array([0, 0, HEIGHT])  # where the ball should be after so many steps
STEPS = 78
GUESS = (1.0, 0.0, 0.5)  # m/s. It must bounce in time, since no gradient tells of a touch that is yet to come


def cup() -> mw.TriMesh:
    """An open cone, with a flat bottom."""
    turns, ring = np.exp(2j * np.pi * np.arange(24) / 24), np.arange(24)
    rims = [
        np.column_stack([r * turns.real, r * turns.imag, z + 0 * ring])
        for r, z in ((0.7 * RADIUS, 0.002), (RADIUS, HEIGHT))
    ]
    after = (ring + 1) % 24
    faces = (ring, after, after + 24), (ring, after + 24, ring + 24), (after, ring, 48 + 0 * ring)
    return mw.TriMesh(np.vstack([*rims, (0, 0, 0.002)]), np.vstack([np.column_stack(each) for each in faces]))


def make_scene() -> mw.Scene:
    scene = mw.Scene(dt=0.01, tolerance=1e-6)
    table = scene.contact_tabular()
    table.default_model(0.2, restitution=0.8)
    table.insert(table.create("paper"), "default", friction=0.5)
    scene.add("table", mw.HalfSpace())
    scene.add("cup", mw.Static(shape=cup(), position=CUP, contact_element="paper", color=(0.85, 0.25, 0.2)))
    ball = {"type": "sphere", "radius": 0.02}
    scene.add("ball", mw.RigidInertial(shape=ball, mass=0.003, position=(0, 0, 0.5)))
    return scene


def attempt(sim: mw.Simulation, velocity: Floats) -> tuple[Floats, Floats]:
    """By how far it misses, in m, and the Jacobian of that by the `velocity`."""
    sim.reset()
    sim.set("nodes.ball.velocity", velocity)
    with sim.tape() as tape:
        sim.step(STEPS)
    rows = []
    for slope in np.eye(3, 7):  # one tape serves for the gradient of each coordinate
        tape.clear()
        tape.seed({"ball/body.pose": slope})
        rows.append(tape.gradient("nodes.ball.velocity")["nodes.ball.velocity"][0])
    return sim.read("ball", "body.pose")[0, 0, :3] - AIM, np.array(rows)


def main() -> None:
    sim, velocity = make_scene().build(), np.array(GUESS)
    for _ in range(10):
        miss, jacobian = attempt(sim, velocity)
        print(
            "a throw at {:.3f} {:.3f} {:.3f} m/s misses by {:.1f} mm".format(
                *velocity, 1e3 * np.linalg.norm(miss)
            )
        )
        if np.linalg.norm(miss) < 1e-3:
            break
        velocity = velocity - np.linalg.solve(jacobian, miss)
    sim.reset()
    with sim.record(usd="throw.usdc", preview="throw.png"):
        sim.run(2.0)
    print(
        "it rests at {:.0f} {:.0f} {:.0f} mm from the cup's foot".format(
            *1e3 * (sim.read("ball", "body.pose")[0, 0, :3] - CUP)
        )
    )


if __name__ == "__main__":
    main()
