"""Finds a magnetised ball's step-out curve, with one world for each frequency."""

import numpy as np

import mime_warp as mw

RADIUS, VISCOSITY, MOMENT, FLUX = 2e-4, 1.0, 8e-6, 3e-3  # m, Pa s, A m^2, T


def main() -> None:
    scene = mw.Scene(dt=5e-5, gravity=(0, 0, 0))
    scene.add("coils", mw.UniformRotating(magnitude=FLUX))
    scene.add("ball", mw.RigidInertial(shape={"type": "sphere", "radius": RADIUS}, collide=False))
    scene.add("magnet", mw.PermanentMagnet(on="ball", moment=(MOMENT, 0, 0), field="coils"))
    scene.add("syrup", mw.Drag(on="ball", viscosity=VISCOSITY))

    frequencies = np.linspace(2, 48, 24)  # Hz
    sim = scene.build(worlds=len(frequencies))
    sim.command("coils", "frequency", frequencies)
    spins = []
    for _ in range(10_000):
        sim.step(20)
        spins.append(sim.read("ball", "body.twist")[:, 0, 5] / (2 * np.pi))

    step_out = MOMENT * FLUX / (8 * np.pi * VISCOSITY * RADIUS**3) / (2 * np.pi)
    theory = frequencies - np.sqrt(np.maximum(frequencies**2 - step_out**2, 0))
    print("field, Hz  ball, Hz  theory")
    for field, ball, expected in zip(frequencies, np.mean(spins, axis=0), theory, strict=True):
        print(f"{field:9.0f} {ball:9.2f} {expected:7.2f}  {'#' * round(2 * ball)}")


if __name__ == "__main__":
    main()
