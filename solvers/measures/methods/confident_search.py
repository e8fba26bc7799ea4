"""A search for the policy whose binomial tails prove the fewest episodes. It only proposes.

Let λ be how fast the sum of tails falls with each triple's visit probability. At the best policy,
all actions of a node have the same value Q for the reward λ, so each step is one of exponentiated
policy iteration for that reward.
"""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from phistar.solvers.flow.design import IteratedPolicy
from phistar.solvers.flow.solve import narrow_flow
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.policies import uniform_policy
from phistar.solvers.measures.methods.binomial import BinomialCounts, safe_means
from phistar.solvers.numerics.arrays import Floats

_PATIENCE = 50  # steps over which a gain is measured
_WORTH = 1e-9  # the relative gain that pays for those steps, for each entry that a pass reads
_LEAST_GAIN, _MOST_GAIN = 1e-6, 1e-2  # the range of that gain
_FADED = 70.0  # a tail under δ·e^-70 counts as that, so that no action's value underflows
_FLOOR = 1e-300  # of an action's probability, as targets can differ by any factor
_STEP = 0.08  # for one visit. The spread of k visits, relative to k, falls as 1/√k


def confident_policies(mdp: MDP, needed: Floats, delta: float, deadline: float) -> Iterator[Floats]:
    """The best policy so far, after each short step. `needed` is by triple, and not all 0."""
    wanted, best, fewest = np.flatnonzero(needed), uniform_policy(mdp), math.inf
    counts, spread = needed[wanted], 1 / math.sqrt(needed.max())
    worthwhile = min(max(_WORTH * mdp.pass_work(needed.size), _LEAST_GAIN), _MOST_GAIN)

    def evaluate(policy: Floats, guess: float) -> tuple[float, Floats]:
        """About the episodes that a policy needs, and λ by triple. Keeps the best policy."""
        nonlocal best, fewest
        chance = np.clip(occupancy(mdp.network, policy)[wanted], 1e-300, 1 - 1e-15)
        episodes, tails = BinomialCounts(chance, counts, delta).balance(guess, worthwhile)
        if episodes < fewest:
            best, fewest = policy.copy(), episodes
        slopes = np.zeros(needed.size)
        with np.errstate(all="ignore"):  # a policy that goes astray is never the best
            surplus = np.maximum(tails.episodes - counts + 1, 1.0) * chance / (1 - chance)
            slopes[wanted] = np.maximum(surplus * tails.edge, math.exp(-_FADED)) / chance
            return episodes, slopes / slopes.max()

    yield best
    # The larger the counts, the closer they stay to their means, and the answer to a φ*.
    means = np.zeros(needed.size)
    means[wanted] = safe_means(counts, delta)
    tolerance, tried = max(0.1 * spread, _LEAST_GAIN), math.inf
    for flow in narrow_flow(mdp, Target(means), tolerance=tolerance, deadline=deadline):
        if flow.upper < tried / 4:
            tried = flow.upper
            evaluate(flow.policy, flow.upper)
        yield best
    # Steps multiply, so they would never revive an action that the flow leaves out.
    stray = 0.1 * tolerance / mdp.horizon
    start = (1 - stray) * flow.policy + stray * uniform_policy(mdp)
    iterate, episodes = IteratedPolicy(mdp.network, start, _FLOOR, _STEP * spread), flow.upper
    record = deque([math.inf], maxlen=_PATIENCE)
    while True:
        episodes, slopes = evaluate(iterate.policy, episodes)
        yield best
        if not fewest < record[0] * (1 - worthwhile):
            return
        record.append(fewest)
        iterate.improve(slopes, slopes[:0])
