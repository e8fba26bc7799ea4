"""An analysis as a table, grouped by unit, so that no rate stands beside a count of episodes."""

from collections.abc import Iterable, Iterator, Mapping

from phistar.app.render.heading import facts, heading
from phistar.app.render.quantities import (
    LOWER_ORDER,
    folded_heading,
    found_by_search,
    in_order,
    name_cell,
    value_cell,
)
from phistar.app.render.table import Cell, Report, Row, Section, sentence_case
from phistar.app.schema.answer import Analysis, Place, QuantityAnswer
from phistar.app.schema.simulate import Departure, Simulation
from phistar.solvers.numerics.digits import DIGITS, show, show_bracket

_HEAD = Cell("quantity"), Cell("value"), Cell("status", is_aside=True)


def table(result: Analysis, digits: int = DIGITS, full: bool = False) -> Report:
    shown = quantity_table(result.quantities, digits, full)
    summary = [result.comparison.summary] if result.comparison else []
    return Report(
        _HEAD,
        shown.sections,
        heading=f"{heading(facts(result))}; {result.mdp.live_triples:,} live triples",
        alerts=cut_short(result),
        caveats=[
            *found_by_search([result.quantities]),
            *summary,
            *(f"Warning: {warning}" for warning in result.warnings),
        ],
        remarks=[*_remarks(result)],
        folded=shown.folded,
    )


def quantity_table(quantities: Mapping[str, QuantityAnswer], digits: int, full: bool) -> Report:
    def sections(names: Iterable[str]) -> list[Section]:
        by_unit: dict[str, list[Row]] = {}
        for name in names:
            rows = by_unit.setdefault(quantities[name].unit, [])
            rows += _rows(name, quantities[name], digits)
        return [Section(sentence_case(unit), rows) for unit, rows in by_unit.items()]

    order = in_order(quantities, full)
    folded = Report(_HEAD, sections(order.folded), folded_heading(order.folded))
    shown = sections(order.headline) + sections(order.further)
    return Report(_HEAD, shown, folded=folded if order.folded else None)


def cut_short(result: Analysis) -> list[str]:
    names = ", ".join(result.unfinished or ())
    return [f"The work was cut short. Still being narrowed: {names}."] if names else []


def warnings_of(result: Analysis | Simulation) -> list[str]:
    """The caveats of a whole answer."""
    if isinstance(result, Simulation):
        return [*map(_departure, result.departures), *result.warnings]
    caveat = result.comparison.caveat if result.comparison else None
    return [caveat, *result.warnings] if caveat else [*result.warnings]


def progress_of(result: Analysis) -> tuple[str, int, int]:
    """A line about a partial answer, and how many of how many quantities are done."""
    pending, total = result.unfinished or [], len(result.quantities)
    line = open_bracket({name: result[name] for name in pending})
    return line or "Solving", total - len(pending), total


def open_bracket(quantities: Mapping[str, QuantityAnswer]) -> str | None:
    """The first bracket that is still open, for a progress bar."""
    lines = (
        f"{name} in {show_bracket(quantity.lower, quantity.upper)}"
        for name, quantity in quantities.items()
        if quantity.status == "bounded"
    )
    return next(lines, None)


def bottlenecks_in_words(quantity: QuantityAnswer) -> str:
    places = [
        f"{name_place(place)} ({show(100 * place.share, digits=3)}%)"
        for place in quantity.bottlenecks or []
    ]
    if tied := quantity.tied_bottlenecks:
        places.append(f"{'then ' * bool(places)}{tied:,} triples that tie")
    return "; ".join(places)


def name_place(place: Place) -> str:
    state = place.state if place.state_name is None else repr(place.state_name)
    action = place.action if place.action_name is None else repr(place.action_name)
    return f"stage {place.stage}, state {state}, action {action}"


def _departure(departure: Departure) -> str:
    label = "Unlike the paper" if departure.keeps_guarantee else "No guarantee"
    return f"{label} ({departure.option}): {departure.effect}"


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
