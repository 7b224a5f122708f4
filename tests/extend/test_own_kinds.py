"""Kinds written as a user would write them."""

import os
import subprocess
import sys

import numpy as np
import pytest
import warp as wp
from scenes import ball, box, first, scene_of

import mime_warp as mw
from mime_warp import extend
from mime_warp.extend import Link, Ports

B, G = "field.magnetic.flux_density", "field.magnetic.gradient"
Scalars, Vectors = wp.array[wp.float64], wp.array[wp.vec3d]


@wp.kernel
def thicken(times: Scalars, resistances: wp.array[wp.spatial_matrixd], margins: Scalars, rates: Scalars):
    row = wp.tid()
    resistances[row] = rates[row] * times[row] * wp.identity(6, dtype=wp.float64)
    margins[row] = wp.float64(0.25)


class Curing(extend.System):
    def deliver(self):
        group = self.group
        outboxes = group.outbox("body.resistance"), group.outbox("body.confinement")
        group.launch(thicken, group.rows, group.times(), *outboxes, group.values("rate"))


class Resin(extend.Kind):
    kind = "test.resin"
    system = Curing
    on: extend.Reference
    rate: extend.Number = 3.0

    def ports(self):
        vat = extend.Boundary(surface={"type": "plane", "position": (0, 0, -1), "normal": (0, 0, 1)})
        return Ports(
            delivers=[
                Link("body.resistance", self.on, "on"),
                Link("body.confinement", self.on, "on", terms=vat),
            ]
        )


def point(**settings):
    return mw.RigidInertial(mass=1, inertia=(1, 1, 1), **settings)


def test_an_operator_and_an_inequality():
    sim = scene_of({"body": point(velocity=(1, 0, 0)), "resin": Resin(on="body")}).build()
    sim.step(100)
    assert first(sim, "body", "body.twist")[0] == pytest.approx(np.exp(-1.5), rel=5e-3)
    assert first(sim, "body", "body.pose")[2] == pytest.approx(-0.75)


def test_a_resistance_that_turns_negative_fails_the_step():
    sim = scene_of({"body": point(), "resin": Resin(on="body", rate=-1)}).build()
    with pytest.raises(mw.SimulationError, match=r"v\.Rv < 0"):
        sim.step(5)
    assert (sim.time[0], sim.report()["steps"]) == (0.01, 1)


@wp.kernel
def echo(rows: wp.array[wp.vec2i], own: wp.array[int], felt: Vectors, gains: Scalars, values: Vectors):
    total = wp.vec3d()
    for row in range(rows[wp.tid()][0], rows[wp.tid()][1]):
        if row != own[wp.tid()]:
            total += gains[row] * felt[row]
    values[wp.tid()] = total


class Echoing(extend.System):
    def evaluate(self, points):
        group = self.group
        group.launch(
            echo, points.count, points.rows, points.own, group.read(B), group.values("gain"), points.values[B]
        )


class Echo(extend.Kind):
    """A uniform field: another one's value at a body, amplified."""

    kind = "test.echo"
    system = Echoing
    at: extend.Reference
    field: extend.Reference
    gain: extend.Number = 2.0

    def ports(self):
        return Ports(
            publishes=[B, G], reads=[Link(B, self.field, "field", at=Link("body.pose", self.at, "at"))]
        )


def test_fields_that_read_fields_run_in_order_within_a_step():
    nodes = {
        "magnet": mw.PermanentMagnet(on="body", moment=(0, 1, 0), field=["second", "coils"]),
        "second": Echo(at="body", field="first", gain=5),
        "first": Echo(at="body", field="coils"),
        "coils": mw.UniformRotating(magnitude=1e-3),
        "body": point(),
    }
    sim = scene_of(nodes).build()
    assert sim.field("second", B, (1, 1, 1))[0, 0] == pytest.approx((0.01, 0, 0))
    sim.step()
    assert first(sim, "body", "body.applied_wrench") == pytest.approx((0, 0, 0, 0, 0, -0.011))


@wp.kernel
def stretch(
    ends: wp.array[extend.pose7],
    hubs: wp.array[extend.pose7],
    on_ends: wp.array[wp.spatial_vectord],
    on_hubs: wp.array[wp.spatial_vectord],
):
    row = wp.tid()
    on_ends[row] = extend.joined(extend.position_of(hubs[row]) - extend.position_of(ends[row]), wp.vec3d())
    on_hubs[row] = -on_ends[row]


class Stretching(extend.System):
    def deliver(self):
        group = self.group
        poses = (group.read("body.pose", end) for end in "ab")
        group.launch(stretch, group.rows, *poses, *(group.outbox("body.applied_wrench", end) for end in "ab"))


class Spring(extend.Kind):
    kind = "test.spring"
    system = Stretching
    a: extend.Reference
    b: extend.Reference

    def ports(self):
        reads, delivers = (
            [Link(port, getattr(self, end), end) for end in "ab"]
            for port in ("body.pose", "body.applied_wrench")
        )
        return Ports(reads=reads, delivers=delivers)


def test_a_law_between_many_copies_and_one():
    sim = scene_of(
        {"ends": point(position=np.eye(3)), "hub": point(), "springs": Spring(a="ends", b="hub")}
    ).build(worlds=2)
    sim.write({"hub/body.pose": (1, 0, 0, 1, 0, 0, 0)}, worlds=[1])
    sim.step()
    assert sim.read("ends", "body.applied_wrench")[1, :, :3].tolist() == [[0, 0, 0], [1, -1, 0], [1, 0, -1]]
    assert sim.read("hub", "body.applied_wrench")[:, 0, :3].tolist() == [[1, 1, 1], [-2, 1, 1]]
    [refusal] = scene_of(
        {"x": point(position=np.eye(3)), "y": point(position=np.eye(3)[:2]), "s": Spring(a="x", b="y")}
    ).check()
    assert "'y' has 2 copies" in refusal.message


@wp.kernel
def inward(positions: Vectors, owners: wp.array[int], strengths: Scalars, forces: Vectors):
    forces[wp.tid()] = -strengths[owners[wp.tid()]] * positions[wp.tid()]


class Squeezing(extend.System):
    def deliver(self):
        positions = self.group.read("mesh.positions")
        strengths = self.group.owners("mesh.nodal_force"), self.group.command("strength")
        self.group.launch(
            inward, len(positions), positions, *strengths, self.group.outbox("mesh.nodal_force")
        )


class Squeeze(extend.Kind):
    kind = "test.squeeze"
    system = Squeezing
    on: extend.Reference
    strength: extend.ScalarCommand = 1.0

    def ports(self):
        return Ports(
            reads=[Link("mesh.positions", self.on, "on")], delivers=[Link("mesh.nodal_force", self.on, "on")]
        )


def test_a_law_on_vertices():
    jelly = mw.SoftBody(shape=box(0.1, cells=(1, 1, 1)), position=np.eye(3))
    sim = scene_of({"jelly": jelly, "law": Squeeze(on={"node": "jelly", "copy": 2})}).build(worlds=2)
    sim.command("law", "strength", 3.0, worlds=[1])
    start = sim.read("jelly", "mesh.positions")[0]
    sim.step()
    assert np.array_equal(
        sim.read("jelly", "mesh.nodal_force"), [-start * [[[0]], [[0]], [[k]]] for k in (1, 3)]
    )


def stating(**wrong):
    class Wrong(extend.Kind):
        kind = "test.wrong"
        on: extend.Reference

        def ports(self):
            right = {
                "name": "body.applied_wrench",
                "kind": "load",
                "units": "N; N m",
                "frame": "world",
                "shape": (6,),
            }
            return Ports(delivers=[Link(extend.Port(**right | wrong), self.on, "on")])

    return {"law": Wrong(on="body")}


TUBE = {"type": "tube", "radius": 1}


@pytest.mark.parametrize(
    ("code", "nodes", "other"),
    [
        ("vocabulary.unknown", stating(name="body.aplied_wrench"), "body"),
        ("vocabulary.reserved", {"toy": mw.ToyBody(), "law": mw.ToyTwist(on="toy")}, "toy"),
        ("port.kind", stating(kind="operator"), "body"),
        ("port.units", stating(units="N"), "body"),
        ("port.frame", stating(frame="body"), "body"),
        ("port.shape", stating(shape=(3,)), "body"),
        (
            "read.not-published",
            {"law": mw.PermanentMagnet(on="body", moment=(1, 0, 0), field="body")},
            "body",
        ),
        ("target.not-accepted", {"toy": mw.ToyAnchoredBody(), "law": mw.ToyHold(on="toy")}, "toy"),
        (
            "target.not-accepted",
            {"wall": mw.Static(shape=ball(9)), "law": mw.Drag(on="wall", viscosity=1)},
            "wall",
        ),
        (
            "target.exclusive",
            {name: mw.Confinement(on="body", surface=TUBE) for name in ("old", "law")},
            "old",
        ),
        (
            "target.exclusive",
            {"toy": mw.ToyBody(), **{name: mw.ToyHold(on="toy") for name in ("old", "law")}},
            "old",
        ),
        ("graph.cycle", {"law": Echo(at="body", field="next"), "next": Echo(at="body", field="law")}, "next"),
        ("node.unknown", {"law": mw.Confinement(on="bodi", surface=TUBE)}, "bodi"),
    ],
)
def test_each_refusal_of_the_graph_names_both_nodes_and_a_fix(code, nodes, other):
    [refusal] = scene_of({"body": point(), **nodes}).check()
    assert (refusal.code, refusal.node) == (code, "law")
    assert "'law'" in refusal.message
    assert f"'{other}'" in refusal.message
    assert len(refusal.fix) > 15


def test_a_system_that_asks_for_what_its_kind_lacks_or_allocates_is_told_so():
    class Forgetful(Squeeze):
        def ports(self):
            return Ports(reads=[Link("mesh.velocities", self.on, "on")])

    class Allocating(extend.System):
        def deliver(self):
            self.group.values(lambda name: 1.0)

    class Wasteful(Squeeze):
        system = Allocating

    jelly = mw.SoftBody(shape=box(0.1, cells=(1, 1, 1)))
    with pytest.raises(mw.SceneError, match=r"asks for the read 'mesh\.positions'"):
        scene_of({"jelly": jelly, "law": Forgetful(on="jelly")}).build()
    with pytest.raises(RuntimeError, match="__init__"):
        scene_of({"jelly": jelly, "law": Wasteful(on="jelly")}).build()


@wp.kernel
def count_up(values: Vectors, ahead: Vectors):
    ahead[wp.tid()] = values[wp.tid()] + wp.vec3d(wp.float64(1.0))


def test_a_start_that_is_given_in_a_stage_is_set_only_once():
    class Counting(extend.System):
        def advance(self):
            values = self.group.port("toy.body.position", start="position")
            self.group.launch(count_up, self.group.rows, values, self.group.next("toy.body.position"))

    class Counter(mw.ToyAnchoredBody):
        system = Counting

    sim = scene_of({"counter": Counter(position=(5, 5, 5))}).build()
    sim.step(3)
    assert first(sim, "counter", "toy.body.position").tolist() == [8, 8, 8]


def test_many_copies_cannot_all_hold_one_body():
    class Holds(mw.ToyHold):
        def copies(self):
            return 3

    [refusal] = scene_of({"body": mw.ToyBody(), "law": Holds(on="body")}).check()
    assert refusal.code == "target.exclusive"


NAMESPACE = """
namespace = "heat"
version = "1.0"
[ports."heat.temperature"]
kind = "state"
units = "K"
frame = "none"
shape = []
description = "How hot a thing is."
"""
PACKAGE = """
from pathlib import Path
from mime_warp import extend

class Holding(extend.System):
    def __init__(self, group):
        super().__init__(group)
        group.port("heat.temperature", start="kelvin")

class Bath(extend.Kind):
    kind = "heat.bath"
    system = Holding
    kelvin: extend.Positive

    def ports(self):
        return extend.Ports(publishes=["heat.temperature"])

extension = extend.Extension([Bath], [Path(__file__).with_name("heat.toml")])
"""


def test_an_installed_package_is_found_and_a_broken_one_stops_nothing(tmp_path):
    files = {
        "heat.py": PACKAGE,
        "heat.toml": NAMESPACE,
        "heat-1.dist-info/METADATA": "Name: heat\nVersion: 1\n",
        "heat-1.dist-info/entry_points.txt": "[mime_warp.extensions]\nheat = heat:extension\nbad = gone:x\n",
        "scene.toml": '[nodes.bath]\nkind = "heat.bath"\nkelvin = 310\n',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def command(*words):
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}, "text": True}
        return subprocess.run([sys.executable, "-m", "mime_warp", *words], capture_output=True, **options)

    assert command("run", "scene.toml", "--steps", "1", "--ports", "out.npz").returncode == 0
    assert np.load(tmp_path / "out.npz")["bath/heat.temperature"].ravel().tolist() == [310, 310]
    assert "Namespace heat, version 1.0" in command("vocab").stdout
    unknown = command("check", "scene.toml", "--set", 'nodes.bath.kind="gone.thing"')
    assert unknown.returncode == 2
    assert "'bad' (gone:x) did not load" in unknown.stderr


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"heat.temperature"', '"body.temperature"', "Begin it with 'heat.'"),
        ("heat", "mesh", "clashes with the namespace 'mesh'"),
        ("shape = []", "", "has a shape, or is reserved"),
        ("units", "unit", "Did you mean 'units'"),
        ('"state"', "state", "is not TOML"),
    ],
)
def test_a_bad_namespace_is_refused(old, new, said, tmp_path):
    (tmp_path / "heat.toml").write_text(NAMESPACE.replace(old, new))
    with pytest.raises(mw.SceneError, match=said) as error:
        extend.register(extend.Extension(namespaces=[tmp_path / "heat.toml"]))
    assert "heat.toml" in str(error.value)


def test_a_kind_cannot_take_anothers_name():
    class Impostor(Squeeze):
        kind = "drag"

    with pytest.raises(mw.SceneError, match="both the kind 'drag'"):
        extend.register(extend.Extension([Impostor]))
