"""The caveats of what a figure draws, each said once, with what it is about."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from phistar.app.render.quantities import caveats, declared
from phistar.app.render.table import sentence_case
from phistar.app.schema.answer import QuantityAnswer

_MOST_NAMED, _MOST_POINTS = 4, 6


def quantity_notes(quantities: Mapping[str, QuantityAnswer], names: Iterable[str]) -> list[str]:
    about: dict[str, list[str]] = {}
    for name in filter(quantities.__contains__, names):
        for caveat in caveats(quantities[name]):
            about.setdefault(caveat, []).append(declared(name).label)
    return [f"{sentence_case('; '.join(labels))}: {caveat}" for caveat, labels in about.items()]


def about_any_of(
    drawn: Collection[str], names: Iterable[str], warnings: Iterable[str]
) -> list[str]:
    """The warnings, but for those that speak only of quantities which are not drawn."""

    def subjects(warning: str) -> set[str]:
        return {n for n in names if f" {n} " in warning or f" {declared(n).label} " in warning}

    return [w for w in warnings if not subjects(w) or not subjects(w).isdisjoint(drawn)]


def point_notes(said: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """From what is said of each point, by the point's name."""
    where: dict[str, list[str]] = {}
    for point, notes in said.items():
        for note in dict.fromkeys(notes):
            where.setdefault(note, []).append(point)
    for note, points in where.items():
        which = "; ".join(points) if len(points) <= _MOST_POINTS else f"{len(points)} points"
        yield note if len(points) == len(said) else f"({which}) {note}"


def left_out(names: Collection[str]) -> list[str]:
    listed = "; ".join(declared(name).label for name in names)
    which = listed if len(names) <= _MOST_NAMED else f"{len(names)} more quantities"
    return [f"Not drawn, but in the table: {which}."] * bool(names)
