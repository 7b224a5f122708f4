"""STL, as text or binary."""

import re

import numpy as np

from mime_warp.geometry.formats.contents import Contents
from mime_warp.geometry.formats.stream import Stream, check_promise, plain

FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
HEADER = 84  # bytes, of which the last four count the facets


def read_stl(data: bytes) -> Contents:
    count = int.from_bytes(data[HEADER - 4 : HEADER], "little")
    # A binary file may begin with "solid" too; its length tells.
    if len(data) == HEADER + FACET.itemsize * count or b"\0" in (text := plain(data)):
        check_promise(count, (len(data) - HEADER) // FACET.itemsize, "triangles")
        held, rest = divmod(len(data) - HEADER, FACET.itemsize)
        if is_uncounted := not count and not rest and held:  # a writer to a pipe cannot go back to count
            count = held
        corners = np.frombuffer(data, FACET, count, HEADER)["corners"].astype(np.float64).reshape(-1, 3)
        spare = len(data) - HEADER - FACET.itemsize * count
        notes = [f"Passed over {spare} bytes after its last triangle."] if spare >= FACET.itemsize else []
        notes += [f"Its header counts no triangles; read the {count} that follow."] if is_uncounted else []
        return Contents(corners, np.arange(len(corners)).reshape(-1, 3), notes=notes)
    text = text.lower()
    found = re.finditer(rb"(?:loop|^)[ \t]*vertex\s+(\S+)\s+(\S+)\s+(\S+)", text, re.MULTILINE)
    numbers: list[float] = []
    for vertex in found:
        try:
            numbers += map(float, vertex.groups())
        except ValueError:
            Stream(b" ".join(vertex.groups()), text.count(b"\n", 0, vertex.start(1)) + 1).numbers_until()
    corners = np.array(numbers, np.float64).reshape(-1, 3)
    if len(corners) != 3 * text.count(b"endfacet") or b"endsolid" not in text[text.rfind(b"endfacet") :]:
        raise ValueError("a facet is cut short, or 'endsolid' is missing")
    return Contents(corners, np.arange(len(corners)).reshape(-1, 3))
