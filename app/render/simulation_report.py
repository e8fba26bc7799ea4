"""A simulation for people to read: in a terminal, and in a notebook."""

import html
from collections.abc import Iterator

from phistar.app.render.export import to_html
from phistar.app.render.report import numbers
from phistar.app.render.text import paragraph, table_lines
from phistar.app.schema.simulate import Simulation
from phistar.solvers.numerics.digits import show

_Table = tuple[str, list[tuple[str, str]]]


def as_text(result: Simulation) -> str:
    tables = list(_tables(result))
    lines = iter(table_lines((f"  {name}", value) for _, rows in tables for name, value in rows))
    parts = [paragraph(_heading(result)), ""]
    for title, rows in tables:
        parts += [paragraph(f"{title}:"), *(next(lines) for _ in rows)]
    return "\n".join([*parts, "", *map(paragraph, _remarks(result))]).rstrip()


def as_html(result: Simulation) -> str:
    tables = (
        to_html([{title: name, "value": value} for name, value in rows])
        for title, rows in _tables(result)
    )
    heading, *remarks = (
        f"<p>{html.escape(words)}</p>" for words in (_heading(result), *_remarks(result))
    )
    return "\n".join([heading, *tables, *remarks])


def progress_of(result: Simulation) -> tuple[str, int]:
    """A line about a partial answer, and how many runs are over."""
    going = [run for run in result.runs if run.ended_by == "running"]
    line = f"run {going[0].run}: {going[0].episodes:,} episodes" if going else "Done"
    return line, len(result.runs) - len(going)


def _heading(result: Simulation) -> str:
    mdp = result.mdp
    return (
        f"{result.algorithm} on S = {mdp.states}, A = {mdp.actions}, H = {mdp.horizon}; "
        f"ε = {show(result.epsilon)}, δ = {show(result.delta)}, seed {result.seed}"
    )


def _tables(result: Simulation) -> Iterator[_Table]:
    yield "Measured", list(_measured(result))
    by_unit: dict[str, list[tuple[str, str]]] = {}
    for name, bound in result.bounds.items():
        if bound.status != "not_applicable":
            exact, bracket = ("∞", "") if bound.status == "infinite" else numbers(bound)
            kind = f" ({bound.kind.replace('_', ' ')})" if "bound" in bound.kind else ""
            by_unit.setdefault(bound.unit, []).append((name, (exact or bracket) + kind))
    for unit, rows in by_unit.items():
        yield f"In theory ({unit})", rows


def _measured(result: Simulation) -> Iterator[tuple[str, str]]:
    summary = result.summary
    yield "runs that stopped", f"{summary.stopped:,} of {summary.runs:,}"
    if summary.mean is not None:
        spread = f" ± {summary.standard_error:,.1f}" if summary.standard_error else ""
        yield "mean stopping time", f"{summary.mean:,.1f}{spread} episodes"
    elif summary.mean_at_least is not None:
        yield "mean stopping time", f"at least {summary.mean_at_least:,.1f} episodes"
    known = [f"{float(q):.0%}: {at:,}" for q, at in summary.quantiles.items() if at is not None]
    if known:
        yield "quantiles", "; ".join(known)
    if summary.stopped:
        yield "failures", f"{summary.failures:,} of {summary.stopped:,}"
    if errors := [run.error for run in result.runs if run.error is not None]:
        yield "largest true error", f"{max(errors):.3g} ({result.error_name})"
    left = [run.statistic for run in result.runs if not run.stopped and run.statistic is not None]
    if left and (goal := result.statistic.threshold) is not None:
        reached = f"{min(left):.4g} at best, where {show(goal)} stops"
        yield "statistic when cut off", f"{reached} ({result.statistic.name})"


def _remarks(result: Simulation) -> Iterator[str]:
    for departure in result.departures:
        yield f"No guarantee ({departure.option}): {departure.effect}"
    for name, bound in result.bounds.items():
        if bound.reason:
            yield f"{bound.status.replace('_', ' ').capitalize()} ({name}): {bound.reason}"
    yield from (f"Warning: {warning}" for warning in result.warnings)
