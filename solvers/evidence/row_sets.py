"""Bounds on values from counts alone. docs/logs.md has the proofs.

With probability 1−δ, every row is at all times within a KL radius of its frequencies. So the bounds
hold for all policies at once, however the counts were collected, and however often one looks.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.row_backups import betting_mean, largest_mean
from phistar.solvers.mdp.table import row_sums, run_starts
from phistar.solvers.numerics.arrays import Floats, Ints, lengths
from phistar.solvers.numerics.compiled import kernel

_LAST_STEP = 0.01  # of `largest_mean`, whose bonus is then too large by about 1 in 10,000
_ROUNDING = 1e-12  # of one backup, relative to the largest value


class Values(NamedTuple):
    q: Floats  # [h][s][a]
    node: Floats  # [h][s]
    start: float


class Recommendation(NamedTuple):
    policy: Ints  # [h][s]
    gap: float  # at least V* − V^policy
    upper: Values  # above those of an optimal policy
    lower: Values  # below those of `policy`


class RowSets(NamedTuple):
    """`counts` is by row. Its state S + 1 is an outcome that was not recorded, and not the end."""

    knowledge: Knowledge
    counts: Outcomes
    radius: Floats  # by row, in nats

    @classmethod
    def of(cls, knowledge: Knowledge, counts: Outcomes, delta: float) -> "RowSets":
        if counts.state.size:  # one entry for each next state, with its mean reward
            runs = run_starts(counts.row, counts.state)
            times, earned = (row_sums(runs, counts.weight * x) for x in (1.0, counts.reward))
            first = np.searchsorted(runs, counts.first)
            counts = Outcomes(first, counts.state[runs[:-1]], earned / times, times)
        rows = np.count_nonzero(np.bincount(knowledge.cell_row + 1)[1:])
        return cls(knowledge, counts, math.log(rows / delta) + _regret(knowledge, counts))

    @classmethod
    def exact(cls, knowledge: Knowledge, model: Outcomes) -> "RowSets":
        """The sets that hold only this model, whose bounds are its values."""
        return cls(knowledge, model, np.zeros(knowledge.rows))

    def upper(self, policy: Floats | None = None) -> Values:
        """Above the values of a policy, `[h][s][a]`, or else the optimal ones."""
        return self._values(1.0, policy, self.knowledge.value_range[:, 1, None, None])

    def lower(self, policy: Floats | None = None) -> Values:
        """Below those of a policy, or else of the one that is greedy for the result."""
        q, node, start = self._values(-1.0, policy, -self.knowledge.value_range[:, 0, None, None])
        return Values(-q, -node, -start)

    def recommend(self, policy: Ints | None = None, upper: Values | None = None) -> Recommendation:
        """By default, the policy with the best lower bound."""
        available, upper = self.knowledge.row >= 0, upper or self.upper()
        lower = self.lower(None if policy is None else one_hot(policy, available.shape[2]))
        policy = greedy(self.knowledge, lower.q) if policy is None else policy
        chosen = one_hot(policy, available.shape[2])
        leaving = np.where(available & (chosen == 0), upper.q, -np.inf).max(axis=2) - lower.node
        gap = self._values(0.0, chosen, (upper.node - lower.node)[..., None], leaving).start
        gap = min(gap + self._slack(upper.node, lower.node), upper.start - lower.start)
        return Recommendation(policy, max(gap, 0.0), upper, lower)

    def optimal_value(self, found: Recommendation, samples: Outcomes, delta: float) -> float:
        """A tighter bound on V*, which costs its own δ: it needs one mean of each row, not all.

        `samples` has rewards that were observed, and not their means. `value_range` must be
        finite, and hold 0 and every observed reward plus the optimal value after it.
        """
        width = found.upper.start - found.lower.start
        if not width > 0:
            return found.upper.start
        slack = width / 50  # any is valid; the best is about the bonus over twice its nats
        price = slack * delta / (self.knowledge.possible[:-1, :-1].sum() + 1)
        tighter = self._replace(counts=samples)._values(1.0, None, found.upper.q, price=price)
        return min(found.upper.start, tighter.start + slack)

    def _values(
        self,
        sign: float,
        policy: Floats | None,
        ceiling: Floats,
        floor: Floats | None = None,
        price: float = 0.0,
    ) -> Values:
        """Upper bounds for `sign` times the rewards."""
        horizon, states, _ = shape = self.knowledge.row.shape
        q = np.append(np.broadcast_to(ceiling, shape), np.inf)
        node = np.zeros((horizon + 1, states + 2))
        node[:-1, :states] = -np.inf if floor is None else floor
        played = np.zeros(0) if policy is None else policy.flatten()
        _back_up(self, self.knowledge.cell_row, sign, played, price, q, node)
        return Values(q[:-1].reshape(shape), node[:-1, :states], q[-1] + self._slack(node))

    def _slack(self, *values: Floats) -> float:
        size = sum(float(np.abs(one).max()) for one in values)
        return len(values) * self.knowledge.error + _ROUNDING * len(self.knowledge.row) * size


def greedy(knowledge: Knowledge, q: Floats) -> Ints:
    return np.asarray(np.where(knowledge.row >= 0, q, -np.inf).argmax(axis=2))


def one_hot(policy: Ints, actions: int) -> Floats:
    return np.asarray(policy[..., None] == np.arange(actions), np.float64)


def _regret(knowledge: Knowledge, counts: Outcomes) -> Floats:
    """By row, at least log(maximum likelihood / marginal likelihood).

    An observed reward is shared between the ends of its range, so each next state is two outcomes.
    Half of the prior is Dirichlet(1/2) on all outcomes. The rest picks j of them first.
    """
    (low, high), n = knowledge.reward_range, counts.totals
    ends = 2 if knowledge.weight.any() and low < high else 1
    allowed = np.zeros(n.size + 1)
    listed = lengths(knowledge.support.first)
    anywhere = knowledge.possible.any(axis=0).sum()
    np.maximum.at(allowed, knowledge.cell_row, np.where(listed, listed, anywhere) * 1.0)
    allowed = np.maximum(allowed[:-1], 1) * ends
    met = 1.0 + (ends == 2) * (low < counts.reward) * (counts.reward < high)
    unrecorded = counts.state == knowledge.possible.shape[1]
    j = row_sums(counts.first, np.where(unrecorded, ends * counts.weight, met)).clip(1, allowed)

    def dirichlet(size: Floats) -> Floats:
        return gammaln(n + size / 2) - gammaln(n + 0.5) + gammaln(0.5) - gammaln(size / 2)

    few = np.minimum(j, allowed // 2)  # so that the cost rises with j, which may be too high
    picking = gammaln(allowed + 1) - gammaln(few + 1) - gammaln(allowed - few + 1)
    regret = np.minimum(dirichlet(allowed), dirichlet(j) + picking + np.log(j * (j + 1)))
    return np.asarray(regret + math.log(2) + 1e-13 * n)  # the last term is gammaln's rounding


@kernel
def _back_up(
    sets: RowSets,
    cell_row: Ints,
    sign: float,
    policy: Floats,
    price: float,
    q: Floats,
    node: Floats,
) -> None:
    """Lowers `q`, by cell, from its ceiling, and raises `node` from its floor. With no policy, the
    action is the best for the rewards. With a price, the backup is by betting."""
    knowledge, (first, state, reward, count), radius = sets
    (horizon, states, actions), support = knowledge.row.shape, knowledge.support
    value, weight = np.empty((2, 2 * state.size))
    for h in range(horizon - 1, -2, -1):
        later, scale = node[h + 1], sign * knowledge.weight[h] if h >= 0 else 0.0
        low, high = scale * knowledge.reward_range[0], scale * knowledge.reward_range[1]
        low, high, highest = min(low, high), max(low, high), -math.inf
        for s in range(states + 1):
            highest = max(highest, later[s]) if knowledge.possible[h + 1, s] else highest
        least, most = knowledge.value_range[h if scale else min(h + 1, horizon - 1)]
        begin = (h if h >= 0 else horizon) * states * actions
        for cell in range(begin, min(begin + states * actions, q.size)):
            row = cell_row[cell]
            if row < 0 or (h >= 0 and policy.size and policy[cell] == 0):
                continue
            top = highest if support.first[cell] == support.first[cell + 1] else -math.inf
            for k in range(support.first[cell], support.first[cell + 1]):
                top = max(top, later[support.state[k]])
            later[states + 1], size = top, 0
            for k in range(first[row], first[row + 1]):
                earned, after = scale * reward[k], later[state[k]]
                if price:
                    value[size] = min(earned + after, most) if state[k] <= states else most
                    weight[size], size = count[k], size + 1
                    continue
                share = (earned - low) / (high - low) if high > low else 1.0
                for end, part in ((high, share), (low, 1 - share)):
                    value[size], weight[size] = end + after, count[k] * part
                    size += part > 0
            known = sign * knowledge.reward.flat[cell] if h >= 0 else 0.0
            if price:
                ceiling = min(q[cell] - known, most)
                mean = betting_mean(value[:size], weight[:size], least, most, ceiling, price)
            else:
                ball = radius[row] / weight[:size].sum()
                mean = largest_mean(value[:size], weight[:size], top + high, ball, _LAST_STEP)
            q[cell] = min(q[cell], known + mean)
        for s in range(states if h >= 0 else 0):
            best, mean = -math.inf, 0.0
            for cell in range(begin + s * actions, begin + (s + 1) * actions):
                if cell_row[cell] >= 0 and policy.size == 0:
                    best = max(best, sign * q[cell])
                elif cell_row[cell] >= 0 and policy[cell] > 0:
                    mean += policy[cell] * q[cell]
            node[h, s] = max(node[h, s], sign * best if best > -math.inf else mean)
    if knowledge.start.size:
        q[-1] = 0.0
        for s in range(states):
            q[-1] += knowledge.start[s] * node[0, s]
