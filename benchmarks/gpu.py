"""Times scenes on a GPU beside the same machine's CPU, and beside MuJoCo Warp and libuipc on that GPU."""

import tempfile
from importlib.util import find_spec

import arm
import warp as wp
from growing_scenes import landing_block, pile
from results import SCENES, Row, require_sound, timed, unconverged
from scaling import many_piles

import mime_warp as mw


def loaded(name):
    return lambda device: mw.load(SCENES / name).build(device)


# The work, what builds it on a device, and the steps that are timed.
CASES = [
    ("`pile.toml`", loaded("pile.toml"), 200),
    ("`cloth.toml`", loaded("cloth.toml"), 100),
    ("10,000 cubes in two layers", lambda device: pile(50, 100, 2).build(device), 40),
    ("a block of 101,400 tets landing", lambda device: landing_block((26, 25, 26)).build(device), 20),
    ("1,024 worlds of 20 cubes", lambda device: many_piles(1024, None, False, device), 60),
]


def beside_cpu(work, build, steps):
    sims = build("cuda"), build("cpu")
    for sim in sims:
        sim.step()  # which loads the kernels
    seconds = [timed(sim.step, steps) / steps for sim in sims]
    surface = sims[0].surface()
    require_sound(surface.vertices, surface.triangles, floor=-1.0)
    against = f"the CPU, {sims[1].report()['threads']} threads"
    return Row(f"{work} on a GPU", against, *seconds, remarks=unconverged(*sims))


def arms(worlds):
    scene = mw.load(SCENES / "arm.toml")
    given = scene, worlds, round(scene.duration / scene.dt)
    runs = arm.ours(*given, None, "cuda"), arm.with_mujoco_warp(*given, "cuda")
    (ours, here), (theirs, there) = [[run() for run in runs] for _ in range(2)][-1]
    remarks = f"float64 against float32; they end {abs(here - there).max():.3f} rad apart"
    return Row(
        f"{worlds:,} worlds of `arm.toml` on a GPU",
        "MuJoCo Warp",
        ours / given[2],
        theirs / given[2],
        remarks=remarks,
    )


def beside_libuipc():
    from libuipc_peer import Pile

    scene = mw.load(SCENES / "pile.toml")
    steps = round(scene.duration / scene.dt) - 1
    with tempfile.TemporaryDirectory() as folder:
        sim, peer = sides = scene.build("cuda"), Pile(scene, folder)
        for side in sides:
            side.step()
        seconds = [timed(side.step, steps) / steps for side in sides]
        heights = sim.read("cubes", "body.pose")[..., 2].mean(), peer.mean_height()
    remarks = "{}; mean heights {:.2f} and {:.2f} m".format(unconverged(sim), *heights)
    return Row("`pile.toml` on a GPU", "libuipc", *seconds, least=1, remarks=remarks)


def rows():
    print(f"The GPU is {wp.get_device('cuda').name}.")
    own = [beside_cpu(*case) for case in CASES]
    return [*own, arms(1024), arms(65_536), *([beside_libuipc()] if find_spec("uipc") else [])]
