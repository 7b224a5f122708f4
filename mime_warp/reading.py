"""Reads users' files, in the encodings that editors really save."""

import codecs
import os
import unicodedata
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from mime_warp.errors import SceneError, refuse, suggest
from mime_warp.limits import FILE_BYTES, check_limit

MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)

T = TypeVar("T")
Answers = dict[Hashable, Any]  # of the disk: a file's bytes by its path, or where a search led
_memory: ContextVar[tuple[Answers, Answers] | None] = ContextVar("memory", default=None)


@contextmanager
def remembering(known: Answers) -> Iterator[Answers]:
    """Within, `known` stands in for the disk, and gains what it lacked. Yields the answers that were used."""
    used: Answers = {}
    token = _memory.set((known, used))
    try:
        yield used
    finally:
        _memory.reset(token)


@contextmanager
def noting() -> Iterator[Answers]:
    """Yields the answers that are used within, whether they come from the disk or are remembered."""
    known, outer = _memory.get() or ({}, {})
    with remembering(known) as used:
        try:
            yield used
        finally:
            outer.update(used)


def recalled(question: Hashable, ask_disk: Callable[[], T]) -> T:
    if not (memory := _memory.get()):
        return ask_disk()
    known, used = memory
    answer: T = known[question] if question in known else ask_disk()
    known[question] = used[question] = answer
    return answer


def remember(path: Path) -> None:
    """For a file that a library reads by itself."""
    if _memory.get() and path.is_file():
        read_bytes(path)


def unreadable(path: Path, problem: str, fix: str) -> SceneError:
    return refuse("file.unreadable", f"Cannot read '{path}': {problem}.", fix)


def as_on_disk(path: Path) -> Path:
    """macOS stores an accent apart from its letter, and editors join them; either spelling finds the file."""
    if os.path.exists(path) or str(path).isascii() or path == path.parent:
        return path
    folder = as_on_disk(path.parent)
    spellings = (folder / unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
    return next((each for each in spellings if os.path.exists(each)), path)


def read_bytes(path: Path) -> bytes:
    return recalled(path, lambda: _from_disk(as_on_disk(path)))


def _from_disk(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise unreadable(path, "it is not an ordinary file", "Name a file, not a folder.")
        check_limit(f"The bytes in '{path}'", path.stat().st_size, FILE_BYTES)
        return path.read_bytes()
    except FileNotFoundError:
        beside = sorted(file.name for file in path.parent.glob("*")) if path.parent.is_dir() else []
        hint = suggest(path.name, beside)
        fix = (
            hint if hint.startswith("Did") else "Check the path; in a scene file it is relative to that file."
        )
        raise unreadable(path, "there is no such file", fix) from None
    except SceneError:
        raise
    except (OSError, ValueError) as error:  # ValueError: a null character in the name
        reason = getattr(error, "strerror", None) or str(error)
        raise unreadable(path, reason.lower(), "Check the path and its permissions.") from None


def decode(data: bytes) -> str | None:
    """`data` as text with plain line ends, or None if it is binary."""
    encoding = next((name for mark, name in MARKS if data.startswith(mark)), None) or _unmarked_utf16(data)
    for attempt in [encoding] if encoding else ["utf-8", "cp1252"]:
        try:
            text = data.decode(attempt)
        except UnicodeDecodeError:
            continue
        return None if "\0" in text else text.replace("\r\n", "\n").replace("\r", "\n")
    return None


def _unmarked_utf16(data: bytes) -> str | None:
    even, odd = data[0:8:2], data[1:8:2]
    if len(odd) == 4 and all(even) and not any(odd):
        return "utf-16-le"
    return "utf-16-be" if len(odd) == 4 and all(odd) and not any(even) else None


def read_text(path: Path) -> str:
    text = decode(read_bytes(path))
    if text is None:
        raise unreadable(path, "it is not text", "Save it as UTF-8 text.")
    return text
