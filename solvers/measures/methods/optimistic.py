"""Lower bounds on the two ingredients of BPI-UCRL's instance bound, and the sum that they enter.

The source is Tirinzoni, Al-Marjani and Kaufmann, "Optimistic PAC Reinforcement Learning", ALT 2023.
Over the deterministic policies π that visit a triple, p_min is the least chance of doing so, and
the conditional return gap G is the least max V* − V^π over the nodes that π visits.

Both bounds follow one path to the triple, and let the policy be as favourable as it likes off that
path. They are exact unless the best play off the path would need other actions on it.
"""

import math
from collections.abc import Iterator

import numpy as np

from phistar.solvers.mdp.gaps import Gaps
from phistar.solvers.mdp.network import Network, node_totals
from phistar.solvers.numerics.arrays import Floats, Indices, Ints, frozen
from phistar.solvers.numerics.compiled import inlined, kernel
from phistar.solvers.numerics.machine import ROUNDOFF

# Refinement stops after reading about this many entries: a second or two.
_VISITS_WORK = 1e9
_GAPS_WORK = 2e8
_MOST_THRESHOLDS = 2000


class Ingredients:
    """They are true from the start, and `refine` tightens them where the sum gains most."""

    def __init__(self, gaps: Gaps, floor: float) -> None:
        self._mdp = mdp = gaps.mdp
        self._cost = np.maximum(gaps.scaled - gaps.error, 0.0)
        self.gap = np.maximum(self._cost, floor)  # by triple: at most max(G, floor)
        with np.errstate(over="ignore"):
            rarest_path = _allowances(mdp.network, 1 / mdp.network.start, 0 * self._cost, math.inf)
        self.rarity = rarest_path[mdp.network.first_triple[:-1]]  # by node: at least 1/p_min

    def total(self) -> float:
        """An upper bound on Σ 1/(p_min·max(G, floor)²)."""
        with np.errstate(over="ignore"):
            total = float(self._terms(self.gap).sum())
        return total * (1 + 8 * self._mdp.rounding + ROUNDOFF * self.gap.size)

    def refine(self, tolerance: float) -> Iterator[float]:
        """The total, after each short step."""
        yield self.total()
        mdp = self._mdp
        if not mdp.one_path:
            yield from self._refine_visits()
        ceiling = np.full(self.gap.size, mdp.horizon + 1.0)
        for _ in range(int(min(_MOST_THRESHOLDS, _GAPS_WORK / mdp.pass_work(self.gap.size)))):
            total = self.total()
            yield total
            if total == math.inf:
                return
            doubt = self._terms(self.gap) - self._terms(np.maximum(ceiling, self.gap))
            if doubt.sum() <= tolerance * total:
                return
            worst = doubt.argmax()
            self._test(math.sqrt(self.gap[worst]) * math.sqrt(ceiling[worst]), ceiling)
        yield self.total()

    def _terms(self, gap: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(self.rarity[self._mdp.triple_node] / gap / gap)

    def _test(self, threshold: float, ceiling: Floats) -> None:
        """One pass tells of every triple whether a path to it keeps V* − V^π within a threshold."""
        start = np.full(self._mdp.network.start.size, threshold)
        within = _allowances(self._mdp.network, start, self._cost, threshold) >= 0
        np.minimum(ceiling, threshold, out=ceiling, where=within)
        np.maximum(self.gap, threshold, out=self.gap, where=~within)

    def _refine_visits(self) -> Iterator[float]:
        """Site by site. With stationary dynamics, one recursion serves a state at every stage."""
        mdp, network = self._mdp, self._mdp.network
        stage = mdp.node_stage
        with np.errstate(over="ignore"):
            share = np.bincount(network.site, node_totals(network, self._terms(self.gap)))
        total, work = self.total(), 0.0
        for site in np.argsort(-share, kind="stable"):
            nodes = np.flatnonzero(network.site == site)
            last = int(stage[nodes[-1]])
            if mdp.table.stage is None:
                spans = np.tile([0, network.first_row.size - 1], (last, 1))
            else:
                spans = np.column_stack((network.first_node[:-1], network.first_node[1:]))[:last]
            chances, read = _least_visits(network, int(site), frozen(spans[::-1], np.int64))
            with np.errstate(divide="ignore", over="ignore"):
                self.rarity[nodes] = np.minimum(self.rarity[nodes], 1 / chances[stage[nodes]])
            work += read + network.site.size
            if work > _VISITS_WORK:
                return
            yield total


@kernel
def _allowances(network: Network, start: Floats, cost: Floats, cap: float) -> Floats:
    """The most that a path has left after each triple. An outcome divides it by its probability."""
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    left = np.empty(cost.size)
    arriving = np.full(first_row.size - 1, -np.inf)
    for node in range(start.size):
        arriving[site[node]] = start[node]
    for h in range(first_node.size - 1):
        for node in range(first_node[h], first_node[h + 1]):
            for triple in range(first_triple[node], first_triple[node + 1]):
                left[triple] = min(arriving[site[node]], cap) - cost[triple]
            arriving[site[node]] = -np.inf
        for node in range(first_node[h], first_node[h + 1]):
            row = first_row[site[node]]
            for triple in range(first_triple[node], first_triple[node + 1]):
                if left[triple] >= 0:
                    for k in range(first_outcome[row], first_outcome[row + 1]):
                        to = successor[k]
                        arriving[to] = max(arriving[to], left[triple] / probability[k])
                row += 1
    return left


@kernel
def _least_visits(network: Network, goal: int, spans: Ints) -> tuple[Floats, int]:
    """By k, the least positive chance of being at the goal after k steps, and the entries read.

    Backwards over the sites of each span, `least` is the least chance and `positive` the least
    that is not 0. Where an action's least chance is 0, one outcome must lead on to the goal.
    """
    _, site, _, first_row, first_outcome, successor, probability, start = network
    sites = first_row.size - 1
    least, positive = np.zeros(sites), np.full(sites, np.inf)
    new_least, new_positive = np.zeros(sites), np.full(sites, np.inf)
    least[goal] = positive[goal] = 1.0
    none, starts = np.int64(0), np.int64(start.size)
    chances, read = np.empty(len(spans) + 1), sites
    chances[0] = _least_through(site, start, none, starts, least, positive)[1]
    for k in range(len(spans)):
        for source in range(spans[k, 0], spans[k, 1]):
            lowest = lowest_positive = np.inf
            for row in range(first_row[source], first_row[source + 1]):
                first, last = np.int64(first_outcome[row]), np.int64(first_outcome[row + 1])
                mean, forced = _least_through(successor, probability, first, last, least, positive)
                lowest, lowest_positive = min(lowest, mean), min(lowest_positive, forced)
                read += int(1 + last - first)
            new_least[source], new_positive[source] = lowest, lowest_positive
        least, new_least, positive, new_positive = new_least, least, new_positive, positive
        chances[k + 1] = _least_through(site, start, none, starts, least, positive)[1]
    return chances, read


@inlined
def _least_through(
    successor: Indices,
    probability: Floats,
    first: np.int64,
    last: np.int64,
    least: Floats,
    positive: Floats,
) -> tuple[float, float]:
    mean, forced = 0.0, np.inf
    for k in range(first, last):
        mean += probability[k] * least[successor[k]]
        forced = min(forced, probability[k] * positive[successor[k]])
    return mean, mean if mean > 0 else forced
