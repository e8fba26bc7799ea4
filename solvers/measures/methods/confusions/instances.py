"""The MDP as the search sees it: in units of ε, with its own rewards or with chosen ones."""

import math

import numpy as np

from phistar.solvers.mdp.dynamic import optimal_values, policy_values, row_mean
from phistar.solvers.mdp.network import Network, on_triples, up_to_stage
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.measures.methods.confusions.check import Means, first_stages
from phistar.solvers.measures.methods.confusions.hypotheses import Hypotheses
from phistar.solvers.measures.methods.confusions.shifts import BaseMDP, write_ranges
from phistar.solvers.numerics.arrays import Bools, Floats, lengths
from phistar.solvers.numerics.compiled import kernel

_GRID = 256  # values of ε that the search tells apart, in each doubling, for each unit of effort
_TIES = 0.75  # the chance that drawn rewards tie
_NEAR_TIES = 0.15, 0.7  # and then only within a few ε, if no row is certain and if all are


def search_unit(hypotheses: Hypotheses, effort: int) -> float:
    """A little more than ε, so that a conflict of one unit is left above ε by the check's rounding.

    It is on a grid, whose points are no round numbers, so that nearly equal ε share one search.
    """
    model, unit = hypotheses.model, hypotheses.epsilon * (1 + 1e-5)
    largest = model.horizon if hypotheses.reward_free else hypotheses.largest_value
    if largest > 0:
        steps = math.ceil(effort * _GRID * (math.log2(unit) - math.log2(largest)) - 0.5) + 0.5
        unit = float(np.exp2(steps / (effort * _GRID) + math.log2(largest)))
    return unit + 3 * hypotheses.reading_error + 100 * model.rounding * largest


class Instance:
    """The model with one reward function, which is 0 after its array ends."""

    def __init__(
        self, hypotheses: Hypotheses, unit: float, rewards: Floats, high: Bools | None = None
    ) -> None:
        """`high` marks the nodes that chosen rewards set above the rest."""
        model, self._hypotheses, self._unit, self.high = hypotheses.model, hypotheses, unit, high
        network = up_to_stage(model.network, int(model.triple_stage[rewards.size - 1]))
        self.rewards, rewards = rewards, np.maximum(rewards, -1e18 * unit) / unit
        self._values, self._q = optimal_values(network, rewards)
        advantage, noise, pooled = self._q - on_triples(network, self._values), *np.empty((2, 0))
        if hypotheses.noisy:  # advantages as rewards have the same gaps, and smaller values
            noise, rewards = np.square(model.stage_weights[model.triple_stage]), advantage
            noise, self._q = noise * (noise > 1e-100), advantage
        elif hypotheses.pooled_counts:
            pooled = self._values.reshape(model.horizon, -1)[1:].mean(axis=0)
        limits = hypotheses.known_support, hypotheses.mdp.can_end_early, hypotheses.live_sites
        self._base = BaseMDP(network, model.ending, rewards, advantage, noise, *limits, pooled)
        self._window: tuple[int, BaseMDP, Floats] | None = None

    def up_to(self, last: int) -> BaseMDP:
        """The stages up to `last`, whose rewards stand for the rest."""
        base = self._base
        network, rewards = first_stages(base.network, base.rewards, self._q, last)
        advantage, noise = base.advantage[: rewards.size], base.noise[: rewards.size]
        return BaseMDP(network, base.ending, rewards, advantage, noise, *base[5:])

    def window(self, last: int) -> tuple[BaseMDP, Floats]:
        """The same, with the ranges that `write_ranges` gives. The latest is kept."""
        if self._window is None or self._window[0] != last:
            base = self.up_to(last)
            write_ranges(base, self._values, ranges := np.empty((3, base.rewards.size)))
            self._window = last, base, ranges
        return self._window[1:]

    def chosen_rewards(self) -> Means | None:
        if not self._hypotheses.reward_free:
            return None
        pairs = self._hypotheses.model.ending.size if self._hypotheses.pooled_counts else None
        paid = np.flatnonzero(self.rewards[:pairs])
        return Means(paid, self.rewards[paid])


class RewardChooser:
    """Rewards in [0, 1] for the reward-free bound, on the stages up to `last`."""

    def __init__(
        self, hypotheses: Hypotheses, unit: float, last: int, random: np.random.Generator
    ) -> None:
        model = hypotheses.model
        self._hypotheses, self._unit, self._random = hypotheses, unit, random
        self._network = network = up_to_stage(model.network, last)
        size = network.first_triple[-1]
        self._stage, self._uniform = model.triple_stage[:size], as_policy(network, np.ones(size))
        self._state = np.unique(model.triple_state[:size], return_inverse=True)[1]
        self._near_ties = float(np.interp(model.certain_rows.mean(), (0, 1), _NEAR_TIES))
        self._node_state = self._state[network.first_triple[:-1]]

    def draw(self, high: Bools | None) -> Instance:
        """Rewards that set some nodes far above the rest; a variation, given `high`."""
        random, region = self._random, self._region()
        if high is None:
            high = region if random.random() < 0.6 else ~region
        else:
            high = np.where(region & self._region(), random.random() < 0.5, high)
        ties, near = random.random() < _TIES, random.random() < self._near_ties
        gap = self._unit * (2 + random.lognormal(-1, 1)) if ties and near else 0.0
        rewards = _steep_rewards(self._network, high, ties, gap)
        if self._hypotheses.pooled_counts:  # they must be stationary too
            by_stage = rewards.reshape(self._stage[-1] + 1, -1)
            by_stage[:] = by_stage[int(random.random() * len(by_stage))].copy()
        return Instance(self._hypotheses, self._unit, rewards, high)

    def mutated(self, instance: Instance, step: float) -> Instance:
        """Stationary rewards with noise of this size on some pairs, or on all of one state."""
        random, pairs = self._random, self._hypotheses.model.ending.size
        noise = random.normal(0, step, pairs) * (random.random(pairs) < 0.4)
        noise = noise[self._state[:pairs]] if random.random() < 0.3 else noise
        rewards = np.clip(instance.rewards.reshape(-1, pairs) + noise, 0, 1)
        return Instance(self._hypotheses, self._unit, rewards.ravel(), instance.high)

    def _region(self) -> Bools:
        """Random states, or the nodes or states that lead most to some state."""
        random, state = self._random, self._node_state
        if random.random() < 0.3:
            merit = random.random(state.max() + 1)[state]
        else:
            x = int(random.random() * self._state.size)
            late = self._stage >= random.random() * self._stage[x]
            goal = ((self._state == self._state[x]) & late).astype(np.float64)
            merit = policy_values(self._network, goal, self._uniform)[0]
            if random.random() < 0.6 or self._hypotheses.pooled_counts:
                merit = np.bincount(state, merit).astype(np.float64)[state]
        level = merit[int(random.random() * merit.size)]
        return np.asarray(merit >= level if level > merit.min() else merit > level)


def paying_one_state(hypotheses: Hypotheses, unit: float, stage: int, visits: Floats) -> Instance:
    """1 in one state at all stages after this: where a policy can best stay, and seldom is."""
    model, network = hypotheses.model, hypotheses.model.network
    site = np.arange(network.first_row.size - 1).repeat(lengths(network.first_row))
    state = model.table.state[model.table_row]
    row = np.arange(site.size).repeat(lengths(network.first_outcome))
    stays = state[network.first_row[network.successor]] == state[row]
    staying = np.bincount(row, stays * network.probability, site.size)
    after = np.arange(*model.first_triple_of_stage[stage + 1 : stage + 3])
    seen = np.bincount(model.triple_state[: visits.size], visits)[model.triple_state[after]]
    best = after[np.lexsort((seen, -staying[model.triple_row[after]]))[0]]
    paid = (model.triple_state == model.triple_state[best]) & (model.triple_stage > stage)
    return Instance(hypotheses, unit, paid.astype(np.float64))


@kernel
def _steep_rewards(network: Network, high: Bools, ties: bool, gap: float) -> Floats:
    """Rewards in [0, 1] whose V* is as high as it can be at some nodes, and as low at the rest.

    With `ties`, only as high as leaves all of a node's actions optimal, but for up to `gap` on
    those that lead lower. Certain transitions can change only in their favour, so no tie would do.
    """
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    rewards, value = np.empty(first_triple[-1]), np.empty(site.size)
    later = np.zeros(first_row.size - 1)
    for h in range(first_node.size - 2, -1, -1):
        for node in range(first_node[h], first_node[h + 1]):
            row, most, least = first_row[site[node]], 0.0, np.inf
            for x in range(first_triple[node], first_triple[node + 1]):
                begin, end = first_outcome[row], first_outcome[row + 1]
                rewards[x] = row_mean(successor, probability, begin, end, later)
                most, least = max(most, rewards[x]), min(least, rewards[x])
                row += 1
            value[node] = most + high[node] * (max(1 + least - most, 0.0) if ties else 1.0)
            for x in range(first_triple[node], first_triple[node + 1]):
                loss = gap * (most - rewards[x]) / (most - least) if most > least else 0.0
                rewards[x] = max(min(value[node] - rewards[x], 1.0) - loss, 0.0)
        for node in range(first_node[h], first_node[h + 1]):
            later[site[node]] = value[node]
    return rewards
