"""The `mujoco` package, which is an extra, and its compiler."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mime_warp.core.errors import refuse
from mime_warp.core.files import as_on_disk, cached_lookup, read_bytes, read_text, unreadable

try:
    import mujoco
except ImportError:
    raise refuse(
        "file.unreadable", "Reading MJCF needs the `mujoco` package.", "Run: pip install 'mime-warp[mjcf]'"
    ) from None

__all__ = ["compile_files", "files_of", "mujoco", "warnings_caught"]
Files = tuple[tuple[str, bytes], ...]  # by absolute path; the model's own comes first


@contextmanager
def warnings_caught() -> Iterator[list[str]]:
    """MuJoCo would print them, and write a log into the user's folder."""
    caught: list[str] = []
    before = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(caught.append)
    try:
        yield caught
    finally:
        mujoco.set_mju_user_warning(before)


def files_of(path: Path) -> Files:
    """The model, and the includes and assets that it names. The compiler reports those that are missing."""
    path = as_on_disk(path).absolute()

    def named() -> list[Path]:
        with warnings_caught(), suppress(mujoco.FatalError):
            found = sorted(map(Path, mujoco.mju_getXMLDependencies(str(path))))
            return [each for each in found if each.is_file() and not each.samefile(path)]
        return []

    text = read_text(path).encode()
    return (str(path), text), *(
        (str(each), read_bytes(each)) for each in cached_lookup(("mjcf", path), named)
    )


def compile_files(files: Files) -> tuple[Any, list[str]]:
    """An `MjModel`, and the compiler's warnings."""
    path = files[0][0]
    try:
        with warnings_caught() as warnings, mujoco.MjVfs() as contents:
            for name, data in files:
                contents[name] = data
            return mujoco.MjModel.from_xml_path(path, vfs=contents), warnings
    except (ValueError, mujoco.FatalError) as error:
        problem = "; ".join(filter(None, (line.strip(" .") for line in str(error).splitlines())))
        raise unreadable(Path(path), f"MuJoCo says: {problem}", "Mend that in the file.") from None
