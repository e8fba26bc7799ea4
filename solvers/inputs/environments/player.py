"""An MDP as a Gymnasium environment."""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.readers.gymnasium import gymnasium_table
from phistar.solvers.mdp.rewards import final_rewards, stage_weights
from phistar.solvers.mdp.table import ENDS, Table
from phistar.solvers.numerics.arrays import Floats

Step = tuple[np.int64, float, bool, bool, dict[str, Any]]


class TableEnv(gymnasium.Env[np.int64, np.int64]):
    """States and actions are numbered from the table's `index_base`. It truncates at the horizon.

    Rewards are paid as they count in values, so the best mean return is V*. `info` holds the
    `stage` and an `action_mask`; an action that is not available plays the first one that is.
    """

    def __init__(self, table: Table) -> None:
        self.observation_space = gymnasium.spaces.Discrete(table.states, start=table.index_base)
        self.action_space = gymnasium.spaces.Discrete(table.actions, start=table.index_base)
        self._table = table
        if table.horizon == 1:  # Gymnasium's checker takes a first step that truncates for a fault
            ends = np.full_like(table.next_state, ENDS)
            self._table = table._replace(next_state=ends, entered=table.arrivals())
        self._max_episode_steps = table.horizon
        self._node = table.state + (0 if table.stage is None else table.stage * table.states)
        self._weights = stage_weights(table)
        self._final = None if table.terminal_reward is None else final_rewards(table)
        self._stage, self._state, self._over = 0, 0, True

    @cached_property
    def initial_state_distrib(self) -> Floats:
        return self._table.start_distribution()

    @cached_property
    def P(self) -> dict[int, dict[int, list[Any]]] | None:
        """As toy-text environments have it, unless something depends on the stage."""
        table = self._table
        if table.stage is not None or table.rewards_vary or table.index_base:
            return None
        return gymnasium_table(table._replace(probability=table.shares()))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.int64, dict[str, Any]]:
        super().reset(seed=seed)
        self._stage, self._state, self._over = 0, self._draw(self.initial_state_distrib), False
        return self._observation(), self._info()

    def step(self, action: np.int64) -> Step:
        table, stage = self._table, self._stage
        if not self.action_space.contains(action):
            raise InputError(f"The action must be in {self.action_space}, not {action!r}.")
        rows = self._rows()
        if self._over or not rows:  # as after a start in a terminal state
            return self._observation(), 0.0, True, False, self._info()
        row = next((row for row in rows if table.action[row] + table.index_base == action), rows[0])
        first, last = table.first_outcome[row : row + 2]
        outcome = first + self._draw(table.probability[first:last])
        self._stage += 1
        terminated = bool(table.next_state[outcome] == ENDS)
        truncated = self._stage == table.horizon
        self._over = terminated or truncated
        entered = table.arrivals()[outcome]
        self._state = self._state if entered == ENDS else int(entered)
        reward = 0.0
        for rewards, place in (table.reward, row), (table.outcome_reward, outcome):
            if rewards is not None:  # an outcome's own reward comes last, and counts
                reward = self._weights[stage] * rewards[(stage, place)[-rewards.ndim :]]
        if truncated and self._final is not None:
            reward += self._weights[-1] * self._final[outcome]
        truncated &= table.horizon > 1
        return self._observation(), float(reward), terminated, truncated, self._info()

    def _draw(self, masses: Floats) -> int:
        sums = np.cumsum(masses)
        return int(np.searchsorted(sums, self.np_random.random() * sums[-1], side="right"))

    def _rows(self) -> list[int]:
        table = self._table
        node = self._state + (0 if table.stage is None else self._stage * table.states)
        rows = range(*np.searchsorted(self._node, [node, node + 1]))
        return [row for row in rows if table.first_outcome[row] < table.first_outcome[row + 1]]

    def _observation(self) -> np.int64:
        return np.int64(self._state + self._table.index_base)

    def _info(self) -> dict[str, Any]:
        mask = np.zeros(self._table.actions, np.int8)
        mask[self._table.action[self._rows()]] = 1
        return {"stage": self._stage + self._table.index_base, "action_mask": mask}
