"""What stays the same while a plan is viewed."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.exporters.channels import Channel
from mime_warp.exporters.frames import Visual
from mime_warp.graph.ports import Port
from mime_warp.runtime.plan import Plan
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.recording.port_labels import channels_of
from mime_warp.simulation.recording.visuals import visuals_of
from mime_warp.simulation.rendering import camera_names
from mime_warp.viewer.live.sliders import sliders_of
from mime_warp.viewer.live.snapshots import Snapshot, kept_ports, moving_of
from mime_warp.viewer.source import NodeFacts, Source
from mime_warp.viewer.viewport import centers_of, viewport_of


def source_of(engine: Engine, title: str, now: Snapshot) -> Source:
    plan, settings = engine.plan, engine.settings
    visuals, links = list(visuals_of(plan)), list(_link_collisions(plan))
    # A node that has no model, or whose model is not what is drawn, collides by its links or not at all.
    bodies = [each for each in visuals if (model := plan.nodes[each.path[0]].model) and model.collides]
    shown = {each.path[0] for each in visuals}
    visuals += [each for each in links if each.path[0] not in shown]
    moving = moving_of(plan, now)
    viewport = viewport_of(visuals, settings.up, [moving], _spots(plan, moving))
    return Source(
        title=title,
        up=settings.up,
        interval=settings.dt,
        viewport=viewport,
        visuals=visuals,
        collisions=bodies + links,
        is_live=True,
        worlds=engine.worlds,
        nodes=_facts(plan),
        sliders=list(sliders_of(plan, now, viewport.size, settings.duration)),
        cameras=camera_names(plan),
        has_fields=bool(vector_fields(plan)),
    )


def vector_fields(plan: Plan) -> dict[Port, list[str]]:
    """The nodes that publish each."""
    nodes = defaultdict(list)
    for name, node in plan.nodes.items():
        for port in node.ports.publishes:
            if port.kind == "field" and port.shape == (3,):
                nodes[port].append(name)
    return nodes


def _link_collisions(plan: Plan) -> Iterator[Visual]:
    for name, model in plan.models.items():
        if model.link and model.collides:
            path = model.link.node, plan.nodes[model.link.node].names.frames[model.link.row]
            surface = model.surface
            yield Visual(name, model.motion, surface.vertices, surface.triangles, model.poses, None, path)


def _spots(plan: Plan, moving: dict[str, Floats]) -> Floats:
    return np.concatenate([centers_of(moving), *(frames[:, :3] for frames in plan.frames.values())])


def _facts(plan: Plan) -> dict[str, NodeFacts]:
    nodes = plan.nodes.items()
    paths = [
        f"{name}/{port}" for name, node in nodes for port in kept_ports(node) if port in node.ports.readable
    ]
    ports: dict[str, dict[str, Channel]] = defaultdict(dict)
    for path, channel in channels_of(plan, paths).items():
        name, _, port = path.rpartition("/")
        ports[name][port] = channel
    return {
        name: NodeFacts(node.settings.kind, node.copies, node.names.frames, ports[name])
        for name, node in nodes
    }
