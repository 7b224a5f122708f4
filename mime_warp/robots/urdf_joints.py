"""A URDF's joints."""

import math
from collections.abc import Mapping, Sequence

from mime_warp.errors import suggest
from mime_warp.robots.findings import listed
from mime_warp.robots.trees import Coupling, FrameJoint
from mime_warp.robots.urdf_xml import Element
from mime_warp.settings import LARGEST

TYPES = ("revolute", "continuous", "prismatic", "fixed")
FIXES = {
    "planar": "Replace it with two prismatic joints and a continuous one, with massless links between them.",
    "floating": "Remove it with its parent link, and set `floating = true` on the arm.",
}
UNLIMITED = (-math.inf, math.inf)


def read_joint(joint: Element) -> FrameJoint | None:
    """None if it is fixed."""
    name, kind = joint.text("name"), joint.text("type")
    if kind in FIXES:
        raise joint.refusal(f"a {kind} joint cannot be simulated", FIXES[kind])
    if kind not in TYPES:
        raise joint.refusal(f"'{kind}' is not a type of joint", suggest(kind.lower(), TYPES))
    mimic = joint.find("mimic")
    if kind == "fixed":
        if mimic:
            joint.findings.note("Fixed joints stay fixed in spite of their <mimic>", f"'{name}'")
        return None
    limit, dynamics = joint.optional("limit"), joint.optional("dynamics")
    lower, upper = UNLIMITED if kind == "continuous" else _range(name, limit)
    effort, max_speed = (_bound(limit, key) for key in ("effort", "velocity"))
    return FrameJoint(
        name,
        joint.required("child").text("link"),
        "prismatic" if kind == "prismatic" else "revolute",
        _axis(joint.optional("axis")),
        lower=lower,
        upper=upper,
        effort=effort if effort > 0.0 else math.inf,
        max_speed=max_speed if max_speed > 0.0 else math.inf,
        damping=_resistance(dynamics, "damping"),
        friction=_resistance(dynamics, "friction"),
        _mimic=_coupling(mimic) if mimic else None,
    )


def check_mimics(joints: Sequence[FrameJoint], elements: Mapping[str, Element]) -> None:
    """`joints` are the moving ones, and `elements` are all, by name."""
    moving = {joint.name for joint in joints}
    leaders = {joint.name: joint._mimic.joint for joint in joints if joint._mimic}
    for name, leader in leaders.items():
        if leader not in moving:
            mimic = elements[name].required("mimic")
            if leader in elements:
                error = mimic.refusal(f"'{leader}' is fixed", "Name a moving joint, or fix this one too.")
            else:
                error = mimic.refusal(f"there is no joint '{leader}'", suggest(leader, sorted(moving)))
            mimic.findings.add(error)
    if ring := find_ring(leaders):
        problem = f"joints mimic each other in a ring: {listed(ring)}"
        mimic = elements[ring[0]].required("mimic")
        mimic.findings.add(mimic.refusal(problem, "Remove the <mimic> of the joint that leads."))


def find_ring(successors: Mapping[str, str]) -> list[str]:
    """The names on some cycle, or none."""
    cleared: set[str] = set()
    for name in successors:
        walked: dict[str, int] = {}
        while name in successors and name not in cleared:
            if name in walked:
                return list(walked)[walked[name] :]
            walked[name] = len(walked)
            name = successors[name]
        cleared.update(walked)
    return []


def _axis(axis: Element) -> tuple[float, ...]:
    direction = axis.numbers("xyz", (3,), (1.0, 0.0, 0.0))
    length = math.hypot(*direction)
    if length == 0.0:
        raise axis.refusal("the axis is zero", 'Give a direction, as in xyz="0 0 1", or fix the joint.')
    return tuple(component / length for component in direction)


def _range(name: str, limit: Element) -> tuple[float, float]:
    lower, upper = _bound(limit, "lower"), _bound(limit, "upper")
    # CAD exporters write zeros where no limit was entered, and PyBullet's files write lower > upper for none.
    if lower == upper == 0.0:
        remark = "Joints with no limits, or with both at zero, move without limit"
    elif lower > upper or lower == math.inf or upper == -math.inf:
        remark = "Joints whose lower limit is above the upper move without limit"
    else:
        return lower, upper
    limit.findings.note(remark, f"'{name}'")
    return UNLIMITED


def _bound(limit: Element, key: str) -> float:
    """Files write the largest float for no limit."""
    value = limit.number(key, 0.0, largest=math.inf)
    return value if abs(value) < LARGEST else math.copysign(math.inf, value)


def _resistance(dynamics: Element, key: str) -> float:
    value = dynamics.number(key, 0.0)
    if value < 0.0:
        raise dynamics.refusal(f"a {key} of {value:g} is negative", "Give zero or more.")
    return value


def _coupling(mimic: Element) -> Coupling:
    return Coupling(mimic.text("joint"), mimic.number("multiplier", 1.0), mimic.number("offset", 0.0))
