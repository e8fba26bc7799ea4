"""A simulation as a table: what was measured, beside the bounds that apply to it."""

from collections.abc import Iterator
from functools import partial

from phistar.app.render import export
from phistar.app.render.heading import facts, heading
from phistar.app.render.quantities import name_cell, value_cell
from phistar.app.render.table import Cell, Row, Section, Table
from phistar.app.schema.simulate import Departure, Simulation
from phistar.solvers.numerics.digits import DIGITS, DOWN, UP, show

_ESTIMATE_DIGITS = 3  # of an error, which varies from run to run


def table(result: Simulation, digits: int = DIGITS) -> Table:
    measured = {
        "Measured": [*_stopping(result, digits), *_errors(result, min(digits, _ESTIMATE_DIGITS))],
        "Measured at checkpoints (mean true error)": [*_checkpoints(result, digits)],
    }
    sections: dict[str, list[Row]] = {
        title: [(Cell(name), Cell(value), Cell(note)) for name, value, note in rows]
        for title, rows in measured.items()
    }
    for name, bound in result.bounds.items():
        kind = Cell(bound.kind.replace("_", " ") if "bound" in bound.kind else "")
        row = name_cell(name), value_cell(bound, digits), kind
        sections.setdefault(f"In theory ({bound.unit})", []).append(row)
    return Table(
        (Cell("quantity"), Cell("value"), Cell()),
        [Section(title, rows) for title, rows in sections.items() if rows],
        heading=heading(facts(result)),
        alerts=["The time limit passed before every run had ended."] * result.ran_out_of_time,
        caveats=[
            *map(_departure, result.departures),
            *(f"Warning: {warning}" for warning in result.warnings),
        ],
    )


def as_text(result: Simulation) -> str:
    return export.to_text(table(result))


def progress_of(result: Simulation) -> tuple[str, int]:
    """A line about a partial answer, and how many runs are over."""
    going = [run for run in result.runs if run.ended_by == "running"]
    line = f"run {going[0].run}: {going[0].episodes:,} episodes" if going else "Done"
    return line, len(result.runs) - len(going)


def _stopping(result: Simulation, digits: int) -> Iterator[tuple[str, str, str]]:
    summary, goal = result.summary, result.statistic.threshold
    if goal is None:
        budget = f"{result.max_episodes:,} episodes, which is no stopping time"
        yield "runs that spent the budget", f"{summary.budget_spent:,} of {summary.runs:,}", budget
        return
    yield "runs that stopped", f"{summary.stopped:,} of {summary.runs:,}", ""
    if summary.mean is not None:
        spread = f" ± {summary.standard_error:,.1f}" if summary.standard_error else ""
        yield "mean stopping time", f"{summary.mean:,.1f}{spread}", "episodes"
    elif summary.mean_at_least is not None:
        least = show(summary.mean_at_least, DOWN, digits)
        yield "mean stopping time", f"at least {least}", "episodes"
    for level, episodes in summary.quantiles.items():
        if episodes is not None:
            yield f"{float(level):.0%} had stopped by", f"{episodes:,}", "episodes"
    left = [run.statistic for run in result.runs if not run.stopped and run.statistic is not None]
    if left:
        meaning = f"{result.statistic.name}; {show(goal)} stops"
        yield "best statistic when cut off", show(min(left), UP, digits), meaning


def _errors(result: Simulation, digits: int) -> Iterator[tuple[str, str, str]]:
    summary = result.summary
    if whole := summary.stopped + summary.budget_spent:
        yield "failures", f"{summary.failures:,} of {whole:,}", ""
    if errors := [run.error for run in result.runs if run.error is not None]:
        yield "largest true error", show(max(errors), digits=digits), result.error_name


def _checkpoints(result: Simulation, digits: int) -> Iterator[tuple[str, str, str]]:
    shown = partial(show, digits=min(digits, _ESTIMATE_DIGITS))
    for point in result.summary.checkpoints or ():
        value = "" if point.value_error is None else f"|V̂* − V*| = {shown(point.value_error)}; "
        runs = f"{point.runs:,} of {result.summary.runs:,} runs"
        yield f"after {point.episodes:,} episodes", shown(point.error), value + runs


def _departure(departure: Departure) -> str:
    label = "Unlike the paper" if departure.keeps_guarantee else "No guarantee"
    return f"{label} ({departure.option}): {departure.effect}"
