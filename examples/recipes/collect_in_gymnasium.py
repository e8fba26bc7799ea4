"""A data set with every reachable (stage, state, action) of FrozenLake, in two ways."""

import gymnasium
import numpy as np

import phistar

env = gymnasium.make("FrozenLake-v1")
env.reset(seed=0)
random = np.random.default_rng(1)
mdp = phistar.MDP.from_gymnasium(env, horizon=20)


def play(policy):
    """One episode, as (state, action, reward, next state) for each stage."""
    steps = []
    state, _ = env.reset()
    for stage in range(mdp.horizon):
        action = random.choice(mdp.actions, p=policy[stage, state])
        next_state, reward, terminated, _, _ = env.step(action)
        steps.append((state, action, reward, next_state))
        if terminated:
            break
        state = next_state
    return steps


# One policy and a number of episodes, both fixed in advance. It succeeds in 95% of tries.
result = phistar.analyze(mdp, quantities="coverage_confident", delta=0.05, include="policies")
plan = result["coverage_confident"]
fixed_data = [play(plan.policy) for _ in range(int(plan.value))]

# A new policy for each episode. It stops when it has everything.
collector = phistar.Collector(mdp, target=1)
adaptive_data = []
while not collector.done:
    steps = play(collector.policy())
    collector.record([(state, action) for state, action, _, _ in steps])
    adaptive_data.append(steps)

for name, data in ("fixed", fixed_data), ("adaptive", adaptive_data):
    seen = {(stage, *step[:2]) for steps in data for stage, step in enumerate(steps)}
    print(f"{name}: {len(data)} episodes visit {len(seen)} of {mdp.live_triples} triples")
