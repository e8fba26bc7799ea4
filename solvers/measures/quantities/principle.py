"""PRINCIPLE's leading term, H³·φ*(c), where c = f/ε² and f = max{p^π : Δ(π) ≤ ε}."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.budget import LANES, Responses, narrow_within_budget, respond
from phistar.solvers.mdp.dynamic import optimal_values, start_value
from phistar.solvers.mdp.log_visits import reachability_error
from phistar.solvers.measures.evaluation.plan import (
    ACTIVE_COVERAGE,
    PER_LOG,
    Demand,
    DemandPlan,
    Estimate,
    Phase,
    Plan,
    quantity,
    solving,
)
from phistar.solvers.measures.evaluation.question import Question
from phistar.solvers.measures.evaluation.workspace import Task
from phistar.solvers.measures.quantities.coverage import rough_coverage
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.machine import ROUNDOFF

_TARGETS_SHARE = 0.01  # of the tolerance
_STEP = 100_000_000  # outcomes times lanes in one pass over a batch
_MOST_TASKS = 32
_LARGEST_EXPONENT = 1000
_FAINTEST = 1e-80  # W times 2^1000


class GoodReach:
    """f/W by triple: the share of its reachability that a policy with a gap within `budget` has."""

    def __init__(self, question: Question, budget: float) -> None:
        self._question, self._budget = question, budget
        self._parts: list[tuple[slice, Task[tuple[Floats, Floats]]]] = []
        mdp, gaps = question.mdp, question.gaps
        if mdp.deterministic and mdp.single_start:
            low = high = budget / np.maximum(gaps.least_policy_gap, budget)
        else:
            # Any policy, mixed with enough of an optimal one, is within the budget.
            worst = start_value(mdp.network, optimal_values(mdp.network, gaps.scaled)[0])
            low, high = question.ones * (budget / max(worst, budget)), question.ones
        self._rough = low * (1 - 2 * mdp.rounding), high
        self._exact = bool((low == high).all())

    def waits(self) -> Iterator[list[Task[None]] | list[Task[tuple[Floats, Floats]]]]:
        """The tasks to wait for, in turn."""
        question = self._question
        yield [question.reaching]
        if self._exact:
            return
        for part in _parts(question):
            key = "good reach", self._budget, question.tolerance, part.start
            steps = _narrow_part(question, self._budget, part, self._rough[0][part])
            self._parts.append((part, question.workspace.shared(key, partial(Task, steps))))
        yield [task for _, task in self._parts]

    def bounds(self) -> tuple[Floats, Floats]:
        low, high = (end.copy() for end in self._rough)
        for part, task in self._parts:
            low[part], high[part] = task.latest
        return low, high * (1 + 2 * self._question.mdp.rounding)


def _demand(question: Question) -> DemandPlan:
    factor = Bracket.of(question.mdp.horizon**3 / question.epsilon**2)
    factor *= question.gaps.inverse_square_error(question.budget)
    reach = GoodReach(question, question.budget)

    def so_far() -> Estimate:
        low, high = (Target(end, proportional=True) for end in reach.bounds())
        return Estimate(rough_coverage(question, low, high) * factor)

    for tasks in reach.waits():
        yield Phase(tasks, so_far)
    low, high = reach.bounds()
    shortfall = Bracket(float((low / high).min()), 1.0).widened(2 * ROUNDOFF)
    return Demand(Target(high, proportional=True), factor * shortfall)


@quantity(
    label="PRINCIPLE",
    symbol=r"\mathcal{C}_{\mathrm{PRINCIPLE}}",
    formula="H³·φ*(c), with c_h(s,a) = sup_π p_h^π(s,a)/max(ε, Δ(π))² over stochastic policies",
    meaning="The leading term of PRINCIPLE's cost of finding an ε-optimal policy. `lower_order` "
    "is the H³·φ*(1)·(1 + 1/ε) that its theorem adds.",
    unit=PER_LOG,
    source=f"{ACTIVE_COVERAGE}, Theorem 7",
    depends_on=("rewards", "epsilon"),
    demand=_demand,
    needs_solver=True,
    rival=True,
)
def principle(question: Question) -> Plan:
    factor = Bracket.of(question.mdp.horizon**3 * (1 + 1 / question.epsilon))
    lower_order = solving(question, Demand(Target(question.ones), factor))

    def leading() -> Plan:
        last = solving(question, (yield from _demand(question)))
        yield last._replace(tasks=(*last.tasks, *lower_order.tasks))

    for phase in leading():
        yield phase.mapped(lambda found: replace(found, lower_order=lower_order.read().bracket))


def _batch_size(question: Question) -> int:
    return max(LANES, int(_STEP / question.mdp.pass_work(question.mdp.live_triples)))


def _parts(question: Question) -> list[slice]:
    """Ranges of triples for the cores to share. A triple's work grows with its stage."""
    count = question.mdp.live_triples
    parts = min(_MOST_TASKS, -(-count // _batch_size(question)))
    edges = np.unique(np.round(count * np.sqrt(np.linspace(0, 1, parts + 1))).astype(np.int64))
    return [slice(*ends) for ends in pairwise(edges.tolist())]


def _narrow_part(
    question: Question, budget: float, part: slice, rough: Floats
) -> Iterator[tuple[Floats, Floats]]:
    low, high = rough.copy(), np.ones(rough.size)
    yield low, high
    mdp, gaps = question.mdp, question.gaps
    nodes = mdp.triple_node[part]
    # A reward of about 1/W keeps the gains of rare nodes from underflow.
    mantissa, exponent = np.frexp(mdp.reachability.mantissa[nodes])
    exponent = exponent + mdp.reachability.exponent[nodes]
    shift = np.minimum(-exponent, _LARGEST_EXPONENT)
    reward, most = np.ldexp(1.0, shift), np.ldexp(mantissa, exponent + shift)
    # A node's actions share its problem, posed on an optimal one; each pays its own gap as a toll.
    posed_on = np.flatnonzero(gaps.optimal_policy)[nodes]
    toll = gaps.scaled[part] / reward
    error = reachability_error(mdp) + 4 * ROUNDOFF
    tolerance = _TARGETS_SHARE * question.tolerance
    wanted, size = np.flatnonzero(most > _FAINTEST), _batch_size(question)
    for begin in range(0, wanted.size, size):
        batch = wanted[begin : begin + size]
        best = partial(_respond_once_a_node, question, posed_on[batch], reward[batch])
        for ends in narrow_within_budget(best, toll[batch], budget, tolerance, mdp.rounding):
            low[batch] = np.maximum(low[batch], ends[0] / most[batch] * (1 - error))
            high[batch] = np.minimum(high[batch], ends[1] / most[batch] * (1 + error))
            yield low, high


def _respond_once_a_node(
    question: Question, triples: Ints, rewards: Floats, which: Ints, prices: Floats
) -> Responses:
    """Actions of one node are answered together for as long as they ask at the same price."""
    order = np.lexsort((prices, triples[which]))
    triple, price = triples[which[order]], prices[order]
    new = np.append(True, (triple[1:] != triple[:-1]) | (price[1:] != price[:-1]))
    reward = rewards[which[order[new]], None]
    found = respond(question.mdp.network, question.gaps.scaled, triple[new], reward, price[new])
    answer = np.empty(order.size, np.int64)
    answer[order] = np.cumsum(new) - 1
    return Responses(*(part[answer] for part in found))
