"""Reads and writes the ports and commands of a simulation, and checks what the user gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mime_warp.arrays import Floats, Ints
from mime_warp.core.errors import SceneError, refuse, suggest
from mime_warp.core.faults import guarded
from mime_warp.core.settings import SettingsError
from mime_warp.geometry.poses import unit
from mime_warp.graph.ports import POSE
from mime_warp.simulation.arguments import chosen_worlds, points_in, spread
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.geometry import CollisionSurface, collision_surface, writable_ports
from mime_warp.simulation.set_state import write_state


@guarded("reading a port")
def array(engine: Engine, node: str, name: str) -> Any:
    view, accepted = engine.buffer(node, name).view(node), engine.node(node).ports.accepts
    if engine.stepper.mechanisms and any(port.name == name for port in accepted):
        engine.stepper.mechanisms.expect_loads()
    return view


@guarded("setting a command")
def command(engine: Engine, node: str, name: str, value: ArrayLike, worlds: ArrayLike | None = None) -> None:
    commands = engine.node(node).commands
    if name not in commands:
        fix = suggest(str(name), commands)
        if "enabled" in str(name) and hasattr(engine.node(node).settings, "pins"):
            fix = f"Only a pin that is built with `enabled` or `stiffness` has one. {fix if commands else ''}"
        raise refuse("setting.invalid", f"'{node}' has no command '{name}'.", fix.strip(), node)
    chosen = chosen_worlds(worlds, engine.worlds)
    values = _with(engine, node, name, commands[name].numeric(value), chosen)
    try:
        commands[name].check(values[chosen])
    except SettingsError as error:
        raise SceneError([error.problems[0].refusal(f"{node}/{name}", node)]) from None
    engine.buffer(node, name).write(node, values)
    engine.stepper.group_of(node).playbacks[name].stop(node, engine.mask(chosen))
    if engine.stepper.mechanisms:
        engine.stepper.mechanisms.commanded(node, engine.mask(chosen))
    if engine.taping:
        engine.taping.commanded((node, name), engine.mask(chosen))


@guarded("evaluating a field")
def field(engine: Engine, node: str, port: str, points: ArrayLike) -> Floats:
    fields = {each.name: each for each in engine.node(node).ports.publishes if each.kind == "field"}
    if port not in fields:
        message = f"'{node}' publishes no field '{port}'."
        raise refuse("read.not-published", message, suggest(str(port), fields), node)
    return engine.stepper.field(node, fields[port], points_in(points, engine.worlds))


@guarded("writing the state", changes=True)
def write(engine: Engine, values: Mapping[str, ArrayLike], worlds: ArrayLike | None = None) -> None:
    engine.refuse_on_tape("write")
    chosen = chosen_worlds(worlds, engine.worlds)
    state = {}
    for path, value in values.items():
        node, _, port = path.rpartition("/")
        engine.buffer(node, port)
        if port not in (writable := writable_ports(engine.plan.nodes[node].ports)):
            fix = f"{suggest('', writable)} Loads come from laws such as `wrench`."
            raise refuse("setting.invalid", f"'{path}' is worked out in each step.", fix, node)
        state[node, port] = new = _with(engine, node, port, value, chosen)
        if port == POSE.name:
            if not (np.linalg.norm(new[chosen, :, 3:], axis=2) > 0.0).all():
                raise refuse(
                    "setting.invalid", f"'{path}' has a quaternion of zeros.", "Give (w, x, y, z).", node
                )
            new[chosen, :, 3:] = unit(new[chosen, :, 3:])
    plans = engine.variants.plans(chosen) if engine.variants else [(engine.plan, chosen)]
    write_state([(plan, engine.mask(own)) for plan, own in plans], engine.stepper, state)
    engine.drop_warm_start(chosen)


def _with(engine: Engine, node: str, name: str, value: ArrayLike, chosen: Ints) -> Floats:
    """The port's values, with `value` in the `chosen` worlds."""
    values = engine.read(node, name)
    values[chosen] = spread(
        value, (len(chosen), *values.shape[1:]), node, name, engine.buffer(node, name).shape == (-1,)
    )
    return values


@guarded("reading the surface")
def surface(engine: Engine, world: int = 0) -> CollisionSurface:
    index = chosen_worlds([world], engine.worlds)[0]
    return collision_surface(engine.plan.models, engine.moving_bodies(index))
