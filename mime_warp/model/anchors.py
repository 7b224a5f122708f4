"""The points on links that soft pins, and pins that may let go, pull their vertices toward."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mime_warp.model.bodies import BodyModel, ElasticModel
from mime_warp.model.shapes import MeshShape, Surface

MASS_OF_VERTEX = 1e-12  # the solver moves no particle that has no mass


@dataclass(frozen=True, eq=False, kw_only=True)
class AnchorModel(ElasticModel):
    """A body that only the solver has. Its vertices are the anchors of one node, and all are pinned."""

    held: ElasticModel

    @property
    def size(self) -> float:
        return self.held.size


def anchors_name(name: str) -> str:
    return f"{name}\0anchors"


def anchor_models(models: Mapping[str, BodyModel]) -> dict[str, AnchorModel]:
    """By the name of each node that has any."""
    found = {}
    for name, model in models.items():
        if not isinstance(model, ElasticModel):
            continue
        if mounted := [pin.vertices for pin in model.spring_pins if pin.is_mounted]:
            vertices = np.concatenate(mounted)
            points = np.arange(len(vertices))[:, None].repeat(3, axis=1)
            found[name] = AnchorModel(
                held=model,
                shape=MeshShape(Surface(model.surface.vertices[vertices], points)),
                poses=model.poses,
                masses=MASS_OF_VERTEX * model.masses[vertices],
                collide=False,
                contact_element=model.contact_element,
                subscene=model.subscene,
                driven=frozenset(range(len(model.poses))),
                lame=(0.0, 0.0),
                damping=0.0,
                pinned=np.ones((len(model.poses), len(vertices)), bool),
                self_collide=False,
            )
    return found
