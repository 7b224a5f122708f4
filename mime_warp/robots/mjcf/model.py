"""A compiled model, with a name for every element."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.errors import SceneError, refuse
from mime_warp.geometry.poses import pose_of
from mime_warp.robots.mjcf.library import Files, compile_files, files_of, mujoco

T = TypeVar("T")
WORLD = 0  # the body that is `worldbody`
FREE, BALL, SLIDE, HINGE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{k}")) for k in ("FREE", "BALL", "SLIDE", "HINGE")
)
COUNTS = {"joint": "njnt", "camera": "ncam", "equality": "neq"}  # where it is not "n" and the tag


class Member(NamedTuple):
    """A frame or a joint of the tree whose root is the body `tree`."""

    tree: int
    name: str


def read_model(path: Path) -> "Model":
    return _compiled(files_of(path))


@lru_cache(maxsize=2)  # each tree of a model reads it, at each check
def _compiled(files: Files) -> "Model":
    return Model(Path(files[0][0]), *compile_files(files))


def distinct(name: str, taken: Iterable[str]) -> str:
    while name in taken:
        name += "_"
    return name


class Model:
    """`mj` is the `MjModel`, which must not be changed. Elements are known by their index in it."""

    def __init__(self, path: Path, mj: Any, warnings: list[str]) -> None:
        self.path, self.mj, self.warnings = path, mj, warnings
        self._kept: dict[Hashable, Any] = {}

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, made once for this model."""
        if key not in self._kept:
            self._kept[key] = make()
        value: T = self._kept[key]
        return value

    def names(self, tag: str) -> list[str]:
        """One that has none is named as in `geom_3`. A site yields to a body's name: both are frames."""

        def make() -> list[str]:
            kind = getattr(mujoco.mjtObj, f"mjOBJ_{tag.upper()}")
            count = getattr(self.mj, COUNTS.get(tag, f"n{tag}"))
            given = [mujoco.mj_id2name(self.mj, kind, index) for index in range(count)]
            bodies = set(self.names("body") if tag == "site" else ())
            taken = {*given, *bodies}
            return [
                name
                if name and name not in bodies
                else distinct(f"{name}_site" if name else f"{tag}_{k}", taken)
                for k, name in enumerate(given)
            ]

        return self.kept(("names", tag), make)

    def label(self, tag: str, index: int) -> str:
        return f"<{tag}> '{self.names(tag)[index]}'"

    def refusal(self, tag: str, index: int, problem: str, fix: str) -> SceneError:
        return refuse("setting.invalid", f"In '{self.path}', {self.label(tag, index)} {problem}.", fix)

    def has(self, *features: str) -> bool:
        """Whether `<flag>` leaves them all on. Each is named as its attribute is."""
        bits = (int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{each.upper()}")) for each in features)
        return not any(self.mj.opt.disableflags & bit for bit in bits)

    @cached_property
    def roots(self) -> list[int]:
        """The bodies that lie in `worldbody`."""
        return (1 + np.flatnonzero(self.mj.body_parentid[1:] == WORLD)).tolist()

    def within(self, tree: int, bodies: Ints) -> list[int]:
        """The elements of a tree, given the body of each."""
        return np.flatnonzero(self.mj.body_rootid[bodies] == tree).tolist()

    def body(self, index: int) -> Member:
        return Member(int(self.mj.body_rootid[index]), self.names("body")[index])

    def site(self, index: int) -> Member:
        return Member(self.body(self.mj.site_bodyid[index]).tree, self.names("site")[index])

    def joint(self, index: int) -> Member:
        return Member(self.body(self.mj.jnt_bodyid[index]).tree, self.names("joint")[index])

    def pose(self, prefix: str, index: int) -> Floats:
        """(7,) of a body in its parent, or of a geom, a site or a camera in its body."""
        return pose_of(getattr(self.mj, f"{prefix}_pos")[index], getattr(self.mj, f"{prefix}_quat")[index])

    def free_joint(self, body: int) -> int | None:
        joint = int(self.mj.body_jntadr[body])
        return joint if joint >= 0 and self.mj.jnt_type[joint] == FREE else None

    def floats(self, root: int) -> bool:
        """Whether it has a free joint that exerts no force, and so needs no coordinates."""
        if (joint := self.free_joint(root)) is None:
            return False
        mj, own = self.mj, self.mj.dof_jntid == joint
        passive = mj.dof_armature[own], mj.dof_damping[own], mj.dof_frictionloss[own], mj.jnt_stiffness[joint]
        return not any(map(np.any, passive))
