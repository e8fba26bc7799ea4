"""How quantities are put in order, named and written, from their declarations."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from phistar.app.render.table import Cell
from phistar.app.schema.answer import QuantityAnswer, Term
from phistar.solvers.measures.evaluation.plan import Quantity
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics.digits import DOWN, NEAREST, UP, show, show_bracket, show_closed

LOWER_ORDER = "lower-order term"


class Order(NamedTuple):
    headline: list[str]
    further: list[str]
    folded: list[str]


def declared(name: str) -> Quantity:
    """A newer server's answer may hold a quantity that has no declaration here."""
    blank: Any = dict.fromkeys(("symbol", "formula", "meaning", "unit", "source"), "")
    return QUANTITIES.get(name) or Quantity(
        name=name, label=name, function=lambda _: iter(()), **blank
    )


def is_default(names: Collection[str]) -> bool:
    """Whether an answer holds everything, and not what a caller chose."""
    return all(name in names for name, q in QUANTITIES.items() if q.worst_case and q.default)


def in_order(names: Collection[str], full: bool = False) -> Order:
    """What a caller chose keeps its order, and none of it is folded."""
    if not is_default(names):
        return Order([*names], [], [])
    headline = [name for name in names if declared(name).headline]
    rest = [name for name in names if name not in headline]
    folded = [name for name in rest if declared(name).worst_case and not full]
    headline.sort(key=lambda name: (declared(name).rival, "bound" in declared(name).kind))
    return Order(headline, [name for name in rest if name not in folded], folded)


def folded_heading(names: Collection[str]) -> str:
    return f"{len(names)} worst-case formulas ({', '.join(names)})"


def full_label(name: str) -> str:
    quantity = declared(name)
    silent = quantity.kind == "upper_bound" and "bound" not in quantity.label
    return quantity.label + ", upper bound" * silent


def short_unit(unit: str) -> str:
    """A quantity's unit without the caution that follows it."""
    return unit.partition(",")[0]


def name_cell(name: str, unit: str = "") -> Cell:
    return Cell(name, value=name, symbol=declared(name).symbol, label=full_label(name), unit=unit)


def value_cell(entry: QuantityAnswer | Term, digits: int) -> Cell:
    notes = tuple(caveats(entry)) if isinstance(entry, QuantityAnswer) else ()
    text = written(entry, digits)
    return Cell(text, text != "n/a", notes, entry.value)


def written(entry: QuantityAnswer | Term, digits: int) -> str:
    status, kind = getattr(entry, "status", ""), getattr(entry, "kind", "")
    if status in ("infinite", "not_applicable"):
        return "∞" if status == "infinite" else "n/a"
    if entry.value is None:
        return show_bracket(entry.lower, entry.upper, digits)
    rounding = DOWN if kind.endswith("lower_bound") else UP if kind == "upper_bound" else NEAREST
    if entry.lower is None or entry.upper is None:
        return show(entry.value, rounding, digits)
    return show_closed(entry.lower, entry.upper, rounding, digits)


def caveats(quantity: QuantityAnswer) -> Iterator[str]:
    """What a reader of the number has to know, beside its unit."""
    if quantity.reason:
        yield quantity.reason
    note = (quantity.note or "").removeprefix(f"This is {quantity.unit}.").strip()
    # Apart, so that quantities which share one of the two share its footnote.
    yield from filter(None, re.split(" (?=The formula uses)", note))


def found_by_search(answers: Iterable[Mapping[str, QuantityAnswer]]) -> list[str]:
    """One caveat for all the bounds that are proved, but may not be the best."""
    labels = {declared(n).label: None for qs in answers for n in qs if qs[n].status == "proved"}
    caveat = f"Found by a search, so a better bound may exist: {'; '.join(labels)}."
    return [caveat] if labels else []
