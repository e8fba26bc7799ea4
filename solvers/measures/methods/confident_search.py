"""A search for the policy whose binomial tails prove the fewest episodes. It only proposes.

Let λ be how fast the sum of tails falls with each triple's visit probability. At the best policy,
all actions of a node have the same value Q for the reward λ. A step is Newton's for equal log Q,
node by node. Nodes interact, which a step size for each action makes up for: it grows
while an action keeps moving one way, and shrinks when it turns.
"""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from phistar.solvers.flow.solve import narrow_flow
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.dynamic import occupancy, policy_values
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import node_totals
from phistar.solvers.mdp.policies import as_policy, uniform_policy
from phistar.solvers.measures.methods.binomial import BinomialCounts, Tails, safe_means
from phistar.solvers.numerics.arrays import Floats

_PATIENCE = 12  # steps over which a gain is measured
_WORTH = 1e-9  # the relative gain that pays for those steps, for each entry that a pass reads
_LEAST_GAIN, _MOST_GAIN = 1e-6, 1e-2  # the range of that gain
_FADED = 70.0  # a tail under δ·e^-70 counts as that, so that no action's value underflows
_TINY = 1e-300


def confident_policies(mdp: MDP, needed: Floats, delta: float, deadline: float) -> Iterator[Floats]:
    """The best policy so far, after each short step. `needed` is by triple, and not all 0."""
    search = _Search(mdp, needed, delta)
    yield search.best
    # The larger the counts, the closer they stay to their means, and the answer to a φ*.
    means = np.zeros(needed.size)
    means[search.wanted] = safe_means(search.needed, delta)
    tolerance = max(0.1 / math.sqrt(needed.max()), _LEAST_GAIN)
    tried = math.inf
    for flow in narrow_flow(mdp, Target(means), tolerance=tolerance, deadline=deadline):
        if flow.upper < tried / 4:
            tried = flow.upper
            search.evaluate(flow.policy, flow.upper)
        yield search.best
    # Steps multiply, so they would never revive an action that the flow leaves out.
    stray = 0.1 * tolerance / mdp.horizon
    yield from search.descend((1 - stray) * flow.policy + stray * uniform_policy(mdp), flow.upper)


class _Search:
    def __init__(self, mdp: MDP, needed: Floats, delta: float) -> None:
        self.mdp, self.delta = mdp, delta
        self.wanted = np.flatnonzero(needed)
        self.needed = needed[self.wanted]
        self.best, self.fewest = uniform_policy(mdp), math.inf
        self.worthwhile = min(max(_WORTH * mdp.pass_work(needed.size), _LEAST_GAIN), _MOST_GAIN)

    def evaluate(self, policy: Floats, guess: float) -> tuple[float, Floats, Tails]:
        """About the episodes that a policy needs, its p on the wanted triples, and their tails."""
        chance = np.clip(occupancy(self.mdp.network, policy)[self.wanted], _TINY, 1 - 1e-15)
        episodes, tails = BinomialCounts(chance, self.needed, self.delta).balance(
            guess, self.worthwhile
        )
        if episodes < self.fewest:
            self.best, self.fewest = policy, episodes
        return episodes, chance, tails

    def descend(self, policy: Floats, episodes: float) -> Iterator[Floats]:
        """Steps from a policy, until they gain too little. All shrink after one that loses."""
        step_size, advantage, damping = np.ones(policy.size), np.zeros(policy.size), 1.0
        record = deque([math.inf], maxlen=_PATIENCE)
        while True:
            earlier = episodes
            episodes, chance, tails = self.evaluate(policy, episodes)
            yield self.best
            if not self.fewest < record[0] * (1 - self.worthwhile):
                return
            record.append(self.fewest)
            damping = 0.7 * damping if episodes > earlier else min(1.05 * damping, 1.0)
            with np.errstate(all="ignore"):  # a policy that goes astray is never the best
                values, curvature = self._log_values(policy, chance, tails)
                step = step_size / curvature
                before, advantage = advantage, values - self._node_means(values, policy * step)
                step_size = np.clip(
                    step_size * np.where(advantage * before > 0, 1.2, 0.6), 0.1, 1e3
                )
                factor = np.clip(1 + advantage * step, 0.5, 2) ** damping
                policy = as_policy(self.mdp.network, policy * factor + _TINY)

    def _log_values(self, policy: Floats, chance: Floats, tails: Tails) -> tuple[Floats, Floats]:
        """log Q by triple, and about how fast it falls with the logarithm of the triple's flow."""
        short = self.needed - 1
        surplus = np.maximum(tails.episodes - short, 1.0) * chance / (1 - chance)
        price = np.maximum(surplus * tails.edge, math.exp(-_FADED)) / chance
        decay = np.clip(surplus - short, 1.0, _FADED + np.sqrt(2 * _FADED * short))
        reward = np.zeros(policy.size)
        reward[self.wanted] = price / price.max()
        q = policy_values(self.mdp.network, reward, policy)[1] + _TINY
        reward[self.wanted] *= decay
        return np.log(q), np.maximum(policy_values(self.mdp.network, reward, policy)[1] / q, 1.0)

    def _node_means(self, values: Floats, weights: Floats) -> Floats:
        network = self.mdp.network
        means = node_totals(network, weights * values) / node_totals(network, weights)
        return means[self.mdp.triple_node]
