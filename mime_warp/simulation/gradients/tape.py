"""The tape, as users see it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from numpy.typing import ArrayLike

from mime_warp.arrays import Floats
from mime_warp.core.errors import refuse
from mime_warp.runtime.stepper import Key
from mime_warp.simulation.arguments import spread
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.gradients.gradient import gradients
from mime_warp.simulation.gradients.paths import seeded_port, variable_path
from mime_warp.simulation.gradients.recorder import Recorder


class Tape:
    """Made by `Simulation.tape`. It holds the steps that are taken within its `with` block."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._seeds: dict[int, dict[Key, Floats]] = {}

    def seed(self, slopes: Mapping[str, ArrayLike]) -> None:
        """Add to the loss's derivatives by ports as they are now, by "node/port": (worlds, copies, ...).

        Each world has its own loss. After the block, "now" is the tape's end.
        """
        if not isinstance(slopes, Mapping):
            fix = 'Give a dict, as in {"ball/body.pose": slope}.'
            raise refuse("setting.invalid", f"{slopes!r:.60} is not a seed.", fix)
        engine, steps = self._recorder.engine, self._recorder.steps
        now = dict(self._seeds.get(steps, {}))
        for path, slope in slopes.items():
            node, port = key = seeded_port(engine, path)
            buffer = engine.buffer(node, port)
            now[key] = now.get(key, 0.0) + spread(slope, buffer.shapes[node], *key, buffer.shape == (-1,))
        if now:
            self._seeds[steps] = now

    def clear(self) -> None:
        """Drop the seeds, for the gradient of another loss."""
        self._seeds.clear()

    def gradient(self, paths: str | Sequence[str]) -> dict[str, Floats]:
        """The loss's derivatives, by path.

        A setting gives (worlds, ...), and a command (steps, worlds, copies, ...). A port that `sim.write`
        takes gives (worlds, copies, ...), by its value at the tape's start.
        """
        recorder, engine = self._recorder, self._recorder.engine
        listed = [paths] if isinstance(paths, str) or not isinstance(paths, Iterable) else paths
        variables = [variable_path(engine, each) for each in listed]
        if not self._seeds:
            raise refuse(
                "setting.invalid", "The tape has no seed, and so no loss.", "Call `tape.seed` first."
            )
        if engine.taping is recorder:
            recorder.take_stock()
        return gradients(recorder, self._seeds, variables)


@contextmanager
def recording(engine: Engine) -> Iterator[Recorder]:
    if engine.taping:
        raise refuse(
            "setting.invalid", "This simulation is on a tape already.", "End that one's block first."
        )
    engine.taping = recorder = Recorder(engine)
    engine.watchers.append(recorder)
    try:
        yield recorder
        recorder.take_stock()
    except BaseException:
        recorder.interrupted()
        raise
    finally:
        engine.taping = None
        engine.watchers.remove(recorder)


@contextmanager
def taping(engine: Engine) -> Iterator[Tape]:
    with recording(engine) as recorder:
        yield Tape(recorder)
