"""`phistar.sweep`: the points of a grid, one after another, in the caller's process."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from phistar.app.core.analysis import run_analysis
from phistar.app.core.grid import Grid
from phistar.app.core.simulation import run_simulation
from phistar.app.core.sweeps import check_grid, solve_group
from phistar.app.render.results import Sweep
from phistar.app.schema import sweep as schema
from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.answer import Analysis
from phistar.app.schema.parsing import validated
from phistar.app.schema.simulate import SimulateRequest, Simulation
from phistar.app.schema.sweep import SweepPoint, SweepRequest
from phistar.solvers.errors import InputError
from phistar.solvers.inputs.sparse_form import sparse_fields
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.workspace import Workspace


def sweep(
    mdp: MDP | Mapping[str, Any],
    grid: Mapping[str, Iterable[Any]],
    *,
    limits: Limits = DEFAULT_LIMITS,
    **options: Any,
) -> Sweep:
    """`analyze(mdp, **options)` at each point of `grid`, or `simulate` if there is an `algorithm`.

    `grid` maps fields to values: `{"epsilon": [0.1, 0.01], "mdp.horizon": [10, 20]}`. To sweep a
    catalogue entry's parameters, give `mdp` as a request has it: `{"catalog": "river_swim"}`.
    """
    request = {"mdp": sparse_fields(mdp.table) if isinstance(mdp, MDP) else dict(mdp), **options}
    points = Grid(validated(SweepRequest, {"request": request, "grid": _plain(grid)}))
    check_grid(points, limits)
    unchanged = isinstance(mdp, MDP) and not any(field.startswith("mdp") for field in points.axes)
    given = mdp if isinstance(mdp, MDP) and unchanged else None
    solved: dict[int, SweepPoint] = {}
    for group in points.groups():
        solved.update(solve_group(points, group, limits, lambda: _Here(limits), given))
    in_order = [solved[point] for point in range(len(points))]
    return Sweep.holding(schema.Sweep(grid=points.axes, points=in_order))


@dataclass(frozen=True)
class _Here:
    limits: Limits

    def analyze(self, request: AnalyzeRequest, workspace: Workspace) -> Analysis:
        return run_analysis(request, limits=self.limits, workspace=workspace)

    def simulate(self, request: SimulateRequest, *, mdp: MDP) -> Simulation:
        return run_simulation(request, limits=self.limits, mdp=mdp)


def _plain(grid: Mapping[str, Iterable[Any]]) -> Any:
    """As JSON would hold it, since the answer repeats it."""

    def listed(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else list(value)

    try:
        return json.loads(json.dumps(dict(grid), default=listed, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"grid must map fields to lists of finite values: {error}.") from None
