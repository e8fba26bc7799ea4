"""`phistar.sweep`: the points of a grid, one after another, in the caller's process."""

from collections.abc import Iterable, Mapping
from functools import partial
from operator import call
from typing import Any

from phistar.app.core.grid import Grid, edits_mdp
from phistar.app.core.monotone import raised_points
from phistar.app.core.sweeps import NO_VALID_POINT, solve_group
from phistar.app.library.sweep_arguments import read_sweep, with_learners
from phistar.app.render.results import Sweep
from phistar.app.schema import sweep as schema
from phistar.app.schema.parsing import validated
from phistar.app.schema.problem import Cause
from phistar.app.schema.sweep import SweepPoint, SweepRequest
from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.sparse_form import sparse_fields
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.mdp.model import MDP


def sweep(
    mdp: MDP | Mapping[str, Any],
    grid: Mapping[str, Iterable[Any]] | None = None,
    *,
    limits: Limits = DEFAULT_LIMITS,
    **options: Any,
) -> Sweep:
    """`analyze(mdp, **options)` at each point of `grid`, or `simulate` if there is an `algorithm`.

    `grid` maps fields to values: `{"epsilon": [0.1, 0.01], "mdp.horizon": [10, 20]}`. To sweep a
    catalogue entry's parameters, give `mdp` as a request has it: `{"catalog": "river_swim"}`. To
    compare MDPs, name them: `{"lake": mdp, "river": {"catalog": "river_swim"}}`. To compare
    learners on them, list those, your own classes too: `algorithm=["bpi_ucrl", MyLearner]`.
    """
    edited = isinstance(grid, Mapping) and edits_mdp(grid)
    grid = with_learners(grid, options)
    given = read_sweep(mdp, grid, lambda made: sparse_fields(made.table) if edited else {})
    document = {"request": {"mdp": given.mdp, **options}, "grid": given.grid}
    points = Grid(validated(SweepRequest, document), given.made)
    solved: dict[int, SweepPoint] = {}
    for group in points.groups():
        solved.update(solve_group(points, group, limits, lambda: partial(call, limits=limits)))
    solved |= dict(raised_points(points, solved.__getitem__))
    in_order = [solved[point] for point in range(len(points))]
    if all(point.error for point in in_order) and (fault := in_order[0].error):
        kind = LimitError if fault.status == Cause.TOO_LARGE.status else InputError
        raise kind(f"{NO_VALID_POINT} {fault.detail}")
    return Sweep.holding(schema.Sweep(grid=points.axes, points=in_order))
