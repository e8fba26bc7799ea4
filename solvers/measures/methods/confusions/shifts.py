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
from phistar.solvers.numerics.compiled import inlined, kernel

MOST_OF_ROOM = 0.92
_LEAST_SHIFT = 0.02  # from which a row that has none can gain one
_LEAST_ORDER = 0.02
_FLOW_STEP, _MIX_STEP = 0.4, 0.3
_PATIENCE = 3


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


@kernel
def refine(
    ground: Ground, visits: Floats, orders: Floats, shift: Floats, start: Balance, steps: int
) -> tuple[float, float, float, float]:
    """Improve `shift`, which is [side][triple]. Returns about its cost η·k, and its balance.

    A column of `orders` holds w, w/d(w) and (1−w)/d(w). Shifts that hardly cost become 0.
    """
    network, advantage, size = ground.network, ground.advantage, visits.size
    p, ease, trial = np.zeros((2, size)), np.empty((2, size)), np.empty((2, size))
    rho, held, reward, terrain = (
        np.zeros(size),
        np.empty(size),
        np.empty(size),
        np.empty((2, 3, size)),
    )
    t, w, lean = start
    best = np.inf, t, w, lean
    stride, pull, idle = _MIX_STEP, 0.0, 0
    for step in range(steps):
        source = trial if step else shift
        for side in range(2):
            for x in range(size):
                reward[x] = ground.rewards[x] + source[side, x]
            values, q = backward_pass(network, reward, np.empty(0))
            survey(ground, values, terrain[side])
            flow, share = greedy_flow(network, values, q), lean if side else 1 - lean
            for x in range(size):
                rho[x] = rho[x] + share * (flow[x] - p[side, x])
                p[side, x] = flow[x]

        w = min(max(w, _LEAST_ORDER), 1 - _LEAST_ORDER)
        wanted, spread = 1.0, 0.0
        for side in range(2):
            share, weight = (t, 1 - w) if side else (1 - t, w)
            for x in range(size):
                rho[x] = max(rho[x], 0.0)
                apart = p[side, x] - rho[x]
                ease[side, x] = share / weight * _ease(terrain[side], x, apart, source[side, x])
                ease[side, x] /= visits[x]
                wanted -= share * apart * advantage[x]
                spread += share * ease[side, x] * apart * apart
        if not spread > 0:
            break
        scale, grow = max(wanted, 0.3) / spread, 1.0
        for _ in range(5):
            scale *= grow
            conflict, slope = _level(ground, p, ease, rho, t, scale, held, trial)
            grow = min(max(1 + (1 - conflict) / (slope + 1e-300), 0.2), 20.0)
            if abs(grow - 1) < 0.05:
                break

        grow, costs, lost, tilt = min(grow, 2.0), np.zeros(2), 0.0, 0.0
        for side in range(2):
            total, rise, fall = 0.0, terrain[side, 1], terrain[side, 2]
            for x in range(size):
                apart, asked = p[side, x] - held[x], trial[side, x] * grow
                u = trial[side, x] = min(
                    max(asked, -MOST_OF_ROOM * fall[x]), MOST_OF_ROOM * rise[x]
                )
                lost += (t if side else 1 - t) * apart * (asked - u)
                tilt += (2 * side - 1) * (apart * u + p[side, x] * advantage[x])
                total += visits[x] * _price(terrain[side], x, u)
            costs[side] = total
        cost = np.inf
        for i in range(orders.shape[1]):
            if orders[1, i] * costs[0] + orders[2, i] * costs[1] < cost:
                cost, w = orders[1, i] * costs[0] + orders[2, i] * costs[1], orders[0, i]
        cost *= max(grow, 1 / grow) * (1 + lost)
        idle = 0 if cost < 0.99 * best[0] else idle + 1
        if cost < best[0]:
            best = cost, t, w, lean
            _keep_costly(terrain, visits, w, trial, shift)
        if idle == _PATIENCE:
            break

        lean = _follow(network, p, held, rho)
        # The mix moves towards the side in which ρ loses more, by strides that adapt.
        stride *= 1.3 if tilt * pull > 0 else 0.5 if step else 1.0
        odds = min(max(t / (1 - t) * np.exp(stride if tilt > 0 else -stride), 1e-6), 1e6)
        t, pull = odds / (1 + odds), tilt
    return best


@inlined
def _ease(terrain: Floats, x: int, apart: float, shift: float) -> float:
    """The v that fits at this shift. Past the variance, mass goes to an extreme state."""
    raised = apart > 0 or shift > 0
    room = terrain[1 if raised else 2, x]
    if room == np.inf or room == 0:
        return float(min(terrain[0, x], room))
    size = max(abs(shift), _LEAST_SHIFT) if (shift > 0) == raised else _LEAST_SHIFT
    return float(max(terrain[0, x], size * room) * max(1 - size / room, 0.1))


@inlined
def _price(terrain: Floats, x: int, shift: float) -> float:
    """About the divergence of a shift: quadratic, then linear, and dearer as it fills its room."""
    if shift == 0:
        return 0.0
    variance, room, size = terrain[0, x], terrain[1 if shift > 0 else 2, x], abs(shift)
    if room == np.inf or size * room <= variance:
        return float(size * size / (2 * variance) * (1 + 0.75 * size / room))
    return float((size / room - variance / (2 * room * room)) * (1 + 0.75 * size / room))


@kernel
def _level(
    ground: Ground,
    p: Floats,
    ease: Floats,
    rho: Floats,
    t: float,
    scale: float,
    held: Floats,
    shift: Floats,
) -> tuple[float, float]:
    """Share each node's mass among its actions, as `held`, so that they tie in the mixed MDP.

    Returns the conflict of the shifts scale·ease·(p − held), and its slope in log(scale).
    """
    first_node, site, first_triple, first_row, first_outcome, successor, chance, start = (
        ground.network
    )
    later, value, give = np.zeros(first_row.size - 1), np.empty(site.size), np.empty(rho.size)
    conflict = slope = 0.0
    for h in range(first_node.size - 2, -1, -1):
        for node in range(first_node[h], first_node[h + 1]):
            begin, stop = first_triple[node], first_triple[node + 1]
            row, mass, top = first_row[site[node]], 0.0, -np.inf
            for x in range(begin, stop):
                mean = row_mean(
                    successor, chance, first_outcome[row], first_outcome[row + 1], later
                )
                one, two = scale * (1 - t) * ease[0, x], scale * t * ease[1, x]
                held[x] = ground.advantage[x] + mean + one * p[0, x] + two * p[1, x]
                give[x] = 1 / (one + two + 1e-9 * (1 + abs(held[x])))
                mass, top, row = mass + rho[x], max(top, held[x]), row + 1
            water = -np.inf if mass > 0 else 0.0
            while mass > 0:
                total = weight = 0.0
                for x in range(begin, stop):
                    if held[x] - top >= water:
                        total, weight = total + (held[x] - top) * give[x], weight + give[x]
                if not (total - mass) / weight > water:
                    break
                water = (total - mass) / weight
            value[node] = top + water
            for x in range(begin, stop):
                held[x] = max(held[x] - top - water, 0.0) * give[x] + 1e-200 * (held[x] == top)
                for side in range(2):
                    share, apart = t if side else 1 - t, p[side, x] - held[x]
                    shift[side, x] = scale * ease[side, x] * apart
                    conflict += share * p[side, x] * (ground.advantage[x] + shift[side, x])
                    slope += share * apart * shift[side, x]
        for node in range(first_node[h], first_node[h + 1]):
            later[site[node]] = value[node]
    for node in range(start.size):
        conflict -= start[node] * value[node]
    return conflict, slope


@kernel
def _follow(network: Network, p: Floats, held: Floats, rho: Floats) -> float:
    """Move ρ towards the flow that plays in proportion to `held`. Returns its lean."""
    for node in range(network.site.size):
        total = 0.0
        for x in range(network.first_triple[node], network.first_triple[node + 1]):
            total += held[x]
        for x in range(network.first_triple[node], network.first_triple[node + 1]):
            held[x] /= total
    flow = forward_pass(network, held)
    along = length = 0.0
    for x in range(rho.size):
        rho[x] += _FLOW_STEP * (flow[x] - rho[x])
        along += (rho[x] - p[0, x]) * (p[1, x] - p[0, x])
        length += (p[1, x] - p[0, x]) ** 2
    return min(max(along / (length + 1e-300), 0.0), 1.0)


@kernel
def _keep_costly(terrain: Floats, visits: Floats, w: float, trial: Floats, shift: Floats) -> None:
    """Copy the shifts whose cost is not far below the typical one; certificates stay small."""
    total = squares = 0.0
    for side in range(2):
        for x in range(visits.size):
            cost = (1 - w if side else w) * visits[x] * _price(terrain[side], x, trial[side, x])
            shift[side, x], total, squares = cost, total + cost, squares + cost * cost
    for side in range(2):
        for x in range(visits.size):
            shift[side, x] = trial[side, x] if shift[side, x] * total > 0.003 * squares else 0.0
