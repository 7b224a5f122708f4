"""Sizes past which input is refused, well above real use."""

from mime_warp.errors import refuse

FILE_BYTES = 1 << 30
ELEMENTS = 50_000_000  # triangles or tets, in one shape or in all worlds together
COPIES = 10_000_000  # bodies, in one node or in all worlds together
CONTACTS = 50_000_000  # at one time, in all worlds together
MECHANISM_FREEDOMS = 2_000  # of all that is joined together
WORLDS = 1_000_000
STEPS = 10**12


def check_limit(what: str, count: float, limit: int, node: str | None = None) -> None:
    if count > limit:
        message = f"{what}: {count:,.0f} is past the limit of {limit:,}."
        raise refuse("limit.exceeded", message, "Use fewer, or split the work into several runs.", node)
