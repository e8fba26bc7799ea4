"""The learners that a bound binds, and so the changes to the MDP that can confuse them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from phistar.solvers.mdp.dynamic import occupancy, optimal_values
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import frozen_network
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.mdp.table import ENDS, ROW_SUM_SLACK, row_sums
from phistar.solvers.numerics.arrays import Bools, Floats, Ints, lengths, offsets

Unknown = Literal["transitions", "rewards", "transitions, for any rewards"]

_MOST_POOLED_TRIPLES = 5_000_000  # at which one step of the search takes seconds


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """The bound is on learners that are (ε,δ)-PAC whatever `unknown` is."""

    mdp: MDP
    unknown: Unknown
    epsilon: float
    delta: float
    sigma: float
    pooled_counts: bool = False
    known_support: bool = False

    @property
    def reward_free(self) -> bool:
        return self.unknown == "transitions, for any rewards"

    @property
    def noisy(self) -> bool:
        return self.unknown == "rewards"

    @cached_property
    def model(self) -> MDP:
        """The MDP whose triples a confusion names. A stationary change can bring a state to any
        stage, so with pooled counts all are at all stages, and stage 0 names their pairs."""
        return _at_every_stage(self.mdp) if self.pooled_counts else self.mdp

    @cached_property
    def pair(self) -> Ints:
        """With pooled counts: by live triple, the model's triple of stage 0 that names its pair."""
        return self.model.table_row.searchsorted(self.mdp.table_row)[self.mdp.triple_row]

    @cached_property
    def live_sites(self) -> Bools:
        """By site of the model: whether the MDP itself can be there, at some stage."""
        model = self.model
        return np.isin(model.table_row[model.network.first_row[:-1]], self.mdp.table_row)

    @cached_property
    def obstacle(self) -> str | None:
        """Why there can be no confusion, if that is plain."""
        triples = self.mdp.table.state.size * self.mdp.horizon
        if self.pooled_counts and triples > _MOST_POOLED_TRIPLES:
            return f"With pooled counts, it takes at most {_MOST_POOLED_TRIPLES:,} triples in all."
        network = self.model.network
        if self.model.live_triples == network.site.size:
            return "No state has a choice of actions, so there is nothing to learn."
        early = network.first_node[-2]
        if not self.noisy and network.first_triple[early] == early:
            return "No choice of actions is followed by a transition, so none has to be learned."
        if not self.noisy and self.known_support and self.model.certain_rows.all():
            return "Transitions are certain, so their support leaves nothing to learn."
        return None

    @cached_property
    def given_means(self) -> Floats:
        model, reward = self.model, self.mdp.table.reward
        assert reward is not None
        row = model.table_row[model.triple_row]
        return reward[row] if reward.ndim == 1 else reward[model.triple_stage, row]

    @cached_property
    def values(self) -> tuple[Floats, Floats]:
        """V* and Q* of the model's own rewards."""
        assert self.model.rewards is not None
        return optimal_values(self.model.network, self.model.rewards)

    @cached_property
    def largest_value(self) -> float:
        return float(np.abs(self.values[0]).max())

    @cached_property
    def reading_error(self) -> float:
        """How far the reader's rounding may move a policy's gap."""
        if self.reward_free:
            return 0.0
        model = self.model
        return 2.01 * float(np.maximum.reduceat(model.reward_error, model.stage_starts).sum())

    def optional_visits(self) -> Bools:
        """By live triple: whether policies surely differ in their discounted visits to it, or with
        pooled counts, to its pair. Where its state has one action, two policies must show that."""
        mdp = self.mdp
        weight = mdp.stage_weights[mdp.triple_stage]
        group = mdp.triple_row if self.pooled_counts else np.arange(mdp.live_triples)
        chosen = (mdp.node_actions[mdp.triple_node] > 1) & ((weight > 0) | (mdp.table.discount > 0))
        policies = (as_policy(mdp.network, 1.1 + np.sin(k * np.arange(group.size))) for k in (1, 2))
        one, two = (np.bincount(group, weight * occupancy(mdp.network, each)) for each in policies)
        differ = np.abs(one - two) > 4 * mdp.rounding * (one + two) + 1e-290
        return np.asarray((differ | (np.bincount(group, chosen) > 0))[group])


def _at_every_stage(mdp: MDP) -> MDP:
    """A stationary MDP with all its states at all stages. A state past the horizon may have been
    given no sound rows; entering it ends the episode."""
    table, horizon = mdp.table, mdp.horizon
    sums = row_sums(table.first_outcome, table.probability)
    sound = (sums > 0) & (sums < np.inf) if table.normalize else abs(sums - 1) <= ROW_SUM_SLACK
    sound[mdp.table_row] = True
    states = np.setdiff1d(table.state, table.state[~sound])
    rows = np.flatnonzero(np.isin(table.state, states))
    kept = table.with_rows(rows)
    kept = kept._replace(
        horizon=2,
        next_state=np.where(np.isin(kept.next_state, states), kept.next_state, ENDS),
        start_state=states,
        start_mass=np.ones(states.size),
    )
    all_rows = MDP.from_table(kept, limits=Limits(live_triples=2 * rows.size))
    network = all_rows.network._replace(
        first_node=offsets([states.size] * horizon),
        site=np.tile(np.arange(states.size, dtype=np.uint32), horizon),
        first_triple=offsets(np.tile(lengths(all_rows.network.first_row), horizon)),
        start=table.start_distribution()[states],
    )
    return replace(all_rows, table=table, network=frozen_network(network), table_row=rows)
