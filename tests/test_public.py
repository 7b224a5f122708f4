"""What is public has to be supported from then on, so a change to these lists must be deliberate."""

import argparse
import inspect
import re
from pathlib import Path

import pytest

import mime_warp as mw
from mime_warp import extend
from mime_warp.cli.arguments import make_parser
from mime_warp.graph.tables import ContactTabular, SubsceneTabular
from mime_warp.pipelines import gym, jax, torch
from mime_warp.simulation.gradients.tape import Tape

MANUAL = "".join(page.read_text("utf-8") for page in (Path(__file__).parents[1] / "docs").glob("*.md"))
NAMES = {
    mw: """AffineBody Arm Buoyancy Coil Confinement Drag Drive FieldMap FlowMap GPa HalfSpace InducedMagnet
        Joint LabxGantry MagnetSource Magnetization Motor Part PermanentMagnet PipeFlow PointDipole Refusal
        RigSimActuator RigidInertial Scene SceneError ShearFlow Shell Simulation SimulationError SoftBody
        Static TetMesh ToyAnchoredBody ToyBody ToyCouple ToyField ToyHold ToyPush ToyRelaxation ToyTwist
        TriMesh UniformField UniformRotating Wrench load load_mesh Camera ForceTorque Imu Rangefinder
        Actuators BoxDrag Tendon Rod Stitch Pressure""",
    extend: """Boundary Context Direction Extension Frame FrameJoint FrameReference Group JointReference Kind
        Link Members NonNegative Number Points Port Ports Positive Reference References ScalarCommand Segment
        System Tree VectorCommand Vectors angular invalid joined linear orientation_of pose7 position_of
        register""",
    gym: "SceneEnv SceneVectorEnv Task",
    jax: "rollout",
    torch: "rollout",
}
KIND = "copies given kind ports prepare system"
MESH = "center_of_mass closed inertia notes triangles vertices volume"
MEMBERS = {
    mw.Scene: "add build check contact_tabular dt duration nodes save subscene_tabular",
    mw.Simulation: "array command field names read record report reset restore run save set step surface "
    "time view write freedoms jacobian mass_matrix bias_forces inverse_kinematics contacts render tape",
    Tape: "clear gradient seed",
    mw.Refusal: "code fix message node",
    mw.TriMesh: MESH,
    mw.TetMesh: f"{MESH} tets",
    ContactTabular: "create default_model insert",
    SubsceneTabular: "create default_model insert",
    extend.Context: "dt gravity name nodes note",
    extend.Frame: "center_of_mass inertia mass name orientation parent position",
    extend.FrameJoint: "armature axis command damping effort frame friction lower max_speed name position "
    "type upper velocity",
    extend.Group: "command delivered dt launch members next nodes outbox owners port prepared read rows "
    "state times values",
    extend.Kind: KIND,
    extend.Link: "node",
    extend.Members: "count own positions rows spans values",
    extend.Points: "count own positions rows values",
    extend.Port: "frame kind name shape units",
    extend.Ports: "",
    extend.Segment: f"{KIND} tree",
    extend.System: "advance deliver evaluate react",
    extend.Tree: "frames joints notes",
    gym.Task: "actions observations reward start substeps terminated",
}
# These are for mime_warp's own modules. They are in no manual, and may change.
HOOKS = """mw_accepts_welds mw_as_table mw_body mw_own_commands mw_commands mw_dependent_state
    mw_file_settings mw_group_key mw_misfits mw_piece mw_row_counts mw_start_twists mw_system_class
    mw_system_name mw_tree mw_port_lengths mw_command_value"""
INTERNAL = {
    mw.TriMesh: "mass_properties",
    mw.TetMesh: "mass_properties",
    extend.FrameJoint: "mimic within mounting",
    extend.Frame: "is_site",
    extend.Kind: HOOKS,
    extend.Ports: "own readable",
    extend.Segment: HOOKS,
    extend.Tree: "collisions visuals welds couplings",
}
FLAGS = {
    "run": "--arrows --checkpoint --checkpoint-every --device --duration --output --ports --preview --report "
    "--resume --set --stages --steps --threads --worlds -o",
    "view": "--device --host --paused --port --set --threads --worlds",
    "check": "--graphviz --set",
    "sweep": "--device --duration --measure --output --processes --ray --set --steps --threads --vary "
    "--worlds -o",
    "plot": "--copy --output --world -o",
    "inspect": "--json",
    "doctor": "--device",
}


def members_of(owner):
    """Those that our classes declare. A kind's settings are listed in the reference instead."""
    ours = [vars(base) for base in owner.__mro__ if base.__module__.startswith("mime_warp")]
    names = {name for each in ours for name in (*each, *each.get("__annotations__", ()))}
    return {n for n in names if not n.startswith(("_", "model_"))} - set(getattr(owner, "model_fields", ()))


@pytest.mark.parametrize("module", NAMES, ids=lambda module: module.__name__)
def test_a_modules_names_are_listed_and_in_the_manual(module):
    assert set(module.__all__) == set(NAMES[module].split())
    assert all(hasattr(module, name) for name in module.__all__)
    assert [name for name in module.__all__ if not re.search(rf"\b{name}\b", MANUAL)] == []


@pytest.mark.parametrize("owner", MEMBERS, ids=lambda owner: owner.__name__)
def test_the_members_of_a_class(owner):
    assert members_of(owner) == {*MEMBERS[owner].split(), *INTERNAL.get(owner, "").split()}


def test_a_scene_and_a_simulation_show_nothing_else(tmp_path):
    scene = mw.Scene()
    scene.add("field", mw.UniformRotating(magnitude=1.0, frequency=1.0))
    scene.save(tmp_path / "scene.toml")
    for owner, instance in (
        (mw.Scene, scene),
        (mw.Scene, mw.load(tmp_path / "scene.toml")),
        (mw.Simulation, scene.build()),
    ):
        assert {name for name in dir(instance) if not name.startswith("_")} == set(MEMBERS[owner].split())


def test_a_file_that_gives_nothing_has_the_defaults_of_a_scene(tmp_path):
    (tmp_path / "empty.toml").write_text("format = 1")
    assert mw.load(tmp_path / "empty.toml") == mw.Scene()


def test_a_kind_has_no_members_but_its_settings_and_those_of_its_base():
    for kind in (getattr(mw, name) for name in mw.__all__):
        if inspect.isclass(kind) and issubclass(kind, extend.Kind):
            base = extend.Segment if issubclass(kind, extend.Segment) else extend.Kind
            assert members_of(kind) == members_of(base), kind


def test_the_flags():
    [commands] = [each for each in make_parser()._actions if isinstance(each, argparse._SubParsersAction)]
    found = {name: set(p._option_string_actions) - {"-h", "--help"} for name, p in commands.choices.items()}
    assert {name: " ".join(sorted(flags)) for name, flags in found.items() if flags} == FLAGS
