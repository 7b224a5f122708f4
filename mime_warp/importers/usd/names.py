"""What prims' nodes are called."""

from collections import Counter
from collections.abc import Iterable

from pxr import Usd


def node_names(prims: Iterable[Usd.Prim], taken: Iterable[str], role: str) -> dict[Usd.Prim, str]:
    """The shortest end of each prim's path that no other of `prims` has, and that is not `taken`."""
    endings = {}
    for prim in prims:
        words = str(prim.GetPath()).split("/")[1:]
        endings[prim] = ["/".join(words[-count:]) for count in range(1, len(words) + 1)]
    used = set(taken)
    counts = Counter(ending for own in endings.values() for ending in own)
    return {
        prim: next(
            (ending for ending in own if counts[ending] == 1 and ending not in used),
            f"{own[-1]}:{role}" if own[-1] in used else own[-1],
        )
        for prim, own in endings.items()
    }
