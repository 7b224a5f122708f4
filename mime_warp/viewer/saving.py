"""The recent frames as a USD stage."""

from pathlib import Path

from mime_warp.exporters.files.paths import unused_path
from mime_warp.exporters.frames import RecordedFrame, RecordingLayout
from mime_warp.viewer.source import Source


def save_frames(source: Source, folder: Path) -> Path:
    """Write a new file in `folder`. No page has a say in its name, and it replaces nothing."""
    from mime_warp.exporters.usd.writer import UsdWriter

    frames, clocks = source.history
    path = unused_path(folder, f"{Path(source.title).stem}-frames", ".usdc")
    writer = UsdWriter(path, RecordingLayout(tuple(source.visuals), source.up, source.interval))
    try:
        for frame, clock in zip(frames, clocks, strict=True):
            writer.add(RecordedFrame(frames[0].time + clock - clocks[0], frame.moving(), {}))
        writer.close(is_whole=False)  # which keeps a file that has taken the name since
    finally:
        writer.discard()
    return writer.target
