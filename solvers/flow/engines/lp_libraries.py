"""The scaled program handed to a general solver. Its status is ignored: the certificate judges."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from phistar.solvers.flow.engines.balancing import Balancer
from phistar.solvers.flow.engines.program import Program, scaled_program
from phistar.solvers.flow.problem import SMALLEST, FlowProblem, Proposal
from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.arrays import Floats, frozen
from phistar.solvers.numerics.highs import ACCURACY, highs_model, highs_solution

# Takes a program and seconds; gives the variables and their reduced costs, if it has any.
Library = Callable[[Program, float], tuple[Floats, Floats] | None]

_LONGEST = 1e9  # seconds; the solvers take no infinite limit
_REPAIR_STEPS = 12


def solve_by(
    library: Library, problem: FlowProblem, reach: Floats, deadline: float
) -> Iterator[Proposal]:
    """For a problem whose nodes are its sites, with their reachability."""
    program = scaled_program(problem, np.maximum(reach, SMALLEST))
    solution = library(program, min(max(deadline - clock.now(), 1e-3), _LONGEST))
    if solution is None:
        return
    proposal = program.proposal(*solution)
    yield proposal
    # Demands below the solver's tolerances can be missed altogether. Few episodes make them up.
    assert proposal.policy is not None
    episodes = max(float(solution[0][-1]), 0.0) * program.unit
    flow = episodes * occupancy(problem.network, as_policy(problem.network, proposal.policy))
    missed = frozen(np.maximum(problem.demand - flow, 0), np.float64)
    if missed.any():
        cover = Balancer(problem._replace(demand=missed), tolerance=0)
        for _ in range(_REPAIR_STEPS):
            cover.step()
        yield Proposal(flow + min(cover.upper, 1 / SMALLEST) * cover.flow)


def _highs(method: str, program: Program, seconds: float) -> tuple[Floats, Floats] | None:
    cost = np.zeros(program.columns.first.size - 1)
    cost[-1] = 1
    model = highs_model(
        program.columns,
        program.rhs,
        cost,
        np.full(cost.size, np.inf),
        solver=method,
        time_limit=seconds,
        # Tiny probabilities can make either method stall for ever.
        ipm_iteration_limit=300,
        simplex_iteration_limit=5 * program.rhs.size + 1000,
    )
    model.run()
    return highs_solution(model)


def _clarabel(shift: float, program: Program, seconds: float) -> tuple[Floats, Floats] | None:
    import cvxpy
    from scipy.sparse import csc_array

    first, row, value = program.columns
    matrix = csc_array((value, row, first), shape=(program.rhs.size, first.size - 1))
    x = cvxpy.Variable(first.size - 1)
    signs = x >= 0
    model = cvxpy.Problem(cvxpy.Minimize(x[-1]), [matrix @ x == program.rhs, signs])
    accuracy = dict.fromkeys(("tol_gap_abs", "tol_gap_rel"), ACCURACY)
    accuracy |= {"tol_feas": min(shift, ACCURACY), "static_regularization_constant": shift}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            model.solve(solver=cvxpy.CLARABEL, time_limit=seconds, **accuracy)
    except cvxpy.SolverError:
        return None
    if x.value is None or signs.dual_value is None:
        return None
    return x.value, signs.dual_value


# What each value of `solver` tries, in order.
LIBRARIES: dict[str, tuple[Library, ...]] = {
    "highs": (partial(_highs, "ipm"), partial(_highs, "simplex")),
    "cvxpy": (partial(_clarabel, 1e-8), partial(_clarabel, 1e-12)),
}
