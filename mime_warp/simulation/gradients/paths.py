"""Reads the paths that users give for variables and for seeds."""

from typing import Any, Literal, NamedTuple

from mime_warp.core.errors import SceneError, refuse
from mime_warp.runtime.stepper import Key
from mime_warp.scene.overrides import Keys, settable
from mime_warp.simulation.arguments import split_port
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.geometry import writable_ports
from mime_warp.simulation.gradients.variables import Named


class Path(NamedTuple):
    text: str
    kind: Literal["setting", "command", "state"]
    keys: Keys  # a setting's, or a node and one of its ports or commands

    @property
    def key(self) -> Key:
        return self.keys[0], self.keys[1]


def input_path(engine: Engine, text: Any) -> Path:
    """Of a setting, a command, or a port that can be written."""
    node, _, name = str(text).rpartition("/")
    if not node or (node not in engine.plan.nodes and str(text).startswith(("nodes.", "contact."))):
        return Path(text, "setting", _setting_keys(engine, text))
    engine.buffer(node, name)
    if name in engine.node(node).commands:
        return Path(text, "command", (node, name))
    if name not in writable_ports(engine.node(node).ports):
        fix = "Ask for a setting, a command, or a port that `sim.write` takes."
        raise Named(f"'{text}'", node).refusal("it is worked out in each step", fix)
    return Path(text, "state", (node, name))


def variable_path(engine: Engine, text: Any) -> Path:
    """Of an input that a gradient may be taken by."""
    path = input_path(engine, text)
    if path.kind != "setting" or path.keys[0] == "nodes":
        node, name = path.keys[1:3] if path.kind == "setting" else path.key
        if (command := engine.node(node).commands.get(name)) and command.is_switch:
            raise Named(f"'{text}'", node).refusal("it is a switch", "Leave it out.")
    return path


def _setting_keys(engine: Engine, text: Any) -> Keys:
    try:
        return settable(engine.scene, text)
    except SceneError as error:
        first = error.refusals[0]
        if "cannot change" not in first.message:
            raise
        why = f"`sim.set` cannot change it, since {first.message.rpartition(': ')[2].rstrip('.')}"
        raise Named(text, first.node).refusal(why, "Leave it out, or compare builds.") from None


def seeded_port(engine: Engine, text: Any) -> Key:
    node, port = split_port(text)
    engine.buffer(node, port)
    if port in engine.node(node).commands:
        message = f"'{text}' is a command, and a loss is taken of ports."
        raise refuse("setting.invalid", message, "Add the loss's own derivative by it to the gradient.", node)
    return node, port
