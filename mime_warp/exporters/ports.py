"""Port recordings, as NumPy's .npz."""

import json
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mime_warp.exporters import formats
from mime_warp.exporters.frames import Frame, Layout
from mime_warp.exporters.spool import NUMBER_BYTES, Spool
from mime_warp.exporters.staging import OutputPath, StagedWriter

FORMAT = 1
ENTRY_BYTES = 1024  # more than the headers of an array take in the archive


class PortWriter(StagedWriter):
    """Writes `time` (frames,) in s, and each `<node>/<port>` as (frames, worlds, copies, ...), in float64."""

    def __init__(self, path: OutputPath, layout: Layout) -> None:
        super().__init__(path, formats.PORTS)
        self._frame_interval = float(layout.frame_interval)
        self._spool = Spool(self._staging.folder / "frames")

    def _record(self, frame: Frame) -> None:
        arrays = {"time": np.array(frame.time), **frame.ports}
        frames = self._spool.count + 1
        self._staging.reserve(sum(ENTRY_BYTES + frames * NUMBER_BYTES * a.size for a in arrays.values()))
        self._spool.append(arrays)

    def _finish(self, file: Path) -> None:
        spool = self._spool
        with zipfile.ZipFile(file, "w") as archive:
            about = {"generator": "mime_warp", "format": FORMAT, "frame_interval": self._frame_interval}
            archive.comment = json.dumps(about).encode()
            if spool.count == 0:
                _write_array(archive, "time", (0,), [])
                return
            for key, shape in spool.shapes.items():
                _write_array(archive, key, (spool.count, *shape), spool.history(key))


def _write_array(archive: zipfile.ZipFile, key: str, shape: tuple[int, ...], blocks: Iterable[bytes]) -> None:
    # ZIP ends a name at a null character. ZipInfo's fixed date gives equal runs equal files.
    entry = zipfile.ZipInfo(key.replace("\0", "\N{SYMBOL FOR NULL}") + ".npy")
    with archive.open(entry, "w", force_zip64=True) as member:
        header = {"descr": np.dtype(np.float64).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
        for block in blocks:
            member.write(block)
