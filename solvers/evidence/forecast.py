"""What a log's estimated model suggests: where the gap comes from, and what would close it.

No claim rests on this. It runs the very bounds of `log_claims` on counts that the model draws.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.evidence.log_claims import from_counts
from phistar.solvers.evidence.log_setting import LogSetting
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.row_sets import Recommendation, RowSets, greedy, one_hot
from phistar.solvers.mdp.policies import uniform_over
from phistar.solvers.numerics.arrays import Floats, Ints, lengths
from phistar.solvers.numerics.compiled import kernel

MOST_EPISODES = 1e13
_REWARD_LEVELS = 60  # the model rounds rewards to this many steps, which keeps it small
_GUESSES = 3  # outcomes that are made up for a pair that was never tried
_AT_RANDOM = 0.05  # the share of each choice that is left to chance, in case the model is wrong
_WORK = 3e6  # outcomes of all triples, over all rounds
_ROUNDS = 6, 25  # the least and the most
_STRIDE = 1.15  # between the numbers of episodes that are tried last


class Next(NamedTuple):
    episodes: int
    policy: Floats
    counts: Floats  # by row, after those episodes


class Forecast:
    def __init__(
        self, setting: LogSetting, counts: Outcomes, delta: float, replays: bool, seed: int
    ) -> None:
        self._setting, self._known, self._seed = setting, setting.knowledge, seed
        self._delta, self._replays, self._counts = delta, replays, counts
        self.seen = counts.totals
        low, high = self._known.reward_range
        level = (high - low) / _REWARD_LEVELS or 1.0
        rounded = (low + ((counts.reward - low) / level).round() * level).clip(low, high)
        own = counts.row, counts.state, rounded, counts.weight
        made_up = self._made_up(Outcomes.tally(self._known.rows, *own))
        row, state, reward, weight = map(np.concatenate, zip(own, made_up, strict=True))
        self._model = Outcomes.tally(self._known.rows, row, state, reward, weight)
        weight[counts.state.size :] = 0.0
        self._logged = Outcomes.tally(self._known.rows, row, state, reward, weight).weight
        self._model.weight[self._model.state > self._known.row.shape[1]] = 0.0  # not recorded
        self._mean = self._model.normalized()

    def _made_up(self, counts: Outcomes) -> tuple[Ints, Ints, Floats, Floats]:
        """One more sample for each row: from its pair at any stage, or else from any outcomes."""
        known, (_, states, actions) = self._known, self._known.row.shape
        pairs, random = states * actions, np.random.default_rng(self._seed)
        cell = np.zeros(known.rows + 1, np.int64)
        cell[known.cell_row] = np.arange(known.cell_row.size)  # one of each row's
        row = np.arange(known.rows)
        last = np.isin(row, known.row[-1])
        group = np.where(row == known.rows - 1, 2 * pairs, row % pairs + pairs * last)
        recorded = counts.reweighted(counts.weight * (counts.state <= states))
        alike = Outcomes.tally(2 * pairs + 1, group[recorded.row], *recorded[1:])
        alike = alike.normalized().taken(group)
        support = known.support.taken(cell[:-1])
        if support.state.size:
            fits = np.isin(
                alike.row * (states + 1) + alike.state, support.row * (states + 1) + support.state
            )
            alike = alike.reweighted(alike.weight * (fits | last[alike.row]))
        new = np.flatnonzero(lengths(alike.first) == 0).repeat(_GUESSES)
        sizes = lengths(support.first)[new]
        state = random.integers(np.where(sizes > 0, sizes, states + 1))
        state[sizes > 0] = support.state[(support.first[new] + state)[sizes > 0]]
        state[last[new]] = states
        reward = random.choice(counts.reward, new.size, p=counts.weight / counts.weight.sum())
        guessed = new, state, reward, np.full(new.size, 1 / _GUESSES)
        return tuple(map(np.concatenate, zip((alike.row, *alike[1:]), guessed, strict=True)))

    def value(self, policy: Floats) -> float:
        """With the log's exact rewards, and the made-up sample only where a row has none."""
        unseen = self._mean.reweighted(
            self._mean.weight * (self._recorded().totals == 0)[self._mean.row]
        )
        return RowSets.exact(self._known, self._recorded().plus(unseen)).upper(policy).start

    def concentrability(self, policy: Floats) -> tuple[float, float]:
        """The largest ratio of the policy's visits to a row to the log's, both by episode. Also
        the chance that it meets a row with no data, which makes the first infinite."""
        visits = self._visits(self._recorded().normalized(), policy)
        needed, seen = self._setting.samples(visits), self.seen
        used = np.unique(self._known.row[: None if self._known.weight[-1] else -1])
        used = np.append(used[used >= 0], -1)
        lost = float(needed[used] @ (seen[used] == 0))
        ratio = (needed[used] / np.maximum(seen[used], 1)).max() * seen[-1]
        return math.inf if lost else float(ratio), lost

    def shares_of_gap(self) -> Floats:
        """By row, about how much of today's gap is due to it. They sum to 1."""
        found = from_counts(self._setting, self._counts, self._delta, self._replays)[1]
        blame = np.bincount(self._known.cell_row + 1, self._blame(found, self._mean))[1:]
        return np.asarray(blame / (blame.sum() or 1.0))

    def search(self, epsilon: float) -> Iterator[Next | None]:
        """None after each step, and last the answer, unless it is past MOST_EPISODES.

        A triple with n samples counts as costing c/√n. Each round takes c from the bounds, and
        moves the policy towards the actions that would lower the total most.
        """
        known, uniform = self._known, uniform_over(self._known.row >= 0)
        work = lengths(self._model.first)[known.cell_row].sum()
        rounds = int(np.clip(_WORK / work, *_ROUNDS))
        policy, episodes, cost = uniform, 4 * float(self.seen[-1]), np.zeros(known.cell_row.size)
        for done in range(rounds):
            found, model, counts = self._trial(policy, episodes, done)
            counts = counts[known.cell_row] + 1
            own = self._blame(found, model) * np.sqrt(counts)
            cost += (own / (own.sum() or 1.0) - cost) / (1 + done / 3)
            episodes *= np.clip((found.gap / epsilon) ** 2, 0.3, 10 ** (25 / rounds))
            episodes = min(max(episodes, 1.0), MOST_EPISODES)
            for _ in range(3):
                policy = self._improved(policy, episodes, cost) * (1 - _AT_RANDOM / 3)
                policy += _AT_RANDOM / 3 * uniform
            yield None
        for draw in range(rounds, rounds + max(1, rounds // 5)):  # enough for each of these
            while (gap := self._trial(policy, episodes, draw)[0].gap) > epsilon:
                if (episodes := episodes * max(_STRIDE, gap / epsilon)) > MOST_EPISODES:
                    return
                yield None
        added = math.ceil(episodes) * self._setting.samples(self._visits(self._mean, policy))
        yield Next(math.ceil(episodes), policy, self.seen + added)

    def _trial(
        self, policy: Floats, episodes: float, draw: int
    ) -> tuple[Recommendation, Outcomes, Floats]:
        """What those episodes prove in a model drawn from the posterior; the model; the counts."""
        random = np.random.default_rng([self._seed, draw])
        weight = self._model.weight
        model = self._model._replace(weight=random.gamma(weight) + weight / 100).normalized()
        added = episodes * self._setting.samples(self._visits(model, policy))
        counts = model.reweighted(self._logged + random.poisson(added[model.row] * model.weight))
        found = from_counts(self._setting, counts, self._delta, self._replays)[1]
        return found, model, self.seen + added

    def _improved(self, policy: Floats, episodes: float, cost: Floats) -> Floats:
        known = self._known
        counts = self.seen + episodes * self._setting.samples(self._visits(self._mean, policy))
        worth = np.bincount(known.cell_row + 1, cost)[1:] / (counts + 1) ** 1.5
        paid = known._replace(
            reward=self._setting.worth_by_triple(worth / (worth.max() or 1.0)),
            weight=0 * known.weight,
            value_range=np.tile([-np.inf, np.inf], (len(policy), 1)),
        )
        gain = RowSets.exact(paid, self._mean).upper(policy).q
        policy = policy * (np.where(policy > 0, gain, 0.0) + 1e-100) ** (2 / 3)
        return np.asarray(policy / np.maximum(policy.sum(axis=2, keepdims=True), 1e-300))

    def _blame(self, found: Recommendation, model: Outcomes) -> Floats:
        """By cell, the visits of the optimistic and the recommended policy, times the bonuses."""
        known, blame = self._known, np.zeros(self._known.cell_row.size)
        cells, shape = model.taken(known.cell_row), known.row.shape
        stage = cells.row // known.row[0].size
        for values, chosen in (
            (found.upper, greedy(known, found.upper.q)),
            (found.lower, found.policy),
        ):
            later = np.pad(np.roll(values.node, -1, axis=0), ((0, 1), (0, 2)))
            later[-1], later[-2] = later[-2], 0.0
            earned = np.append(known.weight, 0)[stage] * cells.reward + later[stage, cells.state]
            mean = np.bincount(cells.row, cells.weight * earned, blame.size)
            bonus = np.abs(np.append(values.q - known.reward, values.start) - mean)
            blame += np.append(self._visits(model, one_hot(chosen, shape[2])), 1.0) * bonus
        return blame

    def _recorded(self) -> Outcomes:
        counts = self._counts
        return counts.reweighted(counts.weight * (counts.state <= self._known.row.shape[1]))

    def _visits(self, model: Outcomes, policy: Floats) -> Floats:
        return _occupancy(self._known.row, model, np.array(policy, order="C"))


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
