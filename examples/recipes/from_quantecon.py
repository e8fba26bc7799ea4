"""QuantEcon marks an infeasible action with a reward of −inf; phistar takes a mask."""

import numpy as np
from quantecon.markov import DiscreteDP

import phistar

# Of a stock of s, store a and eat the rest. Tomorrow's harvest is uniform on 0 to 10.
stock, stored = np.ogrid[:16, :6]
R = np.where(stored <= stock, np.sqrt(np.abs(stock - stored)), -np.inf)
harvest = np.arange(16) - stored.T
Q = np.tile(((harvest >= 0) & (harvest <= 10)) / 11, (16, 1, 1))
model = DiscreteDP(R, Q, beta=0.9)

feasible = np.isfinite(model.R)
mdp = phistar.MDP.from_arrays(
    model.Q, rewards=model.R, available=feasible, discount=model.beta, horizon=10, initial=5
)
result = phistar.analyze(mdp, quantities=["optimal_value", "coverage", "concentrability"])
print(result)
