"""Outputs that appear whole or not at all: each is built in a hidden folder beside its path."""

import errno
import os
import shutil
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from mime_warp.errors import SceneError, SimulationError, refuse
from mime_warp.exporters.frames import Frame
from mime_warp.exporters.scratch import PREFIX, Scratch

OutputPath = str | os.PathLike[str]
RESERVE_STEP = 256 << 10  # bytes
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_recording: weakref.WeakValueDictionary[Path, "Staging"] = weakref.WeakValueDictionary()  # by target


def check_output(path: OutputPath, suffixes: Collection[str] = ()) -> Path:
    """Refuse a path that cannot be written, or whose extension is not one of `suffixes`.

    `suffixes` are in lower case, with their dots, and match in any case; with none, any name will do.
    Returns the absolute path with links followed, and leaves nothing on disk.
    """
    given = Path(path)
    try:
        target = Path(os.path.realpath(given))
        obstacle = _obstacle(target)
    except (OSError, ValueError) as error:  # ValueError: a null character in the name
        raise _unwritable(path, _reason(error)) from None
    if obstacle:
        raise _unwritable(path, obstacle)
    if suffixes and given.suffix.lower() not in suffixes:
        problem = (
            f"the extension '{given.suffix}' is not known here" if given.suffix else "it has no extension"
        )
        raise refuse(
            "setting.invalid",
            f"Cannot write '{path}': {problem}.",
            f"End the name with {' or '.join(suffixes)}.",
        )
    return target


def check_distinct(paths: Mapping[str, OutputPath]) -> None:
    """Refuse two `paths` that lead to one file. Each is listed by what it is for."""
    seen: dict[object, str] = {}
    for purpose, path in paths.items():
        real = os.path.realpath(path)
        # A file that exists is known by its number, since its disk may ignore the case of names.
        status = os.stat(real) if os.path.exists(real) else None
        key = (status.st_dev, status.st_ino) if status and status.st_ino else os.path.normcase(real)
        if (other := seen.setdefault(key, purpose)) != purpose:
            message = f"'{path}' is both {other} and {purpose}."
            raise refuse("setting.invalid", message, "Give each a name of its own.")


def unused_path(folder: Path, stem: str, suffix: str = "") -> Path:
    """The first of stem, stem-2, stem-3 and so on, each with `suffix`, that is not in `folder`."""
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def flush_to_disk(file: Path) -> None:
    """Or a power cut could swap an old file for an empty one."""
    with file.open("r+b") as written:
        os.fsync(written.fileno())


def write_text(path: OutputPath, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: OutputPath, data: bytes) -> None:
    """Replace the file at `path` in one move."""
    staging = Staging(path)
    with staging.committing():
        staging.file.write_bytes(data)


class Staging:
    """A scratch `folder` on the target's own file system, and the `file` in it that becomes the target."""

    def __init__(self, path: OutputPath, suffixes: Collection[str] = ()) -> None:
        self.target = check_output(path, suffixes)
        self.suffix = Path(path).suffix.lower()
        try:
            self._scratch = Scratch(self.target.parent)
        except OSError as error:
            raise _unwritable(path, _reason(error)) from None
        self.folder = self._scratch.folder
        self.file = self.folder / f"output{self.suffix}"
        self._ballast = self.folder / "ballast"
        self._reserved = 0  # bytes

    @property
    def is_open(self) -> bool:
        return self._scratch.remove.alive

    def spare_target(self) -> None:
        """If there is a file at the target, keep it, and aim beside it instead."""
        if self.target.exists():
            self.target = unused_path(self.target.parent, f"{self.target.stem}.partial", self.suffix)

    def reserve(self, size: int) -> None:
        """Hold `size` bytes of the disk until `release`, so that a full disk still lets the output close."""
        if size <= self._reserved:
            return
        size += RESERVE_STEP
        with self._ballast.open("ab") as ballast:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(ballast.fileno(), self._reserved, size - self._reserved)
            else:
                while ballast.tell() < size:
                    ballast.write(bytes(RESERVE_STEP))
        self._reserved = size

    def release(self) -> None:
        self._reserved = 0
        self._ballast.unlink(missing_ok=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Report a failing disk under the name that the user gave, not that of a scratch file."""
        try:
            yield
        except OSError as error:
            fix = " Free some space, or write to another disk." if error.errno in NO_ROOM else ""
            raise SimulationError(f"Could not write '{self.target}': {_reason(error)}.{fix}") from error

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Move `file` onto the target if the block succeeds, and remove the folder either way."""
        try:
            with self.writing():
                self.release()
                yield
                flush_to_disk(self.file)
                if self.target.exists():
                    shutil.copymode(self.target, self.file)
                os.replace(self.file, self.target)
        finally:
            self.discard()

    def discard(self) -> None:
        self._scratch.remove()


class StagedWriter(ABC):
    """An output file in the making. Nothing appears at its path, and nothing there changes, until `close`."""

    def __init__(self, path: OutputPath, suffixes: Collection[str]) -> None:
        self._staging = Staging(path, suffixes)
        _recording[self.target] = self._staging

    @property
    def target(self) -> Path:
        return self._staging.target

    def add(self, frame: Frame) -> None:
        if not self._staging.is_open:
            raise ValueError(f"The writer of '{self._staging.target}' is closed.")
        with self._staging.writing():
            self._record(frame)

    def close(self, is_whole: bool) -> None:
        """Write the frames so far, in one move. Only a whole run replaces a file; see `target`."""
        with self._staging.committing():
            if not is_whole:
                self._staging.spare_target()
            self._finish(self._staging.file)

    def discard(self) -> None:
        """Remove whatever was staged, and leave the path as it was."""
        self._staging.discard()

    @abstractmethod
    def _record(self, frame: Frame) -> None:
        """Take in a frame. If this is interrupted, the frames before it must remain good."""

    @abstractmethod
    def _finish(self, file: Path) -> None:
        """Write the whole output to `file`."""


def _obstacle(target: Path) -> str | None:
    """Why `target` cannot be written, if it cannot. Other causes raise OSError."""
    if (other := _recording.get(target)) and other.is_open:
        return "it is being recorded to"
    if target.is_dir():
        return "it is a folder"
    if not target.parent.is_dir():
        return f"there is no folder '{target.parent}'"
    if target.exists():
        if not target.is_file():
            return "it is not an ordinary file"
        if not os.access(target, os.W_OK):
            return "it is read-only"
    # Permissions do not tell of a read-only disk or a name that is too long; trying does.
    with tempfile.TemporaryDirectory(prefix=PREFIX, dir=target.parent) as trial:
        (Path(trial) / target.name).touch()
    return None


def _unwritable(path: OutputPath, reason: str) -> SceneError:
    return refuse(
        "file.unreadable",
        f"Cannot write '{path}': {reason}.",
        "Name a file in a folder that exists and that you may write to.",
    )


def _reason(error: Exception) -> str:
    text = getattr(error, "strerror", None) or str(error)
    return text[:1].lower() + text[1:]
