"""PRINCIPLE (Al-Marjani, Tirinzoni and Kaufmann, COLT 2023, Algorithm 3).

With β(t) = 16H²·log(4/δ) + 96·SAH³·log(1 + t), phase k has CovGame collect 2^k·min(1, u + b)
visits, where u is the most that an active occupancy of p̂ puts on a triple and b a bonus. Then v is
the best value in p̂ of an occupancy ρ ≤ n/2^k, and those within w = √(2^(2−k)·H·β) of v stay
active. Once w ≤ ε, it recommends the policy that earns v. Each CovGame starts from no data.
"""

import itertools
import math
from collections.abc import Generator
from functools import partial

import numpy as np

from phistar.solvers.flow.engines.program import scaled_program
from phistar.solvers.flow.problem import FlowProblem
from phistar.solvers.learners.algorithm import BEST_POLICY, Algorithm, Departure, Need
from phistar.solvers.learners.counts import Counts
from phistar.solvers.learners.covering import cover, player, restart_optimist
from phistar.solvers.learners.loop import Phase, Phases
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.records import NONE
from phistar.solvers.learners.settings import BONUS_SCALE
from phistar.solvers.mdp.budget import Budgeted
from phistar.solvers.mdp.by_triple import dense_policy, on_live_triples, to_dense
from phistar.solvers.mdp.dynamic import occupancy, optimal_values
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.mdp.responses import Responses, respond
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.columns import Columns
from phistar.solvers.numerics.compiled import inlined
from phistar.solvers.numerics.highs import highs_model

_TOLERANCE = 1e-6  # of u, which errs upwards
# Between two looks at the clock.
_TRIPLES = 64
_PIVOTS = 500


class Principle(Algorithm):
    name, title, family = "principle", "PRINCIPLE", BEST_POLICY
    statistic = "√(2^(2−k)·H·β) after phase k"
    options = (BONUS_SCALE,)
    bounds = (*BEST_POLICY.lower_bounds, "principle", "minimax_bpi")
    told = Need.LIVE_TRIPLES | Need.REWARD_SAMPLES
    effort = 0.2
    changes = (
        Departure(
            "pruning",
            "A long phase keeps each triple's first samples. The paper keeps an episode for where "
            "it went, which biases the model.",
            keeps_guarantee=True,
        ),
        Departure(
            "targets",
            "Targets range over all occupancies of a high value, not only those within n/2^k, and "
            "so may be larger. Where none is within n/2^k, the phase does without that bound.",
            keeps_guarantee=True,
        ),
    )

    def phases(self) -> Phases:
        learner, settings = self.learner, self.settings
        states, actions, horizon = learner.sizes
        self._policy, self._kept = learner.uniform_policy(), Counts.none(learner)
        t = yield from self.collect(1.0, settings.delta / 4, math.inf)
        model, slack = self._kept.as_mdp(learner), float(horizon)
        for k in itertools.count(1):
            longest = states * actions * horizon * 2.0**k
            share: Floats | float = 1.0
            if (bonus := 2 * self._width(t + longest, 1 - k)) < 1:
                share = np.minimum(
                    1, to_dense(model, (yield from most_visits(model, slack))) + bonus
                )
            t += yield from self.collect(
                2.0**k * share, settings.delta / (4 * (k + 1) ** 2), longest
            )
            model, width = self._kept.as_mdp(learner), self._width(t, 2 - k)
            best = yield from best_within(model, on_live_triples(model, self._kept.visits) / 2.0**k)
            slack = float(best @ _gaps(model)) + width
            self._policy = dense_policy(model, as_policy(model.network, best))
            learner.state["statistic"] = width
            if width <= settings.epsilon:
                return

    def collect(
        self, target: Floats | float, delta: float, longest: float
    ) -> Generator[Phase | None, None, float]:
        """Cover the target, and pool the data. Returns the episodes that they count as."""
        learner, cells, began = self.learner, self.learner.cells, self.episodes
        restart_optimist(self, delta)
        cells["target"] = target * cells["available"]
        earned, edges = np.zeros(cells.shape), np.zeros(learner.edges.shape)
        yield from cover(learner, Phase(_RULE, (earned, edges)))
        played, visits = self.episodes - began, np.ceil(cells["target"])
        data = Counts(visits, earned, visits, edges) if played > longest else Counts.of(learner)
        self._kept = data.plus(self._kept)
        return min(played, longest)

    def recommend(self) -> Floats:
        return self._policy

    def model(self) -> Counts:
        return self._kept

    def _width(self, t: float, exponent: int) -> float:
        """√(2^exponent·H·β(t))."""
        states, actions, horizon = self.learner.sizes
        beta = 16 * horizon**2 * (math.log(4) - math.log(self.settings.delta))
        beta += 96 * states * actions * horizon**3 * math.log1p(t)
        return self.settings[BONUS_SCALE] * math.sqrt(2.0**exponent * horizon * beta)


def _gaps(model: MDP) -> Floats:
    """An occupancy's value falls short of the best by the mean of these."""
    assert model.rewards is not None
    values, q = optimal_values(model.network, model.rewards)
    return values[model.triple_node] - q


def most_visits(model: MDP, slack: float) -> Generator[None, None, Floats]:
    """By triple, the largest occupancy among the policies within `slack` of the best."""
    gaps, most = _gaps(model), np.empty(model.live_triples)

    def best(first: int, which: Ints, prices: Floats) -> Responses:
        return respond(model.network, gaps, first + which, np.ones((which.size, 1)), prices)

    for first in range(0, most.size, _TRIPLES):
        part = most[first : first + _TRIPLES]
        found = Budgeted(partial(best, first), np.zeros(part.size), slack, model.rounding)
        yield from found.narrow(_TOLERANCE)
        part[:] = found.upper
    return most


def best_within(model: MDP, most: Floats) -> Generator[None, None, Floats]:
    """The best occupancy that is at most `most`, or the best of all if there is none."""
    network, gaps = model.network, _gaps(model)
    optimal = occupancy(network, as_policy(network, (gaps == 0) * 1.0))
    if (optimal <= most).all():
        return optimal
    from highspy import HighsModelStatus

    # In a model by stage, sites are nodes. The start takes the place of the last column.
    nodes = np.ones(network.site.size)
    first, row, value = scaled_program(FlowProblem(network, gaps + 1, 0, 0.0), nodes).columns
    columns = Columns(first[:-1], row[: first[-2]], value[: first[-2]])
    start = np.pad(network.start, (0, nodes.size - network.start.size))
    program = highs_model(columns, start, gaps, most, solver="simplex", presolve="off")
    for pivots in itertools.count(_PIVOTS, _PIVOTS):
        program.setOptionValue("simplex_iteration_limit", pivots)
        program.run()
        if (status := program.getModelStatus()) != HighsModelStatus.kIterationLimit:
            break
        yield
    solved = status == HighsModelStatus.kOptimal
    return np.array(program.getSolution().col_value) if solved else optimal


@inlined
def _keep_first_samples(learner: Learner, first: tuple[Floats, Floats]) -> None:
    """Copy a triple's rewards and transitions at the visit that meets its target."""
    earned, edges = first
    for h in range(learner.path.size):
        s, a = learner.path[h].state, learner.path[h].action
        if s == NONE:
            return
        cell, row = learner.cells[h, s, a], learner.rows[h, s, a]
        if cell.visits - 1 < cell.target <= cell.visits:
            earned[h, s, a] = cell.earned
            for k in range(row.first, row.last):
                edges[k] = learner.edges[k].count


_RULE = player("principle", _keep_first_samples)
