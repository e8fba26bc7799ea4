"""All that a learner knows: what it was told, what it has counted, and its current plan."""

import math
from typing import NamedTuple, Self

import numpy as np

from phistar.solvers.learners.records import HUGE, NONE, Record, Records
from phistar.solvers.mdp.policies import uniform_over
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import inlined


class Learner(NamedTuple):
    """State S of `nodes` is "the episode has ended"; state S + 1 stands for unseen successors."""

    cells: Records  # [h][s][a]
    nodes: Records  # [h][s]
    layer: Ints  # [h]: where a stage's transitions are counted; 0 for all, if they are pooled
    rows: Records  # [layer][s][a]
    edges: Records
    first_into: Ints  # [layer][s']: the head of a linked list of the edges into s'
    start: Floats  # [s], and last the chance that an episode ends before it begins
    path: Records  # [h]: the last episode
    worklists: Ints  # two lists of states, for planning
    trace: Floats  # the statistic at each checkpoint
    registers: Records  # a single STATE

    @property
    def state(self) -> Record:
        return self.registers[0]

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The S, A and H of the papers' formulas. An early end is one more state."""
        horizon, states, actions = self.cells.shape
        return states + int(self.nodes["possible"][0, states]), actions, horizon

    def log_union(self, events: float, delta: float) -> float:
        """log(events·S·A·H/δ)."""
        return math.log(events * math.prod(self.sizes)) - math.log(delta)

    def begin(
        self, *, threshold: float = -math.inf, until: float = math.inf, due: int = NONE
    ) -> None:
        """Set the goal of the next phase, which starts by planning afresh."""
        state = self.state
        state["threshold"], state["until"], state["due"] = threshold, until, due
        state["planned"], state["all_stale"] = False, True

    def restart(self, base: float, slope: float, offset: float) -> None:
        """Forget all counts, and from now on use β(n) = base + slope·log(n + offset)."""
        state, rows = self.state, self.rows
        state["learns"] = True
        state["base"], state["slope"], state["offset"] = base, slope, offset
        if state["episodes"]:
            self.cells["visits"] = self.cells["earned"] = self.edges["count"] = rows["count"] = 0
        # Without a clip to stop at, an untried action counts as tried once.
        rows["share"], rows["growth"] = 1, math.log(1 + offset)
        rows["rate"] = HUGE if state["clip"] else base + slope * math.log(1 + offset)

    def set_rewards(self, rewards: Floats | float, ending_reward: float) -> None:
        """What the planner earns."""
        self.cells["reward"] = rewards
        horizon, states, _ = self.cells.shape
        ended = self.nodes[:, states]
        ended["upper"] = ended["lower"] = ending_reward * np.arange(horizon, -1, -1)

    def greedy(self, bound: str) -> Ints:
        """The policy, [h][s], that is greedy for the cells' "upper" or "lower" values."""
        values = np.where(self.cells["available"], self.cells[bound], -np.inf)
        return np.asarray(values.argmax(axis=2))

    def acting_nodes(self) -> Ints:
        """The (stage, state) pairs that have an action."""
        return np.argwhere(self.cells["available"].any(axis=2))

    def uniform_policy(self) -> Floats:
        """[h][s][a]."""
        return uniform_over(self.cells["available"])

    def random(self) -> np.random.Generator:
        """For draws outside the episode loop, from the run's seed."""
        return np.random.default_rng(int(self.state["stream"]))

    @property
    def choices(self) -> Ints:
        """The current policy, [h][s]: a view."""
        return self.nodes["choice"][:-1, :-2]

    def with_own(self, *fields: str) -> Self:
        """A learner that shares all arrays but these."""
        return self._replace(**{name: _copied(getattr(self, name)) for name in fields})


def _copied(array: Records) -> Records:
    # As bytes, since NumPy copies records field by field.
    return array.view(np.uint8).copy().view(array.dtype)


@inlined
def count_transition(learner: Learner, h: int, s: int, a: int, successor: int) -> None:
    state, edges, layer = learner.registers[0], learner.edges, learner.layer[h]
    row = learner.rows[layer, s, a]
    index = np.int64(row.first)
    while index < row.last and edges[index].successor != successor:
        index += 1
    edge = edges[index]
    if index == row.last:
        row.last += 1
        edge.successor, edge.state, edge.action = successor, s, a
        edge.next_into = learner.first_into[layer, successor]
        learner.first_into[layer, successor] = index
    edge.count += 1
    row.count += 1
    row.share = 1 / row.count
    row.growth = math.log(row.count + state.offset)
    row.rate = (state.base + state.slope * row.growth) * row.share
