"""Find a policy for FrozenLake, and prove it ε-optimal, from episodes alone."""

import gymnasium

import phistar

HORIZON = 10
env = gymnasium.make("FrozenLake-v1")
env.reset(seed=0)


def play(policy):
    """One episode, as (state, action, reward, next state) for each stage."""
    steps = []
    state, _ = env.reset()
    for stage in range(HORIZON):
        action = policy[stage, state].argmax()
        next_state, reward, terminated, _, _ = env.step(action)
        steps.append((state, action, reward, next_state))
        if terminated:
            break
        state = next_state
    return steps


finder = phistar.Identifier(
    states=16, actions=4, horizon=HORIZON, reward_range=(0, 1), return_range=(0, 1),
    pooled_counts=True, epsilon=0.1,
)  # fmt: skip
while not finder.done:
    finder.record(play(finder.policy()))
print(f"After {finder.episodes:,} episodes, the gap is at most {finder.gap:.3f}.")
print("The first action is", finder.recommend()[0, 0])
