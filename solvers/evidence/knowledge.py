"""What is known of an MDP before any data.

A *cell* is a place in a flat `[h][s][a]` array, and one more cell stands for the start. A *row* is
an unknown distribution: each triple has its own, or all stages of a pair share one.
"""

from typing import NamedTuple, Self

import numpy as np

from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.mdp.by_triple import dense_rewards, nodes_to_dense
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.table import ENDS, Table, row_sums
from phistar.solvers.numerics.arrays import Bools, Floats, Ints, lengths


class Knowledge(NamedTuple):
    """A step earns reward[h, s, a] + weight[h]·r, where r is observed and in `reward_range`."""

    row: Ints  # [h][s][a], or -1 if the action is not available. The start is the last row.
    possible: Bools  # [h][s], with a stage H and a state S: the outcomes that are allowed
    support: Outcomes  # by cell. Where a cell has any, no other outcome is allowed.
    start: Floats  # [s] and the end, or empty if unknown
    reward: Floats
    weight: Floats  # γ^h, or 0 where the rewards are known
    reward_range: tuple[float, float]
    value_range: Floats  # [h][2]: they hold every policy's Q at each live triple; may be ±inf
    reach: Floats  # [h][s]: at least W
    sigma: float = 0.0  # if positive, r is Gaussian, and the support's weights are the transitions
    error: float = 0.0  # how far rounding may have moved a value, through `reward` or transitions

    @classmethod
    def declared(
        cls,
        available: Bools,
        *,
        pooled: bool = False,
        rewards: Floats | None = None,
        reward_range: tuple[float, float] = (0.0, 0.0),
        discount: float = 1.0,
    ) -> Self:
        """From sizes alone. `rewards`, if given, are the known means, with their discount."""
        horizon, states, actions = shape = available.shape
        numbers = np.arange(states * actions * (1 if pooled else horizon))
        possible = np.ones((horizon + 1, states + 1), np.bool_)
        possible[:-1, :-1] = available.any(axis=2)
        return cls(
            row=np.where(available, numbers.reshape(-1, states, actions), -1),
            possible=possible,
            support=Outcomes.none(available.size + 1),
            start=np.zeros(0),
            reward=np.zeros(shape) if rewards is None else np.array(rewards, np.float64, order="C"),
            weight=discount ** np.arange(horizon, dtype=np.float64) * (rewards is None),
            reward_range=(float(reward_range[0]), float(reward_range[1])),
            value_range=np.tile([-np.inf, np.inf], (horizon, 1)),
            reach=np.ones((horizon, states)),
        )

    @classmethod
    def of(
        cls, mdp: MDP, pooled: bool = False, known_support: bool = False, sigma: float = 0.0
    ) -> Self:
        """What the lower bounds' learner is told: the start, the live states, and either the
        mean rewards or, with a `sigma`, the transitions."""
        model, states = model_of(mdp), mdp.states
        live = nodes_to_dense(mdp, np.ones(mdp.node_stage.size)) > 0
        ends = mdp.can_end_early
        if pooled and not (known_support or sigma):
            # A row that is the same at all stages could lead at any of them to any state.
            sources = np.tile(np.repeat(live.any(axis=0), mdp.actions), mdp.horizon)
            met = np.bincount(model.state, np.append(sources, True)[model.row], states + 1) > 0
            live[1:], ends = met[:-1], bool(met[-1])
        available = mdp.table.available() & live[..., None]
        rewards = None if sigma else dense_rewards(mdp)
        known = cls.declared(available, pooled=pooled, rewards=rewards, discount=mdp.table.discount)
        known.possible[:-1, :-1], known.possible[:-1, -1] = live, ends
        start = _start_of(model, states)
        reach = nodes_to_dense(mdp, mdp.reachability.values) if sigma else known.reach
        reach[0] = start[:-1]
        size = 0.0 if mdp.rewards is None else float(np.abs(mdp.rewards).max())
        error = 0.0 if mdp.rewards is None else float(mdp.reward_error.max())
        return known._replace(
            support=model if known_support or sigma else known.support,
            start=start,
            reach=np.minimum(reach * (1 + 2 * mdp.rounding) + 1e-100, 1.0),
            sigma=float(sigma),
            error=mdp.horizon * (error + size * mdp.rounding),
        )

    def given(self, model: Outcomes) -> Self:
        """As if the model's transitions and mean rewards were known too."""
        observed = row_sums(model.first, model.weight * model.reward)[:-1].reshape(self.row.shape)
        return self._replace(
            support=model,
            start=_start_of(model, self.row.shape[1]),
            reward=self.reward + self.weight[:, None, None] * observed,
            weight=np.zeros(self.weight.size),
            sigma=1.0,
        )

    @property
    def rows(self) -> int:
        """How many there are, with the start's."""
        return int(self.row.max()) + 2

    @property
    def cell_row(self) -> Ints:
        return np.append(self.row, self.rows - 1)


def listed_rows(table: Table) -> tuple[Ints, Outcomes]:
    """By `[h][s][a]`, the table's row or -1; and the rows' transitions, with the start's last."""
    row = np.full((table.horizon, table.states, table.actions), -1)
    numbers = np.where(lengths(table.first_outcome) > 0, np.arange(table.state.size), -1)
    row[slice(None) if table.stage is None else table.stage, table.state, table.action] = numbers
    state = np.concatenate([table.next_state, table.start_state, [ENDS]])
    chance = np.concatenate([table.shares(), table.start_mass, [table.start_lost]])
    state[state == ENDS] = table.states
    first = np.append(table.first_outcome, state.size)
    return row, Outcomes(first, state, np.zeros(state.size), chance).reweighted(chance)


def model_of(mdp: MDP) -> Outcomes:
    """By cell, live or not: the transitions, each with its row's mean reward."""
    row, rows = listed_rows(mdp.table)
    model = rows.taken(np.append(row, mdp.table.state.size))
    weights = np.maximum(mdp.stage_weights, 1e-300)[:, None, None]
    return model._replace(reward=np.append(dense_rewards(mdp) / weights, 0.0)[model.row])


def _start_of(model: Outcomes, states: int) -> Floats:
    first = model.first[-2]
    return np.bincount(model.state[first:], model.weight[first:], states + 1).astype(np.float64)
