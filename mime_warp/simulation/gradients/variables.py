"""What a gradient is taken by. Each variable says which adjoints it needs, and finds its own from them."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.errors import SceneError, refuse
from mime_warp.runtime.stepper import Key
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.gradients.differences import Entries, Switched
from mime_warp.simulation.gradients.recorder import Recorder
from mime_warp.simulation.gradients.replica import Located, Replica
from mime_warp.simulation.gradients.rewinding import Adjoints
from mime_warp.simulation.gradients.setting_slopes import Chain

JUMPS = "what follows from it jumps at this value"
MOVE_IT = "Give it a value a little away from this one, such as a small one in place of zero."


class Variable(Protocol):
    worlds_axis: int

    def wanted(self, replica: Replica) -> Iterable[Located]: ...

    def gradient(self, replica: Replica, adjoints: Adjoints) -> Floats: ...


class Named(NamedTuple):
    path: str
    node: str | None

    def refusal(self, why: str, fix: str) -> SceneError:
        return refuse("setting.invalid", f"There is no gradient by {self.path}: {why}.", fix, self.node)

    @contextmanager
    def moving(self) -> Iterator[None]:
        """For work that tries values near its own."""
        try:
            yield
        except Switched:
            raise self.refusal(JUMPS, MOVE_IT) from None
        except SceneError as error:
            first = error.refusals[0]
            why = f"a value near this one is refused ({first.message.rstrip('.')})"
            raise self.refusal(why, "Leave it out, or vary it between runs.") from None


class Command:
    worlds_axis = 1

    def __init__(self, engine: Engine, key: Key) -> None:
        self._key, self._shape = key, engine.buffer(*key).shapes[key[0]]

    def wanted(self, replica: Replica) -> Iterable[Located]:
        return [replica.locate(self._key)]

    def gradient(self, replica: Replica, adjoints: Adjoints) -> Floats:
        replica.check_variable(self._key)
        slopes = adjoints.at(replica.locate(self._key))
        return slopes.reshape(len(slopes), *self._shape)


class Chained:
    """One from which the host derives numbers of the device. Each of its `chains` serves some worlds."""

    worlds_axis = 0
    if_unlike: tuple[str, str]  # why there is no gradient if a chain's `unlike` matter, and the fix

    def __init__(
        self, recorder: Recorder, named: Named, shape: tuple[int, ...], chains: list[tuple[Ints, Chain]]
    ) -> None:
        self._recorder, self._named, self._shape, self._chains = recorder, named, shape, chains

    def wanted(self, replica: Replica) -> Iterator[Located]:
        for worlds, chain in self._chains:
            moved = {target: block.entries for target, block in chain.slopes.blocks.items()}
            for target, entries in (*moved.items(), *chain.slopes.doubtful.items(), *chain.unlike.items()):
                yield _part(replica.locate(target), worlds, entries)

    def gradient(self, replica: Replica, adjoints: Adjoints) -> Floats:
        result = np.zeros((replica.stepper.worlds, int(np.prod(self._shape))))
        for worlds, chain in self._chains:
            if self._matter(replica, adjoints, worlds, chain.unlike):
                raise self._named.refusal(*self.if_unlike)
            if self._matter(replica, adjoints, worlds, chain.slopes.doubtful):
                with self._named.moving():
                    chain.refine()
                if self._matter(replica, adjoints, worlds, chain.slopes.doubtful):
                    raise self._named.refusal(JUMPS, MOVE_IT)
            for target, block in chain.slopes.blocks.items():
                terms = block.slopes * self._adjoints(replica, adjoints, target, worlds, block.entries)
                np.add.at(result, (worlds[:, None], block.numbers), terms)
        return result.reshape(len(result), *self._shape)

    def _matter(self, replica: Replica, adjoints: Adjoints, worlds: Ints, entries: Entries) -> bool:
        return any(self._adjoints(replica, adjoints, k, worlds, own).any() for k, own in entries.items())

    def _adjoints(
        self, replica: Replica, adjoints: Adjoints, target: Hashable, worlds: Ints, entries: Ints
    ) -> Floats:
        """(worlds, entries). A command counts for the steps until it is set."""
        located = replica.locate(target)
        found = adjoints.at(_part(located, worlds, entries))
        if located.among != "commands":
            return found
        lasting = self._recorder.lasting(target, not self._is_own(target))  # type: ignore[arg-type]
        steps = np.broadcast_to(lasting, located.places.shape)[worlds[:, None], entries]
        return np.asarray(found.sum(axis=0, where=np.arange(len(found))[:, None, None] < steps))

    def _is_own(self, target: Hashable) -> bool:
        """Whether the variable is that command's own constant value."""
        return False


def _part(located: Located, worlds: Ints, entries: Ints) -> Located:
    return Located(located.among, located.places[worlds[:, None], entries])


def summed_to(gradient: Floats, shape: tuple[int, ...]) -> Floats:
    """For a value of that `shape`, which was broadcast. Both begin with worlds, and are aligned at the end.

    Where the value is the larger, its numbers had to be equal, and they share the gradient.
    """
    rank = max(gradient.ndim, len(shape))
    own, full = ((each[0], *(1,) * (rank - len(each)), *each[1:]) for each in (gradient.shape, shape))
    total = gradient.reshape(own).sum(tuple(k for k in range(rank) if full[k] == 1), keepdims=True)
    return np.asarray(np.broadcast_to(total, full) * (total.size / np.prod(full))).reshape(shape)
