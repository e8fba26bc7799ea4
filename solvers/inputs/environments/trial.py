"""Seeded episodes of an environment, held against its table.

Play heads for outcomes that it has not seen, and most of all for the rare kinds, such as a goal.
It finds what the table cannot produce, and frequencies that are off by several percent. It proves
nothing about outcomes that it never reaches.
"""

import math
import pickle
from functools import wraps
from numbers import Integral
from typing import Any

import numpy as np

from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.table import ENDS, Table, row_sums, run_starts
from phistar.solvers.numerics.arrays import Floats

_FALSE_ALARM = 1e-12  # for each test of frequencies
_LONGEST_EPISODE = 1000  # where there is no step limit
_LASTING_EPISODES = 5  # that try to reach the step limit, if no other has
_LOOKAHEAD, _DISCOUNT = 64, 0.95  # of the value iteration that heads for unseen outcomes
_AT_RANDOM = 0.2  # the share of actions that ignore it
_SAME_REWARD = 1e-6  # wrappers may round to single precision


class Mismatch(Exception):
    pass


class Observations(dict[int | bytes, int]):
    """The state behind each. An agent that cannot tell it from what it sees plays no MDP."""

    def add(self, observation: Any, state: int) -> None:
        key = int(observation) if isinstance(observation, Integral) else pickle.dumps(observation)
        if (other := self.setdefault(key, state)) != state:
            raise Mismatch(f"states {other} and {state} give the same observation")


class Trial:
    def __init__(self, table: Table, env: Any, holder: Any, start: Floats | None) -> None:
        """`holder` is the layer of `env` that has the table. Both must be copies."""
        assert table.outcome_reward is not None
        self._table, self._env, self._start = table, env, start
        self._rewards, self._entered = table.outcome_reward, table.arrivals()
        self._first_row = np.searchsorted(table.state, np.arange(table.states + 1))
        with np.errstate(all="ignore"):  # the reader refuses such rows, if they are live
            self._chance = np.clip(np.nan_to_num(table.shares()), 0, 1)
        kinds = np.column_stack([self._rewards, table.next_state == ENDS])
        _, kind, count = np.unique(kinds, axis=0, return_inverse=True, return_counts=True)
        self._bonus = 1 / count[kind.ravel()]  # by outcome; 0 once it has been seen
        self._future_value = np.zeros(table.state.size)  # by row
        self._surplus = np.zeros(np.diff(table.first_outcome).max())  # by place within a row
        self._exploring = True
        self._draws = 0
        self._state = -1
        self._shown = Observations()
        self._rng = np.random.default_rng(0)
        for name in ("reset", "step"):
            setattr(holder, name, self._watching(holder, getattr(holder, name)))

    def run(self, steps: int, limit: int | None) -> int | None:
        """The step limit as played. Raises `Mismatch`."""
        between_plans = max(100, self._chance.size // 30)
        starts: list[int] = []
        cut_at: set[int] = set()
        longest = played = 0
        lasting = _LASTING_EPISODES if limit and limit <= steps else 0
        while played < steps or (lasting and not cut_at and longest < (limit or 0)):
            if played >= steps:  # a limit of its own shows only in an episode that lasts
                lasting, self._exploring = lasting - 1, False
                self._bonus = (self._table.next_state != ENDS).astype(np.float64)
                self._plan()
            self._shown.add(self._env.reset(seed=len(starts))[0], self._state)
            starts.append(self._state)
            for step in range(1, min(limit or _LONGEST_EPISODE, steps) + 1):
                if played % between_plans == 0:
                    self._plan()
                played += 1
                terminated, truncated = self._step()
                longest = max(longest, step - truncated)
                if truncated and not terminated:
                    cut_at.add(step)
                if terminated or truncated:
                    break
        self._check_frequencies(starts)
        if cut_at and longest >= min(cut_at):
            raise Mismatch(f"it truncated an episode at step {min(cut_at)}, and not another")
        return min(cut_at, default=limit)

    def _watching(self, holder: Any, method: Any) -> Any:
        """Outer wrappers may encode the state, so it is read where the table is."""

        @wraps(method)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            result = method(*arguments, **keywords)
            seen = result[0] if np.ndim(result[0]) else np.asarray(result[0]).item()
            state = seen if isinstance(seen, Integral) else getattr(holder, "s", None)
            if not (isinstance(state, Integral) and 0 <= int(state) < self._table.states):
                raise Mismatch(f"its observation is {quote(seen)}, and no state of the table")
            self._state = int(state)
            return result

        return watched

    def _plan(self) -> None:
        table = self._table
        groups = run_starts(table.state)[:-1]
        value = np.zeros(table.states + 1)  # the last is for ENDS
        gain = row_sums(table.first_outcome, self._chance * self._bonus)
        for _ in range(_LOOKAHEAD):
            self._future_value = _DISCOUNT * row_sums(
                table.first_outcome, self._chance * value[table.next_state]
            )
            value[table.state[groups]] = np.maximum.reduceat(gain + self._future_value, groups)

    def _outcomes(self, row: int) -> range:
        return range(*self._table.first_outcome[row : row + 2])

    def _step(self) -> tuple[bool, bool]:
        """Whether the episode terminated, and whether it was truncated."""
        table = self._table
        own = range(*self._first_row[self._state : self._state + 2])
        rows = [row for row in own if self._outcomes(row)]
        if not rows:
            return True, False
        worth = [
            self._future_value[row]
            + sum(self._chance[k] * self._bonus[k] for k in self._outcomes(row))
            for row in rows
        ]
        greedy = max(worth) > 0 and self._rng.random() > _AT_RANDOM * self._exploring
        row = rows[int(np.argmax(worth) if greedy else self._rng.integers(len(rows)))]
        seen, reward, terminated, truncated, _ = self._env.step(int(table.action[row]))
        if not terminated:
            self._shown.add(seen, self._state)
        outcomes = self._outcomes(row)
        matches = [
            k
            for k in outcomes
            if self._chance[k] > 0
            and (table.next_state[k] == ENDS) == bool(terminated)
            and (terminated or self._entered[k] == self._state)
            and math.isclose(self._rewards[k], reward, rel_tol=_SAME_REWARD)
        ]
        if not matches:
            raise Mismatch(
                f"{table.name_row(row)} gave {table.name_state(self._state)}, reward "
                f"{quote(float(reward))} and terminated = {quote(bool(terminated))}"
            )
        self._bonus[matches] *= not self._exploring
        if len(outcomes) > 1:
            self._draws += 1
            self._surplus[: len(outcomes)] -= self._chance[outcomes.start : outcomes.stop]
            chances = self._chance[matches]
            self._surplus[np.subtract(matches, outcomes.start)] += chances / chances.sum()
        return bool(terminated), bool(truncated)

    def _check_frequencies(self, starts: list[int]) -> None:
        if _beyond_chance(self._surplus, self._draws):
            raise Mismatch("outcomes come up with other probabilities")
        start = self._start
        if start is None or start.shape != (self._table.states,):
            return
        counts = np.bincount(starts, minlength=start.size)
        if (stray := np.flatnonzero(counts * (start <= 0))).size:
            raise Mismatch(f"an episode began in state {stray[0]}, which its start rules out")
        if _beyond_chance(counts - len(starts) * start / start.sum(), len(starts)):
            raise Mismatch("episodes begin with other probabilities than those of its start")


def _beyond_chance(surplus: Floats, draws: int) -> bool:
    """By the Azuma-Hoeffding inequality, for counts less their conditional means."""
    return bool(np.abs(surplus).max() > math.sqrt(draws * math.log(2 / _FALSE_ALARM) / 2))
