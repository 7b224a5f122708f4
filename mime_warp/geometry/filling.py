"""Fills a closed surface with tets, by fTetWild."""

import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.caches import Arrays, remembered
from mime_warp.core.errors import refuse
from mime_warp.core.limits import ELEMENTS, check_limit
from mime_warp.geometry.meshes import TetMesh, TriMesh
from mime_warp.geometry.topology import area_vectors, compact

CELL_OF_SIZE = 0.08
ENVELOPE_OF_CELL = 0.04  # in cell sizes: how far the new surface may lie from the given one
ENVELOPE_OF_THICKNESS = 0.1
TETS_IN_A_CELL = 8.5  # regular tets in the volume of a cube with the same edge length
SCRIPT = """
import sys, numpy, pytetwild
cell, envelope = map(float, sys.argv[1:])
given = numpy.fromfile("vertices").reshape(-1, 3), numpy.fromfile("triangles", numpy.int32).reshape(-1, 3)
points, tets = pytetwild.tetrahedralize(*given, edge_length_fac=cell, epsilon=envelope, num_threads=1)
numpy.save("points", points)
numpy.save("tets", tets)
"""


def filled(mesh: TriMesh, cell_size: float | None) -> TetMesh:
    """`cell_size`, in m, is about the length of the tets' edges. The surface is meshed anew."""
    low, high = (corner(mesh.vertices[mesh.triangles.ravel()], axis=0) for corner in (np.min, np.max))
    size, volume = float(np.linalg.norm(high - low)), mesh.volume
    cell = min(cell_size or CELL_OF_SIZE * size, size)
    check_limit("The tets that would fill it", TETS_IN_A_CELL * volume / cell**3, ELEMENTS)
    area = np.linalg.norm(area_vectors(mesh.vertices, mesh.triangles), axis=1).sum()
    envelope = min(ENVELOPE_OF_CELL * cell, ENVELOPE_OF_THICKNESS * 2.0 * volume / area, 3e-3 * size)
    vertices, triangles = compact((mesh.vertices - low) / size, mesh.triangles)
    points, tets = _remembered(
        vertices, triangles.astype(np.int32), float(cell / size), float(envelope / size)
    )
    if not len(tets):
        raise refuse("mesh.degenerate", "No tets could be made within it.", "Give a smaller `cell_size`.")
    solid = TetMesh(low + size * points, tets)
    change = solid.volume / volume - 1.0
    solid.notes = (*mesh.notes, f"Filled it with {len(tets)} tets, whose volume differs by {change:+.1%}.")
    return solid


def _remembered(vertices: Floats, triangles: Any, cell: float, envelope: float) -> tuple[Floats, Ints]:
    """fTetWild draws random numbers that cannot be seeded, so its result is cached to make runs repeat."""

    def fill() -> Arrays:
        return dict(zip(("points", "tets"), _fill(vertices, triangles, cell, envelope), strict=True))

    kept = remembered(
        "tets", vertices.tobytes() + triangles.tobytes() + repr((cell, envelope)).encode(), fill
    )
    return kept["points"], kept["tets"]


def _fill(vertices: Floats, triangles: Any, cell: float, envelope: float) -> tuple[Floats, Ints]:
    if not find_spec("pytetwild"):
        message = "It is only a surface, and filling that with tets needs the package pytetwild."
        fix = "Run: pip install 'mime-warp[tets]'. Or give a file of tets, such as Gmsh writes."
        raise refuse("setting.invalid", message, fix)
    # In a process of its own it can be interrupted, and leaves no files behind.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        vertices.tofile(folder / "vertices")
        triangles.tofile(folder / "triangles")
        command = [sys.executable, "-c", SCRIPT, repr(cell), repr(envelope)]
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode:
            reason = (done.stderr.strip().splitlines() or [f"it ended with status {done.returncode}"])[-1]
            fix = "Check that pip install 'mime-warp[tets]' is whole, or give another `cell_size`."
            raise refuse("mesh.degenerate", f"pytetwild could not fill it: {reason}", fix)
        return np.load(folder / "points.npy"), np.load(folder / "tets.npy")
