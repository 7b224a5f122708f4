"""Times scenes on a GPU beside the same machine's CPU, and many arms beside MuJoCo Warp on that GPU."""

import argparse

import arm
import warp as wp
from growing_scenes import landing_block, pile
from results import SCENES, Row, require_sound, table, timed, unconverged
from scaling import many_piles

import mime_warp as mw
from mime_warp.backend.thread_pool import usable_cores


def loaded(name):
    return lambda device: mw.load(SCENES / name).build(device)


# The work, what builds it on a device, and the steps that are timed.
CASES = {
    "pile": ("`pile.toml`", loaded("pile.toml"), 200),
    "cloth": ("`cloth.toml`", loaded("cloth.toml"), 100),
    "cubes": ("10,000 cubes in two layers", lambda device: pile(50, 100, 2).build(device), 40),
    "tets": ("a block of 101,400 tets landing", lambda device: landing_block((26, 25, 26)).build(device), 20),
    "worlds": ("1,024 worlds of 20 cubes", lambda device: many_piles(1024, None, False, device), 60),
}


def beside_cpu(work, build, steps):
    sims = build("cuda"), build("cpu")
    for sim in sims:
        sim.step()  # which loads the kernels
    seconds = [timed(sim.step, steps) / steps for sim in sims]
    surface = sims[0].surface()
    require_sound(surface.vertices, surface.triangles, floor=-1.0)
    return Row(work, f"the CPU, {sims[1].report()['threads']} threads", *seconds, remarks=unconverged(*sims))


def arms(worlds):
    scene = mw.load(SCENES / "arm.toml")
    given = scene, worlds, round(scene.duration / scene.dt)
    runs = arm.ours(*given, None, "cuda"), arm.with_mujoco_warp(*given, "cuda")
    (ours, here), (theirs, there) = [[run() for run in runs] for _ in range(2)][-1]
    remarks = f"float64 against float32; they end {abs(here - there).max():.3f} rad apart"
    return Row(
        f"{worlds:,} worlds of `arm.toml`", "MuJoCo Warp", ours / given[2], theirs / given[2], remarks=remarks
    )


def main():
    names = [*CASES, "arms"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(names)}; by default all")
    wp.config.log_level = wp.LOG_WARNING
    rows = []
    for name in parser.parse_args().cases or names:
        new = [beside_cpu(*CASES[name])] if name in CASES else [arms(1024), arms(65_536)]
        print(*(" | ".join(row.cells()) for row in new), sep="\n", flush=True)
        rows += new
    print(f"\nOn {wp.get_device('cuda').name} and {usable_cores()} cores:\n\n{table(rows)}")


if __name__ == "__main__":
    main()
