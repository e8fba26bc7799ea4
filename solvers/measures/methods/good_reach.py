"""f = max{p^π : Δ(π) ≤ ε} on every triple: PRINCIPLE's target times ε², and PEDEL's U.

With certain transitions it has a closed form. Otherwise each triple is an MDP with one constraint,
and the proof is the two prices at which its search ended.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.budget import DEAREST, Budgeted
from phistar.solvers.mdp.dynamic import optimal_values, start_value
from phistar.solvers.mdp.log_visits import reachability_error
from phistar.solvers.mdp.responses import Responses, respond
from phistar.solvers.mdp.start_paths import has_few_paths, knapsacks
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.proofs import Proof, of_kind
from phistar.solvers.measures.evaluation.workspace import Task
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.lanes import LANES
from phistar.solvers.numerics.machine import ROUNDOFF

_KIND = "targets"
_TARGETS_SHARE = 0.01  # of the tolerance
_STEP = 500_000_000  # outcomes times lanes in one pass over a batch
_MOST_TASKS = 16
_LARGEST_EXPONENT = 1000
_FAINTEST = 1e-80  # W times 2^1000


class Shares(NamedTuple):
    """By triple, as shares of W."""

    low: Floats  # ≤ f
    high: Floats  # ≥ f
    attained: Floats  # ≤ p^π·min(1, ε/Δ(π)) of one deterministic policy
    under: Floats  # the prices that prove these; 0 for none
    over: Floats

    def proofs(self) -> list[Proof]:
        tried = self.under.any() or self.over.any()
        return [Proof(_KIND, {"prices": np.array((self.under, self.over))})] if tried else []


class GoodReach:
    def __init__(self, context: Context, budget: float) -> None:
        self._context, self._budget = context, budget
        self._parts: list[tuple[slice, Task[Floats]]] = []
        mdp, gaps = context.mdp, context.gaps
        if mdp.one_path:
            low = high = budget / np.maximum(gaps.least_policy_gap, budget)
        else:
            # Any policy, mixed with enough of an optimal one, is within the budget.
            worst = start_value(mdp.network, optimal_values(mdp.network, gaps.scaled)[0])
            low, high = context.ones * (budget / max(worst, budget)), context.ones
        self._exact = bool((low == high).all())
        self._reached = False
        self._closed_form = has_few_paths(mdp)
        self._low, self._high = low * (1 - 2 * mdp.rounding), high

    def waits(self) -> Iterator[list[Task[None]] | list[Task[Floats]]]:
        """The tasks to wait for, in turn."""
        context = self._context
        yield list(context.reaching.tasks)
        self._reached = True
        for part in [] if self._exact else _parts(context):
            key = "good reach", self._budget, context.tolerance, part.start
            self._parts.append((part, context.task(key, self._steps(part))))
        yield [task for _, task in self._parts]

    def shares(self) -> Shares:
        """As far as the tasks have come."""
        table = self._rough(slice(None))
        for part, task in self._parts:
            table[:, part] = task.latest
        return self._rounded(table)

    def proved(self, proofs: Sequence[Proof]) -> Shares:
        """With two passes a triple and no search, as far as the time allows."""
        context, everything = self._context, slice(0, self._context.mdp.live_triples)
        prices = np.zeros((2, everything.stop))
        for proof in of_kind(proofs, _KIND)[:1]:
            prices = proof.numbers("prices", *prices.shape, most=DEAREST)
        context.reach()  # waits for W
        self._reached = context.reaching.exact.done
        table = self._rough(everything)
        if self._reached and not self._exact:
            Task(chain([None], self._narrow(everything, table, prices))).run(context.deadline, 0.0)
        return self._rounded(table)

    def _rough(self, part: slice) -> Floats:
        """The rows of `Shares`."""
        low, high = self._low[part], self._high[part]
        # What is attained is used with W, and no result may depend on who has waited for that.
        return np.array((low, high, low * self._reached, 0 * low, 0 * low))

    def _rounded(self, table: Floats) -> Shares:
        table[1] *= 1 + 2 * self._context.mdp.rounding
        return Shares(*table)

    def _steps(self, part: slice) -> Iterator[Floats]:
        table = self._rough(part)
        yield table.copy()
        for _ in self._narrow(part, table, None):
            # A reader needs prices and ends that go together. Closed forms have no prices.
            yield table if self._closed_form else table.copy()

    def _narrow(self, part: slice, table: Floats, prices: Floats | None) -> Iterator[None]:
        """Improves the table in steps: at these prices, or else at those that a search finds."""
        context = self._context
        mdp, gaps = context.mdp, context.gaps
        if self._closed_form:
            error = 4 * mdp.rounding
            for triples, most, attained in knapsacks(mdp, gaps.scaled, self._budget):
                table[:3, triples] = most * (1 - error), most * (1 + error), attained * (1 - error)
                yield
            return
        nodes, least = mdp.triple_node[part], self._low[part]
        # A reward of about 1/W keeps the gains of rare nodes from underflow.
        mantissa, exponent = np.frexp(mdp.reachability.mantissa[nodes])
        exponent = exponent + mdp.reachability.exponent[nodes]
        shift = np.minimum(-exponent, _LARGEST_EXPONENT)
        reward, most = np.ldexp(1.0, shift), np.ldexp(mantissa, exponent + shift)
        # A node's actions share its problem, posed on an optimal one; each pays its gap as a toll.
        posed_on = np.flatnonzero(gaps.optimal_policy)[nodes]
        toll = gaps.scaled[part] / reward
        error = reachability_error(mdp) + 4 * ROUNDOFF
        # Nodes of one component share a pass, which then skips the others.
        wanted, size = np.flatnonzero(most > _FAINTEST), _batch_size(context)
        wanted = wanted[mdp.node_component[nodes[wanted]].argsort(kind="stable")]
        for begin in range(0, wanted.size, size):
            batch = wanted[begin : begin + size]
            best = partial(_respond_once_a_node, context, posed_on[batch], reward[batch])
            found = Budgeted(best, toll[batch], self._budget, mdp.rounding)
            tolerance = _TARGETS_SHARE * context.tolerance
            for _ in found.narrow(tolerance) if prices is None else found.replay(prices[:, batch]):
                lower = np.array((found.lower, found.attained)) / most[batch] * (1 - error)
                table[0, batch], table[2, batch] = np.maximum(lower, least[batch])
                table[1, batch] = np.minimum(found.upper / most[batch] * (1 + error), 1.0)
                table[3:, batch] = found.prices
                yield


def _batch_size(context: Context) -> int:
    return max(LANES, int(_STEP / context.mdp.pass_work(context.mdp.live_triples)))


def _parts(context: Context) -> list[slice]:
    """Ranges of triples for the cores to share. A triple's work grows with its stage."""
    count = context.mdp.live_triples
    parts = 1 if has_few_paths(context.mdp) else -(-count // _batch_size(context))
    shares = np.sqrt(np.linspace(0, 1, min(parts, _MOST_TASKS) + 1))
    edges = np.unique(np.round(count * shares).astype(np.int64))
    return [slice(*ends) for ends in pairwise(edges.tolist())]


def _respond_once_a_node(
    context: Context, triples: Ints, rewards: Floats, which: Ints, prices: Floats
) -> Responses:
    """Actions of one node are answered together for as long as they ask at the same price."""
    runs = np.cumsum(np.diff(triples[which], prepend=-1) != 0)
    order = np.lexsort((prices, runs))
    triple, price = triples[which[order]], prices[order]
    new = np.append(True, (triple[1:] != triple[:-1]) | (price[1:] != price[:-1]))
    reward = rewards[which[order[new]], None]
    found = respond(context.mdp.network, context.gaps.scaled, triple[new], reward, price[new])
    answer = np.empty(order.size, np.int64)
    answer[order] = np.cumsum(new) - 1
    return Responses(*(part[answer] for part in found))
