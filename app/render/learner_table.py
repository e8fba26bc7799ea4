"""The columns of a sweep that compares learners: the bounds, and each learner beside its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from phistar.app.render.quantities import (
    counts_episodes,
    declared,
    name_cell,
    shown_names,
    value_cell,
)
from phistar.app.render.table import Cell, Column
from phistar.app.schema.simulate import Simulation
from phistar.solvers.numerics.digits import DOWN, show

KEY = (
    "A learner has its mean episodes ± one standard error, and in brackets that mean's ratio to "
    "the lower bound that binds it."
)
_RATIO_DIGITS, _ERROR_DIGITS = 3, 2  # at most: both vary from seed to seed


def binding_bound(result: Simulation) -> str | None:
    """The name of the largest positive lower bound on this learner's episodes."""
    found = {
        name: bound.value
        for name, bound in result.bounds.items()
        if bound.kind == "lower_bound" and counts_episodes(bound) and bound.value
    }
    return max(found, key=found.__getitem__, default=None)


def ratio(result: Simulation, episodes: float | None) -> float | None:
    name = binding_bound(result)
    bound = name and result.bounds[name].value
    return episodes / bound if bound and episodes is not None else None


def mean_cell(result: Simulation, digits: int) -> Cell:
    """If runs were cut off, the mean is only known to be at least that of their episodes."""
    summary = result.summary
    if summary.mean is None:
        least = summary.mean_at_least
        return Cell("n/a") if least is None else Cell(f"≥ {show(least, DOWN, digits)}", True)
    if not summary.standard_error:
        return Cell(show(summary.mean, digits=digits) + " ± 0" * (summary.stopped > 1), True)
    # The mean goes down to the error's first digit, so that its rounding is the smaller of the two.
    needed = Decimal(summary.mean).adjusted() - Decimal(summary.standard_error).adjusted() + 1
    error = show(summary.standard_error, digits=min(digits, _ERROR_DIGITS))
    return Cell(f"{show(summary.mean, digits=max(digits, needed))} ± {error}", True)


def learner_cell(result: Simulation, digits: int) -> Cell:
    summary, cell = result.summary, mean_cell(result, digits)
    if summary.failures:
        cell = cell.noting(f"{summary.failures} of {summary.runs} runs failed.")
    name, times = binding_bound(result), ratio(result, summary.mean_at_least)
    if name is None or times is None:
        return cell
    shown = "≥ " * (summary.mean is None) + show(times, DOWN, min(digits, _RATIO_DIGITS))
    bound = ": ".join(filter(None, [declared(name).label, result.bounds[name].assumes]))
    return replace(cell, text=f"{cell.text} ({shown}×)").noting(f"The ratio is to the {bound}.")


def bound_columns(rows: Sequence[Sequence[Simulation]], digits: int) -> Iterator[Column]:
    """Learners that are told different things have different bounds of one name."""
    each = [
        {
            (name, bound.assumes): bound
            for result in row
            for name, bound in result.bounds.items()
            if name == binding_bound(result) or (bound.value is not None and _is_paired(name))
        }
        for row in rows
    ]
    keys = dict.fromkeys(key for found in each for key in found)
    for name in shown_names([name for name, _ in keys], lead=True):
        for key in (key for key in keys if key[0] == name):
            cells = [value_cell(found[key], digits) if key in found else Cell() for found in each]
            yield name_cell(name, "episodes"), cells


def _is_paired(name: str) -> bool:
    """Whether it is one of the two bounds on the episodes of this very MDP."""
    return name.endswith(("bpi_lower_bound", "bpi_upper_bound"))
