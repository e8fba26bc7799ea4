"""The driver: runs the engines, has what they propose certified, and watches the deadline."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from phistar.solvers.flow.certificate import FlowBracket, certified
from phistar.solvers.flow.engines.order import Solver, proposals
from phistar.solvers.flow.problem import SMALLEST, Proposal, pose
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.policies import uniform_policy
from phistar.solvers.numerics import clock

__all__ = ["Solver", "minimum_flow", "narrow_flow"]


def narrow_flow(
    mdp: MDP,
    target: Target,
    *,
    tolerance: float = 1e-6,
    solver: Solver = "auto",
    deadline: float = math.inf,
) -> Iterator[FlowBracket]:
    """A cheap bracket on φ*, then the best so far after each short step of work.

    Ends when it is closed, at `deadline` on `clock`, or when no engine is left.
    """
    uniform, free = uniform_policy(mdp), np.zeros(mdp.live_triples)
    if not target.weights.any():
        yield FlowBracket(0.0, 0.0, uniform, free)
        return
    while target.proportional and not mdp.reachability.advance():
        yield FlowBracket(0.0, math.inf, uniform, free)
        if clock.now() > deadline:
            return
    problem = pose(mdp, target)
    size = problem.demand.size
    tolerance = max(tolerance, 3 * problem.rounding)  # no engine can do better
    first = Proposal(uniform[:size], problem.demand, "uniform play")
    engines = proposals(mdp, problem, solver, tolerance, deadline)
    latest = None
    for bracket in certified(problem, chain([first], engines), tolerance):
        if bracket is not latest:
            latest = whole = bracket
            if size < mdp.live_triples:
                policy = np.concatenate((bracket.policy, uniform[size:]))
                prices = np.concatenate((bracket.prices, free[size:]))
                whole = replace(bracket, policy=policy, prices=prices)
        yield whole
        too_rare = math.ldexp(bracket.lower * SMALLEST, -problem.exponent) > 1  # for any engine
        if too_rare or clock.now() > deadline:
            return


def minimum_flow(
    mdp: MDP,
    target: Target,
    *,
    tolerance: float = 1e-6,
    solver: Solver = "auto",
    deadline: float = math.inf,
) -> FlowBracket:
    """The last bracket of `narrow_flow`."""
    brackets = narrow_flow(mdp, target, tolerance=tolerance, solver=solver, deadline=deadline)
    return deque(brackets, maxlen=1)[0]
