"""Checks that frames and joints form a tree. A file's reader checks more closely, to name the line."""

from collections import Counter

import numpy as np

from mime_warp.core.settings import invalid, numbers
from mime_warp.robots.trees import Frame, Tree

FIX = "Mend the tree of its kind."


def parents_first(tree: Tree) -> list[int]:
    """The frames that hang from a root."""
    children: dict[str | None, list[int]] = {}
    for index, frame in enumerate(tree.frames):
        children.setdefault(frame.parent, []).append(index)
    order = list(children.get(None, ()))
    for index in order:
        order += children.get(tree.frames[index].name, ())
    return order


def check_tree(tree: Tree) -> None:
    frames = [frame.name for frame in tree.frames]
    moved = [joint.frame for joint in tree.joints if not (joint.within or joint.mounting)]
    for names in (frames, moved, [joint.name for joint in tree.joints]):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise invalid(f"its tree names '{twice[0]}' twice.", FIX)
    roots = [frame.name for frame in tree.frames if frame.parent is None]
    if len(roots) != 1 or len(parents_first(tree)) != len(frames):
        raise invalid("its frames do not all hang from one root.", FIX)
    for frame in tree.frames:
        _check_frame(frame)
    for joint in tree.joints:
        if joint.frame not in frames or (joint.frame == roots[0] and not joint.mounting):
            raise invalid(f"its joint '{joint.name}' moves '{joint.frame}', which has no parent.", FIX)
        if joint.type not in ("revolute", "prismatic") or not numbers(joint.axis, "an axis", (3,)).any():
            raise invalid(f"its joint '{joint.name}' is not revolute or prismatic along an axis.", FIX)


def _check_frame(frame: Frame) -> None:
    for name, shape in (("position", (3,)), ("center_of_mass", (3,)), ("inertia", (3, 3)), ("mass", ())):
        numbers(getattr(frame, name), f"the {name} of the frame '{frame.name}', shaped {shape}", shape)
    if frame.mass < 0.0 or not np.any(numbers(frame.orientation, "a quaternion", (4,))):
        raise invalid(f"its frame '{frame.name}' has a negative mass, or a quaternion of zeros.", FIX)
