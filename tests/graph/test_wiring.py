from dataclasses import replace

import pytest

from mime_warp.graph.extensions import vocabulary
from mime_warp.graph.ports import APPLIED_WRENCH, POSE, Link, Port, Ports
from mime_warp.graph.references import NodeReference
from mime_warp.graph.wiring import check_wiring

BODY = Ports(publishes=(POSE,), accepts=(APPLIED_WRENCH,))
HOLD = Port("toy.body.hold_z", "equality constraint", "m/s", "world", ())
FIELD = Port("toy.field.push", "field", "1", "world", (3,))


def delivers(port, node="body"):
    return Ports(delivers=(Link(port, NodeReference(node), "on"),))


def reads(port, node, **rest):
    at = Link(POSE, NodeReference("body"), "on") if port.kind == "field" else None
    return Ports(reads=(Link(port, NodeReference(node), "field", at=at),), **rest)


def test_the_vocabulary_says_what_its_specification_says(shared):
    lines = (shared / "sources" / "mime-vocabulary.txt").read_text().splitlines()
    rows = [line.split("\t") for line in lines if "\t" in line and not line.startswith("Name")]
    assert len(rows) == 23 == sum(entry.namespace in ("mime", "toy") for entry in vocabulary().values())
    for name, kind, units, frame, shape, sign, magnitude, *_ in rows:
        entry = vocabulary()[name]
        assert (entry.kind + ", reserved" * entry.reserved, entry.units, entry.frame) == (kind, units, frame)
        assert (
            "open (reserved)" if entry.shape is None else " x ".join(map(str, entry.shape)) or "scalar"
        ) == shape
        assert (entry.sign is None) == (sign == "none")
        assert entry.magnitude == (None if magnitude == "none" else float(magnitude))
        assert (
            f"Vocabulary version {entry.version}." == lines[lines.index(f"Namespace {entry.namespace}") + 2]
        )


def test_sound_wiring_passes():
    assert check_wiring({"body": BODY, "law": delivers(APPLIED_WRENCH), "eye": reads(POSE, "body")}) == []


@pytest.mark.parametrize(
    ("law", "code"),
    [
        (delivers(replace(APPLIED_WRENCH, name="body.aplied_wrench")), "vocabulary.unknown"),
        (delivers(Port("toy.body.torque", "load", "N m", "world", (3,))), "vocabulary.reserved"),
        (delivers(replace(APPLIED_WRENCH, kind="state")), "port.kind"),
        (delivers(replace(APPLIED_WRENCH, units="N")), "port.units"),
        (reads(replace(POSE, frame="body"), "body"), "port.frame"),
        (reads(replace(POSE, shape=(3,)), "body"), "port.shape"),
        (reads(FIELD, "body"), "read.not-published"),
        (delivers(HOLD), "target.not-accepted"),
        (delivers(APPLIED_WRENCH, "bodi"), "node.unknown"),
    ],
)
def test_each_refusal_names_both_nodes_and_a_fix(law, code):
    [refusal] = check_wiring({"body": BODY, "law": law})
    assert (refusal.code, refusal.node) == (code, "law")
    assert "'law'" in refusal.message
    assert "'body'" in refusal.message + refusal.fix
    assert refusal.fix


def test_all_refusals_come_together():
    nodes = {
        "body": Ports(accepts=(HOLD,), publishes=(replace(POSE, units="mm; 1"),)),
        "one": delivers(HOLD),
        "two": delivers(HOLD),
        "a": reads(FIELD, "b", publishes=(FIELD,)),
        "b": reads(FIELD, "a", publishes=(FIELD,)),
    }
    assert [refusal.code for refusal in check_wiring(nodes)] == [
        "port.units",
        "target.exclusive",
        "graph.cycle",
    ]


def test_reads_of_state_form_no_cycle():
    assert (
        check_wiring({"a": reads(POSE, "b", publishes=(POSE,)), "b": reads(POSE, "a", publishes=(POSE,))})
        == []
    )
