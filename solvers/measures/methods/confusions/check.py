"""The bound that a list of confusions proves. It knows no search, and holds every hypothesis."""

from collections.abc import Sequence
from decimal import Context, Decimal, localcontext
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.certificate import certify_prices
from phistar.solvers.flow.problem import FlowProblem
from phistar.solvers.mdp.dynamic import optimal_values
from phistar.solvers.mdp.network import Network, up_to_stage, up_to_triple
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.measures.evaluation.proofs import Refuted
from phistar.solvers.measures.methods.confusions.contrast import (
    NO_ROWS,
    Contrast,
    Rows,
    Variant,
    contrast,
)
from phistar.solvers.measures.methods.confusions.hypotheses import Hypotheses
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.columns import stacked
from phistar.solvers.numerics.machine import ROUNDOFF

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
    """Its triples and nodes are those of `Hypotheses.model`."""

    weight: float
    order: float | None  # None if it counts by coupling
    mix: float
    changes: tuple[Change, Change]
    rewards: Means | None = None  # of both MDPs, and 0 elsewhere, in place of the MDP's own


class Solved(NamedTuple):
    """The rewards that both MDPs start from, by triple, and their optimal values."""

    rewards: Floats
    q: Floats
    largest: float  # |V*|


def least_episodes(hypotheses: Hypotheses, confusions: Sequence[Confusion]) -> float:
    """Σ μ / V*(Σ μ·k), rounded down. Raises `Refuted` unless each is a confusion."""
    if not confusions:
        return 0.0
    mdp, listed = hypotheses.mdp, []
    solved: dict[int, Solved] = {}  # of the latest rewards, which many confusions may share
    for confusion in confusions:
        if (key := id(confusion.rewards)) not in solved:
            solved = {key: solve(hypotheses, confusion)}
        listed.append(_covering_row(hypotheses, confusion, solved[key]))
    rows = stacked(listed)
    network = up_to_triple(mdp.network, int(rows.row.max(initial=0)))
    rounding = mdp.rounding + ROUNDOFF * (len(confusions) + 16)
    problem = FlowProblem(network, np.ones(len(confusions)), 0, rounding, rows=rows)
    return certify_prices(problem, np.array([confusion.weight for confusion in confusions]))[0]


def _covering_row(
    hypotheses: Hypotheses, confusion: Confusion, solved: Solved
) -> tuple[Ints, Floats]:
    """The live triples that a confusion changes, and its k on them, rounded up."""
    _, order, mix, changes, _ = confusion
    if not ((order is None or 0 < order <= 1) and 0 < mix < 1):
        raise Refuted("A confusion's order must be null or in (0, 1], and its mix in (0, 1).")
    if order == 1 and changes[0].triples.size:
        raise Refuted("A confusion of order 1 must leave its first MDP as it is.")
    found = compare(hypotheses, confusion, solved)
    if not hypotheses.epsilon < found.conflict < np.inf:
        raise Refuted(
            f"A confusion's conflict is {found.conflict:.6g} after rounding, which is not above ε, "
            "so its two MDPs may share an ε-optimal policy."
        )
    triples = named = np.union1d(changes[0].triples, changes[1].triples)
    divergence = found.divergence
    if hypotheses.pooled_counts:  # the last stage's outcomes are observed too
        divergence = divergence.reshape(3, hypotheses.mdp.horizon, -1).max(axis=1)
        triples = np.flatnonzero(np.isin(hypotheses.pair, named))
        named = hypotheses.pair[triples]
    factors = np.array(divergence_factors(order, hypotheses.delta))
    with np.errstate(over="ignore"):
        k = factors[factors > 0] @ (divergence[:, named][factors > 0] + _LEAST_DIVERGENCE)
    if not np.isfinite(k).all():
        raise Refuted("A confusion has an infinite divergence, and so proves nothing.")
    return triples, k


def solve(hypotheses: Hypotheses, confusion: Confusion) -> Solved:
    model, own = hypotheses.model, confusion.rewards
    if (own is not None) != hypotheses.reward_free:
        raise Refuted("A confusion brings rewards if the bound is reward-free, and only then.")
    if own is None:
        assert model.rewards is not None
        return Solved(model.rewards, hypotheses.values[1], hypotheses.largest_value)
    if not ((own.mean >= 0) & (own.mean <= 1)).all():
        raise Refuted("A confusion's rewards must be in [0, 1].")
    triple, mean = _at_all_stages(hypotheses, Change(means=own)).means
    network = up_to_triple(model.network, int(triple.max(initial=0)))
    rewards, q = np.zeros((2, model.live_triples))
    rewards[triple] = mean
    size = network.first_triple[-1]
    values, q[:size] = optimal_values(network, rewards[:size])
    return Solved(rewards, q, float(values.max()))


def first_stages(network: Network, rewards: Floats, q: Floats, last: int) -> tuple[Network, Floats]:
    """The stages up to `last`, and their rewards. Its own are Q*, and stand for the rest."""
    network = up_to_stage(network, last)
    begin, stop = network.first_triple[network.first_node[-2:]]
    return network, np.concatenate((rewards[:begin], q[begin:stop]))


def compare(hypotheses: Hypotheses, confusion: Confusion, solved: Solved) -> Contrast:
    """The two MDPs of a confusion, up to the stage after the last in which they differ."""
    model = hypotheses.model
    for change in confusion.changes:
        _check_change(hypotheses, change)
    changes = [_at_all_stages(hypotheses, change) for change in confusion.changes]
    last = int(model.triple_stage[max(change.triples.max(initial=0) for change in changes)])
    network, rewards = first_stages(model.network, solved.rewards, solved.q, last + 1)
    with np.errstate(all="ignore"):  # what overflows proves nothing
        moved = [_with_means(hypotheses, rewards, change.means) for change in changes]
        first, second = (
            Variant(new, change.rows) for (new, _, _), change in zip(moved, changes, strict=True)
        )
    longest = max(np.bincount(change.rows.triple).max(initial=1) for change in changes)
    rounding = model.rounding + 4 * ROUNDOFF * model.horizon * int(longest)
    found = contrast(network, model.ending, first, second, confusion.mix, rounding, solved.largest)
    for side, (_, divergence, _) in enumerate(moved):
        found.divergence[side, changes[side].means.triple] += divergence
        found.divergence[2, changes[side].means.triple] = 1.0
    lost = hypotheses.reading_error + max(error for _, _, error in moved)
    return found._replace(conflict=found.conflict - lost - ROUNDOFF * abs(found.conflict))


def _at_all_stages(hypotheses: Hypotheses, change: Change) -> Change:
    """With pooled counts, what a change to the pairs is for the model's triples."""
    if not hypotheses.pooled_counts:
        return change
    (triple, successor, probability), means = change
    network, stage = hypotheses.model.network, np.arange(hypotheses.mdp.horizon)[:, None]
    states, pairs, early = network.start.size, int(network.first_row[-1]), stage[:-1]
    successor = np.where(successor == ENDS, ENDS, successor + states * early)
    return Change(
        Rows((triple + pairs * early).ravel(), successor.ravel(), np.tile(probability, early.size)),
        Means((means.triple + pairs * stage).ravel(), np.tile(means.mean, stage.size)),
    )


def _check_change(hypotheses: Hypotheses, change: Change) -> None:
    model, (triple, successor, probability) = hypotheses.model, change.rows
    network, live, named = model.network, hypotheses.live_sites, change.triples
    if (triple if hypotheses.noisy else change.means.triple).size:
        raise Refuted(
            f"A confusion for this bound may change only {hypotheses.unknown.split(',')[0]}."
        )
    if hypotheses.pooled_counts and not np.isin(named, hypotheses.pair).all():
        raise Refuted("A confusion names a pair that is not live.")
    if not triple.size:
        return
    after = model.triple_stage[triple] + 1
    if (
        after.max() == model.horizon
        or (triple[1:] < triple[:-1]).any()
        or not (probability >= 0).all()
    ):
        raise Refuted("A changed row must be of a stage before the last, and never negative.")
    totals = np.bincount(triple, probability)[triple]
    if not ((totals > 0) & (totals < np.inf)).all():
        raise Refuted("A changed row must have a positive, finite sum.")
    ends, site = successor == ENDS, network.site[successor]
    follows = (network.first_node[after] <= successor) & (successor < network.first_node[after + 1])
    row = model.triple_row[triple]
    own = np.where(ends, model.ending[row] > 0, model.has_outcome(row, site))
    allowed = own | np.where(ends, hypotheses.mdp.can_end_early, live[site])
    if not (allowed & (ends | follows)).all():
        raise Refuted(
            "A changed row leads to a state that is not live, or ends an episode that cannot end "
            "early."
        )
    if hypotheses.known_support and probability[~own].any():
        raise Refuted("With a known support, a changed row may lead only where the MDP's own does.")


def _with_means(
    hypotheses: Hypotheses, rewards: Floats, means: Means
) -> tuple[Floats, Floats, float]:
    """The changed rewards, their divergences, and how far their rounding may move a gap."""
    model, triple = hypotheses.model, means.triple
    if not triple.size:
        return rewards, means.mean, 0.0
    weight, error = model.stage_weights[model.triple_stage[triple]], model.reward_error[triple]
    shift = means.mean - hypotheses.given_means[triple]
    changed = rewards.copy()
    changed[triple] += weight * shift
    doubt = np.divide(error, weight, where=error > 0, out=0 * weight)
    divergence = np.square((np.abs(shift) + doubt) / hypotheses.sigma) / 2
    size = float((np.abs(rewards[triple]) + (weight + _LEAST_WEIGHT) * np.abs(shift)).max())
    return changed, divergence, hypotheses.reading_error + 4 * model.rounding * model.horizon * size


@lru_cache(maxsize=1024)
def divergence_factors(order: float | None, delta: float) -> tuple[float, float, float]:
    """What k takes of each row of `Contrast.divergence`: w/d(w) and (1−w)/d(w), or 1/(1 − 2δ).

    For w = 1, they are the limits where the first MDP is M.
    """
    if order is None:
        return 0.0, 0.0, 1 / (1 - 2 * delta)
    with localcontext(Context(prec=70)):
        w, right, wrong = Decimal(order), (1 - Decimal(delta)).ln(), Decimal(delta).ln()
        if order == 1:
            return 0.0, float(1 / ((1 - 2 * Decimal(delta)) * (right - wrong))), 0.0
        affinity = (w * right + (1 - w) * wrong).exp() + (w * wrong + (1 - w) * right).exp()
        distance = max(-affinity.ln() - Decimal("1e-62"), Decimal("1e-999"))
        return float(w / distance), float((1 - w) / distance), 0.0
