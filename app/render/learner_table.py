"""The columns of a sweep that compares learners: the bounds, and each learner beside its own."""

from collections.abc import Iterator, Sequence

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
    "A learner's column has its mean episodes ± one standard error, and the ratio is that mean "
    "over the lower bound that binds it."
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
    text = show(summary.mean, digits=digits)
    if summary.standard_error is not None:
        text += f" ± {show(summary.standard_error, digits=min(digits, _ERROR_DIGITS))}"
    return Cell(text, True)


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


def learner_columns(
    name: str, results: Sequence[Simulation | None], digits: int
) -> tuple[Column, Column]:
    """Its mean and its ratio, by row."""

    def mean(result: Simulation) -> Cell:
        failures, runs = result.summary.failures, result.summary.runs
        return mean_cell(result, digits).noting(
            *[f"{failures} of {runs} runs failed."] * bool(failures)
        )

    def over(result: Simulation) -> Cell:
        bound, found = binding_bound(result), ratio(result, result.summary.mean_at_least)
        if bound is None or found is None:
            return Cell("n/a")
        text = "≥ " * (result.summary.mean is None) + show(found, DOWN, min(digits, _RATIO_DIGITS))
        assumes = result.bounds[bound].assumes
        note = f"To the {declared(bound).label}" + f": {assumes}" * bool(assumes)
        return Cell(text, True, (f"{note}.",))

    return (
        (Cell(name), [mean(result) if result else Cell() for result in results]),
        (Cell("ratio"), [over(result) if result else Cell() for result in results]),
    )


def _is_paired(name: str) -> bool:
    """Whether it is one of the two bounds on the episodes of this very MDP."""
    return name.endswith(("bpi_lower_bound", "bpi_upper_bound"))
