"""MDPs with one constraint: the most that a policy earns at one stage, if its gap is at most ε.

For any price ν ≥ 0, that is at most ν·ε + max_π [gain − ν·cost], which is one backward pass. A mix
of two policies, one under the budget and one over, bounds it from below. With ν set to the slope
between the two, the ends meet in about ten passes. Problems share a pass, one vector lane each.

This is Lagrangian duality for a constrained MDP (Altman, Constrained Markov Decision Processes,
1999), with Kelley's cutting planes for the one multiplier.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.dynamic import row_spread
from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Floats, Indices, Ints, frozen
from phistar.solvers.numerics.compiled import kernel

LANES = 32
FREE = 1e-200  # a price that only breaks ties
_DEAREST = 1e250


class Responses(NamedTuple):
    """Of the deterministic policy that is best for each problem."""

    gain: Floats
    cost: Floats  # up to and including the problem's stage
    visits: Floats  # to the rewarded triples, if asked for


def respond(
    network: Network,
    cost: Floats,
    first: Ints,
    rewards: Floats,
    prices: Floats,
    *,
    with_visits: bool = False,
) -> Responses:
    """Maximise gain − price·cost, where problem k pays rewards[k] on the triples from first[k].

    Those lie in one stage, and `first` is sorted. A triple of infinite cost is forbidden. A node
    with no forbidden triple must have one of cost 0.
    """
    count, width = rewards.shape
    found = Responses(np.zeros(count), np.zeros(count), np.zeros((count, width * with_visits)))
    cost, rewards, prices = (frozen(values, np.float64) for values in (cost, rewards, prices))
    _respond(network, frozen(first, np.int64), cost, rewards, prices, *found)
    return found


def narrow_within_budget(
    best: Callable[[Ints, Floats], Responses],
    toll: Floats,
    budget: float,
    tolerance: float,
    rounding: float,
) -> Iterator[tuple[Floats, Floats]]:
    """Ever narrower bounds on each problem's largest gain with cost + toll·gain ≤ budget.

    `best(problems, prices)` responds for some of the problems. Any share of the episodes may opt
    out, with no gain and no cost: those play optimally.
    """
    count = toll.size
    up, down = 1 + 4 * rounding, 1 - 4 * rounding
    with np.errstate(divide="ignore", over="ignore"):
        lower, upper = np.zeros(count), up * budget / toll
    # By problem, the gain and cost of the policy under the budget and of the one over it.
    gains, costs = np.zeros((2, count)), np.zeros((2, count))
    open_, price = np.arange(count), np.full(count, FREE)
    while open_.size:
        gain, cost, _ = best(open_, price)
        rate = toll[open_]
        with np.errstate(over="ignore"):
            dual = np.maximum(up * gain - down * price * cost, 0.0) + up * price * budget
        upper[open_] = np.minimum(upper[open_], up * dual / (1 + price * rate))
        better = gain - price * cost > up * gains[0, open_] - price * costs[0, open_]
        over = (up * (cost + rate * gain) > budget).astype(np.int64)
        gains[over, open_], costs[over, open_] = gain, cost

        g, c = gains[:, open_], costs[:, open_]
        spent = up * (c + rate * g)
        rise, run = g[1] - g[0], c[1] - c[0]
        share = (budget - spent[0]) / np.maximum(spent[1] - spent[0], budget - spent[0] + FREE**1.5)
        lower[open_] = np.maximum(lower[open_], down * (g[0] + share * np.maximum(rise, 0.0)))
        yield lower, upper

        going = better & (rise > 0) & (run > 0) & (lower[open_] < (1 - tolerance) * upper[open_])
        rise, run, open_ = rise[going], run[going], open_[going]
        # A little above the slope, the cheaper policy wins, and its rounding error is the smaller.
        price = (1 + tolerance / 4) * rise / np.maximum(run, rise / _DEAREST)


@kernel
def _respond(
    network: Network,
    first: Ints,
    cost: Floats,
    rewards: Floats,
    prices: Floats,
    gain: Floats,
    spent: Floats,
    visits: Floats,
) -> None:
    first_node, site, first_triple, _, _, _, _, start = network
    top = widest = 0
    while True:
        widest = max(widest, len(site[first_node[top] : first_node[top + 1]]))
        if first_triple[first_node[top + 1]] > first[-1]:
            break
        top += 1
    row = 2 * min(LANES, first.size)
    later, now = np.empty((widest + 1) * row), np.empty((widest + 1) * row)
    slot = np.zeros(network.first_row.size - 1, np.uint32)
    choice = np.zeros((first_node[top + 1] if visits.size else 0, row // 2), np.uint32)
    for end in range(first.size, 0, -LANES):
        begin = max(end - LANES, 0)
        lanes = end - begin
        while first_triple[first_node[top]] > first[end - 1]:
            top -= 1
        block = first[begin:end], rewards[begin:end], prices[begin:end]
        for h in range(top, -1, -1):
            _step_back(network, h, cost, *block, slot, later, now, choice)
            later, now = now, later
        for node in range(start.size):
            at = np.int64(slot[site[node]]) * 2 * lanes
            for lane in range(lanes if at else 0):
                gain[begin + lane] += start[node] * later[at + lane]
                spent[begin + lane] += start[node] * later[at + lanes + lane]
            slot[site[node]] = 0
        for lane in range(lanes if visits.size else 0):
            _follow(network, top, choice, lane, first[begin + lane], visits[begin + lane])


@kernel
def _step_back(
    network: Network,
    h: int,
    cost: Floats,
    first: Ints,
    rewards: Floats,
    prices: Floats,
    slot: Indices,
    later: Floats,
    now: Floats,
    choice: Indices,
) -> None:
    """One stage. A slot holds a site's gains by lane, then its costs; slot 0 stands for zeros."""
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    lanes, width = np.uint64(first.size), rewards.shape[1]
    size = lanes + lanes
    total, score = np.empty(size), np.empty(lanes)
    chosen = np.zeros(lanes, np.uint32)
    new_slot = np.zeros(first_node[h + 1] - first_node[h], np.uint32)
    used = 0
    for node in range(first_node[h], first_node[h + 1]):
        begin, end, row = first_triple[node], first_triple[node + 1], first_row[site[node]]
        paid = end > first[0] and begin < first[-1] + width
        matters = paid
        for triple in range(begin, end):
            matters = matters or cost[triple] == np.inf
        k, last = first_outcome[row], first_outcome[row + end - begin]
        while k < last and not matters:
            matters = slot[successor[k]] > 0
            k += 1
        if not matters:
            continue
        used += 1
        new_slot[node - first_node[h]] = used
        into = np.uint64(used) * size
        for lane in range(lanes):
            score[lane] = -np.inf
        for triple in range(begin, end):
            row += 1
            if cost[triple] == np.inf:
                continue
            for lane in range(size):
                total[lane] = 0.0
            for k in range(first_outcome[row - 1], first_outcome[row]):
                origin, p = np.uint64(slot[successor[k]]) * size, probability[k]
                if origin:
                    for lane in range(size):
                        total[lane] += p * later[origin + lane]
            if paid:
                for query in range(first.size):
                    if 0 <= triple - first[query] < width:
                        total[query] += rewards[query, triple - first[query]]
            own = cost[triple]
            for lane in range(lanes):
                gain, spent = total[lane], total[lanes + lane] + own
                value = gain - prices[lane] * spent
                if value > score[lane]:
                    score[lane], chosen[lane] = value, triple - begin
                    now[into + lane], now[into + lanes + lane] = gain, spent
        if choice.size:
            for lane in range(lanes):
                choice[node, lane] = chosen[lane]
    for node in range(first_node[h + 1], first_node[min(h + 2, first_node.size - 1)]):
        slot[site[node]] = 0
    for node in range(first_node[h], first_node[h + 1]):
        slot[site[node]] = new_slot[node - first_node[h]]


@kernel
def _follow(
    network: Network, top: int, choice: Indices, lane: int, first: int, visits: Floats
) -> None:
    """The visits of a lane's policy to the triples from `first`, which are of stage `top`."""
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    arriving, mass = np.zeros(first_row.size - 1), np.empty(first_node[top + 1])
    for node in range(network.start.size):
        arriving[site[node]] = network.start[node]
    for h in range(top + 1):
        for node in range(first_node[h], first_node[h + 1]):
            mass[node] = arriving[site[node]]
            arriving[site[node]] = 0.0
        for node in range(first_node[h], first_node[h + 1]):
            if mass[node] > 0 and h < top:
                row = first_row[site[node]] + choice[node, lane]
                begin, end = first_outcome[row], first_outcome[row + 1]
                row_spread(successor, probability, begin, end, mass[node], arriving)
    for node in range(first_node[top], first_node[top + 1]):
        at = np.int64(first_triple[node] + choice[node, lane]) - first
        if 0 <= at < visits.size:
            visits[at] = mass[node]
