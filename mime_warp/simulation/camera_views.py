"""Casts the rays of cameras. Each has a captured graph of its own."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import warp as wp

from mime_warp.backend.graph import CapturedGraph
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Array, make
from mime_warp.core.limits import PIXELS, check_limit
from mime_warp.kernels.base.algebra import f64
from mime_warp.kernels.sensors import cameras
from mime_warp.kinds.sensors import Meshes, Mounting
from mime_warp.kinds.systems.cameras import CameraSystem
from mime_warp.kinds.systems.scenery import Scenery
from mime_warp.kinds.systems.sights import sights_of
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.looks import looks_of

PIXEL_COST = 4  # see `Launcher`


class Lens(NamedTuple):
    name: str
    resolution: tuple[int, int]  # width and height
    weld: int  # see `Scenery.welds`
    mounts: Array  # by world
    fovs: Array


class View:
    """What cameras see in some worlds. It has its own memory, of which no checkpoint knows."""

    def __init__(self, engine: Engine, meshes: Meshes, mountings: Iterable[Mounting], worlds: range) -> None:
        self._launch, self._threads = Launcher(engine.device), engine.stepper.most_threads
        sights = sights_of(engine.plan, meshes)
        self.scenery = Scenery(self._launch, engine.stepper.port_table, sights, mountings, worlds)
        self._looks = looks_of(self._launch.memory, engine.plan, sights, engine.settings.up)
        self._captured: dict[str, tuple[CapturedGraph, Any, dict[str, Array]]] = {}

    def render(self, lens: Lens) -> dict[str, Array]:
        if lens.name not in self._captured:
            film, images = self._film(lens)
            graph = CapturedGraph(self._launch, partial(self._expose, lens, film), self._threads)
            graph.capture()
            self._captured[lens.name] = graph, film, images
        graph, _, images = self._captured[lens.name]
        graph.run()
        return dict(images)

    def _film(self, lens: Lens) -> tuple[Any, dict[str, Array]]:
        (width, height), worlds = lens.resolution, len(self.scenery.worlds)
        check_limit(f"The pixels of '{lens.name}' in all worlds", worlds * width * height, PIXELS)
        scratch, words = self._launch.memory.scratch, -(-len(self.scenery.struct.pieces) // cameras.WORD)
        images = {
            "color": scratch((worlds, height, width, 3), wp.uint8),
            "depth": scratch((worlds, height, width), f64),
            "segmentation": scratch((worlds, height, width), int),
        }
        film = make(
            cameras.Film,
            width=width,
            height=height,
            weld=lens.weld,
            eyes=scratch(worlds, cameras.Eye),
            cut_pieces=scratch((worlds * (width + height), words), int),
            **{name: image.flatten() for name, image in images.items()},
        )
        return film, images

    def _expose(self, lens: Lens, film: Any) -> None:
        launch, scenery = self._launch, self.scenery.struct
        self.scenery.place()
        launch(cameras.place_eyes, len(film.eyes), scenery, lens.mounts, lens.fovs, film)
        launch(cameras.cut_pieces, len(film.cut_pieces), scenery, film, cost=PIXEL_COST)
        launch(cameras.expose, len(film.depth), scenery, self._looks, film, cost=PIXEL_COST, uneven=True)


def render_node(engine: Engine, camera: str, worlds: range) -> dict[str, Array]:
    group = engine.stepper.group_of(camera)
    system, settings = engine.stepper.systems[group.key], group.nodes[camera]
    assert isinstance(system, CameraSystem)
    if worlds not in system.views:
        system.views[worlds] = View(engine, settings.meshes, group.prepared.values(), worlds)
    view: View = system.views[worlds]
    first = int(group.port_table.own_rows(camera)[0, 0])
    rows, [weld] = slice(first, first + engine.worlds), view.scenery.welds(group.prepared[camera])
    return view.render(Lens(camera, settings.resolution, weld, system.mounts[rows], system.fovs[rows]))
