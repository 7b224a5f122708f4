"""Medit's text format."""

import re

import numpy as np

from mime_warp.geometry.formats.cells import Family, alike, of_cells, together
from mime_warp.geometry.formats.contents import Contents
from mime_warp.geometry.formats.stream import Stream, plain

SECTIONS = {
    "edges": (Family.LINE, 2),
    "triangles": (Family.TRIANGLE, 3),
    "trianglesp2": (Family.TRIANGLE, 6),
    "quadrilaterals": (Family.QUAD, 4),
    "quadrilateralsq2": (Family.QUAD, 9),
    "tetrahedra": (Family.TET, 4),
    "tetrahedrap2": (Family.TET, 10),
    "pyramids": (Family.PYRAMID, 5),
    "prisms": (Family.WEDGE, 6),
    "pentahedra": (Family.WEDGE, 6),
    "hexahedra": (Family.HEXAHEDRON, 8),
    "hexaedra": (Family.HEXAHEDRON, 8),
    "hexahedraq2": (Family.HEXAHEDRON, 27),
}
OTHER_CELLS = r"(triangles|quadrilaterals|tetrahedra|pyramids|prisms|hexahedra)[pq]\d|poly(gons|hedra)"


def read_medit(data: bytes) -> Contents:
    stream = Stream(re.sub(rb'"[^"\n]*"|#.*', b"", plain(data)))
    if not stream.data.lstrip().lower().startswith(b"meshversionformatted"):
        raise ValueError("it does not begin with 'MeshVersionFormatted', as a Medit file does")
    dimension, vertices, blocks = 3, np.empty((0, 3)), []
    while (word := stream.word()) and (key := word.lower()) != "end":
        if not key[0].isalpha() or re.fullmatch(OTHER_CELLS, key):
            raise stream.fault(f"'{word[:40]}' where the name of a known section belongs")
        if key not in ("dimension", "vertices", *SECTIONS):
            stream.skip_to(rb"\s[A-Za-z]")
            continue
        [count] = stream.counts([stream.word()])
        if key == "dimension":
            if (dimension := count) not in (2, 3):
                raise stream.fault(f"{count} dimensions")
        elif key == "vertices":
            points = stream.rows(count, key, ("f8", dimension), ("f8", 1))[0]
            vertices = np.pad(points, ((0, 0), (0, 3 - dimension)))
        else:
            family, size = SECTIONS[key]
            blocks.append(alike(family, stream.rows(count, key, ("i8", size), ("f8", 1))[0] - 1))
    return of_cells(vertices, together(blocks))
