"""A model to plan with, from counts. It only steers, so it may borrow what no claim could."""

from functools import reduce

import numpy as np

from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.table import ENDS, Table
from phistar.solvers.numerics.arrays import Floats, Ints, lengths

_REWARD_BINS = 16  # rewards within a bin are replaced by their mean
_GUESSED_STATES = 4  # where a row with no data is taken to lead
_MOST_BORROWED = 50  # samples, times the root of a row's own, so that its own prevail in the end


def pseudo_counts(knowledge: Knowledge, counts: Outcomes, guess: Outcomes | None) -> Outcomes:
    """By row: its counts, with those of its pair at all stages and of a guess, which is a model by
    cell, as far as they fit."""
    cell_row, rows = knowledge.cell_row, knowledge.rows
    cell = np.full(rows, -1)
    cell[cell_row[cell_row >= 0][::-1]] = np.flatnonzero(cell_row >= 0)[::-1]  # each row's first
    pairs = knowledge.row[0].size
    pair = np.where(cell == cell_row.size - 1, pairs, np.where(cell < 0, -1, cell % pairs))
    # After the last stage, a lab's episodes all seem to end, so its outcomes say nothing of others.
    last = cell // pairs == len(knowledge.row) - 1
    pair[last] = -1
    own = _binned(knowledge, counts.row, *counts[1:], rows)
    earlier = own.reweighted(own.weight * ~last[own.row])
    others = _binned(knowledge, pair[earlier.row], *earlier[1:], pairs + 1).taken(pair)
    sources = [own, _borrowed(knowledge, earlier, others, cell, others.totals)]
    if guess:
        sources.append(_borrowed(knowledge, earlier, guess.taken(cell), cell, np.inf))
    if known := np.flatnonzero(knowledge.start).tolist():
        entries = np.full(len(known), rows - 1), np.array(known), np.zeros(len(known))
        sources.append(Outcomes.tally(rows, *entries, 1e12 * knowledge.start[known]))
    empty = (cell >= 0) & (sum(source.totals for source in sources) == 0)
    sources.append(_arbitrary(knowledge, np.where(empty, cell, -1)))
    whole = reduce(Outcomes.plus, sources)
    return _binned(knowledge, whole.row, *whole[1:], rows)


def as_mdp(knowledge: Knowledge, model: Outcomes) -> MDP:
    """Its transitions. An episode that would end before it begins starts anywhere instead."""
    shape, (stage, state, action) = knowledge.row.shape, np.nonzero(knowledge.row >= 0)
    acts = np.pad((knowledge.row >= 0).any(axis=2), (0, 1))
    rows, start = model.taken(np.flatnonzero(knowledge.row >= 0)), knowledge.given(model).start
    start = start * acts[0] if start[acts[0]].any() else acts[0] / acts[0].sum()
    next_state = np.where(acts[stage[rows.row] + 1, rows.state], rows.state, ENDS)
    outcomes = rows.first, next_state, rows.weight
    return MDP.from_table(Table.of(shape, (stage, state, action), outcomes, start=start))


def _binned(
    knowledge: Knowledge, row: Ints, state: Ints, reward: Floats, weight: Floats, rows: int
) -> Outcomes:
    low, high = knowledge.reward_range
    bins = np.floor((reward - low) * (_REWARD_BINS / (high - low))) if high > low else 0 * reward
    total, earned = (Outcomes.tally(rows, row, state, bins, w) for w in (weight, weight * reward))
    mean = earned.weight / np.maximum(total.weight, 1e-300)
    return total._replace(reward=mean).reweighted(total.weight)


def _borrowed(
    knowledge: Knowledge, own: Outcomes, prior: Outcomes, cell: Ints, most: Floats | float
) -> Outcomes:
    """The prior as counts: as many as a Dirichlet needs to match the χ² of `own` against it."""
    stage = (cell // knowledge.row[0].size + 1) % (len(knowledge.row) + 1)  # 0 follows the start
    prior = prior.reweighted(prior.weight * knowledge.possible[stage[prior.row], prior.state])
    if not prior.state.size:
        return prior
    prior, n, width = prior.normalized(), own.totals, knowledge.possible.shape[1]
    keys, index = np.unique(
        np.append(own.row * width + own.state, prior.row * width + prior.state), return_inverse=True
    )
    seen = np.bincount(index[: own.state.size], own.weight, keys.size)
    expected = np.bincount(index[own.state.size :], prior.weight, keys.size) * n[keys // width]
    freedom = np.maximum(np.bincount(keys // width, minlength=n.size) - 1, 0) * (n > 0)
    excess = np.sum((seen - expected) ** 2 / np.maximum(expected, 0.5)) - freedom.sum()
    strength = max(freedom @ n, 1.0) / max(excess, 1e-9)
    counts = np.minimum(np.minimum(max(strength, 0.5), most), _MOST_BORROWED * np.sqrt(n + 1))
    return prior.reweighted(prior.weight * counts[prior.row])


def _arbitrary(knowledge: Knowledge, cells: Ints) -> Outcomes:
    """For each cell that is not -1, one count in all: on its support, or on some allowed states."""
    support = knowledge.support.taken(cells)
    rows = np.flatnonzero((cells >= 0) & (lengths(support.first) == 0)).repeat(_GUESSED_STATES)
    stage = (cells[rows] // knowledge.row[0].size + 1) % (len(knowledge.row) + 1)
    allowed, (_, states) = knowledge.possible.sum(axis=1), np.nonzero(knowledge.possible)
    drawn = np.random.default_rng(0).integers(np.maximum(allowed[stage], 1))
    chosen = states[np.minimum((allowed.cumsum() - allowed)[stage] + drawn, states.size - 1)]
    row, state = np.append(support.row, rows), np.append(support.state, chosen)
    reward = np.full(row.size, sum(knowledge.reward_range) / 2)
    return Outcomes.tally(cells.size, row, state, reward).normalized()
