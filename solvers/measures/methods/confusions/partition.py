"""Confusions that each change one triple, or a few, for all the triples of a stage at once.

A confusion that raises one triple x asks for η(x) ≥ c(x), so together they are one φ*(c). Where a
triple is reached too seldom to confuse by itself, others that the same policy visits rise with it.
"""

from collections.abc import Iterator

import numpy as np

from phistar.solvers.mdp.dynamic import optimal_values
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.methods.confusions.fitting import FAR_MIX, Fit, Fitter
from phistar.solvers.measures.methods.confusions.instances import Instance
from phistar.solvers.measures.methods.confusions.seeds import BOTH_MOVE, ONE_MOVES
from phistar.solvers.measures.methods.confusions.shifts import MOST_OF_RANGE, greedy_flow
from phistar.solvers.numerics.arrays import Floats

_SAVING = 0.8  # of the cost, that a group twice as large must get below


def partition(
    model: MDP, instance: Instance, fitter: Fitter, stage: int, visits: Floats
) -> Iterator[Fit | None]:
    """One try after another, until no policy gains enough from the triples that are left."""
    base, ranges = instance.window(stage + 1)
    rise, node = MOST_OF_RANGE * ranges[1], model.triple_node[: visits.size]
    first = base.network.first_triple[node].astype(np.int64)
    following = (np.arange(visits.size) - first + 1) % model.node_actions[node]
    rival = np.asarray(first + following, np.int64)
    left, size = rise * (model.triple_stage[: visits.size] == stage), 1
    while True:
        flow = greedy_flow(base.network, *optimal_values(base.network, base.rewards + left))
        gains, regret = flow * left, -flow @ base.advantage
        if not gains.sum() > regret + 1:
            return
        visited = np.flatnonzero(gains)
        visited = visited[np.argsort(-gains[visited], kind="stable")]
        best, began = None, size
        while True:
            group, shift = visited[:size], np.zeros((2, visits.size))
            shift[1, group] = rise[group]
            fit = None if regret < 2 else fitter.scale(instance, visits, shift, ONE_MOVES, FAR_MIX)
            if not fit:  # the policy is nearly optimal in M, so a rival rises in the first MDP
                shift[0, rival[group]] = rise[rival[group]]
                fit = fitter.scale(instance, visits, shift, BOTH_MOVE, FAR_MIX)
            if best and not (fit and fit.cost < _SAVING * best.cost):
                size //= 2
                break
            best = fit
            if size >= visited.size:
                break
            size *= 2
            yield None
        left[best.triples if best else visited[0]] = left[visited[0]] = 0.0
        size = max(size // 2, 1) if size <= began else size  # for the next group to begin with
        yield best
