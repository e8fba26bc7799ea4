"""The one MDP type: immutable, and sparse over live triples.

Everything that varies by (stage, state, action) is a flat array over the live triples, in the
order of `network.py`. Stages run from 0 to horizon - 1.
"""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits, check_pass_time
from phistar.solvers.mdp.network import Network, node_of
from phistar.solvers.mdp.reachability import Reachability
from phistar.solvers.mdp.rewards import counted_rewards, reward_errors, stage_weights
from phistar.solvers.mdp.sites import components
from phistar.solvers.mdp.table import Table
from phistar.solvers.mdp.unroll import Most, unroll
from phistar.solvers.numerics.arrays import Bools, Floats, Indices, Ints, frozen, lengths
from phistar.solvers.numerics.columns import run_totals
from phistar.solvers.numerics.machine import ROUNDOFF


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    table: Table
    network: Network
    table_row: Ints  # by row of the network
    ending: Floats  # by row of the network: the probability that the episode ends
    most: Most

    @classmethod
    def from_table(cls, table: Table, *, limits: Limits = DEFAULT_LIMITS) -> Self:
        table = table.read_only()
        network, table_row, ending, most = unroll(table, limits)
        return cls(table, network, frozen(table_row, np.int64), frozen(ending, np.float64), most)

    def __reduce__(self) -> tuple[Any, ...]:
        # Only the table travels: caches hold a lock, and pickled arrays come back writable.
        limits = Limits(live_triples=self.live_triples)
        return partial(self.from_table, limits=limits), (self.table,)

    def __repr__(self) -> str:
        return (
            f"MDP(states={self.states}, actions={self.actions}, horizon={self.horizon}, "
            f"live_triples={self.live_triples})"
        )

    @property
    def states(self) -> int:
        return self.table.states

    @property
    def actions(self) -> int:
        return self.table.actions

    @property
    def horizon(self) -> int:
        return self.table.horizon

    @cached_property
    def live_triples(self) -> int:
        return int(self.network.first_triple[-1])

    @cached_property
    def first_triple_of_stage(self) -> Ints:
        """Stage h has triples `[h] : [h + 1]`. A stage is empty once all episodes have ended."""
        return frozen(self.network.first_triple.take(self.network.first_node), np.int64)

    @cached_property
    def stage_starts(self) -> Ints:
        """The first triple of each stage that has any. Empty stages can only come last."""
        first = self.first_triple_of_stage
        return first[first < self.live_triples]

    def pass_work(self, triples: int) -> float:
        """About how many entries a pass over this many triples reads."""
        return int(triples) * (1 + self.network.successor.size / self.ending.size)

    def check_time_limit(self, time_limit: float) -> None:
        """Refuses a limit that the first passes over the MDP would already overrun."""
        check_pass_time(self.pass_work(self.live_triples), time_limit)

    @cached_property
    def node_actions(self) -> Ints:
        """How many each node has."""
        return frozen(lengths(self.network.first_triple), np.int64)

    @cached_property
    def node_stage(self) -> Ints:
        return frozen(np.arange(self.horizon).repeat(lengths(self.network.first_node)), np.int64)

    @cached_property
    def node_state(self) -> Ints:
        by_site = self.table.state.take(self.table_row.take(self.network.first_row[:-1]))
        return frozen(by_site.take(self.network.site), np.int64)

    @cached_property
    def node_component(self) -> Ints:
        """A label that differs only where no transitions connect two nodes."""
        return frozen(components(self.network).take(self.network.site), np.int64)

    @cached_property
    def triple_node(self) -> Ints:
        return frozen(np.arange(self.network.site.size).repeat(self.node_actions), np.int64)

    @cached_property
    def triple_row(self) -> Ints:
        network = self.network
        shift = network.first_row.take(network.site).astype(np.int64) - network.first_triple[:-1]
        return frozen(np.arange(self.live_triples) + shift.repeat(self.node_actions), np.int64)

    @cached_property
    def triple_stage(self) -> Ints:
        triples = lengths(self.first_triple_of_stage)
        return frozen(np.repeat(np.arange(self.horizon), triples), np.int64)

    @cached_property
    def triple_state(self) -> Ints:
        return frozen(self.node_state.repeat(self.node_actions), np.int64)

    @cached_property
    def triple_action(self) -> Ints:
        return frozen(self.table.action[self.table_row][self.triple_row], np.int64)

    def place_of(self, triple: int) -> tuple[int, int, int]:
        """Its stage, state and action, without the arrays for all triples."""
        network, node = self.network, node_of(self.network, triple)
        first = network.first_row[network.site[node]]
        row = self.table_row[first + (triple - network.first_triple[node])]
        stage = bisect_right(network.first_node.data, node) - 1
        return stage, int(self.table.state[row]), int(self.table.action[row])

    @cached_property
    def node_cell(self) -> Ints:
        """The place of each node in a flat `[h][s]` array."""
        return frozen(self.node_stage * self.states + self.node_state, np.int64)

    @cached_property
    def triple_cell(self) -> Ints:
        """The place of each triple in a flat `[h][s][a]` array."""
        cell = (self.node_cell * self.actions).repeat(self.node_actions)
        cell += self.triple_action
        return frozen(cell, np.int64)

    @cached_property
    def rewards(self) -> Floats | None:
        """By triple, as they count: discounted, and with terminal rewards in the last stage."""
        if self.table.reward is None:
            return None
        row = self.table_row[self.triple_row]
        return frozen(counted_rewards(self.table, self.triple_stage, row), np.float64)

    @cached_property
    def reward_error(self) -> Floats:
        """By triple, how far `rewards` may be off. It is 0 where they are the numbers given."""
        row = self.table_row[self.triple_row]
        return frozen(reward_errors(self.table, self.triple_stage, row), np.float64)

    @cached_property
    def stage_weights(self) -> Floats:
        """γ^h by stage."""
        return frozen(stage_weights(self.table)[:-1], np.float64)

    def has_outcome(self, row: Ints, site: Indices) -> Bools:
        """Whether each row of the network can lead to each site."""
        key = row * self.network.first_row.size + site
        return np.asarray(self._outcome_keys[self._outcome_keys.searchsorted(key)] == key)

    @cached_property
    def _outcome_keys(self) -> Ints:
        """A number for each outcome, in increasing order, and then one beyond them all."""
        row = np.arange(self.ending.size).repeat(lengths(self.network.first_outcome))
        return np.append(row * self.network.first_row.size + self.network.successor, 2**62)

    @property
    def certain_rows(self) -> Bools:
        """By row of the network: whether it has one outcome, which may be the end."""
        return np.asarray(lengths(self.network.first_outcome) + (self.ending > 0) == 1)

    @property
    def deterministic(self) -> bool:
        """Whether every live transition before the last stage is certain, whatever the start."""
        return self.most.outcomes <= 1

    @property
    def single_start(self) -> bool:
        return self.network.start.size == 1 and not self.table.start_lost

    @property
    def one_path(self) -> bool:
        """Whether a deterministic policy plays one path, so that W is 1."""
        return self.deterministic and self.single_start

    @cached_property
    def can_end_early(self) -> bool:
        network = self.network
        ending = run_totals(network.first_row, self.ending)
        return bool(self.table.start_lost or ending[network.site[: network.first_node[-2]]].any())

    @cached_property
    def reward_scale(self) -> float:
        """σ_r: gaps and ε are divided by it, as the theory assumes rewards in [0, 1]."""
        if self.rewards is None:
            return 1.0
        low, high = float(self.rewards.min()), float(self.rewards.max())
        if self.can_end_early:
            low, high = min(low, 0.0), max(high, 0.0)
        return max(1.0, high - low)

    @cached_property
    def reachability(self) -> Reachability:
        # A backward pass does not use what `rounding` allows for the sums of a forward one.
        return Reachability(self.network, self.one_path, ROUNDOFF * self.most.sources)

    @property
    def rounding(self) -> float:
        """A bound on the relative error of one pass over the MDP that adds non-negative terms."""
        per_stage = 2 * self.most.listed + self.most.sources + self.most.actions + 4
        return 1.01 * ROUNDOFF * (self.horizon * per_stage + self.network.start.size + 4)
