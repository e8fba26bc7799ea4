"""What the page shows of an answer. Its numbers are text already, so the script rounds nothing."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from phistar.app.render import policy, report, short_answer, sweep_report
from phistar.app.render.export import footnotes
from phistar.app.render.heading import facts, file_name
from phistar.app.render.quantities import bottlenecks_in_words, declared, short_unit
from phistar.app.render.results import SHORT_DIGITS, Analysis, Simulation, Sweep, Tabular
from phistar.app.render.table import Cell, Report, mark
from phistar.app.schema.answer import QuantityAnswer, Settings
from phistar.solvers.errors import InputError
from phistar.solvers.inputs.words import quote
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics.digits import DIGITS, show_bracket

_MOST_ROWS = 200
_BRACKET_DIGITS = 9

View = dict[str, Any]


def of_answer(answer: Tabular, digits: int | None, full: bool) -> View:
    table = answer.table(digits, full)
    view: View = {"heading": table.heading, "alerts": table.alerts, "caveats": table.caveats}
    view["table"] = of_table(table)
    if isinstance(answer, Sweep):
        swept = file_name({"over": "+".join(map(sweep_report.field_name, answer.grid))})
        view["file_name"] = f"{file_name(sweep_report.shared_facts(answer))}_{swept}"
    if isinstance(answer, Simulation):
        runs = Report.of(answer.rows(), digits or DIGITS, heading="Each run")
        view["table"]["folded"] = of_table(runs)
        view["file_name"] = file_name(facts(answer))
    if isinstance(answer, Analysis):
        whole, held = answer.table(digits, full=True), answer.quantities
        out = [name for name in held if held[name].status == "not_applicable"]
        view |= of_quantities(held, digits, answer.settings)
        view |= {"heading": whole.heading, "alerts": whole.alerts, "caveats": whole.caveats}
        view["rivals"] = [name for name, q in QUANTITIES.items() if q.rival and name not in out]
        view["file_name"] = file_name(facts(answer))
    return view


def of_quantities(
    quantities: Mapping[str, QuantityAnswer], digits: int | None, settings: Settings | None = None
) -> View:
    """For the brackets of a running job too."""
    cards = []
    for line in short_answer.headlines(quantities, digits or SHORT_DIGITS, settings):
        # A pair of bounds goes by the lower one's name, though only the upper may be there.
        name = line.name if line.name in quantities else line.name.replace("lower", "upper")
        # The short answer's words for C(M,ε) speak of the lines below it.
        words = short_unit(quantities[name].unit), line.words * (name != "reward_free")
        words_once = "; ".join(dict.fromkeys(filter(None, words)))
        task = declared(name).meaning * name.endswith("_bound")
        cards.append(line._asdict() | {"name": name, "words": words_once, "task": task})
    return {
        "cards": cards,
        "table": of_table(report.quantity_table(quantities, digits or DIGITS, full=False)),
        "about": {name: _about(name, quantity) for name, quantity in quantities.items()},
    }


def of_policy(answer: Analysis, stage: int, state: str) -> View:
    """Of all states, or of the one that has this name, or else this number."""
    rows, mdp = policy.rows(answer, policy.EXPLORATION, stage), answer.mdp
    numbers = range(mdp.index_base, mdp.index_base + mdp.states)
    labels: Sequence[int | str] = mdp.state_names or numbers
    label_of = dict(zip(map(str, numbers), labels, strict=False)) | {str(s): s for s in labels}
    if state and state not in label_of:
        raise InputError(
            f"No state has the name or number {quote(state)}. The numbers go from {numbers[0]} to "
            f"{numbers[-1]}."
        )
    if not (rows := [row for row in rows if not state or row["state"] == label_of[state]]):
        raise InputError("No policy acts in such a state at that stage.")
    return of_table(Report.of(rows, SHORT_DIGITS))


def of_table(table: Report) -> View:
    marks = table.marks()

    def cell(shown: Cell) -> View:
        return {
            "text": shown.text,
            "number": shown.is_number,
            "bold": shown.is_bold,
            "label": shown.label,
            "symbol": _plain(shown.symbol),
            "notes": shown.notes,
            "mark": mark(shown.notes, marks),
        }

    cut = f"These are the first {_MOST_ROWS} of {len(table.rows):,} rows. Downloads have all."
    return {
        "heading": table.heading,
        "head": [*map(cell, table.head)],
        "sections": [
            {"title": part.title, "rows": [[*map(cell, row)] for row in part.rows[:_MOST_ROWS]]}
            for part in table.sections
        ],
        "below": [*footnotes(table, marks), *[cut] * (len(table.rows) > _MOST_ROWS)],
        "folded": table.folded and of_table(table.folded),
    }


def _about(name: str, quantity: QuantityAnswer) -> View:
    closed = quantity.status == "optimal"
    details = {
        "Bracket": closed and show_bracket(quantity.lower, quantity.upper, _BRACKET_DIGITS),
        "Bottlenecks": bottlenecks_in_words(quantity),
        "Assumes": declared(name).assumptions,
        "Source": declared(name).source,
    }
    return {
        "meaning": declared(name).meaning,
        "formula": declared(name).formula,
        "explanation": quantity.explanation or [],
        "details": [(label, text) for label, text in details.items() if text],
    }


def _plain(symbol: str) -> str:
    """From LaTeX to the notation of the declarations' formulas, which the script can set."""

    def command(found: re.Match[str]) -> str:
        name = found[1].removeprefix("var")
        case = "CAPITAL" if name.istitle() else "SMALL"
        try:
            return unicodedata.lookup(f"GREEK {case} LETTER {name.replace('ambda', 'amda')}")
        except KeyError:
            return name

    bare = re.sub(r"\\math[a-z]+\{(.*?)\}", r"\1", symbol).replace(r"^\star", "*")
    return re.sub(r"\\([A-Za-z]+)", command, bare.replace(r"\,", " "))
