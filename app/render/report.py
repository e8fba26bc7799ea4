"""All of an analysis, grouped by unit, so that no rate stands beside a count of episodes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from phistar.app.render.heading import facts, heading
from phistar.app.render.quantities import (
    LOWER_ORDER,
    bottlenecks_in_words,
    declared,
    discount_note,
    how_found,
    is_default,
    name_cell,
    shown_names,
    value_cell,
)
from phistar.app.render.table import Cell, Report, Row, Section, sentence_case
from phistar.app.schema.answer import Analysis, QuantityAnswer
from phistar.solvers.numerics.digits import show_bracket

_HEAD = Cell("quantity"), Cell("value"), Cell("status", is_aside=True)


def table(result: Analysis, digits: int) -> Report:
    return replace(
        quantity_table(result.quantities, digits, full=True),
        heading=f"{heading(facts(result))}; {result.mdp.live_triples:,} live triples",
        alerts=cut_short(result),
        caveats=[
            *how_found([result.quantities]),
            *([result.comparison.summary] if result.comparison else []),
            *discount_note(result),
            *(f"Warning: {warning}" for warning in result.warnings),
        ],
        remarks=[*_remarks(result)],
    )


def quantity_table(quantities: Mapping[str, QuantityAnswer], digits: int, full: bool) -> Report:
    """Unless it is `full`, the worst-case formulas that nobody named are folded."""

    def sections(names: Iterable[str]) -> list[Section]:
        by_unit: dict[str, list[Row]] = {}
        for name in names:
            rows = by_unit.setdefault(quantities[name].unit, [])
            rows += _rows(name, quantities[name], digits)
        return [Section(sentence_case(unit), rows) for unit, rows in by_unit.items()]

    folds = is_default(quantities) and not full
    worst = [name for name in quantities if folds and declared(name).worst_case]
    folded = Report(_HEAD, sections(worst), f"{len(worst)} worst-case formulas") if worst else None
    shown = sections(name for name in shown_names(quantities) if name not in worst)
    return Report(_HEAD, shown, folded=folded)


def cut_short(result: Analysis) -> list[str]:
    names = ", ".join(result.unfinished or ())
    return [f"The work was cut short. Still being narrowed: {names}."] if names else []


def progress_of(result: Analysis) -> tuple[str, int, int]:
    """A line about a partial answer, and how many of how many quantities are done."""
    pending, total = result.unfinished or [], len(result.quantities)
    line = open_bracket({name: result[name] for name in pending})
    return line or "Solving", total - len(pending), total


def open_bracket(quantities: Mapping[str, QuantityAnswer]) -> str | None:
    """The first bracket that is still open, for a line of progress."""
    lines = (
        f"{name} in {show_bracket(quantity.lower, quantity.upper)}"
        for name, quantity in quantities.items()
        if quantity.status == "bounded"
    )
    return next(lines, None)


def _rows(name: str, quantity: QuantityAnswer, digits: int) -> Iterator[Row]:
    kind = f", {quantity.kind}" if "bound" in quantity.kind else ""
    status = Cell((quantity.status + kind).replace("_", " "))
    yield name_cell(name), value_cell(quantity, digits), status
    for part, term in (quantity.terms or {}).items():
        label = f"of which {part.replace('_', ' ')}"
        yield Cell(f"  {part}", label=label, is_aside=True), value_cell(term, digits), Cell()
    if extra := quantity.lower_order:
        yield Cell("  + lower_order", label=f"+ {LOWER_ORDER}"), value_cell(extra, digits), Cell()


def _remarks(result: Analysis) -> Iterator[str]:
    for name, quantity in result.quantities.items():
        if quantity.explanation:
            yield f"Why ({name}): {' '.join(quantity.explanation)}"
    coverage = result.quantities.get("coverage")
    if coverage and (places := bottlenecks_in_words(coverage)):
        yield f"Bottlenecks of coverage: {places}."
