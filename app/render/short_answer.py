"""The short answer: a line for each question that people bring, in words a student can read."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from phistar.app.render.heading import facts, heading
from phistar.app.render.quantities import (
    LEADING,
    bottlenecks_in_words,
    declared,
    discount_note,
    smallest,
    warnings_of,
    written,
)
from phistar.app.render.table import Cell, Report, Section
from phistar.app.render.text import paragraph
from phistar.app.schema.answer import Analysis, QuantityAnswer, Settings

MORE = "--full, or full=True, shows the other quantities and the reasons."
_TERM_DIGITS = 3
# By quantity: its label, its symbol as plain text, and how to read its number.
_WORDS = {
    "optimal_value": ("Best value", "V*", ""),
    "bpi_lower_bound": ("Episodes to find a good policy", "", ""),
    "noisy_bpi_lower_bound": ("The same, with noisy rewards", "", ""),
    "coverage": ("Episodes to visit everything", "φ*", "in expectation"),
    "concentrability": ("Concentrability", "", "a ratio of visit probabilities"),
    "reward_free": ("Reward-free complexity", "C(M,ε)", "from here on, factors of log(1/δ)"),
    "gap_visitation": ("Gap-visitation complexity", "", "it is MOCA/H², so not compared"),
    "moca": ("MOCA", "", ""),
    "pedel": ("PEDEL", "", ""),
    "principle": ("PRINCIPLE", "", ""),
}


class Headline(NamedTuple):
    """A line of the short answer, and a card of the page."""

    name: str  # of its quantity, or of the lower of its two bounds
    label: str
    symbol: str
    value: str
    words: str  # a few, that follow the value
    detail: str = ""  # a sentence: the assumptions, the bottleneck, or why it is infinite


def headlines(
    quantities: Mapping[str, QuantityAnswer], digits: int, settings: Settings | None = None
) -> Iterator[Headline]:
    """Of those quantities that the answer holds and that apply to its MDP."""
    held = {n: q for n, q in quantities.items() if q.status != "not_applicable"}
    winners = smallest(held)
    for name in (name for name in LEADING if name in _WORDS):
        label, symbol, words = _WORDS[name]
        quantity = held.get(name)
        if name.endswith("lower_bound"):
            if (upper := held.get(name.replace("lower", "upper"))) or quantity:
                yield Headline(name, label, symbol, *_between(name, quantity, upper, digits))
        elif quantity:
            detail = quantity.reason if quantity.status == "infinite" else ""
            if name == "coverage":
                label = label if _asks_for_everything(settings) else "Episodes to meet the target"
                if places := bottlenecks_in_words(quantity, most=1):
                    detail = f"Bottleneck: {places}."
            term = quantity.lower_order
            added = f"lower order {written(term, min(digits, _TERM_DIGITS))}" if term else ""
            words = "; ".join(filter(None, [words, winners.get(name), added]))
            yield Headline(name, label, symbol, written(quantity, digits), words, detail or "")


def table(result: Analysis, digits: int) -> Report:
    def row(line: Headline) -> list[Cell]:
        text = ", ".join(filter(None, [line.label, line.symbol]))
        symbol = declared(line.name).symbol * bool(line.symbol)
        words = Cell(line.words, notes=(line.detail,) if line.detail else ())
        return [Cell(text, symbol=symbol, label=line.label), Cell(line.value, True), words]

    left_out: dict[str | None, list[str]] = {}
    for name, quantity in result.quantities.items():
        if name in _WORDS and quantity.status == "not_applicable":
            left_out.setdefault(quantity.reason, []).append(name)
    stated = {name: v for name, v in facts(result).items() if (name, v) != ("target", "uniform")}
    late = "The work was cut short. A larger time_limit narrows what is still open."
    return Report(
        [Cell(), Cell(), Cell()],
        [Section("", [*map(row, headlines(result.quantities, digits, result.settings))])],
        heading=heading(stated),
        alerts=[late] * result.ran_out_of_time,
        caveats=[
            *(f"Left out: {', '.join(names)}. {why}" for why, names in left_out.items()),
            *discount_note(result),
            *(f"Warning: {warning}" for warning in warnings_of(result)),
        ],
    )


def to_text(short: Report) -> str:
    """Unlike a table, it aligns only the values, and puts each footnote under its row."""
    width = max((len(label.text) for label, _, _ in short.rows), default=0) + 2
    lines, above = [*map(paragraph, [short.heading.replace(" = ", "="), *short.alerts])], ""
    for label, value, words in short.rows:
        repeats = words.text == above and words.notes  # as the two pairs of bounds do
        said = value.text + f" ({'likewise' if repeats else words.text})" * bool(words.text)
        above = words.text
        lines.append(paragraph(said, label.text.ljust(width), width))
        lines += [paragraph(detail, "  ") for detail in words.notes]
    return "\n".join([*lines, *map(paragraph, [*short.caveats, MORE])])


def _between(
    name: str, lower: QuantityAnswer | None, upper: QuantityAnswer | None, digits: int
) -> tuple[str, str, str]:
    """The value, words and detail of two bounds, either of which may have no number."""
    low, high = (
        written(bound, digits) if bound and bound.value else "" for bound in (lower, upper)
    )
    high = "0" if upper and upper.value == 0 else high
    if low and high:
        value, words = f"{low} to {high}", "proved mean, to estimated 90% quantile"
    elif low:
        value, words = f"≥ {low}", "proved mean" + "; no upper bound, see --full" * bool(upper)
    elif high:
        value, words = f"≤ {high}", "in 90% of runs, estimated"
    else:
        value, words = "?", "no bound was found"
    assumes = next((bound.assumes for bound in (lower, upper) if bound and bound.assumes), None)
    if low and high and name.startswith("noisy"):  # the upper bound needs it, and the lower holds
        assumes = f"known transitions; {assumes}"
    return value, words, f"Assumes {assumes}." if assumes else ""


def _asks_for_everything(settings: Settings | None) -> bool:
    return not settings or (settings.collected is None and str(settings.target) == "uniform")
