"""Checking and solving a sweep's points. The library runs this, and workers wrap it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from phistar.app.core.analysis import run_analysis, validate
from phistar.app.core.grid import Grid
from phistar.app.core.simulation import run_simulation
from phistar.app.core.simulation_inputs import read_setup
from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.problem import Problem
from phistar.app.schema.problem_details import ProblemDetails
from phistar.app.schema.simulate import SimulateRequest
from phistar.app.schema.sweep import SweepPoint
from phistar.solvers.errors import InputError
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.measures.evaluation.workspace import Workspace

NO_VALID_POINT = "No point of the sweep is valid."
Runner = Callable[..., Any]  # calls `run_analysis` or `run_simulation` with a request and keywords


def check_request(request: AnalyzeRequest | SimulateRequest, limits: Limits) -> None:
    if isinstance(request, SimulateRequest):
        read_setup(request, limits)
    else:
        validate(request, limits)


def check_grid(grid: Grid, limits: Limits) -> None:
    """A bad point fails alone, but if all are bad, the fault is in the sweep."""
    first_fault = None
    for point in range(len(grid)):
        try:
            return check_request(grid.request(point), limits)
        except InputError as fault:
            first_fault = first_fault or fault
    raise type(first_fault or InputError())(f"{NO_VALID_POINT} {first_fault}")


def solve_group(
    grid: Grid, points: Iterable[int], limits: Limits, begin: Callable[[], Runner]
) -> Iterator[tuple[int, SweepPoint]]:
    """The points share an MDP, which is read once. `begin` is called as each one's time does."""
    workspace = None
    for point in points:
        run, result, error = begin(), None, None
        try:
            request = grid.request(point)
            workspace = workspace or Workspace(grid.mdp(point, request, limits))
            result = _solve(run, request, workspace)
        except InputError as fault:
            error = ProblemDetails(**Problem.from_input(fault).to_dict())
        yield point, SweepPoint(values=grid.values(point), result=result, error=error)


def _solve(run: Runner, request: AnalyzeRequest | SimulateRequest, workspace: Workspace) -> Any:
    if isinstance(request, SimulateRequest):
        return run(run_simulation, request, mdp=workspace.mdp)
    analysis = run(run_analysis, request, workspace=workspace)
    if "policies" in (request.include or ()):
        return analysis
    return analysis.model_copy(update={"exploration_policy": None})
