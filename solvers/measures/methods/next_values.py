"""The mean and the variance of a value at the next stage. An episode that has ended is worth 0."""

import math

import numpy as np

from phistar.solvers.mdp.dynamic import deviations, optimal_values
from phistar.solvers.mdp.gaps import WRITTEN, levelled_rewards
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.rewards import final_rewards, row_means, stage_weights
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import Bracket

_UNDERFLOW = 1e-155  # more than a deviation can lose where its squares underflow


def reward_ends(mdp: MDP) -> Floats:
    """Levelled rewards, moved down and up so far that a pass over each bounds the true values."""
    assert mdp.rewards is not None
    rewards = levelled_rewards(mdp)
    slack = mdp.rounding * np.abs(rewards) + WRITTEN * np.abs(mdp.rewards) + mdp.reward_error
    return np.array([rewards - slack, rewards + slack])


def next_means(mdp: MDP, by_node: Floats) -> Floats:
    """p·value, by triple."""
    return deviations(mdp.network, mdp.ending, by_node, np.zeros(mdp.live_triples)).mean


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
    own = deviations(mdp.network, mdp.ending, low, next_means(mdp, low))
    doubt = deviations(mdp.network, mdp.ending, high - low, np.zeros(mdp.live_triples))
    # Both the values and their mean are off.
    deviation, error = np.sqrt(own.mean_square), 2 * np.sqrt(doubt.mean_square)
    tied = own.largest <= 2 * doubt.largest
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
