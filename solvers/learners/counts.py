"""A data set as its counts, and the model that they give."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phistar.solvers.learners.memory import Learner
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.table import ENDS, Table, run_starts
from phistar.solvers.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Counts:
    """Laid out as a learner's records. An edge keeps its place when the learner restarts."""

    visits: Floats  # by cell
    earned: Floats  # by cell: the sum of the rewards drawn
    rows: Floats
    edges: Floats

    @classmethod
    def of(cls, learner: Learner) -> Self:
        """Views of its counts since its last restart."""
        cells = learner.cells
        return cls(cells["visits"], cells["earned"], learner.rows["count"], learner.edges["count"])

    @classmethod
    def none(cls, learner: Learner) -> Self:
        return cls(*(np.zeros(array.shape) for array in vars(cls.of(learner)).values()))

    def plus(self, other: Self | None) -> Self:
        """In arrays of its own."""
        theirs = vars(other) if other else {}
        return type(self)(**{name: ours + theirs.get(name, 0) for name, ours in vars(self).items()})

    @property
    def mean_rewards(self) -> Floats:
        """r̂ by cell; 0 where there are no data."""
        return self.earned / np.maximum(self.visits, 1)

    def put_in(self, learner: Learner) -> Learner:
        """A learner with these transitions, which shares the rest."""
        if np.may_share_memory(self.rows, learner.rows):
            return learner
        other = learner.with_own("rows", "edges")
        other.rows["count"], other.edges["count"] = self.rows, self.edges
        other.rows["share"] = 1 / np.maximum(self.rows, 1)
        return other

    def transitions(self, learner: Learner) -> tuple[Ints, Ints, Ints, Ints, Floats]:
        """p̂ where it is positive: layer, state, action, next state or ENDS, and probability."""
        seen = np.flatnonzero(self.edges)
        row = np.searchsorted(learner.rows["first"].ravel(), seen, side="right") - 1
        successor = learner.edges["successor"][seen].astype(np.int64)
        layer, state, action = np.unravel_index(row, self.rows.shape)
        chance = self.edges[seen] / self.rows[layer, state, action]
        successor[successor == self.rows.shape[1]] = ENDS
        return layer, state, action, successor, chance

    def as_mdp(self, learner: Learner) -> MDP:
        """p̂ and r̂, less the reward for having ended, from counts by stage.

        Only the actions that were tried are available, so each state that was seen needs one.
        """
        stage, state, action, next_state, probability = self.transitions(learner)
        first = run_starts(stage, state, action)
        rows = tuple(index[first[:-1]] for index in (stage, state, action))
        reward = self.mean_rewards[rows] - learner.state["ending_reward"]
        outcomes, start = (first, next_state, probability), learner.start[:-1]
        return MDP.from_table(Table.of(self.visits.shape, rows, outcomes, reward, start))
