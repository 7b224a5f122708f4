"""Three pairs of coils steer a screw into either branch of a vessel, one in each world."""

from pathlib import Path

import numpy as np

import mime_warp as mw

RADIUS, LENGTH, FORK = 3.5e-3, 0.025, 0.6  # m, m and rad: of the vessel and each of its three arms
COIL_RADIUS, TURNS = 0.15, 200
FLUX, FREQUENCY = 0.01, 20  # T, Hz
FLUX_PER_CURRENT = 0.8**1.5 * 4e-7 * np.pi * TURNS / COIL_RADIUS  # T/A, in the middle of a Helmholtz pair
SCREW = Path(__file__).parent / "../assets/screw.stl"
SIDES = np.array([1, -1])


def vessel() -> mw.TriMesh:
    """Each arm is a tube that is cut where it meets the other two."""
    headings, around = np.array([-FORK, FORK, np.pi]), np.arange(24) * np.pi / 12
    across, up = RADIUS * np.cos(around), RADIUS * np.sin(around)
    wedges = np.diff(headings, append=headings[0] + 2 * np.pi) / 2
    rings = []
    for k, heading in enumerate(headings):
        for along in (np.abs(across) / np.tan(np.where(across > 0, wedges[k], wedges[k - 1])), LENGTH):
            flat = (along + 1j * across) * np.exp(1j * heading)
            rings.append(np.column_stack([flat.real, flat.imag, up]))
    a = np.arange(24) + 48 * np.arange(3)[:, None]
    b = np.roll(a, -1, axis=1)
    triangles = np.stack([a, b, b + 24, a, b + 24, a + 24], axis=2).reshape(-1, 3)
    return mw.TriMesh(np.concatenate(rings), triangles)


def make_scene() -> mw.Scene:
    scene = mw.Scene(dt=1e-3, record_every=20)
    scene.contact_tabular().default_model(0.1)
    scene.add("vessel", mw.Static(shape=vessel(), color=(0.85, 0.35, 0.35)))
    shape = {"type": "mesh", "file": SCREW, "scale": 1e-3}
    scene.add("screw", mw.RigidInertial(shape=shape, density=1260, position=(-0.007, 0, 0)))
    for name, axis in zip("xyz", np.eye(3), strict=True):
        pair = np.outer(SIDES, axis) * COIL_RADIUS / 2
        scene.add(name, mw.Coil(radius=COIL_RADIUS, turns=TURNS, axis=axis, position=pair, current=0))
    scene.add("magnet", mw.PermanentMagnet(on="screw", field=["x", "y", "z"], moment=(0, 8e-3, 0)))
    scene.add("lift", mw.Buoyancy(on="screw", fluid_density=1260))
    scene.add("glycerol", mw.Drag(on="screw", viscosity=0.5))
    return scene


def main() -> None:
    sim = make_scene().build(worlds=len(SIDES))
    for step in range(1700):
        # The screw lines up with the axis about which the field turns. That swings round at the fork.
        x = sim.read("screw", "body.pose")[:, 0, 0]
        heading, phase = SIDES * FORK * np.clip(x / 0.004 + 1.5, 0, 1), 2 * np.pi * FREQUENCY * step * 1e-3
        field = -np.sin(heading) * np.cos(phase), np.cos(heading) * np.cos(phase), np.sin(phase)
        for name, part in zip("xyz", field, strict=True):
            sim.command(name, "current", np.reshape(FLUX * part / FLUX_PER_CURRENT, (-1, 1)))
        sim.step()
    for side, (x, y, z) in zip(
        ("left", "right"), 1e3 * sim.read("screw", "body.pose")[:, 0, :3], strict=True
    ):
        print(f"{side}: {x:.1f} {y:.1f} {z:.1f} mm")


if __name__ == "__main__":
    main()
