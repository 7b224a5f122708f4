"""What mime_warp raises. Every module may import this one, and it imports none of them."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec

WORLD_FAILURE = "got a load or a velocity that is not finite, or a resistance with v.Rv < 0"


@dataclass(frozen=True)
class Refusal:
    """One thing wrong with the input: a stable `code`, the `node` at fault if any, and the way out."""

    code: str
    node: str | None
    message: str
    fix: str


class SceneError(ValueError):
    """Input was refused. `refusals` lists all that is wrong, and `source` names the scene file, if any."""

    def __init__(self, refusals: Iterable[Refusal], source: str | None = None) -> None:
        self.refusals = list(refusals)
        self.source = source
        super().__init__(self.refusals, source)

    def __str__(self) -> str:
        count = len(self.refusals)
        heading = f"{count} problem{'' if count == 1 else 's'}"
        lines = [f"{self.source}: {heading}" if self.source else heading]
        width = max((len(refusal.code) for refusal in self.refusals), default=0)
        for refusal in self.refusals:
            lines.append(f"  {refusal.code:<{width}}  {refusal.message}")
            lines.append(f"  {'':<{width}}  {refusal.fix}")
        return "\n".join(lines)


class SimulationError(RuntimeError):
    """A run failed. `worlds` lists the worlds that kept their last good state; the others have stepped.

    It is empty if the cause lies with no world, as when memory or the disk runs out.
    """

    def __init__(self, message: str, worlds: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.worlds = list(worlds)


def refuse(code: str, message: str, fix: str, node: str | None = None) -> SceneError:
    """An error that holds a single refusal, ready to raise."""
    return SceneError([Refusal(code, node, message, fix)])


def not_differentiated(what: str, fix: str, node: str | None = None) -> SceneError:
    return refuse("setting.invalid", f"There is no gradient through {what}.", fix, node)


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Refuse unless `module`, which comes with an optional `extra`, is installed."""
    if find_spec(module) is None:
        message = f"{purpose} needs the package `{module}`, which is not installed."
        raise refuse("setting.invalid", message, f"Run: pip install 'mime-warp[{extra}]'")


def suggest(word: str, known: Iterable[str]) -> str:
    """A fix for an unknown name: the nearest known one, or else all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(word, names, n=1, cutoff=0.55)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    if not names:
        return "There are none to choose from; remove it."
    return f"Use one of: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."


def unknown_node(name: str, known: Iterable[str]) -> SceneError:
    return refuse("node.unknown", f"There is no node '{name}'.", suggest(str(name), known))
