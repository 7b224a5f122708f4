"""Plays the tracks of one command of one kind."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Role, make, records_from
from mime_warp.kernels.base.algebra import f64
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.step.ports import Tracks, follow_tracks
from mime_warp.model.commands import Track, samples_of, start_of
from mime_warp.runtime.storage import PortBuffer


class Playback:
    def __init__(self, launch: Launcher, buffer: PortBuffer, commands: Mapping[str, Floats | Track]) -> None:
        self._launch, self._buffer = launch, buffer
        self._worlds = buffer.worlds(commands)
        self._written = np.zeros((len(self._worlds), 2), np.int32)  # each row's samples, as in the scene
        times, values = [np.empty(0)], [np.empty((0, buffer.array.shape[1]))]
        periods = np.zeros(len(self._worlds))
        for node, command in commands.items():
            worlds, copies, *shape = buffer.shapes[node]
            if buffer.shape == (-1,):  # it has a row for each joint, in place of each copy
                copies, shape = shape[0], []
            when, samples = samples_of(command, tuple(shape))
            buffer.write(node, start_of(command, tuple(shape)))
            if isinstance(command, Track):
                periods[buffer.rows[node]] = command.period or 0.0
                firsts = sum(map(len, times)) + len(when) * np.arange(len(samples))
                firsts = np.broadcast_to(firsts, (worlds, copies)).ravel()
                self._written[buffer.rows[node]] = np.column_stack([firsts, firsts + len(when)])
                times.append(np.tile(when, len(samples)))
                values.append(samples.reshape(-1, samples.shape[2]))
        self._playing, self._starting = self._written.copy(), self._written.copy()
        # Which tracks are playing is state, so their samples are given that role too.
        upload = partial(launch.memory.upload, Role.STATE)
        self._tracks = make(
            Tracks,
            world=upload(self._worlds, int),
            samples=upload(records_from(Span, self._playing), Span),
            periods=upload(periods, f64),
            times=upload(np.concatenate(times), f64),
            values=upload(np.concatenate(values), f64),
        )
        launch.memory.leave_untraced(self._tracks.periods, self._tracks.times, self._tracks.values)

    def follow(self, clock: Any) -> None:
        """On the trace, a command is an input, whether or not a track has given it."""
        rows = len(self._worlds) if self._written.any() and not self._launch.is_tracing else 0
        self._launch(follow_tracks, rows, clock, self._tracks, self._buffer.array)

    def stop(self, node: str, worlds: Bools) -> None:
        """Leave the command of `node` in the marked `worlds` to the user."""
        rows = self._buffer.rows[node]
        if self._playing[rows].any():
            self._playing[rows][worlds[self._worlds[rows]]] = 0
            self._tracks.samples.assign(records_from(Span, self._playing))

    def playing(self, node: str) -> Bools:
        """(worlds,): whether the command of `node` follows a track."""
        rows, worlds = self._buffer.rows[node], self._buffer.shapes[node][0]
        return np.bincount(self._worlds[rows], self._playing[rows, 1], worlds) > 0

    def leave_out(self, node: str, worlds: Ints, is_left_out: bool) -> None:
        """Whether `rewind` is to pass over the track of `node` in those `worlds`."""
        rows = self._buffer.rows[node]
        own = np.isin(self._worlds[rows], worlds)
        self._starting[rows][own] = 0 if is_left_out else self._written[rows][own]

    def rewind(self, worlds: Bools) -> None:
        self._playing = np.where(worlds[self._worlds, None], self._starting, self._playing)
        self._tracks.samples.assign(records_from(Span, self._playing))
