"""Times the pile with a hundredth of its gap."""

import numpy as np
from results import SCENES, Row, require_sound, timed, unconverged

from mime_warp.importers.scene_file import read_scene

TURNS, STEPS = 20, 10


def rows():
    scenes = [read_scene(SCENES / "pile.toml", [f"contact.gap={gap}"]) for gap in (1e-5, 1e-3)]
    sims = [scene.build("cpu", threads=1) for scene in scenes]
    seconds = np.sum([[timed(sim.step, STEPS) for sim in sims] for _ in range(TURNS)], axis=0)
    surface = sims[0].surface()
    require_sound(surface.vertices, surface.triangles)
    passes = " and ".join(f"{sim.report()['collision_passes'] / (TURNS * STEPS):.0f}" for sim in sims)
    remarks = f"{passes} passes; {unconverged(*sims)}"
    return [Row("`pile.toml`, gap 1e-5", "gap 1e-3", *seconds / (TURNS * STEPS), most=3, remarks=remarks)]
