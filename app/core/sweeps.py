"""Checking and solving a sweep's points. The library runs this, and workers wrap it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from phistar.app.core.analysis import validate
from phistar.app.core.grid import Grid
from phistar.app.core.simulation_inputs import read_setup
from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.answer import Analysis
from phistar.app.schema.problem import Problem
from phistar.app.schema.problem_details import ProblemDetails
from phistar.app.schema.simulate import SimulateRequest, Simulation
from phistar.app.schema.sweep import SweepPoint
from phistar.solvers.errors import InputError
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.workspace import Workspace

NO_VALID_POINT = "No point of the sweep is valid."


class PointSolver(Protocol):
    """One is made for each point, as its time begins."""

    def analyze(self, request: AnalyzeRequest, workspace: Workspace) -> Analysis: ...
    def simulate(self, request: SimulateRequest, *, mdp: MDP) -> Simulation: ...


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
    grid: Grid,
    points: Iterable[int],
    limits: Limits,
    begin: Callable[[], PointSolver],
) -> Iterator[tuple[int, SweepPoint]]:
    """The points share an MDP, which is read once."""
    workspace = None
    for point in points:
        solver, result, error = begin(), None, None
        try:
            request = grid.request(point)
            workspace = workspace or Workspace(grid.mdp(point, request, limits))
            result = _solve(solver, request, workspace)
        except InputError as fault:
            error = ProblemDetails(**Problem.from_input(fault).to_dict())
        yield point, SweepPoint(values=grid.values(point), result=result, error=error)


def _solve(
    solver: PointSolver, request: AnalyzeRequest | SimulateRequest, workspace: Workspace
) -> Analysis | Simulation:
    if isinstance(request, SimulateRequest):
        return solver.simulate(request, mdp=workspace.mdp)
    analysis = solver.analyze(request, workspace)
    if "policies" in (request.include or ()):
        return analysis
    return analysis.model_copy(update={"exploration_policy": None})
