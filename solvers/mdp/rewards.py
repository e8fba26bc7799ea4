"""How a table's rewards count in values, and how far rounding may have moved them.

At stage h, a row counts γ^h·r. At the last stage it also counts γ^H times the mean terminal reward
of its outcomes. r may itself be a mean over outcomes.
"""

import sys

import numpy as np

from phistar.solvers.mdp.table import Table, row_sums
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.machine import ROUNDOFF


def stage_weights(table: Table) -> Floats:
    """γ^h, for h from 0 to H."""
    return np.asarray(table.discount ** np.arange(table.horizon + 1.0))


def counted_rewards(table: Table, stage: Ints, row: Ints) -> Floats:
    assert table.reward is not None
    final = None if table.terminal_reward is None else row_means(table, final_rewards(table))
    return _weighted(table, stage, row, table.reward, final, stage_weights(table))


def reward_errors(table: Table, stage: Ints, row: Ints) -> Floats:
    """Bounds the error of `counted_rewards`. In a mean, it goes by the terms, which may cancel."""
    assert table.reward is not None
    roundings = (2 * np.diff(table.first_outcome) + 6) * ROUNDOFF
    size, error, final = np.abs(table.reward), np.zeros(table.state.size), None
    if table.outcome_reward is not None:
        size = row_means(table, np.abs(table.outcome_reward))
        paid = row_sums(table.first_outcome, np.abs(table.outcome_reward)) > 0
        error = roundings * size + sys.float_info.min * paid
    # Below the normal numbers, a weight has lost its digits.
    weights = stage_weights(table) + sys.float_info.min / ROUNDOFF
    final_error = None
    if table.terminal_reward is not None:
        final = row_means(table, np.abs(final_rewards(table)))
        final_error = roundings * final
    errors = _weighted(table, stage, row, error, final_error, weights)
    if table.discount < 1 or final is not None:
        # γ is a rounded decimal, whose error grows with the power.
        steps = stage + 5 if table.discount < 1 else stage == table.horizon - 1
        errors += steps * ROUNDOFF * _weighted(table, stage, row, size, final, weights)
    return errors


def final_rewards(table: Table) -> Floats:
    """By outcome, the terminal reward that it leads to."""
    assert table.terminal_reward is not None
    return np.append(table.terminal_reward, 0.0)[table.final_states()]


def row_means(table: Table, values: Floats) -> Floats:
    """From outcomes to rows, on the last axis. Exact where a row's values are equal; 0 if none."""
    first = table.first_outcome
    filled = np.flatnonzero(np.diff(first))
    means = row_sums(first, table.shares() * values)
    ends = (end.reduceat(values, first[filled], axis=-1) for end in (np.minimum, np.maximum))
    means[..., filled] = np.clip(means[..., filled], *ends)
    return means


def _weighted(
    table: Table, stage: Ints, row: Ints, each: Floats, final: Floats | None, weights: Floats
) -> Floats:
    total = weights[stage] * (each[row] if each.ndim == 1 else each[stage, row])
    if final is not None:
        total += (stage == table.horizon - 1) * (weights[-1] * final[row])
    return total
