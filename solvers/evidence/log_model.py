"""The model that a log suggests. No claim rests on it."""

import math
from typing import Any

import numpy as np

from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.log_setting import LogSetting
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.row_sets import RowSets
from phistar.solvers.numerics.arrays import Floats, Ints, lengths
from phistar.solvers.numerics.compiled import kernel

_BORROWED = 8  # the most outcomes that a row takes from its pair at other stages
_GUESSES = 4  # outcomes that are made up for each row
_GUESSED, _FADING = 2.0, 5.0  # they count as 2 samples, and as half that once the pair has 5


class LogModel:
    """`plain` has each row's frequencies, or its pair's if it has none, or else no outcomes."""

    def __init__(self, setting: LogSetting, counts: Outcomes) -> None:
        known = setting.knowledge
        self._setting, self._counts, self.seen = setting, counts, counts.totals.round()
        self._own = counts.reweighted(counts.weight * (counts.state <= known.row.shape[1]))
        self._borrowed, self._pair_counts = _from_all_stages(known, self._own)
        self.mostly_guessed = self._pair_counts < _FADING  # by row
        lacking = np.where(self._own.totals == 0, np.arange(known.rows), -1)
        self.plain = self._own.normalized().plus(self._borrowed.taken(lacking))

    def posterior(self, seed: int) -> tuple[Outcomes, Floats]:
        """Dirichlet weights, and the log's count of each of their outcomes.

        A row has its own samples, one more from its pair, and guesses, without which a short log
        would look like an easy problem.
        """
        known, counts = self._setting.knowledge, self._counts
        guesses = _guesses(self._setting, self._pair_counts, np.random.default_rng(seed))
        parts: Any = (counts.row, *counts[1:]), (self._borrowed.row, *self._borrowed[1:]), guesses
        row, state, reward, weight = map(np.concatenate, zip(*parts, strict=True))
        found = Outcomes.tally(
            known.rows, row, state, reward, weight * (state <= known.row.shape[1])
        )
        weight[counts.state.size :] = 0.0
        return found, Outcomes.tally(known.rows, row, state, reward, weight).weight

    def value(self, policy: Floats) -> float:
        """A pair that was never tried counts as the worst."""
        return RowSets.exact(self._setting.knowledge, self.plain).lower(policy).start

    def concentrability(self, policy: Floats) -> tuple[float, float]:
        """The largest ratio of the policy's visits to a row to the log's, both by episode. Also
        the chance that it meets a row with no samples, which makes the first infinite."""
        known = self._setting.knowledge
        needed = by_row(known, occupancy(known, self._own.normalized(), policy))
        lost = float(needed @ (self.seen == 0))
        ratio = (self._setting.with_twins(needed) / np.maximum(self.seen, 1)).max() * self.seen[-1]
        return math.inf if lost else float(ratio), lost


def _from_all_stages(known: Knowledge, counts: Outcomes) -> tuple[Outcomes, Floats]:
    """By row, the frequencies of its pair, and their count. The last stage is apart."""
    (_, states, actions), row = known.row.shape, np.arange(known.rows)
    last, pairs = np.isin(row, known.row[-1]), states * actions
    pair = np.append((row % pairs + pairs * last)[:-1], 2 * pairs)
    by_pair = Outcomes.tally(2 * pairs + 1, pair[counts.row], *counts[1:])
    shares = by_pair.normalized().weight
    sampled = np.diff(np.round(shares.cumsum() * _BORROWED), prepend=0) / _BORROWED
    few = (lengths(by_pair.first) <= _BORROWED)[by_pair.row]
    found = by_pair.reweighted(np.where(few, shares, sampled)).taken(pair)
    support = _support_by_row(known)
    if support.state.size:
        allowed = np.isin(*(one.row * (states + 1) + one.state for one in (found, support)))
        found = found.reweighted(found.weight * (allowed | last[found.row]))
    return found.normalized(), by_pair.totals[pair]


def _guesses(
    setting: LogSetting, pair_counts: Floats, random: np.random.Generator
) -> tuple[Ints, Ints, Floats, Floats]:
    known, end = setting.knowledge, setting.knowledge.row.shape[1]
    row, support = np.arange(known.rows).repeat(_GUESSES), _support_by_row(known)
    state = random.integers(end + 1, size=row.size)
    reward = random.choice(known.reward_range, row.size) * (row < known.rows - 1)
    if setting.capped:  # then an episode cannot be paid in full again and again
        state[random.random(row.size) < 1 / _GUESSES] = end
    listed = row[known_here := lengths(support.first)[row] > 0]
    state[known_here] = support.state[random.integers(*support.first[[listed, listed + 1]])]
    state[np.isin(row, known.row[-1])] = end
    reward[setting.capped & (state < end)] = np.clip(0.0, *known.reward_range)
    return row, state, reward, _GUESSED / _GUESSES / (1 + pair_counts[row] / _FADING)


def _support_by_row(known: Knowledge) -> Outcomes:
    cell = np.full(known.rows + 1, -1)
    cell[known.cell_row] = np.arange(known.cell_row.size)
    return known.support.taken(cell[:-1])


def by_row(known: Knowledge, visits: Floats) -> Floats:
    """One episode's visits, with that to the start."""
    return np.bincount(known.cell_row + 1, np.append(visits, 1.0))[1:].astype(np.float64)


def occupancy(known: Knowledge, model: Outcomes, policy: Floats) -> Floats:
    """`[h][s][a]`, in a model by row. Episodes stop at a row that has no outcomes."""
    return _occupancy(known.row, model, np.array(policy, order="C"))


@kernel
def _occupancy(row: Ints, model: Outcomes, policy: Floats) -> Floats:
    """In place of the policy."""
    (first, state, _, chance), (horizon, states, actions) = model, row.shape
    mass = np.zeros((horizon + 1, states + 2))
    for k in range(first[-2], first[-1]):
        mass[0, state[k]] += chance[k]
    for h in range(horizon):
        for s in range(states):
            for a in range(actions):
                policy[h, s, a] *= mass[h, s] * (row[h, s, a] >= 0)
                if policy[h, s, a] > 0:
                    for k in range(first[row[h, s, a]], first[row[h, s, a] + 1]):
                        mass[h + 1, state[k]] += policy[h, s, a] * chance[k]
    return policy
