"""Joints between bodies, against closed forms."""

import numpy as np
import pytest
from scenes import (
    ANGLES,
    NO_GRAVITY,
    RATES,
    G,
    Referee,
    axes_of,
    box,
    first,
    history,
    on_floor,
    refusal_of,
    scene_of,
)
from scipy.special import ellipk

import mime_warp as mw

POSE, TWIST = "body.pose", "body.twist"


def bob(**settings):
    return mw.RigidInertial(**{"mass": 2, "inertia": (0.01, 0.02, 0.025)} | settings)


def rod(start, end, y=0.0, **settings):
    """In the xz plane, with its own x from start to end."""
    (x, z), middle = np.subtract(end, start), np.add(end, start) / 2
    half = -np.arctan2(z, x) / 2
    pose = {"position": (middle[0], y, middle[1]), "orientation": (np.cos(half), 0, np.sin(half), 0)}
    return mw.RigidInertial(shape=box(np.hypot(x, z), 0.02, 0.02), **pose, **settings)


def point_on(sim, node, point):
    pose = first(sim, node, POSE)
    return pose[:3] + axes_of(pose) @ point


def period_of(values, dt):
    rising = np.flatnonzero((values[:-1] < 0) & (values[1:] >= 0))
    times = dt * (rising + values[rising] / (values[rising] - values[rising + 1]))
    return np.diff(times).mean()


@pytest.mark.parametrize("collide", [False, True])
def test_a_hinged_rod_keeps_its_energy_over_ten_turns(collide, record_property):
    nodes = {
        "rod": rod((0, 0), (1, 0), collide=collide, velocity=(0, 1, 0), angular_velocity=(0, 0, 2)),
        "hinge": mw.Joint(type="hinge", a="rod", anchor_a=(-0.5, 0, 0)),
    }
    sim = scene_of(nodes).build()
    assert sim.report()["notes"] == []
    sim.step(3142)
    twist = first(sim, "rod", TWIST)
    energy = (twist[:3] @ twist[:3] + twist[5] ** 2 / 12) / (1 + 4 / 12)
    record_property("energy", energy - 1)
    assert energy == pytest.approx(1, abs=1e-3)
    assert first(sim, "hinge", ANGLES) == pytest.approx(62.84)
    assert point_on(sim, "rod", (-0.5, 0, 0)) == pytest.approx([0, 0, 0], abs=1e-12)


@pytest.mark.parametrize("type", ["hinge", "ball", "distance"])
def test_a_pendulum_swings_with_the_period_of_the_closed_form(type):
    start = 0.5 * np.array([np.sin(1.0), 0, -np.cos(1.0)])
    ends = {"anchor_b": (0, 0, 0)} if type == "distance" else {"anchor_a": -start, "axis": (0, 1, 0)}
    sim = scene_of(
        {"bob": bob(position=start), "joint": mw.Joint(type=type, a="bob", **ends)}, dt=0.002
    ).build()
    [poses] = history(sim, 2500, ("bob", POSE))
    inertia = 0.5 + (0 if type == "distance" else 0.02)
    assert period_of(poses[:, 0], 0.002) == pytest.approx(
        4 * np.sqrt(inertia / G) * ellipk(np.sin(0.5) ** 2), rel=1e-4
    )
    assert np.linalg.norm(poses[:, :3], axis=1) == pytest.approx(0.5, abs=1e-9)
    assert poses[-900:, 0].max() == pytest.approx(start[0], rel=1e-3)


def test_a_top_on_a_ball_joint_precesses():
    top = bob(position=(0.1, 0, 0), inertia=(0.02, 0.01, 0.01), angular_velocity=(300, 0, 0))
    sim = scene_of(
        {"top": top, "tip": mw.Joint(type="ball", a="top", anchor_a=(-0.1, 0, 0))}, dt=2e-4
    ).build()
    sim.run(2.0)
    x, y, z = first(sim, "top", POSE)[:3]
    assert np.arctan2(y, x) == pytest.approx(2 * 2 * G * 0.1 / (0.02 * 300), rel=0.01)
    assert abs(z) < 1e-3


def test_a_slider_runs_down_its_axis_to_its_limit():
    nodes = {"bob": bob(), "rail": mw.Joint(type="slider", a="bob", axis=(1, 0, -1), max=2)}
    sim = scene_of(nodes).build()
    sim.step(50)
    assert first(sim, "bob", TWIST) == pytest.approx([G / 4, 0, -G / 4, 0, 0, 0])
    sim.step(50)
    assert first(sim, "bob", POSE) == pytest.approx([2**0.5, 0, -(2**0.5), 1, 0, 0, 0])


@pytest.mark.parametrize("anchor", [(0, 0, 1), None])
def test_a_spring_oscillates_and_damps_nothing(anchor):
    spring = mw.Joint(type="spring", a="bob", anchor_b=anchor, stiffness=200)
    sim = scene_of({"bob": bob(), "spring": spring}, dt=0.002).build()
    poses, stretches = history(sim, 2000, ("bob", POSE), ("spring", ANGLES))
    assert period_of(poses[:, 2] + G / 100, 0.002) == pytest.approx(2 * np.pi / 10, rel=1e-4)
    assert poses[-400:, 2].min() == pytest.approx(-G / 50, rel=1e-3)
    assert stretches[:, 0] == pytest.approx(-poses[:, 2], abs=1e-4)


def test_a_rope_is_slack_until_it_is_taut():
    nodes = {"bob": bob(), "rope": mw.Joint(type="distance", a="bob", anchor_b=(0, 0, 0.5), max=1)}
    sim = scene_of(nodes).build()
    assert first(sim, "rope", ANGLES) == [0.5]
    sim.step(20)
    assert first(sim, "bob", TWIST)[2] == pytest.approx(-0.2 * G)
    sim.step(50)
    assert first(sim, "bob", POSE)[2] == pytest.approx(-0.5, abs=1e-8)


def test_welded_bodies_turn_as_one():
    nodes = {
        "pair": bob(position=[(-0.5, 0, 0), (0.5, 0, 0), (5, 0, 0)]),
        "weld": mw.Joint(type="fixed", a={"node": "pair", "copy": 0}, b={"node": "pair", "copy": 1}),
        "twist": mw.Wrench(on="pair", torque=(0, 0, 1)),
    }
    sim = scene_of(nodes, dt=1e-3, **NO_GRAVITY).build()
    sim.run(0.5)
    assert sim.read("pair", TWIST)[0, :, 5] == pytest.approx([1 / 1.05, 1 / 1.05, 20])
    assert sim.read("pair", POSE)[0, :2, :3].mean(axis=0) == pytest.approx([0, 0, 0], abs=1e-6)
    assert sim.read("weld", ANGLES).shape == (1, 1, 0)


def four_bar(**settings):
    a, b, c, d = (0, 0), (0.1, 0.17), (0.55, 0.35), (0.5, 0)
    nodes = {
        "crank": rod(a, b, **settings),
        "coupler": rod(b, c, 0.03, **settings),
        "rocker": rod(d, c, **settings),
    }
    ends = {name: np.array([nodes[name].shape.size[0] / 2, 0, 0]) for name in nodes}
    hinges = {
        "a": ("crank", None, -1),
        "b": ("crank", "coupler", 1),
        "c": ("rocker", "coupler", 1),
        "d": ("rocker", None, -1),
    }
    for name, (one, other, end) in hinges.items():
        nodes[name] = mw.Joint(type="hinge", a=one, b=other, anchor_a=end * ends[one], axis=(0, 1, 0))
    return nodes, ends


@pytest.mark.parametrize("collide", [False, True])
@pytest.mark.parametrize("driven", [None, "a", "b", "c", "d"])
def test_a_four_bar_loop_stays_closed(collide, driven, record_property):
    nodes, ends = four_bar(collide=collide)
    if driven:
        order = {"mode": "velocity", "target": 6} if driven in "ab" else {"target": 0.05}
        nodes["drive"] = mw.Drive(joint=driven, **order)
    sim = scene_of(nodes).build()
    worst = 0.0
    for _ in range(1000):
        sim.step()
        gaps = [
            point_on(sim, "crank", -ends["crank"]),
            point_on(sim, "crank", ends["crank"]) - point_on(sim, "coupler", -ends["coupler"] - (0, 0.03, 0)),
            point_on(sim, "rocker", ends["rocker"])
            - point_on(sim, "coupler", ends["coupler"] - (0, 0.03, 0)),
            point_on(sim, "rocker", -ends["rocker"]) - (0.5, 0, 0),
        ]
        worst = max(worst, np.linalg.norm(gaps, axis=1).max())
    record_property("of its size", worst / 0.5)
    assert worst < 1e-6 * 0.5
    a, b, c, d = (first(sim, name, ANGLES)[0] for name in "abcd")
    assert a - b == pytest.approx(d - c, abs=1e-6)
    if driven:
        assert first(sim, driven, ANGLES) == pytest.approx(60 if driven in "ab" else 0.05, rel=5e-3)
    assert sim.report()["unconverged_steps"] == 0


@pytest.mark.parametrize("collide", [False, True])
@pytest.mark.parametrize(("driven", "limited"), ["ab", "ac", "cb", "dc", "dd"])
def test_no_drive_forces_a_limit_through_a_loop(driven, limited, collide):
    """The default gains are for all that the scene has to lift."""
    nodes, _ = four_bar(collide=collide)
    nodes[limited] = nodes[limited].model_copy(update={"min": -0.02, "max": 0.02})
    nodes |= {"drive": mw.Drive(joint=driven, mode="velocity", target=1), "load": bob(mass=1000)}
    sim = scene_of(nodes).build()
    [angles] = history(sim, 100, (limited, ANGLES))
    assert np.abs(angles[20:]) == pytest.approx(0.02, abs=1e-4)
    assert sim.report()["unconverged_steps"] == 0


def test_a_four_bar_loop_stays_closed_while_it_knocks_a_box_about():
    nodes, ends = four_bar()
    nodes["drive"] = mw.Drive(joint="a", mode="velocity", target=-3, effort=20)
    nodes["floor"] = mw.HalfSpace(position=(0, 0, -0.22))
    nodes["box"] = mw.RigidInertial(shape=box(0.1), position=(0, 0, -0.17))
    scene = scene_of(nodes)
    scene.contact_tabular().default_model(0.1)
    referee = Referee(scene, together=[("crank", "coupler", "rocker")])
    for _ in range(200):
        sim = referee.step(1)
        gap = point_on(sim, "rocker", ends["rocker"]) - point_on(
            sim, "coupler", ends["coupler"] - (0, 0.03, 0)
        )
        assert np.linalg.norm([*gap, *point_on(sim, "rocker", -ends["rocker"]) - (0.5, 0, 0)]) < 5e-7
    assert abs(first(sim, "box", POSE)[0]) > 0.05


@pytest.mark.parametrize("type", ["hinge", "slider", "ball"])
def test_a_joint_moves_alike_from_either_end_and_when_it_closes_a_loop(type):
    """The heavier body is the root, and the same joint again closes a loop that changes nothing."""

    def run(masses, doubled=False):
        joint = mw.Joint(type=type, a="a", b="b", anchor_a=(0.2, 0.1, 0), axis=(1, 2, 2))
        nodes = {
            "a": bob(mass=masses[0], orientation=(1, 2, 3, 4)),
            "b": bob(mass=masses[1], position=(0.3, 0, 0.1)),
            "push": mw.Wrench(on="a", force=(1, -2, 1), torque=(0.1, 0.2, -0.1)),
            "joint": joint,
        }
        sim = scene_of(nodes | ({"again": joint} if doubled else {}), dt=5e-4, **NO_GRAVITY).build()
        sim.run(0.5)
        name = "again" if doubled else "joint"
        return np.concatenate(
            [first(sim, *key) for key in ((name, ANGLES), (name, RATES), ("a", POSE), ("b", TWIST))]
        )

    plain = run((2, 2 + 1e-9))
    assert np.abs(plain[0]) > 0.01
    assert run((2 + 1e-9, 2)) == pytest.approx(plain, abs=2e-3)
    assert run((2, 2 + 1e-9), doubled=True) == pytest.approx(plain, abs=1e-5)


def test_a_floating_pair_keeps_its_momentum():
    nodes = {
        "a": bob(velocity=(1, 0, 0)),
        "b": bob(mass=1, position=(0.4, 0, 0), velocity=(1, 0, 0)),
        "hinge": mw.Joint(type="hinge", a="a", b="b", anchor_a=(0.2, 0, 0), axis=(0, 1, 1)),
        "drive": mw.Drive(joint="hinge", mode="velocity", target=3, effort=0.1),
    }
    sim = scene_of(nodes, dt=0.002, **NO_GRAVITY).build()
    sim.run(3.0)
    assert first(sim, "hinge", ANGLES) > 4
    center = (2 * first(sim, "a", POSE)[:3] + first(sim, "b", POSE)[:3]) / 3
    assert center == pytest.approx([3 + 0.4 / 3, 0, 0], abs=1e-4)


def test_a_mimic_joint_is_a_gear():
    nodes = {
        "wheels": bob(position=[(0, 0, 0), (1, 0, 0)]),
        "lead": mw.Joint(type="hinge", a={"node": "wheels", "copy": 0}),
        "gear": mw.Joint(
            type="hinge",
            a={"node": "wheels", "copy": 1},
            mimic={"joint": "lead", "multiplier": -2, "offset": 0.5},
        ),
        "drive": mw.Drive(joint="lead", mode="effort", target=1),
    }
    sim = scene_of(nodes).build()
    assert any("Moved it to 0.5" in note for note in sim.report()["notes"])
    sim.step(10)
    assert sim.read("wheels", TWIST)[0, :, 5] == pytest.approx(np.array([1, -2]) * 0.1 / (5 * 0.025))
    assert first(sim, "gear", ANGLES) == pytest.approx(0.5 - 2 * first(sim, "lead", ANGLES))


def test_drag_acts_implicitly_on_a_jointed_body():
    nodes = {
        "bob": bob(mass=1e-6, inertia=(1e-9,) * 3, position=(0.5, 0, 0)),
        "hinge": mw.Joint(type="hinge", a="bob", anchor_a=(-0.5, 0, 0)),
        "oil": mw.Drag(on="bob", resistance=np.diag([4, 4, 4, 2, 2, 2])),
        "twist": mw.Wrench(on="bob", torque=(0, 0, 3)),
    }
    sim = scene_of(nodes).build()
    sim.step(3)
    assert first(sim, "hinge", RATES) == pytest.approx(3 / (2 + 4 * 0.25))


@pytest.mark.parametrize("type", ["hinge", "ball"])
def test_a_long_chain_falls_and_gains_no_energy(type):
    count, length = 30, 0.03
    nodes = {"links": mw.RigidInertial(
        shape=box(length, 0.01, 0.01), collide=False, position=(length / 2, 0, 0),
        grid={"count": (count, 1, 1), "spacing": (length, 0, 0)},
    )}  # fmt: skip
    for k in range(count):
        ends = {"a": {"node": "links", "copy": k}, "b": {"node": "links", "copy": k - 1} if k else None}
        nodes[f"joint{k}"] = mw.Joint(type=type, anchor_a=(-length / 2, 0, 0), axis=(0, 1, 0), **ends)
    sim = scene_of(nodes).build()
    for _ in range(50):
        sim.step(10)
        heights, twists = sim.read("links", POSE)[0, :, 2], sim.read("links", TWIST)[0]
        assert np.sum(G * heights + 0.5 * np.vecdot(twists[:, :3], twists[:, :3])) < 0.1 * count * G * 0.45


def test_jointed_bodies_are_eased_off_the_floor_as_one():
    scene = on_floor(
        low=mw.RigidInertial(shape=box(0.1), position=(0, 0, 0.05)),
        high=mw.RigidInertial(shape=box(0.1), position=(0.08, 0, 0.1)),
        weld=mw.Joint(type="fixed", a="high", b="low"),
        sled=mw.RigidInertial(shape=box(0.1), position=(1, 0, 0.05)),
        rail=mw.Joint(type="slider", a="sled", axis=(1, 0, 0)),
    )
    referee = Referee(scene, together=[("low", "high")])
    low, high = (first(referee.sim, name, POSE)[:3] for name in ("low", "high"))
    assert 0.05 < low[2] < 0.051
    assert high - low == pytest.approx([0.08, 0, 0.05], abs=1e-12)
    assert first(referee.step(50), "low", "contact.wrench")[2] + first(referee.sim, "high", "contact.wrench")[
        2
    ] == pytest.approx(2 * G, rel=1e-3)


@pytest.mark.parametrize("collide_connected", [False, True])
def test_connected_bodies_touch_only_if_asked(collide_connected):
    nodes = {
        "post": mw.Static(shape=box(0.1)),
        "lid": mw.RigidInertial(shape=box(0.1), position=(0, 0, 0.2)),
        "rail": mw.Joint(type="slider", a="lid", b="post", collide_connected=collide_connected),
    }
    sim = scene_of(nodes).build()
    sim.step(50)
    assert (first(sim, "lid", POSE)[2] > 0.1) == collide_connected


def test_writing_a_jointed_state():
    nodes, _ = four_bar()
    nodes |= {"bob": bob(position=(2, 0, 0)), "pivot": mw.Joint(type="hinge", a="bob", anchor_a=(-0.5, 0, 0))}
    sim = scene_of(nodes).build(worlds=2)
    sim.write({f"pivot/{ANGLES}": [np.pi / 2], f"bob/{TWIST}": (-1, 0, 0, 0, 0, 2)}, worlds=[1])
    assert sim.read("bob", POSE)[:, 0, :2] == pytest.approx(np.array([[2, 0], [1.5, 0.5]]))
    assert sim.read("pivot", RATES).ravel() == pytest.approx([0, 2])
    sim.step(20)
    state = {
        f"{name}/{port}": sim.read(name, port)
        for name in nodes
        for port in ((ANGLES, RATES) if nodes[name].kind == "joint" else (POSE, TWIST))
    }
    for wrong, words in (
        ({f"a/{ANGLES}": [1.0]}, "would be open"),
        ({f"bob/{POSE}": (0, 0, 9, 1, 0, 0, 0)}, "does not let"),
    ):
        with pytest.raises(mw.SceneError, match=words):
            sim.write(wrong)
        assert all(
            sim.read(*path.split("/")) == pytest.approx(value, abs=1e-12) for path, value in state.items()
        )
    sim.step(20)
    later = sim.read("coupler", POSE)
    sim.write(state)
    sim.step(20)
    assert sim.read("coupler", POSE) == pytest.approx(later, abs=5e-3)  # a written state is a cold start


@pytest.mark.parametrize(
    ("joint", "code", "words"),
    [
        ({"type": "hinge", "a": "one", "anchor_b": (0, 0, 1)}, "setting.invalid", "1 m from `anchor_a`"),
        ({"type": "hinge", "a": "two"}, "setting.invalid", "has 2 copies"),
        ({"type": "hinge", "a": {"node": "two", "copy": 2}}, "setting.invalid", "has 2 copies"),
        ({"type": "hinge", "a": "one", "b": "one"}, "setting.invalid", "same as `a`"),
        ({"type": "hinge", "a": "noe"}, "node.unknown", "no node 'noe'"),
        ({"type": "hinge", "a": "one.tip"}, "node.unknown", "no frame 'tip'"),
        ({"type": "hinge", "a": "jelly"}, "read.not-published", "no rigid body"),
        ({"type": "hinge", "a": "floor"}, "setting.invalid", "can move"),
        ({"type": "distance", "a": "one"}, "setting.invalid", "anchors coincide"),
        ({"type": "hinge", "a": "one", "mimic": {"joint": "joint"}}, "graph.cycle", "ring"),
        ({"type": "hinge", "a": "one", "mimic": {"joint": "two"}}, "setting.invalid", "not one hinge"),
    ],
)
def test_a_wrong_joint_is_refused_once(joint, code, words):
    nodes = {
        "one": bob(),
        "two": bob(position=[(1, 0, 0), (2, 0, 0)]),
        "floor": mw.HalfSpace(position=(0, 0, -9)),
    }
    nodes |= {"jelly": mw.SoftBody(shape=box(0.1, cells=(1, 1, 1))), "drive": mw.Drive(joint="joint")}
    refusal = refusal_of(nodes | {"joint": mw.Joint(**joint)})
    assert (refusal.code, refusal.node) == (code, "joint")
    assert words in refusal.message


def hanging_four_bar(crank, rocker, **more):
    """Two bars of those lengths hang 0.5 m apart, and a third joins their ends."""
    nodes = {
        "crank": rod((0, 0), (0, -crank), collide=False),
        "rocker": rod((0.5, 0), (0.5, -rocker), collide=False),
        "coupler": rod((0, -crank), (0.5, -rocker), collide=False),
    }
    half = nodes["coupler"].shape.size[0] / 2
    ends = {
        "a": ("crank", None, -crank / 2),
        "d": ("rocker", None, -rocker / 2),
        "b": ("coupler", "crank", -half),
        "c": ("coupler", "rocker", half),
    }
    for name, (one, other, x) in ends.items():
        nodes[name] = mw.Joint(type="hinge", a=one, b=other, anchor_a=(x, 0, 0), axis=(0, 1, 0))
    return scene_of(nodes | more).build()


def test_a_parallelogram_passes_its_dead_points():
    sim = hanging_four_bar(0.2, 0.2, drive=mw.Drive(joint="a", mode="velocity", target=3, effort=5))
    cranks, rockers = history(sim, 300, ("a", ANGLES), ("d", ANGLES))
    assert cranks[-1] == pytest.approx(9, abs=0.01)
    assert rockers == pytest.approx(cranks, abs=1e-3)


@pytest.mark.parametrize("effort", [5, 20, np.inf])
def test_a_rocker_that_is_sent_past_its_reach_stalls_there(effort):
    track = {"times": [0, 1], "values": [0, 1]}
    sim = hanging_four_bar(0.1, 0.3, drive=mw.Drive(joint="d", target=track, effort=effort))
    angles, rates = history(sim, 200, ("d", ANGLES), ("a", RATES))
    assert np.abs(rates).max() < 40 and np.abs(rates[-20:]).max() < 0.2
    assert not sim.report()["unconverged_steps"]
    # The crank then folds back along the coupler, so the rocker's end is that much nearer to its pivot.
    end = 0.5 - 0.3 * np.sin(angles.max()), 0.3 * np.cos(angles.max())
    assert np.hypot(*end) == pytest.approx(np.hypot(0.5, 0.2) - 0.1, abs=1e-3)
    assert angles[-1] == pytest.approx(angles.max(), abs=0.01)


def test_a_chain_that_whips_out_of_its_plane_gains_no_energy():
    nodes = {}
    for k in range(12):
        link = {"position": (0.05 + 0.1 * k, 0, 0), "angular_velocity": (0, 0, k % 2), "collide": False}
        nodes[f"link{k}"] = mw.RigidInertial(shape=box(0.09, 0.02, 0.02), **link)
        nodes[f"joint{k}"] = mw.Joint(
            type="ball", a=f"link{k}", b=f"link{k - 1}" if k else None, anchor_a=(-0.05, 0, 0)
        )
    sim = scene_of(nodes, dt=0.002).build()
    sim.run(3.0)
    poses, twists = (np.array([first(sim, f"link{k}", port) for k in range(12)]) for port in (POSE, TWIST))
    assert np.sum(G * poses[:, 2] + 0.5 * np.vecdot(twists[:, :3], twists[:, :3])) < 0.1 * 12 * G * 0.6


def test_a_kinematic_joint_falls_behind_where_a_limit_holds_it():
    nodes = {
        "gantry": mw.LabxGantry(displacement={"times": [0, 1], "values": [0, 1]}),
        "bob": bob(),
        "rail": mw.Joint(type="slider", a="bob", axis=(1, 0, 0), max=0.1),
        "weld": mw.Joint(type="fixed", a="bob", b="gantry.carriage"),
    }
    sim = scene_of(nodes).build()
    sim.run(0.5)
    assert first(sim, "rail", ANGLES) == pytest.approx(0.1, abs=1e-4)
    assert "'gantry': It fell behind" in sim.report()["notes"][0]


def test_a_pose_that_its_joint_allows_can_be_written_and_a_length_cannot():
    nodes = {
        "bob": bob(position=(0.5, 0, 0)),
        "pivot": mw.Joint(type="hinge", a="bob", anchor_a=(-0.5, 0, 0)),
        "tie": mw.Joint(type="spring", a="bob", anchor_b=(1, 0, 0)),
    }
    sim = scene_of(nodes).build()
    sim.write({f"bob/{POSE}": (0, 0.5, 0, 1, 0, 0, 1)})
    assert first(sim, "pivot", ANGLES) == pytest.approx(np.pi / 2)
    with pytest.raises(mw.SceneError, match="follow from the bodies"):
        sim.write({f"tie/{ANGLES}": [0.3]})


def test_two_joints_that_mimic_each_other_are_refused():
    nodes = {"a": bob(), "b": bob()}
    nodes |= {
        name: mw.Joint(type="hinge", a=body, mimic={"joint": other}) for name, body, other in ("jak", "kbj")
    }
    assert refusal_of(nodes).code == "graph.cycle"
