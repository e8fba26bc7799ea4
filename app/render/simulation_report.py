"""A simulation as a table: what was measured, beside the bounds that apply to it."""

from collections.abc import Iterator

from phistar.app.render.heading import facts, heading
from phistar.app.render.learner_table import binding_bound, mean_cell, ratio
from phistar.app.render.quantities import how_found, name_cell, value_cell, warnings_of
from phistar.app.render.table import Cell, Report, Row, entry
from phistar.app.schema.simulate import Simulation
from phistar.solvers.numerics.digits import UP, show

_ERROR_DIGITS = 3  # at most: errors vary from run to run


def table(result: Simulation, digits: int) -> Report:
    few = min(digits, _ERROR_DIGITS)
    sections = {
        "Measured": [*_stopping(result, digits), *_errors(result, few)],
        "Measured at checkpoints (mean true error)": [*_checkpoints(result, few)],
    }
    for name, bound in result.bounds.items():
        kind = Cell(bound.kind.replace("_", " ") if "bound" in bound.kind else "")
        row = name_cell(name), value_cell(bound, digits), kind
        sections.setdefault(f"In theory ({bound.unit})", []).append(row)
    return Report.of_groups(
        sections,
        heading=heading(facts(result)),
        alerts=["The time limit passed before every run had ended."] * result.ran_out_of_time,
        caveats=[*how_found([result.bounds]), *warnings_of(result)],
    )


def progress_of(result: Simulation) -> tuple[str, int]:
    """A line about a partial answer, and how many runs are over."""
    going = [run for run in result.runs if run.ended_by == "running"]
    line = f"run {going[0].run}: {going[0].episodes:,} episodes" if going else "Done"
    return line, len(result.runs) - len(going)


def _stopping(result: Simulation, digits: int) -> Iterator[Row]:
    summary, goal, runs = result.summary, result.statistic.threshold, f"{result.summary.runs:,}"
    if goal is None:
        budget = f"{result.max_episodes:,} episodes, which is no stopping time"
        yield entry("runs that spent the budget", f"{summary.budget_spent:,} of {runs}", budget)
        return
    yield entry("runs that stopped", f"{summary.stopped:,} of {runs}")
    if summary.mean_at_least is not None:
        yield Cell("mean stopping time"), mean_cell(result, digits), Cell("episodes")
    if times := ratio(result, summary.mean):
        shown = show(times, digits=min(digits, _ERROR_DIGITS))
        yield entry("ratio to the lower bound", shown, f"mean over {binding_bound(result)}")
    for level, episodes in summary.quantiles.items():
        if episodes is not None:
            yield entry(f"{float(level):.0%} had stopped by", str(episodes), "episodes")
    left = [run.statistic for run in result.runs if not run.stopped and run.statistic is not None]
    if left:
        meaning = f"{result.statistic.name}; {show(goal)} stops"
        yield entry("best statistic when cut off", show(min(left), UP, digits), meaning)


def _errors(result: Simulation, digits: int) -> Iterator[Row]:
    summary = result.summary
    if whole := summary.stopped + summary.budget_spent:
        yield entry("failures", f"{summary.failures:,} of {whole:,}")
    if errors := [run.error for run in result.runs if run.error is not None]:
        yield entry("largest true error", show(max(errors), digits=digits), result.error_name)


def _checkpoints(result: Simulation, digits: int) -> Iterator[Row]:
    for point in result.summary.checkpoints or ():
        note = f"{point.runs:,} of {result.summary.runs:,} runs"
        if point.value_error is not None:
            note += f"; |V̂* − V*| = {show(point.value_error, digits=digits)}"
        yield entry(f"after {point.episodes:,} episodes", show(point.error, digits=digits), note)
