"""Checks every port against the vocabulary, and every link against the node at its other end."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from mime_warp.errors import Refusal, suggest
from mime_warp.graph.ports import Link, Port, Ports
from mime_warp.vocab import vocabulary

EXCLUSIVE_KINDS = ("equality constraint", "inequality constraint")


def check_wiring(nodes: Mapping[str, Ports], unknown: Collection[str] = ()) -> list[Refusal]:
    """All that is wrong. The `unknown` nodes exist but were refused, so links to them are not judged."""
    refusals: list[Refusal] = []
    for name, ports in nodes.items():
        for verb, own in (("publishes", ports.publishes), ("accepts", ports.accepts)):
            for port in own:
                refusals += _against_vocabulary(name, f"'{name}' {verb} {port.name}", port)
        for delivering, links in ((False, ports.reads), (True, ports.delivers)):
            for link in links:
                wrong = list(_against_vocabulary(name, describe(name, link, delivering), link.port))
                if not wrong and link.node not in unknown:
                    wrong += _against_other_end(name, link, delivering, nodes)
                refusals += wrong
    return [*refusals, *_rivals(nodes), *_cycles(nodes)]


def describe(name: str, link: Link, delivering: bool) -> str:
    verb, word = ("delivers", "to") if delivering else ("reads", "from")
    return f"'{name}' {verb} {link.port.name} {word} '{link.node}'"


def _against_vocabulary(name: str, use: str, port: Port) -> Iterator[Refusal]:
    entry = vocabulary().get(port.name)
    if entry is None:
        message = f"{use}, but the vocabulary has no such name."
        yield Refusal("vocabulary.unknown", name, message, suggest(port.name, vocabulary()))
    elif entry.reserved:
        message = f"{use}, but that name is reserved in {entry.namespace} {entry.version}."
        yield Refusal(
            "vocabulary.reserved", name, message, "Use a port that `mime-warp vocab` gives a shape."
        )
    else:
        for aspect in ("kind", "units", "frame", "shape"):
            stated, agreed = getattr(port, aspect), getattr(entry, aspect)
            if stated != agreed:
                message = f"{use} with the {aspect} {stated!r}, but the vocabulary says {agreed!r}."
                yield Refusal(f"port.{aspect}", name, message, f"Make the kind of '{name}' use {agreed!r}.")


def _against_other_end(
    name: str, link: Link, delivering: bool, nodes: Mapping[str, Ports]
) -> Iterator[Refusal]:
    use = describe(name, link, delivering)
    if link.node not in nodes:
        others = (other for other in nodes if other != name)
        yield Refusal("node.unknown", name, f"{use}, but there is no such node.", suggest(link.node, others))
        return

    def offered(node: str) -> list[str]:
        return [port.name for port in (nodes[node].accepts if delivering else nodes[node].publishes)]

    if link.port.name not in offered(link.node):
        code, verb = ("target.not-accepted", "accepts") if delivering else ("read.not-published", "publishes")
        has = ", ".join(offered(link.node))
        able = ", ".join([f"'{other}'" for other in nodes if link.port.name in offered(other)][:5])
        yield Refusal(
            code,
            name,
            f"{use}, but '{link.node}' {verb} {f'only {has}' if has else 'nothing'}.",
            f"Set `{link.setting}` to a node that {verb} it{f': {able}' if able else ''}.",
        )


def _rivals(nodes: Mapping[str, Ports]) -> Iterator[Refusal]:
    claims = defaultdict(list)
    for name, ports in nodes.items():
        for link in ports.delivers:
            if link.port.kind in EXCLUSIVE_KINDS:
                claims[link.node, link.port.name].append(name)
    for (target, port), names in claims.items():
        for rival in names[1:]:
            message = f"'{names[0]}' and '{rival}' both deliver {port} to '{target}', which takes only one."
            yield Refusal("target.exclusive", rival, message, "Remove one of them.")


def _cycles(nodes: Mapping[str, Ports]) -> Iterator[Refusal]:
    # State is read from the start of the step, so only what is worked out within it can form a cycle.
    needs = {
        name: [link.node for link in ports.reads if link.port.kind != "state"]
        for name, ports in nodes.items()
    }
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        ring = error.args[1][::-1]
        message = f"Within one step, {' needs '.join(repr(name) for name in ring)}."
        yield Refusal("graph.cycle", ring[0], message, "Remove one of these reads.")
