"""What is declared of the process behind a log, and the log's counts under that."""

from typing import Any, NamedTuple, Self

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.inputs.logs.episodes import Log
from phistar.solvers.inputs.logs.labels import Labels
from phistar.solvers.numerics.arrays import Floats, Ints

Range = tuple[float, float]
_SUMMING = 1e-6  # how far, relative to its range, rounding may take a logged return outside it


class LogSetting(NamedTuple):
    """Logs often lack the state after the last stage, so it is never used. With pooled counts, a
    pair thus has a second row for that stage, which gets only the rewards, but those of all."""

    knowledge: Knowledge
    pooled: bool
    ahead: Floats  # [h][2]: of the sum from h on of the observed rewards, or else of known means
    values: Range  # of every policy
    capped: bool  # whether the return's range says more than the rewards' does

    @classmethod
    def of(
        cls, known: Knowledge, pooled: bool, reward_range: Range | None, return_range: Range | None
    ) -> Self:
        """Adds what the ranges imply for each stage. `known.weight` must be γ^h."""
        row, available = known.row.copy(), known.row >= 0
        if pooled := pooled and len(row) > 1:
            row[-1] += row[-1].size * available[-1]
        limits = np.array(return_range or (-np.inf, np.inf))
        ahead = np.tile([-np.inf, np.inf], (len(row), 1))
        capped = False
        if reward_range:
            step = np.outer(known.weight, reward_range)
            free, before = _sums_ahead(step), step.cumsum(axis=0) - step
            ahead = _narrowed(free, limits - before[:, ::-1])
            capped = bool((ahead[0] != free[0]).any())
        values, earned = _narrowed(ahead[0], limits), ahead
        if known.reward_range == (0, 0):  # the means are known, and the log's rewards are not used
            means = np.where(available, known.reward, 0.0)
            ends = np.stack([means.min(axis=(1, 2)), means.max(axis=(1, 2))], axis=1)
            earned = _sums_ahead(ends)  # return_range bounds only the expectation of these
            ahead, values = _narrowed(earned, ahead), _narrowed(earned[0], values)
            known = known._replace(weight=0 * known.weight)
        if values[0] > values[1]:
            raise InputError("No episode's rewards can add up to a return in return_range.")
        with_end = np.stack([np.minimum(ahead[:, 0], 0), np.maximum(ahead[:, 1], 0)], axis=1)
        known = known._replace(row=row, value_range=with_end)
        return cls(known, pooled, earned, tuple(values.tolist()), capped)

    def check(self, log: Log, states: Labels, actions: Labels) -> None:
        """Refuses a log that contradicts what was declared."""
        known, (horizon, count, _) = self.knowledge, self.knowledge.row.shape

        def pair(i: int) -> str:
            return f"{actions.name(log.action[i])} in {states.name(log.state[i])}"

        cell = np.ravel_multi_index((log.stage, log.state, log.action), known.row.shape)
        log.refuse(known.row.take(cell) < 0, lambda i: f"{pair(i)} is not available")
        if known.support.state.size:
            allowed = known.support.row * (count + 1) + known.support.state
            wrong = ~np.isin(cell * (count + 1) + log.next_state, allowed)
            log.refuse(
                wrong & (log.stage < horizon - 1) & (log.next_state <= count),
                lambda i: (
                    f"by the known support, {pair(i)} cannot lead to "
                    + (states.name(log.next_state[i]) if log.next_state[i] < count else "the end")
                ),
            )
            log.refuse(
                (log.stage == 0) & ~np.isin(log.state, allowed - known.row.size * (count + 1)),
                lambda i: f"by the known support, no episode starts in {states.name(log.state[i])}",
            )
        if known.weight.any():
            (low, high), last = self.values, log.first[1:] - 1
            total = np.add.reduceat(log.reward * known.weight[log.stage], log.first[:-1])
            ahead = known.value_range[np.minimum(log.stage[last] + 1, horizon - 1)].T
            least, most = total + ahead * (log.next_state[last] != count)
            slack, wrong = _SUMMING * max(abs(low), abs(high)), np.zeros(cell.size, np.bool_)
            wrong[last] = (least > high + slack) | (most < low - slack)
            log.refuse(
                wrong,
                lambda i: (
                    f"the return is {total[np.searchsorted(last, i)]:g}, outside "
                    f"return_range, [{low:g}, {high:g}]"
                ),
            )

    def counts(self, log: Log) -> Outcomes:
        """By row, with the start's. Each next state's rewards are shared between the least and the
        most that were seen, so that their mean stays. That keeps counts short, and bounds valid."""
        known, starts = self.knowledge, log.state[log.first[:-1]]
        end, row = known.row.shape[1], known.row[log.stage, log.state, log.action]
        key = row * (end + 2) + log.next_state
        distinct = np.unique(key)
        key = np.searchsorted(distinct, key)
        least, most = np.full(distinct.size, np.inf), np.full(distinct.size, -np.inf)
        np.minimum.at(least, key, log.reward)
        np.maximum.at(most, key, log.reward)
        share = (log.reward - least[key]) / np.where(most > least, most - least, 1.0)[key]
        weight = np.append(np.bincount(key, 1 - share), np.bincount(key, share))
        row, state = np.divmod(np.tile(distinct, 2), end + 2)
        reward, twin = np.append(least, most), self._twin()[row]
        parts: Any = (
            (row, state, reward, weight),
            [x[twin >= 0] for x in (twin, np.full(row.size, end), reward, weight)],
            (np.full(starts.size, known.rows - 1), starts, 0.0 * starts, np.ones(starts.size)),
        )
        found = Outcomes.tally(known.rows, *map(np.concatenate, zip(*parts, strict=True)))
        return found.reweighted(found.weight)

    def with_twins(self, visits: Floats) -> Floats:
        """By row, the samples that these visits give."""
        return visits + np.bincount(self._twin() + 1, visits, visits.size + 1)[1:]

    def worth_by_triple(self, worth: Floats) -> Floats:
        """`[h][s][a]`: what a visit earns, if each sample of a row has this worth."""
        return np.asarray((worth + np.append(worth, 0.0)[self._twin()])[self.knowledge.row])

    def _twin(self) -> Ints:
        """By row, the last stage's row that also gets its rewards, or -1."""
        twin, last = np.full(self.knowledge.rows, -1), self.knowledge.row[-1]
        if self.pooled:
            twin[last[last >= 0] - last.size] = last[last >= 0]
        return twin


def _sums_ahead(step: Floats) -> Floats:
    """By stage, the least and the most that an episode earns from there, if it may end."""
    ahead = step.copy()
    for h in reversed(range(len(step) - 1)):
        ahead[h] += min(ahead[h + 1, 0], 0), max(ahead[h + 1, 1], 0)
    return ahead


def _narrowed(one: Floats, other: Floats) -> Floats:
    return np.where([True, False], np.maximum(one, other), np.minimum(one, other))
