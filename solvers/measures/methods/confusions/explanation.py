"""The heaviest confusion of a bound, in words."""

from collections.abc import Sequence

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import up_to_triple
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.measures.evaluation.inputs import Triple
from phistar.solvers.measures.methods.confusions.check import (
    Change,
    Confusion,
    Means,
    compare,
    solve,
)
from phistar.solvers.measures.methods.confusions.contrast import Rows
from phistar.solvers.measures.methods.confusions.hypotheses import Hypotheses
from phistar.solvers.measures.methods.confusions.shifts import greedy_flow
from phistar.solvers.numerics.arrays import Floats

_NEAR_TIE = 1 - 1e-6  # the first of near ties is named, whichever way a machine rounds
_LARGE = 1e100  # stands for the infinite divergence of a row that drops an outcome


def explain(hypotheses: Hypotheses, confusions: Sequence[Confusion]) -> tuple[str, ...]:
    total = sum(confusion.weight for confusion in confusions)
    if not total > 0:
        return ()
    mdp, heaviest = hypotheses.model, max(confusions, key=lambda confusion: confusion.weight)
    found = compare(hypotheses, heaviest, solve(hypotheses, heaviest))
    network = up_to_triple(mdp.network, found.q.shape[1] - 1)
    values = np.maximum.reduceat(found.q[:2], network.first_triple[:-1], axis=1)
    policies = found.q[:2].copy()
    flows = np.array([greedy_flow(network, *side) for side in zip(values, policies, strict=True)])
    under = _under(mdp, heaviest.rewards) if heaviest.rewards else ""
    sentences = [
        f"A learner must tell apart two MDPs that share no ε-optimal policy{under}. This pair is "
        f"the heaviest of {len(confusions):,}, with {heaviest.weight / total:.1%} of the weight."
    ]
    weights = np.minimum(found.divergence, _LARGE) * flows.sum(axis=0)
    if hypotheses.pooled_counts:
        weights = weights.reshape(3, mdp.horizon, -1).sum(axis=1)
    for side, name in enumerate(("first", "second")):
        sentences.append(_change(hypotheses, name, heaviest.changes[side], weights[side]))
    # The node where it costs most to play the other MDP's best action.
    losses = values[:, mdp.triple_node[: flows.shape[1]]] - found.q[:2]
    node = mdp.triple_node[_first_largest((flows[::-1] * losses).sum(axis=0))]
    first, stop = network.first_triple[node : node + 2]
    one, two = (Triple.live(mdp, first + policy[first:stop].argmax()) for policy in policies)
    return *sentences, (
        f"Then {one.name(mdp)} is best in the first, and {mdp.table.name_action(two.action)} is "
        "best there in the second."
    )


def _under(mdp: MDP, rewards: Means) -> str:
    triple, mean = rewards
    paid = np.bincount(mdp.triple_state[triple], mean).astype(np.float64)
    return (
        f", under rewards in [0, 1] on {triple.size:,} triples that pay most in "
        f"{mdp.table.name_state(_first_largest(paid))}"
    )


def _change(hypotheses: Hypotheses, name: str, change: Change, weight: Floats) -> str:
    mdp, changed = hypotheses.model, np.unique(change.triples)
    if not changed.size:
        return f"The {name} is this MDP itself."
    x = int(changed[_first_largest(weight[changed])])
    if change.means.triple.size:
        what, how = "mean reward", "the mean goes"
        before, after = hypotheses.given_means[x], change.means.mean[change.means.triple == x][0]
    else:
        what = "transition row"
        how, before, after = _largest_gain(mdp, x, change.rows)
    count = (
        f"1 {what} changes: at"
        if changed.size == 1
        else f"{changed.size:,} {what}s change. Most of all, at"
    )
    place = Triple.live(mdp, x).name(mdp)
    if hypotheses.pooled_counts:
        place = f"every stage, {mdp.table.name_row(mdp.table_row[x])}"
    return (
        f"In the {name}, {count} {place}, {how} from {before:.4g} to {after:.4g} "
        f"({after - before:+.2g})."
    )


def _largest_gain(mdp: MDP, x: int, rows: Rows) -> tuple[str, float, float]:
    network, row, own = mdp.network, mdp.triple_row[x], rows.triple == x
    outcomes = slice(*network.first_outcome[row : row + 2])
    by_site = dict(
        zip(network.successor[outcomes].tolist(), network.probability[outcomes], strict=True)
    )
    nodes, place = np.unique(rows.successor[own], return_inverse=True)
    after = np.bincount(place, rows.probability[own]) / rows.probability[own].sum()
    before = np.array([by_site.get(site, 0.0) for site in network.site[nodes].tolist()])
    before[nodes == ENDS] = mdp.ending[row]
    most = _first_largest(after - before)
    state = mdp.node_state[nodes[most]] if nodes[most] != ENDS else None
    outcome = "ending" if state is None else mdp.table.name_state(state)
    return f"the chance of {outcome} goes", before[most], after[most]


def _first_largest(values: Floats) -> int:
    return int(np.argmax(values >= _NEAR_TIE * values.max()))
