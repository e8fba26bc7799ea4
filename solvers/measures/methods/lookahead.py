"""Acting greedily after k−1 steps of value iteration (Laidlaw, Russell and Dragan, NeurIPS 2023).

Q¹ is given, and Q^(k+1) = r + p·max Q^k. An action is *bad* if its value gap is positive. Every Q
is held as two ends, from the rewards moved down and up by their share of the rounding. Two values
tie if their ends overlap, so a tie is relative to the rewards that make up those two.
"""

import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.dynamic import optimal_values, policy_values
from phistar.solvers.mdp.gaps import Gaps
from phistar.solvers.mdp.log_visits import reached_by
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.methods.next_values import next_means, reward_ends
from phistar.solvers.numerics.arrays import Bools, Floats
from phistar.solvers.numerics.bracket import Bracket

_HEADROOM = 900  # values are scaled up to about 2^900, as Q¹ can fall exponentially with H
_UNDERFLOW = 1e-280


class FirstValues(NamedTuple):
    """Arrays are [end][triple]."""

    rewards: Floats
    q: Floats
    optimal: Floats  # Q*
    bad: Bools  # by triple
    underflows: bool  # then values may tie that should not, and only upper ends are proved


def first_values(gaps: Gaps, policy: Floats | None) -> FirstValues:
    """Q¹ of a policy, or else the rewards themselves."""
    mdp, network = gaps.mdp, gaps.mdp.network
    rewards = reward_ends(mdp)
    rewards = np.ldexp(rewards, _HEADROOM - math.frexp(np.abs(rewards).max())[1])
    optimal = np.array([optimal_values(network, end)[1] for end in rewards])
    bad = (gaps.scaled > 0) & ~_greedy(mdp, optimal)  # no Q^k could show a gap that Q* hides
    if policy is None:
        return FirstValues(rewards, rewards, optimal, bad, False)
    q = np.array([policy_values(network, end, policy)[1] for end in rewards])
    factors = np.abs(q), policy, network.probability
    least = math.prod(float(part.min(where=part > 0, initial=1.0)) for part in factors)
    if underflows := least < _UNDERFLOW:
        q += [[-_UNDERFLOW], [_UNDERFLOW]]
    return FirstValues(rewards, q, optimal, bad, underflows)


def least_lookahead(mdp: MDP, first: FirstValues) -> Iterator[Bracket]:
    """Brackets on the least k at which no greedy play takes a bad action. Q^H is Q*."""
    q, k = first.q, 1
    while k < mdp.horizon:
        yield Bracket(1 if first.underflows else k, mdp.horizon)
        if not (reached_by(mdp, _greedy(mdp, q)) & first.bad).any():
            break
        q, k = first.rewards + _best_next(mdp, q), k + 1
    yield Bracket(1 if first.underflows else k, k)


def least_effective_horizon(mdp: MDP, first: FirstValues) -> Iterator[Bracket]:
    """Brackets on min(H, k + log_A m_k), where m_k rollouts tell the good actions from the bad."""
    q, bad, k = first.q, first.bad, 1
    worst = np.array([-optimal_values(mdp.network, -end)[1] for end in first.rewards[::-1]])
    # √B, a bound on the deviation of a rollout's return.
    deviation = np.sqrt(np.maximum(q - worst, 0)) * np.sqrt(np.maximum(first.optimal - worst, 0))
    lower = upper = float(mdp.horizon)
    while k < upper:
        yield Bracket(1 if first.underflows else min(lower, k), upper)
        best_bad = _node_maxima(mdp, np.where(bad, q, -np.inf))
        played = reached_by(mdp, _greedy(mdp, q) | (q[0] > best_bad[1, mdp.triple_node]))
        if not (played & bad).any():
            visited = mdp.triple_node[played]
            gap = (_node_maxima(mdp, q)[::-1] - best_bad)[:, visited]
            with np.errstate(divide="ignore"):
                noise = np.log(_node_maxima(mdp, deviation)[:, visited]) - np.log(gap)
            low, high = noise.max(axis=1)
            lower = min(lower, k + _log_rollouts(mdp, k, low, -1))
            upper = min(upper, k + _log_rollouts(mdp, k, high, +1))
        q, deviation, k = first.rewards + _best_next(mdp, q), _best_next(mdp, deviation), k + 1
    yield Bracket(1 if first.underflows else lower, upper)


def _log_rollouts(mdp: MDP, k: int, log_noise: float, outwards: int) -> float:
    """log_A of m_k = max(1, ⌈16·log(2H·A^k)·noise²⌉), rounded down (−1) or up (+1)."""
    log_actions, margin = math.log(mdp.actions), outwards * 1e-11
    union = math.log(2 * mdp.horizon) + k * log_actions
    log_rollouts = math.log(16 * union) + 2 * log_noise + margin
    if log_rollouts <= 0:
        return 0.0
    if log_rollouts < math.log(sys.maxsize):
        log_rollouts = math.log(math.ceil(math.exp(log_rollouts)))
    return log_rollouts / log_actions + margin * k


def _greedy(mdp: MDP, q: Floats) -> Bools:
    return np.asarray(q[1] >= _node_maxima(mdp, q[0])[mdp.triple_node])


def _best_next(mdp: MDP, q: Floats) -> Floats:
    return np.array([next_means(mdp, end) for end in _node_maxima(mdp, q)])


def _node_maxima(mdp: MDP, by_triple: Floats) -> Floats:
    return np.maximum.reduceat(by_triple, mdp.network.first_triple[:-1], axis=-1)
