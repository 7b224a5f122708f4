"""A solver body has one shape, so a link that has several pieces is several bodies, with one frame."""

from collections.abc import Mapping
from dataclasses import replace

from mime_warp.model.bodies import BodyModel


def piece_names(name: str, model: BodyModel) -> list[str]:
    """The first piece has the name of the whole."""
    return [name, *(f"{name}\0{number}" for number in range(1, len(model.pieces)))]


def in_pieces(models: Mapping[str, BodyModel]) -> dict[str, BodyModel]:
    """A model for each piece, in order. It touches neither the others nor what the whole does not touch."""
    names = {name: piece_names(name, model) for name, model in models.items()}
    if all(len(own) == 1 for own in names.values()):
        return dict(models)
    split = {}
    for name, model in models.items():
        given = (
            {**model.excluded, 0: {*model.excluded.get(0, ()), (name, 0)}} if model.pieces else model.excluded
        )
        excluded = {
            copy: frozenset((piece, row) for other, row in others for piece in names.get(other, ()))
            for copy, others in given.items()
        }
        for piece, (shape, own) in zip(names[name], model.by_piece(), strict=True):
            split[piece] = replace(own, shape=shape, excluded=excluded)
    return split
