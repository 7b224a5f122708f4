"""A model's frames, joints and tendons, as the settings of a scene file name them."""

from collections.abc import Sequence
from typing import Any

from mime_warp.robots.mjcf.model import WORLD, Member, Model
from mime_warp.robots.tendons import JointTerm, Stretch, Term

Table = dict[str, Any]


def reference(model: Model, member: Member, key: str = "frame") -> Table:
    return {"node": model.body(member.tree).name, key: member.name}


def mount_of(model: Model, body: int, key: str = "mount") -> Table:
    """The setting that names a body, which is left out for the world."""
    return {} if body == WORLD else {key: reference(model, model.body(body))}


def terms_table(model: Model, terms: Sequence[Term[Member]]) -> Table:
    """The `joints` and the `path` of a tendon or an actuator."""
    joints = [
        term._asdict() | {"joint": reference(model, term.joint, "joint")}
        for term in terms
        if isinstance(term, JointTerm)
    ]
    path: list[Table] = []
    for term in (term for term in terms if isinstance(term, Stretch)):
        start, end = (
            {"position": point.tolist()} | ({"mount": reference(model, frame)} if frame else {})
            for frame, point in zip(term.frames, term.points, strict=True)
        )
        if not path or path[-1] != start | {"weight": path[-1]["weight"]}:
            path.append(start | {"weight": 0.0})
        path.append(end | {"weight": term.weight})
    return {key: value for key, value in (("joints", joints), ("path", path)) if value}
