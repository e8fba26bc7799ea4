"""How quantities are put in order, named and written, from their declarations."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Context
from typing import Any

from phistar.app.render.table import Cell
from phistar.app.schema.answer import Analysis, Bottleneck, Place, QuantityAnswer, Term
from phistar.app.schema.simulate import Simulation
from phistar.solvers.measures.evaluation.plan import Quantity
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics.digits import DOWN, NEAREST, UP, show, show_bracket, show_closed

LOWER_ORDER = "lower-order term"
# In the order of the questions that people bring. Every default table, card and figure follows it.
LEADING = (
    "optimal_value",
    *("bpi_lower_bound", "bpi_upper_bound", "noisy_bpi_lower_bound", "noisy_bpi_upper_bound"),
    *("coverage", "concentrability", "reward_free"),
    *("gap_visitation", "moca", "pedel", "principle"),
)
COMPARED = tuple(name for name in LEADING if not name.startswith("noisy"))  # in a default sweep
_SEARCHED_DIGITS = 3  # another search, or other trials, would move such a bound by a few per cent
_HOW_FOUND = {
    "proved": "Found by a search, so a better bound may exist",
    "estimated": "Estimated from trials, and a 90% quantile where a lower bound is a mean",
}


def declared(name: str) -> Quantity:
    """A newer server's answer may hold a quantity that has no declaration here."""
    blank: Any = dict.fromkeys(("symbol", "formula", "meaning", "unit", "source"), "")
    return QUANTITIES.get(name) or Quantity(
        name=name, label=name, function=lambda _: iter(()), **blank
    )


def is_default(names: Collection[str]) -> bool:
    """Whether an answer holds everything, and not what a caller chose."""
    return all(name in names for name, q in QUANTITIES.items() if q.worst_case and q.default)


def shown_names(names: Collection[str], lead: bool = False) -> list[str]:
    """What a caller chose keeps its order, unless the leading quantities are to `lead`."""
    first = [name for name in LEADING if name in names and (lead or is_default(names))]
    return [*dict.fromkeys([*first, *names])]


def smallest(quantities: Mapping[str, QuantityAnswer]) -> dict[str, str]:
    """Words for each of MOCA, PEDEL and PRINCIPLE whose bracket may hold the least number."""
    rivals = {n: q for n, q in quantities.items() if declared(n).rival and q.lower is not None}
    uppers = [q.upper for q in rivals.values() if q.upper is not None]
    if len(rivals) < 2 or not uppers:
        return {}
    least = [name for name, q in rivals.items() if (q.lower or 0) <= min(uppers)]
    return dict.fromkeys(least, "may be the smallest" if least[1:] else "the smallest")


def full_label(name: str) -> str:
    quantity = declared(name)
    silent = quantity.kind == "upper_bound" and "bound" not in quantity.label
    return quantity.label + ", upper bound" * silent


def short_unit(unit: str) -> str:
    """A quantity's unit without the caution that follows it."""
    return unit.partition(",")[0]


def counts_episodes(bound: QuantityAnswer) -> bool:
    """A rate does not, so it has no place beside a stopping time."""
    return short_unit(bound.unit) == "episodes"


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
    if entry.lower is not None and entry.upper is not None:
        return show_closed(entry.lower, entry.upper, rounding, digits)
    rounded = Context(_SEARCHED_DIGITS, rounding).create_decimal(str(entry.value))
    return show(float(rounded), rounding, digits)


def caveats(quantity: QuantityAnswer) -> Iterator[str]:
    """What a reader of the number has to know, beside its unit."""
    if quantity.reason:
        yield quantity.reason
    if quantity.assumes:
        yield f"Assumes {quantity.assumes}."
    note = (quantity.note or "").removeprefix(f"This is {quantity.unit}.").strip()
    # Apart, so that quantities which share one of the two share its footnote.
    yield from filter(None, re.split(" (?=The formula uses)", note))


def how_found(answers: Iterable[Mapping[str, QuantityAnswer]]) -> list[str]:
    """One caveat for all the bounds that a search found, and one for all that are estimated."""
    labels: dict[str, dict[str, None]] = {}
    for name, quantity in (item for quantities in answers for item in quantities.items()):
        if how := _HOW_FOUND.get(quantity.status):
            labels.setdefault(how, {})[declared(name).label] = None
    return [f"{how}: {'; '.join(names)}." for how, names in labels.items()]


def discount_note(result: Analysis) -> list[str]:
    growing = "φ*, concentrability, the complexities and noisy bounds"
    return [f"Despite the discount, {growing} can still grow with H."] * (result.mdp.discount < 1)


def warnings_of(result: Analysis | Simulation) -> list[str]:
    """The caveats of a whole answer."""
    if isinstance(result, Analysis):
        caveat = result.comparison.caveat if result.comparison else None
        return [caveat, *result.warnings] if caveat else [*result.warnings]
    label = {True: "Unlike the paper", False: "No guarantee"}
    departures = (f"{label[d.keeps_guarantee]} ({d.option}): {d.effect}" for d in result.departures)
    return [*departures, *result.warnings]


def bottlenecks_of(quantity: QuantityAnswer) -> list[Place]:
    """Those that are ranked, and then examples of those that tie."""
    return [*(quantity.bottlenecks or ()), *(quantity.tied_examples or ())]


def bottlenecks_in_words(quantity: QuantityAnswer, most: int | None = None) -> str:
    def words(place: Place) -> str:
        state = place.state if place.state_name is None else repr(place.state_name)
        action = place.action if place.action_name is None else repr(place.action_name)
        share = f" ({show(100 * place.share, digits=3)}%)" if isinstance(place, Bottleneck) else ""
        return f"stage {place.stage}, state {state}, action {action}{share}"

    ranked, tied = quantity.bottlenecks or [], quantity.tied_bottlenecks or 0
    if ranked and most:
        more = len(ranked[most:]) + tied
        return "; ".join(map(words, ranked[:most])) + f", and {more:,} more" * bool(more)
    examples = "; ".join(map(words, (quantity.tied_examples or [])[:most]))
    tie = f"{'then ' * bool(ranked)}{tied:,} triples that tie{examples and ', such as '}{examples}"
    return "; ".join([*map(words, ranked), *[tie] * bool(tied)])
