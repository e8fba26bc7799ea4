"""Proposes how to collect a plan's quotas in the fewest episodes. No claim rests on it.

The planner's costs c/n are one column for the design solver, which moves the visits towards their
least sum. The episodes follow the planner's trials, and are then set by playing whole batches.
"""

import math
from collections.abc import Iterator

import numpy as np

from phistar.solvers.evidence.batches import apportion
from phistar.solvers.evidence.check import Check
from phistar.solvers.evidence.estimate import as_mdp
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.planner import Planner, rates
from phistar.solvers.evidence.trials import Schedule
from phistar.solvers.flow.design import Design
from phistar.solvers.mdp.policies import uniform_over
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import kernel

MOST_EPISODES = 1e12  # beyond, the check's rounding outweighs its slack
AFFORDABLE_TESTS = 45_000  # backups in a trial: a few seconds for a whole plan
_LEAST_SHARE = 1e-3  # of an action, over its uniform one
_DEVIATIONS = 2.3  # a quota is so far below the expected visits
_SLACK = 0.1, 0.9  # log(1/δ)/θ is between these shares of ε


class EpisodeScheduler:
    def __init__(
        self,
        knowledge: Knowledge,
        model: Outcomes,
        epsilon: float,
        delta: float,
        random: np.random.Generator,
        estimate: Outcomes | None = None,
        most: float = MOST_EPISODES,
    ) -> None:
        """`episodes` stays at `most` if that is not enough. `estimate` is as for `Planner`."""
        self._knowledge, self._model, self._most = knowledge, model, most
        delta = min(delta, 0.25)  # the steps scale with 1/θ, and the plan serves any larger δ too
        self._epsilon, self._delta = epsilon, delta
        self._mdp = mdp = as_mdp(knowledge, model)
        self._design = Design(mdp.network, floor=_LEAST_SHARE)
        theta = -1.8 * math.log(delta) / epsilon
        self._planner = Planner(knowledge, model, delta, theta, random, estimate)
        each = theta * (self._planner.spread + epsilon + theta * knowledge.sigma**2)
        self.episodes = min(max(3 * each * mdp.live_triples / mdp.horizon, 1.0), most)
        # With Gaussian rewards, every quota must fill.
        everywhere = math.sqrt(2 * math.log(20 * mdp.node_stage.size))
        self._deviations = everywhere if knowledge.sigma else _DEVIATIONS

    @property
    def feasible(self) -> bool:
        return self.episodes < self._most

    @property
    def test_work(self) -> int:
        """The backups that tests at all nodes would add to a trial."""
        return int(self._mdp.first_triple_of_stage[self._mdp.node_stage].sum())

    def schedule(self) -> Schedule:
        episodes = math.ceil(self.episodes)
        shares = uniform_over(self._knowledge.row >= 0)
        shares.put(self._mdp.triple_cell, self._design.policy)
        sure = _sure_visits(self._model, shares, float(episodes), self._deviations)
        plan = self._planner.plan(np.bincount(self._planner.row, sure).astype(np.float64))
        return Schedule(plan, shares, episodes)

    def without_episodes(self) -> Schedule | None:
        """If what is known already proves that π̂ is good."""
        plan, shares, _ = self.schedule()
        plan = plan._replace(quota=0 * plan.quota, theta=1e9 * plan.theta, credit=0 * plan.credit)
        none = Outcomes.none(plan.quota.size)
        bound, _ = Check(self._knowledge, plan, self._delta).gap(none)
        return Schedule(plan, shares, 0) if bound <= self._epsilon else None

    def optimise(
        self, steps: int, tested: bool = False, patience: float = math.inf
    ) -> Iterator[None]:
        """If `tested`, the plan gets tests for w once its rough shape is known. After `patience`
        steps, it ends as soon as the most episodes are too few."""
        for step, rate in enumerate(rates(steps)):
            if tested and step == steps // 3:
                exact, mdp = self._planner.exact_check(), self._mdp
                for node in range(mdp.node_stage.size - 1, mdp.network.start.size - 1, -1):
                    stage, state = int(mdp.node_stage[node]), int(mdp.node_state[node])
                    self._planner.add_test(stage, state, exact)
                    yield
            self._step(rate)
            yield
            if step >= patience and not self.feasible:
                return

    def calibrate(self, streak: int) -> Iterator[None]:
        """Sets the episodes at which about half of all runs of `streak` trials pass throughout.

        The tests are left out, as they cost most. `secure_tests` makes them pass.
        """
        step, last, near = 0.2, None, list[float]()
        while len(near) < 4 and self.feasible:
            plan, shares, episodes = self.schedule()
            check, enough = Check(self._knowledge, plan, self._delta), True
            for _ in range(streak):
                yield
                samples = self._planner.sampler.played(plan.quota, shares, episodes)
                if not (enough := check.gap(samples)[0] <= self._epsilon):
                    break
            step = step / 2 if last not in (None, enough) else step * 1.2
            step, last = min(max(step, 0.04), 1.0), enough
            if step < 0.08 or near or self.episodes <= 1:
                near.append(self.episodes)
            self.episodes = min(self.episodes * math.exp(-step if enough else step), self._most)
        if self.feasible:
            self.episodes = float(np.mean(near))

    def secure_tests(self) -> Iterator[None]:
        """Raises w until the tests nearly always pass, and the episodes to match."""
        plan, shares, episodes = self.schedule()
        if plan.tests and not self._knowledge.sigma:
            batches = [
                self._planner.sampler.played(plan.quota, shares, episodes) for _ in range(32)
            ]
            self._planner.raise_tests(plan, batches)
            yield from self.calibrate(32)
            self.episodes = max(self.episodes, episodes)

    def _step(self, rate: float) -> None:
        planner, cells, plan = self._planner, self._mdp.triple_cell, self.schedule().plan
        bound, gain = planner.trial(plan, rate)
        visits = np.zeros(gain.size)
        visits[cells], visits[-1] = self._design.occupancy, 1.0
        of_row = np.bincount(planner.row, visits)[planner.row]
        amount = of_row * planner.parts()
        if self._knowledge.sigma:  # a steep cost keeps the rarest quotas filled
            expected = np.maximum(amount * self.episodes, 1e-3)
            doubt = np.clip(1 - (plan.quota - 1) / expected, 0.0, 1.0)
            gain = gain + (amount > 0) * doubt**6 / (plan.theta * expected)
        planner.charge(gain, amount, rate)
        # The cells of a row cost (Σ √c)² over its visits, which is at most this column's value.
        root = np.bincount(planner.row, np.sqrt(planner.cost))[planner.row]
        self._design.update_dense((root[cells] * visits[cells] / of_row[cells]) ** 2)
        least, most = (planner.nats / (share * self._epsilon) for share in reversed(_SLACK))
        planner.theta = min(max(planner.theta, least), most)
        slack = planner.nats / plan.theta
        excess = (bound - slack) / (0.8 * (self._epsilon - slack))  # the rest is for the spread
        change = min(max(excess, 0.5), 2.0) ** min(1.5 * rate, 1.0)
        self.episodes = min(max(self.episodes * change, 1.0), self._most)


@kernel
def _sure_visits(model: Outcomes, shares: Floats, episodes: float, deviations: float) -> Floats:
    """By cell, its part of so many deviations less than its node's expected visits."""
    (first, state, _, chance), (horizon, states, actions) = model, shares.shape
    mean, variance = np.zeros((2, horizon + 1, states + 1))
    sure = np.zeros(shares.size + 1)
    sure[-1] = episodes
    for k in range(first[-2], first[-1]):
        mean[0, state[k]] += episodes * chance[k]
        variance[0, state[k]] += episodes * chance[k] * max(1 - chance[k], 0.0)
    for h in range(horizon):
        for s in range(states):
            cell = (h * states + s) * actions
            visits = math.floor(mean[h, s] - deviations * math.sqrt(variance[h, s]) + 1e-6)
            apportion(shares[h, s], float(max(visits, 0)), sure[cell : cell + actions])
            for a in range(actions):
                for k in range(first[cell + a], first[cell + a + 1]):
                    moved, own = shares[h, s, a] * chance[k], mean[h, s] * max(1 - chance[k], 0.0)
                    mean[h + 1, state[k]] += moved * mean[h, s]
                    variance[h + 1, state[k]] += moved * (own + chance[k] * variance[h, s])
    return sure
