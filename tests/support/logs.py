"""Logs drawn from dense models, with no code of the solvers."""

import numpy as np


def frozen_lake():
    """Transitions `[s][a][s']` and rewards alike, where s' = 16 is a hole and 17 the goal."""
    import gymnasium

    transitions = np.zeros((16, 4, 18))
    for state, actions in gymnasium.make("FrozenLake-v1").unwrapped.P.items():
        for action, outcomes in actions.items():
            for chance, arrival, reward, ends in outcomes:
                transitions[state, action, 16 + int(reward) if ends else arrival] += chance
    return Process(transitions, np.arange(18) == 17, np.eye(16)[0], 20)


def random_process(rng, states=3, actions=2, horizon=3, staged=True):
    """It pays 0 or 1 by outcome, and can end early."""
    shape = (horizon,) * staged + (states, actions)
    transitions = rng.dirichlet([0.6] * (states + 1), shape)
    rewards = rng.random(transitions.shape) < 0.4
    return Process(transitions, rewards, rng.dirichlet([1] * states), horizon)


class Process:
    """Outcomes past the states end the episode."""

    def __init__(self, transitions, rewards, start, horizon):
        self.shape = horizon, *np.shape(transitions)[-3:-1]
        self.transitions = np.broadcast_to(transitions, (*self.shape, np.shape(transitions)[-1]))
        self.rewards = np.broadcast_to(np.asarray(rewards, float), self.transitions.shape)
        self.start = np.asarray(start, float)
        self.sizes = dict(zip(("horizon", "states", "actions"), self.shape, strict=True))
        self.uniform = np.full(self.shape, 1 / self.shape[2])

    def solve(self, policy=None, discount=1.0):
        """The value of a policy, or the optimal one; and the greedy policy as `[h][s][a]`."""
        horizon, states, actions = self.shape
        value, best = np.zeros(self.transitions.shape[-1]), np.zeros(self.shape)
        for h in reversed(range(horizon)):
            q = (self.transitions[h] * (self.rewards[h] + discount * value)).sum(axis=2)
            best[h] = np.eye(actions)[q.argmax(axis=1)]
            value[:states] = (q * (best if policy is None else policy)[h]).sum(axis=1)
        return self.start @ value[:states], best

    def play(self, policy, episodes, rng, first=0):
        """Columns, in the order of play."""
        horizon, states, _ = self.shape
        episode, steps = np.arange(first, first + episodes), []
        state = _draw(np.tile(self.start, (episodes, 1)), rng)
        for h in range(horizon):
            action = _draw(policy[h, state], rng)
            arrival = _draw(self.transitions[h, state, action], rng)
            reward, ends = self.rewards[h, state, action, arrival], arrival >= states
            stage, cut = np.full(state.size, h), ~ends & (h == horizon - 1)
            steps.append((episode, stage, state, action, reward, arrival, ends, cut))
            episode, state = episode[~ends], arrival[~ends]
        columns = [np.concatenate(column) for column in zip(*steps, strict=True)]
        order = np.argsort(columns[0], kind="stable")
        names = "episode step state action reward next_state terminated truncated"
        return {name: column[order] for name, column in zip(names.split(), columns, strict=True)}


def joined(*logs):
    return {name: np.concatenate([log[name] for log in logs]) for name in logs[0]}


def _draw(chances, rng):
    cumulative = chances.cumsum(axis=1)
    return (rng.random((len(chances), 1)) * cumulative[:, -1:] >= cumulative).sum(axis=1)
