"""mushroom-rl's FiniteMDP holds p[s, a, s'] and r[s, a, s']."""

import numpy as np
from mushroom_rl.environments.generators import generate_simple_chain

import phistar

env = generate_simple_chain(state_n=5, goal_states=[2], prob=0.8, rew=1, gamma=0.9, horizon=10)
mdp = phistar.MDP.from_arrays(
    env.p,
    rewards=env.r,
    reward_axes="state_action_next",
    initial="uniform" if env.mu is None else env.mu,
    terminal_states=~np.any(env.p, axis=(1, 2)),  # an absorbing state has rows of zeros
    discount=env.info.gamma,
    horizon=env.info.horizon,
)
result = phistar.analyze(mdp, quantities=["optimal_value", "coverage", "concentrability"])
print(result)
