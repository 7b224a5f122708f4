"""The frames of a run, kept beside its checkpoint, so that the recordings of a resumed run are whole.

The file holds MAGIC, two marks, a line of JSON, and then the frames. The JSON has the shapes of a frame's
arrays, and the `choice` of steps and world that were recorded.
A mark says how many frames belong to the checkpoint with a given digest. There are two, since a run may
be killed after it marks a new checkpoint and before that replaces the last.
"""

import hashlib
import json
import os
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.exporters.frames import Frame
from mime_warp.exporters.spool import Spool
from mime_warp.exporters.staging import Staging, flush_to_disk

MAGIC = b"mime_warp frames, format 1\n"
MARKS = struct.Struct("<32sQ32sQ")
GROUPS = ("moving", "ports", "arrows")  # a frame's tables of arrays

Mark = tuple[bytes, int]
Choice = tuple[int, int]  # record.every and record.world, which a checkpoint leaves free to change


def journal_path(checkpoint: Path) -> Path:
    return Path(f"{os.path.realpath(checkpoint)}.frames")


class Journal:
    """Takes frames. Until the first `mark` it is staged, and the journal of an earlier run stays as it is."""

    def __init__(self, checkpoint: Path, choice: Choice) -> None:
        self._choice = choice
        self._staging = Staging(journal_path(checkpoint))
        self._spool: Spool | None = None
        self._last: Mark = (b"", 0)

    def add(self, frame: Frame) -> None:
        arrays = _arrays(frame)
        with self._staging.writing():
            if self._spool is None:
                about = {
                    "choice": self._choice,
                    "shapes": {key: array.shape for key, array in arrays.items()},
                }
                head = MAGIC + bytes(MARKS.size) + f"{json.dumps(about)}\n".encode()
                self._staging.file.write_bytes(head)
                self._spool = Spool(self._staging.file, len(head))
            self._spool.append(arrays)

    def mark(self, checkpoint: Path) -> None:
        """Note that the frames so far belong to this file, which is about to become the checkpoint."""
        if self._spool is None:
            return
        with self._staging.writing():
            mark = _digest(checkpoint), self._spool.count
            flush_to_disk(self._spool.file)
            with self._spool.file.open("r+b") as file:
                file.seek(len(MAGIC))
                file.write(MARKS.pack(*self._last, *mark))
                file.flush()
                os.fsync(file.fileno())
        self._last = mark
        if self._staging.is_open:
            with self._staging.committing():
                self._spool.file = self._staging.target

    def follow(self, checkpoint: Path) -> None:
        """Before the first `mark`: belong to another checkpoint in the same folder."""
        self._staging.target = journal_path(checkpoint)

    def inherit(self, mark: Mark) -> None:
        """Keep the mark of the checkpoint that the run resumed from, whose frames it was given again."""
        self._last = mark

    def discard(self) -> None:
        """What has been marked stays."""
        self._staging.discard()


class History:
    """The frames that belong to a checkpoint. See `find_history`."""

    def __init__(self, spool: Spool, mark: Mark, keys: list[str]) -> None:
        self.mark = mark
        self._spool, self._keys = spool, keys

    def __iter__(self) -> Iterator[Frame]:
        for index in range(self.mark[1]):
            record = self._spool.record(index)
            groups: dict[str, dict[str, Floats]] = {group: {} for group in GROUPS}
            for key in self._keys:
                group, _, name = key.partition("/")
                if group in groups:
                    groups[group][name] = record[key]
            yield Frame(float(record["time"]), **groups)


def find_history(checkpoint: Path, choice: Choice, like: Frame) -> History | None:
    """None, unless the journal is whole, is that of this checkpoint, and has the arrays of a frame `like`."""
    path, wanted = journal_path(checkpoint), _arrays(like)
    try:
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                return None
            marks = MARKS.unpack(file.read(MARKS.size))
            about = json.loads(file.readline())
            if tuple(about["choice"]) != choice:
                return None
            shapes = {key: tuple(map(int, shape)) for key, shape in dict(about["shapes"]).items()}
            spool = Spool(path, file.tell())
        digest = _digest(checkpoint)
        count = dict([marks[:2], marks[2:]]).get(digest, 0)
        spool.lay_out(shapes)
        is_whole = count > 0 and spool.offset(count) <= path.stat().st_size
    except (OSError, ValueError, TypeError, KeyError, struct.error):
        return None
    fits = all(shapes.get(key) == array.shape for key, array in wanted.items())
    return History(spool, (digest, count), list(wanted)) if is_whole and fits else None


def _arrays(frame: Frame) -> dict[str, Floats]:
    grouped = {f"{group}/{name}": array for group in GROUPS for name, array in getattr(frame, group).items()}
    return {"time": np.array(frame.time), **grouped}


def _digest(file: Path) -> bytes:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()
