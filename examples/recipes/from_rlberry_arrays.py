"""rlberry's FiniteMDP holds P[s, a, s'] and R[s, a], which are phistar's own orders."""

import numpy as np

import phistar

# With rlberry, these three are env.P, env.R and env.initial_state_distribution.
stay, advance = np.eye(5), np.eye(5)[[1, 2, 3, 4, 4]]
P = np.stack([stay, 0.8 * advance + 0.2 * stay], axis=1)
R = np.zeros((5, 2))
R[0, 0], R[4] = 0.05, 1
initial_state_distribution = 0

# These are the states with env.is_terminal(s). rlberry acts once more there, and pays for it.
mdp = phistar.MDP.from_arrays(
    P,
    rewards=R,
    initial=initial_state_distribution,
    terminal_states=[4],
    terminal_step=True,
    horizon=8,
)
result = phistar.analyze(mdp, quantities=["optimal_value", "coverage", "concentrability"])
print(result)
