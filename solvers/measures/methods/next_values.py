"""The mean and the variance of a value at the next stage. An episode that has ended is worth 0."""

import math

import numpy as np

from phistar.solvers.mdp.dynamic import optimal_values
from phistar.solvers.mdp.gaps import WRITTEN, levelled_rewards
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network
from phistar.solvers.mdp.rewards import final_rewards, row_means, stage_weights
from phistar.solvers.numerics.arrays import Floats, frozen
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.compiled import kernel

_UNDERFLOW = 1e-155  # more than a deviation can lose where its squares underflow


def reward_ends(mdp: MDP) -> Floats:
    """Levelled rewards, moved down and up so far that a pass over each bounds the true values."""
    assert mdp.rewards is not None
    rewards = levelled_rewards(mdp)
    slack = mdp.rounding * np.abs(rewards) + WRITTEN * np.abs(mdp.rewards) + mdp.reward_error
    return np.array([rewards - slack, rewards + slack])


def next_means(network: Network, by_node: Floats) -> Floats:
    """p·value, by triple."""
    none = frozen(np.empty(0), np.float64)
    return _next_sums(network, frozen(by_node, np.float64), none)[0]


def largest_variance(mdp: MDP) -> Bracket:
    """Of V* at the next stage, over the live triples. Next values that all tie have none."""
    table = mdp.table
    ends = np.array([optimal_values(mdp.network, end)[0] for end in reward_ends(mdp)])
    final = np.zeros(0) if table.terminal_reward is None else final_rewards(table)
    final = final * stage_weights(table)[-1]
    unit = float(max(np.abs(ends).max(), np.abs(final).max(initial=0.0))) or 1.0
    if not math.isfinite(unit):
        return Bracket(0.0, math.inf)
    low, high = ends / unit
    deviation, farthest = _deviations(mdp, low, next_means(mdp.network, low))
    # Both the values and their mean are off.
    error, tie = 2 * _deviations(mdp, high - low, np.zeros(mdp.live_triples))
    tied = farthest <= tie
    if final.size:
        last = slice(mdp.first_triple_of_stage[-2], None)
        rows, final = mdp.table_row[mdp.triple_row[last]], final / unit
        centred = final - np.repeat(row_means(table, final), np.diff(table.first_outcome))
        deviation[last] = np.sqrt(row_means(table, centred**2))[rows]
        error[last] = mdp.rounding * np.sqrt(row_means(table, final**2))[rows]
        tied[last] = row_means(table, np.sign(centred) ** 2)[rows] == 0
    deviation, error = np.where(tied, 0.0, (deviation, error + _UNDERFLOW))
    least, most = max(float((deviation - error).max()), 0.0), float((deviation + error).max())
    found = Bracket(least, most).widened(mdp.rounding) * Bracket(unit, unit)
    return found * found


def _deviations(mdp: MDP, by_node: Floats, centre: Floats) -> Floats:
    """Two rows by triple: the next value's root mean square distance from a centre, and largest."""
    ended = np.where(mdp.triple_stage < mdp.horizon - 1, mdp.ending[mdp.triple_row], 0.0)
    squares, farthest = _next_sums(
        mdp.network, frozen(by_node, np.float64), frozen(centre, np.float64)
    )
    farthest = np.maximum(farthest, np.abs(centre) * (ended > 0))
    return np.array([np.sqrt(squares + ended * centre**2), farthest])


@kernel
def _next_sums(network: Network, value: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """By triple, Σ p·(value − centre)² and max |value − centre|. With no centres, Σ p·value."""
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    sums, farthest = np.zeros(first_triple[-1]), np.zeros(first_triple[-1])
    later = np.zeros(first_row.size - 1)
    for h in range(first_node.size - 2):
        for node in range(first_node[h + 1], first_node[h + 2]):
            later[site[node]] = value[node]
        for node in range(first_node[h], first_node[h + 1]):
            row = first_row[site[node]]
            for triple in range(first_triple[node], first_triple[node + 1]):
                for k in range(first_outcome[row], first_outcome[row + 1]):
                    term = later[successor[k]]
                    if centre.size:
                        farthest[triple] = max(farthest[triple], abs(term - centre[triple]))
                        term = (term - centre[triple]) ** 2
                    sums[triple] += probability[k] * term
                row += 1
    return sums, farthest
