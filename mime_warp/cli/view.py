"""`mime-warp view`."""

import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from mime_warp.cli.progress import tell
from mime_warp.cli.stopping import abandonable
from mime_warp.core.errors import refuse
from mime_warp.exporters import formats
from mime_warp.importers.scene_file import read_description
from mime_warp.viewer.session import Session, watchable_speed
from mime_warp.viewer.viewer import Viewer

if TYPE_CHECKING:
    from mime_warp.simulation.engine import Engine


def main(options: Namespace) -> None:
    session = Session(playing=not options.paused)
    with Viewer(options.host, options.port) as viewer:  # first, so that a port in use costs no build
        if _show_recording(options, session):
            advance: Callable[[], None] = partial(time.sleep, 1.0)
        else:
            from mime_warp.viewer.player import Player

            advance = Player(options.scene, session, partial(_build, options), tell).advance
        viewer.serve(session)
        tell("Open it in a browser. Ctrl-C ends it.")
        while True:
            advance()


def _build(options: Namespace) -> "Engine":
    from mime_warp.simulation.engine import build_engine

    with abandonable():
        scene = read_description(options.scene, options.set)
        tell(f"Building {options.scene}. Kernels compile on their first use, and are cached.")
        return build_engine(scene.for_build(), options.device, options.worlds, options.threads, False)


def _show_recording(options: Namespace, session: Session) -> bool:
    """Returns whether the file is one."""
    if options.scene.suffix.lower() not in formats.USD:
        return False
    from mime_warp.viewer.replay import is_recording, read_recording

    if not is_recording(options.scene):
        return False
    if options.set or options.worlds != 1:
        message = f"'{options.scene}' is a recording, which --set and --worlds cannot change."
        raise refuse("setting.invalid", message, "Leave them out, or view the scene that it was made from.")
    source = read_recording(options.scene)
    clocks = source.history.clocks
    session.show(source)
    session.set(speed=watchable_speed(clocks[-1] - clocks[0], source.interval), fields=source.has_fields)
    return True
