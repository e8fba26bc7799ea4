"""The scaled program handed to a general solver. Its status is ignored: the certificate judges."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from phistar.solvers.flow.engines.balancing import topped_up
from phistar.solvers.flow.engines.program import Program, scaled_program
from phistar.solvers.flow.problem import SMALLEST, FlowProblem, Proposal
from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.child import Child
from phistar.solvers.numerics.highs import ACCURACY, highs_model, highs_solution

# Takes a program and seconds; gives the variables and their reduced costs, if it has any.
Library = Callable[[Program, float], tuple[Floats, Floats] | None]

_LONGEST = 1e9  # seconds; the solvers take no infinite limit
_QUICK_ROWS, _QUICK_ENTRIES = 1500, 50_000  # a program within both takes about a second at most
_POLL, _REPORTING = 0.05, 2.0  # seconds


def solve_by(
    library: Library, problem: FlowProblem, reach: Floats, deadline: float
) -> Iterator[Proposal]:
    """For a problem whose nodes are its sites, with their reachability."""
    program = scaled_program(problem, np.maximum(reach, SMALLEST))
    if not (np.isfinite(program.rhs).all() and np.isfinite(program.columns.value).all()):
        return  # the target is beyond floating point
    seconds = min(max(deadline - clock.now(), 1e-3), _LONGEST)
    if program.rhs.size <= _QUICK_ROWS and program.columns.row.size <= _QUICK_ENTRIES:
        solution = library(program, seconds)
    else:
        # One iteration can take minutes, and neither a time limit nor Ctrl-C ends it.
        with Child(library, program, max(seconds - _REPORTING, seconds / 2)) as child:
            while not child.wait(_POLL):
                yield Proposal()
        solution = child.result
    if solution is None:
        return
    proposal = program.proposal(*solution)
    yield proposal
    # Demands below the solver's tolerances can be missed altogether. Few episodes make them up.
    assert proposal.policy is not None
    flow = occupancy(problem.network, as_policy(problem.network, proposal.policy))
    yield Proposal(topped_up(problem, flow, max(solution[0][-1], 0.0) * program.unit)[0])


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
    # `model.solve` would warn of an inaccurate solution, and no filter is safe among threads.
    options = accuracy | {"time_limit": seconds}
    data, chain, inverse = model.get_problem_data(cvxpy.CLARABEL, solver_opts=options)
    found = chain.invert(chain.solve_via_data(model, data, solver_opts=options), inverse)
    if x.id not in found.primal_vars or signs.id not in found.dual_vars:
        return None
    return found.primal_vars[x.id], found.dual_vars[signs.id]


# What each value of `solver` tries, in order.
LIBRARIES: dict[str, tuple[Library, ...]] = {
    "highs": (partial(_highs, "ipm"), partial(_highs, "simplex")),
    "cvxpy": (partial(_clarabel, 1e-8), partial(_clarabel, 1e-12)),
}
