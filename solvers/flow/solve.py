"""The driver: runs the engines, has what they propose certified, and watches the deadline."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from phistar.solvers.flow.certificate import FlowBracket, certified, lower_bound
from phistar.solvers.flow.engines.balancing import Balancer
from phistar.solvers.flow.engines.order import Solver, proposals
from phistar.solvers.flow.problem import SMALLEST, FlowProblem, Proposal, pose
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.policies import uniform_policy
from phistar.solvers.numerics import clock

_ROUGH = 0.03  # the tolerance where the target itself is known only roughly


def narrow_flow(
    mdp: MDP,
    target: Target,
    *,
    tolerance: float = 1e-6,
    solver: Solver = "auto",
    deadline: float = math.inf,
    opening: bool = True,
) -> Iterator[FlowBracket]:
    """An opening bracket on φ*, then the best so far after each short step of work.

    Ends when it is closed, at `deadline` on `clock`, or when no engine is left. The opening is by
    uniform play, or without `opening` is [0, ∞], which spares two passes.
    """
    if not target.wants_any:
        yield _unsolved(mdp, 0.0)
        return
    unknown = None
    while target.proportional and not mdp.reachability.advance():
        yield (unknown := unknown or _unsolved(mdp, math.inf))
        if clock.now() > deadline:
            return
    problem = pose(mdp, target)
    tolerance = max(tolerance, 3 * problem.rounding)  # no engine can do better
    engines = proposals(mdp, problem, solver, tolerance, deadline)
    for bracket in _brackets(mdp, problem, engines, tolerance, opening):
        yield bracket
        too_rare = math.ldexp(bracket.lower * SMALLEST, -problem.exponent) > 1  # for any engine
        if too_rare or clock.now() > deadline:
            return


def narrow_between(mdp: MDP, low: Target, high: Target) -> Iterator[FlowBracket]:
    """Brackets that hold φ* of every target between two, by balancing alone. It may never end."""
    problem = pose(mdp, high)
    latest, steps = None, iter(Balancer(problem, _ROUGH).step, None)
    for bracket in _brackets(mdp, problem, steps, _ROUGH, opening=True):
        if bracket is not latest:
            latest, both = bracket, replace(bracket, lower=lower_bound(mdp, low, bracket.prices))
        yield both


def _unsolved(mdp: MDP, upper: float) -> FlowBracket:
    return FlowBracket(0.0, upper, uniform_policy(mdp), np.zeros(mdp.live_triples))


def _brackets(
    mdp: MDP, problem: FlowProblem, engines: Iterator[Proposal], tolerance: float, opening: bool
) -> Iterator[FlowBracket]:
    """With the stages that the problem leaves out put back."""
    size = problem.demand.size
    first = Proposal(np.ones(size), problem.demand, "uniform play") if opening else Proposal()
    latest = None
    for bracket in certified(problem, chain([first], engines), tolerance):
        if bracket is not latest:
            latest = whole = bracket
            if size < mdp.live_triples:
                policy = uniform_policy(mdp)
                policy[:size] = bracket.policy
                prices = np.pad(bracket.prices, (0, mdp.live_triples - size))
                whole = replace(bracket, policy=policy, prices=prices)
        yield whole
