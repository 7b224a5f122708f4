"""RigWorks documents, and bare URDFs, as scenes."""

import json
import math
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scenes import G, first, history

import mime_warp as mw
from mime_warp.cli.main import main
from mime_warp.importers.scene_file import read_scene

NAMES = {
    "transform": "rig.spatial.transform",
    "relationship": "rig.spatial.relationship",
    "body": "rig.sim.rigidbody",
    "mesh": "rig.geometry.mesh",
    "clip": "rig.anim.clip",
    "track": "rig.anim.track",
}
HALF = math.sqrt(0.5)
QUARTER_ABOUT_Z = [0, 0, 1, 1]  # not normalised
BOX = {"kind": "box", "halfExtents": [0.1, 0.2, 0.3]}
BALL = {"kind": "sphere", "radius": 0.1}
STATIC = {"bodyType": "static"}
CORNERS = [[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)]
QUADS = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
CUBE = {
    "mode": "triangles",
    "positions": np.ravel(CORNERS).tolist(),
    "loops": np.ravel(QUADS).tolist(),
    "loopSizes": [4] * 6,
}
SHEET = {"mode": "triangles", "positions": [0, 0, 0, 1, 0, 0, 0, 0, 1]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def entity(id_, parent=None, at=None, **components):
    if parent:
        components["relationship"] = {"parent": parent}
    if at:
        components["transform"] = {"position": at, **components.get("transform", {})}
    named = {NAMES.get(k, k if "." in k else f"rig.sim.{k}"): fields for k, fields in components.items()}
    return {"id": id_, "components": named}


def text_of(*entities, unit="m", **top):
    return json.dumps(
        {"rig": "1.0.0", "document": {"defaultUnit": unit}, "entities": entities} | top, indent=1
    )


def load(*entities, **top):
    Path("scene.rig").write_text(text_of(*entities, **top))
    return mw.load("scene.rig")


def refusals(*entities, **top):
    with pytest.raises(mw.SceneError) as caught:
        load(*entities, **top)
    return caught.value.refusals


def noted(scene, *words):
    return any(all(word in note for word in words) for note in scene._description.notes)


def near(value, expected):
    return np.allclose(value, expected, rtol=1e-9, atol=1e-12)


def model(scene, one, other):
    return scene._description.contacts.model_for(
        *(scene.nodes[name].contact_element for name in (one, other))
    )


def pair(kind="hinge", **fields):
    """`link` is at (1, 2, 0), turned so that its x is the world's y."""
    return (
        entity("base", at=[1, 0, 0], body=STATIC, collider=BOX),
        entity("link", at=[1, 2, 0], transform={"rotation": QUARTER_ABOUT_Z}, body={}, collider=BALL),
        entity("joint", joint={"kind": kind, "a": "link", "b": "base"} | fields),
    )


def animated(times, values, kind="hinge", **clip):
    track = {"clip": "clip", "target": "drive", "propertyKey": "target", "stride": 1}
    return (
        *pair(kind),
        entity("drive", actuator={"joint": "joint"}),
        entity("clip", clip={"duration": 2} | clip),
        entity("track", track=track | {"times": times, "values": values}),
    )


def measured_in(unit, per_metre):
    """Every field with a length in its dimension. The numbers are exact in binary, in all units."""

    def size(value, power=1):
        return (np.array(value) * per_metre**power).tolist()

    slider = {"kind": "slider", "a": "cart", "b": "rail", "anchorA": size([0, 0.125, 0]), "damping": 2}
    travel = {"min": size(-0.5), "max": size(0.5), "position": size(0.25), "velocity": size(0.125)}
    cart = {"inertia": size([0.5, 0.5, 0.25, 0.125, 0, 0], 2), "centerOfMass": size([0, 0.125, 0])}
    track = {"clip": "clip", "target": "drive", "propertyKey": "target", "stride": 1, "times": [0, 1]}
    return load(
        entity("world", world={"gravity": size([0, -9.75, 0])}),
        entity("rail", collider={"kind": "box", "halfExtents": size([1, 0.125, 0.25])}),
        entity("cart", at=size([0, 1, 0]), body=cart | {"velocity": size([0, 0.125, 0])}),
        entity(
            "bumper",
            "cart",
            size([0.5, 0, 0]),
            collider={"kind": "sphere", "radius": size(0.125), "offset": size([0, 0, 0.25])},
        ),
        entity(
            "pill",
            at=size([2, 0, 0]),
            body={"gravity": size([1, 0, 0])},
            collider={"kind": "capsule", "radius": size(0.125), "height": size(0.5)},
        ),
        entity(
            "block",
            at=size([3, 0, 0]),
            mesh=CUBE | {"positions": size(CUBE["positions"])},
            collider={"kind": "mesh"},
        ),
        entity("slide", joint=slider | travel),
        entity("drive", actuator={"joint": "slide", "maxSpeed": size(0.5), "effort": 30, "stiffness": 900}),
        entity("clip", clip={"duration": 1}),
        entity("track", track=track | {"values": size([0.25, 0.5])}),
        unit=unit,
    )


# The world and the hierarchy


def test_the_world_has_y_up_and_lasts_a_second_past_its_longest_clip():
    plain = load(entity("ball", body={}, collider=BALL))
    assert (plain.dt, plain.duration, plain._description.settings.up, plain._description.notes) == (
        0.01,
        1.0,
        "y",
        [],
    )
    assert plain._description.settings.gravity == (0, -G, 0)
    clips = [entity(f"clip{seconds}", clip={"duration": seconds}) for seconds in (2, 3)]
    scene = load(entity("world", world={"stepSeconds": 0.005, "gravity": [0, 0, -1]}), *clips)
    assert (scene.dt, scene.duration, scene._description.settings.gravity) == (0.005, 4.0, (0, 0, -1))
    assert not scene.nodes and noted(scene, "No entity")


@pytest.mark.parametrize(("unit", "per_metre"), [("mm", 1000), ("cm", 100)])
def test_the_unit_makes_no_difference(unit, per_metre):
    assert measured_in(unit, per_metre) == measured_in("m", 1)


def test_inches_and_units_that_are_easily_mistaken():
    ball = entity("ball", at=[10, 0, 0], body={}, collider={"kind": "sphere", "radius": 1, "density": 3})
    scene = load(ball, entity("world", world={"gravity": [0, -9.81, 0]}), unit="in")
    assert near(scene.nodes["ball"].position, [0.254, 0, 0]) and near(scene.nodes["ball"].mass, 4 * math.pi)
    assert noted(scene, "kg/in^3") and noted(scene, "9.81 in/s^2")


def test_transforms_compose_through_parents_in_any_order():
    scene = load(
        entity("box", "group", [1, 0, 0], body={"angularVelocityDegrees": [0, 180, 0]}, collider=BOX),
        entity("group", at=[0, 0, 5], transform={"rotation": QUARTER_ABOUT_Z, "scale": [2, 3, -1]}),
    )
    box = scene.nodes["box"]
    assert near(box.position, [0, 2, 5]) and near(box.orientation, [HALF, 0, 0, HALF])
    assert near(box.shape.size, [0.4, 1.2, 0.6]) and near(box.angular_velocity, [0, math.pi, 0])
    assert list(scene.nodes) == ["box"]


def test_what_no_primitive_can_be_is_meshed():
    scene = load(
        entity("egg", transform={"scale": [1, 2, -3]}, body={"mass": 5}, collider=BALL),
        entity("group", at=[5, 0, 0], transform={"scale": [2, 1, 1], "shear": [0.5, 0, 0]}),
        entity("rhomb", "group", transform={"rotation": [0, 0, 0.3, 1]}, collider=BOX),
    )
    egg = scene.nodes["egg"]
    assert near(egg.shape.vertices.max(axis=0), [0.1, 0.2, 0.3]) and not egg.shape.notes
    assert near(egg.inertia, np.diag([0.13, 0.10, 0.05]))
    assert near(scene.nodes["rhomb"].shape.volume, 2 * 0.048) and noted(scene, "`shear`", "'group'")


def test_a_deep_chain_of_parents():
    chain = [entity(f"n{k}", f"n{k - 1}" if k else None, [0.001, 0, 0]) for k in range(3000)]
    scene = load(entity("ball", "n2999", collider=BALL), *reversed(chain))
    assert near(scene.nodes["ball"].position, [3, 0, 0])


# Bodies


def test_a_capsule_lies_along_y_about_its_offset_and_the_body_keeps_its_axes():
    capsule = {"kind": "capsule", "radius": 0.1, "height": 1, "offset": [2, 0, 0]}
    pill = load(entity("pill", body={}, collider=capsule)).nodes["pill"]
    mesh = pill.shape.to_mesh(False)
    assert near(mesh.vertices.max(axis=0), [2.1, 0.5, 0.1])
    assert near(pill.orientation, [1, 0, 0, 0])
    assert pill.mass == 1 and near(pill.center_of_mass, [2, 0, 0])
    assert np.allclose(pill.inertia, mesh.inertia(1 / mesh.volume), rtol=0.03, atol=1e-9)


def test_a_compound_has_the_mass_of_all_its_colliders():
    scene = load(
        entity(
            "bell",
            at=[0, 1, 0],
            transform={"rotation": QUARTER_ABOUT_Z},
            body={},
            collider=BALL | {"density": 3000},
        ),
        entity("group", "bell", [1, 0, 0]),
        entity("far", "group", [1, 0, 0], collider=BALL | {"density": 1000}),
        entity("zone", "bell", [9, 0, 0], collider=BOX | {"sensor": True}),
    )
    bell, far = scene.nodes["bell"], scene.nodes["far"]
    mass = 4000 * 4 / 3 * math.pi * 0.1**3
    assert near(bell.mass, mass) and near(bell.center_of_mass, [0.5, 0, 0])
    assert near(bell.inertia, mass * np.diag([0.004, 0.754, 0.754]))
    assert (far.kind, far.mount.node, far.mass, far.density) == ("part", "bell", None, None)
    assert near(far.position, [2, 0, 0]) and far.collide and not scene.nodes["zone"].collide


def test_given_mass_properties_win():
    body = {"mass": 2, "inertia": [4, 5, 6, 0.1, 0.2, 0.3], "centerOfMass": [0, 0.1, 0]}
    scene = load(entity("box", body=body, collider=BOX | {"density": 10}))
    box = scene.nodes["box"]
    assert near(box.inertia, [[4, 0.1, 0.2], [0.1, 5, 0.3], [0.2, 0.3, 6]])
    assert (box.mass, box.center_of_mass) == (2, (0, 0.1, 0)) and noted(scene, "`density`")


def test_a_body_with_nothing_solid_gets_an_inertia_and_a_note():
    scene = load(entity("ghost", body={}), entity("leaf", body={}, mesh=SHEET, collider={"kind": "mesh"}))
    assert scene.nodes["ghost"].shape is None and noted(scene, "ball of water", "'ghost'", "'leaf'")
    assert scene.nodes["leaf:collider"].mount.node == "leaf"


def test_mesh_colliders():
    triangles = [corner for a, b, c, d in QUADS for corner in (a, b, c, a, c, d)]
    scene = load(
        entity("loops", body={}, mesh=CUBE, collider={"kind": "mesh"}),
        entity(
            "asset",
            at=[9, 9, 9],
            mesh={"mode": "triangles", "positions": CUBE["positions"], "indices": triangles},
        ),
        entity("borrowed", at=[3, 0, 0], collider={"kind": "mesh", "mesh": "asset"}),
        entity(
            "soup",
            at=[6, 0, 0],
            mesh={"mode": "triangles", "positions": np.ravel(np.array(CORNERS)[triangles]).tolist()},
            collider={"kind": "mesh"},
        ),
        entity("sketch", mesh={"mode": "lines", "positions": []}),
    )
    for name in ("loops", "borrowed", "soup"):
        assert near(scene.nodes[name].shape.volume, 1) and near(scene.nodes[name].shape.center_of_mass, 0.5)
    assert scene._description.notes == ["Meshes that no collider uses are not shown: 'sketch'."]


def test_fixed_things_are_static():
    scene = load(
        entity("wall", collider=BOX),
        entity("shelf", body=STATIC),
        entity("board", "shelf", [0, 1, 0], collider=BOX),
        entity("lift", body={"bodyType": "kinematic"}, collider=BOX),
        entity("belt", body={"bodyType": "kinematic", "velocity": [1, 0, 0]}, collider=BOX),
    )
    assert {name: node.kind for name, node in scene.nodes.items()} == dict.fromkeys(
        ["wall", "board", "lift", "belt"], "static"
    )
    assert noted(scene, "`velocity`", "'belt'") and not noted(scene, "'lift'")


def test_helper_nodes_never_take_an_id():
    scene = load(
        entity(
            "arm",
            body={"gravityScale": 0},
            collider=BALL,
            joint={"kind": "hinge", "a": "arm", "b": "arm:gravity"},
            actuator={"joint": "arm"},
        ),
        entity("arm:gravity", at=[1, 0, 0], collider=BALL),
    )
    assert {name: node.kind for name, node in scene.nodes.items()} == {
        "arm": "rigid_inertial", "arm:gravity": "static", "arm:gravity2": "wrench", "arm:joint": "joint",
        "arm:actuator": "rig.sim.actuator",
    }  # fmt: skip
    assert scene.nodes["arm:actuator"].joint.node == "arm:joint" and noted(scene, "'arm:joint'")


def test_each_physical_field_that_is_not_honoured_has_a_note():
    bounce = {"restitution": 0.5, "restitutionThreshold": 1}
    scene = load(
        entity("ball", body={"lockRotation": True, "canSleep": True}, collider=BALL | bounce | {"height": 1}),
        entity("post", **{"x.mine": 3, "rig.meta.named": {"name": 1}, "rig.sim.rigidBody": {}}),
        entity(
            "joint",
            joint={
                "kind": "ball",
                "a": "ball",
                "b": "post",
                "breakForce": 9,
                "swingDegrees": 30,
                "min": 0,
                "velocity": 0,
            },
        ),
    )
    for field in [
        "restitutionThreshold",
        "lockRotation",
        "canSleep",
        "height",
        "breakForce",
        "swingDegrees",
        "min",
    ]:
        assert noted(scene, f"`{field}`"), field
    assert noted(scene, "rig.sim.rigidBody", "'rig.sim.rigidbody'?") and len(scene._description.notes) == 8


# Contact


@pytest.mark.parametrize(
    ("rules", "friction"),
    [
        (("average", "average"), 0.85),
        (("average", "minimum"), 0.2),
        (("multiply", "minimum"), 0.3),
        (("multiply", "maximum"), 1.5),
    ],
)
def test_friction_combines(rules, friction):
    scene = load(
        entity("ice", collider=BOX | {"friction": 0.2, "frictionCombine": rules[0]}),
        entity("tyre", body={}, collider=BALL | {"friction": 1.5, "frictionCombine": rules[1]}),
        entity("plain", body={}, collider=BALL),
    )
    assert near(model(scene, "ice", "tyre").friction, friction)
    assert near(model(scene, "ice", "plain").friction, {"average": 0.35, "multiply": 0.1}[rules[0]])
    assert model(scene, "plain", "plain").friction == 0.5


@pytest.mark.parametrize(("rule", "restitution"), [("average", 0.4), ("minimum", 0), ("maximum", 0.8)])
def test_restitution_combines(rule, restitution):
    scene = load(
        entity("floor", collider=BOX | {"restitutionCombine": rule}),
        entity("ball", body={}, collider=BALL | {"restitution": 0.8}),
    )
    assert model(scene, "floor", "ball").restitution == restitution
    assert model(scene, "ball", "ball").restitution == 0.8 and not noted(scene, "restitution")


def test_a_ball_bounces_by_its_restitution():
    bounce = {"restitution": 0.8}
    floor, ball = (
        entity("floor", collider=BOX | bounce),
        entity("ball", at=[0, 1.3, 0], body={}, collider=BALL | bounce),
    )
    [poses] = history(load(floor, ball).build(), 100, ("ball", "body.pose"))
    assert poses[np.argmin(poses[:, 1]) :, 1].max() - 0.3 == pytest.approx(0.8**2, rel=0.03)


def test_each_of_two_colliders_must_have_the_other_in_its_mask():
    fields = {"plain": {}, "shy": {"layer": 1, "mask": 0b110}, "top": {"layer": 2, "mask": -1}}
    scene = load(*(entity(name, body={}, collider=BALL | each) for name, each in fields.items()))
    assert not model(scene, "plain", "shy").enabled
    assert model(scene, "shy", "top").enabled and model(scene, "plain", "top").enabled


@pytest.mark.parametrize("self_collide", [False, True])
def test_an_articulation(self_collide):
    scene = load(
        entity("root", body={}, collider=BALL, articulation={"selfCollide": self_collide, "fixedBase": True}),
        entity("child", "root", body={}, collider=BALL),
        *(entity(name, body={}, collider=BALL) for name in ("joined", "load")),
        entity("elbow", joint={"kind": "hinge", "a": "joined", "b": "child"}),
        entity("rope", joint={"kind": "distance", "a": "load", "b": "joined", "anchorA": [1, 0, 0]}),
    )
    assert model(scene, "root", "child").enabled == model(scene, "root", "joined").enabled == self_collide
    assert model(scene, "root", "load").enabled
    weld = scene.nodes["root:fixedBase"]
    assert (weld.type, weld.a.node, weld.b) == ("fixed", "root", None)


@pytest.mark.parametrize("collide", [False, True])
def test_a_joint_keeps_a_body_from_all_of_a_static_compound(collide):
    scene = load(
        *pair(collideConnected=collide), entity("post", "base", collider=BOX), entity("wall", collider=BOX)
    )
    assert model(scene, "link", "post").enabled == scene.nodes["joint"].collide_connected == collide
    assert model(scene, "link", "wall").enabled


# Joints


def test_a_hinge_is_in_radians_about_y_at_the_origin_of_a():
    scene = load(*pair(min=-90, max=45, position=30, velocity=180))
    joint = scene.nodes["joint"]
    assert (joint.a.node, joint.b.node, joint.axis, joint.anchor_a, joint.anchor_b) == (
        "link",
        "base",
        (0, 1, 0),
        (0, 0, 0),
        None,
    )
    assert near([joint.min, joint.max, joint.position, joint.velocity], np.radians([-90, 45, 30, 180]))
    assert near(scene.nodes["link"].orientation, [HALF, 0, 0, HALF]) and not scene._description.notes


def test_anchors():
    for anchors in (
        {"anchorB": [0, 1, 0]},
        {"anchorA": [-1, 0, 0]},
        {"anchorA": [-1, 0, 0], "anchorB": [0, 1, 0]},
    ):
        scene = load(*pair(**anchors))
        assert near(scene.nodes["joint"].anchor_a, [-1, 0, 0]) and not scene._description.notes
    assert noted(load(*pair(anchorA=[-1, 0, 0], anchorB=[0, 1.0001, 0])), "all but meet")
    [refusal] = refusals(*pair(anchorA=[-1, 0, 0], anchorB=[0, 1.5, 0]))
    assert "rig.sim.joint.anchorB" in refusal.message and "0.5 m" in refusal.message


def test_a_slider_with_two_anchors_is_as_far_along_as_they_lie_apart():
    fields = {"axis": [2, 0, 0], "anchorA": [0, 0, 0], "anchorB": [0, 0.5, 0]}
    assert near(load(*pair("slider", **fields)).nodes["joint"].position, 1.5)
    scene = load(*pair("slider", position=1, **fields))
    assert scene.nodes["joint"].position == 1 and noted(scene, "`position`")


def test_an_end_with_no_node_is_the_world_or_the_body_above_it():
    marks = (
        entity("hook", at=[0, 5, 0]),
        entity("tip", "link", [1, 0, 0], transform={"rotation": QUARTER_ABOUT_Z}),
    )
    rope = load(*pair("distance", a="tip", b="hook", anchorA=[1, 0, 0]), *marks).nodes["joint"]
    assert (rope.a.node, rope.b) == ("link", None)
    assert near(rope.anchor_a, [1, 1, 0]) and near(rope.anchor_b, [0, 5, 0])
    assert near(load(*pair(a="tip"), *marks).nodes["joint"].axis, [-1, 0, 0])
    reversed_ = load(*pair(a="hook", b="link", min=0), *marks).nodes["joint"]
    assert (reversed_.a.node, reversed_.b, reversed_.min) == ("link", None, 0)
    assert near(reversed_.axis, [-1, 0, 0]) and near(reversed_.anchor_a, [3, 1, 0])


def test_distances_are_lengths_and_springs_extensions():
    scene = load(*pair("distance", min=1, max=3, position=2, stiffness=5))
    rod = scene.nodes["joint"]
    assert (rod.min, rod.max, rod.anchor_a, rod.anchor_b) == (1, 3, (0, 0, 0), (0, 0, 0))
    assert scene._description.notes == ["`stiffness` is not honoured on a distance joint: 'joint'."]
    scene = load(*pair("spring", min=1.5, max=3, position=1, stiffness=5))
    spring = scene.nodes["joint"]
    assert (spring.min, spring.max, spring.position, spring.stiffness) == (-0.5, 1, 0, 5)
    assert noted(scene, "`position`")


def test_a_mimic_converts_between_degrees_and_lengths():
    rack = {
        "kind": "slider",
        "a": "rack",
        "b": "base",
        "mimic": "joint",
        "mimicMultiplier": 2,
        "mimicOffset": 5,
    }
    others = entity("rack", body={}, collider=BALL), entity("slide", joint=rack)
    mimic = load(*pair(), *others, unit="mm").nodes["slide"].mimic
    assert mimic.joint.node == "joint" and near(
        [mimic.multiplier * math.radians(1), mimic.offset], [0.002, 0.005]
    )
    for leader in (pair("ball"), pair(mimic="slide")):
        scene = load(*leader, *others)
        assert scene.nodes["slide"].mimic is None and noted(scene, "`mimic`", "'slide'")


def test_a_joint_that_moves_nothing_is_skipped_with_its_actuator():
    scene = load(*pair(a="wall"), entity("wall", collider=BOX), entity("drive", actuator={"joint": "joint"}))
    assert not {"joint", "drive"} & scene.nodes.keys() and noted(scene, "'joint'") and noted(scene, "'drive'")


# Actuators and tracks


@pytest.mark.parametrize(
    ("kind", "mode", "target", "speed"),
    [("hinge", "position", 30, 90), ("slider", "velocity", 0.03, 0.09), ("distance", "effort", 30, 0.09)],
)
def test_an_actuator_keeps_degrees_and_takes_metres(kind, mode, target, speed):
    fields = {"joint": "joint", "mode": mode, "target": 30, "maxSpeed": 90, "effort": 4, "stiffness": 7}
    drive = load(*pair(kind), entity("drive", actuator=fields), unit="mm").nodes["drive"]
    assert drive == mw.RigSimActuator(**fields | {"target": target, "maxSpeed": speed})


@pytest.mark.parametrize(
    ("wrap", "times", "values", "period"),
    [
        ("once", [0, 1, 2], [0, 10, 20], None),
        ("loop", [0, 1, 2], [0, 10, 20], 2),
        ("ping-pong", [0, 1, 2, 3, 4], [0, 10, 20, 10, 0], 4),
    ],
)
def test_a_track_is_cut_to_its_clip_and_wrapped(wrap, times, values, period):
    track = load(*animated([0, 1, 3], [0, 10, 30], wrap=wrap)).nodes["drive"].target
    assert (track.times.tolist(), track.values.tolist(), track.period) == (times, values, period)


def test_a_track_may_jump_and_a_clip_may_be_an_instant():
    track = load(*animated([0, 1, 1], [0, 0, 40])).nodes["drive"].target
    assert np.interp([0.999, 1], track.times, track.values).tolist() == [0, 40]
    track = load(*animated([0, 1], [5, 9], duration=0, wrap="ping-pong")).nodes["drive"].target
    assert (track.values.tolist(), track.period) == ([5], None)


def test_other_tracks_on_physics_have_a_note():
    def track(id_, target, key):
        fields = {"clip": "clip", "times": [0], "values": [1], "stride": 1}
        return entity(id_, track=fields | {"target": target, "propertyKey": key})

    scene = load(
        *animated([0], [3]),
        *(entity("lamp"), entity("group"), entity("crate", "group", collider=BOX)),
        *(track("second", "drive", "target"), track("diet", "link", "mass")),
        *(track("carry", "group", "position"), track("swing", "lamp", "position")),
    )
    assert all(noted(scene, f"'{name}'") for name in ("second", "diet", "carry"))
    assert not noted(scene, "'swing'") and scene.nodes["drive"].target.values.tolist() == [3]


# Refusals


def test_all_faults_are_told_together():
    found = refusals(
        entity("twin"),
        entity("twin"),
        entity("egg", "hen"),
        entity("hen", "egg"),
        entity("link", body={"mas": 1, "drag": 2}, collider={"kind": "sphere"}),
        entity("joint", joint={"a": "lnk", "b": "link", "min": "low"}),
        entity("drive", actuator={"joint": "link", "effort": 0}),
        {"component": {}},
        document={"defaultunit": "mm"},
    )
    expected = [
        ("node.duplicate", "entity 'twin', entities[1].id", "Rename"),
        ("graph.cycle", "entity 'egg', rig.spatial.relationship.parent", "another parent"),
        ("setting.invalid", "entity 'link', rig.sim.rigidbody.mas:", "'mass'"),
        ("setting.invalid", "entity 'link', rig.sim.rigidbody.drag", "0 to 1"),
        ("setting.invalid", "entity 'link', rig.sim.collider.radius", "Add it"),
        ("setting.invalid", "entity 'joint', rig.sim.joint.kind", "Add it"),
        ("setting.invalid", "entity 'joint', rig.sim.joint.min", "a number"),
        ("node.unknown", "entity 'joint', rig.sim.joint.a", "'link'"),
        ("setting.invalid", "entity 'drive', rig.sim.actuator.effort", "above zero"),
        ("setting.invalid", "entity 'drive', rig.sim.actuator.joint", "has one"),
        ("setting.invalid", "entities[7].id", "Add it"),
        ("setting.invalid", "entities[7].component", "'components'"),
        ("setting.invalid", "document.defaultunit", "'defaultUnit'"),
    ]
    assert len(found) == len(expected)
    for code, place, fix in expected:
        assert any(
            r.code == code and f"In 'scene.rig', {place}" in r.message and fix in r.fix for r in found
        ), place


@pytest.mark.parametrize(
    ("components", "place"),
    [
        ({"body": {"mass": 0}}, "rigidbody.mass"),
        ({"body": {"mass": math.nan}}, "rigidbody.mass"),
        ({"body": {"inertia": [1, 1, 1, 2, 0, 0]}}, "rigidbody.inertia"),
        ({"body": []}, "rigidbody: it is not a table"),
        ({"relationship": {}}, "relationship.parent"),
        ({"transform": {"rotation": [0, 0, 0, 0]}}, "transform.rotation"),
        ({"transform": {"scale": [1, 0, 1]}, "collider": BOX}, "transform.scale"),
        ({"collider": {"kind": "capsule", "radius": 1, "height": 1}}, "collider.height"),
        ({"collider": BALL | {"layer": 32}}, "collider.layer"),
        ({"collider": {"kind": "mesh"}}, "collider.mesh"),
        ({"collider": {"kind": "mesh"}, "mesh": SHEET | {"mode": "lines"}}, "collider.mesh"),
        ({"collider": {"kind": "mesh"}, "mesh": SHEET | {"indices": [0, 0, 1]}}, "collider.mesh"),
        ({"mesh": SHEET | {"indices": [0, 1, 3]}}, "mesh.indices"),
        ({"mesh": CUBE | {"loopSizes": [4]}}, "mesh.loopSizes"),
        ({"joint": {"kind": "ball", "a": "it", "b": "it"}}, "joint.b"),
        ({"acme.thing": {}}, "acme.thing"),
    ],
)
def test_a_refusal_names_its_place(components, place):
    [refusal] = refusals(entity("it", **components))
    assert refusal.node == "it" and place in refusal.message and refusal.fix


def test_tracks_that_do_not_add_up():
    assert "track.values" in refusals(*animated([0, 1], [0]))[0].message
    assert "track.times" in refusals(*animated([1, 0], [0, 1]))[0].message


def test_a_later_major_version_is_all_that_is_told():
    [refusal] = refusals(entity("it", body={"spin": 1}), rig="2.0.0")
    assert "2.0.0" in refusal.message and "Upgrade" in refusal.fix
    assert load(*pair(), rig="1.7.2") == load(*pair(), rig="0.34.0")


# Files


def packed(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile("scene.rigz", "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return "scene.rigz"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_form_of_a_file_gives_one_scene(encoding):
    data = text_of(*pair()).replace("\n", "\r\n").encode(encoding)
    for name in ("a.json", "a.RIG"):
        Path(name).write_bytes(data)
    litter = {"__MACOSX/robot/._a.rig": b"\0", "robot/._a.rig": b"\0", "robot/data/skin.png": b"\0"}
    archive = packed({"robot/a.rig": data} | litter)
    assert mw.load("a.json") == mw.load("a.RIG") == mw.load(archive) == load(*pair())
    assert not Path("robot").exists()


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"data/a.png": ""}, "no .rig"),
        ({"a.rig": "{}", "b.rig": "{}"}, "'a.rig', 'b.rig'"),
        ({"a.rig": "{}", "../b": ""}, "leads out"),
        ({"a.rig": "{}", "data\\..\\..\\b": ""}, "leads out"),
        ({"/a.rig": "{}"}, "leads out"),
        ({"a.rig": "{,}"}, "line 1"),
    ],
)
def test_archives_that_are_refused(members, words):
    with pytest.raises(mw.SceneError, match=words):
        mw.load(packed(members))


def test_archives_that_swell_or_are_damaged():
    with pytest.raises(mw.SceneError, match="would expand"):
        mw.load(packed({"a.rig": b" " * (40 << 20)}))
    with pytest.raises(mw.SceneError, match="deflate"):
        mw.load(packed({"a.rig": "{}"}, zipfile.ZIP_BZIP2))
    data = Path(packed({"a.rig": text_of(*pair())})).read_bytes()
    for damaged in (data[:100], data[:50] + bytes(20) + data[70:], b"{}"):
        Path("scene.rigz").write_bytes(damaged)
        with pytest.raises(mw.SceneError, match="damaged"):
            mw.load("scene.rigz")


def test_an_imported_scene_can_be_set_and_saved():
    scene = measured_in("mm", 1000)
    for name in ("saved.toml", "saved.json"):
        scene.save(name)
        assert mw.load(name) == scene
    assert read_scene(Path("scene.rig"), ["nodes.drive.effort=3"]).nodes["drive"].effort == 3


URDF = """<robot name="r"><link name="base"/><link name="tip">
<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
<collision><geometry><mesh filename="package://absent/tip.stl"/></geometry></collision></link>
<joint name="pin" type="continuous"><parent link="base"/><child link="tip"/></joint></robot>"""


def test_a_urdf_is_one_arm_and_its_refusal_gives_the_way_on():
    path = Path("my arm.v2.urdf")
    path.write_text(URDF)
    with pytest.raises(mw.SceneError) as caught:
        mw.load(path)
    [refusal] = caught.value.refusals
    scene = read_scene(path, shlex.split(refusal.fix.partition("--set")[2]))
    assert scene.dt == 0.002 and scene.nodes == {"my arm.v2": mw.Arm(urdf=path, collide=False)}


def test_a_xacro_file_is_told_how_to_expand():
    Path("arm.urdf.xacro").write_text(URDF)
    with pytest.raises(mw.SceneError, match="Expand it first"):
        mw.load("arm.urdf.xacro")


# Running


def test_notes_show_in_check(capsys):
    load(entity("ball", body={}, collider=BALL | {"restitution": 0.75, "restitutionThreshold": 1}))
    assert main(["check", "scene.rig"]) == 0
    printed = capsys.readouterr().out
    assert "`restitutionThreshold` is not honoured" in printed
    assert ["like-ball", "and", "like-ball", "0.5", "0.75"] in map(str.split, printed.splitlines())


def test_gravity_and_drag_of_single_bodies():
    bodies = {
        "plain": {},
        "light": {"gravityScale": 0.25},
        "own": {"gravity": [2, 0, 0], "gravityScale": 3},
        "slowed": {
            "gravityScale": 0,
            "drag": 0.75,
            "angularDrag": 0.5,
            "velocity": [4, 0, 0],
            "angularVelocityDegrees": [0, 90, 0],
        },
    }
    placed = (
        entity(name, at=[0, 0, 2 * k], body=body | {"mass": 3}, collider=BOX)
        for k, (name, body) in enumerate(bodies.items())
    )
    sim = load(*placed).build("cpu")
    sim.run(1.0)
    twists = [[0, -G, 0, 0, 0, 0], [0, -G / 4, 0, 0, 0, 0], [2, 0, 0, 0, 0, 0], [1, 0, 0, 0, math.pi / 4, 0]]
    assert np.allclose([first(sim, name, "body.twist") for name in bodies], twists, rtol=0.015, atol=1e-6)


def test_a_compound_rests_on_its_child_colliders():
    sim = load(
        entity("floor", collider={"kind": "box", "halfExtents": [2, 0.1, 2]}),
        entity("bench", at=[0, 0.65, 0], body={"centerOfMass": [0, 0, 0]}),
        *(entity(f"leg{side}", "bench", [side, -0.3, 0], collider=BOX) for side in (-1, 1)),
    ).build("cpu")
    sim.run(1.0)
    assert np.allclose(first(sim, "bench", "body.pose"), [0, 0.6, 0, 1, 0, 0, 0], atol=5e-3)


@pytest.mark.parametrize(("ends", "sign"), [(("link", "post"), 1), (("post", "link"), -1)])
def test_a_ping_pong_track_turns_a_relative_to_b(ends, sign):
    _, _, _, *drive = animated([0, 0.5], [0, 30], duration=0.5, wrap="ping-pong")
    hinge = entity("joint", joint={"kind": "hinge", "a": ends[0], "b": ends[1]})
    sim = load(entity("post"), entity("link", body={}, collider=BOX), hinge, *drive).build("cpu")
    for degrees in (30, 0, 30):
        sim.run(0.5)
        w, _, y, _ = first(sim, "link", "body.pose")[3:]
        assert np.degrees(first(sim, "joint", "apparatus.joint_positions")) == pytest.approx(degrees, abs=2)
        assert np.degrees(2 * math.atan(y / w)) == pytest.approx(sign * degrees, abs=2)


def test_a_urdf_runs():
    Path("arm.urdf").write_text(URDF)
    assert (
        main(["run", "arm.urdf", "--steps", "5", "--device", "cpu", "--set", "nodes.arm.collide=false"]) == 0
    )


def recorded(path):
    assert main(["run", str(path), "--device", "cpu", "--ports", "out.npz", "-o", "out.usda"]) == 0
    return np.load("out.npz")


def test_both_hinges_of_the_lesson_reach_40_degrees(shared):
    ports = recorded(shared / "files" / "rig" / "robot-lesson.json")
    for hinge in ("shoulder", "shadow-hinge"):
        assert np.degrees(ports[f"{hinge}/apparatus.joint_positions"][-1]) == pytest.approx(40, abs=0.1)


def test_the_lab_holds_15_degrees_without_turning_its_link_again(shared):
    ports = recorded(shared / "files" / "rig" / "robot-lab.json")
    assert np.degrees(ports["shoulder/apparatus.joint_positions"]) == pytest.approx(15, abs=0.1)
    assert np.allclose(ports["link/body.pose"], [0, 0.32, 0, 0.9914, 0, 0.1305, 0], atol=1e-3)
