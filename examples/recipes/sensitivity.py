"""The derivative of φ* with respect to every transition, from one solve."""

import numpy as np

import phistar

mdp = phistar.MDP.from_catalog("river_swim", horizon=20)
P, _ = mdp.to_arrays()
result = phistar.analyze(
    mdp, quantities="coverage", include=["certificates", "visits"], tolerance=1e-9
)
prices, visits = result["coverage"].prices, result.visits

# V[h][s] is the most that an episode can still earn if each visit pays its price.
V = np.zeros((mdp.horizon + 1, mdp.states))
for h in reversed(range(mdp.horizon)):
    V[h] = (prices[h] + P @ V[h + 1]).max(axis=1)
V /= V[0, 0]  # in episodes: a whole one, from the start state, is worth 1

# gradient[s, a, t] is ∂φ*/∂P[s, a, t]. As a row sums to 1, only its differences have a meaning.
gradient = -np.einsum("hsa,ht->sat", visits, V[1:])

# Let swimming right (action 1) in state 2 advance to state 3 more often, and stay put less often.
change = np.zeros_like(P)
change[2, 1, 3], change[2, 1, 2] = 1, -1
derivative = (gradient * change).sum()


def coverage(transitions):
    changed = phistar.MDP.from_arrays(transitions, horizon=mdp.horizon)
    return phistar.analyze(changed, quantities="coverage", tolerance=1e-9)["coverage"].value


step = 1e-4
difference = (coverage(P + step * change) - coverage(P - step * change)) / (2 * step)
print(f"derivative {derivative:.2f}, finite difference {difference:.2f}")
