"""Lays out the shapes of magnets and coils."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mime_warp.backend.memory import Memory, make, records, records_from
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.fields import finite
from mime_warp.kernels.fields.polyhedra import Edge, Face
from mime_warp.model.magnets import Form


def _spans(lengths: Iterable[int]) -> Any:
    ends = np.cumsum([0, *lengths])
    return records_from(Span, np.column_stack([ends[:-1], ends[1:]]))


def forms_of(memory: Memory, forms: Sequence[Form]) -> Any:
    """A `finite.Forms`."""

    def table(struct: Any, **parts: list[Any]) -> Any:
        columns = {name: np.concatenate(each) for name, each in parts.items()}
        return memory.constant(records(struct, len(next(iter(columns.values()))), **columns), struct)

    contours = [form.contour for form in forms]
    ordinary = [each for form in forms for each in form.rules]
    gaps, rules = zip(*ordinary, *((each.least_gap, each.surface) for each in contours), strict=True)
    samples = _spans(len(rule.points) for rule in rules)
    own_rules = _spans(len(form.rules) for form in forms)
    edges = [form.edges for form in forms]
    return make(
        finite.Forms,
        forms=table(
            finite.Form,
            type=[[finite.TYPES[form.type]] for form in forms],
            faces=[_spans(len(form.triangles) for form in forms)],
            edges=[_spans(len(each.ends) for each in edges)],
            rules=[own_rules],
            contour=[len(ordinary) + np.arange(len(forms))],
            edge_samples=[_spans(len(each.edges.points) for each in contours)],
            octet=[samples["end"][own_rules["first"]]],
            **{name: [[getattr(form, name)] for form in forms] for name in ("volume", "far", "low", "high")},
        ),
        faces=table(
            Face,
            corners=[form.vertices[form.triangles] for form in forms],
            normal=[form.normals for form in forms],
        ),
        edges=table(
            Edge,
            start=[each.ends[:, 0] for each in edges],
            end=[each.ends[:, 1] for each in edges],
            length=[np.linalg.norm(each.ends[:, 1] - each.ends[:, 0], axis=1) for each in edges],
            flanks=[each.flanks for each in edges],
            jump=[each.jumps for each in edges],
        ),
        rules=table(finite.Rule, least_gap=[gaps], samples=[samples]),
        edge_samples=table(
            finite.EdgeSample,
            point=[each.edges.points for each in contours],
            tangent=[each.edges.tangents for each in contours],
            flanks=[each.edges.flanks for each in contours],
            jump=[each.edges.jumps for each in contours],
        ),
        samples=table(
            finite.Sample,
            point=[rule.points for rule in rules],
            vector=[rule.vectors for rule in rules],
            share=[rule.shares for rule in rules],
        ),
    )
