"""Shaping a cheap confusion for given visits η, as shifts u₁ and u₂ of each triple's value.

Values are in units of ε. Let π_i be best in M_i, and ρ a flow that is best in their mix. If a shift
u costs u²/2v of divergence, the cheapest ones are in proportion to v·(p^π_i − ρ)/η. The policies,
ρ, v, the mix and the order are improved in turn. Mass that the two kernels don't share is ignored.
"""

from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.dynamic import backward_pass, forward_pass, row_mean
from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import kernel, lean_kernel

MOST_OF_ROOM = 0.92
_LEAST_SHIFT = 0.02  # from which a row that has none can gain one
_LEAST_ORDER = 0.02
_FLOW_STEP, _MIX_STEP = 0.4, 0.3
_PATIENCE, _PROGRESS = 2, 0.98
_NEGLIGIBLE = 0.003


class Ground(NamedTuple):
    """The MDP that both of a confusion are changed from."""

    network: Network
    ending: Floats  # by row
    may_end: bool  # whether a changed row may lead to the end
    rewards: Floats
    advantage: Floats  # Q* − V*
    noise: Floats  # by triple, the variance of a reward; empty if rows change instead


class Balance(NamedTuple):
    mix: float
    order: float
    lean: float  # how far ρ is from the first policy's flow towards the second's


@kernel
def survey(ground: Ground, values: Floats, terrain: Floats) -> None:
    """By triple: the variance of what is observed, and how far its value can rise and fall."""
    first_node, site, first_triple, first_row, first_outcome, successor, chance, _ = ground.network
    later = np.zeros(first_row.size - 1)
    for x in range(ground.rewards.size):
        terrain[0, x] = ground.noise[x] if ground.noise.size else 0.0
        terrain[1, x] = terrain[2, x] = np.inf if terrain[0, x] > 0 else 0.0
    for h in range(0 if ground.noise.size else first_node.size - 2):
        best, worst = (0.0, 0.0) if ground.may_end else (-np.inf, np.inf)
        for node in range(first_node[h + 1], first_node[h + 2]):
            later[site[node]] = values[node]
            best, worst = max(best, values[node]), min(worst, values[node])
        for node in range(first_node[h], first_node[h + 1]):
            row = first_row[site[node]]
            for x in range(first_triple[node], first_triple[node + 1]):
                mean = row_mean(
                    successor, chance, first_outcome[row], first_outcome[row + 1], later
                )
                variance = ground.ending[row] * mean * mean
                for k in range(first_outcome[row], first_outcome[row + 1]):
                    variance += chance[k] * (later[successor[k]] - mean) ** 2
                dust = 1e-9 * abs(mean)
                terrain[0, x] = variance
                terrain[1, x] = best - mean if best - mean > dust else 0.0
                terrain[2, x] = mean - worst if mean - worst > dust else 0.0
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
    terrain: Floats  # as `survey` has it, at its own values
    ease: Floats  # its shift, for each unit of flow − ρ
    shift: Floats
    cost: Floats


@kernel
def refine(
    ground: Ground, visits: Floats, orders: Floats, shift: Floats, start: Balance, steps: int
) -> tuple[float, float, float, float]:
    """Improve `shift`, which is [side][triple]. Returns about its cost η·k, and its balance.

    A column of `orders` holds w, w/d(w) and (1−w)/d(w). Shifts that hardly cost become 0.
    """
    one, two = _begin(shift[0]), _begin(shift[1])
    rho, held = np.zeros(visits.size), np.empty(visits.size)
    t, w, lean = start
    best, stride, pull, idle = (np.inf, t, w, lean), _MIX_STEP, 0.0, 0
    for step in range(steps):
        _respond(ground, one, 1 - lean, rho)
        _respond(ground, two, lean, rho)
        w = min(max(w, _LEAST_ORDER), 1 - _LEAST_ORDER)
        gap1, spread1 = _set_ease(ground.advantage, one, rho, visits, (1 - t) / w)
        gap2, spread2 = _set_ease(ground.advantage, two, rho, visits, t / (1 - w))
        if not spread1 + spread2 > 0:
            break
        scale, grow = (
            max(1 + (1 - t) * gap1 + t * gap2, 0.3) / ((1 - t) * spread1 + t * spread2),
            1.0,
        )
        for _ in range(5):
            scale *= grow
            conflict, slope = _level(ground, one, two, rho, t, scale, held)
            grow = min(max(1 + (1 - conflict) / (slope + 1e-300), 0.2), 1e9)
            if abs(grow - 1) < 0.1:
                break

        cost1, loss1, lost1 = _set_shift(ground.advantage, one, held, visits, scale * min(grow, 2))
        cost2, loss2, lost2 = _set_shift(ground.advantage, two, held, visits, scale * min(grow, 2))
        cost, cheapest = cheapest_order(orders, cost1, cost2)
        w = orders[0, cheapest]
        cost *= max(grow, 1 / grow) * (1 + (1 - t) * lost1 + t * lost2)
        idle = 0 if cost < _PROGRESS * best[0] else idle + 1
        if cost < best[0]:
            best = cost, t, w, lean
            _keep_costly(one, two, w, shift)
        if idle == _PATIENCE:
            break

        lean = _follow(ground.network, one.flow, two.flow, held, rho)
        # The mix moves towards the side in which ρ loses more, by strides that adapt.
        stride *= 1.3 if (loss2 - loss1) * pull > 0 else 0.5 if step else 1.0
        pull = loss2 - loss1
        odds = min(max(t / (1 - t) * np.exp(stride if pull > 0 else -stride), 1e-6), 1e6)
        t = odds / (1 + odds)
    return best


@lean_kernel
def cheapest_order(orders: Floats, first: float, second: float) -> tuple[float, int]:
    """The least η·k, from each side's η·k_i, and the column of `orders` that gives it."""
    cost, column = np.inf, 0
    for i in range(orders.shape[1]):
        if orders[1, i] * first + orders[2, i] * second < cost:
            cost, column = orders[1, i] * first + orders[2, i] * second, i
    return cost, column


@kernel
def _begin(shift: Floats) -> _Side:
    size = shift.size
    side = _Side(
        np.zeros(size), np.empty((3, size)), np.empty(size), np.empty(size), np.empty(size)
    )
    for x in range(size):
        side.shift[x] = shift[x]
    return side


@kernel
def _respond(ground: Ground, side: _Side, share: float, rho: Floats) -> None:
    """Take the side's best policy, and carry its share of ρ along."""
    flow, terrain, rewards, shift, _ = side
    for x in range(rho.size):
        rewards[x] = ground.rewards[x] + shift[x]
    values, q = backward_pass(ground.network, rewards, np.empty(0))
    survey(ground, values, terrain)
    new = greedy_flow(ground.network, values, q)
    for x in range(rho.size):
        rho[x] += share * (new[x] - flow[x])
        flow[x] = new[x]


@lean_kernel
def _set_ease(
    advantage: Floats, side: _Side, rho: Floats, visits: Floats, weight: float
) -> tuple[float, float]:
    """By the v that fits at the present shift: past the variance, mass goes to an extreme state.

    Returns how much larger the side's gap is than ρ's, and what shifts of scale 1 earn it over ρ.
    """
    flow, terrain, ease, shift, _ = side
    gap = spread = 0.0
    for x in range(rho.size):
        rho[x] = max(rho[x], 0.0)
        apart, v = flow[x] - rho[x], terrain[0, x]
        raised = apart > 0 or shift[x] > 0
        room = terrain[1, x] if raised else terrain[2, x]
        size = max(shift[x] if raised else -shift[x], _LEAST_SHIFT)
        if room < np.inf:
            v = max(v, size * room) * max(1 - size / room, 0.1) if room > 0 else 0.0
        ease[x] = weight * v / visits[x]
        gap, spread = gap - apart * advantage[x], spread + ease[x] * apart * apart
    return gap, spread


@lean_kernel
def _set_shift(
    advantage: Floats, side: _Side, held: Floats, visits: Floats, scale: float
) -> tuple[float, float, float]:
    """Returns about their divergence, what ρ loses in this MDP, and what did not fit its room."""
    flow, terrain, ease, shift, cost = side
    total = loss = lost = 0.0
    for x in range(held.size):
        apart = flow[x] - held[x]
        shift[x] = cost[x] = 0.0
        if apart and ease[x]:
            variance, room = terrain[0, x], terrain[1, x] if apart > 0 else terrain[2, x]
            asked = scale * ease[x] * abs(apart)
            size = min(asked, MOST_OF_ROOM * room)
            if size > 0:
                # Quadratic, then linear, and dearer as it fills its room.
                bend = min(size, variance / room) if room < np.inf else size
                price = bend * bend / (2 * variance) if bend else 0.0
                price = (price + (size - bend) / room) * (1 + 0.75 * size / room)
                shift[x], cost[x] = size if apart > 0 else -size, visits[x] * price
            total, lost = total + cost[x], lost + abs(apart) * (asked - size)
        loss += apart * shift[x] + flow[x] * advantage[x]
    return total, loss, lost


@kernel
def _level(
    ground: Ground, one: _Side, two: _Side, rho: Floats, t: float, scale: float, held: Floats
) -> tuple[float, float]:
    """Share each node's mass among its actions, as `held`, so that they tie in the mixed MDP.

    Returns the conflict of the shifts scale·ease·(flow − held), and its slope in log(scale).
    """
    first_node, site, first_triple, first_row, first_outcome, successor, chance, start = (
        ground.network
    )
    advantage, flow1, flow2, ease1, ease2 = ground.advantage, one.flow, two.flow, one.ease, two.ease
    later, value, give = np.zeros(first_row.size - 1), np.empty(site.size), np.empty(rho.size)
    scale1, scale2, conflict, slope = scale * (1 - t), scale * t, 0.0, 0.0
    for h in range(first_node.size - 2, -1, -1):
        for node in range(first_node[h], first_node[h + 1]):
            begin, stop = first_triple[node], first_triple[node + 1]
            row, mass, top = first_row[site[node]], 0.0, -np.inf
            for x in range(begin, stop):
                low, high = first_outcome[row], first_outcome[row + 1]
                level = advantage[x] + row_mean(successor, chance, low, high, later)
                held[x] = level + scale1 * ease1[x] * flow1[x] + scale2 * ease2[x] * flow2[x]
                give[x] = 1 / (scale1 * ease1[x] + scale2 * ease2[x] + 1e-9 * (1 + abs(held[x])))
                mass, top, row = mass + rho[x], max(top, held[x]), row + 1
            water = -np.inf if mass > 0 else 0.0  # below the top
            while mass > 0:
                total = weight = 0.0
                for x in range(begin, stop):
                    counts = give[x] if held[x] - top >= water else 0.0
                    total, weight = total + (held[x] - top) * counts, weight + counts
                if not (total - mass) / weight > water:
                    break
                water = (total - mass) / weight
            value[node] = top + water
            for x in range(begin, stop):
                held[x] = max(held[x] - top - water, 0.0) * give[x] + 1e-100 * (held[x] == top)
        for node in range(first_node[h], first_node[h + 1]):
            later[site[node]] = value[node]
    for x in range(rho.size):
        apart1, apart2 = flow1[x] - held[x], flow2[x] - held[x]
        shift1, shift2 = scale1 * ease1[x] * apart1, scale2 * ease2[x] * apart2
        conflict += ((1 - t) * flow1[x] + t * flow2[x]) * advantage[x]
        conflict += flow1[x] * shift1 + flow2[x] * shift2
        slope += apart1 * shift1 + apart2 * shift2
    for node in range(start.size):
        conflict -= start[node] * value[node]
    return conflict, slope


@kernel
def _follow(network: Network, flow1: Floats, flow2: Floats, held: Floats, rho: Floats) -> float:
    """Move ρ towards the flow that plays in proportion to `held`. Returns its lean."""
    for node in range(network.site.size):
        total = 0.0
        for x in range(network.first_triple[node], network.first_triple[node + 1]):
            total += held[x]
        for x in range(network.first_triple[node], network.first_triple[node + 1]):
            held[x] *= 1 / total
    flow = forward_pass(network, held)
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
