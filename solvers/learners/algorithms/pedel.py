"""PEDEL (Wagenmaker and Jamieson, NeurIPS 2022), for a tabular MDP and a list Π of policies.

Round l has ε_l = 2^(−l) and β_l = 36H⁴·log(4H²·|Π_l|·l²/δ). For each stage in turn it collects
fresh episodes until Σ (p̂^π)²/n ≤ ε_l²/β_l for all of Π_l, and estimates that stage's p̂ and r̂ from
them alone. Then it drops the policies more than 2ε_l below the best. Those left are 4ε_l-optimal.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from phistar.solvers.errors import LimitError
from phistar.solvers.learners.algorithm import BEST_POLICY, Algorithm, Departure, Need
from phistar.solvers.learners.counts import Counts
from phistar.solvers.learners.covering import plan_optimistically, restart_optimist
from phistar.solvers.learners.loop import Phase, Phases, rule
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.records import HUGE, Records
from phistar.solvers.learners.settings import BONUS_SCALE, LearnerSettings
from phistar.solvers.mdp.by_triple import to_dense
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.measures.methods.deterministic import MOST_POLICIES, listed_stages, traced_back
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import inlined

MAX_HORIZON = 1000
_MAX_CHOICES = 10_000_000  # policies × stages × states


class _Design(NamedTuple):
    """What the policies need of one stage, over the states that any of them gets to."""

    stage: int
    states: Ints
    actions: Ints  # [policy][state]
    squares: Floats  # [policy][state]: (p̂^π)²
    limit: float
    began: int
    review: Ints  # the episode at which it is next looked at


class Pedel(Algorithm):
    name, title, family = "pedel", "PEDEL", BEST_POLICY
    statistic = "4·ε_l after round l; 0 once one policy is left"
    options = (BONUS_SCALE,)
    bounds = ("pedel", "minimax_bpi")
    told = Need.LIVE_TRIPLES | Need.REWARD_SAMPLES
    effort = 0.2
    changes = (
        Departure(
            "explorer",
            "UCBVI collects each stage's data, on the reward (p̂^π/n)² of the policy that is worst "
            "covered. Eliminations rest on the paper's test alone.",
            keeps_guarantee=True,
        ),
        Departure(
            "rounds",
            "The first round is no later than the last, as the printed loop can be empty. It stops "
            "once one policy is left.",
            keeps_guarantee=True,
        ),
        Departure(
            "policies",
            "PEDEL is handed the deterministic policies with distinct occupancies.",
            keeps_guarantee=True,
        ),
    )

    @classmethod
    def check(cls, mdp: MDP, settings: LearnerSettings) -> None:
        list_policies(mdp)

    @classmethod
    def tell(cls, mdp: MDP, settings: LearnerSettings) -> Ints:
        return list_policies(mdp)

    @classmethod
    def stands_beside(cls, mdp: MDP) -> tuple[str, ...]:
        """A list that leaves out any choice of actions tells of the true support."""
        choices = np.log(mdp.node_actions).sum()
        complete = math.isclose(math.log(len(list_policies(mdp))), choices, abs_tol=1e-9)
        return (*BEST_POLICY.lower_bounds, *cls.bounds) if complete else cls.bounds

    def phases(self) -> Phases:
        learner, settings, policies = self.learner, self.settings, self.given
        states, actions, horizon = learner.sizes
        self._best: Ints = policies[0]
        last = max(1, math.ceil(math.log2(4 / settings.epsilon)))
        first = math.ceil(math.log2((states * actions) ** 1.5 / horizon))
        for level in range(min(max(first, 1), last), last + 1):
            if len(policies) == 1:
                break
            accuracy, union = 2.0**-level, 4 * horizon**2 * len(policies) * level**2
            beta = 36 * horizon**4 * (math.log(union) - math.log(settings.delta))
            limit = (accuracy / settings[BONUS_SCALE]) ** 2 / beta
            values = yield from self.estimate_values(policies, limit, settings.delta / union)
            self._best = policies[values.argmax()]
            policies = policies[values >= values.max() - 2 * accuracy]
            learner.state["statistic"] = 4 * accuracy
        if len(policies) == 1:
            learner.state["statistic"] = 0.0

    def recommend(self) -> Ints:
        return self._best

    def estimate_values(
        self, policies: Ints, limit: float, delta: float
    ) -> Generator[Phase, None, Floats]:
        """Each policy's value in p̂ and r̂, up to a constant."""
        learner = self.learner
        horizon, states, actions = learner.cells.shape
        mass, values = np.tile(learner.start[:-1], (len(policies), 1)), np.zeros(len(policies))
        for h in range(horizon):
            if not mass.any():
                break
            restart_optimist(self, delta)
            learner.cells["reward"] = 0
            learner.begin()
            yield Phase(_RULE, _design(h, mass, policies[:, h], limit, self.episodes))
            counts = Counts.of(learner)
            rewards = counts.mean_rewards[h] - learner.state["ending_reward"]
            values += (mass * rewards[np.arange(states), policies[:, h]]).sum(axis=1)
            stage, *outcomes = counts.transitions(learner)
            mass = _send_on(mass, policies[:, h], actions, *(own[stage == h] for own in outcomes))
        return values


def _design(h: int, mass: Floats, choices: Ints, limit: float, began: int) -> _Design:
    states = np.flatnonzero(mass.any(axis=0))
    rows = np.unique(np.hstack([choices[:, states], mass[:, states] ** 2]), axis=0)
    actions, squares = (np.ascontiguousarray(half) for half in np.hsplit(rows, 2))
    return _Design(h, states, actions.astype(np.int64), squares, limit, began, np.full(1, began))


def _send_on(
    mass: Floats, choices: Ints, actions: int, state: Ints, action: Ints, to: Ints, chance: Floats
) -> Floats:
    """The next stage's mass, by policy and state, under one stage's outcomes."""
    from scipy.sparse import csr_array

    (count, states), goes_on, (policy, at) = mass.shape, to != ENDS, np.nonzero(mass)
    places = (state * actions + action)[goes_on], to[goes_on]
    step = csr_array((chance[goes_on], places), (states * actions, states))
    places = policy, at * actions + choices[policy, at]
    chosen = csr_array((mass[policy, at], places), (count, states * actions))
    return np.asarray((chosen @ step).toarray())


def list_policies(mdp: MDP) -> Ints:
    """The deterministic policies, [k][h][s], that differ in a state that they get to."""
    most, stages = min(MOST_POLICIES, _MAX_CHOICES // (mdp.horizon * mdp.states)), []
    if mdp.horizon > MAX_HORIZON:
        raise LimitError(f"pedel takes a horizon of at most {MAX_HORIZON:,}. Use principle.")
    first_live = to_dense(mdp, np.ones(mdp.live_triples)).argmax(axis=2)
    for h, (parent, visits) in enumerate(listed_stages(mdp, most, math.inf)):
        policy, triple = np.nonzero(visits)
        triple += mdp.stage_starts[h]
        choices = np.tile(first_live[h], (parent.size, 1))
        choices[policy, mdp.triple_state[triple]] = mdp.triple_action[triple]
        stages.append((parent, choices))
    if len(stages) < mdp.stage_starts.size:
        raise LimitError(
            "pedel lists the deterministic policies with distinct occupancies, and this MDP "
            f"has more than its limit of {most:,}. Lower the horizon, or use principle."
        )
    policies = np.stack(traced_back(stages), axis=1)
    return np.pad(policies, ((0, 0), (0, mdp.horizon - len(stages)), (0, 0)))


@inlined
def _think(learner: Learner, design: _Design) -> int:
    """A long list is looked at seldom enough to cost about one backward pass an episode."""
    state, work = learner.registers[0], 0
    if state.episodes >= design.review[0]:
        work = design.squares.size
        wait = min(work // learner.cells.size, (state.episodes - design.began) // 16)
        design.review[0] = state.episodes + 1 + wait
        if _reward_the_worst(learner.cells[design.stage], design) <= design.limit:
            state.until = state.episodes
        state.all_stale = True
    return work + plan_optimistically(learner, ())


@inlined
def _reward_the_worst(cells: Records, design: _Design) -> float:
    """Pay the gradient of the largest Σ (p̂^π)²/n, scaled to at most 1. Returns that sum."""
    states, actions, squares = design.states, design.actions, design.squares
    for s in states:
        for a in range(cells.shape[1]):
            cell = cells[s, a]
            cell.reward, cell.bonus = 0.0, 1 / cell.visits if cell.visits else HUGE
    worst, largest, top = 0, 0.0, 1 / HUGE
    for policy in range(len(squares)):
        total = 0.0
        for k in range(states.size):
            total += squares[policy, k] * cells[states[k], actions[policy, k]].bonus
        if total > largest:
            worst, largest = policy, total
    for k in range(states.size):
        cell = cells[states[k], actions[worst, k]]
        cell.reward = squares[worst, k] * cell.bonus * cell.bonus
        top = max(top, cell.reward)
    for k in range(states.size):
        cells[states[k], actions[worst, k]].reward /= top
    return largest


_RULE = rule("pedel", _think)
