"""The value of a policy that owes nothing to the log, by replaying it. docs/logs.md has the proof.

One *particle* for each logged episode plays the policy, and takes its outcomes from the log.
"""

import numpy as np

from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.log_setting import LogSetting
from phistar.solvers.inputs.logs.episodes import Log
from phistar.solvers.numerics.arrays import Floats, Ints, lengths
from phistar.solvers.numerics.compiled import kernel, lean_kernel
from phistar.solvers.numerics.draws import uniform_at

# Fixed before any data, and whatever the log's size. The least suits ten million particles.
_BETS = 0.7 * 0.45 ** np.arange(9)
_WEIGHTS = 0.7 ** np.arange(9) / (0.7 ** np.arange(9)).sum()
_HALVINGS = 22  # of the search for an end of the interval


class Replay:
    """One reading of a log: its steps in some order, queued by row."""

    def __init__(self, setting: LogSetting, log: Log, seed: int | None) -> None:
        """With a seed, each batch's episodes are shuffled, and read stage by stage if they can."""
        knowledge, episodes = setting.knowledge, np.arange(log.batch.size)
        if seed is not None:
            episodes = np.lexsort((np.random.default_rng(seed).random(episodes.size), log.batch))
        sizes = lengths(log.first)[episodes]
        steps = (log.first[episodes] - sizes.cumsum() + sizes).repeat(sizes)
        steps += np.arange(steps.size)
        row = knowledge.row[log.stage, log.state, log.action]
        row = row.astype(np.min_scalar_type(knowledge.rows))[steps]  # short keys sort faster
        self._first = np.append(0, np.bincount(row, minlength=knowledge.rows).cumsum())
        self._time = np.argsort(row, kind="stable")
        steps = steps[self._time]
        if seed is not None and not setting.pooled:
            batch = np.unique(log.batch, return_inverse=True)[1].repeat(lengths(log.first))
            self._time += (batch * len(knowledge.row) + log.stage)[steps] * steps.size
        self._next_state, self._reward = log.next_state[steps], log.reward[steps]
        self._setting, self._starts = setting, log.state[log.first[episodes]]

    def interval(self, policy: Floats, delta: float, seed: int) -> tuple[float, float, int]:
        """It holds the value with probability 1−δ. Also how many particles finished."""
        knowledge, pooled, ahead = self._setting[:3]
        low, high = ahead[0]
        queues = self._first, self._time, self._next_state, self._reward
        key = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
        chances = np.ascontiguousarray(policy.cumsum(axis=2))
        earned, waiting = _play(knowledge, pooled, queues, self._starts, chances, key)
        ahead = np.append(ahead, [[0.0, 0.0]], axis=0)[waiting]
        ahead = np.stack([ahead[:, 0].clip(max=0), ahead[:, 1].clip(min=0)])  # it may have ended
        finished = int(np.count_nonzero(waiting == len(policy)))
        if low == high:
            return low, high, finished
        least, most = ((earned + ahead - low) / (high - low)).clip(0, 1)
        below, above = (least_mean(gains, delta / 2) for gains in (least, 1 - most))
        return low + below * (high - low), high - above * (high - low), finished


def least_mean(gains: Floats, delta: float) -> float:
    """With probability 1−δ, below the mean of any independent draws in [0, 1] that are ≥ these."""
    refused, kept = 0.0, 1.0
    gains = np.ascontiguousarray(gains)
    for _ in range(_HALVINGS):
        mean = (refused + kept) / 2
        if _refuses(gains, mean, (1 + 1e-6) / delta):  # with room for the products' rounding
            refused = mean
        else:
            kept = mean
    return refused


@kernel
def _refuses(gains: Floats, mean: float, threshold: float) -> bool:
    wealth = _WEIGHTS.copy()
    for gain in gains:
        total, change = 0.0, gain / mean - 1
        for b in range(_BETS.size):
            # Giving up a bet that has lost nearly all is safe, and avoids slow subnormal numbers.
            wealth[b] *= (1 + _BETS[b] * change) * (wealth[b] > 1e-200)
            total += wealth[b]
        if total >= threshold or total == 0:
            return total > 0
    return False


@kernel
def _play(
    knowledge: Knowledge,
    pooled: bool,
    queues: tuple[Ints, Ints, Ints, Floats],
    starts: Ints,
    cumulative: Floats,
    key: np.uint64,
) -> tuple[Floats, Ints]:
    """By particle, what it earned, and the stage at which it waits, or H.

    Each in turn takes the first free step of its row that comes after its last one. That gives
    every step to the lowest-numbered particle that is waiting for it. A particle's draws stay the
    same when the log grows.
    """
    (first, time, next_state, reward), (horizon, states, _) = queues, cumulative.shape
    earned, waiting = np.zeros(starts.size), np.full(starts.size, horizon)
    free = np.arange(time.size + 1)
    for particle in range(starts.size):
        s, now = starts[particle], -1
        for h in range(horizon):
            if s > states:
                waiting[particle] = h
            if s >= states or cumulative[h, s, -1] == 0:
                break
            draw, a = uniform_at(key, particle * horizon + h) * cumulative[h, s, -1], 0
            while cumulative[h, s, a] <= draw:
                a += 1
            if h == horizon - 1 and knowledge.weight[h] == 0:
                earned[particle] += knowledge.reward[h, s, a]
                break
            row = knowledge.row[h, s, a]
            step = _first_free(first, time, free, row, now)
            if pooled and h == horizon - 1:  # the pair's steps at other stages serve as well
                other = _first_free(first, time, free, row - cumulative[0].size, now)
                step = other if other >= 0 and (step < 0 or time[other] < time[step]) else step
            if step < 0:
                waiting[particle] = h
                break
            earned[particle] += knowledge.reward[h, s, a] + knowledge.weight[h] * reward[step]
            s, now, free[step] = next_state[step], time[step], step + 1
    return earned, waiting


@lean_kernel
def _first_free(first: Ints, time: Ints, free: Ints, row: int, now: int) -> int:
    """Or -1. `free` leads from each step towards the next that nobody has taken."""
    step, end = first[row], first[row + 1]
    while step < end:
        middle = (step + end) // 2
        step, end = (middle + 1, end) if time[middle] <= now else (step, middle)
    while free[step] != step:
        free[step] = free[free[step]]
        step = free[step]
    return int(step) if step < first[row + 1] else -1
