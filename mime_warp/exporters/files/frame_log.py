"""The frames of a run, kept beside its checkpoint, so that the recordings of a resumed run are whole.

The file holds MAGIC, two marks, a line of JSON, and then the frames. The JSON has the shapes of a frame's
arrays, and the `choice` of steps and world that were recorded.
A mark is a count of frames, and a digest of those frames together with the checkpoint that they belong to.
There are two, since a run may be killed after it marks a new checkpoint and before that replaces the last.
In format 1, the digest is of the checkpoint alone.
"""

import hashlib
import json
import os
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.errors import SimulationError, refuse
from mime_warp.exporters.files.atomic import AtomicFile, flush_to_disk
from mime_warp.exporters.files.disk_buffer import DiskBuffer
from mime_warp.exporters.files.paths import check_output
from mime_warp.exporters.frames import RecordedFrame

NAME = b"mime_warp frames, format "
MAGIC, MAGIC_1 = NAME + b"2\n", NAME + b"1\n"
MARKS = struct.Struct("<32sQ32sQ")
GROUPS = ("moving", "ports", "arrows", "sensors")  # a frame's tables of arrays

Mark = tuple[bytes, int]
Choice = tuple[int, int]  # record.every and record.world, which a checkpoint leaves free to change


class Resumed(NamedTuple):
    """The checkpoint that a run resumed from. The file may have been replaced since."""

    path: Path
    digest: bytes


def frame_log_path(checkpoint: Path) -> Path:
    return Path(f"{os.path.realpath(checkpoint)}.frames")


def check_frame_log(checkpoint: Path) -> None:
    """Refuse to put a checkpoint's frames in the place of anything but frames."""
    path = check_output(frame_log_path(checkpoint))
    with suppress(FileNotFoundError), path.open("rb") as file:
        if file.read(len(NAME)) not in (NAME, b""):
            message = f"The frames of the checkpoint '{checkpoint}' would replace '{path}', which holds none."
            raise refuse("setting.invalid", message, "Give the checkpoint another name, or move that file.")


class FrameLog:
    """Appends frames to a temporary file, which replaces an earlier run's log only at the first `mark`."""

    def __init__(self, checkpoint: Path, choice: Choice) -> None:
        self._choice = choice
        self._atomic = AtomicFile(frame_log_path(checkpoint))
        self._buffer: DiskBuffer | None = None
        self._last: Mark = (b"", 0)
        self._frames = hashlib.sha256()

    def add(self, frame: RecordedFrame) -> None:
        arrays = _arrays(frame)
        with self._atomic.writing():
            if self._buffer is None:
                about = {
                    "choice": self._choice,
                    "shapes": {key: array.shape for key, array in arrays.items()},
                }
                head = MAGIC + bytes(MARKS.size) + f"{json.dumps(about)}\n".encode()
                self._atomic.file.write_bytes(head)
                self._buffer = DiskBuffer(self._atomic.file, len(head))
            self._buffer.append(arrays)
            self._frames.update(_record_digest(arrays))

    def mark(self, checkpoint: Path) -> None:
        """Note that the frames so far belong to this file, which is about to become the checkpoint."""
        if self._buffer is None:
            return
        with self._atomic.writing():
            mark = self._mark_for(digest_of(checkpoint))
            flush_to_disk(self._buffer.file)
            with self._buffer.file.open("r+b") as file:
                file.seek(len(MAGIC))
                file.write(MARKS.pack(*self._last, *mark))
                file.flush()
                os.fsync(file.fileno())
        self._last = mark
        if self._atomic.is_open:
            with self._atomic.committing():
                self._buffer.file = self._atomic.target

    def follow(self, checkpoint: Path) -> None:
        """Move to another checkpoint in the same folder. This is allowed only before the first `mark`."""
        self._atomic.target = frame_log_path(checkpoint)

    def inherit(self, resumed: Resumed) -> None:
        """Declare that the frames so far were replayed from the checkpoint that the run resumed from."""
        self._last = self._mark_for(resumed.digest)

    def _mark_for(self, digest: bytes) -> Mark:
        return _tie(digest, self._frames.digest()), self._buffer.count if self._buffer else 0

    def discard(self) -> None:
        """Remove the temporary file. Frames that have been marked stay."""
        self._atomic.discard()


class History:
    """The frames that belong to a checkpoint. See `find_history`."""

    def __init__(self, buffer: DiskBuffer, digests: list[bytes], keys: list[str]) -> None:
        self._buffer, self._digests, self._keys = buffer, digests, keys

    def __iter__(self) -> Iterator[RecordedFrame]:
        for index, digest in enumerate(self._digests):
            record = _read(self._buffer, index)
            if record is None or _record_digest(record) != digest:
                raise SimulationError(f"'{self._buffer.file}' changed while it was read. Resume again.")
            groups: dict[str, dict[str, Floats]] = {group: {} for group in GROUPS}
            for key in self._keys:
                group, _, name = key.partition("/")
                if group in groups:
                    groups[group][name] = record[key]
            yield RecordedFrame(float(record["time"]), **groups)


def find_history(resumed: Resumed, choice: Choice, like: RecordedFrame) -> History | None:
    """The frames of a checkpoint.

    Returns None if the log is damaged, is another checkpoint's, or has other arrays than the frame `like`.
    """
    path, wanted = frame_log_path(resumed.path), _arrays(like)
    try:
        with path.open("rb") as file:
            if (magic := file.read(len(MAGIC))) not in (MAGIC, MAGIC_1):
                return None
            marks = MARKS.unpack(file.read(MARKS.size))
            about = json.loads(file.readline())
            if tuple(about["choice"]) != choice:
                return None
            shapes = {key: tuple(map(int, shape)) for key, shape in dict(about["shapes"]).items()}
            buffer = DiskBuffer(path, file.tell())
        buffer.lay_out(shapes)
    except (OSError, ValueError, TypeError, KeyError, struct.error):
        return None
    if any(shapes.get(key) != array.shape for key, array in wanted.items()):
        return None
    digests: list[bytes] = []
    frames, counts = hashlib.sha256(), marks[1::2]
    while len(digests) < max(counts) and (record := _read(buffer, len(digests))):
        digests.append(_record_digest(record))
        frames.update(digests[-1])
        tie = resumed.digest if magic == MAGIC_1 else _tie(resumed.digest, frames.digest())
        if (tie, len(digests)) in (marks[:2], marks[2:]):
            return History(buffer, digests, list(wanted))
    return None


def _read(buffer: DiskBuffer, index: int) -> dict[str, Floats] | None:
    """None if the file lacks it."""
    with suppress(OSError, ValueError):
        if buffer.offset(index + 1) <= buffer.file.stat().st_size:
            return buffer.record(index)
    return None


def _record_digest(arrays: Mapping[str, Floats]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name], np.float64).data)
    return digest.digest()


def _tie(checkpoint: bytes, frames: bytes) -> bytes:
    return hashlib.sha256(checkpoint + frames).digest()


def _arrays(frame: RecordedFrame) -> dict[str, Floats]:
    grouped = {f"{group}/{name}": array for group in GROUPS for name, array in getattr(frame, group).items()}
    return {"time": np.array(frame.time), **grouped}


def digest_of(file: Path) -> bytes:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()
