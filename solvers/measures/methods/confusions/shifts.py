"""Shaping a cheap confusion for a given design η, as shifts u₁ and u₂ of each triple's Q-value.

Values are in units of ε. Let π_i be optimal in M_i, and ρ an occupancy that is optimal in the mixed
MDP, whose rewards are (1−t)·r₁ + t·r₂. To first order, the conflict is

    (1−t)·(p^π₁ − ρ)·(A + u₁) + t·(p^π₂ − ρ)·(A + u₂),    where A = Q* − V* in the base MDP.

If a shift u costs u²/2v of divergence, the cheapest shifts with a conflict of 1 are in proportion
to v·(p^π_i − ρ)/η. `refine` improves the policies, ρ, v, the mix t and the order w in turn.
"""

from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.dynamic import backward_pass, forward_pass, row_mean
from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Bools, Floats
from phistar.solvers.numerics.compiled import kernel, lean_kernel

MOST_OF_RANGE = 0.92  # that a shift is asked to fill; KL grows without limit at its end
FLAT = 1e-9  # a range below this share of the value is rounding
_LEAST_SHIFT = 0.02  # at which v is taken, so that a certain row can gain a shift
_LEAST_ORDER = 0.02  # while shaping, so that neither side's shifts are free
_FLOW_STEP, _MIX_STEP = 0.4, 0.3  # of ρ towards its target, and at first of the mix's log-odds
_PATIENCE, _PROGRESS = 2, 0.98  # it ends after so many steps that leave more of the cost
_NEGLIGIBLE = 0.003  # of the typical shift's cost; smaller ones are dropped


class BaseMDP(NamedTuple):
    """The MDP that both of a confusion are changed from, and how they may differ from it."""

    network: Network
    ending: Floats  # by row
    rewards: Floats
    advantage: Floats  # Q* − V*
    noise: Floats  # by triple, the variance of a reward; empty if rows change instead
    known_support: bool
    may_end: bool  # whether a changed row may lead to the end
    may_enter: Bools  # by site, the same
    pooled_values: Floats  # by site, those that tilt a row alike at all stages; or empty


class Balance(NamedTuple):
    mix: float
    order: float
    blend: float  # the interpolation weight of ρ, from π₁'s occupancy towards π₂'s


@kernel
def write_ranges(base: BaseMDP, values: Floats, ranges: Floats) -> None:
    """By triple: the variance of what is observed, and how far its Q-value can rise and fall."""
    first_node, site, first_triple, first_row, first_outcome, successor, chance, _ = base.network
    later = np.zeros(first_row.size - 1)
    for x in range(base.rewards.size):
        ranges[0, x] = base.noise[x] if base.noise.size else 0.0
        ranges[1, x] = ranges[2, x] = np.inf if ranges[0, x] > 0 else 0.0
    for h in range(0 if base.noise.size else first_node.size - 2):
        best, worst = (0.0, 0.0) if base.may_end else (-np.inf, np.inf)
        for node in range(first_node[h + 1], first_node[h + 2]):
            later[site[node]] = values[node]
            if base.may_enter[site[node]]:
                best, worst = max(best, values[node]), min(worst, values[node])
        for node in range(first_node[h], first_node[h + 1]):
            row = first_row[site[node]]
            for x in range(first_triple[node], first_triple[node + 1]):
                low, high = first_outcome[row], first_outcome[row + 1]
                mean = row_mean(successor, chance, low, high, later)
                variance = base.ending[row] * mean * mean
                for k in range(low, high):
                    variance += chance[k] * (later[successor[k]] - mean) ** 2
                if base.known_support:
                    best = worst = 0.0 if base.ending[row] > 0 else mean
                    for k in range(low, high):
                        best = max(best, later[successor[k]])
                        worst = min(worst, later[successor[k]])
                ranges[0, x] = variance
                ranges[1, x] = best - mean if best - mean > FLAT * abs(mean) else 0.0
                ranges[2, x] = mean - worst if mean - worst > FLAT * abs(mean) else 0.0
                row += 1


@kernel
def greedy_flow(network: Network, values: Floats, q: Floats) -> Floats:
    """The occupancy of the first best action of each node. It overwrites `q` with that policy."""
    for node in range(values.size):
        left = 1.0
        for x in range(network.first_triple[node], network.first_triple[node + 1]):
            q[x] = left if q[x] == values[node] else 0.0
            left -= q[x]
    return forward_pass(network, q)


class _Side(NamedTuple):
    """One of the two MDPs, by triple."""

    flow: Floats  # of its best policy
    ranges: Floats  # as `write_ranges` has them, at its own values
    scaling: Floats  # its shift, for each unit of flow − ρ
    shift: Floats
    cost: Floats


@kernel
def refine(
    base: BaseMDP,
    visits: Floats,
    orders: Floats,
    shift: Floats,
    start: Balance,
    steps: int,
    optimism: float,
) -> tuple[float, float, float, float]:
    """Improve `shift`, which is [side][triple]. Returns about its cost η·k, and its balance.

    A row of `orders` holds w, w/d(w) and (1−w)/d(w). `optimism`, from 0 to 1, is the share of
    their bonus that `_best_response` gives other actions. Shifts that hardly cost become 0.
    """
    own, ranges = np.zeros((8, visits.size)), np.empty((2, 3, visits.size))
    one = _Side(own[0], ranges[0], own[1], own[2], own[3])
    two = _Side(own[4], ranges[1], own[5], own[6], own[7])
    for x in range(visits.size):
        one.shift[x], two.shift[x] = shift[0, x], shift[1, x]
    rho, target = np.zeros(visits.size), np.empty(visits.size)
    t, w, blend = start
    best, mix_step, imbalance, idle = (np.inf, t, w, blend), _MIX_STEP, 0.0, 0
    scale = 0.0
    for step in range(steps):
        _best_response(base, one, 1 - blend, rho, optimism * scale)
        _best_response(base, two, blend, rho, optimism * scale)
        w = min(max(w, _LEAST_ORDER), 1 - _LEAST_ORDER)
        gap1, gain1 = _set_scaling(base.advantage, one, rho, visits, (1 - t) / w)
        gap2, gain2 = _set_scaling(base.advantage, two, rho, visits, t / (1 - w))
        if not gain1 + gain2 > 0:
            break
        scale = max(1 + (1 - t) * gap1 + t * gap2, 0.3) / ((1 - t) * gain1 + t * gain2)
        grow = 1.0
        for _ in range(5):
            scale *= grow
            conflict, slope = _water_fill(base, one, two, rho, t, scale, target)
            grow = min(max(1 + (1 - conflict) / (slope + 1e-300), 0.2), 1e9)
            if abs(grow - 1) < 0.1:
                break

        size = scale * min(grow, 2)
        cost1, loss1, clipped1 = _set_shift(base.advantage, one, target, visits, size)
        cost2, loss2, clipped2 = _set_shift(base.advantage, two, target, visits, size)
        cost = np.inf
        for i in range(orders.shape[0]):
            if orders[i, 1] * cost1 + orders[i, 2] * cost2 < cost:
                cost, w = orders[i, 1] * cost1 + orders[i, 2] * cost2, orders[i, 0]
        cost *= max(grow, 1 / grow) * (1 + (1 - t) * clipped1 + t * clipped2)
        idle = 0 if cost < _PROGRESS * best[0] else idle + 1
        if cost < best[0]:
            best = cost, t, w, blend
            _keep_costly(one, two, w, shift)
        if idle == _PATIENCE:
            break

        blend = _move_towards(base.network, one.flow, two.flow, target, rho)
        # The mix moves towards the side in which ρ loses more, by steps that adapt.
        mix_step *= 1.3 if (loss2 - loss1) * imbalance > 0 else 0.5 if step else 1.0
        imbalance = loss2 - loss1
        odds = min(max(t / (1 - t) * np.exp(mix_step if imbalance > 0 else -mix_step), 1e-6), 1e6)
        t = odds / (1 + odds)
    return best


@kernel
def _best_response(base: BaseMDP, side: _Side, share: float, rho: Floats, scale: float) -> None:
    """Replace the side's policy by its optimal one, and likewise this share of ρ.

    Only the actions that it takes have shifts, which would hold it at a local optimum. So the
    others get as a bonus the shifts of this scale that they would have with their node's mass.
    """
    flow, ranges, scaling, shift, rewards = side
    first_triple = base.network.first_triple
    for node in range(first_triple.size - 1):
        mass = 0.0
        for x in range(first_triple[node], first_triple[node + 1]):
            mass += flow[x]
        for x in range(first_triple[node], first_triple[node + 1]):
            bonus = scale * scaling[x] * (mass - flow[x])
            bonus = min(bonus, MOST_OF_RANGE * ranges[1, x] - shift[x]) if bonus > 0 else 0.0
            rewards[x] = base.rewards[x] + shift[x] + bonus
    values, q = backward_pass(base.network, rewards, np.empty(0))
    write_ranges(base, values, ranges)
    new = greedy_flow(base.network, values, q)
    for x in range(rho.size):
        rho[x] += share * (new[x] - flow[x])
        flow[x] = new[x]


@lean_kernel
def _set_scaling(
    advantage: Floats, side: _Side, rho: Floats, visits: Floats, weight: float
) -> tuple[float, float]:
    """Set weight·v/η. For a large shift v exceeds the variance, as mass goes to an extreme state.

    Returns how much larger the side's gap is than ρ's, and what shifts of scale 1 earn it over ρ.
    """
    flow, ranges, scaling, shift, _ = side
    gap = gain = 0.0
    for x in range(rho.size):
        rho[x] = max(rho[x], 0.0)
        excess, v = flow[x] - rho[x], ranges[0, x]
        raised = excess > 0 or shift[x] > 0
        limit = ranges[1, x] if raised else ranges[2, x]
        size = max(shift[x] if raised else -shift[x], _LEAST_SHIFT)
        if limit < np.inf:
            v = max(v, size * limit) * max(1 - size / limit, 0.1) if limit > 0 else 0.0
        scaling[x] = weight * v / visits[x]
        gap, gain = gap - excess * advantage[x], gain + scaling[x] * excess * excess
    return gap, gain


@lean_kernel
def _set_shift(
    advantage: Floats, side: _Side, target: Floats, visits: Floats, scale: float
) -> tuple[float, float, float]:
    """Returns about their divergence, what ρ loses in this MDP, and the conflict lost to limits."""
    flow, ranges, scaling, shift, cost = side
    total = loss = clipped = 0.0
    for x in range(target.size):
        excess = flow[x] - target[x]
        shift[x] = cost[x] = 0.0
        if excess and scaling[x]:
            variance, limit = ranges[0, x], ranges[1, x] if excess > 0 else ranges[2, x]
            asked = scale * scaling[x] * abs(excess)
            size = min(asked, MOST_OF_RANGE * limit)
            if size > 0:
                # Quadratic, then linear, and dearer as it fills its limit.
                quadratic = min(size, variance / limit) if limit < np.inf else size
                price = quadratic * quadratic / (2 * variance) if quadratic else 0.0
                price = (price + (size - quadratic) / limit) * (1 + 0.75 * size / limit)
                shift[x], cost[x] = size if excess > 0 else -size, visits[x] * price
            total, clipped = total + cost[x], clipped + abs(excess) * (asked - size)
        loss += excess * shift[x] + flow[x] * advantage[x]
    return total, loss, clipped


@kernel
def _water_fill(
    base: BaseMDP, one: _Side, two: _Side, rho: Floats, t: float, scale: float, target: Floats
) -> tuple[float, float]:
    """Write the `target` for ρ: each node's mass, shared so that its actions tie in the mixed MDP.

    An action's shifts, and so its Q-value, fall as it takes more mass: this is water-filling.
    Returns the conflict of the shifts scale·scaling·(flow − target), and its slope in log(scale).
    """
    network, advantage = base.network, base.advantage
    first_node, site, first_triple, first_row, first_outcome, successor, chance, start = network
    flow1, flow2, scaling1, scaling2 = one.flow, two.flow, one.scaling, two.scaling
    later, value, compliance = np.zeros(first_row.size - 1), np.empty(site.size), np.empty(rho.size)
    scale1, scale2, conflict, slope = scale * (1 - t), scale * t, 0.0, 0.0
    for h in range(first_node.size - 2, -1, -1):
        for node in range(first_node[h], first_node[h + 1]):
            begin, stop = first_triple[node], first_triple[node + 1]
            row, mass, top = first_row[site[node]], 0.0, -np.inf
            for x in range(begin, stop):
                low, high = first_outcome[row], first_outcome[row + 1]
                level = advantage[x] + row_mean(successor, chance, low, high, later)
                pull1, pull2 = scale1 * scaling1[x], scale2 * scaling2[x]
                target[x] = level + pull1 * flow1[x] + pull2 * flow2[x]
                compliance[x] = 1 / (pull1 + pull2 + 1e-9 * (1 + abs(target[x])))
                mass, top, row = mass + rho[x], max(top, target[x]), row + 1
            water = -np.inf if mass > 0 else 0.0  # below the top
            while mass > 0:
                total = weight = 0.0
                for x in range(begin, stop):
                    counts = compliance[x] if target[x] - top >= water else 0.0
                    total, weight = total + (target[x] - top) * counts, weight + counts
                if not (total - mass) / weight > water:
                    break
                water = (total - mass) / weight
            value[node] = top + water
            for x in range(begin, stop):
                below = target[x] - top
                target[x] = max(below - water, 0.0) * compliance[x] + 1e-100 * (below == 0)
        for node in range(first_node[h], first_node[h + 1]):
            later[site[node]] = value[node]
    for x in range(rho.size):
        excess1, excess2 = flow1[x] - target[x], flow2[x] - target[x]
        shift1, shift2 = scale1 * scaling1[x] * excess1, scale2 * scaling2[x] * excess2
        conflict += ((1 - t) * flow1[x] + t * flow2[x]) * advantage[x]
        conflict += flow1[x] * shift1 + flow2[x] * shift2
        slope += excess1 * shift1 + excess2 * shift2
    for node in range(start.size):
        conflict -= start[node] * value[node]
    return conflict, slope


@kernel
def _move_towards(
    network: Network, flow1: Floats, flow2: Floats, target: Floats, rho: Floats
) -> float:
    """Move ρ towards the flow that plays in proportion to `target`. Returns its new blend."""
    for node in range(network.site.size):
        total = 0.0
        for x in range(network.first_triple[node], network.first_triple[node + 1]):
            total += target[x]
        for x in range(network.first_triple[node], network.first_triple[node + 1]):
            target[x] *= 1 / total
    flow = forward_pass(network, target)
    along = length = 0.0
    for x in range(rho.size):
        rho[x] += _FLOW_STEP * (flow[x] - rho[x])
        along += (rho[x] - flow1[x]) * (flow2[x] - flow1[x])
        length += (flow2[x] - flow1[x]) * (flow2[x] - flow1[x])
    return min(max(along / (length + 1e-300), 0.0), 1.0)


@lean_kernel
def _keep_costly(one: _Side, two: _Side, w: float, shift: Floats) -> None:
    """Copy the shifts whose cost is not far below the typical one; certificates stay small."""
    total = squares = 0.0
    for x in range(shift.shape[1]):
        cost = w * one.cost[x] + (1 - w) * two.cost[x]
        total, squares = total + cost, squares + cost * cost
    least = _NEGLIGIBLE * squares / total
    for x in range(shift.shape[1]):
        shift[0, x] = one.shift[x] if w * one.cost[x] > least else 0.0
        shift[1, x] = two.shift[x] if (1 - w) * two.cost[x] > least else 0.0
