"""Times the `screw` example with and without its walls' drag, and swims its screw in measured tubes."""

import numpy as np
from results import ROOT, Row, timed, unconverged

import mime_warp as mw

EXAMPLE = ROOT / "examples" / "screw.toml"
TURNS, STEPS = 10, 500
# De Jongh et al. 2025, in water at 10 Hz, as MIME has digitised them: a tube's diameter, and the speed.
MEASURED = {12.7e-3: 8.6e-3, 9.53e-3: 5.4e-3, 6.35e-3: 5.4e-3, 4.76e-3: 6.4e-3}


def without_walls():
    """With the resistance that the screw has in unbounded fluid."""
    scene, result = mw.load(EXAMPLE), mw.Scene(dt=1e-3)
    result.contact_tabular().default_model(0.1)
    resistance = scene._description.plan().nodes["glycerol"].prepared.resistance
    for name, node in (scene.nodes | {"glycerol": mw.Drag(on="screw", resistance=resistance)}).items():
        result.add(name, node)
    return result


def rows():
    sims = [scene.build("cpu", threads=1) for scene in (mw.load(EXAMPLE), without_walls())]
    for sim in sims:
        sim.step()
    seconds = np.sum([[timed(sim.step, STEPS) for sim in sims] for _ in range(TURNS)], axis=0)
    return [
        Row(
            "the screw example",
            "no wall drag",
            *seconds / (TURNS * STEPS),
            most=10,
            remarks=unconverged(*sims),
        )
    ]


def speed_in(diameter, density, fluid_density):
    """In m/s, over its second second. Friction is the default. The screw starts on the axis, and in step."""
    scene, screw = mw.Scene(dt=1e-3), mw.load(EXAMPLE).nodes["screw"].shape
    tube = {"type": "tube", "radius": diameter / 2, "height": 0.2, "resolution": 64}
    scene.add("tube", mw.Static(shape=tube, orientation=(1, 0, 1, 0)))
    scene.add("screw", mw.RigidInertial(shape=screw, density=density, angular_velocity=(20 * np.pi, 0, 0)))
    scene.add("coils", mw.UniformRotating(magnitude=1e-3, frequency=10, axis=(1, 0, 0), start=(0, 1, 0)))
    scene.add("magnet", mw.PermanentMagnet(on="screw", field="coils", moment=(0, 8.4e-4, 0)))
    scene.add("lift", mw.Buoyancy(on="screw"))
    scene.add("water", mw.Drag(on="screw", viscosity=1e-3, fluid_density=fluid_density))
    sim, places = scene.build("cpu"), []
    for _ in range(2):
        sim.run(1.0)
        places.append(sim.read("screw", "body.pose")[0, 0, 0])
    return places[1] - places[0]


if __name__ == "__main__":
    print("| tube, mm | measured | afloat, Stokes | afloat | sunk |\n" + "| --- " * 5 + "|")
    for diameter, measured in MEASURED.items():
        speeds = [speed_in(diameter, *densities) for densities in ((1000, 0), (1000, 1000), (1500, 1000))]
        print(f"| {1e3 * diameter:g} |", " | ".join(f"{1e3 * each:.1f}" for each in (measured, *speeds)), "|")
