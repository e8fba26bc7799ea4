"""MiniGrid has no table. For one seed, and no moving obstacles, a search on copies finds it."""

import copy

import gymnasium
import minigrid  # noqa: F401  (registers the environments)
import numpy as np

import phistar

HORIZON = 20


def key(env):
    carried = env.carrying and env.carrying.encode()
    return tuple(env.agent_pos), env.agent_dir, carried, env.grid.encode().tobytes()


start = gymnasium.make("MiniGrid-DoorKey-5x5-v0").unwrapped
start.reset(seed=0)
found, number, next_state, wins = [start], {key(start): 0}, [], []
for env in found:  # grows as states are found
    for action in range(env.action_space.n):
        after = copy.deepcopy(env)
        after.step_count = 0
        _, reward, terminated, _, _ = after.step(action)
        if not terminated and key(after) not in number:
            number[key(after)] = len(found)
            found.append(after)
        next_state.append(-1 if terminated else number[key(after)])
        wins.append(reward > 0)

# The goal pays less at each later step.
pay = 1 - 0.9 * np.arange(1, HORIZON + 1) / start.max_steps
shape = len(found), start.action_space.n
mdp = phistar.MDP.from_next_state(
    np.reshape(next_state, shape), pay[:, None, None] * np.reshape(wins, shape), horizon=HORIZON
)
result = phistar.analyze(mdp, quantities=["optimal_value", "coverage", "concentrability"])
print(result)
