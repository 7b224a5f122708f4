"""Sizes past which input is refused, well above real use."""

from mime_warp.core.errors import refuse

FILE_BYTES = 1 << 30
ELEMENTS = 50_000_000  # triangles or tets, in one shape or in all worlds together
COPIES = 10_000_000  # bodies, in one node or in all worlds together
CONTACTS = 50_000_000  # at one time, in all worlds together
MECHANISM_FREEDOMS = 2_000  # of all that is joined together
NESTING = 100  # lists, tables or XML elements within each other
INSTANCES = 100_000  # nodes of a COLLADA or glTF file, counting each time that one is placed
CONCAVE_CORNERS = 10_000  # of one polygon
SEGMENTS = 10_000  # around a primitive's circle
HARMLESS_BYTES = 32 << 20  # up to this size, packed data may expand by any factor,
EXPANSION = 200  # and beyond it by this one; indented JSON reaches about 50
WORLDS = 1_000_000
STEPS = 10**12
SWEEP_POINTS = 1_000_000
MAP_POINTS = 20_000_000  # of the grid of a field or a flow
RAYS = 50_000_000  # of rangefinders, in all worlds together
PIXELS = 500_000_000  # of one camera, in all worlds together
IMAGE_SIDE = 16_384  # pixels
HALVINGS = 16  # of one step. It bounds the step's time, whatever a law asks for
# What the mode of an explicit force may do in a substep: advance by so many rad, at which its energy swings
# by under 2%; or, against drag, close so much of its distance from rest.
PHASE, RELAXATION = 32**-0.5, 0.25


def most_unpacked(packed_bytes: int) -> int:
    return min(FILE_BYTES, max(HARMLESS_BYTES, EXPANSION * packed_bytes))


def check_limit(what: str, count: float, limit: int, node: str | None = None) -> None:
    if count > limit:
        message = f"{what}: {count:,.0f} is past the limit of {limit:,}."
        raise refuse("limit.exceeded", message, "Use fewer, or split the work into several runs.", node)
