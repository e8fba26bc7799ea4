"""A sweep as a table with a row for each point: flat with all its digits, or for reading."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from phistar.app.render import learner_table
from phistar.app.render.heading import Facts, brief, facts, heading
from phistar.app.render.quantities import (
    COMPARED,
    LOWER_ORDER,
    caveats,
    declared,
    discount_note,
    how_found,
    is_default,
    name_cell,
    shown_names,
    smallest,
    value_cell,
    warnings_of,
)
from phistar.app.render.report import cut_short
from phistar.app.render.short_answer import MORE
from phistar.app.render.table import Cell, Column, Report, sentence_case
from phistar.app.schema.answer import Analysis, QuantityAnswer
from phistar.app.schema.simulate import Simulation
from phistar.app.schema.sweep import Sweep, SweepPoint
from phistar.solvers.numerics.digits import MOST_DIGITS

# Swept fields that the papers have a symbol for, with the fact that each one sets.
SYMBOLS = {
    "epsilon": ("ε", r"\varepsilon"),
    "delta": ("δ", r"\delta"),
    "sigma": ("σ", r"\sigma"),
    "mdp.horizon": ("H", "H"),
}
_SIZES = {"S": "states", "A": "actions", "H": "horizon"}
_LOWER_ORDER_HEAD = Cell("+ lower_order", symbol=r"+\,\mathrm{l.o.t.}")
_NOT_BEGUN = "The sweep ended before this point began."


def labels(sweep: Sweep) -> list[dict[str, Any]]:
    """Each point's values, with a short name in place of any that is an array or an object."""

    def label(field: str, value: Any) -> Any:
        if not isinstance(value, list | dict):
            return value
        if field == "mdp" and (entry := _entry_label(value)):
            return entry
        known = sweep.grid.get(field, [])
        number = known.index(value) + 1 if value in known else "?"
        return (field != "mdp" and brief(value)) or f"{field_name(field)} {number}"

    return [
        {field: label(field, value) for field, value in point.values.items()}
        for point in sweep.points
    ]


def field_name(field: str) -> str:
    return "MDP" if field in ("mdp", "mdp.catalog") else field.rpartition(".")[2]


def shared_facts(sweep: Sweep) -> Facts:
    each = [facts(point.result) for point in sweep.points if point.result]
    first = each[0].items() if each else ()
    return {name: value for name, value in first if all(f.get(name) == value for f in each)}


def quantities_of(point: SweepPoint) -> dict[str, QuantityAnswer]:
    if isinstance(point.result, Simulation):
        return point.result.bounds
    return point.result.quantities if point.result else {}


def notes_of(point: SweepPoint) -> list[str]:
    """What is to be said of a whole point."""
    failure = [point.error.detail] if point.error else [_NOT_BEGUN] * (not point.result)
    if isinstance(point.result, Analysis):
        failure += cut_short(point.result) + discount_note(point.result)
    return failure + (warnings_of(point.result) if point.result else [])


def rows(sweep: Sweep) -> list[dict[str, Any]]:
    found, sizes = labels(sweep), _varying_sizes(sweep)
    any_failed = any(point.error for point in sweep.points)
    warned = [" ".join(warnings_of(point.result)) if point.result else "" for point in sweep.points]
    any_warned = any(warned)
    for row, point, warnings in zip(found, sweep.points, warned, strict=True):
        if point.result:
            row |= {_SIZES[size]: getattr(point.result.mdp, _SIZES[size]) for size in sizes}
        if isinstance(point.result, Simulation):
            row |= measurements(point.result)
        elif point.result and point.result.comparison:
            row["smallest"] = point.result.comparison.smallest
        for name, quantity in quantities_of(point).items():
            row[name] = (parts := flat(quantity)).pop("value")
            row |= {f"{name}.{key}": value for key, value in parts.items()}
        if any_warned:
            row["warnings"] = warnings or None
        if any_failed:
            row["error"] = point.error and point.error.detail
    return found


def flat(quantity: QuantityAnswer) -> dict[str, Any]:
    found = {part: getattr(quantity, part) for part in ("status", "value", "lower", "upper")}
    if term := quantity.lower_order:
        found |= {"lower_order": term.value, "lower_order.lower": term.lower}
        found["lower_order.upper"] = term.upper
    return found | ({"note": note} if (note := " ".join(caveats(quantity))) else {})


def measurements(result: Simulation) -> dict[str, Any]:
    summary = result.summary
    found: dict[str, Any] = {
        "runs_stopped": summary.stopped,
        "runs_cut_off": summary.cut_off,
        "mean_episodes": summary.mean,
        "standard_error": summary.standard_error,
        "binding_bound": learner_table.binding_bound(result),
        "ratio": learner_table.ratio(result, summary.mean),
        "failure_rate": summary.failure_rate,
        "mean_error": summary.mean_error,
        "largest_error": summary.largest_error,
    }
    rare = {"runs_budget_spent": summary.budget_spent, "runs_never_began": summary.never_began}
    found |= {name: runs for name, runs in rare.items() if runs}
    for checkpoint in summary.checkpoints or ():
        found[f"error@{checkpoint.episodes}"] = checkpoint.error
        found[f"value_error@{checkpoint.episodes}"] = checkpoint.value_error
    return found


def has_short_form(sweep: Sweep) -> bool:
    """Whether it compares learners, or holds quantities that nobody named."""
    return _compares_learners(sweep) or any(is_default(quantities_of(p)) for p in sweep.points)


def table(sweep: Sweep, digits: int, full: bool) -> Report:
    """A row for each point. Learners that are compared share a row, unless the table is `full`."""
    compares = _compares_learners(sweep) and not full
    fields = [field for field in sweep.grid if not (compares and field == "algorithm")]
    named = [tuple(map(values.get, fields)) for values in labels(sweep)]
    by_row: dict[tuple[tuple[Any, ...], int], list[SweepPoint]] = {}
    for number, point in enumerate(sweep.points):
        by_row.setdefault((named[number], compares or number), []).append(point)
    points = [max(row, key=lambda point: bool(point.result)) for row in by_row.values()]
    columns: list[Column] = [
        (
            Cell(field, symbol=SYMBOLS.get(field, ("", ""))[1], label=field_name(field)),
            [Cell.of(values[place], MOST_DIGITS) for values, _ in by_row],
        )
        for place, field in enumerate(fields)
    ]
    if fields and not compares:
        columns[-1] = columns[-1][0], _noted(columns[-1][1], points)
    for size in _varying_sizes(sweep):
        cells = [Cell.of(p.result and getattr(p.result.mdp, _SIZES[size])) for p in points]
        columns.append((Cell(size, symbol=size), cells))
    if compares:
        columns += _learner_columns([*by_row.values()], digits)
    else:
        columns += [*_measured_columns(points, digits), *_quantity_columns(points, digits, full)]
    shown = {head.text for head, _ in columns}
    found = ({n: q for n, q in quantities_of(p).items() if n in shown} for p in sweep.points)
    return Report.of_columns(
        columns,
        labels=len(fields),
        heading=heading(shared_facts(sweep)),
        alerts=[*alerts(sweep)],
        caveats=[learner_table.KEY] * compares + how_found(found),
        remarks=[MORE] * (has_short_form(sweep) and not full),
    )


def alerts(sweep: Sweep) -> Iterator[str]:
    for what, count in {
        "failed": sum(bool(point.error) for point in sweep.points),
        "were not run": sum(not (point.error or point.result) for point in sweep.points),
        "were cut short": sum(bool(p.result and p.result.ran_out_of_time) for p in sweep.points),
    }.items():
        if count:
            what = what.replace("were", "was") if count == 1 else what
            yield f"{count:,} of {len(sweep.points):,} points {what}."


def _entry_label(mdp: Any) -> str | None:
    """Of a catalogue entry whose fields are all short."""
    if not isinstance(mdp, dict) or not mdp.get("catalog"):
        return None
    given = {"": mdp["catalog"]} | mdp
    if isinstance(given.get("parameters"), dict):
        given |= given.pop("parameters")
    short = {key: brief(value) or "" for key, value in given.items() if key != "catalog"}
    return heading(short) if all(short.values()) else None


def _simulation(point: SweepPoint | None) -> Simulation | None:
    return point.result if point and isinstance(point.result, Simulation) else None


def _compares_learners(sweep: Sweep) -> bool:
    """By their stopping times, over MDPs or settings. Errors at checkpoints need a row each."""
    results = [*filter(None, map(_simulation, sweep.points))]
    return (
        not sweep.grid.keys().isdisjoint(["mdp", "mdp.catalog", "algorithm"])
        and sweep.grid.keys() != {"algorithm"}
        and any(result.statistic.threshold is not None for result in results)
        and not any(result.summary.checkpoints for result in results)
    )


def _varying_sizes(sweep: Sweep) -> list[str]:
    stated = [*shared_facts(sweep), *(SYMBOLS[name][0] for name in sweep.grid.keys() & SYMBOLS)]
    return [size for size in _SIZES if size not in stated and any(p.result for p in sweep.points)]


def _noted(cells: Iterable[Cell], points: Iterable[SweepPoint]) -> list[Cell]:
    return [cell.noting(*notes_of(point)) for cell, point in zip(cells, points, strict=True)]


def _learner_columns(rows: Sequence[Sequence[SweepPoint]], digits: int) -> Iterator[Column]:
    """Every row has its learners in the same order."""
    simulations = [[*filter(None, map(_simulation, row))] for row in rows]
    yield from learner_table.bound_columns(simulations, digits)
    for points in zip(*rows, strict=False):
        results = [*map(_simulation, points)]
        name = points[0].values.get("algorithm") or next((r.algorithm for r in results if r), "")
        cells = (learner_table.learner_cell(r, digits) if r else Cell() for r in results)
        yield Cell(str(name)), _noted(cells, points)


def _quantity_columns(points: Sequence[SweepPoint], digits: int, full: bool) -> Iterator[Column]:
    answers = [*map(quantities_of, points)]
    units = {name: quantity.unit for answer in answers for name, quantity in answer.items()}
    short = is_default(units) and not full
    for name in shown_names(units):
        found = [answer.get(name) for answer in answers]
        applies = any(quantity and quantity.status != "not_applicable" for quantity in found)
        if short and not (name in COMPARED and applies):
            continue
        cells = [value_cell(quantity, digits) if quantity else Cell() for quantity in found]
        for row, answer in enumerate(answers if declared(name).rival else ()):
            if verdict := smallest(answer).get(name):
                note = f"{sentence_case(verdict)} of the algorithms' complexities."
                cells[row] = replace(cells[row].noting(note), is_bold=True)
        yield name_cell(name, units[name]), cells
        if any(terms := [quantity and quantity.lower_order for quantity in found]):
            label = f"the {LOWER_ORDER} that {declared(name).label}'s theorem adds"
            head = replace(_LOWER_ORDER_HEAD, label=label, unit=units[name])
            yield head, [value_cell(term, digits) if term else Cell() for term in terms]


def _measured_columns(points: Sequence[SweepPoint], digits: int) -> Iterator[Column]:
    def cells(result: Simulation) -> dict[str, Cell]:
        found = {key: Cell.of(value, digits) for key, value in measurements(result).items()}
        del found["standard_error"]
        return found | {"mean_episodes": learner_table.mean_cell(result, digits)}

    each = [cells(result) if result else {} for result in map(_simulation, points)]
    for key in {key: None for found in each for key in found}:
        column = [found.get(key, Cell()) for found in each]
        if any(cell.text not in ("", "n/a") for cell in column):
            yield Cell(key, label=key.replace("_", " ")), column
