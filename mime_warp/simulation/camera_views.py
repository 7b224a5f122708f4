"""Casts the rays of cameras, in a captured graph of its own for each."""

from functools import partial
from typing import Any

import warp as wp

from mime_warp.backend.graph import CapturedGraph
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Array, make
from mime_warp.kernels.base.algebra import f64
from mime_warp.kernels.sensors import cameras
from mime_warp.kinds.systems.cameras import CameraSystem
from mime_warp.kinds.systems.scenery import Scenery
from mime_warp.kinds.systems.sights import sights_of
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.looks import looks_of

PIXEL_COST = 4  # see `Launcher`


class View:
    """What a group of cameras see in some worlds. It has its own memory, of which no checkpoint knows."""

    def __init__(self, engine: Engine, system: CameraSystem, worlds: range) -> None:
        self._system, self._threads = system, engine.stepper.most_threads
        self._launch = launch = Launcher(engine.device)
        group = system.group
        sights = sights_of(engine.plan, group.first.settings.meshes)
        self._scenery = Scenery(launch, group.port_table, sights, group.prepared.values(), worlds)
        self._looks = looks_of(launch.memory, engine.plan, sights, engine.settings.up)
        self._cameras: dict[str, tuple[CapturedGraph, dict[str, Array]]] = {}

    def render(self, camera: str) -> dict[str, Array]:
        if camera not in self._cameras:
            self._cameras[camera] = self._capture(camera)
        graph, images = self._cameras[camera]
        graph.run()
        return dict(images)

    def _capture(self, camera: str) -> tuple[CapturedGraph, dict[str, Array]]:
        group, scratch = self._system.group, self._launch.memory.scratch
        (width, height), worlds = group.nodes[camera].resolution, len(self._scenery.worlds)
        words = -(-len(self._scenery.struct.pieces) // cameras.WORD)
        images = {
            "color": scratch((worlds, height, width, 3), wp.uint8),
            "depth": scratch((worlds, height, width), f64),
            "segmentation": scratch((worlds, height, width), int),
        }
        film = make(
            cameras.Film,
            width=width,
            height=height,
            weld=self._scenery.welds(group.prepared[camera])[0],
            eyes=scratch(worlds, cameras.Eye),
            cut_pieces=scratch((worlds * (width + height), words), int),
            **{name: image.flatten() for name, image in images.items()},
        )
        rows = group.port_table.own_rows(camera)
        own = slice(int(rows[0, 0]), int(rows[-1, 0]) + 1)
        work = partial(self._expose, film, self._system.mounts[own], self._system.fovs[own])
        graph = CapturedGraph(self._launch, work, self._threads)
        graph.capture()
        return graph, images

    def _expose(self, film: Any, mounts: Array, fovs: Array) -> None:
        launch, scenery = self._launch, self._scenery.struct
        self._scenery.place()
        launch(cameras.place_eyes, len(film.eyes), scenery, mounts, fovs, film)
        launch(cameras.cut_pieces, len(film.cut_pieces), scenery, film, cost=PIXEL_COST)
        launch(cameras.expose, len(film.depth), scenery, self._looks, film, cost=PIXEL_COST, uneven=True)


def view_of(engine: Engine, camera: str, worlds: range) -> View:
    system = engine.stepper.systems[engine.stepper.group_of(camera).key]
    assert isinstance(system, CameraSystem)
    if worlds not in system.views:
        system.views[worlds] = View(engine, system, worlds)
    view: View = system.views[worlds]
    return view
