"""Solving apart the pieces of an MDP that no episode passes between, such as Taxi's destinations.

φ* is the largest of theirs. So only the two that seem to need the most episodes are advanced, and
a piece stops as soon as it needs fewer than another, which is long before it is solved.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from phistar.solvers.flow.engines.factoring import solve_alone
from phistar.solvers.flow.problem import (
    MOST_OUTCOMES,
    FlowProblem,
    Proposal,
    outcomes_by_node,
    part_of,
)
from phistar.solvers.mdp.network import Network
from phistar.solvers.mdp.sites import components
from phistar.solvers.numerics.arrays import Bools
from phistar.solvers.numerics.bracket import is_closed
from phistar.solvers.numerics.spare_core import both

_MOST_PIECES, _LEAST_NODES = 8, 500
_LOPSIDED = 0.8  # of the nodes, in the largest piece
_OWN_SHARE = 0.9  # of the tolerance; the whole has more rounding
_WATCHED = 0.03  # the gap from which each step of a piece is certified
_WORTH_SHOWING, _QUICK_SHOWING = 0.1, 1e-3  # of the last gap
_QUICK = 200_000  # triples


def solve_in_pieces(problem: FlowProblem, nodes: Bools, tolerance: float) -> Iterator[Proposal]:
    """`nodes` hold their ancestors and all the demand. It gives up if a piece does."""
    tolerance *= _OWN_SHARE
    parts = [part for own in _pieces(problem.network, nodes) if (part := part_of(problem, own))]
    solving = [solve_alone(part, tolerance, _WATCHED, 1 / len(parts)) for part in parts]
    brackets, shown = [next(steps) for steps in solving], 1.0
    share = _QUICK_SHOWING if problem.demand.size <= _QUICK else _WORTH_SHOWING

    def advance(piece: int) -> bool:
        better = next(solving[piece], None)
        brackets[piece] = better or brackets[piece]
        return better is not None

    while len(parts) > 1:
        worst, second = sorted(range(len(parts)), key=lambda i: -brackets[i].upper)[:2]
        hardest = max(range(len(parts)), key=lambda i: brackets[i].lower)
        lower, upper = brackets[hardest].lower, brackets[worst].upper
        if is_closed(lower, upper, tolerance) or upper - lower < share * shown * lower:
            shown, policy = upper / lower - 1, np.zeros(problem.demand.size)
            for part, bracket in zip(parts, brackets, strict=True):
                policy[part.triples] = bracket.policy
            prices = parts[hardest].lift(Proposal(prices=brackets[hardest].prices)).prices
            yield Proposal(policy, prices)
        else:
            yield Proposal()
        if is_closed(lower, max(lower, brackets[second].upper), tolerance):
            advanced = advance(worst)
        else:
            advanced = both(partial(advance, worst), partial(advance, second))[0]
        if not advanced:
            return


def _pieces(network: Network, nodes: Bools) -> list[Bools]:
    """Of about equal size, where many are small. None unless that is worth it."""
    most = min(_MOST_PIECES, int(nodes.sum()) // _LEAST_NODES)
    if network.start.size < 2 or most < 2 or outcomes_by_node(network)[nodes].sum() > MOST_OUTCOMES:
        return []
    root = components(network).take(network.site)
    share = np.bincount(root[nodes], minlength=network.first_row.size) / nodes.sum()
    if share.max() >= _LOPSIDED:
        return []
    group = (most * (share.cumsum() - share / 2)).astype(np.int64)
    return [nodes & (group == own).take(root) for own in np.unique(group[share > 0])]
