"""What the page shows of an answer. Its numbers are text already, so the script rounds nothing."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from phistar.app.render import policy, report, sweep_report
from phistar.app.render.export import footnotes
from phistar.app.render.heading import facts, file_name
from phistar.app.render.quantities import declared, in_order, short_unit, written
from phistar.app.render.results import Analysis, Simulation, Sweep
from phistar.app.render.table import Cell, Table, mark
from phistar.app.schema.answer import QuantityAnswer
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics.digits import show_bracket

_MOST_ROWS = 200
_CARD_DIGITS, _BRACKET_DIGITS = 5, 9

View = dict[str, Any]


def of_answer(answer: Analysis | Simulation | Sweep, digits: int) -> View:
    table = answer.table(digits)
    view = {"heading": table.heading, "alerts": table.alerts, "caveats": table.caveats}
    if isinstance(answer, Sweep):
        name = file_name(sweep_report.shared_facts(answer))
        swept = file_name({"over": "+".join(map(sweep_report.field_name, answer.grid))})
        return view | {"file_name": f"{name}_{swept}", "table": of_table(table)}
    view["file_name"] = file_name(facts(answer))
    if isinstance(answer, Simulation):
        runs = of_table(Table.of(answer.rows(), digits, heading="Each run"))
        return view | {"table": of_table(table) | {"folded": runs}}
    rivals = [name for name, quantity in QUANTITIES.items() if quantity.rival]
    ruled_out = [name for name, q in answer.quantities.items() if q.status == "not_applicable"]
    return {
        **view,
        **of_quantities(answer.quantities, digits),
        "rivals": [name for name in rivals if name not in ruled_out],
    }


def of_quantities(quantities: Mapping[str, QuantityAnswer], digits: int) -> View:
    """For the brackets of a running job too."""
    cards = [
        {
            "label": declared(name).label,
            "symbol": _plain(declared(name).symbol),
            "text": written(quantities[name], min(digits, _CARD_DIGITS)),
            "unit": short_unit(quantities[name].unit),
        }
        for name in in_order(quantities).headline
        # Rivals are to be read side by side, with their caveats.
        if declared(name).headline
        and not declared(name).rival
        and quantities[name].status != "not_applicable"
    ]
    return {
        "cards": cards,
        "table": of_table(report.quantity_table(quantities, digits, full=False)),
        "about": {name: _about(name, quantity) for name, quantity in quantities.items()},
    }


def of_policy(answer: Analysis, stage: int, state: str) -> View:
    """Of the states whose names hold `state`, or of the one state that has this name or number."""
    rows = policy.rows(answer, policy.EXPLORATION, stage)
    exact = [row for row in rows if str(row["state"]) == state]
    return of_table(policy.table(exact or [row for row in rows if state in str(row["state"])], 4))


def of_table(table: Table) -> View:
    marks = table.marks()

    def cell(shown: Cell) -> View:
        return {
            "text": shown.text,
            "number": shown.is_number,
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
        "Bottlenecks": report.bottlenecks_in_words(quantity),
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
