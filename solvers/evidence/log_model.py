"""The model that a log suggests. No claim rests on it."""

import math

import numpy as np

from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.log_setting import LogSetting
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.row_sets import RowSets
from phistar.solvers.numerics.arrays import Floats, Ints, lengths
from phistar.solvers.numerics.compiled import kernel

_REWARD_LEVELS = 30
_GUESSES = 4  # outcomes that are made up for each row
_GUESSED, _FADING = 2.0, 5.0  # they count as 2 samples, and as half that once the pair has 5


class LogModel:
    """A posterior. Each row has its own samples, one more from its pair at any stage, and guesses,
    without which a short log would look like an easy problem."""

    def __init__(self, setting: LogSetting, counts: Outcomes, seed: int) -> None:
        known = setting.knowledge
        self._setting, self.seen = setting, counts.totals.round()
        self._recorded = counts.reweighted(counts.weight * (counts.state <= known.row.shape[1]))
        self._borrowed, pair_counts = _from_all_stages(known, self._recorded)
        guesses = _guesses(setting, pair_counts, np.random.default_rng(seed))
        prior = self._borrowed.plus(guesses)
        self.logged = counts.plus(prior._replace(weight=0 * prior.weight))  # with entries for all
        self._weight = counts.plus(prior).weight * (self.logged.state <= known.row.shape[1])
        self.mean = self.logged._replace(weight=self._weight).normalized()

    def drawn(self, random: np.random.Generator) -> Outcomes:
        """With the entries of `logged`. A tenth of the mean keeps small weights from vanishing."""
        return self.mean._replace(
            weight=random.gamma(self._weight) + self._weight / 10
        ).normalized()

    def value(self, policy: Floats) -> float:
        """A row with no samples borrows its pair's, and else counts as the worst."""
        lacking = (self._recorded.totals == 0)[self._borrowed.row]
        model = self._recorded.plus(self._borrowed.reweighted(self._borrowed.weight * lacking))
        return RowSets.exact(self._setting.knowledge, model).lower(policy).start

    def concentrability(self, policy: Floats) -> tuple[float, float]:
        """The largest ratio of the policy's visits to a row to the log's, both by episode. Also
        the chance that it meets a row with no samples, which makes the first infinite."""
        known = self._setting.knowledge
        visits = occupancy(known, self._recorded.normalized(), policy)
        needed = np.bincount(known.cell_row + 1, np.append(visits, 1.0))[1:]
        lost = float(needed @ (self.seen == 0))
        ratio = (self._setting.with_twins(needed) / np.maximum(self.seen, 1)).max() * self.seen[-1]
        return math.inf if lost else float(ratio), lost


def _from_all_stages(known: Knowledge, counts: Outcomes) -> tuple[Outcomes, Floats]:
    """By row, the frequencies of its pair, and their count. The last stage is apart."""
    (_, states, actions), row = known.row.shape, np.arange(known.rows)
    last, pairs = np.isin(row, known.row[-1]), states * actions
    pair = np.append((row % pairs + pairs * last)[:-1], 2 * pairs)
    low, high = known.reward_range  # a few levels keep the rewards of all stages from adding up
    level = (high - low) / _REWARD_LEVELS or 1.0
    reward = (low + ((counts.reward - low) / level).round() * level).clip(low, high)
    by_pair = Outcomes.tally(2 * pairs + 1, pair[counts.row], counts.state, reward, counts.weight)
    found, support = by_pair.normalized().taken(pair), _support_by_row(known)
    if support.state.size:
        allowed = np.isin(*(one.row * (states + 1) + one.state for one in (found, support)))
        found = found.reweighted(found.weight * (allowed | last[found.row]))
    return found, by_pair.totals[pair]


def _guesses(setting: LogSetting, pair_counts: Floats, random: np.random.Generator) -> Outcomes:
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
    weight = _GUESSED / _GUESSES / (1 + pair_counts[row] / _FADING)
    return Outcomes.tally(known.rows, row, state, reward, weight)


def _support_by_row(known: Knowledge) -> Outcomes:
    cell = np.full(known.rows + 1, -1)
    cell[known.cell_row] = np.arange(known.cell_row.size)
    return known.support.taken(cell[:-1])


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
