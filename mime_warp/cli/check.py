"""`mime-warp check`."""

from argparse import Namespace
from collections.abc import Iterator

from mime_warp.cli.graphviz import wiring_as_dot
from mime_warp.cli.tables import print_columns
from mime_warp.exporters.files.atomic import write_text
from mime_warp.exporters.files.paths import check_output, protect_inputs
from mime_warp.graph.tables import ContactModel, ContactTable
from mime_warp.graph.wiring import describe
from mime_warp.importers.scene_file import read_description
from mime_warp.runtime.plan import Plan
from mime_warp.scene.inputs import files_of

MOST_PAIRS = 20  # an imported table may have thousands


def main(options: Namespace) -> None:
    if options.graphviz:
        check_output(options.graphviz, (".dot", ".gv"))
    scene = read_description(options.scene, options.set)
    plan = scene.plan()
    if options.graphviz:
        if options.graphviz.exists():  # or else no mesh need be read again
            protect_inputs([options.graphviz], scene.documents | files_of(scene.nodes.values()))
        write_text(options.graphviz, wiring_as_dot(plan))
    print(f"{options.scene}: no problems\n\nNodes")
    print_columns([("node", "kind", "copies", "mass [kg]", "publishes"), *_nodes(plan)])
    wires = [
        describe(name, link, delivering)
        for name, node in plan.nodes.items()
        for delivering, links in ((False, node.ports.reads), (True, node.ports.delivers))
        for link in links
    ]
    wires += [f"'{a.node}' has {a.other} as its `{a.setting}`" for a in plan.attachments]
    print("\nWiring", *(wires or ["No node reads from another or delivers to one."]), sep="\n  ")
    if rows := list(_servos(plan)):
        print("\nDrives, in SI units, with gains derived where not given")
        print_columns([("node", "joint", "mode", "effort", "max_speed", "stiffness", "damping"), *rows])
    if rows := list(_scales(plan)):
        print("\nContact and solver settings, derived where not given. A pair uses the smaller.")
        print_columns(
            [("node", "gap [m]", "stick_speed [m/s]", "tolerance [m/s]", "default stiffness [Pa]"), *rows]
        )
        print("\nContact models")
        print_columns([("between", "friction", "restitution"), *_contact_models(plan.conditions.contacts)])
    if plan.notes:
        print("\nNotes", *plan.notes, sep="\n  ")


def _nodes(plan: Plan) -> Iterator[tuple[object, ...]]:
    for name, node in plan.nodes.items():
        mass = f"{node.model.masses.sum():.4g}" if node.model and node.model.moves else "-"
        if node.tree:
            mass = f"{sum(frame.mass for frame in node.tree.frames):.4g}"
        yield (
            name,
            node.settings.kind,
            node.copies,
            mass,
            ", ".join(port.name for port in node.ports.publishes),
        )


def _servos(plan: Plan) -> Iterator[tuple[object, ...]]:
    for joint in (each for mechanism in plan.mechanisms for each in mechanism.coordinates):
        if servo := joint.servo:
            limits = (f"{value:.3g}" for value in (servo.effort, servo.max_speed))
            gains = ("-" if joint.kinematic else f"{value:.3g}" for value in (servo.stiffness, servo.damping))
            yield servo.node, joint.label[1:-1], servo.mode, *limits, *gains


def _contact_models(table: ContactTable) -> Iterator[tuple[object, ...]]:
    pairs = list(table.pairs.items())
    for (first, second), model in pairs[:MOST_PAIRS]:
        yield f"{first} and {second}", *_coefficients(model)
    if len(pairs) > MOST_PAIRS:
        yield f"{len(pairs) - MOST_PAIRS} more pairs", "...", "..."
    yield "any other pair" if pairs else "any pair", *_coefficients(table.default)


def _coefficients(model: ContactModel) -> tuple[str, str]:
    return (f"{model.friction:.3g}", f"{model.restitution:.3g}") if model.enabled else ("no contact", "-")


def _scales(plan: Plan) -> Iterator[tuple[object, ...]]:
    given = plan.conditions.contacts.default.stiffness
    for name, scales in plan.scales.items():
        if scales.barrier_compliance:
            stiffness = given or 1.0 / (scales.barrier_compliance * scales.gap)
            yield (
                name,
                *(f"{value:.3g}" for value in (scales.gap, scales.stick_speed, scales.tolerance, stiffness)),
            )
