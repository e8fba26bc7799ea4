"""A sweep as a table with a row for each point: flat with all its digits, or for reading."""

from collections.abc import Iterator, Sequence
from typing import Any

from phistar.app.render.heading import Facts, brief, facts, heading
from phistar.app.render.quantities import (
    LOWER_ORDER,
    caveats,
    declared,
    folded_heading,
    found_by_search,
    in_order,
    name_cell,
    value_cell,
)
from phistar.app.render.report import cut_short, warnings_of
from phistar.app.render.table import Cell, Report, Section
from phistar.app.schema.answer import Analysis, QuantityAnswer
from phistar.app.schema.simulate import Simulation
from phistar.app.schema.sweep import Sweep, SweepPoint
from phistar.solvers.numerics.digits import DIGITS, DOWN, MOST_DIGITS, show

# Swept fields that the papers have a symbol for, with the fact that each one sets.
SYMBOLS = {
    "epsilon": ("ε", r"\varepsilon"),
    "delta": ("δ", r"\delta"),
    "sigma": ("σ", r"\sigma"),
    "mdp.horizon": ("H", "H"),
}
_SIZES = {"S": "states", "A": "actions", "H": "horizon"}
_NOT_BEGUN = "The sweep ended before this point began."

_Column = tuple[Cell, list[Cell]]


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
        failure += cut_short(point.result)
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
        for name, quantity in quantities_of(point).items():
            row[name] = quantity.value
            row |= {
                f"{name}.{key}": value for key, value in flat(quantity).items() if key != "value"
            }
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


def table(sweep: Sweep, digits: int = DIGITS, full: bool = False) -> Report:
    points = sweep.points
    names = {name: None for point in points for name in quantities_of(point)}
    order = in_order(names, full)
    warned = [warnings_of(point.result) for point in points if point.result]
    common = [w for w in (warned[0] if warned else ()) if all(w in others for others in warned)]
    leading = _label_columns(sweep, common)

    def of(columns: Sequence[_Column], **more: Any) -> Report:
        body = [*zip(*(cells for _, cells in [*leading, *columns]), strict=True)]
        head = [head for head, _ in [*leading, *columns]]
        return Report(head, [Section("", body)], labels=len(leading), **more)

    def columns(names: Sequence[str]) -> list[_Column]:
        return [column for name in names for column in _quantity_columns(points, name, digits)]

    sizes = [
        (
            Cell(size, symbol=size),
            [Cell.of(p.result and getattr(p.result.mdp, _SIZES[size])) for p in points],
        )
        for size in _varying_sizes(sweep)
    ]
    folded = of(columns(order.folded), heading=folded_heading(order.folded))
    return of(
        [*sizes, *_measured_columns(points, digits), *columns(order.headline + order.further)],
        heading=heading(shared_facts(sweep)),
        alerts=[*alerts(sweep)],
        caveats=found_by_search(map(quantities_of, points)) + common,
        folded=folded if order.folded else None,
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


def _across(points: Sequence[SweepPoint], name: str) -> list[QuantityAnswer | None]:
    return [quantities_of(point).get(name) for point in points]


def _varying_sizes(sweep: Sweep) -> list[str]:
    stated = [
        *shared_facts(sweep),
        *(SYMBOLS[field][0] for field in sweep.grid if field in SYMBOLS),
    ]
    return [size for size in _SIZES if size not in stated and any(p.result for p in sweep.points)]


def _label_columns(sweep: Sweep, said_below: Sequence[str]) -> list[_Column]:
    """What is to be said of a whole point is a footnote to its last label."""
    named = labels(sweep)
    columns = []
    for field in sweep.grid:
        head = Cell(field, symbol=SYMBOLS.get(field, ("", ""))[1], label=field_name(field))
        columns.append((head, [Cell.of(values.get(field), MOST_DIGITS) for values in named]))
    for _, cells in columns[-1:]:
        for row, point in enumerate(sweep.points):
            notes = (note for note in notes_of(point) if note not in said_below)
            cells[row] = cells[row].noting(*notes)
    return columns


def _quantity_columns(points: Sequence[SweepPoint], name: str, digits: int) -> Iterator[_Column]:
    found = _across(points, name)
    unit = next(quantity.unit for quantity in found if quantity)
    yield name_cell(name, unit), [value_cell(q, digits) if q else Cell() for q in found]
    terms = [quantity and quantity.lower_order for quantity in found]
    if any(terms):
        label = f"the {LOWER_ORDER} that {declared(name).label}'s theorem adds"
        head = Cell(f"{name}.lower_order", symbol=r"+\,\mathrm{l.o.t.}", label=label, unit=unit)
        yield head, [value_cell(term, digits) if term else Cell() for term in terms]


def _measured_columns(points: Sequence[SweepPoint], digits: int) -> Iterator[_Column]:
    def cells(result: object) -> dict[str, Cell]:
        if not isinstance(result, Simulation):
            return {}
        found = {key: Cell.of(value, digits) for key, value in measurements(result).items()}
        if result.summary.cut_off and (least := result.summary.mean_at_least):
            found["mean_episodes"] = Cell(f"≥ {show(least, DOWN, digits)}", is_number=True)
        return found

    each = [cells(point.result) for point in points]
    for key in {key: None for found in each for key in found}:
        column = [found.get(key, Cell()) for found in each]
        if any(cell.text for cell in column):
            yield Cell(key, label=key.replace("_", " ")), column
