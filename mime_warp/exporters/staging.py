"""Outputs that appear whole or not at all: each is built in a hidden folder beside its path."""

import os
import shutil
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from mime_warp.errors import SceneError, SimulationError, refuse
from mime_warp.exporters.frames import Frame

OutputPath = str | os.PathLike[str]
STAGING_PREFIX = ".mime-warp-"
RESERVE_STEP = 256 << 10  # bytes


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
            self.folder = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=self.target.parent))
        except OSError as error:
            raise _unwritable(path, _reason(error)) from None
        self.file = self.folder / f"output{self.suffix}"
        self._ballast = self.folder / "ballast"
        self._reserved = 0  # bytes
        # As a finalizer, this also clears up after a writer that nobody closed.
        self._remove = weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    @property
    def is_open(self) -> bool:
        return self._remove.alive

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
            raise SimulationError(f"Could not write '{self.target}': {_reason(error)}.") from error

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Move `file` onto the target if the block succeeds, and remove the folder either way."""
        try:
            with self.writing():
                self.release()
                yield
                with self.file.open("r+b") as finished:
                    os.fsync(finished.fileno())  # or a power cut could swap the old file for an empty one
                if self.target.exists():
                    shutil.copymode(self.target, self.file)
                os.replace(self.file, self.target)
        finally:
            self.discard()

    def discard(self) -> None:
        self._remove()


class StagedWriter(ABC):
    """The life of a `Writer`. Once it is closed or discarded, doing either again does nothing."""

    def __init__(self, path: OutputPath, suffixes: Collection[str]) -> None:
        self._staging = Staging(path, suffixes)

    def add(self, frame: Frame) -> None:
        if not self._staging.is_open:
            raise ValueError(f"The writer of '{self._staging.target}' is closed.")
        with self._staging.writing():
            self._record(frame)

    def close(self) -> None:
        """Write the frames so far, replacing the file at the path in one move."""
        if self._staging.is_open:
            with self._staging.committing():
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
    with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=target.parent) as trial:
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
