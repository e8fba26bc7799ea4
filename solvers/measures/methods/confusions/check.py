"""The bound that a list of confusions proves. It knows no search, and holds every hypothesis."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np

from phistar.solvers.flow.certificate import certify_prices
from phistar.solvers.flow.covering.rows import stacked
from phistar.solvers.flow.problem import FlowProblem
from phistar.solvers.mdp.dynamic import optimal_values
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network, up_to_stage
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.measures.evaluation.proofs import Refuted
from phistar.solvers.measures.methods.confusions.contrast import (
    NO_ROWS,
    Contrast,
    Rows,
    Variant,
    contrast,
)
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.machine import ROUNDOFF

Unknown = Literal["transitions", "rewards", "transitions, for any rewards"]

_LEAST_DIVERGENCE = 1e-300  # of a triple that is changed at all; more than can underflow
_LEAST_WEIGHT = 1e-290  # below it, the error of γ^h is absolute, and no longer relative


class Means(NamedTuple):
    """Undiscounted mean rewards of some triples."""

    triple: Ints  # increasing
    mean: Floats


NO_MEANS = Means(np.empty(0, np.int64), np.empty(0))


class Change(NamedTuple):
    rows: Rows = NO_ROWS
    means: Means = NO_MEANS

    @property
    def triples(self) -> Ints:
        return np.concatenate((self.rows.triple, self.means.triple))


class Confusion(NamedTuple):
    weight: float
    order: float
    mix: float
    changes: tuple[Change, Change]
    rewards: Means | None = None  # of both MDPs, and 0 elsewhere, in place of the MDP's own


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """The bound is on learners that are (ε,δ)-PAC whatever `unknown` is."""

    mdp: MDP
    unknown: Unknown
    epsilon: float
    delta: float
    sigma: float

    @property
    def reward_free(self) -> bool:
        return self.unknown == "transitions, for any rewards"

    @cached_property
    def obstacle(self) -> str | None:
        """Why there can be no confusion, if that is plain."""
        network = self.mdp.network
        if self.mdp.live_triples == network.site.size:
            return "No state has a choice of actions, so there is nothing to learn."
        early = network.first_node[-2]
        if self.unknown != "rewards" and network.first_triple[early] == early:
            return "No choice of actions is followed by a transition, so none has to be learned."
        return None

    @cached_property
    def given_means(self) -> Floats:
        mdp, reward = self.mdp, self.mdp.table.reward
        assert reward is not None
        row = mdp.table_row[mdp.triple_row]
        return reward[row] if reward.ndim == 1 else reward[mdp.triple_stage, row]

    @cached_property
    def _values(self) -> tuple[Floats, float]:
        assert self.mdp.rewards is not None
        values, q = optimal_values(self.mdp.network, self.mdp.rewards)
        return q, float(np.abs(values).max())

    @property
    def largest_value(self) -> float:
        return 0.0 if self.reward_free else self._values[1]

    @cached_property
    def reading_error(self) -> float:
        """How far the reader's rounding may move a policy's gap."""
        if self.reward_free:
            return 0.0
        return 2.01 * float(np.maximum.reduceat(self.mdp.reward_error, self.mdp.stage_starts).sum())

    def up_to(self, stage: int) -> tuple[Network, Floats]:
        """The first stages, and their rewards. Those of the last are Q*, and stand for the rest."""
        mdp = self.mdp
        last, stop = mdp.first_triple_of_stage[stage : stage + 2]
        if self.reward_free:
            return up_to_stage(mdp.network, stage), np.zeros(stop)
        assert mdp.rewards is not None
        rewards = np.append(mdp.rewards[:last], self._values[0][last:stop])
        return up_to_stage(mdp.network, stage), rewards


def least_episodes(hypotheses: Hypotheses, confusions: Sequence[Confusion]) -> float:
    """Σ μ / V*(Σ μ·k), rounded down. Raises `Refuted` unless each is a confusion."""
    if not confusions:
        return 0.0
    mdp = hypotheses.mdp
    rows = stacked([covering_row(hypotheses, confusion) for confusion in confusions])
    network = up_to_stage(mdp.network, int(mdp.triple_stage[rows.row.max(initial=0)]))
    rounding = mdp.rounding + ROUNDOFF * (len(confusions) + 16)
    problem = FlowProblem(network, np.ones(len(confusions)), 0, rounding, rows=rows)
    return certify_prices(problem, np.array([confusion.weight for confusion in confusions]))[0]


def covering_row(hypotheses: Hypotheses, confusion: Confusion) -> tuple[Ints, Floats]:
    """The triples that a confusion changes, and its k on them, rounded up."""
    _, order, mix, changes, _ = confusion
    if not (0 < order <= 1 and 0 < mix < 1):
        raise Refuted("A confusion's order must be in (0, 1], and its mix in (0, 1).")
    if order == 1 and changes[0].triples.size:
        raise Refuted("A confusion of order 1 must leave its first MDP as it is.")
    found = compare(hypotheses, confusion)
    if not hypotheses.epsilon < found.conflict < np.inf:
        raise Refuted(
            f"A confusion's conflict is {found.conflict:.6g} after rounding, which is not above ε, "
            "so its two MDPs may share an ε-optimal policy."
        )
    changed = np.zeros(found.divergence.shape[1], np.bool_)
    changed[changes[0].triples] = changed[changes[1].triples] = True
    triples = changed.nonzero()[0]
    with np.errstate(over="ignore"):
        k = np.array(_shares(order, hypotheses.delta)) @ (
            found.divergence[:, triples] + _LEAST_DIVERGENCE
        )
    if not np.isfinite(k).all():
        raise Refuted("A confusion has an infinite divergence, and so proves nothing.")
    return triples, k


def compare(hypotheses: Hypotheses, confusion: Confusion) -> Contrast:
    """The two MDPs of a confusion, up to the last stage in which they differ."""
    mdp, changes, own = hypotheses.mdp, confusion.changes, confusion.rewards
    if (own is not None) != hypotheses.reward_free:
        raise Refuted("A confusion brings rewards if the bound is reward-free, and only then.")
    for change in changes:
        _check_change(hypotheses, change)
    touched = [change.triples for change in changes] + ([own.triple] if own else [])
    last = int(mdp.triple_stage[max(triples.max(initial=0) for triples in touched)])
    network, rewards = hypotheses.up_to(min(last + 1, mdp.horizon - 1))
    if own:
        if not ((own.mean >= 0) & (own.mean <= 1)).all():
            raise Refuted("A confusion's rewards must be in [0, 1].")
        rewards[own.triple] = own.mean
    with np.errstate(all="ignore"):  # what overflows proves nothing
        moved = [_with_means(hypotheses, rewards, change.means) for change in changes]
        first, second = (
            Variant(new, change.rows) for (new, _, _), change in zip(moved, changes, strict=True)
        )
    longest = max(np.bincount(change.rows.triple).max(initial=1) for change in changes)
    rounding = mdp.rounding + 4 * ROUNDOFF * mdp.horizon * int(longest)
    found = contrast(
        network, mdp.ending, first, second, confusion.mix, rounding, hypotheses.largest_value
    )
    for side, (_, divergence, _) in enumerate(moved):
        found.divergence[side, changes[side].means.triple] += divergence
    lost = hypotheses.reading_error + max(error for _, _, error in moved)
    return found._replace(conflict=found.conflict - lost - ROUNDOFF * abs(found.conflict))


def _check_change(hypotheses: Hypotheses, change: Change) -> None:
    mdp, (triple, successor, probability) = hypotheses.mdp, change.rows
    if (triple if hypotheses.unknown == "rewards" else change.means.triple).size:
        raise Refuted(
            f"A confusion for this bound may change only {hypotheses.unknown.split(',')[0]}."
        )
    if not triple.size:
        return
    after = mdp.triple_stage[triple] + 1
    if (
        after.max() == mdp.horizon
        or (triple[1:] < triple[:-1]).any()
        or not (probability >= 0).all()
    ):
        raise Refuted("A changed row must be of a stage before the last, and never negative.")
    totals = np.bincount(triple, probability)[triple]
    if not ((totals > 0) & (totals < np.inf)).all():
        raise Refuted("A changed row must have a positive, finite sum.")
    first_node = mdp.network.first_node
    live = (first_node[after] <= successor) & (successor < first_node[after + 1])
    if not (live | ((successor == ENDS) & mdp.can_end_early)).all():
        raise Refuted(
            "A changed row may lead only to a state that is live at the next stage, or to the end "
            "if episodes can end early."
        )


def _with_means(
    hypotheses: Hypotheses, rewards: Floats, means: Means
) -> tuple[Floats, Floats, float]:
    """The changed rewards, their divergences, and how far their rounding may move a gap."""
    mdp, triple = hypotheses.mdp, means.triple
    if not triple.size:
        return rewards, means.mean, 0.0
    weight = mdp.stage_weights[mdp.triple_stage[triple]]
    shift = means.mean - hypotheses.given_means[triple]
    changed = rewards.copy()
    changed[triple] += weight * shift
    doubt = np.divide(
        mdp.reward_error[triple], weight, where=mdp.reward_error[triple] > 0, out=0 * weight
    )
    divergence = np.square((np.abs(shift) + doubt) / hypotheses.sigma) / 2
    size = float((np.abs(rewards[triple]) + (weight + _LEAST_WEIGHT) * np.abs(shift)).max())
    return changed, divergence, hypotheses.reading_error + 4 * mdp.rounding * mdp.horizon * size


@lru_cache(maxsize=1024)
def _shares(order: float, delta: float) -> tuple[float, float]:
    """w/d(w) and (1−w)/d(w); for w = 1, their limits where the first MDP is M."""
    with localcontext(Context(prec=70)):
        w, right, wrong = Decimal(order), (1 - Decimal(delta)).ln(), Decimal(delta).ln()
        if order == 1:
            return 0.0, float(1 / ((1 - 2 * Decimal(delta)) * (right - wrong)))
        affinity = (w * right + (1 - w) * wrong).exp() + (w * wrong + (1 - w) * right).exp()
        distance = max(-affinity.ln() - Decimal("1e-62"), Decimal("1e-999"))
        return float(w / distance), float((1 - w) / distance)
