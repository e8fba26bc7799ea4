"""With certain transitions, the most that a policy with a gap within ε visits each triple.

Each start state has a cheapest path to a node, so it is a fractional knapsack: the start states go
there in the order of those paths' gaps until the budget is spent, and the others play optimally.
"""

from collections.abc import Iterator

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.bracket import EQUAL_WITHIN
from phistar.solvers.numerics.compiled import kernel

_MOST_PATHS = 10_000_000  # start states times the triples of one stage


def has_few_paths(mdp: MDP) -> bool:
    widest = int(np.diff(mdp.first_triple_of_stage).max())
    return mdp.deterministic and mdp.network.start.size * widest <= _MOST_PATHS


def knapsacks(mdp: MDP, gaps: Floats, budget: float) -> Iterator[tuple[slice, Floats, Floats]]:
    """By stage: its triples, their most visits, and q of one deterministic policy, both over W."""
    network = mdp.network
    paths = np.where(np.eye(network.start.size), 0.0, np.inf)  # by node of the stage, and start
    for h in range(mdp.stage_starts.size):
        triples = slice(*mdp.first_triple_of_stage[h : h + 2].tolist())
        node = mdp.triple_node[triples] - network.first_node[h]
        order = paths.argsort(axis=1)[:, : np.isfinite(paths).sum(axis=1).max()]
        ranked = np.take_along_axis(paths, order, axis=1)
        mass = np.where(ranked < np.inf, network.start[order], 0.0)
        most, attained = _fill(ranked, mass, node, gaps[triples], budget)
        reach = mass.sum(axis=1)[node]
        yield triples, most / reach, attained / reach

        if h + 1 < mdp.stage_starts.size:
            row = mdp.triple_row[triples]
            going = np.flatnonzero(network.first_outcome[row + 1] > network.first_outcome[row])
            sites = network.site[network.first_node[h + 1] : network.first_node[h + 2]]
            arrival = np.searchsorted(sites, network.successor[network.first_outcome[row[going]]])
            earlier, paths = paths, np.full((sites.size, paths.shape[1]), np.inf)
            _extend(earlier, node[going], gaps[triples][going], arrival, paths)


def _fill(
    ranked: Floats, mass: Floats, node: Ints, toll: Floats, budget: float
) -> tuple[Floats, Floats]:
    """`ranked` and `mass` are by node, from its cheapest path up; the rest is by triple."""
    ranked = np.pad(ranked, ((0, 0), (0, 1)), constant_values=np.inf)
    # Entry k is for the k cheapest start states.
    sent, spent = np.zeros((2, *ranked.shape))
    np.cumsum(mass, axis=1, out=sent[:, 1:])
    np.cumsum(mass * np.where(mass > 0, ranked[:, :-1], 0.0), axis=1, out=spent[:, 1:])

    def cost(count: Ints) -> Floats:
        return np.asarray(spent[node, count] + toll * sent[node, count])

    whole, last = np.zeros(node.size, np.int64), mass.shape[1]
    for bit in reversed(range(last.bit_length())):
        more = np.minimum(whole + (1 << bit), last)
        whole = np.where(cost(more) <= budget, more, whole)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        part = np.nan_to_num((budget - cost(whole)) / (ranked[node, whole] + toll), posinf=1.0)
    most = np.minimum(sent[node, whole] + part, sent[node, np.minimum(whole + 1, last)])

    # Start states with equal gaps may share their paths, so a policy sends all of them or none.
    apart = ranked[:, 1:] > ranked[:, :-1] * (1 + EQUAL_WITHIN)
    apart = np.pad(apart | (mass == 0), ((0, 0), (1, 0)), constant_values=True)
    counts = np.arange(last + 1)
    under = np.maximum.accumulate(np.where(apart, counts, 0), axis=1)[node, whole]
    over = np.minimum.accumulate(np.where(apart, counts, last)[:, ::-1], axis=1)[:, ::-1]
    over = over[node, np.minimum(whole + 1, last)]
    discounted = sent[node, over] * (budget / np.maximum(cost(over), budget))
    return most, np.maximum(sent[node, under], discounted)


@kernel
def _extend(paths: Floats, source: Ints, gaps: Floats, arrival: Ints, later: Floats) -> None:
    for arc in range(source.size):
        for start in range(paths.shape[1]):
            through = paths[source[arc], start] + gaps[arc]
            later[arrival[arc], start] = min(later[arrival[arc], start], through)
