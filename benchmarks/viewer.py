"""Times runs with a page open in headless Chromium, beside the same runs with no viewer.

Chromium does all its work but fill the pixels, which is a GPU's job.
"""

import math
import sys
import time

import numpy as np
import psutil
from results import ROOT, SCENES, Row, timed

import mime_warp as mw
from mime_warp.backend.thread_pool import usable_cores

sys.path.append(str(ROOT / "tests"))
from browsing import CHROMIUM, PLACES, chromium, page_at, until

TURNS, COPIES, STALL = 3, 10_000, 10.0  # the last in s
COUNT_UPDATES = """() => {
    const viser = window.__viserMutable, send = viser.sendMessage;
    window.updates = 0;
    viser.sendMessage = message => { window.updates += message.type === 'GuiUpdateMessage'; send(message) };
}"""


def pile(browser, threads, clock):
    scene = mw.load(SCENES / "pile.toml")
    steps, sim = round(scene.duration / scene.dt), scene.build("cpu", threads=threads)
    sim.step(steps)  # its buffers grow only in the first run
    turns = []
    for _ in range(TURNS):
        sim.reset()
        alone = clock(sim.step, steps)
        sim.reset()
        with sim.view(port=0, speed=math.inf) as viewer, page_at(browser, viewer.url) as page:
            until(lambda: viewer._session.pages)
            page.evaluate(COUNT_UPDATES)
            turns.append((clock(sim.step, steps), alone, page.evaluate("window.updates")))
    viewed, alone, updates = np.median(turns, axis=0)
    work = f"`pile.toml` with a browser, on {threads} of {usable_cores()} cores"
    remarks = f"the page drew {updates / viewed:.0f} frames a second"
    return Row(work, "no viewer", viewed / steps, alone / steps, most=1.1, remarks=remarks)


def seconds_a_step(sim, seconds):
    started, steps = time.perf_counter(), 0
    while (spent := time.perf_counter() - started) < seconds:
        sim.step(100)
        steps += 100
    return spent / steps


def memory():
    """In MB: of this process, and of the browser's."""
    own = psutil.Process()
    return np.array([own.memory_info().rss, sum(p.memory_info().rss for p in own.children(True))]) / 1e6


def crowd(browser):
    """The page is stopped in the debugger, while its socket goes on reading."""
    scene = mw.Scene(gravity=(0, 0, 0))
    grid = {"count": (100, COPIES // 100, 1), "spacing": (0.2, 0.2, 0.2)}
    cube = {"type": "box", "size": (0.1, 0.1, 0.1)}
    scene.add("cubes", mw.RigidInertial(shape=cube, grid=grid, angular_velocity=(1, 2, 3), collide=False))
    sim = scene.build("cpu", threads=1)
    alone = seconds_a_step(sim, STALL / 2)
    with sim.view(port=0, speed=math.inf) as viewer, page_at(browser, viewer.url) as page:
        meshes = until(lambda: page.evaluate(PLACES))
        if len(meshes) != 1 or len(meshes[0]) < 3 * COPIES:
            raise RuntimeError("The copies are not instances of one mesh.")
        first = viewer._session.source.history.frames[0]
        while viewer._session.source.history.frames[0] is first:  # until the history is full
            sim.step(100)
        debugger = page.context.new_cdp_session(page)
        debugger.send("Debugger.enable")
        debugger.send("Debugger.pause")
        before = memory()
        stalled = seconds_a_step(sim, STALL)
        ours, browsers = memory() - before
        debugger.send("Debugger.disable")
    remarks = (
        f"they are instances of one mesh; in {STALL:g} s the run's memory changed by {ours:+.0f} MB, "
        f"and the browser's by {browsers:+.0f} MB"
    )
    return Row(
        f"{COPIES:,} cubes with a stalled browser", "no viewer", stalled, alone, most=1.1, remarks=remarks
    )


def rows(clock=timed):
    if not CHROMIUM:
        raise RuntimeError("The viewer's benchmark needs Chromium on the PATH.")
    with chromium() as browser:
        # First with a core left for the browser, as when it is on another machine.
        threads = sorted({max(usable_cores() - 1, 1), usable_cores()})
        return [*(pile(browser, each, clock) for each in threads), crowd(browser)]
