"""seals' tabular environments hold their arrays in phistar's own orders."""

from seals.diagnostics.cliff_world import CliffWorldEnv

import phistar

env = CliffWorldEnv(width=7, height=4, horizon=9, use_xy_obs=False)
mdp = phistar.MDP.from_arrays(
    env.transition_matrix,
    rewards=env.reward_matrix,
    reward_axes="state_action_next",  # should they have three axes
    initial=env.initial_state_dist,
    horizon=env.horizon,
)
result = phistar.analyze(mdp, quantities=["optimal_value", "coverage", "concentrability"])
print(result)
