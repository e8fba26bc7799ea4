"""Solving only the bottleneck.

Often a few rare nodes decide φ*, and the rest of the MDP has episodes to spare. Balancing shows
which nodes those are. They and their ancestors, the core, are solved exactly, which gives the lower
end. The core's policy is then pinned, and balancing covers the rest with no more episodes. If it
cannot, the nodes that fall short join the core.
"""

from collections.abc import Generator, Iterator

import numpy as np

from phistar.solvers.flow.certificate import FlowBracket, certified
from phistar.solvers.flow.engines.balancing import Balancer
from phistar.solvers.flow.engines.interior_point import interior_point
from phistar.solvers.flow.problem import FlowProblem, Part, Proposal, heaviest_ahead, part_of
from phistar.solvers.numerics.arrays import Bools, lengths

_FREE_CORE, _FREE_NODES = 0.06, 500  # a share and a number of nodes that a core may always add
_LARGEST_CORE = 0.2  # of the nodes
_ATTEMPT = 100  # nodes that cost as much to solve as one attempt costs to set up
_ALL_CORES = 0.5  # of the nodes, summed over the attempts
# The heaviest node left out of a core, over the heaviest of all.
_CLEARLY_LIGHTER, _HARDLY_LIGHTER = 0.7, 0.9
_LOOK_EVERY = 2  # steps; a core that may yet do is given three times as long
_SHORT_SEARCH, _LONG_SEARCH = 4, 10  # steps to find a core, the more if one begins to show
_LEAST_COVERING, _MOST_STEPS = 22, 64  # steps with a pinned core, and in all
_CONFIRMED = 2  # times as many steps, once a larger core has given the same value


def solve_bottleneck(
    problem: FlowProblem, balancer: Balancer, tolerance: float
) -> Iterator[Proposal]:
    """Gives up once no small core stands out, or several have proved too small."""
    core = np.zeros(problem.network.site.size, np.bool_)
    guide, episodes, spent, steps, allowance = balancer, 0.0, 0.0, 0, 1
    # The wider a stage, the more steps it costs to solve the whole instead.
    covering = max(_LEAST_COVERING, int(lengths(problem.network.first_node).max()) // 3)
    while steps < allowance * _MOST_STEPS:
        before = guide.steps
        yield guide.step(_LOOK_EVERY)
        steps += guide.steps - before
        if guide.covered or (episodes and steps - balancer.steps >= allowance * covering):
            return
        refuted = guide.lower > episodes
        if refuted and episodes and problem.even:  # then larger cores only creep towards the whole
            return
        if guide.steps % (_LOOK_EVERY if refuted else 3 * allowance * _LOOK_EVERY):
            continue
        grown, left_out = _grown_core(problem, guide, core)
        if problem.even and not left_out < _HARDLY_LIGHTER:  # its core would have shown by now
            return
        if not left_out <= _CLEARLY_LIGHTER:
            patience = _LONG_SEARCH if left_out < _HARDLY_LIGHTER else _SHORT_SEARCH
            if refuted and (episodes or (guide.settled and guide.steps >= patience)):
                return
            continue
        core, spent = grown, spent + (np.count_nonzero(grown) + _ATTEMPT) / grown.size
        part = part_of(problem, core) if spent <= _ALL_CORES else None
        solved = part and (yield from _solve_core(part, tolerance / 2))
        if not (part and solved and solved.closed(tolerance / 2)):
            return
        if solved.upper < guide.lower * (1 - tolerance):
            continue
        yield part.lift(Proposal(prices=solved.prices))
        allowance = _CONFIRMED if solved.upper <= episodes * (1 + tolerance) else 1
        episodes = solved.upper
        guide = guide.pinned(core, part.triples, solved.policy, episodes)


def _grown_core(problem: FlowProblem, guide: Balancer, core: Bools) -> tuple[Bools, float]:
    """The core with the heavy nodes added, and the weight that the largest core leaves out."""
    ahead = heaviest_ahead(problem.network, guide.state.share)
    heaviest = ahead.max()
    ahead[core] = np.inf
    free = min(_FREE_CORE, _FREE_NODES / core.size) + np.count_nonzero(core) / core.size
    ordered = np.sort(ahead)
    left_out = ordered[int((1 - _LARGEST_CORE) * core.size)] / heaviest
    left_out_for_free = ordered[int((1 - min(free, _LARGEST_CORE)) * core.size)]
    return ahead > min(heaviest * left_out**0.5, left_out_for_free), left_out


def _solve_core(part: Part, tolerance: float) -> Generator[Proposal, None, FlowBracket | None]:
    own, bracket = part.problem, None
    alone = part._replace(triples=np.arange(own.demand.size), whole_size=own.demand.size)
    proposals = interior_point(alone, Balancer(own, tolerance), tolerance)
    for bracket in certified(own, proposals, tolerance):  # noqa: B007
        yield Proposal()
    return bracket
